"""Transactions as people and agents read them: a list, a summary of steps, a diff."""

import contextlib
import hashlib
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from pydantic import BaseModel

from deskhand.base.differences import changed_blocks, grouped
from deskhand.base.errors import ToolError
from deskhand.base.text import Encoding, printable
from deskhand.base.times import iso
from deskhand.journal.journal import Journal
from deskhand.journal.netting import net
from deskhand.journal.records import DIFF_LIMIT, Progress, Transaction
from deskhand.journal.steps import Kind, Node, Rename, Step, is_folder, same_content
from deskhand.workspace import descriptors

PATHS_SHOWN = 10
CONTEXT = 3
_ONE_LINE = re.compile(r"/(\.git|node_modules|\.venv)/")
DIFF_TOTAL = 2 * DIFF_LIMIT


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
    overlaps: list[str] | None


class Changes(BaseModel):
    created: list[str] | None = None
    changed: list[str] | None = None
    deleted: list[str] | None = None
    moved: list[str] | None = None
    more: int | None = None
    """How many further paths are not listed."""


class FileDiff(BaseModel):
    path: str
    verb: str
    note: str | None = None
    patch: str = ""


def entry(journal: Journal, transaction: Transaction, shown: Callable[[str], str] = printable) -> Entry:
    records, author = journal.records, transaction.author
    total, undone, in_caches = records.tally(transaction.id)
    first = records.steps(transaction.id, 20 * PATHS_SHOWN, caches=in_caches == total)
    listed = total - in_caches or total
    doubted = [path for one in first if one.is_uncertain(transaction) for path in one.step.paths]
    steps = sorted(net(one.step for one in first if not one.is_uncertain(transaction)), key=_prominence)
    paths = list(dict.fromkeys(path for step in steps for path in step.paths))
    state = "undone" if total and undone == total else "partly_undone" if undone else "done"
    state = "running" if transaction.progress is Progress.OPEN else state
    return Entry(
        transaction_id=transaction.id,
        at=iso(transaction.at),
        tool=author.tool,
        client=author.client,
        session=author.session,
        origin=transaction.origin,
        summary=author.summary or None,
        paths=[shown(path) for path in paths[:PATHS_SHOWN]],
        path_count=len(paths) if len(first) == listed else listed,
        uncertain=[shown(path) for path in dict.fromkeys(doubted)][:PATHS_SHOWN] or None,
        state=state,
        undoable=not transaction.irreversible and state in ("done", "partly_undone"),
        overlaps=records.overlaps(transaction.id)[:PATHS_SHOWN] or None,
    )


def _prominence(step: Step) -> tuple[bool, int]:
    """Moves, then files, then folders, which are mostly there because of a file in them. Git's own come last."""
    return bool(_ONE_LINE.search(step.path)), 0 if isinstance(step, Rename) else 1 + is_folder(
        step.before or step.after
    )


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


def diff(journal: Journal, transaction_id: str) -> Iterator[FileDiff]:
    room = DIFF_TOTAL
    steps = net(
        recorded.step for recorded in journal.records.steps(journal.records.get(transaction_id).id, caches=False)
    )
    for step in sorted(steps, key=lambda step: bool(_ONE_LINE.search(step.path))):
        path = printable(step.path)
        if isinstance(step, Rename):
            yield FileDiff(path=path, verb=step.verb, note=f"from {printable(step.source)}")
            continue
        before, after = step.before, step.after
        notes = [_describe(node) for node in (before, after) if node and node.kind is not Kind.FILE]
        if before and after and before.mode != after.mode and before.kind is after.kind:
            notes = [f"mode {before.mode:o}", f"{after.mode:o}"]
        elif before and after and same_content(before, after) and before.kind is not Kind.LINK:
            notes = ["its owner or extended attributes"]
        note, patch = " -> ".join(notes), ""
        files = [node if node and node.kind is Kind.FILE else None for node in (before, after)]
        if any(files) and not (files[0] and files[1] and same_content(files[0], files[1])):
            old, new = (_text(journal, step.path, node) if room > 0 else None for node in files)
            if old is None or new is None:
                sizes = " -> ".join(f"{node.size:,} bytes" for node in files if node)
                note = f"{note} {sizes}, not shown: binary or too large".strip()
            else:
                room -= len(patch := _patch(old, new))
        yield FileDiff(path=path, verb=step.verb, note=note or None, patch=patch)


def _describe(node: Node) -> str:
    return f"link to {printable(node.target or '')}" if node.kind is Kind.LINK else node.kind.name.lower()


def _text(journal: Journal, path: str, node: Node | None) -> str | None:
    if node is None:
        return ""
    if not node.digest or node.size > DIFF_LIMIT:
        return None
    if (data := journal.store.read(node.digest)) is None and (data := _still_at(path, node)) is None:
        return None
    encoding = Encoding.of(data)
    text = data[len(encoding.mark) :].decode(encoding.codec, "backslashreplace")
    return None if "\0" in text else text


def _still_at(path: str, node: Node) -> bytes | None:
    with contextlib.suppress(OSError, ToolError), descriptors.open_file(path) as file:
        if hashlib.sha256(data := file.read(node.size + 1)).hexdigest() == node.digest:
            return data
    return None


def _patch(old: str, new: str) -> str:
    """The hunks of a unified diff."""
    before, after = (io.StringIO(text, newline="\n").readlines() for text in (old, new))
    hunks: list[str] = []
    for group in grouped(changed_blocks(before, after), CONTEXT):
        lead, trail = min(group[0][0], CONTEXT), min(len(before) - group[-1][1], CONTEXT)
        line, end = group[0][0] - lead, group[-1][1] + trail
        hunks.append(f"@@ -{_range(line, end)} +{_range(group[0][2] - lead, group[-1][3] + trail)} @@\n")
        for a, b, c, d in [*group, (end, end, 0, 0)]:
            for sign, lines in ((" ", before[line:a]), ("-", before[a:b]), ("+", after[c:d])):
                hunks += [sign + text for text in lines]
            line = b
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in hunks)


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
