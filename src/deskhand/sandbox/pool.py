"""Sandboxes that stay up between commands. Setting one up takes several times as long as a short command does.

One runs one command at a time, and is used again only by the same session under the same rules. A session's
sandboxes share one loopback, so that a command can reach a server that another has started.
"""

import asyncio
import contextlib
import os
import socket
import tempfile
from dataclasses import dataclass

from deskhand.base.errors import Unavailable
from deskhand.base.tasks import Tasks
from deskhand.base.text import shorten
from deskhand.host.sandbox import Sandbox
from deskhand.processes.tree import ForkServer, Launch, Tree

IDLE_SECONDS, IDLE_LIMIT = 120, 4

Key = tuple[str, ...]


@dataclass(eq=False)
class Mounts:
    mounts: int
    """A sandbox's mount table, open."""

    def __post_init__(self) -> None:
        self.first_mounts = self.read_mounts()

    def read_mounts(self) -> bytes:
        table = b""
        while more := os.pread(self.mounts, 65536, len(table)):
            table += more
        return table


@dataclass(eq=False)
class Box(Mounts):
    key: Key
    tree: Tree
    line: socket.socket
    network: int
    """Its network namespace, open."""
    expiry: asyncio.TimerHandle | None = None

    def is_intact(self) -> bool:
        """A mount goes when the file under it is replaced from outside, and follows a file that is moved."""
        with contextlib.suppress(OSError):
            return not self.tree.exited.is_set() and self.read_mounts() == self.first_mounts
        return False

    def channel(self) -> socket.socket:
        """For a reaper to start one command on."""
        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(OSError):  # If it has ended, the reaper finds the channel closed.
            socket.send_fds(self.line, [b"+"], [theirs.fileno()])
        return ours


class Pool:
    def __init__(self, fork_server: ForkServer, sandbox: Sandbox) -> None:
        self._fork_server, self._sandbox, self._tasks = fork_server, sandbox, Tasks()
        self._up: list[Box] = []
        self._starting = asyncio.Lock()
        self._idle: list[Box] = []
        self._closed = False

    async def take(self, command: list[str], session: str) -> Box:
        key = (session, *command)
        for box in [box for box in self._idle if box.key == key]:
            self._leave(box)
            if box.is_intact():
                return box
            self.end(box)
        async with self._starting:
            self._up.append(box := await self._start(key, command))
        return box

    async def _start(self, key: Key, command: list[str]) -> Box:
        line, theirs = socket.socketpair()
        with contextlib.ExitStack() as unwind, tempfile.TemporaryFile() as complaints:
            unwind.enter_context(line)
            with theirs:
                streams = [theirs.fileno(), complaints.fileno(), complaints.fileno()]
                if sibling := next((box for box in self._up if box.key[0] == key[0]), None):
                    command, streams = self._sandbox.joining(command), [*streams, sibling.network]
                tree = await self._fork_server.start(Launch(command, {}, "/"), streams, listed=False)
            self._tasks.start(asyncio.wait([tree.gone]))
            unwind.callback(tree.end, grace=0)
            loop, ready = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(line.fileno(), ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(line.fileno())
            if not (given := socket.recv_fds(line, 1, 2)[1]):
                complaints.seek(0)
                why = shorten(" ".join(complaints.read().decode(errors="replace").split()), 300)
                raise Unavailable("sandbox_unavailable", f"The command was not run: the sandbox did not start. {why}")
            for descriptor in given:
                os.set_inheritable(descriptor, False)
            box = Box(given[0], key, tree, line, given[1])
            unwind.pop_all()
        return box

    def give_back(self, box: Box) -> None:
        """Its command has ended."""
        if self._closed:
            self.end(box)
            return
        self._idle.append(box)
        box.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.end, box)
        if len(self._idle) > IDLE_LIMIT:
            self.end(self._idle[0])

    def _leave(self, box: Box) -> None:
        if box.expiry:
            box.expiry.cancel()
            box.expiry = None
            self._idle.remove(box)

    def end(self, box: Box) -> None:
        self._leave(box)
        box.line.close()
        self._up.remove(box)
        os.close(box.mounts)
        os.close(box.network)
        box.tree.end(grace=0)

    def end_idle(self) -> None:
        for box in list(self._idle):
            self.end(box)

    async def close(self) -> None:
        self._closed = True
        self.end_idle()
        await self._tasks.wait()
