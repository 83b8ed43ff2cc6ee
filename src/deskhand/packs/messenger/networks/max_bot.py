"""A MAX bot, over the Bot API. The API cannot list a bot's chats, so they are collected from its updates."""

import asyncio
import contextlib
import re
import time
from typing import Any

import httpx2

from deskhand.base.errors import Invalid, NotFound, Refused
from deskhand.packs.messenger.model import (
    Attachment,
    Chat,
    ChatKind,
    Details,
    Draft,
    Event,
    MediaKind,
    Message,
    Person,
    Upload,
)
from deskhand.packs.messenger.network import (
    CHAT_REFUSALS,
    Access,
    Admission,
    Lost,
    Network,
    Stream,
    before_sending,
    rejected,
    retry_after,
    take,
    wait_as_asked,
)
from deskhand.packs.messenger.networks import addresses, max_http

SERVER = "https://platform-api2.max.ru"
PAGE = 100
# The API allows two requests for updates a second.
POLL_SECONDS = 0.5
EVENTS_KEPT, LOOKED_BACK = 1000, 2000
FRESH_SECONDS, REFRESHED = 300, 100
KINDS: dict[str, ChatKind] = {"dialog": "direct", "chat": "group", "channel": "channel"}
MEDIA: dict[str, MediaKind] = {
    "image": "photo",
    "audio": "voice",
    "video": "video",
    "file": "file",
    "sticker": "sticker",
}
ADMIN_RIGHTS = ("read_all_messages", "write", "pin_message", "add_remove_members")
Json = dict[str, Any]


class Api:
    def __init__(self, server: str, token: str, http: httpx2.AsyncClient) -> None:
        self._server, self._token, self.http = server, token, http

    async def __call__(self, method: str, path: str, body: Json | None = None, **query: Any) -> Json:
        changes = method != "GET"
        while True:
            response = await self._request(method, path, body, query)
            if response.status_code != 429 and not (response.is_client_error and max_http.NOT_READY in response.text):
                break
            await wait_as_asked(retry_after(response.headers.get("retry-after")) or 1)
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            answer = {}
        if response.status_code >= 500 or (response.is_success and not answer):
            raise Lost(f"the server gave {response.status_code} and no answer", sent=changes)
        if not response.is_success or answer.get("success") is False:
            raise rejected(answer.get("message") or response.status_code, response.status_code)
        return answer

    async def _request(self, method: str, path: str, body: Json | None, query: Json) -> httpx2.Response:
        try:
            return await self.http.request(
                method,
                self._server + path,
                params={name: value for name, value in query.items() if value is not None},
                json=body,
                headers={"Authorization": self._token},
            )
        except httpx2.HTTPError as error:
            unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise Lost(str(error) or type(error).__name__, sent=method != "GET" and not unsent) from None


def _person(user: Json) -> Person:
    name = " ".join(filter(None, (user.get("first_name"), user.get("last_name"))))
    return Person(
        id=str(user["user_id"]),
        name=name or str(user["user_id"]),
        description=user.get("description"),
        last_seen_at=(user.get("last_activity_time") or 0) / 1000 or None,
    )


async def log_in(server: str | None, token: str) -> Admission:
    if not re.fullmatch(r"[!-~]+", token):
        raise Invalid("invalid_token", "A bot's token is one word, with no spaces.")
    server = addresses.checked(server or SERVER, "https", "http")
    async with max_http.client() as http:
        me, notes = _person(await (api := Api(server, token, http))("GET", "/me")), {}
        # Without a marker only the latest update is given, so one is taken now. A bot with a webhook has none.
        with contextlib.suppress(Refused, NotFound):
            batch = await api("GET", "/updates", limit=PAGE, timeout=0)
            chat_ids = filter(None, map(_chat_of, batch.get("updates", [])))
            notes = {"marker": batch.get("marker"), "chats": {str(one): {"chat": None, "at": 0} for one in chat_ids}}
        return Admission(server, me, token, notes)


def _chat_of(update: Json) -> int | None:
    return update.get("chat_id") or (update.get("message") or {}).get("recipient", {}).get("chat_id")  # type: ignore[no-any-return]


class MaxBot(Network):
    def __init__(self, access: Access) -> None:
        self._access, self._polled_at = access, 0.0
        self._api: Api
        self._closing = contextlib.AsyncExitStack()
        self._notes: Json = {"marker": None, "chats": {}, "events": []}

    async def connect(self) -> None:
        http = await self._closing.enter_async_context(await asyncio.to_thread(max_http.client))
        self._api = Api(self._access.server, self._access.secret, http)
        self.me = _person(await self._api("GET", "/me"))
        self._notes |= await asyncio.to_thread(self._access.notebook.notes)

    async def close(self) -> None:
        await self._closing.aclose()

    async def log_out(self) -> bool:
        return False

    async def _save(self) -> None:
        await asyncio.to_thread(self._access.notebook.note, self._notes)

    async def _poll(self) -> None:
        """Asking with a marker discards all before it, so each batch is saved before the next is asked for."""
        more = time.monotonic() - self._polled_at >= POLL_SECONDS
        while more:
            await asyncio.sleep(max(self._polled_at + POLL_SECONDS - time.monotonic(), 0))
            # A bot with a webhook is refused. Its chats are then reached by their ids.
            batch = await self._if_allowed("/updates", marker=self._notes["marker"], limit=PAGE, timeout=0)
            updates = batch.get("updates", [])
            self._polled_at, more = time.monotonic(), len(updates) == PAGE
            for update in updates:
                self._note(update)
            if updates or batch.get("marker") not in (None, self._notes["marker"]):
                self._notes["marker"] = batch.get("marker") or self._notes["marker"]
                await self._save()

    def _doubt(self, chat_id: str) -> None:
        """Have a chat fetched again before it is next listed."""
        self._notes["chats"].setdefault(chat_id, {"chat": None})["at"] = 0

    def _note(self, update: Json) -> None:
        notes = self._notes
        if (chat_id := _chat_of(update)) is None:
            return
        self._doubt(str(chat_id))
        if (kind := update["update_type"]) in ("user_added", "user_removed"):
            person, by = _person(update["user"]), update.get("inviter_id") or update.get("admin_id")
            event = Event(
                id=f"{update['timestamp']}-{person.id}",
                at=update["timestamp"] / 1000,
                type=("added" if by else "joined") if kind == "user_added" else "removed" if by else "left",
                person_id=person.id,
                person=person.name,
                by_id=str(by) if by else None,
            )
            notes["events"] = [*notes["events"], [chat_id, event.model_dump()]][-EVENTS_KEPT:]

    async def _if_allowed(self, path: str, **query: Any) -> Json:
        try:
            return await self._api("GET", path, **query)
        except (NotFound, Refused) as error:
            if error.code not in CHAT_REFUSALS:
                raise
            return {}

    async def _fetch(self, chat_id: str) -> Json:
        if (found := await self._if_allowed(f"/chats/{chat_id}")).get("status") == "active":
            chat = self._chat(found)
            kept = chat.model_dump() | {"peer": chat.peer.model_dump() if chat.peer else None}
            self._notes["chats"][chat_id] = {"chat": kept, "at": time.time()}
        else:
            self._notes["chats"].pop(chat_id, None)
        return found

    async def chats(self) -> list[Chat]:
        """Each takes a request, and a bot may have thousands. So a call refreshes only the stalest."""
        await self._poll()
        known = self._notes["chats"]
        stale = sorted(
            (key for key in known if known[key]["at"] < time.time() - FRESH_SECONDS), key=lambda key: known[key]["at"]
        )
        for chat_id in stale[:REFRESHED]:
            await self._fetch(chat_id)
        if stale:
            await self._save()
        return [Chat.model_validate(each["chat"]) for each in known.values() if each["chat"]]

    async def adopt(self, chat_id: str) -> None:
        if re.fullmatch(r"-?[1-9][0-9]{0,18}", chat_id) and await self._fetch(chat_id):
            await self._save()

    @staticmethod
    def _chat(chat: Json) -> Chat:
        peer = _person(chat["dialog_with_user"]) if chat.get("dialog_with_user") else None
        return Chat(
            id=str(chat["chat_id"]),
            title=chat.get("title") or (peer.name if peer else str(chat["chat_id"])),
            type=KINDS.get(chat["type"], "group"),
            last_at=chat["last_event_time"] / 1000,
            member_count=chat["participants_count"],
            peer=peer,
        )

    async def details(self, chat: Chat) -> Details:
        found = await self._fetch(chat.id)
        pinned = (found.get("pinned_message") or {}).get("body")
        return Details(
            description=found.get("description"),
            pinned=[pinned["mid"]] if pinned else [],
            settings={"public": bool(found.get("is_public"))},
        )

    async def members(self, chat: Chat, person_id: str | None = None) -> Stream[Person]:
        if chat.peer:
            for person in (chat.peer, self.me):
                yield person.model_copy(update={"role": "member"})
            return
        marker = None
        while True:
            page = await self._api("GET", f"/chats/{chat.id}/members", marker=marker, count=PAGE, user_ids=person_id)
            for member in page["members"]:
                role = "owner" if member.get("is_owner") else "admin" if member.get("is_admin") else "member"
                yield _person(member).model_copy(update={"role": role})
            if page.get("marker") in (None, marker):
                return
            marker = page["marker"]

    async def _in(self, chat: Chat, person_id: str) -> Person | None:
        return next((each for each in await take(self.members(chat, person_id), 2) if each.id == person_id), None)

    async def person(self, person_id: str) -> Person | None:
        """A bot can look up only those who share a chat with it."""
        for chat in await self.chats() if re.fullmatch(r"[0-9]{1,19}", person_id) else ():
            if found := await self._in(chat, person_id):
                return found.model_copy(update={"role": None})
        return None

    async def shared_chats(self, person: Person) -> list[Chat]:
        return [chat for chat in await self.chats() if await self._in(chat, person.id)]

    async def events(self, chat: Chat, since: float) -> Stream[Event]:
        await self._poll()
        for chat_id, event in reversed(self._notes["events"]):
            if str(chat_id) == chat.id and event["at"] >= since:
                yield Event.model_validate(event)

    def _message(self, message: Json) -> Message:
        link, own = message.get("link") or {}, message.get("body") or {}
        forwarded = link.get("type") == "forward"
        bodies = [own, *([link["message"]] if forwarded else [])]
        sender = _person(message["sender"]) if message.get("sender") else None
        return Message(
            id=own.get("mid") or link["message"]["mid"],
            at=message["timestamp"] / 1000,
            sender_id=sender.id if sender else None,
            sender=sender.name if sender else None,
            mine=bool(sender and sender.id == self.me.id) or None,
            text="\n".join(filter(None, (body.get("text") for body in bodies))),
            links=[mark["url"] for body in bodies for mark in body.get("markup") or () if mark.get("url")] or None,
            reply_to=link["message"]["mid"] if link.get("type") == "reply" else None,
            forwarded=forwarded or None,
            attachments=[
                Attachment(
                    type=MEDIA.get(each["type"], "other"),
                    name=each.get("filename"),
                    size=each.get("size"),
                    source=(each.get("payload") or {}).get("url") if each["type"] in MEDIA else None,
                )
                for body in bodies
                for each in body.get("attachments") or ()
            ]
            or None,
        )

    async def history(self, chat: Chat, before: Message | None = None) -> Stream[Message]:
        """`from` is the newest time wanted. It is inclusive, so pages overlap."""
        start, seen, passed = round(before.at * 1000) if before else None, set(), before is None
        while True:
            page = await self._api("GET", "/messages", None, chat_id=chat.id, count=PAGE, **{"from": start})
            if not (fresh := [each for each in map(self._message, page["messages"]) if each.id not in seen]):
                return
            for message in fresh:
                seen.add(message.id)
                if passed or (before and message.at < before.at):
                    yield message
                passed = passed or bool(before and message.id == before.id)
            if len(page["messages"]) < PAGE:
                return
            start = round(fresh[-1].at * 1000)

    async def following(self, chat: Chat, message: Message, count: int) -> list[Message]:
        """The API only goes backwards. Of a message that is too far back, none are given."""
        later = await take(self.history(chat), LOOKED_BACK, lambda each: each.id == message.id or each.at < message.at)
        return later[::-1][:count] if len(later) < LOOKED_BACK else []

    async def message(self, chat: Chat, message_id: str) -> Message | None:
        """Ids are of the whole network, and the guards went by the chat: one from another chat is not found."""
        if not re.fullmatch(r"\w[\w.-]*", message_id, re.ASCII):
            return None
        try:
            found = await self._api("GET", f"/messages/{message_id}")
        except NotFound:
            return None
        return self._message(found) if str(found["recipient"].get("chat_id")) == chat.id else None

    async def download(self, chat: Chat, message: Message, attachment: Attachment, limit: int) -> bytes:
        return await max_http.download(self._api.http, self._access.server, attachment.source, limit)

    async def _post(self, chat: Chat, body: Json) -> str:
        self._doubt(chat.id)
        return self._message((await self._api("POST", "/messages", body, chat_id=chat.id))["message"]).id

    @staticmethod
    def _written(draft: Draft) -> Json:
        link = {"link": {"type": "reply", "mid": draft.reply_to}} if draft.reply_to else {}
        return {
            "text": draft.text,
            "notify": not draft.silent,
            **link,
            **({"format": "markdown"} if draft.markdown else {}),
        }

    async def send(self, chat: Chat, draft: Draft) -> str:
        return await self._post(chat, self._written(draft))

    async def send_file(self, chat: Chat, upload: Upload, draft: Draft) -> str:
        with before_sending():
            link = (await self._api("POST", "/uploads", type="file")).get("url", "")
        form = {"data": (upload.name, upload.data, upload.media_type)}
        response = await max_http.upload(self._api.http, self._access.server, link, files=form)
        try:
            attachment = {"type": "file", "payload": {"token": response.json()["token"]}}
        except (ValueError, LookupError, TypeError):
            raise Lost("the upload's reply named no file", sent=False) from None
        return await self._post(chat, self._written(draft) | {"attachments": [attachment]})

    async def edit(self, chat: Chat, message: Message, draft: Draft) -> None:
        await self._api("PUT", "/messages", self._written(draft), message_id=message.id)

    async def forward(self, source: Chat, message: Message, chat: Chat, *, silent: bool) -> str:
        return await self._post(chat, {"link": {"type": "forward", "mid": message.id}, "notify": not silent})

    async def pin(self, chat: Chat, message: Message, *, notify: bool) -> None:
        await self._api("PUT", f"/chats/{chat.id}/pin", {"message_id": message.id, "notify": notify})

    async def unpin(self, chat: Chat, message_id: str) -> None:
        await self._api("DELETE", f"/chats/{chat.id}/pin")

    async def delete_for_all(self, chat: Chat, message_id: str) -> None:
        await self._api("DELETE", "/messages", message_id=message_id)

    async def remove_member(self, chat: Chat, person_id: str) -> None:
        await self._api("DELETE", f"/chats/{chat.id}/members", user_id=person_id, block="false")

    async def leave(self, chat: Chat) -> None:
        self._doubt(chat.id)
        await self._api("DELETE", f"/chats/{chat.id}/members/me")

    async def set_admin(self, chat: Chat, person: Person, *, admin: bool) -> None:
        if admin:
            admins = [{"user_id": int(person.id), "permissions": ADMIN_RIGHTS}]
            await self._api("POST", f"/chats/{chat.id}/members/admins", {"admins": admins})
        else:
            await self._api("DELETE", f"/chats/{chat.id}/members/admins/{person.id}")
