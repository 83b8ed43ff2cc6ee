"""What both of MAX's stand-ins serve: its people, chats and files. Ids and times are as MAX has them."""

import itertools
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.messenger import NAMES

IDS = {"me": 1_000_001, "first": 1_000_002, "second": 1_000_003}
ME = IDS["me"]


@dataclass
class Said:
    id: int
    chat: "Room"
    sender: int
    text: str
    time: int
    media: tuple[str, str] | None = None
    link: "tuple[str, Said] | None" = None
    extra: dict = field(default_factory=dict)
    reactions: dict = field(default_factory=dict)
    votes: dict = field(default_factory=dict)
    hidden: bool = False


@dataclass(eq=False)
class Room:
    id: int
    title: str | None
    members: list[int]
    admins: set[int] = field(default_factory=set)
    messages: list[Said] = field(default_factory=list)
    delayed: list[Said] = field(default_factory=list)
    pinned: Said | None = None
    read_mark: int = 0

    @property
    def last_time(self):
        return max((said.time for said in self.messages), default=abs(self.id))


class Quiet(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body, media_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))


def serve(server):
    server.daemon_threads = True
    server.handle_error = lambda *_: None if server.closing else type(server).handle_error(server, *_)
    server.closing = False
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


def stop(server):
    server.closing = True
    server.shutdown()
    server.server_close()


class MaxWorld:
    def __init__(self):
        self.ids = {name: str(number) for name, number in IDS.items()}
        self.names = {IDS[who]: name for who, name in NAMES.items()}
        self.rooms, self.files, self.requests = {}, {}, []
        self.token, self.lock = "stand-in-token-0123456789", threading.RLock()
        self.uploads, self.is_processing, self.mute_next_change = [], False, False
        self._numbers, self._clock = itertools.count(1), 0
        world = self

        class Handler(Quiet):
            def handle_any(self):
                if self.path in world.files:
                    assert "Authorization" not in self.headers
                    self.reply(200, world.files[self.path], "application/octet-stream")
                elif self.path == "/upload":
                    assert "Authorization" not in self.headers
                    world.uploads.append(self.body())
                    world.is_processing = True
                    self.reply(200, b'{"token": "uploaded"}')
                else:
                    world.answer_http(self)

            do_GET = do_POST = do_PUT = do_DELETE = handle_any  # noqa: N815

        self._http = serve(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def close(self):
        stop(self._http)

    def answer_http(self, request):
        request.reply(404, b"{}")

    def happened(self, kind, room, **facts):
        pass

    def room(self, chat):
        return self.rooms[int(chat)]

    def add(self, room, sender, text, *, ago=0, into=None, **more):
        with self.lock:
            self._clock = max(self._clock + 1, int(time.time() * 1000))
            said = Said(
                116_000_000_000_000_000 + next(self._numbers), room, sender, text, self._clock - ago * 1000, **more
            )
            (room.messages if into is None else into).append(said)
            self.happened("message_created", room, said=said)
            return said

    def name_of(self, said):
        return str(said.id)

    def new_room(self, title, members):
        number = 70_000_000 + next(self._numbers)
        room = Room(-number if title else number, title, members)
        self.rooms[room.id] = room
        return room

    def group(self, title, *, joined=True):
        with self.lock:
            room = self.new_room(title, list(IDS.values())[not joined :])
            self.happened("bot_added", room)
            return str(room.id)

    def direct(self, who="first"):
        with self.lock:
            self.happened("bot_started", room := self.new_room(None, [ME, IDS[who]]))
            return str(room.id)

    def say(self, chat, text, by="first", reply_to=None, **more):
        link = reply_to and ("reply", self.find(reply_to))
        return self.name_of(self.add(self.room(chat), IDS[by], text, link=link, **more))

    def attach(self, chat, kind, data):
        self.files[path := f"/media/{len(self.files)}"] = data
        return self.say(chat, "", media=(kind, self.url + path))

    def find(self, name):
        return next(
            (said for room in self.rooms.values() for said in room.messages if self.name_of(said) == str(name)), None
        )

    def retract(self, chat, message, by="first"):
        self.room(chat).messages.remove(self.find(message))

    def leave(self, chat, who):
        self.room(chat).members.remove(IDS[who])

    def heard(self, chat):
        """What the others see of the person's messages."""
        return [
            said.link[1].text if said.link and not said.text else said.text
            for said in self.room(chat).messages
            if said.sender == ME
        ]

    def remaining(self, chat):
        return [said.text for said in self.room(chat).messages if said.text]

    def members(self, chat):
        return {who for who, number in IDS.items() if number in self.room(chat).members}

    def is_read(self, chat):
        return self.room(chat).read_mark > 0

    def lose_next_reply(self):
        self.mute_next_change = True

    def revoke(self):
        self.token = "another-token"
