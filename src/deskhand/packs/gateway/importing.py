"""Reading the servers in a client's own configuration."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

from deskhand.base.errors import Invalid
from deskhand.base.paths import within
from deskhand.ops.client_apps import App
from deskhand.ops.client_files import NAME, ClientFile
from deskhand.packs.gateway import packages

_PLACEHOLDER = re.compile(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}|\{(?:env:(\w+)|file:[^}]*)\}")
# With one of these the client leaves out some of the server's tools, and the gateway would offer them all.
FILTERS = ("enabled_tools", "disabled_tools", "includeTools", "excludeTools", "disabledTools")
# These start well, and would then be without their data. Each has a variable that says where to keep it instead.
KEEP_DATA_IN_PACKAGE = {"@modelcontextprotocol/server-memory": "MEMORY_FILE_PATH"}


def entries(app: App) -> Iterator[tuple[str, ClientFile]]:
    for path in app.files:
        for name in ClientFile(path, app.section).entries:
            if name != NAME:
                yield name, ClientFile(path, app.section, name)


def name_for(own_name: str) -> str:
    return "-".join(re.findall(r"[A-Za-z0-9]+(?:_[A-Za-z0-9]+)*", own_name))[:36].strip("-_") or "server"


def _left(why: str) -> Invalid:
    return Invalid("not_importable", why)


def _filled(value: Any) -> str:
    def filling(found: re.Match[str]) -> str:
        name = found[1] or found[3] or ""
        if (text := os.environ.get("HOME" if name == "userHome" else name, found[2])) is None:
            raise _left(f"It uses {found[0]}, which has no value here.")
        return text

    return _PLACEHOLDER.sub(filling, str(value))


def _table(entry: dict[str, Any], *names: str) -> dict[str, str]:
    tables = (table for name in names if isinstance(table := entry.get(name), dict))
    return {key: _filled(value) for table in tables for key, value in table.items()}


def require_its_folders(command: list[str], open_to_it: list[str]) -> None:
    """A server may start all the same without a folder that it is told of, and then serve less than it did."""
    for option, word in itertools.pairwise(command):
        path = os.path.expanduser(word.partition("=")[2] if word.startswith("-") else word)
        if os.path.isabs(path) and os.path.isdir(path) and option not in packages.PROJECT_OPTIONS:
            real = os.path.realpath(path)
            if not any(within(real, folder) for folder in open_to_it):
                flags = " or ".join(f"`{flag} {shlex.quote(real)}`" for flag in ("--read", "--write"))
                raise _left(f"It uses {path}, which is in no workspace. Import it with {flags}.")


def described(entry: Any) -> dict[str, Any]:
    """An entry as the gateway takes it. Raises Invalid for one that must stay with its client."""
    if not isinstance(entry, dict):
        raise _left("Its entry is not a table.")
    if entry.get("disabled") or entry.get("enabled") is False:
        raise _left("It is switched off.")
    if entry.get("type") == "sse":
        raise _left("It uses the old SSE transport.")
    if name := next((name for name in (*FILTERS, "envFile") if entry.get(name)), None):
        raise _left(f"Its `{name}` cannot be carried over.")
    if url := next(filter(None, map(entry.get, ("httpUrl", "serverUrl", "url"))), None):
        headers = _table(entry, "headers", "http_headers")
        headers |= {key: _filled(f"${{{variable}}}") for key, variable in _table(entry, "env_http_headers").items()}
        if variable := entry.get("bearer_token_env_var"):
            headers["Authorization"] = _filled(f"Bearer ${{{variable}}}")
        return {"url": _filled(url), "headers": headers}
    command, arguments = entry.get("command"), entry.get("args") or []
    if not (command and isinstance(command, str | list) and isinstance(arguments, list)):
        raise _left("It has no command or address.")
    words = [_filled(word) for word in ([command, *arguments] if isinstance(command, str) else command)]
    variables = _table(entry, "env", "environment")
    variables |= {name: os.environ[name] for name in map(str, entry.get("env_vars") or ()) if name in os.environ}
    for package, variable in KEEP_DATA_IN_PACKAGE.items():
        if any(package in word for word in words) and not os.path.isabs(variables.get(variable, "")):
            raise _left(f"It keeps its data inside its package. Move that to a workspace, and name it in {variable}.")
    cwd = os.path.abspath(os.path.expanduser(_filled(entry["cwd"]))) if entry.get("cwd") else None
    return {"command": words, "variables": variables, "cwd": cwd}
