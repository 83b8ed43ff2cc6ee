"""Finding what a run did to guarded paths. How depends on whether its writes are recorded."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from deskhand.base.errors import ToolError
from deskhand.journal.ingest import GuardedWrite
from deskhand.journal.projects import Scope
from deskhand.journal.recordings import Recording
from deskhand.journal.steps import Kind, Node, Put, same
from deskhand.journal.store import Store
from deskhand.sandbox.guards.names import holds_hooks, in_git_folder
from deskhand.sandbox.survey import Findings
from deskhand.workspace import descriptors
from deskhand.workspace.policy import PathPolicy

_USES_GIT = re.compile(r"(?<![\w.-])(git|gh)\s")
_INSTALLS_HOOKS = re.compile(
    r"(?<!\.)\b(husky|(pre-commit|pre_commit|lefthook) install|(npm|pnpm|yarn|bun) (i|install|ci|add|run prepare))\b"
)
_REMOVES = re.compile(r"\brm\s+-\w*[rR]")
# A guarded folder with more than this in it stays read-only when comparing.
FILE_LIMIT, BYTE_LIMIT = 1000, 16 * 1024 * 1024


@dataclass
class Found:
    certain: list[GuardedWrite] = field(default_factory=list)
    uncertain: list[GuardedWrite] = field(default_factory=list)


class Watching(Protocol):
    """All of it blocks."""

    def look(self, *, unattended: bool) -> Found:
        """`unattended` is for a job that is still running or was long-lived."""

    def among_persons(self) -> list[GuardedWrite]:
        """Only what it wrote into the person's own guarded files and folders. This is quick."""

    def deletions(self) -> list[Put]:
        """Once the run has ended."""

    def deleted_originals(self) -> list[GuardedWrite]:
        """The person's own files among those."""


def guard_rules(policy: PathPolicy, findings: Findings) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
    """The arguments of `GuardedNames`, which go to the recorder as JSON."""
    linked = [os.path.realpath(path) for path, (_, target) in findings.guarded.items() if target is not None]
    return policy.workspaces, policy.run_later.prefixes, linked


@dataclass
class ByRecording:
    recording: Recording

    def look(self, *, unattended: bool) -> Found:
        return Found(self.recording.guarded)

    def among_persons(self) -> list[GuardedWrite]:
        return [one for one in self.recording.guarded if one.among_persons]

    def deletions(self) -> list[Put]:
        steps = (one.step for one in self.recording.final_steps or ())
        return [step for step in steps if isinstance(step, Put) and step.before and step.after is None]

    def deleted_originals(self) -> list[GuardedWrite]:
        return self.recording.deleted_originals


class ByComparing:
    """With no recorder to tell git from other programs, the sandbox keeps guarded paths read-only. It lifts that for
    those that a command's text shows it to need, and a copy of each is kept here.
    """

    def __init__(self, scope: Scope, survey: Callable[[], Findings], before: Findings, store: Store) -> None:
        self._scope, self._survey, self._before, self._store = scope, survey, before, store
        self._lifted: dict[str, dict[str, Node]] = {}
        """For each top, what was under it, by the rest of its path."""

    def lift(self, commands: Sequence[str], touched_by_git: Callable[[Sequence[str]], set[str]]) -> Findings:
        """Gives the findings that still need a rule."""
        text, before = "\n".join(commands), self._before
        tops = [top for top, (_, target) in before.guarded.items() if target is None and self._scope.holds(top)]
        wanted = touched_by_git(tops) if _USES_GIT.search(text) else set()
        if _USES_GIT.search(text) or _INSTALLS_HOOKS.search(text):
            wanted |= {top for top in tops if in_git_folder(top) or holds_hooks(top)}
        if _REMOVES.search(text):
            named = Scope(self._scope.parts[0][1:], self._scope.parts[1])
            wanted |= set(filter(named.holds, tops))
        for top in wanted:
            with contextlib.suppress(OSError, ToolError):
                found = dict(_files(top))
                if len(found) <= FILE_LIMIT and sum(node.size for node in found.values()) <= BYTE_LIMIT:
                    self._lifted[top] = {path[len(top) :]: self._kept(path, node) for path, node in found.items()}
        if not self._lifted:
            return before
        guarded = {top: about for top, about in before.guarded.items() if top not in self._lifted}
        repositories = {folder for folder in before.repositories if f"{folder}/config" not in self._lifted}
        return replace(before, guarded=guarded, repositories=repositories)

    def _kept(self, path: str, node: Node) -> Node:
        if node.kind is not Kind.FILE:
            return node
        with descriptors.open_file(path) as file:
            return node._replace(digest=self._store.keep_file(file)[0])

    def look(self, *, unattended: bool) -> Found:
        found = Found(self.among_persons())
        for top, was_at in appeared(self._before, self._survey()).items():
            if was_at is None or was_at in self._lifted:
                is_certain = was_at or (not unattended and self._scope.holds(top))
                (found.certain if is_certain else found.uncertain).extend(
                    writes_in(top, self._lifted.get(was_at or ""))
                )
        return found

    def among_persons(self) -> list[GuardedWrite]:
        return [one for top, before in self._lifted.items() for one in writes_in(top, before)]

    def deletions(self) -> list[Put]:
        every = ((top + rest, node) for top, before in self._lifted.items() for rest, node in before.items())
        return [Put(path, node, None) for path, node in every if not os.path.lexists(path)]

    def deleted_originals(self) -> list[GuardedWrite]:
        return [GuardedWrite(step.path, None, step.before) for step in self.deletions()]


def appeared(before: Findings, after: Findings) -> dict[str, str | None]:
    """The guarded files and folders that are new. One in a folder that was moved comes with its old path."""
    gone = {
        (os.path.basename(top), inode): top
        for top, (inode, target) in before.guarded.items()
        if target is None and top not in after.guarded
    }
    return {
        top: gone.get((os.path.basename(top), inode)) if target is None else None
        for top, (inode, target) in after.guarded.items()
        if top not in before.guarded or before.guarded[top][1] != target
    }


def writes_in(top: str, before: dict[str, Node] | None = None) -> list[GuardedWrite]:
    try:
        found = [(path, node, (before or {}).get(path[len(top) :])) for path, node in _files(top)]
    except (OSError, ToolError):
        return [GuardedWrite(top, None)]
    return [GuardedWrite(path, node, old, before is not None) for path, node, old in found if not same(node, old)]


def _files(top: str) -> Iterator[tuple[str, Node]]:
    if (status := descriptors.status(top)) is None:
        return
    yield top, (node := Node.of(top, status))
    for folder, entries in descriptors.walk(top) if node.kind is Kind.FOLDER else ():
        for entry in entries:
            yield (path := f"{folder}/{entry.name}"), Node.of(path, entry.stat(follow_symlinks=False))
