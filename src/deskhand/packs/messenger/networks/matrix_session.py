"""Talking to a Matrix server through matrix-nio, with its retries off and its failures in Deskhand's terms."""

import asyncio
import contextlib
import json
import logging
import re
import ssl
from collections.abc import Awaitable, Iterator
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import nio

from deskhand.base.errors import Invalid, NotFound, ToolError
from deskhand.packs.messenger.model import Person
from deskhand.packs.messenger.network import REQUEST_SECONDS, Admission, Lost, read_at_most, rejected
from deskhand.packs.messenger.networks import addresses
from deskhand.packs.messenger.networks.matrix_events import Json, at

DEVICE = "Deskhand"
# It logs every event that it cannot parse, whole.
logging.getLogger("nio").setLevel(logging.CRITICAL)


async def _sent_once(request: aiohttp.ClientRequest, handle: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats a PUT whose connection drops, unless the error is none of its own."""
    try:
        response = await handle(request)
    except aiohttp.ClientConnectorError as error:
        raise Lost(error.strerror or "no connection", sent=False) from None
    except (aiohttp.ClientError, TimeoutError):
        if request.method == "GET":
            raise
        raise Lost("the connection was lost", sent=True) from None
    if response.status >= 500:
        response.close()
        raise Lost(f"the server failed with {response.status}", sent=request.method != "GET")
    return response


@contextlib.contextmanager
def _translated(*, changes: bool) -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise Lost(f"its reply was cut short or unreadable ({type(error).__name__})", sent=changes) from None


class Session:
    def __init__(self, server: str, account: str = "", token: str = "") -> None:
        config = nio.AsyncClientConfig(
            max_limit_exceeded=0, max_timeouts=0, request_timeout=REQUEST_SECONDS, encryption_enabled=False
        )
        self.client = nio.AsyncClient(server, account, config=config)
        self.client.user_id, self.client.access_token = account, token

    async def open(self) -> None:
        self.client.ssl = await asyncio.to_thread(ssl.create_default_context)
        self.client.client_session = aiohttp.ClientSession(middlewares=(_sent_once,))

    async def close(self) -> None:
        await self.client.close()

    async def ask(self, request: Awaitable[Any], *, changes: bool = True) -> Any:
        """The answer to one of the library's own requests."""
        with _translated(changes=changes):
            response = await request
        if isinstance(response, nio.ErrorResponse):
            if (status := response.transport_response.status) < 400:
                raise Lost("its reply was not Matrix's", sent=changes)
            raise rejected(f"{response.message} ({response.status_code or status})", status)
        return response

    async def _send(self, method: str, path: str, body: Json | None = None) -> aiohttp.ClientResponse:
        headers = {"Authorization": f"Bearer {self.client.access_token}", "Content-Type": "application/json"}
        response: aiohttp.ClientResponse = await self.client.send(
            method, f"/_matrix/client/{path}", None if body is None else json.dumps(body), headers
        )
        if response.status >= 400:
            said = await self.client.parse_body(response)
            raise rejected(f"{at(said, str, 'error')} ({at(said, str, 'errcode') or response.status})", response.status)
        return response

    async def json(self, method: str, version: str, *path: str, body: Json | None = None, **query: Any) -> Json:
        """For what the library lacks, or parses so strictly that a stranger's odd event would spoil a whole page."""
        given = urlencode({name: value for name, value in query.items() if value is not None})
        with _translated(changes=method != "GET"):
            response = await self._send(method, f"{version}/{'/'.join(quote(p, safe='') for p in path)}?{given}", body)
            return at(await response.json(content_type=None), dict)

    async def get(self, *path: str, **query: Any) -> Json:
        """Empty if there is no such thing."""
        try:
            return await self.json("GET", "v3", *path, **query)
        except NotFound:
            return {}

    async def download(self, uri: str, limit: int) -> bytes:
        if not (found := re.fullmatch(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)", uri, re.ASCII)):
            raise Invalid("no_attachment", "That attachment is not held by the Matrix server.")
        with _translated(changes=False):
            async with await self._send("GET", f"v1/media/download/{quote(found[1], safe='')}/{found[2]}") as response:
                return await read_at_most(response.content.iter_any(), response.headers.get("content-length"), limit)


async def log_in(server: str, user: str, password: str | None, token: str | None) -> Admission:
    """With a password this makes a new device. A token, for single sign-on, goes on with the device that it is for."""
    server = addresses.checked(re.sub(r"/_matrix(/.*)?$", "", server.strip()), "https", "http")
    session = Session(server, user if ":" in user else user.removeprefix("@"), token or "")
    await session.open()
    try:
        client = session.client
        if client.homeserver.startswith("https"):
            with contextlib.suppress(ToolError):  # A domain may name another host as its server.
                named = await session.ask(client.discovery_info(), changes=False)
                if named.homeserver_url.startswith("https:"):
                    client.homeserver = addresses.checked(named.homeserver_url, "https", "http")
        if password is not None:
            await session.ask(client.login(password, device_name=DEVICE))
        account = (await session.ask(client.whoami(), changes=False)).user_id
        name = at(await session.get("profile", account), str, "displayname")
        return Admission(client.homeserver, Person(id=account, name=name or account), client.access_token)
    except (Lost, NotFound) as error:
        error.message += f" Check that {client.homeserver} is the homeserver's address."
        raise
    finally:
        await session.close()


async def retire(server: str, account: str, token: str) -> None:
    """Sign out a device that a new login has replaced. One that came with a token is another program's, and stays."""
    session = Session(server, account, token)
    await session.open()
    try:
        with contextlib.suppress(ToolError):
            device = at(await session.get("account", "whoami"), str, "device_id")
            if (await session.get("devices", device)).get("display_name") == DEVICE:
                await session.ask(session.client.logout())
    finally:
        await session.close()
