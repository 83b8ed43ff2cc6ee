"""The process that starts a run's program and records its writes, for as long as any of its descendants lives.

It is a reaper that outlives the daemon. With none, it logs where the next daemon will look, and tries to connect.
"""

import contextlib
import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Collection
from typing import Any

import psutil

from deskhand import daemon_connect, host
from deskhand.host import spawning
from deskhand.journal import away
from deskhand.journal.records import Author
from deskhand.processes.reaper import KILL_POLL_SECONDS, POLL_SECONDS, REQUESTS, signal_each
from deskhand.sandbox.supervisor import InSandbox, Supervised

Message = dict[str, Any]
RETRY_SECONDS, SETTLE_SECONDS = 0.5, 60


class Line:
    """JSON lines on a socket."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket, self._unread = connection, b""
        self.waiting: list[Message] = []

    def send(self, **message: Any) -> None:
        with contextlib.suppress(OSError):
            self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> bool:
        """Add what has arrived to `waiting`. False once the other end has gone."""
        try:
            data = self.socket.recv(1 << 16)
        except OSError:
            return False
        *lines, self._unread = (self._unread + data).split(b"\n")
        self.waiting += map(json.loads, lines)
        return bool(data)

    def next(self) -> Message | None:
        while not self.waiting:
            if not self.receive():
                return None
        return self.waiting.pop(0)


class _InTerminal(Supervised):
    """A program that gets all that the command had: its descriptors, its process group and its terminal."""

    is_expendable = False
    signal_mask: Collection[int] = ()

    def _launch(self, order: Message, descriptors: list[int]) -> int:
        argv, environment, ignored_by_python = order["argv"], order["environment"], (signal.SIGPIPE, signal.SIGXFSZ)
        # As a shell does, `env` runs a script that has no first line to say how.
        command = argv if "=" in argv[0] else ["/usr/bin/env", *argv]
        return os.posix_spawn(
            command[0], command, environment, setsigmask=self.signal_mask, setsigdef=ignored_by_python
        )


class Keeper:
    def __init__(self, daemon: Line, front: Line, hello: Message, plan: Message) -> None:
        self._daemon: Line | None = daemon
        self._front, self._hello, self._plan = front, hello, plan
        self._folder, self._recording = daemon_connect.state_folder(), plan["extras"].get("recording")
        self._note: int | None = None
        self._pid, self._is_stopped, self._is_frozen, self._has_front = 0, False, False, True
        self._code: int | None = None
        self._retry_at, self._kill_at, self._settle_by = 0.0, float("inf"), float("inf")
        self._is_settled = False

    def keep(self, order: Message, descriptors: list[int], signal_mask: Collection[int]) -> None:
        """Without a sandbox there are no `descriptors`: the program inherits this process's."""
        lineage, extras = host.new_lineage(), self._plan["extras"]
        self._children: Supervised
        channel, inherited = [], _inherited()
        if self._hello["sandbox"]:  # Its program starts as an agent's command does, in a session of its own.
            for number in inherited:
                os.set_inheritable(number, False)
            spawning.ignore_signals()
            os.setsid()
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
        if self._plan["init"]:
            lineage.adopt()
            self._children = InSandbox(lineage, extras)
            channel = [self._open_sandbox()]
        elif self._hello["sandbox"]:
            self._children = Supervised(lineage, extras)
        else:
            self._children = in_terminal = _InTerminal(lineage, extras)
            in_terminal.signal_mask = signal_mask
        self._children.ask = self._ask
        self._pid = self._children.start(order | {"extras": extras}, [*(descriptors or (0, 1, 2)), *channel])
        _detach({*inherited, *descriptors} - {0, 1, 2})
        self._tell(pid=self._pid)
        if self._pid:
            self._serve()
        self._children.finish()
        self._close_note()
        self._tell(done=True)
        self._let_front_go()

    def _open_sandbox(self) -> int:
        """Gives the channel on which its init starts the program."""
        self._box, theirs = socket.socketpair()
        with theirs:
            order = {"argv": self._plan["init"], "environment": {}, "cwd": "/", "terminal": False}
            spawning.spawn(order, [theirs.fileno(), 2, 2])
        for descriptor in socket.recv_fds(self._box, 1, 2)[1]:
            os.close(descriptor)
        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(OSError):  # If it has ended, the channel is found closed.
            socket.send_fds(self._box, [b"+"], [theirs.fileno()])
        return ours.detach()

    def _serve(self) -> None:
        children, ready, remain = self._children, list[int](), True
        while True:
            if remain:
                code, remain = children.news(woken=children.descriptor in ready)
                if self._code is None and (code is not None or not remain):
                    self._ended(-signal.SIGKILL if code is None else code)
            if self._code is None:
                self._mirror_a_stop()
            if self._daemon is None and time.monotonic() > self._retry_at:
                self._reconnect()
            if self._code is not None and (self._daemon is None or time.monotonic() > self._settle_by):
                self._is_settled = True
            if self._is_settled and not (remain and self._hello["sandbox"]):
                if not remain:
                    return
                self._let_front_go()
            if killing := remain and time.monotonic() >= self._kill_at:
                signal_each(children.members(), signal.SIGKILL)
            lines = [line.socket.fileno() for line in (self._daemon, self._has_front and self._front) if line]
            watched = [*lines, *[children.descriptor] * remain]
            ready = children.wait(watched, KILL_POLL_SECONDS if killing else POLL_SECONDS)
            self._hear(ready)

    def _ended(self, code: int) -> None:
        self._code, self._retry_at, self._settle_by = code, 0, time.monotonic() + SETTLE_SECONDS
        self._tell(exit=code)
        if self._hello["sandbox"]:  # Its way to the terminal and to the network goes with the command.
            self._obey({"signal": signal.SIGTERM, "kill_after": 2})

    def _let_front_go(self) -> None:
        if self._has_front:
            self._front.send(exit=spawning.CANNOT_START if self._code is None else self._code)
            self._has_front = False

    def _mirror_a_stop(self) -> None:
        """The shell knows only the command, so that must stop when the program does."""
        was_stopped, self._is_stopped = self._is_stopped, is_stopped(self._pid)
        if self._is_stopped and not (was_stopped or self._is_frozen):
            self._front.send(stopped=self._pid)

    def _hear(self, ready: list[int]) -> None:
        if self._has_front and self._front.socket.fileno() in ready:
            if not self._front.receive():  # It was killed, which was meant for the program.
                self._has_front = False
                signal_each([self._pid] if self._code is None else [], signal.SIGKILL)
            while self._front.waiting:
                number = (message := self._front.waiting.pop(0)).get("signal")
                self._is_stopped &= "continued" not in message
                if number and self._code is None and not (self._is_frozen and number == signal.SIGCONT):
                    signal_each([self._pid], number)
        if not (daemon := self._daemon):
            return
        is_there = not select.select([daemon.socket], [], [], 0)[0] or daemon.receive()
        while daemon.waiting and is_there:
            is_there = self._obey(daemon.waiting.pop(0))
        if not is_there:
            self._go_on_alone(daemon)

    def _obey(self, order: Message) -> bool:
        """False if the daemon is leaving."""
        if number := order.get("signal"):
            if number in (signal.SIGSTOP, signal.SIGCONT):
                self._is_frozen = number == signal.SIGSTOP
            signal_each(members := self._children.members(), number)
            if "kill_after" in order:
                signal_each(members, signal.SIGCONT)
                self._kill_at = min(self._kill_at, time.monotonic() + order["kill_after"])
        elif REQUESTS & order.keys():
            reply = self._children.reply(order)
            if "renew" in order:
                self._recording = order["renew"]
                self._close_note()
            self._tell(reply=reply)
        elif "say" in order:
            self._front.send(**order)
        self._is_settled |= "settled" in order
        return not ("leave" in order or "error" in order)

    def _tell(self, **message: Any) -> None:
        if self._daemon:
            self._daemon.send(**message)

    def _ask(self, question: Message, meanwhile: Callable[[], None]) -> Any:
        """For more room in the history. With no daemon to make it, the program gets what it needs."""
        self._tell(question=question, number=(number := time.monotonic_ns()))
        while (daemon := self._daemon) and not any("leave" in order for order in daemon.waiting):
            meanwhile()
            if select.select([daemon.socket], [], [], KILL_POLL_SECONDS)[0] and not daemon.receive():
                break
            if answers := [order["answer"] for order in daemon.waiting if order.get("number") == number]:
                return answers[0]
        return question["bytes"]

    def _go_on_alone(self, daemon: Line) -> None:
        self._daemon, self._retry_at = None, time.monotonic() + RETRY_SECONDS
        if self._recording and self._note is None:
            recordings, author = os.path.dirname(self._recording["folder"]), Author(**self._plan["author"])
            with contextlib.suppress(OSError):
                folder, self._note = away.begin(recordings, author, self._recording["roots"])
                self._children.renew(self._recording | {"folder": folder, "allowance": sys.maxsize})
        daemon.socket.close()

    def _close_note(self) -> None:
        if self._note is not None:
            os.close(self._note)
            self._note = None

    def _reconnect(self) -> None:
        self._retry_at = time.monotonic() + RETRY_SECONDS
        with contextlib.suppress(OSError):
            self._daemon = Line(daemon_connect.connect(self._folder))
            self._tell(**self._hello | {"pid": self._pid, "is_compared": not self._recording})
            if self._code is not None:
                self._tell(exit=self._code)
            if self._is_frozen:  # The new daemon says so again, if it is still paused.
                self._obey({"signal": signal.SIGCONT})


def is_stopped(pid: int) -> bool:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


def _inherited() -> list[int]:
    """The descriptors that the command was given beside its streams."""
    found = []
    for number in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2}:
        with contextlib.suppress(OSError):
            found += [number] * os.get_inheritable(number)
    return found


def _detach(descriptors: Collection[int]) -> None:
    """Leave the terminal, and let go of all that is the program's, or a pipe that it writes to would never end."""
    if os.getsid(0) != os.getpid():
        os.setsid()
    os.chdir("/")
    for number in descriptors:
        os.close(number)
    with open(os.devnull, "r+b") as nothing:
        for number in (0, 1, 2):
            os.dup2(nothing.fileno(), number)
