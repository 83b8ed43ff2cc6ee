"""What an agent can do about schedules: propose one, and see how those that it proposed have gone."""

import asyncio
from typing import Annotated

from pydantic import Field

from deskhand.base.errors import Invalid, Refused, Retry
from deskhand.base.text import json_size, truncate
from deskhand.gate import approvals, policy
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.schedules import definitions, views
from deskhand.packs.schedules.pack import pack
from deskhand.packs.schedules.records import Name, Wanted
from deskhand.packs.schedules.scheduler import Scheduler

KEYWORDS = "cron daily every morning recurring periodic timer trigger watch folder unattended"
OUTPUT_BYTES = 1000


class Proposal(Wanted):
    name: Name
    """With that of an existing schedule, this proposes to change it."""


class Proposed(Result):
    name: str
    state: str
    when: str
    approval_id: str | None
    note: str


@pack.tool(effect=Effect.CHANGE_OWN_DATA, keywords=KEYWORDS)
async def schedule_propose(call: Call, args: Proposal) -> Proposed:
    """Propose a command, a recipe or a prompt to run by the calendar or when a file arrives. Nothing runs until the
    person says yes.
    """
    limits = call.limits
    is_held = (limits.paths, limits.tools, limits.packs) != (None, None, None)
    if limits.delegate or is_held or call.client.startswith("schedule:"):
        message = "A schedule would reach further than this client may. The person can add it themselves."
        raise Refused("scope_denied", message, retry=Retry.NEVER_RETRY)
    if (args.command or args.check) and (refusal := policy.refusal(Effect.SHELL | Effect.COMMAND, call.settings)):
        raise refusal
    texts = [args.command or "", args.prompt or "", args.check or "", *(args.values or {}).values()]
    if kind := await call.in_thread(call.services.secrets.find, texts):
        raise Invalid("secret_in_schedule", f"That holds {kind}, and a schedule is stored. Leave it out.")
    scheduler, mark = call.service(Scheduler), call.services.taints.source(call.session.id)
    definition = await definitions.resolve(call.services, args, call.client, limits.profile, mark)
    schedule = await scheduler.registry.propose(args.name, definition)
    item = scheduler.registry.requests.items.get(args.name)
    advice = approvals.how_to_answer(call.services, call.request.caller, f"deskhand schedule activate {args.name}")
    return Proposed(
        name=args.name,
        state="proposed",
        when=definitions.when(definition),
        approval_id=item.id if item else None,
        note=f"It waits for a yes{', and the old one stands until then' * bool(schedule.definition)}. {advice}",
    )


class Look(Arguments):
    name: str | None = None
    """Give this one's latest runs."""
    offset: Annotated[int, Field(ge=0)] = 0


class Listed(Result):
    schedules: list[views.Json] | None = None
    runs: list[views.Json] | None = None
    next_offset: int | None = None


@pack.tool(effect=Effect.READ, keywords=f"{KEYWORDS} runs results")
async def schedule_list(call: Call, args: Look) -> Listed:
    """The schedules that this client proposed, or the runs of one."""
    scheduler = call.service(Scheduler)
    own = {
        name: schedule
        for name, schedule in sorted(scheduler.registry.schedules.items())
        if (shown := schedule.definition or schedule.proposal) and shown.author == call.client
    }
    if args.name is None:
        keys = ("name", "state", "paused", "when", "next_at")
        described = (views.of_schedule(scheduler, schedule, None) for schedule in own.values())
        items = [{key: one[key] for key in keys if key in one} for one in described]
    elif args.name not in own:
        raise Invalid("schedule_not_found", "This client has proposed no schedule of that name. List them.")
    else:
        runs = await asyncio.to_thread(scheduler.store.runs, args.name)
        for source in filter(None, (call.services.taints.source(one) for run in runs for one in run.sessions)):
            await call.taint(source)
        items = [
            views.of_run(
                run.model_copy(update={"output": truncate(run.output or "", OUTPUT_BYTES, end=True), "sessions": []})
            )
            for run in runs
        ]
    taken, room = list[views.Json](), call.max_bytes
    for item in items[args.offset : args.offset + 20]:
        if (room := room - json_size(item)) < 0 and taken:
            break
        taken.append(item)
    end = args.offset + len(taken)
    listed = Listed(runs=taken) if args.name else Listed(schedules=taken)
    listed.next_offset = end if end < len(items) else None
    return listed
