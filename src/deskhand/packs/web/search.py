"""`web_search`, through a SearXNG server that the person chose."""

import asyncio
import json
from typing import Annotated, Any

from pydantic import BaseModel, Field

from deskhand.base.errors import Refused, Retry, Unavailable
from deskhand.base.settings import Settings
from deskhand.base.text import counted, shorten
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.pack import ServiceKey
from deskhand.gate.services import Services
from deskhand.outbound import fetch
from deskhand.outbound.guard import Guard
from deskhand.packs.web.pack import pack

KEY = "searxng"
SECONDS = 20


class Search(Arguments):
    query: Annotated[str, Field(min_length=1, max_length=1000)]
    limit: Annotated[int, Field(ge=1, le=30)] = 8
    page: Annotated[int, Field(ge=1)] = 1


class Hit(BaseModel):
    title: str
    url: str
    snippet: str


class Hits(Result):
    results: list[Hit]
    note: str | None


def _needs_server(settings: Settings) -> Refused | None:
    if settings.web.search_url:
        return None
    return Refused(
        "search_not_set_up", "No search server is set. The person can run `deskhand config set web.search_url URL`."
    )


async def _query(services: Services, settings: Settings, query: str, page: int) -> dict[str, Any]:
    if closed := _needs_server(settings):
        raise closed
    address = settings.web.search_url.rstrip("/").removesuffix("/search") + "/search"
    url = fetch.parse_url(address).copy_with(params={"q": query, "format": "json", "pageno": page})
    headers = {}
    if key := await asyncio.to_thread(services.keys.get, KEY):
        services.secrets.know(key, "the SearXNG key")
        headers["Authorization"] = f"Bearer {key}"
    # Setting the address is the person's consent to that one host, private or not.
    guard = Guard([], [fetch.host_of(url)], services.own_ports)
    answer = await fetch.exchange(guard, "GET", url, headers, None, asyncio.get_running_loop().time() + SECONDS)
    try:
        found = json.loads(answer.body) if answer.status == 200 else None
    except ValueError:
        found = None
    if not (isinstance(found, dict) and isinstance(found.get("results"), list)):
        cause = {
            401: "It wants a key, or another one",
            403: "Add `json` to search.formats in its settings.yml",
            429: "It is limiting requests",
        }
        raise Unavailable(
            "search_failed",
            f"The search server answered {answer.status} with no results. "
            f"{cause.get(answer.status, 'Check web.search_url')}.",
            retry=Retry.SAFE_RETRY if answer.status == 429 else Retry.WAIT_FOR_USER,
        )
    return found


async def _prepare(call: Call, args: Search) -> Intent:
    if closed := _needs_server(call.settings):
        raise closed
    origin = fetch.origin_of(fetch.parse_url(call.settings.web.search_url))
    return Intent(Effect.NETWORK, f"Search {origin} for:\n{args.query}", (args.query,), destination=origin)


@pack.tool(effect=Effect.NETWORK, prepare=_prepare, needs=_needs_server, keywords="google internet online look up news")
async def web_search(call: Call, args: Search) -> Hits:
    """Search the web."""
    found = await _query(call.services, call.settings, args.query, args.page)
    await call.taint(f"a web search on {call.intent.destination}")
    hits = [
        Hit(
            title=shorten(str(hit.get("title") or ""), 200),
            url=str(hit["url"]),
            snippet=shorten(str(hit.get("content") or ""), 400),
        )
        for hit in found["results"]
        if isinstance(hit, dict) and hit.get("url")
    ]
    silent = found.get("unresponsive_engines") if not hits else None
    return Hits(
        results=hits[: args.limit],
        note=f"Engines that did not answer: {shorten(json.dumps(silent), 300)}" if silent else None,
    )


async def _test_key(services: Services) -> str:
    found = await _query(services, services.settings.current(), "test", 1)
    return f"The server answered with {counted(len(found['results']), 'result')}."


pack.keys.append(ServiceKey(KEY, "SearXNG bearer token, if a proxy in front of it wants one", _test_key))
