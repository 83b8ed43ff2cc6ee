"""The fork server and its reapers. The fork server runs as a program, with a socket to the daemon as stdin.

The daemon sends the fork server a control socket and the command's descriptors, and it passes them to a reaper. On the
control socket, in JSON lines, the reaper is told what to run and what to signal, and reports the pid and the exit
code. It closes the socket when the last descendant is gone. If the daemon's end closes, it kills them all.
"""

import contextlib
import gc
import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from deskhand import host
from deskhand.host import spawning
from deskhand.host.lineage import Lineage

POLL_SECONDS = 0.25
KILL_POLL_SECONDS = 0.02
IDLE_SECONDS = 120
REQUESTS = frozenset({"members", "flush", "renew"})


def signal_each(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


class Children:
    """A command's processes, as descendants of this one."""

    is_expendable = True

    def __init__(self, lineage: Lineage) -> None:
        self._lineage, self._pid = lineage, 0
        self.descriptor = -1
        """Readable when there is news of them."""

        self.ask: Callable[[dict[str, Any], Callable[[], None]], Any] = lambda *_: None
        """Puts a question to the daemon, and calls a function now and then until the answer comes."""

    def start(self, order: dict[str, Any], descriptors: list[int]) -> int:
        """Gives the pid, or 0."""
        order["environment"] |= self._lineage.adopt(expendable=self.is_expendable)
        self.descriptor = spawning.wake_on_child_exit()
        self._pid = self._spawn(order, descriptors)
        self._lineage.started(self._pid)
        return self._pid

    def _spawn(self, order: dict[str, Any], descriptors: list[int]) -> int:
        return self._launch(order, descriptors)

    def _launch(self, order: dict[str, Any], descriptors: list[int]) -> int:
        return spawning.spawn(order, descriptors)

    def reply(self, request: dict[str, Any]) -> Any:
        """To one of the daemon's requests, which `Tree` describes."""
        return self.members() if "members" in request else None

    def news(self, *, woken: bool) -> tuple[int | None, bool]:
        """The command's exit code if it has just ended, and whether any process is left."""
        if woken:
            os.read(self.descriptor, 4096)
        ended, has_children = spawning.reap()
        return ended.get(self._pid), self._lineage.remains(has_children)

    def members(self) -> list[int]:
        return self._lineage.members()

    def wait(self, descriptors: list[int], seconds: float) -> list[int]:
        """Gives those that became readable."""
        return select.select(descriptors, [], [], seconds)[0]

    def finish(self) -> None:
        """The last of them has gone, and the daemon is about to be told."""

    def release(self) -> bool:
        """Put this process back as it was. False if that cannot be done, so that it must end."""
        spawning.stop_waking(self.descriptor)
        return True


MakeChildren = Callable[[Lineage, dict[str, Any]], Children]


class Reaper:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._unread = b""
        self._set_aside: list[dict[str, Any]] = []
        self._kill_at = float("inf")

    def _ask(self, question: dict[str, Any], meanwhile: Callable[[], None]) -> Any:
        """None if the command is to be ended first, or the daemon has gone."""
        self._report(question=question, number=(number := time.monotonic_ns()))
        while not any("kill_after" in order for order in self._set_aside):
            meanwhile()
            orders = self._orders() if select.select([self._control], [], [], KILL_POLL_SECONDS)[0] else []
            if orders is None:
                break
            self._set_aside += [order for order in orders if "answer" not in order]
            for order in orders:
                if order.get("number") == number:
                    return order["answer"]
        return None

    def run(self, descriptors: list[int], make: Callable[[dict[str, Any]], Children]) -> bool:
        """Gives whether this process can keep another command."""
        while not (orders := self._orders()):
            if orders is None:
                return False
        children = make(order := orders.pop(0))
        children.ask = self._ask
        pid = children.start(order, descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        self._report(**{"pid": pid} if pid else {"exit": spawning.CANNOT_START})
        watched, ready = [children.descriptor, self._control.fileno()], []
        while pid:
            self._obey(orders or [], children)
            code, remain = children.news(woken=children.descriptor in ready)
            if code is not None:
                self._report(exit=code)
            if not remain:
                break
            if killing := time.monotonic() >= self._kill_at:
                signal_each(children.members(), signal.SIGKILL)
            ready = children.wait(watched, KILL_POLL_SECONDS if killing else POLL_SECONDS)
            orders, self._set_aside = self._set_aside, []
            if self._control.fileno() in ready and select.select([self._control], [], [], 0)[0]:
                more = self._orders()
                orders = None if more is None else orders + more
            if orders is None:
                watched, self._kill_at = [children.descriptor], 0
        children.finish()
        self._report(done=True)
        self._control.close()
        return children.release()

    def _orders(self) -> list[dict[str, Any]] | None:
        """The whole lines that have arrived, or None once the daemon is gone."""
        try:
            data = self._control.recv(1 << 16)
        except OSError:
            return None
        *lines, self._unread = (self._unread + data).split(b"\n")
        return list(map(json.loads, lines)) if data else None

    def _obey(self, orders: list[dict[str, Any]], children: Children) -> None:
        for order in orders:
            if order.get("signal"):
                signal_each(members := children.members(), order["signal"])
                if "kill_after" in order:
                    signal_each(members, signal.SIGCONT)  # A stopped process cannot act on what it was sent.
                    self._kill_at = min(self._kill_at, time.monotonic() + order["kill_after"])
            elif REQUESTS & order.keys():
                self._report(reply=children.reply(order))

    def _report(self, **message: Any) -> None:
        with contextlib.suppress(OSError):
            self._control.sendall(json.dumps(message).encode() + b"\n")


def _end_strays(reapers: set[int]) -> None:
    """A reaper was killed. Where orphans come to the fork server, its command is now a child, and is ended."""
    import psutil

    for child in psutil.Process().children():
        if child.pid not in reapers:
            with contextlib.suppress(psutil.Error):
                signal_each(
                    [child.pid, *(descendant.pid for descendant in child.children(recursive=True))], signal.SIGKILL
                )


def _keep_commands(fork_server: socket.socket, make: Callable[[dict[str, Any]], Children]) -> None:
    """One after another, for as long as they leave nothing behind in this process."""
    while descriptors := spawning.receive_descriptors(fork_server):
        with socket.socket(fileno=descriptors[0]) as control:
            if not Reaper(control).run(descriptors[1:], make):
                return
        fork_server.send(b"+")


class _ForkServer:
    def __init__(self, make: MakeChildren) -> None:
        self._daemon, self._lineage, self._make = socket.socket(fileno=0), host.new_lineage(), make
        self._reapers: set[int] = set()
        self._busy: dict[int, socket.socket] = {}
        self._idle: socket.socket | None = None
        """A reaper that has run a command is several times quicker at the next than a new one is."""

    def serve(self) -> None:
        woken = spawning.wake_on_child_exit()
        self._lineage.adopt()
        while True:
            ready = select.select([0, woken, *self._busy], [], [], IDLE_SECONDS if self._idle else None)[0]
            if not ready:
                self._make_idle(None)
            for line in [self._busy.pop(descriptor) for descriptor in ready if descriptor in self._busy]:
                with contextlib.suppress(ConnectionError):
                    if line.recv(1):
                        self._make_idle(line)
                        continue
                line.close()
            if woken in ready:
                os.read(woken, 4096)
                ended, _ = spawning.reap()
                self._reapers -= ended.keys()
                if any(ended.values()):
                    _end_strays(self._reapers)
            if 0 in ready:
                if not (descriptors := spawning.receive_descriptors(self._daemon)):
                    return
                self._hand_on(descriptors)

    def _make_idle(self, line: socket.socket | None) -> None:
        if self._idle:
            self._idle.close()
        self._idle = line

    def _hand_on(self, descriptors: list[int]) -> None:
        while True:
            line, self._idle = self._idle or self._fork(descriptors), None
            with contextlib.suppress(ConnectionError):  # The idle one may have been killed.
                socket.send_fds(line, [b"+"], descriptors)
                break
            line.close()
        self._busy[line.fileno()] = line
        for descriptor in descriptors:
            os.close(descriptor)

    def _fork(self, not_its_own: list[int]) -> socket.socket:
        ours, theirs = socket.socketpair()
        if pid := os.fork():
            theirs.close()
            self._reapers.add(pid)
            return ours
        code = 1
        try:
            for line in (ours, *self._busy.values()):
                line.close()
            for descriptor in not_its_own:
                os.close(descriptor)
            with contextlib.suppress(ConnectionError):
                _keep_commands(theirs, lambda order: self._make(self._lineage, order))
            code = 0
        except Exception:
            sys.excepthook(*sys.exc_info())  # To the daemon's crash log.
        finally:
            os._exit(code)


def main(make: MakeChildren = lambda lineage, _: Children(lineage)) -> None:
    spawning.ignore_signals()
    gc.freeze()  # Or each reaper's first collection would copy all the memory that it shares with the fork server.
    _ForkServer(make).serve()


if __name__ == "__main__":
    main()
