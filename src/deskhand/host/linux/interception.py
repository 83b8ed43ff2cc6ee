"""Whether this kernel can intercept writes, and the parts that do it."""

import contextlib
import ctypes
import errno
import functools
import os
import stat
import sys
from collections.abc import Callable, Sequence
from typing import Any

from deskhand.host.interception import Interceptor
from deskhand.host.linux import kernel, restrictions, syscalls
from deskhand.host.linux.caller import Caller
from deskhand.host.linux.interceptor import SeccompInterceptor

DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
# These are ordinary programs that start a privileged helper.
USE_A_HELPER = frozenset({"snap", "podman", "buildah", "toolbox", "distrobox", "sshfs", "rclone", "run0", "sudoedit"})


class SeccompInterception:
    def __init__(self) -> None:
        self._machine = os.uname().machine
        self._names = syscalls.names(self._machine) if self._machine in syscalls.ABIS else {}

    def obstacle(self, *, confined: bool) -> str | None:
        if self._obstacle:
            return self._obstacle
        if confined and restrictions.landlock_version() < restrictions.FIRST_WITH_MOVES:
            return "this kernel has Landlock switched off"
        with contextlib.suppress(OSError), open("/proc/sys/kernel/yama/ptrace_scope") as setting:
            # At 2 it takes a capability, which root has everywhere and anyone has over their own sandbox.
            if int(setting.read()) > (2 if confined or os.geteuid() == 0 else 1):
                return "kernel.yama.ptrace_scope keeps Deskhand from reading what its commands ask for"
        return None

    @functools.cached_property
    def _obstacle(self) -> str | None:
        """Found by trying, in a thread that then ends."""
        if not self._names or sys.maxsize < 2**32:
            return f"recording is not built for {self._machine} with this Python"
        if not all(hasattr(kernel.libc, name) for name in ("renameat2", "statx")):
            return "the C library is too old"
        try:
            os.close(restrictions.start(self.restrictions(None), lambda: 0)[1])
            Caller(os.getpid()).read(ctypes.addressof(probe := ctypes.c_long()), ctypes.sizeof(probe))
        except OSError as error:
            known = {
                errno.EBUSY: "another program, such as a container runtime, already intercepts Deskhand's system calls",
                errno.EINVAL: "recording needs Linux 5.19 or later",
            }
            return known.get(error.errno or 0, f"the system does not let Deskhand intercept calls ({error.strerror})")
        return None

    def blocks_privileges(self) -> bool:
        return os.geteuid() != 0 and not kernel.prctl(kernel.PR_GET_NO_NEW_PRIVS)

    def raises_privileges(self, program: str) -> bool:
        real = os.path.realpath(program)
        if os.path.basename(real) in USE_A_HELPER or real.lower().endswith(".appimage"):
            return True
        try:
            if os.stat(real).st_mode & (stat.S_ISUID | stat.S_ISGID):
                return True
        except OSError:
            return False
        return bool(kernel.libc.getxattr(os.fsencode(real), b"security.capability", None, ctypes.c_size_t(0)) > 0)

    def restrictions(self, direct: Sequence[str] | None, *, reads: bool = False) -> dict[str, Any]:
        covers_truncate = direct is None or restrictions.landlock_version() >= restrictions.FIRST_WITH_TRUNCATE
        return {
            "seccomp": syscalls.SECCOMP[self._machine],
            # The flags of openat2 are in memory, where they could be changed to truncate.
            "filter": _filter(
                self._machine, with_openat2=covers_truncate and not reads, reads=reads, connects=direct is not None
            ),
            "reads": reads,
            "direct": None if direct is None else [*direct, "/proc", *(f"/dev/{name}" for name in DEVICES)],
            "covers_truncate": covers_truncate,
        }

    def start(self, given: dict[str, Any], spawn: Callable[[], int], /) -> tuple[int, int]:
        return restrictions.start(given, spawn)

    def interceptor(self, descriptors: Sequence[int], given: dict[str, Any], /, *, confined: bool) -> Interceptor:
        return SeccompInterceptor(descriptors, given, self._names, confined=confined)


@functools.cache
def _filter(machine: str, *, with_openat2: bool, reads: bool, connects: bool) -> str:
    return syscalls.program(machine, with_openat2=with_openat2, reads=reads, connects=connects).hex()
