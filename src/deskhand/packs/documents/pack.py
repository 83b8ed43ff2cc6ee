import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.documents import manifest
from deskhand.packs.documents.service import DocumentService


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[DocumentService]:
    async with (await asyncio.to_thread(DocumentService, services)).running() as service:
        yield service


pack = Pack.of(
    manifest,
    lifespan=_running,
)
