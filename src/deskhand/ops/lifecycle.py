"""Starting, stopping and restarting the daemon."""

import contextlib
import signal
import subprocess
import time
from typing import Any

from deskhand import daemon_connect
from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.daemon_connect import StartFailed
from deskhand.ops import notes, supervision
from deskhand.ops.health import status, status_once_open, unverified

__all__ = ["end", "require_restartable", "restart", "start", "status", "status_once_open", "stop"]

STOP_SECONDS = 20
RETRY_SECONDS = 1


def start(state: State) -> bool:
    """False if it was already running."""
    folder = str(state.folder)
    with daemon_connect.turn_to_start(folder):
        state.set_flag(daemon_connect.STOPPED, False)
        if daemon_connect.is_running(folder):
            return False
        supervision.forget_attempts(state)
        daemon_connect.spawn(folder, "--strict")
    return True


def stop(state: State) -> bool:
    """False if it was not running. The stop is recorded first, so that no client or supervisor starts it again."""
    with daemon_connect.turn_to_start(str(state.folder)):
        state.set_flag(daemon_connect.STOPPED, True)
        return end(state)


def end(state: State) -> bool:
    """The daemon and its supervisor, with no stop recorded. For whoever holds the turn to start."""
    with supervision.dismissed(state):
        return _end_daemon(state)


def _end_daemon(state: State) -> bool:
    import psutil

    from deskhand.ops import daemons

    folder, found = str(state.folder), daemons.find(state)
    # One that is on its way out has no command line left, and its lock for a moment more.
    for number, seconds in ((signal.SIGTERM, STOP_SECONDS if found else 1), (signal.SIGKILL, 5 if found else 1)):
        for process in found:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
                process.resume()  # One that was suspended would never see the signal.
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if not (daemon_connect.is_running(folder) or any(map(daemons.lives, found))):
                return bool(found)
            time.sleep(0.02)
    if not any(map(daemons.lives, found)):
        raise ToolError("ownership_unverified", unverified(state))
    raise ToolError("stop_failed", f"Deskhand (pid {found[0].pid}) did not stop.")


def require_restartable(state: State) -> None:
    """Raises for whatever is known to make a new daemon fail: its settings, its ports, its programs or its own code."""
    from deskhand.base.settings_file import SettingsFile
    from deskhand.ops import daemons, ports, public

    settings = SettingsFile(state).current()
    public.tunnel_command(settings, state, 0)
    held = notes.read(state, "daemon") if daemons.find(state) else {}
    own = {key: 0 for key in ports.KEYS if getattr(settings, key) in (held.get("port"), held.get("control_port"))}
    if problem := ports.conflict(settings.model_copy(update=own)):
        raise ToolError("port_conflict", problem)
    try:
        command, seconds = daemon_connect.daemon_command("--load"), daemon_connect.START_SECONDS
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False)
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] if done.returncode else None
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    if said is not None:
        raise ToolError("installation_broken", f"Deskhand's own code does not load ({said}). See `deskhand doctor`.")


def restart(state: State) -> dict[str, Any]:
    """Gives the status afterwards. A working daemon is left alone unless the checks pass."""
    folder, record = str(state.folder), {"at": time.time()}

    def note(result: str, message: str = "") -> None:
        state.write(supervision.RESTART, record | {"result": result, "message": message})

    try:
        require_restartable(state)
    except ToolError as error:
        note("refused", error.message)
        raise
    try:
        with daemon_connect.turn_to_start(folder):
            record["old_pid"] = notes.read(state, "daemon").get("pid", 0)
            note("running")
            state.set_flag(daemon_connect.STOPPED, False)
            supervision.forget_attempts(state)
            _replace_daemon(state)
    except (StartFailed, ToolError) as error:
        note("failed", message := f"{error} `deskhand doctor` may say more; then run `deskhand start`.")
        raise StartFailed(message) from None
    report = status_once_open(state)
    note("succeeded" if report["ok"] else "degraded" if report["server"]["health"] else "failed", report["remediation"])
    return report | {"last_restart": notes.read(state, supervision.RESTART)}


def _replace_daemon(state: State) -> None:
    _end_daemon(state)
    try:
        daemon_connect.spawn(str(state.folder), "--strict")
    except StartFailed:
        time.sleep(RETRY_SECONDS)
        _end_daemon(state)
        daemon_connect.spawn(str(state.folder), "--strict")
