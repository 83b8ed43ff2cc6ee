"""Connecting clients, and their tokens."""

import json
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid
from deskhand.base.times import iso
from deskhand.packs.messenger.switches import Switches
from deskhand.terminal import Json, say, short

if TYPE_CHECKING:
    from deskhand.ops.clients import Clients

DryRun = Annotated[bool, Parameter(help="Show what would be done, and change nothing.")]
STYLES = (
    ("valid", "green"),
    ("path_moved", "yellow"),
    ("token_invalid", "yellow"),
    ("unreadable", "red"),
    ("absent", "dim"),
)


def service() -> "Clients":
    from deskhand.ops.clients import Clients

    return Clients(state := terminal.state(), terminal.tokens(state))


def connect(
    client: str | None = None,
    /,
    *,
    label: Annotated[str | None, Parameter(help="Shown beside this client's sessions.")] = None,
    approve_in_client: Annotated[
        bool | None,
        Parameter(negative="--no-approve-in-client", help="Also ask for approvals in the client's own forms."),
    ] = None,
    switches: Switches | None = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Add Deskhand to a client, or repair its entry. With no client, show how each stands."""
    switches = switches or Switches()
    if switches != Switches() and (client is None or client.lower().replace("-", "") == "ccswitch"):
        raise Invalid("invalid_arguments", "Name the client that the messenger's flags are for.")
    if client is None:
        _table(as_json)
    elif client.lower().replace("-", "") == "ccswitch":
        link = service().cc_switch_link()
        terminal.report({"link": link}, link, as_json)
    else:
        done = service().connect(
            client,
            label=label,
            approve_in_client=approve_in_client,
            flags=switches.words,
            dry_run=dry_run,
        )
        if as_json:
            terminal.emit(done)
        elif dry_run:
            print(f"This entry would be in {done.path}:\n{json.dumps(done.entry, indent=2)}")
        elif done.changed:
            say((f"{done.title} is connected", "bold green"), f", in {short(done.path)}. Quit it and open it again.")
            if done.note:
                say((done.note, "dim"))
        else:
            print(f"{done.title} was already connected.")


def _table(as_json: bool) -> None:
    statuses = service().statuses()
    if as_json:
        terminal.emit(statuses)
        return
    terminal.table(
        ["CLIENT", "STATE", "INSTALLED", "FILE"],
        (
            [
                s.name,
                (s.state.replace("_", " "), dict(STYLES)[s.state]),
                "yes" if s.installed else ("no", "dim"),
                s.detail or short(s.path),
            ]
            for s in statuses
        ),
    )
    print("\n`deskhand connect CLIENT` adds or repairs one. `deskhand connect cc-switch` prints an import link.")


def disconnect(client: str, /, *, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Take Deskhand out of a client, and revoke the client's token."""
    done = service().disconnect(client, dry_run=dry_run)
    if as_json:
        terminal.emit(done)
    elif done.changed:
        print(f"Deskhand {'would be' if dry_run else 'was'} removed from {done.path}.")
    else:
        print(f"{done.title} was not connected.")


def token_commands() -> App:
    app = App("token", "Tokens for clients that connect over HTTP.", default_command=list_)
    for command in (new, list_, revoke):
        app.command(command)
    return app


def new(name: str, /, *, as_json: Json = False) -> None:
    """Make a token and print it. It is not shown again."""
    token = terminal.tokens(terminal.state()).issue(name)
    terminal.report({"name": name, "token": token}, token, as_json)


def list_(*, as_json: Json = False) -> None:
    """List the tokens' names."""
    clients = terminal.tokens(terminal.state()).clients()
    if as_json:
        terminal.emit(clients)
    elif clients:
        terminal.table(["NAME", "MADE"], ([client.name, iso(client.created_at)] for client in clients))
    else:
        print("There are no tokens. `deskhand token new NAME` makes one.")


def revoke(name: str, /, *, as_json: Json = False) -> None:
    """Revoke a token. Its next request is refused."""
    terminal.tokens(terminal.state()).revoke(name)
    terminal.report({"ok": True}, f"The token {name} is revoked.", as_json)
