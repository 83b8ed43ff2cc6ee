"""Starting Deskhand at login, through launchd or systemd."""

import contextlib
import os
import time
from typing import TYPE_CHECKING, Any

from deskhand import daemon_connect
from deskhand.base.errors import Conflict, ToolError
from deskhand.base.state import State, replace_file
from deskhand.ops import notes

if TYPE_CHECKING:
    from deskhand.host.login_service import LoginService

RECORD, LOCK = "service", "service.lock"
# Never a variable that may hold a secret: anyone on the computer can read a service's environment.
CARRIED = ("PATH", "SHELL", "LANG")
LEAVE_SECONDS = 40


def _manager(state: State) -> "LoginService":
    from deskhand.base.settings_file import SettingsFile
    from deskhand.gate.checks import CheckContext
    from deskhand.host import login_service

    return login_service.new(CheckContext(state, SettingsFile(state).or_defaults()).find_program)


def is_recorded(state: State) -> bool:
    """Even by a damaged record, which the next `install` replaces."""
    return state.flag(f"{RECORD}.json")


def status(state: State) -> dict[str, Any]:
    from deskhand.ops import installation

    manager, record = _manager(state), notes.read(state, RECORD)
    installed = is_recorded(state) and manager.path.exists()
    return {
        "manager": manager.name,
        "path": str(manager.path),
        "installed": installed,
        "running": daemon_connect.is_held(str(state.folder), LOCK),
        "moved": installed and record.get("command") != installation.command(),
    }


def install(state: State) -> dict[str, Any]:
    """If the manager refuses, what was there before is put back."""
    from deskhand.base.settings_file import SettingsFile
    from deskhand.ops import installation

    manager, command = _manager(state), installation.command()
    before = manager.path.read_bytes() if manager.path.exists() else None
    if before is not None and not is_recorded(state):
        raise Conflict("service_exists", f"{manager.path} was not made for this state folder. Remove it first.")
    environment = {name: os.environ[name] for name in CARRIED if name in os.environ}
    os.close(
        daemon_connect.open_private(str(logs := state.subfolder("logs")), "crash.log")
    )  # Or it would not be private.
    environment["DESKHAND_HOME"] = str(state.folder)
    definition = manager.definition([*command, "service", "run"], environment, logs / "crash.log")
    manager.path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(manager.path, definition, 0o644)
    stopped = state.flag(daemon_connect.STOPPED)
    try:
        state.set_flag(daemon_connect.STOPPED, False)
        manager.enable()
    except ToolError:
        state.set_flag(daemon_connect.STOPPED, stopped)
        if before is None:
            with contextlib.suppress(ToolError):
                manager.disable()
            manager.path.unlink()
        else:
            replace_file(manager.path, before, 0o644)
        raise
    state.write(RECORD, {"command": command})
    left_out = [*SettingsFile(state).overridden.values(), *(["MCP_API_KEY"] if "MCP_API_KEY" in os.environ else [])]
    return status(state) | {"advice": manager.advice(), "variables_left_out": left_out}


def remove(state: State) -> bool:
    """False if there was none. A daemon that was running goes on, or is started again."""
    if not is_recorded(state):
        return False
    manager, folder = _manager(state), str(state.folder)
    was_running = daemon_connect.is_running(folder)
    if installed := manager.path.exists():
        manager.disable()
        manager.path.unlink()
    state.set_flag(f"{RECORD}.json", False)
    deadline = time.monotonic() + LEAVE_SECONDS
    while installed and daemon_connect.is_held(folder, LOCK) and time.monotonic() < deadline:
        time.sleep(0.05)
    with daemon_connect.turn_to_start(folder):
        if was_running and not (daemon_connect.is_running(folder) or daemon_connect.was_stopped(folder)):
            daemon_connect.spawn(folder)
    return installed


def wake(state: State) -> None:
    """After a start: the service ended at the last stop. `deskhand doctor` says so if it does not come back."""
    if is_recorded(state) and not daemon_connect.is_held(str(state.folder), LOCK):
        with contextlib.suppress(ToolError):
            _manager(state).wake()
