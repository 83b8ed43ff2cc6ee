"""Loading packs on first use: importing each, starting its service, and adding its tools to the catalog."""

import asyncio
import contextlib
import importlib
from collections.abc import Callable, Iterable, Sequence

from deskhand.base.manifest import Facts, Manifest, manifests
from deskhand.base.settings import Settings
from deskhand.base.tasks import Tasks
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services


def imported(manifest: Manifest) -> Pack:
    """Its tools are put in the order of the manifest's modules, whichever of those was imported first."""
    pack: Pack = manifest.find(".pack:pack")
    modules = [importlib.import_module(f"{manifest.package}.{module}").__name__ for module in manifest.modules]
    places = {module: place for place, module in enumerate(modules)}
    pack.tools[:] = sorted(pack.tools, key=lambda tool: places.get(tool.run.__module__, -1))
    return pack


class Packs:
    def __init__(self, services: Services) -> None:
        self._services, self._tasks, self._running = services, Tasks(), contextlib.AsyncExitStack()
        self._loading: dict[str, asyncio.Task[None]] = {}
        self.loaded: dict[str, Pack] = {}

    async def add(self, pack: Pack) -> None:
        if pack.lifespan:
            self._services.provide(await self._running.enter_async_context(pack.lifespan(self._services)))
        self.loaded[pack.name] = pack
        self._services.catalog.add(pack)

    async def _load(self, manifest: Manifest) -> None:
        try:
            await self.add(await asyncio.to_thread(imported, manifest))
        except BaseException:
            del self._loading[manifest.name]  # The cause, such as a full disk, may pass.
            raise

    async def load(self, wanted: Iterable[Manifest]) -> None:
        """A caller that is cancelled leaves no pack half started."""
        for manifest in wanted:
            if manifest.name not in self.loaded:
                if manifest.name not in self._loading:
                    self._loading[manifest.name] = self._tasks.start(self._load(manifest))
                await asyncio.shield(self._loading[manifest.name])

    async def where(self, condition: Callable[[Manifest], object]) -> Sequence[Pack]:
        """Load those that meet a condition, and give all that are loaded, in order."""
        await self.load(filter(condition, manifests()))
        return [self.loaded[one.name] for one in self._services.catalog.packs]

    async def all(self) -> Sequence[Pack]:
        return await self.where(bool)

    async def load_for_tool(self, name: str) -> None:
        """A name that no manifest expects may be a tool that a pack makes as it runs, so it loads them all."""
        word = name.partition("_")[0]
        for manifest in sorted(manifests(), key=lambda manifest: word not in manifest.tools):
            if self._services.catalog.has(name):
                return
            await self.load([manifest])

    async def load_listed(self, settings: Settings) -> None:
        facts = self._facts(settings)
        await self.where(lambda one: settings.tools == "full" or (one.is_on(facts) and one.is_listed(facts)))
        for name in settings.extra_tools:
            await self.load_for_tool(name)

    def not_loaded(self, settings: Settings) -> list[str]:
        """Those that may have tools on offer."""
        return [one.name for one in manifests() if one.name not in self.loaded and one.is_on(self._facts(settings))]

    async def load_those_with_work(self) -> None:
        facts = self._facts(self._services.settings.last_good())
        for manifest in manifests():
            with contextlib.suppress(Exception):  # It is logged, and must not keep the others from starting.
                if manifest.name not in self.loaded and await asyncio.to_thread(manifest.has_work, facts):
                    await self.load([manifest])

    def _facts(self, settings: Settings) -> Facts:
        return Facts(settings, self._services.state, self._services.database)

    async def close(self) -> None:
        await self._tasks.wait()
        await self._running.aclose()
