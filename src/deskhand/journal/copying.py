"""Copying a file's content without filling in its holes: a disk image can be mostly hole."""

import errno
import os
from collections.abc import Callable

CHUNK = 1024 * 1024


def copy_content(source: int, destination: int, between_chunks: Callable[[], None] = lambda: None) -> int:
    """Gives the size. The destination must be empty."""
    size, offset = os.fstat(source).st_size, 0
    while offset < size:
        try:
            offset = os.lseek(source, offset, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:  # Only a hole is left.
                break
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
        if not (chunk := os.pread(source, min(CHUNK, max(size - offset, 0)), offset)):
            break
        offset += os.pwrite(destination, chunk, offset)
        between_chunks()
    os.ftruncate(destination, size)
    return size
