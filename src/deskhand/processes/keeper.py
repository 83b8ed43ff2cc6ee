"""The nursery and its keepers. Run as a program, with a socket to the daemon as stdin.

The daemon sends the nursery a control socket and the command's descriptors, and a keeper is forked for them. On the
control socket, in JSON lines, the keeper is told what to run and what to signal, and reports the pid and the exit
code. It closes the socket when the last descendant is gone. If the daemon's end closes, it kills them all.
"""

import contextlib
import fcntl
import json
import os
import select
import signal
import socket
import sys
import time
from typing import Any

from deskhand import host
from deskhand.host.lineage import Lineage

POLL_SECONDS = 0.25
KILL_POLL_SECONDS = 0.02
CANNOT_START = 127
# A careless `pkill python` must not cut a keeper from its tree. Python itself ignores the last two.
IGNORED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ)


def _wake_on_child_exit() -> int:
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    return woken


def _reap() -> tuple[dict[int, int], bool]:
    """The exit code of each child that has ended, and whether any child is left."""
    ended: dict[int, int] = {}
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        return ended, False
    return ended, True


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _could_not_start(stderr: int, error: Exception) -> None:
    os.write(stderr, f"deskhand: the command could not start: {error}\n".encode(errors="replace"))


def _spawn(order: dict[str, Any], descriptors: list[int]) -> int:
    """Start the command in a session of its own, with these descriptors as its 0, 1, 2 and so on."""
    argv, environment = order["argv"], order["environment"]
    moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 10) for descriptor in descriptors]
    heeded = [number for number in IGNORED if not (order["deaf"] and number in (signal.SIGINT, signal.SIGQUIT))]
    try:
        os.chdir(order["cwd"])
        # posix_spawn is quicker than a fork, but has no portable way to take a controlling terminal. Nor can it begin
        # a session in a Python that was built for old systems too, as conda's is.
        if not order["terminal"]:
            actions = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(moved)]
            with contextlib.suppress(NotImplementedError):
                return os.posix_spawn(argv[0], argv, environment, file_actions=actions, setsid=True, setsigdef=heeded)
        if pid := os.fork():
            return pid
        try:
            if order["terminal"]:
                os.login_tty(os.dup(moved[0]))
            else:
                os.setsid()
            for number, descriptor in enumerate(moved):
                os.dup2(descriptor, number)
            for number in heeded:
                signal.signal(number, signal.SIG_DFL)
            os.execve(argv[0], argv, environment)
        except (OSError, ValueError) as error:
            _could_not_start(moved[2], error)
        finally:
            os._exit(CANNOT_START)
    except (OSError, ValueError) as error:
        _could_not_start(moved[2], error)
        return 0
    finally:
        os.chdir("/")
        for descriptor in (*descriptors, *moved):
            os.close(descriptor)


class Keeper:
    def __init__(self, control: socket.socket, lineage: Lineage) -> None:
        self._control, self._lineage = control, lineage
        self._unread = b""
        self._kill_at = float("inf")

    def run(self, descriptors: list[int]) -> None:
        while not (orders := self._orders()):
            if orders is None:
                return
        order = orders.pop(0)
        order["environment"] |= self._lineage.adopt()
        woken = _wake_on_child_exit()
        if pid := _spawn(order, descriptors):
            self._report(pid=pid)
        else:
            self._report(exit=CANNOT_START)
        watched = [woken, self._control.fileno()]
        while True:
            self._obey(orders or [])
            ended, has_children = _reap()
            if pid in ended:
                self._report(exit=ended[pid])
            if not self._lineage.remains(has_children):
                return
            if killing := time.monotonic() >= self._kill_at:
                _signal(self._lineage.members(), signal.SIGKILL)
            ready = select.select(watched, [], [], KILL_POLL_SECONDS if killing else POLL_SECONDS)[0]
            if woken in ready:
                os.read(woken, 4096)
            orders = self._orders() if self._control.fileno() in ready else []
            if orders is None:
                watched, self._kill_at = [woken], 0

    def _orders(self) -> list[dict[str, Any]] | None:
        """The whole lines that have arrived, or None once the daemon is gone."""
        try:
            data = self._control.recv(1 << 16)
        except OSError:
            return None
        *lines, self._unread = (self._unread + data).split(b"\n")
        return list(map(json.loads, lines)) if data else None

    def _obey(self, orders: list[dict[str, Any]]) -> None:
        for order in orders:
            if order.get("signal"):
                _signal(members := self._lineage.members(), order["signal"])
                if "kill_after" in order:
                    _signal(members, signal.SIGCONT)  # A stopped process cannot act on what it was sent.
                    self._kill_at = min(self._kill_at, time.monotonic() + order["kill_after"])
            else:
                self._report(members=self._lineage.members())

    def _report(self, **message: Any) -> None:
        with contextlib.suppress(OSError):
            self._control.sendall(json.dumps(message).encode() + b"\n")


def _end_strays(keepers: set[int]) -> None:
    """A keeper was killed. Where orphans come to the nursery, its command is now a child here and must not live on."""
    import psutil

    for child in psutil.Process().children():
        if child.pid not in keepers:
            with contextlib.suppress(psutil.Error):
                _signal([child.pid, *(descendant.pid for descendant in child.children(recursive=True))], signal.SIGKILL)


def main() -> None:
    for number in IGNORED:
        signal.signal(number, signal.SIG_IGN)
    daemon, lineage, woken = socket.socket(fileno=0), host.new_lineage(), _wake_on_child_exit()
    lineage.adopt()
    keepers: set[int] = set()
    while True:
        ready = select.select([0, woken], [], [])[0]
        if woken in ready:
            os.read(woken, 4096)
            ended, _ = _reap()
            keepers -= ended.keys()
            if any(ended.values()):
                _end_strays(keepers)
        if 0 in ready:
            message, descriptors, _, _ = socket.recv_fds(daemon, 1, 8)
            if not message:
                return
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            if (pid := os.fork()) == 0:
                code = 1
                try:
                    with socket.socket(fileno=descriptors[0]) as control:
                        Keeper(control, lineage).run(descriptors[1:])
                    code = 0
                except Exception:
                    sys.excepthook(*sys.exc_info())  # To the daemon's crash log.
                finally:
                    os._exit(code)
            keepers.add(pid)
            for descriptor in descriptors:
                os.close(descriptor)


if __name__ == "__main__":
    main()
