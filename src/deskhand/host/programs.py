"""Finding the programs that Deskhand itself uses."""

import os
import shutil
from collections.abc import Callable, Iterable

from deskhand.base.paths import within

Finder = Callable[[str], str | None]

# An app started from the Dock or a launcher has a PATH without these.
_USUAL = ("/opt/homebrew/bin", "/usr/local/bin")


def find(name: str, workspaces: Iterable[str]) -> str | None:
    """A program on PATH, never one in a workspace: an agent could have put it there."""
    untrusted = list(workspaces)
    for folder in (*os.get_exec_path(), *_USUAL):
        found = shutil.which(name, path=folder) if folder.startswith("/") else None
        if found and not (lies_in(folder, untrusted) or lies_in(found, untrusted)):
            return found
    return None


def lies_in(path: str, workspaces: Iterable[str]) -> bool:
    real = os.path.realpath(path)
    return any(within(real, workspace) for workspace in workspaces)
