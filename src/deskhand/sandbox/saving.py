"""How a recorder keeps a file's content before a command destroys it."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Callable
from typing import Any

from deskhand.host.disk import Disk
from deskhand.host.interception import Again
from deskhand.journal import write_log
from deskhand.journal.copying import copy_content
from deskhand.journal.write_log import LogWriter
from deskhand.workspace.descriptors import reading

INLINE_BYTES = 128 * 1024
# Other commands' writes do not wait for a larger copy.
SLOW_BYTES = 8 * 1024 * 1024
# A slow copy leaves the disk this much, so that the command and the journal can still write.
RESERVE_BYTES = 32 * 1024 * 1024

Content = tuple[str, Any]
"""The content itself, or the name of a file that holds it. See the write log."""
NOT_KEPT: Content = ("file", "")
Inode = tuple[int, int]


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


class Turn:
    """Recorders take turns, one call each. Or two commands could work together to destroy a file that neither saved."""

    def __init__(self, folder: str) -> None:
        self._folder, self._descriptor, self._held = folder, -1, False

    def take(self) -> None:
        if self._descriptor < 0:
            self._descriptor = os.open(self._folder, os.O_RDONLY)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        self._held = True

    def release(self) -> None:
        if self._held:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            self._held = False

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)


class Saver:
    def __init__(self, log: LogWriter, disk: Disk, turn: Turn, meanwhile: Callable[[], None]) -> None:
        self._log, self._disk, self._turn, self._meanwhile = log, disk, turn, meanwhile
        self._copies = 0
        self._prepared: dict[Inode, Content] = {}
        """Slow copies made for the call in hand, which has started again."""
        self._linked: dict[Inode, list[str]] = {}
        """The hard links made to files that have other names, through which they could still be written."""
        self._just_linked: list[tuple[Inode, str]] = []
        self.needs_flush = False
        """The log must reach the disk before the call goes on."""

    def call_ended(self) -> None:
        self._prepared.clear()
        self._just_linked.clear()
        self.needs_flush = False

    def copy(self, source: str, status: os.stat_result) -> Content:
        """For a file that is about to be written."""
        self.needs_flush |= status.st_size > 0
        if status.st_size <= INLINE_BYTES:
            return self.read(source, status)
        if inode_of(status) in self._prepared:
            return self._prepared[inode_of(status)]
        self._copies += 1
        if slow := status.st_size > SLOW_BYTES:
            self._turn.release()
        self._copy_to(self._log.path_for(name := f"copy-{self._copies}"), source, status)
        if not slow:
            return "file", name
        self._prepared[inode_of(status)] = "file", name
        raise Again

    def read(self, source: str, status: os.stat_result) -> Content:
        if not status.st_size:
            return "data", b""
        with reading(source, status) as descriptor:
            return "data", os.read(descriptor, status.st_size)

    def _copy_to(self, path: str, source: str, status: os.stat_result) -> None:
        try:
            with reading(source, status) as original:
                if not (cloned := self._disk.clone(original, path)) and status.st_size > SLOW_BYTES:
                    space = os.statvfs(os.path.dirname(path))
                    if space.f_bavail * space.f_frsize < status.st_blocks * 512 + RESERVE_BYTES:
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as copy:
                    if not cloned:
                        copy_content(original, copy.fileno(), self._meanwhile)
                    os.fsync(copy.fileno())
        except OSError:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
            raise
        self._log.added_a_file()

    def link(self, position: int, path: str, source: str, status: os.stat_result) -> Content:
        """For a file that is about to lose a name. On the store's own disk this copies nothing."""
        if not status.st_size or (status.st_nlink > 1 and not os.access(source, os.R_OK)):
            return self.copy(source, status)
        telling = write_log.link_name(position, path)
        held = self._log.path_for(name := telling or f"link-{position}")
        try:
            os.link(path, held, follow_symlinks=False)
        except OSError:  # Another disk, one with no hard links, or someone else's file.
            return self.copy(source, status)
        if not os.path.samestat(os.lstat(held), status):
            os.unlink(held)
            raise Again
        if not telling:
            self.needs_flush = True
            self._log.added_a_file()
        if status.st_nlink > 1:
            self._linked.setdefault(inode_of(status), []).append(held)
        else:
            self._just_linked.append((inode_of(status), held))
        return "file", name

    def expect_other_names(self) -> None:
        """What this call linked was moved away and not deleted, so it can still be written."""
        for inode, held in self._just_linked:
            self._linked.setdefault(inode, []).append(held)

    def discard(self, content: Content | None) -> None:
        if content and content[0] == "file" and content[1] and content not in self._prepared.values():
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._log.path_for(content[1]))

    def holds(self, status: os.stat_result) -> bool:
        return inode_of(status) in self._linked

    def part_from(self, source: str, status: os.stat_result) -> bool:
        """Swap copies in for the links to a file that is about to be written through another name."""
        held = [path for path in self._linked.pop(inode_of(status), ()) if os.path.lexists(path)]
        try:
            for path in held:
                self._copy_to(draft := self._log.path_for("draft"), source, status)
                os.rename(draft, path)
                self.needs_flush = True
        except OSError:
            self._linked[inode_of(status)] = held
            raise
        return bool(held)
