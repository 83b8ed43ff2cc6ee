"""`deskhand gateway`."""

import getpass
import os
import shutil
import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid, NotFound, ToolError
from deskhand.base.text import counted, shorten
from deskhand.packs.gateway import manifest
from deskhand.terminal import Json, say, short

if TYPE_CHECKING:
    from deskhand.ops.client_files import ClientFile

gateway = App("gateway", manifest.commands["gateway"])
Yes = Annotated[bool, Parameter(name=("--yes", "-y"), help="Do not ask.")]


@Parameter(name="*", negative=())
@dataclass
class Given:
    host: Annotated[
        list[str], Parameter(help="A host that it may reach, '*' for all public ones, or a private HOST:PORT.")
    ] = field(default_factory=list)
    read: Annotated[list[str], Parameter(help="A folder that it may read, beside the workspaces.")] = field(
        default_factory=list
    )
    write: Annotated[list[str], Parameter(help="A folder that it may change too. That can be undone.")] = field(
        default_factory=list
    )
    no_sandbox: Annotated[bool, Parameter(help="Run it with all that your account can do.")] = False

    def added_to(self, access: dict[str, Any]) -> dict[str, Any]:
        for path in (*self.read, *self.write):
            if not (os.path.isdir if path in self.write else os.path.exists)(os.path.expanduser(path)):
                raise Invalid("not_a_folder", f"There is no folder {path}.")
        more = {
            "hosts": [one for one in self.host if ":" not in one],
            "private_hosts": [one for one in self.host if ":" in one],
        }
        more |= {
            name: [os.path.realpath(os.path.expanduser(path)) for path in getattr(self, name)]
            for name in ("read", "write")
        }
        lists = {name: list(dict.fromkeys([*access.get(name, ()), *entries])) for name, entries in more.items()}
        return lists | {"sandboxed": access.get("sandboxed", True) and not self.no_sandbox}


def _pairs(words: list[str] | None, mark: str) -> dict[str, str]:
    """A name alone takes its value from the environment or a hidden prompt, and so stays out of the history."""
    found = {}
    for word in words or ():
        name, has_value, value = word.partition(mark)
        if not (has_value or (value := os.environ.get(name, ""))):
            value = getpass.getpass(f"{name}: ") if sys.stdin.isatty() else sys.stdin.readline()
        if not (name.strip() and (has_value or value.strip())):
            raise Invalid("invalid_arguments", f"Write NAME{mark}VALUE, or a name alone and then its value.")
        found[name.strip()] = value.strip()
    return found


def _in_words(server: dict[str, Any]) -> str:
    access = server["access"]
    if server["is_remote"] or not access["sandboxed"]:
        return "remote" if server["is_remote"] else "no sandbox"
    hosts, folders = [*access["hosts"], *access["private_hosts"]], map(short, [*access["read"], *access["write"]])
    return f"{', '.join(['workspaces', *folders])}; {', '.join(hosts) or 'no network'}"


def _log_in(url: str) -> dict[str, Any]:
    import asyncio
    import webbrowser

    from deskhand.host import browsers
    from deskhand.packs.gateway.login import log_in

    def show(page: str) -> None:
        terminal.aside(f"Log in at: {page}")
        if terminal.interactive() and browsers.has_display():
            webbrowser.open(page)

    return asyncio.run(log_in(url, show))


def _add(*, may_log_in: bool, **server: Any) -> Any:
    control = terminal.control_once_started()
    try:
        with terminal.progress(f"Starting {server['name']}"):
            return control.send("POST", "gateway", **server)
    except ToolError as error:
        if error.code != "login_required":
            raise
        if server["headers"] or not may_log_in:
            why = "It refused those headers." if server["headers"] else "It needs a login, which needs a terminal."
            raise Invalid("login_required", why) from None
    return control.send("POST", "gateway", **server, login=_log_in(server["url"]))


@gateway.command
def add(
    name: str,
    /,
    *command: Annotated[str, Parameter(help="After --, the server's program and its arguments.")],
    url: Annotated[str, Parameter(help="The address of a server on HTTP. If it asks for OAuth, you log in.")] = "",
    header: Annotated[list[str] | None, Parameter(negative=(), help="'NAME: VALUE', or a name alone.")] = None,
    env: Annotated[list[str] | None, Parameter(negative=(), help="NAME=VALUE, or a name alone.")] = None,
    given: Given | None = None,
    as_json: Json = False,
) -> None:
    """Add a server. Its variables and headers go into the keychain."""
    from deskhand.packs.gateway import packages

    words, access = list(command), (given or Given()).added_to({})
    if words and (program := shutil.which(words[0])):
        # It will not run in this folder, nor with this PATH.
        is_local = [
            packages.is_relative(word) or (not packages.is_fetched(words) and os.path.isfile(word)) for word in words
        ]
        words = [os.path.abspath(word) if local else word for word, local in zip(words, is_local, strict=True)]
        words[0] = os.path.abspath(program)
    keys = {"headers": _pairs(header, ":"), "variables": _pairs(env, "=")}
    server = _add(name=name, command=words, url=url, access=access, may_log_in=True, **keys)
    sentence = f"{name} is added, with {counted(len(server['tools']), 'tool')} ({_in_words(server)})."
    asks = f" Each asks first, until `deskhand gateway allow {name}__TOOL`." * server["reaches_outside"]
    terminal.report(server, sentence + asks, as_json)


def _named(name: str) -> Any:
    for server in terminal.control_once_started().get("gateway"):
        if server["name"] == name:
            return server
    raise NotFound("server_not_found", f"There is no server {name!r}. See `deskhand gateway list`.")


def list_(name: str | None = None, /, *, as_json: Json = False) -> None:
    """List the servers, or one server's tools."""
    found = _named(name) if name else terminal.control_once_started().get("gateway")
    if as_json:
        terminal.emit(found)
    elif name:
        states = (
            ("held", "yellow") if one.get("change") else "asks" if one["asks"] else "runs" for one in found["tools"]
        )
        rows = zip(found["tools"], states, strict=True)
        terminal.table(
            ["TOOL", "STATE", "ABOUT"],
            ([one["name"], state, shorten(" ".join(one["description"].split()), 200)] for one, state in rows),
        )
    elif found:
        terminal.table(["NAME", "STATE", "TOOLS", "MAY USE", "RUNS"], map(_row, found))
    else:
        print("There are no servers. `deskhand gateway add NAME -- COMMAND` or `gateway import CLIENT` adds some.")


gateway.command(list_)
gateway.default(list_)


def _row(server: dict[str, Any]) -> list[terminal.Cell]:
    state: terminal.Cell = ("running", "green") if server["running"] else ("stopped", "dim")
    state = ("failed", "red") if server.get("fault") else ("tools held", "yellow") if server.get("seen") else state
    return [server["name"], state, str(len(server["tools"])), _in_words(server), server["shown"]]


@gateway.command
def remove(name: str, /, *, as_json: Json = False) -> None:
    """Stop a server, and forget it and its keys."""
    terminal.report(terminal.control_once_started().send("DELETE", "gateway", name), f"{name} is removed.", as_json)


@gateway.command
def access(
    name: str,
    /,
    *,
    given: Given | None = None,
    only: Annotated[bool, Parameter(help="Take away all that it was given before.")] = False,
    as_json: Json = False,
) -> None:
    """Give a local server hosts or folders."""
    wanted = (given or Given()).added_to({} if only else _named(name)["access"])
    server = terminal.control_once_started().send("PUT", "gateway", name, "access", access=wanted)
    terminal.report(server, f"{name} may use: {_in_words(server)}.", as_json)


@gateway.command
def allow(
    tool: str, /, *, ask: Annotated[bool, Parameter(help="Have it ask again.")] = False, as_json: Json = False
) -> None:
    """Let a tool reach outside without asking. With a server's name, all the tools that it has now."""
    name, is_one, _ = tool.partition("__")
    server = terminal.control_once_started().send(
        "POST", "gateway", name, "allow", tool=tool if is_one else None, allowed=not ask
    )
    terminal.report(server, f"{tool} {'asks first' if ask else 'runs without asking'}.", as_json)


@gateway.command
def review(name: str, /, *, yes: Yes = False, as_json: Json = False) -> int:
    """Start a server, show what has changed in its tools, and accept that."""
    server = (control := terminal.control_once_started()).send("POST", "gateway", name, "check")
    if not (seen := server.get("seen")):
        terminal.report(server, f"{name} works, and none of its tools has changed.", as_json)
        return 0
    if not as_json:
        terminal.patch((line, "") for tool in server["tools"] for line in (tool.get("change") or "").splitlines())
    if yes or (terminal.interactive() and not as_json and terminal.confirm("Accept these changes?")):
        terminal.report(control.send("POST", "gateway", name, "accept", seen=seen), "They are accepted.", as_json)
        return 0
    terminal.report(server, "The tools stay held. Add --yes to accept the changes.", as_json)
    return 2


@gateway.command
def login(name: str, /, *, as_json: Json = False) -> None:
    """Log in to a server again, in your browser."""
    from deskhand.packs.gateway.giving_back import private

    if not _named(name)["is_remote"]:
        raise Invalid("invalid_arguments", f"{name} runs on this computer, and has no login.")
    server = terminal.control().send(
        "PUT", "gateway", name, "login", login=_log_in(private(terminal.state(), name).url)
    )
    terminal.report(server, f"You are logged in to {name}.", as_json)


@gateway.command(name="import")
def import_(
    client: str,
    /,
    *names: Annotated[str, Parameter(help="Only these servers.")],
    given: Given | None = None,
    undo: Annotated[bool, Parameter(help="Give the client its servers back.")] = False,
    as_json: Json = False,
) -> int:
    """Take servers over from a client's configuration. One that does not work here stays with the client."""
    from deskhand.ops import client_apps
    from deskhand.ops.client_files import ClientFile
    from deskhand.ops.clients import Clients
    from deskhand.packs.gateway import importing

    app, moved, left = client_apps.named(client), {}, {}
    if undo:
        return _give_back(client, names, as_json)
    found = [(own_name, file.path) for own_name, file in importing.entries(app) if not names or own_name in names]
    if unknown := set(names) - {own_name for own_name, _ in found}:
        raise NotFound("server_not_found", f"{app.title} has no server {', '.join(sorted(unknown))}.")
    for own_name, path in found:
        try:
            moved[own_name] = _take_over(app.name, own_name, ClientFile(path, app.section, own_name), given or Given())
        except ToolError as error:
            left[own_name] = error.message
    if moved:  # Or the client would have lost them.
        Clients(state := terminal.state(), terminal.tokens(state)).connect(app.name)
    if as_json:
        terminal.emit({"imported": list(moved.values()), "left": left})
        return int(bool(left))
    for own_name, server in moved.items():
        say((own_name, "bold green"), f" now goes through Deskhand, as {server['name']} ({_in_words(server)}).")
    for own_name, why in left.items():
        say((own_name, "bold yellow"), f" stays with {app.title}. {why}")
    if moved:
        print(f"Quit {app.title} and open it again. `deskhand gateway import {app.name} --undo` gives them back.")
        print("One that needs the network gets it with `deskhand gateway access NAME --host HOST`.")
    elif not left:
        print(f"{app.title} has no other servers.")
    return int(bool(left))


def _take_over(client: str, own_name: str, file: "ClientFile", given: Given) -> Any:
    from deskhand.base.settings_file import SettingsFile
    from deskhand.packs.gateway import importing
    from deskhand.workspace.policy import real_workspaces

    server: dict[str, Any] = importing.described(file.value)
    server |= {"client": client, "entry_name": own_name, "entry": file.value, "entry_source": file.source}
    if "command" in server:
        server["access"] = access = given.added_to({})
        if access["sandboxed"]:
            workspaces = real_workspaces(SettingsFile(terminal.state()).current())[0]
            importing.require_its_folders(server["command"], [*workspaces, *access["read"], *access["write"]])
        server["command"][0] = shutil.which(server["command"][0]) or server["command"][0]
    try:
        added = _add(name=importing.name_for(own_name), may_log_in=terminal.interactive(), **server)
    except ToolError as error:
        if error.code not in ("name_taken", "server_exists"):
            raise
        added = _add(name=f"my-{importing.name_for(own_name)}", may_log_in=terminal.interactive(), **server)
    file.read_again().save(None)  # Starting the server took a while, and the client may have written meanwhile.
    return added


def _give_back(client: str, names: tuple[str, ...], as_json: bool) -> int:
    from deskhand.ops import client_apps
    from deskhand.packs.gateway import giving_back

    app, control, given_back = client_apps.named(client), terminal.control_once_started(), []
    for server in control.get("gateway"):
        if (own_name := server["imported_from"].get(app.name)) and (not names or {own_name, server["name"]} & {*names}):
            giving_back.restore_entry(terminal.state(), server["name"], app, own_name)
            control.send("DELETE", "gateway", server["name"], "imports", app.name)
            given_back.append(own_name)
    sentence = (
        f"{app.title} has {', '.join(given_back)} again." if given_back else f"Nothing was imported from {app.title}."
    )
    terminal.report({"given_back": given_back}, sentence, as_json)
    return 0
