"""One command, from its start until its last process is gone."""

import asyncio
import contextlib
import signal
from dataclasses import dataclass, field

from deskhand.gate.effect import Effect
from deskhand.host.sandbox import Confinement
from deskhand.packs.shell.pipes import Pipes
from deskhand.packs.shell.records import JobRecord, Status
from deskhand.processes.output import Output
from deskhand.processes.tree import Tree

# Long enough for a sandbox to wind down, so that this is not taken for a child left running.
LINGER_SECONDS = 0.25
TIMEOUT_GRACE_SECONDS = 1.0


@dataclass(eq=False)
class Job:
    """A finished job that is read back from its record has only its output."""

    record: JobRecord
    stdout: Output
    stderr: Output
    tree: Tree | None = None
    pipes: Pipes | None = None
    effect: Effect = Effect.READ
    confinement: Confinement | None = None
    refusals: dict[str, str] = field(default_factory=dict)
    """What the proxy turned away, and what to say about each."""
    listed: bool = False
    """Whether it has a handle. A command that ends within its call, with little output, needs none."""
    stopped_as: Status | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)

    def stop(self, status: Status, number: int = signal.SIGTERM, grace: float = 2.0, note: str | None = None) -> None:
        if self.tree and not self.tree.gone.done():
            self.stopped_as, self.record.note = self.stopped_as or status, self.record.note or note
            self.tree.end(number, grace)

    def refresh(self) -> None:
        """Bring the record and the output up to this moment."""
        if self.tree and self.pipes:
            self.pipes.drain()
            self.record.pid, self.record.exit_code = self.tree.pid, self.tree.exit_code
            self.record.output_bytes = self.stdout.size + self.stderr.size

    async def finished_or_detached(self) -> None:
        """Return when it has finished, or when the command has exited and left something running."""
        if self.tree:
            await self.tree.exited.wait()
            await asyncio.wait([self.tree.gone], timeout=None if self.stopped_as else LINGER_SECONDS)

    async def settled(self) -> None:
        """If its processes are all gone, return once its changes are recorded. Until then it would seem to run."""
        if self.tree and self.tree.gone.done():
            await self.done.wait()

    async def run_to_end(self, timeout: float | None, silence: float | None) -> Status:
        assert self.tree and self.pipes
        clock = self.tree.clock
        deadline, quiet_until = (clock() + (seconds or float("inf")) for seconds in (timeout, silence))

        def heard() -> None:
            nonlocal quiet_until
            quiet_until = clock() + (silence or float("inf"))

        self.pipes.on_output = heard
        while not self.tree.gone.done() and not self.stopped_as:
            if (left := min(deadline, quiet_until) - clock()) <= 0:
                self.stop(Status.TIMEOUT if deadline <= quiet_until else Status.STALLED, grace=TIMEOUT_GRACE_SECONDS)
            else:
                await asyncio.wait([self.tree.gone], timeout=min(left, 3600))
        with contextlib.closing(self.pipes):
            await self.tree.gone
            self.refresh()
        if self.tree.exit_code is None and not self.stopped_as:
            self.stopped_as, self.record.note = Status.KILLED, "The process that kept track of it was killed."
        return self.stopped_as or (Status.COMPLETED if self.tree.exit_code == 0 else Status.FAILED)
