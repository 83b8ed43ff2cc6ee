"""The journal's front: make a change, take one back, recover from a crash."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from deskhand.base.database import Database
from deskhand.base.errors import Conflict, Outcome, Retry, ToolError, Unavailable, is_disk_full
from deskhand.base.events import Events
from deskhand.base.paths import within
from deskhand.base.settings import MIB, Undo
from deskhand.base.state import State
from deskhand.base.text import counted, printable
from deskhand.base.times import DAY
from deskhand.host.disk import Disk
from deskhand.journal.apply import Applier
from deskhand.journal.baselines import Baselines
from deskhand.journal.comparisons import Comparisons
from deskhand.journal.locks import PathLocks
from deskhand.journal.plan import Plan
from deskhand.journal.recordings import Recordings
from deskhand.journal.records import Author, Origin, Progress, Records, Rider, Transaction, add_overlaps
from deskhand.journal.retention import Retention
from deskhand.journal.rewind import Rewind
from deskhand.journal.store import Store
from deskhand.journal.tracking import ChangeTracker
from deskhand.journal.undo import Selection
from deskhand.workspace.descriptors import parent_of
from deskhand.workspace.index import FileIndex

log = logging.getLogger(__name__)
CONFLICTS_SHOWN = 20


@dataclass
class Change:
    plan: Plan
    transaction: Transaction | None = None
    """Set once it is committed, unless there was nothing to do."""
    rider: Rider | None = None
    """Stands or falls with the change, and runs even if no file changes. It may pin what the block put in the store."""


@dataclass
class Undone:
    selection: Selection
    rewind: Rewind
    transaction: Transaction | None


class Journal:
    def __init__(
        self, state: State, database: Database, disk: Disk, index: FileIndex, limits: Callable[[], Undo], events: Events
    ) -> None:
        self.records = Records(database)
        self.store = Store(state.subfolder("store"), disk)
        self._disk, self._limits, self._events = disk, limits, events
        self.interrupted: list[Transaction] = []
        """The commands that were running when the last daemon crashed."""
        self._locks = PathLocks()
        self._owed: dict[str, tuple[Transaction, Applier, list[str]]] = {}
        """Changes that a full disk kept from being rolled back, with their paths."""
        self._retention = retention = Retention(self.records, self.store, limits)
        self.baselines = Baselines(database, self.store, disk, index, retention, limits)
        self.comparisons = Comparisons(self.records, self.store, self.baselines, self._locks, limits, self._grew)
        logs = str(state.subfolder("recordings").resolve())
        self.recordings = Recordings(self.records, self.store, disk, logs, self._grew, retention.discarded)
        self._trackers: tuple[ChangeTracker, ...] = self.recordings, self.comparisons
        self._umask = os.umask(0o077)
        os.umask(self._umask)

    @property
    def bytes_kept(self) -> int:
        """For the history. The baselines are counted apart."""
        return self._retention.kept

    @contextlib.contextmanager
    def changing(
        self,
        author: Author,
        paths: Iterable[str],
        *,
        origin: Origin = Origin.CHANGE,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> Iterator[Change]:
        """Plan a change to these paths inside the block. It is applied, whole or not at all, when the block ends."""
        self.settle()
        with self._locks.holding(paths), self.store.sparing():
            yield (
                change := Change(Plan(self.store, self._disk, self._limits().change_mb * MIB, self._umask, checkpoint))
            )
            change.transaction = self._commit(change.plan, author, origin, rider=change.rider)
            if change.rider and change.transaction is None:
                self.store.flush()
                with self.records.database.write() as db:
                    change.rider(db, None)
        self._retention.enforce_size()

    def undo(
        self,
        author: Author,
        select: Callable[[], Selection],
        *,
        force: bool = False,
        preview: bool = False,
        vet: Callable[[Plan], None] = lambda _: None,
    ) -> Undone:
        """Take the selected steps back. A preview changes nothing, and lists conflicts instead of refusing."""
        self.settle()
        for tracker in self._trackers:
            tracker.catch_up()
        with self._locks.holding(paths := select().paths), self.store.sparing():
            # Chosen again now that nothing else can touch them: another undo may have got there first.
            if not (selection := select()).paths <= paths:
                raise Conflict("still_changing", "More changes arrived just now. Try again.", retry=Retry.SAFE_RETRY)
            # An undo must itself be undoable, so that forcing one never loses work. Its budget is the whole journal's.
            budget = -1 if preview else max(self._limits().keep_mb, self._limits().change_mb) * MIB
            rewind = Rewind(Plan(self.store, self._disk, budget, self._umask))
            rewind.plan.may_lose_unreadable = True
            rewind.take_back(selection.steps)
            if preview:
                return Undone(selection, rewind, None)
            vet(rewind.plan)
            if rewind.conflicts and not force:
                conflicts = [printable(path) for path in rewind.conflicts]
                raise Conflict(
                    "undo_conflict",
                    f"Nothing was undone: {counted(len(conflicts), 'path')} changed afterwards, first {conflicts[0]}. "
                    "Undo the later change first, or force this undo, which can itself be undone.",
                    conflicts=conflicts[:CONFLICTS_SHOWN],
                )
            transaction = self._commit(rewind.plan, author, Origin.UNDO, [recorded.id for recorded in selection.steps])
        self._retention.enforce_size()
        return Undone(selection, rewind, transaction)

    def recover(self) -> None:
        """Before serving: roll back each change that a crash cut short, and record what interrupted commands did."""
        unfinished = self.records.unfinished()
        for transaction in unfinished:
            if transaction.progress is Progress.PREPARED:
                (applier := self._applier(transaction)).stage = transaction.stage
                whole = self._roll_back(transaction, applier)
                log.warning("%s was cut short, and was %s", transaction.id, "rolled back" if whole else "left as it is")
        self.interrupted = [transaction for transaction in unfinished if transaction.progress is Progress.OPEN]
        self.recordings.recover([transaction for transaction in self.interrupted if transaction.recorded])
        self.records.keep_clock_ahead()
        self.comparisons.recover([transaction for transaction in self.interrupted if not transaction.recorded])

    def settle(self) -> None:
        """Finish what a full disk held up, if there is space now."""
        for key, (transaction, applier, paths) in list(self._owed.items()):
            with self._locks.holding(paths):
                if self._owed.pop(key, None):
                    self._roll_back(transaction, applier)
        for tracker in self._trackers:
            tracker.close_overdue()

    def tidy(self) -> None:
        self.settle()
        self.baselines.release_idle(self._limits().keep_days * DAY)
        self._retention.enforce()

    def join(self, transaction_id: str, others: Iterable[str]) -> None:
        """Have these undone together."""
        with self.records.database.write() as db:
            add_overlaps(db, transaction_id, others)

    def enforce_size(self) -> None:
        self._retention.enforce_size()

    def _grew(self, size: int) -> None:
        self._retention.grew(size)
        self._events.publish("changes")

    def _applier(self, transaction: Transaction) -> Applier:
        return Applier(
            transaction.id, self.store, self._disk, functools.partial(self.records.reach_stage, transaction.id)
        )

    def _commit(
        self, plan: Plan, author: Author, origin: Origin, undoes: Collection[int] = (), rider: Rider | None = None
    ) -> Transaction | None:
        if not plan.steps and not undoes:
            return None
        self._require_settled(plan)
        transaction = Transaction(author, origin, Progress.PREPARED, irreversible=plan.irreversible)
        # What the guard takes out never counts as having been there: the command's own steps show the net result.
        paths = () if origin is Origin.GUARD else (path for step in plan.steps for path in step.paths)
        with self.comparisons.stepping_aside(paths):
            self.store.flush()
            size = self.records.begin(transaction, plan.steps)
            applier = self._applier(transaction)
            try:
                if plan.to_trash:
                    _trash(plan.to_trash)
                else:
                    applier.run(plan.steps)
                if applier.inexact:
                    self.records.correct(transaction.id, applier.inexact)
                self.records.commit(transaction, undoes, rider)
            except Exception as error:
                if self._roll_back(transaction, applier):
                    raise
                advice = (
                    "That will be finished once there is space."
                    if transaction.id in self._owed
                    else "Look at the files."
                )
                raise ToolError(
                    "rollback_incomplete",
                    f"The change failed ({error}) and could not be wholly taken back. {advice}",
                    outcome=Outcome.UNKNOWN,
                    retry=Retry.OBSERVE_AGAIN,
                    transaction_id=transaction.id,
                ) from error
        self._grew(size)
        return transaction

    def _require_settled(self, plan: Plan) -> None:
        """Or the rollback that is still owed would take this change back too."""
        owed = [path for _, _, paths in list(self._owed.values()) for path in paths]
        if any(within(a, b) or within(b, a) for b in owed for step in plan.steps for a in step.paths):
            raise Unavailable(
                "disk_full", "The disk is full, and an earlier change here waits for space to be taken back."
            )

    def _roll_back(self, transaction: Transaction, applier: Applier) -> bool:
        """A transaction that cannot be taken back is committed instead, so that its old content stays within reach."""
        steps, whole = [recorded.step for recorded in self.records.steps(transaction.id)], False
        try:
            try:
                whole = applier.roll_back(steps, applier.stage)
            except (OSError, ToolError) as error:
                if is_disk_full(error):
                    raise
                log.exception("%s could not be rolled back", transaction.id)
            if whole:
                self.records.forget(transaction.id)
            else:
                self.records.commit(transaction)
        except OSError:
            self._owed[transaction.id] = transaction, applier, [path for step in steps for path in step.paths]
        return whole


def _trash(path: str) -> None:
    from send2trash import send2trash

    try:
        with parent_of(path):  # The library goes by name, so at least check that no link has been swapped in.
            send2trash(path)
    except OSError as error:
        raise Unavailable(
            "trash_unavailable",
            f"{printable(path)} is too large to keep for undo, and the trash would not take it ({error}). "
            "It was not deleted. The person can raise undo.change_mb or delete it themselves.",
        ) from error
