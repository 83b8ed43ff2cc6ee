"""Settings, service keys and clients."""

import asyncio
import functools
from typing import Annotated, Any

from pydantic import Field

from deskhand.base.errors import NotFound
from deskhand.base.settings import fields
from deskhand.base.settings_file import FIELDS, AllSettings
from deskhand.gate import policy
from deskhand.gate.arguments import Arguments, schema
from deskhand.gate.loader import Packs
from deskhand.gate.pack import Routes, ServiceKey
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.ops import clients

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
    await asyncio.to_thread(services.settings.set, args.key, args.value)
    await asyncio.to_thread(services.setting_changes.note, PERSON)
    if args.key.startswith("activity."):
        await asyncio.to_thread(services.activity.tidy)
    services.events.publish("settings")
    return {"ok": True}


async def _keys(services: Services) -> dict[str, ServiceKey]:
    return {key.name: key for pack in await services.get(Packs).all() for key in pack.keys}


class Named(Arguments):
    name: str

    async def key(self, services: Services) -> ServiceKey:
        if self.name not in (keys := await _keys(services)):
            raise NotFound("unknown_key", f"There is no service key {self.name!r}.")
        return keys[self.name]


class NewKey(Named):
    value: Annotated[str, Field(pattern=r"^\s*[!-~]+\s*$", max_length=8000)]


@routes.on("PUT", "/keys/{name}")
async def save_key(services: Services, args: NewKey) -> Any:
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
    return {"apps": clients.Clients(services.state, services.tokens).statuses(), "tokens": services.tokens.clients()}


@routes.on("POST", "/clients/{name}/connect")
def connect(services: Services, args: Named) -> Any:
    done = clients.Clients(services.state, services.tokens).connect(args.name)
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
