"""The open transactions of commands whose changes are found by comparing.

A workspace is compared with its baseline whenever the set of writers changes: a command starts, ends or goes to the
background, or a tool is about to write. What differs was done by those that were running since the last look, or by the
person. If more than one was running, they are recorded as overlapping.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from deskhand.base.errors import is_disk_full
from deskhand.base.paths import outermost, within
from deskhand.base.settings import Undo
from deskhand.journal.baseline import Baseline, OverBudget
from deskhand.journal.baselines import Baselines, Differing
from deskhand.journal.locks import PathLocks
from deskhand.journal.projects import Scope
from deskhand.journal.records import Author, Origin, Progress, Recorded, Records, Transaction, add_overlaps, add_steps
from deskhand.journal.steps import is_folder
from deskhand.journal.store import Store
from deskhand.journal.tracking import Tracking

EVERYWHERE = Scope(["/"])
# For how long after the daemon's last sign of life its commands may have gone on.
DYING_SECONDS = 1


@dataclass(eq=False)
class Comparison(Tracking):
    scope: Scope = EVERYWHERE
    ended_at: float | None = None
    """Set when the last look comes late. A file that has changed since then was not changed by the command."""

    def may_have_made(self, path: str, status: os.stat_result | None, *, is_folder: bool) -> bool:
        is_later = self.ended_at and status and not is_folder and status.st_ctime > self.ended_at
        return not is_later and self.scope.holds(path, is_folder=is_folder)


class Comparisons:
    def __init__(
        self,
        records: Records,
        store: Store,
        baselines: Baselines,
        locks: PathLocks,
        limits: Callable[[], Undo],
        grew: Callable[[int], None],
    ) -> None:
        self._records, self._store, self._baselines, self._locks = records, store, baselines, locks
        self._limits, self._grew = limits, grew
        self._open: list[Comparison] = []
        baselines.in_use = lambda root: bool(self._running_in(root))

    def open(self, author: Author, roots: Iterable[str], scope: Scope, *, background: bool) -> Comparison:
        """Refresh the baselines first, or this holds up changes to the workspaces while it copies them."""
        transaction = Transaction(author, Origin.COMMAND, Progress.OPEN, background=background, scope=scope.parts)
        comparison, wanted = (
            Comparison(transaction, scope=scope),
            sorted(set(roots), key=lambda root: (len(root), root)),
        )
        comparison.uncovered = {root: reason for root in wanted if (reason := self._baselines.obstacle(root))}
        with (
            self._locks.holding(root for root in wanted if root not in comparison.uncovered),
            contextlib.ExitStack() as held,
        ):
            for root in wanted:
                if root not in comparison.uncovered and not comparison.covers(root):
                    held.enter_context((baseline := self._baselines.of(root)).lock)
                    try:
                        differing = self._baselines.survey(baseline).differing
                    except OverBudget as reason:
                        comparison.uncovered[root] = str(reason)
                        continue
                    self._credit(baseline, differing, self._running_in(root))
                    comparison.skipped |= baseline.skipped
                    transaction.roots = (*transaction.roots, root)
            transaction.at = time.time()
            self._records.begin(transaction)
            self._open.append(comparison)
        return comparison

    def reopen(self, author: Author, roots: Iterable[str], scope: Scope) -> Comparison:
        """For a command that began under an earlier daemon. It gets all that differs since that one's last look."""
        kept = tuple(root for root in roots if not self._baselines.obstacle(root) and self._baselines.of(root).files)
        transaction = Transaction(author, Origin.COMMAND, Progress.OPEN, roots=kept, scope=scope.parts)
        self._records.begin(transaction)
        self._open.append(comparison := Comparison(transaction, scope=scope))
        return comparison

    def to_background(self, comparison: Comparison) -> None:
        """Record what the command has done so far. What follows may as well be the person's work."""
        with self._locks.holding(comparison.transaction.roots):
            self._look(comparison)
            comparison.transaction.background = comparison.named = True
            self._records.database.run("UPDATE transactions SET background = 1 WHERE id = ?", comparison.transaction.id)

    def update(self, comparison: Comparison) -> None:
        with self._locks.holding(comparison.transaction.roots):
            if comparison in self._open:
                self._look(comparison)

    def catch_up(self) -> None:
        for comparison in list(self._open):
            self.update(comparison)

    def close(self, comparison: Comparison, *, long_lived: bool = False) -> None:
        with self._locks.holding(comparison.transaction.roots):
            if comparison not in self._open:
                return
            comparison.overdue, began = False, time.time()
            try:
                self._look(comparison)
                comparison.transaction.long_lived = long_lived
                if comparison.named:
                    self._records.commit(comparison.transaction)
                else:
                    self._records.forget(comparison.transaction.id, durable=False)
            except OSError as error:
                # Or what the command did would pass into the baseline unrecorded.
                comparison.overdue, comparison.ended_at = is_disk_full(error), comparison.ended_at or began
                comparison.transaction.long_lived = long_lived
                raise
            finally:
                if not comparison.overdue:
                    self._open.remove(comparison)

    def close_overdue(self) -> None:
        for comparison in [comparison for comparison in list(self._open) if comparison.overdue]:
            with contextlib.suppress(OSError):
                self.close(comparison, long_lived=comparison.transaction.long_lived)

    @property
    def has_overdue(self) -> bool:
        return any(comparison.overdue for comparison in list(self._open))

    def recover(self, transactions: Sequence[Transaction], last_alive: float) -> None:
        """A job that was cut off counts as long-lived. So does a command whose project was not noted."""
        for transaction in reversed(transactions):
            named = self._records.tally(transaction.id)[0] or self._records.overlaps(transaction.id)
            transaction.background = transaction.long_lived = transaction.background or not transaction.scope
            comparison = Comparison(transaction, named=bool(named), overdue=True)
            comparison.scope = Scope(*transaction.scope) if transaction.scope else EVERYWHERE
            comparison.ended_at = max(last_alive, transaction.at) + DYING_SECONDS
            self._open.append(comparison)
        self.close_overdue()

    @contextlib.contextmanager
    def stepping_aside(self, paths: Iterable[str]) -> Iterator[None]:
        """Around a tool's write, so that no running command is credited with it. The caller holds the paths."""
        roots = {root for comparison in list(self._open) for root in comparison.transaction.roots}
        tops = outermost(paths) if roots else []
        inside = {root: found for root in roots if (found := [top for top in tops if within(top, root)])}
        self._look_at(inside, credit=True)
        try:
            yield
        finally:
            self._look_at(inside, credit=False)

    def _running_in(self, root: str) -> list[Comparison]:
        return [comparison for comparison in list(self._open) if root in comparison.transaction.roots]

    def _look(self, comparison: Comparison) -> None:
        for root in comparison.transaction.roots:
            with (baseline := self._baselines.of(root)).lock:
                others = [other for other in self._running_in(root) if other is not comparison]
                self._credit(baseline, baseline.look().differing, [*others, comparison])
                comparison.skipped |= baseline.skipped

    def _look_at(self, inside: dict[str, list[str]], *, credit: bool) -> None:
        for root, tops in inside.items():
            with (baseline := self._baselines.of(root)).lock:
                self._credit(baseline, baseline.look_at(tops).differing, self._running_in(root) if credit else [])

    def _credit(self, baseline: Baseline, differing: Differing, running: list[Comparison]) -> None:
        """Move the baseline on, and give each step to the likeliest of those running."""
        if not differing:
            return
        try:
            if not running:
                self._baselines.absorb(baseline, differing)
                return
            # The latest comes first, and one that a caller is waiting for comes before any job.
            ranked = sorted(running, key=lambda one: not one.transaction.background)[::-1]
            attended = [one.scope for one in ranked if not one.transaction.background]
            strays = [path for path in differing if not any(scope.holds(path) for scope in attended)]
            with self._store.sparing():
                delta, position = baseline.capture(differing, self._limits(), strays), self._records.position()
                steps = []
                for step in delta.steps:
                    folder = is_folder(step.before or step.after)
                    owner = next(
                        (one for one in ranked if one.may_have_made(step.path, differing[step.path], is_folder=folder)),
                        None,
                    )
                    transaction = (owner or ranked[0]).transaction
                    steps.append(Recorded(transaction.id, step, position, transaction.background, elsewhere=not owner))
                self._store.flush()
                with self._records.database.write() as db:
                    baseline.save(db, delta)
                    size = add_steps(db, steps)
                    for owner_id in {one.transaction_id for one in steps}:
                        add_overlaps(db, owner_id, (one.transaction.id for one in running))
        except BaseException:
            baseline.is_behind = True
            raise
        for comparison in running if steps else ():
            comparison.named, comparison.changed_at = True, time.monotonic()
        baseline.advance(delta)
        self._grew(size)
