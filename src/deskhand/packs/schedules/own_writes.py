"""Telling what a schedule's own runs wrote from what has arrived. All of it blocks."""

import contextlib
import os
import re
import time
from collections.abc import Mapping, Sequence

from deskhand.base.errors import ToolError
from deskhand.base.paths import ancestors, within
from deskhand.gate.services import Services
from deskhand.journal import store
from deskhand.journal.records import Origin, Recorded, Transaction
from deskhand.journal.steps import HASH_LIMIT, Put
from deskhand.packs.schedules import arrivals
from deskhand.packs.schedules.records import Definition, Run, Stamp, Version
from deskhand.workspace import descriptors

# An undo's transaction is dated at its start.
UNDO_SECONDS = 60
# How much is read at once to know files by their content, and the least that one file counts as.
READ_BYTES, LEAST_BYTES = 256 * 1024 * 1024, 128 * 1024


def digest_of(path: str, stamp: Stamp) -> str | None:
    """None for a file that is too large to read for this, or cannot be read."""
    with contextlib.suppress(OSError, ToolError):
        if stamp[0] <= HASH_LIMIT:
            with descriptors.open_file(path) as file:
                return store.digest_of(file)[0]
    return None


def versions(stamps: Mapping[str, Stamp]) -> dict[str, Version]:
    """The newest files are read first, as far as the budget goes."""
    found, room = {}, READ_BYTES
    for path, stamp in sorted(stamps.items(), key=lambda each: -each[1][1]):
        room -= max(stamp[0], LEAST_BYTES) * (stamp[0] <= HASH_LIMIT)
        found[path] = Version(*stamp, digest_of(path, stamp) if room >= 0 else None)
    return found


def is_own(
    services: Services, definition: Definition, runs: Sequence[Run], path: str, stamp: Stamp, before: Version | None
) -> bool:
    """Whether a file is as one of these runs left it, or as an undo put it back. `before` is how it was last seen."""
    try:
        changed_at, last = os.lstat(path).st_ctime, _last_step(services, path)
        transaction = last and services.journal.records.get(last.transaction_id)
    except (ToolError, OSError):
        return False
    if last and transaction and _is_in_history(definition, runs, path, stamp, changed_at, last, transaction):
        return True
    # The history holds no write that left the content as it was, as `touch` or a formatter does.
    during = next((run for run in runs if run.started_at <= changed_at <= (run.ended_at or 0)), None)
    if during and last and transaction and transaction.author.session in during.sessions:
        after = last.step.after if isinstance(last.step, Put) else None
        is_its = _is_surely_its(definition, during, transaction, last)
        before = Version(after.size, after.mtime_ns, after.hash) if after and is_its else None
    if not (during and before and before.size == stamp[0]):
        return False
    return before.digest is None or before.digest == digest_of(path, stamp)


def _last_step(services: Services, path: str) -> Recorded | None:
    records, latest = services.journal.records, "ORDER BY position DESC, id DESC LIMIT 1"
    steps = records.select(f"WHERE path = ? {latest}", os.fsencode(path))
    for name in map(os.fsencode, (path, *ancestors(path))):
        steps += records.select(f"WHERE source IS NOT NULL AND path = ? {latest}", name)
        steps += records.select(f"WHERE source IS NOT NULL AND source = ? {latest}", name)
    return max(steps, key=lambda one: one.order, default=None)


def _is_in_history(
    definition: Definition,
    runs: Sequence[Run],
    path: str,
    stamp: Stamp,
    changed_at: float,
    last: Recorded,
    transaction: Transaction,
) -> bool:
    run = next((run for run in runs if transaction.author.session in run.sessions), None)
    if run is None and transaction.origin is not Origin.UNDO:
        return False
    if run and not _is_surely_its(definition, run, transaction, last):
        return False
    if isinstance(step := last.step, Put):
        return (
            step.after is not None and step.after.size == stamp[0] and _same_time(step, stamp, changed_at, transaction)
        )
    ended_at = (run.ended_at or time.time()) if run else transaction.at + UNDO_SECONDS
    return within(path, step.path) and changed_at <= ended_at


def _same_time(step: Put, stamp: Stamp, changed_at: float, transaction: Transaction) -> bool:
    """A file tool plans its step before the file is there, so that step does not hold the file's time."""
    if step.after and step.after.mtime_ns == stamp[1]:
        return True
    return transaction.origin is not Origin.COMMAND and changed_at <= transaction.at + arrivals.QUIET_SECONDS


def _is_surely_its(definition: Definition, run: Run, transaction: Transaction, one: Recorded) -> bool:
    """Comparing also puts down to a command the files that arrived while it ran, and those must not be lost. So a
    file counts as its own only if its name is made from the trigger's, or stands in the command.
    """
    if transaction.recorded or transaction.origin is not Origin.COMMAND:
        return True
    name, stem = os.path.basename(one.step.path), os.path.splitext(os.path.basename(run.file or ""))[0]
    texts = (definition.command, definition.check, definition.prompt, transaction.author.summary)
    is_derived = stem and re.search(rf"(?<![^\W_]){re.escape(stem)}(?![^\W_])", name)
    return bool(is_derived) or any(name in (text or "") for text in texts)
