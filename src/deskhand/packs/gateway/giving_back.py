"""Putting imported servers back in the clients that they came from."""

import contextlib
import sqlite3
from functools import partial
from typing import TYPE_CHECKING

from deskhand.base.database import Database
from deskhand.base.errors import Conflict, Invalid
from deskhand.base.state import State
from deskhand.ops import client_apps
from deskhand.ops.client_files import ClientFile
from deskhand.ops.clients import Clients
from deskhand.packs.gateway.records import Private, Records, Server
from deskhand.person.keys import Keys

if TYPE_CHECKING:
    from deskhand.ops.uninstall import Step


def private(state: State, name: str) -> Private:
    with contextlib.closing(Database(state.database)) as database:
        if (found := Records(database, Keys(state)).private(name)) is None:
            raise Invalid("keychain_locked", f"The keys of {name} cannot be read. Unlock the keychain.")
    return found


def restore_entry(state: State, name: str, app: client_apps.App, own_name: str) -> None:
    file, kept = ClientFile(Clients.files_of(app)[-1].path, app.section, own_name), private(state, name)
    if file.value not in (None, entry := kept.entries[app.name]):
        raise Conflict("server_exists", f"{app.title} has a new server {own_name}. Rename that, and try again.")
    file.save(entry, source=kept.sources.get(app.name, ""))


def uninstall(state: State) -> "list[Step]":
    """Without these steps, a client would lose its other servers with Deskhand."""
    from deskhand.ops.uninstall import Step

    def give_back(server: Server, client: str) -> None:
        restore_entry(state, server.name, client_apps.named(client), server.imported_from[client])
        del server.imported_from[client]
        with contextlib.closing(Database(state.database)) as database:
            Records(database, Keys(state)).save(server)

    servers: list[Server] = []
    if state.database.exists():
        with contextlib.suppress(sqlite3.DatabaseError), contextlib.closing(Database(state.database)) as database:
            servers += Records(database, Keys(state)).all().values()
    return [
        Step(f"Give {own_name} back to {client_apps.named(client).title}", partial(give_back, server, client))
        for server in servers
        for client, own_name in server.imported_from.items()
    ]
