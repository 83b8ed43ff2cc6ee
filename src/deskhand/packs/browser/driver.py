"""What a way to a browser must offer. All else is written once, on top of this and the page script."""

import asyncio
import contextlib
import json
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from deskhand.base.errors import Conflict, NotFound, Outcome, Retry, SuggestedSetting, ToolError, Unavailable
from deskhand.base.text import shorten
from deskhand.packs.browser.actions.keys import Key

Answer = dict[str, Any]
Point = tuple[float, float]
Admit = Callable[[str], Awaitable[None]]
ANSWER_SECONDS = 12.0
PARSE_SECONDS = 10
# A step through the history that has not begun by then is not going to.
TRAVEL_SECONDS = 2
LOG_LENGTH, REQUESTS_KEPT = 100, 500


@dataclass(frozen=True)
class Frame:
    key: str = ""
    """The driver's name for it. Empty for the top one."""
    parent: "Frame | None" = None
    owner: int = 0
    """The page script's number for its element in the parent."""


TOP = Frame()


@dataclass(frozen=True)
class Spot:
    frame: Frame
    inside: Point
    """In the frame's viewport."""
    outside: Point
    """In the tab's."""


@dataclass(frozen=True)
class Listing:
    native: str
    url: str
    title: str
    window: int = 1
    index: int = 1
    active: bool = False
    sleeping: bool = False


@dataclass
class Download:
    name: str
    source: str
    path: Path | None
    """None if it went to the person's own downloads."""
    state: str = "inProgress"
    at: float = field(default_factory=time.time)
    claimed: bool = False
    data: bytes | None = None
    """Of a PDF that was kept from the viewer of the person's browser."""


@dataclass(eq=False)
class PageRequest:
    number: int
    method: str
    address: str
    kind: str
    asker: str
    headers: dict[str, str]
    native: tuple[str, str]
    """The browser's session, and its id there."""
    sent: str | None = None
    at: float = field(default_factory=time.monotonic)
    sent_at: float = field(default_factory=time.time)
    status: int | None = None
    answered: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    ms: int | None = None
    """None until it is over."""

    @property
    def url(self) -> str:
        """Without its query and fragment, which may hold a token."""
        return self.address.partition("?")[0].partition("#")[0]

    @property
    def from_script(self) -> bool:
        return self.kind in ("Fetch", "XHR")

    @property
    def failed(self) -> bool:
        return bool(self.error or (self.status or 0) >= 400) and not self.url.endswith("/favicon.ico")


@dataclass(frozen=True)
class Message:
    """Of the console."""

    origin: str
    text: str
    load: tuple[int, str, float]
    """The page that the tab showed: its number, its address and when it came."""
    at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Chooser:
    session: str
    node: int | None
    takes_several: bool


class Navigated(Exception):
    """The document went away while it was being asked."""


class DialogOpen(Conflict):
    def __init__(self, dialog: dict[str, str]) -> None:
        message = 'A dialog is open. Answer it with {"type": "dialog", "decision": "accept" or "dismiss"}.'
        super().__init__("dialog_open", message, retry=Retry.FIX_ARGUMENTS, dialog=dialog)


def parsed(text: str) -> Any:
    """JSON from a page. Its text can hold half of a surrogate pair, which no reply could carry."""
    value = json.loads(text)
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace")) if "\\ud" in text else value


def tab_closed() -> NotFound:
    message = "That tab has closed or crashed. See browser_list_tabs, or open the page again."
    return NotFound("tab_target_closed", message, retry=Retry.NEVER_RETRY, automatic_retry=False)


def unresponsive() -> ToolError:
    message = "The page does not answer: it is busy, or still loading. Observe it again, or close the tab."
    return Unavailable("page_unresponsive", message, retry=Retry.OBSERVE_AGAIN)


def script_failed(why: str) -> ToolError:
    return ToolError("script_failed", shorten(why, 600), outcome=Outcome.UNKNOWN, retry=Retry.OBSERVE_AGAIN)


def not_loaded(why: str) -> ToolError:
    return Unavailable(
        "navigation_failed", f"The page did not load: {why}.", outcome=Outcome.UNKNOWN, retry=Retry.SAFE_RETRY
    )


def untrusted(why: str, suggestion: SuggestedSetting | None = None) -> ToolError:
    message = f"The page did not load: its certificate is not trusted ({why})."
    return Unavailable("navigation_failed", message, retry=Retry.NEVER_RETRY, suggestion=suggestion)


def unsupported(what: str) -> ToolError:
    return ToolError(
        "not_supported", f"Safari offers scripts no {what}. Use Deskhand's own browser.", retry=Retry.NEVER_RETRY
    )


def no_history(steps: int) -> ToolError:
    message = f"This tab has no {'earlier' if steps < 0 else 'later'} page. Open a url with browser_do."
    return Conflict("no_history", message, retry=Retry.NEVER_RETRY)


class Page(ABC):
    """One tab while it is driven. Its fields say what has happened in it, and `until` waits for them to change."""

    diverts_popups = True

    def __init__(self) -> None:
        self.closed = False
        self.detached = False
        """The tab may still be there, and can be attached anew."""
        self.taken_back = False
        """The person ended Deskhand's hold on it."""
        self.with_person = False
        """The person is using it, so where it goes is up to them."""
        self.loading: set[str] = set()
        """Frames that are on their way to another document."""
        self.complete = True
        self.arrivals: Counter[str] = Counter()
        self.departures: Counter[str] = Counter()
        """The navigations that any frame has asked for, by cause: `link` (or form), `script` or `refresh`."""
        self.jumps = 0
        """Navigations within a document, which the browser announces as a load that ends at once."""
        self.status: int | None = None
        self.dialog: dict[str, str] | None = None
        self.refusal: ToolError | None = None
        """Why the last navigation was stopped."""
        self.opened: list[str] = []
        """The browser's ids of tabs that this one opened."""
        self.chooser: Chooser | None = None
        """Set when a click has asked for a file."""
        self.downloads: deque[Download] = deque(maxlen=LOG_LENGTH)
        self.in_flight: dict[str, PageRequest] = {}
        self.requests: deque[PageRequest] = deque(maxlen=REQUESTS_KEPT)
        self.console: deque[Message] | None = None
        """None where the browser does not tell."""
        self.opened_pdf: Download | None = None
        """One that the last action led to, and that was downloaded in place of being shown."""
        self.credentials: dict[str, tuple[str, str]] = {}
        """For HTTP authentication, by origin."""
        self.challenged_by: str | None = None
        """An origin that asked for HTTP authentication in vain."""
        self._changed = asyncio.Event()

    def notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, condition: Callable[[], object], seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (condition() or self.closed or self.detached):
                    await self._changed.wait()
        return bool(condition())

    async def wake(self) -> None:  # noqa: B027
        """Make it run as if it were in front."""

    async def rest(self) -> None:  # noqa: B027
        """Let it idle as a background tab does."""

    async def hand_over(self, to_person: bool) -> None:
        self.with_person = to_person

    async def arrived(self, seconds: float) -> bool:
        """Wait for any navigation to give a document that can be read."""
        began = time.monotonic()
        if not await self.until(lambda: "" not in self.loading or not self.complete or self.dialog, seconds):
            return False
        parsing = min(PARSE_SECONDS, seconds - (time.monotonic() - began))
        if not await self.until(lambda: "" not in self.loading or self.dialog, parsing):
            self.loading.discard("")  # A document that never ends is read as far as it has come.
        return True

    async def uncover(self, frame: Frame, *, force: bool, listeners: bool) -> bool:
        """Show the page script what it cannot find by itself. True if there was something new."""
        return False

    def offer(self, origin: str, username: str, password: str) -> None:
        raise unsupported("HTTP authentication")

    async def resize(self, width: int, height: int) -> None:
        raise unsupported("resizing")

    async def printed(self) -> bytes:
        raise unsupported("printing")

    async def bodies(self, request: PageRequest) -> tuple[str | None, str | bytes | None]:
        """What it sent and what it got, as far as the browser has kept them."""
        return None, None

    @abstractmethod
    async def ask(self, frame: Frame, name: str, request: Answer, document: str | None = None) -> Answer:
        """Put a request to the page script. A request that waits says for how long in `ms`."""

    @abstractmethod
    async def child(self, frame: Frame, element: int, document: str) -> Frame | None:
        """The frame that an element holds, if it can be reached."""

    @abstractmethod
    async def navigate(self, url: str, seconds: float) -> None: ...

    @abstractmethod
    async def travel(self, steps: int, admit: Admit, seconds: float) -> bool:
        """Go through the history, or with no steps load the page again. True once it is there."""

    @abstractmethod
    async def move(self, spot: Spot) -> None: ...

    @abstractmethod
    async def click(self, spot: Spot, count: int = 1, *, right: bool = False) -> None: ...

    @abstractmethod
    async def drag(self, start: Spot, end: Spot) -> None: ...

    @abstractmethod
    async def insert(self, frame: Frame, text: str) -> None: ...

    @abstractmethod
    async def press(self, frame: Frame, keys: Sequence[Key]) -> None: ...

    @abstractmethod
    async def upload(self, frame: Frame, element: int | None, files: Sequence[Path]) -> None:
        """To a file input, or with no element to the one that `chooser` stands for."""

    @abstractmethod
    async def answer_dialog(self, accept: bool, text: str | None) -> None: ...

    @abstractmethod
    async def picture(self, clip: dict[str, float], *, beyond: bool, kind: str) -> bytes: ...

    @abstractmethod
    async def evaluate(self, source: str) -> Any:
        """Run an agent's script among the page's own."""


class Browser(Protocol):
    name: str
    personal: bool
    """It is the person's own, with their logins."""

    @property
    def running(self) -> bool: ...

    async def tabs(self) -> list[Listing]: ...

    async def open(self) -> str:
        """A blank tab, in the background."""

    async def attach(self, native: str) -> Page: ...

    async def release(self, native: str) -> None:
        """Stop driving a tab, and leave it open."""

    async def close(self, native: str) -> None: ...

    async def show(self, native: str) -> None:
        """Bring a tab to the front. Only the person's own request leads here."""

    async def stop(self) -> None: ...
