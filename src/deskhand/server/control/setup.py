"""Settings, service keys and clients."""

import asyncio
import functools
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field

from deskhand.base.errors import Invalid, NotFound
from deskhand.base.settings import Profile, fields
from deskhand.base.settings_file import FIELDS, AllSettings
from deskhand.gate import policy
from deskhand.gate.arguments import Arguments, schema
from deskhand.gate.loader import Packs
from deskhand.gate.pack import Routes, ServiceKey
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.ops import client_presence, client_visits, clients, limiting

routes = Routes()


@functools.cache
def _shapes() -> dict[str, Any]:
    return schema(AllSettings)


@routes.on("GET", "/settings")
async def settings(services: Services) -> Any:
    current = services.settings.last_good()

    def described(key: str, group: str) -> dict[str, Any]:
        shape = _shapes()
        for part in key.split("."):
            shape = shape["properties"][part]
        return {
            "key": key,
            "group": group,
            "value": current.value(key),
            "type": shape["type"],
            "choices": shape.get("enum"),
            "description": FIELDS[key].description,
            "overridden_by": services.settings.overridden.get(key),
        }

    keys = [
        {"name": key.name, "title": key.title, "place": await asyncio.to_thread(services.keys.place, key.name)}
        for key in (await _keys(services)).values()
    ]
    return {
        "path": str(services.settings.path),
        "settings": [described(key, group) for key, _, group in fields(AllSettings)],
        "policy": policy.overview(current),
        "keys": keys,
    }


class Change(Arguments):
    key: str
    value: Any


@routes.on("PUT", "/settings/{key}")
async def change(services: Services, args: Change) -> Any:
    return await _change(services, args.key, args.value, functools.partial(services.settings.set, args.key, args.value))


class Entry(Arguments):
    key: str
    entry: str


@routes.on("POST", "/settings/{key}/entries")
async def add_entry(services: Services, args: Entry) -> Any:
    return await _change(services, args.key, [args.entry], lambda: services.settings.add(args.key, args.entry))


@routes.on("DELETE", "/settings/{key}/entries")
async def remove_entry(services: Services, args: Entry) -> Any:
    return await _change(services, args.key, [], lambda: services.settings.remove(args.key, args.entry))


async def _change(services: Services, key: str, given: Any, write: Callable[[], None]) -> dict[str, Any]:
    """`stopped` has the running commands that the change ends."""
    for name in given if key == "extra_tools" and isinstance(given, list) else ():
        await services.get(Packs).load_for_tool(str(name))
        services.catalog.resolve(str(name))
    sessions = (*services.sessions.live(), *services.sessions.ended())
    jobs = [job for session in sessions for job in session.jobs]
    await asyncio.to_thread(write)
    await asyncio.to_thread(services.setting_changes.note, PERSON)
    if key.startswith("activity."):
        await asyncio.to_thread(services.activity.tidy)
    services.events.publish("settings")
    return {"ok": True, "stopped": [job.summary for job in jobs if job.is_revoked()]}


async def _keys(services: Services) -> dict[str, ServiceKey]:
    return {key.name: key for pack in await services.get(Packs).all() for key in pack.keys}


class Named(Arguments):
    name: str

    async def key(self, services: Services) -> ServiceKey:
        if self.name not in (keys := await _keys(services)):
            raise NotFound("unknown_key", f"There is no service key {self.name!r}.")
        return keys[self.name]


class NewKey(Named):
    value: Annotated[str, Field(max_length=8000)]


@routes.on("PUT", "/keys/{name}")
async def save_key(services: Services, args: NewKey) -> Any:
    if not re.fullmatch(r"[!-~]+", args.value.strip()):
        raise Invalid("invalid_arguments", "A key has no spaces or accents. Copy it again, with nothing around it.")
    await asyncio.to_thread(services.keys.save, (await args.key(services)).name, args.value.strip())
    services.secrets.know(args.value.strip(), f"the {args.name} key")
    services.events.publish("settings")
    return {"place": await asyncio.to_thread(services.keys.place, args.name)}


@routes.on("DELETE", "/keys/{name}")
async def remove_key(services: Services, args: Named) -> Any:
    await asyncio.to_thread(services.keys.remove, (await args.key(services)).name)
    services.events.publish("settings")
    return {"ok": True}


@routes.on("POST", "/keys/{name}/test")
async def test_key(services: Services, args: Named) -> Any:
    return {"message": await (await args.key(services)).test(services)}


@routes.on("GET", "/clients")
def list_clients(services: Services) -> Any:
    tokens, held = services.tokens, services.tokens.limits.all()
    return {
        "apps": clients.Clients(services.state, tokens).statuses(),
        "tokens": tokens.listed(),
        "visits": client_visits.last(services.state),
        "limits": {name: asdict(one) | {"in_words": limiting.in_words(one)} for name, one in held.items()},
    }


@routes.on("GET", "/client-versions")
def client_versions(services: Services) -> Any:
    """Apart from the list, since asking the programs can take seconds."""
    return client_presence.versions(services.path_policy().workspaces)


@routes.on("POST", "/clients/{name}/test")
def test_client(services: Services, args: Named) -> Any:
    return clients.Clients(services.state, services.tokens).test(args.name)


class Limited(Named):
    """What is left out is no limit."""

    profile: Profile | None = None
    packs: list[str] | None = None
    workspaces: list[str] | None = None


@routes.on("PUT", "/clients/{name}/limits")
async def limit(services: Services, args: Limited) -> Any:
    await services.get(Packs).where(lambda _: args.packs and not set(args.packs) <= set(limiting.pack_names()))
    others = [one.name for one in services.catalog.offered]
    held = limiting.checked(services.settings.current(), args.profile, args.packs, args.workspaces, others)
    await asyncio.to_thread(services.tokens.hold, args.name, held, limiting.in_words(held))
    services.catalog.changed(for_some_clients=True)
    services.events.publish("clients")
    return asdict(held) | {"in_words": limiting.in_words(held)}


class Connecting(Named):
    hooks: bool | None = None
    force: bool = False


@routes.on("POST", "/clients/{name}/connect")
def connect(services: Services, args: Connecting) -> Any:
    done = clients.Clients(services.state, services.tokens).connect(args.name, hooks=args.hooks, force=args.force)
    services.events.publish("clients")
    return done


@routes.on("POST", "/clients/{name}/disconnect")
def disconnect(services: Services, args: Named) -> Any:
    done = clients.Clients(services.state, services.tokens).disconnect(args.name)
    services.events.publish("clients")
    return done


@routes.on("DELETE", "/tokens/{name}")
def revoke(services: Services, args: Named) -> Any:
    services.tokens.revoke(args.name)
    services.events.publish("clients")
    return {"ok": True}
