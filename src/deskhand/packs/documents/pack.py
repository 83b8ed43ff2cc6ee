import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.documents import manifest
from deskhand.packs.documents.library import Library


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Library]:
    async with (await asyncio.to_thread(Library, services)).running() as library:
        yield library


pack = Pack.of(
    manifest,
    lifespan=_running,
)
