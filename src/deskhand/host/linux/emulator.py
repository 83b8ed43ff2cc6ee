"""Making a stopped call in its caller's place, with the observer looking on.

The call is made on descriptors that were looked up once, so nothing that the caller does meanwhile can redirect it.
"""

import contextlib
import ctypes
import errno
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from deskhand.host.interception import Again, Observer, Target, alias
from deskhand.host.linux import kernel
from deskhand.host.linux.caller import AT_FDCWD, Caller, failure
from deskhand.host.linux.listener import Listener, StoppedCall
from deskhand.host.linux.mounts import mount_of
from deskhand.host.linux.requests import AT_EMPTY_PATH, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, Where
from deskhand.host.linux.syscalls import WRITE_FLAGS

T = TypeVar("T")
UNNAMED = 0o20000000
NO_REPLACE, EXCHANGE = 1, 2
EXCLUSIVE = os.O_CREAT | os.O_EXCL
PUBLIC_IN_PROC = frozenset({"stat", "statm", "status", "cmdline", "comm", "cgroup", "mountinfo", "mounts"})
ALWAYS_DIRECT = frozenset({"/dev/null", "/dev/tty"})


class LetThrough(Exception):
    """The kernel is to make the call."""


@dataclass(slots=True)
class Opened:
    descriptor: int
    flags: int


@dataclass(slots=True)
class MustWait:
    """An open of a named pipe, which lasts until its other end is opened."""

    handle: int
    flags: int


class Emulator:
    def __init__(self, observer: Observer, listener: Listener, restrictions: dict[str, Any], *, is_root: bool) -> None:
        self._observer, self._listener, self._is_root = observer, listener, is_root
        self._direct: tuple[str, ...] | None = restrictions["direct"] and tuple(
            path + "/" for path in restrictions["direct"]
        )
        """Under Landlock, the only places where a caller can write by itself."""
        self._covers_truncate: bool = restrictions["covers_truncate"]
        self._judges_reads: bool = restrictions["reads"]
        self._own_umask = os.umask(0)
        os.umask(self._own_umask)
        self._umasks_differ = False
        self.judged = False
        """The paths were looked up, and the call is one to make here."""

    def begin(self, call: StoppedCall, caller: Caller) -> None:
        self._call, self._caller, self.judged = call, caller, False

    def _judge(
        self, target: Target, other: Target | None = None, *, landlocked: bool = True, writes: bool = False
    ) -> bool:
        """Whether the observer is to see the call. One that Landlock cannot deny is never left to the kernel."""
        for named in filter(None, (target, other)) if self._judges_reads else ():
            self._observer.require_visible(named)
        covers = self._observer.covers
        seen = covers(target.path) or (other is not None and covers(other.path))
        if not seen and writes and (status := target.status) and stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
            seen = self._observer.covers_another_name(status)
        if not seen:
            paths = (target.path + "/", (other or target).path + "/")
            if self._direct is None or (landlocked and all(path.startswith(self._direct) for path in paths)):
                raise LetThrough
        if not self._listener.is_waiting(self._call):
            raise failure(errno.ESRCH)
        self.judged = True
        return seen

    def _as_caller(self, act: Callable[[], T], *, creates: bool = False) -> Callable[[], T]:
        masks = creates and self._umasks_differ
        if self._direct is not None and not masks:
            return act

        def acting() -> T:
            if masks:
                os.umask(int(self._caller.field(b"Umask")[0], 8))
            try:
                if not self._is_root:
                    return act()
                with self._caller.impersonated():
                    return act()
            except PermissionError:
                # In a user namespace of its own, the caller has rights to its own files that this process lacks.
                if self._direct is None and not self._is_root and int(self._caller.field(b"CapEff")[0], 16):
                    self._observer.missed("what a program did as root of its own user namespace")
                    raise LetThrough from None
                raise
            finally:
                if masks:
                    os.umask(self._own_umask)

        return acting

    def umask(self, mask: int) -> None:
        """A command begins with this process's. Until it sets another, none needs to be looked up."""
        self._umasks_differ |= mask != self._own_umask
        raise LetThrough

    def _existing(self, where: Where) -> Target:
        base, text, flags = where
        if flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH):
            raise failure(errno.EINVAL)
        if not text and flags & AT_EMPTY_PATH:
            return self._caller.of_descriptor(base)
        if (target := self._caller.resolve(base, text, follow=not flags & AT_SYMLINK_NOFOLLOW)).status is None:
            raise failure(errno.ENOENT)
        return target

    def _entry(self, base: int, text: str) -> tuple[Target, str]:
        """With the name to give the kernel, for which a closing slash means that it must be a folder."""
        target = self._caller.entry(base, text)
        if target.name in (".", ".."):  # No call can make, move or remove these. The kernel knows how each fails.
            raise LetThrough
        return target, target.name + "/" * text.endswith("/")

    def _new(self, base: int, text: str) -> tuple[Target, str]:
        target, name = self._entry(base, text)
        if target.status:
            raise failure(errno.EEXIST)
        return target, name

    def open(self, base: int, text: str, flags: int, mode: int, limits: int = 0) -> Opened | MustWait:
        if flags & kernel.O_PATH or not (flags & WRITE_FLAGS or self._judges_reads):
            raise LetThrough
        # Landlock denies no read, and before Linux 6.2 no truncation.
        only_reads = flags & os.O_ACCMODE not in (os.O_WRONLY, os.O_RDWR)
        landlocked = not (only_reads and (self._judges_reads or (flags & os.O_TRUNC and not self._covers_truncate)))
        if text in ALWAYS_DIRECT and landlocked:
            raise LetThrough
        if flags & os.O_CREAT and text.endswith("/"):
            raise failure(errno.EISDIR)
        follow = not flags & os.O_NOFOLLOW and flags & EXCLUSIVE != EXCLUSIVE
        caller = self._caller
        target = (
            caller.resolve_within(base, text, limits, follow=follow)
            if limits
            else caller.resolve(base, text, follow=follow)
        )
        if target.status is None and not flags & os.O_CREAT:
            raise failure(errno.ENOENT)
        if target.status and flags & EXCLUSIVE == EXCLUSIVE:
            raise failure(errno.EEXIST)
        # What /dev/stdout leads to may have come from outside the sandbox, where Landlock has no rule for it.
        if landlocked and target.folder < 0 and target.path.startswith("/proc/"):
            raise LetThrough
        if not landlocked:
            target = self._as_the_caller_would_find(target)
        writes = bool(flags & WRITE_FLAGS)
        seen = self._judge(target, landlocked=landlocked and target.folder >= 0, writes=writes) and writes
        own_flags = flags & ~(os.O_NOFOLLOW | os.O_CREAT) | os.O_NOCTTY
        if target.status is None:
            act = self._as_caller(lambda: _create(target, own_flags, mode), creates=True)
            return Opened(self._observer.open(target, act) if seen else act(), flags)
        kind = stat.S_IFMT(target.status.st_mode)
        if kind == stat.S_IFLNK or (kind == stat.S_IFDIR and writes and not flags & UNNAMED):
            raise failure(errno.ELOOP if kind == stat.S_IFLNK else errno.EISDIR)
        if kind == stat.S_IFIFO and not flags & os.O_NONBLOCK and flags & os.O_ACCMODE != os.O_RDWR:
            return MustWait(os.dup(target.handle), flags)
        act = self._as_caller(lambda: os.open(alias(target.handle), own_flags, mode), creates=bool(flags & UNNAMED))
        if not seen or kind not in (stat.S_IFREG, stat.S_IFDIR) or not flags & (os.O_ACCMODE | os.O_TRUNC):
            return Opened(act(), flags)
        if kind == stat.S_IFDIR:
            self._observer.open_unnamed(descriptor := act())
            return Opened(descriptor, flags)
        return Opened(self._observer.open(target, act), flags)

    def _as_the_caller_would_find(self, target: Target) -> Target:
        """This process has another terminal, and may look into the sandbox's init, which the caller may not."""
        if target.path == "/dev/tty":
            for number in (0, 1, 2):
                with contextlib.suppress(OSError):
                    if (stream := self._caller.of_descriptor(number)).path.startswith("/dev/pts/"):
                        return stream
            raise failure(errno.ENXIO)
        is_file = target.status and not stat.S_ISDIR(target.status.st_mode)
        if is_file and target.path.startswith("/proc/1/") and os.path.basename(target.path) not in PUBLIC_IN_PROC:
            raise failure(errno.EACCES)
        return target

    def truncate(self, text: str, length: int) -> None:
        target = self._existing((AT_FDCWD, text, 0))
        act = self._as_caller(lambda: os.truncate(alias(target.handle), length))
        seen = self._judge(target, landlocked=self._covers_truncate, writes=True)
        if seen and target.status and stat.S_ISREG(target.status.st_mode):
            self._observer.truncate(target, act)
        else:
            act()

    def remove(self, base: int, text: str, is_folder: bool) -> None:
        target, name = self._entry(base, text)
        seen = self._judge(target)
        if target.status is None:
            raise failure(errno.ENOENT)
        if is_folder != stat.S_ISDIR(target.status.st_mode):
            raise failure(errno.ENOTDIR if is_folder else errno.EISDIR)
        self._require_no_mount()
        act = self._as_caller(lambda: (os.rmdir if is_folder else os.unlink)(name, dir_fd=target.folder))
        self._observer.remove(target, act) if seen else act()

    def rename(self, source_base: int, source_text: str, base: int, text: str, flags: int) -> None:
        (source, old), (target, new) = self._entry(source_base, source_text), self._entry(base, text)
        seen = self._judge(source, target)
        if source.status is None or (flags & EXCHANGE and target.status is None):
            raise failure(errno.ENOENT)
        if flags == NO_REPLACE and target.status:
            raise failure(errno.EEXIST)
        self._require_no_mount()
        arguments = (source.folder, os.fsencode(old), target.folder, os.fsencode(new), flags)
        act = self._as_caller(lambda: kernel.checked(kernel.libc.renameat2(*arguments)))
        if not seen or (target.status and os.path.samestat(source.status, target.status)):
            act()
        elif self._crosses_mounts(source, target):
            raise failure(errno.EXDEV)  # Said now, before anything is saved for a move that cannot happen.
        else:
            (self._observer.exchange if flags & EXCHANGE else self._observer.rename)(source, target, act)

    def _crosses_mounts(self, source: Target, target: Target) -> bool:
        same_folder = source.path[: -len(source.name)] == target.path[: -len(target.name)]
        return not same_folder and mount_of(source.folder) != mount_of(target.folder)

    def _require_no_mount(self) -> None:
        """The kernel protects only the mounts of the process that makes the call."""
        if self._caller.met_a_mount:
            raise failure(errno.EBUSY)

    def mkdir(self, base: int, text: str, mode: int) -> None:
        target, name = self._new(base, text)
        act = self._as_caller(lambda: os.mkdir(name, mode, dir_fd=target.folder), creates=True)
        self._observer.create(target, act, is_folder=True) if self._judge(target) else act()

    def mknod(self, base: int, text: str, mode: int, device: int) -> None:
        target, name = self._new(base, text)
        act = self._as_caller(lambda: os.mknod(name, mode, device, dir_fd=target.folder), creates=True)
        self._observer.create(target, act) if self._judge(target) else act()

    def symlink(self, leads_to: str, base: int, text: str) -> None:
        target, name = self._new(base, text)
        act = self._as_caller(lambda: os.symlink(leads_to, name, dir_fd=target.folder))
        self._observer.create(target, act) if self._judge(target) else act()

    def link(self, where: Where, base: int, text: str) -> None:
        source, (target, name) = self._existing(where), self._new(base, text)
        arguments = (AT_FDCWD, alias(source.handle).encode(), target.folder, os.fsencode(name), AT_SYMLINK_FOLLOW)
        act = self._as_caller(lambda: kernel.checked(kernel.libc.linkat(*arguments)))
        self._observer.link(source, target, act) if self._judge(source, target) else act()

    def chmod(self, where: Where, mode: int) -> None:
        target = self._existing(where)
        if target.status and stat.S_ISLNK(target.status.st_mode):
            raise failure(errno.EOPNOTSUPP)
        unchanged = target.status is not None and stat.S_IMODE(target.status.st_mode) == mode
        self._set_metadata(target, lambda: os.chmod(alias(target.handle), mode), unchanged=unchanged)

    def chown(self, where: Where, user: int, group: int) -> None:
        target = self._existing(where)
        self._set_metadata(
            target, lambda: kernel.checked(kernel.libc.fchownat(target.handle, b"", user, group, AT_EMPTY_PATH))
        )

    def set_attribute(self, where: Where, name: str, value: bytes | None, flags: int) -> None:
        target = self._existing(where)
        path, key = alias(target.handle).encode(), os.fsencode(name)
        if value is None:
            self._set_metadata(target, lambda: kernel.checked(kernel.libc.removexattr(path, key)))
        else:
            size = ctypes.c_size_t(len(value))
            self._set_metadata(target, lambda: kernel.checked(kernel.libc.setxattr(path, key, value, size, flags)))

    def _set_metadata(self, target: Target, change: Callable[[], object], *, unchanged: bool = False) -> None:
        act = self._as_caller(change)
        self._observer.set_metadata(target, act) if self._judge(target, landlocked=False) and not unchanged else act()

    def set_times(self, where: Where, times: bytes | None) -> None:
        target = self._existing(where)
        path = alias(target.handle).encode()
        act = self._as_caller(lambda: kernel.checked(kernel.libc.utimensat(AT_FDCWD, path, times, 0)))
        self._observer.set_times(target, act) if self._judge(target, landlocked=False) else act()


def _create(target: Target, flags: int, mode: int) -> int:
    try:
        return os.open(target.name, flags | EXCLUSIVE | os.O_NOFOLLOW, mode, dir_fd=target.folder)
    except FileExistsError:
        raise Again from None  # Someone else made it just now.
