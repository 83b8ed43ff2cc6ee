"""The scripts of automation tiles. They are the person's own, so they run unconfined, and only from their click."""

import asyncio
import contextlib
import os
import time
from dataclasses import dataclass, field
from io import FileIO

from deskhand.base.tasks import Tasks
from deskhand.gate.services import Services
from deskhand.packs.widgets.slot import TOPIC
from deskhand.processes import environment
from deskhand.processes.tree import Launch, Tree

TAIL_BYTES = 4000
LAST_WORDS_SECONDS = 0.2


@dataclass
class Started:
    tree: Tree | None = None
    output: bytes = b""
    at: float = field(default_factory=time.time)
    ended: bool = False


class Scripts:
    def __init__(self, services: Services, chores: Tasks) -> None:
        self._services, self._chores = services, chores
        self.latest: dict[str, Started] = {}
        """By tile."""

    async def start(self, tile: str, script: str) -> None:
        """Does nothing while the tile's script still runs."""
        if tile not in self.latest or self.latest[tile].ended:
            self.latest[tile] = started = Started()
            self._chores.start(self._run(started, script))
            self._services.events.publish(TOPIC)

    async def stop(self, tile: str) -> None:
        if (started := self.latest.get(tile)) and started.tree:
            started.tree.end()
            await asyncio.shield(started.tree.gone)

    async def _run(self, started: Started, script: str) -> None:
        fork_server = self._services.fork_server
        try:
            variables = environment.inherited() | {"PATH": await environment.login_path(fork_server)}
            launch = Launch([environment.shell(), "-c", script], variables, os.path.expanduser("~"))
            ours, theirs = os.pipe()
            pipe = FileIO(ours)
            with open(theirs, "wb"), open(os.devnull, "rb") as nothing:
                started.tree = await fork_server.start(launch, [nothing.fileno(), theirs, theirs])
            reading = self._chores.start(self._read(started, pipe))
            await started.tree.exited.wait()
            await asyncio.wait([reading], timeout=LAST_WORDS_SECONDS)  # What it left running may keep the pipe open.
        finally:
            started.ended = True
            self._services.events.publish(TOPIC)

    async def _read(self, started: Started, pipe: FileIO) -> None:
        reader = asyncio.StreamReader()
        loop = asyncio.get_running_loop()
        transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        with contextlib.closing(transport):
            while data := await reader.read(1 << 16):
                started.output = (started.output + data)[-TAIL_BYTES:]
                if not started.ended:
                    self._services.events.publish(TOPIC)
