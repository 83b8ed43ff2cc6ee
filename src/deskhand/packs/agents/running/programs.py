"""Running a provider's program, as a conversation in JSON lines or for one answer."""

import asyncio
import contextlib
import json
import signal
import socket
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from deskhand.base.settings import MIB
from deskhand.base.tasks import Tasks, in_time
from deskhand.host.running import Finished
from deskhand.packs.agents.running.faults import Fault
from deskhand.processes.tree import Launch, Tree

LINE_LIMIT = 32 * MIB
ANSWER_SECONDS, EXIT_SECONDS = 45, 5
COMPLAINT_LINES = 5
Stage = Literal["before", "work", "after"]


class Pipes:
    """A running program's input and output."""

    def __init__(
        self, tree: Tree, writer: asyncio.StreamWriter, reader: asyncio.StreamReader, owner: "Programs"
    ) -> None:
        self._tree, self._writer, self._reader, self._owner = tree, writer, reader, owner
        self.complaints: list[str] = []

    def send(self, message: Mapping[str, Any]) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    def end_input(self, last: str = "") -> None:
        if not self._writer.is_closing():
            self._writer.write(last.encode(errors="replace"))
            self._writer.close()

    async def events(self) -> AsyncIterator[dict[str, Any]]:
        async for line in _lines(self._reader):
            self._owner.on_life()
            try:
                event = json.loads(line)
            except (ValueError, RecursionError):
                self.complain(line)
            else:
                if isinstance(event, dict):
                    yield event

    def complain(self, line: str) -> None:
        if line := line.strip():
            self.complaints = [*self.complaints, line][-COMPLAINT_LINES:]
            self._owner.on_complaint(line)

    async def broke_off(self) -> Fault:
        """For output that ended before the turn did."""
        await asyncio.wait([self._tree.gone], timeout=EXIT_SECONDS)
        await asyncio.sleep(0.05)  # For its last words, which come by another way.
        fault = Fault.reported(" ".join(self.complaints))
        fault.message = f"Its program ended early (exit code {self._tree.exit_code}). {fault.message}"
        return fault


async def _lines(reader: asyncio.StreamReader) -> AsyncIterator[str]:
    with contextlib.suppress(ConnectionError):
        while not reader.at_eof():
            with contextlib.suppress(ValueError):  # A line over the limit is dropped.
                yield (await reader.readline()).decode(errors="replace")


@dataclass
class Programs:
    spawn: Callable[[Launch, Sequence[int], Stage], Awaitable[Tree]]
    """Starts a program with these descriptors as its 0, 1 and 2."""
    variables: dict[str, str]
    cwd: str = "/"
    on_life: Callable[[], None] = lambda: None
    on_complaint: Callable[[str], None] = lambda _: None
    stop_signal: int = signal.SIGTERM
    _stage: Stage = "before"
    _tasks: Tasks = field(default_factory=Tasks)

    async def output_of(
        self, command: Sequence[str], variables: Mapping[str, str] | None = None, given: str = ""
    ) -> Finished:
        """Through files, since these programs exit without waiting for a pipe to drain."""
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
            files[0].write(given.encode())
            files[0].seek(0)
            launch = Launch(list(command), {**self.variables, **(variables or {})}, self.cwd)
            tree = await self.spawn(launch, [file.fileno() for file in files], self._stage)
            try:
                with contextlib.suppress(TimeoutError):
                    await in_time(tree.exited.wait(), ANSWER_SECONDS)
            finally:
                tree.end(grace=0)
                await asyncio.wait([tree.gone])
            for file in files:
                file.seek(0)
            output, complaint = (file.read(LINE_LIMIT).decode(errors="replace") for file in files[1:])
        return Finished(1 if tree.exit_code is None else tree.exit_code, output, complaint)

    @contextlib.asynccontextmanager
    async def start(self, command: Sequence[str], variables: Mapping[str, str] | None = None) -> AsyncIterator[Pipes]:
        """When the block ends, so does every process that the program started."""
        launch = Launch(list(command), {**self.variables, **(variables or {})}, self.cwd)
        self._stage = "after"
        async with contextlib.AsyncExitStack() as stack:
            with contextlib.ExitStack() as far_ends:
                streams, descriptors = [], []
                for _ in range(3):
                    ours, theirs = socket.socketpair()
                    descriptors.append(far_ends.enter_context(theirs).fileno())
                    streams.append(await asyncio.open_unix_connection(sock=ours, limit=LINE_LIMIT))
                    stack.callback(streams[-1][1].transport.abort)
                tree = await self.spawn(launch, descriptors, "work")
            line = Pipes(tree, streams[0][1], streams[1][0], self)
            stack.push_async_callback(self._end, tree)
            self._tasks.start(_pass_on(streams[2][0], line))
            self._tasks.start(_end_with_leader(tree))
            yield line
            line.end_input()
            with contextlib.suppress(TimeoutError):  # It may still be saving the conversation.
                await in_time(tree.exited.wait(), EXIT_SECONDS)

    async def _end(self, tree: Tree) -> None:
        tree.end(self.stop_signal)
        await asyncio.wait([tree.gone])
        await self._tasks.cancel()


async def _pass_on(reader: asyncio.StreamReader, line: Pipes) -> None:
    async for complaint in _lines(reader):
        line.complain(complaint)


async def _end_with_leader(tree: Tree) -> None:
    """What it left running would hold its output open."""
    await tree.exited.wait()
    tree.end()
