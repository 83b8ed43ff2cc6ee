"""Choosing the steps to take back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from deskhand.base.errors import Conflict, Refused, Retry
from deskhand.base.paths import within
from deskhand.base.text import printable
from deskhand.journal.records import Origin, Progress, Recorded, Records, Transaction

PATHS_SHOWN = 20


@dataclass
class Selection:
    transactions: list[Transaction] = field(default_factory=list)
    steps: list[Recorded] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Transactions in the range that are not taken back, or not wholly, and why."""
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
    """Only what is at or under these. To name a path is also to vouch for it, if it is uncertain."""
    include_uncertain: bool = False

    def add(self, selection: Selection, transaction: Transaction, steps: Iterable[Recorded]) -> None:
        chosen = []
        for recorded in steps:
            if recorded.undone or (self.paths and not self._names(recorded)):
                continue
            if recorded.is_uncertain(transaction) and not (self.include_uncertain or self.paths):
                selection.uncertain += recorded.step.paths
                why = (
                    "outside the command's project" if recorded.elsewhere else "while only a long-lived job was running"
                )
                selection.left_out[transaction.id] = f"it changed {why}"
            else:
                chosen.append(recorded)
        if chosen:
            selection.transactions.append(transaction)
            selection.steps += chosen

    def _names(self, recorded: Recorded) -> bool:
        return any(within(path, named) for path in recorded.step.paths for named in self.paths)


CERTAIN = Choice()


def one(records: Records, transaction_id: str, client: str | None, choice: Choice = CERTAIN) -> Selection:
    selection, every = Selection(), []
    for transaction in _with_overlapping(records, [records.get(transaction_id, client)], client):
        _require_ended(transaction)
        if transaction.irreversible:
            message = f"{transaction.id} cannot be undone: its old content could not be kept."
            raise Conflict("not_undoable", message, retry=Retry.NEVER_RETRY, reason=transaction.irreversible)
        every += (steps := records.steps(transaction.id))
        choice.add(selection, transaction, steps)
    if not every:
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
    selection = Selection()
    for transaction in _with_overlapping(
        records, [t for t in found if t.origin in (Origin.CHANGE, Origin.COMMAND)], client
    ):
        if transaction.irreversible:
            selection.left_out[transaction.id] = "its old content could not be kept"
            continue
        if not transaction.outlived_its_caller:
            if transaction.quiet and transaction.progress is Progress.OPEN:
                continue
            _require_ended(transaction)
        choice.add(selection, transaction, records.steps(transaction.id))
    return selection
