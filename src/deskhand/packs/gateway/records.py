"""The servers that the person has added, and the tools of each that they have seen. All that writes blocks."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from deskhand.base.database import Database
from deskhand.base.settings import Folder, Host, PrivateHost
from deskhand.person.keys import Keys

MIGRATIONS = ("CREATE TABLE gateway_servers (name TEXT PRIMARY KEY, record TEXT NOT NULL)",)
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$", max_length=40)]
Definition = dict[str, Any]
"""A tool's name, description, schema and annotations, as its server gave them."""


class Access(BaseModel):
    """What a local server has beside the workspaces."""

    model_config = ConfigDict(extra="forbid")
    hosts: list[Host] = []
    private_hosts: list[PrivateHost] = []
    read: list[Folder] = []
    write: list[Folder] = []
    sandboxed: bool = True


class Private(BaseModel):
    """What may hold a key, and so is kept in the keychain."""

    model_config = ConfigDict(extra="forbid")
    command: list[str] = []
    url: str = ""
    variables: dict[str, str] = {}
    headers: dict[str, str] = {}
    login: dict[str, Any] = {}
    """Its OAuth tokens, and how they are renewed."""
    entries: dict[str, Any] = {}
    """What each client that it was imported from had for it."""
    sources: dict[str, str] = {}
    """How each of those entries was written."""


class Server(BaseModel):
    name: Name
    shown: str
    """Its command or its address, with secrets masked."""
    is_remote: bool
    cwd: str | None = None
    access: Access = Access()
    installed: list[str] = []
    """The program that npx or uvx installed for it, as a command."""
    imported_from: dict[str, str] = {}
    """Its name in each such client."""
    tools: dict[str, Definition] = {}
    changed: dict[str, Definition] = {}
    """What it now says of a tool, where that is not what the person has seen. Such a tool is held."""
    allowed: list[str] = []
    """The tools that reach outside without asking."""

    @property
    def reaches_outside(self) -> bool:
        access = self.access
        return self.is_remote or bool(access.hosts or access.private_hosts) or not access.sandboxed


class Records:
    def __init__(self, database: Database, keys: Keys) -> None:
        database.migrate("gateway", MIGRATIONS)
        self._database, self._keys = database, keys

    def all(self) -> dict[str, Server]:
        rows = self._database.rows("SELECT name, record FROM gateway_servers ORDER BY name")
        return {name: Server.model_validate(json.loads(record)) for name, record in rows}

    def save(self, server: Server) -> None:
        self._database.run("REPLACE INTO gateway_servers VALUES (?, ?)", server.name, json.dumps(server.model_dump()))

    def private(self, name: str) -> Private | None:
        """None while the keychain is locked."""
        return Private.model_validate(json.loads(text)) if (text := self._keys.get(f"gateway:{name}")) else None

    def save_private(self, name: str, private: Private) -> None:
        self._keys.save(f"gateway:{name}", json.dumps(private.model_dump()))

    def remove(self, name: str) -> None:
        self._database.run("DELETE FROM gateway_servers WHERE name = ?", name)
        self._keys.remove(f"gateway:{name}")
