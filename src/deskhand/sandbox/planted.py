"""What a sandboxed command made that would be run later, outside the sandbox.

A mount can protect only what exists, so what a command creates is found afterwards and taken out. A clone can bring
such files honestly, which is why they are kept in the journal and offered to the person.
"""

import os
import re

from deskhand.base.errors import ToolError
from deskhand.base.paths import within
from deskhand.sandbox.rules import Findings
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


def find(before: Findings, after: Findings) -> dict[str, bytes | None]:
    """Each planted path, with the harmless part of its content to leave in its place, or None to remove it."""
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
