"""A stand-in for the protocol of MAX's Android app: frames of MessagePack over TCP, as maxapi-python reads them."""

import contextlib
import socket
import socketserver
import struct
from collections import Counter

import msgpack

from support.messenger.max_world import IDS, ME, MaxWorld, serve, stop

HEADER = struct.Struct(">BBHHI")
RESPONSE, ERROR = 1, 3
PHONE, CODE = "+70000000000", "123456"
CHANGES = (16, 34, 50, 55, 57, 58, 64, 66, 67, 77, 178, 179, 304)
CHATS_A_PAGE = 40


class No(Exception):
    pass


class AccountWorld(MaxWorld):
    network = "max"

    def __init__(self):
        super().__init__()
        self.password, self.next_token, self.about = None, None, None
        self.contacts, self.blocked, self.custom_names = set(), set(), {}
        self.sockets, self.logins, self.ignore = set(), 0, set()
        world = self

        class Handler(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                world.sockets.add(self.connection)
                with contextlib.suppress(ConnectionError):
                    while len(header := self.rfile.read(HEADER.size)) == HEADER.size:
                        version, _, sequence, opcode, length = HEADER.unpack(header)
                        assert (version, length >> 24) == (10, 0)
                        command, answer = world.answer(opcode, msgpack.unpackb(self.rfile.read(length)))
                        if opcode in CHANGES and world.mute_next_change:
                            world.mute_next_change = False
                            break
                        payload = msgpack.packb(answer)
                        self.wfile.write(HEADER.pack(10, command, sequence, opcode, len(payload)) + payload)
                world.sockets.discard(self.connection)

        self._tcp = serve(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
        self.address = f"tcp://127.0.0.1:{self._tcp.server_address[1]}"

    def hang_up(self):
        for connection in list(self.sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        stop(self._tcp)
        self.hang_up()
        super().close()

    def revoke(self):
        super().revoke()
        self.hang_up()

    def admission(self):
        from deskhand.packs.messenger.networks import max_session

        class Asking(max_session.Asking):
            async def get_code(self, phone):
                return CODE

        return max_session.log_in(self.address, PHONE, Asking())

    def invitation(self, chat):
        return f"https://max.ru/join/{chat}"

    def leave(self, chat, who):
        super().leave(chat, who)
        self.add(self.room(chat), IDS[who], "", extra={"attaches": [{"_type": "CONTROL", "event": "leave"}]})

    def sent(self, opcode):
        return [payload for code, payload in self.requests if code == opcode]

    def answer(self, opcode, payload):
        with self.lock:
            self.requests.append((opcode, payload))
            try:
                if opcode in self.ignore:
                    return RESPONSE, {}
                if opcode == 64 and self.is_processing:
                    self.is_processing = False
                    raise No("attachment.not.ready")
                room = self.rooms.get(payload.get("chatId"))
                return RESPONSE, (
                    self._in_chat(room, opcode, payload) if room else self._general(opcode, payload)
                ) or {}
            except No as refusal:
                return ERROR, {"error": str(refusal), "message": str(refusal)}

    def _user(self, number):
        first, _, last = self.names[number].partition(" ")
        names = [{"name": first, "firstName": first, "lastName": last, "type": "ONEME"}]
        names += [{"firstName": self.custom_names[number], "type": "CUSTOM"}] if number in self.custom_names else []
        about = {"description": self.about} if number == ME else {}
        return {"id": number, "names": names, "registrationTime": 1_750_000_000_000, **about}

    def _message(self, said):
        message = {
            "id": said.id,
            "sender": said.sender,
            "text": said.text,
            "time": said.time,
            "type": "USER",
            **said.extra,
        }
        if said.media:
            kind, url = said.media
            message["attaches"] = [
                {
                    "photo": {
                        "_type": "PHOTO",
                        "baseUrl": url,
                        "width": 1,
                        "height": 1,
                        "photoId": 1,
                        "photoToken": "t",
                    },
                    "voice": {"_type": "AUDIO", "url": url, "duration": 2000},
                    "file": {"_type": "FILE", "fileId": 7, "name": "notes.bin", "size": 3, "token": "t"},
                }[kind]
            ]
        if said.link:
            message["link"] = {
                "type": said.link[0].upper(),
                "message": self._message(said.link[1]),
                "chatId": said.chat.id,
            }
        counters = [{"reaction": emoji, "count": count} for emoji, count in Counter(said.reactions.values()).items()]
        for poll in (each for each in message.get("attaches", ()) if each["_type"] == "POLL"):
            votes = Counter(answer for answers in said.votes.values() for answer in answers)
            result = [{"answerId": a, "voteCount": n, "votes": [], "rate": 0, "options": 0} for a, n in votes.items()]
            poll |= {"pollId": 5, "version": 1, "state": {"result": result, "voterPreviewIds": []}}
            for number, answer in enumerate(poll["answers"], 101):
                answer["answerId"] = number
        return message | {"reactionInfo": {"counters": counters}}

    def _chat(self, room):
        mark = max([room.read_mark, *(said.time for said in room.messages if said.sender == ME)])
        return {
            "id": room.id,
            "type": "CHAT" if room.title else "DIALOG",
            "status": "ACTIVE",
            "owner": ME,
            "title": room.title,
            "participants": dict.fromkeys(room.members, 0),
            "participantsCount": len(room.members),
            "admins": sorted(room.admins),
            "lastEventTime": room.last_time,
            "newMessages": sum(said.time > mark for said in room.messages),
            "pinnedMessage": room.pinned and self._message(room.pinned),
            "options": {"ALL_CAN_PIN_MESSAGE": False},
        }

    def _chats(self, before):
        rooms = [room for room in self.rooms.values() if ME in room.members and room.last_time < before]
        return list(map(self._chat, sorted(rooms, key=lambda room: -room.last_time)[:CHATS_A_PAGE]))

    def _general(self, opcode, given):
        granted = {"tokenAttrs": {"LOGIN": {"token": self.token}}}
        match opcode:
            case 1:
                return None
            case 6:
                return {"callsSeed": 1}
            case 17:
                waits = {"requestMaxDuration": 60, "requestCountLeft": 3, "altActionDuration": 60}
                return {"token": "for-the-code", "codeLength": 6, **waits}
            case 18 if given["verifyCode"] == CODE:
                return {"passwordChallenge": {"trackId": "track"}} if self.password else granted
            case 115 if given["password"] == self.password:
                return granted
            case 18 | 115:
                raise No("verify.wrong")
            case 19:
                if given["token"] != self.token:
                    raise No("FAIL_LOGIN_TOKEN")
                self.logins, self.token = self.logins + 1, self.next_token or self.token
                chats = self._chats(2**62) if given["chatsSync"] == -1 else []
                return {"profile": {"contact": self._user(ME)}, "chats": chats, "token": self.token, "time": 5}
            case 87:
                return {"info": [{"url": f"{self.url}/upload", "fileId": 7, "token": "t"}]}
            case 20:
                self.token = "logged-out"
            case 16:
                self.names[ME], self.about = f"{given['firstName']} {given['lastName']}", given.get("description")
                return {"profile": {"contact": self._user(ME)}}
            case 32:
                return {"contacts": [self._user(number) for number in given["contactIds"] if number in self.names]}
            case 34:
                held = self.blocked if "BLOCK" in given["action"] else self.contacts
                (held.add if given["action"] in ("ADD", "BLOCK") else held.discard)(given["contactId"])
                self.custom_names |= {given["contactId"]: given["firstName"]} if "firstName" in given else {}
                return {"contact": self._user(given["contactId"])}
            case 48:
                return {"chats": [self._chat(self.rooms[number]) for number in given["chatIds"]]}
            case 53:
                return {"chats": self._chats(given["marker"])}
            case 57:
                (room := self.room(given["link"].removeprefix("join/"))).members.append(ME)
                return {"chat": self._chat(room)}
            case 64:
                (control,) = given["message"]["attaches"]
                room = self.new_room(control["title"], [ME, *control["userIds"]])
                said = self.add(room, ME, "", extra={"attaches": [control]})
                return {"chatId": room.id, "chat": self._chat(room), "message": self._message(said)}
            case _:
                raise No("proto.payload")
        return None

    def _in_chat(self, room, opcode, given):
        said = self.find(given.get("messageId"))
        visible = sorted((each for each in room.messages if not each.hidden), key=lambda each: (each.time, each.id))
        match opcode:
            case 49 if given["itemType"] == "DELAYED":
                return {"messages": list(map(self._message, room.delayed))}
            case 49:
                earlier = [each for each in visible if each.time <= given["from"]][::-1][: given["backward"]][::-1]
                later = [each for each in visible if each.time >= given["from"] and each not in earlier]
                return {"messages": list(map(self._message, earlier + later[: given["forward"]]))}
            case 50:
                room.read_mark = given["mark"]
                return {"unread": 0, "mark": given["mark"]}
            case 55:
                room.pinned = self.find(given["pinMessageId"])
            case 58:
                room.members.remove(ME)
            case 59:
                members = [
                    {"contact": self._user(number), "presence": {"seen": 1_760_000_000}} for number in room.members
                ]
                end = given["marker"] + 2
                return {"members": members[end - 2 : end], "marker": end if members[end:] else 0}
            case 64:
                return {"chatId": room.id, "message": self._message(self._sent(room, given["message"]))}
            case 66:
                for each in map(self.find, given["messageIds"]):
                    each.hidden = True
                    if not given["forMe"]:
                        room.messages.remove(each)
            case 67:
                said.text, said.extra = given["text"], {"status": "EDITED"}
                return {"message": self._message(said)}
            case 71:
                return {"messages": [self._message(each) for each in visible if each.id in given["messageIds"]]}
            case 77 if given.get("type") == "ADMIN":
                (room.admins.add if given["operation"] == "add" else room.admins.discard)(*given["userIds"])
            case 77:
                room.members.remove(*given["userIds"])
            case 88:
                return {"url": said.media[1], "unsafe": False}
            case 178:
                said.reactions[ME] = given["reaction"]["id"]
            case 179:
                del said.reactions[ME]
            case 304:
                said.votes[ME] = given["answersIds"]
                return {"state": self._message(said)["attaches"][0]["state"]}
            case _:
                raise No("proto.payload")
        return None

    def _sent(self, room, message):
        link = message.get("link") and (message["link"]["type"].lower(), self.find(message["link"]["messageId"]))
        extra = {"attaches": message["attaches"], "elements": message.get("elements", [])}
        if delayed := message.get("delayedAttributes"):
            extra["delayedAttributes"] = delayed | {"notifyOpponents": True}
        return self.add(
            room, ME, message.get("text", ""), link=link, extra=extra, into=room.delayed if delayed else None
        )
