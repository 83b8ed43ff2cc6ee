"""Carrying steps out on the disk, and taking back a run that failed or was cut short."""

import contextlib
import errno
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from deskhand.base import durability
from deskhand.base.errors import Conflict
from deskhand.base.paths import within
from deskhand.base.text import printable
from deskhand.host.disk import Disk
from deskhand.journal.steps import HASH_LIMIT, Kind, Node, Put, Rename, Step, is_folder, same, same_content
from deskhand.journal.store import Store, digest_of
from deskhand.workspace import descriptors
from deskhand.workspace.descriptors import parent_of
from deskhand.workspace.protected import folded
from deskhand.workspace.tree import PathTree

_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW
# FAT's clock ticks every two seconds.
COARSEST_NS = 2_000_000_000
GONE = Node(Kind.OTHER, 0)


def stages(steps: Sequence[Step]) -> list[list[Put] | Rename]:
    """A run of puts can be rolled back from any point by looking at the disk. A rename changes what paths mean, so it
    is a stage of its own, and the journal records which stage it has reached.
    """
    grouped: list[list[Put] | Rename] = []
    for step in steps:
        if isinstance(step, Rename):
            grouped.append(step)
        elif grouped and isinstance(grouped[-1], list):
            grouped[-1].append(step)
        else:
            grouped.append([step])
    return grouped


class Applier:
    def __init__(self, transaction_id: str, store: Store, disk: Disk, reached: Callable[[int], None]) -> None:
        self.stage = 0
        self.inexact: dict[tuple[str, Node | None], Node] = {}
        """Each path and plan whose mode or date the disk did not take, as on FAT or a share, and what it holds."""
        self._store, self._disk, self._record_stage = store, disk, reached
        self._draft = f".deskhand-{transaction_id}.tmp"
        self._unflushed: set[str] = set()
        self._final_modes: dict[str, int] = {}
        self._written: PathTree[Node] = PathTree()
        """What this change has put at each path."""
        self._first_names: dict[tuple[int, str | None, int], PathTree[Node]] = {}
        """Where the first name of each file with several has come back, for the others to be linked to."""

    def run(self, steps: Sequence[Step]) -> None:
        for number, stage in enumerate(stages(steps)):
            with self._stage(number):
                if isinstance(stage, Rename):
                    self._rename(stage.source, stage.path)
                else:
                    for step in stage:
                        self._open_the_way(step.path)
                        self._require_unchanged(step)
                        self._put(step)

    def roll_back(self, steps: Sequence[Step], reached: int) -> bool:
        """Take back what was applied, sparing what someone has changed since. False if old content was not kept."""
        self.stage, whole = reached, True
        for number, stage in reversed(list(enumerate(stages(steps)[: reached + 1]))):
            with self._stage(number):
                if isinstance(stage, list):
                    whole = all([self._take_back(step) for step in reversed(stage)]) and whole  # noqa: C419
                elif descriptors.status(stage.path) and self._is_free(stage.source, stage.path):
                    self._rename(stage.path, stage.source)
        return whole

    @contextlib.contextmanager
    def _stage(self, number: int) -> Iterator[None]:
        if number != self.stage:
            self._record_stage(number)
            self.stage = number
        try:
            yield
        finally:
            for path in sorted(self._final_modes, reverse=True):
                if is_folder(_node_at(path)):
                    descriptors.chmod(path, self._final_modes[path])
            self._disk.flush(self._unflushed)
            self._final_modes, self._unflushed = {}, set()

    def _take_back(self, step: Put) -> bool:
        if descriptors.status(draft := os.path.join(os.path.dirname(step.path), self._draft)):
            with parent_of(draft) as (folder, name):
                os.unlink(name, dir_fd=folder)
        now = _node_at(step.path)
        if step.metadata_only:
            if now and step.before and step.after and (now.kind, now.mode) == (Kind.FILE, step.after.mode):
                self._set_metadata(step.path, step.before)
            return True
        if (
            now
            and now.kind is Kind.FILE
            and any(n and n.hash and n.size == now.size for n in (step.before, step.after))
        ):
            with descriptors.open_file(step.path) as file:
                now = now._replace(digest=digest_of(file)[0])
        applied = _stands_for(now, step.after) or (step.in_place and now)
        if not applied or same(now, step.before) or not is_folder(_node_at(os.path.dirname(step.path))):
            return True
        if step.before and not step.before.restorable:
            return False
        try:
            self._put(Put(step.path, now, step.before, step.in_place))
        except OSError as error:
            if error.errno != errno.ENOTEMPTY:
                raise
        return True

    def _require_unchanged(self, step: Put) -> None:
        """Close the gap between planning and doing: the person may have saved the file in between."""
        before, now = step.before, _node_at(step.path)
        if before is None:
            unchanged = now is None or (is_folder(now) and is_folder(step.after)) or not _spellings(step.path)
        elif now is None or now.kind is not before.kind:
            unchanged = False
        else:
            rewritten = self._written.get(step.path) or not before.mtime_ns or before.shared_inode or step.appended
            unchanged = bool(rewritten) or (now.size, now.mtime_ns) == (before.size, before.mtime_ns)
        if unchanged:
            return
        others = (path for path, _ in self._written.items() if path != step.path)
        if before is None and folded(step.path) in map(folded, others):
            message = f"On this disk, {printable(step.path)} and another name in this change are one. Spell them alike."
            raise Conflict("already_exists", message)
        raise Conflict("file_changed", f"{printable(step.path)} changed just now. Look at it again, then retry.")

    def _is_free(self, path: str, other_name: str) -> bool:
        if descriptors.status(path) is None or not (listed := _spellings(path)):
            return True
        return folded(path) == folded(other_name) and os.path.basename(path) not in listed

    def _rename(self, source: str, destination: str) -> None:
        for path in (source, destination):
            self._open_the_way(path)
        if not self._is_free(destination, source):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), destination)
        for path in (source, destination):
            self._open_up(os.path.dirname(path))
        with parent_of(source) as (old_folder, old_name), parent_of(destination) as (new_folder, new_name):
            os.rename(old_name, new_name, src_dir_fd=old_folder, dst_dir_fd=new_folder)
        self._written.move(source, destination)
        for path in [path for path in self._final_modes if within(path, source)]:
            self._final_modes[destination + path[len(source) :]] = self._final_modes.pop(path)

    def _open_the_way(self, path: str) -> None:
        """Let this stage through the folders above a path that a command has locked."""
        folder = os.path.dirname(path)
        if folder != path and not os.access(folder, os.X_OK):
            self._open_the_way(folder)
            self._open_up(folder)

    def _open_up(self, folder: str) -> None:
        """Let this stage write in one of the person's read-only folders. Its mode comes back when the stage ends."""
        self._unflushed.add(folder)
        if not os.access(folder, os.W_OK | os.X_OK) and (node := _node_at(folder)):
            descriptors.chmod(folder, node.mode | stat.S_IRWXU)
            self._final_modes.setdefault(folder, node.mode)

    def _put(self, step: Put) -> None:
        path, before, after = step.path, step.before, step.after
        if not step.in_place:
            self._open_up(os.path.dirname(path))
        self._written.make(path).value = after or GONE
        with parent_of(path) as (folder, name):
            if after is None:
                (os.rmdir if is_folder(before) else os.unlink)(name, dir_fd=folder)
                self._final_modes.pop(path, None)
            elif after.kind is Kind.FOLDER:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=folder)
                self._final_modes[path] = after.mode
                self._set_metadata(path, after._replace(mode=after.mode | stat.S_IRWXU))
            elif step.metadata_only or (
                before and after.digest and same_content(before, after) and (step.in_place or not before.shared_inode)
            ):
                self._set_metadata(path, after)
            elif step.in_place:
                self._rewrite(step, after, folder, name)
            else:
                self._make_draft(step, after, folder)
                os.rename(self._draft, name, src_dir_fd=folder, dst_dir_fd=folder)

    def _set_metadata(self, path: str, node: Node) -> None:
        with parent_of(path) as (folder, name):
            status = os.lstat(name, dir_fd=folder)
            if node.owner != (status.st_uid, status.st_gid):
                _chown(name, folder, node)
            if node.attributes is not None and node.attribute_values != self._disk.attributes(path):
                descriptors.chmod(path, node.mode | stat.S_IRUSR | stat.S_IWUSR)
                descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
                try:
                    self._disk.set_attributes(descriptor, node.attribute_values)
                finally:
                    os.close(descriptor)
        descriptors.chmod(path, node.mode)

    def _make_draft(self, step: Put, after: Node, folder: int) -> None:
        if after.kind is Kind.LINK:
            os.symlink(after.target or "", self._draft, dir_fd=folder)
        elif after.kind is Kind.PIPE:
            os.mkfifo(os.path.join(os.path.dirname(step.path), self._draft))  # Before 13, macOS has no mkfifoat.
        elif first := self._first_name(step.path, after):
            with parent_of(first) as (first_folder, first_name):
                os.link(first_name, self._draft, src_dir_fd=first_folder, dst_dir_fd=folder, follow_symlinks=False)
        else:
            with open(os.open(self._draft, _NEW, 0o600, dir_fd=folder), "wb") as file:
                self._fill(step, after, file)
                if step.before:
                    with contextlib.suppress(PermissionError), descriptors.open_file(step.path) as old:
                        self._disk.copy_attributes(old.fileno(), file.fileno())
                if after.attributes or (step.before and after.attributes is not None):
                    self._disk.set_attributes(file.fileno(), after.attribute_values)
                if step.before:
                    # Or a loss of power could leave an empty file in place of the old one.
                    durability.barrier(file.fileno())
                else:
                    self._unflushed.add(step.path)
                _set_date(file, step, after)
            if after.shared_inode:
                self._first_names[after.shared_inode, after.digest, after.mode] = self._written.make(step.path)
        _chown(self._draft, folder, after)
        if after.kind is not Kind.LINK:
            os.chmod(self._draft, after.mode, dir_fd=folder, follow_symlinks=False)
            made = Node.of(step.path, os.lstat(self._draft, dir_fd=folder))
            if not same(kept := after._replace(mode=made.mode, mtime_ns=made.mtime_ns), after):
                self.inexact[step.path, after] = kept

    def _first_name(self, path: str, node: Node) -> str | None:
        key = (node.shared_inode or 0, node.digest, node.mode)
        if (first := self._first_names.get(key)) and (there := first.value) and first.path != path:
            return first.path if (there.shared_inode, there.digest, there.mode) == key else None
        return None

    def _rewrite(self, step: Put, after: Node, folder: int, name: str) -> None:
        if step.appended is None and after.digest:
            self._store.copy_out(after.digest, None)  # There is no draft to throw away, so check first.
        if not os.access(name, os.W_OK, dir_fd=folder):
            descriptors.chmod(step.path, after.mode | stat.S_IWUSR)
        flags = os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK | (0 if step.appended is None else os.O_APPEND)
        with open(os.open(name, flags, dir_fd=folder), "wb") as file:
            if step.appended is None:
                self._fill(step, after, file)
                file.truncate()
                _set_date(file, step, after)
                if after.attributes is not None:
                    self._disk.set_attributes(file.fileno(), after.attribute_values)
            else:
                file.write(step.appended)
                file.flush()
            if stat.S_IMODE(os.fstat(file.fileno()).st_mode) != after.mode:
                os.fchmod(file.fileno(), after.mode)
            durability.sync(file.fileno())

    def _fill(self, step: Put, after: Node, file: BinaryIO) -> None:
        if step.origin:
            with descriptors.open_file(step.origin) as origin:
                shutil.copyfileobj(origin, file)
        else:
            self._store.copy_out(after.digest or "", file)
        file.flush()


def _set_date(file: BinaryIO, step: Put, after: Node) -> None:
    """A file that comes back keeps its date, and so does one that is known by it. Others get a new one, for builds."""
    if after.mtime_ns and (step.before is None or not after.digest or after.size > HASH_LIMIT):
        with contextlib.suppress(PermissionError):
            os.utime(file.fileno(), ns=(time.time_ns(), after.mtime_ns))


def _stands_for(now: Node | None, planned: Node | None) -> bool:
    """Whether this is what was planned, as far as any disk would keep it."""
    if not (now and planned and now.kind is planned.kind and now.kind is not Kind.LINK):
        return same(now, planned)
    if planned.hash:
        return now.digest == planned.digest
    return now.size == planned.size and abs(now.mtime_ns - planned.mtime_ns) < COARSEST_NS


def _spellings(path: str) -> list[str]:
    """How its folder lists it. FUSE goes on answering for another spelling of a name for a moment after it has gone."""
    folder, name = os.path.split(path)
    return [other for other in descriptors.names_in(folder) if folded(other) == folded(name)]


def _node_at(path: str) -> Node | None:
    return Node.of(path, status) if (status := descriptors.status(path)) else None


def _chown(name: str, folder: int, node: Node) -> None:
    if node.owner:
        with contextlib.suppress(OSError):  # Only root may give a file away, and some file systems have no owners.
            os.chown(name, *node.owner, dir_fd=folder, follow_symlinks=False)
