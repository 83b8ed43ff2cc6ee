"""An agent's turn: all that it did for one prompt, as one change in the history.

A turn's transaction is committed from its first step on, and grows. A client need not say when a turn has ended, and
the person can undo one that they have interrupted. Once any of it is undone, what follows is a new change.
"""

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from deskhand.base.paths import ancestors
from deskhand.base.settings import MIB, Undo
from deskhand.host.disk import Disk
from deskhand.journal.comparisons import Comparisons
from deskhand.journal.locks import PathLocks
from deskhand.journal.records import Author, Origin, Progress, Recorded, Records, Transaction, add_overlaps, add_steps
from deskhand.journal.steps import Kind, Node, Put, Step, identical
from deskhand.journal.store import Store
from deskhand.workspace import descriptors


@dataclass(eq=False)
class Turn:
    author: Author
    transaction_id: str | None = None


@dataclass(eq=False)
class Edit:
    """Files that a client's own tool is about to change, as they were."""

    before: dict[str, Node | None] = field(default_factory=dict)
    held: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


Judge = Callable[[list[Put]], Iterable[tuple[Put, bool]]]
"""Given what differs, gives the steps to keep, each with whether it is certain to be the agent's."""


class Turns:
    """All of it blocks."""

    def __init__(
        self,
        records: Records,
        store: Store,
        disk: Disk,
        comparisons: Comparisons,
        locks: PathLocks,
        limits: Callable[[], Undo],
        grew: Callable[[int], None],
    ) -> None:
        self._records, self._store, self._disk, self._comparisons = records, store, disk, comparisons
        self._locks, self._limits, self._grew = locks, limits, grew

    def begin_edit(self, paths: Sequence[str]) -> Edit:
        """The caller must end it."""
        edit = Edit()
        with self._locks.holding(paths), contextlib.ExitStack() as held:
            held.enter_context(self._store.sparing())
            held.enter_context(self._comparisons.stepping_aside(paths))
            for path in paths:
                edit.before |= {folder: None for folder in ancestors(path) if not os.path.lexists(folder)}
                edit.before[path] = self._kept(path)
            edit.held = held.pop_all()
        return edit

    def end_edit(self, turn: Turn, edit: Edit, judge: Judge) -> None:
        with self._locks.holding(edit.before), edit.held, self._store.sparing():
            found = (Put(path, before, self._kept(path)) for path, before in sorted(edit.before.items()))
            if not (steps := list(judge([step for step in found if not identical(step.before, step.after)]))):
                return
            steps = [(part, sure) for step, sure in steps for part in _by_kind(step)]
            for step, _ in steps:
                inode = step.before and step.before.shared_inode
                step.in_place = bool(inode and step.after and step.after.shared_inode == inode)
            self._store.flush()
            with self._records.database.write() as db:
                position = self._records.position()
                if (target := _growing(db, turn)) is None:
                    transaction = Transaction(turn.author, Origin.COMMAND, Progress.COMMITTED)
                    self._records.insert(db, transaction)
                    target = transaction.id
                size = add_steps(db, [Recorded(target, step, position, elsewhere=not sure) for step, sure in steps])
            turn.transaction_id = target
        self._grew(size)

    def _kept(self, path: str) -> Node | None:
        if (status := descriptors.status(path)) is None:
            return None
        if (node := Node.of(path, status)).kind is Kind.FILE and node.size <= self._limits().change_mb * MIB:
            with contextlib.suppress(PermissionError), descriptors.open_file(path) as file:
                digest, size = self._store.keep_file(file)
                return node._replace(digest=digest, size=size).with_attributes(self._disk.attributes(path))
        return node

    def absorb(self, turn: Turn, part: Transaction, doubts: Callable[[Step], bool] = lambda _: False) -> None:
        """Make a committed transaction part of a turn. The steps that it `doubts` become uncertain."""
        if not (steps := self._records.steps(part.id)):
            return
        doubted = [(one.id,) for one in steps if one.is_uncertain(part) or doubts(one.step)]
        with self._records.database.write() as db:
            db.executemany("UPDATE steps SET elsewhere = 1 WHERE id = ?", doubted)
            if (target := _growing(db, turn)) is None:
                self._records.attribute(db, part, turn.author)
                db.execute("UPDATE transactions SET long_lived = 0 WHERE id = ?", (target := part.id,))
            else:
                db.execute("UPDATE steps SET transaction_id = ? WHERE transaction_id = ?", (target, part.id))
                add_overlaps(db, target, self._records.overlaps(part.id))
                size = db.execute("SELECT bytes FROM transactions WHERE id = ?", (part.id,)).fetchone()[0]
                grown = "UPDATE transactions SET bytes = bytes + ?, quiet = min(quiet, ?) WHERE id = ?"
                db.execute(grown, (size, part.quiet, target))
                db.execute("DELETE FROM transactions WHERE id = ?", (part.id,))
        turn.transaction_id = target
        self._grew(0)


def _by_kind(step: Put) -> list[Put]:
    """No step turns one kind of thing into another."""
    if step.before and step.after and step.before.kind is not step.after.kind:
        return [Put(step.path, step.before, None), Put(step.path, None, step.after)]
    return [step]


def _growing(db: sqlite3.Connection, turn: Turn) -> str | None:
    """The turn's transaction, unless it has been undone or forgotten."""
    query = (
        "SELECT 1 FROM transactions WHERE id = ?1 AND irreversible IS NULL"
        " AND NOT EXISTS (SELECT 1 FROM steps WHERE transaction_id = ?1 AND undone)"
    )
    return turn.transaction_id if db.execute(query, (turn.transaction_id,)).fetchone() else None
