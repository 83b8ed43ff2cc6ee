"""A real Synapse on loopback, and three fresh accounts on it for each test."""

import base64
import contextlib
import http.client
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import httpx2

from support.messenger import NAMES
from support.messenger.max_world import Quiet, serve, stop

PASSWORD = "a password, with spaces "
UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}
START_SECONDS = 180


def _config(folder, port):
    return {
        "server_name": "localhost",
        "public_baseurl": f"http://127.0.0.1:{port}/",
        "listeners": [
            {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": str(folder / "media"),
        "signing_key": "ed25519 a_test " + base64.b64encode(os.urandom(32)).decode().rstrip("="),
        "macaroon_secret_key": secrets.token_hex(),
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        **dict.fromkeys(("rc_message", "rc_registration", "rc_joins_per_room", "rc_room_creation"), UNLIMITED),
        "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), UNLIMITED),
        "rc_joins": {"local": UNLIMITED},
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), UNLIMITED),
    }


@contextlib.contextmanager
def synapse(**settings):
    """Gives its port. A setting that is None is left at Synapse's own default."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="deskhand-synapse-") as name, open(Path(name, "log"), "wb") as log:
        chosen = {key: value for key, value in (_config(Path(name), port) | settings).items() if value is not None}
        (config := Path(name, "config.yaml")).write_text(json.dumps(chosen))
        command = [shutil.which("synapse_homeserver"), "--config-path", config]
        with subprocess.Popen(command, cwd=name, env={"HOME": name}, stdout=log, stderr=log) as server:
            try:
                deadline = time.monotonic() + START_SECONDS
                while not _answers(port):
                    assert server.poll() is None and time.monotonic() < deadline, Path(name, "log").read_text()[-3000:]
                    time.sleep(0.1)
                yield port
            finally:
                server.kill()


def _answers(port):
    with contextlib.suppress(httpx2.HTTPError):
        return httpx2.get(f"http://127.0.0.1:{port}/_matrix/client/versions", trust_env=False, verify=False).is_success
    return False


class MatrixWorld:
    """Deskhand reaches Synapse through a relay, which can lose a reply."""

    network = "matrix"

    def __init__(self, port):
        self._http = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}/_matrix/", trust_env=False, verify=False, timeout=60
        )
        self.server = f"http://127.0.0.1:{port}"
        self.ids, self._tokens, self.requests, self._lose = {}, {}, [], False
        for who, name in NAMES.items():
            account = {
                "username": f"{who}-{secrets.token_hex(4)}",
                "password": PASSWORD,
                "auth": {"type": "m.login.dummy"},
            }
            made = self._http.post("client/v3/register", json=account).raise_for_status().json()
            self.ids[who], self._tokens[who] = made["user_id"], made["access_token"]
            self.api(who, "PUT", "profile", made["user_id"], "displayname", displayname=name)
        world = self

        class Relay(Quiet):
            def handle_any(self):
                world.requests.append((self.command, self.path))
                with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as onward:
                    onward.request(
                        self.command, self.path, self.body(), dict(self.headers) | {"Accept-Encoding": "identity"}
                    )
                    answer = onward.getresponse()
                    body = answer.read()
                if self.command != "GET" and "/keys/" not in self.path and world._lose:
                    world._lose, self.close_connection = False, True
                else:
                    with contextlib.suppress(ConnectionError):
                        self.reply(answer.status, body, answer.getheader("Content-Type"))

            do_GET = do_POST = do_PUT = handle_any  # noqa: N815

        self._relay = serve(ThreadingHTTPServer(("127.0.0.1", 0), Relay))
        self.url = f"http://127.0.0.1:{self._relay.server_port}"

    def close(self):
        stop(self._relay)
        self._http.close()

    def api(self, who, method, /, *path, query=None, **body):
        answer = self._http.request(
            method,
            "client/v3/" + "/".join(quote(part, safe="") for part in path),
            params=query,
            json=None if method == "GET" else body,
            headers={"Authorization": f"Bearer {self._tokens[who]}"},
        )
        assert answer.is_success, answer.text
        return answer.json()

    def admission(self, who="me"):
        from deskhand.packs.messenger.networks import matrix_login

        return matrix_login.log_in(self.url, self.ids[who], PASSWORD, None)

    def group(self, title, *, joined=True, **options):
        owner, *others = list(NAMES)[not joined :]
        room = self.api(owner, "POST", "createRoom", name=title, preset="public_chat", **options)["room_id"]
        for who in others:
            self.api(who, "POST", "join", room)
        return room

    def direct(self, who="first"):
        room = self.api("me", "POST", "createRoom", invite=[self.ids[who]], is_direct=True)["room_id"]
        self.api(who, "POST", "join", room)
        return room

    def invitation(self, chat):
        return f"https://matrix.to/#/{quote(chat)}?via=localhost"

    def post(self, chat, kind, content, by="first"):
        return self.api(by, "PUT", "rooms", chat, "send", kind, secrets.token_hex(8), **content)["event_id"]

    def say(self, chat, text, by="first", reply_to=None):
        relation = {"m.relates_to": {"m.in_reply_to": {"event_id": reply_to}}} if reply_to else {}
        return self.post(chat, "m.room.message", {"msgtype": "m.text", "body": text, **relation}, by)

    def attach(self, chat, kind, data):
        headers = {"Authorization": f"Bearer {self._tokens['first']}", "Content-Type": "application/octet-stream"}
        uri = self._http.post("media/v3/upload", content=data, headers=headers).json()["content_uri"]
        msgtype = {"photo": "m.image", "voice": "m.audio", "file": "m.file"}[kind]
        return self.post(chat, "m.room.message", {"msgtype": msgtype, "body": "attached.bin", "url": uri})

    def retract(self, chat, message, by="first"):
        self.api(by, "PUT", "rooms", chat, "redact", message, secrets.token_hex(8))

    def leave(self, chat, who):
        self.api(who, "POST", "rooms", chat, "leave")

    def events(self, chat):
        page = self.api("first", "GET", "rooms", chat, "messages", query={"dir": "f", "limit": 1000})["chunk"]
        return [event for event in page if "state_key" not in event and event["type"] != "m.room.redaction"]

    def _bodies(self, chat):
        bodies = {}
        for event in self.events(chat):
            if "m.new_content" in (content := event["content"]):
                bodies[content["m.relates_to"]["event_id"]] = event["sender"], content["m.new_content"]["body"]
            elif "body" in content:
                bodies[event["event_id"]] = event["sender"], content["body"]
        return bodies.values()

    def heard(self, chat):
        return [body for sender, body in self._bodies(chat) if sender == self.ids["me"]]

    def remaining(self, chat):
        return [body for _, body in self._bodies(chat)]

    def members(self, chat):
        joined = self.api("first", "GET", "rooms", chat, "joined_members")["joined"]
        return {who for who, user in self.ids.items() if user in joined}

    def is_read(self, chat):
        fresh = json.dumps({"presence": {"not_types": [secrets.token_hex(8)]}})
        room = self.api("me", "GET", "sync", query={"filter": fresh})["rooms"]["join"][chat]
        return bool(room["account_data"]["events"]) or self.ids["me"] in json.dumps(room["ephemeral"])

    def lose_next_reply(self):
        self._lose = True

    def revoke(self):
        self.api("me", "POST", "logout", "all")
