import ctypes
import os
from collections.abc import Collection
from typing import Any

from deskhand.host.disk import flush_each

AT_FDCWD = -2
CLONE_NOOWNERCOPY = 2
COPYFILE_ACL, COPYFILE_XATTR = 1, 4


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

    def withheld(self, folder: str) -> int | None:
        return None  # Here an inherited access list stands beside the mode, and does not change it.

    def flush(self, paths: Collection[str]) -> None:
        flush_each(paths)
