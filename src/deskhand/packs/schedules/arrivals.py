"""Noticing that a file has arrived, and that it has finished arriving. All of it blocks."""

import contextlib
import os
import re
import stat
import time
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from deskhand import host
from deskhand.base.errors import ToolError
from deskhand.base.paths import ancestors, within
from deskhand.gate.services import Services
from deskhand.packs.schedules.records import Definition, Stamp
from deskhand.workspace import descriptors, globs
from deskhand.workspace.index import Listing, View

QUIET_SECONDS = 2
# How often a folder is read again where there are no events, as on a network share. A large one is read
# so seldom that this takes one part in BLIND_SHARE of the time.
BLIND_SECONDS, BLIND_SHARE = 5, 50
# What browsers, editors, rsync and sync clients call a file until it is whole.
_UNFINISHED = re.compile(r"(^|/)(\.|~\$)|(\.(part|partial|filepart|crdownload|download|opdownload|tmp)|~)(/|$)", re.I)


def stamp_of(path: str) -> Stamp | None:
    """None for all but a plain file."""
    try:
        status = descriptors.status(path)
    except (OSError, ToolError):
        return None
    return (status.st_size, status.st_mtime_ns) if status and stat.S_ISREG(status.st_mode) else None


@dataclass
class Watch:
    """One schedule's folder."""

    folder: str
    pattern: str
    seen: dict[str, Stamp]
    arriving: dict[str, tuple[Stamp, float]] = field(default_factory=dict)
    """Each with the time since which it has been so."""
    missing: set[str] = field(default_factory=set)
    """Paths in `seen` that were not found. A run that has taken one away may yet put it back."""
    root: str | None = None
    """That of the view in which it has been read whole."""

    def __post_init__(self) -> None:
        self._matches = re.compile(globs.translated([unicodedata.normalize("NFC", self.pattern)]), re.I).match
        self._depth = float("inf") if "**" in self.pattern else self.pattern.count("/")
        self._wants_unfinished = bool(_UNFINISHED.search(self.pattern))

    def _relative(self, path: str) -> str:
        return path[len(self.folder.rstrip("/")) + 1 :]

    def wants(self, path: str) -> bool:
        name = unicodedata.normalize("NFC", self._relative(path))
        return bool(self._matches(name)) and (self._wants_unfinished or not _UNFINISHED.search(name))

    def _may_hold_some(self, folder: str) -> bool:
        name = self._relative(folder)
        return not name or (name.count("/") < self._depth and (self._wants_unfinished or not _UNFINISHED.search(name)))

    def files(self, view: View, top: str) -> Iterator[tuple[str, Stamp]]:
        candidates, folders = [top], [top]
        for folder in filter(self._may_hold_some, folders):
            listing = _listing(view, folder)
            folders += [os.path.join(folder, name) for name in listing.folders]
            candidates += [os.path.join(folder, name) for name in listing.others]
        return ((path, stamp) for path in candidates if self.wants(path) and (stamp := stamp_of(path)))

    def look(self, view: View, tops: Sequence[str]) -> None:
        found, looked = {path: stamp for top in tops for path, stamp in self.files(view, top)}, set(tops)
        # A disk that is unplugged has not lost its files, and they do not arrive when it is back.
        for path in self.seen if os.path.isdir(self.folder) else ():
            if path not in found and (path in looked or not looked.isdisjoint(ancestors(path))):
                self.missing.add(path)
        now = time.monotonic()
        for path, stamp in found.items():
            if self.seen.get(path) != stamp and (path not in self.arriving or self.arriving[path][0] != stamp):
                self.arriving[path] = stamp, now

    def drop_missing(self) -> list[str]:
        """Gives those that are gone. Another file of such a name is a new one."""
        gone = [path for path in self.missing if stamp_of(path) is None] if os.path.isdir(self.folder) else []
        self.missing = set()
        for path in gone:
            del self.seen[path]
        return gone

    def whole(self) -> Iterator[tuple[str, Stamp]]:
        """First the file that has been whole for longest. Of those that were noticed together, the oldest."""
        for path, (stamp, since) in sorted(
            self.arriving.items(), key=lambda each: (each[1][1], each[1][0][1], each[0])
        ):
            if time.monotonic() - since < QUIET_SECONDS:
                break
            is_open = _is_being_written(path, stamp)  # First, or its last write could fall between the two looks.
            if (now := stamp_of(path)) is None or now == self.seen.get(path):
                del self.arriving[path]
            elif now != stamp or is_open:
                self.arriving[path] = now, time.monotonic()
            else:
                yield path, stamp

    def take(self, path: str, stamp: Stamp) -> None:
        self.seen[path] = stamp
        self.arriving.pop(path, None)


def _listing(view: View, folder: str) -> Listing:
    """Listing a folder is also what has it watched."""
    try:
        with descriptors.parent_of(folder) as (parent, name):
            descriptor = os.open(name or ".", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            return view.listing(folder, descriptor)
        finally:
            os.close(descriptor)
    except (OSError, ToolError):
        return Listing((), ())


def _is_being_written(path: str, stamp: Stamp) -> bool:
    with contextlib.suppress(OSError, ToolError):
        # Firefox holds the name with an empty file while it downloads to another.
        folder, name = os.path.split(path)
        others = descriptors.names_in(folder) if not stamp[0] else ()
        if any(other.startswith(name.partition(".")[0]) and other.endswith(".part") for other in others):
            return True
        with descriptors.open_file(path) as file:
            return bool(host.new_disk().has_writer(file.fileno()))
    return False


class Arrivals:
    """The watches of one workspace share one view of the file index, so an idle look costs one read for them all."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._views: dict[str, View] = {}
        self._blind: set[str] = set()
        self._next_read_at: dict[str, float] = {}
        self._groups: dict[str, list[Watch]] = {}

    def _view(self, folder: str) -> tuple[str, View]:
        root = self._services.path_policy().workspace_of(folder) or folder
        if root not in self._views:
            self._views[root] = self._services.index.view(root)
        return root, self._views[root]

    def present(self, definition: Definition) -> dict[str, Stamp]:
        watch = Watch(definition.folder or "", definition.on_file or "", {})
        return dict(watch.files(self._view(watch.folder)[1], watch.folder))

    def follow(self, watches: Sequence[Watch]) -> None:
        self._groups = {}
        for watch in watches:
            if watch.root is None:
                watch.root, view = self._view(watch.folder)
                _read_whole(view, watch, set())
            self._groups.setdefault(watch.root, []).append(watch)
        self._views = {root: self._views[root] for root in self._groups}

    def look(self) -> bool:
        """Whether anything was read."""
        has_read = False
        for root, watches in self._groups.items():
            if (hints := (view := self._views[root]).changes()) is None:
                self._blind.add(root)
            if root in self._blind and (began := time.monotonic()) >= self._next_read_at.get(root, 0):
                self._blind.discard(root)
                _follow_hints(view, watches, [root])
                self._next_read_at[root] = began + max(BLIND_SECONDS, BLIND_SHARE * (time.monotonic() - began))
                has_read = True
            elif hints:
                _follow_hints(view, watches, hints)
                has_read = True
        return has_read


def _way_to(watch: Watch) -> set[str]:
    return {folder for folder in ancestors(watch.folder) if within(folder, watch.root or watch.folder)}


def _read_whole(view: View, watch: Watch, listed: set[str]) -> None:
    """The folders above it are listed too, or nothing would say that it was itself replaced."""
    for folder in _way_to(watch) - listed:
        _listing(view, folder)
        listed.add(folder)
    watch.look(view, [watch.folder])


def _follow_hints(view: View, watches: Sequence[Watch], hints: Sequence[str]) -> None:
    changed, listed = set(hints), set[str]()
    below: dict[str, list[str]] = {}
    for hint in hints:
        for folder in ancestors(hint):
            below.setdefault(folder, []).append(hint)
    for watch in watches:
        if watch.folder in changed or not changed.isdisjoint(ancestors(watch.folder)):
            _read_whole(view, watch, listed)
        elif tops := below.get(watch.folder):
            watch.look(view, tops)
