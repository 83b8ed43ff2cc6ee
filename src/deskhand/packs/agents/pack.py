import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.base.tasks import Tasks, keep_tidy
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.agents import actions, manifest
from deskhand.packs.agents.service import AgentService


@contextlib.asynccontextmanager
async def running(services: Services) -> AsyncIterator[AgentService]:
    service, chores = await asyncio.to_thread(AgentService, services), Tasks()
    services.tokens.accept(service.identify)
    service.take_up_queue()
    for chore in (
        service.keep_going(),
        service.halt_with_daemon(),
        keep_tidy(lambda: actions.expire(service), "agents"),
    ):
        chores.start(chore)
    try:
        yield service
    finally:
        await chores.cancel()
        await service.close()


pack = Pack.of(
    manifest,
    lifespan=running,
    at_work=lambda services: services.get(AgentService).at_work(),
)
