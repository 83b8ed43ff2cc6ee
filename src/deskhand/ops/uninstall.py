"""Taking Deskhand off this computer: all that points at it and, if asked, its data."""

import contextlib
import os
import shutil
import sqlite3
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from deskhand import daemon_connect, host
from deskhand.base import origin
from deskhand.base.database import Database
from deskhand.base.errors import Invalid, ToolError, from_os_error
from deskhand.base.manifest import manifests
from deskhand.base.paths import within
from deskhand.base.settings_file import SettingsFile
from deskhand.base.state import State
from deskhand.gate.tokens import Tokens
from deskhand.ops import client_apps, client_hooks, completion, lifecycle, service
from deskhand.ops.client_files import ClientFile, Unreadable
from deskhand.ops.clients import Clients
from deskhand.ops.installation import Installation
from deskhand.person.keys import Keys
from deskhand.sandbox import scratch
from deskhand.workspace.policy import PathPolicy

TRAY_LOCK = "tray.lock"


@dataclass(frozen=True)
class Step:
    text: str
    """What it does, as an order: "Disconnect Cursor"."""
    run: Callable[[], object]
    needs_the_rest: bool = False
    """It is left out if another step failed, since trying again needs what it would remove."""


@dataclass(frozen=True)
class Report:
    done: list[str]
    failed: dict[str, str]
    """Why, by step."""

    @property
    def lines(self) -> list[str]:
        return [
            *(f"Done: {text}" for text in self.done),
            *(f"Not done: {text}. {why}" for text, why in self.failed.items()),
        ]


def plan(state: State, *, purge: bool = False) -> list[Step]:
    """It changes nothing. The program that install.sh put in place goes too; `origin` knows how any other does."""
    steps = [Step("Stop Deskhand", partial(lifecycle.stop, state))] if state.folder.exists() else []
    if service.is_recorded(state):
        steps.append(Step("Remove the login service", partial(service.remove, state)))
    steps += [*of_packs(state), *_clients(state), *_desktop(state)]
    if purge and state.folder.exists():
        steps.append(_data(state))
    return [*steps, *_program()]


def of_packs(state: State) -> list[Step]:
    return [step for one in manifests() if one.uninstall for step in one.find(one.uninstall)(state)]


def carry_out(steps: list[Step]) -> Report:
    report = Report([], {})
    for step in steps:
        try:
            if step.needs_the_rest and report.failed:
                raise ToolError("left_out", "It waits for the steps above.")
            step.run()
            report.done.append(step.text)
        except (ToolError, OSError) as error:
            report.failed[step.text] = (from_os_error(error) if isinstance(error, OSError) else error).message
    return report


def _clients(state: State) -> Iterator[Step]:
    """An entry for another state folder stays. One that cannot be read is tried if it names Deskhand."""

    def holds_entry(app: client_apps.App, path: Path) -> bool:
        try:
            entry = ClientFile(path, app.section).entry
        except Unreadable:
            return not os.access(path, os.R_OK) or (path.is_file() and b"deskhand" in path.read_bytes())
        variables = entry.get(app.variables_key) if entry else None
        named = variables.get("DESKHAND_HOME") if isinstance(variables, dict) else None
        return entry is not None and Path(str(named or "~/.deskhand")).expanduser().resolve() == state.folder

    def disconnect(name: str) -> None:
        with tempfile.TemporaryDirectory() as empty, contextlib.closing(_database(state, Path(empty))) as database:
            Clients(state, Tokens(database)).disconnect(name)

    for app in client_apps.apps():
        if any(holds_entry(app, path) for path in app.files):
            yield Step(f"Disconnect {app.title}", partial(disconnect, app.name))
        elif app.name in client_hooks.CLIENTS and client_hooks.lead_to(state, app.name):
            yield Step(f"Remove the hooks from {app.title}", partial(client_hooks.remove, app.name))


def _database(state: State, empty: Path) -> Database:
    """One that is gone or damaged holds no token that works, and must not keep Deskhand installed."""
    with contextlib.suppress(sqlite3.DatabaseError):
        if state.database.exists():
            return Database(state.database)
    return Database(empty / state.database.name)


def _desktop(state: State) -> Iterator[Step]:
    if state.flag(TRAY_LOCK) and daemon_connect.is_held(str(state.folder), TRAY_LOCK):
        yield Step("Quit the menu-bar app", partial(_quit_tray, state))
    if (item := host.new_session().login_item).exists():
        yield Step("Stop the menu-bar app from starting at login", item.unlink)
    if (handler := host.new_machine(lambda _: None, os.environ).links_handler("deskhand")).exists():
        yield Step(
            "Remove the handler of deskhand:// links",
            partial(shutil.rmtree, handler) if handler.is_dir() else handler.unlink,
        )
    if completion.scripts():
        yield Step("Remove the shell completion", completion.remove)


def _quit_tray(state: State) -> None:
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, SystemError):  # On macOS psutil raises the last now and then.
            process, lock = psutil.Process(pid), str(state.folder / TRAY_LOCK)
            if "tray" in process.cmdline() and any(file.path == lock for file in process.open_files()):
                process.terminate()


def _data(state: State) -> Step:
    policy = PathPolicy(SettingsFile(state).or_defaults(), state.folder)
    if own := next((path for path in (policy.home, *policy.workspaces) if within(path, str(state.folder))), None):
        raise Invalid("state_holds_files", f"{state.folder} holds {own}, so it is not deleted. Nothing was changed.")
    mark = os.path.basename(scratch.folder(policy))
    folders = [Path(scratch.folder(policy)), Path(policy.delegated, mark)]
    folders += Path(policy.home).glob(f"snap/*/common/deskhand-{mark}")
    if {path.name for path in Path(policy.delegated).glob("*")} <= {mark, "run"}:  # No other state folder uses it.
        folders.append(Path(policy.delegated))

    def delete() -> None:
        for name in state.read("keys"):
            Keys(state).remove(name)
        for folder in (*folders, state.folder):
            _delete_tree(folder)
        with contextlib.suppress(OSError):  # Another state folder's caches may be in it.
            folders[0].parent.rmdir()

    what = "the undo history, memories, settings, saved keys and agents' unapplied work"
    return Step(f"Delete {state.folder} for good, with {what}", delete, needs_the_rest=True)


def _delete_tree(top: Path) -> None:
    """Some caches, such as Go's, are of folders that nobody may write in."""
    if top.is_symlink():
        top.unlink()
    elif top.exists():
        for folder, inner, _ in os.walk(top):
            for name in inner:
                if not os.path.islink(path := os.path.join(folder, name)):
                    os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(top)


def _program() -> Iterator[Step]:
    link, own = Path.home() / ".local/bin/deskhand", Installation.of_this_copy()
    target = own.launcher if own else Path(sys.executable).with_name("deskhand")
    # uv and pipx remove the link that they made. `deskhand setup` makes one for the others.
    if origin.kind() not in ("uv", "pipx") and link.is_symlink() and link.resolve() == target.resolve():
        yield Step(f"Remove {link}", link.unlink, needs_the_rest=True)
    if own:
        yield Step(f"Remove the program, in {own.root}", partial(shutil.rmtree, own.root), needs_the_rest=True)
