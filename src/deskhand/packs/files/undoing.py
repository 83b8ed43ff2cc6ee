"""An agent's view of the journal: its own client's changes, so that a new chat can take back the last one's."""

import functools
from typing import Annotated, Self

from pydantic import Field, model_validator

from deskhand.base import paging
from deskhand.base.times import moment
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.journal import history as histories
from deskhand.journal import undo
from deskhand.journal.plan import Plan
from deskhand.packs.files.declared import pack

SHOWN = 20


class Undo(Arguments):
    transaction_id: str | None = None
    since: str | None = None
    """Instead of an id: all your changes since 10m, 2h or an ISO time."""
    force: bool = False
    """Also overwrite later edits."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.transaction_id) == bool(self.since):
            raise ValueError("Give either `transaction_id` or `since`")
        return self


class Undone(Result):
    ok: bool
    undone: list[str]
    changes: histories.Changes
    transaction_id: str | None
    undoable: bool
    not_restored: dict[str, str] | None
    left_out: dict[str, str] | None
    uncertain: list[str] | None


@pack.tool(effect=Effect.CHANGE_FILES, core=True, keywords="revert restore rollback rewind recover mistake deleted")
def file_transaction_undo(call: Call, args: Undo) -> Undone:
    """Take back a change or all that a command did to files. An undo can itself be undone."""
    journal, shown = call.services.journal, call.reach.shown
    if args.transaction_id:
        select = functools.partial(undo.one, journal.records, args.transaction_id, call.client)
    else:
        since = moment(args.since or "")
        select = functools.partial(undo.span, journal.records, client=call.client, session=None, since=since)

    def vet(plan: Plan) -> None:
        # An id grants nothing: the settings may have narrowed since. What is only guarded may be restored.
        for step in plan.steps:
            for path in step.paths:
                call.reach.require_inside(path)
        call.vet(plan)

    done = journal.undo(call.author(), select, force=args.force, vet=vet)
    return Undone(
        ok=True,
        undone=[transaction.id for transaction in done.selection.transactions[:100]],
        changes=histories.changes(done.rewind.plan.steps, shown),
        transaction_id=done.transaction.id if done.transaction else None,
        undoable=not done.rewind.plan.irreversible,
        not_restored={shown(path): why for path, why in list(done.rewind.kept.items())[:SHOWN]} or None,
        left_out=dict(list(done.selection.left_out.items())[:SHOWN]) or None,
        uncertain=[shown(path) for path in list(dict.fromkeys(done.selection.uncertain))[:SHOWN]] or None,
    )


class Recent(Arguments):
    since: str | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 20
    cursor: str | None = None


class History(Result):
    transactions: list[histories.Entry]
    page: paging.Page


@pack.tool(effect=Effect.READ, keywords="recent transactions journal log earlier did changed")
def history(call: Call, args: Recent) -> History:
    """This client's changes to files, newest first, from this chat and earlier ones."""
    (journal := call.services.journal).recordings.catch_up()
    (before,) = paging.position(args.cursor, float) if args.cursor else (float("inf"),)
    found = journal.records.newest(
        client=call.client, since=moment(args.since) if args.since else 0, before=before, limit=args.limit + 1
    )
    entries = ((transaction.at, histories.entry(journal, transaction, call.reach.shown)) for transaction in found)
    transactions, page = paging.take(entries, args.limit, call.room, paging.cursor_at)
    return History(transactions=transactions, page=page)
