"""Finding a file's other names. A write through one changes them all, and the system cannot list them."""

import contextlib
import os
from collections.abc import Callable, Sequence

from deskhand.sandbox.saving import Inode, inode_of
from deskhand.workspace import descriptors


def leads_to(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.lstat(path), status)
    except OSError:
        return False


class HardLinks:
    """The workspaces are searched at most once while nothing moves, and only if such a file is written."""

    def __init__(self, roots: Sequence[str], covers: Callable[[str], bool], meanwhile: Callable[[], None]) -> None:
        self._roots, self._covers, self._meanwhile = roots, covers, meanwhile
        self._names: dict[Inode, set[str]] = {}
        self._is_complete = False

    def linked(self, status: os.stat_result, *paths: str) -> None:
        self._names.setdefault(inode_of(status), set()).update(paths)

    def renamed(self, status: os.stat_result, source: str, destination: str | None) -> None:
        if (names := self._names.get(inode_of(status))) is not None:
            names.discard(source)
            names.update([destination] if destination else ())
            if not names:
                del self._names[inode_of(status)]

    def known(self, status: os.stat_result) -> set[str]:
        return self._names.get(inode_of(status), set())

    def names(self, status: os.stat_result, known: Sequence[str]) -> list[str]:
        noted = self.known(status)
        found = {path for path in noted if leads_to(path, status)}
        if len(found | set(known)) < status.st_nlink and not (self._is_complete and found == noted):
            self._search()
            found = self.known(status)
        return sorted(found | set(known))

    def _search(self) -> None:
        self._names, self._is_complete = {}, True
        for root in self._roots:
            with contextlib.suppress(OSError):
                for folder, entries in descriptors.walk(root, lambda _: None):
                    self._meanwhile()
                    entries[:] = [entry for entry in entries if self._covers(f"{folder}/{entry.name}")]
                    for entry in entries:
                        with contextlib.suppress(OSError):
                            if entry.is_file(follow_symlinks=False) and (status := entry.stat()).st_nlink > 1:
                                self.linked(status, f"{folder}/{entry.name}")
