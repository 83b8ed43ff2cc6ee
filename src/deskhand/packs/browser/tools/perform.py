"""The reply about a tab: what the actions did, what came up meanwhile, and how the page now stands."""

import asyncio
import time
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema as Rare

from deskhand.base.errors import ToolError
from deskhand.base.text import json_size, shorten
from deskhand.gate import approvals
from deskhand.gate.arguments import Result, added
from deskhand.packs.browser import driver, sites
from deskhand.packs.browser.actions import extracting, reactions
from deskhand.packs.browser.actions.arguments import TRAVELS, Action, Extractions, InTab
from deskhand.packs.browser.actions.batch import Batch
from deskhand.packs.browser.actions.reactions import Report
from deskhand.packs.browser.driver import TOP, DialogOpen, Navigated
from deskhand.packs.browser.reading import frames, outlines
from deskhand.packs.browser.visit import Visit
from deskhand.targeting import outline
from deskhand.targeting.outcomes import all_ok
from deskhand.targeting.target import Words

REPLY_BYTES, COMPACT_BYTES = 7900, 2500


class Seen(Result):
    ok: bool = True
    tab_handle: str
    url: str | None = None
    title: str | None = None
    status: int | None = None
    """Of the page, when it is an error's."""
    actions: list[Report] | None = None
    automatic_retry: bool | None = None
    data: dict[str, Any] | None = None
    dialog: dict[str, Any] | None = None
    new_tab_handle: str | None = None
    download: str | None = None
    closed: bool | None = None
    observation_id: str | None = None
    unchanged: bool | None = None
    outline: str | None = None
    truncated: bool | None = None
    next_offset: int | None = None
    console: list[str] | None = None
    failed_requests: list[str] | None = None
    requests: list[dict[str, Any]] | None = None
    request: dict[str, Any] | None = None
    loading: bool | None = None
    note: str | None = None

    def add_note(self, note: str | None) -> None:
        self.note = " ".join(filter(None, [self.note, note])) or None

    def place(self, visit: Visit) -> None:
        tab, status = visit.tab, visit.page.status
        self.url = sites.shown(visit.call.services.saved_secrets.all.text(tab.url))
        self.title = shorten(tab.title, 150)
        self.status = status if status and status >= 400 else None


class Observe(InTab):
    scope: Literal["interactive", "visible", "content", "leaf", "console", "network"] = "interactive"
    """content is the readable text."""
    request_id: Rare[int | None] = added(None)
    offset: Annotated[int, Field(ge=0)] = 0
    max_elements: Rare[Annotated[int, Field(ge=1)] | None] = None
    visual: Literal["none", "viewport", "element", "full_page"] = "none"
    element_id: Words | None = None
    previous_observation_id: Words | None = None
    """Gives only what changed."""
    frame: Rare[Words | None] = None


async def perform(
    visit: Visit,
    actions: Sequence[Action],
    state: str,
    *,
    extract: Extractions | None = None,
    timed: bool = False,
    since: str | None = None,
) -> Seen:
    """Run the actions and describe the page. With `since`, an observation's id, describe only what changed."""
    page, began, batch = visit.page, time.monotonic(), Batch(visit, actions, timed=timed)
    # Either way, a tab that may not be read is refused outright.
    try:
        await (visit.rules.admit(visit.tab.url) if page.dialog else visit.announce("read"))
    except DialogOpen:
        pass
    except ToolError as error:  # The history is a way out of the browser's error page.
        if not (error.code == "navigation_failed" and actions and actions[0].type in TRAVELS):
            raise
    await batch.run()
    seen = Seen(ok=all_ok(batch.reports), tab_handle=visit.tab.handle, actions=batch.reports)
    seen.automatic_retry = False if not seen.ok and (batch.touched or page.closed) else None
    try:
        hung = any(report.error and report.error["code"] == "page_unresponsive" for report in batch.reports)
        if hung or ("" in page.loading and not page.dialog and actions):
            raise driver.unresponsive()
        if state != "none" or extract:
            await reactions.wait_until_quiet(visit, began if actions else 0)
        if extract and seen.ok:
            seen.data, cut = await extracting.fields_of(visit, extract)
            seen.add_note(cut)
        just_asked = actions and actions[-1].expect and seen.ok and not (page.dialog or page.closed)
        if state == "none" and not just_asked:
            await visit.look(TOP, "view")
        seen.place(visit)
        if state != "none":
            await describe(
                visit,
                seen,
                Observe(previous_observation_id=since),
                COMPACT_BYTES if state == "compact" else outline.MAX_BYTES,
            )
    except DialogOpen:
        seen.place(visit)
    except (ToolError, Navigated) as error:
        if not actions:
            raise
        if isinstance(error, ToolError) and not page.closed:
            seen.add_note(
                error.message
                + (" " + approvals.leave_request(visit.call, error.suggestion) if error.suggestion else "")
            )
            seen.ok &= not extract or seen.data is not None
    if refusal := visit.take_refusal():
        seen.add_note(f"The page then tried to go elsewhere, and was stopped: {refusal.message}")
    seen.dialog, seen.closed = page.dialog or batch.answered, page.closed or None
    seen.new_tab_handle = visit.opened[-1].handle if visit.opened else None
    if earlier := visit.opened[:-1]:
        seen.add_note(f"Also opened: {', '.join(tab.handle for tab in earlier)}.")
    if fresh := [one for one in page.downloads if one.at >= visit.call.attempt.at]:
        seen.download = shorten(fresh[-1].name, 200)
        which = f"each of the {len(fresh)} downloads" if fresh[1:] else "the download"
        seen.add_note(f"Collect {which} with browser_wait_for_download.")
        seen.add_note("It is a PDF: the action read gives its text." if page.opened_pdf else None)
    if page.challenged_by and seen.status == 401:
        seen.add_note(f"{page.challenged_by} asks for HTTP authentication. Open it with auth: {{username, password}}.")
    if visit.opened:
        visit.browsers.use(visit.call, visit.tab)
    if page.closed:
        visit.browsers.forget(visit.tab)
    return seen


async def describe(visit: Visit, seen: Seen, args: Observe, max_bytes: int) -> None:
    tab = visit.tab
    inside = tab.elements.get(args.element_id) if args.element_id else None
    frame = inside.frame if inside else await frames.start(visit, args.frame)
    sight = await outlines.look(visit, args.scope, args.offset, frame, inside)
    nodes = sight.near + sight.far
    lines = outlines.lines(nodes, args.scope)
    seen.place(visit)
    seen.add_note(sight.note)
    if sight.loading or visit.is_fetching:
        seen.loading = True
        seen.add_note("The page is still loading, so there may be more. Wait, or observe again.")
    if args.scope != "content":
        max_bytes = min(
            max_bytes, REPLY_BYTES - 300 - (0 if seen.actions else json_size(seen.model_dump(exclude_none=True)))
        )
    max_bytes = min(max_bytes, max(visit.call.max_bytes - json_size(seen.model_dump(exclude_none=True)), COMPACT_BYTES))
    if args.scope == "content" and args.offset < len(lines):
        max_bytes = max(max_bytes, json_size(lines[args.offset]))  # No page would hold the rest of a cut line.
    shown = lines
    if args.max_elements:
        ids = {node.id for node in nodes}
        starts = [at for at, text in enumerate(lines) if at >= args.offset and text.partition(" ")[0] in ids]
        shown = lines[: starts[args.max_elements]] if len(starts) > args.max_elements else lines
    seen.outline, end = outline.page(shown, args.offset, max_bytes)
    if end or sight.more or shown is not lines:
        seen.truncated, seen.next_offset = True, end or max(len(shown), 1)
    earlier = tab.observations.get(args.previous_observation_id or "")
    seen.observation_id = tab.remember(lines[args.offset : args.offset + outlines.PAGE_ITEMS])
    if earlier is not None:
        changes = await asyncio.to_thread(outline.changes, earlier, tab.observations[seen.observation_id])
        text, rest = outline.page(changes, 0, max_bytes)
        if rest is None:
            seen.outline, seen.unchanged, seen.truncated, seen.next_offset = text, not changes, None, None
        else:
            seen.add_note("So much changed that this is the whole outline.")
    elif args.previous_observation_id:
        seen.add_note("That observation is no longer kept, so this is the whole outline.")
