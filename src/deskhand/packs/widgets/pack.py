import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.base.tasks import Tasks
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.widgets import manifest
from deskhand.packs.widgets.registry import WidgetRegistry
from deskhand.packs.widgets.runner import Runner
from deskhand.packs.widgets.schedule import Schedule
from deskhand.packs.widgets.scripts import Scripts
from deskhand.packs.widgets.slot import MIGRATIONS


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[WidgetRegistry]:
    await asyncio.to_thread(services.database.migrate, "widgets", MIGRATIONS)
    chores, registry = Tasks(), await asyncio.to_thread(WidgetRegistry, services)
    runner = Runner(services, chores, lambda: registry.slots)
    for service in (runner, schedule := Schedule(services, runner, chores), Scripts(services, chores)):
        services.provide(service)
    chores.start(schedule.keep_waking())
    try:
        yield registry
    finally:
        await chores.cancel()


pack = Pack.of(
    manifest,
    lifespan=_running,
)
