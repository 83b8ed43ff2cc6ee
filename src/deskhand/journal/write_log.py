"""The write-ahead log by which a command's recorder tells the journal what it does.

Each recorder has a folder. It holds the log, in segments named for where they start, and the old content that is too
large to go in the log or was kept by a hard link. The log is JSON lines. A step is named by its position.

    ["put", position, path, before, content, metadata_only]   A path is about to change.
    ["open", position, path]                                  It is about to change again, and is now at this path.
    ["inode", position, inode]                                That file stays open for writing.
    ["after", position, node, inode, in_place, content]       What is there now. `node` is "same" if it is untouched.
    ["drop", position]                                        The step came to nothing.
    ["move", position, source, destination]
    ["if", path, inode, records]                              These follow if the log ends here and the inode is there.
    ["guarded", path, position or node]                       It wrote something that is run later.
    ["missed", what]
    ["end"]

`content` is null, `["data", base 64]` or `["file", name]`.
"""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterator
from typing import Any

from deskhand.host.disk import flush_each
from deskhand.journal.steps import encode

Record = list[Any]
# One run has at most this many recorders at a time. Each has positions of its own.
LANES = 16
SEGMENT_BYTES = 4 * 1024 * 1024
NAME_BYTES = 255


def link_name(position: int, path: str) -> str | None:
    """A name for a hard link that says what it was, if there is one.

    A file system commits a link no later than the unlink that follows it. So with such a name a deletion survives a
    loss of power, though the log was not flushed.
    """
    name = f"{position}{path.replace('/', '|')}"
    return name if "|" not in path and len(os.fsencode(name)) <= NAME_BYTES else None


def linked_files(folder: str) -> Iterator[tuple[int, str, str]]:
    """The position, the path and the name of each such link."""
    for name in os.listdir(folder):
        position, is_link, path = name.partition("|")
        if is_link:
            yield int(position), "/" + path.replace("|", "/"), name


class LogWriter:
    """It makes its folder when it first has something to write. Most commands write nothing."""

    def __init__(self, folder: str) -> None:
        self._folder, self._lock, self._file = folder, -1, -1
        self._unwritten = bytearray()
        self._start = self._size = 0
        self._names_are_durable = False

    @property
    def is_begun(self) -> bool:
        return self._lock >= 0

    def path_for(self, name: str) -> str:
        if not self.is_begun:
            os.mkdir(self._folder, 0o700)
            self._lock = os.open(self._folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        return f"{self._folder}/{name}"

    def added_a_file(self) -> None:
        self._names_are_durable = False

    def add(self, *record: Any) -> None:
        self._unwritten += encode(record).encode() + b"\n"

    def flush(self, *, durable: bool = False) -> None:
        """What does not fit on the disk stays, and is written by a later call."""
        if self._unwritten and self._file < 0:
            self._file = os.open(self.path_for(f"log-{self._start}"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            self._names_are_durable = False
        while self._unwritten:
            self._size += (written := os.write(self._file, self._unwritten))
            del self._unwritten[:written]
        if self._file >= 0 and (durable or self._size > SEGMENT_BYTES):
            getattr(os, "fdatasync", os.fsync)(self._file)
            if not self._names_are_durable:
                flush_each([self._folder, os.path.dirname(self._folder)])
                self._names_are_durable = True
        if self._size > SEGMENT_BYTES:
            os.close(self._file)
            self._file, self._start, self._size = -1, self._start + self._size, 0

    def close(self) -> None:
        if self.is_begun:
            self.add("end")
            with contextlib.suppress(OSError):  # The journal then looks at the disk, as after a crash.
                self.flush()
            os.close(self._lock)


def read(folder: str, segment: int, offset: int) -> tuple[list[tuple[Record, int]], bool]:
    """A segment's records from an offset on, each with the offset after it; and whether the next segment has begun."""
    try:
        with open(f"{folder}/log-{segment}", "rb") as file:
            file.seek(offset)
            lines = file.read().split(b"\n")[:-1]
    except FileNotFoundError:
        return [], False
    records = []
    with contextlib.suppress(ValueError):  # A loss of power can tear the end.
        for line in lines:
            records.append((json.loads(line.decode()), offset := offset + len(line) + 1))
    return records, offset > 0 and os.path.exists(f"{folder}/log-{segment + offset}")


def wait_for_writer(folder: str, seconds: float) -> None:
    """After the daemon has crashed, a recorder still ends its command and finishes its log."""
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                return fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            time.sleep(0.01)
    finally:
        os.close(descriptor)
