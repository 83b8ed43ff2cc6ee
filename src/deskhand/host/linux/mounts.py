"""What a folder is called out here, when a caller has reached it through a mount of its own."""

import ctypes
import os
import re

from deskhand.base.paths import within
from deskhand.host.linux import kernel

AT_EMPTY_PATH, MOUNT_ID = 0x1000, 0x1000


def mount_of(handle: int) -> int:
    kernel.checked(kernel.libc.statx(handle, b"", AT_EMPTY_PATH, MOUNT_ID, about := (ctypes.c_uint64 * 32)()))
    return int(about[18])


def _table(process: int | str) -> dict[int, tuple[bytes, str, str]]:
    """Each mount's disk, the folder of that disk which it shows, and where it shows it."""

    def unescaped(field: bytes) -> str:
        return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), field))

    with open(f"/proc/{process}/mountinfo", "rb") as table:
        rows = (line.split(b" ") for line in table)
        return {int(row[0]): (row[2], unescaped(row[3]), unescaped(row[4])) for row in rows}


def _moved(path: str, old: str, new: str) -> str:
    return (new.rstrip("/") + path[len(old.rstrip("/")) :]).rstrip("/") or "/"


class Aliases:
    def __init__(self) -> None:
        self._own: dict[int, tuple[bytes, str, str]] = {}

    def real_path(self, thread: int, folder: int, path: str) -> str:
        """Empty if it has no name out here."""
        self._own = self._own or _table("self")
        if (mount := mount_of(folder)) in self._own:
            return path
        status, candidates = os.fstat(folder), [path]
        if _is_at(path, status):
            return path
        if (theirs := _table(thread).get(mount)) and within(path, theirs[2]):
            on_disk = _moved(path, theirs[2], theirs[1])
            candidates = [
                _moved(on_disk, top, at)
                for disk, top, at in self._own.values()
                if disk == theirs[0] and within(on_disk, top)
            ]
        return next((candidate for candidate in candidates if _is_at(candidate, status)), "")


def _is_at(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), status)
    except OSError:
        return False
