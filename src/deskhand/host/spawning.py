"""Starting and reaping a command's processes. Standard library only: a sandbox's init runs this too."""

import contextlib
import fcntl
import os
import signal
import socket
from typing import Any

CANNOT_START = 127
# A careless `pkill python` must not cut a command from what looks after it. Python itself ignores the last two.
IGNORED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ)


def ignore_signals() -> None:
    for number in IGNORED:
        signal.signal(number, signal.SIG_IGN)


def wake_on_child_exit() -> int:
    """A descriptor that becomes readable when a child ends."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    return woken


def stop_waking(woken: int) -> None:
    os.close(signal.set_wakeup_fd(-1))
    os.close(woken)


def receive_descriptors(line: socket.socket) -> list[int]:
    """None at all if the other end has closed."""
    descriptors = socket.recv_fds(line, 1, 8)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors


def reap() -> tuple[dict[int, int], bool]:
    """The exit code of each child that has ended, and whether any child is left."""
    ended: dict[int, int] = {}
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        return ended, False
    return ended, True


def could_not_start(stderr: int, error: object) -> None:
    with contextlib.suppress(OSError):
        os.write(stderr, f"deskhand: the command could not start: {error}\n".encode(errors="replace"))


def spawn(order: dict[str, Any], descriptors: list[int]) -> int:
    """Start a command in a session of its own, with these descriptors as its 0, 1, 2 and so on.

    Gives its pid, or 0 once its stderr has been told why it could not start.
    """
    argv, environment = order["argv"], order["environment"]
    moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 10) for descriptor in descriptors]
    try:
        os.chdir(order["cwd"])
        # posix_spawn is quicker than a fork, but has no portable way to take a controlling terminal. Nor can it begin
        # a session in a Python that was built for old systems too, as conda's is.
        if not order["terminal"]:
            actions = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(moved)]
            with contextlib.suppress(NotImplementedError):
                return os.posix_spawn(argv[0], argv, environment, file_actions=actions, setsid=True, setsigdef=IGNORED)
        if pid := os.fork():
            return pid
        try:
            if order["terminal"]:
                os.login_tty(os.dup(moved[0]))
            else:
                os.setsid()
            for number, descriptor in enumerate(moved):
                os.dup2(descriptor, number)
            for number in IGNORED:
                signal.signal(number, signal.SIG_DFL)
            os.execve(argv[0], argv, environment)
        except (OSError, ValueError) as error:
            could_not_start(moved[2], error)
        finally:
            os._exit(CANNOT_START)
    except (OSError, ValueError) as error:
        could_not_start(moved[2], error)
        return 0
    finally:
        os.chdir("/")
        for descriptor in moved:
            os.close(descriptor)
