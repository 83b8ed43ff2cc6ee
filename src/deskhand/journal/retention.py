"""Keeping the journal within its days and its bytes, without breaking the promise that a new change can be undone."""

import json
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator

from deskhand.base.settings import MIB, Undo
from deskhand.base.text import printable
from deskhand.base.times import DAY
from deskhand.journal import records
from deskhand.journal.records import Records
from deskhand.journal.steps import Put
from deskhand.journal.store import Store
from deskhand.journal.trusted_time import TrustedTime
from deskhand.workspace.protected import REBUILDABLE

# Going over the budget frees this share of it at once, so that the next change does not have to.
SLACK = 0.05
GARBAGE_LIMIT, WORTH_THINNING = 64 * MIB, 64 * 1024
MARKER_DAYS, PATHS_REMEMBERED, RETRY_SECONDS = 90, 20, 60
FORGOTTEN = "forgotten"
HISTORY_FULL = "The history is full (undo.keep_mb). To make this undoable, changes of the last day must be forgotten."
FOUND = "found "
"""Begins the holder of pins on content that a new database found in the store. The date follows."""


class Retention:
    def __init__(self, books: Records, store: Store, limits: Callable[[], Undo]) -> None:
        self._records, self._store, self._limits = books, store, limits
        self.clock = TrustedTime(books)
        self.on_over_budget: Callable[[], object] = lambda: None
        """Only changes that are promised are left to forget."""
        self._counting, self._forgetting = threading.Lock(), threading.Lock()
        self._garbage, self._retry_at = 0, 0.0
        self._count()

    def _count(self) -> None:
        with self._counting:
            self.kept = int(self._records.database.rows("SELECT total(bytes) FROM transactions")[0][0])
            """The bytes that the history holds in the store."""

    def budget(self) -> int:
        limits = self._limits()
        if "keep_mb" in limits.model_fields_set:
            return limits.keep_mb * MIB
        disk = shutil.disk_usage(self._store.folder)
        return max(limits.keep_mb * MIB, min(disk.total // 10, (disk.free + self.kept) // 2))

    def grew(self, size: int) -> None:
        with self._counting:
            self.kept += size

    def discarded(self, size: int) -> None:
        """Note content in the store that nothing needs any more."""
        with self._counting:
            self._garbage += size

    def room(self) -> int:
        return self.budget() - self.kept

    def make_room(self, size: int, *, agreed: bool = False) -> bool:
        """Forget what may be forgotten until so many more bytes fit. With the person's agreement, anything may."""
        if size > self.room() and self._forget_down_to(
            int(self.budget() * (1 - SLACK)) - size, agreed=agreed, for_another=size > 0
        ):
            self.sweep()
        return agreed or size <= self.room() or not self._limits().promise_hours

    def enforce_size(self) -> None:
        if self.room() < 0 and time.monotonic() > self._retry_at:
            if not self.make_room(0):
                self._retry_at = time.monotonic() + RETRY_SECONDS
                self.on_over_budget()
        elif self._garbage > min(self.budget() * SLACK, GARBAGE_LIMIT):
            self.sweep()

    def enforce(self) -> None:
        """Apply every limit."""
        now, limits = self.clock.now(), self._limits()
        oldest = now - max(limits.keep_days * DAY, limits.promise_hours * 3600)
        with self._forgetting, self._records.database.write() as db:
            for row in self._candidates(db, oldest):
                self._forget(db, row)
            db.execute("DELETE FROM transactions WHERE forgotten IS NOT NULL AND at < ?", (oldest - MARKER_DAYS * DAY,))
            db.execute("DELETE FROM notices WHERE at < ?", (oldest,))
            db.execute("DELETE FROM pins WHERE holder BETWEEN ? AND ?", (FOUND, f"{FOUND}{oldest:015.0f}"))
        self._count()
        self._retry_at = 0
        self.enforce_size()
        self.sweep()

    def spare_what_is_there(self) -> None:
        """For a database that is new beside a store that is not. The old one may yet be put back."""
        with self._records.database.write(durable=False) as db:
            records.pin(db, f"{FOUND}{time.time():015.0f}", self._store.digests())

    def _candidates(self, db: sqlite3.Connection, before: float) -> list[sqlite3.Row]:
        query = (
            "SELECT id, at, bytes, quiet FROM transactions WHERE state = 'committed' AND forgotten IS NULL AND at < ?"
        )
        return db.execute(query, (before,)).fetchall()

    def _forget_down_to(self, goal: int, *, agreed: bool, for_another: bool) -> bool:
        """Gives whether anything went."""
        now, before = self.clock.now(), self.kept
        promised_since = now - self._limits().promise_hours * 3600
        with self._forgetting, self._records.database.write() as db:
            rows, kept = self._candidates(db, float("inf")), self.kept
            # One command may delete more than the budget holds, which is when undo matters most.
            latest = max((row for row in rows if not row["quiet"]), key=lambda row: row["at"], default=None)
            rows = [row for row in rows if row is not latest or for_another or row["at"] < now - DAY]
            # Big and old before small.
            rows.sort(key=lambda row: -row["bytes"] * max(now - row["at"], 1e-3))
            free = [row for row in rows if row["at"] < promised_since or not self._limits().promise_hours]
            promised = [row for row in rows if agreed and row["at"] >= promised_since and self._limits().promise_hours]
            for freed in self._giving_up(db, [row for row in rows if row["quiet"]], free, promised):
                if (kept := kept - freed) <= goal:
                    break
        self._count()
        return self.kept < before

    def _giving_up(
        self, db: sqlite3.Connection, caches: list[sqlite3.Row], *groups: list[sqlite3.Row]
    ) -> Iterator[int]:
        """Gives things up one by one, the least missed first, and yields the bytes that each frees."""
        yield from (self._forget(db, row) for row in caches)
        for group in groups:
            rows = [row for row in group if not row["quiet"]]
            yield from (self._drop_rebuildable(db, row) for row in rows if row["bytes"] > WORTH_THINNING)
            yield from (self._forget(db, row) for row in rows)

    def _drop_rebuildable(self, db: sqlite3.Connection, row: sqlite3.Row) -> int:
        thinned, freed = [], 0
        for one in self._records.steps(row["id"]):
            step = one.step
            if isinstance(step, Put) and step.before and step.before.digest and REBUILDABLE & set(step.path.split("/")):
                freed, step.before = freed + step.before.size, step.before._replace(digest=None)
                thinned.append(one)
        records.rewrite_steps(db, thinned)
        db.execute("UPDATE transactions SET bytes = max(bytes - ?, 0) WHERE id = ?", (freed, row["id"]))
        return freed

    def _forget(self, db: sqlite3.Connection, row: sqlite3.Row) -> int:
        """One that still had something to undo leaves a marker, so that an undo of its time can name it."""
        (size,) = db.execute("SELECT bytes FROM transactions WHERE id = ?", (row["id"],)).fetchone()
        query = "WHERE transaction_id = ? AND NOT undone AND NOT in_cache ORDER BY length(path) LIMIT ?"
        paths = [printable(one.step.path) for one in self._records.select(query, row["id"], PATHS_REMEMBERED)]
        if row["quiet"] or not paths:
            db.execute("DELETE FROM transactions WHERE id = ?", (row["id"],))
        else:
            db.execute("DELETE FROM steps WHERE transaction_id = ?", (row["id"],))
            db.execute(
                "UPDATE transactions SET forgotten = ?, irreversible = ?, quiet = 1, bytes = 0 WHERE id = ?",
                (json.dumps(list(dict.fromkeys(paths))), FORGOTTEN, row["id"]),
            )
        return int(size)

    def sweep(self) -> None:
        self._garbage = 0
        self._store.sweep(self._records.digests)
