import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator

from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.files import libreoffice, manifest
from deskhand.packs.files.documents import Documents


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Documents]:
    if (left_by_a_crash := services.state.folder / libreoffice.FOLDER).exists():
        await asyncio.to_thread(shutil.rmtree, left_by_a_crash, ignore_errors=True)
    services.read_document = (documents := Documents(services)).for_a_diff
    yield documents


pack = Pack.of(manifest, lifespan=_running)
