"""What the journal needs from a file system beyond POSIX."""

import contextlib
import os
from collections.abc import Callable, Collection, Mapping
from typing import Protocol


class Disk(Protocol):
    def clone(self, source: int, destination: str) -> bool:
        """Make a new file that shares the source's blocks. False, with nothing made, where that cannot be done."""

    def copy_attributes(self, source: int, destination: int) -> None:
        """Carry extended attributes and access lists over to the file that will replace another."""

    def attributes(self, path: str) -> dict[str, bytes]:
        """The extended attributes that the person can set on what a path leads to."""

    def set_attributes(self, descriptor: int, wanted: Mapping[str, bytes]) -> None:
        """Make those exactly these, as far as the disk takes them."""

    def has_writer(self, descriptor: int) -> bool | None:
        """Whether any program has open for writing a file that was opened here to read. None if that cannot be told."""

    def is_evicted(self, status: os.stat_result) -> bool:
        """Whether its content is only in a cloud, so that reading it would download it."""

    def withheld(self, folder: str) -> int | None:
        """The permissions that a folder denies to what is made in it, if it decides that in place of the umask."""

    def flush(self, paths: Collection[str]) -> None:
        """Get these files and folders onto the disk."""


def flush_each(paths: Collection[str]) -> None:
    for_each_open(paths, os.fsync)


def for_each_open(paths: Collection[str], work: Callable[[int], None]) -> None:
    for path in paths:
        # A later step may have removed or closed off the path, and some network file systems cannot sync a folder.
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                work(descriptor)
            finally:
                os.close(descriptor)
