"""One request on its way through the gate, and all that a tool may use while it runs."""

import asyncio
import contextlib
import re
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from deskhand.base.errors import Retry, ToolError
from deskhand.base.settings import Settings
from deskhand.base.text import visible
from deskhand.gate import policy
from deskhand.gate.arguments import Arguments
from deskhand.gate.effect import Effect, Intent, NeedsConsent
from deskhand.gate.limits import Limits
from deskhand.gate.reply import Reply
from deskhand.gate.services import Services
from deskhand.gate.sessions import Attempt, Session
from deskhand.gate.tokens import Caller
from deskhand.gate.tool import Tool
from deskhand.journal.journal import Change
from deskhand.journal.plan import Plan
from deskhand.journal.records import Author
from deskhand.journal.retention import HISTORY_FULL
from deskhand.person.inbox import Form
from deskhand.workspace.policy import PathPolicy

T = TypeVar("T")
Progress = Callable[[float, float | None, str], Awaitable[None]]

WAIT_SECONDS = 45
# Once the person has steered, a wait goes on only this long, so that the message is not held up.
STEERED_SECONDS = 5
PROGRESS_SECONDS = 2
SUMMARY_LIMIT = 20_000
# Kept free in every reply for its other fields, and for those that the gate adds.
RESERVE = 1536
# And for the paths that the person has undone, while the session has not been told of them.
UNDONE_BYTES = 3000


class Cancelled(ToolError):
    def __init__(self) -> None:
        super().__init__("cancelled", "The call was cancelled.", retry=Retry.SAFE_RETRY)


@dataclass(frozen=True)
class Request:
    caller: Caller
    tool: str
    arguments: Any = None
    progress: Progress | None = None
    form: Form | None = None
    parent: "Call | None" = None
    """The call that makes this one as a step of its own. It keeps the clock, and carries the person's messages."""
    shown_bytes: int | None = None
    """The most of a reply that its client shows. A step has no such limit, since its reply stays in Deskhand."""

    def reply_bytes(self, settings: Settings) -> int:
        most = settings.reply_kb * 1024
        return min(most, self.shown_bytes) if self.shown_bytes and settings.fit_replies else most


@dataclass(eq=False)
class Call:
    request: Request
    session: Session
    services: Services
    attempt: Attempt
    tool: Tool
    args: Arguments
    settings: Settings
    intent: Intent
    """At first the least that its tool does; then what `prepare` finds; then whatever more the person agrees to."""
    gate: Callable[[Request], Awaitable[Reply]]
    cleared: set[Intent] = field(default_factory=set)
    agreed_to: set[str] = field(default_factory=set)
    """The kinds of question that the person has said yes to for this call alone."""
    doing: str = "Working"
    """What is reported as progress while it works in a thread."""

    @cached_property
    def path_policy(self) -> PathPolicy:
        return self.services.path_policy(self.settings)

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def cancelled(self) -> threading.Event:
        return self.attempt.cancelled

    @property
    def client(self) -> str:
        return self.request.caller.client.name

    @property
    def limits(self) -> Limits:
        return self.request.caller.client.limits

    def may_see_work_of(self, client: str) -> bool:
        """Jobs are shared among clients. A delegated agent, or a client held to folders, has only its own."""
        return (self.limits.delegate is None and self.limits.paths is None) or client == self.client

    @property
    def own_servers(self) -> list[str]:
        """The ports of this computer that lead to its session's jobs, each as `localhost:5173`."""
        return [f"localhost:{port}" for port in self.services.runner.ports_of(self.session.id)]

    @property
    def max_bytes(self) -> int:
        """The bytes that the bulk of the reply may take."""
        has_notice = not self.request.parent and self.session.id in self.services.journal.notices.waiting
        return self.request.reply_bytes(self.settings) - RESERVE - UNDONE_BYTES * has_notice

    @property
    def max_unpaged_bytes(self) -> int:
        """For a bulk that has no pages of its own. Where the client shows less, the gate keeps the rest for it."""
        return self.settings.reply_kb * 1024 - RESERVE

    @property
    def time_left(self) -> float:
        """Of the usual wait, counted from the request: time spent on approval is part of it."""
        if self.request.parent:
            return self.request.parent.time_left
        return max(WAIT_SECONDS - (time.monotonic() - self.attempt.began), 1)

    def unmasked(self, path: str, text: str) -> str:
        """What to write to a file. A mask that the agent was shown becomes the value that the file holds for it."""
        return self.services.env_secrets.unmasked(path, text) if self.path_policy.confined else text

    def masked_file(self, path: str, text: str) -> str:
        return self.services.env_secrets.masked_file(path, text) if self.path_policy.confined else text

    def author(self, summary: str = "") -> Author:
        whole = visible(self.services.secrets.mask(summary[:SUMMARY_LIMIT]))
        return Author(self.name, self.client, self.session.id, whole)

    def service(self, kind: type[T]) -> T:
        return self.services.get(kind)

    async def invoke(self, tool: str, arguments: dict[str, Any], *, passed_on: bool = False) -> Reply:
        """Call another tool as the same caller. It takes every step of the gate, and may raise what any call can.

        A reply that is `passed_on` as this call's own is sized to the client.
        """
        shown_bytes = self.request.shown_bytes if passed_on else None
        return await self.gate(Request(self.request.caller, tool, arguments, parent=self, shown_bytes=shown_bytes))

    def checkpoint(self) -> None:
        """For work in a thread, which cannot be cancelled from outside."""
        if self.cancelled.is_set():
            raise Cancelled

    async def in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        """Run blocking work to its end even if the call is cancelled, so that its outcome is known."""
        future = asyncio.get_running_loop().run_in_executor(None, work, *arguments)
        try:
            while self.request.progress and not (await asyncio.wait([future], timeout=PROGRESS_SECONDS))[0]:
                await self.report(self.doing)
            return future.result() if future.done() else await asyncio.shield(future)
        except asyncio.CancelledError:
            return await future

    async def wait(self, work: Awaitable[Any], seconds: float, doing: str) -> bool:
        """Wait, reporting progress, and say whether the work finished. The work is cancelled if it did not."""
        working, steering = asyncio.ensure_future(work), asyncio.ensure_future(self.session.steered.wait())
        deadline = time.monotonic() + seconds
        try:
            while True:
                if steering.done():
                    deadline = min(deadline, time.monotonic() + STEERED_SECONDS)
                timeout = min(max(deadline - time.monotonic(), 0), PROGRESS_SECONDS)
                watched = [working] if steering.done() else [working, steering]
                await asyncio.wait(watched, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
                if working.done():
                    working.result()
                    return True
                if time.monotonic() >= deadline:
                    return False
                await self.report(doing)
        finally:
            working.cancel()
            # A cancelled `gather` ends with an exception, which asyncio would log if nobody took it.
            working.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
            steering.cancel()

    async def report(self, doing: str) -> None:
        if self.request.progress:
            await self.request.progress(round(time.monotonic() - self.attempt.began, 3), None, doing)

    @contextlib.contextmanager
    def transaction(self, paths: Iterable[str]) -> Iterator[Change]:
        """Plan a change to files inside the block. It is applied, whole or not at all, as the block ends."""
        paths = list(paths)
        with self.services.journal.changing(self.author(), paths, checkpoint=self.checkpoint) as change:
            yield change
            self.vet(change.plan, paths)

    def vet(self, plan: Plan, named: Sequence[str] = ()) -> None:
        """Ask first about a plan whose old content cannot be kept, or can only be at the cost of a recent change."""
        self.checkpoint()
        paths = ", ".join(dict.fromkeys(named or [path for step in plan.steps[:5] for path in step.paths]))
        retention, summary = self.services.journal.retention, f"{self.name}: {paths}"
        if plan.irreversible:
            why = f"the old content is over {self.settings.undo.change_mb} MiB (undo.change_mb)"
            must_ask = "" if plan.to_trash else f"It cannot be undone: {why}."
            intent = Intent(self.intent.effect | Effect.IRREVERSIBLE, summary, why_irreversible=why, must_ask=must_ask)
        else:
            intent = Intent(self.intent.effect, summary, must_ask=HISTORY_FULL)
            if not plan.kept_bytes or retention.make_room(plan.kept_bytes, agreed=intent in self.cleared):
                return
        if intent not in self.cleared and policy.reasons_to_ask(intent, self.settings):
            retention.discarded(plan.kept_bytes)
            raise NeedsConsent(intent)

    async def taint(self, source: str) -> None:
        """Note that the session is about to read content from outside. What its own jobs serve is not that."""
        local = re.fullmatch(r"http://(?:localhost|127\.0\.0\.1)(:\d+)", source)
        if local and f"localhost{local[1]}" in self.own_servers:
            return
        if await self.services.taints.add(self.session.id, source):
            self.services.activity.security("marked", self.client, self.session.id, f"Read content from {source}")
