"""`deskhand config`. It writes the settings file, so it works whether or not the daemon runs."""

import json
import os
import shlex
from typing import TYPE_CHECKING

from cyclopts import App

from deskhand import terminal
from deskhand.base.errors import Invalid
from deskhand.terminal import Json, Verbatim

if TYPE_CHECKING:
    from deskhand.base.settings_file import SettingsFile


def commands() -> App:
    app = App("config", "Read and change settings.", default_command=show)
    app.command(show, name="list")
    for command in (get, set_, add, remove):
        app.command(command)
    return app


def settings_file() -> "SettingsFile":
    from deskhand.base.settings_file import SettingsFile

    return SettingsFile(terminal.state())


def folder(text: str) -> str:
    path = os.path.realpath(os.path.expanduser(text))
    if not os.path.lexists(path):
        raise Invalid(
            "not_a_folder", f"{path} does not exist. Name a folder that does, or run `mkdir -p {shlex.quote(path)}`."
        )
    if not os.path.isdir(path):
        raise Invalid("not_a_folder", f"{path} is not a folder.")
    return path


def show(*, as_json: Json = False) -> None:
    """Show every setting."""
    from deskhand.base.settings_file import FIELDS

    settings = settings_file().current()
    if as_json:
        terminal.emit(settings.model_dump(mode="json"))
    else:
        print("\n".join(f"{key} = {json.dumps(settings.value(key), ensure_ascii=False)}" for key in FIELDS))


def get(key: str, /, *, as_json: Json = False) -> None:
    """Print one setting, such as profile or shell.enabled."""
    from deskhand.base.settings_file import value_of

    value = value_of(settings_file().current(), key)
    print(value if isinstance(value, str) and not as_json else json.dumps(value, ensure_ascii=False))


def set_(key: str, value: Verbatim, /, *, as_json: Json = False) -> None:
    """Change one setting. Write a list as a,b or as '["a", "b"]'."""
    from deskhand.base.settings_file import parse

    parsed = parse(key, value)
    if key == "workspaces":
        parsed = [
            entry if not isinstance(entry, str) or entry.startswith(("/", "~")) else folder(entry) for entry in parsed
        ]
    settings_file().set(key, parsed)
    _report(key, as_json)
    if isinstance(parsed, list) and len(parsed) > 1 and not value.lstrip().startswith("["):
        whole = shlex.quote(json.dumps([value], ensure_ascii=False))
        terminal.aside(f"That is {len(parsed)} entries, split at commas. For one, write {whole}.")


def add(key: str, entry: Verbatim, /, *, as_json: Json = False) -> None:
    """Add an entry to a list, such as workspaces or web.allow."""
    settings_file().add(key, folder(entry) if key == "workspaces" else entry)
    _report(key, as_json)


def remove(key: str, entry: Verbatim, /, *, as_json: Json = False) -> None:
    """Take an entry out of a list."""
    from deskhand.base.settings_file import value_of

    file = settings_file()
    held = value_of(file.current(), file.list_key(key))
    same = (lambda text: os.path.realpath(os.path.expanduser(text))) if key == "workspaces" else str
    if not (found := [other for other in held if same(other) == same(entry)]):
        raise Invalid("not_in_list", f"{entry} is not in {key}, which is {json.dumps(held)}.")
    file.set(key, [other for other in held if other not in found])
    _report(key, as_json)


def _report(key: str, as_json: bool) -> None:
    file = settings_file()
    value = file.current().value(key)
    if as_json:
        terminal.emit({"key": key, "value": value})
        return
    print(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    if key in file.overridden:
        print(f"The file was changed, but {file.overridden[key]} overrides it.")
    elif key.endswith("port"):
        print("It applies after `deskhand restart`.")
