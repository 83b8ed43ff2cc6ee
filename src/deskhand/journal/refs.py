"""Taking back one change to a repository's refs. A ref is its value, whether that is in a file of its own or packed."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass

from deskhand.base.text import counted, printable
from deskhand.journal.git import Git
from deskhand.journal.inverses import Inverses
from deskhand.journal.steps import Kind, Node, Put, is_folder

PACKED, UNKNOWN = "packed-refs", b"?"
REF_FILE = Node(Kind.FILE, 0o644)


def is_ref(name: str) -> bool:
    return name == "HEAD" or (name.startswith("refs/") and not name.endswith(".lock"))


def _unpack(content: bytes | None) -> dict[str, bytes]:
    lines = (line.partition(b" ") for line in (content or b"").splitlines() if line[:1] not in b"#^")
    return {os.fsdecode(name): value for value, _, name in lines}


def _without(content: bytes, names: set[str]) -> bytes:
    kept, dropping = [], False
    for line in content.splitlines(keepends=True):
        if not line.startswith(b"^"):  # Such a line says what the tag above it points to.
            dropping = os.fsdecode(line.rstrip(b"\n").partition(b" ")[2]) in names
        kept += [] if dropping else [line]
    return b"".join(kept)


@dataclass
class Refs:
    undo: Inverses
    git: Git
    folder: str
    steps: Mapping[str, Put]
    """One transaction's, under their paths in the repository."""
    checks_objects: bool
    began_at: dict[str, bytes | None]
    """Each ref's value before the first of this undo's moves."""

    def take_back(self) -> None:
        undo, path, step = self.undo, f"{self.folder}/{PACKED}", self.steps.get(PACKED)
        content = undo.read(path)
        self._packed = packed_before = packed_after = _unpack(content)
        is_as_left = step is not None and undo.plan.matches(path, step.after)
        if step:
            old, new = undo.content(step.before), content if is_as_left else undo.content(step.after)
            if (step.before and old is None) or (step.after and new is None):
                undo.keep(path, "what it held was not kept, so no ref was moved", lost=True)
                return
            packed_before, packed_after, content = _unpack(old), _unpack(new), old if is_as_left else content
        names = {name for name in self.steps if is_ref(name)}
        names |= {name for name, _ in packed_before.items() ^ packed_after.items() if self._loose(name) is None}
        wanted = {name: self._wanted(name, packed_before, packed_after) for name in sorted(names)}
        for name in [name for name, value in wanted.items() if value is None and self._now(name)]:
            if self._is_checked_out(name, wanted):
                undo.keep(f"{self.folder}/{name}", f"{title(name)} is checked out")
                wanted[name] = self._now(name)
        for name, value in wanted.items():
            if value != self._now(name):
                first = self.began_at.setdefault(name, self._now(name))
                undo.git[self.folder, name] = self._describe(name, first, value) if first != value else ""
        self._write(wanted, content, step.before if step and is_as_left else None)

    def _loose(self, name: str) -> bytes | None:
        return content.strip() if (content := self.undo.read(f"{self.folder}/{name}")) else None

    def _now(self, name: str) -> bytes | None:
        return self._loose(name) or self._packed.get(name)

    def _wanted(self, name: str, packed_before: dict[str, bytes], packed_after: dict[str, bytes]) -> bytes | None:
        undo, path, now, step = self.undo, f"{self.folder}/{name}", self._now(name), self.steps.get(name)
        before, after = packed_before.get(name), packed_after.get(name)
        if step and PACKED not in self.steps:  # It may have been packed since, so that says nothing of what it was.
            before, after = self._logged_before(name), None
        if step and step.before:
            before = (undo.content(step.before) or UNKNOWN).strip()
        if step and step.after:
            is_now = now and hashlib.sha256(now + b"\n").hexdigest() == step.after.digest
            after = (
                now if is_now or undo.plan.matches(path, step.after) else (undo.content(step.after) or UNKNOWN).strip()
            )
        if before in (now, after):
            return now
        if before == UNKNOWN:
            undo.keep(path, "its old value is missing or damaged", lost=True)
        elif now != after and not undo.conflict(path):
            pass
        elif now != after and name == "refs/stash":
            undo.keep(path, "it holds a later stash")
        elif before and not before.startswith(b"ref:") and not self._has(before):
            undo.keep(path, "git has since removed the commit that it pointed to", lost=True)
        else:
            return before
        return now

    def _has(self, value: bytes) -> bool:
        place = self.undo.plan.place(self.folder)
        return not (self.checks_objects and place and self.git.is_installed) or self.git.is_whole(place, [value])

    def _log(self, name: str) -> bytes:
        """What this transaction added to a ref's log."""
        step = self.steps.get(f"logs/{name}")
        return (self.undo.content(step.after) or b"")[step.before.size if step.before else 0 :] if step else b""

    def _logged_before(self, name: str) -> bytes | None:
        if first := self._log(name).partition(b" ")[0]:
            return first if first.strip(b"0") else None
        step, packed = self.steps[name], self.undo.plan.look(f"{self.folder}/{PACKED}")
        return self._packed.get(name) if packed and step.after and packed.mtime_ns <= step.after.mtime_ns else None

    def _is_checked_out(self, name: str, wanted: Mapping[str, bytes | None]) -> bool:
        if b"initial" in self._log(name).partition(b"\n")[0]:
            return False  # Before its first commit, HEAD named it just so.
        heads = ["HEAD"]
        for group in ("worktrees", "refs/remotes"):
            heads += [f"{group}/{one}/HEAD" for one in self.undo.plan.names_in(f"{self.folder}/{group}")]
        return b"ref: " + os.fsencode(name) in (wanted[head] if head in wanted else self._loose(head) for head in heads)

    def _write(self, wanted: Mapping[str, bytes | None], packed: bytes | None, like: Node | None) -> None:
        undo, plan, path = self.undo, self.undo.plan, f"{self.folder}/{PACKED}"
        packed = packed and _without(packed, {name for name, value in wanted.items() if value is None})
        if packed != undo.read(path):
            plan.put(path, None if packed is None else plan.node_for(packed, like or plan.look(path) or REF_FILE))
        in_pack = _unpack(packed)
        for name, value in sorted(wanted.items(), key=lambda item: item[1] is not None):
            path, step = f"{self.folder}/{name}", self.steps.get(name)
            was_loose = step.before if step else None
            if value is None and self._loose(name):
                plan.put(path, None)
            elif value is None or (value == in_pack.get(name) and not (was_loose or self._loose(name))):
                continue
            elif is_folder(plan.look(path)) and plan.names_in(path):
                undo.keep(path, "other refs have taken its name")
            elif value != self._loose(name):
                undo.make_folder(os.path.dirname(path))
                plan.put(path, plan.node_for(value + b"\n", was_loose or REF_FILE))

    def _describe(self, name: str, now: bytes | None, wanted: bytes | None) -> str:
        ref = title(name)
        if now is None or wanted is None:
            return f"{ref} {'comes back' if now is None else 'is removed'}"
        if wanted.startswith(b"ref: "):
            return f"{ref} goes back to {title(os.fsdecode(wanted[5:]))}"
        place = self.undo.plan.place(self.folder)
        match self.git.distance(place, now, wanted) if place and not now.startswith(b"ref:") else None:
            case (lost, 0) if lost:
                return f"{ref} goes back {counted(lost, 'commit')}"
            case (0, regained) if regained:
                return f"{ref} gets {counted(regained, 'commit')} back"
        return f"{ref} goes back to {wanted[:7].decode(errors='replace')}"


def title(name: str) -> str:
    for prefix, words in (("refs/heads/", ""), ("refs/remotes/", ""), ("refs/tags/", "tag "), ("refs/", "the ")):
        if name.startswith(prefix):
            return words + printable(name.removeprefix(prefix))
    return name
