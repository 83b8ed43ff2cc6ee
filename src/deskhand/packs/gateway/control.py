"""The person's side of the gateway: adding servers, and saying what each may do."""

import shlex
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from deskhand.base.errors import Conflict, Invalid, NotFound
from deskhand.gate.arguments import Arguments
from deskhand.gate.effect import Effect
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.outbound.guard import is_loopback
from deskhand.packs.gateway.pack import pack
from deskhand.packs.gateway.records import Access, Name, Private, Server
from deskhand.packs.gateway.service import Gateway, difference
from deskhand.packs.gateway.tools import effect_of, full_name


def _view(gateway: Gateway, server: Server) -> dict[str, Any]:
    changes = difference(server)
    tools = [
        {
            "name": full_name(server.name, name),
            "description": definition.get("description", ""),
            "says_it_only_reads": bool(definition.get("annotations", {}).get("readOnlyHint")),
            "changes_files": bool(effect_of(server, definition) & Effect.CHANGE_FILES),
            "asks": server.reaches_outside and name not in server.allowed,
            "change": changes.get(name),
        }
        for name, definition in (server.changed | server.tools).items()
    ]
    is_running = any(key[0] == server.name and not one.ended.done() for key, one in gateway.connections.items())
    return server.model_dump(include={"name", "shown", "is_remote", "access", "imported_from"}) | {
        "reaches_outside": server.reaches_outside,
        "running": is_running,
        "fault": gateway.faults.get(server.name),
        "tools": tools,
        "seen": gateway.fingerprint(server) if changes else None,
    }


def _noted(services: Services, server: Server, what: str) -> Any:
    services.activity.security("gateway_changed", PERSON, "", f"{server.name}: {what}")
    return _view(services.get(Gateway), server)


@pack.routes.on("GET", "/gateway")
async def servers(services: Services) -> Any:
    gateway = services.get(Gateway)
    return [_view(gateway, server) for _, server in sorted(gateway.servers.items())]


class Named(Arguments):
    name: str


class New(Arguments):
    name: Name
    command: list[str] = Field(default_factory=list)
    url: str = ""
    cwd: str | None = None
    variables: dict[str, str] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    login: dict[str, Any] = Field(default_factory=dict)
    access: Access = Access()
    client: str | None = None
    """The client that it is imported from, which had it as `entry` under `entry_name`."""
    entry_name: str = ""
    entry: dict[str, Any] = Field(default_factory=dict)
    entry_source: str = ""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either a command, after --, or --url")
        if self.url and (self.variables or self.access != Access()):
            raise ValueError("Variables, hosts and folders are for a server that runs on this computer")
        if self.command and (self.headers or self.login):
            raise ValueError("Headers are for a server with an address")
        parts = urlsplit(self.url)
        if self.url and not (
            parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname)))
        ):
            raise ValueError("Give an https:// address. Only a server on this computer may have an http:// one")
        return self


@pack.routes.on("POST", "/gateway")
async def add(services: Services, args: New) -> Any:
    gateway, name = services.get(Gateway), args.name
    private = Private(**args.model_dump(include={"command", "url", "variables", "headers", "login"}))
    if args.url and is_loopback((parts := urlsplit(args.url)).hostname or "") and parts.port in services.own_ports:
        raise Invalid("own_port", "That address is Deskhand's own.")
    if name in gateway.servers:
        known, server = await gateway.private(name), gateway.servers[name]
        if not args.client or any(
            getattr(known, part) != getattr(private, part) for part in ("command", "url", "variables", "headers")
        ):
            raise Conflict("server_exists", f"There is another server {name}. Remove it first, or use another name.")
        private = known
    elif services.catalog.is_taken(name) or any(other.name == name for other in services.catalog.offered):
        raise Conflict("name_taken", f"Deskhand's own tools use the name {name}. Use another, such as my-{name}.")
    else:
        await gateway.save_private(name, private)
        shown = services.activity.redacted(args.url.partition("?")[0] or shlex.join(args.command), 500)
        server = Server(name=name, shown=shown, is_remote=bool(args.url), cwd=args.cwd, access=args.access)
        try:
            server.tools = await gateway.list_tools(server, services.settings.current())
        except BaseException:
            await gateway.remove(name)
            raise
    if args.client:
        server.imported_from[args.client], private.entries[args.client] = args.entry_name, args.entry
        private.sources[args.client] = args.entry_source
        await gateway.save_private(name, private)
    await gateway.save(server)
    return _noted(services, server, f"added, as {server.shown}")


@pack.routes.on("DELETE", "/gateway/{name}")
async def remove(services: Services, args: Named) -> Any:
    await (gateway := services.get(Gateway)).remove((server := gateway.named(args.name)).name)
    return _noted(services, server, "removed")


class Import(Named):
    client: str


@pack.routes.on("DELETE", "/gateway/{name}/imports/{client}")
async def forget_import(services: Services, args: Import) -> Any:
    """Once the client has its entry back. The server goes with the last client that it came from."""
    server = (gateway := services.get(Gateway)).named(args.name)
    (private := await gateway.private(server.name)).entries.pop(args.client, None)
    private.sources.pop(args.client, None)
    server.imported_from.pop(args.client, None)
    if not server.imported_from:
        return await remove(services, args)
    await gateway.save_private(server.name, private)
    await gateway.save(server)
    return _view(gateway, server)


class NewAccess(Named):
    access: Access


@pack.routes.on("PUT", "/gateway/{name}/access")
async def set_access(services: Services, args: NewAccess) -> Any:
    if (server := (gateway := services.get(Gateway)).named(args.name)).is_remote:
        raise Invalid("invalid_arguments", "Hosts and folders are for a server that runs on this computer.")
    await gateway.save(server := server.model_copy(update={"access": args.access}))
    gateway.stop(server.name, "The person changed what it may use.")
    return _noted(services, server, f"given {args.access.model_dump_json(exclude_defaults=True)}")


class Allowing(Named):
    tool: str | None = None
    """Its whole name. With none, all the tools that it has now."""
    allowed: bool = True


@pack.routes.on("POST", "/gateway/{name}/allow")
async def allow(services: Services, args: Allowing) -> Any:
    server = (gateway := services.get(Gateway)).named(args.name)
    if not (chosen := {name for name in server.tools if args.tool in (None, full_name(server.name, name))}):
        raise NotFound("unknown_tool", f"{server.name} has no such tool. See `deskhand gateway list {server.name}`.")
    allowed = {*server.allowed} | chosen if args.allowed else {*server.allowed} - chosen
    await gateway.save(server := server.model_copy(update={"allowed": sorted(allowed)}))
    return _noted(services, server, f"{args.tool or 'each tool'} {'runs without asking' if args.allowed else 'asks'}")


@pack.routes.on("POST", "/gateway/{name}/check")
async def check(services: Services, args: Named) -> Any:
    """Start it, and hear what tools it has now."""
    gateway = services.get(Gateway)
    await gateway.compare(args.name, await gateway.list_tools(gateway.named(args.name), services.settings.current()))
    return _view(gateway, gateway.named(args.name))


class Accepting(Named):
    seen: str
    """From the server's entry in the list. If its tools have changed again since, nothing is accepted."""


@pack.routes.on("POST", "/gateway/{name}/accept")
async def accept(services: Services, args: Accepting) -> Any:
    await (gateway := services.get(Gateway)).accept(args.name, args.seen)
    return _noted(services, gateway.named(args.name), "its changed tools were accepted")


class NewLogin(Named):
    login: dict[str, Any]


@pack.routes.on("PUT", "/gateway/{name}/login")
async def set_login(services: Services, args: NewLogin) -> Any:
    gateway = services.get(Gateway)
    private = await gateway.private(gateway.named(args.name).name)
    await gateway.save_private(args.name, private.model_copy(update={"login": args.login}))
    gateway.stop(args.name, "The person logged in anew.")
    return await check(services, args)
