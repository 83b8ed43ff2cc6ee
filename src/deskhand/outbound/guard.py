"""Which hosts may be reached: the guard against server-side request forgery (SSRF).

A name is resolved once, and the connection goes to an address that was checked, so DNS rebinding gains nothing.
"""

import asyncio
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from deskhand.base.errors import NotFound, Refused, Retry, SuggestedSetting

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Resolver = Callable[[str], Awaitable[list[str]]]

LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_UNICAST_V6 = ipaddress.ip_network("2000::/3")
# Older releases of Python call these global.
_NOT_PUBLIC = tuple(map(ipaddress.ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20")))


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def _unwrapped(text: str) -> Address:
    """An IPv6 address that only carries an IPv4 one leads where that does."""
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        return address.ipv4_mapped or address.sixtofour or translated or address
    return address


def is_public(text: str) -> bool:
    address = _unwrapped(text)
    if address.is_multicast or any(address in network for network in _NOT_PUBLIC):
        return False
    return address.is_global and (address.version == 4 or address in _UNICAST_V6)


def _literal(host: str) -> str | None:
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        return None


def named_in(host: str, entries: Collection[str]) -> bool:
    """Whether an entry is the host or a domain above it. Hosts match as written, and `*` names nothing."""
    host = host.lower().rstrip(".")
    if literal := _literal(host):
        return literal in entries
    return any(host == entry or host.endswith("." + entry) for entry in entries if entry != "*")


def with_port(host: str, port: int) -> str:
    host = _literal(host) or host.lower().rstrip(".")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    return host.lower() in LOOPBACK


def port_named_in(host: str, port: int, entries: Collection[str]) -> bool:
    """One port of this computer is the same under each of its names."""
    return any(with_port(name, port) in entries for name in (LOOPBACK if is_loopback(host) else [host]))


@dataclass(frozen=True)
class Guard:
    allow: Sequence[str]
    allow_private: Sequence[str]
    own_ports: Collection[int]
    """Deskhand's own, which no list opens."""
    section: str = "web"
    resolver: Resolver = resolve

    def only_by_wildcard(self, host: str) -> bool:
        return not named_in(host, (*self.allow, *self.allow_private))

    def allows_private(self, host: str, port: int) -> bool:
        return named_in(host, self.allow_private) or port_named_in(host, port, self.allow_private)

    def require_listed(self, host: str, port: int) -> None:
        """The check that needs no look-up. A name that is not allowed is never even resolved, since a query
        leaks it.
        """
        if self.allows_private(host, port):
            return
        literal = _literal(host)
        if not is_public(literal) if literal else named_in(host, ["localhost"]):
            raise self._refusal(host, port, private=True)
        if "*" not in self.allow and not named_in(host, self.allow):
            raise self._refusal(host, port, private=False)

    async def admit(self, host: str, port: int) -> list[str]:
        """The addresses to connect to. One that is private closes the host, whatever else it resolves to."""
        self.require_listed(host, port)
        try:
            addresses = [literal] if (literal := _literal(host)) else await self.resolver(host)
        except (OSError, UnicodeError):
            addresses = []
        if not addresses:
            raise NotFound("host_not_found", f"{host} could not be resolved. Check the name, and the network.")
        if not all(map(is_public, addresses)):
            if port in self.own_ports and any(a.is_loopback or a.is_unspecified for a in map(_unwrapped, addresses)):
                raise Refused(
                    "own_port", f"Port {port} is Deskhand's own. No tool reaches it.", retry=Retry.NEVER_RETRY
                )
            if not self.allows_private(host, port):
                raise self._refusal(host, port, private=True)
        return addresses

    def _refusal(self, host: str, port: int, *, private: bool) -> Refused:
        host = with_port(host, port) if private and port not in (80, 443) else host
        key = f"{self.section}.allow_private" if private else f"{self.section}.allow"
        what = f"{host}, on this computer or a private network" if private else host
        return Refused(
            "private_address" if private else "host_not_allowed",
            f"{what}{',' if private else ''} is not in {key}.",
            suggestion=SuggestedSetting("host", key, host.lower().rstrip("."), f"Reach {what}"),
        )
