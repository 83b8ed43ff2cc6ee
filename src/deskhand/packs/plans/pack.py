import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.plans import manifest
from deskhand.packs.plans.progress import Waiting
from deskhand.packs.plans.recipes import Recipes


@contextlib.asynccontextmanager
async def running(services: Services) -> AsyncIterator[Recipes]:
    services.provide(await asyncio.to_thread(Waiting, services.database))
    yield await asyncio.to_thread(Recipes, services.database, services.events)


pack = Pack.of(
    manifest,
    lifespan=running,
)
