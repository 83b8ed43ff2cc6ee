"""The daemon: builds everything, wires it together, serves, and takes it down again."""

import asyncio
import contextlib
import faulthandler
import functools
import gc
import importlib
import json
import logging
import os
import resource
import signal
import socket
import sqlite3
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

from deskhand import __version__, daemon_connect, host

if __name__ == "__main__" and host.MACOS and "--detach" in sys.argv:
    # Apple's frameworks may not be used between a fork and an exec, so there a new process stands in for the fork in
    # `main`. It starts before the slow imports, which would otherwise be paid for twice.
    words = ["--detached" if word == "--detach" else word for word in sys.argv[1:]]
    os.posix_spawn(sys.executable, [sys.executable, "-P", "-m", "deskhand.daemon", *words], os.environ)
    os._exit(0)

import uvicorn
import uvloop
from starlette.types import ASGIApp

from deskhand.base.errors import ToolError
from deskhand.base.log_file import LogFile
from deskhand.base.manifest import manifests
from deskhand.base.settings_file import VARIABLES, BrokenSettings, SettingsFile
from deskhand.base.state import State
from deskhand.base.tasks import Tasks, keep_tidy
from deskhand.daemon_connect import StartFailed
from deskhand.gate.gate import Gate
from deskhand.gate.services import Services
from deskhand.ops import logs, ports, public, supervision
from deskhand.ops.tunnels import Tunnel
from deskhand.packs import packs
from deskhand.relay import MESSAGE_LIMIT, SETTING_VARIABLES
from deskhand.server import sdk

log = logging.getLogger("deskhand")
# A long search, or a change that waits its turn, holds a thread and must not keep a quick read from getting one.
THREADS = 96
# The most that every macOS grants. It starts a process with 256, which some fifty jobs use up.
OPEN_FILES = 10240
LOOK_SECONDS = 2
SERVERS = ("agent_port", "control.app", "mcp.relays", "mcp.server")


class _HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        # No access log: a URL can hold `?ApiKey=`.
        options: dict[str, Any] = {
            "lifespan": "off",
            "ws": "none",
            "http": "httptools",
            "log_config": None,
            "access_log": False,
        }
        super().__init__(
            uvicorn.Config(app, proxy_headers=False, server_header=False, timeout_graceful_shutdown=1, **options)
        )

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


async def serve(
    state: State,
    listeners: dict[str, socket.socket],
    relay: socket.socket,
    ready: Callable[[], None],
    *,
    detached: bool,
) -> None:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from deskhand.server.agent_port import AgentPort
    from deskhand.server.control.app import ControlPort
    from deskhand.server.mcp.relays import Relays
    from deskhand.server.mcp.server import McpServer

    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    services = Services(state)
    logging.basicConfig(handlers=[LogFile(state, "server", services.secrets.mask)], level=logging.WARNING)
    log.setLevel(logging.INFO)
    services.own_ports.update((port_of := ports.numbers(listeners)).values())
    with contextlib.suppress(OSError):  # Relays then remember no answers.
        state.write(SETTING_VARIABLES, {"names": VARIABLES, "in_use": bool(services.settings.overridden)})
    gate = Gate(services)
    services.provide(tunnel := Tunnel(services, port_of.get("port", 0)))
    mcp, chores = McpServer(gate), Tasks()
    # The agent port checks Host and Origin itself, before the token.
    sessions = StreamableHTTPSessionManager(mcp, max_request_body_size=MESSAGE_LIMIT)
    control_port = ControlPort(services)
    services.inbox.open_page = functools.partial(control_port.open_page, port_of["control_port"])
    apps: dict[str, ASGIApp] = {"port": AgentPort(services, sessions.handle_request), "control_port": control_port}
    servers = {_HttpServer(apps[key]): listener for key, listener in listeners.items()}
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, services.stopping.set)

    async with contextlib.AsyncExitStack() as stack:  # Taken down in the opposite order.
        await stack.enter_async_context(gate.running())
        serving = asyncio.gather(*(server.serve([listener]) for server, listener in servers.items()))
        stack.push_async_callback(asyncio.wait, [serving])
        await stack.enter_async_context(sessions.run())
        stack.push_async_callback((relays := Relays(services, mcp)).close)
        stack.callback((await asyncio.start_unix_server(relays.accept, sock=relay)).close)
        stack.push_async_callback(chores.cancel)
        tidying = keep_tidy(lambda: asyncio.to_thread(_tidy, services), "records")
        waking = gate.packs.load_those_with_work()
        for chore in (services.activity.keep_flushing(), mcp.watch_settings(), tidying, tunnel.keep_up(), waking):
            chores.start(chore)
        state.set_flag(supervision.LOCK, False)  # This dismisses an earlier daemon's supervisor.
        watch = None
        if detached and (wanted := services.settings.or_defaults().supervisor).enabled:
            watch = supervision.Supervision(state, port_of.get("port", port_of["control_port"]), wanted.check_seconds)
            stack.callback(watch.leaving)
        chores.start(_keep_reachable(services, watch))
        log.info("Deskhand %s is serving on ports %s", __version__, sorted(services.own_ports))
        for folder in services.path_policy().missing:
            log.warning("The workspace %s is missing", folder)
        gc.freeze()
        gc.enable()
        ready()
        await services.stopping.wait()
        log.info("Stopping")
        services.events.publish("status")
        for server in servers:
            server.should_exit = True
        await gate.cancel_all()
        await asyncio.sleep(0.02)  # For the answers of the calls that were cut short to go out.


def _tidy(services: Services) -> None:
    services.tidy()
    logs.rotate_crash_log(services.state, services.settings.last_good().logs)


async def _keep_reachable(services: Services, watch: supervision.Supervision | None) -> None:
    while services.state.flag(daemon_connect.DAEMON_LOCK):
        if watch:
            with contextlib.suppress(OSError):  # Out of processes or of disk: the next round tries again.
                watch.revive()
        await asyncio.sleep(LOOK_SECONDS)
    log.warning("The state folder or its lock has gone, so no command could find this daemon")
    services.stopping.set()


def _load() -> None:
    sdk.import_server_side()
    for name in SERVERS:
        importlib.import_module(f"deskhand.server.{name}")
    packs()


async def _try_out(state: State) -> None:
    """Open and migrate the real data, and serve nobody."""
    _load()
    SettingsFile(state).current()
    async with (gate := Gate(Services(state))).running():
        await gate.packs.load(manifests())


def _relay_socket(state: State) -> socket.socket:
    (state.folder / daemon_connect.SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with contextlib.chdir(state.folder):  # As in `daemon_connect.connect`.
        listener.bind(daemon_connect.SOCKET)
        os.chmod(daemon_connect.SOCKET, 0o600)
    listener.listen(128)
    return listener


def _allow_more_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):  # A Mac's kernel can be set to allow fewer than `hard` says.
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < OPEN_FILES else OPEN_FILES, hard))


def _report(starter: IO[str], **message: Any) -> None:
    """One line to whoever started the daemon. Closing the pipe is what lets them go on."""
    if not starter.closed:
        with contextlib.suppress(BrokenPipeError), starter:
            starter.write(json.dumps(message) + "\n")


def main(flags: list[str]) -> int:
    """With `--strict`, broken settings stop the start. A client's start goes on, so that its tools can say what is
    wrong. `--load` only shows that the code loads, and `--trial` that it can open the state folder.
    """
    gc.disable()  # Until it serves. Starting up makes many objects and no garbage, and collecting costs a fifth of it.
    if "--load" in flags:
        _load()
        return 0
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    detached = "--detach" in flags or "--detached" in flags
    if "--detach" in flags and os.fork():  # So that a client which kills its children does not take the daemon too.
        os._exit(0)
    _allow_more_open_files()
    starter, turn = open(os.dup(1), "w"), os.dup(0)  # noqa: SIM115
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.chdir("/")
    (state := State()).create()
    try:
        if daemon_connect.hold(str(state.folder), daemon_connect.DAEMON_LOCK) is None:
            raise StartFailed("Deskhand is already running, but does not answer. Try `deskhand restart`.")
        state.write("daemon", {"pid": os.getpid()})
        if "--trial" in flags:
            uvloop.run(_try_out(state))
            _report(starter)
            return 0
        try:
            settings = SettingsFile(state).current()
            if "--strict" in flags:
                public.tunnel_command(settings, state, 0)
        except (BrokenSettings, public.NotReady) as error:
            if "--strict" in flags:
                raise StartFailed(error.message, 2) from None
            settings = None
        listeners = ports.bind(state, settings)
        record = {"pid": os.getpid()} | ports.numbers(listeners)
        state.write("daemon", record)
        relay = _relay_socket(state)
        sdk.import_server_side()

        def ready() -> None:
            os.close(turn)  # See `daemon_connect.spawn`.
            _report(starter, **record)

        uvloop.run(serve(state, listeners, relay, ready, detached=detached))
    except StartFailed as error:
        _report(starter, error=str(error), exit_code=error.exit_code)
        return error.exit_code
    except ToolError as error:
        _report(starter, error=error.message, exit_code=1)
        return 1
    except sqlite3.DatabaseError as error:
        _report(starter, error=f"{state.database} cannot be used: {error}. See `deskhand doctor`.", exit_code=1)
        raise  # For the crash log.
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
