"""Following one file through the journal, across the moves that renamed it or a folder above it."""

import os
from collections.abc import Iterator

from deskhand.journal.records import Origin, Recorded, Records, Transaction
from deskhand.journal.steps import Node, Put, Rename

Order = tuple[int, int]
EARLIEST, LATEST = (-1, 0), (1 << 62, 0)
MOVE_LIMIT = 1000


def _and_above(path: str) -> list[bytes]:
    names = os.fsencode(path).split(b"/")
    return [b"/".join(names[:end]) for end in range(2, len(names) + 1)]


def _move(records: Records, end: str, path: str, order: Order, *, later: bool) -> tuple[Order, Rename] | None:
    """The nearest move, in time, that has this path or a folder above it as its `end`."""
    index, direction = f"moves_by_{end}", ("ASC" if later else "DESC")
    query = (
        f"INDEXED BY {index} WHERE {end} = ? AND source IS NOT NULL AND (position, id) {'>' if later else '<'} (?, ?)"
        f" ORDER BY position {direction}, id {direction} LIMIT 1"
    )
    found = [one for name in _and_above(path) for one in records.select(query, name, *order)]
    nearest = (min if later else max)(found, key=lambda one: one.order, default=None)
    return (nearest.order, nearest.step) if nearest and isinstance(nearest.step, Rename) else None


def _names(records: Records, path: str) -> Iterator[tuple[str, Order, Order]]:
    """What it was called, latest first, each with the times between which it was."""
    until = LATEST
    for _ in range(MOVE_LIMIT):
        found = _move(records, "path", path, until, later=False) or _inferred_move(records, path, until)
        yield path, found[0] if found else EARLIEST, until
        if found is None:
            return
        until, path = found[0], found[1].source + path[len(found[1].path) :]


def _inferred_move(records: Records, path: str, until: Order) -> tuple[Order, Rename] | None:
    """Comparing sees a move as a deletion and a creation of the same content."""
    query = "WHERE path = ? AND (position, id) < (?, ?) ORDER BY position, id LIMIT 1"
    for first in records.select(query, os.fsencode(path), *until):
        if isinstance(step := first.step, Put) and not step.before and step.after and step.after.size:
            query = "WHERE transaction_id = ? AND position = ? AND after IS NULL AND json_extract(before, '$[4]') = ?"
            for gone in records.select(query, first.transaction_id, first.position, step.after.digest):
                return min(gone.order, first.order), Rename(gone.step.path, path)
    return None


def transactions_at(
    records: Records, path: str, *, client: str | None, session: str | None, since: float, before: float, limit: int
) -> list[Transaction]:
    """The changes to a file, or to anything in a folder, newest first."""
    ids: set[str] = set()
    for name, first, last in _names(records, path):
        key = os.fsencode(name.rstrip("/"))
        for column, low, high in (
            (column, *span) for column in ("path", "source") for span in ((key, key), (key + b"/", key + b"/\xff"))
        ):
            exact = "s.{0} = ?1 AND ?2 = ?2" if low == high else "s.{0} BETWEEN ?1 AND ?2"
            ids.update(
                row[0]
                for row in records.database.rows(
                    "SELECT DISTINCT s.transaction_id FROM steps s CROSS JOIN transactions t ON t.id = s.transaction_id"
                    f" WHERE {exact.format(column)} AND s.{column} IS NOT NULL AND s.position BETWEEN ?3 AND ?4"
                    " AND t.client = coalesce(?5, t.client) AND t.session = coalesce(?6, t.session)"
                    " AND t.at >= ?7 AND t.at < ?8 AND t.state != 'prepared' ORDER BY s.position DESC LIMIT ?9",
                    *(low, high, first[0], last[0], client, session, since, before, limit),
                )
            )
        if first != EARLIEST:
            ids.update(one.transaction_id for one in records.select("WHERE id = ?", first[1]))
        if len(ids) > 2 * limit:
            break
    found = (records.get(transaction_id) for transaction_id in ids)
    fitting = (t for t in found if client in (None, t.author.client) and session in (None, t.author.session))
    return sorted((t for t in fitting if since <= t.at < before), key=lambda t: -t.at)[:limit]


def version_before(records: Records, path: str, transaction_id: str) -> tuple[str, Put | None]:
    """The file's name before a change, and the first step from then on that replaced its content.

    With no such step, no agent has changed it since. If it was only moved aside, `origin` is where it is now.
    """
    firsts = records.steps(transaction_id, 1)
    start = (firsts[0].position, firsts[0].id) if firsts else LATEST
    spans = [(name, max(first, start), last) for name, first, last in _names(records, path) if last >= start]
    for name, first, last in reversed(spans):
        if step := _first_put(records, name, first, last):
            # A program may have saved it as a new file, after moving the old one aside or before moving this over it.
            return (spans[-1][0], step) if step.before else _follow(records, path, start)
    return spans[-1][0], None


def _first_put(records: Records, path: str, first: Order, last: Order) -> Put | None:
    query = (
        "WHERE path = ? AND source IS NULL AND NOT metadata_only AND (position, id) BETWEEN (?, ?) AND (?, ?)"
        " ORDER BY position, id LIMIT 1"
    )
    steps = [one.step for one in records.select(query, os.fsencode(path), *first, *last)]
    return next((step for step in steps if isinstance(step, Put)), None)


def _follow(records: Records, path: str, since: Order) -> tuple[str, Put | None]:
    """Whatever had this name at that time, forwards through its moves."""
    name, since = path, (since[0], since[1] - 1)
    for _ in range(MOVE_LIMIT):
        move = _move(records, "source", name, since, later=True)
        if step := _first_put(records, name, since, move[0] if move else LATEST):
            return path, step
        if move is None:
            break
        since, name = move[0], move[1].path + name[len(move[1].source) :]
    return name, Put(path, None, None, origin=name if name != path else None)


def names_of(records: Records, path: str) -> set[str]:
    """All that it has been called."""
    return {name for name, _, _ in _names(records, path)}


def moved_after(records: Records, one: Recorded) -> Iterator[str]:
    """Each place to which later moves took what a step left."""
    path, since = one.step.path, one.order
    for _ in range(MOVE_LIMIT):
        if (found := _move(records, "source", path, since, later=True)) is None:
            return
        since, path = found[0], found[1].path + path[len(found[1].source) :]
        yield path


def overtaking_undo(records: Records, one: Recorded) -> Put | None:
    """The last step at a path, if it is an undo's that took back something earlier there than this step."""
    key = os.fsencode(one.step.path)
    for last in records.select("WHERE path = ? ORDER BY position DESC, id DESC LIMIT 1", key):
        if isinstance(last.step, Put) and records.get(last.transaction_id).origin is Origin.UNDO:
            query = "WHERE path = ? AND (position, id) < (?, ?) AND id IN (SELECT step_id FROM undos WHERE undo_id = ?)"
            return last.step if records.select(query, key, *one.order, last.transaction_id) else None
    return None


def writes_since(
    records: Records, path: str, position: int, session: str
) -> list[tuple[Node | None, Node | None] | None]:
    """What one session has put at a path since a time, oldest first. None stands for a move to there."""
    query = (
        "WHERE path = ? AND position > ? AND NOT metadata_only"
        " AND (SELECT session FROM transactions WHERE id = transaction_id) = ? ORDER BY position, id"
    )
    steps = (one.step for one in records.select(query, os.fsencode(path), position, session))
    return [(step.before, step.after) if isinstance(step, Put) else None for step in steps]
