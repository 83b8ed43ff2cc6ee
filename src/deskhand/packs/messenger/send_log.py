"""The send log. The hourly limit is counted from it, and scheduled messages wait in it. Its methods block."""

import bisect
import itertools
import sqlite3
import time
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from deskhand.base.database import Database
from deskhand.base.errors import Refused
from deskhand.base.times import DAY, iso
from deskhand.packs.messenger import UNSENT

MIGRATIONS = (
    """
    CREATE TABLE messenger_log (
        id INTEGER PRIMARY KEY AUTOINCREMENT, profile TEXT NOT NULL, owner TEXT NOT NULL, client TEXT NOT NULL,
        tool TEXT NOT NULL, chat TEXT, summary TEXT NOT NULL, at REAL NOT NULL, weight INTEGER NOT NULL,
        digest TEXT, send_id TEXT, draft TEXT, status TEXT NOT NULL, detail TEXT
    );
    CREATE INDEX messenger_log_by_time ON messenger_log (profile, at)
    """,
)
HOUR = 3600
KEEP_SECONDS, KEEP_ROWS = 90 * DAY, 50_000


class Status(StrEnum):
    """An entry starts as `waiting` or `begun`. One that waits is begun or fails; one that was begun ends any way."""

    WAITING = "waiting"
    BEGUN = "begun"
    DONE = "done"
    FAILED = "failed"
    """Nothing was done, so it does not count."""
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Entry:
    profile: str
    owner: str
    client: str
    tool: str
    chat: str | None
    summary: str
    at: float
    """When it takes effect, and so the hour in which it counts."""
    weight: int
    digest: str | None = None
    """The same for the same message to the same chat."""
    send_id: str | None = None
    draft: str | None = None
    """For one that Deskhand will send later. It is erased once that has gone or is cancelled."""


class SendLog:
    def __init__(self, database: Database) -> None:
        database.migrate("messenger_log", MIGRATIONS)
        database.run("UPDATE messenger_log SET status = 'unknown' WHERE status = 'begun'", durable=False)
        self._database = database

    def busiest_hour(self, profile: str, at: float) -> int:
        """The most that is counted in any hour around a moment."""
        rows = self._database.rows(
            "SELECT at, weight FROM messenger_log WHERE profile = ? AND at > ? AND at < ? AND status != 'failed'"
            " ORDER BY at",
            *(profile, at - HOUR, at + HOUR),
        )
        times, totals = [row[0] for row in rows], [0, *itertools.accumulate(row[1] for row in rows)]
        return max(
            int(totals[bisect.bisect_right(times, end)] - totals[bisect.bisect_right(times, end - HOUR)])
            for end in (at, *(later for later in times if later > at))
        )

    def require_room(self, entry: Entry, limit: int, key: str) -> None:
        if entry.weight and (used := self.busiest_hour(entry.profile, entry.at)) + entry.weight > limit:
            raise Refused(
                "rate_limited",
                f"The limit is {limit} an hour ({key}). {used} are counted in that hour, and this would add "
                f"{entry.weight}. Nothing was done. Wait, or ask the person to raise the limit.",
            )

    def enter(self, entry: Entry, limit: int, key: str) -> int:
        """Count it before it is tried, so that a crash cannot lose it and two calls cannot share the last place."""
        with self._database.write() as db:
            self.require_room(entry, limit, key)
            return self._insert(db, entry, Status.WAITING if entry.draft else Status.BEGUN)

    def refuse(self, entry: Entry, code: str) -> None:
        with self._database.write(durable=False) as db:
            self._insert(db, entry, Status.FAILED, code)

    @staticmethod
    def _insert(db: sqlite3.Connection, entry: Entry, status: Status, detail: str | None = None) -> int:
        values = vars(entry) | {"status": status, "detail": detail} | ({"draft": None} if detail else {})
        cursor = db.execute(
            "INSERT INTO messenger_log VALUES (NULL, :profile, :owner, :client, :tool, :chat, :summary, :at, :weight,"
            " :digest, :send_id, :draft, :status, :detail)",
            values,
        )
        return cursor.lastrowid or 0

    def record_outcome(self, number: int, status: Status, detail: str | None = None) -> None:
        """The detail is the new message's id, or the error's code."""
        statement = (
            "UPDATE messenger_log SET status = ?1, detail = ?2, draft = iif(?1 = 'done', NULL, draft) WHERE id = ?3"
        )
        self._database.run(statement, status, detail, number)

    def release(self, number: int, status: Status, detail: str | None = None) -> bool:
        """End an entry's wait. Of those that race to send or to cancel it, one gets True."""
        statement = "UPDATE messenger_log SET status = ?, detail = ? WHERE id = ? AND status = 'waiting'"
        return bool(self._database.run(statement, status, detail, number))

    def cancel(self, number: int, why: str) -> bool:
        """End its wait, or take one that has failed off the list of those unsent."""
        statement = (
            "UPDATE messenger_log SET detail = iif(status = 'waiting', ?, detail), draft = NULL,"
            " status = iif(status = 'waiting', 'failed', status)"
            " WHERE id = ? AND draft IS NOT NULL AND status != 'begun'"
        )
        return bool(self._database.run(statement, why, number))

    def unsent(self) -> list[sqlite3.Row]:
        """Scheduled messages that failed or are in doubt, until the person dismisses them."""
        return self._database.rows(f"SELECT * FROM messenger_log WHERE {UNSENT} ORDER BY at, id")

    def in_doubt(self, entry: Entry) -> bool:
        """Whether the same was tried in the last hour, and may have arrived."""
        query = "SELECT 1 FROM messenger_log WHERE profile = ? AND at > ? AND digest = ? AND status = 'unknown'"
        return bool(self._database.row(query, entry.profile, time.time() - HOUR, entry.digest))

    def sent_under(self, entry: Entry) -> sqlite3.Row | None:
        query = "SELECT * FROM messenger_log WHERE profile = ? AND at > ? AND send_id = ? AND status != 'failed'"
        return self._database.row(query, entry.profile, time.time() - DAY, entry.send_id)

    def waiting(self) -> list[sqlite3.Row]:
        return self._database.rows("SELECT * FROM messenger_log WHERE status = 'waiting' ORDER BY at, id")

    def chats_with_later(self, owner: str) -> set[str]:
        query = "SELECT DISTINCT chat FROM messenger_log WHERE owner = ? AND at > ? AND status != 'failed'"
        return {row[0] for row in self._database.rows(query, owner, time.time())}

    def latest(self, profile: str, limit: int) -> list[dict[str, Any]]:
        rows = self._database.rows(
            "SELECT id, at, client, tool, chat, summary, status, detail FROM messenger_log WHERE profile = ?"
            " ORDER BY id DESC LIMIT ?",
            *(profile, limit),
        )
        return [dict(row) | {"at": iso(row["at"])} for row in rows]

    def tidy(self) -> None:
        now = time.time()
        self._database.run(
            "DELETE FROM messenger_log WHERE status != 'waiting' AND (at < ? OR (id <= (SELECT max(id) FROM"
            " messenger_log) - ? AND (at < ? OR status = 'failed')))",
            *(now - KEEP_SECONDS, KEEP_ROWS, now - DAY),
        )
