"""Folders' names, remembered while the folders have not changed. A command looks over its workspace several times."""

import os
import time
from typing import NamedTuple

# A file can change again within one tick of the clock that stamps it, and then look the same.
FINE_TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000
FOLDER_LIMIT = 100_000


def is_settled(status: os.stat_result) -> bool:
    """Whether any further change will show in the path's times."""
    tick = FINE_TICK_NS if status.st_ctime_ns % 1_000_000_000 else COARSE_TICK_NS
    return abs(time.time_ns() - status.st_ctime_ns) > tick


class Listing(NamedTuple):
    folders: tuple[str, ...]
    others: tuple[str, ...]


class Listings:
    def __init__(self) -> None:
        self._known: dict[str, tuple[tuple[int, int], Listing]] = {}

    def of(self, path: str, descriptor: int) -> Listing:
        status = os.fstat(descriptor)
        stamp = (status.st_ino, status.st_ctime_ns)
        if (known := self._known.get(path)) and known[0] == stamp:
            return known[1]
        # FAT and network shares do not always stamp a folder when its names change. None of them counts nanoseconds.
        trusted = status.st_ctime_ns % 100 and is_settled(status) and len(self._known) < FOLDER_LIMIT
        folders: list[str] = []
        others: list[str] = []
        for entry in os.scandir(descriptor):
            (folders if entry.is_dir(follow_symlinks=False) else others).append(entry.name)
        listing = Listing(tuple(folders), tuple(others))
        if trusted:
            self._known[path] = stamp, listing
        return listing

    def forget(self) -> None:
        self._known = {}
