"""Noticing that a file has arrived, and that it has finished arriving. All of it blocks."""

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from deskhand import host
from deskhand.base.errors import ToolError
from deskhand.base.paths import ancestors, within
from deskhand.gate.services import Services
from deskhand.journal.records import Origin, Recorded, Transaction
from deskhand.journal.steps import Put
from deskhand.packs.schedules.records import Definition, Run, Stamp
from deskhand.workspace import descriptors, globs
from deskhand.workspace.index import Listing, View

QUIET_SECONDS = 2
# How often a folder is read again where there are no events, as on a network share. A large one is read
# so seldom that this takes one part in BLIND_SHARE of the time.
BLIND_SECONDS, BLIND_SHARE = 5, 50
# An undo's transaction is dated at its start.
UNDO_SECONDS = 60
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
    gone: list[str] = field(default_factory=list)
    """Paths that have left `seen`, and are still stored."""
    root: str | None = None
    """That of the view in which it has been read whole."""

    def __post_init__(self) -> None:
        self._matches = globs.matcher([self.pattern])
        self._depth = float("inf") if "**" in self.pattern else self.pattern.count("/")
        self._wants_unfinished = bool(_UNFINISHED.search(self.pattern))

    def _relative(self, path: str) -> str:
        return path[len(self.folder.rstrip("/")) + 1 :]

    def wants(self, path: str) -> bool:
        name = self._relative(path)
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
        for path in list(self.seen) if os.path.isdir(self.folder) else ():
            if path not in found and (path in looked or not looked.isdisjoint(ancestors(path))):
                del self.seen[path]
                self.gone.append(path)
        now = time.monotonic()
        for path, stamp in found.items():
            if self.seen.get(path) != stamp and (path not in self.arriving or self.arriving[path][0] != stamp):
                self.arriving[path] = stamp, now

    def next_whole(self) -> tuple[str, Stamp] | None:
        """The file that has been whole for longest. Of those that were noticed together, the oldest."""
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
                return path, stamp
        return None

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


def is_own_write(services: Services, definition: Definition, runs: Sequence[Run], path: str, stamp: Stamp) -> bool:
    """Whether a file is as one of these runs left it, or as an undo put it back."""
    records = services.journal.records
    services.journal.recordings.catch_up()
    latest = "ORDER BY position DESC, id DESC LIMIT 1"
    steps = records.select(f"WHERE path = ? {latest}", os.fsencode(path))
    for name in map(os.fsencode, (path, *ancestors(path))):
        steps += records.select(f"WHERE source IS NOT NULL AND path = ? {latest}", name)
        steps += records.select(f"WHERE source IS NOT NULL AND source = ? {latest}", name)
    if not steps:
        return False
    last = max(steps, key=lambda one: one.order)
    try:
        transaction, changed_at = records.get(last.transaction_id), os.lstat(path).st_ctime
    except (ToolError, OSError):
        return False
    run = next((run for run in runs if transaction.author.session in run.sessions), None)
    if run is None and transaction.origin is not Origin.UNDO:
        return False
    if run and not _is_surely_its(definition, run, transaction, last):
        return False
    if isinstance(step := last.step, Put):
        return (
            step.after is not None and step.after.size == stamp[0] and _same_time(step, stamp, changed_at, transaction)
        )
    ended_at = (run.ended_at or time.time()) if run else transaction.at + UNDO_SECONDS
    return within(path, step.path) and changed_at <= ended_at


def _same_time(step: Put, stamp: Stamp, changed_at: float, transaction: Transaction) -> bool:
    """A file tool plans its step before the file is there, so that step does not hold the file's time."""
    if step.after and step.after.mtime_ns == stamp[1]:
        return True
    return transaction.origin is not Origin.COMMAND and changed_at <= transaction.at + QUIET_SECONDS


def _is_surely_its(definition: Definition, run: Run, transaction: Transaction, one: Recorded) -> bool:
    """Comparing also puts down to a command the files that arrived while it ran, and those must not be lost. So a
    file counts as its own only if its name is made from the trigger's, or stands in the command.
    """
    if transaction.recorded or transaction.origin is not Origin.COMMAND:
        return True
    name, stem = os.path.basename(one.step.path), os.path.splitext(os.path.basename(run.file or ""))[0]
    texts = (definition.command, definition.check, definition.prompt, transaction.author.summary)
    is_derived = stem and re.search(rf"(?<![^\W_]){re.escape(stem)}(?![^\W_])", name)
    return bool(is_derived) or any(name in (text or "") for text in texts)
