"""Judging by content what a sandboxed run left at guarded paths. It finds what the person has not vouched for."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Mapping

from deskhand.base.errors import ToolError
from deskhand.journal.ingest import GuardedWrite
from deskhand.journal.steps import Kind, Node, same
from deskhand.journal.store import Store
from deskhand.sandbox.guards import git_config
from deskhand.sandbox.guards.checkouts import pointed_to, read
from deskhand.sandbox.guards.names import POINTERS, GuardedNames, in_git_folder, is_git_config
from deskhand.workspace import descriptors

Unvouched = dict[str, Node | git_config.Sifted | None]
"""Each path, with what is to be there instead: the person's own version, its harmless part, or nothing."""


def among(
    written: Iterable[GuardedWrite],
    names: GuardedNames,
    store: Store,
    vouched: Callable[[Mapping[str, bytes]], set[str]],
) -> Unvouched:
    """What the person has changed since the run wrote it is theirs."""
    unvouched: Unvouched = {}
    folders: list[str] = []
    contents: dict[str, bytes] = {}
    for one in written:
        path, original = one.path, one.original if one.original and one.original.restorable else None
        try:
            if (top := names.top(path)) is None or (status := descriptors.status(path)) is None:
                continue
            now = Node.of(path, status)
            if now.kind is Kind.FOLDER:
                folders += [] if original or in_git_folder(top) else [path]
                continue
            if one.left and not same(now._replace(mode=one.left.mode), one.left):
                continue
            content = read(path) if now.kind is Kind.FILE else None
        except (OSError, ToolError):
            unvouched[path] = original
            continue
        old = store.read(original.digest) if original and original.digest else None
        if content is None:
            unvouched |= {} if now.kind is Kind.LINK and same(now, original) else {path: original}
        elif path == top and is_git_config(top):
            sifted = git_config.sift(content, old or b"", os.path.dirname(path), names.in_workspace)
            unvouched |= {} if sifted.kept == content else {path: sifted}
        elif path == top and in_git_folder(top) and os.path.basename(top) in POINTERS:
            unvouched |= {} if content == old or _leads_to_a_guarded_folder(path) else {path: original}
        elif in_git_folder(top) and path.endswith(".sample"):
            continue
        elif original is None or content != old or now.mode & ~original.mode & 0o111:
            unvouched[path] = original
            contents |= {path: content} if content != old else {}
    for path in vouched(contents) if contents else ():
        del unvouched[path]
    return _with_emptied(unvouched, folders)


def _with_emptied(unvouched: Unvouched, new_folders: list[str]) -> Unvouched:
    for folder in sorted(new_folders, reverse=True):
        with contextlib.suppress(OSError):
            inside = {f"{folder}/{name}" for name in descriptors.names_in(folder)}
            if inside and all(path in unvouched and unvouched[path] is None for path in inside):
                unvouched = {path: instead for path, instead in unvouched.items() if path not in inside} | {
                    folder: None
                }
    return unvouched


def _leads_to_a_guarded_folder(pointer: str) -> bool:
    """A worktree's or submodule's pointer is fine if the config that it leads to is watched by these same rules."""
    leads_to = pointed_to(pointer) or ""
    is_watched = re.search(r"\.git(/modules/.+|/worktrees/[^/]+)?$", leads_to) and os.path.isdir(leads_to)
    return bool(is_watched) and not pointer.endswith(".git/commondir")
