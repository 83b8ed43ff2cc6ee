"""Tools that read many chats in one call: what is unread, and what was said lately."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from deskhand.base import times
from deskhand.base.errors import NotFound, Refused
from deskhand.base.text import counted
from deskhand.gate.call import Call
from deskhand.packs.messenger import media
from deskhand.packs.messenger.listing import Limit, Listing, Name, Paged, shortened, size, undecrypted
from deskhand.packs.messenger.model import Chat, Message
from deskhand.packs.messenger.network import CHAT_REFUSALS
from deskhand.packs.messenger.pack import login_of, reading, reads
from deskhand.packs.messenger.service import Visit

# No further chat is begun with less of the call's time left.
SPARE_SECONDS = 10
QUESTION_MARKS = "?\uff1f\u061f"
EXAMINED = 1000


class Thread(Chat):
    messages: list[Message]
    has_more: bool | None = None
    """It has older messages that belong here."""
    undecrypted: int | None = None


class Digest(Paged):
    per_chat: Limit = 30
    transcribe: bool = False


class Inbox(Digest):
    since: Name | None = None
    """A span such as 2h, or a date: all that others wrote since then, read or not."""


@reads("unread new catch up missed notifications")
async def messenger_inbox(call: Call, args: Inbox) -> Listing:
    """The unread messages of every chat, muted and archived ones too. They stay unread."""
    since = times.moment(args.since) if args.since else None

    async def fetch(visit: Visit, chat: Chat) -> list[Message]:
        if since is not None:
            return [message for message in await visit.history(chat, EXAMINED, since) if not message.mine]
        await visit.keep(chat, unread := await visit.network.unread(chat, args.per_chat + 1))
        return unread

    def wanted(chat: Chat) -> bool:
        return chat.unread != 0 and (login_of(call).kind.has_unread or _active(chat, time.time() - times.DAY))

    return await _digest(call, args, None, wanted if since is None else lambda c: _active(c, since), fetch, since=since)


class Review(Digest):
    since: Name = "3d"
    """A span such as 2h, or a date."""
    chat: Name | None = None
    unanswered_after_hours: Annotated[float, Field(ge=0)] | None = None
    """Only others' questions that neither the person nor an admin has answered for this long."""


@reads("commitments promises follow up unanswered questions recent")
async def messenger_review(call: Call, args: Review) -> Listing:
    """All messages since a time, the person's own too, by chat. `nextSince` goes on from this call."""
    since, now = times.moment(args.since), time.time()

    async def fetch(visit: Visit, chat: Chat) -> list[Message]:
        if (hours := args.unanswered_after_hours) is None:
            return await visit.history(chat, args.per_chat + 1, since)
        messages = await visit.history(chat, EXAMINED, since)
        if chat.type == "channel" or not any(map(_asks, messages)):
            return []
        admins = set() if chat.type == "direct" else {each.id for each in await visit.members(chat) if each.is_admin}
        return [question for question in unanswered(messages, admins) if question.at <= now - hours * 3600]

    return await _digest(
        call, args, args.chat, lambda chat: _active(chat, since), fetch, since=since, next_since=times.iso(now)
    )


def _active(chat: Chat, since: float) -> bool:
    return chat.last_at is None or chat.last_at >= since


def _asks(message: Message) -> bool:
    words = (word for word in f"{message.text} {message.transcript or ''}".split() if "://" not in word)
    may_ask = message.encrypted or any(mark in word for word in words for mark in QUESTION_MARKS)
    return not message.mine and bool(may_ask)


def unanswered(messages: Sequence[Message], admins: set[str]) -> list[Message]:
    """Newest first. An answer is a reply to the question, or a later message of its thread that replies to no other."""
    questions, replied, speakers = [], set(), defaultdict[str | None, set[str | None]](set)
    for message in messages:
        later_speakers = speakers[message.thread]
        if _asks(message) and message.id not in replied and not later_speakers - {message.sender_id}:
            questions.append(message)
        if message.mine or message.sender_id in admins:
            replied.add(message.reply_to)
            if message.reply_to == message.thread:
                later_speakers.add(message.sender_id)
    return questions


async def _digest(
    call: Call,
    args: Digest,
    only: str | None,
    wanted: Callable[[Chat], bool],
    fetch: Callable[[Visit, Chat], Awaitable[list[Message]]],
    **facts: Any,
) -> Listing:
    """Pages are of chats. One that turns out to have nothing to show is left out of its page."""
    threads, notes = [], []
    async with reading(call) as visit:
        chats = list(filter(wanted, [await visit.chat(only)] if only else await visit.chats()))[args.skip :]
        for examined, chat in enumerate(chats[: args.limit]):
            if examined and call.time_left < SPARE_SECONDS:
                left = chats[examined : args.limit]
                threads += [Thread(**vars(one), messages=[], has_more=True) for one in left]
                notes.append(
                    f"There was no time to read {counted(len(left), 'chat')}, listed with no messages. "
                    "Use messenger_messages_list for those."
                )
                break
            try:
                found = await fetch(visit, chat)
            except (Refused, NotFound) as error:  # As for a bot that is no admin there. The other chats still count.
                if error.code not in CHAT_REFUSALS:
                    raise
                notes.append(f"Chat {chat.id} could not be read. {error.message}")
                continue
            if found:
                shown = list(map(shortened, found[: args.per_chat]))
                threads.append(Thread(**vars(chat), messages=shown[::-1], has_more=len(found) > len(shown) or None))
                threads[-1].undecrypted = sum(bool(message.encrypted) for message in found) or None
    facts["undecrypted"] = sum(thread.undecrypted or 0 for thread in threads) or None
    notes.append(undecrypted(facts["undecrypted"] or 0))
    if args.transcribe:
        notes.append(await media.transcribe_all(call, [(t, message) for t in threads for message in t.messages]) or "")
    excess = sum(map(size, threads)) + 16 * len(threads) - call.max_bytes
    while excess > 0 and len((longest := max(threads, key=lambda thread: len(thread.messages))).messages) > 1:
        excess, longest.has_more = excess - size(longest.messages.pop(0)), True
    if any(thread.has_more and thread.messages for thread in threads):
        notes.append("For a chat with hasMore, give its first message's id to messenger_messages_list as `before`.")
    if excess > 0:  # The gate cuts it and keeps the whole. Chats that were dropped here would be on no page.
        notes.append("A smaller `limit` gives pages that fit.")
    facts["note"] = " ".join(filter(None, notes)) or None
    return Listing(items=list(threads), page=args.page, limit=args.limit, has_more=len(chats) > args.limit, **facts)
