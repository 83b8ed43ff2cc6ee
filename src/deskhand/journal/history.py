"""Transactions as people and agents read them: a list, and a summary of steps."""

import itertools
import re
from collections.abc import Callable, Iterable

from pydantic import BaseModel

from deskhand.base.text import printable, shorten
from deskhand.base.times import iso
from deskhand.journal import lineage
from deskhand.journal.journal import Journal, Undone
from deskhand.journal.netting import net
from deskhand.journal.records import Progress, Recorded, Transaction
from deskhand.journal.steps import Kind, Rename, Step, is_folder
from deskhand.workspace.protected import runs_later

PATHS_SHOWN = 10
_ONE_LINE = re.compile(r"/(\.git|node_modules|\.venv)/")


class Entry(BaseModel):
    transaction_id: str
    at: str
    tool: str
    client: str
    session: str
    origin: str
    summary: str | None
    paths: list[str]
    path_count: int
    uncertain: list[str] | None = None
    """Paths whose changes may be the person's."""
    state: str
    """done, running, undone or partly_undone."""
    undoable: bool
    lost: list[str] | None = None
    """Paths whose old content is no longer there to bring back."""
    overlaps: list[str] | None


class Changes(BaseModel):
    created: list[str] | None = None
    changed: list[str] | None = None
    deleted: list[str] | None = None
    moved: list[str] | None = None
    more: int | None = None
    """How many further paths are not listed."""


def entry(
    journal: Journal, transaction: Transaction, shown: Callable[[str], str] = printable, summary_limit: int = 0
) -> Entry:
    records, author = journal.records, transaction.author
    total, undone, in_caches = records.tally(transaction.id)
    first = records.steps(transaction.id, 20 * PATHS_SHOWN, caches=in_caches == total)
    listed = total - in_caches or total
    doubted = [path for one in first if one.is_uncertain(transaction) for path in one.step.paths]
    steps = sorted(net(one.step for one in first if not one.is_uncertain(transaction)), key=_prominence)
    paths = list(dict.fromkeys(path for step in steps for path in step.paths))
    gone = [one.step.path for one in first if _is_lost(journal, one)]
    state = "undone" if total and undone == total else "partly_undone" if undone else "done"
    state = "running" if transaction.progress is Progress.OPEN else state
    return Entry(
        transaction_id=transaction.id,
        at=iso(transaction.at),
        tool=author.tool,
        client=author.client,
        session=author.session,
        origin=transaction.origin,
        summary=(shorten(author.summary, summary_limit) if summary_limit else author.summary) or None,
        paths=[shown(path) for path in paths[:PATHS_SHOWN]],
        path_count=len({folded_path(path) for path in paths}) if len(first) == listed else listed,
        uncertain=[shown(path) for path in dict.fromkeys(doubted)][:PATHS_SHOWN] or None,
        state=state,
        undoable=not (transaction.irreversible or gone) and state in ("done", "partly_undone"),
        lost=list(map(shown, gone[:PATHS_SHOWN])) or None,
        overlaps=records.overlaps(transaction.id)[:PATHS_SHOWN] or None,
    )


def _is_lost(journal: Journal, one: Recorded) -> bool:
    if one.undone or isinstance(step := one.step, Rename) or step.metadata_only or step.in_cache or not step.before:
        return False
    return step.before.kind is Kind.FILE and (not step.before.digest or journal.store.size(step.before.digest) is None)


def is_bulk(path: str) -> bool:
    """Whether it is one of git's files or a dependency's, which nobody reads one by one."""
    return _ONE_LINE.search(path) is not None


def folded_path(path: str) -> str:
    """The `.git` or `node_modules` that it lies in, if any. Git's hooks and config are worth reading, though."""
    found = _ONE_LINE.search(path)
    return path[: found.end() - 1] if found and not (found[1] == ".git" and runs_later(path)) else path


def _prominence(step: Step) -> tuple[bool, int]:
    """Moves, then files, then folders, which are mostly there because of a file in them. Git's own come last."""
    return is_bulk(step.path), 0 if isinstance(step, Rename) else 1 + is_folder(step.before or step.after)


def changes(steps: Iterable[Step], shown: Callable[[str], str] = printable, limit: int = 2 * PATHS_SHOWN) -> Changes:
    """A short account. All that happened in one `.git` or `node_modules` is one line, and shallow paths come first."""
    lines: dict[tuple[str, str], str] = {}  # Under a path and its closing slash, or under a move's two paths.
    for step in sorted(net(step for step in steps if not step.in_cache), key=lambda step: step.path.count("/")):
        if all(found := [_ONE_LINE.search(path) for path in step.paths]) and found[-1]:
            lines.setdefault((step.path[: found[-1].end() - 1], "/"), "changed")
        elif isinstance(step, Rename):
            lines[step.source, step.path] = step.verb
        else:
            lines[step.path, "/" if is_folder(step.after or step.before) else ""] = step.verb
    listed: dict[str, list[str]] = {}
    for (path, rest), verb in itertools.islice(lines.items(), limit):
        listed.setdefault(verb, []).append(shown(path) + (f" -> {shown(rest)}" if verb == "moved" else rest))
    return Changes(**{verb: sorted(paths) for verb, paths in listed.items()}, more=max(len(lines) - limit, 0) or None)


class Outcome(BaseModel):
    """What an undo did, or would do."""

    ok: bool
    """False if something that was chosen could not come back."""
    undone: list[str]
    changes: Changes
    git: list[str] | None
    merged: list[str] | None
    """Text files in which later edits were kept."""
    transaction_id: str | None
    undoable: bool = True
    not_restored: dict[str, str] | None
    left_out: dict[str, str] | None
    uncertain: list[str] | None


def outcome(done: Undone, shown: Callable[[str], str], limit: int) -> Outcome:
    inverses, selection = done.inverses, done.selection
    spoken_of = tuple(f"{repository}/" for repository, _ in inverses.git)
    said = [f"{shown(where.removesuffix('/.git'))}: {words}" for (where, _), words in inverses.git.items() if words]
    restocked = {step.path.partition("/objects/")[0] for step in done.plan.steps if "/.git/objects/" in step.path}
    for folder in restocked - {step.path for step in done.plan.steps} - {where for where, _ in inverses.git}:
        if not any(runs_later(step.path) for step in done.plan.steps if step.path.startswith(folder)):
            spoken_of += (f"{folder}/",)
            said.append(
                f"{shown(folder.removesuffix('/.git'))}: no branch moves; git gets back the objects that it had"
            )
    return Outcome(
        ok=done.is_whole,
        undone=[transaction.id for transaction in selection.transactions],
        changes=changes((step for step in done.plan.steps if not step.path.startswith(spoken_of)), shown, limit),
        git=said[:limit] or None,
        merged=list(map(shown, itertools.islice(inverses.merged, limit))) or None,
        transaction_id=done.transaction.id if done.transaction else None,
        not_restored={shown(path): why for path, why in itertools.islice(done.not_restored.items(), limit)} or None,
        left_out=dict(itertools.islice(selection.left_out.items(), limit)) or None,
        uncertain=list(map(shown, itertools.islice(dict.fromkeys(selection.uncertain), limit))) or None,
    )


def recent(
    journal: Journal,
    *,
    client: str | None,
    session: str | None = None,
    path: str | None = None,
    since: float = 0,
    before: float = float("inf"),
    limit: int,
) -> list[Transaction]:
    """Newest first. With a path, those that changed that file or folder, under any name that it has had."""
    journal.recordings.catch_up()
    if path is None:
        return journal.records.newest(client=client, session=session, since=since, before=before, limit=limit)
    records = journal.records
    return lineage.transactions_at(
        records, path, client=client, session=session, since=since, before=before, limit=limit
    )
