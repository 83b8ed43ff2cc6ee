"""What each type of action does, and how its effect is read back."""

from collections.abc import Awaitable, Callable

from deskhand.base.errors import Invalid, NotFound, ToolError
from deskhand.base.text import shorten
from deskhand.host.desktop import Element, Point, Unsupported
from deskhand.packs.desktop import fields, sheets
from deskhand.packs.desktop.action_context import ActionContext
from deskhand.packs.desktop.actions import Action, Place, is_id
from deskhand.packs.desktop.pictures import only_window
from deskhand.packs.desktop.view import View
from deskhand.targeting import matching
from deskhand.targeting.node import CONTROLS, TEXT, TOGGLES, roles_called
from deskhand.targeting.outcomes import ActionOutcome, Blocked
from deskhand.targeting.target import Target

ITEMS_SHOWN = 30
WAIT_SECONDS = 10
MENU_ITEMS = roles_called("menuitem")


async def click(context: ActionContext, action: Action) -> ActionOutcome:
    clicks, right = 2 if action.type == "double_click" else action.click_count, action.button == "right"
    if action.x is not None and action.y is not None and not action.given:
        point = await context.inside(window := only_window(context.view), (action.x, action.y))
        return await context.reaction(context.point(window, [point], right=right, clicks=clicks))
    element = await context.take(action)
    around = (element, *context.view.above(element))
    outer = next((one for one in around if one.role in (*CONTROLS, *fields.ITEMS)), element)
    # To GTK 3, all of a page is inside its tab. Only the tab's label stands for it.
    if outer.role != "tab" or (element.role == TEXT and element.name in outer.name):
        element = outer
    if clicks == 1 and not right:
        return await _press(context, element)
    wanted = ("AXShowMenu",) if right else ("activate", "AXOpen") * (element.role in fields.ITEMS)
    if name := next((name for name in await context.access.actions(context.app, element) if name in wanted), None):
        return await context.reaction(context.access.perform(context.app, element, name))
    window, point = context.view.window_of(element), await context.centre(element)
    return await context.reaction(context.point(window, [point], right=right, clicks=clicks))


async def _press(context: ActionContext, element: Element) -> ActionOutcome:
    if element.role in TOGGLES:
        return await fields.tick(context, element, "radio" in element.role or "checked" not in element.states)
    if holder := fields.holder_of(context.view, element):
        return await fields.pick_alone(context, holder, element)
    if "unread" in element.states:
        context.poller.wanted.menus.add(element.ref)
        element = (await context.poller.look()).again(element) or element
    items = [node.name for node in context.view.inside(element) if node.role in fields.OPTIONS and node.name]
    if items and element.role in ("menuitem", "combobox"):
        # An open menu would take the keyboard from the person.
        context.note = f"It was left closed. Its items can be clicked as they are: {', '.join(items[:ITEMS_SHOWN])}."
        return ActionOutcome.UNCONFIRMED
    if element.role == "gridcell":
        return ActionOutcome.CONFIRMED if await sheets.move_to(context, element) else ActionOutcome.UNCONFIRMED
    if element.role in ("textbox", "searchbox", "spinbutton"):
        await context.do(context.access.focus(context.app, element))
        await context.poller.look()
        return ActionOutcome.UNCONFIRMED
    return await context.reaction(context.press(element), element)


async def drag(context: ActionContext, action: Action) -> ActionOutcome:
    async def place(given: Target | Place | str) -> tuple[Element, Point]:
        if isinstance(given, Place):
            return (window := only_window(context.view)), await context.inside(window, (given.x, given.y))
        if isinstance(given, str):
            given = Target(element_id=given) if is_id(given) else Target(query=given)
        element = await context.take(given)
        return context.view.window_of(element), await context.centre(element)

    point = Place(x=action.x, y=action.y) if action.x is not None and action.y is not None else None
    window, start = await place(action.start or point or action)
    if end := action.to or action.to_element_id or action.to_query:
        other, finish = await place(end)
        if other.ref != window.ref:
            raise Unsupported("A drag must begin and end in one window.")
    else:
        finish = await context.inside(window, (start[0] + action.dx, start[1] + action.dy))
    return await context.reaction(context.point(window, [start, finish]))


async def key(context: ActionContext, action: Action) -> ActionOutcome:
    if action.given:
        window = context.view.window_of(element := await context.take(action))
        if element is not window:
            await fields.focus(context, element)
    else:
        window, typed = only_window(context.view), context.poller.memory.typed.get(context.app.pid)
        field = typed and context.view.again(typed)
        # A shortcut is for the window, wherever its focus is.
        if field and context.view.window_of(field) is window and not context.view.modal and not action.is_shortcut:
            await fields.focus(context, field)

    async def strike() -> None:
        for character in (action.text or "").replace("\r\n", "\n"):
            await context.key(window, {"\n": "Enter", "\t": "Tab"}.get(character, character))
        if action.key:
            await context.key(window, *action.chord())

    return await context.reaction(strike())


async def menu(context: ActionContext, action: Action) -> ActionOutcome:
    """`name` is a path, such as File > Save. With a target it is one of that element's own actions."""
    if action.given:
        return await accessibility_action(context, action)
    first, *rest = (Target(query=name.strip(), wait_s=action.wait_s) for name in (action.name or "").split(">"))
    first, last = first.model_copy(update={"within": action.within}), context.poller.last_window
    if last and not action.within and (window := context.view.node(last)):
        own = first.model_copy(update={"within_element_id": window.id})
        first = own if any(match.sure for match in matching.rank(context.view.nodes, own, MENU_ITEMS)) else first
    path = [await context.take(first, MENU_ITEMS)]
    # An app whose menus are read on request brings their states up to date only as they open.
    is_stale = "unread" in path[0].states or path[0].ref in context.poller.wanted.menus
    try:
        for target in rest:
            path.append(await _item_under(context, path[-1], target))
        if not (is_stale and path[-1].role in TOGGLES):
            return await _press(context, path[-1])
    except Blocked as blocked:
        if not (is_stale and rest and blocked.code == "element_disabled"):
            raise
    item = path[0]
    try:
        for target in rest:
            await context.reaction(context.press(item))
            item = await _item_under(context, context.view.again(item) or item, target)
        return await context.reaction(context.press(item))
    finally:
        for _ in rest:
            if "selected" in ((await context.poller.look()).again(path[0]) or path[0]).states:
                await fields.shut(context, path[0])


async def _item_under(context: ActionContext, above: Element, target: Target) -> Element:
    """A menu's own item beats its twin in a submenu."""
    if "unread" in above.states:
        context.poller.wanted.menus.add(above.ref)
        above = (await context.poller.look()).again(above) or above
    if inside := [node for node in context.view.inside(above) if node.role in MENU_ITEMS]:
        ids = {node.id for node in inside}
        own = matching.rank([node for node in inside if ids.isdisjoint(node.ancestors)], target)
        if len(sure := [match.node for match in own if match.sure]) == 1:
            return await context.take(Target(element_id=sure[0].id, wait_s=target.wait_s))
        outer = context.view.node(above)
        return await context.take(target.model_copy(update={"within_element_id": outer and outer.id}), MENU_ITEMS)
    in_bar = next(context.view.above(above)).role == "menubar"
    if not (in_bar or "haspopup" in above.states or any(child.role == "menu" for child in above.children)):
        if context.acted:  # The menus on the way were opened.
            await fields.shut(context, above)
        raise NotFound("target_not_found", f"{shorten(above.name, 80)!r} opens no menu. End the path there.")
    return await context.take(Target(element_id=(await fields.find_by_opening(context, above, target)).id))


async def accessibility_action(context: ActionContext, action: Action) -> ActionOutcome:
    element = await context.take(action)
    offered, asked = await context.access.actions(context.app, element), (action.name or "").lower()
    if name := next((name for name in offered if asked in (name.lower(), name.lower().removeprefix("ax"))), None):
        return await context.reaction(context.access.perform(context.app, element, name))
    if asked in ("axpress", "press", "click"):
        return await _press(context, element)
    raise Unsupported(f"Give one of its actions as `name`: {', '.join(offered) or 'it has none'}.")


async def scroll(context: ActionContext, action: Action) -> ActionOutcome:
    by_distance = ("right" if action.dx > 0 else "left") if action.dx else "up" if action.dy < 0 else "down"
    direction = action.direction or by_distance
    sideways = direction in ("left", "right")
    start = await context.take(action) if action.given else only_window(context.view)
    bars: list[Element] = []
    for place in (start, *context.view.above(start)):
        found = (one for one in place.walk() if one.role == "scrollbar" and "hidden" not in one.states)
        if bars := [bar for bar in found if ("horizontal" in bar.states) == sideways]:
            break
    if not bars:
        raise NotFound("target_not_found", f"No scroll bar there goes {direction}. Try a key, such as PageDown.")
    if len(bars) > 1:
        raise Invalid("ambiguous_target", f"{len(bars)} areas scroll. Give a target that is inside one.")
    await context.do(
        context.access.scroll(context.app, bars[0], action.pages * (1 if direction in ("down", "right") else -1))
    )
    if await context.poller.until(lambda view: (now := view.again(bars[0])) and now.value != bars[0].value):
        return ActionOutcome.CONFIRMED
    context.note = "It did not move. It may be at the end."
    return ActionOutcome.UNCONFIRMED


async def wait(context: ActionContext, action: Action) -> ActionOutcome:
    def there(view: View) -> bool:
        if action.text or not action.given:
            return view.shows(action.text or "")
        return bool(matching.rank(view.in_sight(), action))

    def done(view: View) -> bool:
        return there(view) != (action.awaited == "element_removed")

    seconds = WAIT_SECONDS if action.timeout_s is None else action.timeout_s
    if not await context.poller.until(done, seconds):
        raise ToolError("wait_timeout", f"It did not happen in {seconds:g} s. Observe to see how things stand.")
    return ActionOutcome.CONFIRMED


GESTURES: dict[str, Callable[[ActionContext, Action], Awaitable[ActionOutcome]]] = {
    "click": click,
    "double_click": click,
    "type": fields.type_,
    "paste": fields.type_,
    "fill": fields.fill,
    "select": fields.select,
    **{gesture.__name__: gesture for gesture in (drag, key, menu, accessibility_action, scroll, wait)},
}
