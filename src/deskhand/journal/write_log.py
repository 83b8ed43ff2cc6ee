"""The write-ahead log by which a command's recorder tells the journal what it does.

Each recorder has a folder. It holds the log, in segments named for where they start, and the old content that is too
large to go in the log or was kept by a hard link. The log is a series of frames, each a length, a CRC-32 and
a marshalled list of records; JSON would cost a fifth of a recorded write. A step is named by its position.

    ["put", position, path, before, content, metadata_only]   A path is about to change.
    ["open", position, path]                                  It is about to change again, and is now at this path.
    ["inode", position, inode]                                That file stays open for writing.
    ["after", position, node, inode, in_place, content]       What is there now. `node` is "same" if it is untouched.
    ["shared", position]                                      Someone else may have written it meanwhile.
    ["drop", position]                                        The step came to nothing.
    ["move", position, source, destination]
    ["if", path, inode, records]                              These follow if the log ends here and the inode is there.
    ["guarded", path, position or node]                       It wrote something that is run later.
    ["original", path, position or null]                      There, that step has saved what the person had.
    ["withheld", path, settings]                              These were kept out of a repository's config.
    ["missed", what]
    ["end"]

`content` is null, `["data", bytes]` or `["file", name]`. With an empty name it was not kept.
"""

import contextlib
import fcntl
import marshal
import os
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from deskhand.host.disk import flush_each

Record = Sequence[Any]
_HEADER, MARSHAL_VERSION = struct.Struct("<II"), 4
_sync = getattr(os, "fdatasync", os.fsync)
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
        self._records: list[Record] = []
        self.add = self._records.append
        self._unwritten = b""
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

    def flush(self, *, durable: bool = False) -> None:
        """What does not fit on the disk stays, and is written by a later call."""
        if self._records:
            frame = marshal.dumps(self._records, MARSHAL_VERSION)
            self._unwritten += _HEADER.pack(len(frame), zlib.crc32(frame)) + frame
            self._records.clear()
        if self._unwritten and self._file < 0:
            self._file = os.open(self.path_for(f"log-{self._start}"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            self._names_are_durable = False
        while self._unwritten:
            self._size += (written := os.write(self._file, self._unwritten))
            self._unwritten = self._unwritten[written:]
        if self._file >= 0 and (durable or self._size > SEGMENT_BYTES):
            _sync(self._file)
            if not self._names_are_durable:
                flush_each([self._folder, os.path.dirname(self._folder)])
                self._names_are_durable = True
        if self._size > SEGMENT_BYTES:
            os.close(self._file)
            self._file, self._start, self._size = -1, self._start + self._size, 0

    def close(self) -> None:
        if self.is_begun or self._records:
            self.add(("end",))
            with contextlib.suppress(OSError):  # The journal then looks at the disk, as after a crash.
                self.flush()
        if self.is_begun:
            os.close(self._lock)


def read(folder: str, segment: int, offset: int) -> tuple[list[tuple[list[Record], int]], bool]:
    """A segment's frames from an offset on, each with the offset after it; and whether the next segment has begun."""
    try:
        with open(f"{folder}/log-{segment}", "rb") as file:
            file.seek(offset)
            data, at, frames = memoryview(file.read()), 0, []
    except FileNotFoundError:
        return [], False
    while (start := at + _HEADER.size) < len(data):
        length, checksum = _HEADER.unpack_from(data, at)
        # The end may be half written, or torn by a loss of power.
        if not length or len(frame := data[start : start + length]) < length or zlib.crc32(frame) != checksum:
            break
        at = start + length
        frames.append((marshal.loads(frame), offset + at))
    return frames, offset + at > 0 and os.path.exists(f"{folder}/log-{segment + offset + at}")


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
