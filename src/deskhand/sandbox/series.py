"""A program that runs for long, such as an agent in a terminal or a server, as a series of changes.

A change ends when the program pauses, when its caller says so, and before the person undoes anything.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from deskhand.base.errors import ToolError
from deskhand.base.tasks import Tasks
from deskhand.journal.journal import Journal
from deskhand.journal.records import Author
from deskhand.journal.turns import Turn
from deskhand.sandbox.run import SandboxedRun
from deskhand.sandbox.spec import Report

LOOK_SECONDS, PAUSE_SECONDS, LONGEST_SECONDS = 0.5, 5, 300


class Series:
    def __init__(self, run: SandboxedRun, journal: Journal) -> None:
        self.run, self._journal = run, journal
        self.is_brief_until = 0.0
        """When comparing: if the program ends before then, its changes are taken for its own, as a command's are."""
        self._turn: Turn | None = None
        self._began_at: float | None = None
        self._cutting, self._tasks, self._watching = asyncio.Lock(), Tasks(), Tasks()
        self._held = False
        self._watching.start(self._cut_at_pauses())

    async def _has_changes(self) -> bool:
        if (tracking := self.run.tracking) is None or not await self.run.has_changes():
            return False
        if self._began_at is None:
            self._began_at = time.monotonic()
            await asyncio.to_thread(self._journal.records.begin_now, tracking.transaction)
        return True

    async def cut(self, author: Author | None = None, *, attended: bool = False) -> Report | None:
        """End the change so far, if there is one. `attended` says that the program was at work all the while."""
        async with self._cutting:
            if not self.run.may_have_changes:
                return None
        return await asyncio.shield(self._tasks.start(self._cut(author, attended=attended)))

    async def _cut(self, author: Author | None, *, attended: bool) -> Report | None:
        async with self._cutting:
            if not await self._has_changes() or (ended := self.run.tracking) is None:
                return None
            report, self._began_at = await self.run.split(author, long_lived=not attended), None
            if self._turn and self.run.method.records:
                await asyncio.to_thread(self._journal.turns.absorb, self._turn, ended.transaction)
            return report

    async def turn_to(self, turn: Turn | None) -> None:
        """What it changes from now on is part of this turn, or of none."""
        if turn is not self._turn:
            await self.cut()
            self._turn = turn

    @contextlib.asynccontextmanager
    async def holding(self) -> AsyncIterator[None]:
        """Around one piece of work, which its caller cuts. What came before is a change of its own."""
        await self.cut()
        self._held = True
        try:
            yield
        finally:
            self._held = False

    async def settle(self) -> None:
        if not self._held:
            await self.cut()

    async def _cut_at_pauses(self) -> None:
        cost = 0.0
        while True:
            await asyncio.sleep(max(LOOK_SECONDS, 20 * cost))  # Comparing can mean a look at every file.
            with contextlib.suppress(OSError, ToolError):  # With the disk full, the change goes on.
                async with self._cutting:
                    began, tracking = time.monotonic(), self.run.tracking
                    has_changes, cost = await self._has_changes(), min(time.monotonic() - began, 1)
                if has_changes and tracking and began > self.is_brief_until:
                    is_long = began - (self._began_at or began) > LONGEST_SECONDS
                    if is_long or began - tracking.changed_at > PAUSE_SECONDS:
                        await self.settle()

    async def close(self) -> None:
        """Call once the program has ended, or records no more here."""
        await self._watching.cancel()
        await self._tasks.wait()
        await self._has_changes()
        await self.run.close(long_lived=not self.run.method.records)
        if self._turn and self.run.method.records and self.run.tracking:
            await asyncio.to_thread(self._journal.turns.absorb, self._turn, self.run.tracking.transaction)
