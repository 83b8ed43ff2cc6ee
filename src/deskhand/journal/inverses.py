"""Planning the inverse of one step, on the disk as it is now."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from deskhand.base.differences import merge
from deskhand.base.text import printable, shorten
from deskhand.journal import lineage
from deskhand.journal.plan import Plan
from deskhand.journal.records import DIFF_LIMIT, Recorded, Records
from deskhand.journal.steps import Kind, Node, Put, Rename, Step, identical, is_folder, same_content
from deskhand.journal.store import Store
from deskhand.workspace.protected import LITTER, TOOLS_CACHES

COLLISIONS_SHOWN, EXCERPT = 3, 400


class Collision(BaseModel):
    line: int
    now: str
    wanted: str
    """What the undo would put there."""


@dataclass
class Inverses:
    plan: Plan
    store: Store
    records: Records
    skips_conflicts: bool = False
    """Otherwise the plan overrides later edits, and its caller decides whether to apply it."""
    conflicts: dict[str, list[Collision]] = field(default_factory=dict)
    merged: dict[str, None] = field(default_factory=dict)
    """Text files whose later edits are kept."""
    kept: dict[str, str] = field(default_factory=dict)
    """Paths that stay as they are, and why."""
    lost: set[str] = field(default_factory=set)
    """Those of them that cannot come back."""
    git: dict[tuple[str, str], str] = field(default_factory=dict)
    """What happens to each repository's refs and index, in git's words."""
    not_undone: set[int] = field(default_factory=set)
    current: Sequence[Recorded] = ()
    """The steps that are being taken back."""

    def conflict(self, path: str, collisions: Sequence[Collision] = ()) -> bool:
        """Note a later edit. Gives whether to override it."""
        self.conflicts.setdefault(path, []).extend(collisions)
        if self.skips_conflicts:
            self.keep(path, "it was changed afterwards")
        return not self.skips_conflicts

    def keep(self, path: str, why: str, *, lost: bool = False) -> None:
        self.kept[path] = why
        self.lost |= {path} if lost else set()
        self.not_undone.update(one.id for one in self.current)

    def read(self, path: str) -> bytes | None:
        return self.plan.read(path) if (node := self.plan.look(path)) and node.kind is Kind.FILE else None

    def content(self, node: Node | None) -> bytes | None:
        return self.store.read(node.digest) if node and node.digest and self.store.is_intact(node.digest) else None

    def take_back(self, step: Step) -> None:
        if step.in_cache or os.path.basename(step.path) in LITTER:
            self.take_back_if_untouched(step)
        else:
            self._take_back(step)

    def take_back_if_untouched(self, step: Step) -> None:
        """For what programs rewrite by themselves, where a later change is no conflict."""
        plan, planned = self.plan, len(self.plan.steps)
        if not is_folder(plan.look(os.path.dirname(step.paths[0]))):
            return
        if isinstance(step, Rename):
            is_untouched = plan.look(step.source) is None and plan.look(step.path) is not None
        else:
            holds_more = is_folder(step.after) and step.before is None and plan.names_in(step.path)
            is_untouched = not holds_more and plan.matches(step.path, step.after) and self._can_restore(step)
        if is_untouched:
            self._take_back(step)
        for inverse in plan.steps[planned:]:
            inverse.in_cache = step.in_cache

    def _can_restore(self, step: Put) -> bool:
        node = step.before
        if node is None or step.metadata_only:
            return True
        return node.restorable and (node.digest is None or self.store.is_intact(node.digest))

    def _take_back(self, step: Step) -> None:
        if isinstance(step, Rename):
            self._move_back(step)
        elif step.metadata_only:
            self._set_back(step)
        else:
            self._put_back(step)

    def _move_back(self, step: Rename) -> None:
        plan = self.plan
        if plan.look(step.path) is None:
            if plan.look(step.source) is None:
                self.conflict(step.path)
                self.kept[step.source] = "what was moved from here is gone"
            return
        if plan.look(step.source) and not plan.differs_only_in_case(step.path, step.source):
            if not self.conflict(step.source):
                return
            plan.overrule(step.source)
        if self.make_folder(os.path.dirname(step.source)):
            plan.rename(step.path, step.source)

    def _set_back(self, step: Put) -> None:
        """The file's content may have been edited since, which has nothing to do with this."""
        now, before, after = self.plan.described(step.path), step.before, step.after
        assert before
        if now is None or now.kind is not Kind.FILE or after is None:
            self.kept[step.path] = "it is gone"
            return
        if now.mode not in (before.mode, after.mode) and before.mode != after.mode and not self.conflict(step.path):
            return
        if now.mode == before.mode != after.mode:
            self.plan.note_other_name(step.path)
        self.plan.set_metadata(step.path, _merged_metadata(before, after, now))

    def _put_back(self, step: Put) -> None:
        plan, path, wanted = self.plan, step.path, step.before
        now = plan.described(path) if wanted else plan.look(path)
        if wanted and step.after and now and wanted.kind is step.after.kind is now.kind:
            wanted = _merged_metadata(wanted, step.after, now)
        if now is None and step.after and not is_folder(step.after) and (moved := self._moved_later()):
            if wanted and wanted.kind is step.after.kind:
                self._put_back(replace(step, path=moved))
            else:
                self.conflict(path)
                self.keep(path, f"a later change moved it to {printable(moved)}")
            return
        if plan.matches(path, wanted):
            if step.in_place:
                plan.note_other_name(path)
            if wanted and now and not identical(now._replace(digest=wanted.digest, mtime_ns=wanted.mtime_ns), wanted):
                plan.set_metadata(path, wanted) if now.kind is Kind.FILE else plan.put(path, wanted)
            return
        if not self._can_restore(step):
            why = "is missing or damaged" if wanted and wanted.digest else "was not kept"
            self.keep(path, f"its old content {why}", lost=True)
            return
        if is_folder(now) and is_folder(step.after):
            if wanted is None and not self._clear_litter(path):
                self.kept[path] = "the folder holds other files"
                return
        elif not self._is_as_left(step, now):
            go_on, wanted = self._reconcile(step, now, wanted)
            if not go_on:
                return
        if wanted is None or self.make_folder(os.path.dirname(path)):
            old, new = ((node.shared_inode or 0) if node else 0 for node in (step.before, step.after))
            plan.put(path, wanted, same_file=step.in_place or old == new > 0)

    def _is_as_left(self, step: Put, now: Node | None) -> bool:
        """A file's mode may have been changed since, if the step left that alone."""
        after = step.after
        if now and after and step.before and step.before.mode == after.mode:
            after = after._replace(mode=now.mode)
        return self.plan.matches(step.path, after)

    def _reconcile(self, step: Put, now: Node | None, wanted: Node | None) -> tuple[bool, Node | None]:
        """For a path that was changed afterwards: whether to put anything there, and what."""
        text, collisions = self._merge(step, now) or (None, [])
        if text is None or collisions:
            if self._was_overtaken(step) or not self.conflict(step.path, collisions):
                return False, None
        else:
            self.merged[step.path] = None
        if is_folder(now) and not is_folder(wanted):
            self.plan.overrule(step.path)
        return True, self.plan.node_for(text, wanted) if text is not None and wanted else wanted

    def _merge(self, step: Put, now: Node | None) -> tuple[bytes, list[Collision]] | None:
        nodes = (step.after, now, step.before)
        if not all(node and node.kind is Kind.FILE and node.size <= DIFF_LIMIT for node in nodes):
            return None
        assert step.after and now
        current = self.plan.read(step.path)
        texts = [
            current if same_content(now, step.after) else self.content(step.after),
            current,
            self.content(step.before),
        ]
        if any(text is None or b"\0" in text for text in texts):
            return None
        # Latin-1 keeps every byte, whatever the encoding is.
        lines, collisions = merge(
            *(io.StringIO((text or b"").decode("latin-1"), newline="\n").readlines() for text in texts)
        )
        shown = [Collision(line=at + 1, now=_excerpt(mine), wanted=_excerpt(old)) for at, mine, old in collisions]
        return "".join(lines).encode("latin-1"), shown[:COLLISIONS_SHOWN]

    def _moved_later(self) -> str | None:
        one = self.current[0] if len(self.current) == 1 else None
        places = lineage.moved_after(self.records, one) if one and one.id else ()
        return next(filter(self.plan.look, places), None)

    def _was_overtaken(self, step: Put) -> bool:
        """Whether what is there is the work of an undo that went back past this step."""
        one = self.current[0] if len(self.current) == 1 else None
        later = lineage.overtaking_undo(self.records, one) if one and one.id else None
        return later is not None and self.plan.matches(step.path, later.after)

    def _clear_litter(self, folder: str) -> bool:
        """Empty a folder that holds only tools' caches, file managers' notes and sockets. False if it holds more."""
        paths = [os.path.join(folder, name) for name in self.plan.names_in(folder)]
        for path in paths:
            node, name = self.plan.look(path), os.path.basename(path)
            if not (
                name in TOOLS_CACHES or name in LITTER or name.startswith("._") or (node and node.kind is Kind.OTHER)
            ):
                return False
        planned = len(self.plan.steps)
        for path in paths:
            self.plan.overrule(path)
        for step in self.plan.steps[planned:]:
            step.in_cache = True
        return True

    def make_folder(self, path: str) -> bool:
        """False if a file is in the way, and stays."""
        if is_folder(node := self.plan.look(path)):
            return True
        if not self.make_folder(os.path.dirname(path)) or (node and not self.conflict(path)):
            return False
        if node:
            self.plan.put(path, None)
        self.plan.make_folder(path)
        return True


def _excerpt(lines: Sequence[str]) -> str:
    return shorten("".join(lines).encode("latin-1").decode(errors="replace"), EXCERPT)


def _merged_metadata(before: Node, after: Node, now: Node) -> Node:
    """A mode, an owner or attributes that the step left alone stay as they are now."""
    untouched = after.attributes is None or before.attributes in (None, after.attributes)
    return before._replace(
        mode=now.mode if before.mode == after.mode else before.mode,
        attributes=now.attributes if untouched else before.attributes,
        owner=now.owner if before.owner == after.owner and now.kind is not Kind.FILE else before.owner,
    )
