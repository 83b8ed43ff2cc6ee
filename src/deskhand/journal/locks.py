"""Changes to the same paths take turns. Changes to different paths do not wait for each other."""

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator

from deskhand.base.paths import outermost, within

MANY = 64


class PathLocks:
    def __init__(self) -> None:
        self._turn = threading.Condition()
        self._queue: dict[object, list[str]] = {}

    @contextlib.contextmanager
    def holding(self, paths: Iterable[str]) -> Iterator[None]:
        """Hold these paths and all under them. First come, first served."""
        wanted, ticket = outermost(path.casefold() for path in paths), object()
        if len(wanted) > MANY:
            wanted = [os.path.commonpath(wanted)]

        def is_free() -> bool:
            for other, held in self._queue.items():
                if other is ticket:
                    break
                if any(within(mine, theirs) or within(theirs, mine) for mine in wanted for theirs in held):
                    return False
            return True

        with self._turn:
            self._queue[ticket] = wanted
            self._turn.wait_for(is_free)
        try:
            yield
        finally:
            with self._turn:
                del self._queue[ticket]
                self._turn.notify_all()
