"""Turning a caller's arguments into agents' specs. Whatever is asked, an agent may do no more than its caller."""

import asyncio
import graphlib
import os
from dataclasses import dataclass, field, replace

from deskhand.base.errors import Invalid, NotFound, Refused, Retry
from deskhand.base.paths import outermost, within
from deskhand.base.settings import Profile
from deskhand.base.text import printable, visible
from deskhand.gate.call import Call
from deskhand.gate.catalog import DISCOVER, INVOKE
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.limits import narrowest
from deskhand.packs.agents.arguments import Claimed, Scope, Spawn, SpawnTeam
from deskhand.packs.agents.checkouts import shadow_repo
from deskhand.packs.agents.checkouts.git import Git
from deskhand.packs.agents.checkouts.lifecycle import unwatched
from deskhand.packs.agents.records import Access, Agent, AgentSpec, Base, Resource, Team
from deskhand.packs.agents.running import sandbox
from deskhand.packs.agents.scheduling import teams
from deskhand.packs.agents.service import AgentService
from deskhand.packs.agents.settings import AgentSettings
from deskhand.workspace.policy import PathPolicy
from deskhand.workspace.revision import require_revision

DEPTH_LIMIT = 3


def _denied(message: str) -> Refused:
    return Refused("scope_denied", message, retry=Retry.FIX_ARGUMENTS)


@dataclass
class Draft:
    """The agents of one call. Nothing is saved or started by making it."""

    call: Call
    agents: list[Agent] = field(default_factory=list)
    team: Team | None = None
    notes: dict[str, None] = field(default_factory=dict)
    _base: Base | None = None

    @classmethod
    async def of_one(cls, call: Call, args: Spawn) -> "Draft":
        await (draft := cls(call))._add(args, [])
        return draft

    @classmethod
    async def of_team(cls, call: Call, args: SpawnTeam) -> "Draft":
        tasks = {task.id or f"task_{number}": task for number, task in enumerate(args.tasks, 1)}
        if len(tasks) < len(args.tasks):
            raise Invalid("invalid_graph", "Two tasks have the same id.")
        review_of = {name: task.review_of for name, task in tasks.items() if task.review_of}
        needs = {
            name: list(dict.fromkeys(filter(None, [*(task.depends_on or ()), task.review_of])))
            for name, task in tasks.items()
        }
        if unknown := [other for others in needs.values() for other in others if other not in tasks]:
            raise Invalid("invalid_graph", f"No task has the id {unknown[0]!r}. The ids are {', '.join(tasks)}.")
        if reviewed := [name for name in review_of.values() if name in review_of]:
            raise Invalid("invalid_graph", f"{reviewed[0]} is a review, and cannot be reviewed itself.")
        try:
            names = teams.in_order(needs, review_of)
        except graphlib.CycleError as cycle:
            raise Invalid("invalid_graph", f"Tasks wait for each other: {' → '.join(cycle.args[1])}.") from None
        draft, made = cls(call), dict[str, Agent]()
        for name in names:
            made[name] = agent = await draft._add(args.spawn_of(tasks[name]), [made[other] for other in needs[name]])
            agent.task_id, agent.review_of = name, made[review_of[name]].id if name in review_of else None
            ready = await call.service(AgentService).registry.ready(agent.spec.provider)
            if args.admission_token_budget and not ready.offer.counts_tokens:
                message = f"{ready.provider.title} does not reliably report tokens. Use admission_tool_call_budget."
                raise Invalid("usage_not_reported", message)
        draft.team = Team(
            title=_title(args.title),
            ancestors=draft.agents[0].ancestors,
            members=[agent.id for agent in draft.agents],
            max_parallel=args.max_parallel or len(tasks),
            max_revisions=args.max_revisions,
            max_retries=args.retries * len(tasks) if args.max_team_retries is None else args.max_team_retries,
            timeout_s=args.team_timeout_s,
            call_budget=args.admission_tool_call_budget,
            token_budget=args.admission_token_budget,
            conflict_policy=args.conflict_policy,
        )
        for agent in draft.agents:
            agent.team_id = draft.team.id
        return draft

    def intent(self) -> Intent:
        summary = "\n\n".join(f"Spawn {described(agent.spec)}:\n{agent.spec.prompt}" for agent in self.agents)
        intent = spawning(summary, [agent.spec.prompt for agent in self.agents])
        if why := next(filter(None, (agent.not_undoable for agent in self.agents)), None):
            summary += f"\n\nWhat it changes cannot all be undone: {why}."
            return replace(intent, effect=intent.effect | Effect.IRREVERSIBLE, summary=summary, why_irreversible=why)
        return intent

    async def _add(self, args: Spawn, needs: list[Agent]) -> Agent:
        call, service = self.call, self.call.service(AgentService)
        parent = service.agents[call.limits.delegate.id] if call.limits.delegate else None
        ancestors = [*parent.ancestors, parent.id] if parent else []
        if len(ancestors) >= DEPTH_LIMIT:
            raise _denied(f"Agents nest at most {DEPTH_LIMIT} deep. Do this work yourself.")
        choice = await service.registry.choose(args.provider, args.model, args.reasoning)
        if call.path_policy.confined:
            await sandbox.require(call.services, call.path_policy)
            if why := choice.ready.offer.sandbox_obstacle:
                raise sandbox.needs_trusted(f"{choice.ready.provider.title} cannot: {why}")
        scope, access = args.scope or Scope(), _access(call, args)
        cwd, paths = await asyncio.to_thread(_folders, call.path_policy, args.cwd, scope, access)
        outward, tools = call.limits.checkout.outward if call.limits.checkout else str, _tools(call, scope)
        base = await asyncio.to_thread(self._isolate, args, access, cwd, paths, needs)
        resources = [await asyncio.to_thread(_resource, call, claim, paths, scope) for claim in args.resources or ()]
        resources += [Resource(name=f"path:{path}", write=access is not Access.READ_ONLY) for path in paths if not base]
        defaults, shell = (
            call.settings.of(AgentSettings),
            call.settings.shell.enabled and call.settings.approvals == "off",
        )
        spec = AgentSpec(
            prompt=args.prompt,
            title=_title(args.title),
            role=args.role,
            concise=args.result_style == "concise",
            provider=choice.ready.provider.name,
            model=choice.model,
            reasoning=choice.reasoning,
            access=access,
            confined=call.path_policy.confined,
            own_shell=shell and (tools is None or "run_command" in tools),
            cwd=outward(cwd),
            paths=list(map(outward, paths)),
            tools=tools,
            tabs=_tabs(call, scope),
            base=base,
            shared=call.limits.checkout,
            resources=resources,
            timeout_s=args.timeout_s or defaults.timeout_s,
            idle_timeout_s=args.idle_timeout_s or defaults.idle_timeout_s,
            retries=args.retries,
        )
        agent = Agent(spec=spec, owner=call.client, owner_session=call.session.id, ancestors=ancestors)
        agent.depends_on = [other.id for other in needs]
        if spec.writes and not (base or spec.shared):
            agent.not_undoable = await asyncio.to_thread(unwatched, call.services, spec)
        self.agents.append(agent)
        service.require_places(self.agents)
        return agent

    def _isolate(self, args: Spawn, access: Access, cwd: str, paths: list[str], needs: list[Agent]) -> Base | None:
        """An agent gets a checkout to write in, or to see what was written in another."""
        builds_on = any(other.spec.base for other in needs)
        if not builds_on and (args.git_isolation == "off" or access is Access.READ_ONLY):
            return None
        try:
            if access is Access.FULL:
                raise shadow_repo.NoBase("full access is not confined to one")
            if self.call.limits.checkout:
                raise shadow_repo.NoBase("it shares yours")
            if self.call.services.find_program("git") is None:
                raise shadow_repo.NoBase("git is not installed")
            base = shadow_repo.base_of(Git.find(self.call.services), cwd, self.call.path_policy)
            if not all(within(path, base.source) for path in paths):
                raise shadow_repo.NoBase("its folders are not all in one repository")
            if self._base and self._base.source != base.source:
                raise shadow_repo.NoBase("the team's base is in another repository")
        except shadow_repo.NoBase as why:
            if args.git_isolation == "required" or builds_on:
                message = f"An agent in {printable(cwd)} cannot have a checkout of its own: {why}."
                raise Invalid("git_isolation_unavailable", message) from None
            self.notes[f"No separate checkout for {printable(cwd)}: {why}. Changes are made in place."] = None
            return None
        self._base = self._base or base
        self.notes["A checkout starts from the last commit, without uncommitted or ignored files."] = None
        return self._base


def spawning(summary: str, prompts: list[str]) -> Intent:
    return Intent(Effect.SPAWN | Effect.NETWORK, summary, tuple(prompts), "the agent's provider")


def described(spec: AgentSpec) -> str:
    """For the person who approves it."""
    where = "a separate checkout of " * bool(spec.base) + ", ".join(map(printable, spec.paths))
    may = {Access.READ_ONLY: f"read {where}", Access.WORKSPACE_WRITE: f"change {where}"}
    return (
        f"{spec.provider}{f' ({spec.model})' if spec.model else ''}, "
        f"to {may.get(spec.access, 'do all that your account can')}"
        f"{', with a shell of its own' * spec.own_shell}{', in the sandbox' * spec.confined}"
        + (f", with the tabs {', '.join(spec.tabs)}" if spec.tabs else "")
    )


def require_within(call: Call, spec: AgentSpec) -> None:
    """To direct an agent is to act through it, so the caller must be able to have spawned it."""
    tools, inward = _own_tools(call), call.limits.checkout.inward if call.limits.checkout else str
    if call.path_policy.confined and not spec.confined:
        raise _denied("That agent runs outside the sandbox, which needs the trusted profile.")
    if tools is not None and (spec.tools is None or not tools.issuperset(spec.tools)):
        raise _denied("That agent has tools that you do not.")
    for path in spec.paths:
        call.path_policy.require_inside(inward(path))


def _title(text: str | None) -> str | None:
    return visible(" ".join((text or "").split())) or None


def _access(call: Call, args: Spawn) -> Access:
    access = Access.under(narrowest(args.access_mode.profile, args.capability_profile or Profile.TRUSTED))
    if access is Access.FULL and call.path_policy.confined:
        raise Refused("profile_denied", "Full access needs the trusted profile. Use workspace_write.")
    if access is Access.FULL and args.scope and args.scope.path_roots:
        raise Invalid("invalid_arguments", "Full access is not held to `scope.path_roots`. Use workspace_write.")
    return access


def _folders(path_policy: PathPolicy, cwd: str | None, scope: Scope, access: Access) -> tuple[str, list[str]]:
    given = [path_policy.readable(path) for path in scope.path_roots or ()]
    cwd = path_policy.readable(cwd or (given[0] if given else "."))
    for folder in (cwd, *given):
        if not os.path.isdir(folder):
            raise Invalid(
                "not_a_folder",
                f"{path_policy.shown(folder)} is not a folder. `cwd` and `scope.path_roots` are folders.",
            )
        if printable(folder) != folder:
            raise Invalid("invalid_path", f"{path_policy.shown(folder)} is not valid UTF-8, which providers need.")
        # Rules that go by a name would no longer see it, from a workspace that began inside.
        if access is not Access.READ_ONLY and (
            path_policy.guards(folder) or (path_policy.confined and "/.git/" in folder)
        ):
            raise _denied(f"{path_policy.shown(folder)} is run outside the sandbox later, so no agent may work in it.")
    paths = outermost(given or [cwd])
    if not any(within(cwd, path) for path in paths):
        raise Invalid("invalid_arguments", "`cwd` must lie in one of `scope.path_roots`.")
    return cwd, paths


def _own_tools(call: Call) -> frozenset[str] | None:
    """What a caller can pass on. Its way in may narrow its tools, by rules that an agent's way in would not have."""
    own_messenger = bool(call.limits.options)
    if not (own_messenger or call.limits.over_rest or call.limits.packs is not None):
        return call.limits.tools
    available = call.services.catalog.available(call.settings)
    return frozenset(tool.name for tool in available if not (own_messenger and tool.pack == "messenger"))


def _tools(call: Call, scope: Scope) -> list[str] | None:
    own, catalog = _own_tools(call), call.services.catalog
    if scope.tools is None:
        return None if own is None else sorted(own)
    chosen = set()
    for name in scope.tools:
        if of_pack := {tool.name for tool in catalog.tools.values() if tool.pack == name}:
            chosen |= of_pack if own is None else of_pack & own
        elif (name := catalog.resolve(name).name) in (DISCOVER, INVOKE) or own is None or name in own:
            chosen.add(name)
        else:
            raise _denied(f"You cannot pass {name} on, since you do not have it as an agent would.")
    return sorted(chosen)


def _tabs(call: Call, scope: Scope) -> list[str]:
    for handle in scope.tabs or ():
        if not call.limits.allows_tab(handle):
            raise _denied(f"You were not given the tab {handle[:40]}, so you cannot pass it on.")
    return scope.tabs or []


def _resource(call: Call, claim: Claimed, paths: list[str], scope: Scope) -> Resource:
    name = f"{claim.kind}:{claim.id.casefold() if claim.kind != 'clipboard' else ''}"
    if claim.kind in ("workspace", "path", "file"):
        try:
            path = call.path_policy.readable(claim.id)
        except NotFound:
            path = call.path_policy.writable(claim.id)
        if not any(within(path, folder) for folder in paths):
            raise _denied(f"The claim on {call.path_policy.shown(path)} lies outside that agent's folders.")
        require_revision(path, claim.expected_revision)
        name = f"path:{printable(path)}"
    elif claim.kind == "browser_tab" and claim.id not in (scope.tabs or ()):
        raise _denied(f"The claim on the tab {claim.id[:40]} needs it in `scope.tabs`.")
    return Resource(name=name, write=claim.mode == "write", expected_revision=claim.expected_revision)
