"""The daemon's hold on a command and all that it starts."""

import asyncio
import contextlib
import json
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from deskhand.base.tasks import Tasks

GRACE_SECONDS = 2.0


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    environment: dict[str, str]
    cwd: str
    terminal: bool = False
    extras: Mapping[str, Any] = field(default_factory=dict)
    """For a fork server whose program knows more than keeping."""


class Tree:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.pid: int | None = None
        self.exit_code: int | None = None
        self.exited = asyncio.Event()
        """The command itself has ended, or its reaper was killed."""
        self.ended_cleanly = False
        """Its reaper saw the last process go, and was not itself killed."""
        self.on_question: Callable[[dict[str, Any]], Awaitable[Any]] | None = None
        """Answers what its reaper asks."""
        self._answering = Tasks()
        self._writer = writer
        self._frozen_at: float | None = None
        self._frozen_for = 0.0
        self._asked: list[asyncio.Future[Any]] = []
        self.gone = asyncio.create_task(self._listen(reader))
        """Done when no descendant is left."""

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            with contextlib.suppress(ConnectionError):
                async for line in reader:
                    match json.loads(line):
                        case {"pid": pid}:
                            self.pid = pid
                        case {"exit": code}:
                            self.exit_code = 128 - code if code < 0 else code  # As a shell reports a signal.
                            self.exited.set()
                        case {"question": asked, "number": number}:
                            self._answering.start(self._answer(asked, number))
                        case {"done": True}:
                            self.ended_cleanly = True
                        case {"reply": reply} if not (question := self._asked.pop(0)).done():
                            question.set_result(reply)
        finally:
            self.exited.set()
            self._writer.close()

    async def _answer(self, question: dict[str, Any], number: int) -> None:
        answer = None
        try:
            answer = await self.on_question(question) if self.on_question else None
        finally:
            self.tell(answer=answer, number=number)

    def clock(self) -> float:
        """Seconds that stand still while the tree is frozen, so that a pause uses up no timeout."""
        return (self._frozen_at or time.monotonic()) - self._frozen_for

    def freeze(self, frozen: bool) -> None:
        self._frozen_for = time.monotonic() - self.clock()
        self._frozen_at = time.monotonic() if frozen else None
        self.send(signal.SIGSTOP if frozen else signal.SIGCONT)

    def tell(self, **order: Any) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps(order).encode() + b"\n")

    def send(self, number: int) -> None:
        self.tell(signal=number)

    def end(self, number: int = signal.SIGTERM, grace: float = GRACE_SECONDS) -> None:
        """Signal every process, and kill whatever is left after the grace."""
        self.tell(signal=number, kill_after=grace)

    async def _request(self, **order: Any) -> Any:
        """Its reaper replies in order. None if that has gone."""
        self._asked.append(question := asyncio.get_running_loop().create_future())
        self.tell(**order)
        await asyncio.wait([question, self.gone], return_when=asyncio.FIRST_COMPLETED)
        return question.result() if question.done() else None

    async def members(self) -> list[int]:
        return await self._request(members=True) or []

    async def flush(self) -> None:
        """Returns once all the writes so far are in its recorder's log."""
        await self._request(flush=True)

    async def renew(self, recording: dict[str, Any]) -> None:
        """Returns once it is recorded under this order."""
        await self._request(renew=recording)


class ForkServer:
    def __init__(self, environment: Mapping[str, str], program: str = "deskhand.processes.reaper") -> None:
        self._environment, self._program = environment, program
        self._trees: dict[Tree, tuple[str, str]] = {}
        self._started: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    @property
    def pid(self) -> int | None:
        return self._started[0].pid if self._started else None

    async def start(
        self, launch: Launch, descriptors: Sequence[int], owner: str = "", client: str = "", *, listed: bool = True
    ) -> Tree:
        """The descriptors become the command's 0, 1, 2 and so on. The caller still closes its own copies.

        A tree that is not `listed` belongs to no one, and is not frozen.
        """
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._line(), [b"+"], [theirs.fileno(), *descriptors])
            tree = Tree(*await asyncio.open_unix_connection(sock=ours, limit=1 << 20))
        tree.tell(**vars(launch))
        if listed:
            self.enlist(tree, owner, client)
        return tree

    def enlist(self, tree: Tree, owner: str, client: str) -> None:
        self._trees[tree] = owner, client
        tree.gone.add_done_callback(lambda _: self._trees.pop(tree))

    async def owners(self, clients: Callable[[str], bool] = lambda _: True) -> dict[int, str]:
        """Every living process that was started here for these clients, and what it belongs to."""
        trees = [(tree, owner) for tree, (owner, client) in self._trees.items() if clients(client)]
        return {pid: owner for tree, owner in trees for pid in await tree.members()}

    async def end_all_of(self, client: str) -> None:
        for tree in (trees := [tree for tree, (_, whose) in self._trees.items() if whose == client]):
            tree.end()
        if trees:
            await asyncio.wait([tree.gone for tree in trees])

    def freeze(self, frozen: bool) -> None:
        for tree in self._trees:
            tree.freeze(frozen)

    def _line(self) -> socket.socket:
        if self._started and self._started[0].poll() is not None:
            self.close()
        if self._started is None:
            ours, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", self._program],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=self._environment,
                    cwd="/",
                    start_new_session=True,
                )
            self._started = process, ours
        return self._started[1]

    def close(self) -> None:
        if self._started:
            (process, line), self._started = self._started, None
            line.close()
            process.wait()
