"""Which widgets there are, and what the person chose for each. Of its changes, a tool can ask only for `install`."""

import asyncio
import contextlib
import shutil
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict

from deskhand.base.errors import Conflict, Invalid, NotFound, Refused, Retry, ToolError
from deskhand.base.state import new_id
from deskhand.base.text import shorten
from deskhand.base.words import plain
from deskhand.gate.services import Services
from deskhand.gate.tool import ToolSet
from deskhand.outbound import fetch
from deskhand.packs.widgets import built_in, offers, optional, packages
from deskhand.packs.widgets.catalogs import Catalogs
from deskhand.packs.widgets.listing import Package, untrusted
from deskhand.packs.widgets.runner import code_of
from deskhand.packs.widgets.slot import BUILT_IN, SHIPPED, TOPIC, Slot
from deskhand.widget import Widget


class Choices(BaseModel):
    """What is stored of a widget, beside its data."""

    model_config = ConfigDict(defer_build=True)

    installed: bool | None = None
    enabled: bool = True
    shown: bool | None = None
    options: dict[str, str] = {}
    secrets: list[str] = []
    catalog: str = ""
    package: Package | None = None
    folder: str = ""


@dataclass(frozen=True)
class Wanted:
    """What an install would bring. A widget that ships with Deskhand has no package."""

    slot: Slot
    package: Package | None = None
    key: str = ""


def _slot(facts: Widget | Package, catalog: str, *, installed: bool = False) -> Slot:
    return Slot(facts.name, facts.title, facts.summary, facts.level, facts.version, catalog, installed)


class WidgetRegistry:
    """Its methods block, unless they are async."""

    def __init__(self, services: Services) -> None:
        self._services, self.catalogs = services, Catalogs(services)
        self._folder = services.state.folder / "widgets"
        self._own = {widget.name: (widget, BUILT_IN) for widget in built_in.widgets()}
        self._own |= {widget.name: (widget, SHIPPED) for widget in optional.widgets()}
        rows = services.database.rows("SELECT name, choices FROM widgets ORDER BY name")
        self._choices = {name: Choices.model_validate_json(text) for name, text in rows}
        self._loaded: dict[str, tuple[Widget, str] | ToolError] = {}
        """By folder."""
        self._packs: dict[str, ToolSet] = {}
        self._lock = threading.RLock()
        self.slots: dict[str, Slot] = {}
        self.arrange()

    def slot(self, name: str) -> Slot:
        titled = (slot for slot in self.slots.values() if plain(slot.title) == plain(name.replace("-", " ")))
        if slot := self.slots.get(name) or next(titled, None):
            return slot
        message = f"There is no widget {shorten(name, 40)!r}. `deskhand widget list`, or widgets_catalog, names them."
        raise NotFound("widget_not_found", message)

    def arrange(self) -> None:
        """Work every slot out again, and give the gate the tools that follow from that."""
        with self._lock:
            slots = {name: self._own_slot(*own) for name, own in self._own.items()}
            for name, choices in self._choices.items():
                if choices.package:
                    slots[name] = self._third_party_slot(choices.package, choices)
            for catalog in self.catalogs.all().values():
                for package in catalog.listing.widgets:
                    if not self._is_taken(package.name):
                        slots.setdefault(package.name, _slot(package, catalog.name))
            # A pack that is kept keeps its tools' identity, which is how a call knows that nothing changed under it.
            kept = {name: pack for name, pack in self._packs.items() if self.slots[name] == slots.get(name)}
            self._packs = {name: kept.get(name) or offers.pack_of(slot) for name, slot in slots.items()}
            changed, self.slots = slots != self.slots, slots
            self._drop_unused()
            if changed:
                self._services.catalog.offer("widgets", list(self._packs.values()))
                self._services.events.publish(TOPIC)

    async def refresh(self) -> dict[str, ToolError]:
        problems = await self.catalogs.refresh()
        await asyncio.to_thread(self.arrange)
        return problems

    def set_enabled(self, name: str, enabled: bool) -> None:
        with self._changing(self._installed(name).name) as choices:
            choices.enabled = enabled

    def set_shown(self, name: str, shown: bool) -> None:
        slot = self._installed(name) if shown else self.slot(name)
        if shown and slot.level == "blocked":
            raise Refused("widget_blocked", f"{slot.title} is closed to agents by its author. No setting changes that.")
        with self._changing(slot.name) as choices:
            choices.shown = shown

    def set_option(self, name: str, key: str, value: str) -> None:
        """An empty value brings the default back."""
        slot, value = self.slot(name), value.strip()
        if (option := code_of(slot).options.get(key)) is None:
            raise Invalid("unknown_option", f"The options of {name} are: {', '.join(code_of(slot).options) or 'none'}.")
        if value and option.choices and value not in option.choices:
            raise Invalid("invalid_option", f"{key} is one of {', '.join(option.choices)}.")
        if value and option.kind == "address":
            fetch.parse_url(value)
        if option.kind == "secret" and not (value.isascii() and value.isprintable()):
            raise Invalid("invalid_option", "A key is one line of plain characters.")
        with self._changing(slot.name) as choices:
            choices.options.pop(key, None)
            if option.kind != "secret":
                choices.options |= {key: value} if value and value != option.default else {}
            elif value:
                self._services.keys.save(slot.key_name(key), value)
                choices.options[key], choices.secrets = new_id("saved"), sorted({*choices.secrets, key})
            else:
                self._services.keys.remove(slot.key_name(key))

    async def wanted(self, name: str, catalog: str | None) -> Wanted:
        """What installing a name would bring, by lists that have just been verified."""
        own = name in self._own
        problems = {} if own else await self.refresh()
        if name not in self.slots and problems:
            raise next(iter(problems.values()))
        slot = self.slot(name)
        if slot.name in self._own and not self._choices_of(slot.name).package:
            if catalog not in (None, slot.catalog):
                message = f"Nothing was installed: {slot.name} is the name of one of Deskhand's own widgets."
                raise Conflict("name_taken", f"{message} Its author must give it another.", retry=Retry.NEVER_RETRY)
            if slot.installed:
                raise Conflict("already_installed", f"{slot.title} is installed.", retry=Retry.NEVER_RETRY)
            return Wanted(slot)
        if slot.installed and catalog not in (None, slot.catalog):
            raise Conflict(
                "already_installed", f"{slot.title} came from {slot.catalog}. The person must remove it first."
            )
        catalog = slot.catalog if slot.installed else catalog
        found = {
            each.name: Wanted(_slot(package, each.name), package, each.key)
            for each in self.catalogs.all().values()
            for package in each.listing.widgets
            if package.name == slot.name and catalog in (None, each.name)
        }
        if len(found) > 1:
            message = f"{len(found)} catalogs have {slot.name}: {', '.join(found)}. Name one as `catalog`."
            raise Invalid("ambiguous_reference", message, candidates=list(found))
        if not found:
            raise NotFound("widget_not_found", f"The catalog {shorten(catalog or '', 40)} has no {slot.name}.")
        ((source, wanted),) = found.items()
        if source in problems:
            raise problems[source]
        if wanted.package == self._choices_of(slot.name).package and not slot.problem:
            raise Conflict("already_installed", f"{slot.title} is installed, and up to date.", retry=Retry.NEVER_RETRY)
        return wanted

    async def install(self, wanted: Wanted) -> Slot:
        files = None
        if package := wanted.package:
            data = await self.catalogs.read(self.catalogs.all()[wanted.slot.catalog], package.file)
            files = await asyncio.to_thread(packages.contents, package, data)
        await asyncio.to_thread(self._install, wanted, files)
        return self.slots[wanted.slot.name]

    def remove(self, name: str, *, erase: bool) -> None:
        slot = self.slot(name) if erase else self._installed(name)
        with self._changing(slot.name) as choices:
            for key in choices.secrets:
                self._services.keys.remove(slot.key_name(key))
            choices.installed, choices.enabled, choices.package, choices.folder = False, True, None, ""
            choices.options, choices.secrets = {}, []
            if choices.shown:  # A yes was for this code. A no stands, so that installing again does not undo it.
                choices.shown = None
        if erase:
            self._services.database.run("DELETE FROM widget_data WHERE name = ?", slot.name)
            self._services.database.scrub()

    def _install(self, wanted: Wanted, files: dict[str, bytes] | None) -> None:
        with self._changing(wanted.slot.name) as choices:
            choices.installed = True
            if wanted.package and files:
                choices.catalog, choices.package = wanted.slot.catalog, wanted.package
                choices.folder = new_id(wanted.slot.name)
                packages.unpack(files, self._services.state.subfolder("widgets") / choices.folder)
                if isinstance(loaded := self._load(wanted.package, choices.folder), ToolError):
                    loaded.message = f"{wanted.slot.title} was not installed. {loaded.message}"
                    raise loaded

    @contextlib.contextmanager
    def _changing(self, name: str) -> Iterator[Choices]:
        with self._lock:
            try:
                yield (choices := self._choices_of(name).model_copy(deep=True))
                self._services.database.run("REPLACE INTO widgets VALUES (?, ?)", name, choices.model_dump_json())
                self._choices[name] = choices
            finally:
                self.arrange()

    def _choices_of(self, name: str) -> Choices:
        return self._choices.get(name) or Choices()

    def _installed(self, name: str) -> Slot:
        if not (slot := self.slot(name)).installed:
            how = f"It is in the catalog {slot.catalog}: run `deskhand widget install {slot.name}`."
            raise NotFound("widget_not_installed", f"{slot.title} is not installed. {how}")
        return slot

    def _is_taken(self, name: str) -> bool:
        return name in self._own or self._services.catalog.is_taken(name)

    def _own_slot(self, widget: Widget, catalog: str) -> Slot:
        choices = self._choices_of(widget.name)
        installed = catalog == BUILT_IN if choices.installed is None else choices.installed
        slot = _chosen(_slot(widget, catalog, installed=installed), choices)
        return replace(slot, widget=widget if installed and choices.enabled else None)

    def _third_party_slot(self, package: Package, choices: Choices) -> Slot:
        slot = _chosen(_slot(package, choices.catalog, installed=True), choices)
        if not choices.enabled:
            return slot
        loaded = self._load(package, choices.folder)
        return (
            replace(slot, problem=loaded.message) if isinstance(loaded, ToolError) else replace(slot, widget=loaded[0])
        )

    def _load(self, package: Package, folder: str) -> tuple[Widget, str] | ToolError:
        if folder not in self._loaded:
            try:
                self._loaded[folder] = widget, module = packages.load(self._folder / folder)
                if (widget.name, widget.level) != (package.name, package.level):
                    packages.unload(module)
                    raise untrusted("Its code has another name or level than its catalog lists.")
            except ToolError as error:
                self._loaded[folder] = error
        return self._loaded[folder]

    def _drop_unused(self) -> None:
        """The code of what was switched off, and the files of what was removed, replaced or half installed."""
        used = {choices.folder: choices.enabled for choices in self._choices.values()}
        for folder in [folder for folder in self._loaded if not used.get(folder)]:
            if not isinstance(loaded := self._loaded.pop(folder), ToolError):
                packages.unload(loaded[1])
        for path in self._folder.glob("*_" + "[0-9a-f]" * 10):
            if path.name not in used:
                shutil.rmtree(path, ignore_errors=True)


def _chosen(slot: Slot, choices: Choices) -> Slot:
    return replace(slot, enabled=choices.enabled, shown=choices.shown, options=choices.options)
