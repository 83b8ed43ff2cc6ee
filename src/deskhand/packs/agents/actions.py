"""What can be done to an agent or a team once it exists, by a caller or by the person."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry, ToolError
from deskhand.base.text import counted
from deskhand.base.times import DAY
from deskhand.packs.agents import checkpoints, prompts
from deskhand.packs.agents.crew import Crew
from deskhand.packs.agents.records import Agent, Status, Team
from deskhand.packs.agents.settings import AgentSettings
from deskhand.packs.agents.teams import Graph, Standing
from deskhand.packs.agents.works import Patch, nothing_to_apply

MESSAGE_LIMIT, FINISHED_KEPT = 5, 500


@dataclass(frozen=True)
class Subject:
    """One agent, or a team and all its tasks."""

    record: Agent | Team
    agents: list[Agent]

    @classmethod
    def named(cls, crew: Crew, name: str) -> "Subject":
        if team := crew.teams.get(name):
            return cls(team, list(Graph(team, crew.agents).tasks.values()))
        if agent := crew.agents.get(name):
            return cls(agent, [agent])
        kind = "team" if name.startswith("team") else "agent"
        message = f"There is no {kind} {name[:40]!r}; it may have expired. See list_agents, or `deskhand agent`."
        raise NotFound(f"{kind}_not_found", message)

    def require_finished(self, crew: Crew) -> None:
        """A task's work is not at rest while its team may still build on it, or send it back."""
        graph = crew.graph(self.agents[0]) if self.agents else None
        if any(not agent.status.finished for agent in self.agents) or (graph and not graph.finished):
            what = "Its team" if graph and isinstance(self.record, Agent) else self.record.id
            raise Conflict("agent_running", f"{what} has not ended. Wait for it, or cancel it.")


async def rehearse(
    crew: Crew, subject: Subject, how: str, message: str | None, *, checked: bool = False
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
            await asyncio.to_thread(crew.works.require_checkout, agent)
    for agent in chosen:
        _take_up(crew, agent.model_copy(deep=True), how, message, checked=checked)
    if ended := [agent for agent in chosen if agent.status.finished]:
        crew.require_room(len(ended))
        crew.require_places(ended)
    return chosen


async def take_up(crew: Crew, subject: Subject, how: str, message: str | None = None, *, checked: bool = False) -> None:
    """`retry`, `resume` or `message`. For a team, the first two apply to all its tasks that ended early, or to none."""
    async with crew.turn:
        chosen = await rehearse(crew, subject, how, message, checked=checked)
        for agent in chosen:
            if checked:
                await asyncio.to_thread(crew.store.acknowledge, agent.id)
            ended = agent.status.finished
            _take_up(crew, agent, how, message, checked=checked)
            if graph := crew.graph(agent):
                graph.team.opened_at = time.time() if ended else graph.team.opened_at
                crew.touch(graph.team, *graph.reopen(agent))
        await crew.step(*chosen)


def _take_up(crew: Crew, agent: Agent, how: str, message: str | None, *, checked: bool) -> None:
    effects = crew.store.effects(agent.id)
    if agent.id not in crew.agents or (agent.work and agent.work.discarded):
        raise Conflict("work_discarded", f"The work of {agent.id} was discarded. Spawn another.")
    if agent.ancestors and (agent.ancestors[-1] not in crew.agents or crew.agents[agent.ancestors[-1]].status.finished):
        raise Conflict("parent_ended", f"The agent that spawned {agent.id} has ended. Resume that one.")
    if not agent.status.finished:
        if how != "message" or not message:
            raise Conflict("agent_running", f"{agent.id} is {agent.status}. Wait for it, or cancel it.")
        if len(agent.messages) >= MESSAGE_LIMIT:
            raise Conflict("message_queue_full", f"{MESSAGE_LIMIT} messages already wait for its turn to end.")
        agent.messages.append(message)
    elif agent.status is Status.COMPLETED and (how == "retry" or not message):
        raise Conflict("agent_completed", f"{agent.id} has completed. To ask for more, resume it with a message.")
    elif agent.status is Status.COMPLETED and (graph := crew.graph(agent)) and not graph.finished:
        raise Conflict("agent_running", "Its team is still reviewing its work, or building on it. Wait for the team.")
    elif how == "retry" or (agent.started_at is None and how == "resume"):
        checkpoints.replay(agent, effects)
        agent.messages += filter(None, [message])
    else:
        if agent.status is Status.QUALITY_FAILED and (graph := crew.graph(agent)):
            objections = [reviewer for reviewer in graph.reviewers(agent) if not reviewer.approves]
            agent.follow_up = prompts.revision(objections)
        checkpoints.resume(agent, effects, message, checked=checked)


async def patch(crew: Crew, subject: Subject) -> Patch:
    async with crew.turn:
        return await _patch(crew, subject)


async def _look_again(crew: Crew, agents: Sequence[Agent]) -> None:
    """The person may have edited a checkout since, or mended what kept it from being recorded."""
    for agent in agents:
        at_rest = graph.finished if (graph := crew.graph(agent)) else agent.status.finished
        if at_rest and (work := await asyncio.to_thread(crew.works.record, agent)) != agent.work:
            agent.work = work
            await crew.save(agent)


async def _patch(crew: Crew, subject: Subject) -> Patch:
    """A team's is the work of those of its tasks that succeeded, and an agent's comes with all that it built on."""
    if isinstance(record := subject.record, Team):
        await _look_again(crew, subject.agents)
        graph = Graph(record, crew.agents)
        agents = [task for task in subject.agents if task.order.writes and graph.standing(task) is Standing.SUCCEEDED]
        if not agents and (held := [task.id for task in subject.agents if crew.works.is_unapplied(task)]):
            message = f"No task that writes has succeeded. To take one's work anyway: `deskhand agent apply {held[0]}`."
            raise Invalid("nothing_to_apply", message, agent_ids=held)
        return await asyncio.to_thread(crew.works.patch, agents)
    await _look_again(crew, agents := [*crew.before(record), record])
    if record.work is None or record.work.discarded:
        raise nothing_to_apply()
    try:
        return await asyncio.to_thread(crew.works.patch, agents)
    except Conflict as conflict:
        if conflict.code != "patch_conflict" or any(agent.work and agent.work.discarded for agent in agents):
            raise
    # What it built on has changed since, and no longer fits. Its own tree has the earlier version.
    return await asyncio.to_thread(crew.works.patch, [record])


async def apply(crew: Crew, subject: Subject, *, seen: str | None, run_later: bool) -> tuple[Patch, str | None]:
    """The person's alone. `seen` is the tree whose diff they read."""
    async with crew.turn:
        subject.require_finished(crew)
        graph = crew.graph(subject.agents[0]) if subject.agents else None
        if graph and graph.team is subject.record and graph.team.conflict_policy == "review" and any(graph.overlaps()):
            message = "Its tasks changed the same files, and its conflict_policy is review. Apply them one by one."
            raise Conflict("patch_conflict", message, retry=Retry.WAIT_FOR_USER)
        found = await _patch(crew, subject)
        if seen not in (None, found.tree):
            raise Conflict("work_changed", "The work has changed since you read its diff. Read it again.")
        transaction = await asyncio.to_thread(crew.works.apply, found, subject.record.label, run_later=run_later)
        crew.works.mark_applied(found, transaction)
        await crew.save(*found.agents)
        return found, transaction


async def discard(crew: Crew, subject: Subject) -> None:
    async with crew.turn:
        subject.require_finished(crew)
        if not any(agent.work for agent in subject.agents):
            raise Invalid("nothing_to_discard", "There is no checkout. Changes made in place are taken back by undo.")
        for agent in subject.agents:
            await _put_away(crew, agent, discard=True)


async def despawn(crew: Crew, subject: Subject) -> None:
    """Forget it and all that it spawned."""
    async with crew.turn:
        subject.require_finished(crew)
        if isinstance(subject.record, Agent) and (team_id := subject.record.team_id):
            raise Conflict("part_of_team", f"It is a task of {team_id}. Despawn the team.", retry=Retry.FIX_ARGUMENTS)
        await _look_again(crew, agents := _with_descendants(crew, subject.agents))
        if unapplied := [agent.id for agent in agents if crew.works.is_unapplied(agent)]:
            message = (
                f"{counted(len(unapplied), 'checkout')} with unapplied work would be lost. Apply or discard first."
            )
            raise Conflict("unapplied_changes", message, retry=Retry.WAIT_FOR_USER, agent_ids=unapplied)
        await _forget(crew, agents)


async def expire(crew: Crew) -> None:
    """Checkouts go after their days. Unapplied work stays in the ledger, from which it can still be applied."""
    oldest = time.time() - crew.services.settings.last_good().of(AgentSettings).keep_days * DAY
    async with crew.turn:
        roots = {agent.team_id or agent.id for agent in crew.agents.values() if not agent.ancestors}
        families = [_with_descendants(crew, Subject.named(crew, name).agents) for name in roots if crew.holds(name)]
        ended = [family for family in families if all(agent.status.finished for agent in family)]
        ended.sort(key=_ended_at, reverse=True)
        for family in (
            family for place, family in enumerate(ended) if place >= FINISHED_KEPT or _ended_at(family) < oldest
        ):
            try:
                await _look_again(crew, [agent for agent in family if agent.work and not agent.work.left_out])
                if any(map(crew.works.is_unapplied, family)):
                    await asyncio.to_thread(crew.works.secure, family)
                for agent in family:
                    if agent.work and agent.work.on_disk and not agent.work.left_out:
                        await _put_away(crew, agent, discard=False)
            except (ToolError, OSError):
                continue  # What could not be recorded is not removed.
            if not any(map(crew.works.is_unapplied, family)):
                await _forget(crew, family)
    await asyncio.to_thread(crew.store.forget_old_usage)
    await asyncio.to_thread(crew.lessons.expire)


def _ended_at(agents: Sequence[Agent]) -> float:
    return max(agent.ended_at or 0 for agent in agents)


def _with_descendants(crew: Crew, agents: Sequence[Agent]) -> list[Agent]:
    names = {agent.id for agent in agents}
    return [*agents, *(other for other in crew.agents.values() if not names.isdisjoint(other.ancestors))]


async def _put_away(crew: Crew, agent: Agent, *, discard: bool) -> None:
    if agent.work:
        agent.work = agent.work.model_copy(update={"on_disk": False, "discarded": discard})
        await crew.save(agent)
        await asyncio.to_thread(crew.works.remove_checkout, agent)


async def _forget(crew: Crew, agents: Sequence[Agent]) -> None:
    for agent in agents:
        await asyncio.to_thread(crew.works.remove, agent)
    for team in {agent.team_id: crew.teams[agent.team_id] for agent in agents if agent.team_id in crew.teams}.values():
        await crew.forget(team)
    for agent in agents:
        await crew.forget(agent)
