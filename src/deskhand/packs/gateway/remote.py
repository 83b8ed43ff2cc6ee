"""A server that is reached over HTTP, with the person's headers or their OAuth login."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.streamable_http import streamable_http_client

from deskhand.packs.gateway.records import Private
from deskhand.relay import MESSAGE_LIMIT

CONNECT_SECONDS, EARLY_SECONDS = 20, 30


class Login(httpx2.Auth):
    """Sends the token and renews it. Only the person's own command ever logs in."""

    def __init__(self, private: Private, save: Callable[[], Awaitable[None]]) -> None:
        self._private, self._save, self._renewing = private, save, asyncio.Lock()
        self.was_refused = False

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        for is_last in (False, True):
            async with self._renewing:
                login = self._private.login
                if login.get("refresh_token") and time.time() > login["expires_at"] - EARLY_SECONDS:
                    await (renewal := (yield _renewal(login))).aread()
                    if renewal.is_success:
                        self._private.login = login = with_tokens(login, renewal.json())
                        await self._save()
            if login:
                request.headers["Authorization"] = f"Bearer {login['access_token']}"
            self.was_refused = (yield request).status_code == 401
            if is_last or not (self.was_refused and login.get("refresh_token")):
                return
            login["expires_at"] = 0


def with_tokens(login: dict[str, Any], issued: dict[str, Any]) -> dict[str, Any]:
    tokens = {name: issued[name] for name in ("access_token", "refresh_token") if issued.get(name)}
    return login | tokens | {"expires_at": time.time() + float(issued.get("expires_in") or 10**9)}


def _renewal(login: dict[str, Any]) -> httpx2.Request:
    form = {
        name: login[name] for name in ("refresh_token", "client_id", "client_secret", "resource") if login.get(name)
    }
    secret = form.pop("client_secret", "") if login.get("is_basic") else None
    request = httpx2.Request("POST", login["token_url"], data=form | {"grant_type": "refresh_token"})
    return next(httpx2.BasicAuth(login["client_id"], secret).auth_flow(request)) if secret else request


@contextlib.asynccontextmanager
async def connected(private: Private, login: Login) -> AsyncIterator[Any]:
    """Gives the two streams that the SDK's client takes. No redirect is followed, since the headers hold keys."""
    timeout, is_local = httpx2.Timeout(None, connect=CONNECT_SECONDS), urlsplit(private.url).scheme == "http"
    options: dict[str, Any] = {"headers": private.headers, "auth": login, "timeout": timeout, "trust_env": not is_local}
    async with (
        await asyncio.to_thread(httpx2.AsyncClient, **options) as http,
        streamable_http_client(private.url, http_client=http, max_sse_event_size=MESSAGE_LIMIT) as streams,
    ):
        yield streams
