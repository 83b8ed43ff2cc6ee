"""Giving one field a value, whatever its kind, and reading it back."""

import contextlib
import math
import time

from deskhand.base.errors import Conflict, Invalid
from deskhand.outbound.concealing import REFERENCE
from deskhand.packs.browser.actions import dates, lists
from deskhand.packs.browser.actions.keys import Key
from deskhand.packs.browser.actions.pointing import press_on, state_after, type_raw
from deskhand.packs.browser.actions.reactions import Step, await_answers
from deskhand.packs.browser.actions.texts import Kept, begin, enter, enter_secret, not_kept, read_back
from deskhand.packs.browser.driver import TOP, Answer, DialogOpen, Spot
from deskhand.packs.browser.reading import finding, frames
from deskhand.packs.browser.tab import Element
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.targeting.outline import line

Value = bool | str | int | float | list[str]
SLIDER_STEPS = 300
# A slider's changes come in bursts, so pages pass them on only after a pause.
SLIDER_QUIET_MS = 300
YES, NO = ("true", "yes", "on", "checked", "1"), ("false", "no", "off", "unchecked", "0", "")


async def put(
    step: Step, element: Element, value: Value, *, clear: bool = True, keyed: bool = False, later: bool = False
) -> Kept:
    """Give any kind of field a value. With `later`, reading text back is left to the caller."""
    visit = step.visit
    ready = await begin(step, element, clear=clear)
    if element.frame is not TOP and "x" in ready:
        await frames.spot_of(visit, element, ready)
    try:
        return await _put(step, element, value, ready, clear=clear, keyed=keyed, later=later)
    except DialogOpen:  # The page asks about the change.
        step.touched = True
        return Kept(
            ActionOutcome.PAGE_REACTED, note="A dialog broke in. Once it is answered, see what the field holds."
        )


async def _put(
    step: Step, element: Element, value: Value, ready: Answer, *, clear: bool, keyed: bool, later: bool
) -> Kept:
    visit, kind, text = step.visit, ready["kind"], value if isinstance(value, str) else str(value)
    if REFERENCE.search(text):
        text = await enter_secret(step, element, text, ready)
        return (
            Kept(ActionOutcome.UNCONFIRMED, text=text)
            if later
            else await read_back(step, element, text, clear=clear, leave=False)
        )
    if kind == "parts":
        return await dates.put(step, element, text)
    if kind == "terminal":
        return Kept((await type_raw(step, element, text)).outcome, note="A terminal is not read back.")
    if kind == "toggle":
        return await _toggle(step, element, text, ready["checked"], await frames.spot_of(visit, element, ready))
    options = value if isinstance(value, list) else [text]
    if kind == "select":
        return await lists.choose(step, element, options)
    if (kind == "menu" and not isinstance(value, bool)) or (ready.get("listed") and isinstance(value, list)):
        return await lists.pick(step, element, options)
    if isinstance(value, bool | list) or kind in ("file", "other"):
        advice = "Use upload." if kind == "file" else "Only a box takes true or false, and only a list several values."
        raise Invalid(
            "not_editable", f"{line(element.node)} takes no such value. {'' if kind == 'other' else advice}".strip()
        )
    if kind == "slider":
        return await _slide(step, element, text)
    if ready.get("steps"):
        return await _slide_hidden(step, element, text, ready["steps"])
    if kind == "picked":
        text = (await visit.about(element, "setPicked", text=text))["text"]
        step.touched = True
    else:
        if not ready["multiline"] and "\n" in text.rstrip("\r\n"):
            raise Invalid("invalid_value", f"{line(element.node)} takes one line. To press Enter, use a key action.")
        text = text if ready["multiline"] else text.rstrip("\r\n")
        await enter(step, element, text, ready, clear=clear, keyed=keyed)
    if ready.get("listed") and text and not keyed:
        # Some take any text, and some only an option. Those show it by dropping the text when they are left.
        try:
            return await read_back(step, element, text, clear=clear, leave=True)
        except Conflict:
            return await lists.pick(step, element, options)
    if later and not ready.get("editor"):
        return Kept(ActionOutcome.UNCONFIRMED, text=text)
    kept = await read_back(step, element, text, clear=clear, leave="briefly" if keyed else True)
    if text != value and str(value).endswith("\n"):
        kept.note = "Enter was not pressed. Use a key action."
    elif ready.get("listed") and text:
        kept.note = "No option was chosen. If the field needs one, use select."
    return kept


async def still_kept(step: Step, element: Element, kept: Kept) -> Kept:
    """Read a field back once the others are filled, since any of them, or a framework, may reset it."""
    if kept.text is not None:
        return await read_back(step, element, kept.text, clear=step.action.clear, leave=True)
    if kept.state and (now := await state_after(step, element)) and now[kept.state[0]] != kept.state[1]:
        ticked = "checked" if now["checked"] else "unchecked"
        raise not_kept(element, ticked if kept.state[0] == "checked" else now["value"])
    return kept


async def _toggle(step: Step, element: Element, text: str, checked: bool, spot: Spot) -> Kept:
    if text.lower() not in (*YES, *NO):
        raise Invalid("invalid_value", f"{line(element.node)} takes true or false.")
    wanted = text.lower() in YES
    if wanted != checked:
        if "radio" in element.node.role and not wanted:
            raise Invalid("invalid_value", f"{line(element.node)} is cleared by choosing another.")
        began = time.monotonic()
        await press_on(step, element, aimed=spot, patient=False)
        await await_answers(step.visit, began)
        deadline = time.monotonic() + 0.5
        while (now := await state_after(step, element)) and now["checked"] != wanted:
            if time.monotonic() >= deadline:
                raise not_kept(element, "checked" if now["checked"] else "unchecked")
            await finding.pause(step.visit, deadline)
        if not now:
            return Kept(ActionOutcome.PAGE_REACTED)
    return Kept(ActionOutcome.CONFIRMED, state=("checked", wanted))


async def _slide_hidden(step: Step, element: Element, text: str, stride: float) -> Kept:
    """A slider that the page draws over a hidden one takes a value for final only when a key or the pointer lets go."""
    visit, now = step.visit, await state_after(step, element)
    with contextlib.suppress(ValueError):
        if now and abs(distance := float(text) - now["number"]) > stride:
            await visit.about(element, "setPicked", text=f"{float(text) - math.copysign(stride, distance):.12g}")
    kept = await _slide(step, element, text)
    await visit.look(element.frame, "blur")
    await visit.look(element.frame, "settled", quiet=SLIDER_QUIET_MS, ms=2 * SLIDER_QUIET_MS)
    return kept


async def _slide(step: Step, element: Element, text: str) -> Kept:
    try:
        wanted = float(text)
    except ValueError:
        raise Invalid("invalid_value", f"{line(element.node)} takes a number.") from None
    await step.visit.about(element, "focus")
    seen: list[float] = []
    while (now := await state_after(step, element)) and now["number"] != wanted:
        if now["number"] is None or now["number"] in seen or len(seen) > SLIDER_STEPS:
            raise not_kept(element, now["value"])
        seen.append(now["number"])
        step.touched = True
        await step.visit.page.press(element.frame, [Key("ArrowRight" if now["number"] < wanted else "ArrowLeft")])
    return Kept(ActionOutcome.CONFIRMED if now else ActionOutcome.PAGE_REACTED)
