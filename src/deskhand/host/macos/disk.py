import contextlib
import ctypes
import functools
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any

from deskhand.base import durability
from deskhand.host.disk import for_each_open

AT_FDCWD = -2
CLONE_NOOWNERCOPY = 2
COPYFILE_ACL, COPYFILE_XATTR = 1, 4
SF_DATALESS = 0x40000000
# The system sets these by itself, and lets no one remove them.
SYSTEMS_OWN = (b"com.apple.provenance", b"com.apple.macl", b"com.apple.lastuseddate#PS")


def _sized(read: Callable[[Any, ctypes.c_size_t], int]) -> bytes:
    """For the calls that say how much room they need when they are given none."""
    if (size := read(None, ctypes.c_size_t(0))) <= 0:
        return b""
    size = read(buffer := ctypes.create_string_buffer(size), ctypes.c_size_t(size))
    return buffer.raw[: max(size, 0)]


class MacDisk:
    def __init__(self, system: Any = None) -> None:
        self._system = system or ctypes.CDLL("/usr/lib/libSystem.B.dylib", use_errno=True)

    def clone(self, source: int, destination: str) -> bool:
        if self._system.fclonefileat(source, AT_FDCWD, os.fsencode(destination), CLONE_NOOWNERCOPY) != 0:
            return False
        os.chmod(destination, 0o600)  # A clone starts with its source's mode.
        return True

    def copy_attributes(self, source: int, destination: int) -> None:
        self._system.fcopyfile(source, destination, None, COPYFILE_ACL | COPYFILE_XATTR)

    def attributes(self, path: str) -> dict[str, bytes]:
        encoded = os.fsencode(path)
        names = _sized(lambda buffer, size: self._system.listxattr(encoded, buffer, size, 0)).split(b"\0")
        return {
            os.fsdecode(name): _sized(functools.partial(self._read_attribute, encoded, name))
            for name in names
            if name and name not in SYSTEMS_OWN
        }

    def _read_attribute(self, path: bytes, name: bytes, buffer: Any, size: ctypes.c_size_t) -> int:
        return int(self._system.getxattr(path, name, buffer, size, 0, 0))

    def set_attributes(self, descriptor: int, wanted: Mapping[str, bytes]) -> None:
        names = _sized(lambda buffer, size: self._system.flistxattr(descriptor, buffer, size, 0)).split(b"\0")
        for name in names:
            if name and name not in SYSTEMS_OWN and os.fsdecode(name) not in wanted:
                self._system.fremovexattr(descriptor, name, 0)
        for key, value in wanted.items():
            self._system.fsetxattr(descriptor, os.fsencode(key), value, ctypes.c_size_t(len(value)), 0, 0)

    def has_writer(self, descriptor: int) -> bool | None:
        """macOS does not say how a file is open, so any other process that has it counts."""
        import psutil

        status = os.fstat(descriptor)
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError, SystemError):  # psutil raises the last now and then.
                files = process.open_files() if process.pid != os.getpid() else ()
                if any(os.path.exists(file.path) and os.path.samestat(os.stat(file.path), status) for file in files):
                    return True
        return False

    def is_evicted(self, status: os.stat_result) -> bool:
        return bool(getattr(status, "st_flags", 0) & SF_DATALESS)

    def withheld(self, folder: str) -> int | None:
        return None  # Here an inherited access list stands beside the mode, and does not change it.

    def flush(self, paths: Collection[str]) -> None:
        """Emptying a drive's cache takes milliseconds, so it is done once, after each file has been sent there."""
        drives: dict[int, int] = {}

        def send(descriptor: int) -> None:
            os.fsync(descriptor)
            if (drive := os.fstat(descriptor).st_dev) not in drives:
                drives[drive] = os.dup(descriptor)

        for_each_open(paths, send)
        for descriptor in drives.values():
            with contextlib.suppress(OSError):
                durability.sync(descriptor)
            os.close(descriptor)
