"""A workspace as it last was, kept so that what a command did to it can be found by looking again.

Git would lose ignored files, modes, empty folders and nested repositories, and a file watcher drops events. So this
compares `stat` results. Memory holds one number for each path; what was there is in the database and the store.
"""

import contextlib
import os
import sqlite3
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from deskhand.base.database import Database
from deskhand.base.settings import MIB, Undo
from deskhand.journal.steps import Kind, Node, Put, dump, load, same
from deskhand.journal.store import Store
from deskhand.workspace import descriptors, protected
from deskhand.workspace.listings import Listings, is_settled

Signatures = dict[str, int | None]


class OverBudget(Exception):
    """Says why, and which setting would help."""


@dataclass
class Survey:
    differing: dict[str, os.stat_result | None] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    files: int = 0
    size: int = 0


@dataclass
class Delta:
    steps: list[Put]
    entries: dict[str, tuple[int | None, Node] | None]


def _signature(status: os.stat_result) -> int:
    mode = status.st_mode
    if stat.S_ISDIR(mode):
        return mode
    return hash((mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


class Baseline:
    def __init__(self, root: str, database: Database, store: Store, listings: Listings, excluded: str) -> None:
        self._listings = listings
        self.root, self.used_at = root, time.time()
        self._key, self._database, self._store, self._excluded = os.fsencode(root), database, store, excluded
        self._folders: dict[str, Signatures] = {root: {}}
        database.run(
            "INSERT INTO baselines VALUES (?1, ?2) ON CONFLICT DO UPDATE SET used_at = ?2", self._key, self.used_at
        )
        for path, signature, is_dir in database.rows(
            "SELECT path, signature, json_extract(node, '$[0]') = 'dir' FROM baseline_entries WHERE root = ?", self._key
        ):
            self._note(root + os.fsdecode(path), signature, is_dir=is_dir)

    def survey(self, top: str | None = None, budget: Undo | None = None) -> Survey:
        """What differs at or under `top`, or in the whole workspace. With a budget, gives up as soon as it is
        passed.
        """
        survey = Survey()
        top = top or self.root
        while top != self.root and os.path.dirname(top) not in self._folders:
            top = os.path.dirname(top)
        status = descriptors.status(top)
        is_dir = status is not None and stat.S_ISDIR(status.st_mode)
        if top != self.root:
            folder, name = os.path.split(top)
            if is_dir and self._skips(folder, name):
                return survey
            if (_signature(status) if status else -1) != self._folders[folder].get(name, -1):
                self._differs(survey, top, status)
        elif not is_dir:
            survey.differing = dict.fromkeys(self._known_under(top))
        if is_dir:
            with contextlib.suppress(PermissionError):
                for folder, descriptor, inner in descriptors.descend(top, survey.skipped.append):
                    inner.extend(self._compare(survey, folder, descriptor))
                    if budget:
                        _require_within(budget, survey)
        return survey

    def _skips(self, folder: str, name: str) -> bool:
        path = f"{folder}/{name}"
        return path == self._excluded or (path not in self._folders and protected.is_rebuildable(folder, name))

    def _compare(self, survey: Survey, folder: str, descriptor: int) -> list[str]:
        """Gives the folders to look into next."""
        listing, known = self._listings.of(folder, descriptor), self._folders.get(folder, {})
        inner = [name for name in listing.folders if not self._skips(folder, name)]
        survey.skipped += [f"{folder}/{name}" for name in set(listing.folders).difference(inner)]
        names, size, matched = [*inner, *listing.others], 0, 0
        for name in names:
            try:
                status = os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                self._differs(survey, f"{folder}/{name}", None)
                continue
            except PermissionError:  # The folder can be listed but not entered.
                survey.skipped.append(folder)
                return []
            size += status.st_size
            if known.get(name) == _signature(status):
                matched += 1
            else:
                self._differs(survey, f"{folder}/{name}", status)
        survey.files += len(names)
        survey.size += size
        for name in known.keys() - names if matched < len(known) else ():
            self._differs(survey, f"{folder}/{name}", None)
        return inner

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

    def capture(self, survey: Survey, room: int) -> Delta:
        """Keep the content of what differs, up to `room` bytes, and work out the steps that lead to it."""
        delta, removals, others = Delta([], {}), [], []
        for path, status in sorted(survey.differing.items()):
            folder, name = os.path.split(path)
            before = self._node(path) if name in self._folders.get(folder, ()) else None
            entry = status and self._entry(path, status, keep=status.st_size <= room)
            after = entry[1] if entry else None
            room -= after.size if after and after.digest else 0
            if after and after.kind is Kind.FILE and not after.digest:
                survey.skipped.append(path)
            delta.entries[path] = entry
            if before and (after is None or before.kind is not after.kind):
                removals.append(Put(path, before, None))
                before = None
            if after and not same(before, after):
                others.append(Put(path, before, after))
        # In this order each step is possible after those before it, and so is each inverse after those that follow.
        steps = [*reversed(removals), *others]
        delta.steps = [step for step in steps if not any(n and n.kind is Kind.OTHER for n in (step.before, step.after))]
        return delta

    def _entry(self, path: str, status: os.stat_result, *, keep: bool) -> tuple[int | None, Node] | None:
        settled = stat.S_ISDIR(status.st_mode) or is_settled(status)
        try:
            node = Node.of(path, status)
        except OSError:
            return None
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
            node = node._replace(digest=digest, size=size)
        return _signature(status) if settled else None, node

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

    def advance(self, delta: Delta) -> None:
        """Bring memory up to what `save` has committed."""
        for path, entry in delta.entries.items():
            if entry:
                self._note(path, entry[0], is_dir=entry[1].kind is Kind.FOLDER)
            else:
                folder, name = os.path.split(path)
                self._folders.get(folder, {}).pop(name, None)
                self._folders.pop(path, None)

    def _note(self, path: str, signature: int | None, *, is_dir: bool) -> None:
        folder, name = os.path.split(path)
        self._folders.setdefault(folder, {})[name] = signature
        if is_dir:
            self._folders.setdefault(path, {})
        else:
            self._folders.pop(path, None)


def _require_within(budget: Undo, survey: Survey) -> None:
    if survey.files > budget.baseline_files:
        raise OverBudget(f"it holds more than {budget.baseline_files:,} files (undo.baseline_files)")
    if survey.size > budget.baseline_mb * MIB:
        raise OverBudget(f"it holds more than {budget.baseline_mb:,} MiB (undo.baseline_mb)")
