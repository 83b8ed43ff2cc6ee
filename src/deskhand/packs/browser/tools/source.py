"""A page beneath its outline: its HTML, its tree of elements, and an agent's own script."""

import re
from typing import Annotated, Any

from pydantic import Field

from deskhand.base.errors import Conflict, Refused, Retry
from deskhand.base.text import truncate
from deskhand.gate.arguments import Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.browser import sites
from deskhand.packs.browser.actions.arguments import InTab, Typed
from deskhand.packs.browser.driver import TOP, Answer
from deskhand.packs.browser.pack import needs_sites, pack
from deskhand.packs.browser.tab import Tab
from deskhand.packs.browser.visit import visiting

SCRIPTS = Effect.NETWORK | Effect.SEND
HTML_LIMIT = 20_000_000


class Html(InTab):
    max_chars: Annotated[int, Field(ge=1)] | None = None
    offset: Annotated[int, Field(ge=0)] = 0


class Snapshot(InTab):
    max_depth: Annotated[int, Field(ge=0, le=40)] = 6
    max_children: Annotated[int, Field(ge=1, le=500)] = 25


class Script(InTab):
    js: Typed


class Source(Result):
    ok: bool = True
    tab_handle: str
    html: str | None = None
    truncated: bool | None = None
    next_offset: int | None = None
    snapshot: dict[str, Any] | None = None
    result: Any = None


@pack.tool(effect=Effect.READ, needs=needs_sites, keywords="source markup dom")
async def browser_get_html(call: Call, args: Html) -> Source:
    """A tab's HTML as it now stands, without passwords."""
    async with visiting(call, await args.tab(call)) as visit:
        limit = min(args.max_chars or call.max_bytes, call.max_bytes)
        if hidden := call.services.saved_secrets.all:  # It is masked whole, since a page of it could part a secret.
            whole = await call.in_thread(
                hidden.text, (await visit.look(TOP, "html", offset=0, limit=HTML_LIMIT))["html"]
            )
            answer: Answer = {
                "html": whole[args.offset : args.offset + limit],
                "more": len(whole) > args.offset + limit,
            }
        else:
            answer = await visit.look(TOP, "html", offset=args.offset, limit=limit)
    html = truncate(answer["html"], call.max_bytes)
    more = answer["more"] or len(html) < len(answer["html"])
    return Source(
        tab_handle=visit.tab.handle,
        html=html,
        truncated=more or None,
        next_offset=args.offset + len(html) if more else None,
    )


@pack.tool(effect=Effect.READ, needs=needs_sites, keywords="dom tree structure")
async def browser_get_snapshot(call: Call, args: Snapshot) -> Source:
    """A tab's elements as a tree, with tags, ids and classes, for writing selectors."""
    async with visiting(call, await args.tab(call)) as visit:
        answer = await visit.look(TOP, "snapshot", depth=args.max_depth, breadth=args.max_children)
    return Source(tab_handle=visit.tab.handle, snapshot=answer["tree"])


def _is_own_server(call: Call, tab: Tab) -> bool:
    """The session wrote what its job serves, so its script can do nothing there that the page could not."""
    local = re.fullmatch(r"http://(?:localhost|127\.0\.0\.1)(:\d+)", sites.origin(tab.url))
    return bool(local and f"localhost{local[1]}" in call.own_servers and not tab.browser.personal)


async def _prepare_script(call: Call, args: Script) -> Intent:
    origin = sites.origin((tab := await args.tab(call)).url)
    effect = SCRIPTS if _is_own_server(call, tab) else SCRIPTS | Effect.RAW_SCRIPT
    return Intent(effect, f"Run on {origin}:\n{args.js}", (args.js,), origin)


@pack.tool(
    effect=SCRIPTS, may=Effect.RAW_SCRIPT, prepare=_prepare_script, needs=needs_sites, keywords="javascript eval"
)
async def browser_execute_js(call: Call, args: Script) -> Source:
    """Run JavaScript in a tab and give its last value. Below trusted, only on a server that this session runs."""
    async with visiting(call, await args.tab(call), acts=True) as visit:
        await visit.announce("read")
        if (origin := sites.origin(visit.tab.url)) != call.intent.destination:
            raise Conflict("page_navigated", f"The tab has gone to {origin}, so the script did not run.")
        if origin in visit.browsers.entrusted:
            message = f"A saved secret was typed on {origin}, and a script could read it. Use extract or observe."
            raise Refused("script_after_secret", message, retry=Retry.NEVER_RETRY)
        visit.browsers.scripted.add(origin)
        value = await visit.page.evaluate(args.js)
    return Source(tab_handle=visit.tab.handle, result=call.services.saved_secrets.all.within(value))
