"""Calendar's and Reminders' own store, which answers at once where Apple Events can take a minute."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from deskhand import host
from deskhand.base.errors import NotFound, Outcome, Retry, ToolError
from deskhand.base.text import shorten
from deskhand.host.running import finish

PROGRAM = (sys.executable, "-P", "-m", "deskhand.host.macos.event_store")
STORES = ("calendar", "reminders")


class EventKit:
    def __init__(self, program: Sequence[str] = PROGRAM if host.MACOS else ()) -> None:
        self._program = program

    async def opens(self, store: str, app: str, seconds: float) -> bool:
        """False where macOS keeps it closed, as it does under apps that do not declare its use."""
        try:
            return bool(
                self._program and store in STORES and await self.call(store, {"operation": "access"}, app, seconds)
            )
        except ToolError as error:
            if error.code == "app_failed":
                return False
            error.outcome = Outcome.NOT_EXECUTED
            raise

    async def call(self, store: str, request: dict[str, Any], app: str, seconds: float) -> Any:
        try:
            finished = await finish([*self._program, json.dumps(request | {"store": store})], seconds)
        except TimeoutError:
            message = f"{app} did not answer in {seconds:.0f} s. macOS may be showing the person a question."
            raise ToolError("app_not_responding", message, outcome=Outcome.UNKNOWN, retry=Retry.SAFE_RETRY) from None
        if finished.code:
            message = f"{app} failed: {shorten(finished.complaint.strip().rpartition(chr(10))[2], 400)}"
            raise ToolError("app_failed", message, outcome=Outcome.UNKNOWN, retry=Retry.OBSERVE_AGAIN)
        answer = json.loads(finished.output)
        if "missing" in answer:
            raise NotFound("item_not_found", f"{app} no longer has that item. Find it again.")
        if "declined" in answer:
            raise ToolError("app_failed", f"{app} declined: {answer['declined']}", outcome=Outcome.NOT_EXECUTED)
        return answer["result"]
