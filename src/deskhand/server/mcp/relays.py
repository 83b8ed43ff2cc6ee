"""The socket that `deskhand mcp` connects to: one hello line, then MCP's lines both ways.

A hello that names a pack hands the connection to that pack instead.
"""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, cast

from mcp.server.runner import serve_dual_era_loop
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from deskhand.base.errors import Refused
from deskhand.base.settings import Profile
from deskhand.base.tasks import Tasks, in_time
from deskhand.base.text import visible
from deskhand.gate.limits import narrowest
from deskhand.gate.loader import Packs
from deskhand.gate.services import Services
from deskhand.gate.tokens import STDIO, Caller, Client
from deskhand.relay import MESSAGE_LIMIT, failure
from deskhand.server.mcp.server import McpServer

log = logging.getLogger(__name__)
LABEL_BYTES = 128
WINDOW, PAST_WINDOW_SECONDS = 32, 0.05
CAUSES = (("recursion", "is nested too deeply"), ("hex escape", "holds half of an emoji or the like"))


class Hello(BaseModel):
    """Other fields are options for the packs. A relay outlives an update, and may be older than the daemon."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str | tuple[str, ...] | None]

    relay: str
    sandboxed: bool = False
    """Added on the way out of `deskhand run --sandbox`, which the tools must not be a way round."""
    token: str | None = None
    label: str | None = None

    def applied_to(self, client: Client) -> Client:
        """Options are the person's word only for a client that they set up, and not for a delegated agent."""
        if self.sandboxed:
            profile = narrowest(client.limits.profile, Profile.STANDARD)
            client = replace(client, limits=replace(client.limits, profile=profile))
        options = tuple((name, value) for name, value in sorted((self.model_extra or {}).items()) if value)
        if not options or ":" in client.name:
            return client
        return replace(client, limits=replace(client.limits, options=options))


class _Lines:
    """A connection in the shape of the files that the SDK's stdio transport takes.

    It reads no further while answers go unread, so a client that only sends cannot fill the daemon's memory.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._unanswered, self._answered = 0, asyncio.Event()

    async def __aiter__(self) -> AsyncIterator[str]:
        with contextlib.suppress(ConnectionError):
            while line := await _read_line(self._reader):
                await self._wait_for_room()
                if refusal := _refusal(line):
                    _send(self._writer, refusal)
                else:
                    self._unanswered += 1
                    yield line.decode(errors="replace")

    async def _wait_for_room(self) -> None:
        """Some lines get no answer, and some calls take minutes. So past the window, reading only slows down."""
        if self._unanswered >= WINDOW:
            self._answered.clear()
            try:
                await in_time(self._answered.wait(), PAST_WINDOW_SECONDS)
            except TimeoutError:
                self._unanswered -= 1
        await self._writer.drain()

    async def write(self, text: str) -> None:
        _send(self._writer, text.encode())
        self._unanswered = max(self._unanswered - 1, 0)
        self._answered.set()

    async def flush(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._writer.drain()


async def _read_line(reader: asyncio.StreamReader) -> bytes:
    """In pieces, since a reader reads ahead by twice its limit for a line. Empty at the end, or for one too long."""
    line = bytearray()
    while len(line) <= MESSAGE_LIMIT:
        try:
            return bytes(line + await reader.readuntil())
        except asyncio.LimitOverrunError as overrun:
            line += await reader.readexactly(overrun.consumed)
        except asyncio.IncompleteReadError as end:
            return bytes(line + end.partial)
    return b""


def _refusal(line: bytes) -> bytes | None:
    try:
        from_json(line)
    except ValueError as error:
        return _unreadable(line, error)
    return None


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
                name = dict(json.loads(line := await _read_line(reader))).get("pack")
                hello = None if name else Hello.model_validate_json(line)
            except (ValueError, TypeError, RecursionError, ConnectionError):
                return
            if hello is None:
                for pack in await self._services.get(Packs).where(lambda manifest: manifest.name == name):
                    if pack.name == name and pack.converse:
                        await pack.converse(self._services, line, reader, writer)
                return
            label = hello.label
            if label and (len(label.encode()) > LABEL_BYTES or visible(label) != label or not label.isprintable()):
                log.warning("A client's label was dropped: it is too long, or holds control characters")
                label = None
            callers: set[Caller] = set()

            def identify() -> Caller:
                tokens = self._services.tokens
                client = tokens.identify(hello.token) if hello.token else tokens.unnamed(STDIO)
                if client is None:
                    raise Refused(
                        "unauthorized", "This client's token was revoked. The person can run `deskhand connect` for it."
                    )
                callers.add(caller := Caller(hello.applied_to(client), ("relay", hello.relay), label))
                return caller

            lines = cast("Any", _Lines(reader, writer))
            try:
                async with stdio_server(lines, lines) as (incoming, outgoing):
                    await serve_dual_era_loop(self._server, incoming, outgoing, lifespan_state=identify)
            finally:
                for caller in callers:
                    self._services.sessions.disconnect(caller)
