import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.schedules import manifest
from deskhand.packs.schedules.scheduler import Scheduler


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Scheduler]:
    await (scheduler := await asyncio.to_thread(Scheduler, services)).start()
    try:
        yield scheduler
    finally:
        await scheduler.close()


pack = Pack.of(
    manifest,
    lifespan=_running,
    at_work=lambda services: [f"a run of the schedule {name}" for name in services.get(Scheduler).running],
)
