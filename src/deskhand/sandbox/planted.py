"""What a sandboxed command made that would be run later, outside the sandbox.

A clone can bring such files honestly. So a command may make them, and they are then taken out, kept in the journal and
offered to the person.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Sequence

from deskhand.base.errors import ToolError
from deskhand.base.paths import within
from deskhand.journal.steps import Kind, Node, Put, Step, same
from deskhand.sandbox.guards import GuardedNames
from deskhand.sandbox.survey import Findings
from deskhand.workspace import descriptors

# Settings that name no program and include no other file. Anything else in a new repository's config goes.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol"
    r"|quotepath|sparsecheckout(cone)?)|user\.(name|email)|remote\.(url|pushurl|fetch|push|tagopt|promisor"
    r"|partialclonefilter|mirror)|branch\.(remote|merge|rebase|description)|submodule\.(url|active|branch)"
    r"|init\.defaultbranch|extensions\.(objectformat|refstorage)|(commit|tag)\.gpgsign|pull\.(rebase|ff)|push\.default"
    r"|gc\.auto|advice\.\w+|lfs\.repositoryformatversion"
)
_SECTION = re.compile(rb'\s*\[([A-Za-z]+)(?: "[^"\\\0\r]*")?\]\s*')
_SETTING = re.compile(rb"\s*([A-Za-z]+)\s*=([^\\\0\r]*)\s*")
SMALL = 1024 * 1024

Planted = dict[str, bytes | None]
"""Each path, with the harmless part of its content to leave in its place, or None to remove it."""


def among_written(written: Iterable[tuple[str, Node | None]], names: GuardedNames) -> Planted:
    """Given what a recorder saw a command leave at guarded paths. What the person has changed since is theirs."""
    files: Planted = {}
    folders = []
    for path, left in written:
        try:
            if (top := names.top(path)) is None or (status := descriptors.status(path)) is None:
                continue
            now = Node.of(path, status)
            if left and now.kind is not Kind.FOLDER and not same(now._replace(mode=left.mode), left):
                continue
            is_gits = top.endswith("/.git") or "/.git/" in top
            if now.kind is Kind.FOLDER:
                folders += [] if is_gits else [path]
            elif now.kind is Kind.FILE and is_gits and path == top and not path.endswith("/hooks"):
                files |= _judge(path)
            elif not (is_gits and now.kind is Kind.FILE and path.endswith(".sample")):
                files[path] = None
        except (OSError, ToolError):
            files[path] = None
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            inside = [f"{folder}/{name}" for name in descriptors.names_in(folder)]
            if all(path in files for path in inside):
                files = {path: left for path, left in files.items() if path not in inside} | {folder: None}
    return files


def deleted(steps: Sequence[Step], names: GuardedNames) -> list[Put]:
    """The deletions of guarded paths whose project is still there, to be taken back. A hook or a rule protects too."""
    removals = [step for step in steps if isinstance(step, Put) and step.before and step.after is None]
    gone, found = {step.path for step in removals}, []
    for step in removals:
        if (top := names.top(step.path)) and not top.endswith("/.git"):
            holder = os.path.dirname(top)
            found += [step] if holder not in gone and os.path.isdir(holder) and not os.path.lexists(step.path) else []
    return found


def find(before: Findings, after: Findings) -> Planted:
    """By comparing two surveys, where there is no recorder."""
    inodes = {(os.path.basename(path), inode) for path, (inode, target) in before.guarded.items() if target is None}
    planted: dict[str, bytes | None] = {}
    for path, (inode, target) in after.guarded.items():
        if path in before.guarded and before.guarded[path][1] == target:
            continue
        if target is None and (os.path.basename(path), inode) in inodes:
            continue  # It was there before, in a folder that has been moved.
        try:
            planted |= {path: None} if target is not None else _judge(path)
        except (OSError, ToolError):
            planted[path] = None
    return planted


def _judge(path: str) -> dict[str, bytes | None]:
    folder, name = os.path.split(path)
    if name == "hooks" and "/.git/" in path:
        return {f"{path}/{hook}": None for hook in descriptors.names_in(path) if not hook.endswith(".sample")}
    if name not in ("config", "config.worktree", "commondir", ".git"):
        return {path: None}
    with descriptors.open_file(path) as file:
        content = file.read(SMALL)
    if name in ("commondir", ".git"):
        # A worktree's or submodule's pointer is fine if it leads to a folder whose config these same rules watch.
        leads_to = os.path.realpath(
            os.path.join(folder, os.fsdecode(content.removeprefix(b"gitdir: ").rstrip(b"\r\n")))
        )
        watched = re.search(r"/\.git(/modules/.+|/worktrees/[^/]+)?$", leads_to) and os.path.isdir(leads_to)
        return {} if watched and not path.endswith("/.git/commondir") else {path: None}
    harmless = _harmless_config(content, folder)
    return {} if harmless == content and len(content) < SMALL else {path: harmless}


def _harmless_config(content: bytes, folder: str) -> bytes:
    kept, section = [], b""
    for line in content.splitlines(keepends=True):
        if header := _SECTION.fullmatch(line):
            section = header[1]
            kept.append(line)
        elif setting := _SETTING.fullmatch(line):
            key = (section + b"." + setting[1]).decode().lower()
            if _HARMLESS.fullmatch(key) or (key == "core.worktree" and _is_submodules_folder(folder, setting[2])):
                kept.append(line)
    return b"".join(kept)


def _is_submodules_folder(git_folder: str, worktree: bytes) -> bool:
    top, is_submodule, _ = git_folder.partition("/.git/modules/")
    leads_to = os.path.realpath(os.path.join(git_folder, os.fsdecode(worktree.strip())))
    plain = re.fullmatch(rb'[^"#;]+', worktree) and "/.git/" not in leads_to + "/"
    return bool(is_submodule and plain and within(leads_to, top))
