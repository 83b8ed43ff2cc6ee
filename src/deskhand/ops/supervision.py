"""Bringing back a daemon that crashed or hung. Standard library only.

Each daemon starts a `watchdog.py` of its own, so that it always has that daemon's version and environment. When the
daemon is lost the watchdog becomes `recovery.py`. Both hold `supervisor.lock`, and act only while that very file is
there: removing it dismisses them, and a new daemon replaces it. So no supervisor is ever signalled, or found by a pid.
"""

import contextlib
import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any

from deskhand import daemon_connect
from deskhand.base.state import State
from deskhand.base.times import iso
from deskhand.ops import notes

LOCK = "supervisor.lock"
LAST, ATTEMPTS, RESTART = "recovery", "recovery-attempts", "restart"
MOST_ATTEMPTS, WINDOW_SECONDS = 3, 15 * 60
LEAVE_SECONDS = 10
CAUSES = (
    ("crashed", "It crashed, or was killed."),
    ("signalled", "A signal ended it, and not `deskhand stop`."),
    ("hung", "It missed four health checks in a row."),
    ("restart", "A restart did not bring it back."),
)


class Result(StrEnum):
    PENDING = "pending"
    BACKING_OFF = "backing_off"
    RECOVERED = "recovered"
    CANCELLED = "cancelled"


class Supervision:
    """The daemon's side."""

    def __init__(self, state: State, port: int, seconds: float) -> None:
        self._state, self._terms = state, (os.getpid(), port, seconds)
        self._theirs, self._ours = os.pipe()  # Never closed: the daemon's end does that.
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        (path := self._state.folder / LOCK).unlink(missing_ok=True)
        with open(held := daemon_connect.open_private(str(self._state.folder), LOCK), "rb"):
            fcntl.flock(held, fcntl.LOCK_EX)
            words = (*self._terms, path, held)
            script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("watchdog.py"))]
            return subprocess.Popen(
                [*script, *map(str, words), sys.executable, "-P", "-m", "deskhand.ops.recovery"],
                stdin=self._theirs,
                pass_fds=[held],
                env=daemon_connect.daemon_environment(str(self._state.folder)),
                start_new_session=True,
            )

    def revive(self) -> None:
        """The daemon watches its watchdog in turn."""
        if self._process.poll() is not None and self._state.flag(LOCK):
            self._process = self._start()

    def leaving(self) -> None:
        os.write(self._ours, b".")


@contextlib.contextmanager
def dismissed(state: State) -> Iterator[None]:
    """For ending the daemon on purpose. Afterwards, its supervisor has gone too."""
    try:
        lock = (state.folder / LOCK).open("rb")
    except FileNotFoundError:
        yield
        return
    with lock:
        state.set_flag(LOCK, False)
        yield
        for _ in range(LEAVE_SECONDS * 100):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return
            time.sleep(0.01)


def recent_attempts(state: State) -> list[float]:
    return [at for at in notes.read(state, ATTEMPTS).get("at", []) if 0 <= time.time() - at < WINDOW_SECONDS]


def forget_attempts(state: State) -> None:
    """The person has started it, and so has seen to whatever was wrong."""
    state.set_flag(f"{ATTEMPTS}.json", False)


def is_watching(state: State) -> bool:
    return daemon_connect.is_held(str(state.folder), LOCK)


def last_recovery(state: State) -> dict[str, Any] | None:
    """`at`, `cause` and `result`, with `text` for a person. It needs no daemon."""
    if not (last := notes.read(state, LAST)):
        return None
    if last["result"] in (Result.PENDING, Result.BACKING_OFF) and not is_watching(state):
        last["result"] = Result.RECOVERED if daemon_connect.is_running(str(state.folder)) else Result.CANCELLED
    outcome = {
        Result.PENDING: "It is being started again.",
        Result.BACKING_OFF: f"After {MOST_ATTEMPTS} starts in {WINDOW_SECONDS // 60} minutes, the next waits until "
        + time.strftime("%H:%M.", time.localtime(last.get("next_at", 0))),
        Result.RECOVERED: "It was started again.",
        Result.CANCELLED: "The supervisor was ended before it had started it again.",
    }.get(last["result"])
    error = last.get("error") if last["result"] != Result.RECOVERED else None
    text = " ".join(filter(None, (dict(CAUSES).get(last["cause"]), error and f"Starting failed: {error}", outcome)))
    return last | {"time": iso(last["at"]), "text": text}


def report(state: State) -> dict[str, Any]:
    last = last_recovery(state)
    return {
        "running": is_watching(state),
        "backing_off": bool(last and last["result"] == Result.BACKING_OFF),
        "recent_recoveries": len(recent_attempts(state)),
        "last_recovery": last,
    }
