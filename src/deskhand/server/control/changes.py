"""The person's view of the journal: every client's changes."""

import functools
import itertools
import os
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from deskhand.base.errors import Conflict, NotFound
from deskhand.base.text import printable
from deskhand.base.times import iso, moment
from deskhand.gate.arguments import Arguments
from deskhand.gate.pack import Routes
from deskhand.gate.services import Services
from deskhand.journal import history, undo
from deskhand.journal.records import PERSON, Author

routes = Routes()
PATHS_SHOWN = 200


class Filter(Arguments):
    client: str | None = None
    session: str | None = None
    since: str | None = None
    limit: Annotated[int, Field(ge=1, le=10_000)] = 50


@routes.on("GET", "/history")
def recent(services: Services, args: Filter) -> Any:
    since = moment(args.since) if args.since else 0
    services.journal.recordings.catch_up()
    found = services.journal.records.newest(client=args.client, session=args.session, since=since, limit=args.limit)
    return [history.entry(services.journal, transaction) for transaction in found]


class OneChange(Arguments):
    transaction_id: str
    limit: Annotated[int, Field(ge=1)] | None = None


@routes.on("GET", "/history/{transaction_id}/diff")
def diff(services: Services, args: OneChange) -> Any:
    return list(itertools.islice(history.diff(services.journal, args.transaction_id), args.limit))


class Undo(Arguments):
    transaction_id: str | None = None
    session: str | None = None
    since: str | None = None
    force: bool = False
    include_jobs: bool = False
    paths: list[str] = []  # noqa: RUF012
    """Only what is at or under these, uncertain or not."""
    preview: bool = False
    expected: list[str] | None = None
    """The transactions that the preview showed. If they are no longer the ones, nothing is undone."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.transaction_id) == bool(self.session or self.since):
            raise ValueError("Give a transaction's id, or else a session or a time")
        return self


def _as_recorded(path: str) -> str:
    folder, name = os.path.split(os.path.abspath(os.path.expanduser(path)))
    return os.path.join(os.path.realpath(folder), name)


@routes.on("POST", "/undo")
def take_back(services: Services, args: Undo) -> Any:
    records = services.journal.records
    services.journal.recordings.catch_up()
    choice = undo.Choice([_as_recorded(path) for path in args.paths], include_uncertain=args.include_jobs)
    if args.transaction_id:
        choose = functools.partial(undo.one, records, args.transaction_id, None, choice)
    elif args.session and not records.newest(session=args.session, limit=1, quiet=True):
        raise NotFound("session_not_found", f"No change by the session {args.session} is kept. See `deskhand history`.")
    else:
        since = moment(args.since) if args.since else 0
        choose = functools.partial(undo.span, records, client=None, session=args.session, since=since, choice=choice)

    def select() -> undo.Selection:
        selection = choose()
        if args.expected is not None and set(args.expected) != {
            transaction.id for transaction in selection.transactions
        }:
            raise Conflict("preview_stale", "More has changed since this was shown. Nothing was undone; look again.")
        return selection

    what = args.transaction_id or " ".join(
        filter(None, [args.session, args.since and f"since {iso(moment(args.since))[:16].replace('T', ' ')}"])
    )
    done = services.journal.undo(
        Author("undo", PERSON, "", f"Undo {what}"), select, force=args.force, preview=args.preview
    )
    return {
        "transaction_id": done.transaction and done.transaction.id,
        "undoable": args.preview or not done.rewind.plan.irreversible,
        "undone": [transaction.id for transaction in done.selection.transactions],
        "changes": history.changes(done.rewind.plan.steps, limit=PATHS_SHOWN),
        "conflicts": [printable(path) for path in itertools.islice(done.rewind.conflicts, PATHS_SHOWN)],
        "not_restored": {printable(path): why for path, why in itertools.islice(done.rewind.kept.items(), PATHS_SHOWN)},
        "left_out": done.selection.left_out,
        "uncertain": [printable(path) for path in list(dict.fromkeys(done.selection.uncertain))[:PATHS_SHOWN]],
    }
