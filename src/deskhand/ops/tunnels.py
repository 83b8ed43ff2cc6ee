"""Keeping up the tunnel that the settings name. It is the daemon's child, and cannot outlive it."""

import asyncio
import contextlib
import logging
import os
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from deskhand.base.log_file import LogFile
from deskhand.base.text import shorten
from deskhand.gate.services import Services
from deskhand.ops import public
from deskhand.processes.environment import inherited
from deskhand.processes.tree import ForkServer, Launch

UNKNOWN_FLAG = re.compile("unknown flag|flag provided but not defined")
POLL_SECONDS = 0.5
LONGEST_PAUSE = STEADY_SECONDS = 60
# cloudflared would prefer this to the token file.
OVERRULING = "TUNNEL_TOKEN"


@dataclass(frozen=True)
class TunnelSpec:
    """A change of any part restarts the tunnel."""

    command: list[str]
    token: str


class Tunnel:
    def __init__(self, services: Services, port: int) -> None:
        self._services, self._port = services, port
        self._order: TunnelSpec | None = None
        self._problem: str | None = None
        self._pid: int | None = None
        self._last_exit: str | None = None
        self._restarts = 0

    def report(self) -> dict[str, Any]:
        settings = self._services.settings.or_defaults()
        found, wanted = public.endpoint(settings), self._wanted()
        current = wanted == self._order
        return {
            "mode": settings.public.mode,
            "url": found and found.url,
            "problem": self._problem,
            "tunnel_running": current and self._pid is not None if settings.public.mode in public.PROGRAMS else None,
            "tunnel_pid": self._pid if current else None,
            "restarts": self._restarts if current else 0,
            "last_exit": self._last_exit if current else None,
        }

    async def keep_up(self) -> None:
        # Not the fork server of agents' commands, which a pause freezes.
        with contextlib.closing(ForkServer(inherited())) as fork_server:
            while True:
                self._order, self._restarts, self._last_exit = (order := self._wanted()), 0, None
                async with self._kept(fork_server, order) if order else contextlib.nullcontext():
                    while self._wanted() == order:
                        await asyncio.sleep(POLL_SECONDS)

    def _wanted(self) -> TunnelSpec | None:
        """Broken settings close the tunnel, as they close everything."""
        state, self._problem = self._services.state, None
        try:
            if (command := public.tunnel_command(self._services.settings.or_defaults(), state, self._port)) is None:
                return None
            return TunnelSpec(
                command, public.token_file(state).read_text().strip() if "--token-file" in command else ""
            )
        except public.NotReady as error:
            self._problem = error.message
        except (OSError, UnicodeError) as error:
            self._problem = f"The tunnel token cannot be read: {error}."
        return None

    @contextlib.asynccontextmanager
    async def _kept(self, fork_server: ForkServer, order: TunnelSpec) -> AsyncIterator[None]:
        keeping = asyncio.create_task(self._restart_for_ever(fork_server, order))
        try:
            yield
        finally:
            keeping.cancel()
            await asyncio.wait([keeping])

    async def _restart_for_ever(self, fork_server: ForkServer, order: TunnelSpec) -> None:
        services, name, pause = self._services, os.path.basename(order.command[0]), 1
        if order.token:
            services.secrets.know(order.token, "the Cloudflare tunnel token")
        with contextlib.closing(LogFile(services.state, name, services.secrets.mask)) as log:
            while True:
                began = time.monotonic()
                try:
                    self._last_exit = f"{name} ended with {await self._run(fork_server, order, log)}"
                except OSError as error:
                    self._last_exit = f"{name} could not start: {error}"
                services.events.publish("status")
                pause = 1 if time.monotonic() - began > STEADY_SECONDS else pause
                await asyncio.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)
                self._restarts += 1

    async def _run(self, fork_server: ForkServer, order: TunnelSpec, log: LogFile) -> str:
        """Until it ends. Gives its exit code and its last words."""
        environment = {name: value for name, value in inherited().items() if name != OVERRULING}
        reading, writing = os.pipe()
        lines, said, is_too_old = asyncio.StreamReader(), "", False
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(lines),
            open(reading, "rb", 0),  # noqa: SIM115
        )
        with contextlib.closing(pipe):
            with open(os.devnull, "rb") as nothing, open(writing, "wb", 0):
                tree = await fork_server.start(
                    Launch(order.command, environment, "/"), [nothing.fileno(), writing, writing]
                )
            ending = asyncio.create_task(tree.exited.wait())
            ending.add_done_callback(lambda _: tree.end())  # With whatever it left behind, which may hold the pipe.
            try:
                await tree.members()  # By its answer the reaper has also told the pid.
                self._pid = tree.pid
                self._services.events.publish("status")
                while not lines.at_eof():
                    with contextlib.suppress(ValueError):  # A line too long to be a message.
                        if line := (await lines.readline()).decode(errors="replace").strip():
                            said, is_too_old = line, is_too_old or bool(UNKNOWN_FLAG.search(line))
                            log.emit(logging.makeLogRecord({"name": "tunnel", "levelname": "INFO", "msg": line}))
                await tree.exited.wait()
            finally:
                self._pid = None
                ending.cancel()
                await asyncio.shield(tree.gone)
        if is_too_old:  # Its last words are then those of its usage text.
            oldest = public.OLDEST[os.path.basename(order.command[0])]
            return f"code {tree.exit_code}: it does not know a flag. Install version {oldest} or later."
        return f"code {tree.exit_code}" + (f": {shorten(self._services.secrets.mask(said), 300)}" if said else ".")
