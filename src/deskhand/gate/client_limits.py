"""The limits that the person has put on each local client, by its name. They outlast a new token."""

import json
from dataclasses import dataclass

from deskhand.base.database import Database
from deskhand.base.settings import Profile
from deskhand.gate.limits import Limits

MIGRATIONS = ("CREATE TABLE client_limits (name TEXT PRIMARY KEY, profile TEXT, packs TEXT, workspaces TEXT)",)


@dataclass(frozen=True)
class Held:
    """None is no limit of that kind."""

    profile: Profile | None = None
    packs: tuple[str, ...] | None = None
    workspaces: tuple[str, ...] | None = None

    @property
    def limits(self) -> Limits:
        packs = None if self.packs is None else frozenset(self.packs)
        return Limits(self.profile or Profile.TRUSTED, paths=self.workspaces, packs=packs)


class ClientLimits:
    def __init__(self, database: Database) -> None:
        database.migrate("client_limits", MIGRATIONS)
        self._database = database

    def of(self, name: str) -> Held:
        if (
            row := self._database.row("SELECT profile, packs, workspaces FROM client_limits WHERE name = ?", name)
        ) is None:
            return Held()
        packs, workspaces = (None if text is None else tuple(json.loads(text)) for text in row[1:])
        return Held(row[0] and Profile(row[0]), packs, workspaces)

    def all(self) -> dict[str, Held]:
        return {name: self.of(name) for (name,) in self._database.rows("SELECT name FROM client_limits ORDER BY name")}

    def set(self, name: str, held: Held) -> None:
        if held == Held():
            self._database.run("DELETE FROM client_limits WHERE name = ?", name)
        else:
            lists = (None if entries is None else json.dumps(entries) for entries in (held.packs, held.workspaces))
            self._database.run("REPLACE INTO client_limits VALUES (?, ?, ?, ?)", name, held.profile, *lists)
