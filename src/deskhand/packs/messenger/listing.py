"""Arguments that many tools share, and numbered pages that fit a reply."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SerializeAsAny

from deskhand.base.text import counted, json_size, truncate
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import RESERVE, Call
from deskhand.packs.messenger.model import Chat, Message, Shape, Time

# In a list. One message asked for by its id is given whole.
TEXT_BYTES = 6000


def _said(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("it must hold more than spaces, and no NUL")
    return text


Said = Annotated[str, Field(max_length=100_000), AfterValidator(_said)]
Name = Annotated[str, Field(max_length=500), AfterValidator(_said)]
Limit = Annotated[int, Field(ge=1, le=200)]


class InChat(Arguments):
    chat: Name
    """Its id, or its name or a part of it."""


class OneMessage(InChat):
    message: Name
    """Its id."""


class Paged(Arguments):
    limit: Limit = 20
    page: Annotated[int, Field(ge=1, le=1000)] = 1

    @property
    def skip(self) -> int:
        return (self.page - 1) * self.limit

    @property
    def enough(self) -> int:
        """How many items it takes to fill the page, and to know whether there are more."""
        return self.skip + self.limit + 1


class Answer(Result, Shape):
    note: str | None = None


class Listing(Answer):
    items: list[SerializeAsAny[Shape]]
    page: int
    limit: int
    has_more: bool
    truncated: bool | None = None
    chat_id: str | None = None
    chat: Chat | None = None
    since: Time | None = None
    next_since: str | None = None
    roles_known: bool | None = None
    undecrypted: int | None = None


def undecrypted(count: int) -> str:
    """Empty for none."""
    return (
        f"{counted(count, 'message')} could not be decrypted, so what is marked `encrypted` is unknown. For those from "
        "before this login, the person can run `deskhand messenger import-keys`."
    ) * bool(count)


def size(item: Shape) -> int:
    return json_size(item.model_dump(mode="json", exclude_none=True)) + 1


def shortened(message: Message) -> Message:
    text = truncate(message.text, TEXT_BYTES)
    return message if text == message.text else message.model_copy(update={"text": text, "truncated": True})


def span_of(items: Sequence[Shape], args: Paged, call: Call, reserved: int = 0) -> slice:
    """Where a page lies among all the items. Each page ends at `limit` or at a full reply, and the next starts there.

    The room is the same on every call, or the pages' ends would move. The gate keeps a page that then does not fit.
    """
    start = end = 0
    for _ in range(args.page):
        start, room = end, call.request.reply_bytes(call.settings) - RESERVE - reserved
        for item in items[start : start + args.limit]:
            if (room := room - size(_listed(item))) < 0 and end > start:
                break
            end += 1
    return slice(start, end)


def _listed(item: Shape) -> Shape:
    return shortened(item) if isinstance(item, Message) else item


def page_at(items: Sequence[Shape], span: slice, args: Paged, **facts: Any) -> Listing:
    taken, has_more = list(map(_listed, items[span])), len(items) > span.stop
    if has_more and len(taken) < args.limit:
        note = f"Only {len(taken)} fit in a reply. The next `page`, with the same `limit`, goes on from there."
        facts |= {"truncated": True, "note": f"{note} {facts.get('note') or ''}".strip()}
    return Listing(items=taken, page=args.page, limit=args.limit, has_more=has_more, **facts)


def page_of(items: Sequence[Shape], args: Paged, call: Call, **facts: Any) -> Listing:
    """`items` start at the first page's first, and go on past this page's last if there are more."""
    return page_at(items, span_of(items, args, call), args, **facts)
