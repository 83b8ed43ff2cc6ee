"""Connecting MCP clients: an entry with absolute paths and the client's own token."""

import base64
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import urlencode

from deskhand.base.errors import Invalid, NotFound
from deskhand.base.state import State
from deskhand.daemon_connect import LABEL_VARIABLE, TOKEN_VARIABLE
from deskhand.gate.tokens import Tokens
from deskhand.ops import client_apps, client_hooks, client_presence, client_trial, client_visits, installation
from deskhand.ops.client_apps import App
from deskhand.ops.client_files import NAME, ClientFile, Unreadable
from deskhand.ops.client_trial import Trial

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
    """What is wrong. A valid entry has it where another of the client's files lacks one."""
    hooks: client_hooks.Status | None = None
    """None for a client that has none."""
    last_visit: dict[str, Any] | None = None
    """When it last connected with its token, and the name and version that it gave."""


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
    installed: bool | None = None
    next_step: str | None = None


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


def _repaired(app: App, old: dict[str, Any], own: dict[str, str], flags: list[str]) -> dict[str, Any]:
    fresh = entry_for(app, _variables(app, old) | own, flags)
    entry = fresh | {key: value for key, value in old.items() if key not in REMOTE_KEYS}
    return entry | {key: value for key, value in fresh.items() if key not in app.defaults}


class Clients:
    def __init__(self, state: State, tokens: Tokens) -> None:
        self._state, self._tokens = state, tokens

    def statuses(self) -> list[Status]:
        visits, made = client_visits.last(self._state), {one.name: one.created_at for one in self._tokens.clients()}

        def whole(app: App) -> Status:
            hooks = client_hooks.status(self._state, app.name) if app.name in client_hooks.CLIENTS else None
            visit, status = visits.get(app.name), self._status(app)
            if status.state == "absent" and app.rewrites_file and app.name in made:
                status = replace(
                    status, detail=f"Its entry is gone. {app.title} can erase one that is added while it runs."
                )
            is_current = visit and visit["at"] >= made.get(app.name, math.inf)
            return replace(status, hooks=hooks, last_visit=visit if is_current else None)

        return list(map(whole, client_apps.apps()))

    def _status(self, app: App) -> Status:
        installed = client_presence.is_installed(app)
        try:
            files = self.files_of(app)
        except Unreadable as error:
            return Status(app.name, app.title, "unreadable", str(error.path), installed, error.message)
        every = [self._status_in(file, app, installed) for file in files]
        present = [one for one in every if one.state != "absent"]
        worst = next((one for one in present if one.state != "valid"), (present or every)[0])
        if worst.state == "valid" and (lacking := next((one for one in every if one not in present), None)):
            return replace(worst, detail=f"One of its agents reads {lacking.path}, which has no entry.")
        return worst

    def _status_in(self, file: ClientFile, app: App, installed: bool) -> Status:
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

    def test(self, name: str) -> Trial:
        """An entry that names another program is never started."""
        status = self._status(app := client_apps.named(name))
        if status.state != "valid" or status.detail:
            mend = "" if status.state == "unreadable" else f" Run `deskhand connect {app.name}`."
            return Trial(False, f"Nothing was started. {status.detail or f'{app.title} has no entry.'}{mend}")
        for file in self.files_of(app):
            entry = file.entry or {}
            if entry.get("enabled") is False or entry.get("disabled") is True:
                return Trial(False, f"The entry is switched off in {file.path}, so {app.title} does not start it.")
            if not (trial := client_trial.run(app.title, _words(app, entry), _variables(app, entry))).ok:
                break
        return trial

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
        force: bool = False,
        dry_run: bool = False,
    ) -> Outcome:
        """Add the entry or repair it. A token that is still good is kept, and so is whatever the person added.

        `flags` gives the relay's, from the words of the entry as it is. With no word on `hooks`, those that are there
        are repaired. Only `force` adds an entry for a client that is not installed.
        """
        if label and (len(label.encode(errors="replace")) > 128 or not label.isprintable()):
            raise Invalid("invalid_label", "A label has at most 128 bytes and no control characters.")
        files = self.files_of(app := client_apps.named(name))  # If one cannot be read, nothing is changed.
        installed = client_presence.is_installed(app)
        if not (installed or force or dry_run or any(file.entry is not None for file in files)):
            raise NotFound(
                "client_not_installed",
                f"{app.title} is not installed here: neither its program nor its settings were found. Install it and "
                f"open it once, or write the entry ahead with `deskhand connect {app.name} --force`.",
            )
        if hooks is None and app.name in client_hooks.CLIENTS:
            hooks = client_hooks.status(self._state, app.name) == "broken" or None
        if hooks:
            hooks_changed = client_hooks.install(self._state, app.name, dry_run=dry_run)
        else:
            hooks_changed = hooks is False and client_hooks.remove(app.name, dry_run=dry_run)
        files = self.files_of(app)  # Gemini keeps both in one.
        olds = [file.entry or {} for file in files]
        tokens = (_variables(app, old).get(TOKEN_VARIABLE) for old in olds)
        token = next((token for token in tokens if self._is_own(app, token)), None)
        own = {"DESKHAND_HOME": str(self._state.folder)} | ({LABEL_VARIABLE: label} if label else {})
        own[TOKEN_VARIABLE] = token or (HIDDEN if dry_run else self._tokens.issue(app.name, replace=True))
        sources = [old or next(filter(None, olds), {}) for old in olds]  # A new file takes the flags of the other.
        entries = [_repaired(app, old, own, flags(_words(app, old))) for old in sources]
        if not dry_run:
            for file, entry in zip(files, entries, strict=True):
                file.save(entry)
            if approve_in_client is not None:
                self._tokens.set_approves_in_client(app.name, approve_in_client)
        variables = {key: value for key, value in _variables(app, entries[0]).items() if key.startswith("DESKHAND_")}
        shown = entry_for(app, variables | {TOKEN_VARIABLE: HIDDEN}, flags(_words(app, sources[0])))
        note = " ".join(filter(None, [app.note, client_hooks.TRUST if hooks and app.name == "codex" else None]))
        where, changed = str(client_hooks.path_of(app.name)) if hooks else None, entries != olds or hooks_changed
        path = str(files[0].path)
        return Outcome(app.name, app.title, path, changed, shown, note or None, where, installed, app.next_step)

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
    def files_of(app: App) -> list[ClientFile]:
        """Those that need the entry. Of files that the client merges, that is the one whose entry it would use."""
        files = [ClientFile(path, app.section) for path in app.files]
        if app.separate_files:
            return [file for file in files if file.path.parent.exists()] or files[:1]
        usual = next((file for file in files if file.path.exists()), files[0])
        return [next((file for file in reversed(files) if file.entry is not None), usual)]
