"""Tools that look at the account, its chats and the people in them."""

import asyncio
import time

from deskhand.base import times
from deskhand.base.errors import Invalid
from deskhand.base.text import shorten
from deskhand.base.words import plain
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.packs.messenger.access import View
from deskhand.packs.messenger.listing import Answer, InChat, Limit, Listing, Name, Paged, page_of
from deskhand.packs.messenger.messages import held
from deskhand.packs.messenger.model import Chat, ChatKind, Details, Message, Person
from deskhand.packs.messenger.network import take
from deskhand.packs.messenger.pack import login_of, pack, reading, reads
from deskhand.packs.messenger.paired_chat import PairedChat
from deskhand.packs.messenger.service import Messenger
from deskhand.packs.messenger.switches import CONFIRM

MEMBERS_SHOWN, UNSENT_SHOWN = 50, 5


class Status(Answer):
    profile: str
    logged_in: bool
    network: str | None = None
    account: str | None = None
    secret_in: str | None = None
    connected: bool = False
    write_tools: list[str]
    confirm_send: bool
    recipients: list[str]
    sends_per_hour: int
    used_this_hour: int
    unsent: list[Message] | None = None
    """The latest scheduled messages that failed."""
    unsent_count: int | None = None
    paired_chat: str | None = None


@reads("doctor login permissions limits", online=False, login=False)
async def messenger_status(call: Call, args: Arguments) -> Status:
    """The profile, whether it is logged in, and the writing tools that this client has. It does not connect."""
    messenger, view = call.service(Messenger), View.of(call.settings)
    status = Status(
        profile=view.name,
        logged_in=False,
        write_tools=[t.name for t in pack.tools if t.changes and not call.services.catalog.closed(t, call.settings)],
        confirm_send=CONFIRM in view.flags,
        recipients=view.recipients,
        sends_per_hour=view.sends_per_hour,
        used_this_hour=await asyncio.to_thread(messenger.send_log.busiest_hour, view.name, time.time()),
    )
    if login := messenger.logins.get(view.name):
        status.logged_in, status.network, status.account = True, login.network, login.account
        status.secret_in, status.connected = messenger.logins.keys.place(login.key), messenger.is_connected(login)
        status.note = missing.message if (missing := login.kind.missing) else None
        if failed := [row for row in await asyncio.to_thread(messenger.send_log.unsent) if row["owner"] == login.owner]:
            latest = map(held, failed[-UNSENT_SHOWN:])
            status.unsent = [message.model_copy(update={"text": shorten(message.text, 200)}) for message in latest]
            status.unsent_count = len(failed)
            status.note = (
                status.note or "The person dismisses what is unsent with `deskhand messenger messages unschedule`."
            )
        if (paired := call.service(PairedChat)).pairing and paired.pairing.keys:
            status.paired_chat = paired.problem or f"with {paired.pairing.person}"
    else:
        status.note = f"The person can run `deskhand messenger login matrix|max|max-bot{view.option}` in a terminal."
    return status


class Account(Answer, Person):
    network: str


@reads("whoami identity me")
async def messenger_account_show(call: Call, args: Arguments) -> Account:
    """Who the messenger is logged in as."""
    async with call.service(Messenger).visit(login := login_of(call), call.time_left) as visit:
        return Account(network=login.network, **vars(visit.network.me))


class ListChats(Paged):
    query: Name | None = None
    """A part of the name."""
    type: ChatKind | None = None
    unread: bool = False


@reads("conversations rooms groups channels dialogs")
async def messenger_chats_list(call: Call, args: ListChats) -> Listing:
    """List chats, the most recently active first."""
    async with reading(call) as visit:
        chats = [
            chat
            for chat in await visit.chats()
            if plain(args.query or "") in plain(chat.title)
            and args.type in (None, chat.type)
            and (not args.unread or (chat.unread != 0 and login_of(call).kind.has_unread))
        ]
    return page_of(chats, args, call)


class ShownChat(Answer, Details, Chat):
    members: list[Person]


@reads("details settings pinned topic")
async def messenger_chats_show(call: Call, args: InChat) -> ShownChat:
    """One chat, with its settings, its pinned messages and its first members."""
    async with reading(call) as visit:
        chat = await visit.chat(args.chat)
        details, members = await visit.network.details(chat), await take(visit.network.members(chat), MEMBERS_SHOWN + 1)
    note = "messenger_chats_members lists the other members." if len(members) > MEMBERS_SHOWN else None
    return ShownChat(**vars(chat), **vars(details), members=members[:MEMBERS_SHOWN], note=note)


class ListMembers(Paged, InChat):
    limit: Limit = 200


@reads("participants people admins roles", "max_chats_members_list")
async def messenger_chats_members(call: Call, args: ListMembers) -> Listing:
    """A group's or channel's members, with their roles."""
    async with reading(call) as visit:
        chat = await visit.chat(args.chat)
        members = await take(visit.network.members(chat), args.enough)
    known = all(member.role for member in members)
    return page_of(members, args, call, chat_id=chat.id, roles_known=known)


class ListEvents(Paged, InChat):
    since: Name = "7d"
    """A span such as 2h, a date, or a message's id."""


@reads("joined left added removed membership")
async def messenger_chats_events(call: Call, args: ListEvents) -> Listing:
    """Who joined a chat, left it, was added or was removed, newest first."""
    async with reading(call) as visit:
        chat = await visit.chat(args.chat)
        try:
            # A long number would pass for a date.
            since = None if args.since.isdecimal() else times.moment(args.since)
        except Invalid:
            since = None
        if since is None:
            message = await visit.network.message(chat, args.since)
            since = message.at if message else times.moment(args.since)
        events = await take(visit.network.events(chat, since), args.enough)
    return page_of(events, args, call, chat_id=chat.id, since=since)


@reads("moderation")
async def messenger_chats_rules(call: Call, args: InChat) -> Listing:
    """A chat's moderation rules. Only the person changes them, with `deskhand messenger rules`."""
    messenger, login = call.service(Messenger), login_of(call)
    async with messenger.visit(login, call.time_left) as visit:
        chat = await visit.chat(args.chat)
    rules = await asyncio.to_thread(messenger.rules.of, login.owner, chat.id)
    return Listing(items=list(rules), page=1, limit=200, has_more=False, chat_id=chat.id)


class ListContacts(Paged):
    query: Name | None = None
    """A part of the name."""


@reads("people friends")
async def messenger_contacts_list(call: Call, args: ListContacts) -> Listing:
    """The people with whom there is a direct chat."""
    async with reading(call) as visit:
        people = [person for person in await visit.contacts() if plain(args.query or "") in plain(person.name)]
    return page_of(people, args, call)


class OnePerson(Arguments):
    contact: Name
    """An id, or the name of someone with whom there is a direct chat."""


class ShownPerson(Answer, Person):
    chats: list[Chat]


@reads("person who shared common")
async def messenger_contacts_show(call: Call, args: OnePerson) -> ShownPerson:
    """One person, and the chats shared with them."""
    async with reading(call) as visit:
        person = await visit.person(args.contact)
        return ShownPerson(**vars(person), chats=await visit.network.shared_chats(person))
