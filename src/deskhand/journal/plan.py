"""Working a change out in full before any of it happens."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import BinaryIO

from deskhand.base.errors import Conflict, Invalid, NotFound
from deskhand.base.paths import within
from deskhand.base.text import printable
from deskhand.host.disk import Disk
from deskhand.journal.copying import CHUNK
from deskhand.journal.overlay import Overlay
from deskhand.journal.steps import Kind, Node, Put, Rename, Step, identical, is_folder, same
from deskhand.journal.store import Store, digest_of
from deskhand.workspace import descriptors, names
from deskhand.workspace.protected import folded

TOO_LARGE = "snapshot_limit_exceeded"


class Plan:
    """Each method adds steps and sees the disk as the earlier ones leave it. None of them changes the person's
    files.
    """

    def __init__(
        self, store: Store, disk: Disk, budget: int, umask: int, checkpoint: Callable[[], None] = lambda: None
    ) -> None:
        self.steps: list[Step] = []
        self.irreversible: str | None = None
        self.to_trash: str | None = None
        self.kept_bytes = 0
        """The old content that it adds to the history."""
        self.reads_locked_files = False
        """For an undo, which a file that a command left unreadable must not hold up."""
        self._store, self._budget, self._umask, self._checkpoint = store, budget, umask, checkpoint
        self._disk, self._overlay = disk, Overlay()
        self._known: dict[str, Node | None] = {}
        self._kept: set[str] = set()
        self._rewritten: dict[int, Node] = {}
        self._through_links: dict[int, tuple[Put, set[str]]] = {}
        self._retagged: dict[int, Node] = {}
        self._vacated: dict[str, set[str]] = {}
        """The places on disk that steps remove or move, under their folded paths."""

    def look(self, path: str) -> Node | None:
        """What will be at a path. A file's digest is there only if it is already known."""
        self._checkpoint()
        return self._known[place] if isinstance(place := self._trace(path), str) else place

    def _trace(self, path: str) -> Node | str | None:
        """As the overlay's, but a write through one name of a file shows under its other names too."""
        place = self._overlay.trace(path)
        if isinstance(place, str) and self._vacated and self._has_left(place):
            return None
        if isinstance(place, str) and place not in self._known:
            status = descriptors.status(place)
            self._known[place] = Node.of(place, status) if status else None
        node = self._known[place] if isinstance(place, str) else place
        if node and isinstance(place, str) and (like := self._retagged.get(node.shared_inode or 0)):
            self._known[place] = node._replace(mode=like.mode, owner=like.owner, attributes=like.attributes)
        return self._rewritten.get(node.shared_inode, place) if node and node.shared_inode else place

    def _has_left(self, place: str) -> bool:
        """Whether the disk, ignoring case, answers here for something that a step takes away under another spelling."""
        while place != "/":
            others = self._vacated.get(folded(place), ())
            if others and place not in others and names.as_listed(place) in map(names.as_listed, others):
                return True
            place = os.path.dirname(place)
        return False

    def matches(self, path: str, expected: Node | None) -> bool:
        node, place = self.look(path), self._trace(path)
        if node and expected and expected.hash and node.kind is Kind.FILE and not node.digest:
            if node.size != expected.size:
                return False
            if isinstance(place, str):
                with contextlib.suppress(PermissionError), self._open(place) as file:
                    self._known[place] = node = node._replace(digest=digest_of(file)[0])
        return same(node, expected)

    def place(self, path: str) -> str | None:
        """Where on disk now is what will be at a path. None if a step puts it there."""
        return place if isinstance(place := self._trace(path), str) else None

    def node_for(self, data: bytes, like: Node) -> Node:
        return like._replace(size=len(data), mtime_ns=0, digest=self._store.keep_bytes(data))

    def described(self, path: str) -> Node | None:
        """As `look`, with its extended attributes."""
        node, place = self.look(path), self._trace(path)
        if node and node.attributes is None and node.kind in (Kind.FILE, Kind.FOLDER) and isinstance(place, str):
            self._known[place] = node = node.with_attributes(self._disk.attributes(place))
        return node

    def names_in(self, folder: str) -> list[str]:
        return self._overlay.names_in(folder)

    def tree(self, path: str) -> Iterator[tuple[str, Node]]:
        """A path and all under it, each folder before what it holds."""
        pending = [path]
        while pending:
            if node := self.look(current := pending.pop()):
                yield current, node
                if node.kind is Kind.FOLDER:
                    pending += [os.path.join(current, name) for name in reversed(self.names_in(current))]

    def read(self, path: str) -> bytes:
        node, place = self._file(path), self._trace(path)
        if not isinstance(place, str):
            return self._store.read(node.digest or "") or b""
        with self._open(place) as file:
            return file.read()

    def write(self, path: str, data: bytes, *, append: bool = False) -> None:
        if (old := self.look(path)) is None:
            self.make_folder(os.path.dirname(path))
            self._require_access(os.path.dirname(path))
            self.put(path, Node(Kind.FILE, self._new_mode(path, 0o666), len(data), digest=self._store.keep_bytes(data)))
            return
        self._file(path)
        self._require_access(path)
        if not append:
            self.put(
                path, old._replace(size=len(data), mtime_ns=0, digest=self._store.keep_bytes(data)), same_file=True
            )
        elif data:
            # Appending for real keeps the file that a running program has open.
            before = self._keep(path)
            digest = self._store.keep_bytes(self.read(path) + data) if before and before.digest else None
            after = old._replace(size=old.size + len(data), mtime_ns=0, digest=digest)
            self._add(Put(path, before, after, in_place=True, appended=data))

    def make_folder(self, path: str) -> None:
        missing = []
        while (node := self.look(path)) is None:
            missing.append(path)
            path = os.path.dirname(path)
        if node.kind is not Kind.FOLDER:
            raise Conflict("not_a_folder", f"{printable(path)} exists and is not a folder.")
        if missing:
            self._require_access(path)
            made = Node(Kind.FOLDER, self._new_mode(missing[-1], 0o777) | node.mode & stat.S_ISGID)
            for folder in reversed(missing):
                self.put(folder, made)

    def delete(self, path: str, *, recursive: bool, trash: bool = False) -> None:
        """With `trash`, what is too large to keep goes to the system's trash."""
        if is_folder(self._existing(path)) and not recursive and self.names_in(path):
            raise Invalid("folder_not_empty", f"{printable(path)} is not empty. Set `recursive` to delete all in it.")
        doomed = list(self.tree(path))
        for folder in {os.path.dirname(entry) for entry, _ in doomed}:
            self._require_access(folder)
        if sum(node.size for _, node in doomed) > self._budget:
            self._budget, self.irreversible = -1, TOO_LARGE
            if trash:
                self.to_trash = path
                self._add(Put(path, doomed[0][1], None))
                return
        for entry, _ in reversed(doomed):
            self.put(entry, None)

    def move(self, source: str, destination: str, *, overwrite: bool) -> None:
        if not self.differs_only_in_case(source, destination):
            self._make_room(source, destination, overwrite=overwrite)
        self._require_access(os.path.dirname(source))
        if self._device(os.path.dirname(source)) == self._device(os.path.dirname(destination)):
            self.rename(source, destination)
        else:
            self._copy_tree(source, destination)
            self.delete(source, recursive=True)

    def copy(self, source: str, destination: str, *, overwrite: bool) -> None:
        self._make_room(source, destination, overwrite=overwrite)
        self._copy_tree(source, destination)

    def overrule(self, path: str, content: bytes | None = None) -> None:
        """Remove all that is at a path, or give the file there this content, even if it is marked read-only."""
        if content is None:
            for entry, _ in reversed(list(self.tree(path))):
                self.put(entry, None)
        else:
            self.put(
                path,
                self._file(path)._replace(
                    size=len(content), mtime_ns=0, digest=self._store.keep_bytes(content), shared_inode=None
                ),
            )

    def rename(self, source: str, destination: str) -> None:
        self._add(Rename(source, destination))

    def put(self, path: str, after: Node | None, *, origin: str | None = None, same_file: bool = False) -> None:
        """With `same_file`, this edits the file that is there, under all its names, and does not put another there."""
        before = self._keep(path)
        if before and after and before.kind is not after.kind:
            self._add(Put(path, before, None))
            before = None
        if identical(before, after):
            return
        in_place = False
        if before and after and after.kind is Kind.FILE:
            # Replacing by rename would part a file from its other names or its owner, and needs a writable folder.
            someone_elses = before.owner is not None and os.geteuid() not in (0, before.owner[0])
            has_other_names = (before.shared_inode or 0) > 0
            in_place = same_file and (has_other_names or someone_elses or not self._may_write(os.path.dirname(path)))
        if before and after and in_place:
            after = after._replace(shared_inode=before.shared_inode)
        elif after and after.shared_inode:
            # A new file, linked to those that come back with it. The sign keeps it apart from any that never left.
            after = after._replace(shared_inode=-abs(after.shared_inode))
        self._add(Put(path, before, after, in_place, origin))

    def set_metadata(self, path: str, like: Node) -> None:
        """Give a file this mode, owner and attributes, and leave its content alone."""
        before = self.described(path)
        assert before
        if not identical(
            before, after := before._replace(mode=like.mode, owner=like.owner, attributes=like.attributes)
        ):
            if (before.shared_inode or 0) < 0:  # It has only just come back, perhaps as a link to another that has.
                self.put(path, after)
            else:
                self._add(Put(path, before, after, in_place=True, metadata_only=True))

    def note_other_name(self, path: str) -> None:
        """Give a step of its own to a name that has changed along with another. They may not be linked for ever."""
        node = self.look(path)
        step, names = self._through_links.get(node.shared_inode or 0, (None, set())) if node else (None, set())
        if step and path not in names:
            names.add(path)
            self.steps.append(replace(step, path=path))

    def differs_only_in_case(self, one: str, other: str) -> bool:
        """Whether two names are one file, as `a` and `A` are on a Mac."""
        if one == other or folded(one) != folded(other) or self.look(one) is None:
            return False
        return self.look(other) is not None and os.path.basename(other) not in self.names_in(os.path.dirname(other))

    def _add(self, step: Step) -> None:
        leaving = step.source if isinstance(step, Rename) else None if step.after else step.path
        if leaving and isinstance(place := self._overlay.trace(leaving), str):
            self._vacated.setdefault(folded(place), set()).add(place)
        self.steps.append(step)
        if isinstance(step, Put) and step.in_place and step.after and (inode := step.after.shared_inode or 0) > 0:
            self._through_links[inode] = step, {step.path}
        if isinstance(step, Put) and step.metadata_only and isinstance(place := self._trace(step.path), str):
            self._known[place] = step.after  # Its content is still to be read from the disk.
            if step.after and step.after.shared_inode:
                self._retagged[step.after.shared_inode] = step.after
            return
        self._overlay.add(step)
        if isinstance(step, Put) and step.in_place and step.after and (step.after.shared_inode or 0) > 0:
            self._rewritten[step.after.shared_inode or 0] = step.after

    def _existing(self, path: str) -> Node:
        if (node := self.look(path)) is None:
            raise NotFound("not_found", f"{printable(path)} does not exist.")
        return node

    def _file(self, path: str) -> Node:
        if (node := self._existing(path)).kind is not Kind.FILE:
            what = "a folder" if is_folder(node) else "a link, pipe, socket or device"
            raise Invalid("not_a_file", f"{printable(path)} is {what}, not a file.")
        return node

    def _keep(self, path: str, *, counted: bool = True) -> Node | None:
        """What is at a path, with its content in the store if the budget allows."""
        node, place = self.described(path), self._trace(path)
        if node is None or node.kind is not Kind.FILE or not isinstance(place, str) or place in self._kept:
            return node
        if node.hash and self._store.holds(node.hash, node.size) and self._store.is_intact(node.hash):
            self._kept.add(place)
            return node
        self._budget -= node.size if counted else 0
        if counted and self._budget < 0:
            self.irreversible = TOO_LARGE
            return node._replace(digest=None)
        self.kept_bytes += node.size if counted else 0
        with self._open(place) as file:
            digest, size = self._store.keep_file(file)
        self._kept.add(place)
        self._known[place] = node = node._replace(digest=digest, size=size)
        return node

    @contextlib.contextmanager
    def _open(self, place: str) -> Iterator[BinaryIO]:
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(descriptors.open_file(place))
            except PermissionError:
                if not (self.reads_locked_files and (status := descriptors.status(place))):
                    raise
                descriptor = stack.enter_context(descriptors.reading(place, status))
                file = stack.enter_context(open(descriptor, "rb", closefd=False))
            yield file

    def _make_room(self, source: str, destination: str, *, overwrite: bool) -> None:
        node = self._existing(source)
        same_file = source == destination or self.differs_only_in_case(source, destination)
        if same_file or within(destination, source) or within(source, destination):
            hint = "" if same_file else f" Give the whole new path, such as {printable(destination)}/NAME."
            raise Invalid("invalid_path", f"The source and the destination are the same, or one holds the other.{hint}")
        if (there := self.look(destination)) is None:
            self.make_folder(os.path.dirname(destination))
        elif is_folder(there) and not (overwrite and is_folder(node)):
            inside = printable(os.path.join(destination, os.path.basename(source)))
            raise Conflict("already_exists", f"The destination is a folder. To go inside it, give {inside}.")
        elif not overwrite:
            raise Conflict("already_exists", f"{printable(destination)} exists. Set `overwrite` to replace it.")
        else:
            self.delete(destination, recursive=True)
        self._require_access(os.path.dirname(destination))

    def _copy_tree(self, source: str, destination: str) -> None:
        for path, node in list(self.tree(source)):
            if node.kind is not Kind.OTHER:
                # Undoing a copy only removes it, so a large one need not pass through the store.
                kept = self._keep(path, counted=False) if node.size <= CHUNK else node._replace(digest=None)
                copy = (kept or node)._replace(owner=None, shared_inode=None, attributes=None)
                self.put(destination + path[len(source) :], copy, origin=None if copy.digest else path)

    def _may_write(self, path: str) -> bool:
        return not isinstance(place := self._overlay.trace(path), str) or os.access(place, os.W_OK)

    def _require_access(self, path: str) -> None:
        if not self._may_write(path):
            raise PermissionError(errno.EACCES, "Read-only", path)

    def _new_mode(self, path: str, wanted: int) -> int:
        withheld = self._disk.withheld(self._on_disk(os.path.dirname(path))[0])
        return wanted & ~(self._umask if withheld is None else withheld)

    def _device(self, path: str) -> int:
        return self._on_disk(path)[1].st_dev

    def _on_disk(self, path: str) -> tuple[str, os.stat_result]:
        """Where a folder is now, or else the nearest above it that is not still to be made."""
        while not (isinstance(place := self._overlay.trace(path), str) and (status := descriptors.status(place))):
            path = os.path.dirname(path)
        return place, status
