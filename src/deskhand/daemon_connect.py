"""How a process finds the daemon, and starts it if it may. Standard library only, because the relay uses it.

The daemon holds `daemon.lock` for as long as it lives, so a stale file or a reused pid never passes for it. Whoever
starts or stops it holds `start.lock`, so clients that arrive together get one daemon.
"""

import contextlib
import fcntl
import json
import os
import socket
import sys
import time
from collections.abc import Iterator

SOCKET = "agent.sock"
DAEMON_LOCK = "daemon.lock"
START_LOCK = "start.lock"
STOPPED = "stopped"
INSTALLATION = "installation.json"
TOKEN_VARIABLE = "DESKHAND_TOKEN"
LABEL_VARIABLE = "DESKHAND_LABEL"
RUN_VARIABLE = "DESKHAND_RUN"
"""Under `deskhand run`: the run's id, a space, and the state folder."""
START_SECONDS = 60
CRASH_LOG_LIMIT = 64 << 20


class StartFailed(Exception):
    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def state_folder() -> str:
    return os.path.realpath(os.path.expanduser(os.environ.get("DESKHAND_HOME") or "~/.deskhand"))


def open_private(folder: str, name: str, flags: int = os.O_RDWR) -> int:
    os.makedirs(folder, 0o700, exist_ok=True)
    return os.open(os.path.join(folder, name), flags | os.O_CREAT, 0o600)


def is_held(folder: str, name: str) -> bool:
    try:
        with open(os.path.join(folder, name), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def hold(folder: str, name: str) -> int | None:
    """Take a lock until its descriptor is closed. None if another process has it."""
    lock = open_private(folder, name)
    for _ in range(50):  # `is_held` takes it for an instant.
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        time.sleep(0.02)
    os.close(lock)
    return None


def is_running(folder: str) -> bool:
    return is_held(folder, DAEMON_LOCK)


def was_stopped(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, STOPPED))


@contextlib.contextmanager
def turn_to_start(folder: str) -> Iterator[int]:
    lock = open_private(folder, START_LOCK)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)  # Also for a daemon that was given it.
        os.close(lock)


def connect(folder: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        # A socket's address holds about 100 bytes. A relative one fits however deep the state folder lies.
        with contextlib.chdir(folder):
            connection.connect(SOCKET)
    except OSError:
        connection.close()
        raise
    return connection


def installation_root() -> str | None:
    """The folder that install.sh made, if this Python is that of one of its versions."""
    root = os.path.normpath(os.path.join(os.path.realpath(sys.prefix), "../../.."))
    return root if os.path.exists(os.path.join(root, INSTALLATION)) else None


def module_command(module: str, *words: str) -> list[str]:
    """Of the version that is current now: a relay or a tray outlives updates, and must not start an old daemon."""
    root = installation_root()
    python = os.path.realpath(os.path.join(root, "current")) + "/venv/bin/python" if root else sys.executable
    # -P keeps the working folder, which may be a workspace, off the import path.
    return [python, "-P", "-m", module, *words]


def daemon_command(*flags: str) -> list[str]:
    return module_command("deskhand.daemon", *flags)


def daemon_environment(folder: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in (TOKEN_VARIABLE, LABEL_VARIABLE)}
    return inherited | {"DESKHAND_HOME": folder}


def is_under_run(folder: str) -> bool:
    return os.environ.get(RUN_VARIABLE, "").partition(" ")[2] == folder


def spawn(folder: str, *flags: str, turn: int | None = None) -> None:
    """Start a detached daemon and wait for the one line in which it says that it serves, or why it cannot.

    Given the `turn` to start, the daemon holds it until then. Others then still wait if this process is killed.
    """
    import subprocess

    if is_under_run(folder):  # All that the daemon wrote would be recorded as that program's.
        raise StartFailed("Deskhand cannot start under `deskhand run`. Run `deskhand start` in another terminal.")

    os.makedirs(logs := os.path.join(folder, "logs"), 0o700, exist_ok=True)
    with open(open_private(logs, "crash.log", os.O_WRONLY | os.O_APPEND), "ab") as crash_log:
        if crash_log.tell() > CRASH_LOG_LIMIT:  # The daemon rotates it, but only one that gets as far as serving.
            crash_log.truncate(0)
        try:
            report = subprocess.run(
                daemon_command("--detach", *flags),
                stdin=subprocess.DEVNULL if turn is None else turn,
                stdout=subprocess.PIPE,
                stderr=crash_log,
                env=daemon_environment(folder),
                cwd="/",
                start_new_session=True,
                timeout=START_SECONDS,
                check=False,
            ).stdout
        except subprocess.TimeoutExpired:
            raise StartFailed(f"Deskhand was not ready after {START_SECONDS} s. See `deskhand logs`.") from None
    if not report:
        raise StartFailed("Deskhand ended while starting. See `deskhand logs crash`.")
    if error := (answer := json.loads(report)).get("error"):
        raise StartFailed(error, answer["exit_code"])
