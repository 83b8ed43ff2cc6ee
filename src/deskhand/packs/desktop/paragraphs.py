"""Writing several paragraphs in a text document, where each is a field of its own and only a key makes another."""

import functools
from collections.abc import Awaitable, Callable

from deskhand.base.errors import Conflict, Outcome
from deskhand.host.desktop import ANSWER_SECONDS, Element
from deskhand.packs.desktop.action_context import ActionContext
from deskhand.packs.desktop.view import View
from deskhand.targeting.outcomes import ActionOutcome

Write = Callable[[ActionContext, Element, str], Awaitable[ActionOutcome]]


async def write(context: ActionContext, first: Element, lines: list[str], write_one: Write) -> ActionOutcome:
    """`lines` take the place of the paragraph `first`."""
    context.poller.wanted.documents = True
    first = (await context.poller.look()).again(first) or first
    holder, window = next(context.view.above(first)), context.view.window_of(first)
    start, count = holder.children.index(first), len(holder.children)

    def siblings(view: View) -> list[Element]:
        return now.children if (now := view.again(holder)) else []

    def has_grown(view: View, by: int) -> bool:
        return len(siblings(view)) == count + by

    if holder.cut:
        raise Conflict("value_not_set", "The document is too long to add paragraphs to. Use key, with text.")
    for number, line in enumerate(lines):
        if number:
            await context.do(context.access.focus(context.app, before := siblings(context.view)[start + number - 1]))
            await context.do(context.access.caret_to_end(context.app, before))
            context.pointed = True
            await context.key(window, "Enter")
            if not await context.poller.until(functools.partial(has_grown, by=number), ANSWER_SECONDS):
                message = f"The app began no new paragraph after line {number}. Those before it are written."
                raise Conflict("value_not_set", message, outcome=Outcome.COMPLETED)
        await write_one(context, siblings(context.view)[start + number], line)
    for number, line in enumerate(lines):  # Enter has the app correct the paragraph that it ends.
        if (paragraph := siblings(context.view)[start + number]).value != line:
            await write_one(context, paragraph, line)
    written = [one.value for one in siblings(context.view)[start : start + len(lines)]]
    return ActionOutcome.CONFIRMED if written == lines else ActionOutcome.PAGE_REACTED
