import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.base.tasks import Tasks
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.widgets import manifest
from deskhand.packs.widgets.runner import Runner
from deskhand.packs.widgets.schedule import Schedule
from deskhand.packs.widgets.scripts import Scripts
from deskhand.packs.widgets.shelf import Shelf
from deskhand.packs.widgets.slot import MIGRATIONS


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Shelf]:
    await asyncio.to_thread(services.database.migrate, "widgets", MIGRATIONS)
    chores, shelf = Tasks(), await asyncio.to_thread(Shelf, services)
    runner = Runner(services, chores, lambda: shelf.slots)
    for service in (runner, schedule := Schedule(services, runner, chores), Scripts(services, chores)):
        services.provide(service)
    chores.start(schedule.keep_waking())
    try:
        yield shelf
    finally:
        await chores.cancel()


pack = Pack.of(
    manifest,
    lifespan=_running,
)
