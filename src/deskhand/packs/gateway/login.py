"""Logging in to a server with OAuth, in the person's browser. This runs in their command, not in the daemon."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider, OAuthFlowError
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken

from deskhand.base.errors import Unavailable
from deskhand.base.tasks import in_time
from deskhand.base.text import shorten
from deskhand.packs.gateway.remote import CONNECT_SECONDS, with_tokens

WAIT_SECONDS = 600
PAGE = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\nYou can go back to the terminal.\n"


class _Held:
    """The SDK's storage, for one login."""

    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client = client_info


async def log_in(url: str, show: Callable[[str], None]) -> dict[str, Any]:
    """`show` takes the person to a page. Gives the login, for the keychain."""
    answers: asyncio.Queue[dict[str, str]] = asyncio.Queue()
    held = _Held()

    async def called_back(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, IndexError, asyncio.IncompleteReadError):
            query = dict(parse_qsl(urlsplit((await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split()[1]).query))
            writer.write(PAGE)
            await writer.drain()
            if "state" in query:
                answers.put_nowait(query)

    async def redirect(page: str) -> None:
        if urlsplit(page).scheme not in ("http", "https"):
            raise OAuthFlowError("its login page is no web page")
        await asyncio.to_thread(show, page)

    async def callback() -> AuthorizationCodeResult:
        if "code" not in (query := await in_time(answers.get(), WAIT_SECONDS)):
            raise OAuthFlowError(query.get("error_description") or query.get("error", "it gave no code"))
        return AuthorizationCodeResult(code=query["code"], state=query["state"], iss=query.get("iss"))

    async with await asyncio.start_server(called_back, "127.0.0.1", 0) as listener:
        back = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/callback"
        about = {"client_name": "Deskhand", "redirect_uris": [back], "token_endpoint_auth_method": "none"}
        provider = OAuthClientProvider(url, OAuthClientMetadata.model_validate(about), held, redirect, callback)
        try:
            async with httpx2.AsyncClient(auth=provider, timeout=CONNECT_SECONDS, trust_env=url[4] == "s") as http:
                accepted = {"Accept": "application/json, text/event-stream"}
                await http.post(url, json={"jsonrpc": "2.0", "id": 0, "method": "ping"}, headers=accepted)
        except (OAuthFlowError, httpx2.HTTPError, TimeoutError, ValueError) as error:
            raise Unavailable("login_failed", f"The login failed: {shorten(str(error) or 'no answer', 300)}.") from None
    if not (held.tokens and held.client):
        raise Unavailable("login_failed", "The server did not ask for a login.")
    context = provider.context
    named = context.oauth_metadata and context.oauth_metadata.token_endpoint
    login = {
        "token_url": str(named or f"{context.get_authorization_base_url(url)}/token"),
        "resource": context.get_resource_url(),
    }
    client = held.client.model_dump(mode="json", include={"client_id", "client_secret"})
    is_basic = held.client.token_endpoint_auth_method == "client_secret_basic"
    return with_tokens(login | client | {"is_basic": is_basic}, held.tokens.model_dump())
