"""What an agent is told beside its task, and what is read back out of its last message."""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any

from deskhand.base.text import shorten
from deskhand.gate.limits import Checkout
from deskhand.packs.agents.records import Agent
from deskhand.packs.agents.store import Effects

QUOTED_LIMIT, DIFF_LIMIT = 6000, 60_000
REVIEW_AGAIN = "The work that you reviewed has been revised. Review it again, as it now stands."
_VERDICT_RULE = (
    "End with one line of its own: `VERDICT: APPROVE`, or `VERDICT: REVISE` after saying exactly what must change."
)
_LESSON_RULE = (
    "If you met a mistake that others in your role should avoid, you may add one line: "
    'LESSON: {"trigger_context": "...", "mistake_pattern": "...", "preferred_action": "..."}'
)
# It begins a line or a sentence. Words may follow a REVISE, but after an APPROVE they could be its conditions.
_VERDICT = re.compile(
    r"(?:^|(?<=[.!] ))[ \t*_`#>-]{0,20}(?:final )?VERDICT[*_` ]*:[*_`\s]*"
    r"(APPROVED?(?=(?:_|[^\w?\n])*$)|REVISE(?![a-z]))",
    re.I | re.M,
)
_LESSON = re.compile(r"^LESSON:[ \t]*(\{.*\})[ \t]*$\n?", re.M)


def compose(
    agent: Agent,
    checkout: Checkout | None,
    effects: Effects,
    lessons: Sequence[str],
    earlier: Sequence[Agent],
    diff: str,
) -> str:
    """A turn's prompt. `earlier` are the tasks that it depends on, and `diff` is the patch under review."""
    spec, parts = agent.spec, []
    if agent.conversation is None:
        parts.append(_setting(agent, checkout))
        if lessons:
            parts.append(
                "Lessons from earlier work. Where one differs from the task, the task wins:\n" + "\n".join(lessons)
            )
        parts.append(f"Your task:\n{spec.prompt}")
    elif agent.cut_short:
        parts.append(_resumption(agent, effects))
    if agent.follow_up:
        parts.append(agent.follow_up)
    for other in earlier:
        if agent.conversation is None or other.id == agent.review_of:
            task = f"which was asked: {shorten(other.spec.prompt, QUOTED_LIMIT)}\nIt " * (other.id == agent.review_of)
            parts.append(f"For information, the task `{other.task_id}`, {task}reported:\n{_quoted(other.result)}")
    if diff:
        parts.append(f"Its patch, which is applied in your folder:\n{shorten(diff, DIFF_LIMIT)}")
    if agent.review_of:
        parts.append(_VERDICT_RULE)
    return "\n\n".join(parts)


def _setting(agent: Agent, checkout: Checkout | None) -> str:
    spec = agent.spec
    sentences = [
        f"You are working for another agent{f', as its {spec.role}' if spec.role else ''}.",
        "Nobody will answer questions, so decide for yourself and finish.",
        "" if spec.writes else "You may read, and change nothing.",
        f"You work in {checkout.path}, a separate checkout of {checkout.source}: use it for every path there, and"
        " leave your changes in its files."
        if checkout
        else "",
        "The MCP server `deskhand` has more tools; tool_discover finds them.",
        "Your last message is your result" + (": keep it to a few sentences." if spec.concise else "."),
        _LESSON_RULE if spec.role else "",
    ]
    return " ".join(filter(None, sentences))


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in shorten(text, QUOTED_LIMIT).splitlines())


def revision(reviewers: Sequence[Agent]) -> str:
    reviews = "\n\n".join(f"`{reviewer.task_id}` wrote:\n{_quoted(reviewer.result)}" for reviewer in reviewers)
    return f"Your work was reviewed, and needs changes. Make them, and report again.\n\n{reviews}"


def _resumption(agent: Agent, effects: Effects) -> str:
    done = ", ".join(f"{tool} ({count})" for tool, count in effects.done.items())
    sentences = [
        "Your last turn was cut short. Go on from where you were.",
        f"These calls had already been made, and must not be repeated: {done}." if done else "",
        "Look at how things stand before you change anything.",
    ]
    return " ".join(filter(None, sentences)) + f" The task was:\n{_quoted(agent.spec.prompt)}"


def bare_label(label: str) -> str:
    """For a notification: plain words, with nothing that could be a path, an address or a key."""
    return shorten(" ".join(word for word in label.split() if re.fullmatch(r"[\w'-]{1,19}[,:.]?", word)), 60)


def verdict(result: str) -> bool | None:
    """Whether a review approves. The last verdict counts, since a review may quote an earlier one."""
    found = _VERDICT.findall(result)
    return found[-1].upper() != "REVISE" if found else None


def lesson_in(result: str) -> tuple[str, dict[str, Any] | None]:
    """The result without its lesson, and the lesson."""
    if found := _LESSON.search(result):
        with contextlib.suppress(ValueError, RecursionError):
            return result.replace(found[0], "").strip(), json.loads(found[1])
    return result, None
