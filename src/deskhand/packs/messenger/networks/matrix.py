"""Matrix. Events are decrypted as they are fetched, so all that reads them treats every room alike."""

import asyncio
import contextlib
import json
import re
import secrets
from collections import defaultdict, deque
from typing import Any
from urllib.parse import unquote

import nio
from nio.crypto import decrypt_attachment, encrypt_attachment

from deskhand.base.errors import Invalid, NotFound, Refused, Retry
from deskhand.packs.messenger.model import Attachment, Chat, Details, Draft, Event, Message, Person, Poll, Upload
from deskhand.packs.messenger.network import Access, Network, Stream, before_sending, take
from deskhand.packs.messenger.networks import matrix_events as wire
from deskhand.packs.messenger.networks import matrix_unread
from deskhand.packs.messenger.networks.matrix_device import Device
from deskhand.packs.messenger.networks.matrix_events import Json, at
from deskhand.packs.messenger.networks.matrix_private import PrivateRoom
from deskhand.packs.messenger.networks.matrix_session import Session
from deskhand.packs.messenger.networks.matrix_unread import MAIN, Marks, Walk
from deskhand.packs.messenger.networks.matrix_verification import Compare, Verification

RECENT, PAGE = 20, 100
# Of a single message's reactions and votes.
RELATED_LIMIT = 5000
# Looked through for those of the messages around one, when reading starts there.
LATER_REACTIONS = 500
MODERATOR, OWNER = 50, 100
PINNED, POWER, IGNORED = "m.room.pinned_events", "m.room.power_levels", "m.ignored_user_list"
LINK = "https://matrix.to/#/"
NO_KEYS = (
    "This login's device has another program's encryption keys, so Deskhand cannot use encrypted chats. "
    "The person can run `deskhand messenger login matrix` with --user or --sso."
)
_LAZY = {"lazy_load_members": True}


class Matrix(Network):
    def __init__(self, access: Access) -> None:
        self._session = Session(access.server, access.account, access.secret, access.renew)
        self._access, self._spaces = access, set[str]()
        self._device: Device | None = None
        self._client, self._id = self._session.client, access.account
        self._recent: defaultdict[str, deque[Json]] = defaultdict(lambda: deque(maxlen=RECENT))
        self._marks: defaultdict[str, Marks] = defaultdict(lambda: Marks(self._id))
        self._direct: dict[str, str] = {}
        self._names: dict[tuple[str, str], str] = {}
        # Synapse answers a first sync from its cache if it has lately had one with the same filter.
        self._filter = {
            "presence": {"types": [], "not_types": [secrets.token_hex(8)]},
            "account_data": {"types": ["m.direct"]},
            "room": {
                "state": _LAZY,
                "timeline": {"limit": RECENT, "unread_thread_notifications": True},
                "ephemeral": {"types": ["m.receipt"]},
            },
        }

    async def connect(self) -> None:
        await self._session.open()
        device_id = at(await self._session.json("GET", "v3", "account", "whoami"), str, "device_id")
        self._device = await Device.open(self._session, self._id, device_id, self._access.key_files)
        self.me = await self.person(self._id) or Person(id=self._id, name=self._id)

    async def close(self) -> None:
        await self._session.close()
        if self._device:
            await self._device.close()

    @property
    def device(self) -> Device:
        if self._device is None:
            raise Refused("encrypted_chat", NO_KEYS, retry=Retry.NEVER_RETRY)
        return self._device

    def require_writable(self, chat: Chat) -> None:
        if chat.encrypted and self._device is None:
            raise Refused("encrypted_chat", NO_KEYS, retry=Retry.NEVER_RETRY)

    async def verify(self, compare: Compare) -> str:
        return await Verification(self.device).run(compare)

    def private_room(self, room_id: str) -> PrivateRoom:
        return PrivateRoom(self._session, self.device, room_id)

    async def create_private_room(self, person: str) -> str:
        return (await PrivateRoom.create(self._session, self.device, person)).id

    async def has_members(self, room_id: str, users: set[str]) -> bool:
        """Joined or invited."""
        with contextlib.suppress(Refused):
            return users <= await self._members_in(room_id, "join", "invite")
        return False

    async def _members_in(self, room_id: str, *states: str) -> set[str]:
        members = at(await self._session.get("rooms", room_id, "members", not_membership="leave"), list, "chunk")
        return {at(one, str, "state_key") for one in members if at(one, str, "content", "membership") in states}

    async def _opened(self, room_id: str, events: list[Json]) -> list[Json]:
        return [event for event, _ in await self._device.open_all(room_id, events)] if self._device else events

    async def log_out(self) -> bool:
        await self._session.ask(self._client.logout())
        return True

    async def _sync(self) -> None:
        request = self._client.sync(sync_filter=self._filter, set_presence="offline")
        synced = await (await self._session.ask(request, changes=False)).transport_response.json()
        if self._device and await self._device.take(synced):
            await self._device.catch_up()
        for event in at(synced, list, "account_data", "events"):
            direct = at(event, dict, "content")
            self._direct = {room: user for user in direct for room in at(direct, list, user) if isinstance(room, str)}
        for room_id in at(synced, dict, "rooms", "leave"):
            self._client.rooms.pop(room_id, None)
        for room_id, room in at(synced, dict, "rooms", "join").items():
            self._learn_names(
                room_id, state := [*at(room, list, "state", "events"), *at(room, list, "timeline", "events")]
            )
            # The library drops the create event of a room that was upgraded to version 12.
            creations = (one for one in state if (one["type"], one.get("state_key")) == ("m.room.create", ""))
            if any(at(one, str, "content", "type") == "m.space" for one in creations):
                self._spaces.add(room_id)
            for event in at(room, list, "timeline", "events"):
                self._recent[room_id].append(event)
                redacted = event["type"] == "m.room.redaction" and (
                    at(event, str, "content", "redacts") or event.get("redacts")
                )
                for earlier in self._recent[room_id] if redacted else ():
                    if earlier["event_id"] == redacted:
                        earlier["content"] = {}
            self._marks[room_id].learn(room)

    def _learn_names(self, room_id: str, state: list[Json]) -> None:
        for event in state:
            if event["type"] == "m.room.member" and (name := at(event, str, "content", "displayname")):
                self._names[room_id, at(event, str, "state_key")] = name

    async def chats(self) -> list[Chat]:
        await self._sync()
        hidden = self._spaces | self._access.hidden_chats()
        return [self._chat(room) for room_id, room in self._client.rooms.items() if room_id not in hidden]

    async def locate(self, typed: str) -> str | None:
        if typed.startswith(LINK):
            typed = re.split("[/?]", unquote(typed.removeprefix(LINK)))[0] or typed
        if not re.fullmatch(r"#[^\s:]+:\S+", typed):
            return typed
        # A room can claim any alias, so the directory decides. As in `person`, no stranger's server is asked.
        claimed = any(room.canonical_alias == typed for room in self._client.rooms.values())
        if not claimed and typed.partition(":")[2] != self._id.partition(":")[2]:
            return None
        return at(await self._session.get("directory", "room", typed), str, "room_id") or None

    def _chat(self, room: Any) -> Chat:
        recent = self._recent[room.room_id]
        others = [user for user in room.users if user != self._id]
        unnamed_pair = not room.is_named and room.member_count == 2 and others
        peer_id = self._direct.get(room.room_id)
        if peer_id not in room.users and len(room.users) >= room.member_count:  # They have left.
            peer_id = None
        peer_id = peer_id or (others[0] if unnamed_pair else None)
        peer = peer_id and Person(id=peer_id, name=self._names.get((room.room_id, peer_id), peer_id))
        return Chat(
            id=room.room_id,
            title=room.display_name,
            type="direct" if peer else "channel" if room.power_levels.defaults.events_default > 0 else "group",
            unread=matrix_unread.count(self._marks[room.room_id], reversed(recent)),
            last_at=wire.moment(recent[-1]) if recent else None,
            member_count=room.member_count,
            encrypted=room.encrypted or None,
            replaced_by=room.replacement_room or None,
            peer=peer or None,
        )

    async def _state(self, chat: Chat, event_type: str, key: str = "") -> Json:
        return await self._session.get("rooms", chat.id, "state", event_type, key)

    async def _put_state(self, chat: Chat, event_type: str, content: Json) -> None:
        await self._session.ask(self._client.room_put_state(chat.id, event_type, content))

    async def _pinned(self, chat: Chat) -> list[str]:
        return [each for each in at(await self._state(chat, PINNED), list, "pinned") if isinstance(each, str)]

    async def details(self, chat: Chat) -> Details:
        await self._sync()
        if (room := self._client.rooms.get(chat.id)) is None:
            raise NotFound("chat_not_found", "The account is no longer in that room.")
        settings = {"joinRule": room.join_rule, "history": room.history_visibility, "alias": room.canonical_alias}
        return Details(
            description=room.topic,
            pinned=await self._pinned(chat),
            settings={name: value for name, value in settings.items() if isinstance(value, str)},
        )

    async def _power(self, chat: Chat) -> tuple[Json, Json]:
        """The room's power levels, and those of the people who have their own."""
        power = await self._state(chat, POWER)
        levels = at(power, dict, "users")
        # From room version 12 on, the creators outrank everyone and are not in the table.
        create = await self._session.get("rooms", chat.id, "state", "m.room.create", "", format="event")
        version = at(create, str, "content", "room_version")
        if version.isdecimal() and int(version) >= 12:
            for creator in (create.get("sender"), *at(create, list, "content", "additional_creators")):
                levels[creator] = OWNER
        return power, levels

    async def members(self, chat: Chat) -> Stream[Person]:
        joined = at(await self._session.get("rooms", chat.id, "joined_members"), dict, "joined")
        power, levels = await self._power(chat)
        for user in sorted(joined):
            level = int(levels[user] if user in levels else power.get("users_default", 0))
            yield Person(
                id=user,
                name=at(joined[user], str, "display_name") or user,
                role="owner" if level >= OWNER else "admin" if level >= MODERATOR else "member",
            )

    async def person(self, person_id: str) -> Person | None:
        if not re.fullmatch(r"@[^\s:]+:\S+", person_id):
            return None
        # Asking about someone elsewhere has the server contact theirs, which would carry any text to any host.
        if person_id.partition(":")[2] != self._id.partition(":")[2]:
            known = (name for (_, user), name in self._names.items() if user == person_id)
            return Person(id=person_id, name=next(known, person_id))
        try:
            profile = await self._session.get("profile", person_id)
        except Refused as refusal:  # A server may keep profiles to itself.
            if refusal.code != "network_refused":
                raise
            return Person(id=person_id, name=person_id)
        return Person(id=person_id, name=at(profile, str, "displayname") or person_id) if profile else None

    async def shared_chats(self, person: Person) -> list[Chat]:
        return [
            chat
            for chat in await self.chats()
            if (await self._state(chat, "m.room.member", person.id)).get("membership") == "join"
        ]

    async def _timeline(self, chat: Chat, direction: str, start: str | None = None, **only: Any) -> Stream[Json]:
        while True:
            query = {"dir": direction, "limit": PAGE, "from": start, "filter": json.dumps(_LAZY | only)}
            page = await self._session.get("rooms", chat.id, "messages", **query)
            for event in at(page, list, "state"):
                if (chat.id, at(event, str, "state_key")) not in self._names:
                    self._learn_names(chat.id, [event])
            for event in await self._opened(chat.id, at(page, list, "chunk")):
                yield event
            if page.get("end") in (None, start):
                return
            start = page["end"]

    async def events(self, chat: Chat, since: float) -> Stream[Event]:
        async with contextlib.aclosing(self._timeline(chat, "b", types=["m.room.member"])) as timeline:
            async for event in timeline:
                if wire.moment(event) < since:
                    return
                if change := wire.membership(event):
                    yield change

    async def _relations(self, chat: Chat, event_id: str, *kind: str) -> Stream[Json]:
        """Newest first."""
        query: Json = {"limit": PAGE}
        while True:
            page = await self._session.json("GET", "v1", "rooms", chat.id, "relations", event_id, *kind, **query)
            for event in await self._opened(chat.id, at(page, list, "chunk")):
                yield event
            if not (start := page.get("next_batch")):
                return
            query["from"] = start

    async def _related(self, chat: Chat, event_id: str) -> list[Json]:
        return await take(self._relations(chat, event_id), RELATED_LIMIT)

    async def _message(self, chat: Chat, event: Json, related: list[Json] | None) -> Message:
        if related is None or event["type"] == wire.POLL_START:
            related = await self._related(chat, event["event_id"])
        moderators = set()
        if any(each["type"] == wire.POLL_END and each["sender"] != event["sender"] for each in related):
            power, levels = await self._power(chat)
            moderators = {user for user, level in levels.items() if int(level) >= int(power.get("redact", MODERATOR))}
        return wire.message(event, self._id, self._names.get((chat.id, event["sender"])), related, moderators)

    async def _messages(self, chat: Chat, timeline: Stream[Json], walk: Walk | None = None) -> Stream[Message]:
        """The timeline gives a message's reactions before it gives the message."""
        related: defaultdict[str, list[Json]] = defaultdict(list)
        recent = {event["event_id"] for event in self._recent[chat.id]}
        async with contextlib.aclosing(timeline):
            async for event in timeline:
                if walk.is_unread(event) if walk else wire.is_message(event):
                    yield await self._message(chat, event, related.pop(event["event_id"], []))
                else:
                    related[wire.relation(event)[1]].append(event)
                if walk and walk.is_read(MAIN) and event["event_id"] not in recent:
                    return

    async def _beside(self, chat: Chat, message: Message, direction: str) -> Stream[Json]:
        """The reactions that came after a message, and then the events on one side of it."""
        context = await self._session.get("rooms", chat.id, "context", message.id, limit=0, filter=json.dumps(_LAZY))
        if end := context.get("end"):
            kinds = ["m.reaction", *[wire.ENCRYPTED] * bool(chat.encrypted)]
            for event in await take(self._timeline(chat, "f", end, types=kinds), LATER_REACTIONS):
                if event["type"] == "m.reaction":
                    yield event
        if start := context.get("start" if direction == "b" else "end"):
            async with contextlib.aclosing(self._timeline(chat, direction, start)) as timeline:
                async for event in timeline:
                    if event["event_id"] != message.id:
                        yield event

    def history(self, chat: Chat, before: Message | None = None) -> Stream[Message]:
        timeline = self._beside(chat, before, "b") if before else self._timeline(chat, "b")
        return self._messages(chat, timeline)

    async def following(self, chat: Chat, message: Message, count: int) -> list[Message]:
        return await take(self._messages(chat, self._beside(chat, message, "f")), count)

    async def unread(self, chat: Chat, count: int) -> list[Message]:
        walk = Walk(self._marks[chat.id])
        found = await take(self._messages(chat, self._timeline(chat, "b"), walk), count)
        for root, more in walk.further_back.items():
            if root != MAIN and len(found) < count:
                with contextlib.suppress(NotFound):  # Its first message is hidden from those who joined later.
                    events = await take(self._relations(chat, root, "m.thread"), min(walk.found[root] + more, count))
                    older = filter(walk.is_unread, events[walk.found[root] :])
                    found += [await self._message(chat, event, []) for event in older]
                    found.sort(key=lambda message: -message.at)
        return found[:count]

    async def _event(self, chat: Chat, event_id: str) -> Json:
        event = await self._session.get("rooms", chat.id, "event", event_id) if event_id.startswith("$") else {}
        return (await self._opened(chat.id, [event]))[0]

    async def search(self, query: str, chat: Chat | None) -> Stream[Message]:
        chats, start = {each.id: each for each in ([chat] if chat else await self.chats())}, None
        wanted = {"search_term": query, "order_by": "recent", "filter": {"limit": PAGE, "rooms": list(chats)}}
        while chats:
            body = {"search_categories": {"room_events": wanted}}
            answer = await self._session.json("POST", "v3", "search", body=body, next_batch=start)
            page = at(answer, dict, "search_categories", "room_events")
            for event in (at(result, dict, "result") for result in at(page, list, "results")):
                if (place := chats.get(at(event, str, "room_id"))) and wire.is_message(event):
                    yield (await self._message(place, event, [])).model_copy(update={"chat_id": place.id})
            if page.get("next_batch") in (None, start) or not page.get("results"):
                return
            start = page["next_batch"]

    async def message(self, chat: Chat, message_id: str) -> Message | None:
        event = await self._event(chat, message_id)
        return await self._message(chat, event, None) if wire.is_message(event) else None

    async def download(self, chat: Chat, message: Message, attachment: Attachment, limit: int) -> bytes:
        if not (source := attachment.source or "").startswith("{"):
            return await self._session.download(source, limit)
        data = await self._session.download(at(sealed := json.loads(source), str, "url"), limit)
        keys = at(sealed, str, "key", "k"), at(sealed, str, "hashes", "sha256"), at(sealed, str, "iv")
        try:
            return bytes(await asyncio.to_thread(decrypt_attachment, data, *keys))
        except (nio.EncryptionError, ValueError):
            raise Invalid("no_attachment", "That attachment is damaged, or is not the one that was sent.") from None

    async def _is_encrypted(self, chat: Chat) -> bool:
        """Asked anew: it may have been switched on while the person was reading the question."""
        return bool(chat.encrypted or await self._state(chat, "m.room.encryption"))

    async def _post(self, chat: Chat, event_type: str, content: Json) -> str:
        # All of a reaction is in its relation, which is never encrypted.
        if event_type != "m.reaction" and await self._is_encrypted(chat):
            with before_sending():
                visibility = (await self._state(chat, "m.room.history_visibility")).get("history_visibility")
                members = await self._members_in(chat.id, "join", *["invite"] * (visibility != "joined"))
                readers = await self.device.devices_of(members)
                event_type, content = wire.ENCRYPTED, await self.device.encrypt(chat.id, event_type, content, readers)
        return str((await self._session.ask(self._client.room_send(chat.id, event_type, content))).event_id)

    async def _post_about(self, chat: Chat, message: Message, kind: str, event_type: str, content: Json) -> None:
        relates = at(content, dict, "m.relates_to") | {"rel_type": kind, "event_id": message.id}
        await self._post(chat, event_type, content | {"m.relates_to": relates})

    async def send(self, chat: Chat, draft: Draft) -> str:
        return await self._post(chat, "m.room.message", wire.written(await self._in_its_thread(chat, draft)))

    async def _in_its_thread(self, chat: Chat, draft: Draft) -> Draft:
        """A reply to a message of a thread stays in that thread."""
        if draft.thread or not draft.reply_to:
            return draft
        return draft.model_copy(update={"thread": wire.thread(await self._event(chat, draft.reply_to))})

    async def send_file(self, chat: Chat, upload: Upload, draft: Draft) -> str:
        content = wire.attached(upload, await self._in_its_thread(chat, draft))
        with before_sending():
            if await self._is_encrypted(chat):
                data, keys = await asyncio.to_thread(encrypt_attachment, upload.data)
                content["file"] = keys | {"url": await self._session.upload(data, "application/octet-stream")}
            else:
                content["url"] = await self._session.upload(upload.data, upload.media_type)
        return await self._post(chat, "m.room.message", content)

    async def edit(self, chat: Chat, message: Message, draft: Draft) -> None:
        fallback = wire.written(Draft(text=f"* {draft.text}"))
        await self._post_about(
            chat, message, "m.replace", "m.room.message", fallback | {"m.new_content": wire.written(draft)}
        )

    async def forward(self, source: Chat, message: Message, chat: Chat, *, silent: bool) -> str:
        """Matrix has no forwarding of its own, so this sends a copy."""
        event = await self._event(source, message.id)
        if not wire.is_message(event) or wire.message(event, self._id, None).text != message.text:
            raise Invalid("message_changed", "That message has been edited or deleted meanwhile. Read it again.")
        content = wire.content_of(event)
        if silent and content.get("msgtype") == "m.text":
            content["msgtype"] = "m.notice"
        return await self._post(chat, event["type"], content | {"m.mentions": {}, wire.FORWARDED[0]: {}})

    async def pin(self, chat: Chat, message: Message, *, notify: bool) -> None:
        await self._put_state(chat, PINNED, {"pinned": list(dict.fromkeys([*await self._pinned(chat), message.id]))})

    async def unpin(self, chat: Chat, message_id: str) -> None:
        await self._put_state(
            chat, PINNED, {"pinned": [each for each in await self._pinned(chat) if each != message_id]}
        )

    async def react(self, chat: Chat, message: Message, emoji: str | None) -> None:
        if emoji:
            await self._post_about(chat, message, "m.annotation", "m.reaction", {"m.relates_to": {"key": emoji}})
            return
        for event in await self._related(chat, message.id):
            if (event["type"], event["sender"]) == ("m.reaction", self._id):
                await self.delete_for_all(chat, event["event_id"])

    async def create_poll(self, chat: Chat, poll: Poll) -> str:
        return await self._post(chat, wire.POLL_START, wire.poll_start(poll))

    async def vote(self, chat: Chat, message: Message, option_ids: list[str]) -> None:
        content = {wire.POLL_RESPONSE: {"answers": option_ids}}
        await self._post_about(chat, message, "m.reference", wire.POLL_RESPONSE, content)

    async def close_poll(self, chat: Chat, message: Message) -> None:
        content = {wire.POLL_END: {}, wire.TEXT: "The poll has ended."}
        await self._post_about(chat, message, "m.reference", wire.POLL_END, content)

    async def mark_read(self, chat: Chat, message: Message) -> None:
        await self._session.ask(self._client.room_read_markers(chat.id, message.id, message.id))

    async def delete_for_all(self, chat: Chat, message_id: str) -> None:
        await self._session.ask(self._client.room_redact(chat.id, message_id))

    async def remove_member(self, chat: Chat, person_id: str) -> None:
        await self._session.ask(self._client.room_kick(chat.id, person_id))

    async def block(self, person: Person, *, blocked: bool) -> None:
        path = ("user", self._id, "account_data", IGNORED)
        ignored = {
            user: why
            for user, why in at(await self._session.get(*path), dict, "ignored_users").items()
            if user != person.id
        }
        await self._session.json(
            "PUT", "v3", *path, body={"ignored_users": ignored | ({person.id: {}} if blocked else {})}
        )

    async def join(self, link: str) -> str:
        room, _, query = unquote(link.removeprefix(LINK)).partition("?")
        if not re.fullmatch(r"[#!][^\s/]+", room):
            raise Invalid(
                "invalid_link", "Give a room's alias, such as #room:example.org, its id, or a matrix.to link."
            )
        if room in self._access.hidden_chats():
            raise Refused("paired_chat", "That is the paired chat, which no agent uses.", retry=Retry.NEVER_RETRY)
        via = next(iter(re.findall(r"via=([^&]+)", query)), None)
        return at(await self._session.json("POST", "v3", "join", room, body={}, via=via), str, "room_id")

    async def leave(self, chat: Chat) -> None:
        await self._session.ask(self._client.room_leave(chat.id))

    async def create_group(self, title: str, people: list[Person]) -> str:
        request = self._client.room_create(name=title, invite=[person.id for person in people])
        return str((await self._session.ask(request)).room_id)

    async def set_admin(self, chat: Chat, person: Person, *, admin: bool) -> None:
        power = await self._state(chat, POWER)
        await self._put_state(chat, POWER, power | {"users": at(power, dict, "users") | {person.id: MODERATOR * admin}})

    async def update_account(self, name: str | None, description: str | None) -> None:
        await self._session.ask(self._client.set_displayname(name))
        self.me.name = name or self.me.name
