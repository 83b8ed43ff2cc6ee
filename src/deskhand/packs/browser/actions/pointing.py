"""Actions of the pointer and of single keys."""

import contextlib
import re
import time
from typing import Any

from deskhand.base.errors import Conflict, Invalid, Refused, Retry
from deskhand.base.settings import Profile
from deskhand.outbound.concealing import REFERENCE
from deskhand.packs.browser.actions.arguments import Place
from deskhand.packs.browser.actions.keys import Key
from deskhand.packs.browser.actions.reactions import Reaction, Report, Step, await_answers, finish, send_input
from deskhand.packs.browser.driver import TOP, Answer, DialogOpen, Spot
from deskhand.packs.browser.reading import finding, frames
from deskhand.packs.browser.tab import Element
from deskhand.targeting.node import TOGGLES
from deskhand.targeting.outcomes import ActionOutcome, Blocked
from deskhand.targeting.outline import line

# An overlay may be fading, or a button about to be enabled. Past this, it is reported.
CLEARING_SECONDS = 0.6
PRESS_ATTEMPTS = 4
RAW_KEYED_LENGTH = 200


async def when_ready(step: Step, element: Element, name: str, **request: Any) -> Answer:
    """Ask something that needs the element to be usable, allowing it a moment to become so."""
    stated = "wait_s" in step.action.model_fields_set
    deadline = time.monotonic() + (step.action.wait_s if stated else CLEARING_SECONDS)
    while True:
        try:
            return await step.visit.about(element, name, **request)
        except Blocked:
            if time.monotonic() >= deadline:
                raise
        await finding.pause(step.visit, deadline)


async def aim(step: Step, element: Element, *, even_disabled: bool = False) -> Spot:
    return await frames.spot_of(step.visit, element, await when_ready(step, element, "aim", evenDisabled=even_disabled))


async def _pointed(step: Step) -> tuple[Element, Spot | None]:
    if step.action.given or not step.action.point:
        step.element, spot = await finding.resolve(step.visit, step.action), None
    else:
        step.element, spot = await frames.locate(step.visit, step.action.point)
    return step.element, spot


async def press_on(
    step: Step,
    element: Element,
    *,
    at: Spot | None = None,
    aimed: Spot | None = None,
    count: int = 1,
    right: bool = False,
    patient: bool = True,
) -> Reaction:
    """`at` is a point that the agent chose, and `aimed` one that was just found to reach the element."""
    page, touched = step.visit.page, step.touched
    if "in_canvas" in element.node.states:

        async def activate() -> None:
            await step.visit.about(element, "activate")

        return await send_input(step, element, activate, doing="click", counted=patient, patient=patient)
    for _ in range(PRESS_ATTEMPTS):
        spot, aimed = at or aimed or await aim(step, element), None
        if patient:  # What hovering changes must be over before the watching begins.
            await page.move(spot)

        async def give(spot: Spot = spot) -> None:
            await page.click(spot, count, right=right)

        counted = patient and (count, right, at and at.outside)
        reaction = await send_input(
            step, element, give, doing="click", spot=spot, press=not at, counted=counted, patient=patient
        )
        if not reaction.missed:
            return reaction
        step.touched = touched
        await finding.pause(step.visit, time.monotonic() + 0.1)
    raise Blocked("element_moving", "The element moved from under the pointer each time, so it was not clicked.")


async def click(step: Step) -> Report:
    visit, kind = step.visit, step.action.type
    element, spot = await _pointed(step)
    role = element.node.role
    before = await visit.about(element, "stateOf") if role in {*TOGGLES, "combobox", "listbox", "option"} else {}
    if before.get("kind") == "select" and role == "option":
        step.touched, chosen = True, (await visit.about(element, "choose"))["text"]
        now = await state_after(step, element)
        if now and now["value"] != chosen:
            return step.report(ActionOutcome.UNCONFIRMED, note=f"The list holds {now['value']!r}.")
        return step.report(ActionOutcome.CONFIRMED if now else ActionOutcome.PAGE_REACTED, value=chosen)
    if before.get("kind") == "select" and role == "combobox":  # Its list is a window of the system's.
        return step.report(ActionOutcome.UNCONFIRMED, note="A native list is not opened. Use select, with an option.")
    began = time.monotonic()
    reaction = await press_on(
        step, element, at=spot, count=2 if kind == "double_click" else 1, right=kind == "right_click"
    )
    if visit.page.chooser:
        return step.report(reaction.outcome, note="It asks for a file. Use upload, with this target and a path.")
    if toggles := role in TOGGLES and kind == "click":
        await await_answers(visit, began)
    if toggles and (now := await state_after(step, element)):
        if now["checked"] != before.get("checked") or (now["checked"] and "radio" in role):
            return step.report(ActionOutcome.CONFIRMED, value="checked" if now["checked"] else "unchecked")
        return step.report(ActionOutcome.UNCONFIRMED, note=f"It is still {'' if now['checked'] else 'un'}checked.")
    return step.report(reaction.outcome, note=reaction.note)


async def state_after(step: Step, element: Element) -> Answer | None:
    """None if the element, or the page, is no longer there to ask."""
    try:
        state = None if step.visit.page.closed else await step.visit.about(element, "stateOf")
    except Conflict:
        return None
    return None if not state or state.get("gone") else state


async def hover(step: Step) -> Report:
    element, at = await _pointed(step)
    spot = at or await aim(step, element, even_disabled=True)
    await send_input(step, element, lambda: step.visit.page.move(spot), doing="point", spot=spot, patient=False)
    state = await state_after(step, element)
    return step.report(ActionOutcome.CONFIRMED if state and state["hovered"] else ActionOutcome.UNCONFIRMED)


async def drag(step: Step) -> Report:
    visit, action = step.visit, step.action
    element, start = await _pointed(step)
    place = Place(query=action.to_query, element_id=action.to_element_id, selector=action.to_selector)
    if destination := await finding.resolve(visit, place) if place.given else None:
        await aim(step, destination, even_disabled=True)
    start = start or await aim(step, element)
    if destination:
        if not (point := (await visit.about(destination, "inReach")).get("point")):
            message = f"{line(destination.node)} is out of view while the target is in view. Drag it in stages."
            raise Invalid("outside_viewport", message)
        to = await frames.outward(visit, destination.frame, (point["x"], point["y"]), reach=False)
    else:
        to = start.outside[0] + action.dx, start.outside[1] + action.dy
    _, end = await frames.locate(visit, to)
    await visit.page.move(start)
    reaction = await send_input(step, element, lambda: visit.page.drag(start, end), doing="point", spot=end, counted=to)
    return step.report(reaction.outcome, note=reaction.note)


async def scroll(step: Step) -> Report:
    visit, action = step.visit, step.action
    await visit.announce("scroll")
    if action.given:
        step.element = await finding.resolve(visit, action)
        answer = await visit.about(step.element, "scroll", dx=action.dx, dy=action.dy)
    else:
        frame = await frames.start(visit, action.frame)
        answer = await visit.ask(
            frame, "scroll", dx=action.dx, dy=action.dy, pages=0 if action.dx or action.dy else 0.8
        )
    if not answer["moved"]:
        return step.report(ActionOutcome.UNCONFIRMED, value=answer["position"], note="It scrolls no further.")
    return step.report(ActionOutcome.CONFIRMED, value=answer.get("position"))


async def key(step: Step) -> Report:
    visit, stroke = step.visit, step.action.keystroke
    if stroke.uses_clipboard and visit.call.settings.profile is not Profile.TRUSTED:
        message = "The clipboard is the person's, and only the trusted profile uses it. Use type or extract."
        raise Refused("profile_denied", message, retry=Retry.NEVER_RETRY)
    if step.action.given:
        step.element = element = await finding.resolve(visit, step.action)
        if "editor" not in element.node.states and not element.multiline:  # Its input may lie behind what it draws.
            await when_ready(step, element, "aim")
        await visit.about(element, "focus")
    else:
        element, _ = await frames.locate(visit)
    if step.action.text is not None:
        return await type_raw(step, element, step.action.text)
    counted = None if stroke.only_moves else stroke
    reaction = await send_input(
        step,
        element,
        lambda: visit.page.press(element.frame, [stroke]),
        doing="type",
        counted=counted,
        patient=stroke.name != "Tab",
    )
    if (
        not reaction.reacted
        and stroke.name == "Tab"
        and (now := (await frames.locate(visit))[0]).node.id != element.node.id
    ):
        return step.report(ActionOutcome.UNCONFIRMED, note=f"The focus is on {now.node.id} {now.node.role}.")
    return step.report(reaction.outcome, note=reaction.note)


async def type_raw(step: Step, element: Element, text: str) -> Report:
    """Keys for whatever has the focus. Nothing is read back."""
    page = step.visit.page
    if REFERENCE.search(text):
        raise Invalid("secret_not_here", "A saved secret goes in a field. Use type or fill.")
    if any(state.startswith("password") for state in element.node.states):
        step.element = element
        step.secret_fields.add(element.node.id)
        step.visit.tab.typed_secrets.extend([text.strip()] if len(text.strip()) > 3 else ())

    async def give() -> None:
        for part in filter(None, re.split(r"(\r\n|[\r\n\t])", text)):
            if part[0] in "\r\n\t":
                await page.press(element.frame, [Key("Tab" if part == "\t" else "Enter")])
            elif len(part) <= RAW_KEYED_LENGTH and part.isprintable():
                await page.press(element.frame, list(map(Key, part)))
            else:
                await page.insert(element.frame, part)
        if step.action.key:
            await page.press(element.frame, [step.action.keystroke])

    reaction = await send_input(step, element, give, doing="type")
    return step.report(reaction.outcome, note=reaction.note)


async def dialog(step: Step) -> Report:
    page, action = step.visit.page, step.action
    if not await page.until(lambda: page.dialog, action.wait_s):
        raise Invalid("no_dialog", "No dialog is open.", retry=Retry.OBSERVE_AGAIN)
    assert page.dialog
    step.touched, asked = True, page.dialog["message"]
    await page.answer_dialog(action.decision == "accept", action.prompt_text)
    with contextlib.suppress(DialogOpen):  # The answer may lead to another.
        await step.visit.look(TOP, "verdict", ms=0)
    await finish(step, [TOP])
    return step.report(ActionOutcome.CONFIRMED, value=asked)
