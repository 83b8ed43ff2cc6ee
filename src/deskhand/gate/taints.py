"""Taint tracking: which sessions have read content from outside, which may hold a prompt injection.

The policy asks before a tainted session acts. Screens call such a session "marked". A taint outlives the session's
expiry and the daemon's restart.
"""

import asyncio
import time

from deskhand.base.database import Database
from deskhand.base.times import DAY

MIGRATIONS = ("CREATE TABLE marks (session TEXT PRIMARY KEY, source TEXT NOT NULL, seen_at REAL NOT NULL)",)
# Counted from when the session last called, so the taint of one that is in use never lapses.
KEEP_SECONDS = 365 * DAY


class Taints:
    def __init__(self, database: Database) -> None:
        database.migrate("provenance", MIGRATIONS)
        self._database = database
        self._sources: dict[str, str] = dict(map(tuple, database.rows("SELECT session, source FROM marks")))
        self._seen: set[str] = set()

    def source(self, session_id: str) -> str | None:
        """Where the session first read outside content, if it has."""
        if source := self._sources.get(session_id):
            self._seen.add(session_id)
        return source

    async def add(self, session_id: str, source: str) -> bool:
        """Gives whether the session was clean until now."""
        if self.source(session_id):
            return False
        self._sources[session_id] = source
        await asyncio.to_thread(
            self._database.run, "REPLACE INTO marks VALUES (?, ?, ?)", session_id, source, time.time()
        )
        return True

    def clear(self, session_id: str) -> None:
        self._database.run("DELETE FROM marks WHERE session = ?", session_id)
        self._sources.pop(session_id, None)

    def tidy(self) -> None:
        seen, self._seen = self._seen, set()
        with self._database.write() as db:
            db.executemany(
                "UPDATE marks SET seen_at = ? WHERE session = ?", [(time.time(), session) for session in seen]
            )
            lapsed = db.execute("SELECT session FROM marks WHERE seen_at < ?", (time.time() - KEEP_SECONDS,)).fetchall()
        for (session_id,) in lapsed:
            self.clear(session_id)
