"""Memory in the control API: looking through it, export, erasing and retention."""

import asyncio
import time
from typing import Annotated, Any

from pydantic import Field

from deskhand.base import wheels
from deskhand.base.errors import Conflict
from deskhand.base.extras import install_command
from deskhand.base.times import iso
from deskhand.base.words import plain
from deskhand.gate.arguments import Arguments
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.packs.memory.meaning import Meaning
from deskhand.packs.memory.pack import pack
from deskhand.packs.memory.recall import Importance, Search, Shown, recall
from deskhand.packs.memory.store import Memories, require
from deskhand.packs.memory.tools import Content, MemoryId, NewTags


@pack.routes.on("GET", "/memory")
def overview(services: Services, args: Search) -> Any:
    """The person searches as they type, so what holds the very letters is found too."""
    memories, meaning, limit = services.get(Memories), services.get(Meaning), args.limit
    found = recall(services, args, limit + 1).memories
    with memories.current() as index:
        if args.model_fields_set <= {"query", "limit"} and (typed := plain(args.query).split()):
            literal = map(Shown.of, index.containing(typed, limit + 1))
            found = list({one.memory_id: one for one in (*literal, *found)}.values())
        ignored = [
            f"{name} is not read: its name must begin with a day, as in 2026-03-01.md." for name in memories.ignored
        ]
        return {
            "count": index.count(),
            "folder": str(memories.folder),
            "memories": found[:limit],
            "has_more": len(found) > limit,
            "keep_days": memories.settings().keep_days,
            "keep_important": memories.settings().keep_important,
            "model": meaning.model,
            "install": None if meaning.installed else install_command("semantic"),
            "cannot_install": None if meaning.installed else wheels.obstacle("semantic"),
            "problems": list(filter(None, [meaning.problem, *index.problems(), *ignored]))[:10],
        }


@pack.routes.on("GET", "/memory/export")
def export(services: Services) -> Any:
    with services.get(Memories).current() as index:
        return {"exported_at": iso(time.time()), "memories": list(map(Shown.of, index.everything()))}


class Retention(Arguments):
    keep_days: Annotated[int, Field(ge=0, le=36_500)]
    keep_important: bool = True
    preview: bool = False


@pack.routes.on("PUT", "/memory/retention")
def retention(services: Services, args: Retention) -> Any:
    memories = services.get(Memories)
    if args.preview:
        return {"deleted": len(memories.expired(args.keep_days, spare_important=args.keep_important))}
    with memories.current():  # The hourly pass must not see one setting changed without the other.
        services.settings.set("memory.keep_days", args.keep_days)
        services.settings.set("memory.keep_important", args.keep_important)
        deleted = memories.apply_retention()
    services.events.publish("settings")
    return {"deleted": deleted}


class Erase(Arguments):
    count: int
    """How many the person was shown, and agreed to lose."""


@pack.routes.on("DELETE", "/memory")
async def erase(services: Services, args: Erase) -> Any:
    def work() -> int:
        with (memories := services.get(Memories)).current() as index:
            if index.count() != args.count:
                raise Conflict("memories_changed", f"Nothing was erased: the number is now {index.count():,}.")
            return memories.erase()

    deleted = await asyncio.to_thread(work)
    services.activity.security("memories_erased", PERSON, "", f"{deleted:,} erased")
    return {"deleted": deleted}


class Edit(MemoryId):
    content: Content | None = None
    tags: NewTags | None = None
    importance: Importance | None = None
    expected_content: str | None = None
    """What the person saw. New content is not saved over any other."""


@pack.routes.on("POST", "/memory/{memory_id}")
def edit(services: Services, args: Edit) -> Any:
    changes = args.model_dump(include={"content", "importance"}, exclude_none=True)
    changes |= {} if args.tags is None else {"tags": tuple(args.tags)}
    with (memories := services.get(Memories)).current() as index:
        if args.content and args.expected_content not in (None, require(index, args.memory_id)["content"]):
            raise Conflict("memory_changed", "The memory has just been changed, so this was not saved.")
        return Shown.of(memories.update(args.memory_id, **changes))


@pack.routes.on("DELETE", "/memory/{memory_id}")
def delete(services: Services, args: MemoryId) -> Any:
    services.get(Memories).delete(args.memory_id)
    return {"ok": True}
