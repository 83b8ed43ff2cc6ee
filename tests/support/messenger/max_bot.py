"""A stand-in for MAX's Bot API. What it answers is checked against the models of the maxapi package."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

from maxapi.types.chats import Chat, ChatMember
from maxapi.types.message import Message

from deskhand.packs.messenger.networks import max_bot
from support.messenger.max_world import IDS, ME, MaxWorld

DONE = {"success": True}


class BotWorld(MaxWorld):
    network = "max-bot"

    def __init__(self):
        self.updates, self.confirmed = [], 0
        super().__init__()

    def admission(self):
        return max_bot.log_in(self.url, self.token)

    def name_of(self, said):
        return f"mid.{said.id:x}"

    def happened(self, kind, room, said=None, **facts):
        about = {"message": self._message(said)} if said else {"chat_id": room.id, "user": self._user(IDS["first"])}
        self.updates.append({"update_type": kind, "timestamp": self._clock or 1, **about, **facts})

    def leave(self, chat, who):
        super().leave(chat, who)
        self.add(self.room(chat), IDS[who], "", into=[])
        self.happened("user_removed", self.room(chat), user=self._user(IDS[who]), is_channel=False)

    def _user(self, number):
        first, _, last = self.names[number].partition(" ")
        return {"user_id": number, "first_name": first, "last_name": last, "is_bot": number == ME}

    def _body(self, said):
        body = {"mid": self.name_of(said), "seq": said.id, "text": said.text}
        if said.media:
            kind = {"photo": "image", "voice": "audio", "file": "file"}[said.media[0]]
            body["attachments"] = [{"type": kind, "payload": {"url": said.media[1], "token": "t", "photo_id": 1}}]
        return body

    def _message(self, said):
        message = {
            "sender": self._user(said.sender),
            "recipient": {"chat_id": said.chat.id, "chat_type": "chat" if said.chat.title else "dialog"},
            "timestamp": said.time,
            "body": self._body(said),
            **({"link": {"type": said.link[0], "message": self._body(said.link[1])}} if said.link else {}),
        }
        Message.model_validate(message)
        return message

    def _chat(self, room):
        chat = {
            "chat_id": room.id,
            "type": "chat" if room.title else "dialog",
            "status": "active" if ME in room.members else "left",
            "title": room.title,
            "last_event_time": room.last_time,
            "participants_count": len(room.members),
            "is_public": False,
            "dialog_with_user": None if room.title else self._user(room.members[1]),
            "pinned_message": room.pinned and self._message(room.pinned),
        }
        Chat.model_validate(chat)
        return chat

    def answer_http(self, request):
        address, body = urlsplit(request.path), json.loads(request.body() or "{}")
        with self.lock:
            self.requests.append((request.command, address.path, body))
            if request.headers["Authorization"] != self.token:
                status, answer = 401, {"code": "verify.token", "message": "Invalid access_token"}
            elif self.is_processing and body.get("attachments"):
                self.is_processing = False
                status, answer = 400, {"code": "attachment.not.ready", "message": "Key: errors.process.attachment"}
            elif (answer := self._route(request.command, address.path, dict(parse_qsl(address.query)), body)) is None:
                status, answer = 404, {"code": "not.found", "message": "Not found"}
            else:
                status = 200
            if request.command != "GET" and self.mute_next_change:
                self.mute_next_change, request.close_connection = False, True
                return
        request.reply(status, json.dumps(answer).encode())

    def _route(self, method, path, query, body):
        if found := re.fullmatch(r"/chats/(-?\d+)(.*)", path):
            room = self.rooms.get(int(found[1]))
            return room and self._in_chat(room, method, found[2], query, body)
        said = self.find(query.get("message_id") or path.removeprefix("/messages/"))
        match method, path:
            case "GET", "/me":
                return self._user(ME)
            case "POST", "/uploads" if query["type"] == "file":
                return {"url": f"{self.url}/upload"}
            case "GET", "/updates":
                if "marker" not in query:  # The API then gives only the latest update.
                    return {"updates": self.updates[-1:], "marker": len(self.updates) + 1}
                self.confirmed = max(self.confirmed, int(query["marker"]) - 1)
                batch = self.updates[self.confirmed :][: min(int(query["limit"]), 100)]
                return {"updates": batch, "marker": self.confirmed + len(batch) + 1}
            case "GET", "/messages":
                newest = sorted(self.room(query["chat_id"]).messages, key=lambda each: (-each.time, -each.id))
                wanted = [each for each in newest if each.time <= int(query.get("from", 2**62))]
                return {"messages": list(map(self._message, wanted[: min(int(query["count"]), 100)]))}
            case "POST", "/messages":
                link = body.get("link") and (body["link"]["type"], self.find(body["link"]["mid"]))
                return {
                    "message": self._message(self.add(self.room(query["chat_id"]), ME, body.get("text", ""), link=link))
                }
            case "PUT", "/messages":
                said.text = body["text"]
                return DONE
            case "DELETE", "/messages":
                said.chat.messages.remove(said)
                return DONE
        return said and self._message(said)

    def _in_chat(self, room, method, path, query, body):
        match method, path.split("/")[1:]:
            case "GET", []:
                return self._chat(room)
            case "GET", ["members"]:
                members = [
                    self._user(number) | {"is_owner": number == ME, "is_admin": number in room.admins}
                    for number in room.members
                    if query.get("user_ids") in (None, str(number))
                ]
                list(map(ChatMember.model_validate, members))
                start = int(query.get("marker", 0))
                return {"members": members[start : start + 2], "marker": start + 2 if members[start + 2 :] else None}
            case "PUT", ["pin"]:
                room.pinned = self.find(body["message_id"])
            case "DELETE", ["pin"]:
                room.pinned = None
            case "DELETE", ["members"]:
                if int(query["user_id"]) not in room.members:
                    return {"success": False, "message": "The user is not in the chat"}
                room.members.remove(int(query["user_id"]))
            case "DELETE", ["members", "me"]:
                room.members.remove(ME)
            case "POST", ["members", "admins"]:
                room.admins |= {admin["user_id"] for admin in body["admins"]}
            case "DELETE", ["members", "admins", number]:
                room.admins.discard(int(number))
            case _:
                return None
        return DONE
