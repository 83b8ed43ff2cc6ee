"""A profile's connection: made on first use, used by one call at a time, and closed when idle or old."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from deskhand.base.errors import ToolError
from deskhand.packs.messenger.network import DEADLINE, LoggedOut, Lost, Network

log = logging.getLogger(__name__)
IDLE_SECONDS = 120
# A MAX account gets its list of chats as it logs in, so an old connection has an old list.
LIFE_SECONDS = 300


class Connection:
    def __init__(self, make: Callable[[], Awaitable[Network]]) -> None:
        self._make, self._turn = make, asyncio.Lock()
        self._network: Network | None = None
        self._closing: asyncio.Task[None] | None = None
        self._ends_at = 0.0

    @property
    def connected(self) -> bool:
        return self._network is not None and self._network.connected

    @contextlib.asynccontextmanager
    async def open(self, seconds: float) -> AsyncIterator[Network]:
        """The seconds cover the wait for a turn, connecting, and the block."""
        begun, outer = False, DEADLINE.set(time.monotonic() + seconds)
        try:
            async with asyncio.timeout(seconds), self._turn:
                if self._closing:
                    self._closing.cancel()
                try:
                    network = await self._connect()
                    begun = True
                    yield network
                except BaseException as error:
                    if not begun or isinstance(error, Lost | LoggedOut) or not isinstance(error, ToolError):
                        await self._hang_up()
                    raise
                finally:
                    if self._network:
                        self._closing = asyncio.create_task(self._close_later())
        except TimeoutError:
            raise Lost(f"it took over {seconds:.0f} s", sent=begun) from None
        finally:
            DEADLINE.reset(outer)

    async def close(self) -> None:
        async with self._turn:
            if self._closing:
                self._closing.cancel()
            await self._hang_up()

    async def _connect(self) -> Network:
        if not self.connected or time.monotonic() >= self._ends_at:
            await self._hang_up()
        if self._network is None:
            self._network, self._ends_at = await self._make(), time.monotonic() + LIFE_SECONDS
            try:
                await self._network.connect()
            except Lost as lost:
                lost.sent = False
                raise
        return self._network

    async def _close_later(self) -> None:
        await asyncio.sleep(min(IDLE_SECONDS, self._ends_at - time.monotonic()))
        async with self._turn:
            await self._hang_up()

    async def _hang_up(self) -> None:
        network, self._network = self._network, None
        if network:
            try:
                await network.close()
            except Exception:
                log.exception("A messenger's connection did not close cleanly")
