"""Tools that read messages. None of them marks anything as read."""

import asyncio
import sqlite3
from typing import Annotated

from pydantic import Field

from deskhand.base import times
from deskhand.base.text import counted, json_size, truncate
from deskhand.base.words import plain
from deskhand.gate.call import Call
from deskhand.packs.messenger import media, names
from deskhand.packs.messenger.listing import (
    Answer,
    InChat,
    Listing,
    Name,
    OneMessage,
    Paged,
    page_at,
    page_of,
    shortened,
    size,
    span_of,
    undecrypted,
)
from deskhand.packs.messenger.model import Chat, Draft, Message
from deskhand.packs.messenger.network import LoggedOut, Lost, take
from deskhand.packs.messenger.pack import login_of, reading, reads, taint
from deskhand.packs.messenger.service import Messenger, Visit

SCANNED, REACH_SECONDS = 1000, 20


class ListMessages(Paged, InChat):
    before: Name | None = None
    """A message's id: go back from there. Unlike `page`, it holds while new messages arrive."""
    since: Name | None = None
    """A span such as 2h, or a date."""
    transcribe: bool = False


@reads("read history conversation recent")
async def messenger_messages_list(call: Call, args: ListMessages) -> Listing:
    """A chat's latest messages, oldest first. Later pages go further back."""
    since = times.moment(args.since) if args.since else 0
    async with reading(call) as visit:
        chat = await visit.chat(args.chat)
        before = await visit.message(chat, args.before) if args.before else None
        messages = await visit.history(chat, args.enough, since, before)
    span = span_of(messages, args, call, size(chat))
    spoken = [(chat, message) for message in messages[span] if args.transcribe]
    untranscribed = await media.transcribe_all(call, spoken)
    listing = page_at(messages, span, args, chat=chat)
    listing.items.reverse()
    listing.undecrypted = sum(bool(message.encrypted) for message in messages[span]) or None
    cut = "The older ones are on the next `page`. Or give the first one's id as `before`." * bool(listing.truncated)
    listing.note = " ".join(filter(None, (cut, untranscribed, undecrypted(listing.undecrypted or 0)))) or None
    return listing


class Search(Paged):
    query: Name
    chat: Name | None = None
    since: Name | None = None
    """A span such as 2h, or a date."""


@reads("find look words text offline", online=False)
async def messenger_messages_search(call: Call, args: Search) -> Listing:
    """Find messages that hold all the words, newest first, among those read on this computer. It works offline."""
    since = times.moment(args.since) if args.since else 0

    def search() -> Listing:
        copy = call.service(Messenger).copy(login_of(call))
        chats = copy.chats()
        chat_id = names.resolve(args.chat, chats, "chat").id if args.chat else None
        found, titles = (
            copy.search(args.query, chat_id, since, args.enough),
            {c.id: c.title for c in chats},
        )
        for message in found:
            message.chat = titles.get(message.chat_id or "")
        note = None if found else "Only what has been read here is searched. messenger_review reads recent chats in."
        if note and "search" in login_of(call).kind.can:
            note += " messenger_history_search asks the server."
        return page_of(found, args, call, note=note)

    listing = await call.in_thread(search)
    await taint(call)
    return listing


@reads("find look words text server old archive", ability="search")
async def messenger_history_search(call: Call, args: Search) -> Listing:
    """Find messages by whole words, newest first, in all that the server holds. Name an encrypted chat to search it."""
    since, notes, unread = times.moment(args.since) if args.since else 0, [], 0
    async with reading(call) as visit:
        chats = {chat.id: chat for chat in await visit.chats()}
        chat = await visit.chat(args.chat) if args.chat else None
        if chat and chat.encrypted:
            read, words = await visit.history(chat, SCANNED, since), plain(args.query).split()
            found = [message for message in read if all(word in plain(message.words) for word in words)]
            unread = sum(bool(message.encrypted) for message in read)
            notes += [f"Only its latest {SCANNED:,} messages were searched."] * (len(read) == SCANNED)
        else:
            found = await take(visit.network.search(args.query, chat), args.enough, lambda message: message.at < since)
            if not chat and (closed := sum(bool(each.encrypted) for each in chats.values())):
                notes.append(f"The server cannot search {counted(closed, 'encrypted chat')}. Give one as `chat`.")
    for message in found:
        message.chat_id = chat.id if chat else message.chat_id
        message.chat = chats[message.chat_id].title if message.chat_id in chats else None
    note = " ".join(filter(None, (*notes, undecrypted(unread)))) or None
    return page_of(found, args, call, note=note, undecrypted=unread or None)


class Around(OneMessage):
    before: Annotated[int, Field(ge=0, le=50)] = 5
    after: Annotated[int, Field(ge=0, le=50)] = 5


class Context(Answer):
    chat_id: str
    before: list[Message]
    message: Message
    after: list[Message]
    truncated: bool | None = None


@reads("show one around surrounding thread")
async def messenger_messages_context(call: Call, args: Around) -> Context:
    """One message in full, with those before and after it."""
    async with reading(call) as visit:
        chat = await visit.chat(args.chat)
        message = await visit.message(chat, args.message)
        before = await visit.history(chat, args.before, before=message)
        after = await visit.network.following(chat, message, args.after) if args.after else []
        await visit.keep(chat, after)
    before, after = list(map(shortened, before)), list(map(shortened, after))
    excess, cut = sum(map(size, [*before, message, *after])) - call.max_bytes, None
    while excess > 0 and (before or after):
        excess, cut = excess - size(max(before, after, key=len).pop()), True
    note = "The furthest ones did not fit in a reply." if cut else None
    if (excess := size(message) - call.max_unpaged_bytes) > 0:
        text, cut = truncate(message.text, json_size(message.text) - excess), True
        message = message.model_copy(update={"text": text, "truncated": True})
        note = "The message itself is longer than a reply. The person can read its end in their messenger."
    unread = sum(bool(each.encrypted) for each in (*before, message, *after))
    note = " ".join(filter(None, (note, undecrypted(unread)))) or None
    return Context(chat_id=chat.id, before=before[::-1], message=message, after=after, truncated=cut, note=note)


class ListScheduled(Paged):
    chat: Name | None = None
    """Without it: the chats in which Deskhand has scheduled something."""


@reads("pending later delayed queue")
async def messenger_messages_scheduled(call: Call, args: ListScheduled) -> Listing:
    """The messages that wait to be sent, soonest first, and those that failed."""
    messenger, login = call.service(Messenger), login_of(call)
    rows = await asyncio.to_thread(lambda: messenger.send_log.unsent() + messenger.send_log.waiting())
    waiting, note, chat = [], None, None
    if args.chat or "scheduled" in login.kind.can:
        try:
            async with messenger.visit(login, min(call.time_left, REACH_SECONDS)) as visit:
                chat = await visit.chat(args.chat) if args.chat else None
                waiting = await _held_by_server(call, visit, chat) if "scheduled" in login.kind.can else []
        except (Lost, LoggedOut) as error:
            if "scheduled" in login.kind.can:  # Deskhand holds none of them.
                raise
            known = await asyncio.to_thread(lambda: messenger.copy(login).chats())
            chat, note = names.resolve(args.chat or "", known, "chat"), error.message
    waiting += [held(row) for row in rows if row["owner"] == login.owner and (not chat or chat.id == row["chat"])]
    waiting.sort(key=lambda message: message.scheduled_for or 0)
    return page_of(waiting, args, call, note=note)


async def _held_by_server(call: Call, visit: Visit, only: Chat | None) -> list[Message]:
    used = await asyncio.to_thread(call.service(Messenger).send_log.chats_with_later, login_of(call).owner)
    chats = [only] if only else [chat for chat in await visit.chats() if chat.id in used]
    return [m.model_copy(update={"chat_id": chat.id}) for chat in chats for m in await visit.network.scheduled(chat)]


def held(row: sqlite3.Row) -> Message:
    """One that Deskhand holds, from its entry in the send log."""
    draft = Draft.model_validate_json(row["draft"])
    return Message(
        id=f"scheduled-{row['id']}",
        chat_id=row["chat"],
        at=row["at"],
        scheduled_for=row["at"],
        text=draft.text,
        reply_to=draft.reply_to,
        failed={"failed": row["detail"], "unknown": "outcome_unknown"}.get(row["status"]),
    )
