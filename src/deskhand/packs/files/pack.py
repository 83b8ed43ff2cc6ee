import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator

from deskhand.base.events import Listener
from deskhand.base.tasks import Tasks, in_time
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.files import libreoffice, manifest
from deskhand.packs.files.documents import Documents
from deskhand.packs.files.extraction import Extraction

SWEEP_SECONDS, REST_SECONDS = 60, 1


async def _keep_sweeping(services: Services, extraction: Extraction) -> None:
    """After each change by an agent, and now and then for the person's own."""
    with services.events.listen() as listener:
        while True:
            if extraction.holds_text:
                await asyncio.to_thread(extraction.sweep)
            await asyncio.sleep(REST_SECONDS)
            with contextlib.suppress(TimeoutError):
                await in_time(_a_change(listener), SWEEP_SECONDS)


async def _a_change(listener: Listener) -> None:
    while not {"changes", "settings"} & await listener.next():
        pass


def _opened(services: Services, documents: Documents) -> Extraction:
    shutil.rmtree(services.state.folder / libreoffice.FOLDER, ignore_errors=True)  # A crash may have left a copy.
    return Extraction(services, documents)


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Documents]:
    services.read_document = (documents := Documents(services)).for_a_diff
    services.provide(extraction := await asyncio.to_thread(_opened, services, documents))
    (chores := Tasks()).start(_keep_sweeping(services, extraction))
    try:
        yield documents
    finally:
        await chores.cancel()
        await asyncio.to_thread(extraction.close)


pack = Pack.of(manifest, lifespan=_running)
