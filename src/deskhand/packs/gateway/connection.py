"""One server while it runs. Whatever goes wrong with it ends this connection and nothing else."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

import mcp_types as types
from mcp.client.client import Client
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from deskhand import __version__
from deskhand.base.errors import ToolError
from deskhand.base.settings import MIB
from deskhand.base.text import json_size, shorten
from deskhand.packs.gateway.failure import Failed
from deskhand.packs.gateway.local import LocalServer
from deskhand.packs.gateway.records import Definition
from deskhand.packs.gateway.remote import Login

T = TypeVar("T")
Transport = Callable[[], AbstractAsyncContextManager[Any]]
TOOL_LIMIT, LIST_BYTES = 2000, 8 * MIB


def _in_words(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    said = error.message if isinstance(error, ToolError) else str(error) or type(error).__name__
    return shorten(" ".join(said.split()), 700).rstrip(".") + "."


class Connection:
    def __init__(self, silence_seconds: Callable[[], float]) -> None:
        self._silence_seconds, loop = silence_seconds, asyncio.get_running_loop()
        self.local: LocalServer | None = None
        self.login: Login | None = None
        self.ended: asyncio.Future[str] = loop.create_future()
        self.turn = asyncio.Lock()
        """A local server takes one call at a time, so that it is known whose a write is."""
        self.users, self.used_at = 0, time.monotonic()
        self.must_list = True
        self._client: asyncio.Future[Client] = loop.create_future()
        self._heard_at = 0.0

    def end(self, why: str) -> None:
        if not self.ended.done():
            self.ended.set_result(why)

    async def hold(self, transport: Transport) -> None:
        """Until it has ended, and all of it has gone. The SDK's client must be closed by the task that opened it."""
        holding = asyncio.create_task(self._connected(transport))
        try:
            await asyncio.shield(self.ended)
        finally:
            self.end("Deskhand is stopping.")
            if not self._client.done() or not (await asyncio.wait([holding], timeout=10))[0]:
                holding.cancel()
            await asyncio.wait([holding])

    async def _connected(self, transport: Transport) -> None:
        async def notified(message: Any) -> None:
            self.must_list |= isinstance(message, types.ToolListChangedNotification)

        about = types.Implementation(name="deskhand", version=__version__)
        options: dict[str, Any] = {"client_info": about, "message_handler": notified, "cache": None}
        # Some servers die of a request that they do not know, so the new opening waits for the old to be refused.
        for mode in ("legacy", "auto"):
            try:
                async with Client(transport(), mode=mode, validate_tool_results=False, **options) as client:
                    self._client.set_result(client)
                    await asyncio.shield(self.ended)
                    return
            except Exception as error:
                is_refusal = isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED
                if mode == "auto" or self._client.done() or not is_refusal:
                    self.end(_in_words(error))
                    return

    async def _answered(self, work: Awaitable[T]) -> T:
        """Raises Failed if the server ends first, or falls silent."""
        waiting, began = asyncio.ensure_future(work), time.monotonic()
        try:
            while not (waiting.done() or self.ended.done()):
                left = max(began, self._heard_at) + (seconds := self._silence_seconds()) - time.monotonic()
                if left <= 0:
                    self.end(f"It gave no answer for {seconds:g} s (gateway.silence_seconds), and was stopped.")
                either: list[asyncio.Future[Any]] = [waiting, self.ended]
                await asyncio.wait(either, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            if not waiting.done():
                raise Failed(self.ended.result())
            return waiting.result()
        except MCPError as error:
            if error.code != types.CONNECTION_CLOSED and not (self.login and self.login.was_refused):
                raise
            self.end(_in_words(error))
            raise Failed(self.ended.result()) from None
        except (ValueError, RuntimeError) as error:
            self.end(f"Its answer is not valid MCP: {_in_words(error)}")
            raise Failed(self.ended.result()) from None
        finally:
            waiting.cancel()
            waiting.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def tools(self) -> dict[str, Definition]:
        client, cursor, size = await self._answered(asyncio.shield(self._client)), None, 0
        found: dict[str, Definition] = {}
        self.must_list = False
        with contextlib.ExitStack() as unfinished:
            unfinished.callback(setattr, self, "must_list", True)
            for _ in range(TOOL_LIMIT):
                try:
                    page = await self._answered(client.list_tools(cursor=cursor))
                except MCPError as error:
                    raise Failed(f"It would not list its tools: {_in_words(error)}") from None
                for tool in page.tools:
                    kept = {"name", "description", "input_schema", "annotations"}
                    found[tool.name] = tool.model_dump(mode="json", by_alias=True, exclude_none=True, include=kept)
                    size += json_size(found[tool.name])
                if len(found) > TOOL_LIMIT or size > LIST_BYTES:
                    break
                if not (cursor := page.next_cursor):
                    unfinished.pop_all()
                    return found
        raise Failed(f"Its list of tools is over {TOOL_LIMIT:,} tools or pages, or {LIST_BYTES // MIB} MiB.")

    async def call(
        self, tool: str, arguments: dict[str, Any], report: Callable[[float, float | None, str], Awaitable[None]] | None
    ) -> types.CallToolResult:
        async def progressed(progress: float, total: float | None, message: str | None) -> None:
            self._heard_at = time.monotonic()
            if report:
                await report(progress, total, shorten(message or "", 500))

        if self.local and self._client.result().protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await self._answered(self.local.call(tool, arguments, progressed))
        return await self._answered(self._client.result().call_tool(tool, arguments, progress_callback=progressed))
