"""Whether Deskhand was started inside a desktop session, and where that session's bus is."""

import os

from deskhand.base.errors import Unavailable

RESTART = "from a terminal in the desktop session, run `deskhand restart`"


def has_display() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def require_display() -> None:
    if not has_display():
        raise Unavailable("no_display", f"Deskhand was started with no display. The person can, {RESTART}.")


def session_bus() -> str:
    """Some clients start their servers without the variable. systemd keeps the bus in a known place."""
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    return os.environ.get("DBUS_SESSION_BUS_ADDRESS") or f"unix:path={runtime}/bus"
