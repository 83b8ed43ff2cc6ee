"""What the person has granted, and the hashes of each grant's tokens.

A refresh token is a part that stays and a part that rotates. One that has the first right and the second wrong has been
used before, so two parties hold it, and the grant is revoked. No list of spent tokens is needed.

Clients do refresh twice in a row, so a token that has just been replaced gives another pair. The next refresh replaces
all of those pairs, and so finds out a thief who got one.
"""

import json
import secrets
import sqlite3
import time
from dataclasses import dataclass
from typing import Any

from deskhand.base.database import Database
from deskhand.base.errors import NotFound
from deskhand.base.settings import Profile
from deskhand.gate.limits import Limits
from deskhand.gate.refusals import GRANT_PREFIX
from deskhand.gate.tokens import Client, digest, new_secret
from deskhand.server.oauth.protocol import OAuthError

MIGRATIONS = (
    "CREATE TABLE oauth_clients (id TEXT PRIMARY KEY, metadata TEXT NOT NULL, secret BLOB, created_at REAL NOT NULL,"
    " approved INTEGER NOT NULL);"
    "CREATE TABLE oauth_grants (name TEXT PRIMARY KEY, client_id TEXT NOT NULL, title TEXT NOT NULL,"
    " resource TEXT NOT NULL, profile TEXT NOT NULL, created_at REAL NOT NULL, family BLOB NOT NULL UNIQUE,"
    " refresh BLOB NOT NULL, access BLOB NOT NULL, renewed_at REAL NOT NULL, earlier_access BLOB, earlier_at REAL)",
    "ALTER TABLE oauth_grants ADD COLUMN approves_in_client INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE oauth_grants ADD COLUMN options TEXT NOT NULL DEFAULT '{}'",
    """
    CREATE TABLE oauth_tokens (
        name TEXT NOT NULL REFERENCES oauth_grants ON DELETE CASCADE, access BLOB NOT NULL, refresh BLOB,
        issued_at REAL NOT NULL, replaced_at REAL
    );
    INSERT INTO oauth_tokens SELECT name, access, refresh, renewed_at, NULL FROM oauth_grants;
    INSERT INTO oauth_tokens SELECT name, earlier_access, NULL, earlier_at, renewed_at FROM oauth_grants
        WHERE length(earlier_access);
    ALTER TABLE oauth_grants DROP COLUMN refresh;
    ALTER TABLE oauth_grants DROP COLUMN access;
    ALTER TABLE oauth_grants DROP COLUMN earlier_access;
    ALTER TABLE oauth_grants DROP COLUMN earlier_at
    """,
    "ALTER TABLE oauth_grants ADD COLUMN is_used INTEGER NOT NULL DEFAULT 1",
)
GRACE_SECONDS, PAIRS_KEPT = 120, 100
ACCESS_SECONDS, IDLE_SECONDS = 3600, 90 * 86_400
FAMILY_LENGTH = len(new_secret())


Options = dict[str, str | list[str]]


@dataclass(frozen=True)
class Grant:
    name: str
    """The client's name in history and sessions."""
    title: str
    """What the client calls itself."""
    resource: str
    profile: Profile
    created_at: float
    renewed_at: float
    approves_in_client: bool
    """The person chose to be asked in this client's own forms."""
    options: Options
    """For the packs to read, as a relay's are."""
    is_used: bool
    """A request has arrived with one of its tokens."""


class Reused(OAuthError):
    def __init__(self, what: str, grant: str) -> None:
        super().__init__("invalid_grant", f"This {what} was used before, so the grant is revoked. Connect again.")
        self.what, self.grant = what, grant


def name_for(destination: str) -> str:
    return f"{GRANT_PREFIX}{destination[-48:]}-{secrets.token_hex(3)}"


class Grants:
    """Every method but `identify` blocks. The table is read on every check, so a revocation holds at once."""

    def __init__(self, database: Database) -> None:
        database.migrate("oauth", MIGRATIONS)
        self._database = database

    def all(self) -> list[Grant]:
        rows = self._database.rows(
            "SELECT name, title, resource, profile, created_at, renewed_at, approves_in_client, options, is_used"
            " FROM oauth_grants WHERE renewed_at > ? ORDER BY created_at",
            time.time() - IDLE_SECONDS,
        )
        return [
            Grant(
                name, title, resource, Profile(profile), made, renewed, bool(approves), json.loads(options), bool(used)
            )
            for name, title, resource, profile, made, renewed, approves, options, used in rows
        ]

    def create(self, name: str, client_id: str, title: str, resource: str, profile: Profile) -> dict[str, Any]:
        family, now = new_secret(), time.time()
        with self._database.write() as db:
            db.execute("DELETE FROM oauth_grants WHERE renewed_at <= ?", (now - IDLE_SECONDS,))
            db.execute("UPDATE oauth_clients SET approved = 1 WHERE id = ?", (client_id,))
            db.execute(
                "INSERT INTO oauth_grants VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0, '{}', 0)",
                (name, client_id, title, resource, profile, now, digest(family)),
            )
            return _issue(db, name, family)

    def refresh(self, token: str, client_id: str, resource: str) -> dict[str, Any]:
        family, now = token[:FAMILY_LENGTH], time.time()
        with self._database.write() as db:
            row = db.execute(
                "SELECT name FROM oauth_grants WHERE family = ? AND client_id = ? AND resource = ? AND renewed_at > ?",
                (digest(family), client_id, resource, now - IDLE_SECONDS),
            ).fetchone()
            if row is None:
                raise OAuthError("invalid_grant", "The refresh token is unknown, expired or revoked. Connect again.")
            name = row["name"]
            pairs = dict(db.execute("SELECT refresh, replaced_at FROM oauth_tokens WHERE name = ?", (name,)).fetchall())
            if (replaced_at := pairs.get(digest(token), 0)) is None:
                db.execute("DELETE FROM oauth_tokens WHERE name = ? AND replaced_at IS NOT NULL", (name,))
                db.execute("UPDATE oauth_tokens SET replaced_at = ? WHERE name = ?", (now, name))
                return _issue(db, name, family)
            if abs(now - replaced_at) < GRACE_SECONDS and len(pairs) < PAIRS_KEPT:
                return _issue(db, name, family)
            db.execute("DELETE FROM oauth_grants WHERE name = ?", (name,))
        raise Reused("refresh token", name)

    def identify(self, token: str, resource: str) -> Client | None:
        """The token before the newest still works until it expires: requests may be on their way with it."""
        row = self._database.row(
            "SELECT name, profile, created_at, approves_in_client, options FROM oauth_grants JOIN oauth_tokens"
            " USING (name) WHERE resource = ? AND access = ? AND issued_at > ?",
            *(resource, digest(token), time.time() - ACCESS_SECONDS),
        )
        if row is None:
            return None
        query = "SELECT 1 FROM oauth_grants WHERE name = ?"
        given = sorted(json.loads(row["options"]).items())
        options = tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in given)
        limits, approves = Limits(Profile(row["profile"]), options=options), bool(row["approves_in_client"])
        return Client(
            row["name"], approves, row["created_at"], limits, lambda: bool(self._database.row(query, row["name"]))
        )

    def note_use(self, name: str) -> bool:
        """Whether this is its first."""
        return bool(self._database.run("UPDATE oauth_grants SET is_used = 1 WHERE name = ? AND NOT is_used", name))

    def cap(self, name: str, profile: Profile) -> None:
        if not self._database.run("UPDATE oauth_grants SET profile = ? WHERE name = ?", profile, name):
            raise _unknown(name)

    def set(self, name: str, *, approves_in_client: bool, options: Options | None) -> None:
        statement = "UPDATE oauth_grants SET approves_in_client = ?, options = coalesce(?, options) WHERE name = ?"
        if not self._database.run(
            statement, approves_in_client, None if options is None else json.dumps(options), name
        ):
            raise _unknown(name)

    def get(self, name: str) -> Grant:
        if (found := next((grant for grant in self.all() if grant.name == name), None)) is None:
            raise _unknown(name)
        return found

    def revoke(self, name: str, *, missing_ok: bool = False) -> None:
        if not self._database.run("DELETE FROM oauth_grants WHERE name = ?", name) and not missing_ok:
            raise _unknown(name)

    def revoke_token(self, token: str, client_id: str) -> str | None:
        """Either kind of token ends the whole grant. Gives its name."""
        with self._database.write() as db:
            ended = db.execute(
                "DELETE FROM oauth_grants WHERE client_id = ?"
                " AND (name IN (SELECT name FROM oauth_tokens WHERE access = ?) OR family = ?) RETURNING name",
                (client_id, digest(token), digest(token[:FAMILY_LENGTH])),
            ).fetchall()
        return ended[0]["name"] if ended else None


def _issue(db: sqlite3.Connection, name: str, family: str) -> dict[str, Any]:
    access, refresh = new_secret(), family + secrets.token_urlsafe(24)
    pair = name, digest(access), digest(refresh), (now := time.time())
    db.execute("INSERT INTO oauth_tokens VALUES (?, ?, ?, ?, NULL)", pair)
    db.execute("UPDATE oauth_grants SET renewed_at = ? WHERE name = ?", (now, name))
    return {"access_token": access, "token_type": "Bearer", "expires_in": ACCESS_SECONDS, "refresh_token": refresh}


def _unknown(name: str) -> NotFound:
    return NotFound("grant_not_found", f"There is no grant named {name}. See `deskhand grant list`.")
