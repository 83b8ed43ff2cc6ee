"""Widgets in the control API: the board, the person's clicks, and the choices that only they make."""

import asyncio
from typing import Annotated, Any

from pydantic import Field

from deskhand.base.errors import NotFound, ToolError
from deskhand.gate.arguments import Arguments, validate
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.packs.widgets.built_in import board
from deskhand.packs.widgets.pack import pack
from deskhand.packs.widgets.registry import WidgetRegistry
from deskhand.packs.widgets.runner import ROWS, Runner, code_of
from deskhand.packs.widgets.schedule import Schedule
from deskhand.packs.widgets.slot import TOPIC, Slot

routes = pack.routes


def _record(services: Services, kind: str, detail: str) -> None:
    services.activity.security(kind, PERSON, "", detail)


def _described(slot: Slot) -> dict[str, Any]:
    options = [
        {
            "name": name,
            "label": option.label,
            "kind": option.kind,
            "choices": option.choices,
            "set": name in slot.options,
        }
        | {"value": "" if option.kind == "secret" else slot.options.get(name, option.default)}
        for name, option in (slot.widget.options if slot.widget else {}).items()
    ]
    return slot.described() | {"shown": slot.open_to_agents, "options": options}


def _refreshed_at(services: Services, slot: Slot) -> float | None:
    row = services.database.row("SELECT refreshed_at FROM widget_data WHERE name = ?", slot.name)
    return row[0] if row else None


async def _card(services: Services, slot: Slot, rows: int) -> dict[str, Any]:
    card: dict[str, Any] = _described(slot) | {"parts": []}
    if "refresh" in code_of(slot)._hooks:
        attempt = services.get(Schedule).refresh(slot, at := _refreshed_at(services, slot))
        card["refresh"] = {"at": at, "running": bool(attempt.task)}
        if attempt.error:
            card |= {"problem": attempt.error.message, "offline": attempt.error.code == "offline"}
    try:
        card |= await asyncio.to_thread(services.get(Runner).card, slot, rows)
    except ToolError as error:
        card["problem"] = error.message
    return card


class OneTab(Arguments):
    tab: str = ""
    rows: Annotated[int, Field(ge=1)] = ROWS
    """Of each long list."""


@routes.on("GET", "/board")
async def show_board(services: Services, args: OneTab) -> Any:
    """The spaces, and the cards of one tab: the first, if there is no such tab."""
    slots = services.get(WidgetRegistry).slots
    spaces = board.arranged(services.get(Runner).read(board.widget.name).data, slots)
    tabs = [tab for space in spaces for tab in space["tabs"]]
    tab = next((tab for tab in tabs if tab["id"] == args.tab), tabs[0])
    cards = await asyncio.gather(*(_card(services, slots[name], args.rows) for name in board.on_show(tab, slots)))
    removals = [{"id": one.id, "summary": one.summary, "at": one.at} for one in list(services.get(Runner).removals)]
    arranges = bool(slots[board.widget.name].widget)
    return {"spaces": spaces, "tab": tab["id"], "cards": cards, "arranges": arranges, "removals": removals}


class OneRemoval(Arguments):
    removal_id: str


@routes.on("POST", "/board/removals/{removal_id}/undo")
def put_back(services: Services, args: OneRemoval) -> Any:
    services.get(Runner).put_back(args.removal_id)
    return {"ok": True}


class Listing(Arguments):
    refresh: bool = False
    """Read the catalogs again first."""


@routes.on("GET", "/widgets")
async def widgets(services: Services, args: Listing) -> Any:
    registry = services.get(WidgetRegistry)
    if args.refresh:
        await registry.refresh()
    offered = {
        (each.name, one.name): one.version for each in registry.catalogs.all().values() for one in each.listing.widgets
    }
    return [
        _described(slot) | {"update": newest if (newest := offered.get((slot.catalog, name))) != slot.version else None}
        for name, slot in registry.slots.items()
    ]


class Named(Arguments):
    name: str


class Choose(Named):
    enabled: bool | None = None
    shown: bool | None = None


@routes.on("PUT", "/widgets/{name}")
async def choose(services: Services, args: Choose) -> Any:
    registry = services.get(WidgetRegistry)
    if args.enabled is not None:
        await asyncio.to_thread(registry.set_enabled, args.name, args.enabled)
        _record(services, "widget_enabled" if args.enabled else "widget_disabled", args.name)
    if args.shown is not None:
        await asyncio.to_thread(registry.set_shown, args.name, args.shown)
        _record(services, "widget_shown" if args.shown else "widget_hidden", args.name)
    return _described(registry.slot(args.name))


class SetOption(Named):
    option: str
    value: Annotated[str, Field(max_length=8000)] = ""


@routes.on("PUT", "/widgets/{name}/options/{option}")
def set_option(services: Services, args: SetOption) -> Any:
    (registry := services.get(WidgetRegistry)).set_option(args.name, args.option, args.value)
    return _described(registry.slot(args.name))


class Install(Named):
    catalog: str | None = None


@routes.on("POST", "/widgets/{name}/install")
async def install(services: Services, args: Install) -> Any:
    registry = services.get(WidgetRegistry)
    try:
        slot = await registry.install(await registry.wanted(args.name, args.catalog))
    except ToolError as error:
        if error.code != "already_installed" or args.catalog not in (None, registry.slot(args.name).catalog):
            raise
        return _described(registry.slot(args.name))
    _record(services, "widget_installed", f"{slot.name} {slot.version}")
    return _described(slot)


class Remove(Named):
    erase: bool = False


@routes.on("DELETE", "/widgets/{name}")
async def remove(services: Services, args: Remove) -> Any:
    await asyncio.to_thread(services.get(WidgetRegistry).remove, args.name, erase=args.erase)
    services.get(Runner).forget_removals(lambda removal: removal.widget == args.name)
    _record(services, "widget_removed", args.name)
    return {"ok": True}


class Click(Named):
    action: str
    arguments: dict[str, Any] = Field(default_factory=dict)


@routes.on("POST", "/widgets/{name}/actions/{action}")
def click(services: Services, args: Click) -> Any:
    slot = services.get(WidgetRegistry).slot(args.name)
    if (action := code_of(slot)._actions.get(args.action)) is None:
        raise NotFound("unknown_action", f"The actions of {slot.name} are: {', '.join(code_of(slot)._actions)}.")
    given = validate(action.arguments, args.arguments, for_person=True)
    return services.get(Runner).perform(slot, args.action, given, None)


@routes.on("POST", "/widgets/{name}/refresh")
async def refresh(services: Services, args: Named) -> Any:
    if "refresh" not in code_of(slot := services.get(WidgetRegistry).slot(args.name))._hooks:
        raise NotFound("unknown_action", f"{slot.title} has nothing to refresh.")
    attempt = services.get(Schedule).refresh(slot, None, now=True)
    if attempt.task:
        await asyncio.wait([attempt.task])
    return {"ok": not attempt.error}


@routes.on("GET", "/widget-catalogs")
async def catalogs(services: Services, args: Listing) -> Any:
    registry = services.get(WidgetRegistry)
    problems = await registry.refresh() if args.refresh else {}
    return [
        {"name": name, "source": each.source, "key": each.key, "widgets": [one.name for one in each.listing.widgets]}
        | {"problem": problems[name].message if name in problems else None}
        for name, each in registry.catalogs.all().items()
    ]


class NewCatalog(Named):
    source: Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]
    key: Annotated[str, Field(max_length=1000)]


@routes.on("PUT", "/widget-catalogs/{name}")
async def add_catalog(services: Services, args: NewCatalog) -> Any:
    registry = services.get(WidgetRegistry)
    catalog = await registry.catalogs.add(args.name, args.source, args.key)
    await asyncio.to_thread(registry.arrange)
    services.events.publish(TOPIC)
    _record(services, "catalog_added", f"{catalog.name}: {catalog.source}")
    return {"name": catalog.name, "widgets": [one.name for one in catalog.listing.widgets]}


@routes.on("DELETE", "/widget-catalogs/{name}")
def remove_catalog(services: Services, args: Named) -> Any:
    (registry := services.get(WidgetRegistry)).catalogs.remove(args.name)
    registry.arrange()
    services.events.publish(TOPIC)
    return {"ok": True}
