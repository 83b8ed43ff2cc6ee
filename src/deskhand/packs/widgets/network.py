"""A widget's requests to its service, and what the person or the agent is told when they fail."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from deskhand.base.errors import NotFound, Outcome, Retry, ToolError, Unavailable
from deskhand.base.text import compact, shorten
from deskhand.gate.call import Call
from deskhand.gate.services import Services
from deskhand.outbound import fetch
from deskhand.outbound.guard import Guard
from deskhand.packs.widgets.slot import Slot

SECONDS = 15


@dataclass(frozen=True)
class Server:
    slot: Slot
    option: str
    address: str

    async def fetch(
        self,
        services: Services,
        call: Call | None,
        path: str,
        query: Mapping[str, str | int | float] | None,
        body: Any,
        headers: Mapping[str, str],
    ) -> Any:
        if not self.address:
            how = f"`deskhand widget set {self.slot.name} {self.option} URL`"
            raise Unavailable("widget_not_set_up", f"{self.slot.title} has no server. The person can run {how}.")
        base = fetch.parse_url(self.address)
        url = base.copy_with(path=f"{base.path.rstrip('/')}/{path.lstrip('/')}", params=query or None)
        host, origin = fetch.host_of(url), fetch.origin_of(url)
        # Only an address that the person typed may be a private one.
        guard = Guard([host], [host] if self.option in self.slot.options else [], services.own_ports)
        sent = {
            "Accept": "application/json",
            **({} if body is None else {"Content-Type": "application/json"}),
            **headers,
        }
        method, content = ("GET", None) if body is None else ("POST", compact(body).encode())
        try:
            answer = await fetch.exchange(
                guard, method, url, sent, content, asyncio.get_running_loop().time() + SECONDS
            )
        except (Unavailable, NotFound) as error:
            outcome = error.outcome if call and call.tool.changes else Outcome.NOT_EXECUTED
            message = f"{self.slot.title} is offline: {error.message}"
            raise Unavailable("offline", message, outcome=outcome, retry=Retry.SAFE_RETRY) from None
        if call:
            await call.taint(origin)
        try:
            parsed = json.loads(answer.body, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            parsed = None
        if answer.status // 100 == 2 and parsed is not None:
            return parsed
        raise self._failure(origin, answer.status, services.secrets.mask(_complaint(parsed)))

    def _failure(self, origin: str, status: int, complaint: str) -> ToolError:
        said = f"{origin} answered {status}" + (f" ({complaint})" if complaint else "")
        if status == 429:
            return Unavailable("rate_limited", f"{said}. Try again in a minute.", retry=Retry.SAFE_RETRY)
        if status in (401, 403):
            where = f"`deskhand widget options {self.slot.name}`"
            return Unavailable("service_refused", f"{said}. The person can check its key: see {where}.", status=status)
        if status // 100 == 4:
            return Unavailable("service_refused", f"{said}.", retry=Retry.FIX_ARGUMENTS)
        return Unavailable("service_failed", f"{said}, with nothing usable.", retry=Retry.SAFE_RETRY)


def _complaint(parsed: Any) -> str:
    said = (parsed.get(name) for name in ("reason", "error", "message")) if isinstance(parsed, dict) else ()
    return shorten(next((text for text in said if isinstance(text, str)), ""), 200)
