"""The recorder: it sees each of a command's writes first, saves what that would destroy, and logs it for the journal.

It runs in the command's reaper, so it outlives a crash of the daemon and takes no time from other calls.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from typing import Any

from deskhand.host.disk import Disk
from deskhand.host.interception import Act, Again, Interceptor, Target, alias
from deskhand.journal.write_log import LogWriter
from deskhand.sandbox.allowance import Allowance, Ask
from deskhand.sandbox.entries import Entries, Entry, is_kept, leave_file
from deskhand.sandbox.guards.names import GuardedNames
from deskhand.sandbox.guards.writes import Guards
from deskhand.sandbox.hard_links import HardLinks, leads_to
from deskhand.sandbox.hiding import Hiding
from deskhand.sandbox.open_files import OpenFiles
from deskhand.sandbox.saving import INLINE_BYTES, NOT_KEPT, Saver, Turn
from deskhand.workspace import descriptors
from deskhand.workspace.descriptors import reading
from deskhand.workspace.hidden import Hidden


def _failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def _tree(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """A path and all under it, each folder before what it holds."""
    yield top, (status := os.lstat(top))
    for folder, entries in descriptors.walk(top) if stat.S_ISDIR(status.st_mode) else ():
        yield from ((f"{folder}/{entry.name}", entry.stat(follow_symlinks=False)) for entry in entries)


class Recorder:
    def __init__(self, order: dict[str, Any], interceptor: Interceptor, disk: Disk, ask: Ask) -> None:
        self._roots = tuple(root.rstrip("/") + "/" for root in order["roots"])
        inside = (path + "/" for path in order["excluded"] if path not in order["roots"])
        self._excluded = tuple(path for path in inside if path.startswith(self._roots))
        self._disk, self._log, self._turn = disk, LogWriter(order["folder"]), Turn(os.path.dirname(order["folder"]))
        self._saver = Saver(self._log, disk, self._turn, interceptor.accept_waiting)
        self._allowance = Allowance(order["allowance"], ask, self._turn, interceptor.accept_waiting)
        self._entries = Entries(self._log, self._saver, disk, order["epoch"], order["lane"])
        self._files = OpenFiles(self._entries, self._log, interceptor, disk)
        self._links = HardLinks(order["roots"], self.covers, interceptor.accept_waiting)
        self._guards = (
            Guards(GuardedNames(*rules), self._log, interceptor.program) if (rules := order["guards"]) else None
        )
        self._hiding = Hiding(Hidden(*order["hidden"]), self._entries, self.covers) if order["hidden"] else None
        self._missed: set[str] = set()
        self._began_ns = order["began_ns"]

    def covers(self, path: str) -> bool:
        return (key := path + "/").startswith(self._roots) and not key.startswith(self._excluded)

    def covers_another_name(self, status: os.stat_result) -> bool:
        return self._saver.holds(status) or bool(self._links.names(status, []))

    def require_visible(self, target: Target) -> None:
        if self._hiding:
            self._hiding.require_visible(target)

    def begin_call(self) -> None:
        self._turn.take()

    def end_call(self, *, again: bool) -> None:
        self._entries.withdraw_unperformed()
        if not again:
            self._saver.call_ended()
            self._allowance.call_ended()
        self._turn.release()

    def idle(self) -> None:
        """How a call went is logged along with the next one's announcement, or else here."""
        with contextlib.suppress(OSError):  # With the disk full, the next call is refused until this has been written.
            self._log.flush()

    def missed(self, what: str) -> None:
        if what not in self._missed:
            self._missed.add(what)
            self._log.add(("missed", what))

    def closed(self, key: int) -> None:
        self._files.closed(key)

    def tick(self) -> None:
        self._files.recheck()

    def finish(self) -> None:
        self._files.close_all()
        self._log.close()
        self._turn.close()

    def hand_over(self, successor: "Recorder") -> None:
        """End this change. The files that are still open are saved as they are now, for the next."""
        still_open = self._files.still_open()
        self.finish()
        for handle, writers in still_open:
            try:
                while not successor._take_over(handle, writers):
                    pass
            except OSError:
                successor.missed("a file that it kept open")
            finally:
                os.close(handle)

    def _take_over(self, handle: int, writers: int) -> bool:
        """False if it must be tried again."""
        target, again = Target(os.readlink(alias(handle))), False
        target.handle, target.status = handle, os.fstat(handle)
        self.begin_call()
        try:
            is_named = self.covers(target.path) and leads_to(target.path, target.status)
            entries = self._announce_change(target, of_content=True) if is_named else []
            self._entries.perform(lambda: None)
            self._files.take_over(handle, writers, entries)
        except Again:
            again = True
        finally:
            self.end_call(again=again)
        return not again

    @property
    def saw_writes(self) -> bool:
        return self._log.is_begun

    def _announce_new(self, path: str, *, guarded: bool) -> Entry:
        entry = self._entries.begin(path)
        if guarded and self._guards:
            self._guards.writing(path, entry.position)
        return entry

    def _arrived(self, path: str, source: str, entry: Entry, *, guarded: bool) -> None:
        """Something is now at a path that was announced."""
        try:
            status = os.lstat(source)
        except FileNotFoundError:  # Someone else has removed it already.
            self._entries.removed(path, entry)
            return
        if not is_kept(status):
            self._entries.removed(path, entry)
        elif not self._files.join(entry, status):
            self._entries.log_result(entry, source, status)
        if guarded and self._guards:
            self._guards.made(path)

    def create(self, target: Target, act: Act, *, is_folder: bool = False) -> None:
        guards, path = self._guards, target.path
        guarded = bool(guards and (guards.require_writable(path) if is_folder else guards.require_replaceable(path)))
        entry = self._announce_new(path, guarded=guarded)
        self._entries.perform(act)
        self._arrived(path, target.entry, entry, guarded=guarded)

    def link(self, source: Target, target: Target, act: Act) -> None:
        assert source.status
        if self.covers(source.path):
            if self._is_only_in_the_store(source):
                raise _failure(errno.ENOENT)
            if self._guards:
                self._guards.require_writable(source.path)
        if not self.covers(target.path):
            act()
            return
        if guarded := bool(self._guards and self._guards.require_replaceable(target.path)):
            self._require_no_other_writer(alias(source.handle), source.status)
        entry = self._announce_new(target.path, guarded=guarded)
        self._entries.perform(act)
        self._arrived(target.path, target.entry, entry, guarded=guarded)
        is_named = self.covers(source.path) and (source.folder >= 0 or leads_to(source.path, source.status))
        self._links.linked(source.status, target.path, *[source.path] * is_named)

    def _require_no_other_writer(self, source: str, status: os.stat_result) -> None:
        """Another command that has it open could change it once it has been judged."""
        if stat.S_ISREG(status.st_mode) and not self._files.is_open(status):
            with reading(source, status) as descriptor:
                if self._disk.has_writer(descriptor):
                    raise _failure(errno.EBUSY)

    def _is_only_in_the_store(self, target: Target) -> bool:
        """A descriptor can outlive a deleted file's name, and then leads to what the journal keeps of it."""
        status = target.status
        if status is None or target.folder >= 0 or not stat.S_ISREG(status.st_mode) or not status.st_nlink:
            return False
        return not (self._files.is_open(status) or leads_to(target.path, status))

    def _announce_removal(self, path: str, source: str, status: os.stat_result, handle: int = -1) -> Entry | None:
        if not is_kept(status):
            return None
        entries, entry = self._entries, self._entries.current(path, status)
        is_folder = stat.S_ISDIR(status.st_mode)
        if entry and entry.saved and not entry.fixed and not (is_folder and entry.existed):
            return entries.reopen(path, entry)
        content, position = None, 0
        if stat.S_ISREG(status.st_mode) and not self._allowance.spend(path, status.st_size):
            content = NOT_KEPT
        elif stat.S_ISREG(status.st_mode) and self._files.is_open(status):
            content = self._saver.copy(source, status)
        elif stat.S_ISREG(status.st_mode):
            content = self._saver.link(position := entries.next_position(), path, source, status)
        if entry and entry.file:
            leave_file(entry)
            entries.log_result(entry, source, status)
        before = entries.node(source, status, attributes=True, handle=handle)
        removal = entries.begin(path, before, status, content, position)
        if self._guards and entry is None:
            self._guards.replacing(path, removal.position)
        return removal

    def _announce_removal_of(self, target: Target) -> Entry | None:
        status = target.status
        return status and self._announce_removal(target.path, alias(target.handle), status, target.handle)

    def remove(self, target: Target, act: Act) -> None:
        assert target.status
        if self._guards:
            self._guards.require_removable(target.path)
        entry = self._entries.current(target.path, target.status)
        if entry and not (entry.existed or entry.fixed):
            act()  # The command made it, so there is nothing to lose.
        else:
            entry = self._announce_removal_of(target)
            self._entries.perform(act)
        self._entries.removed(target.path, entry)
        self._links.renamed(target.status, target.path, None)
        if self._guards:
            self._guards.removed(target.path, is_folder=stat.S_ISDIR(target.status.st_mode))

    def rename(self, source: Target, target: Target, act: Act) -> None:
        assert source.status
        if self._hiding:
            self._hiding.require_movable(source, target.path)
        if not self.covers(target.path):
            self._move_out(source, act)
        elif not self.covers(source.path) and is_kept(source.status) and source.status.st_ctime_ns < self._began_ns:
            self._move(source, target, act)  # It was there before the command, so an undo moves it back.
        elif not self.covers(source.path) or not is_kept(source.status):
            self._move_in(target, act)
        else:
            entry = self._entries.current(source.path, source.status)
            if entry and (entry.existed or entry.fixed or stat.S_ISDIR(source.status.st_mode)):
                entry = None
            unvouched = self._judge_move(source, target, is_own_file=entry is not None)
            if entry:
                self._move_own_file(source, entry, target, act, guarded=bool(unvouched))
            else:
                self._move(source, target, act)
                self._note_unvouched(unvouched)
        if target.status:
            self._links.renamed(target.status, target.path, None)
        self._links.renamed(source.status, source.path, target.path if self.covers(target.path) else None)

    def _judge_move(self, source: Target, target: Target, *, is_own_file: bool = False) -> list[str]:
        """Gives the guarded paths that the move would fill."""
        assert source.status
        if not (guards := self._guards):
            return []
        destination, is_guarded = target.path, guards.judge_move(source, target, is_own_file=is_own_file)
        if is_guarded and guards.is_persons_config(destination):
            if (
                not stat.S_ISREG(source.status.st_mode)
                or source.status.st_nlink > 1
                or self._files.is_open(source.status)
            ):
                raise _failure(errno.EBUSY)
            guards.sift_config(source, target)
        if not (
            guards.names.may_shift(source.path, destination) if stat.S_ISDIR(source.status.st_mode) else is_guarded
        ):
            return []
        unvouched = []
        for path, status in _tree(source.path):
            if guards.names.top(new := destination + path[len(source.path) :]):
                self._require_no_other_writer(path, status)
                unvouched.append(new)
        return unvouched

    def _note_unvouched(self, paths: list[str]) -> None:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                entry = self._entries.current(path, status := os.lstat(path))
                node = self._entries.node(path, status, attributes=False)
                assert self._guards
                self._guards.writing(path, entry.position if entry else node)
                self._guards.made(path)

    def _move_own_file(self, source: Target, entry: Entry, target: Target, act: Act, *, guarded: bool) -> None:
        """Most files are saved this way: written under another name, then moved into place."""
        arriving = self._announce_removal_of(target) or self._entries.begin(target.path)
        self._entries.reopen(source.path, entry)
        if guarded and self._guards:
            self._guards.writing(target.path, arriving.position)
        self._entries.perform(act)
        self._entries.removed(source.path, entry)
        leave_file(arriving)
        arriving.first_inode = 0
        self._arrived(target.path, target.entry, arriving, guarded=guarded)

    def _move(self, source: Target, target: Target, act: Act) -> None:
        assert source.status
        replaced = self._announce_removal_of(target)
        position = self._entries.next_position()
        outcome = [self._entries.outcome_of_removal(replaced)] if replaced else []
        self._log.add(
            ("if", target.path, source.status.st_ino, [*outcome, ("move", position, source.path, target.path)])
        )
        self._entries.perform(act)
        self._entries.removed(target.path, replaced)
        self._entries.moved(position, source.path, target.path)

    def _move_out(self, source: Target, act: Act) -> None:
        """What leaves the workspaces may be deleted there unseen, so it is kept as if it were deleted now."""
        doomed = [
            (path, self._announce_removal(path, path, status)) for path, status in reversed([*_tree(source.path)])
        ]
        self._entries.perform(act)
        self._saver.expect_other_names()
        for path, entry in doomed:
            self._entries.removed(path, entry)

    def _move_in(self, target: Target, act: Act) -> None:
        if self._guards and self._guards.require_replaceable(target.path):
            raise _failure(errno.EXDEV)  # Programs then copy it, which can be judged.
        replaced = self._announce_removal_of(target)
        self._entries.perform(act)
        self._entries.removed(target.path, replaced)
        with contextlib.suppress(OSError):
            for path, status in _tree(target.path):
                entry = self._entries.begin(path)
                self._entries.keep_announced()
                if stat.S_ISREG(status.st_mode):
                    self._files.track_if_open(path, status)
                self._arrived(path, path, entry, guarded=False)

    def exchange(self, one: Target, other: Target, act: Act) -> None:
        assert one.status
        if not (self.covers(one.path) and self.covers(other.path)):
            raise _failure(errno.EINVAL)  # As from a disk that cannot exchange.
        if self._hiding:
            self._hiding.require_movable(one, other.path)
            self._hiding.require_movable(other, one.path)
        unvouched = self._judge_move(one, other) + self._judge_move(other, one)
        aside = f"{os.path.dirname(one.path)}/.deskhand-exchange-{self._entries.next_position()}"
        hops = ((one.path, aside), (other.path, one.path), (aside, other.path))
        moves = [(self._entries.next_position(), *hop) for hop in hops]
        self._log.add(("if", other.path, one.status.st_ino, [("move", *move) for move in moves]))
        self._entries.perform(act)
        for move in moves:
            self._entries.moved(*move)
        self._note_unvouched(unvouched)

    def _names(self, target: Target) -> list[str]:
        """Every name in the workspaces of what is about to change."""
        status = target.status
        assert status
        if self.covers(target.path) and self._is_only_in_the_store(target):
            raise _failure(errno.EACCES)
        named = self.covers(target.path) and (target.folder >= 0 or leads_to(target.path, status))
        known = [target.path] if named else []
        if not stat.S_ISREG(status.st_mode):
            return known if is_kept(status) else []
        if status.st_nlink > 1 and self._saver.part_from(alias(target.handle), status):
            raise Again
        return known if status.st_nlink <= len(known) else self._links.names(status, known)

    def _announce_change(self, target: Target, *, of_content: bool) -> list[Entry]:
        status, source, entries = target.status, alias(target.handle), self._entries
        assert status
        names = self._names(target)
        guarded = [name for name in names if self._guards and self._guards.require_writable(name)]
        current = [entries.current(name, status) for name in names]
        of_content |= bool(guarded) and stat.S_ISREG(status.st_mode)  # So that the quarantine can put it back.
        if all(entry and (entry.saved or not of_content) for entry in current):
            found = [entries.reopen(name, entry) for name, entry in zip(names, current, strict=True) if entry]
        else:
            if of_content and status.st_size > INLINE_BYTES and not os.access(source, os.W_OK):
                raise _failure(errno.EACCES)  # Said now, before a copy for a write that cannot happen.
            content = None
            if of_content or self._files.is_open(status):
                content = (
                    self._saver.copy(source, status) if self._allowance.spend(names[0], status.st_size) else NOT_KEPT
                )
            for entry in filter(None, current):
                if entry.file:
                    leave_file(entry)
                    entries.log_result(entry, source, status)
            before = entries.node(source, status, attributes=True, handle=target.handle)
            found = [entries.begin(name, before, status, content) for name in names]
        for name, entry, earlier in zip(names, found, current, strict=True):
            if name in guarded and self._guards:
                self._guards.writing(name, entry.position)
                self._guards.replacing(name, None if earlier else entry.position)
        return found

    def _change(self, target: Target, act: Act, *, of_content: bool) -> None:
        changing = self._announce_change(target, of_content=of_content)
        self._entries.perform(act)
        status = os.fstat(target.handle)
        for entry in changing:
            entry.untouched_at = 0
            if not self._files.join(entry, status):
                self._entries.log_result(entry, alias(target.handle), status, target.handle)

    def truncate(self, target: Target, act: Act) -> None:
        self._change(target, act, of_content=True)

    def set_metadata(self, target: Target, act: Act) -> None:
        self._change(target, act, of_content=False)

    def set_times(self, target: Target, act: Act) -> None:
        """A date alone is no change, but it is how a later edit is told from the command's own."""
        status = target.status
        assert status
        if self._guards:
            self._guards.require_writable(target.path)
        if not stat.S_ISREG(status.st_mode) or self._files.is_open(status):
            act()
            return
        names = self._links.known(status) | {target.path}
        own = [(name, entry) for name in names if (entry := self._entries.current(name, status))]
        for name, entry in own:
            self._entries.reopen(name, entry)
        self._entries.perform(act)
        for _, entry in own:
            self._entries.log_result(entry, alias(target.handle), os.fstat(target.handle))

    def open(self, target: Target, act: Callable[[], int]) -> int:
        guarded = shared = False
        if target.status:
            shared = self._files.has_outside_writer(alias(target.handle), target.status)
            writing = self._announce_change(target, of_content=True)
        else:
            guarded = bool(self._guards and self._guards.require_replaceable(target.path))
            writing = [self._announce_new(target.path, guarded=guarded)]
        descriptor = self._entries.perform(act)
        self._files.opened(descriptor, writing, shared=shared)
        if guarded and self._guards:
            self._guards.made(target.path)
        return descriptor

    def open_unnamed(self, descriptor: int) -> None:
        self._files.opened(descriptor, [])
