"""One call's use of one tab. Nothing that the page says gets past here unless its address is allowed."""

import contextlib
import re
import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import unquote

from deskhand.base.errors import Conflict, Invalid, Outcome, Refused, Retry, ToolError
from deskhand.gate.call import Call
from deskhand.outbound.concealing import REFERENCE
from deskhand.packs.browser import driver, sites
from deskhand.packs.browser.browsers import Browsers
from deskhand.packs.browser.driver import TOP, Answer, Frame, Navigated, Page
from deskhand.packs.browser.settings import BrowserSettings
from deskhand.packs.browser.sites import BLANK
from deskhand.packs.browser.tab import Element, Tab
from deskhand.shared import credentials
from deskhand.shared.credentials import Auth
from deskhand.targeting import outcomes
from deskhand.targeting.outcomes import Blocked
from deskhand.targeting.outline import line

LOAD_SECONDS = 30
# Once a document can be read, its images and late scripts are waited for only this long.
COMPLETE_SECONDS = 2
FETCH_SECONDS = 10
ATTEMPTS = 4
_IN_PART, _OF_CLASS = re.compile(r"[\^$*|~]\s*=|/\*"), re.compile(r"\[\s*class\s*[\^$*|~]=")
# The page script's own words, and what its caller looks through for saved secrets itself.
VERBATIM = frozenset({"address", "document", "kind", "kept", "problem", "pieces", "html"})


def _matches_in_part(request: dict[str, Any]) -> bool:
    selectors = (one.get(key) for one in (request, *request.get("fields", ())) for key in ("selector", "items"))
    return any(_IN_PART.search(_OF_CLASS.sub("", one)) for one in selectors if isinstance(one, str))


class Visit:
    def __init__(self, call: Call, tab: Tab, page: Page) -> None:
        self.call, self.tab, self.page = call, tab, page
        self.browsers = call.service(Browsers)
        self.rules = self.browsers.rules(call, tab.browser)
        self.addresses: dict[Frame, str] = {}
        """Of the frames that have answered in this call."""
        self.opened: list[Tab] = []
        self._admitted: set[str] = set()

    @property
    def load_seconds(self) -> float:
        return min(LOAD_SECONDS, self.call.time_left)

    async def ask(self, frame: Frame, name: str, document: str | None = None, /, **request: Any) -> Answer:
        answer = await self.page.ask(frame, name, request, document)
        await self._admit(frame, answer["address"])
        if _matches_in_part(request) and self.call.services.saved_secrets.names_for(answer["address"]):
            message = "This site has a saved secret, which a selector for part of an attribute could spell out."
            raise Refused("secret_by_selector", f"{message} Match whole values, or classes.", retry=Retry.FIX_ARGUMENTS)
        answer.update(self.call.services.saved_secrets.all.within(answer, VERBATIM))
        if frame is TOP:
            self.tab.title = answer["title"]
        if "problem" in answer:
            raise Invalid(answer["problem"], answer["message"])
        return answer

    async def look(self, frame: Frame, name: str, /, **request: Any) -> Answer:
        """For a request that changes nothing: if the document goes meanwhile, the next one is asked."""
        for _ in range(ATTEMPTS):
            with contextlib.suppress(Navigated):
                return await self.ask(frame, name, **request)
            await self.page.until(lambda: self.page.loading, 0.05)
            await self.loaded()
        raise driver.unresponsive()

    async def about(self, element: Element, name: str, /, **request: Any) -> Answer:
        """Ask about one element, in the document that it came from."""
        try:
            return await self.ask(element.frame, name, element.document, id=element.number, **request)
        except Navigated:
            raise self.tab.elements.stale(element) from None
        except Invalid as problem:
            gone = problem.code == "stale_element"
            raise (self.tab.elements.stale(element) if gone else _about(element, problem)) from None

    async def _admit(self, frame: Frame, url: str) -> None:
        if url.startswith("chrome-error:"):
            raise driver.not_loaded("the browser shows its own error page. Use back or reload, or open a url")
        if frame is TOP and url == BLANK and not self.tab.ours:
            sites.endpoint(url)  # A page of the person's can write into a blank tab.
        if (key := f"{frame is TOP} {url}") not in self._admitted and url != BLANK:
            await (self.rules.admit(url) if frame is TOP else self.rules.admit_frame(url))
            self._admitted.add(key)
            if frame is TOP:
                await self.call.taint(sites.origin(url))
        self.addresses[frame] = url
        if frame is TOP:
            self.tab.url = url

    @property
    def is_fetching(self) -> bool:
        """A request that has been open for long is one that waits for news."""
        recent = time.monotonic() - FETCH_SECONDS
        shaping = (one for one in self.page.in_flight.values() if one.from_script or one.kind in ("Script", "Document"))
        return "" in self.page.loading or any(one.at > recent for one in shaping)

    async def loaded(self) -> bool:
        """Wait for a navigation that is under way. False if it still is."""
        page = self.page
        if not (page.loading or not page.complete):
            return True
        if arrived := await page.arrived(self.load_seconds):
            await page.until(lambda: (page.complete and not page.loading) or page.dialog, COMPLETE_SECONDS)
            page.complete = True
            page.loading &= {""}  # A frame that is still loading is not waited for again.
        self.tab.stirred_at = time.monotonic()
        return arrived

    async def go(self, url: str, *, wait: bool = True, auth: Auth | None = None) -> None:
        if REFERENCE.search(unquote(url)):
            raise Invalid("secret_not_here", "A saved secret goes in a field or in `auth`, and never in an address.")
        self.page.refusal = self.page.opened_pdf = None
        if auth:
            pair = [await credentials.filled(self.call, text, url) for text in (auth.username, auth.password)]
            self.page.offer(sites.origin(url), *pair)
        await self.call.taint(sites.origin(url))
        await self.page.navigate(url, self.load_seconds)
        if not self.page.refusal:
            self.tab.url = url
            if wait:
                await self.loaded()
        if refusal := self.take_refusal():
            if not isinstance(refusal, Refused):
                raise refusal
            message = f"The page sent the browser on, and was stopped: {refusal.message}"
            raise Refused("browser_redirect_blocked", message, suggestion=refusal.suggestion, reason=refusal.code)
        self.tab.stirred_at = time.monotonic()

    def take_refusal(self) -> ToolError | None:
        refusal, self.page.refusal = self.page.refusal, None
        return refusal

    async def open_beside(self, url: str) -> None:
        """Open what the page wanted to open in front."""
        await self.rules.admit(url)
        async with opening(self.call, self.tab.browser, url) as other:
            self.opened.append(other.tab)

    async def adopt_opened(self) -> None:
        """Take in the tabs that the page opened by itself."""
        while self.page.opened:
            tab = self.browsers.known(self.tab.browser, self.page.opened.pop(0))
            tab.ours = True
            self.call.limits.keep_tab(tab.handle)
            with contextlib.suppress(ToolError, Navigated):  # It may have closed itself already.
                tab.page = page = tab.page or await tab.browser.attach(tab.native)
                if (await page.ask(TOP, "view", {}))["address"] == BLANK:
                    await self.page.until(lambda: self.page.refusal or page.arrivals, 0.3)  # noqa: B023
                if self.page.refusal:
                    await self.browsers.close(tab)
                    continue
            self.opened.append(tab)

    async def announce(self, doing: str) -> None:
        await self.look(TOP, "showOverlay", doing=doing)


def _about(element: Element, problem: Invalid) -> ToolError:
    match problem.code:
        case "element_disabled":
            return outcomes.disabled(element.node, problem.message)
        case "element_covered":
            return outcomes.covered(element.node, problem.message)
        case "element_hidden":
            message = f"{line(element.node)} is not on show, and scrolling does not bring it into view."
            return Blocked("element_hidden", message, element_id=element.node.id)
    return problem


def claim(call: Call, tab: Tab) -> None:
    """Take the tab's lease. What another session has been doing there must be looked at before it is built on."""
    call.services.leases.require_free(tab.resource, call.session)
    last = tab.driver
    stranger = last and last.id != call.session.id and (not last.ended or last.caller.client.name != call.client)
    if stranger and call.session.id not in tab.seen_by:
        raise Conflict("observe_required", "Another session has been working in that tab. Observe it first.")
    call.services.leases.take(tab.resource, call.session, call.settings.of(BrowserSettings).lease_seconds)
    tab.driver, tab.seen_by = call.session, set()


async def attached(call: Call, tab: Tab) -> Page:
    browsers = call.service(Browsers)
    if tab.page and tab.page.taken_back:
        raise Refused("tab_taken_back", "The person took that tab back. Ask before you go on.", retry=Retry.NEVER_RETRY)
    if tab.page is None or tab.page.detached:
        if tab.browser.personal and not (tab.ours and tab.page is None):
            if all(tab is not other for other, _ in await browsers.listed(tab.browser)):
                raise driver.tab_closed()
            await browsers.rules(call, tab.browser).admit(tab.url)
        tab.page = await tab.browser.attach(tab.native)
    if tab.page.closed:
        raise driver.tab_closed()
    return tab.page


@contextlib.asynccontextmanager
async def visiting(call: Call, tab: Tab, *, acts: bool = False) -> AsyncIterator[Visit]:
    browsers, leases = call.service(Browsers), call.services.leases
    if checkpoint := browsers.checkpoint_on(tab):
        message = "That tab is with the person. Wait for them with browser_checkpoint, or cancel the checkpoint."
        raise Refused("tab_with_person", message, checkpoint_id=checkpoint.id)
    if acts:
        claim(call, tab)
    elif leases.holder(tab.resource) is call.session:
        leases.take(tab.resource, call.session, call.settings.of(BrowserSettings).lease_seconds)
    async with tab.lock:
        if tab.resting:
            tab.resting.cancel()
        try:
            page = await attached(call, tab)
            browsers.use(call, tab)
            await page.hand_over(False)
            await page.wake()
            yield Visit(call, tab, page)
            tab.seen_by.add(call.session.id)
        except Navigated:
            message = "The page went elsewhere during the call. Observe it again."
            raise Conflict(
                "page_navigated", message, outcome=Outcome.UNKNOWN if acts else Outcome.NOT_EXECUTED
            ) from None
        except ToolError as error:
            if error.code == "tab_target_closed":
                browsers.forget(tab)
            raise
        finally:
            tab.used_at = time.monotonic()
            browsers.let_rest(tab, call.session)
            call.services.events.publish("browser")


@contextlib.asynccontextmanager
async def opening(
    call: Call, browser: driver.Browser, url: str, *, wait: bool = True, auth: Auth | None = None
) -> AsyncIterator[Visit]:
    """A new tab at an address that has been admitted. If it does not get there, the tab is closed again."""
    browsers = call.service(Browsers)
    tab, arrived = await browsers.open(call, browser), False
    try:
        async with visiting(call, tab, acts=True) as visit:
            await visit.go(url, wait=wait, auth=auth)
            arrived = True
            yield visit
    finally:
        if not arrived:
            with contextlib.suppress(ToolError):
                await browsers.close(tab)
