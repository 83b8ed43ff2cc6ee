"""Crediting what changes in a workspace to the commands that are running there.

The workspace is compared with its baseline whenever the set of writers changes: a command starts, ends or goes to the
background, or a tool is about to write. What differs was done by those that were running since the last look. If that
is more than one, they are recorded as overlapping.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from deskhand.base.errors import is_disk_full
from deskhand.base.paths import outermost, within
from deskhand.base.settings import MIB, Undo
from deskhand.journal.baseline import Baseline, OverBudget, Survey
from deskhand.journal.locks import PathLocks
from deskhand.journal.records import Author, Origin, Progress, Records, Transaction, add_overlaps, add_steps
from deskhand.journal.store import Store
from deskhand.workspace.listings import Listings

IDLE_SECONDS = 600
VERDICT_SECONDS = 30


@dataclass(eq=False)
class Watch:
    transaction: Transaction
    uncovered: dict[str, str] = field(default_factory=dict)
    """Workspaces that are not watched, and why."""
    skipped: set[str] = field(default_factory=set)
    """Paths in watched workspaces whose content is not kept."""
    recorded: bool = False
    """Whether it has steps or overlaps, and so is worth keeping."""
    overdue: bool = False
    """Its command has ended, and there was no space to record that."""

    def covers(self, path: str) -> bool:
        return any(within(path, root) for root in self.transaction.roots)


class Watches:
    def __init__(
        self,
        records: Records,
        store: Store,
        locks: PathLocks,
        budget: Callable[[], Undo],
        excluded: str,
        grew: Callable[[int], None],
    ) -> None:
        self._records, self._store, self._locks, self._budget = records, store, locks, budget
        self._excluded, self._grew = excluded, grew
        self._baselines: dict[str, Baseline] = {}
        self.listings = Listings()
        self._open: list[Watch] = []
        self._too_large: dict[str, tuple[Undo, float, str]] = {}
        self._partial_look = threading.Lock()

    def obstacle(self, root: str) -> str | None:
        """Why commands in a workspace cannot be undone, as far as is known without a first look."""
        if within(os.path.realpath(os.path.expanduser("~")), root):
            return "it is the whole home folder; make a smaller folder a workspace"
        if root not in self._too_large:
            return None
        with self._locks.holding([root]):
            try:
                self._survey_whole(root)
            except OverBudget as reason:
                return str(reason)
        return None

    def open(self, author: Author, roots: Iterable[str], *, background: bool) -> Watch:
        watch = Watch(Transaction(author, Origin.COMMAND, Progress.OPEN, background=background))
        wanted = sorted(set(roots), key=len)
        watch.uncovered = {root: reason for root in wanted if (reason := self.obstacle(root))}
        with self._locks.holding(root for root in wanted if root not in watch.uncovered):
            for root in wanted:
                if root not in watch.uncovered and not watch.covers(root):
                    try:
                        survey = self._survey_whole(root)
                    except OverBudget as reason:
                        watch.uncovered[root] = str(reason)
                        continue
                    self._settle(self._baselines[root], survey, self._watching(root))
                    watch.skipped.update(survey.skipped)
                    watch.transaction.roots = (*watch.transaction.roots, root)
            watch.transaction.at = time.time()
            self._records.begin(watch.transaction)
            self._open.append(watch)
        return watch

    def to_background(self, watch: Watch) -> None:
        """Record what the command has done so far. What follows may as well be the person's work."""
        with self._locks.holding(watch.transaction.roots):
            self._look(watch)
            watch.transaction.background = watch.recorded = True
            self._records.database.run("UPDATE transactions SET background = 1 WHERE id = ?", watch.transaction.id)

    def catch_up(self) -> None:
        """Record what running commands have done so far."""
        for watch in list(self._open):
            with self._locks.holding(watch.transaction.roots):
                if watch in self._open:
                    self._look(watch)

    def join(self, watch: Watch, others: Sequence[str]) -> None:
        with self._records.database.write() as db:
            add_overlaps(db, watch.transaction.id, others)
        watch.recorded = True

    def close(self, watch: Watch, *, long_lived: bool = False) -> None:
        """With the disk full the watch stays open, or what the command did would pass into the baseline unrecorded."""
        with self._locks.holding(watch.transaction.roots):
            if watch not in self._open:
                return
            watch.overdue = False
            try:
                self._look(watch)
                watch.transaction.long_lived = long_lived
                if watch.recorded:
                    self._records.commit(watch.transaction)
                else:
                    self._records.forget(watch.transaction.id, durable=False)
            except OSError as error:
                watch.overdue = is_disk_full(error)
                raise
            finally:
                if not watch.overdue:
                    self._open.remove(watch)

    def close_overdue(self) -> None:
        """As after a crash, anything may have happened since."""
        for watch in [watch for watch in list(self._open) if watch.overdue]:
            watch.transaction.background = True
            with contextlib.suppress(OSError):
                self.close(watch, long_lived=True)

    def recover(self, transactions: Sequence[Transaction]) -> None:
        """Close the watches that a crash left open. Anything may have happened since, so they count as long-lived."""
        watches = [Watch(transaction) for transaction in reversed(transactions)]
        for watch in watches:
            watch.recorded = bool(
                self._records.tally(watch.transaction.id)[0] or self._records.overlaps(watch.transaction.id)
            )
        self._open += watches
        for watch in watches:
            watch.overdue = True
        self.close_overdue()

    @contextlib.contextmanager
    def stepping_aside(self, paths: Iterable[str]) -> Iterator[None]:
        """Around a tool's write, so that no running command is credited with it. The caller holds the paths."""
        roots = {root for watch in list(self._open) for root in watch.transaction.roots}
        tops = [(root, top) for top in outermost(paths) for root in roots if within(top, root)] if roots else []
        self._look_at(tops, credit=True)
        try:
            yield
        finally:
            self._look_at(tops, credit=False)

    def release_idle(self, keep_seconds: float) -> None:
        """Free the memory of idle baselines, and forget those not used for long. The caller holds every path."""
        self.listings.forget()
        for root, baseline in list(self._baselines.items()):
            self._records.database.run(
                "UPDATE baselines SET used_at = ? WHERE root = ?", baseline.used_at, os.fsencode(root), durable=False
            )
            if self._watching(root):
                baseline.used_at = time.time()
            elif time.time() - baseline.used_at > IDLE_SECONDS:
                del self._baselines[root]
        for (root,) in self._records.database.rows(
            "SELECT root FROM baselines WHERE used_at < ?", time.time() - keep_seconds
        ):
            if os.fsdecode(root) not in self._baselines:
                self._records.database.run("DELETE FROM baselines WHERE root = ?", root)

    def _baseline(self, root: str) -> Baseline:
        if root not in self._baselines:
            self._baselines[root] = Baseline(root, self._records.database, self._store, self.listings, self._excluded)
        self._baselines[root].used_at = time.time()
        return self._baselines[root]

    def _survey_whole(self, root: str) -> Survey:
        budget = self._budget()
        if (verdict := self._too_large.get(root)) and verdict[0] == budget and time.monotonic() < verdict[1]:
            raise OverBudget(verdict[2])
        began = time.monotonic()
        try:
            survey = self._baseline(root).survey(budget=budget)
        except OverBudget as reason:
            # Finding this out took a while in a huge tree, so there the answer stands for a while too.
            stands = VERDICT_SECONDS if time.monotonic() - began > 0.5 else 0
            self._too_large[root] = budget, time.monotonic() + stands, str(reason)
            raise
        self._too_large.pop(root, None)
        return survey

    def _watching(self, root: str) -> list[Watch]:
        return [watch for watch in list(self._open) if root in watch.transaction.roots]

    def _look(self, watch: Watch) -> None:
        for root in watch.transaction.roots:
            survey = (baseline := self._baseline(root)).survey()
            self._settle(baseline, survey, [*(other for other in self._watching(root) if other is not watch), watch])
            watch.skipped.update(survey.skipped)

    def _look_at(self, tops: list[tuple[str, str]], *, credit: bool) -> None:
        if not tops:
            return
        with self._partial_look:  # Writes to different paths run side by side, and share the baseline.
            for root in {root for root, _ in tops}:
                baseline, survey = self._baseline(root), Survey()
                for top in (top for other, top in tops if other == root):
                    survey.differing |= baseline.survey(top).differing
                self._settle(baseline, survey, self._watching(root) if credit else [])

    def _settle(self, baseline: Baseline, survey: Survey, running: list[Watch]) -> None:
        """Move the baseline on, and give the steps to the last of those running that a caller is waiting for."""
        if not survey.differing:
            return
        delta = baseline.capture(survey, self._budget().baseline_mb * MIB)
        self._store.flush()
        size = 0
        with self._records.database.write() as db:
            baseline.save(db, delta)
            if running and delta.steps:
                owner = ([watch for watch in running if not watch.transaction.background] or running)[-1].transaction
                size = add_steps(db, owner.id, delta.steps, unattended=owner.background)
                add_overlaps(db, owner.id, (watch.transaction.id for watch in running))
                for watch in running:
                    watch.recorded = True
        baseline.advance(delta)
        self._grew(size)
