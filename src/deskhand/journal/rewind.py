"""Planning the inverses of steps, on the disk as it is now."""

import contextlib
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field

from deskhand.journal.plan import Plan
from deskhand.journal.records import Recorded
from deskhand.journal.steps import Kind, Node, Put, Rename, identical, is_folder
from deskhand.workspace import descriptors
from deskhand.workspace.protected import TOOLS_CACHES

LOOK_INTO = stat.S_IRUSR | stat.S_IXUSR


@dataclass
class Rewind:
    """Adds the inverses of steps to a plan, overriding later edits and noting each that it overrides."""

    plan: Plan
    conflicts: dict[str, None] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)
    """Paths that stay as they are, and why."""

    def take_back(self, steps: Sequence[Recorded]) -> None:
        with contextlib.ExitStack() as relock:
            for step in sorted((one.step for one in steps), key=lambda step: step.path):
                if isinstance(step, Put) and (left := step.after) and is_folder(left) and ~left.mode & LOOK_INTO:
                    self._unlock(step.path, left.mode, relock)
            for recorded in sorted(steps, key=lambda recorded: recorded.order, reverse=True):
                self._take_back(recorded.step)

    def _unlock(self, folder: str, mode: int, relock: contextlib.ExitStack) -> None:
        """Look into a folder that a step locked, for as long as the planning takes."""
        with contextlib.suppress(OSError):
            if (now := self.plan.described(folder)) and is_folder(now) and now.mode == mode:
                descriptors.chmod(folder, mode | LOOK_INTO)
                relock.callback(descriptors.chmod, folder, mode)

    def _take_back(self, step: Put | Rename) -> None:
        planned = len(self.plan.steps)
        if step.in_cache and not self._is_as_left(step):
            return  # A tool has been at its cache since, and that is no conflict.
        if isinstance(step, Rename):
            self._move_back(step)
        elif step.metadata_only:
            self._set_back(step)
        else:
            self._put_back(step)
        for inverse in self.plan.steps[planned:] if step.in_cache else ():
            inverse.in_cache = True

    def _is_as_left(self, step: Put | Rename) -> bool:
        plan = self.plan
        if not is_folder(plan.look(os.path.dirname(step.paths[0]))):
            return False
        if isinstance(step, Rename):
            return plan.look(step.source) is None and plan.look(step.path) is not None
        if is_folder(step.after) and step.before is None and plan.names_in(step.path):
            return False
        return plan.matches(step.path, step.after)

    def _move_back(self, step: Rename) -> None:
        if self.plan.look(step.path) is None:
            if self.plan.look(step.source) is None:
                self.conflicts[step.path] = None
                self.kept[step.source] = "what was moved from here is gone"
            return
        if self.plan.look(step.source) and not self.plan.differs_only_in_case(step.path, step.source):
            self.conflicts[step.source] = None
            self.plan.overrule(step.source)
        self._make_folder(os.path.dirname(step.source))
        self.plan.rename(step.path, step.source)

    def _set_back(self, step: Put) -> None:
        """The file's content may have been edited since, which has nothing to do with this."""
        now, before, after = self.plan.described(step.path), step.before, step.after
        assert before
        if now is None or now.kind is not Kind.FILE or after is None:
            self.kept[step.path] = "it is gone"
            return
        if now.mode not in (before.mode, after.mode) and before.mode != after.mode:
            self.conflicts[step.path] = None
        if now.mode == before.mode != after.mode:
            self.plan.note_other_name(step.path)
        wanted = _merged_metadata(before, after, now)
        self.plan.set_metadata(step.path, wanted._replace(mode=now.mode if before.mode == after.mode else before.mode))

    def _put_back(self, step: Put) -> None:
        plan, path, wanted = self.plan, step.path, step.before
        now = plan.described(path) if wanted else plan.look(path)
        if wanted and step.after and now and wanted.kind is step.after.kind is now.kind:
            wanted = _merged_metadata(wanted, step.after, now)
        if plan.matches(path, wanted):
            if step.in_place:
                plan.note_other_name(path)
            if wanted and now and not identical(now._replace(digest=wanted.digest, mtime_ns=wanted.mtime_ns), wanted):
                plan.set_metadata(path, wanted) if now.kind is Kind.FILE else plan.put(path, wanted)
            return
        if wanted and not wanted.restorable:
            self.kept[path] = "its old content could not be kept"
            return
        if is_folder(now) and is_folder(step.after):
            if wanted is None and not self._clear_litter(path):
                self.kept[path] = "the folder holds other files"
                return
        elif not plan.matches(path, step.after):
            self.conflicts[path] = None
            if is_folder(now) and not is_folder(wanted):
                self.plan.overrule(path)
        if wanted:
            self._make_folder(os.path.dirname(path))
        old, new = ((node.shared_inode or 0) if node else 0 for node in (step.before, step.after))
        plan.put(path, wanted, same_file=step.in_place or old == new > 0)

    def _clear_litter(self, folder: str) -> bool:
        """Empty a folder that holds only tools' caches and sockets. False if it holds anything else."""
        paths = [os.path.join(folder, name) for name in self.plan.names_in(folder)]
        for path in paths:
            node = self.plan.look(path)
            if os.path.basename(path) not in TOOLS_CACHES and not (node and node.kind is Kind.OTHER):
                return False
        planned = len(self.plan.steps)
        for path in paths:
            self.plan.overrule(path)
        for step in self.plan.steps[planned:]:
            step.in_cache = True
        return True

    def _make_folder(self, path: str) -> None:
        if is_folder(node := self.plan.look(path)):
            return
        self._make_folder(os.path.dirname(path))
        if node:
            self.conflicts[path] = None
            self.plan.put(path, None)
        self.plan.make_folder(path)


def _merged_metadata(before: Node, after: Node, now: Node) -> Node:
    """An owner or attributes that the step left alone stay as they are now."""
    untouched = after.attributes is None or before.attributes in (None, after.attributes)
    return before._replace(
        attributes=now.attributes if untouched else before.attributes,
        owner=now.owner if before.owner == after.owner and now.kind is not Kind.FILE else before.owner,
    )
