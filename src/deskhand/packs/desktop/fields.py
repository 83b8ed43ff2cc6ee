"""Setting fields. Every write is read back."""

import contextlib
import itertools
import math
from decimal import Decimal

from deskhand.base.errors import Conflict, Invalid, Outcome, ToolError, Unavailable
from deskhand.base.text import shorten
from deskhand.host.desktop import ANSWER_SECONDS, TEXT_LIMIT, Element, Unsupported
from deskhand.packs.desktop import paragraphs, sheets
from deskhand.packs.desktop.action_context import ActionContext
from deskhand.packs.desktop.actions import Action
from deskhand.packs.desktop.poller import REACTION_SECONDS
from deskhand.packs.desktop.view import View
from deskhand.targeting import matching, outcomes
from deskhand.targeting.node import CHOICES, FIELDS, TOGGLES, TYPED, Node
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.targeting.target import Target
from deskhand.targeting.words import words

ITEMS = ("option", "tab", "treeitem", "row", "cell")
OPTIONS = (*ITEMS, "menuitem", "menuitemradio", "menuitemcheckbox")
HOLDERS = (*CHOICES, "tablist", "table", "tree")
LISTS = ("listbox", "table", "tree")
TICKS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
VALUE_SHOWN = 200
FOCUS_SECONDS = 0.3


async def type_(context: ActionContext, action: Action) -> ActionOutcome:
    target: Target = action
    if not action.given:  # The field that has the caret, or else the only one.
        writable = [node for node in context.view.in_sight() if node.role in TYPED and "readonly" not in node.states]
        # If all are covered, one is taken so that the refusal says by what.
        open_ones = [node for node in writable if "covered" not in node.states] or writable[:1]
        focused = [node for node in open_ones if "focused" in node.states]
        target = Target(element_id=matching.choose(focused or open_ones, Target()).id)
    clear = action.type == "type" if action.clear is None else action.clear
    return await write(context, await context.take(target, TYPED), action.text or "", clear=clear)


async def write(context: ActionContext, element: Element, text: str, *, clear: bool = True) -> ActionOutcome:
    if "readonly" in element.states and (node := context.view.node(element)):
        raise outcomes.disabled(node, "read-only")
    if element.role == "gridcell":
        return await sheets.write(context, element, text, clear=clear)
    if "paragraph" in element.states and "\n" in text:
        lines = (text if clear else (element.value or "") + text).replace("\r\n", "\n").split("\n")
        return await paragraphs.write(context, element, lines, write)
    if element.role == "slider" or (element.role == "spinbutton" and _is_number(element.value or "0")):
        return await _set_number(context, element, text)
    inside = {one.role for one in element.walk()}
    if element.role == "combobox" and "textbox" not in inside and inside.intersection(OPTIONS):
        return await _select_in(context, element, text)
    shown = (one for one in element.walk() if "hidden" not in one.states)
    element = next((one for one in shown if one.role == "textbox"), element)  # Of a combo box that can be typed in.
    try:
        await context.do((context.access.set_text if clear else context.access.append_text)(context.app, element, text))
    except Unsupported:
        if element.role != "combobox":
            raise
        return await _select_in(context, element, text)
    context.poller.memory.typed[context.app.pid] = element
    if "secure" in element.states or (not clear and len(element.value or "") + len(text) > TEXT_LIMIT):
        await context.poller.look()
        context.note = "A secure field is never read back." if "secure" in element.states else "Too long to read back."
        return ActionOutcome.UNCONFIRMED
    wanted = text if clear else (element.value or "") + text
    if not await context.poller.until(lambda view: _value(view, element) == wanted):
        context.value = shorten(held := _value(context.view, element) or "", VALUE_SHOWN)
        if held == element.value or not _is_set_out(wanted, held):
            raise _not_taken(f"It holds {context.value!r}")
        context.note = "The field set the text out in its own way. Check `value`."
        return ActionOutcome.PAGE_REACTED
    context.poller.memory.typed[context.app.pid] = context.view.again(element) or element
    return ActionOutcome.CONFIRMED


async def focus(context: ActionContext, element: Element) -> None:
    """Text is set without moving the focus. Some fields are filled anew when they get it, so it is set again."""
    typed = context.poller.memory.typed.pop(context.app.pid, None)
    if "focused" in element.states:
        return
    await context.do(context.access.focus(context.app, element))
    if typed and typed.ref == element.ref and element.value is not None:
        context.pointed = True
        await context.poller.until(lambda view: "focused" in (view.again(element) or element).states, FOCUS_SECONDS)
        if (now := context.view.again(element)) and now.value != element.value:
            await write(context, now, element.value)
            context.poller.memory.typed.pop(context.app.pid, None)


def _is_set_out(wanted: str, held: str) -> bool:
    """Whether only spaces, case and added signs differ, as with a telephone number. A lost sign can change a sum."""
    left = iter(held.casefold())
    return "".join(words(held)) == "".join(words(wanted)) and all(
        sign in left for sign in "".join(wanted.casefold().split())
    )


def _is_number(text: str | None) -> bool:
    with contextlib.suppress(ValueError):
        return math.isfinite(float(text or ""))
    return False


async def _set_number(context: ActionContext, element: Element, text: str) -> ActionOutcome:
    def is_set(view: View) -> bool:
        # An app may keep it in single precision. However large it is, one cent off is another number.
        return abs(float(_value(view, element) or "nan") - number) <= min(abs(number) * 1e-6, 1e-3)

    if not _is_number(text):
        raise Invalid("invalid_arguments", f"This {element.role} takes a number, such as 2.5.")
    await context.do(context.access.set_number(context.app, element, number := float(text)))
    if not await context.poller.until(is_set):
        context.value = _value(context.view, element)
        raise _not_taken(f"It holds {context.value}")
    return ActionOutcome.CONFIRMED


async def tick(context: ActionContext, element: Element, on: bool) -> ActionOutcome:
    """A toggle that is gone afterwards, with its menu or dialog, cannot be read back."""

    def is_done(view: View) -> bool:
        return (now := view.again(element)) is None or ("checked" in now.states) == on

    if ("checked" in element.states) == on and "mixed" not in element.states:
        return ActionOutcome.CONFIRMED
    # In a GTK 3 table a box's own action opens its row. Only a few apps, such as zenity, take that for a tick.
    # Qt's Toggle changes the box, and does not tell an app that listens for clicks.
    offered = await context.access.actions(context.app, element)
    silent = "Toggle" in offered and "Press" not in offered
    by_key = element.row is not None or (silent and "SetFocus" in offered)
    if not (by_key and await _space_on(context, element) and await context.poller.until(is_done)):
        await context.press(element)
        if not await context.poller.until(is_done):
            raise _not_taken(f"It is still {'un' * on}checked")
        if silent:
            context.note = "The box changed with no click, which the app may have missed."
            return ActionOutcome.UNCONFIRMED
    return ActionOutcome.CONFIRMED if context.view.again(element) else ActionOutcome.PAGE_REACTED


async def _space_on(context: ActionContext, cell: Element) -> bool:
    """A table's cell gets the focus a little later. Qt's box has it at once, and says so only in an active window."""
    window = context.view.window_of(cell)
    await context.do(context.access.focus(context.app, cell))
    context.pointed = True
    if cell.row is None or await context.poller.until(
        lambda view: "focused" in (view.again(cell) or cell).states, ANSWER_SECONDS
    ):
        with contextlib.suppress(Unavailable):  # There are no keys under Wayland.
            await context.key(window, " ")
            return True
    return False


async def select(context: ActionContext, action: Action) -> ActionOutcome:
    if action.given:
        return await _select_in(context, await context.take(action, HOLDERS), action.option or "")
    option = await context.take(Target(query=action.option, within=action.within, wait_s=action.wait_s), OPTIONS)
    if (holder := holder_of(context.view, option)) is None:
        raise Unsupported("That is not an item of a list. Click it.")
    return await pick(context, holder, option)


async def _select_in(context: ActionContext, holder: Element, wording: str) -> ActionOutcome:
    # Qt gives a combo box's label to the list inside it.
    holder = next((outer for outer in context.view.above(holder) if outer.role == "combobox"), holder)
    target = Target(query=wording)
    options = [node for node in context.view.inside(holder) if node.role in OPTIONS]
    option = _among(options, target) if options else await find_by_opening(context, holder, target)
    if not options and holder.value == option.name:
        await shut(context, holder)
        return ActionOutcome.CONFIRMED
    return await pick(context, holder, context.poller.require_usable(option))


async def find_by_opening(context: ActionContext, holder: Element, target: Target) -> Node:
    """For a list or menu that has its items only while it is open."""

    def new_in(view: View) -> list[Node]:
        return [node for node in view.nodes if node.role in OPTIONS and node.id not in known]

    known = {node.id for node in context.view.nodes}
    await context.press(holder)
    opened = await context.poller.until(new_in, max(target.wait_s, REACTION_SECONDS))
    try:
        return _among(new_in(context.view), target)
    except ToolError:
        if opened:
            await shut(context, holder)
        raise


async def shut(context: ActionContext, holder: Element) -> None:
    """Left open, it would hold the person's keyboard and swallow the next click."""
    with contextlib.suppress(ToolError):
        await context.reaction(context.key(context.view.window_of(context.view.again(holder) or holder), "Escape"))


def _among(options: list[Node], target: Target) -> Node:
    if not matching.rank(options, target):
        error = matching.missing(target)
        error.details["options"] = [shorten(node.name, 80) for node in options if node.name][:30]
        raise error
    return matching.choose(options, target)


def holder_of(view: View, item: Element) -> Element | None:
    holders = [outer for outer in view.above(item) if outer.role in HOLDERS] if item.role in OPTIONS else []
    # To GTK 3, all of a page is inside its tab.
    holders = [outer for outer in holders if (outer.role == "tablist") == (item.role == "tab")]
    return next((outer for outer in holders if outer.role == "combobox"), next(iter(holders), None))


async def pick(context: ActionContext, holder: Element, option: Element) -> ActionOutcome:
    def is_picked(view: View) -> bool:
        if holder.role == "combobox":
            return _value(view, holder) == option.name
        now = view.again(option)
        around = (now, *itertools.takewhile(lambda outer: outer.role not in HOLDERS, view.above(now))) if now else ()
        return any("selected" in one.states for one in around if one.role in ITEMS)

    if is_picked(context.view):
        return ActionOutcome.CONFIRMED
    try:
        await context.do(context.access.choose(context.app, holder, option))
    except Unsupported:
        await (_pick_by_keys(context, holder, option) if holder.role == "combobox" else context.press(option))
    if await context.poller.until(lambda view: is_picked(view) or not view.again(holder)):
        return ActionOutcome.CONFIRMED if is_picked(context.view) else ActionOutcome.PAGE_REACTED
    context.value = _value(context.view, holder)
    raise _not_taken(f"{shorten(option.name, 80)!r} is not selected")


async def pick_alone(context: ActionContext, holder: Element, option: Element) -> ActionOutcome:
    """As a click does. Otherwise a Delete that follows would also take what was selected before."""

    def others(view: View) -> list[Element]:
        if not ((now := view.again(option)) and (whole := view.again(holder))) or whole.role not in LISTS:
            return []
        row = next((outer for outer in view.above(now) if outer.role == "row"), now)
        own = {*row.walk(), *view.above(now)}
        selected = (one for one in whole.walk() if one.role in ITEMS and "selected" in one.states)
        return [one for one in selected if one not in own and (now.row is None or one.row != now.row)]

    outcome = await pick(context, holder, option)
    if not (selected := others(context.view)):
        return outcome
    await context.do(context.access.deselect(context.app, holder, selected))
    if not await context.poller.until(lambda view: not others(view)):
        raise _not_taken("Other items are still selected")
    return await pick(context, holder, option)


async def _pick_by_keys(context: ActionContext, holder: Element, option: Element) -> None:
    """Qt's and GTK 4's drop-down lists take a choice only while they are open, as from a person."""
    if "hidden" in option.states:
        await context.press(holder)
        if not await context.poller.until(lambda view: (now := view.again(option)) and "hidden" not in now.states):
            raise _not_taken("Its list did not open")
    window = context.view.window_of(context.view.again(holder) or option)
    # The keys pass over disabled items, which Qt does not mark. A run that went too far is walked back step by step.
    seen: set[int] = set()
    while (steps := _steps_to(context.view, option)) and steps not in seen:
        for _ in range(1 if seen else abs(steps)):
            await context.key(window, "ArrowDown" if steps > 0 else "ArrowUp")
        seen.add(steps if seen else 0)
        await context.poller.until(lambda view: _steps_to(view, option) == 0)
    if not await context.poller.until(lambda view: _steps_to(view, option) == 0, ANSWER_SECONDS):
        await shut(context, holder)
        raise _not_taken(f"{shorten(option.name, 80)!r} cannot be reached, and may be disabled")
    await context.key(window, "Enter")


def _steps_to(view: View, option: Element) -> int | None:
    """From the highlight of an open list."""
    if (now := view.again(option)) is None:
        return None
    around = next(outer for outer in view.above(now) if outer.role in HOLDERS)
    items = [one for one in around.walk() if one.role in OPTIONS and "disabled" not in one.states]
    return items.index(now) - next((at for at, one in enumerate(items) if "selected" in one.states), 0)


async def fill(context: ActionContext, action: Action) -> ActionOutcome:
    found, filled = [], []
    for label, value in (action.values or {}).items():
        target = Target(query=label, within=action.within, intent=action.intent, wait_s=action.wait_s)
        element = await context.take(target, FIELDS)
        text = f"{Decimal(str(value)).normalize():f}" if isinstance(value, float) else str(value)
        filled += [context.target or ""] * ("secure" in element.states)
        if element.role not in TOGGLES:
            found.append(await (_select_in if element.role == "listbox" else write)(context, element, text))
        elif (on := TICKS.get(text.lower())) is None:
            raise Invalid("invalid_arguments", f"{shorten(label, 80)} is a {element.role}. Give true or false.")
        else:
            found.append(await tick(context, element, on))
    context.target = "\n".join(filled) or None
    return next((outcome for outcome in found if outcome is not ActionOutcome.CONFIRMED), ActionOutcome.CONFIRMED)


def _value(view: View, element: Element) -> str | None:
    return now.value if (now := view.again(element)) else None


def _not_taken(found: str) -> Conflict:
    return Conflict("value_not_set", f"The app did not take it. {found}.", outcome=Outcome.COMPLETED)
