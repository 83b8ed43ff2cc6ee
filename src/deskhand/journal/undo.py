"""Choosing the steps to take back."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from deskhand.base.errors import Conflict, Refused, Retry
from deskhand.base.paths import ancestors, within
from deskhand.base.text import printable
from deskhand.journal import lineage
from deskhand.journal.databases import main_file
from deskhand.journal.records import IN_TRASH, TURN, Origin, Progress, Recorded, Records, Transaction
from deskhand.journal.steps import Rename

PATHS_SHOWN = 20
_AGENTS = (Origin.CHANGE, Origin.COMMAND)


@dataclass
class Selection:
    transactions: list[Transaction] = field(default_factory=list)
    steps: list[Recorded] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Transactions in the range that are not taken back, or not wholly, and why."""
    unkept: dict[str, str] = field(default_factory=dict)
    """The first paths of those that cannot be taken back at all, and why."""
    uncertain: list[str] = field(default_factory=list)
    """The paths that are left out because their changes may be the person's."""

    @property
    def paths(self) -> set[str]:
        return {path for recorded in self.steps for path in recorded.step.paths}


def _with_overlapping(records: Records, chosen: Sequence[Transaction], client: str | None) -> list[Transaction]:
    """Which of two overlapping commands made a change is not known, so they go together. A long-lived job overlaps
    everything, so it binds nothing.
    """
    group = {transaction.id: transaction for transaction in chosen}
    for transaction in (pending := list(chosen)):
        if transaction.origin is not Origin.COMMAND or transaction.outlived_its_caller:
            continue
        for other in (records.get(other_id) for other_id in records.overlaps(transaction.id) if other_id not in group):
            if other.outlived_its_caller:
                continue
            if client not in (None, other.author.client):
                raise Refused(
                    "overlaps_other_client",
                    f"{transaction.id} ran beside another client's command, so they can only be undone together. "
                    f"The person can do that with `deskhand undo {transaction.id}`.",
                )
            group[other.id] = other
            pending.append(other)
    return list(group.values())


def _require_ended(transaction: Transaction) -> None:
    if transaction.progress is Progress.OPEN:
        raise Conflict(
            "still_running", f"The command of {transaction.id} is still running. Stop it or wait, then undo."
        )


@dataclass(frozen=True)
class Choice:
    """Which of the chosen transactions' steps to take back."""

    paths: Sequence[str] = ()
    """Only what is at or under these."""
    except_paths: Sequence[str] = ()
    include_uncertain: bool = False
    paths_vouch: bool = True
    """Only the person can say that an uncertain change was not theirs."""

    def apply(self, records: Records, found: Sequence[tuple[Transaction, Sequence[Recorded]]], to: Selection) -> None:
        moves = [one.step for _, steps in found for one in steps if isinstance(one.step, Rename)]
        wanted, excepted = (_with_other_names(records, tops, moves) for tops in (self.paths, self.except_paths))
        for transaction, steps in found:
            self._add(to, transaction, steps, wanted, excepted)

    def _add(
        self,
        selection: Selection,
        transaction: Transaction,
        steps: Sequence[Recorded],
        wanted: set[str],
        excepted: set[str],
    ) -> None:
        chosen = []
        # A database's files go together.
        doubted = {main_file(one.step.path): one for one in steps if one.is_uncertain(transaction)}
        for recorded in steps:
            if recorded.undone or _is_at(recorded, excepted) or (wanted and not _is_at(recorded, wanted)):
                continue
            doubt = doubted.get(main_file(recorded.step.path))
            is_uncertain = doubt and (transaction.recorded or recorded.is_uncertain(transaction))
            if doubt and is_uncertain and not (self.include_uncertain or (self.paths and self.paths_vouch)):
                selection.uncertain += () if recorded.step.in_cache else recorded.step.paths
                selection.left_out[transaction.id] = _why_uncertain(transaction, doubt)
            else:
                chosen.append(recorded)
        if chosen:
            selection.transactions.append(transaction)
            selection.steps += chosen


def _with_other_names(records: Records, tops: Sequence[str], moves: Sequence[Rename]) -> set[str]:
    """What was moved goes together under all its names, or half a save would be undone. So do a repository's own
    files, or its refs could come back without their objects.
    """
    wholes = {top.partition("/.git/")[0] + "/.git" if "/.git/" in top else top for top in tops}
    found = {name for top in wholes for name in lineage.names_of(records, top)}
    other_names: defaultdict[str, list[str]] = defaultdict(list)
    for move in moves if found else ():
        other_names[move.source].append(move.path)
        other_names[move.path].append(move.source)
    for top in list(found):  # A folder above it may have been moved on.
        found |= {other + top[len(folder) :] for folder in ancestors(top) for other in other_names.get(folder, ())}
    for name in (pending := [name for name in other_names if _lies_in(name, found)]):
        pending += other_names.pop(name, ())
    return found | set(pending)


def _lies_in(path: str, tops: set[str]) -> bool:
    return path in tops or main_file(path) in tops or not tops.isdisjoint(ancestors(path))


def _is_at(recorded: Recorded, tops: set[str]) -> bool:
    return bool(tops) and any(_lies_in(path, tops) for path in recorded.step.paths)


def _why_uncertain(transaction: Transaction, one: Recorded) -> str:
    if transaction.recorded:
        return "another program had a file open for writing at the same time"
    if transaction.author.tool == TURN:
        return "it changed while the agent was at work, but perhaps not by its hand"
    if one.elsewhere:
        return "it changed outside the command's project, or after the command"
    return "it changed while only a long-lived job was running"


def _why_not(transaction: Transaction) -> str:
    if transaction.irreversible == IN_TRASH:
        return "it was too large to keep, and is in the system's trash"
    return "it has been forgotten, for its age or its size" if transaction.forgotten else "its old content was not kept"


CERTAIN = Choice()


def one(records: Records, transaction_id: str, client: str | None, choice: Choice = CERTAIN) -> Selection:
    selection, found = Selection(), []
    for transaction in _with_overlapping(records, [records.get(transaction_id, client)], client):
        _require_ended(transaction)
        if transaction.irreversible:
            message = f"{transaction.id} cannot be undone: {_why_not(transaction)}."
            raise Conflict(
                "not_undoable",
                message,
                retry=Retry.NEVER_RETRY,
                reason=transaction.irreversible,
                paths=list(transaction.forgotten) or None,
            )
        found.append((transaction, records.steps(transaction.id)))
    choice.apply(records, found, selection)
    if not (every := [recorded for _, steps in found for recorded in steps]):
        others = ", ".join(records.overlaps(transaction_id)[:10])
        where = f" What changed while it ran is recorded under {others}." if others else ""
        raise Conflict("nothing_to_undo", f"{transaction_id} holds no changes.{where}", retry=Retry.NEVER_RETRY)
    if all(recorded.undone for recorded in every):
        raise Conflict("already_undone", f"{transaction_id} is already undone.", retry=Retry.NEVER_RETRY)
    if selection.steps:
        return selection
    if not selection.uncertain:
        raise Conflict("nothing_to_undo", f"{transaction_id} holds no change there.", retry=Retry.NEVER_RETRY)
    uncertain = [printable(path) for path in dict.fromkeys(selection.uncertain)][:PATHS_SHOWN]
    raise Conflict(
        "changes_uncertain",
        f"Nothing was undone: what {transaction_id} holds may be the person's own work, first {uncertain[0]}. "
        f"They can take it back with `deskhand undo {transaction_id} --include-jobs`, or name paths with --path.",
        retry=Retry.WAIT_FOR_USER,
        uncertain=uncertain,
    )


def span(
    records: Records, *, client: str | None, session: str | None, since: float, choice: Choice = CERTAIN
) -> Selection:
    """All that is still in effect from a session or since a time. Undos are not part of a run, so none is redone."""
    found = records.newest(client=client, session=session, since=since, quiet=True)
    return _all_of(records, [one for one in found if one.origin in _AGENTS], client, choice)


def _all_of(records: Records, transactions: Sequence[Transaction], client: str | None, choice: Choice) -> Selection:
    selection, found = Selection(), []
    for transaction in _with_overlapping(records, transactions, client):
        if transaction.irreversible:
            paths = transaction.forgotten or [one.step.path for one in records.steps(transaction.id, PATHS_SHOWN)]
            if chosen := [path for path in paths if not choice.paths or any(within(path, top) for top in choice.paths)]:
                selection.left_out[transaction.id] = _why_not(transaction)
                selection.unkept |= dict.fromkeys(chosen, _why_not(transaction))
            continue
        if not transaction.outlived_its_caller:
            if transaction.quiet and transaction.progress is Progress.OPEN:
                continue
            _require_ended(transaction)
        found.append((transaction, records.steps(transaction.id)))
    choice.apply(records, found, selection)
    return selection


def after(records: Records, transaction_id: str, client: str | None, choice: Choice = CERTAIN) -> Selection:
    """All that came after a change, with the undos that took back only what was in effect then."""
    since = math.nextafter(records.get(transaction_id, client).at, math.inf)
    query = (
        "SELECT max(t.at) FROM undos u JOIN steps s ON s.id = u.step_id JOIN transactions t ON t.id = s.transaction_id"
        " WHERE u.undo_id = ?"
    )
    chosen = [
        one
        for one in records.newest(client=client, since=since, quiet=True)
        if one.origin in _AGENTS
        or (one.origin is Origin.UNDO and (records.database.rows(query, one.id)[0][0] or since) < since)
    ]
    return _all_of(records, chosen, client, choice)
