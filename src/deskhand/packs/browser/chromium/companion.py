"""The person's own Chrome, through the companion extension.

The extension connects to a loopback port. Each side proves that it holds the companion's key without sending it, so
a program that takes the port while Deskhand is stopped gains no hold on the browser.
"""

import asyncio
import contextlib
import hmac
import json
import re
import secrets
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand.base.errors import Conflict, Retry, Unavailable
from deskhand.base.settings import MIB
from deskhand.base.state import replace_file
from deskhand.base.tasks import Tasks, in_time
from deskhand.gate.services import Services
from deskhand.packs.browser import driver
from deskhand.packs.browser.chromium.connection import Connection, ProtocolError
from deskhand.packs.browser.chromium.guarded import GuardedPage
from deskhand.packs.browser.chromium.page import ChromiumPage
from deskhand.packs.browser.driver import Answer, Listing, Page
from deskhand.packs.browser.sites import Sites

if TYPE_CHECKING:
    from websockets.asyncio.server import Server, ServerConnection

RECORD = "companion"
SOURCE = Path(__file__).parents[1] / "extension"
GREETING_SECONDS, CLOSE_SECONDS = 5, 3
# The extension tries again every two seconds, unless Chrome has put it to sleep.
RECONNECT_SECONDS = 4


class Companion:
    name, personal = "chrome", True

    def __init__(self, services: Services, rules: Sites) -> None:
        self._services, self._sites, self._tasks = services, rules, Tasks()
        self.folder = services.state.folder / "browser" / "extension"
        self._server: Server | None = None
        self._connection: Connection | None = None
        self._connected = asyncio.Event()
        self._pages: dict[str, ChromiumPage] = {}
        self._run = ""
        """Chrome numbers its tabs afresh each time it starts, so a tab's name here includes which time it is."""

    @property
    def running(self) -> bool:
        return self._connected.is_set()

    @property
    def is_set_up(self) -> bool:
        return self._server is not None

    async def listen(self, *, new_key: bool = False) -> None:
        """Write the extension's folder, with the port and the key, and wait for it to connect."""
        from websockets.asyncio.server import serve

        if self._server and not new_key:
            return
        await self.stop()
        record = self._services.state.read(RECORD)
        try:
            listener = socket.create_server(("127.0.0.1", record.get("port", 0)))
        except OSError:  # The extension reads its folder again at each attempt, and so follows.
            listener = socket.create_server(("127.0.0.1", 0))
        key = secrets.token_urlsafe(32) if new_key or not record else record["key"]
        record = {"port": listener.getsockname()[1], "key": key}
        await asyncio.to_thread(self._write, record)
        self._services.secrets.know(key, "the browser companion's key")
        self._services.own_ports.add(record["port"])
        self._server = await serve(
            lambda link: self._serve(link, key),
            sock=listener,
            origins=[re.compile(r"chrome-extension://[a-p]{32}")],
            compression=None,
            max_size=256 * MIB,
            close_timeout=1,
            server_header=None,
        )

    def _write(self, record: Answer) -> None:
        self._services.state.subfolder("browser")
        self.folder.mkdir(0o700, exist_ok=True)
        files = {source.name: source.read_bytes() for source in SOURCE.glob("*.js*")}
        for name, data in (files | {"link.json": json.dumps(record).encode()}).items():
            if not (path := self.folder / name).exists() or path.read_bytes() != data:
                replace_file(path, data)
        self._services.state.write(RECORD, record)

    async def _serve(self, link: "ServerConnection", key: str) -> None:
        from websockets.exceptions import ConnectionClosed

        with contextlib.suppress(ConnectionClosed):
            if (run := await _greet(link, key)) is None:
                self._services.activity.security("companion_refused", "browser", "", "An extension had the wrong key.")
                return
            if self.running:  # The same folder is loaded in a second profile, which waits its turn.
                return
            outbox: asyncio.Queue[str] = asyncio.Queue()

            async def write() -> None:
                with contextlib.suppress(ConnectionClosed):
                    while True:
                        await link.send(await outbox.get())

            writing = self._tasks.start(write())
            self._run, self._connection = run, (connection := Connection(outbox.put_nowait))
            connection.listeners[""] = self._event
            self._connected.set()
            self._services.events.publish("browser")
            try:
                async for message in link:
                    connection.receive(str(message))
            finally:
                writing.cancel()
                self._connected.clear()
                self._pages.clear()
                connection.end("disconnected")
                self._services.events.publish("browser")

    def _event(self, method: str, params: Answer, _session: str) -> None:
        if method == "Tabs.opened" and (opener := self._pages.get(self._native(params["opener"]))):
            opener.opened.append(self._native(params["tab"]))
            opener.notify()

    def _native(self, tab: int) -> str:
        return f"{self._run}:{tab}"

    async def _send(self, method: str, native: str | None = None) -> Answer:
        with contextlib.suppress(TimeoutError):
            await in_time(self._connected.wait(), RECONNECT_SECONDS)
        if not (self._connection and self.running):
            raise Unavailable(
                "companion_disconnected",
                "The person's Chrome is not connected: it is closed, or the companion is off. They can run "
                '`deskhand browser setup`. For a page that needs none of their logins, use browser="deskhand".',
            )
        run, _, tab = (native or self._run + ":0").partition(":")
        if run != self._run:
            raise driver.tab_closed()
        try:
            return await self._connection.send(method, tab=int(tab))
        except ProtocolError as error:
            if "No tab with" in error.reason:
                raise driver.tab_closed() from None
            if error.reason == "sleeping":
                message = "That tab is asleep, and waking it would reload it. Open its address in a new tab."
                raise Conflict("tab_sleeping", message, retry=Retry.NEVER_RETRY) from None
            if error.reason == "no window":
                raise Unavailable(
                    "no_window", "Chrome has no window open, and a new one would take the focus."
                ) from None
            raise

    async def tabs(self) -> list[Listing]:
        return [Listing(self._native(tab.pop("id")), **tab) for tab in (await self._send("Tabs.list"))["tabs"]]

    async def open(self) -> str:
        return self._native((await self._send("Tabs.open"))["tab"])

    async def attach(self, native: str) -> Page:
        session = (await self._send("Tabs.attach", native))["sessionId"]
        assert self._connection
        page = GuardedPage(self._connection, session, int(native.partition(":")[2]), self._sites, self._tasks)
        self._pages = {name: other for name, other in self._pages.items() if not other.detached} | {native: page}
        await page.start()
        return page

    async def release(self, native: str) -> None:
        if self._pages.pop(native, None):
            await self._send("Tabs.release", native)

    async def close(self, native: str) -> None:
        """Unless it is closed through the debugger, a page may ask whether to leave, and wait for an answer."""
        if (page := self._pages.get(native)) and not page.detached:
            page.connection.post("Target.closeTarget", page.session, targetId=page.top_id)
            if await page.until(lambda: page.closed, CLOSE_SECONDS):
                return
        await self._send("Tabs.close", native)

    async def show(self, native: str) -> None:
        await self._send("Tabs.show", native)

    async def stop(self) -> None:
        if server := self._server:
            self._server = None
            self._services.own_ports.difference_update(one.getsockname()[1] for one in server.sockets)
            server.close()
            await server.wait_closed()
        await self._tasks.cancel()


async def _greet(link: "ServerConnection", key: str) -> str | None:
    """The browser's run, if the extension proves that it has the key. Only then is it given this side's proof."""

    def proof(side: str, challenge: str) -> str:
        # With the port in it, a proof is of no use to a program that passes the greeting on from another.
        return hmac.digest(key.encode(), f"{side} {link.local_address[1]} {challenge}".encode(), "sha256").hex()

    await link.send(json.dumps({"challenge": (challenge := secrets.token_hex(16))}))
    with contextlib.suppress(TimeoutError, ValueError):
        match json.loads(await in_time(link.recv(), GREETING_SECONDS)):
            case {"proof": str(given), "challenge": str(theirs), "run": str(run)}:
                if hmac.compare_digest(given.encode(), proof("extension", challenge).encode()):
                    await link.send(json.dumps({"proof": proof("deskhand", theirs)}))
                    return run
    return None
