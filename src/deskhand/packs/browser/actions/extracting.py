"""Actions that read: `extract`, `scan` and `read`."""

import contextlib
import time
from collections import Counter
from typing import Any

from deskhand.base.text import compact, json_size
from deskhand.packs.browser.actions import waiting
from deskhand.packs.browser.actions.arguments import Extraction
from deskhand.packs.browser.actions.reactions import Report, Step, wait_until_quiet
from deskhand.packs.browser.driver import Navigated
from deskhand.packs.browser.reading import frames, outlines
from deskhand.packs.browser.visit import Visit
from deskhand.targeting import outline
from deskhand.targeting.outcomes import ActionOutcome

CONTENT_BYTES = 20_000


async def fields_of(visit: Visit, fields: list[Extraction], frame: str | None = None) -> tuple[dict[str, Any], str]:
    """Each field from the first frame that has it, or with `all` from every frame; and what was left out."""
    data: dict[str, Any] = {field.name: [] if field.all else None for field in fields}
    cut: list[str] = []
    for inner in await frames.everywhere(visit, frame):
        with contextlib.suppress(Navigated):
            await visit.page.uncover(inner, force=False, listeners=False)
        request = [
            field.model_dump(exclude_none=True) | {"had": len(data[field.name] or ())}
            for field in fields
            if field.all or data[field.name] is None
        ]
        answer = await visit.look(inner, "extract", fields=request)
        cut += answer["cut"]
        for name, found in answer["records"][0].items():
            data[name] = data[name] + found if data[name] else found
    return data, " ".join(dict.fromkeys(cut))


async def extract(step: Step) -> Report:
    action = step.action
    fields = action.fields or [Extraction(selector=action.selector)]
    data, cut = await fields_of(step.visit, fields, action.frame)
    empty = [name for name, value in data.items() if value in (None, [])]
    note = (f"Nothing was found for {', '.join(empty)}. {cut}".strip() if empty else cut) or None
    return step.report(
        ActionOutcome.UNCONFIRMED if len(empty) == len(data) else ActionOutcome.CONFIRMED, data=data, note=note
    )


async def read(step: Step) -> Report:
    visit, offset = step.visit, step.action.offset
    sight = await outlines.look(visit, "content", offset, await frames.start(visit, step.action.frame))
    lines = outlines.lines(sight.near, "content")
    text, following = outline.page(lines, offset, min(CONTENT_BYTES, visit.call.max_bytes // 2))
    following = following or (len(lines) if sight.more else None)
    data = {"text": text} | ({"next_offset": following} if following else {})
    return step.report(ActionOutcome.UNCONFIRMED if sight.note else ActionOutcome.CONFIRMED, data=data, note=sight.note)


async def scan(step: Step) -> Report:
    """Collect the items of a list that loads, or draws, more as it is scrolled."""
    visit, action = step.visit, step.action
    frame = await frames.start(visit, action.frame)
    fields = [field.model_dump(exclude_none=True) for field in action.fields or [Extraction(name="text")]]
    items: dict[str, Any] = {}
    ending, remarks = "It stopped at max_steps.", list[str]()

    async def collect() -> bool:
        """Whether there was anything new. Without a key, rows that are alike and drawn together are each an item."""
        known, alike = len(items), Counter[str]()
        answer = await visit.look(frame, "extract", fields=fields, items=action.item_selector)
        remarks.extend(answer["cut"])
        for item in answer["records"]:
            key = compact(item.get(action.key_field or "", item))
            alike[key] += action.key_field not in item
            items.setdefault(f"{alike[key]} {key}", item)
        return len(items) > known

    await collect()
    began, expecting = time.monotonic(), True
    for number in range(action.max_steps):
        if (
            len(items) >= action.max_items
            or json_size(items) > visit.call.max_unpaged_bytes
            or visit.call.time_left <= 2
        ):
            ending = "There may be more."
            break
        scrolled = await visit.look(frame, "scroll", pages=0.8, around=action.item_selector)
        if scrolled["began"] and not number:
            remarks.append(f"It began {scrolled['began']} px down, so items above may be missing.")
        await wait_until_quiet(visit, 0)
        # Scrolling on over rows that are still to be drawn would lose them. What follows the list is waited on once.
        waits = not scrolled["moved"] or (expecting and scrolled["outran"])
        fresh = await waiting.until(visit, collect, action.wait_s if waits else 0)
        expecting = fresh or (expecting and not waits)
        if not (fresh or scrolled["moved"]):
            loading = any(one.at >= began and one.from_script for one in visit.page.in_flight.values())
            ending = "The page is still loading, so there may be more." if loading else "It reached the end."
            break
    note = " ".join(dict.fromkeys([ending, *remarks]))
    found = list(items.values())[: action.max_items]
    return step.report(ActionOutcome.CONFIRMED if found else ActionOutcome.UNCONFIRMED, data=found, note=note)
