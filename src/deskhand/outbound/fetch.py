"""One HTTP exchange, with the connection pinned to an address that the guard has checked."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deskhand import __version__
from deskhand.base.errors import Invalid, Outcome, Retry, Unavailable
from deskhand.base.settings import MIB
from deskhand.outbound.guard import Guard

if TYPE_CHECKING:
    import httpx2

BODY_LIMIT = 10 * MIB
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class Exchange:
    status: int
    headers: "httpx2.Headers"
    body: bytes
    charset: str | None
    cut: bool


def parse_url(text: str, base: "httpx2.URL | None" = None) -> "httpx2.URL":
    import httpx2

    try:
        url = base.join(text) if base else httpx2.URL(text.strip())
        named = re.fullmatch(rb"[\w.:-]+", url.raw_host)
        valid = url.scheme in ("http", "https") and named and (url.port is None or 0 < url.port < 65536)
    except (httpx2.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise Invalid("invalid_url", "The address must be a whole http:// or https:// URL.")
    if url.userinfo:
        raise Invalid("invalid_url", "The address must not hold a user name or password. Use an Authorization header.")
    return url


def host_of(url: "httpx2.URL") -> str:
    return url.raw_host.decode("ascii")


def port_of(url: "httpx2.URL") -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def origin_of(url: "httpx2.URL") -> str:
    return f"{url.scheme}://{url.netloc.decode('ascii')}"


async def exchange(
    guard: Guard,
    method: str,
    url: "httpx2.URL",
    headers: Mapping[str, str],
    body: bytes | None,
    deadline: float,
    *,
    limit: int = BODY_LIMIT,
) -> Exchange:
    """`deadline` is on the event loop's clock. No redirect is followed, and no proxy or cookie is used."""
    import httpx2

    sent, host = False, host_of(url)
    all_headers = httpx2.Headers({"User-Agent": f"Deskhand/{__version__}", "Accept": "*/*", "Accept-Encoding": "gzip"})
    all_headers.update(httpx2.Headers({**headers, "Host": url.netloc.decode("ascii")}, encoding="utf-8"))
    try:
        async with asyncio.timeout_at(deadline):
            addresses = await guard.admit(host, url.port or (443 if url.scheme == "https" else 80))
            # Loading the trusted certificates takes a while, and plain HTTP has no use for them.
            trust = await asyncio.to_thread(httpx2.create_ssl_context) if url.scheme == "https" else False
            async with httpx2.AsyncHTTPTransport(verify=trust) as transport:
                for address in addresses:
                    # The certificate is still checked against the name.
                    extensions = {"sni_hostname": host, "timeout": {"connect": 10}}
                    request = httpx2.Request(
                        method, url.copy_with(host=address), headers=all_headers, content=body, extensions=extensions
                    )
                    try:
                        sent = True
                        return await _read(await transport.handle_async_request(request), limit)
                    except (httpx2.ConnectError, httpx2.ConnectTimeout):
                        sent = False
                        if address == addresses[-1]:
                            raise
        raise AssertionError("The guard gives at least one address")
    except (TimeoutError, httpx2.HTTPError) as error:
        timed_out = isinstance(error, TimeoutError | httpx2.TimeoutException)
        raise Unavailable(
            "timeout" if timed_out else "request_failed",
            f"{origin_of(url)} "
            + ("did not answer in time." if timed_out else f"failed: {str(error)[:300] or type(error).__name__}"),
            outcome=Outcome.UNKNOWN if sent and method not in SAFE_METHODS else Outcome.NOT_EXECUTED,
            retry=Retry.SAFE_RETRY,
        ) from None


async def _read(response: "httpx2.Response", limit: int) -> Exchange:
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > limit:
                break
    finally:
        await response.aclose()
    return Exchange(
        response.status_code,
        response.headers,
        bytes(body[:limit]),
        response.charset_encoding,
        len(body) > limit,
    )
