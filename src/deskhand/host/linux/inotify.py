"""inotify, thinly."""

import os
import struct
from collections.abc import Iterator

from deskhand.host.linux import kernel

MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
OVERFLOW, IGNORED, ONE_SHOT = 0x4000, 0x8000, -0x80000000
_EVENT = struct.Struct("iIII")
CHUNK = 65536


class Inotify:
    def __init__(self) -> None:
        self.descriptor = kernel.checked(kernel.libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def add(self, handle: int, mask: int) -> int:
        return kernel.checked(kernel.libc.inotify_add_watch(self.descriptor, b"/proc/self/fd/%d" % handle, mask))

    def remove(self, watch: int) -> None:
        kernel.libc.inotify_rm_watch(self.descriptor, watch)

    def events(self) -> Iterator[tuple[int, int, bytes]]:
        """All that have happened: each one's watch, kind and name."""
        while True:
            try:
                data, offset = os.read(self.descriptor, CHUNK), 0
            except BlockingIOError:
                return
            while offset < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + length
                yield watch, mask, data[offset - length : offset].rstrip(b"\0")
            if len(data) < CHUNK // 2:
                return

    def close(self) -> None:
        os.close(self.descriptor)
