"""Telling a session, once, that the person has undone its work."""

import json
import threading
import time
from collections.abc import Container

from deskhand.base.database import Database
from deskhand.journal.records import Origin
from deskhand.journal.undo import Selection

PATHS_TOLD = 20


class Notices:
    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self.waiting = {row[0] for row in database.rows("SELECT session FROM notices")}
        """The sessions that have one."""

    def leave(self, selection: Selection, not_undone: Container[int]) -> None:
        theirs = (t for t in selection.transactions if t.origin in (Origin.CHANGE, Origin.COMMAND))
        sessions = {transaction.id: transaction.author.session for transaction in theirs}
        paths: dict[str, dict[str, None]] = {}
        for one in selection.steps:
            if (session := sessions.get(one.transaction_id)) and one.id not in not_undone and not one.step.in_cache:
                whole, inside_git, _ = one.step.paths[0].partition("/.git/")
                paths.setdefault(session, {})[whole + "/.git" * bool(inside_git)] = None
        for session, found in paths.items():
            with self._lock:
                told = sorted({*self._read(session), *found}, key=lambda path: (path.count("/"), path))[:PATHS_TOLD]
                self._database.run("REPLACE INTO notices VALUES (?, ?, ?)", session, time.time(), json.dumps(told))
                self.waiting.add(session)

    def take(self, session: str) -> list[str]:
        with self._lock:
            paths = self._read(session)
            self._database.run("DELETE FROM notices WHERE session = ?", session, durable=False)
            self.waiting.discard(session)
        return paths

    def _read(self, session: str) -> list[str]:
        row = self._database.row("SELECT paths FROM notices WHERE session = ?", session)
        return list(json.loads(row[0])) if row else []
