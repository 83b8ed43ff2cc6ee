"""`deskhand mcp`: MCP on stdio, relayed line by line to the daemon's socket. Standard library only.

The relay outlives the daemon. When the connection drops it answers what was in flight, and on the next request it
connects again and repeats the client's handshake, so the client never has to.
"""

import contextlib
import hashlib
import json
import os
import socket
import sys
import threading
import time
from typing import Any

from deskhand import __version__, daemon_connect

REPLAYED_ID = "deskhand-relay-handshake"
MODERN_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
STOPPED = "Deskhand was stopped. Ask the person to run `deskhand start`."
LOST = "Deskhand restarted while this call was running. Check what it did before you repeat it."
TOOLS_CHANGED = b'{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n'
DRAIN_SECONDS = 2
ANSWERS, ANSWERS_KEPT = "answers", 64
SETTING_VARIABLES = "setting-variables"
"""The daemon's record of the variables that can override a setting, and of whether its own environment has one."""
# A 16 MB file, with room for JSON's escapes.
MESSAGE_LIMIT = 64 * 1024 * 1024

Message = dict[str, Any]


def encode(message: Message) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"


def failure(request: Message, text: str, code: str, outcome: str, retry: str) -> bytes:
    """The answer to a request that the daemon could not give: for a tool call, an error that the model gets to read."""
    contract = {"code": code, "stage": "transport", "outcome": outcome, "retry": retry}
    if request["method"] != "tools/call":
        return encode({"id": request["id"], "error": {"code": -32000, "message": text, "data": contract}})
    block = {"type": "text", "text": f"{text}\nerror_contract={json.dumps(contract, separators=(',', ':'))}"}
    result: Message = {"content": [block], "isError": True}
    if MODERN_VERSION_KEY in _object(_object(request.get("params")).get("_meta")):
        result["resultType"] = "complete"
    return encode({"id": request["id"], "result": result})


def while_away(request: Message, reason: str) -> bytes:
    """With no daemon, the handshake still succeeds and says why: a client may refuse to start without its servers."""
    about = {"capabilities": {"tools": {"listChanged": True}}, "instructions": reason}
    fresh = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    match request["method"]:
        case "initialize":
            version = _object(request.get("params")).get("protocolVersion")
            result = about | {"protocolVersion": version, "serverInfo": {"name": "deskhand", "version": __version__}}
        case "server/discover":
            result = about | fresh | {"supportedVersions": ["2026-07-28"]}
        case "tools/list":
            result = fresh | {"tools": []}
        case _:
            return failure(request, reason, "server_unavailable", "not_executed", "wait_for_user")
    return encode({"id": request["id"], "result": result})


def _object(value: Any) -> Message:
    return value if isinstance(value, dict) else {}


def _key(request_id: Any) -> str:
    return repr(request_id)


class LastAnswers:
    """The daemon's last answers to a client's opening questions. With them the client need not wait for it to start."""

    METHODS = ("initialize", "server/discover", "tools/list")

    def __init__(self, folder: str, hello: Message) -> None:
        self._folder, self._client = folder, {name: value for name, value in hello.items() if name != "relay"}

    def _path(self, request: Message) -> str:
        """An answer stands only for the same question, from the same client, under the same settings and version."""
        params = _object(request.get("params"))
        meta = {key: value for key, value in _object(params.get("_meta")).items() if key != "progressToken"}
        settings = b""
        with contextlib.suppress(OSError), open(os.path.join(self._folder, "settings.toml"), "rb") as file:
            settings = file.read()
        asked = json.dumps([__version__, self._client, request["method"], params | {"_meta": meta}], sort_keys=True)
        return os.path.join(self._folder, ANSWERS, hashlib.sha256(asked.encode() + settings).hexdigest())

    def _variables(self) -> Message:
        with open(os.path.join(self._folder, f"{SETTING_VARIABLES}.json"), "rb") as file:
            return _object(json.load(file))

    def get(self, request: Message) -> bytes | None:
        """None if this environment overrides a setting: the daemon that it starts will have the same."""
        with contextlib.suppress(OSError, ValueError, KeyError), open(self._path(request), "rb") as file:
            if not any(map(os.environ.get, self._variables()["names"])):
                return encode({"id": request["id"], "result": json.load(file)})
        return None

    def keep(self, request: Message, result: Any) -> None:
        folder, name = os.path.split(self._path(request))
        with contextlib.suppress(OSError, ValueError, KeyError):
            if self._variables()["in_use"]:
                return
            with open(daemon_connect.open_private(folder, name, os.O_WRONLY | os.O_TRUNC), "w") as file:
                json.dump(result, file)
            for old in sorted(os.scandir(folder), key=lambda entry: entry.stat().st_mtime)[:-ANSWERS_KEPT]:
                os.unlink(old)


class Relay:
    def __init__(self, folder: str, options: Message) -> None:
        self._folder = folder
        self._hello = options | {
            "token": os.environ.get(daemon_connect.TOKEN_VARIABLE),
            "label": os.environ.get(daemon_connect.LABEL_VARIABLE),
            "relay": os.urandom(16).hex(),
        }
        self._last_answers, self._connecting = LastAnswers(folder, self._hello), threading.Lock()
        self._changed = threading.Condition()
        self._writing = threading.Lock()
        self._daemon: socket.socket | None = None
        self._in_flight: dict[str, Message] = {}
        self._listening: dict[str, Message] = {}
        self._handshake: Message | None = None
        self._lookout: threading.Thread | None = None
        self._list_may_be_old = False

    def serve(self) -> None:
        for line in sys.stdin.buffer:
            if not line.strip():
                continue
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                self._emit(encode({"id": None, "error": {"code": -32700, "message": "Parse error"}}))
                continue
            if isinstance(message, dict):
                self._forward(message, line if line.endswith(b"\n") else line + b"\n")
            else:
                self._emit(encode({"id": None, "error": {"code": -32600, "message": "Send one object a line"}}))
        # A script that pipes requests in closes stdin at once, and still wants its answers.
        with self._changed:
            self._changed.wait_for(lambda: not self._in_flight, DRAIN_SECONDS)

    def _forward(self, message: Message, line: bytes) -> None:
        if "method" in message and "id" in message:
            self._request(message, line)
            return
        with self._changed:
            if message.get("method") == "notifications/cancelled":
                cancelled = _key(_object(message.get("params")).get("requestId"))
                self._in_flight.pop(cancelled, None)
                self._listening.pop(cancelled, None)
            daemon = self._daemon
        if daemon:
            with contextlib.suppress(OSError):
                daemon.sendall(line)

    def _request(self, request: Message, line: bytes) -> None:
        if len(line) > MESSAGE_LIMIT:
            text = f"The request is over {MESSAGE_LIMIT >> 20} MiB. Send it in parts."
            self._emit(failure(request, text, "request_too_large", "not_executed", "fix_arguments"))
            return
        if self._answers_for_now(request):
            return
        while True:
            with self._changed:
                if daemon := self._daemon:
                    waiting = self._listening if request["method"] == "subscriptions/listen" else self._in_flight
                    waiting[_key(request["id"])] = request
                    break
            try:
                self._connect()
            except (daemon_connect.StartFailed, OSError) as error:
                sys.stderr.write(f"deskhand: {error}\n")
                self._emit(while_away(request, str(error)))
                if request["method"] == "tools/list" and not (self._lookout and self._lookout.is_alive()):
                    self._lookout = threading.Thread(target=self._await_daemon, daemon=True)
                    self._lookout.start()
                daemon = None
                break
        if request["method"] == "initialize":
            self._handshake = request
        if daemon:
            with contextlib.suppress(OSError):  # The reader sees the same loss, and answers.
                daemon.sendall(line)

    def _answers_for_now(self, request: Message) -> bool:
        """Answer from memory while the daemon starts. Once it is up, the client is told to list its tools again."""
        if self._daemon or request["method"] not in LastAnswers.METHODS or daemon_connect.was_stopped(self._folder):
            return False
        is_starting = self._connecting.locked()
        if (not is_starting and daemon_connect.is_running(self._folder)) or not (
            answer := self._last_answers.get(request)
        ):
            return False
        if request["method"] == "initialize":
            self._handshake = request
        self._list_may_be_old = True
        self._emit(answer)
        if not is_starting:
            self._connecting.acquire()
            threading.Thread(target=self._connect_meanwhile, daemon=True).start()
        return True

    def _connect_meanwhile(self) -> None:
        try:
            self._open_connection()
        except (daemon_connect.StartFailed, OSError) as error:  # The next request tries again, and is told why not.
            sys.stderr.write(f"deskhand: {error}\n")
        finally:
            self._connecting.release()

    def _await_daemon(self) -> None:
        """The client was given no tools, and will not ask again unless it is told to."""
        time.sleep(1)
        while not daemon_connect.is_running(self._folder):
            time.sleep(1)
        if self._handshake:
            self._emit(TOOLS_CHANGED)

    def _connect(self) -> None:
        with self._connecting:
            if self._daemon is None:
                self._open_connection()

    def _open_connection(self) -> None:
        try:
            daemon = daemon_connect.connect(self._folder)
        except OSError:
            with daemon_connect.turn_to_start(self._folder) as turn:
                if daemon_connect.was_stopped(self._folder):
                    raise daemon_connect.StartFailed(STOPPED) from None
                try:
                    daemon = daemon_connect.connect(self._folder)
                except OSError:
                    daemon_connect.spawn(self._folder, turn=turn)
                    daemon = daemon_connect.connect(self._folder)
        opening = [json.dumps(self._hello).encode() + b"\n"]
        if self._handshake:
            opening += [encode(self._handshake | {"id": REPLAYED_ID}), encode({"method": "notifications/initialized"})]
        daemon.sendall(b"".join([*opening, *map(encode, self._listening.values())]))
        self._daemon = daemon
        threading.Thread(target=self._read, args=(daemon,), daemon=True).start()

    def _read(self, daemon: socket.socket) -> None:
        with contextlib.suppress(OSError), daemon, daemon.makefile("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break
                message = json.loads(line)
                asked = self._in_flight.get(_key(message.get("id")))
                if asked and asked["method"] in LastAnswers.METHODS and "result" in message:
                    self._last_answers.keep(asked, message["result"])  # First: a client with its answer may end us.
                # A new daemon may offer other tools.
                self._emit(TOOLS_CHANGED if message.get("id") == REPLAYED_ID else line)
                if message.get("method") == "notifications/subscriptions/acknowledged":
                    self._announce_tools(message["params"])
                if "method" not in message:
                    with self._changed:
                        self._in_flight.pop(_key(message.get("id")), None)
                        self._listening.pop(_key(message.get("id")), None)
                        self._changed.notify()
        with self._changed:
            self._daemon, self._list_may_be_old = None, True
            for request in self._in_flight.values():
                self._emit(failure(request, LOST, "connection_lost", "unknown", "observe_again"))
            self._in_flight.clear()
            self._changed.notify()

    def _announce_tools(self, subscription: Message) -> None:
        """Since 2026-07-28 there is no handshake to repeat, and a client hears of changes only by subscribing."""
        if self._list_may_be_old and subscription["notifications"].get("toolsListChanged"):
            self._list_may_be_old = False
            params = {"_meta": subscription["_meta"]}
            self._emit(encode({"method": "notifications/tools/list_changed", "params": params}))

    def _emit(self, line: bytes) -> None:
        with self._writing:
            try:
                rest = memoryview(line)
                while rest:
                    rest = rest[os.write(1, rest) :]
            except BrokenPipeError:
                os._exit(0)


def run(options: Message) -> int:
    """`options` are the person's choices for this client, which the daemon's packs read."""
    folder = daemon_connect.state_folder()
    os.chdir("/")
    with contextlib.suppress(KeyboardInterrupt):
        Relay(folder, options).serve()
    return 0
