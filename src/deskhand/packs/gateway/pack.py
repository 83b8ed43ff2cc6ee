import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.gateway import manifest
from deskhand.packs.gateway.service import Gateway
from deskhand.packs.gateway.tools import tools_of


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Gateway]:
    gateway = await asyncio.to_thread(Gateway, services, tools_of)
    try:
        yield gateway
    finally:
        await gateway.close()


pack = Pack.of(manifest, lifespan=_running)
