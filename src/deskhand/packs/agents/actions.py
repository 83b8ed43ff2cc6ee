"""What can be done to an agent or a team once it exists, by a caller or by the person."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry, ToolError
from deskhand.base.text import counted
from deskhand.base.times import DAY
from deskhand.packs.agents.checkouts.lifecycle import Patch, nothing_to_apply
from deskhand.packs.agents.records import Agent, Status, Team
from deskhand.packs.agents.running import prompts
from deskhand.packs.agents.scheduling import checkpoints
from deskhand.packs.agents.scheduling.teams import Graph, Standing
from deskhand.packs.agents.service import AgentService
from deskhand.packs.agents.settings import AgentSettings

MESSAGE_LIMIT, FINISHED_KEPT = 5, 500


@dataclass(frozen=True)
class Subject:
    """One agent, or a team and all its tasks."""

    record: Agent | Team
    agents: list[Agent]

    @classmethod
    def named(cls, service: AgentService, name: str) -> "Subject":
        if team := service.teams.get(name):
            return cls(team, list(Graph(team, service.agents).tasks.values()))
        if agent := service.agents.get(name):
            return cls(agent, [agent])
        kind = "team" if name.startswith("team") else "agent"
        message = f"There is no {kind} {name[:40]!r}; it may have expired. See list_agents, or `deskhand agent`."
        raise NotFound(f"{kind}_not_found", message)

    def require_finished(self, service: AgentService) -> None:
        """A task's work is not at rest while its team may still build on it, or send it back."""
        graph = service.graph(self.agents[0]) if self.agents else None
        if any(not agent.status.finished for agent in self.agents) or (graph and not graph.finished):
            what = "Its team" if graph and isinstance(self.record, Agent) else self.record.id
            raise Conflict("agent_running", f"{what} has not ended. Wait for it, or cancel it.")


async def rehearse(
    service: AgentService, subject: Subject, how: str, message: str | None, *, checked: bool = False
) -> list[Agent]:
    """The agents that `take_up` would move. It raises what that would, and changes nothing."""
    chosen = subject.agents
    if isinstance(subject.record, Team):
        if how == "message":
            raise Invalid("invalid_arguments", "A message goes to one agent. Give its agent_id.")
        idle = (Status.COMPLETED, Status.SKIPPED, Status.QUALITY_FAILED)
        if not (chosen := [agent for agent in chosen if agent.status.finished and agent.status not in idle]):
            raise Conflict("nothing_to_do", "No task of that team has ended early.")
    for agent in chosen:
        if agent.status.finished and not (agent.work and agent.work.discarded):
            await asyncio.to_thread(service.checkouts.require_checkout, agent)
    for agent in chosen:
        _take_up(service, agent.model_copy(deep=True), how, message, checked=checked)
    if ended := [agent for agent in chosen if agent.status.finished]:
        service.require_room(len(ended))
        service.require_places(ended)
    return chosen


async def take_up(
    service: AgentService, subject: Subject, how: str, message: str | None = None, *, checked: bool = False
) -> None:
    """`retry`, `resume` or `message`. For a team, the first two apply to all its tasks that ended early, or to none."""
    async with service.turn:
        chosen = await rehearse(service, subject, how, message, checked=checked)
        for agent in chosen:
            if checked:
                await asyncio.to_thread(service.store.acknowledge, agent.id)
            ended = agent.status.finished
            _take_up(service, agent, how, message, checked=checked)
            if graph := service.graph(agent):
                graph.team.opened_at = time.time() if ended else graph.team.opened_at
                service.touch(graph.team, *graph.reopen(agent))
        await service.step(*chosen)


def _take_up(service: AgentService, agent: Agent, how: str, message: str | None, *, checked: bool) -> None:
    effects = service.store.effects(agent.id)
    if agent.id not in service.agents or (agent.work and agent.work.discarded):
        raise Conflict("work_discarded", f"The work of {agent.id} was discarded. Spawn another.")
    if agent.ancestors and (
        agent.ancestors[-1] not in service.agents or service.agents[agent.ancestors[-1]].status.finished
    ):
        raise Conflict("parent_ended", f"The agent that spawned {agent.id} has ended. Resume that one.")
    if not agent.status.finished:
        if how != "message" or not message:
            raise Conflict("agent_running", f"{agent.id} is {agent.status}. Wait for it, or cancel it.")
        if len(agent.messages) >= MESSAGE_LIMIT:
            raise Conflict("message_queue_full", f"{MESSAGE_LIMIT} messages already wait for its turn to end.")
        agent.messages.append(message)
    elif agent.status is Status.COMPLETED and (how == "retry" or not message):
        raise Conflict("agent_completed", f"{agent.id} has completed. To ask for more, resume it with a message.")
    elif agent.status is Status.COMPLETED and (graph := service.graph(agent)) and not graph.finished:
        raise Conflict("agent_running", "Its team is still reviewing its work, or building on it. Wait for the team.")
    elif how == "retry" or (agent.started_at is None and how == "resume"):
        checkpoints.replay(agent, effects)
        agent.messages += filter(None, [message])
    else:
        if agent.status is Status.QUALITY_FAILED and (graph := service.graph(agent)):
            objections = [reviewer for reviewer in graph.reviewers(agent) if not reviewer.approves]
            agent.follow_up = prompts.revision(objections)
        checkpoints.resume(agent, effects, message, checked=checked)


async def patch(service: AgentService, subject: Subject) -> Patch:
    async with service.turn:
        return await _patch(service, subject)


async def _look_again(service: AgentService, agents: Sequence[Agent]) -> None:
    """The person may have edited a checkout since, or mended what kept it from being recorded."""
    for agent in agents:
        at_rest = graph.finished if (graph := service.graph(agent)) else agent.status.finished
        if at_rest and (work := await asyncio.to_thread(service.checkouts.record, agent)) != agent.work:
            agent.work = work
            await service.save(agent)


async def _patch(service: AgentService, subject: Subject) -> Patch:
    """A team's is the work of those of its tasks that succeeded, and an agent's comes with all that it built on."""
    if isinstance(record := subject.record, Team):
        await _look_again(service, subject.agents)
        graph = Graph(record, service.agents)
        agents = [task for task in subject.agents if task.spec.writes and graph.standing(task) is Standing.SUCCEEDED]
        if not agents and (held := [task.id for task in subject.agents if service.checkouts.is_unapplied(task)]):
            message = f"No task that writes has succeeded. To take one's work anyway: `deskhand agent apply {held[0]}`."
            raise Invalid("nothing_to_apply", message, agent_ids=held)
        return await asyncio.to_thread(service.checkouts.patch, agents)
    await _look_again(service, agents := [*service.before(record), record])
    if record.work is None or record.work.discarded:
        raise nothing_to_apply()
    try:
        return await asyncio.to_thread(service.checkouts.patch, agents)
    except Conflict as conflict:
        if conflict.code != "patch_conflict" or any(agent.work and agent.work.discarded for agent in agents):
            raise
    # What it built on has changed since, and no longer fits. Its own tree has the earlier version.
    return await asyncio.to_thread(service.checkouts.patch, [record])


async def apply(
    service: AgentService, subject: Subject, *, seen: str | None, run_later: bool
) -> tuple[Patch, str | None]:
    """The person's alone. `seen` is the tree whose diff they read."""
    async with service.turn:
        subject.require_finished(service)
        graph = service.graph(subject.agents[0]) if subject.agents else None
        if graph and graph.team is subject.record and graph.team.conflict_policy == "review" and any(graph.overlaps()):
            message = "Its tasks changed the same files, and its conflict_policy is review. Apply them one by one."
            raise Conflict("patch_conflict", message, retry=Retry.WAIT_FOR_USER)
        found = await _patch(service, subject)
        if seen not in (None, found.tree):
            raise Conflict("work_changed", "The work has changed since you read its diff. Read it again.")
        transaction = await asyncio.to_thread(service.checkouts.apply, found, subject.record.label, run_later=run_later)
        service.checkouts.mark_applied(found, transaction)
        await service.save(*found.agents)
        return found, transaction


async def discard(service: AgentService, subject: Subject) -> None:
    async with service.turn:
        subject.require_finished(service)
        if not any(agent.work for agent in subject.agents):
            raise Invalid("nothing_to_discard", "There is no checkout. Changes made in place are taken back by undo.")
        for agent in subject.agents:
            await _put_away(service, agent, discard=True)


async def despawn(service: AgentService, subject: Subject) -> None:
    """Forget it and all that it spawned."""
    async with service.turn:
        subject.require_finished(service)
        if isinstance(subject.record, Agent) and (team_id := subject.record.team_id):
            raise Conflict("part_of_team", f"It is a task of {team_id}. Despawn the team.", retry=Retry.FIX_ARGUMENTS)
        await _look_again(service, agents := _with_descendants(service, subject.agents))
        if unapplied := [agent.id for agent in agents if service.checkouts.is_unapplied(agent)]:
            message = (
                f"{counted(len(unapplied), 'checkout')} with unapplied work would be lost. Apply or discard first."
            )
            raise Conflict("unapplied_changes", message, retry=Retry.WAIT_FOR_USER, agent_ids=unapplied)
        await _forget(service, agents)


async def expire(service: AgentService) -> None:
    """Checkouts go after their days. Unapplied work stays in the shadow repository, and can still be applied."""
    days = service.services.settings.last_good().of(AgentSettings).keep_days
    oldest = time.time() - days * DAY if days else 0
    async with service.turn:
        roots = {agent.team_id or agent.id for agent in service.agents.values() if not agent.ancestors}
        families = [
            _with_descendants(service, Subject.named(service, name).agents) for name in roots if service.holds(name)
        ]
        ended = [family for family in families if all(agent.status.finished for agent in family)]
        ended.sort(key=_ended_at, reverse=True)
        for family in (
            family for place, family in enumerate(ended) if place >= FINISHED_KEPT or _ended_at(family) < oldest
        ):
            try:
                await _look_again(service, [agent for agent in family if agent.work and not agent.work.left_out])
                if any(map(service.checkouts.is_unapplied, family)):
                    await asyncio.to_thread(service.checkouts.secure, family)
                for agent in family:
                    if agent.work and agent.work.on_disk and not agent.work.left_out:
                        await _put_away(service, agent, discard=False)
            except (ToolError, OSError):
                continue  # What could not be recorded is not removed.
            if not any(map(service.checkouts.is_unapplied, family)):
                await _forget(service, family)
    await asyncio.to_thread(service.store.forget_old_usage)
    await asyncio.to_thread(service.lessons.expire)


def _ended_at(agents: Sequence[Agent]) -> float:
    return max(agent.ended_at or 0 for agent in agents)


def _with_descendants(service: AgentService, agents: Sequence[Agent]) -> list[Agent]:
    names = {agent.id for agent in agents}
    return [*agents, *(other for other in service.agents.values() if not names.isdisjoint(other.ancestors))]


async def _put_away(service: AgentService, agent: Agent, *, discard: bool) -> None:
    if agent.work:
        agent.work = agent.work.model_copy(update={"on_disk": False, "discarded": discard})
        await service.save(agent)
        await asyncio.to_thread(service.checkouts.remove_checkout, agent)


async def _forget(service: AgentService, agents: Sequence[Agent]) -> None:
    for agent in agents:
        await asyncio.to_thread(service.checkouts.remove, agent)
    for team in {
        agent.team_id: service.teams[agent.team_id] for agent in agents if agent.team_id in service.teams
    }.values():
        await service.forget(team)
    for agent in agents:
        await service.forget(agent)
