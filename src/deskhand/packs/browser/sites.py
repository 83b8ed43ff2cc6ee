"""Which pages may be opened and read, and where a page's own requests may go."""

import re
import time
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from deskhand.base.errors import Invalid, Refused, Retry, SuggestedSetting, ToolError
from deskhand.base.settings import Profile, Settings
from deskhand.base.text import shorten
from deskhand.gate.services import Services
from deskhand.outbound import fetch
from deskhand.outbound.guard import Guard, Resolver, resolve, with_port
from deskhand.packs.browser.settings import BrowserSettings

BLANK = "about:blank"
REMEMBERED_SECONDS, REMEMBERED_HOSTS = 20, 500


def address(text: str) -> str:
    """What an agent gave, as it will be opened."""
    try:
        return str(fetch.parse_url(text))
    except Invalid:
        message = "Give a whole http:// or https:// address, with no user name or password in it."
        raise Invalid("invalid_url", message) from None


def endpoint(url: str) -> tuple[str, int]:
    """The host and port of an address that a browser has already made regular."""
    try:
        parts = urlsplit(url.removeprefix("blob:"))
        if parts.scheme in ("http", "https") and parts.hostname:
            return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        pass
    raise Refused("scheme_not_allowed", "Only http and https pages can be used.", retry=Retry.NEVER_RETRY)


def origin(url: str) -> str:
    parts = urlsplit(url.removeprefix("blob:"))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if parts.netloc else BLANK


def shown(url: str) -> str:
    """For a reply. A login form that is sent by GET leaves its password in the address."""
    return shorten(re.sub(r"(?i)([?&][^=&#]*(?:passw|pwd)[^=&#]*=|[?&]pass=)[^&#]*", r"\1…", url), 500)


def is_web(url: str) -> bool:
    return url.removeprefix("blob:").startswith(("http://", "https://"))


def listed(guard: Guard, url: str) -> bool:
    try:
        guard.require_listed(*endpoint(url))
    except ToolError:
        return False
    return True


@dataclass(frozen=True)
class Rules:
    pages: Guard
    requests: Guard
    by_name: bool
    """`*` does not count, since the browser holds the person's logins."""

    def require_listed(self, url: str) -> None:
        try:
            self.pages.require_listed(*endpoint(url))
        except Refused as refusal:
            if self.by_name and refusal.code == "host_not_allowed":
                refusal.message += " In the person's own browser each site is granted by name."
            raise

    async def admit(self, url: str) -> None:
        self.require_listed(url)
        await self.pages.admit(*endpoint(url))

    async def admit_frame(self, url: str) -> None:
        """A frame is part of its page, unless it could be showing the person's account on another site."""
        if is_web(url):
            await (self.admit(url) if self.by_name else self.requests.admit(*endpoint(url)))
        elif not url.startswith(("about:", "data:", "blob:null")):
            endpoint(url)

    def lists(self, url: str, *, framed: bool = False) -> bool:
        return listed(self.requests if framed and not self.by_name else self.pages, url)


class Sites:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.saved_secrets = services.saved_secrets
        self.resolver: Resolver = resolve
        self._resolved: dict[str, tuple[float, list[str]]] = {}

    def rules(self, *, personal: bool, settings: Settings | None = None) -> Rules:
        settings = settings or self._services.settings.or_defaults()
        lists, by_name = settings.of(BrowserSettings), personal and settings.profile is not Profile.TRUSTED
        allow = [host for host in lists.allow if host != "*" or not by_name]
        served = [] if personal else [with_port("localhost", port) for port in self._services.runner.served]
        pages = Guard(allow, [*lists.allow_private, *served], self._services.own_ports, "browser", self._remembered)
        return Rules(pages, replace(pages, allow=["*"]), by_name)

    def accepts_certificate(self, url: str) -> bool:
        accepted = self._services.settings.or_defaults().of(BrowserSettings).accept_certificates
        return self.acceptance_of(url) is not None and Guard([], accepted, ()).allows_private(*endpoint(url))

    def acceptance_of(self, url: str) -> SuggestedSetting | None:
        """Only a private host's certificate can be accepted. A public one can get a real certificate."""
        host, port = endpoint(url)
        if not self.rules(personal=False).pages.allows_private(host, port):
            return None
        place = with_port(host, port)
        return SuggestedSetting(
            "host", "browser.accept_certificates", place, f"Accept the untrusted certificate of {place}"
        )

    def connections(self) -> Guard:
        """For the proxy, which connects to the very address that it checked."""
        return replace(self.rules(personal=False).requests, resolver=self.resolver)

    async def _remembered(self, host: str) -> list[str]:
        """Every request of a page, and every look at it, asks again."""
        until, addresses = self._resolved.get(host, (0, []))
        if until < time.monotonic():
            addresses = await self.resolver(host)
            if len(self._resolved) >= REMEMBERED_HOSTS:
                self._resolved.clear()
            self._resolved[host] = time.monotonic() + REMEMBERED_SECONDS, addresses
        return addresses
