"""Keeping a recorded command from hidden files by their names, at each open.

A mount hides only the file that was there when the command began. The person may save it anew, or make another.
"""

import errno
import os
import stat
from collections.abc import Callable

from deskhand.host.interception import Target
from deskhand.sandbox.entries import Entries
from deskhand.workspace import descriptors
from deskhand.workspace.hidden import Hidden


class Hiding:
    def __init__(self, hidden: Hidden, entries: Entries, covers: Callable[[str], bool]) -> None:
        self._hidden, self._entries, self._covers = hidden, entries, covers

    def _conceals(self, path: str, status: os.stat_result) -> bool:
        """What the command made itself is no secret from it."""
        if not (self._covers(path) and self._hidden.holds(path)):
            return False
        return (entry := self._entries.current(path, status)) is None or entry.existed

    def require_visible(self, target: Target) -> None:
        if target.status and self._conceals(target.path.removesuffix(" (deleted)"), target.status):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    def require_movable(self, source: Target, destination: str) -> None:
        """A folder's move must not take a file out from under its rule."""
        assert source.status
        for folder, entries in descriptors.walk(source.path) if stat.S_ISDIR(source.status.st_mode) else ():
            for path in (f"{folder}/{entry.name}" for entry in entries):
                is_exposed = self._hidden.holds(path) and not self._hidden.holds(destination + path[len(source.path) :])
                if is_exposed and self._conceals(path, os.lstat(path)):
                    raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
