"""The inbox, mirrored in a Matrix room, where the person can answer from their phone.

An answer counts only if a paired device encrypted it, and only with the code that was shown beside one item. No agent
is told a code. A reply's own link to a message would not do, since the server can read and change that.
"""

import asyncio
import contextlib
import logging
import re
import secrets
import time
from collections import deque
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

from deskhand.base.errors import Conflict, Invalid, Refused, Retry, ToolError
from deskhand.base.events import Listener
from deskhand.base.text import shorten, truncate
from deskhand.journal.records import PERSON
from deskhand.packs.messenger import pairing
from deskhand.packs.messenger.logins import Login
from deskhand.packs.messenger.pairing import Pairing
from deskhand.packs.messenger.service import Messenger, Visit
from deskhand.person.inbox import Answer, Item, Kind, Notice

if TYPE_CHECKING:
    from deskhand.packs.messenger.networks.matrix import Matrix
    from deskhand.packs.messenger.networks.matrix_private import PrivateRoom, Said

log = logging.getLogger(__name__)

CHANNEL, TOPIC = "paired chat", "paired_chat"
# How often the room is read: soon after a question, while one still waits, and otherwise.
EAGER_SECONDS, WAITING_SECONDS, IDLE_SECONDS = 1, 10, 100
FRESH_SECONDS = OFFER_SECONDS = 600
ROUND_SECONDS, POSTS_A_ROUND, NOTICES_KEPT, NOTICE_BYTES = 60, 3, 100, 5000
WORDS = {"yes": True, "y": True, "no": False, "n": False}
_WORD_FIRST = re.compile(r"(yes|y|no|n)\W*([0-9]{3} ?[0-9]{3})[.!]?", re.IGNORECASE)
_CODE_FIRST = re.compile(r"([0-9]{6})(?:[\s:,]+(.*))?", re.DOTALL)


@dataclass
class Shown:
    item: Item
    at: float
    event_id: str | None = None
    is_whole: bool = True
    """False if it was too long to show, and so can only be declined here."""


@dataclass
class Offer:
    code: str
    ends_at: float
    paired: asyncio.Future[str]


def _how_to_answer(item: Item, code: str) -> str:
    if item.kind is Kind.QUESTION:
        return f"Reply “{code} your answer”, or “no {code}”."
    if item.kind is Kind.CHOICE:
        return f"Reply {' or '.join(f'“{code} {choice}”' for choice in item.choices)}, or “no {code}”."
    return f"Reply “yes {code}” for {item.choices[0]}, or “no {code}” for {item.choices[1]}."


def _answer(item: Item, text: str, *, word_first: bool) -> Answer | None:
    if word_first or item.kind not in (Kind.QUESTION, Kind.CHOICE):
        yes = WORDS.get(text.lower().rstrip(".!"))
        return (
            None if yes is None or (yes and item.kind in (Kind.QUESTION, Kind.CHOICE)) else Answer(yes, None, CHANNEL)
        )
    if item.kind is Kind.CHOICE:
        alike = [choice for choice in item.choices if choice.casefold() == text.casefold()]
        text = text if text in item.choices else alike[0] if len(alike) == 1 else ""
    return Answer(True, text, CHANNEL) if text else None


def _outcome(item: Item) -> str:
    if item.answer is None:
        return "This no longer waits."
    said = "Answered" if item.answer.text else item.choices[0] if item.answer.yes else "Declined"
    return f"{said}, in the {item.answer.channel}."


class PairedChat:
    def __init__(self, messenger: Messenger) -> None:
        """This blocks."""
        self._messenger, self._services = messenger, messenger.services
        self.pairing = pairing.current(self._services.state)
        self.problem: str | None = None
        self._shown: dict[str, Shown] = {}
        self._used: set[str] = set()
        self._notices: deque[Notice] = deque(maxlen=NOTICES_KEPT)
        self._replies: deque[str] = deque(maxlen=POSTS_A_ROUND)
        self._offer: Offer | None = None
        self._place: str | None = None
        self._unopened: list[dict[str, Any]] = []
        self._turn = asyncio.Lock()

    def _new_code(self) -> str:
        while (code := str(100_000 + secrets.randbelow(900_000))) in self._used:
            pass
        self._used.add(code)
        return code

    async def offer(self, login: Login, person: str) -> tuple[Pairing, str]:
        """Make the room if need be, and give the code with which a device pairs."""
        async with self._turn, self._messenger.visit(login, ROUND_SECONDS) as visit:
            matrix, now = cast("Matrix", visit.network), self.pairing
            if await matrix.person(person) is None:
                raise Invalid("contact_not_found", "Give your whole Matrix id, such as @name:example.org.")
            is_same = now and (now.owner, now.person) == (login.owner, person)
            if not (now and is_same and await matrix.has_members(now.room, {login.account, person})):
                now = Pairing(login.profile, login.owner, await matrix.create_private_room(person), person)
            await self._adopt(replace(now, profile=login.profile))
            self._place = self._place or await matrix.private_room(now.room).end()
        self._offer = Offer(self._new_code(), time.time() + OFFER_SECONDS, asyncio.get_running_loop().create_future())
        self._services.events.publish(TOPIC)
        return now, self._offer.code

    async def until_paired(self) -> str:
        """Gives the device's name."""
        if (offer := self._offer) and (await asyncio.wait([offer.paired], timeout=offer.ends_at - time.time()))[0]:
            return offer.paired.result()
        raise Conflict("not_paired", "The code was not sent in time. Run the command again.", retry=Retry.SAFE_RETRY)

    async def unpair(self) -> None:
        async with self._turn:
            await self._adopt(None)
            self._offer = None

    async def _adopt(self, now: Pairing | None) -> None:
        await asyncio.to_thread(pairing.save, self._services.state, now)
        if (now and now.room) != (self.pairing and self.pairing.room):
            self._place, self._unopened, self._shown = None, [], {}
        self.pairing, self.problem = now, None
        self._attend()

    def _attend(self) -> None:
        """Agents are told of the chat only while it can be reached."""
        is_live = self.pairing and self.pairing.keys and not self.problem
        self._services.inbox.paired_chat = bool(is_live)
        self._services.inbox.forward_notice = self._queue if self.pairing and self.pairing.keys else None

    def _queue(self, notice: Notice) -> None:
        self._notices.append(notice)
        self._services.events.publish(TOPIC)

    async def keep_going(self) -> None:
        self._attend()
        if self._services.inbox.forward_notice:  # A pack that started first may have had news already.
            self._notices.extend(one for one in reversed(self._services.inbox.notices) if not one.is_about_inbox)
        with self._services.events.listen() as listener:
            while True:
                has_more = False
                async with self._turn:
                    try:
                        if self.pairing and (self.pairing.keys or self._is_offering):
                            has_more, self.problem = await self._round(self.pairing), None
                    except ToolError as error:
                        self.problem = error.message
                    except Exception:
                        log.exception("The paired chat could not be served")
                        self.problem = "It hit a fault in Deskhand. See `deskhand logs`."
                    self._attend()
                if not has_more:
                    await self._rest(listener)

    @property
    def _is_offering(self) -> bool:
        return bool(self._offer and not self._offer.paired.done() and time.time() < self._offer.ends_at)

    async def _rest(self, listener: Listener) -> None:
        is_fresh = self._is_offering or any(time.time() - one.at < FRESH_SECONDS for one in self._shown.values())
        is_owing = self._shown or self._notices or self._services.inbox.pending()
        seconds = EAGER_SECONDS if is_fresh and not self.problem else WAITING_SECONDS if is_owing else IDLE_SECONDS
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds if self.pairing else None):
                while not await listener.next() & {"approvals", TOPIC}:
                    pass

    async def _round(self, now: Pairing) -> bool:
        """Read, then write a little, so that a backlog holds up neither answers nor agents. True if there is more."""
        login = self._messenger.logins.get(now.profile)
        if login is None or login.owner != now.owner:
            raise Refused("not_logged_in", f"The profile {now.profile} is no longer logged in to the paired account.")
        async with self._messenger.visit(login, ROUND_SECONDS) as visit:
            room = _room(visit, now)
            said, self._place = await room.read(self._place or await room.end(), self._unopened)
            for one in said:
                await self._hear(one)
            for _ in range(POSTS_A_ROUND):
                if not (self.pairing and self.pairing.keys and await self._write_next(room, self.pairing)):
                    return False
        return True

    async def _hear(self, said: "Said") -> None:
        assert self.pairing
        now, text, security = self.pairing, said.text.strip(), self._services.activity.security
        is_theirs = said.sender == now.person and said.device_id is not None
        if is_theirs and self._offer and self._is_offering and "".join(text.split()) == self._offer.code:
            await self._adopt(replace(now, keys=now.keys | {str(said.device_id): str(said.key)}))
            security("chat_paired", PERSON, "", f"{now.person}, from {said.device_name}")
            self._offer.paired.set_result(str(said.device_name))
            self._shown = {}  # What was shown before was not encrypted for this device.
            self._replies.append("This device is paired. Approvals, questions and results will come here.")
            return
        word_first, code_first = _WORD_FIRST.fullmatch(text), _CODE_FIRST.fullmatch(text)
        code, words = word_first.group(2, 1) if word_first else code_first.groups("") if code_first else ("", "")
        code = code.replace(" ", "")
        if not (is_theirs and now.keys.get(str(said.device_id)) == said.key):
            if code in self._shown:
                security("answer_ignored", said.sender, "", "An answer in the paired chat came from no paired device")
            return
        if (shown := self._shown.get(code)) is None or shown.item.resolved.is_set():
            self._replies.append(
                f"Nothing waits under {code}." if code else "Answer with the code that a question shows."
            )
        elif (answer := _answer(shown.item, words.strip(), word_first=bool(word_first))) is None:
            self._replies.append(_how_to_answer(shown.item, code))
        elif answer.yes and not shown.is_whole:
            self._replies.append("That was too long to show here, so only the computer can say yes to it.")
        else:
            try:
                await self._services.inbox.answer(shown.item.id, answer)
            except ToolError as error:
                self._replies.append(shorten(error.message, 1000))

    async def _write_next(self, room: "PrivateRoom", now: Pairing) -> bool:
        """Whether there was anything to write. A question whose sending fails is sent again under the same code."""
        known = {shown.item for shown in self._shown.values()}
        for item in (item for item in self._services.inbox.pending() if item not in known):
            self._shown[self._new_code()] = Shown(item, time.time())
        waiting = [(code, one) for code, one in self._shown.items() if not one.item.resolved.is_set()]
        if self._replies:
            await room.post(now.person, now.keys, self._replies[0])
            self._replies.popleft()
        elif unsent := next(((code, one) for code, one in waiting if one.event_id is None), None):
            await self._show(room, now, *unsent)
        elif over := next((code for code, one in self._shown.items() if one.item.resolved.is_set()), None):
            await self._close(room, now, self._shown.pop(over))
        elif self._notices:
            notice = self._notices[0]
            text = self._services.secrets.mask(f"{notice.title}\n{notice.text}")
            cut = "\n(The rest is in the dashboard.)" * (len(text.encode()) > NOTICE_BYTES)
            await room.post(now.person, now.keys, f"From {notice.client}", truncate(text, NOTICE_BYTES) + cut)
            if self._notices and self._notices[0] is notice:
                self._notices.popleft()
        else:
            return False
        return True

    async def _show(self, room: "PrivateRoom", now: Pairing, code: str, shown: Shown) -> None:
        item, text = shown.item, shown.item.text
        heading = f"{item.client} asks. {_how_to_answer(item, code)}"
        if not room.fits(heading, text):
            heading = (
                f"{item.client} asks something too long to show here. Read it at the computer, or reply “no {code}”."
            )
            shown.is_whole, text = False, ""
        shown.event_id = await room.post(now.person, now.keys, heading, text)

    async def _close(self, room: "PrivateRoom", now: Pairing, shown: Shown) -> None:
        """Its message says how it ended. One that quotes what must stay erasable, such as a memory, is deleted."""
        item = shown.item
        if shown.event_id and self._services.catalog.is_private(item.tool):
            await room.erase(shown.event_id)
        elif shown.event_id:
            text = truncate(item.text, NOTICE_BYTES)
            await room.post(
                now.person, now.keys, f"{item.client} asked. {_outcome(item)}", text, replaces=shown.event_id
            )


def _room(visit: Visit, now: Pairing) -> "PrivateRoom":
    return cast("Matrix", visit.network).private_room(now.room)
