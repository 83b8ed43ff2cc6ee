"""The HTTP proxy through which a sandboxed command reaches the network. Every connection is put to the guard."""

import asyncio
import base64
import hmac
import re
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from deskhand.base.errors import Invalid, Refused, ToolError, Unavailable
from deskhand.base.streams import Connection, splice
from deskhand.base.tasks import in_time
from deskhand.outbound.guard import Guard, is_loopback

CONNECT_SECONDS = 20
USER = "sandbox"
_PASSWORD_NEEDED = (
    b'HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="Deskhand"\r\n'
    b"Content-Length: 0\r\nConnection: close\r\n\r\n"
)
_HOP_BY_HOP = re.compile(rb"(?i)(proxy-[\w-]+|connection|keep-alive|host):")


class Proxy:
    def __init__(self, guard: Callable[[], Guard], refused: Callable[[Refused], None], password: str = "") -> None:
        """With a password, it serves only a client that gives it as `USER`'s. Other programs may reach its port."""
        self._guard, self._refused = guard, refused
        self._credentials = password and base64.b64encode(f"{USER}:{password}".encode())
        self.inside: Callable[[int], Awaitable[Connection | None]] | None = None
        """Connects to a port of the sandbox's own loopback, which goes before this computer's."""

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = await in_time(reader.readuntil(b"\r\n\r\n"), CONNECT_SECONDS)
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, TimeoutError):
            return
        given = re.search(rb"(?i)\r\nproxy-authorization: *basic +(\S+)", head)
        if self._credentials and not (given and hmac.compare_digest(given[1], self._credentials)):
            writer.write(_PASSWORD_NEEDED)
            await writer.drain()
            return
        await self.answer(head, reader, writer)

    async def answer(self, head: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serve a connection whose request has been read as far as its empty line."""
        try:
            host, port, request = _parse(head)
            server = await self.inside(port) if self.inside and is_loopback(host) else None
            server = server or await connect(self._guard(), host, port)
        except ToolError as error:
            if isinstance(error, Refused):
                self._refused(error)
            status = "403 Forbidden" if isinstance(error, Refused) else "502 Bad Gateway"
            body = f"Deskhand: {error.message}\n".encode()
            writer.write(
                f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body
            )
            await writer.drain()
            return
        if request:
            server[1].write(request)
        else:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await splice((reader, writer), server)


async def connect(guard: Guard, host: str, port: int) -> Connection:
    """A connection to an address that the guard has checked."""
    problem: OSError | None = None
    for address in await guard.admit(host, port):
        try:
            return await in_time(asyncio.open_connection(address, port), CONNECT_SECONDS)
        except OSError as error:
            problem = error
    raise Unavailable("connection_failed", f"{host}:{port} could not be reached: {problem}")


def _parse(head: bytes) -> tuple[str, int, bytes | None]:
    """The host and port, and for plain HTTP the request to send on. It asks to close, so the next is checked anew."""
    first, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    try:
        method, target, version = first.decode("ascii").split(" ")
        url = urlsplit("//" + target if method == "CONNECT" else target)
        host, port = url.hostname, url.port or (443 if method == "CONNECT" else 80)
    except ValueError:
        host = None
    if not host or (method != "CONNECT" and url.scheme != "http"):
        raise Invalid("bad_request", "The proxy takes CONNECT, or a request for an http:// address.")
    if method == "CONNECT":
        return host, port, None
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    own = f"{method} {path} {version}\r\nHost: {url.netloc.rpartition('@')[2]}\r\nConnection: close".encode()
    return host, port, b"\r\n".join([own, *(line for line in headers if not _HOP_BY_HOP.match(line)), b"\r\n"])
