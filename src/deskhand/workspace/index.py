"""The one index of the workspaces' files: what each folder holds, and where anything has changed since a last look.

File events only say where to look. Whenever they may have missed something, the answer is to look everywhere.
"""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import NamedTuple

from deskhand.base.paths import outermost
from deskhand.host.file_events import FileEvents

# A file can change again within one tick of the clock that stamps it, and then look the same.
FINE_TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000
FOLDER_LIMIT, HINT_LIMIT = 100_000, 20_000


def has_reliable_times(status: os.stat_result) -> bool:
    """Whether any further change will show in the path's times."""
    tick = FINE_TICK_NS if status.st_ctime_ns % 1_000_000_000 else COARSE_TICK_NS
    return abs(time.time_ns() - status.st_ctime_ns) > tick


class Listing(NamedTuple):
    folders: tuple[str, ...]
    others: tuple[str, ...]


class _Root:
    """What the views of one folder share."""

    def __init__(self, events: FileEvents | None) -> None:
        self.events, self.lock = events, threading.Lock()
        self.listings: dict[str, tuple[tuple[int, int], Listing]] = {}
        self.views: weakref.WeakSet[View] = weakref.WeakSet()
        if events:
            weakref.finalize(self, events.close)


class View:
    """One reader's view of a folder's tree. The events stop when the last view of it is dropped."""

    def __init__(self, root: _Root) -> None:
        self._root = root
        self._hints: set[str] | None = None
        with root.lock:
            root.views.add(self)

    def changes(self) -> list[str] | None:
        """The paths at or under which anything changed since the last call. None if all must be looked at."""
        with (root := self._root).lock:
            news = root.events.drain() if root.events else None
            for view in root.views:
                if news is None or view._hints is None or len(view._hints) + len(news) > HINT_LIMIT:
                    view._hints = None
                else:
                    view._hints |= news
            hints, self._hints = self._hints, set()
        return None if hints is None else outermost(hints)

    def distrust(self) -> None:
        """Have the next look be a full one."""
        self._hints = None

    def listing(self, path: str, descriptor: int) -> Listing:
        """Only a folder that was listed here is sure to be heard from."""
        with (root := self._root).lock:
            if root.events:
                root.events.watch(path, descriptor)
        status = os.fstat(descriptor)
        stamp = (status.st_ino, status.st_ctime_ns)
        if (known := root.listings.get(path)) and known[0] == stamp:
            return known[1]
        # FAT and network shares do not always stamp a folder when its names change. None of them counts nanoseconds.
        trusted = status.st_ctime_ns % 100 and has_reliable_times(status) and len(root.listings) < FOLDER_LIMIT
        folders: list[str] = []
        others: list[str] = []
        for entry in os.scandir(descriptor):
            (folders if entry.is_dir(follow_symlinks=False) else others).append(entry.name)
        listing = Listing(tuple(folders), tuple(others))
        if trusted:
            root.listings[path] = stamp, listing
        return listing


class FileIndex:
    def __init__(self, new_events: Callable[[str], FileEvents]) -> None:
        self._new_events, self._lock = new_events, threading.Lock()
        self._roots: weakref.WeakValueDictionary[str, _Root] = weakref.WeakValueDictionary()

    def view(self, folder: str) -> View:
        with self._lock:
            if (root := self._roots.get(folder)) is None:
                events = None
                with contextlib.suppress(OSError):
                    events = self._new_events(folder)
                root = self._roots[folder] = _Root(events)
        return View(root)

    def tidy(self) -> None:
        """Free the listings, and have each view's next look be a full one, in case an event was missed."""
        with self._lock:
            roots = list(self._roots.values())
        for root in roots:
            with root.lock:
                root.listings = {}
                for view in root.views:
                    view.distrust()
