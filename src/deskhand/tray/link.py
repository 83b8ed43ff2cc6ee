"""Following the daemon, and asking things of it, off the thread that draws."""

import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from deskhand import daemon_connect
from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.ops import installation
from deskhand.ops.control_client import Control
from deskhand.tray.snapshot import Connection, Snapshot

# The daemon sends a heartbeat every five.
ANSWER_SECONDS = 12
STOPPED_SECONDS, LONGEST_PAUSE = 1, 30
RECENT_CALLS = 12
# A session leaves the list with no event, so the list is read again after this many empty heartbeats.
QUIET_BEATS = 6
# Each part of the snapshot, and the events after which it is read again.
PARTS = (
    ("status", {"status", "settings"}),
    ("public", {"status", "settings"}),
    ("approvals", {"approvals"}),
    ("sessions", {"sessions", "approvals"}),
    ("activity", {"activity"}),
    ("tabs", {"browser"}),
)


def _read(control: Control, part: str) -> Any:
    match part:
        case "sessions":
            return control.get(part, ended=True)
        case "activity":
            return control.get(part, limit=RECENT_CALLS)
        case "tabs":
            return control.get("browser")["tabs"]
    return control.get(part)


class Link(QObject):
    changed = Signal(Snapshot)
    """Only when something did, so that an open menu or a half-typed message is left alone."""
    happened = Signal(object)
    """The topics that the daemon has just announced."""
    _heard = Signal(object)

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state, self.snapshot = state, Snapshot()
        self._woken, self._closed = threading.Event(), False
        self._heard.connect(self._on_its_own_thread)

    def open(self) -> None:
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self._closed = True
        self._woken.set()

    def ask(
        self, work: Callable[[Control], Any], then: Callable[[Any], None], failed: Callable[[ToolError], None]
    ) -> None:
        self.in_background(lambda: work(Control(self.state, ANSWER_SECONDS)), then, failed)

    def run(self, words: list[str], failed: Callable[[ToolError], None]) -> None:
        """Through the command, so that after an update it is the new version that starts."""

        def work() -> None:
            done = subprocess.run(
                [*installation.command(), *words],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=daemon_connect.daemon_environment(str(self.state.folder)),
                check=False,
            )
            self._woken.set()
            if done.returncode:
                raise ToolError("failed", (done.stdout + done.stderr).decode(errors="replace").strip())

        self.in_background(work, lambda _: None, failed)

    def in_background(
        self, work: Callable[[], Any], then: Callable[[Any], None], failed: Callable[[ToolError], None]
    ) -> None:
        def run() -> None:
            try:
                result = work()
            except (ToolError, OSError) as error:
                fault = error if isinstance(error, ToolError) else ToolError("failed", str(error))
                self._hand_over(lambda: failed(fault))
            else:
                self._hand_over(lambda: then(result))

        threading.Thread(target=run, daemon=True).start()

    def _hand_over(self, work: Callable[[], object]) -> None:
        if not self._closed:
            self._heard.emit(work)

    def _on_its_own_thread(self, work: Callable[[], None]) -> None:
        if not self._closed:
            work()

    def _show(self, snapshot: Snapshot) -> Snapshot:
        def show() -> None:
            if snapshot != self.snapshot:
                self.snapshot = snapshot
                self.changed.emit(snapshot)

        self._hand_over(show)
        return snapshot

    def _follow(self) -> None:
        known, pause, heard, folder = Snapshot(), 1, time.monotonic(), str(self.state.folder)
        while not self._closed:
            try:
                control = Control(self.state, ANSWER_SECONDS)
                for beat, topics in enumerate(control.events(attend="tray")):
                    if self._closed:
                        return
                    self._hand_over(partial(self.happened.emit, topics))
                    stale = [part for part, events in PARTS if topics & events or beat % QUIET_BEATS == 0]
                    fresh = {part: _read(control, part) for part in stale}
                    known, pause = self._show(replace(known, connection=Connection.ANSWERING, problem="", **fresh)), 1
                    heard = time.monotonic()
            except ToolError as error:
                # One that is only starting or stopping has no use for an alarm.
                if daemon_connect.is_running(folder) and time.monotonic() - heard >= ANSWER_SECONDS:
                    known = self._show(replace(known, connection=Connection.SILENT, problem=error.message))
            if daemon_connect.is_running(folder):
                pause = min(pause * 2, LONGEST_PAUSE) if known.connection is Connection.SILENT else 1
            else:  # Questions and sessions lived in its memory.
                known, pause, heard = self._show(Snapshot()), 1, time.monotonic()
            self._woken.wait(pause if known.connection is Connection.SILENT else STOPPED_SECONDS)
            self._woken.clear()
