"""A server on this computer: its process in the sandbox, with its writes recorded, and MCP's lines to and from it."""

import asyncio
import contextlib
import itertools
import os
import secrets
import shutil
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from typing import Any

import anyio
import mcp_types as types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage
from pydantic_core import from_json

from deskhand.base.errors import Refused, Unavailable
from deskhand.base.paths import outermost, within
from deskhand.base.settings import MIB, Profile, Settings
from deskhand.base.state import new_id
from deskhand.base.streams import Connection
from deskhand.base.tasks import Tasks
from deskhand.gate.services import Services
from deskhand.host.sandbox import Confinement
from deskhand.journal.records import Author
from deskhand.outbound.guard import LOOPBACK, Guard
from deskhand.outbound.proxy import Proxy
from deskhand.packs.gateway.packages import PROJECT_OPTIONS
from deskhand.packs.gateway.records import Server
from deskhand.processes import environment
from deskhand.processes.tree import Launch
from deskhand.relay import MESSAGE_LIMIT, encode
from deskhand.sandbox import installations, network
from deskhand.sandbox.series import Series
from deskhand.sandbox.spec import RunSpec

Progressed = Callable[[float, float | None, str | None], Awaitable[None]]
COMPLAINT_BYTES, JUNK_LINES, JUNK_BYTES = 1500, 1000, MIB


class LocalServer:
    def __init__(self, services: Services, server: Server, settings: Settings, failed: Callable[[str], None]) -> None:
        self._services, self._server, self._settings, self._failed = services, server, settings, failed
        self.series: Series | None = None
        self.complaints = b""
        """The end of what it has written to stderr."""
        self.refused: dict[str, None] = {}
        """The hosts that it was kept from."""
        self._numbers = itertools.count()
        self._calls: dict[str, tuple[asyncio.Future[dict[str, Any]], Progressed]] = {}

    def _spec(self, argv: list[str], path: str) -> RunSpec:
        server, access, settings = self._server, self._server.access, self._settings
        extra = [real for folder in access.write if os.path.isdir(real := os.path.realpath(os.path.expanduser(folder)))]
        shell = settings.shell.model_copy(update={"readable": [*settings.shell.readable, *access.read]})
        given = {"workspaces": [*settings.workspaces, *extra], "shell": shell}
        policy = self._services.path_policy(settings.model_copy(update=given))
        readable = installations.needed_by(argv, policy.home) | set(filter(None, [server.cwd]))
        readable |= {word for option, word in itertools.pairwise(argv) if option in PROJECT_OPTIONS}
        author = Author(server.name, f"gateway:{server.name}", "", f"the server {server.name}")

        def adapt(usual: Confinement) -> Confinement:
            places = (place for place in readable if place.startswith("/") and not within(policy.home, place))
            return installations.opened(usual, policy, places, ())

        cwd = server.cwd or next(iter(policy.workspaces), "/")
        tracked = () if settings.profile is Profile.READ_ONLY else tuple(outermost(policy.workspaces))
        spec = RunSpec(replace(author, session=new_id("s")), policy, cwd, access.sandboxed, tracked, path, adapt=adapt)
        # It gets no folder that undo does not cover.
        covered = tuple(root for root in tracked if root not in self._services.runner.uncovered(spec))
        return replace(spec, writable=covered, background=True, continuous=True)

    @contextlib.asynccontextmanager
    async def running(self, command: list[str], variables: dict[str, str], path: str) -> AsyncIterator[Any]:
        """Gives the two streams that the SDK's client takes."""
        services, access, key = self._services, self._server.access, new_id("server")
        if (program := shutil.which(command[0], path=path)) is None:
            raise Unavailable("server_failed", f"There is no program {command[0]}.")
        spec = await asyncio.to_thread(self._spec, argv := [program, *command[1:]], path)
        async with contextlib.AsyncExitStack() as stack:
            if spec.confined:
                await services.runner.require_sandbox(spec.policy)
            run = await services.runner.run(spec)
            services.runner.series[key] = self.series = Series(run, services.journal)
            stack.push_async_callback(self.series.close)
            stack.callback(services.runner.series.pop, key)
            run.must_stop = self._failed
            given, rules, forwards = environment.inherited() | {"PATH": path}, run.rules, None
            if rules:
                guard = Guard(access.hosts, access.private_hosts, services.own_ports)
                proxy = Proxy(lambda: guard, self._note_refusal, password := secrets.token_hex(12))
                stack.push_async_callback((forwards := run.forwards(proxy.serve)).close)
                rules, given = replace(rules, proxy_port=forwards.proxy_port), environment.confined(given)
                direct = () if access.private_hosts else LOOPBACK
                given |= network.proxy_variables(forwards.proxy_port or 0, password, direct)
            pairs = [socket.socketpair() for _ in range(3)]
            pipes = [await asyncio.open_unix_connection(sock=ours, limit=MESSAGE_LIMIT) for ours, _ in pairs]
            for _, writer in pipes:
                stack.callback(writer.close)
            with pairs[0][1] as stdin, pairs[1][1] as stdout, pairs[2][1] as stderr:
                launch, streams = (
                    Launch(argv, given | variables, spec.cwd),
                    [end.fileno() for end in (stdin, stdout, stderr)],
                )
                tree = await run.start(
                    launch, streams, rules=rules, forwards=forwards, owner=key, client=spec.author.client
                )
            stack.push_async_callback((tasks := Tasks()).cancel)
            stack.push_async_callback(asyncio.wait, [tree.gone])
            stack.callback(tree.end)
            complaining = tasks.start(self._keep_complaints(pipes[2]))

            async def await_its_end() -> None:
                await tree.exited.wait()
                await asyncio.wait([complaining, hearing], timeout=0.5)
                self._failed(f"It ended with code {tree.exit_code}.")

            heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
            outgoing, to_say = anyio.create_memory_object_stream[SessionMessage](0)
            for stream in (heard, incoming, outgoing, to_say):
                stack.enter_context(stream)
            self._writer = pipes[0][1]
            hearing = tasks.start(self._hear(pipes[1][0], heard))
            tasks.start(_say(to_say, pipes[0][1]))
            tasks.start(await_its_end())
            yield incoming, outgoing

    async def call(self, tool: str, arguments: dict[str, Any], progressed: Progressed) -> types.CallToolResult:
        """For the protocols that begin with a handshake. Through the SDK, this would be most of what a call costs."""
        key, answer = f"call-{next(self._numbers)}", asyncio.get_running_loop().create_future()
        self._calls[key] = answer, progressed
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": key}}
        try:
            self._send(id=key, method="tools/call", params=params)
            said = await answer
        except asyncio.CancelledError:
            self._send(method="notifications/cancelled", params={"requestId": key})
            raise
        finally:
            del self._calls[key]
        if "error" in said:
            raise MCPError.from_error_data(types.ErrorData.model_validate(said["error"]))
        return types.CallToolResult.model_validate(said.get("result"), by_name=False)

    def _send(self, **message: Any) -> None:
        if not self._writer.is_closing():
            self._writer.write(encode(message))

    async def _take(self, message: Any) -> bool:
        """Gives whether it was about one of those calls."""
        match message:
            case {"method": "notifications/progress", "params": {"progressToken": str(key)} as params}:
                if key in self._calls:
                    told = types.ProgressNotificationParams.model_validate(params)
                    await self._calls[key][1](told.progress, told.total, told.message)
                    await asyncio.sleep(0)
                    return True
            case {"id": str(key)} if "method" not in message and key in self._calls:
                if not (answer := self._calls[key][0]).done():
                    answer.set_result(message)
                return True
        return False

    def _note_refusal(self, refusal: Refused) -> None:
        if refusal.suggestion and len(self.refused) < 5:
            self.refused[str(refusal.suggestion.value)] = None

    async def _keep_complaints(self, pipe: Connection) -> None:
        with contextlib.suppress(OSError):
            while data := await pipe[0].read(1 << 16):
                self.complaints = (self.complaints + data)[-COMPLAINT_BYTES:]
                await asyncio.sleep(0)

    async def _hear(self, reader: asyncio.StreamReader, heard: MemoryObjectSendStream[Any]) -> None:
        """Many servers print a stray line or two. One that prints little else has failed."""
        lines = size = 0
        with contextlib.suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
            while lines < JUNK_LINES and size < JUNK_BYTES:
                try:
                    if not (line := await reader.readline()):
                        return
                except ValueError:
                    self._failed(f"It sent a message of over {MESSAGE_LIMIT >> 20} MiB.")
                    return
                try:
                    if not await self._take(sent := from_json(line)):
                        await heard.send(
                            SessionMessage(types.jsonrpc_message_adapter.validate_python(sent, by_name=False))
                        )
                except ValueError:
                    lines, size = lines + 1, size + len(line)
                else:
                    lines = size = 0
            self._failed("It writes what is not MCP.")


async def _say(to_say: MemoryObjectReceiveStream[SessionMessage], writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError, RuntimeError, anyio.ClosedResourceError):
        async for each in to_say:
            writer.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await writer.drain()
