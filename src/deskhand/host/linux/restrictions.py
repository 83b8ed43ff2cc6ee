"""Putting a command under the seccomp filter and the Landlock rules. Standard library only: a sandbox's init runs this.

The filter alone can be raced: a thread can change a path after it was read. So Landlock denies the writes that the
interceptor is meant to make, and a call that it misjudged fails.
"""

import _thread
import contextlib
import ctypes
import os
import stat
import struct
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from deskhand.host.linux import kernel

T = TypeVar("T")
SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE_RECV = 1, 1 << 3, 1 << 5
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION = PATH_BENEATH = 1
WRITE_FILE, TRUNCATE, RESOLVE_UNIX = 1 << 1, 1 << 14, 1 << 16
# Removing, moving and making each kind of file. Not making a socket, which only the program itself can bind.
CHANGE_FOLDER = sum(1 << bit for bit in (4, 5, 6, 7, 8, 10, 11, 12, 13))
FIRST_WITH_MOVES, FIRST_WITH_TRUNCATE, FIRST_WITH_SOCKETS = 2, 3, 9


def landlock_version() -> int:
    try:
        return kernel.syscall(CREATE_RULESET, None, 0, ASK_VERSION)
    except OSError:
        return 0


def _deny_writes_except(paths: Iterable[str]) -> None:
    to_files = WRITE_FILE | (TRUNCATE if (version := landlock_version()) >= FIRST_WITH_TRUNCATE else 0)
    to_files |= RESOLVE_UNIX if version >= FIRST_WITH_SOCKETS else 0
    rules = kernel.syscall(CREATE_RULESET, struct.pack("Q", to_files | CHANGE_FOLDER), 8, 0)
    try:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                handle = os.open(path, kernel.O_PATH | os.O_NOFOLLOW)
                try:
                    rights = to_files | (CHANGE_FOLDER if stat.S_ISDIR(os.fstat(handle).st_mode) else 0)
                    kernel.syscall(ADD_RULE, rules, PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
                finally:
                    os.close(handle)
        kernel.syscall(RESTRICT_SELF, rules, 0)
    finally:
        os.close(rules)


def _install_filter(restrictions: dict[str, Any]) -> int:
    code = bytes.fromhex(restrictions["filter"])
    held = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(held))
    arguments = (restrictions["seccomp"], SET_MODE_FILTER, NEW_LISTENER | WAIT_KILLABLE_RECV, program)
    try:
        return kernel.syscall(*arguments)
    except PermissionError:  # Only root may install one and keep the power to raise privileges.
        kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
        return kernel.syscall(*arguments)


def start(restrictions: dict[str, Any], spawn: Callable[[], T]) -> tuple[T, int]:
    """Gives what `spawn` gave, and the listener.

    Both kinds of restriction bind one thread and all that it starts. A thread costs far less than a fork of Python.
    """
    outcome: list[tuple[T, int] | Exception] = []
    (done := _thread.allocate_lock()).acquire()

    def restricted() -> None:
        try:
            if restrictions["direct"] is not None:
                kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
                _deny_writes_except(restrictions["direct"])
            listener = _install_filter(restrictions)
            outcome.append((spawn(), listener))
        except Exception as error:
            outcome.append(error)
        finally:
            done.release()

    _thread.start_new_thread(restricted, ())
    done.acquire()
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]
