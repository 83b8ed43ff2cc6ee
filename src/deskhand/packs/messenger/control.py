"""The person's own commands. They need no flag, and pass every other guard that a tool does."""

import asyncio
import base64
import contextlib
from typing import Annotated, Any

from pydantic import Field

from deskhand.base.errors import Invalid, NotFound, ToolError
from deskhand.base.settings import MIB
from deskhand.gate.arguments import Arguments, validate
from deskhand.gate.call import WAIT_SECONDS, Request
from deskhand.gate.gate import Gate
from deskhand.gate.services import Services
from deskhand.gate.tokens import Caller, Client
from deskhand.journal.records import PERSON
from deskhand.packs.messenger import names
from deskhand.packs.messenger.access import View, limits_of_person
from deskhand.packs.messenger.listing import InChat, Name, OneMessage
from deskhand.packs.messenger.logins import Login
from deskhand.packs.messenger.model import Chat
from deskhand.packs.messenger.pack import pack
from deskhand.packs.messenger.paired_chat import PairedChat
from deskhand.packs.messenger.rules import Action, Consent, Match, Rule
from deskhand.packs.messenger.service import Messenger, Visit
from deskhand.packs.messenger.switches import DEFAULT

DOWNLOAD_LIMIT, DOWNLOAD_SECONDS = 100 * MIB, 600
routes = pack.routes


class Profiled(Arguments):
    profile: str = DEFAULT

    def login(self, services: Services) -> Login:
        return services.get(Messenger).login(View.of(services.settings.current(), self.profile))


class ToolCall(Profiled):
    tool: Annotated[str, Field(pattern="^messenger_")]
    arguments: Any = None


@routes.on("POST", "/messenger/call")
async def call(services: Services, args: ToolCall) -> Any:
    client = Client(PERSON, limits=limits_of_person(args.profile))
    return (await services.get(Gate).call(Request(Caller(client), args.tool, args.arguments))).data


@routes.on("POST", "/messenger/logins")
async def logins_changed(services: Services) -> Any:
    await services.get(Messenger).follow_logins()
    return {"ok": True}


@routes.on("POST", "/messenger/logout")
async def log_out(services: Services, args: Profiled) -> Any:
    messenger, revoked = services.get(Messenger), False
    if (login := messenger.logins.get(args.profile)) is None:
        raise NotFound("not_logged_in", f"The profile {args.profile} is not logged in.")
    with contextlib.suppress(ToolError):
        async with messenger.visit(login, WAIT_SECONDS) as visit:
            revoked = await visit.network.log_out()
    await asyncio.to_thread(messenger.logins.remove, args.profile)
    for row in await asyncio.to_thread(lambda: messenger.send_log.waiting() + messenger.send_log.unsent()):
        if row["profile"] == args.profile:
            await asyncio.to_thread(messenger.send_log.cancel, row["id"], "logged_out")
    if (chat := services.get(PairedChat)).pairing and chat.pairing.profile == args.profile:
        await chat.unpair()
    await messenger.follow_logins()
    await asyncio.to_thread(messenger.erase_keys, login)
    return {"ok": True, "revoked": revoked}


class Log(Profiled):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 50


@routes.on("GET", "/messenger/log")
def send_log(services: Services, args: Log) -> Any:
    return services.get(Messenger).send_log.latest(args.profile, args.limit)


class Unschedule(Arguments):
    id: Annotated[str, Field(pattern=r"^(scheduled-)?[0-9]{1,15}$")]


@routes.on("POST", "/messenger/unschedule")
def unschedule(services: Services, args: Unschedule) -> Any:
    if not services.get(Messenger).send_log.cancel(int(args.id.rpartition("-")[2]), "cancelled"):
        message = f"Deskhand holds no message {args.id}. One that MAX holds is cancelled in MAX's own app."
        raise NotFound("message_not_found", message)
    return {"ok": True}


class Download(Profiled, OneMessage):
    index: Annotated[int, Field(ge=1)] = 1


@routes.on("POST", "/messenger/download")
async def download(services: Services, args: Download) -> Any:
    async with services.get(Messenger).visit(args.login(services), DOWNLOAD_SECONDS) as visit:
        chat = await visit.chat(args.chat)
        message = await visit.message(chat, args.message)
        if args.index > len(attachments := message.attachments or []):
            raise Invalid("no_attachment", f"That message has {len(attachments)} attachments.")
        data = await visit.network.download(chat, message, attachments[args.index - 1], DOWNLOAD_LIMIT)
    return {"data": await asyncio.to_thread(lambda: base64.b64encode(data).decode())}


class NewRule(Profiled, InChat):
    match: Match
    values: Annotated[list[Name], Field(max_length=1000)]
    action: Action
    consent: Consent


class OldRule(Profiled, InChat):
    id: Annotated[int, Field(ge=1, le=2**62)]


async def _sender_ids(visit: Visit, chat: Chat, typed: list[str]) -> list[str]:
    """A name must be a member's. An id need not be, since a rule may wait for someone who has not joined."""
    named = [each for each in typed if not (names.is_id(each) or each.isdecimal())]
    members = await visit.members(chat) if named else []
    return [
        names.resolve(each, members, "member", whole_words=True).id if each in named else each.strip() for each in typed
    ]


async def _change_rules(services: Services, args: NewRule | OldRule) -> Any:
    messenger, login = services.get(Messenger), args.login(services)
    async with messenger.visit(login, WAIT_SECONDS, whole_words=True) as visit:
        chat = await visit.chat(args.chat)
        if isinstance(args, NewRule) and args.match == "senders":
            args = args.model_copy(update={"values": await _sender_ids(visit, chat, args.values)})
    if isinstance(args, OldRule):
        await asyncio.to_thread(messenger.rules.remove, login.owner, chat.id, args.id)
    else:
        rule = validate(Rule, args.model_dump(exclude={"profile", "chat"}))  # type: ignore[type-var]
        await asyncio.to_thread(messenger.rules.add, login.owner, chat.id, rule)
    services.activity.security("rules_changed", PERSON, "", f"The moderation rules of {chat.label}")
    return {"chatId": chat.id, "items": await asyncio.to_thread(messenger.rules.of, login.owner, chat.id)}


@routes.on("POST", "/messenger/rules")
async def add_rule(services: Services, args: NewRule) -> Any:
    return await _change_rules(services, args)


@routes.on("DELETE", "/messenger/rules")
async def remove_rule(services: Services, args: OldRule) -> Any:
    return await _change_rules(services, args)
