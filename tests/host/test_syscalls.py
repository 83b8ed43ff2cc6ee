"""The filter, for the machines that the tests do not run on too. libseccomp knows every machine's numbers."""

import ctypes
import errno
import os
import struct

import pytest

from deskhand.host.linux import syscalls

pytestmark = pytest.mark.linux
EVERY_ABI = [(machine, abi) for machine, abis in syscalls.ABIS.items() for abi in abis]


def number_of(abi, name):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name_arch(ctypes.c_uint32(abi.audit), name.encode())
    return number if number >= 0 else None


def verdict(machine, audit, number, *arguments):
    """Runs the program, as the kernel's documentation of classic BPF has it."""
    data = struct.pack("<IIQ6Q", number, audit, 0, *arguments, *[0] * (6 - len(arguments)))
    program, at, value = list(struct.iter_unpack("<HBBI", syscalls.program(machine))), 0, 0
    while True:
        code, if_true, if_false, constant = program[at]
        at += 1
        if code == 0x06:
            return constant
        if code == 0x20:
            (value,) = struct.unpack_from("<I", data, constant)
        else:
            at += (
                if_true
                if {0x15: value == constant, 0x35: value >= constant, 0x45: value & constant}[code]
                else if_false
            )


@pytest.mark.parametrize(("machine", "abi"), EVERY_ABI)
def test_the_numbers_are_the_kernels(machine, abi):
    # An older libseccomp lacks the newest call, whose number is the same everywhere.
    ours = {name: numbers[abi.column] for name, numbers in syscalls.STOPPED.items() if name != "fchmodat2"}
    if abi is syscalls.I386:  # By name, libseccomp gives the older call that stands for all those on sockets.
        (name_of := ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch).restype = ctypes.c_char_p
        assert name_of(ctypes.c_uint32(abi.audit), ours.pop("connect")) == b"connect"
    assert ours == {name: number_of(abi, name) for name in ours}
    assert syscalls.MISSING["io_uring_setup"] == number_of(abi, "io_uring_setup")
    assert syscalls.SECCOMP[machine] == number_of(syscalls.ABIS[machine][0], "seccomp")


@pytest.mark.parametrize(("machine", "abi"), EVERY_ABI)
def test_writes_are_stopped_and_reads_are_not(machine, abi):
    def of(name, *arguments):
        return verdict(machine, abi.audit, number_of(abi, name), *arguments)

    stop, allow, missing = 0x7FC00000, 0x7FFF0000, 0x50000 | errno.ENOSYS
    assert [of("openat", 0, 0, flags) for flags in (os.O_RDWR, os.O_TRUNC, os.O_CLOEXEC)] == [stop, stop, allow]
    assert [of(name) for name in ("unlinkat", "fremovexattr", "write", "io_uring_setup")] == [
        stop,
        stop,
        allow,
        missing,
    ]
    assert verdict(machine, 0x1234, 0) == missing
