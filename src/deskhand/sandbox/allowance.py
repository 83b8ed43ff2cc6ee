"""A recorder's share of the history's budget. When that is spent it asks the daemon, which may ask the person."""

import errno
import os
from collections.abc import Callable
from typing import Any

from deskhand.host.interception import Again
from deskhand.sandbox.saving import Turn
from deskhand.workspace.protected import TOOLS_CACHES

Ask = Callable[[dict[str, Any], Callable[[], None]], Any]


class Allowance:
    def __init__(self, size: int, ask: Ask, turn: Turn, meanwhile: Callable[[], None]) -> None:
        self._left, self._ask, self._turn, self._meanwhile = size, ask, turn, meanwhile
        self._paid: set[str] = set()
        """For the call in hand, which may start again."""
        self._refused = False

    def call_ended(self) -> None:
        self._paid.clear()

    def spend(self, path: str, size: int) -> bool:
        """Before saving a file. False if it need not be saved. Raises OSError if it must not be destroyed."""
        if path in self._paid or size <= self._left or not size:
            self._left -= 0 if path in self._paid else size
            self._paid.add(path)
            return True
        if not TOOLS_CACHES.isdisjoint(path.split("/")):
            return False
        if not self._refused:
            self._turn.release()
            if more := self._ask({"path": path, "bytes": size}, self._meanwhile):
                self._left = more
                raise Again
            self._refused = True
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
