"""Which paths in the workspaces are guarded, judged by name."""

import os
from collections.abc import Sequence

from deskhand.base.paths import within
from deskhand.workspace import protected
from deskhand.workspace.protected import folded

CONFIGS, POINTERS = ("config", "config.worktree"), ("commondir", ".git")


def in_git_folder(top: str) -> bool:
    return ".git/" in top or top.endswith("/.git")


def is_git_config(top: str) -> bool:
    return in_git_folder(top) and os.path.basename(top) in CONFIGS


def holds_hooks(top: str) -> bool:
    return os.path.basename(top) in ("hooks", ".husky", ".githooks")


class GuardedNames:
    def __init__(self, workspaces: Sequence[str], fixed: Sequence[str], linked: Sequence[str]) -> None:
        """`fixed` are folded places, each with a closing slash. `linked` are where the person's guarded links lead."""
        self._workspaces, self._linked = sorted(workspaces, key=len), linked
        keys = tuple(folded(workspace).rstrip("/") + "/" for workspace in workspaces)
        self._fixed = tuple(
            place for place in fixed if place.startswith(keys) or any(key.startswith(place) for key in keys)
        )

    def is_plain(self, path: str) -> bool:
        """A quick test, which clears nearly every path."""
        return not (self._fixed or self._linked or protected.may_run_later(path))

    def _split(self, path: str) -> tuple[str, str]:
        for workspace in self._workspaces:
            if within(path, workspace) and workspace != "/":
                return workspace, path[len(workspace) :]
        return "", path

    def in_workspace(self, path: str) -> bool:
        return any(within(path, workspace) for workspace in self._workspaces)

    def is_fixed(self, path: str) -> bool:
        """Whether it is guarded by where it is, as `~/.config/autostart` is."""
        return (folded(path) + "/").startswith(self._fixed)

    def holds_fixed(self, path: str) -> bool:
        key = folded(path) + "/"
        return any(place.startswith(key) for place in self._fixed)

    def top(self, path: str) -> str | None:
        """The file or folder whose name makes this path a guarded one."""
        workspace, inside = self._split(path)
        if depth := protected.run_later_depth(inside):
            top = workspace + "/".join(inside.split("/")[: depth + 1])
            return None if self._is_rebuildable(os.path.dirname(top)) else top
        return next((place for place in self._linked if within(path, place)), None)

    def _is_rebuildable(self, folder: str) -> bool:
        """Packages come with editor settings of their own, which nothing runs there."""
        above, inside = self._split(folder)
        for name in inside.split("/")[1:]:
            if protected.is_rebuildable(above, name):
                return True
            above += "/" + name
        return False

    def may_shift(self, source: str, destination: str) -> bool:
        """Whether moving a folder can make a guarded path of something in it."""
        if ".git/" in folded(destination) + "/" or self.top(destination):
            return True
        if any(within(place, destination) for place in self._linked):
            return True
        return self._is_rebuildable(source) and not self._is_rebuildable(destination)
