"""Bringing agents' work into the person's folder: all of it, as one transaction, or none. All of it blocks."""

import hashlib
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from deskhand.base.errors import Conflict, Refused, Retry
from deskhand.base.settings import MIB
from deskhand.base.text import counted, printable
from deskhand.gate.services import Services
from deskhand.journal.plan import Plan
from deskhand.journal.records import Author
from deskhand.journal.steps import Kind, Node
from deskhand.packs.agents.checkouts.git import Git
from deskhand.packs.agents.checkouts.shadow_repo import Entry, ShadowRepo
from deskhand.workspace import protected
from deskhand.workspace.policy import PathPolicy

LINK, EXECUTABLE = "120000", "100755"
SHOWN = 20


class Obstacle(NamedTuple):
    cause: str
    remedy: str


_MERGE = "Put your version aside, or merge by hand from `deskhand agent diff`."
_OBSTACLES = MappingProxyType(
    {
        "dirty": Obstacle("with changes of your own", _MERGE),
        "moved": Obstacle("changed by a later commit", _MERGE),
        "sparse": Obstacle("outside your sparse checkout", "Bring those in with `git sparse-checkout add`."),
        "filtered": Obstacle(
            "that git filters or re-encodes, where your changes cannot be told from its own",
            "Let git apply it: `deskhand agent diff ID | git apply`.",
        ),
    }
)


@dataclass(frozen=True)
class Change:
    path: str
    name: str
    wanted: Entry | None
    known: set[Entry | None]
    """What may be there now without anyone having worked on it: the base's version, or one applied earlier."""


def changes(repo: ShadowRepo, target: str, earlier: Sequence[str], replaced: Sequence[str]) -> list[Change]:
    """Removals come first, since a file may give way to a folder.

    The `replaced` trees were applied once. Their versions are known, but a path that only they have is left alone.
    """
    wanted, listings = repo.listing(target), [repo.listing(tree) for tree in {repo.base.commit, *earlier}]
    names = {name for listing in listings for name, _ in listing.items() ^ wanted.items()}
    listings += [repo.listing(tree) for tree in {*replaced} - {*earlier}]
    return [
        Change(f"{repo.base.source}/{name}", name, wanted.get(name), {listing.get(name) for listing in listings})
        for name in sorted(names, key=lambda name: (name in wanted, name))
    ]


def run_later(found: Sequence[Change], path_policy: PathPolicy) -> list[str]:
    return [
        printable(one.name) for one in found if protected.runs_later(f"/{one.name}") or path_policy.guards(one.path)
    ]


def apply(services: Services, repo: ShadowRepo, found: Sequence[Change], author: Author) -> str | None:
    """Gives the transaction, unless everything was already there."""
    path_policy, limit = services.path_policy(), services.settings.last_good().undo.change_mb
    for change in found:
        path_policy.require_visible(change.path)
    blobs = list({change.wanted.blob for change in found if change.wanted})
    too_large = Refused("too_large", f"Nothing was applied: undo could not keep it (undo.change_mb is {limit}).")
    if repo.size(blobs) > limit * MIB:
        raise too_large
    contents = repo.contents(blobs)
    with services.journal.changing(author, [change.path for change in found]) as transaction:
        moved, staged, sparse = _in_git(git := Git.find(services).at(repo.base.source), found)
        crlf, filtered = _conversions(git, found)
        tops = {repo.base.source, *path_policy.workspaces}
        unfit = [
            one.name
            for one in found
            if not _plan(transaction.plan, one, repo, contents, tops, crlf=one.name in crlf) or one.name in staged
        ]
        explained, filtered = {*moved, *sparse}, filtered.difference(staged)
        unfit = [name for name in unfit if name not in explained]
        _refuse(
            dirty=[name for name in unfit if name not in filtered],
            moved=moved,
            sparse=sparse,
            filtered=[name for name in unfit if name in filtered],
        )
        if transaction.plan.irreversible:
            raise too_large
    return transaction.transaction.id if transaction.transaction else None


def _in_git(git: Git, found: Sequence[Change]) -> tuple[list[str], Collection[str], list[str]]:
    """The paths that a later commit changed, those with something else staged, and those kept off the disk."""
    commit = git.line("rev-parse", "--revs-only", "HEAD")  # A new orphan branch has none.
    committed = (row.split("\t", 1) for row in git.entries("ls-tree", "-r", "-z", commit)) if commit else ()
    head = {name: Entry(*facts.split()[::2]) for facts, name in committed}
    rows = [(name, *facts.split()) for facts, name in (row.split("\t", 1) for row in git.entries("ls-files", "-stz"))]
    index = {name: Entry(mode, blob if stage == "0" else "unmerged") for name, _, mode, blob, stage in rows}
    moved, staged = (
        [change.name for change in found if listing.get(change.name) not in (*change.known, change.wanted)]
        for listing in (head, index)
    )
    skipped = {name for name, tag, *_ in rows if tag == "S"}
    sparse = [change.name for change in found if change.name in skipped and not os.path.lexists(change.path)]
    return moved if commit else [], set(staged), sparse


def _conversions(git: Git, found: Sequence[Change]) -> tuple[set[str], set[str]]:
    """The paths whose attributes have git write them with CRLF, and those that it changes in some other way."""
    others = ("filter", "ident", "working-tree-encoding")
    fields = git.feed("check-attr", "text", "eol", *others, paths=(change.name for change in found))
    values = dict(zip(zip(fields[::3], fields[1::3], strict=True), fields[2::3], strict=True))
    return (
        {one.name for one in found if values[one.name, "eol"] == "crlf" and values[one.name, "text"] != "unset"},
        {name for (name, key), value in values.items() if key in others and value not in ("unspecified", "unset")},
    )


def _refuse(**paths: list[str]) -> None:
    """If there are any, under the names of their obstacles."""
    if paths := {kind: names for kind, names in paths.items() if names}:
        causes = (
            f"{counted(len(names), 'path')} {_OBSTACLES[kind].cause}, first {printable(names[0])}"
            for kind, names in paths.items()
        )
        remedies = dict.fromkeys(_OBSTACLES[kind].remedy for kind in paths)
        details: dict[str, Any] = {kind: list(map(printable, names[:SHOWN])) for kind, names in paths.items()}
        message = f"Nothing was applied. The work touches {' and '.join(causes)}. {' '.join(remedies)}"
        raise Conflict("apply_conflict", message, retry=Retry.WAIT_FOR_USER, **details)


def _plan(
    plan: Plan, change: Change, repo: ShadowRepo, contents: dict[str, bytes], tops: Collection[str], *, crlf: bool
) -> bool:
    """Add the steps for one path. False if the person has changed it. `crlf` is for a file with no lines to go by."""
    path, wanted = change.path, change.wanted
    folder = repo.base.source
    for part in change.name.split("/")[:-1]:
        if (above := plan.look(folder := f"{folder}/{part}")) and above.kind is not Kind.FOLDER:
            return wanted is None and above.kind is Kind.FILE
    node = plan.look(path)
    if node and node.kind not in (Kind.FILE, Kind.LINK):
        return wanted is None and node.kind is Kind.FOLDER
    data = b"" if node is None else plan.read(path) if node.target is None else os.fsencode(node.target)

    def holds(entry: Entry | None, content: bytes) -> bool:
        if entry is None or node is None:
            return entry is None and node is None
        blob = hashlib.new(repo.algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()
        return (entry.mode == LINK, entry.blob) == (node.kind is Kind.LINK, blob)

    entries = (*change.known, wanted)
    # Git may have given the file other line endings than its blob has. It keeps them.
    converted = not any(holds(entry, data) for entry in entries)
    if converted and not any(holds(entry, data.replace(b"\r\n", b"\n")) for entry in entries):
        return False
    if node and (wanted is None or node.kind is Kind.LINK or wanted.mode == LINK):
        if wanted and holds(wanted, data):
            return True
        plan.put(path, None)
    if wanted is None:
        if node:
            _prune(plan, os.path.dirname(path), tops)
    elif wanted.mode == LINK:
        plan.make_folder(os.path.dirname(path))
        plan.put(path, Node(Kind.LINK, 0o777, target=os.fsdecode(contents[wanted.blob])))
    else:
        content = contents[wanted.blob]
        if (converted or (crlf and b"\n" not in data)) and b"\0" not in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        if content != data or plan.look(path) is None:
            plan.write(path, content)
        if any(entry is None or entry.mode != wanted.mode for entry in change.known):
            _set_executable(plan, path, wanted.mode == EXECUTABLE)
    return True


def _set_executable(plan: Plan, path: str, executable: bool) -> None:
    node = plan.look(path)
    if node and bool(node.mode & 0o100) != executable:
        plan.write(path, plan.read(path))  # So that its content is in the store.
        node = plan.look(path) or node
        plan.put(path, node._replace(mode=node.mode | (node.mode & 0o444) >> 2 if executable else node.mode & ~0o111))


def _prune(plan: Plan, folder: str, tops: Collection[str]) -> None:
    while folder not in tops and plan.look(folder) and not plan.names_in(folder):
        plan.put(folder, None)
        folder = os.path.dirname(folder)
