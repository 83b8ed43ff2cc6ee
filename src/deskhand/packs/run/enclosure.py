"""The command's part in `--sandbox`: the program's home, its terminal, its way to its model and its way to Deskhand.

These live here and not in the daemon, so that a restart cuts none of them.
"""

import asyncio
import contextlib
import json
import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from deskhand import daemon_connect, hook_relay, host, terminal
from deskhand.base.errors import Refused
from deskhand.base.streams import splice
from deskhand.ops import installation
from deskhand.outbound.guard import LOOPBACK, Guard, is_loopback, with_port
from deskhand.outbound.proxy import Proxy
from deskhand.packs.run.inner_terminal import InnerTerminal
from deskhand.packs.run.keeper import Message
from deskhand.packs.run.outfits import BY_PROGRAM, Outfit
from deskhand.processes import environment
from deskhand.relay import MESSAGE_LIMIT
from deskhand.sandbox import installations
from deskhand.sandbox.network import PortForwards, proxy_variables
from deskhand.shared.agent_home import Home
from deskhand.workspace.policy import DELEGATED

LOGIN_SECONDS, REFUSALS_SHOWN = 2, 5


class Enclosure:
    def __init__(self, argv: list[str], hosts: list[str], variables: list[str]) -> None:
        name, person = os.path.basename(argv[0]), os.path.realpath(Path.home())
        self._home, self._outfit = Home(os.path.realpath(f"{person}/{DELEGATED}/run/{name}")), Outfit()
        if is_known := name in BY_PROGRAM:
            os.makedirs(self._home.path, 0o700, exist_ok=True)
            self._outfit = BY_PROGRAM[name](self._home)
        self._outfit.keys += variables
        self._outfit.hosts += [entry for entry in hosts if ":" not in entry]
        self._endpoints = [entry for entry in hosts if ":" in entry]
        self._endpoints += [_endpoint(url) for url in self._outfit.urls if url]
        self._own_ports: list[int] = []
        self._refused: dict[str, None] = {}
        self._password, self.terminal = secrets.token_hex(12), InnerTerminal()
        proxy = Proxy(self._guard, self._note_refusal, self._password)
        self._forwards = PortForwards(proxy.serve, (), own_network=not host.MACOS)
        proxy.inside = self._forwards.connect_inside
        own = {sys.prefix, sys.base_prefix, str(Path(daemon_connect.__file__).parents[1])}  # For its hooks and relay.
        own |= {daemon_connect.installation_root() or installation.command()[0]}
        readable = {*installations.needed_by(argv, person), *self._outfit.readable, *map(os.path.realpath, own)}
        self.needs: Message = {"readable": sorted(readable), "writable": [self._home.path] * is_known}
        self.needs |= {"nests": self._outfit.nests, "terminal": os.isatty(0), "proxy_port": self._forwards.proxy_port}

    def _guard(self) -> Guard:
        return Guard(self._outfit.hosts, self._endpoints, self._own_ports)

    def _note_refusal(self, refusal: Refused) -> None:
        if refusal.suggestion and len(self._refused) < REFUSALS_SHOWN:
            self._refused[str(refusal.suggestion.value)] = None

    def environment(self, run_id: str, plan: Message) -> dict[str, str]:
        keys = {name: os.environ[name] for name in self._outfit.keys if name in os.environ}
        # A loopback name means the sandbox's own, where its tests may run a server, unless the model is there.
        is_shared = any(is_loopback(entry.rpartition(":")[0].strip("[]")) for entry in self._endpoints)
        proxied = proxy_variables(self._forwards.proxy_port or 0, self._password, () if is_shared else LOOPBACK)
        way_in = {hook_relay.SOCKET_VARIABLE: f"{'/tmp' if plan['init'] else plan['temp']}/{run_id}.sock"}
        return environment.confined(os.environ) | keys | proxied | way_in | self._outfit.variables

    def for_keeper(self) -> list[int]:
        far_end = self._forwards.far_end
        return [*self.terminal.streams(), *([far_end.detach()] if far_end else [])]

    @contextlib.contextmanager
    def serving(self, run_id: str, plan: Message) -> Iterator[None]:
        self._own_ports = plan["own_ports"]
        way_in = socket.socket(socket.AF_UNIX)
        with contextlib.chdir(plan["temp"]):
            way_in.bind(f"{run_id}.sock")
        threading.Thread(target=asyncio.run, args=(self._serve(run_id, way_in),), daemon=True).start()
        try:
            with self.terminal.joined():
                yield
        finally:
            self._home.keep_in_step()
        if self._refused:
            terminal.aside(f"deskhand: the sandbox kept it from {', '.join(self._refused)}. `--host` opens a host.")

    async def _serve(self, run_id: str, way_in: socket.socket) -> None:
        async def bridge(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            """Only a hook or a relay gets through, and each says where it comes from."""
            with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, RecursionError):
                if isinstance(hello := json.loads(await reader.readline()), dict) and (
                    passed := _vetted(hello, run_id)
                ):
                    connection = daemon_connect.connect(daemon_connect.state_folder())
                    daemon = await asyncio.open_unix_connection(sock=connection, limit=MESSAGE_LIMIT)
                    daemon[1].write(json.dumps(passed).encode() + b"\n")
                    await splice((reader, writer), daemon)

        self._forwards.open()
        async with await asyncio.start_unix_server(bridge, sock=way_in):
            while True:
                await asyncio.sleep(LOGIN_SECONDS)
                self._home.keep_in_step()


def _vetted(hello: Message, run_id: str) -> Message | None:
    if hello.get("pack") == "hooks":
        return {"pack": "hooks", "client": hello.get("client"), "run": run_id}
    if "pack" in hello:
        return None
    return {name: hello.get(name) for name in ("relay", "token", "label")} | {"sandboxed": True}


def _endpoint(url: str) -> str:
    parts = urlsplit(url if "//" in url else f"https://{url}")
    return with_port(parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443))
