"""An agent's view of the journal: its own client's changes, so that a new chat can take back the last one's."""

import functools
from typing import Annotated, Self

from pydantic import Field, model_validator

from deskhand.base import paging
from deskhand.base.errors import Conflict, ToolError
from deskhand.base.text import truncate
from deskhand.base.times import moment
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.journal import diffs, undo, versions
from deskhand.journal import history as histories
from deskhand.journal.plan import Plan
from deskhand.packs.files.changing import Changed
from deskhand.packs.files.pack import pack

SHOWN, SUMMARY = 20, 300
Paths = Annotated[list[str], Field(max_length=1000)]


class Undo(Arguments):
    transaction_id: str | None = None
    since: str | None = None
    """Instead of an id: all your changes since 10m, 2h or an ISO time."""
    to: str | None = None
    """Or all after this id."""
    paths: Paths | None = None
    except_paths: Paths | None = None
    skip_conflicts: bool = False
    force: bool = False
    """Also overwrite later edits."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.transaction_id, self.since, self.to))) != 1:
            raise ValueError("Give one of `transaction_id`, `since` and `to`")
        if self.force and self.skip_conflicts:
            raise ValueError("Give `force` or `skip_conflicts`, not both")
        return self


class Undone(histories.Outcome, Result):
    pass


@pack.tool(effect=Effect.CHANGE_FILES, core=True, keywords="revert restore rollback rewind recover mistake deleted")
def file_transaction_undo(call: Call, args: Undo) -> Undone:
    """Take back a change or all that a command did to files. An undo can itself be undone."""
    journal, records = call.services.journal, call.services.journal.records
    only, but = ([call.path_policy.named(path) for path in paths or ()] for paths in (args.paths, args.except_paths))
    choice = undo.Choice(only, but, paths_vouch=False)
    if args.since:
        select = functools.partial(
            undo.span, records, client=call.client, session=None, since=moment(args.since), choice=choice
        )
    else:
        how = undo.after if args.to else undo.one
        select = functools.partial(how, records, args.to or args.transaction_id or "", call.client, choice)

    def vet(plan: Plan) -> None:
        # An id grants nothing: the settings may have narrowed since. What is only guarded may be restored.
        for step in plan.steps:
            for path in step.paths:
                call.path_policy.require_inside(path)
        call.vet(plan)

    asked, seen = args.model_dump_json(exclude={"force"}), call.session.conflicts_seen
    try:
        done = journal.undo(
            call.author(),
            select,
            force=args.force,
            conflicts_seen=seen.get(asked),
            skip_conflicts=args.skip_conflicts,
            vet=vet,
        )
    except Conflict as refusal:
        if token := refusal.details.pop("conflicts_seen", None):
            call.session.conflicts_seen = {asked: token}
        raise
    call.session.conflicts_seen = {}
    outcome = histories.outcome(done, call.path_policy.shown, SHOWN)
    return Undone.model_validate(dict(outcome) | {"undone": outcome.undone[:100]})


class Recent(Arguments):
    path: str | None = None
    """Only the changes to this file or folder, across renames."""
    since: str | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 20
    cursor: str | None = None


class History(Result):
    transactions: list[histories.Entry]
    page: paging.Page


@pack.tool(effect=Effect.READ, keywords="recent transactions journal log earlier did changed")
def history(call: Call, args: Recent) -> History:
    """This client's changes to files, newest first, from this chat and earlier ones."""
    journal = call.services.journal
    (before,) = paging.position(args.cursor, float) if args.cursor else (float("inf"),)
    path, since = call.path_policy.named(args.path) if args.path else None, moment(args.since) if args.since else 0
    found = histories.recent(journal, client=call.client, path=path, since=since, before=before, limit=args.limit + 1)
    entries = (
        (transaction.at, histories.entry(journal, transaction, call.path_policy.shown, SUMMARY))
        for transaction in found
    )
    transactions, page = paging.take(entries, args.limit, call.max_bytes, paging.cursor_at)
    return History(transactions=transactions, page=page)


class OneChange(Arguments):
    transaction_id: str
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    cursor: str | None = None


class Diff(Result):
    files: list[diffs.FileDiff]
    page: paging.Page


@pack.tool(effect=Effect.READ, keywords="patch compare review difference before after")
def transaction_diff(call: Call, args: OneChange) -> Diff:
    """What one of this client's changes did to each file, as a unified diff."""
    (journal := call.services.journal).recordings.catch_up()
    journal.records.get(args.transaction_id, call.client)
    (done,) = paging.position(args.cursor, int) if args.cursor else (0,)

    def allows(path: str) -> bool:
        try:
            call.path_policy.require_inside(path)
        except ToolError:
            return False
        return True

    def bounded(file: diffs.FileDiff) -> diffs.FileDiff:
        if (patch := truncate(file.patch, call.max_unpaged_bytes // 2)) != file.patch:
            file.patch, file.note = patch, "The patch is cut short. read_file with `before` gives the old text."
        return file

    found = diffs.diff(
        journal,
        args.transaction_id,
        call.services.read_document,
        shown=call.path_policy.shown,
        allows=allows,
        masked=call.masked_file,
    )
    numbered = ((number, bounded(file)) for number, file in enumerate(found, 1) if number > done)
    files, page = paging.take(numbered, args.limit, call.max_bytes, paging.cursor_at)
    return Diff(files=files, page=page)


class Restore(Arguments):
    path: str
    before: str
    """A transaction_id."""


@pack.tool(effect=Effect.CHANGE_FILES, keywords="version earlier previous older bring back")
def file_restore(call: Call, args: Restore) -> Changed:
    """Make one file as it was before a change. That is a change too, and can be undone."""
    journal, path = call.services.journal, call.path_policy.writable(args.path)
    name, version = versions.before(journal, path, args.before, call.client)
    call.path_policy.require_inside(name)
    with call.transaction([path]) as change:
        versions.restore(journal, change.plan, path, version)
    return Changed.of(call, change, path)
