import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.base.tasks import Tasks, keep_tidy
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.agents import actions, manifest
from deskhand.packs.agents.crew import Crew


@contextlib.asynccontextmanager
async def running(services: Services) -> AsyncIterator[Crew]:
    crew, chores = await asyncio.to_thread(Crew, services), Tasks()
    services.tokens.accept(crew.identify)
    crew.take_up_queue()
    for chore in (crew.keep_going(), crew.halt_with_daemon(), keep_tidy(lambda: actions.expire(crew), "agents")):
        chores.start(chore)
    try:
        yield crew
    finally:
        await chores.cancel()
        await crew.close()


pack = Pack.of(
    manifest,
    lifespan=running,
)
