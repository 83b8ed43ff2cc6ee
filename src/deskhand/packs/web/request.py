"""`http_request`."""

import asyncio
import base64
import json
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from deskhand.base.errors import Invalid, Outcome, Refused, ToolError
from deskhand.base.settings import MIB, Settings
from deskhand.base.text import Encoding, json_size, shorten, truncate
from deskhand.gate import approvals
from deskhand.gate.arguments import Arguments, Image, Result, added
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.outbound import fetch
from deskhand.outbound.concealing import REFERENCE, Concealer
from deskhand.outbound.guard import Guard
from deskhand.packs.web import readable
from deskhand.packs.web.pack import pack
from deskhand.shared import credentials

if TYPE_CHECKING:
    import httpx2

REDIRECT_LIMIT = 10
IMAGE_BYTES = 3 * MIB
IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
OWN_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "upgrade", "accept-encoding")
# Any other header may be a credential for the first origin.
FOLLOWS_REDIRECTS = ("accept", "accept-language", "content-type", "user-agent", "range")
SHOWN_HEADERS = re.compile(
    r"content-type|content-length|location|link|etag|last-modified|allow|retry-after|www-authenticate|.*rate-?limit.*"
)
Method = Literal["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"]


class Fetch(Arguments):
    url: Annotated[str, Field(max_length=16_384)]
    method: Annotated[Method, BeforeValidator(lambda given: str(given).upper())] = "GET"
    headers: dict[str, str] | None = None
    """A value may hold a saved secret, as {{secret:NAME}}."""
    auth: credentials.Auth | None = added(None)
    """For HTTP Basic authentication."""
    body: Annotated[str, Field(max_length=fetch.BODY_LIMIT)] | None = None
    format: Literal["raw", "markdown"] = "raw"
    """markdown turns an HTML page into readable text."""
    offset: Annotated[int, Field(ge=0)] = 0
    """A next_offset. The request is made again."""
    timeout_s: Annotated[float, Field(gt=0, le=600)] = 30

    @field_validator("body", mode="before")
    @classmethod
    def _json_body(cls, body: Any) -> Any:
        return json.dumps(body) if isinstance(body, dict | list) else body

    @field_validator("headers")
    @classmethod
    def _plain_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or re.search(r"[\0-\x08\n-\x1f\x7f]", value):
                raise ValueError("A header's name is one word, and its value one line")
            if name.lower() in OWN_HEADERS:
                raise ValueError(f"{name} is set by Deskhand")
        return {name: value.strip() for name, value in headers.items()}


class Fetched(Result):
    ok: bool
    status: int
    url: str | None
    headers: dict[str, str]
    body: str = ""
    truncated: bool | None = None
    next_offset: int | None = None
    note: str | None = None


@dataclass(frozen=True)
class Hop:
    method: str
    url: "httpx2.URL"
    headers: dict[str, str]
    body: str | None
    auth: credentials.Auth | None

    @classmethod
    def first(cls, args: Fetch) -> "Hop":
        headers = args.headers or {}
        if (args.body or "").lstrip().startswith(("{", "[")) and "content-type" not in map(str.lower, headers):
            headers = headers | {"Content-Type": "application/json"}
        return cls(args.method, fetch.parse_url(args.url), headers, args.body, args.auth)

    @property
    def sends(self) -> bool:
        return self.method not in fetch.SAFE_METHODS or bool(self.body)

    def intent(self, guard: Guard, *, own_address: bool = True) -> Intent:
        """An address that a server chose in a redirect holds nothing that the agent is sending."""
        guard.require_listed(host := fetch.host_of(self.url), fetch.port_of(self.url))
        effect = Effect.NETWORK | (Effect.SEND if self.sends else Effect.READ)
        lines = [f"{name}: {value}" for name, value in self.headers.items()]
        lines += [f"Signing in as {self.auth.username}, with the password: {self.auth.password}"] if self.auth else []
        return Intent(
            effect | (Effect.ANY_HOST if guard.only_by_wildcard(host) else Effect.READ),
            "\n".join([f"{self.method} {self.url}", *lines, *(["", self.body] if self.body else [])]),
            (str(self.url) if own_address else "", *lines, self.body or ""),
            destination=fetch.origin_of(self.url),
        )

    def redirected(self, status: int, location: str) -> "Hop":
        hop = replace(self, url=fetch.parse_url(location, self.url))
        if (status == 303 and self.method != "HEAD") or (status in (301, 302) and self.method == "POST"):
            hop = replace(hop, method="GET", body=None)
        if fetch.origin_of(hop.url) != fetch.origin_of(self.url):
            kept = {name: value for name, value in self.headers.items() if name.lower() in FOLLOWS_REDIRECTS}
            hop = replace(
                hop, headers={name: one for name, one in kept.items() if not REFERENCE.search(one)}, auth=None
            )
        return hop

    async def headers_to_send(self, call: Call) -> dict[str, str]:
        """Secrets are filled in anew for each address."""
        url = str(self.url)
        headers = {name: await credentials.filled(call, value, url) for name, value in self.headers.items()}
        if any(re.search(r"[\r\n]", value) for value in headers.values()):
            raise Invalid("invalid_value", "That secret has several lines, so it cannot be sent in a header.")
        if self.auth:
            pair = await credentials.filled(call, f"{self.auth.username}:{self.auth.password}", url)
            headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
            headers["Authorization"] = "Basic " + base64.b64encode(pair.encode(errors="replace")).decode()
        return headers


def _needs_hosts(settings: Settings) -> Refused | None:
    if settings.web.allow or set(settings.web.allow_private) - {"*"}:
        return None
    return Refused(
        "host_not_allowed", "No host is allowed yet. The person can run `deskhand config add web.allow HOST`."
    )


async def _prepare(call: Call, args: Fetch) -> Intent:
    hop = Hop.first(args)
    if REFERENCE.search(f"{args.url} {args.body}"):
        message = (
            "A saved secret goes in a header or in `auth`. In an address or a body, the site might store or show it."
        )
        raise Invalid("secret_not_here", message)
    if args.offset and hop.sends:
        raise Invalid("invalid_arguments", "`offset` repeats the request, so it is only for one that changes nothing.")
    intent = hop.intent(call.services.guard(call.settings, call.own_servers))
    return replace(intent, outbound=(args.url, *intent.outbound))  # As it was typed too: a host is sent in lower case.


@pack.tool(
    effect=Effect.NETWORK,
    may=Effect.SEND,
    prepare=_prepare,
    needs=_needs_hosts,
    keywords="fetch download get post curl api page url website internet read",
)
async def http_request(call: Call, args: Fetch) -> Fetched:
    """Make an HTTP request to an allowed host. Redirects are followed, each under the same rules."""
    guard, now = call.services.guard(call.settings, call.own_servers), asyncio.get_running_loop().time
    deadline, redirected = now() + args.timeout_s, False
    hop = first = Hop.first(args)
    for _ in range(REDIRECT_LIMIT + 1):
        try:
            content = None if hop.body is None else hop.body.encode(errors="replace")
            answer = await fetch.exchange(
                guard, hop.method, hop.url, await hop.headers_to_send(call), content, deadline
            )
            await call.taint(origin := fetch.origin_of(hop.url))
            if answer.status not in (301, 302, 303, 307, 308) or "location" not in answer.headers:
                hidden = call.services.saved_secrets.all
                return await call.in_thread(_fetched, answer, args, str(hop.url), redirected, call.max_bytes, hidden)
            redirected = True
            hop = hop.redirected(answer.status, answer.headers["location"])
            if fetch.origin_of(hop.url) != origin:
                call.services.saved_secrets.require_not_carried(str(hop.url))
                waited = now()
                await approvals.require(call, hop.intent(guard, own_address=False), form=False)
                deadline += now() - waited
        except ToolError as error:
            if redirected:
                error.message = f"The request was redirected, and went no further. {error.message}"
                error.outcome = (
                    Outcome.COMPLETED if first.sends and error.outcome is Outcome.NOT_EXECUTED else error.outcome
                )
            raise
    outcome = Outcome.COMPLETED if first.sends else Outcome.NOT_EXECUTED
    raise ToolError("too_many_redirects", f"It was redirected more than {REDIRECT_LIMIT} times.", outcome=outcome)


def _fetched(
    answer: fetch.Exchange, args: Fetch, address: str, redirected: bool, max_bytes: int, hidden: Concealer
) -> Fetched:
    headers = {
        name: shorten(hidden.text(value), 500)
        for name, value in answer.headers.items()
        if SHOWN_HEADERS.fullmatch(name)
    }
    result = Fetched(
        ok=answer.status < 400,
        status=answer.status,
        url=shorten(hidden.text(address), 2000) if redirected else None,
        headers=headers,
    )
    media_type = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type in IMAGES and 0 < len(answer.body) <= IMAGE_BYTES:
        result.image = Image(answer.body, media_type)
        return result
    try:
        encoding = Encoding.of(answer.body, answer.charset)
    except Invalid:  # The server named a character set that does not exist.
        encoding = Encoding.of(answer.body)
    text = answer.body[len(encoding.mark) :].decode(encoding.codec, "replace")
    if "\0" in text[:8192] or media_type == "application/pdf":
        result.note = (
            f"The body is {len(answer.body):,} bytes that are not text. Download it with a command to read it."
        )
        return result
    if args.format == "markdown" and media_type in ("text/html", "application/xhtml+xml", ""):
        result.truncated = len(text) > readable.HTML_LIMIT or None
        text = readable.markdown(text, address)
    text = hidden.text(text)  # Before it is cut into pages, which could part a secret.
    result.body = truncate(text[args.offset :], max_bytes - json_size([headers, result.url]))
    if answer.cut or result.truncated:
        result.truncated, result.note = True, "Only the start of the reply was read. Download the whole with a command."
    if args.offset + len(result.body) < len(text):
        result.truncated = True
        result.next_offset = args.offset + len(result.body) if args.method in fetch.SAFE_METHODS else None
    return result
