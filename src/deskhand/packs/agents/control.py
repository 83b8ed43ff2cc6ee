"""Agents in the control API. The chat panel and the tray use `summary`, `catalog` and `save_default`."""

import asyncio
import base64
import time
from typing import Annotated, Any, Literal

from pydantic import Field

from deskhand.base.errors import Invalid
from deskhand.base.text import printable, shorten
from deskhand.gate.arguments import Arguments
from deskhand.gate.services import Services
from deskhand.packs.agents import actions, views
from deskhand.packs.agents.actions import Subject
from deskhand.packs.agents.arguments import Name, Prompt
from deskhand.packs.agents.lessons import Feedback
from deskhand.packs.agents.pack import pack
from deskhand.packs.agents.records import Agent, Team
from deskhand.packs.agents.running.transcript import Transcript
from deskhand.packs.agents.scheduling.teams import Graph
from deskhand.packs.agents.service import AgentService

RECENT, DAYS, LOG_LINES, DIFF_LIMIT = 20, 7, 300, 4_000_000


def _row(agent: Agent) -> dict[str, Any]:
    row = {
        "agent_id": agent.id,
        "label": agent.label,
        "provider": agent.spec.provider,
        "model": agent.spec.model,
        "status": agent.status,
        "team_id": agent.team_id,
        "tokens": agent.usage.total,
        "created_at": agent.created_at,
        "started_at": agent.started_at,
        "ended_at": agent.ended_at,
    }
    return {name: value for name, value in row.items() if value is not None}


def _newest(service: AgentService) -> list[Agent]:
    return sorted(service.agents.values(), key=lambda agent: (agent.status.finished, -agent.created_at))


@pack.routes.on("GET", "/agents/summary")
async def summary(services: Services) -> dict[str, Any]:
    service = services.get(AgentService)
    return {
        "running": len(service.scheduler.active),
        "queued": len(service.scheduler.queue),
        "limit": service.capacity.total,
        "agents": list(map(_row, _newest(service)[:RECENT])),
        "days": [{"day": day, **dict(used), "total": used.total} for day, used in service.store.days(DAYS).items()],
    }


@pack.routes.on("GET", "/agents/catalog")
async def catalog(services: Services) -> dict[str, Any]:
    found = await views.providers(service := services.get(AgentService))
    return {
        "default": views.Default.of(service).model_dump(),
        "providers": [provider.model_dump(exclude_none=True) for provider in found],
    }


class DefaultChoice(Arguments):
    provider: Name
    """Empty: the first that is ready."""
    model: Name = ""
    reasoning: Name = ""


@pack.routes.on("PUT", "/agents/default")
async def save_default(services: Services, args: DefaultChoice) -> dict[str, str]:
    values = args.model_dump()
    if args.provider:
        (registry := services.get(AgentService).registry).forget(args.provider)
        (ready := await registry.ready(args.provider)).check(args.model, args.reasoning)
        values["provider"] = ready.provider.name
    elif args.model or args.reasoning:
        raise Invalid("invalid_arguments", "A model and a reasoning level belong to a provider. Name one.")
    for name, value in values.items():
        await asyncio.to_thread(services.settings.set, f"agents.{name}", value)
    services.events.publish("settings")
    return values


@pack.routes.on("GET", "/agents")
async def everything(services: Services) -> dict[str, Any]:
    service = services.get(AgentService)

    def described(agent: Agent) -> dict[str, Any]:
        about = {"label": agent.label, "created_at": agent.created_at, "owner": agent.owner}
        about |= {"depends_on": agent.depends_on, "review_of": agent.review_of, "revisions": agent.revisions}
        task = services.activity.redacted(agent.spec.prompt.strip().partition("\n")[0])
        return views.report(service, agent).model_dump(exclude_none=True) | about | {"task": task}

    return await summary(services) | {
        "agents": list(map(described, _newest(service))),
        "teams": [views.team(service, Graph(team, service.agents)) for team in reversed(service.teams.values())],
        "cooling": {
            name: round(left)
            for name, cool_down in service.scheduler.cool_downs.items()
            if (left := cool_down.until - time.monotonic()) > 0
        },
    }


class AgentOrTeamId(Arguments):
    id: str

    def subject(self, services: Services) -> Subject:
        return Subject.named(services.get(AgentService), self.id)


class WithLog(AgentOrTeamId):
    lines: Annotated[int, Field(ge=1)] = LOG_LINES
    """How much of the end of an agent's log to give."""


@pack.routes.on("GET", "/agents/{id}")
async def one(services: Services, args: WithLog) -> Any:
    service, record = services.get(AgentService), args.subject(services).record
    if isinstance(record, Team):
        graph = Graph(record, service.agents)
        tasks = [views.report(service, task).model_dump(exclude_none=True) for task in graph.tasks.values()]
        return views.team(service, graph).model_dump(exclude_none=True) | {"agents": tasks}
    view = views.detail(service, record)
    lines = (await asyncio.to_thread(Transcript(service.checkouts.log_path(record)).tail, args.lines + 1)).split("\n")
    view.result, view.logs = record.result, "\n".join(lines[-args.lines :])
    return view.model_dump(exclude_none=True) | {
        "prompt": services.secrets.mask(record.spec.prompt),
        "has_more_logs": len(lines) > args.lines,
    }


class Diff(AgentOrTeamId):
    exact: bool = False
    """Add `patch`: all of it in base64, with binary files, as `git apply` takes it."""


@pack.routes.on("GET", "/agents/{id}/diff")
async def diff(services: Services, args: Diff) -> dict[str, Any]:
    patch = await actions.patch(services.get(AgentService), subject := args.subject(services))
    text = await asyncio.to_thread(patch.diff)
    return {
        "tree": patch.tree,
        "folder": patch.repo.base.source,
        "diff": shorten(text, DIFF_LIMIT),
        "truncated": len(text) > DIFF_LIMIT,
        "run_later": patch.run_later,
        "left_out": list(dict.fromkeys(name for agent in patch.agents if agent.work for name in agent.work.left_out)),
        "ended": all(agent.status.finished for agent in subject.agents),
    } | ({"patch": base64.b64encode(await asyncio.to_thread(patch.exact)).decode()} if args.exact else {})


class Apply(AgentOrTeamId):
    tree: str | None = None
    """From the diff that was read. If the work has changed since, nothing is applied."""
    allow_run_later: bool = False


@pack.routes.on("POST", "/agents/{id}/apply")
async def apply(services: Services, args: Apply) -> dict[str, Any]:
    subject, state = args.subject(services), services.get(AgentService).checkouts.state
    applying = actions.apply(services.get(AgentService), subject, seen=args.tree, run_later=args.allow_run_later)
    patch, transaction_id = await asyncio.shield(applying)
    checkouts = [agent.work for agent in (*subject.agents, *patch.agents) if agent.work]
    return {
        "ok": True,
        "transaction_id": transaction_id,
        "folder": patch.repo.base.source,
        "files": [printable(change.name) for change in patch.changes],
        "left_out": list(dict.fromkeys(name for work in checkouts for name in work.left_out)),
        "unapplied": [agent.id for agent in subject.agents if agent.work and state(agent.work) == "unapplied"],
    }


class Act(AgentOrTeamId):
    action: Literal["cancel", "retry", "resume", "discard", "despawn"]
    message: Prompt | None = None
    checked: bool = False
    """The person has looked at what was unknown, and lets the agent go on."""


@pack.routes.on("POST", "/agents/{id}/{action}")
async def act(services: Services, args: Act) -> dict[str, bool]:
    service, subject = services.get(AgentService), args.subject(services)
    if args.action == "cancel":
        changed = not all(agent.status.finished for agent in subject.agents)
        await service.cancel(subject.agents, "The person cancelled it.")
        return {"ok": True, "changed": changed}
    if args.action in ("retry", "resume"):
        await actions.take_up(
            service, subject, args.action, args.message, checked=args.checked and args.action == "resume"
        )
    else:
        await asyncio.shield((actions.discard if args.action == "discard" else actions.despawn)(service, subject))
    return {"ok": True}


@pack.routes.on("GET", "/lessons")
def lessons(services: Services) -> Any:
    return services.get(AgentService).lessons.all()


class Judge(AgentOrTeamId):
    outcome: Feedback


@pack.routes.on("POST", "/lessons/{id}/{outcome}")
def judge_lesson(services: Services, args: Judge) -> Any:
    lesson = services.get(AgentService).lessons.feedback(args.id, args.outcome, (), by_person=True)
    services.events.publish("lessons")
    return lesson


@pack.routes.on("DELETE", "/lessons/{id}")
def delete_lesson(services: Services, args: AgentOrTeamId) -> dict[str, bool]:
    (kept := services.get(AgentService).lessons).delete([kept.get(args.id)])
    services.events.publish("lessons")
    return {"ok": True}
