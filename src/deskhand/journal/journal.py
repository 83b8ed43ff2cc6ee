"""The journal's front: make a change, take one back, recover from a crash."""

import contextlib
import functools
import hashlib
import logging
import os
import sys
import time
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
from deskhand.host.programs import Finder
from deskhand.journal.apply import Applier
from deskhand.journal.baselines import Baselines
from deskhand.journal.comparisons import Comparisons
from deskhand.journal.git import Git
from deskhand.journal.inverses import Inverses
from deskhand.journal.locks import PathLocks
from deskhand.journal.notices import Notices
from deskhand.journal.plan import Plan
from deskhand.journal.recordings import Recordings
from deskhand.journal.records import (
    IN_TRASH,
    PERSON,
    Author,
    CommitHook,
    Origin,
    Progress,
    Records,
    Transaction,
    add_overlaps,
)
from deskhand.journal.retention import Retention
from deskhand.journal.rewind import rewind
from deskhand.journal.steps import Put
from deskhand.journal.store import Store
from deskhand.journal.tracking import ChangeTracker
from deskhand.journal.turns import Turns
from deskhand.journal.undo import Selection
from deskhand.workspace import descriptors
from deskhand.workspace.descriptors import parent_of
from deskhand.workspace.index import FileIndex

log = logging.getLogger(__name__)
CONFLICTS_SHOWN = 20


@dataclass
class Change:
    plan: Plan
    transaction: Transaction | None = None
    """Set once it is committed, unless there was nothing to do."""
    commit_hook: CommitHook | None = None
    """Stands or falls with the change, and runs even if no file changes. It may pin what the block put in the store."""


@dataclass
class Undone:
    selection: Selection
    inverses: Inverses
    open_databases: list[str]
    transaction: Transaction | None = None

    @property
    def plan(self) -> Plan:
        return self.inverses.plan

    @property
    def not_restored(self) -> dict[str, str]:
        return self.selection.unkept | self.inverses.kept

    @property
    def is_whole(self) -> bool:
        """Whether all that was chosen could come back."""
        return not (self.selection.unkept or self.inverses.lost)

    @property
    def conflicts_seen(self) -> str:
        """Names the later edits as they are now, so that forcing overwrites these and no others."""
        found = [(path, descriptors.status(path)) for path in sorted(self.inverses.conflicts)]
        stamps = [(path, status and (status.st_size, status.st_mtime_ns)) for path, status in found]
        return hashlib.sha256(ascii(stamps).encode()).hexdigest()[:16]


class Journal:
    def __init__(
        self,
        state: State,
        database: Database,
        disk: Disk,
        index: FileIndex,
        limits: Callable[[], Undo],
        events: Events,
        find_program: Finder,
    ) -> None:
        self.records = Records(database)
        self.store = Store(state.subfolder("store"), disk)
        self._disk, self._limits, self._events = disk, limits, events
        self.interrupted: list[Transaction] = []
        """The commands that were running when the last daemon crashed."""
        self._locks = PathLocks()
        self._owed: dict[str, tuple[Transaction, Applier, list[str]]] = {}
        """Changes that a full disk kept from being rolled back, with their paths."""
        self.retention = retention = Retention(self.records, self.store, limits)
        self.baselines = Baselines(database, self.store, disk, index, retention, limits)
        self.comparisons = Comparisons(self.records, self.store, self.baselines, self._locks, limits, self._grew)
        logs = str(state.subfolder("recordings").resolve())
        self.recordings = Recordings(self.records, self.store, disk, logs, self._grew, retention.discarded)
        self.turns = Turns(self.records, self.store, disk, self.comparisons, self._locks, limits, self._grew)
        self.notices = Notices(database)
        self.git = Git(find_program)
        self.store.was_emptied()
        if self.records.is_new:
            retention.spare_what_is_there()
        self._trackers: tuple[ChangeTracker, ...] = self.recordings, self.comparisons
        self._umask = os.umask(0o077)
        os.umask(self._umask)

    @contextlib.contextmanager
    def changing(
        self,
        author: Author,
        paths: Iterable[str],
        *,
        origin: Origin = Origin.CHANGE,
        keeps_all: bool = False,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> Iterator[Change]:
        """Plan a change to these paths inside the block. It is applied, whole or not at all, when the block ends."""
        self.finish_rollbacks()
        budget = sys.maxsize if keeps_all else self._limits().change_mb * MIB
        with self._locks.holding(paths), self.store.sparing():
            yield (change := Change(Plan(self.store, self._disk, budget, self._umask, checkpoint)))
            change.transaction = self._commit(change.plan, author, origin, commit_hook=change.commit_hook)
            if change.commit_hook and change.transaction is None:
                self.store.flush()
                with self.records.database.write() as db:
                    change.commit_hook(db, None)
        self.retention.enforce_size()

    def undo(
        self,
        author: Author,
        select: Callable[[], Selection],
        *,
        force: bool = False,
        conflicts_seen: str | None = None,
        skip_conflicts: bool = False,
        preview: bool = False,
        vet: Callable[[Plan], None] = lambda _: None,
    ) -> Undone:
        """Take the selected steps back. A preview changes nothing, and lists conflicts instead of refusing."""
        self.finish_rollbacks()
        if any(tracker.has_overdue for tracker in self._trackers):
            raise Unavailable(
                "disk_full", "The disk is too full to note what a command did. Free a few MiB, then undo."
            )
        for tracker in self._trackers:
            tracker.catch_up()
        with self._locks.holding(paths := select().paths), self.store.sparing():
            # Chosen again now that nothing else can touch them: another undo may have got there first.
            if not (selection := select()).paths <= paths:
                raise Conflict("still_changing", "More changes arrived just now. Try again.", retry=Retry.SAFE_RETRY)
            # An undo keeps all that it replaces, so that it can itself be undone. If that cannot be, it fails.
            plan = Plan(self.store, self._disk, -1 if preview else sys.maxsize, self._umask)
            plan.reads_locked_files = True
            inverses = Inverses(plan, self.store, self.records, skip_conflicts)
            try:
                done = Undone(selection, inverses, rewind(inverses, selection.steps, self.git, self._disk))
            except OSError as error:
                raise _explained(error, selection) from None
            if preview:
                return done
            if not skip_conflicts:
                _require_unopposed(done, force=force and conflicts_seen in (None, done.conflicts_seen))
            vet(plan)
            undone = [one.id for one in selection.steps if one.id not in inverses.not_undone]
            done.transaction = self._commit(plan, author, Origin.UNDO, undone)
        if author.client == PERSON:
            self.notices.leave(selection, inverses.not_undone)
        self.retention.enforce_size()
        return done

    def recover(self) -> None:
        """Before serving: roll back each change that a crash cut short, and record what interrupted commands did."""
        unfinished, last_alive = self.records.unfinished(), os.stat(self.recordings.folder).st_mtime
        for transaction in unfinished:
            if transaction.progress is Progress.PREPARED:
                (applier := self._applier(transaction)).stage = transaction.stage
                whole = self._roll_back(transaction, applier)
                log.warning("%s was cut short, and was %s", transaction.id, "rolled back" if whole else "left as it is")
        self.interrupted = [transaction for transaction in unfinished if transaction.progress is Progress.OPEN]
        self.recordings.recover([transaction for transaction in self.interrupted if transaction.recorded])
        self.records.keep_clock_ahead()
        self.comparisons.recover(
            [transaction for transaction in self.interrupted if not transaction.recorded], last_alive
        )

    def show_life(self) -> None:
        """Call often while a command runs. After a crash, this says until when it did."""
        with contextlib.suppress(OSError):
            os.utime(self.recordings.folder)

    def finish_rollbacks(self) -> None:
        """Finish what a full disk held up, if there is space now, and see that the store is still there."""
        if self.store.was_emptied():
            self.baselines.reload()
        for key, (transaction, applier, paths) in list(self._owed.items()):
            with self._locks.holding(paths):
                if self._owed.pop(key, None):
                    self._roll_back(transaction, applier)
        for tracker in self._trackers:
            tracker.close_overdue()

    def tidy(self) -> None:
        self.finish_rollbacks()
        self.baselines.release_idle(time.time() - self.retention.clock.now() + self._limits().keep_days * DAY)
        self.retention.enforce()

    def join(self, transaction_id: str, others: Iterable[str]) -> None:
        """Have these undone together."""
        with self.records.database.write() as db:
            add_overlaps(db, transaction_id, others)

    def _grew(self, size: int) -> None:
        self.retention.grew(size)
        self._events.publish("changes")

    def _applier(self, transaction: Transaction) -> Applier:
        return Applier(
            transaction.id, self.store, self._disk, functools.partial(self.records.reach_stage, transaction.id)
        )

    def _commit(
        self,
        plan: Plan,
        author: Author,
        origin: Origin,
        undoes: Collection[int] = (),
        commit_hook: CommitHook | None = None,
    ) -> Transaction | None:
        if not plan.steps and not undoes:
            return None
        self._require_no_rollback_owed(plan)
        transaction = Transaction(
            author, origin, Progress.PREPARED, irreversible=IN_TRASH if plan.to_trash else plan.irreversible
        )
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
                self.records.commit(transaction, undoes, commit_hook)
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

    def _require_no_rollback_owed(self, plan: Plan) -> None:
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


def _require_unopposed(done: Undone, *, force: bool) -> None:
    if done.open_databases:
        raise Conflict(
            "database_in_use",
            f"Nothing was undone: a program has the database {printable(done.open_databases[0])} open. "
            "Close it and undo again, or skip conflicts to undo the rest.",
            retry=Retry.WAIT_FOR_USER,
        )
    if (conflicts := done.inverses.conflicts) and not force:
        shown = list(conflicts)[:CONFLICTS_SHOWN]
        raise Conflict(
            "undo_conflict",
            f"Nothing was undone: {counted(len(conflicts), 'path')} changed afterwards, first {printable(shown[0])}. "
            "Skip conflicts to undo the rest, or force this undo, which can itself be undone.",
            conflicts=list(map(printable, shown)),
            collisions={
                printable(path): [one.model_dump() for one in conflicts[path]] for path in shown[:3] if conflicts[path]
            }
            or None,
            conflicts_seen=done.conflicts_seen,
        )


def _explained(error: OSError, selection: Selection) -> Exception:
    puts = [one.step for one in selection.steps if isinstance(one.step, Put) and one.step.after]
    if not (is_disk_full(error) and puts):
        return error
    largest = max(puts, key=lambda step: step.after.size if step.after else 0)
    return Unavailable(
        "disk_full",
        "Nothing was undone: an undo keeps a copy of what it replaces, and the disk has no room for that. The largest "
        f"is {printable(largest.path)}. Delete that yourself if it is not wanted, or free some space, then undo again.",
    )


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
