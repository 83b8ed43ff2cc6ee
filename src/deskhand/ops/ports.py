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


def bind(state: State, settings: Settings | None) -> dict[str, socket.socket]:
    """With no usable settings, the ports of the last start."""
    kept, listeners = notes.read(state, "ports"), {}
    for key in _wanted(settings) if settings else KEYS[bool(kept.get("agent_port_off")) :]:
        fixed = getattr(settings, key) if settings else 0
        try:
            listeners[key] = _listen(fixed or kept.get(key, 0))
        except OSError:
            if fixed:
                raise StartFailed(taken(key, fixed)) from None
            listeners[key] = _listen(0)  # The person asked for any free port, and the kept one no longer is.
    record = {key: kept[key] for key in KEYS if key in kept} | numbers(listeners)
    state.write("ports", record | ({} if "port" in listeners else {"agent_port_off": True}))
    return listeners


def numbers(listeners: dict[str, socket.socket]) -> dict[str, int]:
    return {key: listener.getsockname()[1] for key, listener in listeners.items()}


def _wanted(settings: Settings) -> tuple[str, ...]:
    return KEYS[not settings.agent_port :]


def conflict(settings: Settings) -> str | None:
    """While the daemon is not running: why it could not have its ports."""
    for key in _wanted(settings):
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
