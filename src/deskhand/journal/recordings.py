"""The open transactions of commands whose writes are recorded."""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from deskhand.base.errors import is_disk_full
from deskhand.base.paths import outermost
from deskhand.host.disk import Disk
from deskhand.journal import away, netting, records, saves, write_log
from deskhand.journal.ingest import GuardedWrite, Lane, is_news
from deskhand.journal.records import DESKHAND, Author, Origin, Progress, Records, Transaction
from deskhand.journal.steps import Rename, identical
from deskhand.journal.store import Store
from deskhand.journal.tracking import Tracking

WRITER_SECONDS = 10
UNKNOWN = Author("run_command", DESKHAND, "", "A command that was cut off")


@dataclass(eq=False)
class Recording(Tracking):
    lane_count: int = 0
    lanes: dict[int, Lane] = field(default_factory=dict)
    guarded: list[GuardedWrite] = field(default_factory=list)
    deleted_originals: list[GuardedWrite] = field(default_factory=list)
    withheld: list[tuple[str, bytes]] = field(default_factory=list)
    """Git settings that were kept out of a config, under its path."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class Recordings:
    def __init__(
        self,
        books: Records,
        store: Store,
        disk: Disk,
        folder: str,
        grew: Callable[[int], None],
        discarded: Callable[[int], None],
    ) -> None:
        self._records, self._store, self._disk, self.folder = books, store, disk, folder
        self._grew, self._discarded = grew, discarded
        self._open: list[Recording] = []
        self.recovered: list[Recording] = []

    def open(self, author: Author, roots: Iterable[str], *, background: bool) -> Recording:
        transaction = Transaction(author, Origin.COMMAND, Progress.OPEN, roots=outermost(roots), background=background)
        transaction.recorded = transaction.quiet = True
        self._records.begin(transaction, durable=False)  # If the power fails, the log stands without it.
        self._open.append(recording := Recording(transaction))
        return recording

    def new_lane(self, recording: Recording) -> tuple[int, str]:
        """The number and the folder for one more recorder."""
        recording.lane_count += 1
        return recording.lane_count - 1, self._lane_folder(recording, recording.lane_count - 1)

    def is_begun(self, recording: Recording) -> bool:
        """Whether any of its recorders has logged anything. This is quick."""
        return any(os.path.exists(self._lane_folder(recording, number)) for number in range(recording.lane_count))

    def take_in(self, recording: Recording) -> None:
        """Add what its session's recorder logged while there was no daemon."""
        for log, _, _ in away.finished(self.folder, recording.transaction.author.session):
            os.rename(log, self.new_lane(recording)[1])

    def _lane_folder(self, recording: Recording, number: int) -> str:
        return f"{self.folder}/{recording.transaction.id}.{number}"

    def update(self, recording: Recording) -> None:
        with recording.lock:
            if recording in self._open:
                self._ingest(recording, final=False)

    def catch_up(self) -> None:
        for recording in list(self._open):
            self.update(recording)

    def to_background(self, recording: Recording) -> None:
        self.update(recording)
        recording.transaction.background = recording.named = True
        self._records.database.run("UPDATE transactions SET background = 1 WHERE id = ?", recording.transaction.id)

    def close(self, recording: Recording, *, long_lived: bool = False) -> None:
        """How long it lived makes no difference to what is known about it."""
        with recording.lock:
            if recording not in self._open:
                return
            try:
                self._ingest(recording, final=True)
                self._conclude(recording)
            except OSError as error:
                recording.overdue = is_disk_full(error)
                if not recording.overdue:  # Its log stays, for the next start.
                    self._open.remove(recording)
                raise
            self._open.remove(recording)
            for lane in recording.lanes.values():
                shutil.rmtree(lane.folder, ignore_errors=True)

    def close_overdue(self) -> None:
        for recording in [recording for recording in list(self._open) if recording.overdue]:
            with contextlib.suppress(OSError):
                self.close(recording)

    @property
    def has_overdue(self) -> bool:
        return any(recording.overdue for recording in list(self._open))

    def recover(self, transactions: Sequence[Transaction]) -> None:
        """Close those that a crash left open."""
        found = {transaction.id: Recording(transaction) for transaction in transactions}
        with contextlib.suppress(OSError):  # With the disk full, they wait for the next start.
            for log, author, roots in away.finished(self.folder):
                logged = Transaction(author, Origin.COMMAND, Progress.OPEN, roots=roots, recorded=True)
                logged.at = os.stat(log).st_mtime
                self._records.begin(logged)
                found[logged.id] = Recording(logged)
                os.rename(log, self._lane_folder(found[logged.id], 0))
        for name in sorted(os.listdir(self.folder)):
            transaction_id, is_lane, number = name.rpartition(".")
            if not (is_lane and number.isdigit()):
                continue
            if transaction_id not in found:
                if self._records.database.row("SELECT 1 FROM transactions WHERE id = ?", transaction_id):
                    shutil.rmtree(f"{self.folder}/{name}", ignore_errors=True)  # The crash came after its commit.
                    continue
                lost = Transaction(UNKNOWN, Origin.COMMAND, Progress.OPEN, transaction_id, recorded=True)
                try:
                    self._records.begin(lost)
                except OSError:
                    continue
                found[transaction_id] = Recording(lost)
            found[transaction_id].lane_count = max(found[transaction_id].lane_count, int(number) + 1)
        self.recovered = list(found.values())
        for recording in self.recovered:
            recording.overdue = True
            recording.named = recording.transaction.background or bool(self._records.overlaps(recording.transaction.id))
        self._open += self.recovered
        self.close_overdue()

    def _ingest(self, recording: Recording, *, final: bool) -> None:
        has_news = False
        for number in range(recording.lane_count):
            if not os.path.exists(folder := self._lane_folder(recording, number)):
                continue
            if final:
                write_log.wait_for_writer(folder, WRITER_SECONDS)
            lane = recording.lanes.pop(number, None)
            has_news |= lane is None
            lane = lane or Lane(recording.transaction, number, folder, self._records, self._store, self._disk)
            grown = lane.ingest(final=final)
            recording.lanes[number] = lane
            recording.missed |= lane.missed
            recording.withheld, lane.withheld = recording.withheld + lane.withheld, []
            if grown is not None:
                has_news = True
                self._grew(grown)
        if has_news:
            recording.changed_at = time.monotonic()
            recording.guarded = [found for lane in recording.lanes.values() for found in lane.guarded()]
            recording.deleted_originals = [one for lane in recording.lanes.values() for one in lane.deleted_originals()]

    def _conclude(self, recording: Recording) -> None:
        transaction = recording.transaction
        steps = self._records.steps(transaction.id) if recording.lanes else []
        kept = [
            one
            for one in saves.joined(steps)
            if isinstance(one.step, Rename) or not identical(one.step.before, one.step.after)
        ]
        if not (net := netting.net(one.step for one in kept)):
            kept = []
        staying = {one.id for one in kept}
        gone, added = [one for one in steps if one.id not in staying], 0
        transaction.quiet = not any(map(is_news, net))
        freed = sum(records.kept_bytes(one.step) for one in gone)
        if kept or recording.named:
            with self._records.database.write(durable=False) as db:
                records.remove_steps(db, gone)
                db.execute("UPDATE transactions SET bytes = bytes - ? WHERE id = ?", (freed, transaction.id))
                added = records.add_steps(db, [one for one in kept if not one.id])
            self._records.commit(transaction)
        else:
            self._records.forget(transaction.id, durable=False)
        recording.final_steps = kept
        if steps:
            self._grew(added - freed)
            self._discarded(max(freed - added, 0))
