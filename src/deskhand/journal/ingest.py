"""Turning one recorder's log into steps in the database and content in the store."""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from deskhand.base.paths import within
from deskhand.host.disk import Disk
from deskhand.journal import records, write_log
from deskhand.journal.records import Recorded, Records, Transaction, kept_bytes, shows_diff
from deskhand.journal.steps import HASH_LIMIT, Kind, Node, Put, Rename, from_json, identical, same_content
from deskhand.journal.store import Store, digest_of
from deskhand.journal.write_log import Record
from deskhand.workspace import descriptors, protected
from deskhand.workspace.tree import PathTree

# Past so many new files, as from an archive, a diff reads them from the workspace for as long as they are unchanged.
CREATED_KEPT = 500


def in_cache(path: str, transaction: Transaction, *, destroys: bool = False) -> bool:
    """A `.cache` can hold the person's own files, so a command that names it and destroys them is news."""
    if path.endswith("-shm"):  # SQLite's shared memory, which even a reader writes.
        return True
    caches = protected.TOOLS_CACHES if destroys and ".cache" in transaction.author.summary else protected.CACHES
    if caches.isdisjoint(path.split("/")):
        return False
    root = next((root for root in transaction.roots if within(path, root)), path)
    return not caches.isdisjoint(path[len(root) :].split("/"))


def is_news(step: Put | Rename) -> bool:
    if step.in_cache or (isinstance(step, Put) and identical(step.before, step.after)):
        return False
    # Tools make this folder just to put their cache in it.
    return not (isinstance(step, Put) and step.before is None and step.path.endswith("/node_modules"))


@dataclass(frozen=True)
class GuardedWrite:
    """What a run left at a path that is run later."""

    path: str
    left: Node | None
    """None if it is still writing."""
    original: Node | None = None
    """What the person had there."""
    among_persons: bool = False
    """It lies in a guarded file or folder that the person had before."""


@dataclass
class _Batch:
    steps: dict[int, Recorded] = field(default_factory=dict)
    """New and amended ones, by position. Only an amended one has an id."""
    dropped: list[Recorded] = field(default_factory=list)
    old_content: dict[int, Record] = field(default_factory=dict)
    new_content: dict[int, Record] = field(default_factory=dict)
    follows: dict[int, int] = field(default_factory=dict)
    """For a step that saved a file, the earlier step that had left it there."""
    untouched: set[int] = field(default_factory=set)
    used_files: list[str] = field(default_factory=list)
    bytes_before: int = 0


class Lane:
    """The journal's side of one recorder. After an error it is thrown away, and made again from the database."""

    def __init__(
        self, transaction: Transaction, number: int, folder: str, books: Records, store: Store, disk: Disk
    ) -> None:
        self._transaction, self._number, self.folder = transaction, number, folder
        self._records, self._store, self._disk = books, store, disk
        self._tree: PathTree[int] = PathTree()
        self._places: dict[int, PathTree[int]] = {}
        """Where each step's file is now, which a later move may have changed."""
        self._open: dict[int, int | None] = {}
        """Steps whose outcome is not logged yet, with the inode that is being written."""
        self._unhashed: dict[int, int] = {}
        self._guarded: dict[PathTree[int], int | Sequence[Any]] = {}
        self._originals: dict[PathTree[int], int | None] = {}
        """For guarded paths of the person's: the step that saved what they had there."""
        self.withheld: list[tuple[str, bytes]] = []
        self._undecided: Record | None = None
        self.missed: set[str] = set()
        self._segment = self._offset = self._created = 0
        self._ended = False
        query = "SELECT cursor FROM log_cursors WHERE transaction_id = ? AND lane = ?"
        if row := books.database.row(query, transaction.id, number):
            self._segment, self._offset, self._ended, self._undecided, still_open, guarded, originals = json.loads(
                row[0]
            )
            for position, path, inode in still_open:
                self._places[position], self._open[position] = self._tree.make(path), inode
            self._guarded = {self._tree.make(path): what for path, what in guarded}
            self._originals = {self._tree.make(path): position for path, position in originals}

    def _cursor(self) -> str:
        still_open = [(n, path, inode) for n, inode in self._open.items() if (path := self._places[n].path)]
        guarded, originals = (
            [(path, what) for place, what in places.items() if (path := place.path)]
            for places in (self._guarded, self._originals)
        )
        return json.dumps([self._segment, self._offset, self._ended, self._undecided, still_open, guarded, originals])

    def guarded(self) -> Iterator[GuardedWrite]:
        for place, what in list(self._guarded.items()):
            if not (path := place.path):
                del self._guarded[place]
                continue
            left = from_json(what) if not isinstance(what, int) else self._stored(what).after
            if not (is_open := isinstance(what, int) and what in self._open) and left is None:
                continue
            original = self._stored(position).before if (position := self._originals.get(place)) else None
            yield GuardedWrite(path, None if is_open else left, original, place in self._originals)

    def deleted_originals(self) -> Iterator[GuardedWrite]:
        for place, position in self._originals.items():
            if position and place.path and place not in self._guarded:
                yield GuardedWrite(place.path, None, self._stored(position).before)

    def _stored(self, position: int) -> Put:
        """A step that was dropped changes nothing."""
        one = self._records.step_at(self._transaction.id, position)
        return one.step if one and isinstance(one.step, Put) else Put("", None, None)

    def ingest(self, *, final: bool) -> int | None:
        """Gives by how many bytes the store grew, or None if there was nothing new."""
        grown = None
        while True:
            found, has_next = write_log.read(self.folder, self._segment, self._offset)
            if found and not (final or has_next) and _announces_a_link(found[-1][0]):
                found.pop()  # Until the file has been unlinked, it could only be copied.
            batch, last = _Batch(), final and not has_next
            for frame, offset in found:
                for record in frame:
                    self._apply(batch, record)
                self._offset = offset
            if last and not self._ended:
                self._complete(batch)
            if not has_next:
                self._look_at_open(batch, final=last)
            if not (found or batch.steps or has_next or (last and self._unhashed)):
                return grown
            spent = f"{self.folder}/log-{self._segment}"
            if has_next:
                self._segment, self._offset = self._segment + self._offset, 0
                batch.used_files.append(spent)
            grown = (grown or 0) + self._commit(batch, final=last)
            if not has_next:
                return grown

    def _step(self, batch: _Batch, position: int) -> Put:
        if position not in batch.steps:
            stored = self._records.step_at(self._transaction.id, position)
            assert stored
            batch.steps[position] = stored
            batch.bytes_before += kept_bytes(stored.step)
        step = batch.steps[position].step
        assert isinstance(step, Put)
        return step

    def _apply(self, batch: _Batch, record: Record) -> None:
        self._undecided, transaction = None, self._transaction
        match record:
            case ["put", position, path, before, content, metadata_only]:
                node = from_json(before)
                step = Put(path, node, node, metadata_only=metadata_only)
                step.in_cache = in_cache(path, transaction, destroys=node is not None)
                batch.steps[position] = Recorded(transaction.id, step, position)
                self._places[position], self._open[position] = (place := self._tree.make(path)), None
                if content:
                    batch.old_content[position] = content
                    batch.follows |= {position: place.value} if place.value else {}
                place.value = position
            case ["after", position, after, inode, in_place, content]:
                self._set_after(batch, position, after, inode, content).in_place = in_place
            case ["open", position, path]:
                self._places[position], self._open[position] = (place := self._tree.make(path)), None
                place.value = position
            case ["inode", position, inode]:
                self._open[position] = inode
            case ["shared", position]:
                self._step(batch, position)
                batch.steps[position].elsewhere = True
            case ["drop", position]:
                self._step(batch, position)
                batch.dropped += [one for one in [batch.steps.pop(position)] if one.id]
                self._forget(position)
            case ["move", position, source, path]:
                cached = in_cache(source, transaction, destroys=True) and in_cache(path, transaction)
                batch.steps[position] = Recorded(transaction.id, Rename(source, path, cached), position)
                self._tree.move(source, path)
            case ["if", *_]:
                self._undecided = record
            case ["guarded", path, what]:
                self._guarded[self._tree.make(path)] = what
            case ["original", path, position]:
                place = self._tree.make(path)
                self._originals[place] = position or self._originals.get(place)
            case ["withheld", path, settings]:
                self.withheld.append((path, settings))
            case ["missed", what]:
                self.missed.add(what)
            case ["end"]:
                self._ended = True

    def _set_after(self, batch: _Batch, position: int, after: Any, inode: int, content: Record | None) -> Put:
        step, place = self._step(batch, position), self._places.get(position)
        batch.steps[position].undone = False
        batch.new_content.pop(position, None)
        batch.untouched.discard(position)
        self._forget(position)
        if after == "same":
            batch.untouched.add(position)
            return step
        step.after = from_json(after)
        if content:
            batch.new_content[position] = content
        elif place and step.after and step.after.kind is Kind.FILE and not step.metadata_only:
            self._places[position], self._unhashed[position] = place, inode
        return step

    def _forget(self, position: int) -> None:
        self._open.pop(position, None)
        self._unhashed.pop(position, None)
        self._places.pop(position, None)

    def _complete(self, batch: _Batch) -> None:
        """The recorder was killed, or the power failed. The disk says how its last call went."""
        if self._undecided:
            _, path, inode, outcome = self._undecided
            for record in outcome if (status := descriptors.status(path)) and status.st_ino == inode else ():
                self._apply(batch, record)
        for position, path, name in write_log.linked_files(self.folder):
            if position not in batch.steps and not self._records.step_at(self._transaction.id, position):
                before = Node.of(path, os.lstat(f"{self.folder}/{name}"))
                self._apply(batch, ["put", position, path, list(before), ["file", name], False])
        self._ended = True

    def _look_at_open(self, batch: _Batch, *, final: bool) -> None:
        for position, inode in list(self._open.items()):
            if not (path := self._places[position].path) or not (final or inode):
                continue
            try:
                status = descriptors.status(path)
                now = Node.of(path, status) if status else None
            except OSError:
                continue
            if inode and (status is None or status.st_ino != inode):
                continue  # Someone else has replaced it.
            one = batch.steps.get(position) or self._records.step_at(self._transaction.id, position)
            assert one and isinstance(one.step, Put)
            in_place = bool(inode and one.step.before) or one.step.in_place
            if final:
                self._set_after(batch, position, now and list(now), status.st_ino if status else 0, None)
                self._step(batch, position).in_place = in_place
            elif not identical(one.step.after and one.step.after._replace(digest=None), now):
                step = self._step(batch, position)
                step.after, step.in_place, batch.steps[position].undone = now, in_place, False

    def _commit(self, batch: _Batch, *, final: bool) -> int:
        with self._store.sparing():
            self._keep_content(batch)
            self._pass_digests_back(batch)
            # A file that a job keeps rewriting is read twice, not each time: when it is new, and at the end.
            fresh = [n for n, one in batch.steps.items() if not one.id and n in self._unhashed]
            for position in list(self._unhashed) if final else fresh:
                self._hash_new_content(batch, position)
            if durable := bool(batch.old_content or batch.used_files):
                self._store.flush()
            new = [one for one in batch.steps.values() if not one.id]
            amended = [one for one in batch.steps.values() if one.id]
            change = sum(kept_bytes(one.step) for one in amended) - batch.bytes_before
            quiet = self._transaction.quiet and not any(is_news(one.step) for one in batch.steps.values())
            with self._records.database.write(durable=durable) as db:
                records.remove_steps(db, batch.dropped)
                records.rewrite_steps(db, amended)
                added = records.add_steps(db, new)
                key = self._transaction.id
                db.execute("UPDATE transactions SET bytes = bytes + ?, quiet = ? WHERE id = ?", (change, quiet, key))
                db.execute("REPLACE INTO log_cursors VALUES (?, ?, ?)", (key, self._number, self._cursor()))
        self._transaction.quiet = quiet
        for path in batch.used_files:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        if not (self._places or self._guarded or self._originals):
            self._tree = PathTree()
        return added + change

    def _keep_content(self, batch: _Batch) -> None:
        held = {name for kind, name in batch.old_content.values() if kind == "file" and name}
        batch.used_files += [f"{self.folder}/{name}" for name in held]
        names_of: dict[int, list[str]] = {}
        wanted = {batch.old_content[position][1] for position in batch.old_content.keys() & batch.steps.keys()}
        for name in held & wanted:
            with contextlib.suppress(FileNotFoundError):  # The call failed, and the step is about to be dropped.
                names_of.setdefault(os.lstat(f"{self.folder}/{name}").st_ino, []).append(name)
        kept = {name: found for names in names_of.values() if (found := self._keep_held(names)) for name in names}

        def with_content(node: Node, content: Record) -> Node:
            if content[0] == "data":
                return node._replace(digest=self._store.keep_bytes(content[1]), size=len(content[1]))
            digest, size = kept.get(content[1], (None, node.size))
            return node._replace(digest=digest, size=size)

        for position, content in batch.old_content.items():
            if position in batch.steps and (step := self._step(batch, position)).before:
                before = with_content(step.before, content)
                step.before, step.after = before, before if step.after is step.before else step.after
        for position in batch.untouched & batch.steps.keys():
            step = self._step(batch, position)
            step.after = step.before
        for position, content in batch.new_content.items():
            if position in batch.steps and (step := self._step(batch, position)).after:
                step.after = with_content(step.after, content)

    def _pass_digests_back(self, batch: _Batch) -> None:
        """What a step left may be gone before it can be hashed. The step that replaced it has saved it, though."""
        for position, earlier in batch.follows.items():
            if position in batch.steps and earlier in self._unhashed:
                saved, step = self._step(batch, position).before, self._step(batch, earlier)
                if saved and saved.hash and step.after and same_content(saved, step.after):
                    step.after = step.after._replace(digest=saved.digest)
                    self._forget(earlier)

    def _keep_held(self, names: list[str]) -> tuple[str, int] | None:
        """Put in the store a file that the recorder's folder has under these names."""
        path = f"{self.folder}/{names[0]}"
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if not os.access(path, os.R_OK):
                os.chmod(path, 0o600)  # The recorder links an unreadable file only if it has no other name.
            while True:
                with open(path, "rb") as file:
                    status = os.fstat(file.fileno())
                    # A link stays open to change through another name, or through a descriptor that is still open.
                    is_final = status.st_nlink <= len(names) and (
                        names[0].startswith("copy-") or self._disk.has_writer(file.fileno()) is False
                    )
                    kept = self._store.adopt(path, file) if is_final else self._store.keep_file(file)
                if os.path.samestat(
                    status, os.lstat(path)
                ):  # Or the recorder has swapped in a copy, to let a write by.
                    return kept
        return None

    def _hash_new_content(self, batch: _Batch, position: int) -> None:
        inode, path = self._unhashed[position], self._places[position].path
        step = self._step(batch, position)
        before, after = step.before, step.after
        assert after
        # Only the hashes can tell two files apart that have one size and one date.
        alike = before is not None and (before.size, before.mtime_ns) == (after.size, after.mtime_ns)
        if not after.size:  # Such as a lock file, which another command may have removed by now.
            step.after = after._replace(digest=self._store.keep_bytes(b""))
            self._forget(position)
            return
        if after.size > HASH_LIMIT and not alike:
            self._forget(position)
            return
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return  # It may have been moved, which a later record will say.
        try:
            if not _is_as_left(descriptor, after, inode):
                return
            if after.size <= records.DIFF_LIMIT or shows_diff(step):
                data = os.read(descriptor, after.size)
                self._created += before is None
                keeps = shows_diff(step) and (before is not None or self._created <= CREATED_KEPT)
                digest = self._store.keep_bytes(data) if keeps else hashlib.sha256(data).hexdigest()
            else:
                with open(descriptor, "rb", closefd=False) as file:
                    digest = digest_of(file)[0]
            if _is_as_left(descriptor, after, inode):
                step.after = after._replace(digest=digest)
        finally:
            os.close(descriptor)
        if before and alike and before.digest and not before.hash:
            step.before = before._replace(digest=self._store.rehash(before.digest))
        self._forget(position)


def _announces_a_link(frame: list[Record]) -> bool:
    """A frame ends with what its call is about to do."""
    for record in reversed(frame):
        if record[0] not in ("put", "open", "if", "guarded", "original"):
            break
        if record[0] == "put" and record[4] and record[4][0] == "file" and not record[4][1].startswith("copy-"):
            return True
    return False


def _is_as_left(descriptor: int, node: Node, inode: int) -> bool:
    status = os.fstat(descriptor)
    return stat.S_ISREG(status.st_mode) and (status.st_ino, status.st_size, status.st_mtime_ns) == (
        inode,
        node.size,
        node.mtime_ns,
    )
