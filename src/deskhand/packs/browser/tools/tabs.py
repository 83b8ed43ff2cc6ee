"""Listing, opening and closing tabs, and asking the person to look at one."""

from typing import Annotated

from pydantic import Field

from deskhand.base.errors import Refused, Retry, ToolError
from deskhand.base.text import shorten
from deskhand.gate.arguments import Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.browser import sites
from deskhand.packs.browser.actions.arguments import InBrowser, InTab, Url
from deskhand.packs.browser.browsers import Browsers
from deskhand.packs.browser.driver import Browser
from deskhand.packs.browser.pack import needs_sites, pack
from deskhand.packs.browser.tab import Tab
from deskhand.packs.browser.tools import checkpoints, core
from deskhand.packs.browser.tools.perform import Seen
from deskhand.targeting.target import Words


class Listed(Result):
    tab_handle: str
    browser: str
    url: str
    title: str
    window_index: int
    tab_index: int
    active: bool | None
    sleeping: bool | None
    leased_by: str | None


class Tabs(Result):
    ok: bool = True
    tabs: list[Listed]
    not_allowed: int | None
    """How many more are open, on sites that are not allowed."""


class Open(InTab):
    url: Url
    new_tab: bool | None = None
    """By default, unless a tab is named."""
    background: bool = True

    def as_do(self) -> core.Do:
        return core.Do.model_validate(self.model_dump() | {"return_state": "none"})


class Close(InTab):
    tab_handles: Annotated[list[Words], Field(max_length=100)] | None = None

    async def tabs(self, call: Call) -> list[Tab]:
        if self.tab_handles is None:
            return [await self.tab(call)]
        handles = dict.fromkeys(filter(None, [self.tab_handle, *self.tab_handles]))
        return [call.service(Browsers).by_handle(handle, call) for handle in handles]


class Closed(Result):
    ok: bool
    closed: list[str]
    error: dict[str, object] | None = None


class Activate(InTab):
    allow_foreground: bool = False
    """Grants nothing."""


@pack.tool(effect=Effect.READ, needs=needs_sites, keywords="open tabs windows chrome safari")
async def browser_list_tabs(call: Call, args: InBrowser) -> Tabs:
    """List the open tabs that are on allowed sites."""
    browsers, shown, hidden = call.service(Browsers), [], 0
    chosen: list[Browser] = [browsers.named(call, args.browser)]
    for browser in chosen if args.browser else dict.fromkeys([*chosen, *(one for one in browsers.all if one.running)]):
        rules = browsers.rules(call, browser)
        for tab, listing in await browsers.listed(browser):
            closed = not rules.lists(listing.url) or sites.endpoint(listing.url)[1] in call.services.own_ports
            if closed or not call.limits.allows_tab(tab.handle):
                hidden += 1
                continue
            await call.taint(sites.origin(listing.url))
            holder = call.services.leases.holder(tab.resource)
            shown.append(
                Listed(
                    tab_handle=tab.handle,
                    browser=browser.name,
                    url=sites.shown(listing.url),
                    title=shorten(listing.title, 120),
                    window_index=listing.window,
                    tab_index=listing.index,
                    active=listing.active or None,
                    sleeping=listing.sleeping or None,
                    leased_by=holder.caller.client.name if holder and holder is not call.session else None,
                )
            )
    return Tabs(tabs=shown, not_allowed=hidden or None)


async def _prepare_open(call: Call, args: Open) -> Intent:
    return await core.prepare_do(call, args.as_do())


@pack.tool(effect=Effect.NETWORK, prepare=_prepare_open, needs=needs_sites, keywords="navigate go visit web page")
async def browser_open_url(call: Call, args: Open) -> Seen:
    """Open an address in a background tab."""
    return await core.browser_do(call, args.as_do())


async def _prepare_close(call: Call, args: Close) -> Intent:
    """A tab of the person's may hold work that closing would lose."""
    theirs = [sites.origin(tab.url) for tab in await args.tabs(call) if not tab.ours]
    if not theirs:
        return Intent(Effect.READ, "Close tabs that agents opened")
    effect = Effect.SEND | Effect.IRREVERSIBLE
    return Intent(effect, f"Close your tabs on {', '.join(theirs)}", why_irreversible="what is typed there is lost")


@pack.tool(effect=Effect.READ, may=Effect.SEND, prepare=_prepare_close, needs=needs_sites, keywords="web page")
async def browser_close_tab(call: Call, args: Close) -> Closed:
    """Close a tab, or several."""
    browsers, closed = call.service(Browsers), list[str]()
    for tab in (tabs := await args.tabs(call)):
        call.services.leases.require_free(tab.resource, call.session)
        if not tab.ours:
            await browsers.listed(tab.browser)
            await browsers.rules(call, tab.browser).admit(tab.url)
    for tab in tabs:
        try:
            await browsers.close(tab)
        except ToolError as error:
            if not closed:
                raise
            return Closed(ok=False, closed=closed, error=error.contract | {"message": error.message})
        closed.append(tab.handle)
    return Closed(ok=True, closed=closed)


@pack.tool(effect=Effect.READ, needs=needs_sites, keywords="show focus front foreground switch")
async def browser_activate_tab(call: Call, args: Activate) -> Result:
    """Ask the person to bring a tab to the front. An agent cannot, and need not: tabs are worked in the background."""
    tab = await args.tab(call)
    await call.service(Browsers).rules(call, tab.browser).admit(tab.url)
    item = checkpoints.offer_to_show(call, tab, f"Look at a tab on {sites.origin(tab.url)}")
    raise Refused(
        "foreground_denied",
        "Only the person brings a tab to the front. They now have a Show tab button for it in the dashboard. "
        "You can go on working in it by its tab_handle.",
        retry=Retry.NEVER_RETRY,
        approval_id=item.id,
    )
