"""What a watchdog becomes when its daemon is lost: it starts another, and then ends."""

import contextlib
import fcntl
import os
import sys
import time
from typing import Any

from deskhand import daemon_connect
from deskhand.base.state import State
from deskhand.base.times import iso
from deskhand.ops import notes, supervision
from deskhand.ops.supervision import ATTEMPTS, LAST, LOCK, MOST_ATTEMPTS, RESTART, WINDOW_SECONDS, Result
from deskhand.ops.watchdog import is_there

# Before each attempt. The first lets the lost daemon's jobs be ended, and a computer that is shutting down finish.
PAUSES = (2, 4, 8)
POLL_SECONDS = 0.1


class Recovery:
    def __init__(self, state: State, cause: str, lost: int, held: int) -> None:
        self._state, self._folder, self._lock = state, str(state.folder), os.fstat(held)
        self._attempts = supervision.recent_attempts(state)
        restart = notes.read(state, RESTART)
        # A restart leaves the supervisor in place, in case it is killed half way: as when an agent's command runs it.
        self._unremarkable = restart.get("old_pid") == lost and time.time() - restart["at"] < WINDOW_SECONDS
        self._last: dict[str, Any] = {"at": time.time(), "cause": "restart" if self._unremarkable else cause}

    @property
    def _on_duty(self) -> bool:
        return is_there(os.path.join(self._folder, LOCK), self._lock) and not daemon_connect.was_stopped(self._folder)

    def run(self) -> None:
        due = self._plan()
        while self._on_duty:
            if time.time() >= due and self._attempt():
                if not self._on_duty:
                    break
                due = self._plan()
            time.sleep(POLL_SECONDS)
        running = daemon_connect.is_running(self._folder) and not daemon_connect.was_stopped(self._folder)
        self._note(Result.RECOVERED if running else Result.CANCELLED)

    def _plan(self) -> float:
        """When the next attempt is due."""
        self._attempts = [at for at in self._attempts if time.time() - at < WINDOW_SECONDS]
        if len(self._attempts) < MOST_ATTEMPTS:
            self._note(Result.PENDING)
            return time.time() + PAUSES[len(self._attempts)]
        self._note(Result.BACKING_OFF, next_at=(due := self._attempts[-MOST_ATTEMPTS] + WINDOW_SECONDS))
        return due

    def _attempt(self) -> bool:
        """False if someone else is starting or stopping it. Waiting for them would be waiting to be dismissed."""
        with open(daemon_connect.open_private(self._folder, daemon_connect.START_LOCK), "rb") as turn:
            try:
                fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            if not self._on_duty or daemon_connect.is_running(self._folder):
                return False
            self._unremarkable = False
            self._attempts.append(time.time())
            self._write(ATTEMPTS, {"at": self._attempts})
            self._note(Result.PENDING)
            try:
                daemon_connect.spawn(self._folder)
            except (daemon_connect.StartFailed, OSError) as error:
                self._last["error"] = str(error)
        return True

    def _note(self, result: Result, **more: Any) -> None:
        if not self._unremarkable:
            self._write(LAST, last := self._last | {"result": result} | more)
            with contextlib.suppress(OSError):
                line = f"{iso(time.time())} supervisor: {last['cause']}, {result}. {last.get('error', '')}"
                os.write(2, line.strip().encode(errors="replace") + b"\n")

    def _write(self, name: str, record: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):  # A full disk must not keep the daemon down, and the folder may have gone.
            self._state.write(name, record)


if __name__ == "__main__":
    Recovery(State(), sys.argv[1], int(sys.argv[2]), int(sys.argv[3])).run()
