"""The tools about widgets. A widget's own are in `offers`."""

from typing import Annotated

from pydantic import BaseModel, Field

from deskhand.base import paging, words
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent, NeedsConsent
from deskhand.gate.tool import Tool
from deskhand.packs.widgets.pack import pack
from deskhand.packs.widgets.registry import Wanted, WidgetRegistry
from deskhand.packs.widgets.slot import Slot

INSTALL = Effect.CHANGE_OWN_DATA


class Described(BaseModel):
    name: str
    title: str
    summary: str
    state: str
    catalog: str
    tools: list[str] | None = None
    note: str | None = None


class Widgets(Result):
    widgets: list[Described]
    page: paging.Page
    problems: dict[str, str] | None = None


def _described(slot: Slot, available: list[Tool]) -> Described:
    tools = [tool.name for tool in available if tool.pack == slot.name]
    note = slot.refusal().message if slot.installed and not slot.offered else None
    return Described(**slot.described(), tools=tools or None, note=note)


class Page(Arguments):
    limit: Annotated[int, Field(ge=1)] = 100
    cursor: str | None = None


def _page(call: Call, slots: list[Slot], args: Page) -> Widgets:
    available = call.services.catalog.available(call.settings)
    widgets, page = paging.numbered(
        (_described(slot, available) for slot in slots), args.cursor, args.limit, call.max_bytes
    )
    return Widgets(widgets=widgets, page=page)


@pack.tool(effect=Effect.READ, keywords="installed")
async def widgets_list(call: Call, args: Page) -> Widgets:
    """The installed widgets, each with its tools or why it has none."""
    return _page(call, [slot for slot in call.service(WidgetRegistry).slots.values() if slot.installed], args)


class Browse(Page):
    query: Annotated[str, Field(max_length=200)] = ""


@pack.tool(effect=Effect.READ, keywords="browse available store more")
async def widgets_catalog(call: Call, args: Browse) -> Widgets:
    """Every widget that is installed or could be, from Deskhand and from the person's catalogs."""
    registry = call.service(WidgetRegistry)
    problems, terms = await registry.refresh(), set(words.terms(args.query))
    slots = [
        slot
        for slot in registry.slots.values()
        if not terms or terms.intersection(words.terms(f"{slot.name} {slot.title} {slot.summary}"))
    ]
    result = _page(call, slots, args)
    result.problems = {name: error.message for name, error in problems.items()} or None
    return result


class Install(Arguments):
    name: Annotated[str, Field(max_length=100)]
    catalog: str | None = None
    """Needed only when several have it."""


class Installed(Result):
    ok: bool = True
    widget: Described


def _intent(wanted: Wanted) -> Intent:
    slot = wanted.slot
    lines = [f"Install the widget {slot.name} {slot.version}, which loads its code: {slot.title}. {slot.summary}"]
    if wanted.package:
        lines += [f"From the catalog {slot.catalog}, signed with {wanted.key}", f"SHA-256: {wanted.package.sha256}"]
    else:
        lines.append("It ships with Deskhand.")
    access = {
        "visible": "get its actions, unless you hid it",
        "opt_in": "get it once you show it",
        "blocked": "never get it",
    }
    lines.append(f"Agents {access[slot.level]}.")
    why = "Installing a widget loads code into Deskhand, where it can do all that your account can."
    return Intent(INSTALL, "\n".join(lines), must_ask=why)


async def _prepare_install(call: Call, args: Install) -> Intent:
    return _intent(await call.service(WidgetRegistry).wanted(args.name, args.catalog))


@pack.tool(effect=INSTALL, prepare=_prepare_install, keywords="add update upgrade")
async def widgets_install(call: Call, args: Install) -> Installed:
    """Install or update a widget from the catalog. This loads code, so the person is always asked first."""
    registry = call.service(WidgetRegistry)
    if (intent := _intent(wanted := await registry.wanted(args.name, args.catalog))) not in call.cleared:
        raise NeedsConsent(intent)  # The catalog changed while the person was deciding.
    slot = await registry.install(wanted)
    call.services.activity.security("widget_installed", call.client, call.session.id, f"{slot.name} {slot.version}")
    return Installed(widget=_described(slot, call.services.catalog.available(call.settings)))
