"""The catalogs that the person added: each a folder or an HTTPS address, with the key that it must be signed with."""

import asyncio
import os
import re
from dataclasses import dataclass, replace

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry, ToolError, Unavailable, from_os_error
from deskhand.gate.services import Services
from deskhand.outbound import fetch
from deskhand.outbound.guard import Guard
from deskhand.packs.widgets import listing
from deskhand.packs.widgets.listing import LISTING, SIGNATURE, Listing, untrusted
from deskhand.packs.widgets.slot import BUILT_IN, SHIPPED
from deskhand.workspace.descriptors import open_file

SECONDS, REDIRECTS = 15, 4


@dataclass(frozen=True)
class Catalog:
    name: str
    source: str
    key: str
    listing: Listing
    """As it was last verified."""


class Catalogs:
    def __init__(self, services: Services) -> None:
        self._services, self._database = services, services.database

    def all(self) -> dict[str, Catalog]:
        rows = self._database.rows("SELECT name, source, key, listing FROM widget_catalogs ORDER BY name")
        return {name: Catalog(name, source, key, Listing.model_validate_json(text)) for name, source, key, text in rows}

    async def add(self, name: str, source: str, key: str) -> Catalog:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name) or name in (BUILT_IN, SHIPPED):
            raise Invalid("invalid_name", f"Name a catalog with small letters, digits and hyphens, and not {SHIPPED}.")
        if name in self.all():
            raise Conflict("catalog_exists", f"There is a catalog named {name}. Remove it first, or use another name.")
        source = os.path.expanduser(source.strip()).removesuffix(LISTING).rstrip("/")
        if not source.startswith(("/", "https://")):
            raise Invalid("invalid_source", "A catalog is a folder's full path, or an https:// address.")
        catalog = await self._fetched(Catalog(name, source, listing.public_key(key), Listing()))
        values = name, source, catalog.key, catalog.listing.model_dump_json()
        await asyncio.to_thread(self._database.run, "REPLACE INTO widget_catalogs VALUES (?, ?, ?, ?)", *values)
        return catalog

    def remove(self, name: str) -> None:
        if not self._database.run("DELETE FROM widget_catalogs WHERE name = ?", name):
            raise NotFound("catalog_not_found", f"There is no catalog named {name}. See `deskhand widget catalog`.")

    async def refresh(self) -> dict[str, ToolError]:
        """Read each list again. Gives what went wrong, by catalog; such a one keeps its last good list."""
        problems: dict[str, ToolError] = {}

        async def one(catalog: Catalog) -> None:
            try:
                if (now := await self._fetched(catalog)) != catalog:
                    statement = "UPDATE widget_catalogs SET listing = ? WHERE name = ? AND key = ?"
                    await asyncio.to_thread(
                        self._database.run, statement, now.listing.model_dump_json(), now.name, now.key
                    )
            except ToolError as error:
                problems[catalog.name] = error

        await asyncio.gather(*map(one, self.all().values()))
        return problems

    async def _fetched(self, catalog: Catalog) -> Catalog:
        data = await self.read(catalog, LISTING)
        try:
            signature = await self.read(catalog, SIGNATURE)
        except NotFound:
            raise untrusted(f"The catalog {catalog.name} is not signed: it has no {SIGNATURE}.") from None
        found = await asyncio.to_thread(listing.verified, data, signature, catalog.key)
        if found.serial < catalog.listing.serial:
            raise untrusted(f"The catalog {catalog.name} offers an older list than it did before.")
        return replace(catalog, listing=found)

    async def read(self, catalog: Catalog, file: str) -> bytes:
        place = f"{catalog.source}/{file}"
        data = await (asyncio.to_thread(_from_disk, place) if place.startswith("/") else self._from_web(place))
        if len(data) >= fetch.BODY_LIMIT:
            raise untrusted(f"{place} is over {fetch.BODY_LIMIT >> 20} MiB.")
        return data

    async def _from_web(self, address: str) -> bytes:
        url, deadline = fetch.parse_url(address), asyncio.get_running_loop().time() + SECONDS
        # The person chose this host, private or not. Hosts of files often redirect, and the signature still decides.
        guard = Guard(["*"], [fetch.host_of(url)], self._services.own_ports)
        for _ in range(REDIRECTS):
            try:
                answer = await fetch.exchange(guard, "GET", url, {}, None, deadline)
            except NotFound as error:
                raise Unavailable("offline", error.message, retry=Retry.SAFE_RETRY) from None
            if answer.status == 200:
                return answer.body
            if answer.status // 100 != 3 or "location" not in answer.headers:
                break
            if (url := fetch.parse_url(answer.headers["location"], url)).scheme != "https":
                raise untrusted(f"{address} redirects to an address that is not HTTPS.")
        raise (NotFound if answer.status == 404 else Unavailable)(
            "catalog_failed", f"{address} answered {answer.status}."
        )


def _from_disk(path: str) -> bytes:
    try:
        with open_file(os.path.realpath(path)) as file:
            return file.read(fetch.BODY_LIMIT)
    except OSError as error:
        error.filename = path
        raise from_os_error(error) from None
