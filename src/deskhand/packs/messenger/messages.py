"""Tools that read messages. None of them marks anything as read."""

import asyncio
from typing import Annotated

from pydantic import Field

from deskhand.base import times
from deskhand.base.text import json_size, truncate
from deskhand.gate.call import Call
from deskhand.packs.messenger import media, names
from deskhand.packs.messenger.listing import Answer, InChat, Listing, Name, OneMessage, Paged, page_of, shortened, size
from deskhand.packs.messenger.model import Draft, Message
from deskhand.packs.messenger.pack import login_of, reading, reads, taint
from deskhand.packs.messenger.service import Messenger

ENCRYPTED = "This chat is end-to-end encrypted. Deskhand holds no keys, so it cannot read or write there."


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
        messages = (await visit.history(chat, args.enough, since, before))[args.skip :]
    spoken = [(chat, message) for message in messages[: args.limit] if args.transcribe]
    note = await media.transcribe_all(call, spoken) or (ENCRYPTED if chat.encrypted else None)
    listing = page_of(messages, args, call.max_bytes - size(chat), chat=chat, note=note)
    listing.items.reverse()
    if listing.truncated:
        listing.note = "The older ones did not fit in a reply. Give the first one's id as `before`."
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
            copy.search(args.query, chat_id, since, args.skip, args.limit + 1),
            {c.id: c.title for c in chats},
        )
        for message in found:
            message.chat = titles.get(message.chat_id or "")
        note = None if found else "Only what has been read here is searched. messenger_review reads recent chats in."
        return page_of(found, args, call.max_bytes, note=note)

    listing = await call.in_thread(search)
    await taint(call)
    return listing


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
    if excess > 0:
        text, cut = truncate(message.text, json_size(message.text) - excess), True
        message = message.model_copy(update={"text": text, "truncated": True})
        note = "The message itself is longer than a reply. The person can read its end in their messenger."
    return Context(chat_id=chat.id, before=before[::-1], message=message, after=after, truncated=cut, note=note)


class ListScheduled(Paged):
    chat: Name | None = None
    """Without it: the chats in which Deskhand has scheduled something."""


@reads("pending later delayed queue")
async def messenger_messages_scheduled(call: Call, args: ListScheduled) -> Listing:
    """The messages that wait to be sent, soonest first."""
    messenger, login = call.service(Messenger), login_of(call)
    async with messenger.visit(login, call.time_left) as visit:
        chats = [await visit.chat(args.chat)] if args.chat else await visit.chats()
        waiting = []
        if "scheduled" in login.kind.can:
            used = await asyncio.to_thread(messenger.send_log.chats_with_later, login.owner)
            for chat in (chat for chat in chats if args.chat or chat.id in used):
                waiting += [m.model_copy(update={"chat_id": chat.id}) for m in await visit.network.scheduled(chat)]
    for row in await asyncio.to_thread(messenger.send_log.waiting):
        if row["owner"] == login.owner and any(chat.id == row["chat"] for chat in chats):
            draft = Draft.model_validate_json(row["draft"])
            waiting.append(
                Message(
                    id=f"scheduled-{row['id']}",
                    chat_id=row["chat"],
                    at=row["at"],
                    scheduled_for=row["at"],
                    text=draft.text,
                    reply_to=draft.reply_to,
                )
            )
    return page_of(sorted(waiting, key=lambda message: message.scheduled_for or 0)[args.skip :], args, call.max_bytes)
