"""The one way out of an agent's sandbox: to Deskhand's tools as that agent, and to its model."""

import asyncio
import contextlib
import hmac
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from deskhand import daemon_connect
from deskhand.base.errors import Refused
from deskhand.base.streams import splice
from deskhand.base.tasks import in_time
from deskhand.gate.services import Services
from deskhand.outbound.guard import Guard
from deskhand.outbound.proxy import CONNECT_SECONDS, Proxy
from deskhand.packs.agents.settings import AgentSettings


def relay_command(port: int) -> list[str]:
    """What a provider runs as its MCP server. It finds the token in its environment."""
    source = Path(__file__).with_name("inner_relay.py").read_text()
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", source, str(port)]


def endpoint(url: str) -> tuple[str, int]:
    parts = urlsplit(url if "//" in url else f"https://{url}")
    return parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)


@dataclass(frozen=True)
class _ModelGuard(Guard):
    endpoints: Sequence[tuple[str, int]] = ()
    """Where the person's own configuration says that the model is. One may be private, on that port alone."""

    async def admit(self, host: str, port: int) -> list[str]:
        if (host, port) in self.endpoints:
            return await Guard((), [host], self.own_ports).admit(host, port)
        try:
            return await super().admit(host, port)
        except Refused:
            message = f"{host}:{port} is not this agent's model. Use Deskhand's tools for the network."
            raise Refused("host_not_allowed", message, host=host) from None


class AgentProxy:
    def __init__(
        self, services: Services, token: str, urls: Sequence[str] | None, refused: Callable[[Refused], None]
    ) -> None:
        """With no `urls` it leads to Deskhand alone, for a provider that has the network anyway."""
        self._services, self._token = services, token
        self._connecting = asyncio.Lock()
        self._proxy = None if urls is None else Proxy(lambda: self._guard(urls), refused)

    def _guard(self, urls: Sequence[str]) -> Guard:
        hosts = self._services.settings.or_defaults().of(AgentSettings).hosts
        return _ModelGuard(hosts, (), self._services.own_ports, endpoints=list(map(endpoint, urls)))

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, TimeoutError):
            head = await in_time(reader.readuntil(b"\r\n\r\n"), CONNECT_SECONDS)
            if hmac.compare_digest(head, f"DESKHAND {self._token}\r\n\r\n".encode()):
                await self._relay(reader, writer)
            elif self._proxy:
                await self._proxy.answer(head, reader, writer)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The hello is written here, so whatever the agent sends, it is that agent."""
        async with self._connecting:  # One at a time, so the socket's backlog never fills and this never blocks.
            server = await asyncio.open_unix_connection(sock=daemon_connect.connect(str(self._services.state.folder)))
        server[1].write(json.dumps({"relay": "agent", "token": self._token}).encode() + b"\n")
        await splice((reader, writer), server)
