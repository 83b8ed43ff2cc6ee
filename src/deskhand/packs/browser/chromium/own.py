"""Deskhand's own Chromium: a lasting profile, a pipe in place of a debugging port, and a proxy for every connection."""

import asyncio
import contextlib
import json
import os
import shutil
import socket
from collections import deque
from collections.abc import Callable

from deskhand.base.errors import Retry, ToolError, Unavailable
from deskhand.base.settings import MIB, Settings
from deskhand.base.state import replace_file
from deskhand.base.tasks import Tasks, in_time
from deskhand.gate.services import Services
from deskhand.host import browsers
from deskhand.outbound import socks
from deskhand.packs.browser import driver, sites
from deskhand.packs.browser.chromium import challenges
from deskhand.packs.browser.chromium.connection import Connection, ProtocolError
from deskhand.packs.browser.chromium.page import ChromiumPage
from deskhand.packs.browser.driver import Answer, Download, Listing, Page
from deskhand.packs.browser.settings import BrowserSettings
from deskhand.packs.browser.sites import BLANK, Sites
from deskhand.processes.environment import inherited
from deskhand.processes.tree import Launch, Tree

MESSAGE_LIMIT = 256 * MIB
DOWNLOAD_LIMIT = 256 * MIB
DOWNLOADS_KEPT = 20
CORNER = {"left": 9000, "top": 9000, "width": 200, "height": 100}
SHOWN = {"left": 40, "top": 40, "width": 1280, "height": 900}
UNUSED = (
    *("Translate", "MediaRouter", "OptimizationHints", "AutofillServerCommunication", "NetworkTimeServiceQuerying"),
    # These cost a fifth of each navigation, and serve only a person who is watching.
    *(
        "RenderDocument",
        "PaintHolding",
        "WebUIOmniboxPopup",
        "WebUIOmniboxAimPopup",
        "InitialWebUI",
        "WebUIReloadButton",
    ),
)
FLAGS = (
    *("--remote-debugging-pipe", "--no-startup-window", "--no-first-run", "--no-default-browser-check"),
    *("--hide-crash-restore-bubble", "--deny-permission-prompts", "--mute-audio"),
    # It makes no request of its own, and never opens the keychain, which would put a question on the screen.
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-default-apps"),
    *("--disable-breakpad", "--disable-domain-reliability", "--password-store=basic", "--use-mock-keychain"),
    # Nothing goes round the proxy: not loopback, and not UDP.
    *("--proxy-bypass-list=<-loopback>", "--disable-quic", "--webrtc-ip-handling-policy=disable_non_proxied_udp"),
    "--force-webrtc-ip-handling-policy",
    *("--disable-field-trial-config", "--disable-component-extensions-with-background-pages"),
    *("--disable-client-side-phishing-detection", "--animation-duration-scale=0", "--disable-smooth-scrolling"),
    *("--disable-back-forward-cache", "--disable-renderer-backgrounding", f"--disk-cache-size={100 * MIB}"),
    f"--disable-features={','.join(UNUSED)}",
)
# A page that is fetched ahead of a click never passes the check on navigation. No bubble offers to save anything.
PREFERENCES = b"""{"net": {"network_prediction_options": 2}, "credentials_enable_service": false,
"autofill": {"profile_enabled": false, "credit_card_enabled": false}, "signin": {"allowed": false},
"download_bubble": {"partial_view_enabled": false}, "safebrowsing": {"enabled": false},
"profile": {"default_content_setting_values": {"automatic_downloads": 1}}}"""


def program_of(settings: Settings, find: Callable[[str], str | None]) -> str | None:
    named = os.path.expanduser(settings.of(BrowserSettings).program)
    return find(named) if named else browsers.find_chromium(find)


def _environment() -> dict[str, str]:
    """In a locale that is not UTF-8, or not installed, Chromium neither uploads nor names a file beyond ASCII."""
    given = inherited()
    language = next(filter(None, map(given.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return given | {"LC_ALL": "C.UTF-8", "LANGUAGE": language}


class OwnChromium:
    name, personal = "deskhand", False

    def __init__(self, services: Services, rules: Sites) -> None:
        self._services, self._sites, self._tasks = services, rules, Tasks()
        self.folder = services.state.folder / "browser"
        """Of its profile, downloads and uploads."""
        self._starting = asyncio.Lock()
        self._connection: Connection | None = None
        self._process: tuple[Tree, asyncio.Server] | None = None
        self._targets: dict[str, Answer] = {}
        self._pages: dict[str, ChromiumPage] = {}
        self._anchor = ""
        """The tab that keeps the window open and stays in front, so that no other has to."""
        self._arriving: dict[str, Download] = {}
        self.downloads: deque[Download] = deque()
        self.headless = self._tucked_away = True

    @property
    def running(self) -> bool:
        return bool(self._connection and self._connection.open)

    def program(self) -> str | None:
        return program_of(self._services.settings.or_defaults(), self._services.find_program)

    async def tabs(self) -> list[Listing]:
        if not (self._connection and self.running):
            return []
        targets = {one["targetId"]: one for one in (await self._connection.send("Target.getTargets"))["targetInfos"]}
        shown = [targets[native] for native in self._targets if native in targets and native != self._anchor]
        return [Listing(one["targetId"], one["url"], one["title"], index=at) for at, one in enumerate(shown, 1)]

    async def open(self) -> str:
        async with self._starting:
            connection = self._connection if self._connection and self.running else await self._start()
            if not self.headless and self._anchor not in self._targets:
                # A window that opens in the ordinary way takes the focus, even when it is asked not to.
                # Even a minimised one is drawn for an instant first, so it begins small and in a corner.
                window = {"newWindow": True, "background": True, "windowState": "minimized", **CORNER}
                self._tucked_away = True
                self._anchor = (await connection.send("Target.createTarget", url=BLANK, **window))["targetId"]
            elif self._anchor not in self._targets:  # When its last tab closes, Chromium forgets who was signed in.
                self._anchor = (await connection.send("Target.createTarget", url=BLANK))["targetId"]
        made = await connection.send("Target.createTarget", url=BLANK, background=not self.headless)
        return str(made["targetId"])

    def _reaching(self, native: str) -> Connection:
        if not (self._connection and self.running and native in self._targets):
            raise driver.tab_closed()
        return self._connection

    async def attach(self, native: str) -> Page:
        connection = self._reaching(native)
        session = (await connection.send("Target.attachToTarget", targetId=native, flatten=True))["sessionId"]
        # With no screen there is no focus to take, so a pop-up can keep its opener, which some logins need.
        self._pages[native] = page = ChromiumPage(connection, session, diverts_popups=not self.headless)
        page.make_way = self._all_behind if self.headless else None
        page.download_folder = self.folder / "downloads"
        await page.start()
        if not self.headless:
            page.stand_in_size = {"width": 1280, "height": 800, "deviceScaleFactor": 0, "mobile": False}
            await connection.send("Emulation.setDeviceMetricsOverride", session, **page.stand_in_size)
        return page

    async def release(self, native: str) -> None:
        """Its tabs are nobody else's, so they stay attached."""

    async def close(self, native: str) -> None:
        await self._reaching(native).send("Target.closeTarget", targetId=native)
        self._targets.pop(native, None)

    async def show(self, native: str) -> None:
        connection = self._reaching(native)
        if self.headless:
            raise Unavailable("no_display", "Deskhand's browser runs with no window here, so it has no tab to show.")
        window = (await connection.send("Browser.getWindowForTarget", targetId=native))["windowId"]
        await connection.send("Browser.setWindowBounds", windowId=window, bounds={"windowState": "normal"})
        if self._tucked_away:
            self._tucked_away = False
            await connection.send("Browser.setWindowBounds", windowId=window, bounds=SHOWN)
        await connection.send("Target.activateTarget", targetId=native)

    async def quit_unless(self, is_wanted: Callable[[], bool]) -> None:
        """A call that comes meanwhile waits, and starts it anew."""
        async with self._starting:
            if not is_wanted():
                await self.stop()

    async def stop(self) -> None:
        if self._process:
            (tree, proxy), self._process = self._process, None
            if self._connection and self.running:  # Asked nicely, it saves its cookies.
                self._connection.post("Browser.close")
                with contextlib.suppress(TimeoutError):
                    await in_time(tree.exited.wait(), 5)
            tree.end(grace=0.5)
            await tree.gone
            self._services.own_ports.discard(proxy.sockets[0].getsockname()[1])
            proxy.close()
            await self._tasks.cancel()
            self._targets.clear()
            self._pages.clear()
            self.downloads.clear()
            await asyncio.to_thread(shutil.rmtree, self.folder / "downloads", ignore_errors=True)

    async def _start(self) -> Connection:
        await self.stop()
        if not (program := self.program()):
            raise Unavailable(
                "browser_missing",
                f"Neither Chromium nor Chrome was found. The person can install one (`{browsers.install_hint()}`), "
                "or name it with `deskhand config set browser.program PATH`.",
            )
        self.headless = self._services.settings.or_defaults().of(BrowserSettings).headless or not browsers.has_display()
        await asyncio.to_thread(self._prepare_profile, program)
        proxy = await asyncio.start_server(
            lambda reader, writer: self._tasks.start(socks.serve(self._sites.connections, reader, writer)) and None,
            "127.0.0.1",
        )
        self._services.own_ports.add(port := proxy.sockets[0].getsockname()[1])
        argv = [
            program,
            *FLAGS,
            f"--user-data-dir={self.folder / 'profile'}",
            f"--proxy-server=socks5://127.0.0.1:{port}",
        ]
        argv += ["--headless", "--disable-gpu", "--window-size=1280,900"] if self.headless else []
        argv += ["--no-sandbox"] if os.geteuid() == 0 else []  # As root it will not start otherwise.
        ours, theirs = socket.socketpair()
        with theirs, open(os.devnull, "r+b") as nothing:
            descriptors = [nothing.fileno(), nothing.fileno(), nothing.fileno(), theirs.fileno(), theirs.fileno()]
            tree = await self._services.fork_server.start(Launch(argv, _environment(), "/"), descriptors)
        self._process = tree, proxy
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MESSAGE_LIMIT)

        def write(text: str) -> None:
            if not writer.is_closing():
                writer.write(text.encode() + b"\0")

        self._connection = connection = Connection(write)
        connection.listeners[""] = self._event
        self._tasks.start(_listen(connection, reader, writer))
        downloads = {"behavior": "allowAndName", "downloadPath": str(self.folder / "downloads"), "eventsEnabled": True}
        try:
            await connection.send("Target.setDiscoverTargets", discover=True)
            await connection.send("Fetch.enable", patterns=[{"resourceType": "Document"}], handleAuthRequests=True)
            await connection.send("Security.enable")
            await connection.send("Security.setOverrideCertificateErrors", override=True)
            await connection.send("Browser.setDownloadBehavior", **downloads)
        except BaseException as error:  # Half started, it would run with no check on navigation.
            await self.stop()
            if not isinstance(error, ProtocolError):
                raise
            message = f"{program} ended as it started (exit code {tree.exit_code}). Run it by hand to see why."
            raise Unavailable("browser_failed", message, retry=Retry.SAFE_RETRY) from None
        return connection

    def _prepare_profile(self, program: str) -> None:
        self.folder = browsers.snap_folder(program, self._services.state.folder) or self._services.state.subfolder(
            "browser"
        )
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        shutil.rmtree(self.folder / "uploads", ignore_errors=True)
        shutil.rmtree(self.folder / "downloads", ignore_errors=True)
        for name in ("downloads", "profile", "profile/Default"):
            (self.folder / name).mkdir(0o700, exist_ok=True)
        preferences, chosen = self.folder / "profile/Default/Preferences", json.loads(PREFERENCES)
        with contextlib.suppress(FileNotFoundError, ValueError):
            chosen = json.loads(preferences.read_bytes())
        # The viewer gives a PDF to nobody. Downloaded, it can be read and saved without being asked for twice.
        chosen.setdefault("plugins", {})["always_open_pdf_externally"] = True
        replace_file(preferences, json.dumps(chosen).encode())

    def _all_behind(self) -> None:
        for page in self._pages.values():
            page.fall_behind()

    def _event(self, method: str, params: Answer, _session: str) -> None:
        match method:
            case "Target.targetCreated" if (target := params["targetInfo"])["type"] == "page":
                self._targets[target["targetId"]] = target
                self._all_behind()
                if opener := self._pages.get(target.get("openerId", "")):
                    opener.opened.append(target["targetId"])
                    opener.notify()
            case "Target.targetDestroyed":
                self._targets.pop(params["targetId"], None)
                self._pages.pop(params["targetId"], None)
            case "Fetch.requestPaused":
                self._tasks.start(self._vet(params))
            case "Fetch.authRequired" if self._connection:
                response = challenges.response_to(params, self._pages.get(params["frameId"]))
                self._connection.post(
                    "Fetch.continueWithAuth", requestId=params["requestId"], authChallengeResponse=response
                )
            case "Security.certificateError":
                self._judge_certificate(params)
            case "Browser.downloadWillBegin":
                path = self.folder / "downloads" / params["guid"]
                self._arriving[params["guid"]] = Download(
                    params["suggestedFilename"], sites.origin(params["url"]), path
                )
                self.downloads.append(self._arriving[params["guid"]])
                if len(self.downloads) > DOWNLOADS_KEPT and (oldest := self.downloads.popleft().path):
                    oldest.unlink(missing_ok=True)
            case "Browser.downloadProgress" if self._connection and params["guid"] in self._arriving:
                if params["state"] != "inProgress":
                    (download := self._arriving.pop(params["guid"])).state = params["state"]
                    if params["receivedBytes"] > DOWNLOAD_LIMIT and download.path:  # It ended before it was cancelled.
                        download.state = "canceled"
                        download.path.unlink(missing_ok=True)
                elif params["receivedBytes"] > DOWNLOAD_LIMIT:
                    self._connection.post("Browser.cancelDownload", guid=params["guid"])
        if method.startswith("Browser.download") or method in ("Target.targetCreated", "Target.targetDestroyed"):
            self._services.events.publish("browser")

    def _judge_certificate(self, error: Answer) -> None:
        assert self._connection
        url = error["requestURL"].replace("wss://", "https://", 1)
        accepted = self._sites.accepts_certificate(url)
        for page in () if accepted else self._pages.values():
            asked = (one.url for one in page.in_flight.values() if one.kind == "Document")
            if "" in page.loading and sites.origin(url) in map(sites.origin, asked):
                page.refusal = driver.untrusted(error["errorType"], self._sites.acceptance_of(url))
                page.notify()
        action = "continue" if accepted else "cancel"
        self._connection.post("Security.handleCertificateError", eventId=error["eventId"], action=action)

    async def _vet(self, paused: Answer) -> None:
        """Each hop of a navigation stops here before it is fetched. A frame's is left to the proxy."""
        assert self._connection
        native = paused["frameId"]
        opener = self._targets.get(native, {}).get("openerId", "")
        page = self._pages.get(native) or self._pages.get(opener)
        try:
            if not (page and page.with_person):
                challenges.require_no_stray_secret(self._sites.saved_secrets, paused["request"])
            if native in self._targets and native != self._anchor and not (page and page.with_person):
                await self._sites.rules(personal=False).admit(paused["request"]["url"])
                if page:
                    page.require_no_resending(paused["request"])
        except ToolError as refusal:
            for told in filter(None, (page, self._pages.get(opener))):
                told.refusal = refusal
                told.notify()
            # Aborted, unlike any other failure, leaves the tab on the page that it was showing.
            self._connection.post("Fetch.failRequest", requestId=paused["requestId"], errorReason="Aborted")
        else:
            self._connection.post("Fetch.continueRequest", requestId=paused["requestId"])


async def _listen(connection: Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with contextlib.suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, ConnectionError):
            while True:
                connection.receive((await reader.readuntil(b"\0"))[:-1].decode(errors="replace"))
    finally:
        writer.close()
        connection.end("target_closed")
