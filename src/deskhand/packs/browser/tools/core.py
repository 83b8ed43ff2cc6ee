"""The tools that most work is done with: `browser_do`, `browser_act`, `browser_observe` and `browser_find`."""

import contextlib
import itertools
import time
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema as Rare

from deskhand.base.errors import Invalid
from deskhand.base.text import json_size
from deskhand.gate.arguments import Result, added
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.browser import sites
from deskhand.packs.browser.actions import extracting
from deskhand.packs.browser.actions.arguments import Action, Extractions, InTab, Place, Seconds, Url
from deskhand.packs.browser.browsers import Browsers
from deskhand.packs.browser.driver import Browser, DialogOpen
from deskhand.packs.browser.pack import needs_sites, pack
from deskhand.packs.browser.reading import finding, logs, screenshots
from deskhand.packs.browser.tools.intents import intent_of
from deskhand.packs.browser.tools.perform import Observe, Seen, describe, perform
from deskhand.packs.browser.visit import opening, visiting
from deskhand.shared.credentials import Auth
from deskhand.targeting import matching, outline
from deskhand.targeting.node import CONTROLS
from deskhand.targeting.outcomes import ACTION_LIMIT
from deskhand.targeting.target import Words

T = TypeVar("T")
Actions = Annotated[list[Action], Field(max_length=ACTION_LIMIT)]
State = Literal["none", "compact", "full"]
FOREGROUND = "The tab stayed in the background: only the person brings one to the front."


class Act(InTab):
    actions: Annotated[Actions, Field(min_length=1)]
    observation_id: Rare[Words | None] = None
    return_state: State = "compact"
    allow_foreground: Rare[bool] = False
    frame: Rare[Words | None] = None


class Do(InTab):
    url: Url | None = None
    actions: Annotated[Actions, WithJsonSchema({"type": "array", "items": {"type": "object"}})] | None = None
    """As in browser_act."""
    extract: Annotated[Extractions, WithJsonSchema({"type": "object"})] | None = None
    """{name: CSS selector}"""
    new_tab: bool | None = None
    background: Rare[bool] = True
    wait_after_open: Rare[bool] = True
    return_state: State | None = None
    close_after: bool = False
    allow_foreground: Rare[bool] = False
    debug: Rare[bool] = False
    auth: Rare[Auth | None] = added(None)

    def opens_in(self, call: Call) -> Browser | None:
        """The browser that gets a new tab, if one does."""
        browsers, named = call.service(Browsers), self.tab_handle or self.tab_index
        wanted = not named if self.new_tab is None else self.new_tab
        if not self.url or (not wanted and (named or browsers.has_current(call))):
            return None
        if self.tab_handle:
            return browsers.by_handle(self.tab_handle, call).browser
        return browsers.named(call, self.browser, sites.address(self.url))


class Find(Place, InTab):
    text: Words | None = None
    max_results: Annotated[int, Field(ge=1, le=100)] = 5
    actionable_only: bool = False
    wait_timeout_s: Seconds = 0


class Found(Result):
    ok: bool = True
    tab_handle: str
    url: str
    total: int
    matches: list[dict[str, str]]
    outline: str


async def prepare_do(call: Call, args: Do) -> Intent:
    intent = await intent_of(call, args, args.actions or [], args.url, opens_in=args.opens_in(call))
    if args.auth:
        if not args.url:
            raise Invalid("invalid_arguments", "`auth` is for the site of a `url`. Give both.")
        told = f"Sign in as {args.auth.username}, with the password: {args.auth.password}"
        intent = replace(
            intent,
            summary=f"{intent.summary}\n{told}",
            outbound=(*intent.outbound, args.auth.username, args.auth.password),
        )
    if args.close_after and not args.url and not (await args.tab(call)).ours:
        return Intent(
            intent.effect | Effect.SEND, intent.summary + "\nClose the tab", intent.outbound, intent.destination
        )
    return intent


async def prepare_act(call: Call, args: Act) -> Intent:
    return await intent_of(call, args, args.actions)


@pack.tool(
    effect=Effect.NETWORK,
    may=Effect.SEND | Effect.CHANGE_FILES,
    prepare=prepare_do,
    needs=needs_sites,
    core=True,
    keywords="open web page site url form login chrome safari navigate scrape",
)
async def browser_do(call: Call, args: Do) -> Seen:
    """Open a url in a background tab and run actions on it, in one call. With no actions, gives the outline."""
    browsers, url = call.service(Browsers), args.url and sites.address(args.url)
    async with contextlib.AsyncExitStack() as stack:
        if url and (browser := args.opens_in(call)):
            await browsers.rules(call, browser).admit(url)
            visit = await stack.enter_async_context(
                opening(call, browser, url, wait=args.wait_after_open, auth=args.auth)
            )
        else:
            acts = bool(url or args.actions or args.close_after)
            visit = await stack.enter_async_context(visiting(call, await args.tab(call), acts=acts))
            if url:
                await visit.rules.admit(url)
                await visit.go(url, wait=args.wait_after_open, auth=args.auth)
        state = args.return_state or ("none" if args.actions or args.extract else "full")
        seen = await perform(visit, args.actions or [], state, extract=args.extract, timed=args.debug)
        seen.add_note(FOREGROUND if args.allow_foreground or not args.background else None)
        if args.close_after and seen.ok and not (seen.closed or seen.dialog):
            await browsers.close(visit.tab)
            seen.closed = True
        return seen


@pack.tool(
    effect=Effect.NETWORK,
    may=Effect.SEND | Effect.CHANGE_FILES,
    prepare=prepare_act,
    needs=needs_sites,
    core=True,
    keywords="click type fill form select press drag hover upload dialog web page",
)
async def browser_act(call: Call, args: Act) -> Seen:
    """Act in a tab. Target by element_id, query (its words), role, selector or x,y; within or intent settles a tie.
    Each action reports its outcome; never repeat those that ran.
    """
    actions = [one.model_copy(update={"frame": one.frame or args.frame}) for one in args.actions]
    async with visiting(call, await args.tab(call), acts=True) as visit:
        seen = await perform(visit, actions, args.return_state, since=args.observation_id)
    seen.add_note(FOREGROUND if args.allow_foreground else None)
    return seen


@pack.tool(
    effect=Effect.READ,
    needs=needs_sites,
    core=True,
    keywords="read web page outline text screenshot console network requests",
)
async def browser_observe(call: Call, args: Observe) -> Seen:
    """A tab's outline near the viewport; page on with offset. visual adds an image."""
    if args.visual == "element" and not args.element_id:
        raise Invalid("invalid_arguments", "An element's image needs its element_id.")
    async with visiting(call, await args.tab(call)) as visit:
        seen = Seen(tab_handle=visit.tab.handle)
        try:
            await visit.loaded()
            await visit.announce("read")
            if args.visual != "none":
                element = visit.tab.elements.get(args.element_id or "") if args.visual == "element" else None
                seen.image, seen.note = await screenshots.take(visit, args.visual, element)
            if args.scope == "console":
                both = logs.console(visit), logs.failures(visit, visit.page.requests)
                room = min(outline.MAX_BYTES, call.max_bytes) // 2
                seen.console, seen.failed_requests = (_latest(lines, room) for lines in both)
            elif args.request_id is not None:
                room = min(extracting.CONTENT_BYTES, call.max_bytes // 2)
                seen.request, seen.next_offset = await logs.request(visit, args.request_id, args.offset, room)
            elif args.scope == "network":
                _list_requests(logs.requests(visit), args.offset, seen, min(outline.MAX_BYTES, call.max_bytes))
            else:
                await describe(
                    visit,
                    seen,
                    args,
                    min(extracting.CONTENT_BYTES, call.max_bytes) if args.scope == "content" else outline.MAX_BYTES,
                )
        except DialogOpen as blocked:
            await visit.rules.admit(visit.tab.url)
            seen.dialog, seen.note = visit.page.dialog, blocked.message
        seen.place(visit)
        return seen


def _latest(lines: list[T], max_bytes: int) -> list[T]:
    sizes = itertools.accumulate(json_size(line) + 1 for line in reversed(lines))
    return lines[len(lines) - sum(size < max_bytes for size in sizes) :]


def _list_requests(requests: list[dict[str, Any]], offset: int, seen: Seen, max_bytes: int) -> None:
    """The latest, and with an offset those before them."""
    seen.requests = _latest(requests[: max(len(requests) - offset, 0)], max_bytes)
    if (shown := offset + len(seen.requests)) < len(requests):
        seen.truncated, seen.next_offset = True, shown
    seen.add_note("Give an id as request_id for its headers and bodies." if requests else None)


@pack.tool(effect=Effect.READ, needs=needs_sites, keywords="search locate element button link web page")
async def browser_find(call: Call, args: Find) -> Found:
    """Find elements anywhere in a tab by their words, role or selector, best first."""
    place = args.model_copy(update={"text_match": args.text_match or args.text})
    if not place.given:
        raise Invalid("invalid_arguments", "Give a query, a role, a text or a selector.")
    roles, deadline = CONTROLS if args.actionable_only else None, time.monotonic() + args.wait_timeout_s
    async with visiting(call, await args.tab(call)) as visit:
        await visit.announce("read")
        while not (
            matches := await finding.ranked(await finding.gather(visit, place, roles, thorough=True), place, roles)
        ):
            if time.monotonic() >= deadline:
                break
            await finding.pause(visit, deadline)
        nodes = [match.node for match in matches[: args.max_results]]
        return Found(
            tab_handle=visit.tab.handle,
            url=sites.shown(visit.tab.url),
            total=len(matches),
            matches=[matching.candidate(node, nodes) for node in nodes],
            outline="\n".join(outline.lines(nodes)),
        )
