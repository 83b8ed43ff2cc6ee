"""System calls that Python has no function for. Those from 424 up have one number on every architecture."""

import ctypes
import os
import struct

PIDFD_OPEN, OPENAT2, PIDFD_GETFD = 434, 437, 438
PR_SET_DUMPABLE, PR_SET_NO_NEW_PRIVS, PR_GET_NO_NEW_PRIVS = 4, 38, 39
CAPABILITY_VERSION = 0x20080522
O_PATH = 0o10000000

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return result


def syscall(number: int, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in (number, *arguments)]
    return checked(libc.syscall(*words))


def prctl(option: int, value: int = 0) -> int:
    return checked(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def how_to_open(flags: int, resolve: int) -> bytes:
    """The argument with which `openat2` gives a handle. `resolve` limits how the path may be followed."""
    return struct.pack("QQQ", flags | O_PATH | os.O_CLOEXEC, 0, resolve)


def open_handle(folder: int, path: str, flags: int, resolve: int) -> int:
    return syscall(OPENAT2, folder, os.fsencode(path), how_to_open(flags, resolve), 24)


def use_capabilities(wanted: bool) -> None:
    """Without them, root has no more rights to files than their owner has."""
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    checked(libc.capget(header, sets))
    sets[0], sets[3] = (sets[1], sets[4]) if wanted else (0, 0)  # Effective, permitted and inheritable, in two halves.
    checked(libc.capset(header, sets))
