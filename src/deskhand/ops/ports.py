"""The two ports. Each is chosen once and kept, so that clients and an open dashboard find the daemon again."""

import contextlib
import socket

from deskhand.base.settings import Settings
from deskhand.base.state import State
from deskhand.daemon_connect import StartFailed
from deskhand.ops import notes

KEYS = ("port", "control_port")


def _listen(port: int) -> socket.socket:
    return socket.create_server(("127.0.0.1", port), backlog=512)


def bind(state: State, settings: Settings | None) -> tuple[socket.socket, socket.socket]:
    """With no usable settings, the ports of the last start."""
    kept, listeners = notes.read(state, "ports"), []
    for key in KEYS:
        fixed = getattr(settings, key) if settings else 0
        try:
            listeners.append(_listen(fixed or kept.get(key, 0)))
        except OSError:
            if fixed:
                raise StartFailed(taken(key, fixed)) from None
            listeners.append(_listen(0))  # The person asked for any free port, and the kept one no longer is.
    state.write("ports", {key: listener.getsockname()[1] for key, listener in zip(KEYS, listeners, strict=True)})
    return listeners[0], listeners[1]


def conflict(settings: Settings) -> str | None:
    """While the daemon is not running: why it could not have its ports."""
    for key in KEYS:
        try:
            _listen(getattr(settings, key)).close()
        except OSError:
            return taken(key, getattr(settings, key))
    return None


def taken(key: str, port: int) -> str:
    import psutil

    holder = "another program, or closed to this user"
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if any(c.status == psutil.CONN_LISTEN and c.laddr.port == port for c in process.net_connections("tcp")):
                holder = f"{process.name()} (pid {process.pid})"
                break
    return f"Port {port} is taken by {holder}. Deskhand leaves it alone: stop it, or run `deskhand config set {key} 0`."
