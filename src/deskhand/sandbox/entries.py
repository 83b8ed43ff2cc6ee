"""A recorder's open steps: one for each path that the command has changed, amended as it changes it again.

So a file's old content is saved once however often it is written, and a temporary file leaves no step at all. A step is
amended only while the disk still holds what the command left. If someone else has been there since, a new one begins.
"""

import contextlib
import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from deskhand.host.disk import Disk
from deskhand.journal.steps import Kind, encode_attributes
from deskhand.journal.write_log import LANES, LogWriter
from deskhand.sandbox.saving import INLINE_BYTES, Content, Inode, Saver, inode_of
from deskhand.workspace.index import has_reliable_times
from deskhand.workspace.tree import PathTree

T = TypeVar("T")
Fields = tuple[Any, ...]
"""Those of a `Node`, as plain values for the log."""
KINDS = {mode: Kind.of(mode).value for mode in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO)}
"""What the journal keeps. A socket or a device holds nothing."""


def is_kept(status: os.stat_result) -> bool:
    return status.st_mode & 0o170000 in KINDS


def signature(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return status.st_ino, status.st_mode
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns


@dataclass(eq=False, slots=True)
class OpenFile:
    """A file that the command has open for writing."""

    handle: int
    inode: Inode
    key: int | None = None
    writers: int = 0
    in_doubt: bool = False
    shared_since: float = 0
    """Since when a program outside the command has had it open for writing too."""
    entries: list["Entry"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Entry:
    position: int
    existed: bool
    saved: bool
    """What was there can be brought back: it was nothing, or its content is kept."""
    first_inode: int = 0
    untouched_at: int = 0
    """The ctime that it had, if any write would have changed that."""
    left: tuple[int, ...] = ()
    """The signature of what the command left there."""
    file: OpenFile | None = None
    fixed: bool = False
    """It was moved, or a step in it is for something that it did not make. Its removal is then a step of its own."""
    wants_content: bool = False


class Entries:
    def __init__(self, log: LogWriter, saver: Saver, disk: Disk, epoch: int, lane: int) -> None:
        self._log, self._saver, self._disk, self._epoch, self._lane = log, saver, disk, epoch, lane
        self._tree: PathTree[Entry] = PathTree()
        self._position = 0
        self._announced: list[tuple[str, Entry, Entry | None, Content | None]] = []

    def next_position(self) -> int:
        now = self._epoch + time.monotonic_ns()
        self._position = max(now - now % LANES + self._lane % LANES, self._position + LANES)
        return self._position

    def current(self, path: str, status: os.stat_result) -> Entry | None:
        entry = self._tree.get(path)
        if entry and (entry.file.inode == inode_of(status) if entry.file else entry.left == signature(status)):
            return entry
        return None

    def node(self, source: str, status: os.stat_result, *, attributes: bool, handle: int = -1) -> Fields:
        """`source` leads to it. For a link it is the link's own path, unless there is a handle."""
        kind, mode, owner = (
            KINDS.get(status.st_mode & 0o170000),
            status.st_mode & 0o7777,
            (status.st_uid, status.st_gid),
        )
        if kind == Kind.LINK:
            target = os.readlink("", dir_fd=handle) if handle >= 0 else os.readlink(source)
            return kind, mode, 0, 0, None, target, owner, None, None
        values = encode_attributes(self._disk.attributes(source)) if attributes else None
        if kind != Kind.FILE:
            return kind, mode, 0, 0, None, None, owner, None, values
        shared = status.st_ino if status.st_nlink > 1 else None
        return kind, mode, status.st_size, status.st_mtime_ns, None, None, owner, shared, values

    def perform(self, act: Callable[[], T]) -> T:
        """Make the stopped call, once what was announced is in the log."""
        self._log.flush(durable=self._saver.needs_flush)
        result = act()
        self._announced.clear()
        return result

    def withdraw_unperformed(self) -> None:
        """The call has failed, so each step that it announced is as it was."""
        while self._announced:
            path, entry, replaced, content = self._announced.pop()
            if entry is not replaced:
                self._log.add(("drop", entry.position))
                self._saver.discard(content)
                self._tree.make(path).value = replaced
            elif entry.file:
                self._log.add(("inode", entry.position, entry.file.inode[1]))
            else:
                with contextlib.suppress(OSError):
                    self.log_result(entry, path, os.lstat(path))

    def keep_announced(self) -> None:
        """For steps that tell of what has happened already."""
        self._announced.clear()

    def begin(
        self,
        path: str,
        before: Fields | None = None,
        status: os.stat_result | None = None,
        content: Content | None = None,
        position: int = 0,
    ) -> Entry:
        metadata_only = before is not None and before[0] == Kind.FILE and content is None
        entry = Entry(position or self.next_position(), before is not None, saved=not metadata_only)
        if status:
            entry.first_inode, entry.untouched_at = status.st_ino, status.st_ctime_ns * has_reliable_times(status)
            entry.wants_content = content is not None
        place = self._tree.make(path)
        self._announced.append((path, entry, place.value, content))
        place.value = entry
        self._log.add(("put", entry.position, path, before, content, metadata_only))
        if before:
            _fix_above(place)
        return entry

    def reopen(self, path: str, entry: Entry) -> Entry:
        self._announced.append((path, entry, entry, None))
        self._log.add(("open", entry.position, path))
        return entry

    def log_result(self, entry: Entry, source: str, status: os.stat_result, handle: int = -1) -> None:
        """Log what the command has left there."""
        entry.left = signature(status)
        in_place = entry.existed and status.st_ino == entry.first_inode
        if in_place and status.st_ctime_ns == entry.untouched_at:
            self._log.add(("after", entry.position, "same", status.st_ino, in_place, None))
            return
        content = None
        # The journal reads new content a moment later, by when the person may have edited a file that they have open.
        if entry.wants_content and stat.S_ISREG(status.st_mode) and status.st_size <= INLINE_BYTES:
            entry.wants_content = False
            with contextlib.suppress(OSError):
                content = self._saver.read(source, status)
        node = self.node(source, status, attributes=entry.existed, handle=handle)
        self._log.add(("after", entry.position, node, status.st_ino, in_place, content))

    def outcome_of_removal(self, entry: Entry) -> tuple[object, ...]:
        return ("after", entry.position, None, 0, False, None) if entry.existed else ("drop", entry.position)

    def removed(self, path: str, entry: Entry | None) -> None:
        if entry:
            self._log.add(self.outcome_of_removal(entry))
            leave_file(entry)
        self._tree.remove(path)

    def moved(self, position: int, source: str, destination: str) -> None:
        self._log.add(("move", position, source, destination))
        _fix_above(self._tree.make(source))
        _fix_above(place := self._tree.move(source, destination))
        if place.value:
            place.value.fixed = True


def leave_file(entry: Entry) -> None:
    if entry.file:
        entry.file.entries.remove(entry)
        entry.file = None


def _fix_above(place: PathTree[Entry]) -> None:
    while place.parent:
        if (place := place.parent).value:
            place.value.fixed = True
