"""Clients that ask for access. Anyone may be one, so nothing here is trusted and all of it is bounded."""

import asyncio
import hmac
import re
import secrets
import time
from collections import OrderedDict
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from deskhand.base.database import Database
from deskhand.base.errors import ToolError
from deskhand.base.text import shorten, visible
from deskhand.gate.tokens import digest, new_secret
from deskhand.outbound import fetch
from deskhand.outbound.guard import Guard
from deskhand.server.oauth.protocol import OAuthError

METADATA_BYTES = 16_384
FETCH_SECONDS, CACHE_SECONDS, CACHED = 5, 300, 100
UNAPPROVED_KEPT, UNAPPROVED_SECONDS = 2000, 86_400
LOOPBACK = ("127.0.0.1", "::1", "localhost")
NOT_APPS = ("javascript", "data", "vbscript", "file", "blob", "about", "ftp", "ws", "wss", "http", "https")


def _redirect(uri: str) -> str:
    parts = urlsplit(uri)
    if not re.fullmatch(r"[!-~]{1,1000}", uri) or re.search(r"[#\\]", uri) or "@" in parts.netloc or parts.port == 0:
        raise ValueError("it must be a plain address, with no fragment or user name")
    is_web = parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK))
    if not is_web and parts.scheme in ("", *NOT_APPS):
        raise ValueError("it must use https, a loopback address or an app's own scheme")
    return uri


def _without_loopback_port(uri: str) -> str:
    """A program on the person's computer listens on whichever port is free (RFC 8252)."""
    return re.sub(r"^(http://(?:127\.0\.0\.1|localhost|\[::1\])):\d{1,5}(?=[/?]|$)", r"\1", uri)


def destination(uri: str) -> str:
    """Where a redirect leads. Unlike a client's name, it cannot be made up."""
    parts = urlsplit(uri)
    return str(parts.hostname) if parts.scheme in ("http", "https") else f"{parts.scheme}-app"


class Applicant(BaseModel):
    """RFC 7591's metadata, less what Deskhand has no use for."""

    model_config = ConfigDict(defer_build=True)

    client_id: str = ""
    client_name: Annotated[str, AfterValidator(lambda name: shorten(visible(" ".join(name.split())), 80))] | None = None
    redirect_uris: Annotated[list[Annotated[str, AfterValidator(_redirect)]], Field(min_length=1, max_length=20)]
    token_endpoint_auth_method: str | None = None

    def may_return_to(self, uri: str) -> bool:
        return _without_loopback_port(uri) in map(_without_loopback_port, self.redirect_uris)


class Registration(Applicant):
    token_endpoint_auth_method: Literal["none", "client_secret_basic", "client_secret_post"] | None = None


class Document(Applicant):
    token_endpoint_auth_methods_supported: list[str] = []


def _read(kind: type[Applicant], data: bytes) -> Any:
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        field, why = problem["loc"][0] if problem["loc"] else "The metadata", problem["msg"]
        word = "invalid_redirect_uri" if field == "redirect_uris" else "invalid_client_metadata"
        raise OAuthError(word, f"{field}: {why.removeprefix('Value error, ')}.") from None


def names_a_document(client_id: str) -> bool:
    return client_id.startswith("https://")


class Applicants:
    def __init__(self, database: Database, guard: Guard) -> None:
        self._database, self.guard = database, guard
        self._documents: OrderedDict[str, tuple[float, Applicant]] = OrderedDict()

    def register(self, metadata: bytes) -> dict[str, Any]:
        """This blocks."""
        applicant: Applicant = _read(Registration, metadata)
        applicant.client_id, now = secrets.token_urlsafe(16), int(time.time())
        applicant.token_endpoint_auth_method = applicant.token_endpoint_auth_method or "client_secret_basic"
        secret = None if applicant.token_endpoint_auth_method == "none" else new_secret()
        with self._database.write(durable=False) as db:
            db.execute(
                "INSERT INTO oauth_clients VALUES (?, ?, ?, ?, 0)",
                (applicant.client_id, applicant.model_dump_json(), secret and digest(secret), now),
            )
            db.execute(
                "DELETE FROM oauth_clients WHERE NOT approved AND (created_at < ? OR rowid <= last_insert_rowid() - ?)",
                (now - UNAPPROVED_SECONDS, UNAPPROVED_KEPT),
            )
        return {
            **applicant.model_dump(exclude_none=True),
            "client_id_issued_at": now,
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            **({"client_secret": secret, "client_secret_expires_at": 0} if secret else {}),
        }

    async def find(self, client_id: str) -> Applicant:
        if names_a_document(client_id):
            return await self._fetched(client_id)
        if row := self._database.row("SELECT metadata FROM oauth_clients WHERE id = ?", client_id):
            return Applicant.model_validate_json(row["metadata"])
        raise OAuthError("invalid_client", "This client is not registered. Remove the connector and add it again.")

    def authenticate(self, client_id: str, secret: str) -> None:
        """A client with no secret is held to its codes and tokens by PKCE and rotation alone."""
        if names_a_document(client_id):
            return
        row = self._database.row("SELECT secret FROM oauth_clients WHERE id = ?", client_id)
        if row is None or (row["secret"] and not hmac.compare_digest(row["secret"], digest(secret))):
            raise OAuthError("invalid_client", "The client is not registered, or its secret is wrong.")

    async def _fetched(self, client_id: str) -> Applicant:
        if (cached := self._documents.get(client_id)) and cached[0] > time.monotonic():
            return cached[1]
        document: Document = _read(Document, await self._download(client_id))
        if document.client_id != client_id:
            raise OAuthError("invalid_client", "The client's metadata document names another client_id.")
        methods = (document.token_endpoint_auth_method or "none", *document.token_endpoint_auth_methods_supported)
        if "none" not in methods:
            raise OAuthError("invalid_client", "A client with a metadata document must support the auth method none.")
        self._documents[client_id] = time.monotonic() + CACHE_SECONDS, document
        if len(self._documents) > CACHED:
            self._documents.popitem(last=False)
        return document

    async def _download(self, client_id: str) -> bytes:
        if not re.fullmatch(r"https://[^/?#]+/[^#]{1,1000}", client_id) or re.search(r"/\.\.?(/|$)", client_id):
            raise OAuthError("invalid_client", "A client_id that is an address needs a plain path and no fragment.")
        deadline, wanted = asyncio.get_running_loop().time() + FETCH_SECONDS, {"Accept": "application/json"}
        try:
            url = fetch.parse_url(client_id)
            answer = await fetch.exchange(self.guard, "GET", url, wanted, None, deadline, limit=METADATA_BYTES)
        except ToolError:
            answer = None
        # One message for every cause: a stranger must not learn which names resolve on the person's network.
        if answer is None or answer.status != 200 or answer.cut:
            raise OAuthError("invalid_client", "The client's metadata document could not be fetched.")
        return answer.body
