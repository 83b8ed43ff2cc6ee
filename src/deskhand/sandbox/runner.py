"""The entry to this package: `await runner.run(spec)`."""

import asyncio
from collections.abc import Callable

from deskhand import host
from deskhand.base.errors import Retry, Unavailable
from deskhand.base.tasks import in_time
from deskhand.host import programs
from deskhand.host.sandbox import Confinement
from deskhand.journal.journal import Journal
from deskhand.processes.tree import Nursery
from deskhand.sandbox import scratch
from deskhand.sandbox.quarantine import Quarantine
from deskhand.sandbox.run import SandboxedRun, no_sandbox
from deskhand.sandbox.spec import RunSpec
from deskhand.workspace.policy import PathPolicy


class Runner:
    def __init__(self, journal: Journal, nursery: Nursery, quarantine: Quarantine, find: programs.Finder) -> None:
        self._journal, self._nursery, self._quarantine = journal, nursery, quarantine
        self.sandbox = host.new_sandbox(find)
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
        return {root: why for root in spec.tracked if (why := self._journal.watches.obstacle(root))}

    async def run(
        self, spec: RunSpec, *, seconds: float | None = None, checkpoint: Callable[[], None] = lambda: None
    ) -> SandboxedRun:
        """Get ready to start programs. The caller must close the run.

        The first look at a large workspace can outlast `seconds`. It then goes on alone, and nothing is run.
        """
        run = SandboxedRun(spec, self._journal, self._nursery, self.sandbox, self._quarantine)
        opening = asyncio.ensure_future(asyncio.to_thread(run.prepare, checkpoint))

        def abandon(_: object) -> None:
            if not opening.cancelled() and not opening.exception():
                asyncio.get_running_loop().run_in_executor(None, run.finish)

        try:
            await in_time(asyncio.shield(opening), seconds)
        except (TimeoutError, asyncio.CancelledError) as error:
            opening.add_done_callback(abandon)
            if isinstance(error, asyncio.CancelledError):
                raise
            message = "Not run yet: the workspace is still being copied, so that undo covers commands. Repeat the call."
            raise Unavailable("baseline_pending", message, retry=Retry.SAFE_RETRY) from None
        run.begin_patrol()
        return run

    def recover(self, policy: PathPolicy) -> None:
        """Do for the runs that a crash cut short what their ending would have done."""
        self._quarantine.after_crash(policy)
