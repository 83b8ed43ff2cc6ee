"""One run: its programs, the rules that confine them, and the transaction that holds what they change."""

import asyncio
import contextlib
import copy
import functools
import itertools
import os
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from deskhand.base.errors import Unavailable
from deskhand.base.paths import within
from deskhand.host.sandbox import Confinement, Sandbox
from deskhand.journal.comparisons import EVERYWHERE, Comparison
from deskhand.journal.journal import Journal
from deskhand.journal.projects import Scope
from deskhand.journal.recordings import Recording
from deskhand.journal.records import Author, Progress
from deskhand.journal.tracking import ChangeTracker, Tracking
from deskhand.person.inbox import Inbox
from deskhand.processes.tree import ForkServer, Launch, Tree
from deskhand.sandbox import rules, scratch, trial
from deskhand.sandbox.budget import Budget
from deskhand.sandbox.guards.names import GuardedNames
from deskhand.sandbox.guards.quarantine import Quarantine
from deskhand.sandbox.guards.sweeper import Sweeper
from deskhand.sandbox.guards.watching import ByComparing, ByRecording, Watching, guard_rules
from deskhand.sandbox.lapses import Lapses
from deskhand.sandbox.limits import Watchdog
from deskhand.sandbox.method import Method, Methods
from deskhand.sandbox.network import PortForwards, Serve
from deskhand.sandbox.pool import Mounts, Pool
from deskhand.sandbox.spec import Report, RunSpec
from deskhand.sandbox.survey import Surveyor
from deskhand.workspace.index import FINE_TICK_NS
from deskhand.workspace.toolchains import WITH_ADDRESSES

PATROL_SECONDS, SWEEP_SECONDS = 0.25, 2
WATCHDOG_ROUNDS = 3


def no_sandbox(sandbox: Sandbox, fault: str = trial.MISSING) -> Unavailable:
    message = f"The command was not run: there is no working sandbox. {fault} {sandbox.install_hint}"
    return Unavailable("sandbox_unavailable", message)


@dataclass(frozen=True)
class Facilities:
    """What all runs share."""

    journal: Journal
    fork_server: ForkServer
    sandbox: Sandbox
    pool: Pool
    surveyor: Surveyor
    quarantine: Quarantine
    methods: Methods
    inbox: Inbox
    saw_env_files: Callable[[set[str]], None]
    rulebook: rules.Rulebook = field(default_factory=rules.Rulebook)
    served: dict[int, str] = field(default_factory=dict)
    """The ports of this computer that lead into sandboxes, each with its session."""


class SandboxedRun:
    def __init__(self, spec: RunSpec, method: Method, facilities: Facilities) -> None:
        self.spec, self.method, self._shared, self._journal = spec, method, facilities, facilities.journal
        self.rules: Confinement | None = None
        self.obstacle: str | None = None
        """Why what it does where it runs cannot be undone."""
        self.must_stop: Callable[[str], None] = lambda _: None
        """The caller must stop its programs at once. It is given the reason, as a sentence."""
        self.on_quarantine: Callable[[list[str]], None] = lambda _: None
        self.before_put_back: Callable[[], Awaitable[None]] | None = None
        """Stops the programs, where they could otherwise change what the person has just let in."""
        self._tracker: ChangeTracker = self._journal.recordings if method.records else self._journal.comparisons
        self._budget = Budget(self._journal, facilities.inbox, spec.author, spec.cwd)
        self._tracking: Tracking | None = None
        self._sweeper: Sweeper | None = None
        self._watchdog: Watchdog | None = None
        self._trees: dict[Tree, Tree] = {}
        """Each program, with what to end so that all of it is sure to go."""
        self._boxes: set[Mounts] = set()
        self._attached_mounts: Mounts | None = None
        self._guard_rules: tuple[Sequence[str], Sequence[str], Sequence[str]] | None = None
        self._lapses: Lapses | None = None
        self._background, self._ended = spec.background, False
        self._turn = asyncio.Lock()
        self._patrol: asyncio.Task[None] | None = None

    @property
    def transaction_id(self) -> str | None:
        return self._tracking.transaction.id if self._tracking else None

    @property
    def tracking(self) -> Tracking | None:
        return self._tracking

    def prepare(self, checkpoint: Callable[[], None]) -> None:
        """Open the transaction and work out the rules. This blocks."""
        spec, journal = self.spec, self._journal
        for transaction_id in spec.joins:
            journal.records.get(transaction_id, spec.author.client)
        journal.finish_rollbacks()
        if spec.tracked and self.method.records:
            self._tracking = journal.recordings.open(spec.author, spec.tracked, background=spec.background)
        elif spec.tracked:
            scope = Scope.of(spec.commands, spec.cwd, spec.tracked) if spec.commands else EVERYWHERE
            self._tracking = journal.comparisons.open(spec.author, spec.tracked, scope, background=spec.background)
        try:
            self.obstacle = spec.obstacle(self._tracking.uncovered if self._tracking else {})
            if spec.confined:
                self._confine(checkpoint)
            checkpoint()
            if self._tracking:
                self._tracking.named |= (spec.background and not spec.continuous) or bool(spec.joins)
                if spec.joins:
                    journal.join(self._tracking.transaction.id, spec.joins)
        except BaseException:
            if self._tracking:
                self.finish()
            raise

    def _confine(self, checkpoint: Callable[[], None]) -> None:
        spec, policy, tracking, surveyor = self.spec, self.spec.policy, self._tracking, self._shared.surveyor
        writable = list(spec.writable or ())
        if spec.writable is None:
            writable += tracking.transaction.roots if tracking else ()
            if self.obstacle:
                writable.append(policy.workspace_of(spec.cwd) or spec.cwd)
        findings = surveyor.survey(policy, policy.workspaces, checkpoint)
        self._shared.saw_env_files(findings.env_files | {f"{policy.home}/{name}" for name in WITH_ADDRESSES})
        # Nothing runs what is in a folder that is not tracked, such as a checkout.
        if tracking:
            guards, quarantine = guard_rules(policy, findings), self._shared.quarantine
            watching: Watching
            if isinstance(tracking, Recording):
                self._guard_rules, watching = guards, ByRecording(tracking)
            else:
                assert isinstance(tracking, Comparison)
                look = functools.partial(surveyor.survey, policy, writable)
                watching = compared = ByComparing(tracking.scope, look, findings, self._journal.store)
                if not spec.background:
                    findings = compared.lift(spec.commands, quarantine.indexes.touched_by_git)
            self._sweeper = Sweeper(self._journal, quarantine, tracking, watching, GuardedNames(*guards))
        self.rules = spec.adapt(self._shared.rulebook.confine(spec, findings, writable, guards_by_name=self._is_strict))
        self._watchdog = Watchdog(policy.shell, self.rules) if spec.commands else None
        if self._shared.sandbox.binds_files:
            survey = functools.partial(surveyor.survey, policy, policy.workspaces)
            self._lapses = Lapses(self.rules, policy, findings, survey, hides_by_name=self._hides_by_name)

    @property
    def _hides_by_name(self) -> bool:
        """Each open is then stopped, which costs time. So that is done only where a hidden file can turn up."""
        return self._is_strict and self.spec.policy.hides_in_workspaces

    @property
    def _is_strict(self) -> bool:
        """Whether the kernel denies every write that the recorder does not make. That also denies a nested sandbox."""
        return isinstance(self._tracking, Recording) and self.spec.confined and not self.spec.nests

    def forwards(self, proxy: Serve | None, ports: Sequence[int] = ()) -> PortForwards:
        """A program's way out to a proxy, and the way in to its ports. The caller closes it."""
        forwards = PortForwards(proxy, ports, own_network=bool(self.rules) and self._shared.sandbox.own_network)
        (served := self._shared.served).update(dict.fromkeys(ports, self.spec.author.session))

        def forget() -> None:
            for port in ports:
                served.pop(port, None)

        forwards.on_close = forget
        return forwards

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
        shared, rules = self._shared, rules or self.rules
        extras = self._recording_order(rules)
        descriptors = [*streams, *([forwards.far_end.fileno()] if forwards and forwards.far_end else [])]
        if rules and shared.sandbox.has_init:
            if (command := shared.sandbox.init_command(rules)) is None:
                raise no_sandbox(shared.sandbox)
            box = await shared.pool.take(command, self.spec.author.session)
            launch = replace(launch, extras=extras | {"in_sandbox": True, "proxy_port": rules.proxy_port})
            try:
                with box.channel() as channel:
                    tree = await shared.fork_server.start(launch, [*descriptors, channel.fileno()], owner, client)
            except BaseException:
                shared.pool.end(box)
                raise
            self._trees[tree] = box.tree
            self._boxes.add(box)
            tree.gone.add_done_callback(lambda _: self._boxes.discard(box))
            is_reusable = bool(self.spec.commands)
            tree.gone.add_done_callback(
                lambda _: (shared.pool.give_back if is_reusable and tree.ended_cleanly else shared.pool.end)(box)
            )
        else:
            if (argv := shared.sandbox.wrap(rules, launch.argv) if rules else launch.argv) is None:
                raise no_sandbox(shared.sandbox)
            tree = await shared.fork_server.start(replace(launch, argv=argv, extras=extras), descriptors, owner, client)
        self.attach(tree)
        if forwards:
            forwards.open()
        return tree

    def attach(self, tree: Tree) -> None:
        self._trees.setdefault(tree, tree)
        tree.on_question = self._budget.more
        self._patrol = self._patrol or asyncio.create_task(self._keep_patrolling())

    def watch_mounts(self, pid: int | None) -> None:
        """Of the sandbox in which an attached program runs."""
        if pid and self._lapses and not self._attached_mounts:
            with contextlib.suppress(OSError):
                self._attached_mounts = Mounts(os.open(f"/proc/{pid}/mountinfo", os.O_RDONLY))
                self._boxes.add(self._attached_mounts)

    def instructions(self, argv: list[str]) -> dict[str, Any]:
        """For a reaper that is not the daemon's, and starts the program itself. Its tree is then attached."""
        sandbox, rules = self._shared.sandbox, self.rules
        init = sandbox.init_command(rules) if rules else None
        if (wrapped := sandbox.wrap(rules, argv) if rules and not init else argv) is None:
            raise no_sandbox(sandbox)
        extras = self._recording_order(rules) | {"proxy_port": rules and rules.proxy_port}
        return {"argv": wrapped, "init": init, "extras": extras}

    @property
    def may_have_changes(self) -> bool:
        """A quick test, which clears a recorded program that has written nothing."""
        if isinstance(self._tracking, Recording):
            return self._journal.recordings.is_begun(self._tracking)
        return self._tracking is not None

    async def has_changes(self) -> bool:
        if not ((tracking := self._tracking) and self.may_have_changes):
            return False
        for tree in self._trees if self.method.records else ():
            await tree.flush()  # A program can say that it is done before its recorder has logged how a write went.
        await asyncio.to_thread(self._tracker.update, tracking)
        return not tracking.transaction.quiet if self.method.records else tracking.named

    async def split(self, author: Author | None = None, *, long_lived: bool) -> Report:
        """End the change so far, as this author's, and begin the next. The programs go on, in the same sandbox."""

        def finish() -> Report:
            if author and ended._tracking:
                with self._journal.records.database.write(durable=False) as db:
                    self._journal.records.attribute(db, ended._tracking.transaction, author)
            return ended.finish(long_lived=long_lived and not self.method.records)

        async with self._turn:
            ended, self._budget, self._sweeper = copy.copy(self), copy.copy(self._budget), None
            try:
                await asyncio.to_thread(self.prepare, lambda: None)
            except BaseException:
                self._tracking, self._sweeper = ended._tracking, ended._sweeper
                raise
            finally:
                self.rules, self._lapses = ended.rules, ended._lapses
            self._budget.refused = None
            for tree in self._trees if self.method.records else ():
                tree.on_question = self._budget.more
                await tree.renew(self._recording_order(self.rules)["recording"])
            try:
                return await asyncio.to_thread(finish)
            finally:
                ended._tell_the_person()

    def _recording_order(self, rules: Confinement | None) -> dict[str, Any]:
        recording, policy, interception = self._tracking, self.spec.policy, self._shared.methods.interception
        if not (isinstance(recording, Recording) and interception):
            return {}
        roots = recording.transaction.roots
        private = [policy.state_folder, policy.delegated, scratch.folder(policy), "/proc", "/dev", "/sys"]
        direct = None
        if rules:
            private += ["/tmp", *(place for place in rules.writable if not any(within(root, place) for root in roots))]
        if rules and self._is_strict:
            # A Landlock rule covers all that is mounted below it, so none may lie above a workspace.
            places = ("/tmp", "/dev/shm", *rules.writable, *rules.throwaway)
            direct = [place for place in places if not any(within(root, place) for root in roots)]
        lane, folder = self._journal.recordings.new_lane(recording)
        order = {"folder": folder, "lane": lane, "epoch": self._journal.records.epoch, "roots": roots}
        order |= {"excluded": private, "guards": self._guard_rules, "allowance": self._budget.allowance()}
        order["began_ns"] = time.time_ns() - FINE_TICK_NS
        order["hidden"] = policy.hidden.parts if self._hides_by_name else None
        return {"recording": order, "restrictions": interception.restrictions(direct, reads=self._hides_by_name)}

    def needed_privileges(self) -> bool:
        """Note that a program failed for want of them. Gives whether that was recording's doing."""
        if blocked := self.method.records and self._shared.methods.would_block_privileges(self.spec):
            self._shared.methods.needed_privileges(self.spec)
        return blocked

    async def to_background(self) -> Report:
        """The caller has stopped waiting, and the programs go on."""

        def move() -> Report:
            if isinstance(self._tracking, Recording):
                self._tracker.update(self._tracking)
            if self._sweeper:
                self._sweeper.sweep(unattended=False)
            if self._tracking:
                self._tracker.to_background(self._tracking)
            return self.report()

        async with self._turn:
            report = await asyncio.to_thread(move)
            self._background = True
            self._tell_the_person()
        return report

    async def close(self, *, long_lived: bool = False) -> Report:
        """Call once every program has ended."""
        async with self._turn:
            self._ended = True
            if self._patrol:
                self._patrol.cancel()
            if self._attached_mounts:
                os.close(self._attached_mounts.mounts)
            try:
                return await asyncio.to_thread(self.finish, long_lived=long_lived)
            finally:
                self._tell_the_person()

    def finish(self, *, long_lived: bool = False) -> Report:
        try:
            if self._tracking:
                self._tracker.close(self._tracking, long_lived=long_lived)
        finally:
            if self._sweeper:
                self._sweeper.finish(unattended=long_lived)
        report = self.report()
        self._journal.retention.enforce_size()
        return report

    def coverage(self) -> Report:
        """What undo does not cover."""
        report, tracking = Report(self.obstacle), self._tracking
        if tracking:
            report.uncovered = [root for root in tracking.uncovered if not tracking.covers(root)]
            scope = tracking.scope if isinstance(tracking, Comparison) else EVERYWHERE
            report.skipped = [path for path in tracking.skipped if scope.holds(path)]
            report.missed = sorted(tracking.missed)
        return report

    def report(self) -> Report:
        """This blocks."""
        report, tracking, records = self.coverage(), self._tracking, self._journal.records
        if asked := self._budget.refused:
            report.held_back = "The person said no." if asked.answer else f"Approval {asked.id} waits for the person."
        if sweeper := self._sweeper:
            report.quarantined, report.restored = sweeper.withheld.paths, sweeper.restored
            report.quarantine_failed = sweeper.withheld.failed
        if tracking and (tracking.named or (tracking.final_steps and not tracking.transaction.quiet)):
            transaction, restored = tracking.transaction, set(report.restored)
            report.transaction_id, report.running = transaction.id, transaction.progress is Progress.OPEN
            report.overlaps = records.overlaps(transaction.id)
            for one in records.steps(transaction.id) if tracking.final_steps is None else tracking.final_steps:
                if one.is_uncertain(transaction):
                    report.uncertain += one.step.paths
                elif one.step.path not in restored:
                    report.steps.append(one.step)
        return report

    def _tell_the_person(self) -> None:
        first = None if self._is_strict or self._ended else self.before_put_back
        if self._sweeper and (paths := self._sweeper.tell_the_person(first)):
            self.on_quarantine(paths)

    async def _keep_patrolling(self) -> None:
        """Take in what is recorded, watch the rules that can lapse, and quarantine what a job plants."""
        next_sweep, shown = time.monotonic() + SWEEP_SECONDS, self.spec.policy.shown
        rounds = itertools.count()
        while True:
            await asyncio.sleep(PATROL_SECONDS)
            if self._lapses and (lapsed := await asyncio.to_thread(self._lapses.first, list(self._boxes))):
                self.must_stop(
                    f"{shown(lapsed)} was made or saved anew, so the sandbox has no rule for it. Start it again."
                )
            if self._watchdog and next(rounds) % WATCHDOG_ROUNDS == 1:
                await self._check_limits(self._watchdog)
            async with self._turn:
                await asyncio.to_thread(self._look_in)
                if not (sweeper := self._sweeper):
                    continue
                if self._background and (began := time.monotonic()) > next_sweep:
                    # A program that is not a command, such as an agent, is a task for as long as it runs.
                    await asyncio.to_thread(sweeper.sweep, unattended=bool(self.spec.commands))
                    self._tell_the_person()
                    # Where a look takes long, it is taken less often, so that this stays a small share of one core.
                    next_sweep = time.monotonic() + max(SWEEP_SECONDS, 30 * (time.monotonic() - began))
                if path := sweeper.rewritten:
                    self.must_stop(f"It kept writing {shown(path)}, which waits for the person's yes.")

    async def _check_limits(self, watchdog: Watchdog) -> None:
        living = [tree for tree in self._trees if not tree.gone.done()]
        pids = [pid for tree in living for pid in await tree.members()]
        with contextlib.suppress(OSError):
            if excess := await asyncio.to_thread(watchdog.excess, pids):
                self.must_stop(excess)
                for tree in living:  # A fork bomb outruns signals to its processes.
                    self._trees[tree].end(signal.SIGKILL, grace=0)

    def _look_in(self) -> None:
        with contextlib.suppress(OSError):  # With the disk full, the log waits.
            if isinstance(self._tracking, Comparison):
                self._journal.show_life()
            elif self._tracking:
                self._tracker.update(self._tracking)
            if self._sweeper:
                self._sweeper.patrol()
