"""Agents and teams as callers see them."""

import time
from typing import Any

from deskhand.base.text import printable
from deskhand.base.times import iso
from deskhand.gate.arguments import Result
from deskhand.packs.agents.records import Access, Agent, Problem, Record, Status, Usage
from deskhand.packs.agents.scheduling import checkpoints
from deskhand.packs.agents.scheduling.teams import Graph, Standing, Tally
from deskhand.packs.agents.service import AgentService
from deskhand.packs.agents.settings import AgentSettings

FILES_SHOWN = 10


class Place(Record):
    position: int
    reason: str | None


class Worktree(Record):
    path: str | None
    base: str
    state: str
    """unchanged, unapplied, applied or discarded."""
    changed_files: list[str]
    file_count: int
    insertions: int
    deletions: int
    left_out: list[str] | None


class Checkpoint(Record):
    retry_safe: bool
    resumable: bool
    outcome_unknown: str | None
    side_effects: dict[str, int]


class AgentView(Result):
    agent_id: str
    status: Status
    provider: str
    model: str | None = None
    title: str | None = None
    team_id: str | None = None
    task_id: str | None = None
    parent_id: str | None = None
    queue: Place | None = None
    error: Problem | None = None
    verdict: str | None = None
    tokens: int | None = None
    duration_s: float | None = None
    result: str | None = None
    truncated: bool | None = None
    worktree: Worktree | None = None
    transaction_ids: list[str] | None = None
    not_undoable: str | None = None
    checkpoint: Checkpoint | None = None
    note: str | None = None


class AgentDetail(AgentView):
    access_mode: Access
    sandboxed: bool
    cwd: str
    role: str | None
    reasoning: str | None
    session_id: str
    created_at: str
    usage: Usage
    tool_calls: int
    retries_used: int
    revisions: int
    resume_generation: int
    messages_waiting: int | None
    resources: list[str] | None
    lesson_ids: list[str] | None
    result_next_offset: int | None = None
    logs: str | None = None
    diff: str | None = None


def place(service: AgentService, agent: Agent) -> Place | None:
    if (ticket := service.scheduler.queue.get(agent.id)) is None:
        return None
    return Place(
        position=list(service.scheduler.queue).index(agent.id) + 1,
        reason="paused" if service.services.paused else ticket.reason,
    )


def brief(service: AgentService, agent: Agent) -> AgentView:
    return AgentView(
        agent_id=agent.id,
        status=agent.status,
        provider=agent.spec.provider,
        model=agent.spec.model,
        title=agent.spec.title,
        team_id=agent.team_id,
        task_id=agent.task_id,
        parent_id=agent.ancestors[-1] if agent.ancestors else None,
        queue=place(service, agent),
        verdict=None if agent.approves is None else "approve" if agent.approves else "revise",
        tokens=agent.usage.total or None,
        duration_s=agent.seconds_worked,
    )


def report(service: AgentService, agent: Agent) -> AgentView:
    """With how it ended and what it left, and without its result."""
    view, work, graph = brief(service, agent), agent.work, service.graph(agent)
    view.error, view.not_undoable = graph.problem(agent) if graph else agent.problem, agent.not_undoable
    if work and agent.spec.base and agent.spec.writes and (checkout := service.checkouts.checkout(agent)):
        view.worktree = Worktree(
            path=printable(checkout.path) if work.on_disk else None,
            base=agent.spec.base.commit[:12],
            state=service.checkouts.state(work),
            changed_files=work.files[:FILES_SHOWN],
            file_count=work.file_count,
            insertions=work.insertions,
            deletions=work.deletions,
            left_out=work.left_out or None,
        )
        if view.worktree.state == "unapplied" and agent.status.finished:
            view.note = f"Nothing is changed yet. The person applies it with `deskhand agent apply {agent.id}`."
    if agent.status.finished:
        view.transaction_ids = agent.transactions or None
    if agent.status.finished and agent.status not in (Status.COMPLETED, Status.SKIPPED):
        effects = service.store.effects(agent.id)
        view.checkpoint = Checkpoint(
            retry_safe=checkpoints.may_replay(agent, effects),
            resumable=checkpoints.may_resume(agent, effects),
            outcome_unknown=checkpoints.doubt(agent, effects),
            side_effects=effects.done,
        )
    return view


def detail(service: AgentService, agent: Agent) -> AgentDetail:
    spec = agent.spec
    claims = [f"{'write' if resource.write else 'read'} {resource.name}" for resource in spec.resources]
    return AgentDetail(
        **dict(report(service, agent)),
        access_mode=spec.access,
        sandboxed=spec.confined,
        cwd=spec.cwd,
        role=spec.role,
        reasoning=spec.reasoning,
        session_id=service.session_of(agent),
        created_at=iso(agent.created_at),
        usage=agent.usage,
        tool_calls=agent.tool_calls,
        retries_used=agent.retried,
        revisions=agent.revisions,
        resume_generation=agent.generation,
        messages_waiting=len(agent.messages) or None,
        resources=claims[:FILES_SHOWN] or None,
        lesson_ids=agent.lessons or None,
    )


class Budget(Record):
    limit: float
    used: float


class Overlap(Record):
    tasks: list[str]
    files: list[str]


class TeamView(Record):
    team_id: str
    title: str | None
    outcome: str
    tokens: int
    tool_calls: int
    retries_used: int
    budgets: dict[str, Budget] | None
    """Each stops admissions alone, so `used` can pass `limit`."""
    conflicts: list[Overlap] | None
    needs_review: bool | None
    note: str | None


def team(service: AgentService, graph: Graph) -> TeamView:
    team, tasks = graph.team, graph.tasks.values()
    ended = max((task.ended_at or time.time() for task in tasks), default=team.opened_at)
    budgets: dict[str, tuple[Any, float]] = {
        "seconds": (team.timeout_s, round(max(ended - team.opened_at, 0), 1)),
        "tool_calls": (team.call_budget, graph.tool_calls),
        "tokens": (team.token_budget, graph.tokens),
    }
    overlaps = [
        Overlap(tasks=[one.task_id or one.id, other.task_id or other.id], files=files[:5])
        for one, other, files in graph.overlaps()
    ]
    waits = any(graph.standing(task) is Standing.SUCCEEDED and service.checkouts.is_unapplied(task) for task in tasks)
    return TeamView(
        team_id=team.id,
        title=team.title,
        outcome=Tally.of((task, graph.standing(task)) for task in tasks).outcome,
        tokens=graph.tokens,
        tool_calls=graph.tool_calls,
        retries_used=team.retried,
        budgets={name: Budget(limit=limit, used=used) for name, (limit, used) in budgets.items() if limit} or None,
        conflicts=overlaps[:5] or None,
        needs_review=(bool(overlaps) and team.conflict_policy == "review") or None,
        note=f"The person applies its work with `deskhand agent apply {team.id}`."
        if waits and graph.finished
        else None,
    )


class ModelView(Record):
    id: str
    name: str
    reasoning: list[str]
    free: bool | None


class ProviderView(Record):
    name: str
    title: str
    ready: bool
    problem: str | None
    models: list[ModelView]
    reasoning: list[str]
    takes_any_model: bool | None


async def providers(service: AgentService, only: str | None = None) -> list[ProviderView]:
    found = []
    for provider, ready in await service.registry.everyone(only):
        offer = None if isinstance(ready, Exception) else ready.offer
        found.append(
            ProviderView(
                name=provider.name,
                title=provider.title,
                ready=offer is not None,
                problem=str(ready) if offer is None else None,
                models=[ModelView.model_validate(model, from_attributes=True) for model in offer.models]
                if offer
                else [],
                reasoning=list(offer.reasoning) if offer else [],
                takes_any_model=(offer and offer.takes_any_model) or None,
            )
        )
    return found


class Default(Record):
    provider: str
    model: str
    reasoning: str

    @classmethod
    def of(cls, service: AgentService) -> "Default":
        return cls.model_validate(service.services.settings.or_defaults().of(AgentSettings), from_attributes=True)
