"""What a web developer looks at: the console, and the requests that pages made. Secrets are masked in both."""

import re
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote_plus

from deskhand.base.errors import NotFound, Refused, ToolError
from deskhand.base.text import Encoding, shorten, truncate
from deskhand.outbound.concealing import Concealer
from deskhand.outbound.secrets import MASK
from deskhand.packs.browser import sites
from deskhand.packs.browser.driver import PageRequest
from deskhand.packs.browser.visit import Visit

SENT_SHOWN = 4000
_SECRET_NAME = re.compile(
    r"passw|pwd|passphrase|passcode|secret|token|csrf|xsrf|cookie|session|credential|signature|authoriz|jwt|api.?key"
    r"|(?:access|private).?key|(?:^|[\W_])(?:pass|pw|pin|t?otp|cvv|cvc|key|auth|sig|sid)(?:$|[\W_])",
    re.IGNORECASE,
)
# A name and its value: in an address or a form, in JSON, and in a form that has files.
_PAIRS = (
    re.compile(r"(?:^|[?&#;])([\w.%\[\]-]{1,100})=([^&#\s\"'<>]+)"),
    re.compile(r'"([^"\\]{1,100})"\s*:\s*(?:"((?:[^"\\]|\\.)*+)"|(\d+))'),
    re.compile(r'form-data; name="([^"]{1,100})"\r\n\r\n(.*)(?=\r\n)'),
)
_FIELD = re.compile(r"<(?:input|meta)\b[^<>]{0,2000}>", re.IGNORECASE)


def masked(visit: Visit, text: str) -> str:
    """By the name that stands beside a value, by a key's shape, and whatever was typed into a secret field."""

    def pair(found: re.Match[str]) -> str:
        start, end = (at - found.start() for at in found.span(found.lastindex or 0))
        return found[0][:start] + MASK + found[0][end:] if _SECRET_NAME.search(unquote_plus(found[1])) else found[0]

    def field(found: re.Match[str]) -> str:
        bare = re.sub(r"""(?i)\b(value|content)=("[^"]*"|'[^']*'|[^\s>]+)""", rf'\1="{MASK}"', found[0])
        return bare if _SECRET_NAME.search(bare.replace(MASK, "")) else found[0]

    services = visit.call.services
    text = Concealer(("typed", one) for one in visit.tab.typed_secrets).text(services.saved_secrets.all.text(text))
    for pattern in _PAIRS:
        text = pattern.sub(pair, text)
    return services.secrets.mask(_FIELD.sub(field, text))


def _clock(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at)) + f".{int(at % 1 * 1000):03}"


def _readable(visit: Visit, url: str) -> bool:
    return visit.rules.lists(url, framed=True) if sites.is_web(url) else not visit.rules.by_name


def _require_told(visit: Visit) -> None:
    if visit.page.console is None:
        raise ToolError("not_supported", "Safari gives scripts neither its console nor its requests. Use Chrome.")


def _why(visit: Visit, request: PageRequest) -> str:
    why = request.error or f"status {request.status}"
    stopped = re.search("SOCKS|inspector|BY_CLIENT", why) and not sites.listed(visit.rules.requests, request.url)
    return "stopped: a private address that is not allowed" if stopped else f"{request.method}, {why}"


def failures(visit: Visit, requests: Iterable[PageRequest]) -> list[str]:
    failed = (one for one in requests if one.failed and _readable(visit, one.asker))
    return [masked(visit, f"{shorten(one.url, 200)} ({_why(visit, one)})") for one in failed]


def console(visit: Visit) -> list[str]:
    """Each page's messages follow a line that names it."""
    _require_told(visit)
    lines, last = [], None
    for message in visit.page.console or ():
        if _readable(visit, message.origin):
            if message.load != last:
                last, (_, url, at) = message.load, message.load
                address = masked(visit, sites.shown(url)) if _readable(visit, url) else "one that is not allowed"
                lines.append(f"page: {address} (at {_clock(at)})")
            lines.append(f"{shorten(masked(visit, message.text), 500)} (at {_clock(message.at)})")
    return lines


def _line(visit: Visit, request: PageRequest) -> dict[str, Any]:
    line = {"id": request.number, "method": request.method, "url": shorten(masked(visit, request.address), 300)}
    line |= {"status": request.status, "type": request.kind.lower(), "at": _clock(request.sent_at), "ms": request.ms}
    line |= {"error": request.error and _why(visit, request), "pending": request.ms is None or None}
    return {name: value for name, value in line.items() if value is not None}


def requests(visit: Visit) -> list[dict[str, Any]]:
    _require_told(visit)
    return [_line(visit, one) for one in visit.page.requests if _readable(visit, one.asker)]


async def request(visit: Visit, number: int, offset: int, max_bytes: int) -> tuple[dict[str, Any], int | None]:
    """One request with its headers and both bodies, and where the rest of the answer begins."""
    _require_told(visit)
    found = next((one for one in visit.page.requests if one.number == number and _readable(visit, one.asker)), None)
    if found is None:
        raise NotFound("request_not_found", "This tab keeps no request with that id. List them with scope=network.")
    if not _readable(visit, found.url):
        raise Refused("host_not_allowed", "That request went to a site that is not granted, so it is not read.")
    sent, body = await visit.page.bodies(found)

    def headers(given: dict[str, str]) -> dict[str, str]:
        shown = {name: MASK if _SECRET_NAME.search(name) else masked(visit, value) for name, value in given.items()}
        return {name.lower(): shorten(value, 300) for name, value in list(shown.items())[:40]}

    def whole() -> tuple[dict[str, Any], int | None]:
        shown = _line(visit, found) | {"request_headers": headers(found.headers), "headers": headers(found.answered)}
        shown |= {"request_body": shorten(masked(visit, sent), SENT_SHOWN)} if sent else {}
        if body is None:
            return shown | {"note": "The browser has not kept the answer's body, or it has none."}, None
        text = body if isinstance(body, str) else body.decode(Encoding.of(body).codec, "replace")
        if "\0" in text[:8192]:
            return shown | {"note": f"The body is {len(body):,} bytes that are not text."}, None
        text = masked(visit, text)
        end = offset + len(part := truncate(text[offset:], max_bytes))
        return shown | {"body": part}, end if end < len(text) else None

    return await visit.call.in_thread(whole)
