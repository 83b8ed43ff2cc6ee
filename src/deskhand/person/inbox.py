"""What waits for the person: approvals, agents' questions, and requests for access.

Only the person's own channels call `answer`: the control API, a native dialog, their paired chat, and the form of a
client that they chose for that. Items live in memory, so a restart withdraws them, and no answer is a no.
"""

import asyncio
import contextlib
import functools
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from deskhand.base.errors import Invalid, NotFound, Refused
from deskhand.base.events import Events
from deskhand.base.state import new_id
from deskhand.base.tasks import Tasks, in_time
from deskhand.base.text import visible
from deskhand.host.dialogs import Dialogs

GRANT_SECONDS = 300
ITEM_LIMIT = 200
LAPSE_SECONDS = 0.5
# A dialog cannot scroll, and nobody should approve what they could not read.
DIALOG_CHARACTERS, DIALOG_LINES = 1500, 24


class Kind(StrEnum):
    APPROVAL = "approval"
    REQUEST = "request"
    CONFIRMATION = "confirmation"
    CHOICE = "choice"
    QUESTION = "question"


@dataclass(frozen=True)
class Answer:
    yes: bool
    text: str | None = None
    channel: str = ""
    for_session: bool = False


@dataclass(eq=False)
class Item:
    key: str
    """Items with the same key are the same matter, and are shown once."""
    kind: Kind
    summary: str
    client: str
    session: str
    tool: str
    reason: str = ""
    choices: tuple[str, ...] = ()
    """The words for yes and no, or a choice's options."""
    seconds: float = 600
    grant: Callable[[], Awaitable[None]] | None = None
    """What a yes does, for a request."""
    lasting: dict[str, str] = field(default_factory=dict)
    """What a yes for the rest of the session would cover, each kind in words. Empty if that is not on offer."""
    has_lapsed: Callable[[], bool] | None = None
    """True once the person has, in some other way, granted or ruled out what it asks for."""
    waiters: int = 0
    """The calls that wait for its answer right now."""
    chat: str = ""
    """Which of the client's sessions asks, in words."""
    id: str = field(default_factory=lambda: new_id("ap"))
    at: float = field(default_factory=time.time)
    form_state: str = field(default_factory=secrets.token_urlsafe)
    """Given to the client with its form, and never to the model, which does learn `id`."""
    answer: Answer | None = None
    resolved: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.summary, self.reason = visible(self.summary), visible(self.reason)
        self.expires_at = self.at + self.seconds

    @property
    def text(self) -> str:
        """The agent's own words come last, so that nothing of Deskhand's can be taken for part of them."""
        return "\n\n".join(filter(None, (self.reason, self.chat * (self.kind is Kind.APPROVAL), self.summary.strip())))


@dataclass(frozen=True)
class Notice:
    client: str
    title: str
    text: str
    page: str = "overview"
    """The dashboard's page for its subject."""
    at: float = field(default_factory=time.time)

    @property
    def is_about_inbox(self) -> bool:
        """It only points at something that waits."""
        return self.page == "approvals"


Form = Callable[[Item], Awaitable[Answer | None]]
"""Asks in the caller's own client. None is no answer."""


class Inbox:
    def __init__(
        self, events: Events, dialogs: Dialogs, use_dialogs: Callable[[], bool], answered: Callable[[Item], None]
    ) -> None:
        self._events, self._dialogs, self._use_dialogs, self._answered = events, dialogs, use_dialogs, answered
        self._items: dict[str, Item] = {}
        self.describe_session: Callable[[str], str] = lambda _: ""
        self.open_page: Callable[[str], Coroutine[None, None, None]] | None = None
        """Shows a page of the dashboard in the person's browser."""
        self.notices: deque[Notice] = deque(maxlen=10_000)
        self.paired_chat = False
        """Whether what waits also reaches a chat on the person's phone just now."""
        self.forward_notice: Callable[[Notice], None] | None = None
        """Queues a notice for that chat."""
        self._dashboards = self._trays = 0
        self._in_dialog: set[Item] = set()
        self._one_dialog = asyncio.Lock()
        self._tasks = Tasks()

    def pending(self) -> list[Item]:
        self._expire()
        return [item for item in self._items.values() if item.answer is None]

    def post(self, item: Item) -> Item:
        """The item that stands for this matter: an earlier one, answered or not, or else this one."""
        self._expire()
        if item.key not in self._items:
            if sum(other.client == item.client for other in self._items.values()) >= ITEM_LIMIT:
                raise Refused("too_many_requests", f"{ITEM_LIMIT} requests already wait for the person.")
            self._items[item.key], item.chat = item, visible(self.describe_session(item.session))
            self._watch(item)
            asyncio.get_running_loop().call_later(item.seconds + 0.05, self._expire)
            self._events.publish("approvals")
        return self._items.get(item.key, item)

    def _watch(self, item: Item) -> None:
        if item.has_lapsed and self._items.get(item.key) is item:
            if item.has_lapsed():
                self.withdraw(item)
            else:
                asyncio.get_running_loop().call_later(LAPSE_SECONDS, self._watch, item)

    def find(self, item_id: str) -> Item | None:
        """Also one that has been answered, until its answer is used."""
        return next((item for item in self._items.values() if item.id == item_id), None)

    def keep_open(self, item: Item, seconds: float) -> None:
        """For a caller that waits longer than an agent's call does."""
        if item.answer is None:
            item.expires_at = item.at + seconds
            asyncio.get_running_loop().call_later(item.expires_at - time.time() + 0.05, self._expire)

    def take(self, item: Item) -> Answer | None:
        """Use up an item's answer. Of the calls that race for it, one gets it."""
        self._expire()
        if item.answer is None or self._items.get(item.key) is not item:
            return None
        return self._items.pop(item.key).answer

    def withdraw(self, item: Item) -> None:
        if self._items.get(item.key) is item:
            del self._items[item.key]
            item.resolved.set()
            self._events.publish("approvals")

    async def answer(self, item_id: str, answer: Answer) -> Item:
        item = next((item for item in self.pending() if item.id == item_id), None)
        if item is None:
            raise NotFound("approval_not_found", f"Nothing waits under {item_id}: it was answered, or it expired.")
        if answer.yes and item.kind is Kind.CHOICE and answer.text not in item.choices:
            raise Invalid("invalid_answer", f"Use `deskhand answer {item.id}` with one of: {', '.join(item.choices)}.")
        if answer.text is not None and item.kind not in (Kind.CHOICE, Kind.QUESTION):
            # Or typing "no" would count as a yes.
            raise Invalid("invalid_answer", "This takes a yes or a no. Use `deskhand approve` or `deskhand deny`.")
        if answer.yes and item.kind is Kind.QUESTION and answer.text is None:
            raise Invalid("invalid_answer", f"This is a question. Reply with `deskhand answer {item.id} TEXT`.")
        if answer.for_session and not item.lasting:
            raise Invalid("invalid_answer", f"This can only be allowed once. Use `deskhand approve {item.id}`.")
        if answer.yes and item.grant:
            await item.grant()
        item.answer = answer
        item.resolved.set()
        if item.kind is not Kind.REQUEST and not answer.for_session:
            item.expires_at = time.time() + GRANT_SECONDS
        elif answer.yes:  # A refused request stays, unseen, so that the agent cannot keep asking.
            self.withdraw(item)
        self._answered(item)
        self._events.publish("approvals")
        return item

    @property
    def attended(self) -> bool:
        """Whether something can put a question in front of the person right now."""
        return bool(self._dashboards or self._trays or self.paired_chat) or self._has_dialogs()

    @contextlib.contextmanager
    def attending(self, *, tray: bool = False) -> Iterator[None]:
        self._dashboards, self._trays = self._dashboards + (not tray), self._trays + tray
        try:
            yield
        finally:
            self._dashboards, self._trays = self._dashboards - (not tray), self._trays - tray

    async def ask(self, item: Item, seconds: float, form: Form | None = None, *, patient: bool = False) -> None:
        """Ask through every channel, and return on an answer or when the time is up. Unless `patient`, it returns at
        once if only the command line could answer.
        """
        deadline = time.monotonic() + seconds
        if form and not item.resolved.is_set():
            asking, resolving = asyncio.ensure_future(form(item)), asyncio.ensure_future(item.resolved.wait())
            try:
                await asyncio.wait([asking, resolving], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
                if asking.done() and (answer := asking.result()) and not item.resolved.is_set():
                    await self.answer(item.id, answer)
            finally:
                asking.cancel()
                resolving.cancel()
        if item.resolved.is_set() or not (patient or self.attended):
            return
        if not (self._dashboards or self._trays) and self._has_dialogs() and item not in self._in_dialog:
            self._in_dialog.add(item)
            self._tasks.start(self._show_until_resolved(item))
        with contextlib.suppress(TimeoutError):
            await in_time(item.resolved.wait(), deadline - time.monotonic())

    async def notify(self, notice: Notice, sound: str) -> list[str]:
        """The channels that showed it. The dashboard also lists it later."""
        self.notices.appendleft(notice)
        self._events.publish("notices")
        shown = ["dashboard"] if self._dashboards else []
        if self.forward_notice and not notice.is_about_inbox:
            self.forward_notice(notice)
            shown += ["paired_chat"] * self.paired_chat
        title, clicked = f"{notice.client}: {notice.title}", functools.partial(self._follow, notice)
        with contextlib.suppress(TimeoutError, OSError):
            if await in_time(self._dialogs.notify(title, notice.text, sound, clicked), 5):
                shown.append("desktop")
        return shown

    def _follow(self, notice: Notice) -> None:
        if self.open_page:
            self._tasks.start(self.open_page(notice.page))

    async def close(self) -> None:
        await self._dialogs.close()
        await self._tasks.cancel()

    def _has_dialogs(self) -> bool:
        return self._use_dialogs() and self._dialogs.available()

    def _expire(self) -> None:
        for item in list(self._items.values()):
            if item.expires_at <= time.time() or (item.has_lapsed and item.has_lapsed()):
                self.withdraw(item)

    async def _show_until_resolved(self, item: Item) -> None:
        showing, resolving = asyncio.ensure_future(self._show(item)), asyncio.ensure_future(item.resolved.wait())
        try:
            await asyncio.wait([showing, resolving], return_when=asyncio.FIRST_COMPLETED)
            if showing.done() and (answer := showing.result()) and not item.resolved.is_set():
                await self.answer(item.id, answer)
        finally:
            self._in_dialog.discard(item)
            showing.cancel()
            resolving.cancel()
            await asyncio.gather(showing, return_exceptions=True)

    async def _show(self, item: Item) -> Answer | None:
        title = f"Deskhand: {item.client} asks"
        async with self._one_dialog:
            if len(item.text) > DIALOG_CHARACTERS or item.text.count("\n") > DIALOG_LINES:
                text = f"{item.client} asks something too long to show here. Run `deskhand dashboard` to read it."
                return Answer(False, channel="dialog") if await self._dialogs.choose(title, text, ["Decline"]) else None
            if item.kind is Kind.QUESTION:
                typed = await self._dialogs.enter(title, item.text)
                return Answer(typed is not None, typed, "dialog")
            if (chosen := await self._dialogs.choose(title, item.text, item.choices)) is None:
                return None
            if item.kind is Kind.CHOICE:
                return Answer(True, chosen, "dialog")
            return Answer(chosen == item.choices[0], channel="dialog")
