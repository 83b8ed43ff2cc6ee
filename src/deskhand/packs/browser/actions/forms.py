"""The actions on fields: `type`, `select`, `fill` and `post`."""

import asyncio
import contextlib
import itertools
import time
from dataclasses import dataclass, replace

from deskhand.base.errors import Conflict, Invalid, NotFound, Outcome, ToolError
from deskhand.base.text import counted, shorten
from deskhand.outbound.concealing import REFERENCE
from deskhand.packs.browser.actions import lists
from deskhand.packs.browser.actions.arguments import Place
from deskhand.packs.browser.actions.editing import Value, put, still_kept
from deskhand.packs.browser.actions.pointing import press_on, state_after
from deskhand.packs.browser.actions.reactions import Report, Step, finish
from deskhand.packs.browser.actions.texts import Kept, weakest
from deskhand.packs.browser.driver import TOP, DialogOpen
from deskhand.packs.browser.reading import finding, frames
from deskhand.packs.browser.tab import Element
from deskhand.targeting.node import CHOICES, CONTROLS, FIELDS, TOGGLES, TYPED, Node
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.targeting.outline import line
from deskhand.targeting.words import words

# With more values than this, the page script fills the plain text fields itself.
LONG_FORM = 12
SENDING = ("post", "send", "comment", "reply", "submit", "publish")


@dataclass
class Filled:
    label: str
    element: Element
    kept: Kept


async def type_(step: Step) -> Report:
    visit, action = step.visit, step.action
    assert action.text is not None
    if action.given:
        step.element = await finding.resolve(visit, action, TYPED | CHOICES)
    else:
        if action.point:
            under, spot = await frames.locate(visit, action.point)
            await press_on(step, under, at=spot, patient=False)
        step.element, _ = await frames.locate(visit)
    kept = await put(step, step.element, action.text, clear=action.clear, keyed=True)
    await finish(step, [step.element.frame])
    return step.report(kept.outcome, value=kept.value, note=kept.note)


async def select(step: Step) -> Report:
    visit, action = step.visit, step.action
    assert action.option is not None
    options = action.option if isinstance(action.option, list) else [action.option]
    listed = await _any(step, action, CHOICES)
    if not listed and (boxes := await _boxes(step, action, options, CONTROLS)):
        for step.element in boxes:
            kept = await put(step, step.element, True)
    else:
        step.element = element = await finding.resolve(visit, action, CHOICES if listed else CONTROLS)
        native = (await visit.about(element, "stateOf"))["kind"] == "select"
        kept = await (put(step, element, options) if native else lists.pick(step, element, options))
    await finish(step, [TOP])
    return step.report(kept.outcome, value=kept.value)


async def _any(step: Step, place: Place, roles: frozenset[str]) -> bool:
    return bool(place.element_id or await finding.ranked(await finding.gather(step.visit, place, roles), place, roles))


async def _boxes(step: Step, group: Place, options: list[str], roles: frozenset[str]) -> list[Element]:
    """The radio buttons or boxes of a group. They are awaited until a field in `roles` goes by the group's name."""
    visit, deadline = step.visit, time.monotonic() + group.wait_s
    while options and group.words:
        boxes = [await _box(step, group, option) for option in options]
        if all(boxes):
            return [box for box in boxes if box]
        if await _any(step, group, roles):
            break
        if time.monotonic() >= deadline:
            members = Place(within=group.words, frame=group.frame)
            if offered := await finding.ranked(await finding.gather(visit, members, TOGGLES), members, TOGGLES):
                raise lists.no_option(options[boxes.index(None)], [match.node.name for match in offered])
            await finding.resolve(visit, group.model_copy(update={"wait_s": 0}), roles)
            break
        await finding.pause(visit, deadline)
    return []


async def _box(step: Step, group: Place, option: str) -> Element | None:
    """The button of a group that goes by its legend, or by the words before it."""
    place = Place(query=option, within=group.words, frame=group.frame)
    with contextlib.suppress(NotFound):
        if 0 < len(option) < 200:
            match = await finding.best(await finding.gather(step.visit, place, TOGGLES), place, TOGGLES)
            return step.visit.tab.elements.get(match.node.id) if match.sure or match.node.role == "radio" else None
    return None


async def fill(step: Step) -> Report:
    visit, action = step.visit, step.action
    if not action.values:
        return await type_(step)
    kept_fields = set(Place.model_fields) - {"query", "element_id", "selector", "role"}
    scope = Place.model_validate(action.model_dump(include=kept_fields, exclude_unset=True))
    nodes = await finding.gather(visit, scope, FIELDS, queries=list(action.values))
    filled: list[Filled] = []
    try:
        waiting = list(action.values.items())
        plain = await _plain_fields(step, scope, nodes) if len(waiting) > LONG_FORM else {}
        while waiting:
            label, value = waiting[0]
            done = await _fill_plain(
                step, [plain[one] for one, _ in itertools.takewhile(lambda pair: pair[0] in plain, waiting)]
            )
            filled += done or await _fill_one(step, scope.model_copy(update={"query": label}), value, nodes)
            del waiting[: len(done) or 1]
        reading = (still_kept(step, one.element, one.kept) for one in filled)
        for one, read in zip(filled, await asyncio.gather(*reading, return_exceptions=True), strict=True):
            label = one.label
            if isinstance(read, BaseException):
                raise read
            one.kept = read
    except ToolError as error:
        if not isinstance(error, DialogOpen):
            error.message = f"{shorten(label, 80)}: {error.message}"
        error.details |= {
            "field": label,
            "filled": list(dict.fromkeys(one.label for one in filled if one.label != label)),
        }
        raise
    await finish(step, [TOP])
    outcome = weakest(one.kept for one in filled)
    return step.report(
        outcome,
        target=_secret_lines(step, {one.label: one.element for one in filled}),
        value=counted(len(action.values), "field") if outcome is ActionOutcome.CONFIRMED else None,
        note=" ".join(filter(None, (_remark(one, action.values[one.label]) for one in filled))) or None,
    )


async def _plain_fields(step: Step, scope: Place, nodes: list[Node]) -> dict[str, Filled]:
    """The values that are a line of text for a text box of the top document, each with its box."""
    found = {}
    for label, value in (step.action.values or {}).items():
        if isinstance(value, str) and value and value.isprintable() and not REFERENCE.search(value):
            with contextlib.suppress(NotFound, Conflict):
                match = await finding.best(nodes, scope.model_copy(update={"query": label}), FIELDS)
                element = step.visit.tab.elements.get(match.node.id)
                if match.sure and match.node.role == "textbox" and element.frame is TOP:
                    found[label] = Filled(label, element, Kept(ActionOutcome.UNCONFIRMED, text=value))
    return found


async def _fill_plain(step: Step, run: list[Filled]) -> list[Filled]:
    """As many of them as the page script fills in one go."""
    if not run:
        return []
    fields = [{"id": one.element.number, "text": one.kept.text} for one in run]
    request = {"fields": fields, "clear": step.action.clear, "divert": step.visit.page.diverts_popups}
    step.touched = True
    try:
        return run[: (await step.visit.ask(TOP, "fillPlain", run[0].element.document, **request))["filled"]]
    except Invalid:  # The document has gone. Each is looked for anew.
        return []


def _remark(one: Filled, asked: Value) -> str | None:
    """An option is also chosen by a part of its name, which the agent should hear of."""
    sure, held = one.kept.outcome is ActionOutcome.CONFIRMED, one.kept.value
    if held is None:
        return None if sure else f"{one.label} could not be read back."
    return (
        None
        if sure and (isinstance(asked, list) or words(held) == words(str(asked)))
        else f"{one.label} became {held!r}."
    )


def _secret_lines(step: Step, fields: dict[str, Element]) -> str | None:
    """A recipe pairs each line with a value by its label, so a field goes by the words that it was given."""
    nodes = [
        one.node if words(label) == words(one.node.name) else replace(one.node, name=label)
        for label, one in fields.items()
        if one.node.id in step.secret_fields
    ]
    return "\n".join(map(step.line_of, nodes)) or None


async def _fill_one(step: Step, place: Place, value: Value, nodes: list[Node]) -> list[Filled]:
    """`nodes` were found before the filling began. A field that has appeared or changed since is looked for anew."""
    elements, roles = step.visit.tab.elements, TOGGLES if isinstance(value, bool) else FIELDS

    async def give(element: Element, value: Value) -> Filled:
        return Filled(place.query or "", element, await put(step, element, value, clear=step.action.clear, later=True))

    if elements.has(place.words):
        return [await give(elements.get(place.words), value)]
    try:
        match = await finding.best(nodes, place, roles)
        if match.sure and (roles is TOGGLES or match.node.role != "radio"):
            return [await give(elements.get(match.node.id), value)]
    except (NotFound, Conflict) as error:
        if error.code not in ("target_not_found", "ambiguous_target", "stale_element", "element_hidden"):
            raise
    options = [value] if isinstance(value, str) else value if isinstance(value, list) else []
    if boxes := await _boxes(step, place, options, roles):
        return [await give(box, True) for box in boxes]
    return [await give(await finding.resolve(step.visit, place, roles), value)]


async def post(step: Step) -> Report:
    """Write in a comment box and send it."""
    visit, action = step.visit, step.action
    assert action.text
    place = (
        action
        if action.given
        else Place(role="textbox", within=action.within, within_element_id=action.within_element_id)
    )
    if not await _any(step, place, TYPED):
        await press_on(step, await finding.resolve(visit, Place(query="Reply", within=action.within), CONTROLS))
    elements = visit.tab.elements
    roomy = {one.id for one in await finding.gather(visit, place, TYPED) if elements.get(one.id).multiline}
    step.element = box = await finding.resolve(visit, place, TYPED, keep=lambda one: not roomy or one.id in roomy)
    await put(step, box, action.text)
    near = Place(role="button", within_element_id=box.node.id)
    buttons = await finding.gather(visit, near, None, queries=SENDING)
    # "Comment" sends one. "Close with comment" does something else too.
    buttons = [one for one in buttons if set(words(one.name)[:1]) & {*SENDING, "add"}] or buttons
    if len(buttons) != 1:
        message = "The text is in the box, and no one button beside it is clearly for sending. Click that yourself."
        raise Conflict("ambiguous_target", message, outcome=Outcome.COMPLETED, candidates=list(map(line, buttons[:8])))
    reaction = await press_on(step, visit.tab.elements.get(buttons[0].id))
    deadline = time.monotonic() + (action.timeout_s or 3)
    while reaction.reacted and not visit.page.dialog and time.monotonic() < deadline:
        emptied = not ((await state_after(step, box)) or {}).get("value")
        if emptied and (await visit.look(box.frame, "present", text=action.text[:200]))["present"]:
            return step.report(ActionOutcome.CONFIRMED)
        await finding.pause(visit, deadline)
    return step.report(reaction.outcome, note="The text has not appeared on the page. Do not post it again blindly.")
