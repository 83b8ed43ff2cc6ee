"""Connecting MCP clients: an entry with absolute paths and the client's own token."""

import base64
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

from deskhand.base.errors import Invalid
from deskhand.base.state import State
from deskhand.daemon_connect import LABEL_VARIABLE, TOKEN_VARIABLE
from deskhand.gate.tokens import Tokens
from deskhand.ops import client_apps, client_hooks, installation
from deskhand.ops.client_apps import App
from deskhand.ops.client_files import NAME, ClientFile, Unreadable

CC_SWITCH = "cc-switch"
HIDDEN = "<token>"
# An entry that reached Deskhand over HTTP would contradict the command that is written now.
REMOTE_KEYS = ("url", "serverUrl", "httpUrl", "headers", "http_headers", "bearer_token_env_var", "type")


@dataclass(frozen=True)
class Status:
    name: str
    title: str
    state: Literal["valid", "path_moved", "token_invalid", "unreadable", "absent"]
    path: str
    installed: bool
    detail: str | None = None
    hooks: client_hooks.Status | None = None
    """None for a client that has none."""


@dataclass(frozen=True)
class Outcome:
    name: str
    title: str
    path: str
    changed: bool
    entry: dict[str, Any] | None = None
    """Without its token."""
    note: str | None = None
    hooks: str | None = None
    """The file that holds its hooks."""


def command() -> list[str]:
    """What starts the relay."""
    return [*installation.command(), "mcp"]


def _words(app: App, entry: dict[str, Any]) -> list[Any]:
    words = entry.get("command" if app.joined_command else "args")
    return [*([] if app.joined_command else [entry.get("command")]), *(words if isinstance(words, list) else ())]


def _variables(app: App, entry: dict[str, Any]) -> dict[str, Any]:
    return dict(found) if isinstance(found := entry.get(app.variables_key), dict) else {}


def entry_for(app: App, variables: dict[str, str], flags: list[str] | None = None) -> dict[str, Any]:
    program, *arguments = words = [*command(), *(flags or ())]
    return {
        **app.defaults,
        **({"command": words} if app.joined_command else {"command": program, "args": arguments}),
        app.variables_key: variables,
    }


class Clients:
    def __init__(self, state: State, tokens: Tokens) -> None:
        self._state, self._tokens = state, tokens

    def statuses(self) -> list[Status]:
        def hooks(app: App) -> client_hooks.Status | None:
            return client_hooks.status(self._state, app.name) if app.name in client_hooks.CLIENTS else None

        return [replace(self._status(app), hooks=hooks(app)) for app in client_apps.apps()]

    def _status(self, app: App) -> Status:
        folders = {path.parent for path in app.files} - {Path.home()}
        installed = any(map(os.path.exists, (*app.files, *folders))) or bool(app.program and shutil.which(app.program))
        try:
            file = self.file_of(app)
        except Unreadable as error:
            return Status(app.name, app.title, "unreadable", str(app.files[0]), installed, error.message)
        about = (str(file.path), installed)
        if file.entry is None:
            return Status(app.name, app.title, "absent", *about)
        words, variables = _words(app, file.entry), _variables(app, file.entry)
        home = os.path.realpath(os.path.expanduser(str(variables.get("DESKHAND_HOME", "~/.deskhand"))))
        if words[: len(command())] != command() or home != str(self._state.folder):
            return Status(
                app.name, app.title, "path_moved", *about, "Its entry points to another copy of Deskhand, or to none."
            )
        if not self._is_own(app, variables.get(TOKEN_VARIABLE)):
            return Status(
                app.name, app.title, "token_invalid", *about, "Its token is missing, revoked or another client's."
            )
        return Status(app.name, app.title, "valid", *about)

    def connect(
        self,
        name: str,
        *,
        label: str | None = None,
        approve_in_client: bool | None = None,
        flags: Callable[[list[Any]], list[str]] = lambda words: (
            words[words.index("mcp") + 1 :] if "mcp" in words else []
        ),
        hooks: bool | None = None,
        dry_run: bool = False,
    ) -> Outcome:
        """Add the entry or repair it. A token that is still good is kept, and so is whatever the person added.

        `flags` gives the relay's, from the words of the entry as it is. With no word on `hooks`, those that are there
        are repaired.
        """
        if label and (len(label.encode(errors="replace")) > 128 or not label.isprintable()):
            raise Invalid("invalid_label", "A label has at most 128 bytes and no control characters.")
        self.file_of(app := client_apps.named(name))  # If it cannot be read, nothing is changed.
        if hooks is None and app.name in client_hooks.CLIENTS:
            hooks = client_hooks.status(self._state, app.name) == "broken" or None
        if hooks:
            hooks_changed = client_hooks.install(self._state, app.name, dry_run=dry_run)
        else:
            hooks_changed = hooks is False and client_hooks.remove(app.name, dry_run=dry_run)
        file = self.file_of(app)  # Gemini keeps both in one.
        old = file.entry or {}
        chosen = flags(_words(app, old))
        variables = (
            _variables(app, old)
            | {"DESKHAND_HOME": str(self._state.folder)}
            | ({LABEL_VARIABLE: label} if label else {})
        )
        if not self._is_own(app, variables.get(TOKEN_VARIABLE)):
            variables[TOKEN_VARIABLE] = HIDDEN if dry_run else self._tokens.issue(app.name, replace=True)
        fresh = entry_for(app, variables, chosen)
        entry = fresh | {key: value for key, value in old.items() if key not in REMOTE_KEYS}
        entry |= {key: value for key, value in fresh.items() if key not in app.defaults}
        if not dry_run:
            file.save(entry)
            if approve_in_client is not None:
                self._tokens.set_approves_in_client(app.name, approve_in_client)
        shown = fresh | {
            app.variables_key: {
                k: HIDDEN if k == TOKEN_VARIABLE else v for k, v in variables.items() if k.startswith("DESKHAND_")
            }
        }
        note = " ".join(filter(None, [app.note, client_hooks.TRUST if hooks and app.name == "codex" else None]))
        where = str(client_hooks.path_of(app.name)) if hooks else None
        return Outcome(app.name, app.title, str(file.path), entry != old or hooks_changed, shown, note or None, where)

    def disconnect(self, name: str, *, dry_run: bool = False) -> Outcome:
        app = client_apps.named(name)
        if not dry_run and any(client.name == app.name for client in self._tokens.clients()):
            self._tokens.revoke(app.name)  # First, so that a file that cannot be read does not keep its access.
        had_hooks = client_hooks.remove(app.name, dry_run=dry_run)
        holding = [file for path in app.files if (file := ClientFile(path, app.section)).entry is not None]
        for file in () if dry_run else holding:
            file.save(None)
        where = str(client_hooks.path_of(app.name)) if had_hooks else None
        path = str(holding[-1].path if holding else where or app.files[0])
        return Outcome(app.name, app.title, path, bool(holding) or had_hooks, hooks=where)

    def cc_switch_link(self) -> str:
        """It holds no token: a link is pasted and logged, and CC-Switch would share one token among several clients."""
        entry = entry_for(App(CC_SWITCH, "CC-Switch", ()), {"DESKHAND_HOME": str(self._state.folder)})
        config = base64.b64encode(json.dumps({"mcpServers": {NAME: entry}}).encode()).decode()
        return "ccswitch://v1/import?" + urlencode(
            {"resource": "mcp", "apps": "claude,codex,gemini,opencode", "config": config}
        )

    def _is_own(self, app: App, token: Any) -> bool:
        return (
            isinstance(token, str) and (client := self._tokens.identify(token)) is not None and client.name == app.name
        )

    @staticmethod
    def file_of(app: App) -> ClientFile:
        """The file whose entry the client would use; else the first that exists; else the usual one."""
        files = [ClientFile(path, app.section) for path in app.files]
        present = [file for file in files if file.path.exists()] or [
            file for file in files if file.path.parent.exists()
        ]
        return next((file for file in reversed(files) if file.entry is not None), (present or files)[0])
