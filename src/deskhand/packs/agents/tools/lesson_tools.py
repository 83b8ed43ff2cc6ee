"""The tools for lessons. A tainted session's are quarantined, and it has no say over the others."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator

from deskhand.base import paging
from deskhand.base.errors import Refused, Retry
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.agents.lessons import Consolidation, Feedback, Lesson, Sentence, State
from deskhand.packs.agents.pack import pack
from deskhand.packs.agents.records import Role
from deskhand.packs.agents.service import AgentService

Reference = Annotated[str, Field(max_length=200)]
UNTRUSTED = "a lesson that was written after reading outside content"


def _taint(call: Call) -> str | None:
    return call.services.taints.source(call.session.id)


def _require_say(call: Call, lessons: Iterable[Lesson] | None = None) -> None:
    if call.limits.delegate:
        raise Refused("scope_denied", "A delegated agent may propose lessons, not judge them.", retry=Retry.NEVER_RETRY)
    if (mark := _taint(call)) and (lessons is None or any(lesson.trusted for lesson in lessons)):
        raise Refused(
            "untrusted_session",
            f"This session has read content from {mark}, so it cannot change trusted lessons. "
            "The person can, on the dashboard's Agents page.",
        )


class Listing(Arguments):
    role: Role | None = None
    state: State | None = None
    cursor: str | None = None


class Search(Listing):
    query: Annotated[str, Field(max_length=1000)] = ""
    limit: Annotated[int, Field(ge=1)] = 20


class Found(Result):
    lessons: list[Lesson]
    page: paging.Page


async def _page(call: Call, args: Listing, query: str, limit: int) -> Found:
    found = await call.in_thread(call.service(AgentService).lessons.search, query, args.role, args.state)
    lessons, page = paging.numbered(found, args.cursor, limit, call.max_bytes)
    if not all(lesson.trusted for lesson in lessons):
        await call.taint(UNTRUSTED)
    return Found(lessons=lessons, page=page)


@pack.tool(effect=Effect.READ, private=True, keywords="role learning candidates review")
async def lesson_search(call: Call, args: Search) -> Found:
    """Lessons that agents in a role have learnt, candidates included."""
    return await _page(call, args, args.query, args.limit)


@pack.tool(effect=Effect.READ, private=True, keywords="role learning backup")
async def lesson_export(call: Call, args: Listing) -> Found:
    """Every lesson, a page at a time."""
    return await _page(call, args, "", -1)


class Proposal(Arguments):
    role: Role
    trigger_context: Sentence
    """The kind of task that it applies to, in the words that such a task would use."""
    mistake_pattern: Sentence
    preferred_action: Sentence
    evidence_refs: Annotated[list[Reference], Field(max_length=10)] | None = None
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.5
    source: Reference | None = None


class LessonView(Result):
    lesson_id: str
    state: State
    trusted: bool
    confidence: float

    @classmethod
    def of(cls, call: Call, lesson: Lesson) -> "LessonView":
        call.services.events.publish("lessons")
        return cls.model_validate(lesson, from_attributes=True)


@pack.tool(effect=Effect.CHANGE_OWN_DATA, private=True, keywords="role learning mistake teach")
def lesson_record(call: Call, args: Proposal) -> LessonView:
    """Propose a lesson for a role. It is a candidate, which no agent is shown, until it is approved."""
    mask = call.services.secrets.mask
    given = {name: mask(value) if isinstance(value, str) else value for name, value in args if value is not None}
    given["evidence_refs"] = list(map(mask, args.evidence_refs or ()))
    lesson = Lesson.model_validate(given | {"trusted": not _taint(call)})
    return LessonView.of(call, call.service(AgentService).lessons.record(lesson))


class Judgement(Arguments):
    lesson_id: str
    outcome: Feedback
    evidence_ref: Reference | None = None
    note: Reference | None = None


@pack.tool(effect=Effect.CHANGE_OWN_DATA, private=True, keywords="role learning approve disable")
def lesson_feedback(call: Call, args: Judgement) -> LessonView:
    """Approve a lesson, switch it off or on, or say whether it helped. Repeated failures switch it off."""
    lessons = call.service(AgentService).lessons
    _require_say(call, [lessons.get(args.lesson_id)])
    evidence = map(call.services.secrets.mask, filter(None, [args.evidence_ref, args.note]))
    return LessonView.of(call, lessons.feedback(args.lesson_id, args.outcome, evidence, by_person=False))


class Consolidate(Arguments):
    role: Role | None = None
    apply: bool = False
    """Without it, only say what would be done."""


class Consolidated(Result, Consolidation):
    pass


@pack.tool(effect=Effect.CHANGE_OWN_DATA, keywords="role learning merge duplicates tidy")
def lesson_consolidate(call: Call, args: Consolidate) -> Consolidated:
    """Merge duplicate lessons, switch off stale weak ones, and report those that contradict each other."""
    if args.apply:
        _require_say(call)
    report = call.service(AgentService).lessons.consolidate(args.role, apply=args.apply)
    call.services.events.publish("lessons")
    return Consolidated(**dict(report))


class Delete(Arguments):
    lesson_id: str | None = None
    role: Role | None = None
    all_lessons: bool = False
    confirm: bool = False
    """Without it, only count them."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.lesson_id, self.role, self.all_lessons))) != 1:
            raise ValueError("Give one of `lesson_id`, `role` and `all_lessons`")
        return self


class Deleted(Result):
    matched: int
    deleted: int


@pack.tool(effect=Effect.CHANGE_OWN_DATA, keywords="role learning forget erase")
def lesson_delete(call: Call, args: Delete) -> Deleted:
    """Erase one lesson, a role's, or all. It cannot be undone."""
    lessons = call.service(AgentService).lessons
    doomed = [lessons.get(args.lesson_id)] if args.lesson_id else lessons.all(args.role)
    if args.confirm:
        _require_say(call, doomed)
        lessons.delete(doomed)
        call.services.events.publish("lessons")
    return Deleted(matched=len(doomed), deleted=len(doomed) * args.confirm)
