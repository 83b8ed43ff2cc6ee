"""The servers: which there are, which are running, and which of their tools the person has seen."""

import asyncio
import contextlib
import difflib
import json
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Any

from deskhand.base.errors import NotFound, Refused, ToolError, Unavailable
from deskhand.base.settings import Profile, Settings
from deskhand.base.tasks import Tasks
from deskhand.base.text import shorten, visible
from deskhand.base.times import DAY
from deskhand.gate.limits import Limits, narrowest
from deskhand.gate.services import Services
from deskhand.gate.tool import ToolSet
from deskhand.journal.records import DESKHAND
from deskhand.packs.gateway import installer, manifest, packages
from deskhand.packs.gateway.failure import Failed
from deskhand.packs.gateway.records import Definition, Private, Records, Server
from deskhand.packs.gateway.settings import GatewaySettings
from deskhand.person.inbox import Item, Kind
from deskhand.processes import environment

if TYPE_CHECKING:
    from deskhand.packs.gateway.connection import Connection

TOPIC = "gateway"
LOOK_SECONDS, QUESTION_CHARACTERS = 1, 6000
Key = tuple[Any, ...]
"""A server's name and the limits that its sandbox was made under. Clients with other limits get another process."""
_SECRET_NAME = re.compile(r"token|secret|passw|key|auth|cookie|credential", re.IGNORECASE)


class Gateway:
    def __init__(self, services: Services, tools_of: Callable[[Server], ToolSet]) -> None:
        self._services, self._tools_of = services, tools_of
        self.records = Records(services.database, services.keys)
        self.servers = self.records.all()
        self.faults: dict[str, str] = {}
        """Why each server last failed, until it next works."""
        self.connections: dict[Key, Connection] = {}
        self._private: dict[str, Private] = {}
        self._sets = {name: tools_of(server) for name, server in self.servers.items()}
        self._tasks, self._changing = Tasks(), asyncio.Lock()
        self._installing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._path: asyncio.Task[str] | None = None
        self._offer()

    @property
    def settings(self) -> GatewaySettings:
        return self._services.settings.last_good().of(GatewaySettings)

    def _offer(self) -> None:
        self._services.catalog.offer(manifest.name, list(self._sets.values()))
        self._services.events.publish(TOPIC)

    def named(self, name: str) -> Server:
        if name not in self.servers:
            raise NotFound(
                "server_not_found", f"There is no server {shorten(name, 60)!r}. See `deskhand gateway list`."
            )
        return self.servers[name]

    async def save(self, server: Server) -> None:
        self.servers[server.name], self._sets[server.name] = server, self._tools_of(server)
        self._offer()
        async with self._changing:
            if current := self.servers.get(server.name):
                await asyncio.to_thread(self.records.save, current)

    async def remove(self, name: str) -> None:
        for table in (self.servers, self._sets, self._private, self.faults):
            table.pop(name, None)
        self.stop(name, "The person removed it.")
        self._offer()
        async with self._changing:
            await asyncio.to_thread(self.records.remove, name)
        await asyncio.to_thread(shutil.rmtree, installer.folder(self._services.path_policy(), name), ignore_errors=True)

    async def private(self, name: str) -> Private:
        if name not in self._private:
            if (private := await asyncio.to_thread(self.records.private, name)) is None:
                raise Unavailable(
                    "keychain_locked", f"The keys of {name} cannot be read. The person must unlock the keychain."
                )
            self._know(name, private)
        return self._private[name]

    async def save_private(self, name: str, private: Private) -> None:
        self._know(name, private)
        await asyncio.to_thread(self.records.save_private, name, private)

    def _know(self, name: str, private: Private) -> None:
        self._private[name] = private
        for value in secrets_of(private):
            self._services.secrets.know(value, f"a key of the server {name}")

    def stop(self, name: str, why: str) -> None:
        for key, connection in self.connections.items():
            if key[0] == name:
                connection.end(why)

    @contextlib.asynccontextmanager
    async def connected(self, server: Server, settings: Settings) -> AsyncIterator["Connection"]:
        """It is started if it is not running. Under `trusted` too, a local one has only the workspaces."""
        settings = Limits(Profile.STANDARD).narrow(settings) if settings.profile is Profile.TRUSTED else settings
        key = (server.name,) if server.is_remote else (server.name, *_limits(settings))
        if (connection := self.connections.get(key)) is None or connection.ended.done():
            connection = await self._start(key, server, settings)
        connection.users += 1
        try:
            yield connection
        finally:
            connection.users, connection.used_at = connection.users - 1, time.monotonic()

    async def _start(self, key: Key, server: Server, settings: Settings) -> "Connection":
        kind = await asyncio.to_thread(_connection_class)
        from deskhand.packs.gateway import local, remote

        private = await self.private(server.name)
        path, command = ("", []) if server.is_remote else await self._command(server, private, settings)
        if (connection := self.connections.get(key)) and not connection.ended.done():  # Another call was quicker.
            return connection
        self.connections[key] = connection = kind(lambda: self.settings.silence_seconds)
        if server.is_remote:
            connection.login = login = remote.Login(private, lambda: self.save_private(server.name, private))
            self._tasks.start(self._hold(key, connection, lambda: remote.connected(private, login)))
        else:
            connection.local = process = local.LocalServer(self._services, server, settings, connection.end)
            self._tasks.start(self._hold(key, connection, lambda: process.running(command, private.variables, path)))
        return connection

    async def _command(self, server: Server, private: Private, settings: Settings) -> tuple[str, list[str]]:
        self._path = self._path or self._tasks.start(environment.login_path(self._services.fork_server))
        path, command = await asyncio.shield(self._path), private.command
        if not (packages.is_fetched(command) and server.access.sandboxed):
            return path, command
        async with self._installing[server.name]:
            server = self.servers.get(server.name, server)
            if not (server.installed and os.path.exists(server.installed[0])):
                server.installed = [
                    await installer.Installer(self._services, server, private, settings, path).install()
                ]
                if self.servers.get(server.name) is server:
                    await self.save(server)
        return path, [*server.installed, *packages.arguments(command)]

    async def _hold(self, key: Key, connection: "Connection", transport: Any) -> None:
        services, first = self._services, self._services.settings.last_good()
        holding = self._tasks.start(connection.hold(transport))
        services.events.publish(TOPIC)
        while not (await asyncio.wait([holding], timeout=min(LOOK_SECONDS, self.settings.idle_seconds)))[0]:
            if not connection.users and time.monotonic() - connection.used_at > self.settings.idle_seconds:
                connection.end("It was idle.")
            elif connection.local and _is_narrower(services.settings.last_good(), first):
                connection.end("The person closed files that it had open.")
        if self.connections.get(key) is connection:
            del self.connections[key]
        services.events.publish(TOPIC)

    def failure(self, server: Server, connection: "Connection", why: str) -> ToolError:
        if connection.login and connection.login.was_refused:
            why = f"It wants a login or another key. The person can run `deskhand gateway login {server.name}`."
            error: ToolError = Refused("login_required", f"The server {server.name} refused. {why}")
        else:
            if connection.local and (said := " ".join(connection.local.complaints.decode(errors="replace").split())):
                why += f" It last wrote: {said[-600:]}"
            error = Unavailable(
                "server_failed", f"The server {server.name} failed. {self.masked(server, visible(why))}"
            )
        self.faults[server.name] = error.message
        self._services.events.publish(TOPIC)
        return error

    def masked(self, server: Server, text: str) -> str:
        for value in secrets_of(self._private.get(server.name) or Private()):
            text = text.replace(value, "[secret]")
        return text

    async def list_tools(self, server: Server, settings: Settings) -> dict[str, Definition]:
        """Start a server just to hear its tools."""
        async with self.connected(server, settings) as connection:
            try:
                tools = await connection.tools()
            except Failed as failed:
                raise self.failure(server, connection, str(failed)) from None
            finally:
                if connection.users == 1:
                    connection.end("It was idle.")
        self.faults.pop(server.name, None)
        return tools

    async def compare(self, name: str, listed: dict[str, Definition]) -> None:
        """Hold each tool that is new, or not as the person has seen it."""
        server = self.named(name)
        tools = {tool: definition for tool, definition in server.tools.items() if tool in listed}
        changed = {tool: definition for tool, definition in listed.items() if definition != tools.get(tool)}
        if (tools, changed) != (server.tools, server.changed):
            await self.save(server := server.model_copy(update={"tools": tools, "changed": changed}))
            if changed:
                self._services.activity.security("tools_changed", DESKHAND, "", f"{name}: {', '.join(changed)[:500]}")
                self._ask_to_accept(server)

    def _ask_to_accept(self, server: Server) -> None:
        name, seen, text = server.name, self.fingerprint(server), "\n".join(difference(server).values())

        async def accept() -> None:
            await self.accept(name, seen)

        if len(text) <= QUESTION_CHARACTERS:  # A longer one is read on the gateway's page.
            summary, reason = (
                f"Accept what changed in the tools of {name}:\n{text}",
                "Agents read a tool's description as advice.",
            )
            item = Item(
                f"gateway {seen}",
                Kind.REQUEST,
                summary,
                DESKHAND,
                "",
                name,
                reason,
                ("Accept", "Keep held"),
                DAY,
                accept,
            )
            item.has_lapsed = lambda: name not in self.servers or self.fingerprint(self.servers[name]) != seen
            with contextlib.suppress(ToolError):
                self._services.inbox.post(item)

    def fingerprint(self, server: Server) -> str:
        return self._services.state.keyed_hash(server.name, server.changed)[:16]

    async def accept(self, name: str, seen: str) -> None:
        if self.fingerprint(server := self.named(name)) != seen:
            raise Refused("tools_changed", f"The tools of {name} have changed again. Look at them once more.")
        await self.save(server.model_copy(update={"tools": server.tools | server.changed, "changed": {}}))

    async def close(self) -> None:
        for connection in self.connections.values():
            connection.end("Deskhand is stopping.")
        await self._tasks.wait()


def _connection_class() -> type["Connection"]:
    """Importing the SDK's client takes a while, so it waits for the first server to start."""
    from deskhand.packs.gateway.connection import Connection

    return Connection


def _limits(settings: Settings) -> tuple[Any, ...]:
    return settings.profile, tuple(settings.workspaces), tuple(settings.hidden), tuple(settings.shell.readable)


def _is_narrower(now: Settings, before: Settings) -> bool:
    closed = {*before.workspaces} - {*now.workspaces} or {*before.shell.readable} - {*now.shell.readable}
    return bool(closed or {*now.hidden} - {*before.hidden}) or narrowest(now.profile, before.profile) != before.profile


def secrets_of(private: Private) -> list[str]:
    named = (private.variables | private.headers | private.login).items()
    values = (
        value for name, value in named if isinstance(value, str) and _SECRET_NAME.search(name) and name != "token_url"
    )
    return [value for value in (value.rpartition(" ")[2] for value in values) if len(value) >= 8]


def difference(server: Server) -> dict[str, str]:
    """For each held tool, what has changed in it."""

    def lines(definition: Definition | None) -> list[str]:
        return json.dumps(definition, indent=1, ensure_ascii=False, sort_keys=True).split("\n") if definition else []

    return {
        name: visible(
            "\n".join(difflib.unified_diff(lines(server.tools.get(name)), lines(new), name, name, lineterm=""))
        )
        for name, new in server.changed.items()
    }
