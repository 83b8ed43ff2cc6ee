"""One run: its programs, the rules that confine them, and the transaction that holds what they change."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from deskhand.base.errors import Unavailable
from deskhand.host.sandbox import Confinement, Sandbox
from deskhand.journal.journal import Journal
from deskhand.journal.records import Progress
from deskhand.journal.watches import Watch
from deskhand.processes.tree import Launch, Nursery, Tree
from deskhand.sandbox import planted, rules
from deskhand.sandbox.network import PortForwards, Serve
from deskhand.sandbox.quarantine import FAILED, Quarantine
from deskhand.sandbox.spec import Report, RunSpec

PATROL_SECONDS, SWEEP_SECONDS = 0.25, 2


def no_sandbox(sandbox: Sandbox) -> Unavailable:
    return Unavailable(
        "sandbox_unavailable", f"The command was not run: there is no working sandbox. {sandbox.install_hint}"
    )


class SandboxedRun:
    def __init__(
        self, spec: RunSpec, journal: Journal, nursery: Nursery, sandbox: Sandbox, quarantine: Quarantine
    ) -> None:
        self.spec, self._journal, self._nursery, self._sandbox = spec, journal, nursery, sandbox
        self.rules: Confinement | None = None
        self.on_lapse: Callable[[str], None] = lambda _: None
        """The sandbox's rule for this path no longer holds, so the caller must stop its programs."""
        self.on_quarantine: Callable[[list[str]], None] = lambda _: None
        self.before_put_back: Callable[[], Awaitable[None]] | None = None
        """Stops the programs, which could otherwise change what the person has just let in."""
        self._quarantine = quarantine
        self._quarantined: dict[str, list[str]] = {}
        self._watch: Watch | None = None
        self.obstacle: str | None = None
        self._anchors: dict[str, int] = {}
        self._background = spec.background
        self._turn = asyncio.Lock()
        self._patrol: asyncio.Task[None] | None = None

    def prepare(self, checkpoint: Callable[[], None]) -> None:
        """Open the transaction and work out the rules. This blocks."""
        spec, journal = self.spec, self._journal
        for transaction_id in spec.joins:
            journal.records.get(transaction_id, spec.author.client)
        journal.settle()
        if spec.tracked:
            self._watch = journal.watches.open(spec.author, spec.tracked, background=spec.background)
        try:
            self.obstacle = spec.obstacle(self._watch.uncovered if self._watch else {})
            if spec.confined:
                self._confine(checkpoint)
            checkpoint()
            if spec.joins and self._watch:
                journal.watches.join(self._watch, spec.joins)
        except BaseException:
            if self._watch:
                journal.watches.close(self._watch)
            raise

    def _confine(self, checkpoint: Callable[[], None]) -> None:
        spec, policy = self.spec, self.spec.policy
        self._writable = list(spec.writable or ())
        if spec.writable is None:
            self._writable += self._watch.transaction.roots if self._watch else ()
            if self.obstacle:
                self._writable.append(policy.workspace_of(spec.cwd) or spec.cwd)
        self._findings = rules.survey(policy, self._journal.watches.listings, policy.workspaces, checkpoint)
        self.rules = spec.adapt(rules.confine(policy, self._findings, self._writable, spec.cwd, spec.path))
        self._anchors = rules.anchors(self.rules) if self._sandbox.binds_files else {}

    @property
    def transaction_id(self) -> str | None:
        return self._watch.transaction.id if self._watch else None

    def begin_patrol(self) -> None:
        if self.rules:
            self._patrol = asyncio.create_task(self._keep_patrolling())

    def forwards(self, proxy: Serve | None, ports: Sequence[int] = ()) -> PortForwards:
        """A program's way out to a proxy, and the way in to its ports. The caller closes it."""
        return PortForwards(proxy, ports, own_network=bool(self.rules) and self._sandbox.own_network)

    async def start(
        self,
        launch: Launch,
        streams: Sequence[int],
        *,
        rules: Confinement | None = None,
        forwards: PortForwards | None = None,
        owner: str = "",
        client: str = "",
    ) -> Tree:
        """Start a program with these descriptors as its 0, 1 and 2. `rules` stand in for the run's own."""
        if rules := rules or self.rules:
            if (wrapped := self._sandbox.wrap(rules, launch.argv)) is None:
                raise no_sandbox(self._sandbox)
            launch = replace(launch, argv=wrapped, deaf=launch.terminal and self._sandbox.own_network)
        far_end = [forwards.far_end.fileno()] if forwards and forwards.far_end else []
        tree = await self._nursery.start(launch, [*streams, *far_end], owner, client)
        if forwards:
            forwards.open()
        return tree

    def pending(self) -> Report:
        """For a job, whose transaction is named before it holds anything. This blocks."""
        if self._watch:
            self._watch.recorded = True
        return self.report()

    async def to_background(self) -> Report:
        """The caller has stopped waiting, and the programs go on."""

        def move() -> Report:
            self._sweep()
            if self._watch:
                self._journal.watches.to_background(self._watch)
            return self.report()

        async with self._turn:
            report = await asyncio.to_thread(move)
            self._background = True
            self._offer_back()
        return report

    async def close(self, *, long_lived: bool = False) -> Report:
        """Call once every program has ended."""
        async with self._turn:
            if self._patrol:
                self._patrol.cancel()
            try:
                return await asyncio.to_thread(self.finish, long_lived=long_lived)
            finally:
                self._offer_back()

    def finish(self, *, long_lived: bool = False) -> Report:
        try:
            self._sweep()
        finally:
            if self._watch:
                self._journal.watches.close(self._watch, long_lived=long_lived)
        report = self.report()
        self._journal.enforce_size()
        return report

    def coverage(self) -> Report:
        """What undo does not cover."""
        report, watch = Report(self.obstacle), self._watch
        if watch:
            report.uncovered = [root for root in watch.uncovered if not watch.covers(root)]
            report.skipped = list(watch.skipped)
        return report

    def report(self) -> Report:
        """This blocks."""
        report, watch, records = self.coverage(), self._watch, self._journal.records
        report.quarantined = [path for paths in self._quarantined.values() for path in paths]
        report.quarantine_failed = FAILED in self._quarantined
        if watch and watch.recorded:
            report.running = watch.transaction.progress is Progress.OPEN
            report.transaction_id = watch.transaction.id
            report.steps = [recorded.step for recorded in records.steps(watch.transaction.id)]
            report.overlaps = records.overlaps(watch.transaction.id)
        return report

    def _sweep(self) -> None:
        """Quarantine what was planted. Nothing runs what is in a folder that is not tracked, such as a checkout."""
        if self.rules and self._watch:
            now = rules.survey(self.spec.policy, self._journal.watches.listings, self._writable)
            self._quarantined |= self._quarantine.take_out(self.spec.author, planted.find(self._findings, now))

    def _offer_back(self) -> None:
        for paths in self._quarantine.offer_back(self.spec.author, self._quarantined, self.before_put_back):
            self.on_quarantine(paths)

    async def _keep_patrolling(self) -> None:
        next_sweep = time.monotonic() + SWEEP_SECONDS
        while True:
            await asyncio.sleep(PATROL_SECONDS)
            if lapsed := await asyncio.to_thread(rules.replaced, self._anchors):
                self.on_lapse(lapsed[0])
            if self._background and (began := time.monotonic()) > next_sweep:
                async with self._turn:
                    await asyncio.to_thread(self._sweep)
                    self._offer_back()
                # A large workspace is looked over less often, so that this stays a small share of one core.
                next_sweep = time.monotonic() + max(SWEEP_SECONDS, 30 * (time.monotonic() - began))
