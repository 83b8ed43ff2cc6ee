"""One run's dealings with the quarantine: when to look, what to take out or put back, and when to ask."""

import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from deskhand.base.paths import ancestors
from deskhand.journal.ingest import GuardedWrite
from deskhand.journal.journal import Journal
from deskhand.journal.recordings import Recording
from deskhand.journal.records import Origin
from deskhand.journal.steps import Put, same
from deskhand.journal.tracking import Tracking
from deskhand.sandbox.guards import git_index, unvouched
from deskhand.sandbox.guards.checkouts import read
from deskhand.sandbox.guards.names import GuardedNames
from deskhand.sandbox.guards.quarantine import Quarantine, Withheld
from deskhand.sandbox.guards.watching import Watching

# So long is git given to finish writing a file, or a checkout, before that is judged.
PATIENCE_SECONDS = 2
# A program that plants one path so often is keeping it live.
STRIKES = 4


def _holds_anything(folder: str, names: GuardedNames) -> bool:
    """A project's folder that was emptied, as a submodule's is, is gone. A workspace is not."""
    try:
        return bool(os.listdir(folder)) or not names.in_workspace(os.path.dirname(folder))
    except OSError:
        return False


class Sweeper:
    """All but `tell_the_person` blocks."""

    def __init__(
        self, journal: Journal, quarantine: Quarantine, tracking: Tracking, watching: Watching, names: GuardedNames
    ) -> None:
        self._journal, self._quarantine, self._tracking = journal, quarantine, tracking
        self._watching, self._names, self._author = watching, names, tracking.transaction.author
        self._beside = set(quarantine.vouching.unnoted)
        quarantine.vouching.unnoted.add(tracking.transaction.id)
        self._judged: set[GuardedWrite] = set()
        self._waiting_since: float | None = None
        self._strikes: Counter[str] = Counter()
        self._untold, self._doubted, self._asked_about = Withheld(), unvouched.Unvouched(), set[str]()
        self.withheld = Withheld()
        self.restored: list[str] = []

    @property
    def rewritten(self) -> str | None:
        return next((path for path, count in self._strikes.items() if count >= STRIKES), None)

    def patrol(self) -> None:
        """What it writes among the person's own guarded files does not wait for its end."""
        if not (written := [one for one in self._watching.among_persons() if one not in self._judged]):
            self._waiting_since = None
            return
        self._waiting_since = self._waiting_since or time.monotonic()
        is_midway = any(one.left is None or git_index.is_busy(one.path) for one in written)
        if not is_midway or time.monotonic() > self._waiting_since + PATIENCE_SECONDS:
            self._take_out(written)

    def sweep(self, *, unattended: bool) -> None:
        found = self._watching.look(unattended=unattended)
        self._take_out([one for one in found.certain if one not in self._judged])
        self._doubted = self._unvouched(found.uncertain)

    def finish(self, *, unattended: bool) -> None:
        """Call once its transaction is closed."""
        transaction, steps, vouching = self._tracking.transaction, self._tracking.final_steps, self._quarantine.vouching
        try:
            self.sweep(unattended=unattended)
            self._approve_originals(
                [one for one in self._watching.deleted_originals() if not self._was_another_runs(one)]
            )
            self.restored = self._quarantine.restore(self._author, self._unwanted(self._watching.deletions()))
        finally:
            steps = self._journal.records.steps(transaction.id) if steps is None else steps
            committed = vouching.note_commits(transaction.id, (one.step for one in steps))
        in_place = {path for path, content in committed.items() if read(path) == content}
        vouching.approve((path, committed[path]) for path in in_place)
        known = in_place | vouching.vouched(committed) | {path for path, _ in self.withheld.contents}
        self._note(Withheld.of_commits({path: content for path, content in committed.items() if path not in known}))
        if self._quarantine.indexes.has_skipped:
            self._quarantine.indexes.release()

    def _unvouched(self, written: Sequence[GuardedWrite]) -> unvouched.Unvouched:
        return unvouched.among(written, self._names, self._journal.store, self._quarantine.vouching.vouched)

    def _take_out(self, written: Sequence[GuardedWrite]) -> None:
        if isinstance(self._tracking, Recording) and self._tracking.withheld:
            settings, self._tracking.withheld = self._tracking.withheld, []
            self._note(Withheld.of_settings(settings))
        if not written:
            return
        self._judged.update(one for one in written if one.left)
        written = [replace(one, original=None) if self._was_another_runs(one) else one for one in written]
        self._approve_originals(written)
        found = self._unvouched(written)
        self._strikes.update(found.keys())
        self._note(self._quarantine.take_out(self._author, found))

    def _approve_originals(self, written: Sequence[GuardedWrite]) -> None:
        digests = ((one.path, one.original.digest) for one in written if one.original and one.original.digest)
        contents = ((path, self._journal.store.read(digest)) for path, digest in digests)
        self._quarantine.vouching.approve((path, content) for path, content in contents if content is not None)

    def _was_another_runs(self, one: GuardedWrite) -> bool:
        """Or two commands could pass one's unvouched file off as the person's original."""
        if not (one.original and one.original.digest):
            return False
        self._journal.recordings.catch_up()
        own, records = self._tracking.transaction, self._journal.records
        for other, step in records.writes_to(one.path, 0):
            is_beside = other.id != own.id and (other.id in self._beside or other.at >= own.at)
            if is_beside and other.origin is Origin.COMMAND and same(step.after, one.original):
                content = self._journal.store.read(one.original.digest) or b""
                return ".git/config" not in one.path and not self._quarantine.vouching.vouched({one.path: content})
        return False

    def _unwanted(self, deletions: Sequence[Put]) -> list[Put]:
        """Of guarded paths whose project is still there, since a hook or a rule protects too. Git may remove what it
        holds and no longer has checked out, as on a switch of branch or a stash.
        """
        found = [
            step
            for step in deletions
            if not self._names.is_plain(step.path)
            and (top := self._names.top(step.path))
            and not top.endswith("/.git")
            and _holds_anything(os.path.dirname(top), self._names)
            and not os.path.lexists(step.path)
        ]
        gone = {step.path for step in deletions} if found else set()
        found = [step for step in found if os.path.dirname(self._names.top(step.path) or "") not in gone]
        digests = {step.path: step.before.digest for step in found if step.before and step.before.digest}
        untracked = digests.keys() - self._quarantine.indexes.tracked(digests, skips_sparse=True)
        contents = {path: self._journal.store.read(digests[path]) or b"" for path in untracked}
        by_git = self._quarantine.vouching.held_by_git(contents)
        by_git |= {folder for path in by_git for folder in ancestors(path)}
        return [step for step in found if step.path not in by_git]

    def _note(self, new: Withheld) -> None:
        new.made_by = {path: self._tracking.transaction.id for path, _ in new.shown}
        self.withheld.add(new)
        self._untold.add(new)

    def tell_the_person(self, first: Callable[[], Awaitable[None]] | None = None) -> list[str]:
        """Gives the paths that they had not been told of."""
        untold, self._untold = self._untold, Withheld()
        self._quarantine.offer(self._author, untold, first)
        if new := {path: instead for path, instead in self._doubted.items() if path not in self._asked_about}:
            self._asked_about |= new.keys()
            self._quarantine.ask_about(self._author, new)
        return untold.paths
