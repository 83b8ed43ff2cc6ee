"""Typing into a field, and reading back what any field kept."""

from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.base.errors import Conflict, Invalid, Outcome, Refused, Retry, ToolError
from deskhand.base.text import shorten
from deskhand.packs.browser import sites
from deskhand.packs.browser.actions.keys import Key
from deskhand.packs.browser.actions.pointing import when_ready
from deskhand.packs.browser.actions.reactions import Step
from deskhand.packs.browser.driver import Answer
from deskhand.packs.browser.tab import Element
from deskhand.shared import credentials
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
    pastes = ready.get("editor") == "code" or (ready.get("editor") and "\n" in text)
    if ready["secret"] and len(text) > 3:
        step.visit.tab.typed_secrets.append(text)
    if not text:
        await page.press(element.frame, [Key("Backspace")] if clear and not ready["empty"] else [])
    elif pastes and (await step.visit.about(element, "paste", text=text))["taken"]:
        return
    elif (keyed or ready["single"]) and len(text) <= KEYED_LENGTH and text.isprintable() and not ready.get("editor"):
        await page.press(element.frame, list(map(Key, text)))
    else:
        await page.insert(element.frame, text)


async def enter_secret(step: Step, element: Element, text: str, ready: Answer) -> str:
    """Only into a plain field, in a frame of the secret's own site. Gives what was typed."""
    visit = step.visit
    if ready["kind"] != "text" or ready.get("editor"):
        raise Invalid("secret_not_here", f"A saved secret goes in a plain field, and {line(element.node)} is none.")
    address = visit.addresses[element.frame]
    if (origin := sites.origin(address)) in visit.browsers.scripted:
        message = f"An agent's script has run on {origin}, and could read the secret. The person can restart Deskhand."
        raise Refused("secret_after_script", message, retry=Retry.NEVER_RETRY)
    whole = await credentials.filled(visit.call, text, address)
    visit.browsers.entrusted.add(origin)
    step.secret_fields.add(element.node.id)
    step.touched = True
    await visit.about(element, "typeSecret", text=whole)
    return whole


async def read_back(step: Step, element: Element, text: str, *, clear: bool, leave: bool | str) -> Kept:
    try:
        answer = await step.visit.about(element, "readBack", text=text, clear=clear, leave=leave)
    except Conflict:  # It led to another page, or to a dialog.
        return Kept(ActionOutcome.PAGE_REACTED)
    if answer["kept"] == "lost":
        raise not_kept(element, answer.get("value"))
    if answer["kept"] == "same":
        return Kept(ActionOutcome.CONFIRMED)
    if answer["kept"] == "handed on":
        return Kept(ActionOutcome.PAGE_REACTED, note="The page took the text out of the field, and shows it.")
    return Kept(ActionOutcome.PAGE_REACTED, answer.get("value"))
