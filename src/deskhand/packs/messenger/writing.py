"""Tools that write in a chat. Each needs its flag and its permission."""

import re
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from deskhand.base import times
from deskhand.base.errors import Invalid, ToolError
from deskhand.base.text import counted
from deskhand.gate.arguments import added
from deskhand.gate.call import Call
from deskhand.packs.messenger import names
from deskhand.packs.messenger.access import Need
from deskhand.packs.messenger.listing import InChat, Name, OneMessage, Said
from deskhand.packs.messenger.model import Chat, Draft
from deskhand.packs.messenger.mutations import Mutation, acts, promise_key
from deskhand.packs.messenger.network import Network
from deskhand.packs.messenger.pack import login_of
from deskhand.packs.messenger.service import Messenger, Visit
from deskhand.packs.messenger.switches import DELETE, MARK_READ, SEND

# A question to the person stands for ten minutes, and their yes for five more.
PROMISE_SECONDS = 15 * 60
DELETE_LIMIT = 10


async def writable(visit: Visit, typed: str) -> Chat:
    visit.network.require_writable(chat := await visit.chat(typed))
    return chat


async def placed(
    call: Call, visit: Visit, chat: Chat, draft: Draft, reply_to: str | None, thread: str | None
) -> tuple[Draft, list[str]]:
    """As a reply or in a thread, with the words that say so."""
    manner = []
    if thread:
        _require_threads(call)
        root = await visit.message(chat, thread)
        draft.thread = root.thread or root.id
        manner.append(f'in the thread of "{root.excerpt}"')
    if reply_to:
        draft.reply_to = (answered := await visit.message(chat, reply_to)).id
        manner.append(f'in reply to "{answered.excerpt}"')
    return draft, manner


def _require_threads(call: Call) -> None:
    if not (kind := login_of(call).kind).threads:
        raise Invalid("not_supported", f"{kind.title} takes neither `thread` nor `mentions`. Use `reply_to`.")


def require_fit(call: Call, text: str) -> None:
    if len(text) > (limit := login_of(call).kind.text_limit):
        raise Invalid("text_too_long", f"A message has at most {limit:,} characters, and this has {len(text):,}.")


def due_time(text: str, now: float) -> float:
    """A time from a minute to a year ahead, rounded down to the minute."""
    try:
        if (ahead := times.span(re.sub(r"^(in |\+)", "", text.strip().lower()))) is None:
            ahead = datetime.fromisoformat(text.strip()).timestamp() - now
    except (ValueError, OverflowError):
        raise Invalid("invalid_arguments", "Write `at` as 30m, 2h, 1d or a local time, 2027-03-01T09:00.") from None
    if not 60 <= ahead <= 366 * times.DAY:
        raise Invalid("invalid_arguments", f"`at` must be from a minute to a year ahead. It is now {times.iso(now)}.")
    return (now + ahead) // 60 * 60


def _promised(call: Call, at: str) -> float:
    """The same call, repeated after the person has agreed, must come to the time that they were shown."""
    promised, now = call.service(Messenger).promised, time.time()
    for stale in [key for key, (made, due) in promised.items() if made < now - PROMISE_SECONDS or due <= now]:
        del promised[stale]
    key = promise_key(call)
    if key not in promised:
        promised[key] = now, due_time(at, now)
    return promised[key][1]


class Send(InChat):
    text: Said
    reply_to: Name | None = None
    """A message's id."""
    thread: Name | None = added(None)
    """A message's id: start its thread, or go on in it."""
    mentions: Annotated[list[Name], Field(max_length=20)] | None = added(None)
    """Members to notify, by id or name."""
    markdown: bool = False
    silent: bool = False
    at: Name | None = None
    """Send later: 30m, 2h, 1d or a local time such as 2027-03-01T09:00."""
    send_id: Name | None = None
    """A send with the same id in the next day is not made again."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.at and (self.silent or self.send_id):
            raise ValueError("`at` goes with neither `silent` nor `send_id`")
        return self


@acts(Need(SEND, ("send",)), "write reply answer text tell schedule")
async def messenger_messages_send(call: Call, visit: Visit, args: Send) -> Mutation:
    """Send a message as the person, now or later. If the outcome is unknown, never send it again."""
    require_fit(call, args.text)
    due = _promised(call, args.at) if args.at else None
    chat = await writable(visit, args.chat)
    draft = Draft(text=args.text, markdown=args.markdown, silent=args.silent, due=due)
    draft, place = await placed(call, visit, chat, draft, args.reply_to, args.thread)
    manner = [
        *([f"at {times.iso(due)}"] if due else []),
        *["silently"] * args.silent,
        *["as Markdown"] * args.markdown,
        *place,
    ]
    if args.mentions:
        _require_threads(call)
        members = await visit.members(chat, args.mentions[0].strip())
        people = [names.resolve(typed, members, "member", whole_words=True) for typed in args.mentions]
        draft.mentions = {person.id: person.name for person in people}
        manner.append(f"mentioning {', '.join(person.label for person in people)}")
    return Mutation(
        f"{', '.join([f'Send to {chat.label}', *manner])}:\n\n{args.text}",
        lambda network: network.send(chat, draft),
        chat,
        (args.text,),
        makes="message",
        draft=draft,
        send_id=args.send_id,
    )


class Edit(OneMessage):
    text: Said
    markdown: bool = False


@acts(Need(SEND, ("edit",)), "change correct fix")
async def messenger_messages_edit(call: Call, visit: Visit, args: Edit) -> Mutation:
    """Replace the text of one of the person's own messages."""
    require_fit(call, args.text)
    chat = await writable(visit, args.chat)
    message = await visit.message(chat, args.message)
    if not message.mine:
        raise Invalid("not_own_message", "Only the person's own messages can be edited.")
    if message.attachments or message.poll:
        raise Invalid("not_editable", "Only a message of text alone is edited, since an edit would drop the rest.")

    async def check(visit: Visit) -> bool:
        text = (await visit.message(chat, message.id)).text
        return text == args.text or (args.markdown and text != message.text)

    return Mutation(
        f'In {chat.label}, change "{message.excerpt}" to{" this Markdown" * args.markdown}:\n\n{args.text}',
        lambda network: network.edit(chat, message, Draft(text=args.text, markdown=args.markdown)),
        chat,
        (args.text,),
        check=check,
    )


class Forward(OneMessage):
    to: Name
    """The chat that gets it."""
    silent: bool = False


@acts(Need(SEND, ("forward",)), "share pass on")
async def messenger_messages_forward(call: Call, visit: Visit, args: Forward) -> Mutation:
    """Forward a message to another chat."""
    source, chat = await visit.chat(args.chat), await writable(visit, args.to)
    message = await visit.message(source, args.message)
    if message.encrypted:
        raise Invalid("not_decrypted", "That message could not be decrypted, so it cannot be forwarded.")
    held = "".join(f"[{attachment.type}] " for attachment in message.attachments or ())
    manner = [*["silently"] * args.silent, *["without encryption"] * bool(source.encrypted and not chat.encrypted)]
    how = f", {' and '.join(manner)}," if manner else ""
    return Mutation(
        f"Forward to {chat.label}{how} message {message.id} of {source.label}:\n\n{held}{message.words}",
        lambda network: network.forward(source, message, chat, silent=args.silent),
        chat,
        (message.words, message.id),
        makes="message",
    )


class Pin(OneMessage):
    notify: bool = False


@acts(Need(SEND, ("pin",)), "")
async def messenger_messages_pin(call: Call, visit: Visit, args: Pin) -> Mutation:
    """Pin a message in a group or channel. On MAX it replaces the one that is pinned."""
    chat = await visit.chat(args.chat)
    if chat.type == "direct":
        raise Invalid("not_a_group", "Messages are pinned in groups and channels.")
    message = await visit.message(chat, args.message)

    async def check(visit: Visit) -> bool:
        return message.id in (await visit.network.details(chat)).pinned

    summary = f'In {chat.label}, pin "{message.excerpt}"{" and notify everyone" * args.notify}.'
    return Mutation(summary, lambda network: network.pin(chat, message, notify=args.notify), chat, check=check)


@acts(Need(SEND, ("pin",)), "")
async def messenger_messages_unpin(call: Call, visit: Visit, args: OneMessage) -> Mutation:
    """Unpin a message. A chat on MAX has one pin, which goes whatever `message` is."""
    chat = await visit.chat(args.chat)
    pinned = (await visit.network.details(chat)).pinned
    target = pinned[0] if pinned and login_of(call).kind.one_pin else args.message.strip()
    if target not in pinned:
        raise Invalid("not_pinned", "That message is not pinned.", pinned=pinned)
    message = await visit.network.message(chat, target)

    async def check(visit: Visit) -> bool:
        return target not in (await visit.network.details(chat)).pinned

    summary = f'In {chat.label}, unpin "{message.excerpt if message else target}".'
    return Mutation(summary, lambda network: network.unpin(chat, target), chat, check=check)


class React(OneMessage):
    emoji: Annotated[str, Field(pattern=r"^\S{1,16}$")]


@acts(Need(SEND, ("reaction",), "react"), "react emoji like")
async def messenger_reactions_add(call: Call, visit: Visit, args: React) -> Mutation:
    """React to a message with an emoji."""
    chat = await writable(visit, args.chat)
    message = await visit.message(chat, args.message)

    async def check(visit: Visit) -> bool:
        return args.emoji in ((await visit.message(chat, message.id)).reactions or {})

    summary = f'In {chat.label}, react with {args.emoji} to "{message.excerpt}".'
    return Mutation(summary, lambda network: network.react(chat, message, args.emoji), chat, check=check)


@acts(Need(SEND, ("reaction",), "react"), "react emoji unlike")
async def messenger_reactions_remove(call: Call, visit: Visit, args: OneMessage) -> Mutation:
    """Take back the person's reaction to a message."""
    chat = await visit.chat(args.chat)
    message = await visit.message(chat, args.message)

    async def check(visit: Visit) -> bool:
        left = (await visit.message(chat, message.id)).reactions or {}
        return sum(left.values()) < sum((message.reactions or {}).values())

    summary = f'In {chat.label}, take back your reaction to "{message.excerpt}".'
    return Mutation(summary, lambda network: network.react(chat, message, None), chat, check=check)


class MarkRead(InChat):
    message: Name | None = None
    """The last one to count as read. By default, the latest."""


@acts(Need(MARK_READ, ("read",), "mark_read"), "seen receipt unread")
async def messenger_chats_mark_read(call: Call, visit: Visit, args: MarkRead) -> Mutation:
    """Mark a chat as read. The others see that it was."""
    chat = await visit.chat(args.chat)
    if not (found := [await visit.message(chat, args.message)] if args.message else await visit.history(chat, 1)):
        raise Invalid("message_not_found", "That chat has no messages.")
    summary = f'Mark {chat.label} as read, up to "{found[0].excerpt}".'
    return Mutation(summary, lambda network: network.mark_read(chat, found[0]), chat)


class Delete(InChat):
    messages: Annotated[list[Name], Field(min_length=1, max_length=DELETE_LIMIT)]
    """Their ids."""


@acts(Need(DELETE, ("delete",), "delete_for_me"), "remove erase")
async def messenger_messages_delete(call: Call, visit: Visit, args: Delete) -> Mutation:
    """Delete up to ten messages for the person alone. The others keep theirs. It cannot be undone."""
    chat = await visit.chat(args.chat)
    messages = {found.id: found for given in args.messages if (found := await visit.message(chat, given))}
    check = _are_gone(call, chat, list(messages))
    listed = "\n".join(message.excerpt for message in messages.values())
    summary = f"In {chat.label}, delete {counted(len(messages), 'message')} for you alone, for good:\n\n{listed}"
    return Mutation(
        summary, lambda network: network.delete_for_me(chat, list(messages)), chat, weight=len(messages), check=check
    )


@acts(Need(DELETE, ("delete",), command="messages delete --for-everyone"), "remove erase everyone unsend redact")
async def messenger_messages_retract(call: Call, visit: Visit, args: Delete) -> Mutation:
    """Delete up to ten messages for everyone. Only the person's own command does this."""
    chat = await visit.chat(args.chat)
    messages = {found.id: found for given in args.messages if (found := await visit.message(chat, given))}

    async def delete(network: Network) -> None:
        for done, message_id in enumerate(messages):
            try:
                await network.delete_for_all(chat, message_id)
            except ToolError as error:
                error.message += f" The first {done} of them had been deleted." * bool(done)
                raise

    listed = "\n".join(message.excerpt for message in messages.values())
    summary = f"In {chat.label}, delete {counted(len(messages), 'message')} for everyone, for good:\n\n{listed}"
    return Mutation(
        summary,
        delete,
        chat,
        weight=len(messages),
        check=_are_gone(call, chat, list(messages)),
        more_seconds=6 * len(messages),
    )


def _are_gone(call: Call, chat: Chat, message_ids: list[str]) -> Callable[[Visit], Awaitable[bool]]:
    async def check(visit: Visit) -> bool:
        await call.in_thread(visit.copy.forget, chat.id, message_ids)
        return not any([await visit.network.message(chat, message_id) for message_id in message_ids])

    return check
