"""Connecting clients, and their tokens."""

import json
import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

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
    hooks: Annotated[
        bool | None, Parameter(negative="--no-hooks", help="Also keep what the client's own tools do, for undo.")
    ] = None,
    switches: Switches | None = None,
    force: Annotated[bool, Parameter(help="Write the entry though the client is not installed.")] = False,
    test: Annotated[bool, Parameter(help="Change nothing: start the client's entry, and call a tool.")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> int:
    """Add Deskhand to a client, or repair its entry. With no client, show how each stands."""
    switches = switches or Switches()
    if switches != Switches() and (client is None or client.lower().replace("-", "") == "ccswitch"):
        raise Invalid("invalid_arguments", "Name the client that the messenger's flags are for.")
    if hooks is not None and (client is None or client.lower().replace("-", "") == "ccswitch"):
        raise Invalid("invalid_arguments", "Name the client that the hooks are for.")
    if test:
        if client is None:
            raise Invalid("invalid_arguments", "Name the client to test.")
        terminal.control_once_started()  # Or the daemon would go on running with the test's bare environment.
        trial = service().test(client)
        terminal.report(trial, trial.message, as_json)
        return int(not trial.ok)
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
            hooks=hooks,
            flags=switches.words,
            force=force,
            dry_run=dry_run,
        )
        if as_json:
            terminal.emit(done)
        elif dry_run:
            print(f"This entry would be in {done.path}:\n{json.dumps(done.entry, indent=2)}")
            if done.hooks:
                print(f"Its hooks would be in {done.hooks}.")
        elif not done.installed:
            say((f"{done.title} was not found on this computer", "yellow"), f". Its entry waits in {short(done.path)}.")
        elif done.changed:
            say((f"{done.title} is connected", "bold green"), f", in {short(done.path)}. {done.next_step}")
            if done.hooks:
                say(f"What its own tools do in the workspaces can now be undone. The hooks are in {short(done.hooks)}.")
            if done.note:
                say((done.note, "dim"))
        else:
            print(f"{done.title} was already connected.")
    return 0


def _table(as_json: bool) -> None:
    from deskhand.cli import config
    from deskhand.ops import client_presence
    from deskhand.workspace.policy import real_workspaces

    statuses = service().statuses()
    versions = client_presence.versions(real_workspaces(config.settings_file().or_defaults())[0])
    if as_json:
        terminal.emit([asdict(one) | {"version": versions.get(one.name)} for one in statuses])
        return
    terminal.table(
        ["CLIENT", "STATE", "HOOKS", "INSTALLED", "FILE"],
        (
            [
                s.name,
                (s.state.replace("_", " "), dict(STYLES)[s.state]),
                (s.hooks or "-", {"installed": "green", "broken": "yellow"}.get(s.hooks or "", "dim")),
                versions.get(s.name, "yes") if s.installed else ("no", "dim"),
                s.detail or short(s.path),
            ]
            for s in statuses
        ),
    )
    print("\n`deskhand connect CLIENT` adds or repairs one. `deskhand connect cc-switch` prints an import link.")


def disconnect(client: str, /, *, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Take Deskhand and its hooks out of a client, and revoke the client's token."""
    done = service().disconnect(client, dry_run=dry_run)
    if as_json:
        terminal.emit(done)
    elif done.changed:
        files = " and ".join(dict.fromkeys(filter(None, (done.path, done.hooks))))
        print(f"Deskhand {'would be' if dry_run else 'was'} removed from {files}.")
    else:
        print(f"{done.title} was not connected.")


def limit(
    client: str | None = None,
    /,
    *,
    profile: Annotated[Literal["read_only", "standard"] | None, Parameter(help="The widest that it gets.")] = None,
    packs: Annotated[
        list[str] | None, Parameter(name="--pack", negative=(), help="A pack, widget or server that it may use.")
    ] = None,
    workspaces: Annotated[
        list[str] | None, Parameter(name="--workspace", negative=(), help="A workspace, or a folder in one.")
    ] = None,
    clear: Annotated[bool, Parameter(help="First take away the limits that it has.")] = False,
    as_json: Json = False,
) -> None:
    """Hold a client or token to a profile, some packs and some workspaces. With no limit given, show them."""
    control = terminal.control_once_started()
    every = control.get("clients")["limits"]
    given = {"profile": profile, "packs": packs, "workspaces": workspaces and [*map(_full, workspaces)]}
    if (given := {name: value for name, value in given.items() if value}) or clear:
        if client is None:
            raise Invalid("invalid_arguments", "Name the client or the token that the limits are for.")
        kept = {} if clear else {name: value for name, value in every.get(client, {}).items() if name != "in_words"}
        every[client] = control.send("PUT", "clients", client, "limits", **kept | given)
    shown = {client: every.get(client, {})} if client else every
    if as_json:
        terminal.emit(shown)
        return
    for name, held in shown.items():
        say(
            (name, "bold"), f" is held to {held['in_words']}." if held.get("in_words") else " has no limits of its own."
        )
    if not shown:
        print("No client has limits of its own. `deskhand limit CLIENT --profile read_only` gives one some.")


def _full(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))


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
    clients = terminal.tokens(terminal.state()).listed()
    if as_json:
        terminal.emit(clients)
    elif clients:
        terminal.table(["NAME", "MADE"], ([client["name"], iso(client["created_at"])] for client in clients))
    else:
        print("There are no tokens. `deskhand token new NAME` makes one.")


def revoke(name: str, /, *, as_json: Json = False) -> None:
    """Revoke a token. Its next request is refused."""
    terminal.tokens(terminal.state()).revoke(name)
    terminal.report({"ok": True}, f"The token {name} is revoked.", as_json)
