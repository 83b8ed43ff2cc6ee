"""One turn of one agent, from its checkout to the last of its processes."""

import asyncio
import contextlib
import functools
import logging
import os
import signal
import socket
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand import daemon_connect
from deskhand.base.errors import Refused, ToolError, from_os_error
from deskhand.gate.tokens import Client, new_secret
from deskhand.host.sandbox import Confinement
from deskhand.journal.records import Author
from deskhand.packs.agents.checkouts.lifecycle import unwatched
from deskhand.packs.agents.checkouts.shadow_repo import remove_folder
from deskhand.packs.agents.providers.provider import Turn
from deskhand.packs.agents.providers.registry import Ready, named
from deskhand.packs.agents.records import Access, Agent, Status
from deskhand.packs.agents.running import prompts, proxy, sandbox
from deskhand.packs.agents.running.faults import LOGGED_OUT, TRANSIENT, Fault
from deskhand.packs.agents.running.programs import Programs, Stage
from deskhand.packs.agents.running.recorder import Recorder, lost
from deskhand.packs.agents.settings import AgentSettings
from deskhand.processes.tree import Launch, Tree
from deskhand.sandbox.run import SandboxedRun
from deskhand.sandbox.spec import RunSpec
from deskhand.shared.agent_home import Home
from deskhand.workspace.policy import PathPolicy
from deskhand.workspace.revision import require_revision

if TYPE_CHECKING:
    from deskhand.packs.agents.service import AgentService

log = logging.getLogger(__name__)
BEAT_SECONDS = 0.25


class Run:
    def __init__(self, service: "AgentService", agent: Agent) -> None:
        self._service, self._services, self.agent = service, service.services, agent
        self.id, self._recorder = agent.id, Recorder(service, agent)
        self.note = self._recorder.note
        self.token: str | None = new_secret()
        self._checkout = service.checkouts.checkout(agent)
        self.client = Client(agent.client, limits=agent.spec.limits(self._checkout, self._recorder))
        self._session_id = service.session_of(agent)
        self._home = Home(f"{service.checkouts.folder(agent)}/home")
        self._stopped: asyncio.Future[tuple[Fault, int]] = asyncio.get_running_loop().create_future()
        self._refused_hosts: list[str] = []
        self._silent_for = 0.0

    def stop(self, fault: Fault, number: int = signal.SIGTERM) -> None:
        if not self._stopped.done():
            self._stopped.set_result((fault, number))

    async def execute(self) -> str:
        """Gives the result, or raises Fault. Either way nothing of the agent's is left running."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                stack.callback(asyncio.create_task(self._keep_lease()).cancel)
                ready = await self._service.registry.ready(self.agent.spec.provider)
                return await self._work(ready, await self._prepare(ready, stack))
        except Fault:
            raise
        except (ToolError, OSError) as error:
            known = from_os_error(error) if isinstance(error, OSError) else error
            raise Fault(known.code, known.message) from None
        except Exception as error:
            log.exception("The turn of %s failed", self.id)
            raise Fault("internal_error", "Deskhand hit a fault. The details are in logs/server.log.") from error

    async def _keep_lease(self) -> None:
        while True:
            self._service.scheduler.renew(self.id, time.monotonic())
            await asyncio.sleep(1)

    def _obstacle(self) -> Fault | None:
        if why := self.agent.spec.obstacle(self._services.settings.last_good()):
            return Fault("settings_changed", f"The settings no longer allow this agent: {why}.")
        return None

    async def _prepare(self, ready: Ready, stack: contextlib.AsyncExitStack) -> Turn:
        agent, spec, service = self.agent, self.agent.spec, self._service
        if obstacle := self._obstacle():
            raise obstacle
        settings = self._services.settings.current()
        await asyncio.to_thread(self._check_revisions)
        await asyncio.to_thread(os.makedirs, self._home.path, 0o700, exist_ok=True)
        earlier = service.before(agent)
        if spec.base:
            agent.work = await asyncio.to_thread(service.checkouts.check_out, agent, earlier)
            stack.push_async_callback(self._record_work)
        inward = self._checkout.inward if self._checkout else str
        folders, variables = list(map(inward, spec.paths)), await service.registry.variables()
        if any(os.path.realpath(folder) != folder for folder in (*folders, inward(spec.cwd))):
            raise Fault("scoped_path_unsafe", "One of its folders has been replaced by a link.")
        path_policy = self._services.path_policy(self.client.limits.narrow(settings))
        run = await self._open_run(ready, path_policy, inward(spec.cwd), folders, variables["PATH"], stack)
        assert self.token
        urls = ready.offer.urls if spec.confined else None
        forwards = run.forwards(proxy.AgentProxy(self._services, self.token, urls, self._refused).serve)
        stack.push_async_callback(forwards.close)
        assert forwards.proxy_port
        port = _free_port() if ready.provider.listens else None
        stages: dict[Stage, Confinement] = {}
        if rules := run.rules:
            if port and not self._services.runner.sandbox.own_network:
                rules = replace(rules, ports=(port,))
            stages = {
                "before": rules,
                "work": replace(rules, proxy_port=forwards.proxy_port),
                "after": sandbox.without_folders(rules, path_policy, self._home.path),
            }
            keys = [*ready.offer.variables, *named(settings.of(AgentSettings).variables, spec.provider)]
            variables = sandbox.variables(variables, keys, path_policy, ready.offer.urls, forwards.proxy_port, port)

        async def start(launch: Launch, streams: Sequence[int], stage: Stage) -> Tree:
            network = forwards if stage == "work" else None
            return await run.start(launch, streams, rules=stages.get(stage), forwards=network, owner=self.id)

        programs = Programs(start, variables, inward(spec.cwd), self._alive, self.note)
        programs.variables["PWD"] = programs.cwd
        stack.push_async_callback(asyncio.to_thread, self._home.take_back)
        stack.push_async_callback(self._end_the_rest)
        prompt = await self._prompt(earlier)
        await service.save(agent)
        server = proxy.relay_command(forwards.proxy_port), {daemon_connect.TOKEN_VARIABLE: self.token}
        return Turn(
            spec,
            prompt,
            agent.conversation,
            ready.program,
            programs,
            folders,
            self._home,
            *server,
            self._recorder,
            port,
        )

    def _check_revisions(self) -> None:
        """Only before its first turn: after that, the change may be its own."""
        for resource in self.agent.spec.resources if not self.agent.generation else ():
            require_revision(resource.name.removeprefix("path:"), resource.expected_revision)

    async def _prompt(self, earlier: list[Agent]) -> str:
        agent, service, taints = self.agent, self._service, self._services.taints
        reviewers = [other for other in service.agents.values() if other.review_of == self.id]
        for other in (*earlier, *reviewers):
            if mark := taints.source(service.session_of(other)):
                await taints.add(self._session_id, mark)
        lessons = []
        if agent.spec.role and agent.conversation is None and not taints.source(self._session_id):
            lessons = await asyncio.to_thread(service.lessons.for_task, agent.spec.role, agent.spec.prompt)
            agent.lessons = [lesson.lesson_id for lesson in lessons]
        reviewed, diff = service.agents.get(agent.review_of or ""), ""
        if reviewed and reviewed.work and reviewed.spec.base:
            repo = service.checkouts.repo(reviewed.spec.base)
            diff = await asyncio.to_thread(repo.diff, reviewed.work.start, reviewed.work.result)
        direct = [other for other in earlier if other.id in agent.depends_on]
        advice = [lesson.advice for lesson in lessons]
        return prompts.compose(agent, self._checkout, service.store.effects(self.id), advice, direct, diff)

    @functools.cached_property
    def _author(self) -> Author:
        agent = self.agent
        return Author("spawn_agent", agent.owner, agent.owner_session, self._services.activity.redacted(agent.label))

    async def _open_run(
        self,
        ready: Ready,
        path_policy: PathPolicy,
        cwd: str,
        folders: list[str],
        path: str,
        stack: contextlib.AsyncExitStack,
    ) -> SandboxedRun:
        """With no checkout, what its own tools do is journalled as a command's is."""
        agent, spec = self.agent, self.agent.spec
        if spec.confined:
            await sandbox.require(self._services, path_policy)
        run_spec = RunSpec(
            self._author,
            path_policy,
            cwd,
            spec.confined,
            tracked=tuple(folders) if spec.writes and not self._checkout else (),
            path=path,
            raises_privileges=spec.access is Access.FULL,
            nests=ready.provider.nests,
            background=True,
            writable=path_policy.workspaces if spec.writes else (),
            adapt=lambda usual: sandbox.rules(usual, path_policy, home=self._home.path, program=ready.program),
        )
        run, ended = await self._services.runner.run(run_spec), asyncio.Event()

        async def close() -> None:
            ended.set()
            report = await run.close()
            if run.transaction_id and not (report.steps or report.overlaps):
                agent.transactions.remove(run.transaction_id)
            if run.rules:
                await asyncio.to_thread(remove_folder, Path(run.rules.temp))

        async def stop_for_put_back() -> None:
            why = "It was stopped so that what was set aside could be put back."
            self.stop(Fault("cancelled", why, Status.CANCELLED))
            await ended.wait()

        stack.push_async_callback(close)
        run.before_put_back = stop_for_put_back
        run.must_stop = lambda why: self.stop(Fault("rule_lapsed", why, Status.INTERRUPTED))
        run.on_quarantine = lambda paths: self.note(
            f"Set aside, since it would be run outside the sandbox later: {', '.join(paths)}"
        )
        if run.transaction_id:
            agent.transactions.append(run.transaction_id)
            agent.not_undoable = await asyncio.to_thread(unwatched, self._services, spec)
        if run.rules:
            await asyncio.to_thread(os.makedirs, run.rules.temp, 0o700, exist_ok=True)
        return run

    async def _work(self, ready: Ready, turn: Turn) -> str:
        if self._stopped.done():
            raise self._stopped.result()[0]
        self.note(f"{'Resumed' if turn.conversation else 'Started'} {ready.provider.title} in {turn.programs.cwd}")
        working = asyncio.create_task(ready.provider.work(turn))
        try:
            await self._supervise(working)
        finally:
            if self._stopped.done():
                turn.programs.stop_signal = self._stopped.result()[1]
            working.cancel()
            await asyncio.wait([working])
        self.token = None
        if self.agent.conversation and not self._services.stopping.is_set():
            await ready.provider.count(turn, self.agent.conversation)
        if working.cancelled():
            raise self._stopped.result()[0]
        try:
            return working.result()
        except Fault as fault:
            raise self._explained(fault, ready, resumed=bool(turn.conversation)) from None

    async def _supervise(self, working: asyncio.Task[str]) -> None:
        """Until it ends or is stopped. A pause uses up no time, and a call that waits for the person is not silence."""
        spec, ran_for = self.agent.spec, 0.0
        while True:
            began = time.monotonic()
            either: list[asyncio.Future[object]] = [working, self._stopped]  # type: ignore[list-item]
            if (await asyncio.wait(either, timeout=BEAT_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
                return
            lapsed = await asyncio.to_thread(self._look_around)
            if not self._services.paused:
                ran_for += (passed := time.monotonic() - began)
                self._silent_for = 0 if self._calls_under_way() else self._silent_for + passed
            if ran_for > spec.timeout_s:
                self.stop(Fault("timeout", f"It did not finish in {spec.timeout_s:g} s.", Status.TIMEOUT))
            elif self._silent_for > spec.idle_timeout_s:
                self.stop(Fault("stalled", f"It showed no sign of life for {spec.idle_timeout_s:g} s.", Status.STALLED))
            elif lapsed:
                self.stop(lapsed)

    def _look_around(self) -> Fault | None:
        self._home.keep_in_step()
        return self._obstacle()

    def _calls_under_way(self) -> list[asyncio.Task[object]]:
        return [call.task for call in self._services.sessions.calls_of(self._session_id) if call.task]

    def _explained(self, fault: Fault, ready: Ready, *, resumed: bool) -> Fault:
        if fault.code == LOGGED_OUT:
            self._service.registry.forget(ready.provider.name)
            fault.message += f" {ready.provider.log_in}"
        elif resumed and not self._recorder.has_opened and fault.code not in TRANSIENT:
            return lost(fault.message)
        elif self._refused_hosts and fault.code in ("provider_failed", "provider_refused", "connection_failed"):
            hosts = ", ".join(self._refused_hosts)
            fault.message += f" The sandbox kept it from {hosts}: `deskhand config add agents.hosts HOST` allows one."
        return fault

    async def _end_the_rest(self) -> None:
        """Its calls, its jobs and the agents that it spawned end with it."""
        self.token = None
        for call in self._services.sessions.calls_of(self._session_id):
            call.cancel()
        if calls := self._calls_under_way():
            await asyncio.wait(calls)
        await self._service.end_descendants(self.agent)
        await self._services.fork_server.end_all_of(self.client.name)

    async def _record_work(self) -> None:
        self.agent.work = await asyncio.to_thread(self._service.checkouts.record, self.agent)

    def _alive(self) -> None:
        self._silent_for = 0

    def _refused(self, refusal: Refused) -> None:
        host = refusal.details.get("host", "Deskhand's own port")
        if host not in self._refused_hosts and len(self._refused_hosts) < 10:
            self._refused_hosts.append(host)
            self.note(f"The sandbox refused a connection to {host}.")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
