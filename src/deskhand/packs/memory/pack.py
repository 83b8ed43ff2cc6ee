import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.base.tasks import Tasks, keep_tidy
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.packs.memory import manifest
from deskhand.packs.memory.briefing import briefing
from deskhand.packs.memory.meaning import Meaning
from deskhand.packs.memory.settings import MemorySettings
from deskhand.packs.memory.store import Memories


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Memories]:
    memories, chores = (
        Memories(services.state, lambda: services.settings.last_good().of(MemorySettings), services.events),
        Tasks(),
    )
    services.provide(meaning := Meaning(memories))
    chores.start(keep_tidy(lambda: asyncio.to_thread(memories.apply_retention), "memories"))
    try:
        yield memories
    finally:
        await chores.cancel()
        await asyncio.to_thread(meaning.close)
        await asyncio.to_thread(memories.close)


pack = Pack.of(
    manifest,
    lifespan=_running,
    instructions=briefing,
    changes_over_rest=False,
)
