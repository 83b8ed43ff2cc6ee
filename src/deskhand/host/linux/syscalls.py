"""The system calls that change files, and the seccomp filter that stops them."""

import errno
import os
import struct
from typing import NamedTuple


class Abi(NamedTuple):
    audit: int
    """How seccomp names it."""
    column: int
    word: str
    """The `struct` code of a C long."""


X86_64, I386 = Abi(0xC000003E, 0, "q"), Abi(0x40000003, 1, "i")
AARCH64, ARM = Abi(0xC00000B7, 2, "q"), Abi(0x40000028, 3, "i")
# What each machine runs, its own first.
ABIS = {"x86_64": (X86_64, I386), "aarch64": (AARCH64, ARM)}
SECCOMP = {"x86_64": 317, "aarch64": 277}

STOPPED: dict[str, tuple[int | None, ...]] = {
    "open": (2, 5, None, 5),
    "creat": (85, 8, None, 8),
    "openat": (257, 295, 56, 322),
    "openat2": (437, 437, 437, 437),
    "truncate": (76, 92, 45, 92),
    "truncate64": (None, 193, None, 193),
    "unlink": (87, 10, None, 10),
    "unlinkat": (263, 301, 35, 328),
    "rmdir": (84, 40, None, 40),
    "rename": (82, 38, None, 38),
    "renameat": (264, 302, 38, 329),
    "renameat2": (316, 353, 276, 382),
    "mkdir": (83, 39, None, 39),
    "mkdirat": (258, 296, 34, 323),
    "mknod": (133, 14, None, 14),
    "mknodat": (259, 297, 33, 324),
    "link": (86, 9, None, 9),
    "linkat": (265, 303, 37, 330),
    "symlink": (88, 83, None, 83),
    "symlinkat": (266, 304, 36, 331),
    "chmod": (90, 15, None, 15),
    "fchmod": (91, 94, 52, 94),
    "fchmodat": (268, 306, 53, 333),
    "fchmodat2": (452, 452, 452, 452),
    "chown": (92, 182, None, 182),
    "fchown": (93, 95, 55, 95),
    "lchown": (94, 16, None, 16),
    "chown32": (None, 212, None, 212),
    "fchown32": (None, 207, None, 207),
    "lchown32": (None, 198, None, 198),
    "fchownat": (260, 298, 54, 325),
    "umask": (95, 60, 166, 60),
    "utime": (132, 30, None, None),
    "utimes": (235, 271, None, 269),
    "futimesat": (261, 299, None, 326),
    "utimensat": (280, 320, 88, 348),
    "utimensat_time64": (None, 412, None, 412),
    "setxattr": (188, 226, 5, 226),
    "lsetxattr": (189, 227, 6, 227),
    "fsetxattr": (190, 228, 7, 228),
    "removexattr": (197, 235, 14, 235),
    "lremovexattr": (198, 236, 15, 236),
    "fremovexattr": (199, 237, 16, 237),
    "connect": (42, 362, 203, 283),
}
# Programs take these for missing, as on an older kernel, and use the calls above. io_uring would get round the filter.
MISSING = {"io_uring_setup": 425, "setxattrat": 463, "removexattrat": 466}
FLAGS_ARGUMENT = {"open": 1, "openat": 2}
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
X32_BIT, O_PATH = 0x40000000, 0o10000000

LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
NUMBER_OFFSET, ABI_OFFSET, ARGUMENTS_OFFSET = 0, 4, 16
ALLOW, NOTIFY, NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS


def names(machine: str) -> dict[bytes, tuple[str, Abi]]:
    """Each stopped call, under what seccomp reports: the number and the ABI."""
    numbered = ((name, abi, numbers[abi.column]) for abi in ABIS[machine] for name, numbers in STOPPED.items())
    return {struct.pack("iI", number, abi.audit): (name, abi) for name, abi, number in numbered if number is not None}


def _instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _when(test: int, value: int, *then: bytes) -> list[bytes]:
    return [_instruction(test, value, 0, len(then)), *then]


def program(machine: str, *, with_openat2: bool = True, reads: bool = False, connects: bool = True) -> bytes:
    """The filter, in classic BPF. An open that only reads is stopped only with `reads`."""
    allow, notify, refuse = (_instruction(RETURN, verdict) for verdict in (ALLOW, NOTIFY, NO_SUCH_CALL))
    whole = [_instruction(LOAD, ABI_OFFSET)]
    for abi in ABIS[machine]:
        part = [_instruction(LOAD, NUMBER_OFFSET)]
        part += _when(IF_AT_LEAST, X32_BIT, refuse) if abi is X86_64 else []
        for number in MISSING.values():
            part += _when(IF_EQUAL, number, refuse)
        for name, numbers in STOPPED.items():
            if (stopped := numbers[abi.column]) is None or (name == "connect" and not connects):
                continue
            if name in FLAGS_ARGUMENT:
                flags = _instruction(LOAD, ARGUMENTS_OFFSET + 8 * FLAGS_ARGUMENT[name])
                bits, if_set, otherwise = (O_PATH, allow, notify) if reads else (WRITE_FLAGS, notify, allow)
                part += _when(IF_EQUAL, stopped, flags, *_when(IF_ANY_BIT, bits, if_set), otherwise)
            else:
                part += _when(IF_EQUAL, stopped, notify if with_openat2 or name != "openat2" else refuse)
        whole += _when(IF_EQUAL, abi.audit, *part, allow)
    return b"".join([*whole, refuse])
