"""The pack's service: the three ways to a browser, and the tabs that agents know in them."""

import asyncio
import contextlib
import itertools
import shutil
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from deskhand.base.errors import Conflict, Invalid, Refused, Retry, ToolError
from deskhand.base.state import new_id
from deskhand.base.tasks import Tasks
from deskhand.gate.call import Call
from deskhand.gate.services import Services
from deskhand.gate.sessions import Session
from deskhand.packs.browser import driver
from deskhand.packs.browser.chromium.companion import RECORD, Companion
from deskhand.packs.browser.chromium.own import OwnChromium
from deskhand.packs.browser.driver import TOP, Browser, Listing, Navigated
from deskhand.packs.browser.safari import Safari
from deskhand.packs.browser.settings import BrowserSettings
from deskhand.packs.browser.sites import Rules, Sites
from deskhand.packs.browser.tab import Elements, Tab
from deskhand.person.inbox import Item

TAB_LIMIT, MINUTE = 30, 60
REST_SECONDS, AFTERMATH_SECONDS = 3, 7


@dataclass(eq=False)
class Checkpoint:
    """A step that was handed to the person."""

    tab: Tab
    client: str
    category: str
    message: str
    completed_actions: int | None
    challenge: str | None
    """What the tab showed at the time. When it shows no such thing, the step is over."""
    item: Item | None = None
    state: str = "waiting"
    id: str = field(default_factory=lambda: new_id("cp"))
    at: float = field(default_factory=time.time)
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Browsers:
    def __init__(self, services: Services) -> None:
        self._services, self.tasks = services, Tasks()
        self.sites = Sites(services)
        self.own, self.companion = OwnChromium(services, self.sites), Companion(services, self.sites)
        self.safari = Safari(self.sites)
        self.tabs: dict[str, Tab] = {}
        self.checkpoints: dict[str, Checkpoint] = {}
        self.scripted: set[str] = set()
        """The origins on which an agent's own script has run. No saved secret is typed there."""
        self.entrusted: set[str] = set()
        """Those on which a saved secret was typed. No script runs there."""
        self._used_at = time.monotonic()
        self._idling: asyncio.Task[None] | None = None
        self._numbers = itertools.count(1)
        self._current: dict[str, Tab] = {}
        """Each session's last tab."""

    @property
    def all(self) -> tuple[Browser, ...]:
        return self.own, self.companion, self.safari

    @property
    def uploads(self) -> Path:
        return self.own.folder / "uploads"

    def is_wanted(self) -> bool:
        """Whether Deskhand's own browser has been used lately, or the person has one of its tabs."""
        tabs = [tab for tab in self.tabs.values() if tab.browser is self.own]
        if any(tab.lock.locked() or self.checkpoint_on(tab) or (tab.page and tab.page.with_person) for tab in tabs):
            return True
        minutes = self._services.settings.last_good().of(BrowserSettings).idle_minutes
        last = max([self._used_at, *(tab.used_at for tab in tabs)])
        arriving = any(one.state == "inProgress" for one in self.own.downloads)
        return arriving or not minutes or time.monotonic() - last < minutes * MINUTE

    async def _quit_when_idle(self) -> None:
        while self.own.running:
            await asyncio.sleep(MINUTE / 2)
            await self.own.quit_unless(self.is_wanted)
        await self.listed(self.own)  # Its tabs are forgotten.

    def rules(self, call: Call, browser: Browser) -> Rules:
        return self.sites.rules(personal=browser.personal, settings=call.settings)

    def named(self, call: Call, name: str | None, url: str | None = None) -> Browser:
        match name or call.settings.of(BrowserSettings).default:
            case "safari":
                return self.safari
            case "chrome" if self.companion.is_set_up:
                return self.companion
            case "auto" if self.companion.running:
                # What only `*` allows opens where the person is signed in to nothing.
                wildcard = (
                    url and not self.rules(call, self.companion).lists(url) and self.rules(call, self.own).lists(url)
                )
                return self.own if wildcard else self.companion
        return self.own

    def known(self, browser: Browser, native: str) -> Tab:
        tab = next((tab for tab in self.tabs.values() if (tab.browser, tab.native) == (browser, native)), None)
        if tab is None:
            tab = Tab(browser, native, Elements(self._numbers))
            self.tabs[tab.handle] = tab
        return tab

    async def listed(self, browser: Browser) -> list[tuple[Tab, Listing]]:
        before = [tab for tab in self.tabs.values() if tab.browser is browser]
        found = [(self.known(browser, listing.native), listing) for listing in await browser.tabs()]
        for tab, listing in found:
            tab.url, tab.title = listing.url, listing.title
        for tab in set(before) - {tab for tab, _ in found}:
            self.forget(tab)
        return found

    def by_handle(self, handle: str, call: Call | None = None) -> Tab:
        if call and not call.limits.allows_tab(handle):
            raise Refused("scope_denied", "You were not given that tab. Open your own.", retry=Retry.NEVER_RETRY)
        if (tab := self.tabs.get(handle)) is None:
            raise driver.tab_closed()
        return tab

    async def meant(self, call: Call, name: str | None, handle: str | None, window: int, index: int | None) -> Tab:
        """By handle, by position, the session's last, or else the one that the person has in front."""
        if handle:
            return self.by_handle(handle, call)
        browser, last = self.named(call, name), self._current.get(call.session.id)
        if last and index is None and (not name or last.browser is browser):
            return self.by_handle(last.handle)
        for tab, listing in await self.listed(browser):
            if listing.window == window and (listing.active if index is None else listing.index == index):
                return self.by_handle(tab.handle, call)
        raise Invalid("no_tab", "No tab is meant. Give a tab_handle, or open a url with browser_do.")

    def has_current(self, call: Call) -> bool:
        return (last := self._current.get(call.session.id)) is not None and last.handle in self.tabs

    def use(self, call: Call, tab: Tab) -> None:
        live = {session.id for session in self._services.sessions.live()}
        self._current = {name: last for name, last in self._current.items() if name in live} | {call.session.id: tab}

    async def open(self, call: Call, browser: Browser) -> Tab:
        await self._make_room(call, browser)
        self._used_at = time.monotonic() if browser is self.own else self._used_at
        tab = self.known(browser, await browser.open())
        if browser is self.own and (self._idling is None or self._idling.done()):
            self._idling = self.tasks.start(self._quit_when_idle())
        tab.ours = True
        call.limits.keep_tab(tab.handle)
        self._services.events.publish("browser")
        return tab

    async def _make_room(self, call: Call, browser: Browser) -> None:
        if sum(tab.ours and tab.browser is browser for tab in self.tabs.values()) < TAB_LIMIT:
            return
        if len(ours := [tab for tab, _ in await self.listed(browser) if tab.ours]) < TAB_LIMIT:
            return
        spare = [
            tab
            for tab in ours
            if self._services.leases.holder(tab.resource) in (None, call.session)
            and call.limits.allows_tab(tab.handle)
            and not (browser.personal or tab.lock.locked() or self.checkpoint_on(tab))
        ]
        if not spare:
            message = f"Agents have {TAB_LIMIT} tabs open. Close some with browser_close_tab, or use one again."
            raise Conflict("tab_limit", message, retry=Retry.FIX_ARGUMENTS)
        await self.close(min(spare, key=lambda tab: tab.used_at))

    async def close(self, tab: Tab) -> None:
        await tab.browser.close(tab.native)
        self.forget(tab)

    def forget(self, tab: Tab) -> None:
        self.tabs.pop(tab.handle, None)
        self._used_at = max(self._used_at, tab.used_at) if tab.browser is self.own else self._used_at
        self._services.leases.release(tab.resource)
        if tab.resting:
            tab.resting.cancel()
        if checkpoint := self.checkpoint_on(tab):
            self.end_checkpoint(checkpoint, "tab_closed")
        for folder in tab.staged:
            self.tasks.start(asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True))
        self._services.events.publish("browser")

    def checkpoint_on(self, tab: Tab) -> Checkpoint | None:
        return next((one for one in self.checkpoints.values() if one.tab is tab and one.state == "waiting"), None)

    def end_checkpoint(self, checkpoint: Checkpoint, state: str) -> None:
        if checkpoint.state == "waiting":
            checkpoint.state = state
            checkpoint.over.set()
            if (page := checkpoint.tab.page) and page.console is not None:  # Either may hold what was typed.
                page.console.clear()
                page.requests.clear()
            if checkpoint.item:
                self._services.inbox.withdraw(checkpoint.item)
            self._services.events.publish("browser")

    async def show(self, tab: Tab) -> None:
        """For the person's own request, and for nothing that an agent can call."""
        await tab.browser.show(tab.native)
        if tab.page and not tab.page.detached:
            await tab.page.hand_over(True)
            with contextlib.suppress(ToolError, Navigated):
                await tab.page.ask(TOP, "release", {})

    def let_rest(self, tab: Tab, session: Session) -> None:
        if tab.handle in self.tabs:
            tab.resting = self.tasks.start(self._rest(tab, session))

    async def _rest(self, tab: Tab, session: Session) -> None:
        """Stop drawing an idle tab. In the person's browser, let go of it once no session has a use for it."""
        await asyncio.sleep(REST_SECONDS)
        if not (page := tab.page):
            return
        await page.rest()
        if not tab.browser.personal:
            return
        leases, until = (
            self._services.leases,
            tab.used_at + self._services.settings.last_good().of(BrowserSettings).lease_seconds,
        )
        with contextlib.suppress(ToolError):
            if not tab.ours:  # Between calls, the person must be able to go where they like in a tab of their own.
                await asyncio.sleep(AFTERMATH_SECONDS if leases.holder(tab.resource) else 0)
                await page.hand_over(True)
            # Letting go ends its element ids, so it is kept for a session that has only looked, too.
            while not page.detached and (
                leases.holder(tab.resource)
                or self.checkpoint_on(tab)
                or (not session.ended and time.monotonic() < until)
            ):
                await asyncio.sleep(REST_SECONDS)
            page.detached = True
            await tab.browser.release(tab.native)


@contextlib.asynccontextmanager
async def running(services: Services) -> AsyncIterator[Browsers]:
    browsers = Browsers(services)
    await asyncio.to_thread(shutil.rmtree, browsers.uploads, ignore_errors=True)
    if services.state.read(RECORD):
        await browsers.companion.listen()
    try:
        yield browsers
    finally:
        await browsers.tasks.cancel()
        for browser in browsers.all:
            await browser.stop()
        await asyncio.to_thread(shutil.rmtree, browsers.uploads, ignore_errors=True)
