import contextlib
import ctypes
import fcntl
import os
import struct
import sys
from collections.abc import Collection

from deskhand.host.disk import flush_each

FICLONE = 0x40049409
OWNER, GROUP, MASK, OTHERS = 0x01, 0x04, 0x10, 0x20
MANY = 64


class LinuxDisk:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)

    def clone(self, source: int, destination: str) -> bool:
        copy = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            fcntl.ioctl(copy, FICLONE, source)
        except OSError:
            os.unlink(destination)
            return False
        finally:
            os.close(copy)
        return True

    def copy_attributes(self, source: int, destination: int) -> None:
        if sys.platform == "linux":  # For the type checker: these functions exist nowhere else.
            with contextlib.suppress(OSError):
                for name in os.listxattr(source):  # Access lists are among them.
                    with contextlib.suppress(OSError):
                        os.setxattr(destination, name, os.getxattr(source, name))

    def withheld(self, folder: str) -> int | None:
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                # A version, then for each entry its kind, its permissions and whom it is for.
                entries = struct.iter_unpack("<HHI", os.getxattr(folder, "system.posix_acl_default")[4:])
                given: dict[int, int] = {kind: permissions for kind, permissions, _ in entries}
                return 0o777 & ~(given[OWNER] << 6 | given.get(MASK, given[GROUP]) << 3 | given[OTHERS])
        return None

    def flush(self, paths: Collection[str]) -> None:
        if len(paths) < MANY:
            flush_each(paths)
            return
        # One sync of each file system costs far less than thousands of syncs of files.
        synced = set()
        for folder in {os.path.dirname(path) for path in paths}:
            with contextlib.suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                if (device := os.fstat(descriptor).st_dev) not in synced:
                    synced.add(device)
                    self._libc.syncfs(descriptor)
                os.close(descriptor)
