"""Talking to a Matrix server through matrix-nio, with its own retries off and its failures in Deskhand's terms."""

import asyncio
import contextlib
import io
import json
import logging
import re
import ssl
from collections.abc import Awaitable, Callable, Iterator
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import nio

from deskhand.base.errors import Invalid, NotFound
from deskhand.packs.messenger.network import (
    REQUEST_SECONDS,
    LoggedOut,
    Lost,
    read_at_most,
    rejected,
    retry_after,
    wait_as_asked,
)
from deskhand.packs.messenger.networks.matrix_events import Json, at

REFRESH = "/_matrix/client/v3/refresh"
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


class _Client(nio.AsyncClient):  # type: ignore[misc]
    """It repeats only a request that the server says it did not carry out: one too many, or with an expired token."""

    refresh_token = ""
    renewed: Callable[[], Awaitable[None]]

    async def send(
        self, method: str, path: str, data: Any = None, headers: Any = None, *more: Any, **options: Any
    ) -> Any:
        may_refresh = bool(self.refresh_token)
        while True:
            body = io.BytesIO(data) if isinstance(data, bytes) else data  # A stream does not hold up the loop.
            response = await super().send(method, path, body, headers, *more, **options)
            if response.status == 429:
                asked = at(await self.parse_body(response), int, "retry_after_ms") / 1000
                await wait_as_asked(asked or retry_after(response.headers.get("Retry-After")))
            elif response.status == 401 and may_refresh and path != REFRESH:
                response.close()
                await self.renewed()
                may_refresh, headers = False, dict(headers) | {"Authorization": f"Bearer {self.access_token}"}
            else:
                return response


class Session:
    def __init__(
        self, server: str, account: str = "", secret: str = "", save: Callable[[str], Awaitable[None]] | None = None
    ) -> None:
        """A secret is an access token and, after a space, the refresh token if there is one."""
        config = nio.AsyncClientConfig(
            max_limit_exceeded=0, max_timeouts=0, request_timeout=REQUEST_SECONDS, encryption_enabled=False
        )
        self.client, self._save = _Client(server, account, config=config), save
        self.client.user_id, self.client.renewed = account, self._refresh
        self.client.access_token, _, self.client.refresh_token = secret.partition(" ")

    @property
    def secret(self) -> str:
        return f"{self.client.access_token} {self.client.refresh_token}".strip()

    def admit(self, tokens: Json) -> None:
        self.client.access_token = at(tokens, str, "access_token")
        self.client.refresh_token = at(tokens, str, "refresh_token") or self.client.refresh_token

    async def _refresh(self) -> None:
        """The old refresh token works until the new access token is used, so the new pair is saved first."""
        body = json.dumps({"refresh_token": self.client.refresh_token})
        try:
            response = await self.client.send("POST", REFRESH, body, {"Content-Type": "application/json"})
        except Lost as lost:
            lost.sent = False
            raise
        tokens = await self.client.parse_body(response)
        if not at(tokens, str, "access_token"):
            raise LoggedOut
        self.admit(tokens)
        if self._save:
            await self._save(self.secret)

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

    async def _send(
        self,
        method: str,
        path: str,
        body: str | bytes | None = None,
        media_type: str = "application/json",
        **options: Any,
    ) -> aiohttp.ClientResponse:
        token = {"Authorization": f"Bearer {self.client.access_token}"} if self.client.access_token else {}
        headers = token | {"Content-Type": media_type}
        response: aiohttp.ClientResponse = await self.client.send(method, f"/_matrix/{path}", body, headers, **options)
        if response.status >= 400:
            said = await self.client.parse_body(response)
            raise rejected(f"{at(said, str, 'error')} ({at(said, str, 'errcode') or response.status})", response.status)
        return response

    async def json(self, method: str, version: str, *path: str, body: Json | None = None, **query: Any) -> Json:
        """For what the library lacks, or parses so strictly that a stranger's odd event would spoil a whole page."""
        given = urlencode({name: value for name, value in query.items() if value is not None})
        with _translated(changes=method != "GET"):
            response = await self._send(
                method,
                f"client/{version}/{'/'.join(quote(part, safe='') for part in path)}?{given}",
                None if body is None else json.dumps(body),
            )
            return at(await response.json(content_type=None), dict)

    async def get(self, *path: str, **query: Any) -> Json:
        """Empty if there is no such thing."""
        try:
            return await self.json("GET", "v3", *path, **query)
        except NotFound:
            return {}

    async def upload(self, data: bytes, media_type: str) -> str:
        """Gives its address. Only the call's own time limits it."""
        with _translated(changes=False):
            response = await self._send("POST", "media/v3/upload", data, media_type, timeout=aiohttp.ClientTimeout())
            return at(await response.json(content_type=None), str, "content_uri")

    async def download(self, uri: str, limit: int) -> bytes:
        if not (found := re.fullmatch(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)", uri, re.ASCII)):
            raise Invalid("no_attachment", "That attachment is not held by the Matrix server.")
        with _translated(changes=False):
            async with await self._send(
                "GET", f"client/v1/media/download/{quote(found[1], safe='')}/{found[2]}"
            ) as response:
                return await read_at_most(response.content.iter_any(), response.headers.get("content-length"), limit)
