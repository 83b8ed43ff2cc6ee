"""A workspace as it last was, kept so that what a command did to it can be found by looking again.

Git would lose ignored files, modes, empty folders and nested repositories. So this compares `stat` results, where file
events say to look. Memory holds one number for each path; what was there is in the database and the store.
"""

import contextlib
import os
import sqlite3
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from deskhand.base.database import Database
from deskhand.base.paths import within
from deskhand.base.settings import MIB, Undo
from deskhand.host.disk import Disk
from deskhand.journal.steps import Kind, Node, Put, dump, identical, load
from deskhand.journal.store import Store
from deskhand.workspace import descriptors, protected
from deskhand.workspace.index import View, has_reliable_times

Signatures = dict[str, int | None]
# A file this large that changes twice within this time, by no command's hand, is not kept until it has rested as long.
BUSY_BYTES, BUSY_SECONDS = 8 * MIB, 600


class OverBudget(Exception):
    """Says why, and which setting would help."""


@dataclass
class Survey:
    differing: dict[str, os.stat_result | None] = field(default_factory=dict)
    files: int = 0
    size: int = 0
    """Of the files that are not huge. A huge one that does not fit is left out alone."""
    budget: Undo | None = None


@dataclass
class Delta:
    steps: list[Put] = field(default_factory=list)
    entries: dict[str, tuple[int | None, Node] | None] = field(default_factory=dict)
    growth: int = 0
    replaced_bytes: int = 0


def _signature(status: os.stat_result) -> int:
    mode = status.st_mode
    if stat.S_ISDIR(mode):
        return mode
    return hash((mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


def _kept_size(node: Node | None) -> int:
    return node.size if node and node.digest else 0


class Baseline:
    def __init__(self, root: str, database: Database, store: Store, disk: Disk, view: View, excluded: str) -> None:
        self.root, self.used_at, self.view = root, time.time(), view
        self.lock = threading.RLock()
        """Held from a survey until its result has been saved."""
        self.refreshing = threading.Lock()
        self.is_behind = False
        """Some of what the last look found has not been saved, so events alone do not say what differs."""
        self.room: int | None = None
        """The bytes that the disk can spare for huge files, where that is short."""
        self.skipped: set[str] = set()
        """What is there and is not kept."""
        self._key, self._database, self._store, self._disk = os.fsencode(root), database, store, disk
        self._excluded = excluded
        self._folders: dict[str, Signatures] = {root: {}}
        self._last_stray_change: dict[str, float] = {}
        self._checked_budget: Undo | None = None
        database.run(
            "INSERT INTO baselines (root, used_at) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET used_at = ?2",
            *(self._key, self.used_at),
        )
        self.size: int = database.rows("SELECT bytes FROM baselines WHERE root = ?", self._key)[0][0]
        self.files = 0
        self.load()

    def load(self) -> None:
        """A file whose copy has gone from the store is taken for changed, and so is copied again."""
        query = (
            "SELECT path, signature, json_extract(node, '$[0]') = 'dir', json_extract(node, '$[4]')"
            " FROM baseline_entries WHERE root = ?"
        )
        for path, signature, is_dir, digest in self._database.rows(query, self._key):
            is_lost = digest and self._store.size(digest) is None
            self._note(self.root + os.fsdecode(path), None if is_lost else signature, is_dir=is_dir)
        self.view.distrust()

    def look(self, budget: Undo | None = None) -> Survey:
        """What differs in the whole workspace. With a budget, gives up as soon as that is passed."""
        hints, was_behind, self.is_behind = self.view.changes(), self.is_behind, False
        try:
            if hints is not None and not was_behind and budget in (None, self._checked_budget):
                survey = self.look_at([*hints, *self._rested()])
                found = [status for status in survey.differing.values() if status]
                # No event names the other names of a file that was written.
                linked = any(stat.S_ISREG(status.st_mode) and status.st_nlink > 1 for status in found)
                fits = budget is None or (
                    self.files + len(found) <= budget.baseline_files
                    and sum(status.st_size for status in found) <= max(budget.baseline_mb * MIB - self.size, MIB)
                )
                if fits and not linked:
                    return survey
            self.skipped, self._checked_budget = set(), None if budget else self._checked_budget
            self._survey(survey := Survey(budget=budget), self.root)
            self._checked_budget = budget or self._checked_budget
        except BaseException:
            self.view.distrust()
            raise
        return survey

    def look_at(self, tops: Iterable[str]) -> Survey:
        survey = Survey()
        for top in {self._known_top(top) for top in tops}:
            if top in self.skipped or top in self._folders:
                self.skipped = {path for path in self.skipped if not within(path, top)}
            self._survey(survey, top)
        return survey

    def _rested(self) -> list[str]:
        rested = [path for path, at in self._last_stray_change.items() if time.monotonic() - at > BUSY_SECONDS]
        for path in rested:
            del self._last_stray_change[path]
        return rested

    def _known_top(self, top: str) -> str:
        while top != self.root and os.path.dirname(top) not in self._folders:
            top = os.path.dirname(top)
        return top

    def _survey(self, survey: Survey, top: str) -> None:
        try:
            status = descriptors.status(top)
        except PermissionError:
            return
        is_dir = status is not None and stat.S_ISDIR(status.st_mode)
        if top != self.root:
            folder, name = os.path.split(top)
            if is_dir and self._skips(folder, name):
                return
            if (_signature(status) if status else -1) != self._folders[folder].get(name, -1):
                self._differs(survey, top, status)
            if status and is_dir and self._is_evicted(top, status):
                return
        elif not is_dir:
            survey.differing |= dict.fromkeys(self._known_under(top))
        if is_dir:
            with contextlib.suppress(PermissionError, FileNotFoundError):
                for folder, descriptor, inner in descriptors.descend(top, self.skipped.add):
                    inner.extend(self._compare(survey, folder, descriptor))
                    if survey.budget:
                        _require_within(survey.budget, survey)

    def _skips(self, folder: str, name: str) -> bool:
        if (path := f"{folder}/{name}") == self._excluded:
            return True
        if skips := path not in self._folders and protected.is_rebuildable(folder, name):
            self.skipped.update(() if name in protected.TOOLS_CACHES else [path])
        return skips

    def _is_evicted(self, path: str, status: os.stat_result) -> bool:
        if evicted := self._disk.is_evicted(status):
            self.skipped.add(path)
        return evicted

    def _compare(self, survey: Survey, folder: str, descriptor: int) -> list[str]:
        """Gives the folders to look into next."""
        listing, known = self.view.listing(folder, descriptor), self._folders.get(folder, {})
        inner = {name for name in listing.folders if not self._skips(folder, name)}
        names, matched = [*inner, *listing.others], 0
        huge = survey.budget.change_mb * MIB if survey.budget else 0
        for name in names:
            try:
                status = os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                self._differs(survey, f"{folder}/{name}", None)
                continue
            except PermissionError:  # The folder can be listed but not entered.
                self.skipped.add(folder)
                return []
            if known.get(name) == _signature(status):
                matched += 1
            else:
                self._differs(survey, f"{folder}/{name}", status)
            if self._disk.is_evicted(status):  # Even listing such a folder would download it.
                self.skipped.add(f"{folder}/{name}")
                inner.discard(name)
            elif status.st_size <= huge:
                survey.size += status.st_size
        survey.files += len(names)
        for name in known.keys() - names if matched < len(known) else ():
            self._differs(survey, f"{folder}/{name}", None)
        return list(inner)

    def _differs(self, survey: Survey, path: str, status: os.stat_result | None) -> None:
        survey.differing[path] = status
        if status is None or not stat.S_ISDIR(status.st_mode):
            survey.differing.update(dict.fromkeys(self._known_under(path)))

    def _known_under(self, folder: str) -> Iterator[str]:
        pending = [folder]
        while pending:
            children = [f"{pending[-1]}/{name}" for name in self._folders.get(pending[-1], ())]
            pending[-1:] = [child for child in children if child in self._folders]
            yield from children

    def capture(self, differing: dict[str, os.stat_result | None], limits: Undo, strays: Iterable[str]) -> Delta:
        """Keep the content of what differs, and work out the steps that lead to it.

        `strays` are the paths that no command is known to have changed.
        """
        delta, removals, others = Delta(), [], []
        busy = {path for path in strays if self._is_busy(path, differing[path])}
        huge, limit = limits.change_mb * MIB, limits.baseline_mb * MIB
        for path, status in in_order_of_keeping(differing, huge):
            folder, name = os.path.split(path)
            before = self._node(path) if name in self._folders.get(folder, ()) else None
            size = status.st_size if status else 0
            # Ordinary files may pass the limit here. It is the next command that is then told.
            room = limit * (1 if size > huge else 2) - (self.size + delta.growth - _kept_size(before))
            if size > huge and self.room is not None:
                room, self.room = min(room, self.room), self.room - size * (size <= min(room, self.room))
            entry = status and self._entry(path, status, keep=size <= room and path not in busy, before=before)
            after = entry[1] if entry else None
            delta.growth += _kept_size(after) - _kept_size(before)
            if before and not (after and after.digest == before.digest):
                delta.replaced_bytes += _kept_size(before)
            if after and after.kind is Kind.FILE and not after.digest:
                self.skipped.add(path)
            delta.entries[path] = entry
            if before and (after is None or before.kind is not after.kind):
                removals.append(Put(path, before, None))
                before = None
            if after and not identical(before, after):
                others.append(Put(path, before, after))
        # In this order each step is possible after those before it, and so is each inverse after those that follow.
        steps = [
            *sorted(removals, key=lambda step: step.path, reverse=True),
            *sorted(others, key=lambda step: step.path),
        ]
        delta.steps = [step for step in steps if not any(n and n.kind is Kind.OTHER for n in (step.before, step.after))]
        return delta

    def _is_busy(self, path: str, status: os.stat_result | None) -> bool:
        folder, name = os.path.split(path)
        if status is None or status.st_size < BUSY_BYTES or name not in self._folders.get(folder, ()):
            return False
        known = self._node(path)
        if known and (known.size, known.mtime_ns) == (status.st_size, status.st_mtime_ns):
            return path in self._last_stray_change and not known.digest
        was_recent = time.monotonic() - self._last_stray_change.get(path, -BUSY_SECONDS) < BUSY_SECONDS
        self._last_stray_change[path] = time.monotonic()
        return was_recent

    def _entry(
        self, path: str, status: os.stat_result, *, keep: bool, before: Node | None
    ) -> tuple[int | None, Node] | None:
        reliable = stat.S_ISDIR(status.st_mode) or has_reliable_times(status)
        try:
            node = Node.of(path, status)
        except OSError:
            return None
        if node.kind is Kind.FILE and self._disk.is_evicted(status):
            # The system frees the space of a file that has not changed, so what is kept of it still holds.
            unchanged = before and (before.size, before.mtime_ns) == (node.size, node.mtime_ns)
            return _signature(status), before if before and unchanged else node
        if node.kind is Kind.FILE:
            try:
                if not keep:
                    return None, node
                with descriptors.open_file(path) as file:
                    digest, size = self._store.keep_file(file)
            except FileNotFoundError:
                return None
            except PermissionError:
                return None, node
            node = node._replace(digest=digest, size=size).with_attributes(self._disk.attributes(path))
        return _signature(status) if reliable else None, node

    def _node(self, path: str) -> Node | None:
        row = self._database.row("SELECT node FROM baseline_entries WHERE root = ? AND path = ?", *self._row_key(path))
        return load(row[0]) if row else None

    def _row_key(self, path: str) -> tuple[bytes, bytes]:
        return self._key, os.fsencode(path[len(self.root) :])

    def save(self, db: sqlite3.Connection, delta: Delta) -> None:
        gone = [self._row_key(path) for path, entry in delta.entries.items() if entry is None]
        db.executemany("DELETE FROM baseline_entries WHERE root = ? AND path = ?", gone)
        rows = [(*self._row_key(path), entry[0], dump(entry[1])) for path, entry in delta.entries.items() if entry]
        db.executemany("REPLACE INTO baseline_entries VALUES (?, ?, ?, ?)", rows)
        db.execute("UPDATE baselines SET bytes = ? WHERE root = ?", (self.size + delta.growth, self._key))

    def advance(self, delta: Delta) -> None:
        """Bring memory up to what `save` has committed."""
        self.size += delta.growth
        for path, entry in delta.entries.items():
            if entry:
                self._note(path, entry[0], is_dir=entry[1].kind is Kind.FOLDER)
        for path in sorted((path for path, entry in delta.entries.items() if not entry), reverse=True):
            folder, name = os.path.split(path)
            self.files -= self._folders.get(folder, {}).pop(name, "absent") != "absent"
            self._folders.pop(path, None)

    def _note(self, path: str, signature: int | None, *, is_dir: bool) -> None:
        folder, name = os.path.split(path)
        self.files += name not in (names := self._folders.setdefault(folder, {}))
        names[name] = signature
        if is_dir:
            self._folders.setdefault(path, {})
        else:
            self.files -= len(self._folders.pop(path, ()))


def in_order_of_keeping(
    differing: dict[str, os.stat_result | None], huge: int
) -> list[tuple[str, os.stat_result | None]]:
    """What is gone comes first, since that makes room. Huge files come last, and take what room is left."""

    def rank(item: tuple[str, os.stat_result | None]) -> tuple[int, str]:
        path, status = item
        return status.st_size * (status.st_size > huge) if status else 0, path

    gone = sorted((path for path, status in differing.items() if status is None), reverse=True)
    return [*((path, None) for path in gone), *sorted((item for item in differing.items() if item[1]), key=rank)]


def _require_within(budget: Undo, survey: Survey) -> None:
    if survey.files > budget.baseline_files:
        raise OverBudget(f"it holds more than {budget.baseline_files:,} files (undo.baseline_files)")
    if survey.size > budget.baseline_mb * MIB:
        raise OverBudget(f"it holds more than {budget.baseline_mb:,} MiB (undo.baseline_mb)")
