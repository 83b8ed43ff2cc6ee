"""Schedules and runs as the commands, the dashboard and agents are given them."""

from typing import Any

from deskhand.base.times import iso
from deskhand.packs.schedules import definitions
from deskhand.packs.schedules.records import Definition, Run, Schedule
from deskhand.packs.schedules.scheduler import Scheduler

Json = dict[str, Any]


def of_run(run: Run) -> Json:
    times = {"started_at": iso(run.started_at), "ended_at": run.ended_at and iso(run.ended_at)}
    return {key: value for key, value in (run.model_dump(exclude={"rolls_back", "due_at"}) | times).items() if value}


def _of_definition(scheduler: Scheduler, definition: Definition) -> Json:
    mask = scheduler.services.secrets.mask_keys
    facts = definition.model_dump(exclude={"recipe_plan", "values"}, exclude_none=True)
    facts |= {key: mask(facts[key]) for key in ("command", "prompt", "check") if key in facts}
    words = {"when": definitions.when(definition), "what": mask(definitions.what(definition))}
    return facts | words | {"text": mask(definitions.described(definition)), "digest": definition.digest}


def of_schedule(scheduler: Scheduler, schedule: Schedule, last: Run | None) -> Json:
    due, execution = scheduler.triggers.due.get(schedule.name, float("inf")), scheduler.running.get(schedule.name)
    last = execution.run if execution else last
    shown = schedule.definition or schedule.proposal
    assert shown
    facts = {
        "name": schedule.name,
        "state": schedule.state,
        "paused": schedule.paused,
        "next_at": iso(due) if due < float("inf") else None,
        "runs": schedule.runs,
        "failures": schedule.failures,
        "last_run": last and of_run(last),
        "proposal": schedule.proposal and _of_definition(scheduler, schedule.proposal),
    }
    return {key: value for key, value in facts.items() if value is not None} | _of_definition(scheduler, shown)
