"""Forgetting old changes, so that the journal stays within its days and its bytes."""

import threading
import time
from collections.abc import Callable

from deskhand.base.settings import MIB, Undo
from deskhand.base.times import DAY
from deskhand.journal.records import Records
from deskhand.journal.store import Store

# Going over the limit frees this share of it at once, so that the next change does not have to.
SLACK = 0.05
GARBAGE_LIMIT = 64 * MIB


class Retention:
    def __init__(self, records: Records, store: Store, limits: Callable[[], Undo]) -> None:
        self._records, self._store, self._limits = records, store, limits
        self._counting = threading.Lock()
        self._garbage = self._oversized = 0
        self._kept: int = records.database.rows("SELECT coalesce(sum(bytes), 0) FROM transactions")[0][0]

    def grew(self, size: int) -> None:
        with self._counting:
            self._kept += size

    @property
    def kept(self) -> int:
        """The bytes that the history holds in the store."""
        return self._kept + self._oversized

    def discarded(self, size: int) -> None:
        """Note content in the store that nothing needs any more."""
        with self._counting:
            self._garbage += size

    def enforce_size(self) -> None:
        cap = self._limits().keep_mb * MIB
        if self._kept > cap:
            self._forget()  # Even if that finds nothing, content that was never listed may have piled up.
            self.sweep()
        elif self._garbage > min(cap * SLACK, GARBAGE_LIMIT):
            self.sweep()

    def enforce(self) -> None:
        """Apply every limit."""
        self._forget()
        self.sweep()

    def _forget(self) -> bool:
        limits = self._limits()
        cap, oldest = limits.keep_mb * MIB, time.time() - limits.keep_days * DAY
        with self._counting, self._records.database.write() as db:
            rows = db.execute("SELECT id, at, bytes FROM transactions WHERE state = 'committed' ORDER BY at").fetchall()
            doomed = [row for row in rows if row["at"] < oldest]
            rows = rows[len(doomed) :]
            # One command may delete more than the limit holds, which is when undo matters most. The latest such stays.
            oversized = next((row for row in reversed(rows) if row["bytes"] > cap * (1 - SLACK)), None)
            rows = [row for row in rows if row is not oversized]
            if (kept := sum(row["bytes"] for row in rows)) > cap:
                for row in rows[:-1]:
                    if kept > cap * (1 - SLACK):
                        doomed.append(row)
                        kept -= row["bytes"]
            db.executemany("DELETE FROM transactions WHERE id = ?", [(row["id"],) for row in doomed])
            self._kept, self._oversized = kept, oversized["bytes"] if oversized else 0
        return bool(doomed)

    def sweep(self) -> None:
        self._garbage = 0
        self._store.sweep(self._records.digests)
