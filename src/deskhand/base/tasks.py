"""Background work that has an owner, and waiting that has an end."""

import asyncio
import contextlib
import logging
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
log = logging.getLogger(__name__)
FIRST_TIDY_SECONDS, TIDY_SECONDS = 5, 3600


async def in_time(work: Awaitable[T], seconds: float | None) -> T:
    """Raises TimeoutError. Python 3.11's `wait_for` loses a cancel that comes as the work ends, and a loop goes on."""
    async with asyncio.timeout(seconds):
        return await work


@contextlib.asynccontextmanager
async def temporary_folder(parent: str | None = None) -> AsyncIterator[str]:
    """Removing it may take long, and so is done in a thread."""
    folder = tempfile.TemporaryDirectory(prefix="deskhand-", dir=parent, ignore_cleanup_errors=True)
    try:
        yield folder.name
    finally:
        await asyncio.shield(asyncio.to_thread(folder.cleanup))


async def keep_tidy(tidy: Callable[[], Awaitable[object]], what: str) -> None:
    """Soon after the start, since a daemon may never last an hour, and then hourly. A fault ends only that round."""
    await asyncio.sleep(FIRST_TIDY_SECONDS)
    while True:
        try:
            await tidy()
        except Exception:
            log.exception("Old %s could not be removed", what)
        await asyncio.sleep(TIDY_SECONDS)


class Tasks:
    """Keeps its tasks alive and logs their faults. Unlike a task group, one that fails does not end the others."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task failed", exc_info=error)

    async def wait(self) -> None:
        await asyncio.gather(*self._running, return_exceptions=True)

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await self.wait()
