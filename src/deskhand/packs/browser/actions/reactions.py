"""Giving input, and seeing what came of it."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from deskhand.base.errors import Retry, ToolError
from deskhand.base.tasks import in_time
from deskhand.base.text import shorten
from deskhand.packs.browser.actions.arguments import Action
from deskhand.packs.browser.driver import TOP, Answer, DialogOpen, Frame, Navigated, Spot
from deskhand.packs.browser.settings import BrowserSettings
from deskhand.packs.browser.tab import Element
from deskhand.packs.browser.visit import Visit
from deskhand.targeting.node import Node
from deskhand.targeting.outcomes import ActionOutcome, ActionResult, Blocked
from deskhand.targeting.outline import line

REACTION_MS = 600
AFTER_ANSWER_MS = 200
REQUEST_SECONDS, ANSWER_PATIENCE_SECONDS = 5, 2
JUMP_SECONDS = 0.2
FRAMES_WATCHED = 6


class Report(ActionResult):
    data: Any = None
    elapsed_ms: int | None = None


@dataclass
class Step:
    """One action on its way."""

    visit: Visit
    action: Action
    following: Action | None = None
    element: Element | None = None
    touched: bool = False
    """Some input has reached the page."""
    patient: bool = True
    """Unless an `expect` will be waited for instead."""
    first_change: bool = True
    """No earlier action of the batch has changed anything."""
    address_before: str = ""
    dialog: Answer | None = None
    """One that a browser with no way to keep it open has already answered."""
    sighted: str | None = None
    """The line that holds the expected text, if it says more: "Saved" also stands in "Not saved", for one."""
    secret_fields: set[str] = field(default_factory=set)
    """The ids of those that were secret when typed into, whatever they were when last seen."""

    def line_of(self, node: Node) -> str:
        """The state `password` is how a saved recipe knows to leave the text out."""
        if node.id in self.secret_fields:
            node = replace(node, value=None, states=("password",))
        return line(node)

    def report(self, outcome: ActionOutcome, *, target: str | None = None, **more: Any) -> Report:
        target = self.line_of(self.element.node) if self.element else target
        return Report(type=self.action.type, outcome=outcome, target=target, **more)


@dataclass
class Reaction:
    reacted: bool = False
    missed: bool = False
    """The page moved, and the press was swallowed before it landed on something else."""
    note: str | None = None
    stopped: str | None = None
    """What a field became as it was left. The click or the submission that would have sent it was swallowed."""

    @property
    def outcome(self) -> ActionOutcome:
        return ActionOutcome.PAGE_REACTED if self.reacted else ActionOutcome.UNCONFIRMED


async def send_input(
    step: Step,
    element: Element,
    give: Callable[[], Awaitable[None]],
    *,
    doing: str,
    spot: Spot | None = None,
    press: bool = False,
    counted: object = None,
    patient: bool = True,
) -> Reaction:
    """Give the input and watch. With `counted`, an action that keeps changing nothing is stopped."""
    visit, page = step.visit, step.visit.page
    watched = list(dict.fromkeys([element.frame, TOP, *visit.addresses]))[:FRAMES_WATCHED]
    shown = {"doing": doing} | ({"x": spot.outside[0], "y": spot.outside[1]} if spot else {})
    setup: Answer = {"divert": page.diverts_popups, "show": shown}
    if step.following and step.following.type == "dialog":
        setup["dialog"] = {"accept": step.following.decision == "accept", "text": step.following.prompt_text}
    begun = await visit.about(element, "begin", press=press, **setup)
    await _each(visit, watched[1:], "begin", **setup)
    key, state = (counted, element.node.id), (begun["document"], begun["revision"])
    last_state, tries = visit.tab.fruitless.get(key, (None, 0))
    tries = tries if last_state == state else 0
    if counted and tries >= visit.call.settings.of(BrowserSettings).no_progress_limit:
        await _each(visit, watched, "end")
        message = f"That has changed nothing {tries} times. Observe the page and try another way, or ask the person."
        raise Blocked("no_progress", message, retry=Retry.NEVER_RETRY)

    # Other frames reload by themselves, as adverts do. One counts if a link, a form or the input's handler sent it on.
    own, scripted, sent_on = {TOP.key, element.frame.key}, page.departures["script"], False

    def tally() -> tuple[int, ...]:
        return *(page.arrivals[key] for key in own), page.departures["link"], len(page.downloads)

    began, before, jumps = time.monotonic(), tally(), page.jumps
    page.chooser, idle = None, set(page.loading)

    def happened() -> bool:
        moved = sent_on or "" in page.loading or (page.loading - idle) & own or tally() != before
        return bool(moved or page.dialog or page.opened or page.chooser or page.refusal or page.closed)

    step.touched = True
    try:
        await give()
    except (DialogOpen, Navigated):
        reaction = Reaction(reacted=True)
    except ToolError:
        if not page.closed:
            raise
        reaction = Reaction(reacted=True)
    else:
        if page.arrivals.keys() - own and not happened():
            # The input's acknowledgement can overtake the page's word that a frame was sent on. An answer cannot.
            with contextlib.suppress(TimeoutError, ToolError, Navigated, DialogOpen):
                await in_time(page.ask(element.frame, "view", {}), JUMP_SECONDS)
        sent_on = page.departures["script"] != scripted
        ms = REACTION_MS if patient and step.patient else 0
        reaction = await _verdict(visit, watched, element.document, ms, happened)
        await page.until(lambda: not page.loading & own or tally() != before, JUMP_SECONDS)
        # A jump within the document, to "#" or by an app's router, is announced as a load and cuts the verdict short.
        if page.jumps != jumps and not happened():
            reaction = await _verdict(visit, watched, element.document, ms, happened)
        habitual = {one.url for one in page.requests if began - 3 < one.at < began}
        sent = [one for one in page.requests if one.at >= began and one.from_script and one.url not in habitual]
        if sent and not reaction.reacted and patient and step.patient:
            await page.until(lambda: happened() or not set(sent) & set(page.in_flight.values()), REQUEST_SECONDS)
            reaction = await _verdict(visit, watched, element.document, AFTER_ANSWER_MS, happened)
            if not reaction.reacted:
                request = visit.call.services.secrets.mask(f"{sent[0].method} {shorten(sent[0].url, 150)}")
                reaction.note = f"The page sent {request} and shows no change. Do not repeat this blindly."
    await finish(step, watched, element)
    if reaction.stopped:
        message = f"{reaction.stopped} when it was left, so nothing was sent. Repeat this to send it as it is."
        raise Blocked("value_not_kept", message, retry=Retry.FIX_ARGUMENTS)
    if reaction.reacted:
        visit.tab.fruitless.clear()
    elif counted and not reaction.missed:
        visit.tab.fruitless[key] = state, tries + 1
    return reaction


async def await_answers(visit: Visit, since: float) -> None:
    """An app shows at once that it is working, and replaces its form or takes a change back when its server answers."""
    page = visit.page
    habitual = {one.url for one in page.in_flight.values() if one.at < since}
    if sent := {one for one in page.requests if one.at >= since and one.from_script and one.url not in habitual}:
        await page.until(lambda: page.dialog or not sent & set(page.in_flight.values()), ANSWER_PATIENCE_SECONDS)
        with contextlib.suppress(ToolError, Navigated):  # Whatever is asked next meets it again.
            await visit.ask(TOP, "settled", quiet=30, ms=400)
        await visit.loaded()


async def _each(visit: Visit, frames: list[Frame], name: str, **request: Any) -> list[Answer]:
    """A frame that has gone, or may no longer be read, is passed over."""
    answers = await asyncio.gather(*(visit.ask(frame, name, **request) for frame in frames), return_exceptions=True)
    for frame, answer in zip(frames, answers, strict=True):
        if isinstance(answer, ToolError | Navigated):
            visit.addresses.pop(frame, None)
        elif isinstance(answer, BaseException):
            raise answer
    return [answer for answer in answers if isinstance(answer, dict)]


async def _verdict(
    visit: Visit, frames: list[Frame], document: str, ms: float, happened: Callable[[], bool]
) -> Reaction:
    async def of(frame: Frame) -> Reaction:
        try:
            answer = await visit.page.ask(frame, "verdict", {"ms": ms}, document if frame is frames[0] else None)
        except (Navigated, DialogOpen):
            return Reaction(reacted=frame in (frames[0], TOP))
        except ToolError as error:
            return Reaction(note=None if visit.page.closed else error.message)
        note = answer.get("invalid") and f"The form was not sent. {shorten(answer['invalid'], 200)}"
        return Reaction(
            bool(answer.get("reacted") or answer.get("problem")),
            bool(answer.get("missed")),
            note,
            answer.get("stopped"),
        )

    event = asyncio.ensure_future(visit.page.until(happened, 60))
    asking = {asyncio.ensure_future(of(frame)) for frame in frames}
    try:
        while asking and not event.done():
            done, _ = await asyncio.wait([event, *asking], return_when=asyncio.FIRST_COMPLETED)
            for task in asking & done:
                asking.discard(task)
                if (reaction := task.result()) != Reaction():
                    reaction.reacted |= happened()
                    return reaction
        return Reaction(reacted=happened())
    finally:
        for waiting in (event, *asking):
            waiting.cancel()


async def finish(step: Step, frames: list[Frame], element: Element | None = None) -> None:
    """Stop watching, open what the page wanted to open, and wait for where it is going."""
    visit = step.visit
    if not await visit.loaded():
        return
    if not (visit.page.dialog or visit.page.closed):
        own = {"id": element.number, "of": element.document} if element else {}
        for answer in await _each(visit, frames, "end", **own):
            step.dialog = answer["dialogs"][-1] if answer["dialogs"] else step.dialog
            for url in answer["popups"]:
                await visit.open_beside(url)
    await visit.adopt_opened()
    await visit.loaded()
    visit.tab.stirred_at = time.monotonic()


async def wait_until_quiet(visit: Visit, since: float) -> None:
    """Before a page is described, give it a moment to finish answering what was done to it."""
    page = visit.page
    await page.until(
        lambda: page.dialog or not any(one.at >= since and one.from_script for one in page.in_flight.values()), 1.5
    )
    with contextlib.suppress(Navigated):
        await visit.ask(TOP, "settled", quiet=30, ms=400)
    await visit.loaded()
