"""`deskhand tray`."""

import fcntl
import importlib.util
import json
import os
import subprocess
import time
from typing import Annotated

from cyclopts import Parameter

from deskhand import daemon_connect, terminal
from deskhand.base import extras
from deskhand.base.errors import Unavailable
from deskhand.base.state import State
from deskhand.terminal import Json

START_SECONDS = 60


def _require_a_place_to_run() -> None:
    from deskhand.host.browsers import has_display

    if importlib.util.find_spec("PySide6") is None:
        raise Unavailable("extra_missing", f"The menu-bar app needs Qt. {extras.remedy('tray')}")
    if not has_display():
        raise Unavailable("no_display", "The menu-bar app needs a desktop, and there is no display here.")


def _detach(state: State) -> None:
    """Return once the app has reported. Qt aborts when it cannot use the display, and says why only on stderr."""
    from deskhand.ops import installation

    log = state.folder / "logs" / "tray.log"
    with open(daemon_connect.open_private(str(log.parent), log.name, os.O_WRONLY | os.O_TRUNC), "wb") as output:
        app = subprocess.Popen(
            [*installation.command(), "tray", "--json"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env=daemon_connect.daemon_environment(str(state.folder)),
            start_new_session=True,
        )
    deadline = time.monotonic() + START_SECONDS
    while True:
        ended, said = app.poll() is not None, log.read_text(errors="replace")
        if '{"was_running"' in said:
            return
        if ended or time.monotonic() > deadline:
            app.kill()
            raise Unavailable("tray_failed", f"The menu-bar app did not start. {said[-2000:]}".strip())
        time.sleep(0.05)


def tray(
    *,
    detach: Annotated[bool, Parameter(help="Leave it running, and give the terminal back.")] = False,
    at_login: Annotated[
        bool | None, Parameter(negative="--no-at-login", help="Only set whether it starts when you log in.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Show Deskhand in the menu bar. It keeps running when Deskhand stops, and the other way round."""
    from deskhand.tray import login

    def report(*, was_running: bool = False) -> None:
        said = f"The menu-bar app is {'already ' * was_running}running."
        print(json.dumps({"was_running": was_running}) if as_json else said, flush=True)

    state = terminal.state()
    if at_login is not None:
        login.switch(state, at_login)
        said = f"The menu-bar app {'starts' if at_login else 'does not start'} at login."
        terminal.report({"at_login": at_login}, said, as_json)
        return 0
    _require_a_place_to_run()
    with open(daemon_connect.open_private(str(state.folder), "tray.lock"), "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            report(was_running=True)
            return 0
        if not detach:
            try:
                from deskhand.tray.app import run
            except ImportError as error:
                raise Unavailable("library_missing", f"Qt lacks a system library: {error}.") from None
            return run(state, report)
    _detach(state)
    report()
    return 0
