"""People, chats and messages, the same on every network. Ids are text, and times are seconds since the epoch."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, field_validator
from pydantic.alias_generators import to_camel

from deskhand.base.text import shorten
from deskhand.base.times import iso

Time = Annotated[float, PlainSerializer(iso, when_used="json")]
ChatKind = Literal["direct", "group", "channel"]
MediaKind = Literal["photo", "voice", "video", "file", "sticker", "other"]


class Shape(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, validate_by_name=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _whole_letters(cls, value: Any) -> Any:
        """JSON can carry half of an emoji, which nothing else can."""
        return value.encode(errors="replace").decode() if isinstance(value, str) and not value.isascii() else value


def _label(name: str, identifier: str) -> str:
    """On one line and short, since whoever chose the name could make it pass for a part of the question."""
    return f"{shorten(' '.join(name.split()), 80)} ({identifier})"


class Person(Shape):
    id: str
    name: str
    description: str | None = None
    role: Literal["owner", "admin", "member"] | None = None
    created_at: Time | None = None
    last_seen_at: Time | None = None
    chat_id: str | None = None
    """The direct chat with them."""

    @property
    def label(self) -> str:
        return _label(self.name, self.id)

    @property
    def is_admin(self) -> bool:
        return self.role in ("owner", "admin")


class Chat(Shape):
    id: str
    title: str
    type: ChatKind
    unread: int | None = None
    last_at: Time | None = None
    member_count: int | None = None
    encrypted: bool | None = None
    replaced_by: str | None = None
    """The chat in which it goes on."""
    peer: Person | None = Field(default=None, exclude=True)
    """The other one in a direct chat."""

    @property
    def name(self) -> str:
        return self.title

    @property
    def label(self) -> str:
        return _label(self.title, self.id)


class Details(Shape):
    description: str | None = None
    pinned: list[str]
    settings: dict[str, str | bool]


class Attachment(Shape):
    type: MediaKind
    name: str | None = None
    size: int | None = None
    seconds: float | None = None
    source: str | None = Field(default=None, exclude=True)
    """What the network needs to fetch it. Anyone who has a link can, so this is neither shown nor stored."""


class Option(Shape):
    id: str
    text: str
    votes: int = 0


class Poll(Shape):
    question: str
    options: list[Option]
    multiple: bool = False
    closed: bool = False
    source: int | None = Field(default=None, exclude=True)


class Message(Shape):
    id: str
    chat_id: str | None = None
    chat: str | None = None
    at: Time
    sender_id: str | None = None
    sender: str | None = None
    mine: bool | None = None
    text: str = ""
    links: list[str] | None = None
    """Those that hide behind other words."""
    reply_to: str | None = None
    thread: str | None = Field(default=None, exclude=True)
    """The message that began its thread. That is also its `reply_to`, unless it answers another."""
    forwarded: bool | None = None
    edited: bool | None = None
    encrypted: bool | None = None
    """It could not be decrypted."""
    attachments: list[Attachment] | None = None
    poll: Poll | None = None
    reactions: dict[str, int] | None = None
    transcript: str | None = None
    scheduled_for: Time | None = None
    failed: str | None = None
    """Why a scheduled one was not sent, or may not have been."""
    truncated: bool | None = None

    def attached(self, kind: MediaKind) -> list[Attachment]:
        return [attachment for attachment in self.attachments or () if attachment.type == kind]

    @property
    def words(self) -> str:
        """All that it says."""
        polled = [self.poll.question, *(option.text for option in self.poll.options)] if self.poll else []
        names = [attachment.name or "" for attachment in self.attachments or ()]
        return "\n".join(filter(None, [self.text, *polled, *names, self.transcript]))

    @property
    def excerpt(self) -> str:
        said = self.words or " ".join(f"[{attachment.type}]" for attachment in self.attachments or ())
        return shorten(f"{self.sender or self.sender_id or 'the chat'}: {' '.join(said.split())}", 200)


class Event(Shape):
    """Someone came or went."""

    id: str
    at: Time
    type: Literal["joined", "left", "added", "removed"]
    person_id: str
    person: str | None = None
    by_id: str | None = None


class Draft(Shape):
    text: str
    markdown: bool = False
    reply_to: str | None = None
    thread: str | None = None
    """The message that begins its thread."""
    mentions: dict[str, str] | None = None
    """Names by id."""
    silent: bool = False
    due: float | None = None


class Upload(NamedTuple):
    name: str
    media_type: str
    data: bytes
