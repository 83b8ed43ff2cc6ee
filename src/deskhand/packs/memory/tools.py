"""The memory tools. All are private: no record of a call holds a memory's text, or a question about one."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from deskhand.base import paging
from deskhand.base.errors import Invalid
from deskhand.base.text import truncate
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.memory import dayfile
from deskhand.packs.memory.pack import pack
from deskhand.packs.memory.recall import Dates, Importance, Search, Shown, Tags, recall
from deskhand.packs.memory.store import Memories, require
from deskhand.workspace.policy import over_rest

WRITE = Effect.CHANGE_OWN_DATA | Effect.REMEMBER
CONTENT_LIMIT, TAG_LIMIT, PAGE_LIMIT = 20_000, 50, 1000
EXCERPT_BYTES = 2000


def _text(given: str) -> str:
    if control := re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]", given):
        raise ValueError(f"it holds the control character {control[0]!r}, which a text file cannot keep")
    if not given.strip():
        raise ValueError("it is empty")
    return dayfile.tidy_text(given)


Content = Annotated[str, Field(max_length=CONTENT_LIMIT), AfterValidator(_text)]
Source = Annotated[str, Field(max_length=500), AfterValidator(lambda given: " ".join(given.split()))]
NewTags = Annotated[Tags, Field(max_length=TAG_LIMIT)]


class Found(Result):
    memories: list[Shown]
    mode: str | None = None
    page: paging.Page | None = None
    note: str | None = None


def _page(call: Call, args: Search) -> Found:
    limit = min(args.limit, PAGE_LIMIT)
    found = recall(call.services, args, paging.given_before(args.cursor) + limit + 1)
    for memory in found.memories:
        memory.created_at = None
        if (excerpt := truncate(memory.content, EXCERPT_BYTES)) != memory.content:
            memory.content, memory.truncated = excerpt, True
    memories, page = paging.numbered(found.memories, args.cursor, limit, call.max_bytes)
    cut = "memory_get gives a truncated memory whole." if any(memory.truncated for memory in memories) else None
    about_files = None if over_rest(call.settings) else found.note
    return Found(
        memories=memories,
        mode="hybrid" if found.by_meaning else "keyword",
        page=page,
        note=" ".join(filter(None, (about_files, cut))) or None,
    )


@pack.tool(effect=Effect.READ, core=True, private=True, keywords="recall remembered memories know preference")
def memory_search(call: Call, args: Search) -> Found:
    """Search what memory_add saved."""
    return _page(call, args)


class MemoryId(Arguments):
    memory_id: str


class Got(Result, Shown):
    next_offset: int | None = None


class Get(MemoryId):
    offset: Annotated[int, Field(ge=0)] = 0
    """In characters, for a memory too long for one reply."""


@pack.tool(effect=Effect.READ, private=True, keywords="recall")
def memory_get(call: Call, args: Get) -> Got:
    """One memory, whole."""
    with call.service(Memories).current() as index:
        got = Got.of(require(index, args.memory_id))
    rest = got.content[args.offset :]
    got.content = truncate(rest, call.max_bytes)
    if got.content != rest:
        got.truncated, got.next_offset = True, args.offset + len(got.content)
    return got


class Add(Arguments):
    content: Content
    tags: NewTags = Field(default_factory=list)
    importance: Importance = dayfile.Importance.NORMAL
    """High and critical ones open every conversation, and retention spares them."""
    source: Source = ""


class Saved(Result):
    ok: bool = True
    memory_id: str | None = None
    date: str | None = None
    deleted: bool | None = None
    candidates: list[Shown] | None = None
    page: paging.Page | None = None
    note: str | None = None


def _spelled_out(changes: dict[str, Any]) -> str:
    return "\n".join(f"{name}: {', '.join(v) if isinstance(v, tuple) else v}" for name, v in changes.items())


async def _prepare_add(call: Call, args: Add) -> Intent:
    facts = {"tags": tuple(args.tags), "importance": args.importance, "source": args.source}
    return Intent(WRITE, f"Remember:\n{args.content}\n\n{_spelled_out({k: v for k, v in facts.items() if v})}")


@pack.tool(effect=WRITE, prepare=_prepare_add, private=True, keywords="remember save store fact preference later")
def memory_add(call: Call, args: Add) -> Saved:
    """Remember one fact for later conversations."""
    entry = dayfile.Entry("", args.content, importance=args.importance, tags=tuple(args.tags), source=args.source)
    row = call.service(Memories).add(entry)
    return Saved(memory_id=row["id"], date=row["day"])


class Choose(Dates):
    memory_id: str | None = None
    """Without it nothing changes, and the memories of the given dates are listed."""
    limit: Annotated[int, Field(ge=1)] = 50


def _candidates(call: Call, args: Choose) -> Saved:
    found = _page(call, Search(**args.model_dump(include={*Dates.model_fields, "limit"}), sort="newest"))
    more = " memory_search finds more." if found.page and found.page.has_more else ""
    return Saved(candidates=found.memories, note=f"Nothing was changed. Call again with one `memory_id`.{more}")


class Update(Choose):
    content: Content | None = None
    tags: NewTags | None = None
    importance: Importance | None = None
    source: Source | None = None

    @property
    def changes(self) -> dict[str, Any]:
        tags = None if self.tags is None else tuple(self.tags)
        given = {"content": self.content, "tags": tags, "importance": self.importance, "source": self.source}
        return {name: value for name, value in given.items() if value is not None}


def _look_up(call: Call, memory_id: str) -> Shown:
    with call.service(Memories).current() as index:
        return Shown.of(require(index, memory_id))


async def _prepare_update(call: Call, args: Update) -> Intent:
    if not args.memory_id:
        return Intent(Effect.READ, "List memories")
    if not args.changes:
        raise Invalid("invalid_arguments", "Give a new `content`, `tags`, `importance` or `source`.")
    old = await call.in_thread(_look_up, call, args.memory_id)
    return Intent(WRITE, f"Change the memory:\n{old.content}\n\nto\n{_spelled_out(args.changes)}")


@pack.tool(effect=WRITE, prepare=_prepare_update, private=True, keywords="correct edit change remembered")
def memory_update(call: Call, args: Update) -> Saved:
    """Change a memory. What is not given stays, and the old text is erased."""
    if not args.memory_id:
        return _candidates(call, args)
    row = call.service(Memories).update(args.memory_id, **args.changes)
    return Saved(memory_id=row["id"], date=row["day"])


class Delete(Choose):
    confirm: bool = False


async def _prepare_delete(call: Call, args: Delete) -> Intent:
    if not args.memory_id:
        return Intent(Effect.READ, "List memories")
    old = await call.in_thread(_look_up, call, args.memory_id)
    if not args.confirm:
        raise Invalid(
            "confirmation_required",
            "Deleting a memory cannot be undone. If this is the one, call again with `confirm: true`.",
            memory=old.model_dump(exclude_none=True),
        )
    why = "a deleted memory is erased"
    return Intent(WRITE | Effect.IRREVERSIBLE, f"Forget:\n{old.content}", why_irreversible=why)


@pack.tool(effect=WRITE, may=Effect.IRREVERSIBLE, prepare=_prepare_delete, private=True, keywords="forget erase remove")
def memory_delete(call: Call, args: Delete) -> Saved:
    """Erase a memory for good. It needs `confirm`."""
    if not args.memory_id:
        return _candidates(call, args)
    call.service(Memories).delete(args.memory_id)
    return Saved(memory_id=args.memory_id, deleted=True)
