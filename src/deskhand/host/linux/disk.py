import contextlib
import ctypes
import fcntl
import os
import signal
import struct
import sys
from collections.abc import Collection, Mapping

from deskhand.host.disk import flush_each

FICLONE = 0x40049409
OWNER, GROUP, MASK, OTHERS = 0x01, 0x04, 0x10, 0x20
MANY = 64
F_SETSIG, F_SETLEASE = 10, 1024
OWN_ATTRIBUTES = ("user.", "system.posix_acl_")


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

    def attributes(self, path: str) -> dict[str, bytes]:
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                return {name: os.getxattr(path, name) for name in os.listxattr(path) if name.startswith(OWN_ATTRIBUTES)}
        return {}

    def set_attributes(self, descriptor: int, wanted: Mapping[str, bytes]) -> None:
        if sys.platform == "linux":
            for name in self.attributes(f"/proc/self/fd/{descriptor}").keys() - wanted.keys():
                with contextlib.suppress(OSError):
                    os.removexattr(descriptor, name)
            # An access list goes last, since it may take away the right to set the others.
            for name in sorted(wanted, reverse=True):
                with contextlib.suppress(OSError):
                    os.setxattr(descriptor, name, wanted[name])

    def has_writer(self, descriptor: int) -> bool | None:
        """The kernel gives a read lease only on a file that has no writer, mapped ones included."""
        try:
            fcntl.fcntl(descriptor, F_SETSIG, signal.SIGURG)  # If a writer comes this instant. SIGIO would end us.
            fcntl.fcntl(descriptor, F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return True if isinstance(error, BlockingIOError) else None
        return False

    def is_evicted(self, status: os.stat_result) -> bool:
        return False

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
