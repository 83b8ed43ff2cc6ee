import contextlib
import ctypes
import os
import select

from deskhand.host.linux import inotify, kernel
from deskhand.host.linux.inotify import ATTRIB, CLOSE_WRITE, CREATE, DELETE, MODIFY, MOVED_FROM, MOVED_TO

MASK = MODIFY | ATTRIB | CLOSE_WRITE | MOVED_FROM | MOVED_TO | CREATE | DELETE
# File systems that only this kernel changes: ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs.
LOCAL = (0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E, 0x01021994, 0x794C7630)
# The limit on watches is shared with the person's editor and sync client.
SHARE_OF_WATCHES = 8


class InotifyEvents:
    def __init__(self, root: str) -> None:
        with open("/proc/sys/fs/inotify/max_user_watches") as setting:
            self._limit = int(setting.read()) // SHARE_OF_WATCHES
        self._root, self._identity = root, _identity(root)
        self._inotify: inotify.Inotify | None = inotify.Inotify()
        self._folders: dict[int, str] = {}
        self._mounts = os.open("/proc/self/mountinfo", os.O_RDONLY)
        self._mounts_changed = select.poll()
        self._mounts_changed.register(self._mounts, select.POLLPRI)

    def watch(self, folder: str, descriptor: int) -> None:
        if self._inotify:
            with contextlib.suppress(OSError):
                kernel.checked(kernel.libc.fstatfs(descriptor, about := (ctypes.c_ulong * 16)()))
                if about[0] & 0xFFFFFFFF in LOCAL and len(self._folders) < self._limit:
                    self._folders[self._inotify.add(descriptor, MASK)] = folder
                    return
            self._give_up()

    def drain(self) -> set[str] | None:
        if self._inotify is None:
            return None
        paths, lost = set(), bool(self._mounts_changed.poll(0))
        for watch, mask, name in self._inotify.events():
            folder = self._folders.pop(watch, None) if mask & inotify.IGNORED else self._folders.get(watch)
            if mask & inotify.OVERFLOW or (folder == self._root and not name):
                lost = True
            elif folder and name:
                paths.add(f"{folder.rstrip('/')}/{os.fsdecode(name)}")
        before, self._identity = self._identity, _identity(self._root)
        return None if lost or before != self._identity else paths

    def _give_up(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify, self._folders = None, {}

    def close(self) -> None:
        self._give_up()
        os.close(self._mounts)


def _identity(path: str) -> tuple[int, int] | None:
    """No event says that a folder above the root was moved."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
