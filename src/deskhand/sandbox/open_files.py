"""The files that a recorded command has open for writing.

Writes through a descriptor are not stopped. What the command left in a file is taken when its last writer closes it, so
that whatever changes there afterwards is someone else's edit.
"""

import contextlib
import fcntl
import os
import time

from deskhand.host.disk import Disk
from deskhand.host.interception import O_PATH, Interceptor, alias
from deskhand.journal.write_log import LogWriter
from deskhand.sandbox.entries import Entries, Entry, OpenFile, leave_file
from deskhand.sandbox.saving import Inode, inode_of

# A file that another program has open too may be changed by either. Held no longer than this, it was by the command.
BRIEF_SECONDS = 0.5
PAUSES = (0, 0.0002, 0.002, 0.02, 0.1)


class OpenFiles:
    def __init__(self, entries: Entries, log: LogWriter, interceptor: Interceptor, disk: Disk) -> None:
        self._entries, self._log, self._interceptor, self._disk = entries, log, interceptor, disk
        self._by_inode: dict[Inode, OpenFile] = {}
        self._by_key: dict[int, OpenFile] = {}

    def is_open(self, status: os.stat_result) -> bool:
        return inode_of(status) in self._by_inode

    def has_outside_writer(self, source: str, status: os.stat_result) -> bool:
        return not self.is_open(status) and bool(self._has_writer(source))

    def opened(self, descriptor: int, entries: list[Entry], *, shared: bool = False) -> None:
        status = os.fstat(descriptor)
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE in (os.O_WRONLY, os.O_RDWR):
            (file := self._track(alias(descriptor), status)).writers += 1
            file.shared_since = time.monotonic() if shared else file.shared_since
        for entry in entries:
            if not self.join(entry, status):
                self._entries.log_result(entry, alias(descriptor), status)

    def track_if_open(self, path: str, status: os.stat_result) -> None:
        """For a file that was opened outside the workspaces, and has come into one."""
        if self._has_writer(path):
            self._track(path, status).writers += 1

    def _track(self, source: str, status: os.stat_result) -> OpenFile:
        if (file := self._by_inode.get(inode := inode_of(status))) is None:
            handle = os.open(source, O_PATH)
            self._watch(file := OpenFile(handle, inode))
            self._by_inode[inode] = file
        return file

    def _watch(self, file: OpenFile) -> None:
        file.key = self._interceptor.watch_close(file.handle)
        if file.key is not None:
            self._by_key[file.key] = file

    def join(self, entry: Entry, status: os.stat_result) -> bool:
        """Leave a step open for as long as its file is. False if that is not open."""
        if (file := self._by_inode.get(inode_of(status))) is None:
            return False
        if entry.file is not file:
            leave_file(entry)
            entry.file = file
            file.entries.append(entry)
        self._log.add(("inode", entry.position, status.st_ino))
        return True

    def closed(self, key: int) -> None:
        file = self._by_key.pop(key)
        file.key, file.writers = None, file.writers - 1
        if file.writers > 0:
            self._watch(file)
        elif not file.shared_since and any(entry.existed for entry in file.entries) and self._stays_open(file):
            # One more writer than the command had. Which of them has closed it cannot be told.
            file.shared_since, file.writers = -1, 1
            self._watch(file)
        # A second close may have come before that.
        if file.writers <= 0 or self._has_writer(alias(file.handle)) is False:
            self._log_result(file)
        else:
            file.in_doubt = True

    def _stays_open(self, file: OpenFile) -> bool:
        """The kernel tells of a close a moment before it stops counting that writer."""
        for pause in PAUSES:
            time.sleep(pause) if pause else None
            if not self._has_writer(alias(file.handle)):
                return False
        return True

    def recheck(self) -> None:
        """Call now and then, for the closes of which no event came or too few."""
        for file in [file for file in self._by_inode.values() if file.key is None or file.in_doubt]:
            file.in_doubt = False
            if self._has_writer(alias(file.handle)) is False:
                self._log_result(file)

    def still_open(self) -> list[tuple[int, int]]:
        """A new handle of each file that the command goes on writing, with how many writers it has."""
        files = (file for file in self._by_inode.values() if self._has_writer(alias(file.handle)) is not False)
        return [(os.dup(file.handle), max(file.writers, 1)) for file in files]

    def take_over(self, handle: int, writers: int, entries: list[Entry]) -> None:
        """For one that an earlier recorder saw opened. It may have been closed since, unseen."""
        file = self._track(alias(handle), status := os.fstat(handle))
        file.writers, file.in_doubt = writers, True
        for entry in entries:
            self.join(entry, status)

    def close_all(self) -> None:
        for file in list(self._by_inode.values()):
            self._log_result(file)

    def _has_writer(self, source: str) -> bool | None:
        with contextlib.suppress(OSError), open(source, "rb", 0) as file:
            return self._disk.has_writer(file.fileno())
        return None

    def _log_result(self, file: OpenFile) -> None:
        status = os.fstat(file.handle)
        for entry in file.entries:
            entry.file = None
            if file.shared_since and time.monotonic() - file.shared_since > BRIEF_SECONDS:
                self._log.add(("shared", entry.position))
            self._entries.log_result(entry, alias(file.handle), status)
        if file.key is not None:
            self._interceptor.unwatch(file.key)
            del self._by_key[file.key]
        del self._by_inode[file.inode]
        os.close(file.handle)
