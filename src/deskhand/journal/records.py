"""Transactions and their steps in the database. Paths are stored as bytes, since a name need not be text."""

import json
import os
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from deskhand.base.database import Database
from deskhand.base.errors import NotFound
from deskhand.base.state import new_id
from deskhand.journal.schema import MIGRATIONS
from deskhand.journal.steps import Node, Put, Rename, Step, dump, load

# New content is kept only to show a diff, and larger files get none.
DIFF_LIMIT = 1024 * 1024
# Git's index is compared entry by entry, and documents by their text.
COMPARED_LIMIT = 16 * DIFF_LIMIT
_COMPARED = re.compile(r"\.git/(.+/)?(index|packed-refs)$|\.(docx|xlsx|pdf|png|jpe?g)$", re.IGNORECASE)
ROW_BYTES = 256
_BULK = re.compile(r"/(node_modules|\.venv|site-packages)/|\.git/(.+/)?objects/")
IN_TRASH = "too_large_and_in_trash"
# The clients of changes that no agent made.
PERSON, DESKHAND = "person", "deskhand"
TURN = "turn"
"""In place of a tool, for all that an agent's own tools did for one prompt."""


class Origin(StrEnum):
    CHANGE = "change"
    COMMAND = "command"
    UNDO = "undo"
    GUARD = "guard"
    """Deskhand took out a guarded file that a sandboxed command had written."""
    TYPING = "typing"
    """The person's own, saved from the dashboard. As with any other editor's save, nothing is kept once it is done."""


class Progress(StrEnum):
    """A change goes from prepared, and a command from open, to committed. One that comes to nothing is deleted."""

    PREPARED = "prepared"
    OPEN = "open"
    COMMITTED = "committed"


@dataclass(frozen=True)
class Author:
    tool: str
    client: str
    session: str
    summary: str = ""


@dataclass
class Transaction:
    author: Author
    origin: Origin
    progress: Progress
    id: str = field(default_factory=lambda: new_id("tx"))
    at: float = field(default_factory=time.time)
    irreversible: str | None = None
    stage: int = 0
    roots: Sequence[str] = ()
    background: bool = False
    long_lived: bool = False
    recorded: bool = False
    """A command's writes were seen as it made them. Otherwise they were found by comparing."""
    quiet: bool = False
    """The history does not list it: it touched only caches, or has been forgotten."""
    scope: Sequence[Sequence[str]] | None = None
    """For one that is compared, what its `Scope` was made of."""
    forgotten: Sequence[str] = ()
    """The first of its paths, once its steps and content have gone."""

    @property
    def outlived_its_caller(self) -> bool:
        return self.long_lived or (self.background and self.progress is Progress.OPEN)


CommitHook = Callable[[sqlite3.Connection, Transaction | None], None]
"""Writes a pack's own rows in the database transaction that commits a change."""


@dataclass(slots=True)
class Recorded:
    transaction_id: str
    step: Step
    position: int
    """When it happened, by the journal's clock."""
    unattended: bool = False
    """Found by comparing while nothing but background jobs was running."""
    elsewhere: bool = False
    """Found by comparing outside the command's project, at a path that the command does not name. Or recorded, in a
    file that another program had open for writing at the same time.
    """
    undone: bool = False
    id: int = 0

    @property
    def order(self) -> tuple[int, int]:
        """Sorts steps across transactions as they happened."""
        return self.position, self.id

    def is_uncertain(self, transaction: Transaction) -> bool:
        """Whether it may as well be the person's work."""
        return self.elsewhere or (self.unattended and transaction.outlived_its_caller)


def _transaction(row: sqlite3.Row) -> Transaction:
    return Transaction(
        Author(row["tool"], row["client"], row["session"], row["summary"]),
        Origin(row["kind"]),
        Progress(row["state"]),
        *(row["id"], row["at"], row["irreversible"], row["stage"], json.loads(row["roots"])),
        background=bool(row["background"]),
        long_lived=bool(row["long_lived"]),
        recorded=bool(row["recorded"]),
        quiet=bool(row["quiet"]),
        scope=json.loads(row["scope"] or "null"),
        forgotten=json.loads(row["forgotten"] or "[]"),
    )


def _recorded(row: sqlite3.Row) -> Recorded:
    step_id, transaction_id, path, source, before, after, in_place, unattended, undone, position, *flags = row
    metadata_only, in_cache, elsewhere = map(bool, flags)
    step: Step = (
        Rename(os.fsdecode(source), os.fsdecode(path), in_cache)
        if source
        else Put(os.fsdecode(path), load(before), load(after), bool(in_place), None, None, metadata_only, in_cache)
    )
    return Recorded(transaction_id, step, position, bool(unattended), elsewhere, bool(undone), step_id)


def shows_diff(step: Put) -> bool:
    """Whether a command's new content is worth keeping. Nobody reads what changed in git's objects or a dependency."""
    limit = COMPARED_LIMIT if _COMPARED.search(step.path) else DIFF_LIMIT
    small = step.after is not None and step.after.size <= limit
    return small and not step.in_cache and not _BULK.search(step.path)


def kept_bytes(step: Step) -> int:
    if isinstance(step, Rename):
        return ROW_BYTES
    old = step.before.size if step.before and step.before.digest else 0
    return ROW_BYTES + old + (step.after.size if step.after and step.after.digest and shows_diff(step) else 0)


def _columns(one: Recorded) -> tuple[object, ...]:
    step = one.step
    common = (one.transaction_id, one.position, one.unattended, one.elsewhere, step.in_cache, os.fsencode(step.path))
    if isinstance(step, Rename):
        return *common, os.fsencode(step.source), None, None, False, False
    return *common, None, dump(step.before), dump(step.after), step.in_place, step.metadata_only


def add_steps(db: sqlite3.Connection, steps: Sequence[Recorded]) -> int:
    """Gives the bytes that they keep in the store. Content that only changed its place costs nothing."""
    if not steps:
        return 0
    db.executemany(
        "INSERT INTO steps (transaction_id, position, unattended, elsewhere, in_cache, path, source, before, after,"
        " in_place, metadata_only) VALUES (?,?,?,?,?,?,?,?,?,?,?)",
        map(_columns, steps),
    )
    db.execute("UPDATE clock SET latest = max(latest, ?)", (max(one.position for one in steps),))
    sizes: Counter[str] = Counter()
    puts = [one.step for one in steps if isinstance(one.step, Put)]
    moved = {put.before.digest for put in puts if put.before and not put.after} - {None}
    moved &= {put.after.digest for put in puts if put.after and not put.before}
    for one in steps:
        node = (one.step.before or one.step.after) if moved and isinstance(one.step, Put) else None
        sizes[one.transaction_id] += ROW_BYTES if node and node.digest in moved else kept_bytes(one.step)
    db.executemany("UPDATE transactions SET bytes = bytes + ?2 WHERE id = ?1", sizes.items())
    return sizes.total()


def rewrite_steps(db: sqlite3.Connection, steps: Iterable[Recorded]) -> None:
    puts = ((one, one.step) for one in steps if isinstance(one.step, Put))
    db.executemany(
        "UPDATE steps SET before = ?, after = ?, in_place = ?, undone = ?, elsewhere = ? WHERE id = ?",
        ((dump(step.before), dump(step.after), step.in_place, one.undone, one.elsewhere, one.id) for one, step in puts),
    )


def remove_steps(db: sqlite3.Connection, steps: Iterable[Recorded]) -> None:
    db.executemany("DELETE FROM steps WHERE id = ?", ((one.id,) for one in steps))


def add_overlaps(db: sqlite3.Connection, one: str, others: Iterable[str]) -> None:
    pairs = [pair for other in others if other != one for pair in ((one, other), (other, one))]
    db.executemany("INSERT OR IGNORE INTO overlaps VALUES (?, ?)", pairs)


def pin(db: sqlite3.Connection, holder: str, digests: Iterable[str | None] = ()) -> None:
    """Keep this content in the store whatever its age, in place of all that the holder pinned before."""
    db.execute("DELETE FROM pins WHERE holder = ?", (holder,))
    db.executemany("INSERT INTO pins VALUES (?, ?)", [(holder, digest) for digest in set(digests) if digest])


class Records:
    def __init__(self, database: Database) -> None:
        self.is_new = database.row("SELECT 1 FROM versions WHERE owner = 'journal'") is None
        database.migrate("journal", MIGRATIONS)
        self.trusted_time: float = database.rows("SELECT trusted FROM clock")[0][0]
        """The latest date that the clock is believed to have reached."""
        self.database = database
        self.epoch = time.time_ns() - time.monotonic_ns()
        """What the journal's clock adds to the monotonic one. It is near the date, but never goes back with it."""
        self.keep_clock_ahead()

    def position(self) -> int:
        return self.epoch + time.monotonic_ns()

    def keep_clock_ahead(self) -> None:
        """Of every step that is stored. Only while no command runs."""
        self.epoch += max(self.database.rows("SELECT latest FROM clock")[0][0] - self.position(), 0)

    def begin(self, transaction: Transaction, steps: Sequence[Step] = (), *, durable: bool = True) -> int:
        position = self.position()
        with self.database.write(durable=durable) as db:
            self.insert(db, transaction)
            return add_steps(db, [Recorded(transaction.id, step, position) for step in steps])

    def insert(self, db: sqlite3.Connection, transaction: Transaction) -> None:
        author = transaction.author
        transaction.at = max(transaction.at, self.trusted_time)  # Or a clock that is set back would have it expire.
        db.execute(
            "INSERT INTO transactions (id, at, kind, state, tool, client, session, summary, irreversible, roots,"
            " background, recorded, quiet, scope) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            (
                *(transaction.id, transaction.at, transaction.origin, transaction.progress),
                *(author.tool, author.client, author.session, author.summary),
                *(transaction.irreversible, json.dumps(transaction.roots), transaction.background),
                *(transaction.recorded, transaction.quiet, transaction.scope and json.dumps(transaction.scope)),
            ),
        )

    def begin_now(self, transaction: Transaction) -> None:
        """For one that was opened ahead of its first step, perhaps by hours."""
        transaction.at = max(time.time(), self.trusted_time)
        self.database.run("UPDATE transactions SET at = ? WHERE id = ?", transaction.at, transaction.id, durable=False)

    def attribute(self, db: sqlite3.Connection, transaction: Transaction, author: Author) -> None:
        transaction.author = author
        db.execute(
            "UPDATE transactions SET tool = ?, client = ?, session = ?, summary = ? WHERE id = ?",
            (author.tool, author.client, author.session, author.summary, transaction.id),
        )

    def reach_stage(self, transaction_id: str, stage: int) -> None:
        self.database.run("UPDATE transactions SET stage = ? WHERE id = ?", stage, transaction_id)

    def correct(self, transaction_id: str, made: Mapping[tuple[str, Node | None], Node]) -> None:
        """Put what the disk made of a plan in its place, or undo would take the difference for a later edit."""
        with self.database.write() as db:
            for recorded in self.steps(transaction_id):
                if isinstance(step := recorded.step, Put):
                    nodes = (dump(made.get((step.path, node), node)) for node in (step.before, step.after))
                    db.execute("UPDATE steps SET before = ?, after = ? WHERE id = ?", (*nodes, recorded.id))

    def commit(
        self, transaction: Transaction, undoes: Collection[int] = (), commit_hook: CommitHook | None = None
    ) -> None:
        with self.database.write() as db:
            db.execute(
                "UPDATE transactions SET state = 'committed', long_lived = ?, quiet = ? WHERE id = ?",
                (transaction.long_lived, transaction.quiet, transaction.id),
            )
            if undoes:
                db.executemany(
                    "INSERT INTO undos SELECT ?, id FROM steps WHERE id = ?",
                    ((transaction.id, step) for step in undoes),
                )
                _mark_undone(db, transaction.id, undone=True)
            if commit_hook:
                commit_hook(db, transaction)
            if transaction.origin is Origin.TYPING and commit_hook:
                db.execute("DELETE FROM transactions WHERE id = ?", (transaction.id,))
        transaction.progress = Progress.COMMITTED

    def forget(self, transaction_id: str, *, durable: bool = True) -> None:
        self.database.run("DELETE FROM transactions WHERE id = ?", transaction_id, durable=durable)

    def get(self, transaction_id: str, client: str | None = None) -> Transaction:
        """With a client, another's transaction is as good as missing."""
        row = self.database.row("SELECT * FROM transactions WHERE id = ? AND state != 'prepared'", transaction_id)
        if row is None or client not in (None, row["client"]):
            whose = " made by this client" if client else ""
            raise NotFound("transaction_not_found", f"No change {transaction_id!r}{whose} is kept. See `history`.")
        return _transaction(row)

    def unfinished(self) -> list[Transaction]:
        rows = self.database.rows("SELECT * FROM transactions WHERE state != 'committed' ORDER BY at DESC")
        return list(map(_transaction, rows))

    def newest(
        self,
        *,
        client: str | None = None,
        session: str | None = None,
        since: float = 0,
        before: float = float("inf"),
        limit: int = -1,
        quiet: bool = False,
    ) -> list[Transaction]:
        """With `quiet`, also those that the history does not list."""
        rows = self.database.rows(
            "SELECT * FROM transactions t WHERE state != 'prepared' AND at >= ? AND at < ?"
            " AND client = coalesce(?, client) AND session = coalesce(?, session)"
            " AND (state = 'committed' OR EXISTS (SELECT 1 FROM steps WHERE transaction_id = t.id))"
            " AND quiet <= ? ORDER BY at DESC LIMIT ?",
            *(since, before, client, session, quiet, limit),
        )
        return list(map(_transaction, rows))

    def steps(self, transaction_id: str, limit: int = -1, *, caches: bool = True) -> list[Recorded]:
        query = "SELECT * FROM steps WHERE transaction_id = ? AND in_cache <= ? ORDER BY position, id LIMIT ?"
        return list(map(_recorded, self.database.rows(query, transaction_id, caches, limit)))

    def select(self, condition: str, *values: object) -> list[Recorded]:
        """Steps by a condition, which may end with an order and a limit."""
        return list(map(_recorded, self.database.rows(f"SELECT * FROM steps {condition}", *values)))

    def step_at(self, transaction_id: str, position: int) -> Recorded | None:
        """A recorded command's steps each have a position of their own."""
        query = "SELECT * FROM steps WHERE transaction_id = ? AND position = ?"
        return _recorded(row) if (row := self.database.row(query, transaction_id, position)) else None

    def writes_to(self, path: str, since: float) -> list[tuple[Transaction, Put]]:
        """What was put at one path since a time, oldest first."""
        rows = self.database.rows(
            "SELECT s.* FROM transactions t CROSS JOIN steps s ON s.transaction_id = t.id"
            " WHERE t.at >= ? AND t.state != 'prepared' AND s.path = ? ORDER BY s.position, s.id",
            *(since, os.fsencode(path)),
        )
        found = map(_recorded, rows)
        return [(self.get(one.transaction_id), one.step) for one in found if isinstance(one.step, Put)]

    def tally(self, transaction_id: str) -> tuple[int, int, int]:
        """How many steps a transaction has, how many of them are undone, and how many are in caches."""
        query = "SELECT count(*), total(undone), total(in_cache) FROM steps WHERE transaction_id = ?"
        total, undone, in_caches = map(int, self.database.rows(query, transaction_id)[0])
        return total, undone, in_caches

    def overlaps(self, transaction_id: str) -> list[str]:
        return [row[0] for row in self.database.rows("SELECT other FROM overlaps WHERE one = ?", transaction_id)]

    def digests(self) -> set[str]:
        """All content that is still wanted. A node is a JSON list, with its size at 2 and its digest at 4."""
        rows = self.database.rows(
            "SELECT json_extract(before, '$[4]') FROM steps"
            " UNION SELECT json_extract(after, '$[4]') FROM steps WHERE json_extract(after, '$[2]') <= ?"
            " UNION SELECT json_extract(node, '$[4]') FROM baseline_entries UNION SELECT digest FROM pins",
            COMPARED_LIMIT,
        )
        return {row[0] for row in rows}


def _mark_undone(db: sqlite3.Connection, undo_id: str, *, undone: bool) -> None:
    """Mark the steps that an undo covers. Where those belong to an earlier undo, what that one covered flips back."""
    db.execute(
        "UPDATE steps SET undone = ? WHERE id IN (SELECT step_id FROM undos WHERE undo_id = ?)", (undone, undo_id)
    )
    earlier = db.execute(
        "SELECT DISTINCT t.id FROM undos u JOIN steps s ON s.id = u.step_id"
        " JOIN transactions t ON t.id = s.transaction_id WHERE u.undo_id = ? AND t.kind = 'undo'",
        (undo_id,),
    )
    for (earlier_id,) in earlier.fetchall():
        _mark_undone(db, earlier_id, undone=not undone)
