"""Actions that read: `extract`, `scan` and `read`."""

import contextlib
from collections import Counter
from typing import Any

from deskhand.base.text import compact, weight
from deskhand.packs.browser import frames, seeing, waiting
from deskhand.packs.browser.arguments import Extraction
from deskhand.packs.browser.driver import Navigated
from deskhand.packs.browser.reactions import Report, Step, settle
from deskhand.packs.browser.visit import Visit
from deskhand.targeting import outline
from deskhand.targeting.outcomes import ActionOutcome

CONTENT_ROOM = 20_000


async def fields_of(visit: Visit, fields: list[Extraction], frame: str | None = None) -> dict[str, Any]:
    """Each field from the first frame that has it, or with `all` from every frame."""
    request = [field.model_dump(exclude_none=True) for field in fields]
    data: dict[str, Any] = {field.name: [] if field.all else None for field in fields}
    for inner in await frames.everywhere(visit, frame):
        with contextlib.suppress(Navigated):
            await visit.page.uncover(inner, force=False, listeners=False)
        found = (await visit.look(inner, "extract", fields=request))["records"][0]
        for field in fields:
            if field.all:
                data[field.name] = (data[field.name] + found[field.name])[: field.max_items]
            elif data[field.name] is None:
                data[field.name] = found[field.name]
    return data


async def extract(step: Step) -> Report:
    action = step.action
    fields = action.fields or [Extraction(selector=action.selector)]
    data = await fields_of(step.visit, fields, action.frame)
    empty = [name for name, value in data.items() if value in (None, [])]
    note = f"Nothing was found for {', '.join(empty)}." if empty else None
    return step.report(
        ActionOutcome.UNCONFIRMED if len(empty) == len(data) else ActionOutcome.CONFIRMED, data=data, note=note
    )


async def read(step: Step) -> Report:
    visit, offset = step.visit, step.action.offset
    sight = await seeing.look(visit, "content", offset, await frames.start(visit, step.action.frame))
    lines = seeing.lines(sight.near, "content")
    text, following = outline.page(lines, offset, min(CONTENT_ROOM, visit.call.room // 2))
    following = following or (len(lines) if sight.more else None)
    return step.report(ActionOutcome.CONFIRMED, data={"text": text} | ({"next_offset": following} if following else {}))


async def scan(step: Step) -> Report:
    """Collect the items of a list that loads, or draws, more as it is scrolled."""
    visit, action = step.visit, step.action
    frame = await frames.start(visit, action.frame)
    fields = [field.model_dump(exclude_none=True) for field in action.fields or [Extraction(name="text")]]
    items: dict[str, Any] = {}
    note = "It stopped at max_steps."

    async def collect() -> bool:
        """Whether there was anything new. Without a key, rows that are alike and drawn together are each an item."""
        known, alike = len(items), Counter[str]()
        for item in (await visit.look(frame, "extract", fields=fields, items=action.item_selector))["records"]:
            key = compact(item.get(action.key_field or "", item))
            alike[key] += action.key_field not in item
            items.setdefault(f"{alike[key]} {key}", item)
        return len(items) > known

    await collect()
    for _ in range(action.max_steps):
        if len(items) >= action.max_items or weight(items) > visit.call.room or visit.call.time_left <= 2:
            note = "There may be more."
            break
        moved = (await visit.look(frame, "scroll", pages=0.8, around=action.item_selector))["moved"]
        await settle(visit, 0)
        if not (await waiting.until(visit, collect, 0 if moved else action.wait_s) or moved):
            note = "It reached the end."
            break
    found = list(items.values())[: action.max_items]
    return step.report(ActionOutcome.CONFIRMED if found else ActionOutcome.UNCONFIRMED, data=found, note=note)
