"""Apple Events, through `osascript`. Linux has nothing like them."""

import json
import os
import re
from typing import Any

from deskhand.base.errors import NotFound, Outcome, Retry, ToolError, Unavailable
from deskhand.base.text import shorten
from deskhand.host.macos import grants
from deskhand.host.running import Finished, finish

DENIED, TIMED_OUT, MISSING = (-1743, -10004), -1712, (-1728, -1719)


class Scripting:
    def __init__(self, program: str = "/usr/bin/osascript") -> None:
        self._program = program

    @property
    def available(self) -> bool:
        return os.path.exists(self._program)

    async def applescript(self, source: str, seconds: float) -> Finished:
        """Raises TimeoutError. The app goes on with what it was asked, whatever becomes of osascript."""
        return await finish([self._program, "-"], seconds, source.encode() + b"\n")

    async def call(self, source: str, request: Any, app: str, seconds: float) -> Any:
        """Run fixed JavaScript, whose `run` takes one JSON argument and returns JSON."""
        try:
            command = [self._program, "-l", "JavaScript", "-", json.dumps(request)]
            finished = await finish(command, seconds, source.encode())
        except TimeoutError:
            finished = Finished(1, "", f"({TIMED_OUT})")
        if finished.code == 0:
            return json.loads(finished.output)
        found = re.search(r"\((-?\d+)\)\s*$", finished.complaint)
        number = int(found[1]) if found else 0
        if number in DENIED:
            remedy = f"The person can allow that, for {grants.holder()}, in {grants.place('Automation')}."
            raise Unavailable("automation_denied", f"macOS has not let Deskhand control {app}. {remedy}")
        if number in MISSING:
            raise NotFound("item_not_found", f"{app} no longer has that item. Find it again.", outcome=Outcome.UNKNOWN)
        if number == TIMED_OUT:
            message = f"{app} did not answer in {seconds:.0f} s. It may be showing the person a question."
            raise ToolError("app_not_responding", message, outcome=Outcome.UNKNOWN, retry=Retry.SAFE_RETRY)
        message = f"{app} failed: {shorten(finished.complaint.strip(), 400)}"
        raise ToolError("app_failed", message, outcome=Outcome.UNKNOWN, retry=Retry.OBSERVE_AGAIN)
