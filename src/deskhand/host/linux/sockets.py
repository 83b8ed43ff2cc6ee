"""Keeping a sandboxed command from the Unix sockets that programs outside have opened in a workspace.

A mount hides only those that were there when it began. So each `connect` is stopped, and is made here if the socket is
one of the session's. From Linux 7.1, Landlock denies one whose address was changed after it was read.
"""

import errno
import os
import socket
import stat
import struct
from collections.abc import Iterator, Sequence

from deskhand.host.interception import alias
from deskhand.host.linux import kernel, requests
from deskhand.host.linux.caller import AT_FDCWD, Caller, failure
from deskhand.host.linux.syscalls import Abi

ADDRESS_LIMIT, FAMILY = 110, struct.pack("H", socket.AF_UNIX)
# From sock_diag(7).
BY_FAMILY, DUMP_REQUEST, SHOW_VFS, VFS, ALL_STATES = 20, 0x301, 2, 1, 0xFFFFFFFF
HEADER, ENTRY_BYTES = struct.Struct("IHHII"), 16


class SessionSockets:
    def __init__(self, table: int, direct: Sequence[str]) -> None:
        """`table` is a sock_diag socket from the session's network. In `direct`, every socket may be reached."""
        self._table, self._direct = table, tuple(place + "/" for place in direct)

    def close(self) -> None:
        os.close(self._table)

    def connect(self, caller: Caller, abi: Abi, arguments: bytes) -> bool:
        """Gives whether the call was made. If not, it is for the kernel to make."""
        number, address, length, *_ = requests.words(abi, arguments)
        try:
            if not len(FAMILY) < length <= ADDRESS_LIMIT or not (named := caller.read(address, length)).startswith(
                FAMILY
            ):
                return False
            target = caller.resolve(AT_FDCWD, os.fsdecode(named[len(FAMILY) :].partition(b"\0")[0]))
            if not (target.status and stat.S_ISSOCK(target.status.st_mode)) or target.path.startswith(self._direct):
                return False
            is_own = target.status.st_ino & 0xFFFFFFFF in set(self._inodes())
            copy = caller.copy_of(number)
        except OSError:
            return False
        if not is_own:
            raise failure(errno.ECONNREFUSED)
        was_blocking, way = os.get_blocking(copy), FAMILY + alias(target.handle).encode()
        os.set_blocking(copy, False)  # A listener that is busy must not hold up the command's other calls.
        try:
            kernel.checked(kernel.libc.connect(copy, way, len(way)))
        except BlockingIOError:
            if was_blocking:
                return False
            raise
        finally:
            os.set_blocking(copy, was_blocking)
        return True

    def _inodes(self) -> Iterator[int]:
        """Of the files to which the session's sockets are bound. Linux gives only the low 32 bits."""
        request = struct.pack("BBxxIII8x", socket.AF_UNIX, 0, ALL_STATES, 0, SHOW_VFS)
        os.write(self._table, HEADER.pack(HEADER.size + len(request), BY_FAMILY, DUMP_REQUEST, 0, 0) + request)
        while True:
            reply, at = os.read(self._table, 1 << 16), 0
            while at < len(reply):
                size, kind, *_ = HEADER.unpack_from(reply, at)
                if kind != BY_FAMILY:  # The end, with its error code.
                    if code := struct.unpack_from("i", reply, at + HEADER.size)[0]:
                        raise failure(-code)
                    return
                attribute, inode = struct.unpack_from("2xHI", reply, at + HEADER.size + ENTRY_BYTES)
                if attribute == VFS:
                    yield inode
                at += size
