"""`deskhand widget`: the choices that only the person makes, and an author's two commands."""

import getpass
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cyclopts import App

from deskhand import terminal
from deskhand.base.errors import NotFound
from deskhand.packs.widgets import manifest
from deskhand.terminal import Json, control_once_started, say

SIGNING_KEY = "widget-signing.key"


def _state(widget: dict[str, Any]) -> str:
    words = {"visible": "on, visible to agents", "hidden": "on, hidden from agents", "blocked": "on, closed to agents"}
    return words.get(widget["state"]) or str(widget["state"]).replace("_", " ")


def _report(widget: dict[str, Any], as_json: bool) -> None:
    if as_json:
        terminal.emit(widget)
        return
    say(f"{widget['title']} is {_state(widget)}. {widget.get('problem') or ''}".strip())
    if widget["state"] == "hidden":
        say((f"`deskhand widget show {widget['name']}` lets them use it.", "dim"))


def _secret(question: str) -> str:
    return getpass.getpass(question) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


def list_(*, as_json: Json = False) -> None:
    """List the widgets, installed or not."""
    widgets = control_once_started().get("widgets", refresh=True)
    if as_json:
        terminal.emit(widgets)
        return
    terminal.table(
        ["Name", "State", "Catalog", "About"],
        (
            [
                one["name"],
                (_state(one), "" if one["installed"] else "dim"),
                one["catalog"] + (f" (has {one['update']})" if one.get("update") else ""),
                one.get("problem") or one["summary"],
            ]
            for one in widgets
        ),
    )


def enable(name: str, /, *, as_json: Json = False) -> None:
    """Switch a widget on."""
    _report(control_once_started().send("PUT", "widgets", name, enabled=True), as_json)


def disable(name: str, /, *, as_json: Json = False) -> None:
    """Switch a widget off: no card and no tools. Its data stays."""
    _report(control_once_started().send("PUT", "widgets", name, enabled=False), as_json)


def show(name: str, /, *, as_json: Json = False) -> None:
    """Let agents use a widget."""
    _report(control_once_started().send("PUT", "widgets", name, shown=True), as_json)


def hide(name: str, /, *, as_json: Json = False) -> None:
    """Keep a widget from agents. Its card stays."""
    _report(control_once_started().send("PUT", "widgets", name, shown=False), as_json)


def install(name: str, /, *, catalog: str | None = None, as_json: Json = False) -> None:
    """Install or update a widget. Its code runs inside Deskhand, with all that your account can do.

    Parameters
    ----------
    catalog:
        Needed only when several have it.
    """
    _report(control_once_started().send("POST", "widgets", name, "install", catalog=catalog), as_json)


def remove(name: str, /, *, erase: bool = False, as_json: Json = False) -> None:
    """Uninstall a widget, with its options and keys.

    Parameters
    ----------
    erase:
        Delete its data too. Otherwise installing it again brings that back.
    """
    done = control_once_started().send("DELETE", "widgets", name, erase=erase)
    terminal.report(done, f"Removed {name}. Its data is {'erased' if erase else 'kept'}.", as_json)


def _show_options(widget: dict[str, Any], as_json: bool) -> None:
    def value(option: dict[str, Any]) -> str:
        return str(option["value"]) if option["kind"] != "secret" else "(saved)" if option["set"] else "(none)"

    if as_json:
        terminal.emit(widget["options"])
    elif widget["options"]:
        terminal.table(["Option", "Value", "About"], ([o["name"], value(o), o["label"]] for o in widget["options"]))
    else:
        say(f"{widget['title']} is {_state(widget)}, and has no options.")


def options(name: str, /, *, as_json: Json = False) -> None:
    """Show a widget's options."""
    if not (found := [widget for widget in control_once_started().get("widgets") if widget["name"] == name]):
        raise NotFound("widget_not_found", f"There is no widget {name!r}. See `deskhand widget list`.")
    _show_options(found[0], as_json)


def set_(name: str, option: str, value: str | None = None, /, *, as_json: Json = False) -> None:
    """Set a widget's option. Leave a key out, to type it unseen or pipe it in. An empty value restores the default."""
    given = _secret(f"{option}: ") if value is None else value
    _show_options(control_once_started().send("PUT", "widgets", name, "options", option, value=given), as_json)


def list_catalogs(*, as_json: Json = False) -> None:
    """List the catalogs that you added."""
    catalogs = control_once_started().get("widget-catalogs", refresh=True)
    if as_json:
        terminal.emit(catalogs)
    elif catalogs:
        rows = ([one["name"], one["source"], one.get("problem") or ", ".join(one["widgets"])] for one in catalogs)
        terminal.table(["Name", "Source", "Widgets"], rows)
    else:
        say("There are none. Add one with `deskhand widget catalog add NAME SOURCE KEY`.")


def add_catalog(name: str, source: str, key: str, /, *, as_json: Json = False) -> None:
    """Trust a catalog of third-party widgets.

    Parameters
    ----------
    source:
        A folder, or an https:// address.
    key:
        Its minisign public key, or the file that holds it.
    """
    source = source if "://" in source else os.path.abspath(os.path.expanduser(source))
    key = Path(key).read_text(errors="replace") if os.path.isfile(key) else key
    added = control_once_started().send("PUT", "widget-catalogs", name, source=source, key=key)
    terminal.report(added, f"Added {name}, which has: {', '.join(added['widgets']) or 'nothing yet'}.", as_json)


def remove_catalog(name: str, /, *, as_json: Json = False) -> None:
    """Stop trusting a catalog. What was installed from it stays."""
    done = control_once_started().send("DELETE", "widget-catalogs", name)
    terminal.report(done, f"Removed {name}.", as_json)


def new(name: str, /, *, folder: Path | None = None, as_json: Json = False) -> None:
    """Start a widget of your own, from a small one that works.

    Parameters
    ----------
    folder:
        Where to put it. By default, a folder of its name.
    """
    from deskhand.packs.widgets import authoring

    path = authoring.start(name, folder or Path(name))
    terminal.report(
        {"path": str(path.resolve())},
        f"Wrote {path}. Edit it, then run `deskhand widget pack {shlex.quote(str(path.parent))}`.",
        as_json,
    )


def pack(folder: Path, /, *, catalog: Path = Path("catalog"), key: Path | None = None, as_json: Json = False) -> None:
    """Package a widget into a catalog's folder, and sign the catalog.

    Parameters
    ----------
    catalog:
        The catalog's folder. By default, ./catalog.
    key:
        A minisign secret key. By default, one that Deskhand makes and keeps in its state folder.
    """
    from deskhand.packs.widgets import authoring

    path = key or terminal.state().folder / SIGNING_KEY
    secret = authoring.signing_key(path, lambda: _secret("The key's password: "), create=key is None)
    package, public = authoring.publish(folder.resolve(), catalog := catalog.resolve(), secret), secret.public
    if as_json:
        terminal.emit(package.model_dump() | {"catalog": str(catalog), "key": public})
        return
    say(f"Signed {package.file} into {terminal.short(str(catalog))}. To use it:")
    say(f"  deskhand widget catalog add mine {shlex.quote(str(catalog))} {public}")
    say(f"  deskhand widget install {package.name}")


def _commands() -> App:
    app = App("widget", manifest.commands["widget"], default_command=list_)
    catalogs = App("catalog", "Catalogs of third-party widgets.", default_command=list_catalogs)
    for name, command in (("list", list_catalogs), ("add", add_catalog), ("remove", remove_catalog)):
        catalogs.command(command, name=name)
    members: list[Callable[..., None]] = [list_, enable, disable, show, hide, install, remove, options, set_, new, pack]
    for position, member in enumerate(members):
        app.command(member, sort_key=position)
    app.command(catalogs)
    return app


widget = _commands()
