"""The socket that `deskhand mcp` connects to: one hello line, then MCP's lines both ways."""

import asyncio
import contextlib
import functools
import json
import logging
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, cast

from mcp.server.runner import serve_dual_era_loop
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from deskhand.base.errors import Refused
from deskhand.base.tasks import Tasks
from deskhand.base.text import visible
from deskhand.gate.services import Services
from deskhand.gate.tokens import STDIO, Caller, Client
from deskhand.packs.messenger.access import DEFAULT, Switched
from deskhand.relay import failure
from deskhand.server.mcp.server import McpServer
from deskhand.server.mcp.shortcut import Shortcut

log = logging.getLogger(__name__)
LABEL_BYTES = 128
CAUSES = (("recursion", "is nested too deeply"), ("hex escape", "holds half of an emoji or the like"))


class Hello(BaseModel):
    """Other fields are ignored: a relay keeps running across an update, and may be older or newer than the daemon."""

    relay: str
    token: str | None = None
    label: str | None = None
    flags: list[str] = []
    messenger_profile: str | None = None

    def applied_to(self, client: Client) -> Client:
        """The flags are the person's word only for a client that they set up, and not for a delegated agent."""
        if not (self.flags or self.messenger_profile) or ":" in client.name:
            return client
        chosen: dict[str, Any] = {
            "messenger_profile": self.messenger_profile or DEFAULT,
            "flags": frozenset(self.flags),
        }
        return replace(client, limits=Switched(**vars(client.limits) | chosen))


class _Lines:
    """A connection in the shape of the files that the SDK's stdio transport takes, less what the shortcut serves."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, shortcut: Shortcut) -> None:
        self._reader, self._writer, self._shortcut = reader, writer, shortcut

    async def __aiter__(self) -> AsyncIterator[str]:
        with contextlib.suppress(ConnectionError):
            async for line in self._reader:
                if not self._is_served(line):
                    yield line.decode(errors="replace")

    def _is_served(self, line: bytes) -> bool:
        try:
            message = from_json(line)
        except ValueError as error:
            if refusal := _unreadable(line, error):
                _send(self._writer, refusal)
            return refusal is not None
        return self._shortcut.takes(message)

    async def write(self, text: str) -> None:
        _send(self._writer, text.encode())

    async def flush(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._writer.drain()


def _unreadable(line: bytes, error: ValueError) -> bytes | None:
    """For a request that the relay could read. The SDK would answer with no cause, and to no id."""
    with contextlib.suppress(ValueError, RecursionError):
        match request := json.loads(line):
            case {"id": str() | int(), "method": str()}:
                cause = next((cause for word, cause in CAUSES if word in str(error)), "cannot be read")
                text = f"The request {cause} ({error})."
                return failure(request, text, "invalid_arguments", "not_executed", "fix_arguments")
    return None


def _send(writer: asyncio.StreamWriter, line: bytes) -> None:
    if not writer.is_closing():
        writer.write(line)


class Relays:
    def __init__(self, services: Services, server: McpServer) -> None:
        self._services, self._server, self._tasks = services, server, Tasks()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tasks.start(self._serve(reader, writer))

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                hello = Hello.model_validate_json(await reader.readline())
            except (ValidationError, ValueError, ConnectionError):
                return
            label = hello.label
            if label and (len(label.encode()) > LABEL_BYTES or visible(label) != label or not label.isprintable()):
                log.warning("A client's label was dropped: it is too long, or holds control characters")
                label = None
            callers: set[Caller] = set()

            def identify() -> Caller:
                client = self._services.tokens.identify(hello.token) if hello.token else Client(STDIO)
                if client is None:
                    raise Refused(
                        "unauthorized", "This client's token was revoked. The person can run `deskhand connect` for it."
                    )
                callers.add(caller := Caller(hello.applied_to(client), ("relay", hello.relay, *hello.flags), label))
                return caller

            shortcut = Shortcut(self._server.gate, identify, functools.partial(_send, writer))
            lines = cast("Any", _Lines(reader, writer, shortcut))
            try:
                async with stdio_server(lines, lines) as (incoming, outgoing):
                    await serve_dual_era_loop(self._server, incoming, outgoing, lifespan_state=shortcut)
            finally:
                shortcut.close()
                for caller in callers:
                    self._services.sessions.disconnect(caller)
