"""The only ways through a sandbox's network wall: out to the proxy, and in to the ports that a job serves."""

import asyncio
import contextlib
import errno
import itertools
import socket
from collections.abc import Awaitable, Callable, Sequence

from deskhand.base.errors import Conflict
from deskhand.base.streams import Connection, splice
from deskhand.base.tasks import Tasks
from deskhand.outbound.proxy import USER

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
# A session's commands share a loopback, so each takes the next of these for its proxy.
_INNER_PROXY_PORTS = itertools.cycle(range(18642, 19642))


def is_taken(port: int) -> bool:
    """Whether a program on this computer has that port of its loopback."""
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            socket.create_server((address, port), family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def proxy_variables(port: int, password: str, direct: Sequence[str]) -> dict[str, str]:
    """What sends a program's connections to the proxy, but for those to the `direct` hosts."""
    proxied = dict.fromkeys(("http_proxy", "https_proxy"), f"http://{USER}:{password}@127.0.0.1:{port}")
    proxied["no_proxy"] = ",".join(direct)
    return proxied | {name.upper(): value for name, value in proxied.items()} | {"NODE_USE_ENV_PROXY": "1"}


class PortForwards:
    """Where the sandbox has a loopback of its own, sockets made inside it are handed out over `far_end`."""

    def __init__(self, proxy: Serve | None, ports: Sequence[int], *, own_network: bool) -> None:
        self._proxy, self._tasks, self._turn = proxy, Tasks(), asyncio.Lock()
        self._sockets = contextlib.ExitStack()
        self._listeners: list[tuple[socket.socket, Serve]] = []
        self.proxy_port: int | None = None
        self.far_end: socket.socket | None = None
        self.on_close: Callable[[], None] = lambda: None
        try:
            for port in ports:
                if own_network:
                    self._listeners.append((self._listen(port), self._inward(port)))
                else:
                    self._listen(port).close()  # The command will bind it. Only check that it is free.
        except Conflict:
            self._sockets.close()
            raise
        if own_network and (proxy or ports):
            self._near_end, self.far_end = map(self._sockets.enter_context, socket.socketpair())
            self._near_end.setblocking(False)
            self.proxy_port = next(n for n in _INNER_PROXY_PORTS if n not in ports) if proxy else None
        elif proxy:
            self._listeners.append((listener := self._listen(0), proxy))
            self.proxy_port = listener.getsockname()[1]

    def open(self) -> None:
        """Call once the command has its copy of `far_end`."""
        if self.far_end:
            self.far_end.close()
        self._tasks.start(self._serve())

    async def close(self) -> None:
        self.on_close()
        await self._tasks.cancel()
        self._sockets.close()

    def _listen(self, port: int) -> socket.socket:
        try:
            return self._sockets.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError as error:
            why = "is for root alone" if isinstance(error, PermissionError) else "is not free on this computer"
            raise Conflict("port_in_use", f"Port {port} {why}. Use another.") from error

    async def _serve(self) -> None:
        if self.far_end and self._proxy and (listener := await self._receive()):
            self._listeners.append((self._sockets.enter_context(listener), self._proxy))
        await asyncio.gather(*(self._accept(listener, serve) for listener, serve in self._listeners))

    async def _accept(self, listener: socket.socket, serve: Serve) -> None:
        listener.setblocking(False)
        while True:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            self._tasks.start(self._converse(connection, serve))

    async def _converse(self, connection: socket.socket, serve: Serve) -> None:
        reader, writer = await asyncio.open_connection(sock=connection)
        with contextlib.closing(writer), contextlib.suppress(OSError):
            await serve(reader, writer)

    def _inward(self, port: int) -> Serve:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if inside := await self.connect_inside(port):
                await splice((reader, writer), inside)

        return serve

    async def connect_inside(self, port: int) -> Connection | None:
        """None if nothing listens there, or the sandbox has no loopback of its own."""
        if not self.far_end:
            return None
        async with self._turn:
            self._near_end.send(port.to_bytes(2))
            inside = await self._receive()
        return await asyncio.open_connection(sock=inside) if inside else None

    async def _receive(self) -> socket.socket | None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._near_end.fileno(), ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(self._near_end.fileno())
        with contextlib.suppress(OSError):
            for descriptor in socket.recv_fds(self._near_end, 1, 1)[1]:
                (received := socket.socket(fileno=descriptor)).set_inheritable(False)
                return received
        return None
