"""Schedules in the control API. Only here is one activated."""

import asyncio
import os
from typing import Annotated, Any, Literal

from pydantic import Field

from deskhand.base.errors import Invalid
from deskhand.gate import policy
from deskhand.gate.arguments import Arguments
from deskhand.gate.effect import Effect
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.packs.schedules import definitions, views
from deskhand.packs.schedules.pack import pack
from deskhand.packs.schedules.records import Name, Status, Wanted
from deskhand.packs.schedules.scheduler import Scheduler

routes = pack.routes


class Named(Arguments):
    name: str


@routes.on("GET", "/schedules")
async def schedules(services: Services) -> Any:
    scheduler = services.get(Scheduler)
    latest, known = await asyncio.to_thread(scheduler.store.latest_runs), dict(scheduler.registry.schedules)
    return await asyncio.to_thread(
        lambda: [
            views.of_schedule(scheduler, known[name], latest.get(name)) for name in sorted(known, key=str.casefold)
        ]
    )


@routes.on("GET", "/schedules/{name}")
async def schedule(services: Services, args: Named) -> Any:
    return await _shown(services, args.name)


async def _shown(services: Services, name: str) -> Any:
    scheduler = services.get(Scheduler)
    last = await asyncio.to_thread(scheduler.store.runs, name, 1)
    return views.of_schedule(scheduler, scheduler.registry.get(name), next(iter(last), None))


class New(Wanted):
    name: Name
    replace: bool = False


@routes.on("POST", "/schedules")
async def add(services: Services, args: New) -> Any:
    definition = await definitions.resolve(services, args, PERSON)
    await services.get(Scheduler).registry.add(args.name, definition, replace=args.replace)
    services.activity.security("schedule_activated", PERSON, "", f"{args.name}: {definitions.what(definition)}")
    shown, settings = await _shown(services, args.name), services.settings.current()
    if (args.command or args.check) and (refusal := policy.refusal(Effect.SHELL | Effect.COMMAND, settings)):
        remedy = f" Run `{refusal.suggestion.command}`." if refusal.suggestion else ""
        shown["note"] = f"Its runs would fail now. {refusal.message}{remedy}"
    return shown


class Decision(Named):
    digest: str
    """Of the proposal that the person read."""


@routes.on("POST", "/schedules/{name}/activate")
async def activate(services: Services, args: Decision) -> Any:
    await services.get(Scheduler).registry.activate(args.name, args.digest)
    shown = await _shown(services, args.name)
    services.activity.security("schedule_activated", PERSON, "", f"{args.name}: {shown['what']}")
    return shown


@routes.on("POST", "/schedules/{name}/dismiss")
async def dismiss(services: Services, args: Decision) -> Any:
    await services.get(Scheduler).registry.dismiss(args.name, args.digest)
    return {"ok": True}


class Start(Named):
    file: str | None = None
    wait: bool = True
    """Until it ends, or needs the person."""


@routes.on("POST", "/schedules/{name}/run")
async def run(services: Services, args: Start) -> Any:
    scheduler, path = services.get(Scheduler), None
    if definition := scheduler.registry.get(args.name).definition:
        if bool(definition.on_file) != bool(args.file):
            advice = "Name the file to run it for, with --file." if definition.on_file else "It takes no --file."
            raise Invalid("invalid_arguments", advice)
        if args.file:
            path = await asyncio.to_thread(services.path_policy().readable, os.path.join(definition.cwd, args.file))
    begun = await scheduler.run_now(args.name, path)
    if not (args.wait and (execution := scheduler.running.get(args.name))):
        return views.of_run(begun)
    await scheduler.until(lambda: scheduler.running.get(args.name) is not execution or begun.status is Status.WAITING)
    return views.of_run(execution.run)


class Move(Named):
    move: Literal["pause", "resume", "stop"]


@routes.on("POST", "/schedules/{name}/{move}")
async def move(services: Services, args: Move) -> Any:
    scheduler = services.get(Scheduler)
    moves = {"pause": scheduler.registry.pause, "resume": scheduler.registry.resume, "stop": scheduler.stop}
    await moves[args.move](args.name)
    return await _shown(services, args.name)


@routes.on("DELETE", "/schedules/{name}")
async def remove(services: Services, args: Named) -> Any:
    await services.get(Scheduler).remove(args.name)
    return {"ok": True}


class Past(Named):
    limit: Annotated[int, Field(ge=1)] = 20


@routes.on("GET", "/schedules/{name}/runs")
def runs(services: Services, args: Past) -> Any:
    scheduler = services.get(Scheduler)
    return list(map(views.of_run, scheduler.store.runs(scheduler.registry.get(args.name).name, args.limit)))


class OneRun(Named):
    run_id: str


@routes.on("POST", "/schedules/{name}/runs/{run_id}/undo")
async def undo(services: Services, args: OneRun) -> Any:
    return views.of_run(await services.get(Scheduler).undo(args.name, args.run_id))
