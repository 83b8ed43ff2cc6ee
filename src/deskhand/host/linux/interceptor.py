"""Answering a process tree's stopped calls, one at a time."""

import collections
import contextlib
import errno
import os
import select
import signal
import threading
import time
from collections.abc import Sequence
from typing import Any

from deskhand.host.interception import Again, Observer, alias
from deskhand.host.linux import inotify, kernel, requests
from deskhand.host.linux.caller import Caller
from deskhand.host.linux.emulator import Emulator, LetThrough, MustWait, Opened
from deskhand.host.linux.listener import Listener, StoppedCall
from deskhand.host.linux.mounts import Aliases
from deskhand.host.linux.sockets import SessionSockets

# What the kernel's own calls return when a signal arrives. It restarts the call or gives EINTR, as the handler asks.
ERESTARTSYS = 512
PIPE_CHECK_SECONDS = 0.02
ATTEMPTS = 10_000
# So many calls, each within the gap of the last, are a burst. Other work gets a turn after the limit.
BURST_CALLS, BURST_GAP_MS, BURST_LIMIT = 16, 2, 64


class PipeOpening(threading.Thread):
    """An open that waits for the other end of a named pipe, off the thread that answers all other calls."""

    def __init__(self, listener: Listener, call: StoppedCall, wanted: MustWait) -> None:
        super().__init__(daemon=True)
        self._listener, self._call, self._wanted = listener, call, wanted
        self._abandoned = False

    def run(self) -> None:
        handle, flags = self._wanted.handle, self._wanted.flags
        path, own_flags = alias(handle).encode(), flags & ~(os.O_NOFOLLOW | os.O_CREAT) | os.O_CLOEXEC
        try:
            while True:
                try:
                    descriptor = kernel.checked(kernel.libc.open(path, own_flags))
                except InterruptedError:
                    if not self._abandoned:
                        continue
                    self._listener.answer(self._call, error=ERESTARTSYS)
                except OSError as error:
                    self._listener.answer(self._call, error=error.errno or errno.EIO)
                else:
                    self._listener.hand_over(self._call, descriptor, flags)
                return
        finally:
            os.close(handle)

    def interrupt_if_signalled(self) -> None:
        with contextlib.suppress(OSError), contextlib.closing(Caller(self._call.thread)) as caller:
            if not self._listener.is_waiting(self._call) or caller.has_signal():
                self._abandoned = True
                signal.pthread_kill(self.ident or 0, signal.SIGUSR1)


class SeccompInterceptor:
    def __init__(
        self, descriptors: Sequence[int], restrictions: dict[str, Any], names: dict[bytes, Any], *, confined: bool
    ) -> None:
        listener, *table = descriptors
        self._sockets = SessionSockets(table[0], restrictions["direct"]) if table else None
        self._listener, self._restrictions, self._names = Listener(listener), restrictions, names
        self._is_strict, self._is_root = restrictions["direct"] is not None, os.geteuid() == 0 and not confined
        if confined and os.geteuid() == 0:
            kernel.use_capabilities(False)
        self._root, self._thread, self._burst, self._last_call = -1, 0, 0, 0.0
        self._aliases = None if self._is_strict else Aliases()
        self._accepted: collections.deque[StoppedCall] = collections.deque()
        self._closes: inotify.Inotify | None = None
        self._watched: set[int] = set()
        self._pipes: list[PipeOpening] = []
        self._arrivals, self._all = select.poll(), select.poll()
        for poll in (self._arrivals, self._all):
            poll.register(listener, select.POLLIN)

    def attach(self, observer: Observer) -> None:
        self._observer = observer
        self._emulator = Emulator(observer, self._listener, self._restrictions, is_root=self._is_root)

    def close(self) -> bool:
        for descriptor in {self._listener.descriptor, self._root} - {-1}:
            os.close(descriptor)
        if self._sockets:
            self._sockets.close()
        if os.geteuid() == 0:
            kernel.use_capabilities(True)
        return not (self._closes or self._pipes)

    def serve(self, descriptors: Sequence[int], seconds: float) -> list[int]:
        deadline, listener = time.monotonic() + seconds, self._listener.descriptor
        for descriptor in descriptors:
            self._all.register(descriptor, select.POLLIN)
        try:
            while True:
                self._observer.idle()
                left = 0 if self._accepted else max(deadline - time.monotonic(), 0)
                events = dict(self._all.poll(1000 * (min(left, PIPE_CHECK_SECONDS) if self._pipes else left)))
                if (arrival := events.pop(listener, 0)) & select.POLLIN:
                    self._accept()
                elif arrival:  # The last process has gone.
                    self._all.unregister(listener)
                if self._closes and events.pop(self._closes.descriptor, 0):
                    self._report_closes()
                self._answer_all()
                if self._pipes:
                    self._pipes = [opening for opening in self._pipes if opening.is_alive()]
                    for opening in self._pipes:
                        opening.interrupt_if_signalled()
                if events or time.monotonic() >= deadline:
                    return list(events)
        finally:
            for descriptor in descriptors:
                self._all.unregister(descriptor)

    def _answer_all(self) -> None:
        """In a burst of calls, wake for nothing else: each waking costs a third of what a call does."""
        for _ in range(BURST_LIMIT if self._accepted else 0):
            if not self._accepted:
                ready = self._arrivals.poll(BURST_GAP_MS)
                if not (ready and ready[0][1] & select.POLLIN and self._accept()):
                    self._burst = 0
                    return
            if self._watched:
                self._report_closes()
            self._answer(self._accepted.popleft())
            if self._burst < BURST_CALLS:
                now = time.monotonic()
                self._burst, self._last_call = (
                    self._burst + 1 if now - self._last_call < BURST_GAP_MS / 1000 else 0,
                    now,
                )
                return

    def _accept(self) -> bool:
        if call := self._listener.receive():
            self._accepted.append(call)
        return call is not None

    def program(self) -> str:
        try:
            return os.readlink(f"/proc/{self._thread}/exe")
        except OSError:
            return ""

    def accept_waiting(self) -> None:
        while any(event & select.POLLIN for _, event in self._arrivals.poll(0)):
            self._accept()

    def watch_close(self, handle: int) -> int | None:
        try:
            if self._closes is None:
                self._closes = inotify.Inotify()
                self._all.register(self._closes.descriptor, select.POLLIN)
            self._watched.add(key := self._closes.add(handle, inotify.CLOSE_WRITE | inotify.ONE_SHOT))
        except OSError:
            return None
        return key

    def unwatch(self, key: int) -> None:
        if self._closes:
            self._watched.discard(key)
            self._closes.remove(key)

    def _report_closes(self) -> None:
        for key, mask, _ in self._closes.events() if self._closes else ():
            if mask & inotify.CLOSE_WRITE and key in self._watched:
                self._watched.remove(key)
                self._observer.closed(key)

    def _answer(self, call: StoppedCall) -> None:
        self._thread = call.thread
        try:
            outcome = self._carry_out(call)
        except LetThrough:
            self._listener.let_through(call)
        except OSError as error:
            self._listener.answer(call, error=error.errno or errno.EIO)
        else:
            if outcome is None:
                self._listener.answer(call)
            elif isinstance(outcome, Opened):
                self._listener.hand_over(call, outcome.descriptor, outcome.flags)
            else:
                signal.signal(signal.SIGUSR1, lambda *_: None)
                self._pipes.append(opening := PipeOpening(self._listener, call, outcome))
                opening.start()

    def _carry_out(self, call: StoppedCall) -> Opened | MustWait | None:
        (name, abi), observer, emulator = self._names[call.kind], self._observer, self._emulator
        if self._is_strict and self._root < 0:  # The first call comes before the command could have changed its root.
            self._root = os.open(f"/proc/{call.thread}/root", kernel.O_PATH)
        if name == "connect":
            with contextlib.closing(Caller(call.thread, self._root)) as caller:
                if self._sockets and self._sockets.connect(caller, abi, call.arguments):
                    return None
            raise LetThrough
        for _ in range(ATTEMPTS):
            caller, request, again = Caller(call.thread, self._root, self._aliases, by_root=self._is_root), None, False
            emulator.begin(call, caller)
            try:
                request = requests.decode(name, abi, caller, call.arguments)
                observer.begin_call()
                outcome: Opened | MustWait | None = getattr(emulator, request[0])(*request[1:])
                return outcome
            except Again:
                again = True
            except OSError as error:
                if self._is_strict or emulator.judged:
                    raise
                # With no sandbox to uphold, the kernel has the last word on a call that could not be followed.
                if request is None and error.errno == errno.EPERM and name != "openat2":
                    observer.missed("a program that keeps its memory private")
                raise LetThrough from None
            finally:
                observer.end_call(again=again)
                caller.close()
        raise OSError(errno.EAGAIN, "The path keeps changing")
