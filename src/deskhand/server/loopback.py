"""The Host and Origin checks on both ports, which stop a web page from reaching them by CSRF or DNS rebinding."""

import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response

from deskhand.base.errors import Refused, Retry, ToolError
from deskhand.ops.public import Endpoint

_ADDED_BY_PROXIES = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "cf-connecting-ip")
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


def error_response(error: ToolError, status: int | None = None, **headers: str) -> Response:
    return JSONResponse({"error": error.contract | {"message": error.message}}, status or error.status, headers)


def proxied(headers: Headers) -> bool:
    return any(name in headers for name in _ADDED_BY_PROXIES)


def foreign(headers: Headers, *, same_origin: bool, public: Endpoint | None = None) -> Response | None:
    """The refusal of a request whose Host or Origin is neither this computer nor its public address."""
    hosts = headers.getlist("host")
    if len(hosts) != 1 or not (_LOOPBACK.fullmatch(hosts[0]) or (public and public.has_host(hosts[0]))):
        message = "Use 127.0.0.1, localhost, or the address that `deskhand start --public-url` was given."
        return error_response(Refused("bad_host", message, retry=Retry.NEVER_RETRY), 421)
    for origin in headers.getlist("origin"):
        scheme, _, authority = origin.partition("://")
        is_local = scheme == "http" and (authority == hosts[0] if same_origin else _LOOPBACK.fullmatch(authority))
        if not (is_local or (public and origin == public.origin)):
            return error_response(Refused("bad_origin", "Other sites may not call Deskhand.", retry=Retry.NEVER_RETRY))
    return None


def bearer(headers: Headers) -> str | None:
    """None with no Authorization header, and empty for one that cannot be used."""
    if not (given := headers.getlist("authorization")):
        return None
    scheme, _, token = given[0].partition(" ")
    return token.strip() if len(given) == 1 and scheme.lower() == "bearer" else ""
