"""Waiting for something to be so: the `wait` action, and `expect`."""

import contextlib
import time
from collections.abc import Awaitable, Callable

from deskhand.base.errors import Conflict, Outcome
from deskhand.packs.browser.actions.arguments import Expectation
from deskhand.packs.browser.actions.reactions import Report, Step, finish
from deskhand.packs.browser.driver import TOP, Answer, Navigated
from deskhand.packs.browser.reading import finding, frames
from deskhand.packs.browser.visit import Visit
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.targeting.words import plain, words

Condition = Callable[[], Awaitable[bool]]
WAIT_SECONDS, EXPECT_SECONDS = 10, 5
QUIET_SECONDS = 0.4


async def present(visit: Visit, frame: str | None, **what: str | bool | None) -> Answer | None:
    """The answer of the first frame that has it on show."""
    hidden = visit.call.services.saved_secrets.all
    what["quoted"] = bool(hidden)

    def holds(answer: Answer) -> bool:
        """A saved secret must not be found a letter at a time."""
        return answer["present"] and ("all" not in answer or plain(str(what["text"])) in plain(answer["all"]))

    if not frame and holds(answer := await visit.look(TOP, "present", **what)):
        return answer
    for inner in await frames.everywhere(visit, frame):
        with contextlib.suppress(Navigated):
            uncovered = await visit.page.uncover(inner, force=False, listeners=False)
            if (inner is not TOP or uncovered) and holds(answer := await visit.ask(inner, "present", **what)):
                return answer
    return None


async def until(visit: Visit, condition: Condition, seconds: float) -> bool:
    deadline = time.monotonic() + seconds

    async def watch() -> None:
        while not await condition():
            await finding.pause(visit, deadline + 1)

    return await condition() or (seconds > 0 and await visit.call.wait(watch(), seconds, "Waiting for the page"))


async def address(visit: Visit) -> str:
    return str((await visit.look(TOP, "view"))["address"])


def expected(step: Step, expect: Expectation, before: str) -> Condition:
    visit, frame = step.visit, step.action.frame

    async def holds() -> bool:
        if expect.url_change and await address(visit) == before:
            return False
        if expect.gone is True and not await _gone(step):
            return False
        if isinstance(expect.gone, str) and await _still_there(visit, frame, expect.gone):
            return False
        if expect.selector and not await present(visit, frame, selector=expect.selector):
            return False
        if expect.text and (found := await present(visit, frame, text=expect.text, whole=True)):
            step.sighted = found["line"] if words(found["line"]) != words(expect.text) else None
            return True
        return not expect.text

    return holds


async def _still_there(visit: Visit, frame: str | None, gone: str) -> bool:
    """It is text, unless it can only be meant as a selector."""
    if gone[0] in "#.[" and len(gone) > 1 and not gone[1].isdigit() and " " not in gone:
        return bool(await present(visit, frame, selector=gone))
    return bool(await present(visit, frame, text=gone))


async def _gone(step: Step) -> bool:
    try:
        return bool(step.element) and not (await step.visit.about(step.element, "present"))["present"]  # type: ignore[arg-type]
    except Conflict as error:
        if error.code != "stale_element":
            raise
        return True


def not_met(seconds: float) -> Conflict:
    message = (
        f"The action was done, but what was expected did not follow in {seconds:g} s. Observe before repeating it."
    )
    return Conflict("expectation_not_met", message, outcome=Outcome.COMPLETED)


async def wait(step: Step) -> Report:
    visit, action, page = step.visit, step.action, step.visit.page
    seconds = min(WAIT_SECONDS, visit.call.time_left) if action.timeout_s is None else action.timeout_s
    kind = action.for_ or ("selector" if action.given or action.text else "dom_stable")

    async def shown() -> bool:
        if action.element_id:
            step.element = visit.tab.elements.get(action.element_id)
            return not await _gone(step)
        if action.words or action.role:
            return bool(await finding.ranked(await finding.gather(visit, action, None), action, None))
        if action.text and action.selector:
            place = action.model_copy(update={"query": action.text})
            return bool(await finding.ranked(await finding.gather(visit, place, None), place, None))
        whole = kind != "element_removed"
        return bool(await present(visit, action.frame, text=action.text or "", selector=action.selector, whole=whole))

    async def condition() -> bool:
        match kind:
            case "element_removed":
                return not await shown()
            case "url_change":
                return await address(visit) != step.address_before
            case "new_tab":
                await finish(step, [TOP])
                return bool(visit.opened)
            case "network_idle":
                last = page.requests[-1] if page.requests else None
                busy = await page.until(
                    lambda: page.in_flight or (page.requests and page.requests[-1] is not last), QUIET_SECONDS
                )
                return not busy and (await visit.look(TOP, "fetching"))["idle"] >= QUIET_SECONDS * 1000
            case "dom_stable":
                return bool((await visit.look(TOP, "settled", quiet=QUIET_SECONDS * 1000, ms=1000))["settled"])
        return await shown()

    if await until(visit, condition, seconds):
        return step.report(ActionOutcome.CONFIRMED)
    message = f"Waited {seconds:g} s for {action.for_ or 'it'}, in vain."
    if action.required:
        raise Conflict("wait_timeout", message)
    return step.report(ActionOutcome.UNCONFIRMED, note=message)
