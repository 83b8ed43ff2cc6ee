"""Loading packs on first use: importing each, starting its service, and adding its tools to the catalog."""

import asyncio
import contextlib
import importlib
from collections.abc import Callable, Iterable, Sequence

from deskhand.base.errors import ToolError, Unavailable
from deskhand.base.manifest import Facts, Manifest, manifests
from deskhand.base.settings import Settings
from deskhand.base.tasks import Tasks
from deskhand.base.text import shorten
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services


def imported(manifest: Manifest) -> Pack:
    """Its tools are put in the order of the manifest's modules, whichever of those was imported first."""
    pack: Pack = manifest.find(".pack:pack")
    modules = [importlib.import_module(f"{manifest.package}.{module}").__name__ for module in manifest.modules]
    places = {module: place for place, module in enumerate(modules)}
    pack.tools[:] = sorted(pack.tools, key=lambda tool: places.get(tool.run.__module__, -1))
    return pack


def failure(manifest: Manifest, error: BaseException) -> str:
    why = error.message if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
    return f"The {manifest.name} pack could not be loaded ({shorten(why, 300)})."


class Packs:
    def __init__(self, services: Services) -> None:
        self._services, self._tasks, self._running = services, Tasks(), contextlib.AsyncExitStack()
        self._loading: dict[str, asyncio.Task[None]] = {}
        self.loaded: dict[str, Pack] = {}
        self.failed: dict[str, str] = {}
        """Why each pack that is left out could not be loaded."""

    async def add(self, pack: Pack) -> None:
        if pack.lifespan:
            self._services.provide(await self._running.enter_async_context(pack.lifespan(self._services)))
        self.loaded[pack.name] = pack
        self.failed.pop(pack.name, None)
        self._services.catalog.add(pack)

    async def _load(self, manifest: Manifest) -> None:
        try:
            await self.add(await asyncio.to_thread(imported, manifest))
        except BaseException as error:
            del self._loading[manifest.name]  # The cause, such as a full disk, may pass.
            if isinstance(error, ToolError | OSError) or not isinstance(error, Exception):
                raise
            raise Unavailable("pack_broken", f"{failure(manifest, error)} See `deskhand doctor`.") from error

    async def load(self, wanted: Iterable[Manifest]) -> None:
        """A caller that is cancelled leaves no pack half started."""
        for manifest in wanted:
            if manifest.name not in self.loaded:
                if manifest.name not in self._loading:
                    self._loading[manifest.name] = self._tasks.start(self._load(manifest))
                await asyncio.shield(self._loading[manifest.name])

    async def _try_to_load(self, manifest: Manifest) -> None:
        """A fault is logged, and must not keep the other packs from being used."""
        try:
            await self.load([manifest])
        except (ToolError, OSError) as error:
            self.failed[manifest.name] = failure(manifest, error.__cause__ or error)

    async def where(self, condition: Callable[[Manifest], object]) -> Sequence[Pack]:
        """Load those that meet a condition, and give all that are loaded, in order."""
        for manifest in filter(condition, manifests()):
            await self._try_to_load(manifest)
        return self.in_order

    @property
    def in_order(self) -> Sequence[Pack]:
        return [self.loaded[one.name] for one in self._services.catalog.packs]

    def at_work(self) -> list[str]:
        return [one for pack in self.loaded.values() for one in pack.at_work(self._services)]

    async def all(self) -> Sequence[Pack]:
        return await self.where(bool)

    async def load_for_tool(self, name: str) -> None:
        """A name that no manifest expects may be a tool that a pack makes as it runs, so it loads them all."""
        if self._services.catalog.has(name):
            return
        word = name.partition("_")[0]
        for manifest in sorted(manifests(), key=lambda manifest: word not in manifest.tools):
            await self._try_to_load(manifest)
            if self._services.catalog.has(name):
                return
        await self.load(manifest for manifest in manifests() if word in manifest.tools)  # Raises why one is missing.

    async def load_listed(self, settings: Settings) -> None:
        facts = self._facts(settings)
        await self.where(lambda one: settings.tools == "full" or (one.is_on(facts) and one.is_listed(facts)))
        for name in settings.extra_tools:
            with contextlib.suppress(ToolError):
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
