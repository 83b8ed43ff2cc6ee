"""What Deskhand asks of a network, what each one can do, and how any of them fails."""

import asyncio
import contextlib
import importlib
import importlib.util
import math
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol, TypeVar

from deskhand.base.errors import Invalid, NotFound, Refused, Retry, Stage, ToolError, Unavailable
from deskhand.base.extras import install_command
from deskhand.base.settings import MIB
from deskhand.base.text import shorten
from deskhand.base.times import DAY
from deskhand.packs.messenger.model import Attachment, Chat, Details, Draft, Event, Message, Person, Poll, Upload

T = TypeVar("T")
Stream = AsyncGenerator[T, None]
REQUEST_SECONDS = 25
USUAL_WAIT_SECONDS, SPARE_SECONDS = 5, 5
# The codes of a no that is about one chat or message, and says nothing of the next.
CHAT_REFUSALS = ("network_refused", "not_found")


class Lost(Unavailable):
    """No answer came. If the request was `sent`, it may have been carried out."""

    def __init__(self, why: str, *, sent: bool) -> None:
        super().__init__("network_unreachable", f"The messenger did not answer: {why}.", retry=Retry.SAFE_RETRY)
        self.sent = sent


class LoggedOut(Refused):
    def __init__(self) -> None:
        message = "The messenger no longer accepts this login. The person can run `deskhand messenger login` again."
        super().__init__("session_expired", message)


class Busy(Unavailable):
    """The server did nothing, and asks for a longer wait than there is time for."""

    def __init__(self, seconds: float) -> None:
        message = f"The messenger asks to slow down. Nothing was done. Repeat this in {math.ceil(seconds)} s."
        super().__init__("network_busy", message, retry=Retry.SAFE_RETRY, retry_after_s=math.ceil(seconds))
        self.seconds = seconds


DEADLINE: ContextVar[float] = ContextVar("deadline")
"""By the monotonic clock, when this turn on the connection ends."""


async def wait_as_asked(seconds: float | None) -> None:
    """After a 429. It leaves time for the request, since one that is cut short is in doubt for good."""
    seconds = USUAL_WAIT_SECONDS if seconds is None else max(seconds, 0.05)
    if time.monotonic() + seconds + SPARE_SECONDS > DEADLINE.get(0):
        raise Busy(seconds)
    await asyncio.sleep(seconds)


def retry_after(header: str | None) -> float | None:
    return float(header) if header and header.strip().isdecimal() else None


def rejected(said: object, status: int = 400) -> ToolError:
    """The network's own no. Nothing was done."""
    words = shorten(" ".join(str(said).split()), 300)
    if status == 401:
        return LoggedOut()
    if status == 429:
        return Busy(USUAL_WAIT_SECONDS)
    if status == 404:
        return NotFound("not_found", f"The messenger does not know that: {words}")
    return Refused("network_refused", f"The messenger refused: {words}", stage=Stage.RUN, retry=Retry.NEVER_RETRY)


def _too_large(limit: int) -> Invalid:
    size = f"{limit // MIB} MB" if limit >= MIB else f"{limit // 1024} KB"
    return Invalid("too_large", f"The attachment is over {size}.", retry=Retry.NEVER_RETRY)


async def read_at_most(chunks: AsyncIterable[bytes], content_length: str | None, limit: int) -> bytes:
    if content_length and content_length.isdecimal() and int(content_length) > limit:
        raise _too_large(limit)
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > limit:
            raise _too_large(limit)
    return bytes(data)


async def take(stream: Stream[T], count: int, until: Callable[[T], bool] = lambda _: False) -> list[T]:
    """No more is fetched than is needed."""
    taken: list[T] = []
    async with contextlib.aclosing(stream):
        while len(taken) < count and (item := await anext(stream, None)) is not None and not until(item):
            taken.append(item)
    return taken


class Notes(Protocol):
    """Where a network keeps what its server will not tell it twice. These block."""

    def notes(self) -> dict[str, Any]: ...

    def note(self, notes: dict[str, Any]) -> None: ...


@contextlib.contextmanager
def before_sending() -> Iterator[None]:
    """If a request here gets no answer, the message itself has still not gone."""
    try:
        yield
    except Lost as lost:
        lost.sent = False
        raise


@dataclass(frozen=True)
class Access:
    """All that it takes to connect."""

    server: str
    account: str
    secret: str
    renew: Callable[[str], Awaitable[None]]
    """Saves a secret that the server has replaced."""
    notebook: Notes
    key_files: Path
    """What the names of its files of encryption keys begin with."""
    hidden_chats: Callable[[], set[str]]
    """Those that it must never give."""


@dataclass(frozen=True)
class Admission:
    """What logging in gives."""

    server: str
    account: Person
    secret: str
    notes: dict[str, Any] | None = None
    """What the network's notebook should hold, unless it has something already."""


class Network(ABC):
    """One connection, used by one call at a time. No method marks anything as read, or repeats a change.

    The abstract methods are every network's. The others are called only if its `Kind` names them.
    """

    me: Person

    @abstractmethod
    def __init__(self, access: Access) -> None: ...

    @abstractmethod
    async def connect(self) -> None: ...

    @abstractmethod
    async def close(self) -> None:
        """Also after `connect` has failed."""

    @property
    def connected(self) -> bool:
        return True

    @abstractmethod
    async def log_out(self) -> bool:
        """Whether the secret is now worthless."""

    @abstractmethod
    async def chats(self) -> list[Chat]:
        """All of them, the muted and archived too."""

    async def locate(self, typed: str) -> str | None:
        """The id that a link or an alias stands for, if any, once `chats` has been asked. The rest is given back."""
        return typed

    async def adopt(self, chat_id: str) -> None:  # noqa: B027
        """For a network that cannot list them all: have `chats` give this one too, if there is such a chat."""

    @abstractmethod
    async def details(self, chat: Chat) -> Details: ...

    @abstractmethod
    def members(self, chat: Chat) -> Stream[Person]: ...

    @abstractmethod
    async def person(self, person_id: str) -> Person | None: ...

    @abstractmethod
    async def shared_chats(self, person: Person) -> list[Chat]: ...

    @abstractmethod
    def events(self, chat: Chat, since: float) -> Stream[Event]:
        """Newest first."""

    @abstractmethod
    def history(self, chat: Chat, before: Message | None = None) -> Stream[Message]:
        """Newest first."""

    @abstractmethod
    async def following(self, chat: Chat, message: Message, count: int) -> list[Message]:
        """Oldest first."""

    @abstractmethod
    async def message(self, chat: Chat, message_id: str) -> Message | None: ...

    async def unread(self, chat: Chat, count: int) -> list[Message]:
        """Newest first. Where nothing counts as read, these are the last day's that came after one's own."""
        if chat.unread is not None:
            return await take(self.history(chat), min(count, chat.unread), lambda message: bool(message.mine))
        return await take(self.history(chat), count, lambda each: bool(each.mine) or each.at < time.time() - DAY)

    @abstractmethod
    async def download(self, chat: Chat, message: Message, attachment: Attachment, limit: int) -> bytes: ...

    @abstractmethod
    async def send(self, chat: Chat, draft: Draft) -> str:
        """Gives the new message's id. A draft has `due` only for a network that can list what is `scheduled`."""

    @abstractmethod
    async def send_file(self, chat: Chat, upload: Upload, draft: Draft) -> str:
        """The draft's text is its caption."""

    @abstractmethod
    async def edit(self, chat: Chat, message: Message, draft: Draft) -> None: ...

    @abstractmethod
    async def forward(self, source: Chat, message: Message, chat: Chat, *, silent: bool) -> str: ...

    @abstractmethod
    async def pin(self, chat: Chat, message: Message, *, notify: bool) -> None: ...

    @abstractmethod
    async def unpin(self, chat: Chat, message_id: str) -> None: ...

    @abstractmethod
    async def delete_for_all(self, chat: Chat, message_id: str) -> None: ...

    @abstractmethod
    async def remove_member(self, chat: Chat, person_id: str) -> None: ...

    @abstractmethod
    async def leave(self, chat: Chat) -> None: ...

    @abstractmethod
    async def set_admin(self, chat: Chat, person: Person, *, admin: bool) -> None: ...

    def require_writable(self, chat: Chat) -> None:  # noqa: B027
        """Said before the person is asked."""

    def search(self, query: str, chat: Chat | None) -> Stream[Message]:
        """Newest first, each with its chat's id. The server cannot look into an encrypted chat."""
        raise NotImplementedError

    async def scheduled(self, chat: Chat) -> list[Message]:
        raise NotImplementedError

    async def react(self, chat: Chat, message: Message, emoji: str | None) -> None:
        """None takes one's own back."""
        raise NotImplementedError

    async def create_poll(self, chat: Chat, poll: Poll) -> str:
        raise NotImplementedError

    async def vote(self, chat: Chat, message: Message, option_ids: list[str]) -> None:
        raise NotImplementedError

    async def close_poll(self, chat: Chat, message: Message) -> None:
        raise NotImplementedError

    async def mark_read(self, chat: Chat, message: Message) -> None:
        raise NotImplementedError

    async def delete_for_me(self, chat: Chat, message_ids: list[str]) -> None:
        raise NotImplementedError

    async def set_contact(self, person: Person, *, kept: bool) -> None:
        raise NotImplementedError

    async def rename_contact(self, person: Person, name: str) -> None:
        raise NotImplementedError

    async def block(self, person: Person, *, blocked: bool) -> None:
        raise NotImplementedError

    async def join(self, link: str) -> str:
        raise NotImplementedError

    async def create_group(self, title: str, people: list[Person]) -> str:
        raise NotImplementedError

    async def update_account(self, name: str | None, description: str | None) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Kind:
    """What is known of a network without loading its library."""

    title: str
    place: tuple[str, str]
    """Its module and class."""
    extra: str
    library: str
    can: frozenset[str]
    """The optional methods that it has."""
    text_limit: int
    one_pin: bool = True
    descriptions: bool = True
    threads: bool = False
    """It has threads and mentions."""

    @property
    def has_unread(self) -> bool:
        """Whether it knows what was read. If so, a chat with no count may hold something unread."""
        return "mark_read" in self.can

    @property
    def missing(self) -> Refused | None:
        if importlib.util.find_spec(self.library):
            return None
        return Refused("extra_missing", f"{self.title} needs `{install_command(self.extra)}`.")

    def load(self) -> type[Network]:
        """This blocks."""
        if missing := self.missing:
            raise missing
        module, name = self.place
        return getattr(importlib.import_module(f"{__package__}.networks.{module}"), name)  # type: ignore[no-any-return]


_PERSONAL = frozenset(("react", "create_poll", "vote", "mark_read", "block", "join", "create_group", "update_account"))
KINDS = MappingProxyType(
    {
        "matrix": Kind(
            "Matrix",
            ("matrix", "Matrix"),
            "matrix",
            "vodozemac",
            _PERSONAL | {"close_poll", "search"},
            # An event holds 64 KB, and an edit with formatting carries its text three times.
            4000,
            one_pin=False,
            descriptions=False,
            threads=True,
        ),
        "max": Kind(
            "A MAX account",
            ("max_account", "MaxAccount"),
            "max",
            "pymax",
            _PERSONAL | {"scheduled", "delete_for_me", "set_contact", "rename_contact"},
            4000,
        ),
        "max-bot": Kind("A MAX bot", ("max_bot", "MaxBot"), "max", "maxapi", frozenset(), 3999),
    }
)
