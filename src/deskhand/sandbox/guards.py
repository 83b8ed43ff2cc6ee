"""Judging a sandboxed command's writes to what is run later outside the sandbox, by name, as it makes them.

What the person has there cannot be changed. The command may make something new there, as a clone does, and may delete
what is there, as it must to remove a project. The quarantine sees to both afterwards.
"""

import errno
import os
from collections.abc import Sequence

from deskhand.base.paths import within
from deskhand.workspace import protected
from deskhand.workspace.protected import folded

O_PATH = getattr(os, "O_PATH", os.O_RDONLY)


def refusal() -> OSError:
    return OSError(errno.EROFS, os.strerror(errno.EROFS))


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
        if "/.git/" in folded(destination) + "/" or self.top(destination):
            return True
        if any(within(place, destination) for place in self._linked):
            return True
        return self._is_rebuildable(source) and not self._is_rebuildable(destination)


class Guards:
    """One command's standing under those names."""

    def __init__(self, names: GuardedNames) -> None:
        self.names = names
        self._own: dict[tuple[int, int], int] = {}
        """A handle on each top that it made, so that the inode's number cannot pass to a file of the person's."""
        self._deleted: set[str] = set()

    def _is_own(self, top: str) -> bool | None:
        """None if nothing is there."""
        try:
            status = os.lstat(top)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return (status.st_dev, status.st_ino) in self._own

    def require_writable(self, path: str) -> bool:
        """Gives whether the path is a guarded one."""
        if self.names.is_plain(path):
            return False
        if self.names.is_fixed(path):
            raise refusal()
        if (top := self.names.top(path)) is None:
            return False
        if (own := self._is_own(top)) is False or (own is None and top in self._deleted):
            raise refusal()
        return True

    def require_replaceable(self, path: str) -> bool:
        """For either end of a move, and a new link: these can change what the paths below mean."""
        if self.names.is_plain(path):
            return False
        if self.names.holds_fixed(path):
            raise refusal()
        return self.require_writable(path)

    def require_removable(self, path: str) -> bool:
        """Gives whether it is a top of the person's, to be passed to `removed`."""
        if self.names.is_plain(path):
            return False
        if self.names.is_fixed(path):
            raise refusal()
        return self.names.top(path) == path and not self._is_own(path)

    def removed(self, path: str, *, was_persons_top: bool, is_folder: bool) -> None:
        if is_folder and self._deleted:  # With their project gone, a new one may take its place.
            self._deleted = {top for top in self._deleted if not within(top, path)}
        if was_persons_top and not path.endswith("/.git"):
            self._deleted.add(path)

    def made(self, path: str) -> None:
        if self.names.top(path) == path:
            for key in [key for key, handle in self._own.items() if not os.fstat(handle).st_nlink]:
                os.close(self._own.pop(key))
            status = os.fstat(handle := os.open(path, O_PATH | os.O_NOFOLLOW))
            if self._own.setdefault((status.st_dev, status.st_ino), handle) != handle:
                os.close(handle)
