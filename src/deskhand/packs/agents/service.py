"""The pack's service: every agent and team, and the loop that starts each agent when its turn comes."""

import asyncio
import contextlib
import hmac
import logging
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from deskhand.base.errors import Refused, Retry, ToolError
from deskhand.base.settings_file import BrokenSettings
from deskhand.base.tasks import Tasks, in_time
from deskhand.base.text import shorten
from deskhand.gate.services import Services
from deskhand.gate.tokens import Client
from deskhand.packs.agents.checkouts.lifecycle import Checkouts
from deskhand.packs.agents.lessons import Lessons
from deskhand.packs.agents.providers.registry import ProviderRegistry
from deskhand.packs.agents.records import Agent, Status, Team, Usage
from deskhand.packs.agents.running import prompts
from deskhand.packs.agents.running.faults import RATE_LIMITED, TRANSIENT, Fault
from deskhand.packs.agents.scheduling import checkpoints
from deskhand.packs.agents.scheduling.scheduler import Capacity, Claim, Scheduler, Ticket
from deskhand.packs.agents.scheduling.teams import Graph
from deskhand.packs.agents.settings import AgentSettings
from deskhand.packs.agents.store import Store
from deskhand.person.inbox import Notice

if TYPE_CHECKING:
    from deskhand.packs.agents.running.run import Run

log = logging.getLogger(__name__)
TICK_SECONDS = 0.5
RETRY_SECONDS, LONGEST_RETRY_SECONDS = 2.0, 60.0
RESULT_LIMIT = 200_000


class AgentService:
    def __init__(self, services: Services) -> None:
        self.services, self.store = services, Store(services.database, services.state)
        self.lessons = Lessons(services.database, lambda: services.settings.last_good().of(AgentSettings).lesson_days)
        self.registry, self.checkouts, self.scheduler = ProviderRegistry(services), Checkouts(services), Scheduler()
        self.agents, self.teams = self.store.load(Agent), self.store.load(Team)
        self.tasks = Tasks()
        self.turn = asyncio.Lock()
        """Held while finished work is applied, removed or taken up again."""
        self._runs: dict[str, tuple[Run, asyncio.Task[None]]] = {}
        self._unsaved: dict[str, Agent | Team] = {}
        self._uncounted: list[tuple[str, Usage]] = []
        self._saving, self._woken, self._changed = asyncio.Lock(), asyncio.Event(), asyncio.Event()
        self._closing = False

    def identify(self, token: str) -> Client | None:
        """An agent's token is never stored, and lasts for one turn."""
        for run, _ in list(self._runs.values()):
            if run.token and hmac.compare_digest(run.token.encode(), token.encode(errors="replace")):
                return run.client
        return None

    def session_of(self, agent: Agent) -> str:
        return self.services.sessions.id_of(agent.client)

    def graph(self, agent: Agent) -> Graph | None:
        return Graph(self.teams[agent.team_id], self.agents) if agent.team_id in self.teams else None

    def before(self, agent: Agent) -> list[Agent]:
        return graph.before(agent) if (graph := self.graph(agent)) else []

    def touch(self, *records: Agent | Team) -> None:
        """They are saved, and all that follows from the change is done, in a moment."""
        self._unsaved |= {record.id: record for record in records}
        self._woken.set()

    def count(self, agent: Agent, usage: Usage) -> None:
        if usage.total:
            agent.usage += usage
            self._uncounted.append((agent.spec.provider, usage))
            self.touch(agent)

    async def save(self, *records: Agent | Team) -> None:
        if records:
            self.touch(*records)
        await asyncio.shield(self.tasks.start(self._flush()))

    async def _flush(self) -> None:
        async with self._saving:
            records, self._unsaved, usage, self._uncounted = self._unsaved, {}, self._uncounted, []
            bodies = [(name, each.model_dump_json()) for name, each in records.items() if self.holds(name)]
            if bodies:
                try:
                    await asyncio.to_thread(self.store.save, bodies, usage)
                except Exception:  # Such as a full disk. They are tried again with the next change.
                    self._unsaved, self._uncounted = records | self._unsaved, usage + self._uncounted
                    raise
                self.services.events.publish("agents")
        self._changed.set()
        self._changed = asyncio.Event()

    def holds(self, name: str) -> bool:
        return name in self.agents or name in self.teams

    async def forget(self, record: Agent | Team) -> None:
        async with self._saving:
            for held in (self.agents, self.teams):
                held.pop(record.id, None)
            await asyncio.to_thread(self.store.delete, record.id)
        if isinstance(record, Agent):
            await asyncio.to_thread(self.services.taints.clear, self.session_of(record))
        self.services.events.publish("agents")

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()

    def require_room(self, count: int) -> None:
        limit = self.services.settings.last_good().of(AgentSettings).queue_limit
        if count + sum(agent.status in (Status.WAITING, Status.QUEUED) for agent in self.agents.values()) > limit:
            message = f"At most {limit} agents may wait for their turn (agents.queue_limit). Wait, or cancel some."
            raise Refused("admission_queue_full", message, retry=Retry.SAFE_RETRY)

    def require_places(self, coming: Sequence[Agent]) -> None:
        """An agent keeps its place while it waits for what it spawned. If all with places did so, none would end."""
        if not any(agent.ancestors for agent in coming):
            return
        below = [*coming, *(agent for agent in self.agents.values() if agent.ancestors and not agent.status.finished)]
        above, capacity = {name for agent in below for name in agent.ancestors}, self.capacity
        taken = Counter(self.agents[name].spec.provider for name in above)
        wanted = {agent.spec.provider for agent in below if agent.id not in above}
        if len(above) >= capacity.total or any(taken[provider] >= capacity.of(provider) for provider in wanted):
            message = "It could never start: every place is taken by an agent that waits for another. Do it yourself."
            raise Refused("scope_denied", message, retry=Retry.FIX_ARGUMENTS)

    async def submit(self, agents: Sequence[Agent], team: Team | None = None) -> None:
        self.require_room(len(agents))
        self.require_places(agents)
        self.agents |= {agent.id: agent for agent in agents}
        self.teams |= {team.id: team} if team else {}
        await self.step(*agents, *filter(None, [team]))

    async def cancel(self, agents: Iterable[Agent], why: str, number: int = signal.SIGTERM) -> None:
        """An agent keeps its place until its processes are gone, and this waits for that."""
        ending, agents = [], list(agents)
        for agent in agents:
            agent.messages = []
            if agent.id in self._runs:
                run, task = self._runs[agent.id]
                run.stop(Fault("cancelled", why, Status.CANCELLED), number)
                ending.append(task)
            elif agent.status in (Status.WAITING, Status.QUEUED):
                agent.become(Status.CANCELLED, "cancelled", why)
                self.scheduler.release(agent.id)
                self.touch(agent)
        if ending:
            await asyncio.wait(ending)
            await self.cancel(agents, why, number)  # One that had just failed by itself may be due for a retry.
        await self.step()

    async def end_descendants(self, agent: Agent) -> None:
        if below := [other for other in self.agents.values() if agent.id in other.ancestors]:
            await self.cancel(below, "The agent that spawned it has ended.")

    async def step(self, *changed: Agent | Team) -> None:
        """Make every move that is due, and save."""
        self.touch(*changed)
        self._advance()
        self._admit()
        self._woken.clear()
        await self.save()

    def _advance(self) -> None:
        for team in self.teams.values():
            if not team.announced:
                graph = Graph(team, self.agents)
                while moved := list(graph.advance(time.time())):
                    self.touch(team, *moved)
                if graph.finished:
                    team.announced = True
                    self.touch(team)
                    self._announce(team)
        for agent in self.agents.values():
            if agent.status is Status.WAITING and not agent.team_id:
                agent.become(Status.QUEUED)
            if (agent.status is Status.QUEUED) == (agent.id in self.scheduler.queue):
                continue
            if agent.status is Status.QUEUED:
                agent.queued_at = time.time()
                self._enqueue(agent)
                self.touch(agent)
            else:
                self.scheduler.release(agent.id)

    def _enqueue(self, agent: Agent) -> None:
        team = self.teams.get(agent.team_id or "")
        claims = tuple(Claim(resource.name, resource.write) for resource in agent.spec.resources)
        due = agent.not_before - time.time() + time.monotonic()
        ticket = Ticket(agent.id, agent.spec.provider, claims, ancestors=tuple(agent.ancestors), not_before=due)
        if team:
            ticket.team, ticket.team_limit = team.id, team.max_parallel
        self.scheduler.enqueue(ticket)

    @property
    def capacity(self) -> Capacity:
        limits = self.services.settings.last_good().of(AgentSettings)
        each = {name: int(limit) for name, _, limit in (entry.partition("=") for entry in limits.provider_limits)}
        return Capacity(limits.limit, limits.provider_limit, each)

    def _admit(self) -> None:
        self.scheduler.lease_seconds = self.services.settings.last_good().of(AgentSettings).lease_seconds
        for name in self.scheduler.expire(now := time.monotonic()):
            self._runs[name][0].stop(Fault("lease_expired", "Deskhand lost touch with it.", Status.INTERRUPTED))
        if self.services.paused or self._closing or not self.scheduler.queue:
            return
        try:
            self.services.settings.current()
        except BrokenSettings:
            return
        from deskhand.packs.agents.running.run import Run

        for ticket in self.scheduler.admit(self.capacity, now):
            (agent := self.agents[ticket.id]).become(Status.RUNNING)
            agent.started_at, agent.result, agent.approves = agent.started_at or time.time(), "", None
            self._runs[agent.id] = (run := Run(self, agent)), self.tasks.start(self._see_through(run))
            self.touch(agent)

    async def _see_through(self, run: "Run") -> None:
        agent = run.agent
        try:
            result = await run.execute()
            await asyncio.to_thread(self.store.acknowledge, agent.id)
            await self._take_result(agent, result)
            agent.become(Status.COMPLETED)
            run.note("Completed")
        except Fault as fault:
            self._fail(agent, fault)
            run.note(f"Ended as {fault.status}: {fault.message}")
        finally:
            del self._runs[agent.id]
            self.scheduler.release(agent.id)
            if agent.status is Status.RUNNING:
                agent.become(Status.OUTCOME_UNKNOWN, "internal_error", "How it ended could not be recorded.")
        if agent.status is Status.COMPLETED and agent.messages:
            agent.go_on("\n\n".join(agent.messages))
            agent.messages = []
        if agent.status.finished and not agent.team_id:
            self._announce(agent)
        await self.step(agent)

    async def _take_result(self, agent: Agent, result: str) -> None:
        agent.follow_up, agent.cut_short = None, False
        if role := agent.spec.role:
            result, lesson = prompts.lesson_in(result)
            if lesson:
                marked = bool(self.services.taints.source(self.session_of(agent)))
                await asyncio.to_thread(self.lessons.offer, role, lesson, agent.id, self.services.secrets.mask, marked)
        agent.approves = prompts.verdict(result) if agent.review_of else None
        agent.result = _encodable(shorten(result, RESULT_LIMIT))
        if agent.review_of and agent.approves is None:
            raise Fault("no_verdict", "The review did not end with VERDICT: APPROVE or VERDICT: REVISE.")

    def _fail(self, agent: Agent, fault: Fault) -> None:
        status = fault.status
        if status is Status.INTERRUPTED and self.store.effects(agent.id).unknown:
            status = Status.OUTCOME_UNKNOWN
        agent.become(status, fault.code, _encodable(self.services.secrets.mask(fault.message)))
        if fault.code == RATE_LIMITED:
            self.scheduler.rate_limited(agent.spec.provider, time.monotonic())
        team = self.teams.get(agent.team_id or "")
        allowed = agent.retried < agent.spec.retries and not (team and team.retried >= team.max_retries)
        if fault.code in TRANSIENT and allowed and checkpoints.try_again(agent, self.store.effects(agent.id)):
            agent.not_before = time.time() + min(RETRY_SECONDS * 2**agent.retried, LONGEST_RETRY_SECONDS)
            agent.retried += 1
            if team:  # Tasks that fail together do not start again together.
                agent.not_before = max(agent.not_before, team.next_retry_at)
                team.retried, team.next_retry_at = team.retried + 1, agent.not_before + RETRY_SECONDS
                self.touch(team)

    def _announce(self, ended: Agent | Team) -> None:
        if self.services.settings.last_good().of(AgentSettings).notify and not (ended.ancestors or self._closing):
            title = "An agent has ended" if isinstance(ended, Agent) else "A team has ended"
            notice = Notice("Deskhand", title, prompts.bare_label(ended.label) or ended.id, "agents")
            self.tasks.start(self.services.inbox.notify(notice, ""))

    async def keep_going(self) -> None:
        for agent in [agent for agent in self.agents.values() if not agent.status.finished]:
            if agent.status is Status.RUNNING and not agent.damaged:
                with contextlib.suppress(ToolError, OSError):
                    agent.work = await asyncio.to_thread(self.checkouts.record, agent)
                kept = self.services.journal.records.tally
                agent.transactions = [name for name in agent.transactions if kept(name)[0]]
                checkpoints.after_crash(agent, self.store.effects(agent.id))
                self.touch(agent)
        while True:
            try:
                await self.step()
            except Exception:
                log.exception("The agents could not be moved on")
                self._woken.clear()
            busy = any(not agent.status.finished for agent in self.agents.values())
            with contextlib.suppress(TimeoutError):
                await in_time(self._woken.wait(), TICK_SECONDS if busy else None)
            await asyncio.sleep(TICK_SECONDS / 5)  # A talkative agent is saved in batches.

    def take_up_queue(self) -> None:
        """The queue goes on in its old order, less those whose record is damaged or whose parent is gone."""
        for agent in sorted(self.agents.values(), key=lambda agent: agent.queued_at):
            if agent.damaged and not agent.status.finished:
                agent.become(Status.OUTCOME_UNKNOWN, "checkpoint_damaged", "Its record has been damaged.")
                self.touch(agent)
            elif agent.ancestors and agent.status in (Status.WAITING, Status.QUEUED):
                agent.become(Status.CANCELLED, "cancelled", "The agent that spawned it has ended.")
                self.touch(agent)
            elif agent.status is Status.QUEUED:
                self._enqueue(agent)
                if agent.problem and agent.problem.code == RATE_LIMITED:
                    self.scheduler.rate_limited(agent.spec.provider, time.monotonic() - time.time() + agent.queued_at)

    def at_work(self) -> list[str]:
        return [f"the agent {self.agents[name].label}" for name in self._runs]

    def halt(self) -> None:
        self._closing = True
        for run, _ in self._runs.values():
            run.stop(Fault("server_stopping", "Deskhand stopped while it ran.", Status.INTERRUPTED))

    async def halt_with_daemon(self) -> None:
        """At once, or an agent would find its tools gone and carry on without them."""
        await self.services.stopping.wait()
        self.halt()

    async def close(self) -> None:
        self.halt()
        await self.tasks.wait()
        await self.save()
        await self.registry.tasks.cancel()


def _encodable(text: str) -> str:
    """JSON from a provider can hold half of a surrogate pair."""
    return text.encode(errors="replace").decode()
