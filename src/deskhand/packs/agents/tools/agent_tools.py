"""The tools that spawn agents, wait for them and direct them."""

import asyncio
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from deskhand.base import paging
from deskhand.base.errors import Invalid, Refused, Retry
from deskhand.base.text import json_size, truncate
from deskhand.gate.arguments import Arguments, Result, added
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.agents import actions, specs, views
from deskhand.packs.agents.actions import Subject
from deskhand.packs.agents.arguments import Name, Prompt, Spawn, SpawnTeam
from deskhand.packs.agents.pack import pack
from deskhand.packs.agents.records import Agent, Status, Team
from deskhand.packs.agents.running.transcript import Transcript
from deskhand.packs.agents.scheduling.teams import Graph, Mode, Standing, Tally, standing_alone
from deskhand.packs.agents.service import AgentService
from deskhand.packs.agents.specs import Draft
from deskhand.processes import signals

SUMMARY_BYTES = 2000
DIRECTING = ("retry", "resume", "message")
KEYWORDS = "delegate subagent codex claude opencode"


def _may_see(call: Call, record: Agent | Team) -> bool:
    """A delegated agent knows itself and what lies below it."""
    return call.limits.delegate is None or call.limits.delegate.id in (record.id, *record.ancestors)


def _subject(call: Call, name: str) -> Subject:
    service = call.service(AgentService)
    record = service.agents.get(name) or service.teams.get(name)
    # One answer for what is another's and what is not there, so that ids cannot be tried.
    if call.limits.delegate and not (record and _may_see(call, record)):
        raise Refused("lineage_denied", "You can reach only yourself and what you spawned.", retry=Retry.NEVER_RETRY)
    return Subject.named(service, name)


async def _pass_mark_down(call: Call, agents: Iterable[Agent]) -> None:
    if mark := call.services.taints.source(call.session.id):
        for agent in agents:
            await call.services.taints.add(call.service(AgentService).session_of(agent), mark)


async def _pass_marks_up(call: Call, agents: Iterable[Agent]) -> None:
    """To read what a marked agent wrote is to read what it read."""
    for agent in agents:
        if mark := call.services.taints.source(call.service(AgentService).session_of(agent)):
            await call.taint(mark)


async def _start(call: Call, draft: Draft) -> str | None:
    """Gives the note for the reply."""
    if draft.intent() != call.intent:
        raise Refused("settings_changed", "What this call would do changed while it waited.", retry=Retry.SAFE_RETRY)
    await _pass_mark_down(call, draft.agents)
    for resource in (f"browser_tab:{handle}" for agent in draft.agents for handle in agent.spec.tabs):
        if call.services.leases.holder(resource) is call.session:
            call.services.leases.release(resource)
    await call.service(AgentService).submit(draft.agents, draft.team)
    return " ".join(draft.notes) or None


async def _prepare_one(call: Call, args: Spawn) -> Intent:
    call.service(AgentService).require_room(1)
    return (await Draft.of_one(call, args)).intent()


@pack.tool(
    effect=Effect.SPAWN | Effect.NETWORK, prepare=_prepare_one, uses_catalog=True, keywords=f"{KEYWORDS} worker start"
)
async def spawn_agent(call: Call, args: Spawn) -> views.AgentView:
    """Give a task to another agent, and return at once. In a git repository it works in a checkout of its own, which
    the person applies. Follow with wait_agents.
    """
    note = await _start(call, draft := await Draft.of_one(call, args))
    return views.brief(call.service(AgentService), draft.agents[0]).model_copy(update={"note": note})


class Spawned(Result):
    team_id: str
    agents: list[views.AgentView]
    note: str | None


async def _prepare_team(call: Call, args: SpawnTeam) -> Intent:
    call.service(AgentService).require_room(len(args.tasks))
    return (await Draft.of_team(call, args)).intent()


@pack.tool(
    effect=Effect.SPAWN | Effect.NETWORK,
    prepare=_prepare_team,
    uses_catalog=True,
    keywords=f"{KEYWORDS} team parallel review",
)
async def spawn_agents(call: Call, args: SpawnTeam) -> Spawned:
    """Start a team: tasks run side by side or after those that they depend on, whose patches they start from. A
    reviewer can send work back. Follow with wait_agents.
    """
    note = await _start(call, draft := await Draft.of_team(call, args))
    assert draft.team
    return Spawned(
        team_id=draft.team.id, agents=[views.brief(call.service(AgentService), one) for one in draft.agents], note=note
    )


class Wait(Arguments):
    team_id: str | None = None
    agent_ids: Annotated[list[str], Field(min_length=1, max_length=20)] | None = None
    mode: Mode = "all"
    """`all` waits until all have ended, however they went. `any` and `majority` count only successes."""
    timeout_s: Annotated[float, Field(ge=0, le=3600)] | None = None
    """45 s unless given. The agents go on."""
    include_results: bool = True

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.team_id) == bool(self.agent_ids):
            raise ValueError("Give either `team_id` or `agent_ids`")
        return self


class Waited(Result):
    success: bool
    timed_out: bool
    """This wait ran out. An agent's own timeout is a failure."""
    condition_met: bool
    outcome: str
    partial_failure: bool
    success_count: int
    failure_count: int
    pending_count: int
    quorum_required: int
    quorum_possible: bool
    team: views.TeamView | None
    agents: list[views.AgentView]


@pack.tool(effect=Effect.READ, keywords=f"{KEYWORDS} team finish join results")
async def wait_agents(call: Call, args: Wait) -> Waited:
    """Wait for agents or a team, and get their results."""
    service = call.service(AgentService)
    subjects = [_subject(call, name) for name in args.agent_ids or [args.team_id or ""]]
    agents = list({agent.id: agent for subject in subjects for agent in subject.agents}.values())

    def standing(agent: Agent) -> Standing:
        return graph.standing(agent) if (graph := service.graph(agent)) else standing_alone(agent)

    def tally() -> Tally:
        return Tally.of((agent, standing(agent)) for agent in agents)

    seconds = call.time_left if args.timeout_s is None else args.timeout_s
    await call.wait(service.until(lambda: tally().decided(args.mode)), seconds, "Waiting for agents")
    await _pass_marks_up(call, agents)
    now, team = tally(), subjects[0].record
    waited = Waited(
        success=now.success(args.mode),
        timed_out=not now.decided(args.mode),
        condition_met=now.met(args.mode),
        outcome=now.outcome,
        partial_failure=bool(now.succeeded and now.failed),
        success_count=now.succeeded,
        failure_count=now.failed,
        pending_count=now.pending,
        quorum_required=now.needed(args.mode),
        quorum_possible=now.possible(args.mode),
        team=views.team(service, Graph(team, service.agents)) if isinstance(team, Team) else None,
        agents=[views.report(service, agent) for agent in agents],
    )
    max_bytes = call.max_bytes - json_size(waited.model_dump(mode="json", exclude_none=True)) - 32 * len(agents)
    ended = [(agent, view) for agent, view in zip(agents, waited.agents, strict=True) if agent.status.finished]
    # The shortest first, so that what they leave goes to the longer ones.
    for done, (agent, view) in enumerate(sorted(ended, key=lambda pair: len(pair[0].result)) * args.include_results):
        view.result = truncate(agent.result, max(max_bytes // (len(ended) - done), 0)) or None
        view.truncated = (view.result or "") != agent.result or None
        max_bytes -= json_size(view.result)
    return waited


class Listing(Arguments):
    status_filter: Status | None = None
    limit: Annotated[int, Field(ge=1)] = 20
    team_id: str | None = None
    from_this_chat: bool = added(False)
    """Only those that you spawned, and theirs."""
    cursor: str | None = None


class Listed(Result):
    agents: list[views.AgentView]
    running: int
    queued: int
    limit: int
    page: paging.Page


@pack.tool(effect=Effect.READ, keywords=f"{KEYWORDS} team running queue")
async def list_agents(call: Call, args: Listing) -> Listed:
    """Agents, newest first."""
    service = call.service(AgentService)
    before = paging.position(args.cursor, float, str) if args.cursor else (float("inf"), "")
    known = _subject(call, args.team_id).agents if args.team_id else service.agents.values()
    if args.from_this_chat:
        own = {agent.id for agent in service.agents.values() if agent.owner_session == call.session.id}
        known = [agent for agent in known if not own.isdisjoint((agent.id, *agent.ancestors))]
    wanted = {
        (agent.created_at, agent.id): agent
        for agent in known
        if _may_see(call, agent) and args.status_filter in (None, agent.status)
    }
    found = ((place, views.brief(service, wanted[place])) for place in sorted(wanted, reverse=True) if place < before)
    agents, page = paging.take(found, args.limit, call.max_bytes, lambda place: paging.cursor_at(*place))
    running, queued = len(service.scheduler.active), len(service.scheduler.queue)
    return Listed(agents=agents, running=running, queued=queued, limit=service.capacity.total, page=page)


class Get(Arguments):
    agent_id: str
    include_logs: bool = False
    tail_lines: Annotated[int, Field(ge=1)] = 40
    include_diff: bool = False
    result_mode: Literal["summary", "full"] = "summary"
    result_offset: Annotated[int, Field(ge=0)] = 0
    result_limit: Annotated[int, Field(ge=1)] = 20_000


@pack.tool(effect=Effect.READ, keywords=f"{KEYWORDS} status result log diff")
async def get_agent(call: Call, args: Get) -> views.AgentDetail:
    """An agent's state, result and changed files, and if asked its log and diff."""
    service, subject = call.service(AgentService), _subject(call, args.agent_id)
    if not isinstance(agent := subject.record, Agent):
        raise Invalid("invalid_arguments", "That is a team. Use wait_agents.")
    await _pass_marks_up(call, [agent])
    view = views.detail(service, agent)
    max_bytes = call.max_bytes - json_size(view.model_dump(mode="json", exclude_none=True))
    share = max_bytes // (1 + args.include_logs + args.include_diff)
    wanted = agent.result[args.result_offset : args.result_offset + args.result_limit]
    view.result = truncate(wanted, share if args.result_mode == "full" else min(share, SUMMARY_BYTES))
    if (end := args.result_offset + len(view.result)) < len(agent.result):
        view.truncated, view.result_next_offset = True, end
    max_bytes -= json_size(view.result)
    if args.include_logs:
        logs = await asyncio.to_thread(Transcript(service.checkouts.log_path(agent)).tail, args.tail_lines)
        view.logs = truncate(logs, max_bytes // (1 + args.include_diff), end=True)
        max_bytes -= json_size(view.logs)
    if args.include_diff and agent.work and agent.spec.base and not agent.work.discarded:
        for path in agent.spec.paths:
            call.path_policy.require_inside(call.limits.checkout.inward(path) if call.limits.checkout else path)
        diff = await asyncio.to_thread(
            service.checkouts.repo(agent.spec.base).diff, agent.work.start, agent.work.result
        )
        view.diff = truncate(diff, max_bytes + call.max_unpaged_bytes - call.max_bytes)
        view.truncated = view.truncated or view.diff != diff or None
    return view


class Action(Arguments):
    action: Literal["cancel", "retry", "resume", "despawn", "apply", "discard", "message"]
    """`retry` starts over, if nothing was changed yet. `resume` and `message` go on in the same conversation."""
    agent_id: str | None = None
    team_id: str | None = None
    message: Prompt | None = None
    signal: signals.Name = "TERM"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.team_id) == bool(self.agent_id):
            raise ValueError("Give either `agent_id` or `team_id`")
        if self.action == "message" and not self.message:
            raise ValueError("`message` is required")
        return self

    def subject(self, call: Call) -> Subject:
        return _subject(call, self.agent_id or self.team_id or "")


class Acted(Result):
    ok: bool = True
    agent_id: str | None
    team_id: str | None
    status: Status | None
    agents: list[views.AgentView] | None


async def _prepare_action(call: Call, args: Action) -> Intent:
    subject = args.subject(call)
    if args.action == "apply":
        message = f"Only the person applies work: with `deskhand agent apply {subject.record.id}`, or in the dashboard."
        raise Refused("person_only", message)
    if args.action == "discard":
        effect, summary = Effect.CONTROL_JOB | Effect.IRREVERSIBLE, f"Discard the work of {subject.record.label}"
        return Intent(effect, summary, why_irreversible="no other copy of that work is kept")
    if args.action not in DIRECTING:
        return Intent(Effect.CONTROL_JOB, f"{args.action.capitalize()} {subject.record.id}")
    for agent in subject.agents:
        specs.require_within(call, agent.spec)
    await actions.rehearse(call.service(AgentService), subject, args.action, args.message)
    whom = "; ".join(dict.fromkeys(specs.described(agent.spec) for agent in subject.agents))
    summary = f"{args.action.capitalize()} {subject.record.label} ({whom})" + (
        f":\n{args.message}" if args.message else ""
    )
    return specs.spawning(summary, [args.message or ""])


@pack.tool(
    effect=Effect.CONTROL_JOB,
    may=Effect.SPAWN | Effect.NETWORK,
    prepare=_prepare_action,
    keywords=f"{KEYWORDS} team stop continue follow up",
)
async def agent_action(call: Call, args: Action) -> Acted:
    """Cancel, retry, resume or message an agent or team, discard its work, or forget it (despawn)."""
    service, subject = call.service(AgentService), args.subject(call)
    if args.action == "cancel":
        await service.cancel(subject.agents, f"{call.client} cancelled it.", signals.number(args.signal))
    elif args.action in DIRECTING:
        await _pass_mark_down(call, subject.agents)
        await actions.take_up(service, subject, args.action, args.message)
    else:
        work = actions.discard if args.action == "discard" else actions.despawn
        await asyncio.shield(work(service, subject))
    left = [views.brief(service, agent) for agent in subject.agents if agent.id in service.agents]
    return Acted(
        agent_id=args.agent_id,
        team_id=args.team_id,
        status=left[0].status if left and args.agent_id else None,
        agents=left if left and args.team_id else None,
    )


class Browse(Arguments):
    provider: Name | None = None
    model_filter: str = ""
    free_only: bool = False
    limit: Annotated[int, Field(ge=1)] = 80


class Catalog(Result):
    default: views.Default
    providers: list[views.ProviderView]
    truncated: bool | None


@pack.tool(effect=Effect.READ, keywords=f"{KEYWORDS} providers models reasoning")
async def agent_catalog(call: Call, args: Browse) -> Catalog:
    """The providers, whether each is ready, and their models and reasoning levels."""
    found, truncated = await views.providers(service := call.service(AgentService), args.provider), False
    ready = max(sum(provider.ready for provider in found), 1)
    for provider in found:
        matching = [
            (place, model)
            for place, model in enumerate(provider.models)
            if args.model_filter.casefold() in f"{model.id} {model.name}".casefold()
            and (model.free or not args.free_only)
        ]
        provider.models, page = paging.take(matching, args.limit, (call.max_bytes - 600 * len(found)) // ready, str)
        truncated |= page.has_more
    return Catalog(default=views.Default.of(service), providers=found, truncated=truncated or None)
