"""The entry to this package: `await runner.run(spec)`."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from deskhand import host
from deskhand.base.errors import Retry, ToolError, Unavailable
from deskhand.base.settings import Undo
from deskhand.host import programs
from deskhand.journal.ingest import GuardedWrite
from deskhand.journal.journal import Journal
from deskhand.journal.records import Transaction
from deskhand.journal.steps import Put
from deskhand.person.inbox import Inbox
from deskhand.processes.tree import ForkServer
from deskhand.sandbox import scratch, trial
from deskhand.sandbox.guards import unvouched
from deskhand.sandbox.guards.names import GuardedNames
from deskhand.sandbox.guards.quarantine import Quarantine
from deskhand.sandbox.guards.sweeper import Sweeper
from deskhand.sandbox.guards.watching import ByRecording, guard_rules
from deskhand.sandbox.method import Methods
from deskhand.sandbox.pool import Pool
from deskhand.sandbox.run import Facilities, SandboxedRun, no_sandbox
from deskhand.sandbox.series import Series
from deskhand.sandbox.spec import RunSpec
from deskhand.sandbox.survey import Findings, Surveyor
from deskhand.workspace.index import FileIndex
from deskhand.workspace.policy import PathPolicy

PROGRAM = "deskhand.sandbox.supervisor"
"""What the fork server must run."""
PROGRESS_SECONDS, RELEASE_SECONDS = 2, 1


class Runner:
    def __init__(
        self,
        journal: Journal,
        fork_server: ForkServer,
        index: FileIndex,
        inbox: Inbox,
        quarantine: Quarantine,
        saw_env_files: Callable[[set[str]], None],
        find: programs.Finder,
        limits: Callable[[], Undo],
    ) -> None:
        self.sandbox, self.methods = host.new_sandbox(find), Methods(limits)
        self._shared = Facilities(
            journal,
            fork_server,
            self.sandbox,
            Pool(fork_server, self.sandbox),
            Surveyor(index),
            quarantine,
            self.methods,
            inbox,
            saw_env_files,
        )
        self.served, self.quarantine = self._shared.served, quarantine
        self.surveyor, self._baselines = self._shared.surveyor, journal.baselines
        self.series: dict[str, Series] = {}
        """The programs that run for long, by their ids."""
        self.before_undo: list[Callable[[], Awaitable[None]]] = []
        self._sandbox_works = False

    async def require_sandbox(self, policy: PathPolicy) -> None:
        """Refuse unless the sandbox has passed its trial. There is no falling back to running without it."""
        if not self._sandbox_works:
            if fault := await trial.fault_of(self.sandbox, scratch.prepared(policy)):
                raise no_sandbox(self.sandbox, fault)
            self._sandbox_works = True

    def ports_of(self, session: str) -> list[int]:
        return [port for port, owner in self.served.items() if owner == session]

    def uncovered(self, spec: RunSpec) -> dict[str, str]:
        """The tracked folders that undo is already known not to cover, and why. This blocks."""
        if self.methods.usual(confined=spec.confined).records:
            return {}
        return {root: why for root in spec.tracked if (why := self._baselines.obstacle(root))}

    async def run(
        self,
        spec: RunSpec,
        *,
        seconds: float = float("inf"),
        progress: Callable[[str], Awaitable[None]] | None = None,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> SandboxedRun:
        """Get ready to start programs. The caller must close the run.

        Building a baseline can outlast `seconds`. That then goes on alone, and nothing is run.
        """
        if self.methods.would_block_privileges(spec):
            method = await asyncio.to_thread(self.methods.for_run, spec)
        else:
            method = self.methods.for_run(spec)
        if spec.tracked and not method.records:
            await self._await_baselines(spec, time.monotonic() + seconds, progress)
        run = SandboxedRun(spec, method, self._shared)
        opening = asyncio.get_running_loop().run_in_executor(None, run.prepare, checkpoint)
        try:
            await asyncio.shield(opening)
        except asyncio.CancelledError:
            with contextlib.suppress(Exception):
                await opening
                await run.close()
            raise
        return run

    async def _await_baselines(
        self, spec: RunSpec, deadline: float, progress: Callable[[str], Awaitable[None]] | None
    ) -> None:
        refreshing = asyncio.wrap_future(self._baselines.refresh(spec.tracked))
        refreshing.add_done_callback(lambda done: done.cancelled() or done.exception())
        while not (await asyncio.wait([refreshing], timeout=min(PROGRESS_SECONDS, deadline - time.monotonic())))[0]:
            counts = [
                f" ({one.files_done:,} of {one.files:,} files)" for one in list(self._baselines.building.values())
            ]
            doing = "being copied so that commands can be undone" + "".join(counts[:1])
            if time.monotonic() >= deadline:
                message = f"Not run yet: the workspace is still {doing}. Repeat the call."
                raise Unavailable("baseline_pending", message, retry=Retry.SAFE_RETRY)
            if progress:
                await progress(f"The workspace is {doing}")
        refreshing.result()

    async def settle(self) -> None:
        """Before an undo: end the changes that programs are in the middle of, so that they can be taken back."""
        for settle in (*(series.settle for series in self.series.values()), *self.before_undo):
            with contextlib.suppress(OSError, ToolError):
                await settle()

    def recover(self, policy: PathPolicy) -> None:
        """Do for the runs that a crash cut short what their ending would have done."""
        journal, quarantine = self._shared.journal, self._shared.quarantine
        recovered, journal.recordings.recovered = journal.recordings.recovered, []
        if not policy.confined:
            return
        names = GuardedNames(*guard_rules(policy, Findings()))
        quarantine.vouching.unnoted.update(transaction.id for transaction in journal.interrupted)
        for recording in recovered:
            sweeper = Sweeper(journal, quarantine, recording, ByRecording(recording), names)
            with contextlib.suppress(OSError):
                sweeper.finish(unattended=False)
            sweeper.tell_the_person()
        for transaction in journal.interrupted:
            if not transaction.recorded and (found := self._unvouched_during(transaction, names)):
                quarantine.ask_about(transaction.author, found)

    def _unvouched_during(self, transaction: Transaction, names: GuardedNames) -> unvouched.Unvouched:
        journal, vouching = self._shared.journal, self._shared.quarantine.vouching
        steps = [recorded.step for recorded in journal.records.steps(transaction.id)]
        written = [
            GuardedWrite(step.path, step.after, step.before) for step in steps if isinstance(step, Put) and step.after
        ]
        found = unvouched.among(written, names, journal.store, vouching.vouched)
        with contextlib.suppress(OSError):
            vouching.note_commits(transaction.id, steps)
        return found

    def tidy(self) -> None:
        self._shared.surveyor.release_idle()

    async def keep_releasing(self) -> None:
        """Git must see a quarantined file again as soon as the person changes it."""
        indexes = self.quarantine.indexes
        while True:
            await asyncio.sleep(RELEASE_SECONDS)
            with contextlib.suppress(OSError):
                if indexes.has_skipped:
                    await asyncio.to_thread(indexes.release)

    async def close(self) -> None:
        await self._shared.pool.close()
        await asyncio.to_thread(self._baselines.stop)
