"""Reading a stopped call's arguments. Each system call has several spellings, which come to one of a few requests."""

import errno
import os
import struct
from typing import Any

from deskhand.host.linux.caller import AT_FDCWD, ATTRIBUTE_LIMIT, Caller, failure
from deskhand.host.linux.syscalls import ARM, Abi

AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000

_ARGUMENTS = {"q": struct.Struct("5Q8x").unpack, "i": struct.Struct("I4x" * 5 + "8x").unpack}

Request = tuple[Any, ...]
"""The name of a method of `Emulator`, and its arguments."""
Where = tuple[int, str, int]
"""A folder's descriptor, a path from there, and the AT_ flags."""


def _int(word: int) -> int:
    return (word & 0x7FFFFFFF) - (word & 0x80000000)


def _where(name: str, caller: Caller, word: int) -> Where:
    """For the calls that come in threes, such as chown, lchown and fchown."""
    if name[0] == "f":
        return _int(word) if _int(word) >= 0 else -1, "", AT_EMPTY_PATH
    return AT_FDCWD, caller.text(word), AT_SYMLINK_NOFOLLOW * (name[0] == "l")


def _times(name: str, abi: Abi, caller: Caller, address: int) -> bytes | None:
    """Two `timespec`s of this machine."""
    if not address:
        return None
    layout = struct.Struct({"utime": f"2{abi.word}", "utimensat_time64": "qi4xqi4x"}.get(name, f"4{abi.word}"))
    values = layout.unpack(caller.read(address, layout.size))
    if name == "utime":
        return struct.pack("4q", values[0], 0, values[1], 0)
    scale = 1 if name.startswith("utimensat") else 1000
    if scale > 1 and not (0 <= values[1] < 1_000_000 and 0 <= values[3] < 1_000_000):
        raise failure(errno.EINVAL)
    return struct.pack("4q", values[0], values[1] * scale, values[2], values[3] * scale)


def words(abi: Abi, arguments: bytes) -> tuple[int, ...]:
    return _ARGUMENTS[abi.word](arguments)


def decode(name: str, abi: Abi, caller: Caller, arguments: bytes) -> Request:
    a, b, c, d, e = _ARGUMENTS[abi.word](arguments)
    text, here = caller.text, AT_FDCWD
    match name:
        case "openat":
            return "open", _int(a), text(b), _int(c), d & 0o7777
        case "open":
            return "open", here, text(a), _int(b), c & 0o7777
        case "creat":
            return "open", here, text(a), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, b & 0o7777
        case "openat2":
            flags, mode, limits = struct.unpack("QQQ", caller.read(c, 24))
            if d < 24 or flags >> 31 or mode > 0o7777:
                raise failure(errno.EINVAL)
            return "open", _int(a), text(b), flags, mode, limits
        case "unlinkat":
            if _int(c) & ~AT_REMOVEDIR:
                raise failure(errno.EINVAL)
            return "remove", _int(a), text(b), bool(_int(c))
        case "unlink" | "rmdir":
            return "remove", here, text(a), name == "rmdir"
        case "link":
            return "link", (here, text(a), AT_SYMLINK_NOFOLLOW), here, text(b)
        case "umask":
            return "umask", a & 0o777
        case "rename":
            return "rename", here, text(a), here, text(b), 0
        case "renameat" | "renameat2":
            return "rename", _int(a), text(b), _int(c), text(d), _int(e) if name == "renameat2" else 0
        case "mkdir":
            return "mkdir", here, text(a), b & 0o7777
        case "mkdirat":
            return "mkdir", _int(a), text(b), c & 0o7777
        case "mknod":
            return "mknod", here, text(a), b & 0xFFFF, c & 0xFFFFFFFF
        case "mknodat":
            return "mknod", _int(a), text(b), c & 0xFFFF, d & 0xFFFFFFFF
        case "linkat":
            if _int(e) & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH):
                raise failure(errno.EINVAL)
            flags = e & AT_EMPTY_PATH | (0 if e & AT_SYMLINK_FOLLOW else AT_SYMLINK_NOFOLLOW)
            return "link", (_int(a), text(b), flags), _int(c), text(d)
        case "symlink":
            return "symlink", text(a), here, text(b)
        case "symlinkat":
            return "symlink", text(a), _int(b), text(c)
        case "truncate":
            return "truncate", text(a), _int(b) if abi.word == "i" else b - (b >> 63 << 64)
        case "truncate64":  # Arm starts a pair of registers at an even one.
            low, high = (c, d) if abi is ARM else (b, c)
            return "truncate", text(a), _int(high) << 32 | low
        case "chmod" | "fchmod":
            return "chmod", _where(name, caller, a), b & 0o7777
        case "fchmodat" | "fchmodat2":
            return "chmod", (_int(a), text(b), _int(d) if name == "fchmodat2" else 0), c & 0o7777
        case "chown" | "lchown" | "fchown" if abi.word == "i":  # Ids of 16 bits.
            return "chown", _where(name, caller, a), *(-1 if n & 0xFFFF == 0xFFFF else n & 0xFFFF for n in (b, c))
        case "chown" | "lchown" | "fchown" | "chown32" | "lchown32" | "fchown32":
            return "chown", _where(name, caller, a), _int(b), _int(c)
        case "fchownat":
            return "chown", (_int(a), text(b), _int(e)), _int(c), _int(d)
        case "utime" | "utimes":
            return "set_times", (here, text(a), 0), _times(name, abi, caller, b)
        case "futimesat" | "utimensat" | "utimensat_time64":
            if not b and _int(a) == here:
                raise failure(errno.EFAULT)
            flags = 0 if name == "futimesat" else _int(d)
            where = (_int(a), text(b), flags) if b else (_int(a), "", AT_EMPTY_PATH)
            return "set_times", where, _times(name, abi, caller, c)
        case "setxattr" | "lsetxattr" | "fsetxattr":
            if d > ATTRIBUTE_LIMIT:
                raise failure(errno.E2BIG)
            return "set_attribute", _where(name, caller, a), text(b), caller.read(c, d) if d else b"", _int(e)
        case "removexattr" | "lremovexattr" | "fremovexattr":
            return "set_attribute", _where(name, caller, a), text(b), None, 0
    raise failure(errno.ENOSYS)
