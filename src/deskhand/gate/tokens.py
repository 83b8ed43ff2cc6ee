"""Who is calling. A client is named by its token, never by what it claims."""

import functools
import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from deskhand.base.database import Database
from deskhand.base.errors import Conflict, Invalid, NotFound
from deskhand.gate.client_limits import ClientLimits, Held
from deskhand.gate.limits import Limits
from deskhand.journal.records import DESKHAND, PERSON

MIGRATIONS = (
    "CREATE TABLE tokens (name TEXT PRIMARY KEY, hash BLOB NOT NULL, created_at REAL NOT NULL,"
    " approves_in_client INTEGER NOT NULL)",
)
# Callers that have no token of their own. No token may take one of these names, or it would share their history.
STDIO, CLI, API_KEY, NO_AUTH = "stdio", "cli", "api-key", "no-auth"
UNNAMED = (STDIO, CLI, API_KEY, NO_AUTH, PERSON, DESKHAND)


@dataclass(frozen=True)
class Client:
    name: str
    approves_in_client: bool = False
    """The person chose to be asked in this client's own forms."""
    created_at: float = 0
    limits: Limits = field(default_factory=Limits)
    is_valid: Callable[[], bool] = field(default=lambda: True, compare=False)
    """False once the token that it came with has been revoked, or its limits have changed."""


@dataclass(frozen=True)
class Issued:
    """A token, as it is listed."""

    name: str
    approves_in_client: bool
    created_at: float


@dataclass(frozen=True)
class Caller:
    client: Client
    identity: tuple[str, ...] = ()
    """What sets its session apart: the host's conversation, else the relay process, else nothing but the credential."""
    label: str | None = None
    remote: bool = False

    def limited(self, **limits: Any) -> "Caller":
        return replace(self, client=replace(self.client, limits=replace(self.client.limits, **limits)))


def new_secret() -> str:
    """Every token has this shape, so that it is masked, and asked about before it is sent anywhere."""
    return "dh_" + secrets.token_urlsafe(32)


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


class Tokens:
    """Reads the database on every check, so a token revoked by another process is dead at once."""

    def __init__(
        self, database: Database, api_key: str | None = None, record: Callable[[str, str, str, str], None] | None = None
    ) -> None:
        """`record` takes security events."""
        database.migrate("tokens", MIGRATIONS)
        self._database, self._api_key = database, digest(api_key) if api_key else None
        self.limits = ClientLimits(database)
        self._record = record or (lambda *_: None)
        self._sources: list[Callable[[str], Client | None]] = []

    def accept(self, source: Callable[[str], Client | None]) -> None:
        """Also recognise tokens that are issued elsewhere. Their clients' names hold a colon, as no token's can."""
        self._sources.append(source)

    def issue(self, name: str, *, replace: bool = False, approves_in_client: bool = False) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII) or name.lower() in UNNAMED:
            raise Invalid(
                "invalid_name",
                f"Name a token with up to 64 letters, digits, . _ or -, and none of {', '.join(UNNAMED)}.",
            )
        token = new_secret()
        with self._database.write() as db:
            if not replace and db.execute("SELECT 1 FROM tokens WHERE name = ?", (name,)).fetchone():
                raise Conflict("token_exists", f"There is a token named {name}. Revoke it first, or use another name.")
            db.execute(
                "REPLACE INTO tokens VALUES (?, ?, ?, ?)", (name, digest(token), time.time(), approves_in_client)
            )
        self._record("token_issued", PERSON, "", name)
        return token

    def set_approves_in_client(self, name: str, allowed: bool) -> None:
        self._database.run("UPDATE tokens SET approves_in_client = ? WHERE name = ?", allowed, name)

    def revoke(self, name: str) -> None:
        if not self._database.run("DELETE FROM tokens WHERE name = ?", name):
            raise NotFound("token_not_found", f"There is no token named {name}. See `deskhand token list`.")
        self._record("token_revoked", PERSON, "", name)

    def clients(self) -> list[Issued]:
        rows = self._database.rows("SELECT name, approves_in_client, created_at FROM tokens ORDER BY name")
        return [Issued(name, bool(approves), created_at) for name, approves, created_at in rows]

    def listed(self) -> list[dict[str, Any]]:
        """As JSON."""
        return [asdict(one) | {"limits": asdict(self.limits.of(one.name))} for one in self.clients()]

    def _is_issued(self, hashed: bytes) -> bool:
        return self._database.row("SELECT 1 FROM tokens WHERE hash = ?", hashed) is not None

    def _held(self, client: Client, is_issued: Callable[[], bool]) -> Client:
        """What it began under other limits ends, as it does when its token is revoked."""
        held = self.limits.of(client.name)
        return replace(client, limits=held.limits, is_valid=lambda: is_issued() and self.limits.of(client.name) == held)

    def unnamed(self, name: str) -> Client:
        """One of the callers that have no token of their own."""
        return self._held(Client(name), lambda: True)

    def hold(self, name: str, held: Held, in_words: str) -> None:
        known = (STDIO, CLI, API_KEY, NO_AUTH, *(client.name for client in self.clients()), *self.limits.all())
        if name not in known:
            raise NotFound(
                "token_not_found", f"There is no client {name}. They are: {', '.join(dict.fromkeys(known))}."
            )
        self.limits.set(name, held)
        self._record("client_limited", PERSON, "", f"{name}: {in_words or 'no limits'}")

    def identify(self, token: str) -> Client | None:
        presented = digest(token)
        found = self.unnamed(API_KEY) if self._api_key and hmac.compare_digest(presented, self._api_key) else None
        for name, known, created_at, approves in self._database.rows("SELECT * FROM tokens"):
            if hmac.compare_digest(presented, known):
                found = self._held(Client(name, bool(approves), created_at), functools.partial(self._is_issued, known))
        return found or next(filter(None, (source(token) for source in self._sources)), None)
