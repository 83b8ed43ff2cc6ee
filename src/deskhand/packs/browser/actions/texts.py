"""Typing into a field, and reading back what any field kept."""

from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.base.errors import Conflict, Outcome, Retry, ToolError
from deskhand.base.text import shorten
from deskhand.packs.browser.actions.keys import Key
from deskhand.packs.browser.actions.pointing import when_ready
from deskhand.packs.browser.actions.reactions import Step
from deskhand.packs.browser.driver import Answer
from deskhand.packs.browser.tab import Element
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.targeting.outline import line

# Up to this many characters are typed key by key. A longer text goes in at once, as a paste would.
KEYED_LENGTH = 40


@dataclass
class Kept:
    outcome: ActionOutcome
    value: str | None = None
    """What the field holds, where that is worth saying."""
    text: str | None = None
    """What was typed, while it is still to be read back."""
    state: tuple[str, object] | None = None
    """For a list or a box: the part of its state that was set, and to what."""
    note: str | None = None


def weakest(results: Iterable[Kept]) -> ActionOutcome:
    return max((one.outcome for one in results), key=list(ActionOutcome).index, default=ActionOutcome.UNCONFIRMED)


def not_kept(element: Element, value: str | None) -> ToolError:
    held = "something else" if value is None else repr(shorten(value, 200))
    message = f"{line(element.node)} did not keep the value. It holds {held}."
    return Conflict("value_not_kept", message, outcome=Outcome.COMPLETED, retry=Retry.FIX_ARGUMENTS, value=value)


async def begin(step: Step, element: Element, *, clear: bool) -> Answer:
    """Bring a field into reach, and say what kind it is. One that takes text is given the focus."""
    ready = await when_ready(step, element, "beginEdit", clear=clear, divert=step.visit.page.diverts_popups)
    if ready.get("secret"):
        step.secret_fields.add(element.node.id)
    return ready


async def enter(step: Step, element: Element, text: str, ready: Answer, *, clear: bool, keyed: bool) -> None:
    page, step.touched = step.visit.page, True
    if not text:
        await page.press(element.frame, [Key("Backspace")] if clear and not ready["empty"] else [])
    elif (keyed or ready["single"]) and len(text) <= KEYED_LENGTH and text.isprintable() and not ready["rich"]:
        await page.press(element.frame, list(map(Key, text)))
    else:
        await page.insert(element.frame, text)


async def read_back(step: Step, element: Element, text: str, *, clear: bool, leave: bool) -> Kept:
    try:
        answer = await step.visit.about(element, "readBack", text=text, clear=clear, leave=leave)
    except Conflict:  # It led to another page, or to a dialog.
        return Kept(ActionOutcome.PAGE_REACTED)
    if answer["kept"] == "lost":
        raise not_kept(element, answer.get("value"))
    if answer["kept"] == "same":
        return Kept(ActionOutcome.CONFIRMED)
    return Kept(ActionOutcome.PAGE_REACTED, answer.get("value"))
