"""Choosing in a list: the browser's own, or one that the page draws."""

import contextlib
import time

from deskhand.base.errors import Invalid, NotFound
from deskhand.base.text import compact, shorten
from deskhand.packs.browser.actions import texts
from deskhand.packs.browser.actions.arguments import Place
from deskhand.packs.browser.actions.keys import Key
from deskhand.packs.browser.actions.pointing import press_on, state_after
from deskhand.packs.browser.actions.reactions import Step, await_answers
from deskhand.packs.browser.actions.texts import Kept
from deskhand.packs.browser.driver import Navigated
from deskhand.packs.browser.reading import finding, frames
from deskhand.packs.browser.tab import Element
from deskhand.targeting.node import TYPED, Node
from deskhand.targeting.outcomes import ActionOutcome, Blocked
from deskhand.targeting.words import holds, words

OPTIONS = frozenset({"option", "menuitem", "menuitemradio", "menuitemcheckbox", "treeitem"})
OPENING_SECONDS, CLOSING_MS = 0.3, 250
PAGES, OPTIONS_NAMED = 60, 30


def no_option(wanted: str, offered: list[str]) -> Invalid:
    named = compact([shorten(one, 60) for one in offered[:OPTIONS_NAMED]])
    return Invalid("option_not_found", f"No option is {compact(wanted)}." + (f" It shows {named}." if offered else ""))


async def choose(step: Step, element: Element, wanted: list[str]) -> Kept:
    """In a native list. An option is awaited as a target is, since one list is often filled in answer to another."""
    deadline = time.monotonic() + step.action.wait_s
    while True:
        try:
            chosen = await step.visit.about(element, "choose", wanted=wanted)
            break
        except Invalid as problem:
            if problem.code != "option_not_found" or time.monotonic() >= deadline:
                raise
        await finding.pause(step.visit, deadline)
    step.touched = True
    if not (now := await state_after(step, element)):
        return Kept(ActionOutcome.PAGE_REACTED)
    if now["value"] != chosen["text"]:
        raise texts.not_kept(element, now["value"])
    return Kept(ActionOutcome.CONFIRMED, now["value"], state=("value", now["value"]))


async def pick(step: Step, element: Element, options: list[str]) -> Kept:
    """In a list that the page draws itself: open it, or type into it, and click each option."""
    before = await finding.gather(step.visit, Place(), None, queries=options, thorough=True)
    picked = [await _pick(step, element, option, before) for option in options]
    # A list whose field does not show the choice yet may have a button that applies it.
    state = await state_after(step, element)
    if (state and not state["awaitsButton"]) or (
        picked and picked[-1].value and await _shows(step, element, picked[-1].value)
    ):
        began = time.monotonic()
        await _close(step, element)
        await await_answers(step.visit, began)  # Some apply the choice as they close.
    return Kept(texts.weakest(picked), ", ".join(one.value for one in picked if one.value) or None)


async def _pick(step: Step, element: Element, option: str, before: list[Node]) -> Kept:
    visit = step.visit
    if not (state := await state_after(step, element)):
        raise visit.tab.elements.stale(element)
    had = await _shows(step, element, option)
    if state["kind"] == "text":
        ready = await texts.begin(step, element, clear=True)
        await texts.enter(step, element, option, ready, clear=True, keyed=True)
        await _opens(step, element)
    elif not (state["expanded"] or state["listShown"]) and element.node.role != "listbox":
        await press_on(step, element, patient=False)
        if not await _opens(step, element):  # A click on a speck that takes the keyboard may reach only its label.
            await visit.about(element, "focus")
            await visit.page.press(element.frame, [Key("ArrowDown")])
    if state["suggests"]:  # The browser draws a datalist, and any text will do.
        return await texts.read_back(step, element, option, clear=True, leave=True)
    choice, seen = await _find(step, element, option, before)
    # What has been chosen is left out of some lists, and in others a second click takes it away.
    if had and await _shows(step, element, option, choice):
        return Kept(ActionOutcome.CONFIRMED, option)
    if not choice:
        await _close(step, element)
        raise no_option(option, seen)
    name, chosen = choice.node.name, await state_after(step, choice)
    if chosen and (chosen["checked"] or (chosen["selected"] and chosen["several"])):
        return Kept(ActionOutcome.CONFIRMED, name)
    reaction = await press_on(step, choice)
    now, chosen = await state_after(step, element), await state_after(step, choice)
    # A text field holds the option's words because they were typed, so there the click must be seen to tell.
    changed = now and (reaction.reacted if state["kind"] == "text" else now["value"] != state["value"])
    if (
        (now and changed and holds(words(now["value"]), words(name)))
        or (chosen and reaction.reacted and (chosen["selected"] or chosen["checked"]))
        or ((reaction.reacted or state["kind"] != "text") and await _shows(step, element, name, choice))
    ):
        return Kept(ActionOutcome.CONFIRMED, name)
    return Kept(reaction.outcome)


async def _shows(step: Step, element: Element, name: str, choice: Element | None = None) -> bool:
    if not await state_after(step, element):
        return False
    skipped = choice.number if choice and choice.document == element.document else None
    return bool((await step.visit.about(element, "showsChoice", text=name, skipped=skipped))["shown"])


async def _opens(step: Step, element: Element) -> bool:
    """False if it still says that it is closed after a moment."""
    deadline = time.monotonic() + OPENING_SECONDS
    while (now := await state_after(step, element)) and now["expanded"] is False and not now["listShown"]:
        if time.monotonic() >= deadline:
            return False
        await finding.pause(step.visit, deadline)
    return True


async def _outside(step: Step, element: Element, nodes: list[Node]) -> set[str]:
    """The ids of those that are not in the field's list."""
    near = [one for node in nodes if (one := step.visit.tab.elements.get(node.id)).document == element.document]
    listed = []
    if near and await state_after(step, element):
        listed = (await step.visit.about(element, "inList", ids=[one.number for one in near]))["ids"]
    return {node.id for node in nodes} - {one.node.id for one in near if one.number in listed}


async def _find(step: Step, element: Element, option: str, before: list[Node]) -> tuple[Element | None, list[str]]:
    """The option, or else what the list has. A long one draws only what is in view, so it is leafed through."""
    stated = step.action.model_dump(include={"wait_s"}, exclude_unset=True)
    visit, place, seen = step.visit, Place(query=option, **stated), list[str]()

    others = await _outside(step, element, before)

    def offered(node: Node) -> bool:
        """Not every list gives its options a role. Then they are what is in it, or has come up since."""
        return node.role in OPTIONS or not (node.id in others or node.role in TYPED)

    for page in range(PAGES):
        with contextlib.suppress(NotFound, Blocked):  # What cannot be reached is a remark for screen readers.
            choice = await finding.resolve(visit, place, keep=offered)
            if not choice.node.is_control:
                await visit.about(choice, "aim")
            return choice, []
        if not await state_after(step, element):
            break
        leaf = await visit.about(element, "leafThrough", fromTop=not page)
        place, seen = Place(query=option, wait_s=0), seen + leaf["options"]
        if not leaf["moved"]:
            break
    return None, list(dict.fromkeys(seen))


async def _close(step: Step, element: Element) -> None:
    """Escape would close a dialog around the list too, unless the focus is in the list."""

    async def is_open() -> bool:
        now = await state_after(step, element)
        return bool(now and (now["expanded"] or (now["listShown"] and now["expanded"] is not None)))

    if element.node.role == "listbox" or not await is_open():
        return
    with contextlib.suppress(Navigated):  # It may be about to close by itself.
        await step.visit.ask(element.frame, "settled", quiet=60, ms=400)
    if not await is_open():
        return
    focused, _ = await frames.locate(step.visit)
    if focused.node.role in {*OPTIONS, "listbox"} or not await _outside(step, element, [focused.node]):
        await step.visit.page.press(focused.frame, [Key("Escape")])
    else:
        await step.visit.look(focused.frame, "blur")
    with contextlib.suppress(Navigated, Blocked):
        await step.visit.ask(element.frame, "settled", quiet=CLOSING_MS, ms=2 * CLOSING_MS)
        if (now := await state_after(step, element)) and now["holdsList"] and now["expanded"]:
            await press_on(step, element, patient=False)  # What opened it closes it.
            await step.visit.ask(element.frame, "settled", quiet=CLOSING_MS, ms=2 * CLOSING_MS)
