"""The thread behind a stopped call: its memory, its identity, and what a path means to it.

Every lookup starts from the thread's own root, folder or descriptor, so its mounts bind the interceptor too. The kernel
is never left to follow an ordinary link, which it would do from this process's root.
"""

import contextlib
import ctypes
import errno
import os
import stat
import sys
from collections.abc import Iterator

from deskhand.host.interception import Target, alias
from deskhand.host.linux import kernel
from deskhand.host.linux.kernel import O_PATH
from deskhand.host.linux.mounts import Aliases

AT_FDCWD = -100
NO_XDEV, NO_SYMLINKS, BENEATH, IN_ROOT = 0x01, 0x04, 0x08, 0x10
PAGE, PATH_MAX, MAX_LINKS, ATTRIBUTE_LIMIT = 4096, 4096, 40, 65536
NOWHERE = "/proc/nowhere"
"""Stands for a folder that only the caller can see, and so is in no workspace."""
PROC_MAGIC = 0x9FA0

_ENCODING = sys.getfilesystemencoding()
# Looking a path up is most of what a stopped call costs, so what can be is made ready once.
_BUFFER = ctypes.create_string_buffer(ATTRIBUTE_LIMIT)
_HERE, _THERE = (ctypes.c_size_t * 2)(ctypes.addressof(_BUFFER), 0), (ctypes.c_size_t * 2)()
_read_memory, _openat2 = kernel.libc["process_vm_readv"], kernel.libc["syscall"]
_read_memory.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_ulong, ctypes.c_void_p, ctypes.c_ulong, ctypes.c_ulong)
_openat2.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_long)
_TO_FOLDER, _TO_ENTRY = kernel.how_to_open(os.O_DIRECTORY, NO_SYMLINKS), kernel.how_to_open(os.O_NOFOLLOW, NO_XDEV)


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def _is_on_procfs(handle: int) -> bool:
    kernel.checked(kernel.libc.fstatfs(handle, about := (ctypes.c_long * 16)()))
    return bool(about[0] == PROC_MAGIC)


class Caller:
    __slots__ = ("_aliases", "_by_root", "_fixed_root", "_known_status", "met_a_mount", "opened", "thread")

    def __init__(self, thread: int, root: int = -1, aliases: Aliases | None = None, *, by_root: bool = False) -> None:
        """`root` is a handle on its root folder, where that cannot change. `aliases` is for one that can mount."""
        self._aliases, self._by_root = aliases, by_root
        self.thread, self._fixed_root, self._known_status = thread, root, b""
        self.opened: list[int] = []
        self.met_a_mount = False
        """A name that `entry` looked up has something mounted on it."""

    def close(self) -> None:
        for descriptor in self.opened:
            os.close(descriptor)

    def read(self, address: int, size: int) -> bytes:
        _THERE[0] = address
        _HERE[1] = _THERE[1] = size
        if (count := _read_memory(self.thread, _HERE, 1, _THERE, 1, 0)) < size:
            raise failure(ctypes.get_errno() if count < 0 else errno.EFAULT)
        return _BUFFER[:size]  # type: ignore[return-value]

    def text(self, address: int) -> str:
        data = b""
        while len(data) < PATH_MAX:
            data += self.read(start := address + len(data), min(PAGE - start % PAGE, 256))
            if 0 <= (end := data.find(0)) < PATH_MAX:
                return data[:end].decode(_ENCODING, "surrogateescape")
        raise failure(errno.ENAMETOOLONG)

    def field(self, name: bytes) -> list[bytes]:
        """A line of its status."""
        if not (status := self._known_status):
            self.opened.append(descriptor := os.open(f"/proc/{self.thread}/status", os.O_RDONLY))
            status = self._known_status = os.read(descriptor, 16384)
        start = status.index(b"\n" + name + b":") + len(name) + 2
        return status[start : status.index(b"\n", start)].split()

    def has_signal(self) -> bool:
        """Whether a signal is sure to be delivered to this very thread once its call returns."""
        own, shared, blocked = (int(self.field(name)[0], 16) for name in (b"SigPnd", b"ShdPnd", b"SigBlk"))
        return bool((own | (shared if self.field(b"Tgid") == self.field(b"Pid") else 0)) & ~blocked)

    @contextlib.contextmanager
    def impersonated(self) -> Iterator[None]:
        """For root, whose command may have become another user."""
        user, group, groups = int(self.field(b"Uid")[3]), int(self.field(b"Gid")[3]), os.getgroups()
        if (user, group) == (0, os.getegid()):
            yield
            return
        os.setgroups(list(map(int, self.field(b"Groups"))))
        kernel.libc.setfsgid(group)
        kernel.libc.setfsuid(user)
        try:
            yield
        finally:
            kernel.libc.setfsuid(0)
            kernel.libc.setfsgid(os.getegid())
            os.setgroups(groups)

    def _keep(self, descriptor: int) -> int:
        self.opened.append(descriptor)
        return descriptor

    def _root(self) -> int:
        return self._fixed_root if self._fixed_root >= 0 else self._keep(os.open(f"/proc/{self.thread}/root", O_PATH))

    def _descriptor(self, number: int) -> int:
        name = "cwd" if number == AT_FDCWD else f"fd/{number}"
        try:
            return self._keep(os.open(f"/proc/{self.thread}/{name}", O_PATH))
        except FileNotFoundError:
            raise failure(errno.EBADF) from None
        except PermissionError:  # A program that guards its memory, as gpg-agent does, closes that folder.
            return self._keep(os.open(alias(self.copy_of(number)), O_PATH))

    def copy_of(self, number: int) -> int:
        process = self._keep(kernel.syscall(kernel.PIDFD_OPEN, int(self.field(b"Tgid")[0]), 0))
        return self._keep(kernel.syscall(kernel.PIDFD_GETFD, process, number, 0))

    def of_descriptor(self, number: int) -> Target:
        return self._of_handle(self._descriptor(number))

    def _of_handle(self, handle: int) -> Target:
        target = Target(os.readlink(alias(handle)))
        target.handle, target.status = handle, os.fstat(handle)
        return target

    def entry(self, base: int, text: str) -> Target:
        """The last name itself, even if it is a link or is missing."""
        if not text:
            raise failure(errno.ENOENT)
        return self._entry(self._root() if text[0] == "/" else self._descriptor(base), text)

    def _entry(self, start: int, text: str) -> Target:
        if not self._by_root:
            return self._look_up(start, text)
        with self.impersonated():
            return self._look_up(start, text)

    def _path_of(self, folder: int) -> str:
        try:
            return os.readlink(f"/proc/self/fd/{folder}")
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
        above, status = self._keep(os.open("..", os.O_RDONLY, dir_fd=folder)), os.fstat(folder)
        for name in os.listdir(above):
            if os.path.samestat(os.lstat(name, dir_fd=above), status):
                return f"{self._path_of(above)}/{name}"
        raise failure(errno.ENOENT)

    def _look_up(self, start: int, text: str) -> Target:
        above, _, name = text.rstrip("/").rpartition("/")
        folder = self._folder(start, above.lstrip("/")) if above else start
        place = self._path_of(folder)
        if self._aliases:
            place = self._aliases.real_path(self.thread, folder, place) or NOWHERE
        target = Target(f"/{name}" if place == "/" else f"{place}/{name}", folder, name or ".")
        handle = _openat2(kernel.OPENAT2, folder, target.name.encode(_ENCODING, "surrogateescape"), _TO_ENTRY, 24)
        if handle < 0:
            if (code := ctypes.get_errno()) == errno.ENOENT:
                return target
            if code != errno.EXDEV:
                raise failure(code)
            self.met_a_mount, handle = True, os.open(target.name, O_PATH | os.O_NOFOLLOW, dir_fd=folder)
        self.opened.append(handle)
        target.handle, target.status = handle, os.fstat(handle)
        return target

    def resolve(self, base: int, text: str, *, follow: bool = True) -> Target:
        """What a path leads to. If that is missing, where it would be made."""
        if not text:
            raise failure(errno.ENOENT)
        start = self._root() if text[0] == "/" else self._descriptor(base)
        for _ in range(MAX_LINKS):
            if text.rpartition("/")[2] in ("", ".", ".."):
                return self._of_handle(self._folder(start, text.lstrip("/")))
            target = self._entry(start, text)
            if not (follow and target.status and stat.S_ISLNK(target.status.st_mode)):
                return target
            if isinstance(leads_to := self._link(target.folder, target.name, target.handle), int):
                return self._of_handle(leads_to)
            start, text = self._root() if leads_to[0] == "/" else target.folder, leads_to
        raise failure(errno.ELOOP)

    def resolve_within(self, base: int, text: str, limits: int, *, follow: bool) -> Target:
        """As `openat2` would with these limits."""
        if not limits & (NO_SYMLINKS | BENEATH | IN_ROOT):
            return self.resolve(base, text, follow=follow)
        # Under these no link can lead out, so the kernel may follow them.
        if text.startswith("/") and not limits & (BENEATH | IN_ROOT):
            start, limits = self._root(), limits | IN_ROOT
        else:
            start = self._descriptor(base)
        with contextlib.suppress(FileNotFoundError):
            return self._of_handle(self._keep(kernel.open_handle(start, text, 0 if follow else os.O_NOFOLLOW, limits)))
        above, slash, name = text.rpartition("/")
        return self._entry(self._keep(kernel.open_handle(start, above + slash or ".", os.O_DIRECTORY, limits)), name)

    def _folder(self, start: int, path: str) -> int:
        if not path:
            return start
        if ".." not in path:
            if (
                folder := _openat2(kernel.OPENAT2, start, path.encode(_ENCODING, "surrogateescape"), _TO_FOLDER, 24)
            ) >= 0:
                self.opened.append(folder)
                return int(folder)
            if (code := ctypes.get_errno()) != errno.ELOOP:
                raise failure(code)
        return self._walk(start, path)

    def _walk(self, folder: int, path: str) -> int:
        root, names, links = self._root(), [".", *reversed(path.split("/"))], 0
        while names:
            if not (name := names.pop()) or (name == ".." and os.path.sameopenfile(folder, root)):
                continue
            handle = self._keep(os.open(name, O_PATH | os.O_NOFOLLOW, dir_fd=folder))
            if not stat.S_ISLNK(os.fstat(handle).st_mode):
                folder = handle
            elif (links := links + 1) > MAX_LINKS:
                raise failure(errno.ELOOP)
            elif isinstance(leads_to := self._link(folder, name, handle), int):
                folder = leads_to
            else:
                folder = root if leads_to[0] == "/" else folder
                names += reversed(leads_to.split("/"))
        return folder

    def _link(self, folder: int, name: str, handle: int) -> str | int:
        """A link's text, or a handle where it is one of /proc's, which lead straight to an open file."""
        if not _is_on_procfs(handle):
            return os.readlink("", dir_fd=handle)
        if name in ("self", "thread-self"):
            process, thread = (self.field(key)[-1].decode() for key in (b"NStgid", b"NSpid"))
            return process if name == "self" else f"{process}/task/{thread}"
        if name in ("mounts", "net"):
            return f"self/{name}"
        return self._keep(os.open(name, O_PATH, dir_fd=folder))
