"""The entry to this package: `await runner.run(spec)`."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable

from deskhand import host
from deskhand.base.errors import Retry, Unavailable
from deskhand.base.settings import Undo
from deskhand.host import programs
from deskhand.host.sandbox import Confinement
from deskhand.journal.journal import Journal
from deskhand.journal.records import Transaction
from deskhand.person.inbox import Inbox
from deskhand.processes.tree import Nursery
from deskhand.sandbox import planted, scratch
from deskhand.sandbox.guarding import guard_rules
from deskhand.sandbox.guards import GuardedNames
from deskhand.sandbox.method import Methods
from deskhand.sandbox.pool import Pool
from deskhand.sandbox.quarantine import Quarantine
from deskhand.sandbox.run import Facilities, SandboxedRun, no_sandbox
from deskhand.sandbox.spec import RunSpec
from deskhand.sandbox.survey import Findings, Surveyor
from deskhand.workspace.index import FileIndex
from deskhand.workspace.policy import PathPolicy

PROGRAM = "deskhand.sandbox.supervisor"
"""What the nursery must run."""
PROGRESS_SECONDS = 2


class Runner:
    def __init__(
        self,
        journal: Journal,
        nursery: Nursery,
        index: FileIndex,
        inbox: Inbox,
        quarantine: Quarantine,
        find: programs.Finder,
        limits: Callable[[], Undo],
    ) -> None:
        self.sandbox, self.methods = host.new_sandbox(find), Methods(limits)
        self._shared = Facilities(
            journal, nursery, self.sandbox, Pool(nursery), Surveyor(index), quarantine, self.methods, inbox
        )
        self._baselines = journal.baselines
        self._sandbox_works = False

    async def require_sandbox(self, policy: PathPolicy) -> None:
        """Refuse unless a trial command runs in the sandbox. There is no falling back to running without it."""
        if not self._sandbox_works:
            trial = Confinement(cwd="/", temp=f"{scratch.prepared(policy)}/tmp")
            command = self.sandbox.wrap(trial, ["/bin/sh", "-c", ":"])
            if command is None or (await programs.output_of(*command))[0] != 0:
                raise no_sandbox(self.sandbox)
            self._sandbox_works = True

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

    def recover(self, policy: PathPolicy) -> None:
        """Do for the runs that a crash cut short what their ending would have done."""
        journal, quarantine = self._shared.journal, self._shared.quarantine
        for recording in journal.recordings.recovered if policy.confined else ():
            author, names = recording.transaction.author, GuardedNames(*guard_rules(policy, Findings()))
            quarantine.offer_back(author, quarantine.take_out(author, planted.among_written(recording.guarded, names)))
        journal.recordings.recovered = []
        for transaction in journal.interrupted if policy.confined else ():
            if not transaction.recorded and (found := self._appeared_during(transaction, policy)):
                quarantine.ask_about(transaction.author, found)

    def _appeared_during(self, transaction: Transaction, policy: PathPolicy) -> planted.Planted:
        steps = [recorded.step for recorded in self._shared.journal.records.steps(transaction.id)]
        created = {step.path for step in steps if step.verb == "created"}
        now = self._shared.surveyor.survey(policy, transaction.roots if created else ())
        return planted.find(Findings({path: known for path, known in now.guarded.items() if path not in created}), now)

    def tidy(self) -> None:
        self._shared.surveyor.release_idle()

    async def close(self) -> None:
        await self._shared.pool.close()
        await asyncio.to_thread(self._baselines.stop)
