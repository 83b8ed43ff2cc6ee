"""The record of calls and security events, and totals over time. Text is masked; arguments are kept as a keyed hash."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from deskhand.base import settings
from deskhand.base.database import Database
from deskhand.base.events import Events
from deskhand.base.state import State
from deskhand.base.text import shorten, visible
from deskhand.base.times import DAY

log = logging.getLogger(__name__)

MIGRATIONS = (
    """
    CREATE TABLE calls (
        id INTEGER PRIMARY KEY, at REAL NOT NULL, tool TEXT NOT NULL, client TEXT NOT NULL, session TEXT NOT NULL,
        outcome TEXT NOT NULL, code TEXT, duration_ms REAL NOT NULL, summary TEXT NOT NULL, arguments TEXT NOT NULL
    );
    CREATE INDEX calls_by_time ON calls (at);
    CREATE TABLE usage (
        day TEXT NOT NULL, tool TEXT NOT NULL, client TEXT NOT NULL,
        calls INTEGER NOT NULL, problems INTEGER NOT NULL, total_ms REAL NOT NULL, PRIMARY KEY (day, tool, client)
    ) WITHOUT ROWID;
    CREATE TABLE hours (
        hour INTEGER PRIMARY KEY,
        calls INTEGER NOT NULL, problems INTEGER NOT NULL, total_ms REAL NOT NULL, slowest_ms REAL NOT NULL
    );
    CREATE TABLE security_events (
        id INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL, client TEXT NOT NULL, session TEXT NOT NULL,
        detail TEXT NOT NULL
    )
    """,
)
FLUSH_SECONDS = 0.25
SUMMARY_LIMIT, COMMAND_LIMIT = 300, 100_000
EVENT_LIMIT = 20_000
HOUR = 3600


@dataclass(frozen=True, slots=True)
class Record:
    at: float
    tool: str
    client: str
    session: str
    outcome: str
    """ok, failed (it ran and says so), refused, error, unknown or cancelled."""
    code: str | None
    duration_ms: float
    summary: str
    arguments: Any


def _day(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).date().isoformat()


class Activity:
    """Noting something only queues it. Masking, hashing and writing happen off the path of the call."""

    def __init__(
        self,
        database: Database,
        state: State,
        events: Events,
        mask: Callable[[str], str],
        limits: Callable[[], settings.Activity],
    ) -> None:
        database.migrate("activity", MIGRATIONS)
        self._database, self._state, self._events, self._mask, self._limits = database, state, events, mask, limits
        self._calls: deque[Record] = deque()
        self._security: deque[tuple[float, str, str, str, str]] = deque()
        self._flushing = threading.Lock()
        self._queued = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def note(self, record: Record) -> None:
        self._calls.append(record)
        self._queued.set()

    def security(self, kind: str, client: str, session: str, detail: str) -> None:
        """May be called from any thread."""
        self._security.append((time.time(), kind, client, session, detail))
        if self._loop:
            self._loop.call_soon_threadsafe(self._queued.set)

    async def keep_flushing(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queued.set()  # For what was noted while starting.
        while True:
            await self._queued.wait()
            await asyncio.sleep(FLUSH_SECONDS)
            self._queued.clear()
            try:
                await asyncio.to_thread(self.flush)
            except OSError as error:  # Such as a full disk. The calls after it must still be recorded.
                log.warning("Some calls were not recorded: %s", error)
            self._events.publish("activity")

    def redacted(self, text: str, limit: int = SUMMARY_LIMIT) -> str:
        # Masked before it is cut short, or half a secret would no longer be recognised.
        return shorten(visible(self._mask(text[: limit + 20 * SUMMARY_LIMIT])), limit)

    def flush(self) -> None:
        with self._flushing:
            calls = [self._calls.popleft() for _ in range(len(self._calls))]
            security = [self._security.popleft() for _ in range(len(self._security))]
            if not calls and not security:
                return
            summaries = {summary: self.redacted(summary) for summary in {call.summary for call in calls}}
            rows = [
                {
                    **{name: getattr(call, name) for name in Record.__slots__},
                    "summary": summaries[call.summary],
                    "arguments": self._state.keyed_hash(call.arguments)[:16],
                    "day": _day(call.at),
                    "hour": int(call.at // HOUR),
                    "problem": call.outcome not in ("ok", "failed"),
                }
                for call in calls
            ]
            events = [(*event[:4], self.redacted(event[4])) for event in security]
            most_calls = self._limits().keep_calls
            with self._database.write(durable=bool(security)) as db:
                db.executemany(
                    "INSERT INTO calls VALUES"
                    " (NULL, :at, :tool, :client, :session, :outcome, :code, :duration_ms, :summary, :arguments)",
                    rows,
                )
                db.executemany(
                    "INSERT INTO usage VALUES (:day, :tool, :client, 1, :problem, :duration_ms) ON CONFLICT DO UPDATE"
                    " SET calls = calls + 1, problems = problems + :problem, total_ms = total_ms + :duration_ms",
                    rows,
                )
                db.executemany(
                    "INSERT INTO hours VALUES (:hour, 1, :problem, :duration_ms, :duration_ms) ON CONFLICT DO UPDATE"
                    " SET calls = calls + 1, problems = problems + :problem, total_ms = total_ms + :duration_ms,"
                    " slowest_ms = max(slowest_ms, :duration_ms)",
                    rows,
                )
                db.executemany("INSERT INTO security_events VALUES (NULL, ?, ?, ?, ?, ?)", events)
                if calls:
                    db.execute("DELETE FROM calls WHERE id <= (SELECT max(id) FROM calls) - ?", (most_calls,))
                db.execute(
                    "DELETE FROM security_events WHERE id <= (SELECT max(id) FROM security_events) - ?", (EVENT_LIMIT,)
                )

    def _read(self, query: str, *values: Any) -> list[dict[str, Any]]:
        self.flush()
        return list(map(dict, self._database.rows(query, *values)))

    def calls(self, limit: int, before: int | None = None) -> list[dict[str, Any]]:
        return self._read("SELECT * FROM calls WHERE id < ? ORDER BY id DESC LIMIT ?", before or 2**62, limit)

    def security_events(self, limit: int, before: int | None = None) -> list[dict[str, Any]]:
        return self._read("SELECT * FROM security_events WHERE id < ? ORDER BY id DESC LIMIT ?", before or 2**62, limit)

    def hours(self, count: int) -> list[dict[str, Any]]:
        """The latest hours, oldest first, the quiet ones included."""
        first = int(time.time() // HOUR) - count + 1
        found = {row["hour"]: row for row in self._read("SELECT * FROM hours WHERE hour >= ?", first)}
        quiet = {"calls": 0, "problems": 0, "total_ms": 0, "slowest_ms": 0}
        return [found.get(hour, quiet) | {"at": hour * HOUR} for hour in range(first, first + count)]

    def usage(self, days: int) -> dict[str, list[dict[str, Any]]]:
        first = _day(time.time() - (days - 1) * DAY)
        rows = self._read("SELECT * FROM usage WHERE day >= ? ORDER BY day", first)

        def totals(by: str) -> list[dict[str, Any]]:
            groups: dict[str, dict[str, Any]] = {}
            for row in rows:
                group = groups.setdefault(row[by], {by: row[by], "calls": 0, "problems": 0, "total_ms": 0})
                for figure in ("calls", "problems", "total_ms"):
                    group[figure] += row[figure]
            return sorted(groups.values(), key=lambda group: group["day"] if by == "day" else -group["calls"])

        return {"days": totals("day"), "tools": totals("tool"), "clients": totals("client")}

    def tidy(self) -> None:
        self._forget_before(time.time() - self._limits().keep_days * DAY)

    def erase(self) -> None:
        self.flush()
        self._forget_before(time.time() + 2 * DAY)
        self._database.scrub()

    def _forget_before(self, moment: float) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM calls WHERE at < ?", (moment,))
            db.execute("DELETE FROM usage WHERE day < ?", (_day(moment),))
            db.execute("DELETE FROM hours WHERE hour < ?", (moment // HOUR,))
            db.execute("DELETE FROM security_events WHERE at < ?", (moment,))
        self._events.publish("activity")
