"""Looking at one app."""

import asyncio
import dataclasses
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deskhand.base.errors import NotFound
from deskhand.base.text import shorten
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.host.desktop import Wanted, cell_place
from deskhand.packs.desktop import pictures
from deskhand.packs.desktop.desktop import Desktop, InApp, Name, handle_of
from deskhand.packs.desktop.pack import pack
from deskhand.packs.desktop.view import CUT, View
from deskhand.shared import app_rules
from deskhand.targeting import matching, outline
from deskhand.targeting.target import Target, Words

ELSEWHERE = "It seems to have windows on another Space, which cannot be read until the person brings them here."


class Observe(InApp):
    query: Words | None = None
    role: SkipJsonSchema[Words | None] = None
    within: SkipJsonSchema[Words | None] = None
    identifier: SkipJsonSchema[Words | None] = None
    element_id: Name | None = None
    offset: Annotated[int, Field(ge=0)] = 0
    include_screenshot: bool = False
    previous_observation_id: SkipJsonSchema[Name | None] = None
    max_depth: SkipJsonSchema[Annotated[int, Field(ge=0)] | None] = None
    max_children: SkipJsonSchema[Annotated[int, Field(ge=1)] | None] = None

    def ids(self) -> list[str]:
        return [*super().ids(), *filter(None, [self.element_id])]


class Observation(pictures.Pictured):
    app: str
    app_handle: str
    window_handle: str | None = None
    observation_id: str | None = None
    outline: str | None = None
    changes_only: bool | None = None
    text: str | None = None
    truncated: bool | None = None
    next_offset: int | None = None
    note: str | None = None


async def _named_app(call: Call, args: InApp) -> Intent:
    return Intent(Effect.READ, f"Look at {(await call.service(Desktop).find(call, args)).name}")


@pack.tool(
    effect=Effect.READ,
    prepare=_named_app,
    needs=app_rules.switched_off,
    core=True,
    aliases=("mac_observe",),
    keywords="window app accessibility ui read controls menu gui",
)
async def desktop_observe(call: Call, args: Observe) -> Observation:
    """Outline an app's windows. `query` finds controls, also in closed menus; `element_id` gives one's whole text."""
    desktop = call.service(Desktop)
    app, name = (
        await desktop.find(call, args),
        args.query or desktop.memory(call.session).name_of(args.element_id or ""),
    )
    cells = {name} if cell_place(name) else set()
    view = await View.of(call, app, args, Wanted(True, cells, every_menu=bool(name or args.role) and not cells))
    if not view.windows:
        raise NotFound("no_window", f"{view.app.name} is running, and has no window open.")
    result, memory = Observation(app=view.app.name, app_handle=handle_of(view.app)), desktop.memory(call.session)
    if len(windows := [window for window in view.windows if window.role != "menubar"]) == 1:
        result.window_handle = memory.id_of(view.app, windows[0])
    if args.element_id:
        node = view.best(Target(element_id=args.element_id)).node
        lines = outline.lines([node, *(inner for inner in view.inside(view.element(node)) if inner.name)])
        if node.value:
            rest = node.value[args.offset :]
            result.outline, result.text = (
                outline.line(dataclasses.replace(node, value=None)),
                rest[: call.max_bytes // 6],
            )
            if len(result.text) < len(rest):
                result.truncated, result.next_offset = True, args.offset + len(result.text)
    elif args.query or args.role or args.identifier:
        target = Target(query=args.query, role=args.role, within=args.within)
        nodes = [node for node in view.nodes if args.identifier in (None, view.element(node).identifier)]
        if not (matches := matching.rank(nodes, target)):
            raise matching.missing(target, view.nodes)
        lines = [outline.line(match.node) + _place(match.node.context) for match in matches]
    else:
        result.observation_id = memory.keep(
            lines := view.lines(left_out := view.beyond(args.max_depth, args.max_children))
        )
        result.truncated = bool(left_out) or None
        if (before := memory.outline(args.previous_observation_id or "")) is not None:
            lines, result.changes_only = outline.changes(before, lines), True
    if result.outline is None:
        result.outline, result.next_offset = outline.page(lines, args.offset, min(outline.MAX_BYTES, call.max_bytes))
        result.truncated = bool(result.next_offset) or view.cut or result.truncated
    narrowed = args.window_handle or args.window_index
    away = 0 if narrowed else await asyncio.to_thread(desktop.screen.elsewhere, app, windows)
    result.note = " ".join([CUT] * view.cut + [ELSEWHERE] * bool(away)) or None
    if args.include_screenshot:
        await pictures.add_window(call, view, result)
    return result


def _place(context: tuple[str, ...]) -> str:
    return f" in {shorten(' > '.join(reversed(context[:3])), 120)}" if context else ""
