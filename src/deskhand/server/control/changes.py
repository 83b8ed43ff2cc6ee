"""The person's view of the journal: every client's changes."""

import asyncio
import functools
import itertools
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from deskhand.base.errors import Conflict, NotFound
from deskhand.base.text import printable
from deskhand.base.times import DAY, iso, moment
from deskhand.gate.arguments import Arguments
from deskhand.gate.loader import Packs
from deskhand.gate.pack import Routes
from deskhand.gate.services import Services
from deskhand.journal import diffs, history, lineage, undo, versions
from deskhand.journal.projects import project_of
from deskhand.journal.records import PERSON, Author

routes = Routes()
PATHS_SHOWN = 200


def _as_recorded(services: Services, path: str) -> str:
    """A relative path starts from the first workspace."""
    given = os.path.expanduser(path)
    folder, name = os.path.split(
        os.path.normpath(given if os.path.isabs(given) else f"{services.path_policy().base}/{given}")
    )
    whole = os.path.join(os.path.realpath(folder), name)
    return real if (real := os.path.realpath(whole)) in services.path_policy().workspaces else whole


def _searched_for(services: Services, path: str) -> str:
    """A path that leads nowhere is taken for the end of the one that was last changed."""
    whole = _as_recorded(services, path)
    if os.path.lexists(whole) or path.startswith(("/", "~")):
        return whole
    ending = os.fsencode("/" + os.path.normpath(path))
    query = "WHERE substr(path, -?) = ? ORDER BY path != ?, id DESC LIMIT 1"
    found = services.journal.records.select(query, len(ending), ending, os.fsencode(whole))
    return found[0].step.path if found else whole


class Filter(Arguments):
    client: str | None = None
    session: str | None = None
    path: str | None = None
    since: str | None = None
    limit: Annotated[int, Field(ge=1)] = 50


@routes.on("GET", "/history")
def recent(services: Services, args: Filter) -> Any:
    path, since = args.path and _searched_for(services, args.path), moment(args.since) if args.since else 0
    journal, kept_for = services.journal, services.settings.last_good().undo.keep_days * DAY
    found = history.recent(journal, client=args.client, session=args.session, path=path, since=since, limit=args.limit)
    entries = []
    for transaction in found:
        entry = history.entry(journal, transaction).model_dump(exclude_none=True)
        entry["expires_at"] = iso(transaction.at + kept_for)
        if entry["paths"]:
            entry["project"] = _repository_of(entry["paths"][0], services.path_policy().workspaces)
        entries.append(entry)
    return entries


def _repository_of(path: str, workspaces: Sequence[str]) -> str | None:
    project = project_of(os.path.dirname(path), workspaces)
    return project if os.path.lexists(f"{project}/.git") else None


class OneChange(Arguments):
    transaction_id: str
    limit: Annotated[int, Field(ge=1)] | None = None
    pictures: bool = False
    path: str | None = None
    """Only what happened to this file or folder, under any of its names."""


@routes.on("GET", "/history/{transaction_id}/diff")
async def diff(services: Services, args: OneChange) -> Any:
    await services.get(Packs).where(lambda manifest: manifest.reads_documents)
    return await asyncio.to_thread(_diff, services, args)


def _diff(services: Services, args: OneChange) -> list[diffs.FileDiff]:
    services.journal.recordings.catch_up()
    path = args.path and _searched_for(services, args.path)
    names = lineage.names_of(services.journal.records, path) if path else {"/"}
    found = diffs.diff(
        services.journal,
        args.transaction_id,
        services.read_document,
        pictures=args.pictures,
        masked=services.env_secrets.masked_file,
        only=names,
    )
    files, shown = list(itertools.islice(found, args.limit)), set(map(printable, names))
    for file in files:
        file.restores = path if file.path in shown else None
    return files


class Undo(Arguments):
    transaction_id: str | None = None
    session: str | None = None
    since: str | None = None
    to: str | None = None
    """All that came after this change."""
    paths: list[str] = []  # noqa: RUF012
    """Only what is at or under these, uncertain or not."""
    except_paths: list[str] = []  # noqa: RUF012
    include_jobs: bool = False
    skip_conflicts: bool = False
    force: bool = False
    preview: bool = False
    expected: list[str] | None = None
    """The transactions that the preview showed. If they are no longer the ones, nothing is undone."""
    conflicts_seen: str | None = None
    """From the preview. If other edits have been made since, `force` overwrites nothing."""
    limit: Annotated[int, Field(ge=1, le=sys.maxsize)] = PATHS_SHOWN
    """The most paths in each list of the answer."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.transaction_id, self.to, self.session or self.since))) != 1:
            raise ValueError("Give a transaction's id, a change to go back to, or else a session or a time")
        if self.force and self.skip_conflicts:
            raise ValueError("Give --force or --skip-conflicts, not both")
        return self

    def in_words(self) -> str:
        since = self.since and f"since {iso(moment(self.since))[:16].replace('T', ' ')}"
        return " ".join(
            filter(None, ["Undo", self.transaction_id, self.to and f"all after {self.to}", self.session, since])
        )


@routes.on("POST", "/undo")
async def take_back(services: Services, args: Undo) -> Any:
    if args.expected is None:
        await services.runner.settle()
    return await asyncio.to_thread(_take_back, services, args)


def _take_back(services: Services, args: Undo) -> Any:
    records = services.journal.records
    services.journal.recordings.catch_up()
    only, but = ([_as_recorded(services, path) for path in paths] for paths in (args.paths, args.except_paths))
    choice = undo.Choice(only, but, include_uncertain=args.include_jobs)
    if named := args.transaction_id or args.to:
        choose = functools.partial(undo.after if args.to else undo.one, records, named, None, choice)
    elif args.session and not records.newest(session=args.session, limit=1, quiet=True):
        raise NotFound("session_not_found", f"No change by the session {args.session} is kept. See `deskhand history`.")
    else:
        since = moment(args.since) if args.since else 0
        choose = functools.partial(undo.span, records, client=None, session=args.session, since=since, choice=choice)

    def select() -> undo.Selection:
        selection = choose()
        if args.expected is not None and set(args.expected) != {one.id for one in selection.transactions}:
            raise Conflict("preview_stale", "More has changed since this was shown. Nothing was undone; look again.")
        return selection

    done = services.journal.undo(
        Author("undo", PERSON, "", args.in_words()),
        select,
        force=args.force,
        conflicts_seen=args.conflicts_seen,
        skip_conflicts=args.skip_conflicts,
        preview=args.preview,
    )
    outcome, conflicts = (
        history.outcome(done, printable, args.limit),
        {} if args.skip_conflicts else done.inverses.conflicts,
    )
    lists = {name: getattr(outcome, name) or [] for name in ("git", "merged", "uncertain")}
    longest = max(map(len, (*lists.values(), outcome.not_restored or {}, conflicts)))
    return (
        dict(outcome)
        | lists
        | {
            "has_more": bool(outcome.changes.more) or longest >= args.limit,
            "not_restored": outcome.not_restored or {},
            "left_out": outcome.left_out or {},
            "conflicts": list(map(printable, conflicts)),
            "collisions": {
                printable(path): found for path, found in itertools.islice(conflicts.items(), args.limit) if found
            },
            "conflicts_seen": done.conflicts_seen if args.preview else None,
            "open_databases": [] if args.skip_conflicts else list(map(printable, done.open_databases)),
        }
    )


class Restore(Arguments):
    path: str
    before: str


@routes.on("POST", "/restore")
def restore(services: Services, args: Restore) -> Any:
    journal, path = services.journal, _as_recorded(services, args.path)
    version = versions.before(journal, path, args.before, None)[1]
    author = Author("restore", PERSON, "", f"Restore {printable(os.path.basename(path))} to before {args.before}")
    with journal.changing(author, [path], keeps_all=True) as change:
        versions.restore(journal, change.plan, path, version)
    return {"path": printable(path), "transaction_id": change.transaction and change.transaction.id}
