"""A person's MAX account, through the unofficial maxapi-python.

Where the library has no method, or its method would change the text, the request goes through its request layer.
"""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable, Iterable
from typing import Any, TypeVar
from urllib.parse import quote

from pymax.api.chats.enums import ChannelPermissions
from pymax.api.messages.enums import ItemType
from pymax.formatting.markdown import Formatter
from pymax.protocol.enums import Opcode
from pymax.types.domain.attachments.enums import PollFlags
from pymax.types.domain.attachments.poll import Poll as MaxPoll
from pymax.types.domain.attachments.poll import PollAnswer

from deskhand.base.errors import Invalid, NotFound, Refused, ToolError
from deskhand.packs.messenger.model import (
    Attachment,
    Chat,
    ChatKind,
    Details,
    Draft,
    Event,
    Message,
    Person,
    Poll,
    Upload,
)
from deskhand.packs.messenger.network import Access, Lost, Network, Stream, before_sending, wait_as_asked
from deskhand.packs.messenger.networks import max_http, max_messages
from deskhand.packs.messenger.networks.max_session import Session, person, translated

T = TypeVar("T")
PAGE, CHAT_PAGES = 100, 50
KINDS: dict[str, ChatKind] = {"DIALOG": "direct", "CHAT": "group", "CHANNEL": "channel"}
GONE = ("LEFT", "REMOVED", "REMOVING", "CLOSED")
ADMIN_RIGHTS = (ChannelPermissions.ADD_REMOVE_MEMBER, ChannelPermissions.PIN_MESSAGE, ChannelPermissions.DELETE_MESSAGE)


async def _answer(request: Awaitable[T]) -> T:
    with translated():
        return await request


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,19}", text) and int(text) < 2**63 else None


class MaxAccount(Network):
    def __init__(self, access: Access) -> None:
        self._access = access
        self._session: Any = None
        self._chats: dict[int, Any] = {}
        self._last_cid = 0

    async def connect(self) -> None:
        access = self._access
        self._session = await asyncio.to_thread(Session, access.server, access.secret, access.renew)
        await _answer(self._session.connect())
        self.me = person(self._session.me.contact)
        self._chats = {chat.id: chat for chat in self._session.chats or ()}
        marker = None
        for _ in range(CHAT_PAGES):  # Logging in gives only the most recent.
            page = await self._fetch_chats(marker)
            if not page or (oldest := min(chat.last_event_time for chat in page)) in (0, marker):
                break
            marker = oldest

    async def _fetch_chats(self, marker: int | None) -> list[Any]:
        # Ahead of this computer's clock, which may be behind the server's.
        page: list[Any] = await _answer(self._session.fetch_chats(marker or max_messages.soon()))
        self._chats |= {chat.id: chat for chat in page}
        return page

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    @property
    def connected(self) -> bool:
        return bool(self._session and self._session.is_connected)

    async def log_out(self) -> bool:
        return bool(await _answer(self._session.logout()))

    async def _request(self, opcode: int, **payload: Any) -> dict[str, Any]:
        return dict(await _answer(self._session.request(opcode, payload)))

    async def _people(self, ids: Iterable[int | None]) -> dict[str, Person]:
        wanted, found = sorted({each for each in ids if each}), []
        for start in range(0, len(wanted), PAGE):
            found += await _answer(self._session.get_users(wanted[start : start + PAGE]))
        return {str(user.id): person(user) for user in found}

    def _peer(self, chat: Any) -> int | None:
        others = (each for each in chat.participants if str(each) != self.me.id)
        return next(others, None) if chat.type == "DIALOG" else None

    async def chats(self) -> list[Chat]:
        await self._fetch_chats(None)
        present = [chat for chat in self._chats.values() if chat.status not in GONE]
        people = await self._people(map(self._peer, present))
        return [
            Chat(
                id=str(chat.id),
                title=peer.name
                if (peer := people.get(str(self._peer(chat))))
                else chat.title or str(chat.id or "Saved"),
                type=KINDS.get(chat.type, "group"),
                unread=chat.new_messages,
                last_at=chat.last_event_time / 1000 or None,
                member_count=chat.participants_count or len(chat.participants),
                peer=peer,
            )
            for chat in present
        ]

    async def _afresh(self, chat: Chat) -> Any:
        """The library answers from its cache of chats, which no change of a pin or an admin reaches."""
        self._session.chats[:] = [cached for cached in self._session.chats if str(cached.id) != chat.id]
        self._chats[int(chat.id)] = fresh = await _answer(self._session.get_chat(int(chat.id)))
        return fresh

    async def details(self, chat: Chat) -> Details:
        found = await self._afresh(chat)
        access = {"access": getattr(found.access, "value", found.access)} if found.access else {}
        return Details(
            description=found.description,
            pinned=[str(found.pinned_message.id)] if found.pinned_message else [],
            settings=access | (found.options if isinstance(found.options, dict) else {}),
        )

    async def members(self, chat: Chat) -> Stream[Person]:
        if chat.type == "direct":
            for each in filter(None, (chat.peer, self.me)):
                yield each.model_copy(update={"role": "member"})
            return
        found, marker = await self._afresh(chat), 0
        admins = {*found.admins, *found.admin_participants}
        while True:
            page, following = await _answer(self._session.get_chat_members(found.id, marker, 50))
            for member in page:
                user = member.contact.id
                role = "owner" if user == found.owner else "admin" if user in admins else "member"
                seen = member.presence.seen
                seen = seen / 1000 if seen and seen > 2**35 else seen  # The library does not say in which unit.
                yield person(member.contact).model_copy(update={"role": role, "last_seen_at": seen})
            if following in (0, marker):
                return
            marker = following

    async def person(self, person_id: str) -> Person | None:
        if not (number := _number(person_id)):
            return None
        found = await _answer(self._session.fetch_users([number]))
        return person(found[0]) if found else None

    async def shared_chats(self, person: Person) -> list[Chat]:
        return [chat for chat in await self.chats() if int(person.id) in self._chats[int(chat.id)].participants]

    async def _pages(self, chat: Chat, start: int) -> Stream[list[Any]]:
        """Back from a time, which is inclusive, so the server's pages overlap."""
        seen: set[int] = set()
        while True:
            page = await _answer(self._session.fetch_history(int(chat.id), backward=PAGE, from_time=start))
            fresh = sorted((each for each in page if each.id not in seen), key=lambda m: (m.time, m.id), reverse=True)
            if not fresh:
                return
            yield fresh
            seen |= {each.id for each in fresh}
            start = fresh[-1].time

    async def _shown(self, page: list[Any]) -> list[Message]:
        people = await self._people(each.sender for each in page)
        return [max_messages.message(each, self.me.id, people) for each in page if max_messages.is_message(each)]

    async def events(self, chat: Chat, since: float) -> Stream[Event]:
        async with contextlib.aclosing(self._pages(chat, max_messages.soon())) as pages:
            async for page in pages:
                found = [event for each in page for event in max_messages.events(each) if event.at >= since]
                people = await self._people(int(event.person_id) for event in found)
                for event in found:
                    yield event.model_copy(update={"person": (who := people.get(event.person_id)) and who.name})
                if page[-1].time < since * 1000:
                    return

    async def history(self, chat: Chat, before: Message | None = None) -> Stream[Message]:
        start = round(before.at * 1000) if before else max_messages.soon()
        async with contextlib.aclosing(self._pages(chat, start)) as pages:
            async for page in pages:
                older = [each for each in page if not before or (each.time, each.id) < (start, int(before.id))]
                for message in await self._shown(older):
                    yield message

    async def following(self, chat: Chat, message: Message, count: int) -> list[Message]:
        start = round(message.at * 1000)
        page = await _answer(self._session.fetch_history(int(chat.id), forward=PAGE, backward=0, from_time=start))
        later = [each for each in page if (each.time, each.id) > (start, int(message.id))]
        return (await self._shown(sorted(later, key=lambda each: (each.time, each.id))))[:count]

    async def message(self, chat: Chat, message_id: str) -> Message | None:
        if (number := _number(message_id)) is None:
            return None
        try:
            found = await _answer(self._session.get_message(int(chat.id), number))
        except NotFound:
            return None
        return next(iter(await self._shown([found] if found else [])), None)

    async def scheduled(self, chat: Chat) -> list[Message]:
        request = self._session.fetch_history(int(chat.id), forward=PAGE, backward=PAGE, item_type=ItemType.DELAYED)
        return await self._shown(await _answer(request))

    async def download(self, chat: Chat, message: Message, attachment: Attachment, limit: int) -> bytes:
        link, ids = attachment.source, (int(chat.id), int(message.id))
        if link and attachment.type in ("file", "video"):
            ask = self._session.get_file_by_id if attachment.type == "file" else self._session.get_video_by_id
            link = (found := await _answer(ask(*ids, int(link)))) and found.url
        async with await asyncio.to_thread(max_http.client) as http:
            return await max_http.download(http, self._access.server, link, limit)

    @staticmethod
    def _written(draft: Draft) -> dict[str, Any]:
        """The library's own methods read every text as Markdown, and would drop the stars from "2*3*4"."""
        text, elements = Formatter.format_markdown(draft.text) if draft.markdown else (draft.text, [])
        return {"text": text, "elements": [each.model_dump(by_alias=True, exclude_none=True) for each in elements]}

    async def send_file(self, chat: Chat, upload: Upload, draft: Draft) -> str:
        with before_sending():
            place = await self._request(Opcode.FILE_UPLOAD, count=1, type=0, uploaderType=0, profile=False)
        if not (info := place.get("info")):
            raise Lost("its reply named no place for the file", sent=False)
        size = len(upload.data)
        headers = {
            "Content-Disposition": f"attachment; filename={quote(upload.name)}",
            "Content-Range": f"0-{size - 1}/{size}",
        }
        async with await asyncio.to_thread(max_http.client) as http:
            await max_http.upload(http, self._access.server, info[0]["url"], content=upload.data, headers=headers)
        while True:
            try:
                return await self.send(chat, draft, [{"_type": "FILE", "fileId": info[0]["fileId"]}])
            except Refused as refusal:
                if max_http.NOT_READY not in refusal.message:
                    raise
            await wait_as_asked(1)

    async def send(self, chat: Chat, draft: Draft, attached: Iterable[dict[str, Any]] = ()) -> str:
        self._last_cid = max(int(time.time() * 1000), self._last_cid + 1)
        message = self._written(draft) | {"cid": self._last_cid, "attaches": list(attached)}
        if draft.reply_to:
            message["link"] = {"type": "REPLY", "messageId": int(draft.reply_to)}
        if draft.due:
            message["delayedAttributes"] = {"timeToFire": round(draft.due * 1000), "notifySender": True}
        sent = await self._request(Opcode.MSG_SEND, chatId=int(chat.id), message=message, notify=not draft.silent)
        if not (message_id := (sent.get("message") or sent).get("id")):
            raise Lost("its reply named no message", sent=True)
        return str(message_id)

    async def edit(self, chat: Chat, message: Message, draft: Draft) -> None:
        ids = {"chatId": int(chat.id), "messageId": int(message.id)}
        await self._request(Opcode.MSG_EDIT, **ids, **self._written(draft), attachments=[])

    async def forward(self, source: Chat, message: Message, chat: Chat, *, silent: bool) -> str:
        request = self._session.forward_message(int(chat.id), int(message.id), int(source.id), notify=not silent)
        return str((await _answer(request)).id)

    async def pin(self, chat: Chat, message: Message, *, notify: bool) -> None:
        await _answer(self._session.pin_message(int(chat.id), int(message.id), notify))

    async def unpin(self, chat: Chat, message_id: str) -> None:
        await self._request(Opcode.CHAT_UPDATE, chatId=int(chat.id), pinMessageId=0, notifyPin=False)

    async def react(self, chat: Chat, message: Message, emoji: str | None) -> None:
        ids = (int(chat.id), int(message.id))
        await _answer(self._session.add_reaction(*ids, emoji) if emoji else self._session.remove_reaction(*ids))

    async def create_poll(self, chat: Chat, poll: Poll) -> str:
        flags = PollFlags.FLAG_SETTINGS_REVOTE | (PollFlags.FLAG_SETTINGS_MULTISELECT if poll.multiple else 0)
        made = MaxPoll(
            title=poll.question, answers=[PollAnswer(text=each.text) for each in poll.options], settings=flags
        )
        return str((await _answer(self._session.send_message(int(chat.id), attachments=[made]))).id)

    async def vote(self, chat: Chat, message: Message, option_ids: list[str]) -> None:
        assert message.poll
        ids = (int(chat.id), int(message.id), message.poll.source)
        await _answer(self._session.vote_poll(*ids, list(map(int, option_ids))))

    async def mark_read(self, chat: Chat, message: Message) -> None:
        """The library's method puts the mark at the present, past messages that nobody has seen."""
        ids = {"chatId": int(chat.id), "messageId": int(message.id)}
        await self._request(Opcode.CHAT_MARK, type="READ_MESSAGE", **ids, mark=round(message.at * 1000))
        with contextlib.suppress(ToolError):
            await self._afresh(chat)

    async def delete_for_me(self, chat: Chat, message_ids: list[str]) -> None:
        await _answer(self._session.delete_message(int(chat.id), list(map(int, message_ids)), for_me=True))

    async def delete_for_all(self, chat: Chat, message_id: str) -> None:
        await _answer(self._session.delete_message(int(chat.id), [int(message_id)], for_me=False))

    async def remove_member(self, chat: Chat, person_id: str) -> None:
        await _answer(self._session.remove_users_from_group(int(chat.id), [int(person_id)], clean_msg_period=0))

    async def set_contact(self, person: Person, *, kept: bool) -> None:
        await _answer((self._session.add_contact if kept else self._session.remove_contact)(int(person.id)))

    async def rename_contact(self, person: Person, name: str) -> None:
        await self._request(Opcode.CONTACT_UPDATE, contactId=int(person.id), action="ADD", firstName=name)

    async def block(self, person: Person, *, blocked: bool) -> None:
        await self._request(Opcode.CONTACT_UPDATE, contactId=int(person.id), action="BLOCK" if blocked else "UNBLOCK")

    async def join(self, link: str) -> str:
        if not re.fullmatch(r"(https://)?max\.ru/\S+|join/\S+", link):
            raise Invalid("invalid_link", "Give a link that starts with https://max.ru/.")
        joined = await _answer(self._session.join_channel(link))  # It takes a group's invitation too.
        self._chats[joined.id] = joined
        return str(joined.id)

    async def leave(self, chat: Chat) -> None:
        await _answer(self._session.leave_group(int(chat.id)))
        self._chats.pop(int(chat.id), None)

    async def create_group(self, title: str, people: list[Person]) -> str:
        if not (made := await _answer(self._session.create_group(title, [int(each.id) for each in people]))):
            raise Lost("its reply named no chat", sent=True)
        self._chats[made[0].id] = made[0]
        return str(made[0].id)

    async def set_admin(self, chat: Chat, person: Person, *, admin: bool) -> None:
        if admin:
            await _answer(self._session.add_admin(int(chat.id), int(person.id), list(ADMIN_RIGHTS)))
        else:
            change = {"userIds": [int(person.id)], "type": "ADMIN", "operation": "remove"}
            await self._request(Opcode.CHAT_MEMBERS_UPDATE, chatId=int(chat.id), **change)

    async def update_account(self, name: str | None, description: str | None) -> None:
        """MAX takes the whole profile each time."""
        first, _, last = " ".join((name or self.me.name).split()).partition(" ")
        about = self.me.description if description is None else description
        await _answer(self._session.change_profile(first, last, about))
        self.me = person(self._session.me.contact)
