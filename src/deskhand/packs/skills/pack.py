import asyncio
import contextlib
from collections.abc import AsyncIterator

from deskhand.gate.pack import Pack, Resource
from deskhand.gate.services import Services
from deskhand.packs.skills import manifest
from deskhand.packs.skills.catalog import OWN, SkillCatalog


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[SkillCatalog]:
    yield await asyncio.to_thread(SkillCatalog, services.state, services.database)


pack = Pack.of(
    manifest,
    lifespan=_running,
    changes_over_rest=False,
    resources=[
        Resource(
            "skill://deskhand/SKILL.md",
            "deskhand",
            "How to use Deskhand, over MCP or from a terminal.",
            lambda: OWN.read_text("utf-8"),
        )
    ],
)
