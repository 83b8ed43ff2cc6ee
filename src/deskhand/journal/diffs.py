"""What one transaction did to each file, as a diff of its text, or as pictures."""

import base64
import contextlib
import hashlib
import io
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import BinaryIO

from pydantic import BaseModel

from deskhand.base.differences import changed_blocks, grouped
from deskhand.base.errors import ToolError
from deskhand.base.paths import within
from deskhand.base.text import Encoding, counted, printable
from deskhand.journal import refs
from deskhand.journal.history import folded_path, is_bulk
from deskhand.journal.journal import Journal
from deskhand.journal.netting import net
from deskhand.journal.records import COMPARED_LIMIT, DIFF_LIMIT
from deskhand.journal.steps import Kind, Node, Put, Rename, Step, is_folder, same_content
from deskhand.workspace import descriptors

CONTEXT, REFS_SHOWN = 3, 10
DIFF_TOTAL = 2 * DIFF_LIMIT
# Each takes a program of its own to read.
DOCUMENTS_READ = 12

Reader = Callable[[BinaryIO, str], tuple[str, tuple[bytes, str] | None] | None]
"""Given a file and its name: a document's text, or a picture with its media type. None for any other file."""


class FileDiff(BaseModel):
    path: str
    verb: str
    source: str | None = None
    """Where it was moved from."""
    note: str | None = None
    patch: str = ""
    pictures: list[str | None] | None = None
    """Before and after, as data addresses."""
    restores: str | None = None
    """In one file's timeline, that file's path now."""


def diff(
    journal: Journal,
    transaction_id: str,
    read: Reader,
    *,
    shown: Callable[[str], str] = printable,
    allows: Callable[[str], bool] = lambda _: True,
    pictures: bool = False,
    masked: Callable[[str, str], str] = lambda _, text: text,
    only: Collection[str] = ("/",),
) -> Iterator[FileDiff]:
    differ = _Differ(journal, read, masked, pictures)
    recorded = journal.records.steps((transaction := journal.records.get(transaction_id)).id, caches=False)
    steps, doubted = (
        net(one.step for one in recorded),
        {one.step.path for one in recorded if one.is_uncertain(transaction)},
    )
    folded: dict[str, list[Step]] = {}
    for step in sorted(steps, key=lambda step: (is_bulk(step.path), step.path.split("/"))):
        is_wanted = any(within(path, top) or within(top, path) for path in step.paths for top in only)
        if not (is_wanted and all(map(allows, step.paths))):
            continue
        if (top := folded_path(step.path)) != step.path:
            folded.setdefault(top, []).append(step)
            continue
        found = FileDiff(path=shown(step.path), verb=step.verb)
        if isinstance(step, Rename):
            found.source, found.note = shown(step.source), f"from {shown(step.source)}"
        else:
            differ.fill(found, step)
        if step.path in doubted and found.note != "folder":
            found.note = "; ".join(filter(None, [found.note, "it may be the person's own work"]))
        yield found
    for top, inside in folded.items():
        yield FileDiff(path=shown(top), verb="changed", note=_in_short(top, inside))


def _in_short(top: str, steps: Sequence[Step]) -> str:
    if not top.endswith("/.git"):
        return counted(len(steps), "path")
    files = {
        step.path[len(top) + 1 :]: step.verb
        for step in steps
        if isinstance(step, Put) and not is_folder(step.before or step.after)
    }
    words = {"created": "is set", "changed": "moves", "deleted": "is removed"}
    said = [f"{refs.title(name)} {words[verb]}" for name, verb in files.items() if refs.is_ref(name)][:REFS_SHOWN]
    said += ["the index changes"] * ("index" in files)
    new = sum(name.startswith("objects/") and verb == "created" for name, verb in files.items())
    return ", ".join(said + [f"{counted(new, 'file')} of objects"] * bool(new)) or "git's own notes"


class _Differ:
    def __init__(self, journal: Journal, read: Reader, masked: Callable[[str, str], str], pictures: bool) -> None:
        self._masked = masked
        self._store, self._read, self._pictures = journal.store, read, pictures
        self._room, self._documents = DIFF_TOTAL, 2 * DOCUMENTS_READ

    def fill(self, found: FileDiff, step: Put) -> None:
        before, after = step.before, step.after
        notes = [_describe(node) for node in (before, after) if node and node.kind is not Kind.FILE]
        if before and after and before.mode != after.mode and before.kind is after.kind:
            notes = [f"mode {before.mode:o}", f"{after.mode:o}"]
        elif before and after and same_content(before, after) and before.kind is not Kind.LINK:
            notes = ["its owner or extended attributes"]
        note = " -> ".join(notes)
        files = [node if node and node.kind is Kind.FILE else None for node in (before, after)]
        if any(files) and not (files[0] and files[1] and same_content(files[0], files[1])):
            (old, old_picture), (new, new_picture) = (self._view(step.path, node) for node in files)
            sizes = " -> ".join(f"{node.size:,} bytes" for node in files if node)
            if old_picture or new_picture:
                found.pictures, note = [old_picture, new_picture], f"{note} {sizes}"
            elif old is None or new is None:
                note = f"{note} {sizes}, not shown: binary, damaged or too large"
            else:
                found.patch = patch(old, new)
                self._room -= len(found.patch)
                note = note if found.patch or not all(files) else f"{note} {sizes}, with the same text"
        found.note = note.strip() or None

    def _view(self, path: str, node: Node | None) -> tuple[str | None, str | None]:
        """Its text, or its picture."""
        if node is None:
            return "", None
        if self._room <= 0 or not node.digest or node.size > COMPARED_LIMIT:
            return None, None
        if (data := self._store.read(node.digest)) is None and (data := _still_at(path, node)) is None:
            return None, None
        if self._documents and (b"\0" in data[:8192] or data.startswith((b"%PDF-", b"\xff\xd8"))):
            with contextlib.suppress(ToolError), tempfile.TemporaryFile() as copy:
                copy.write(data)
                copy.flush()
                if read := self._read(copy, path):
                    self._documents -= 1
                    if read[1] is None:
                        return read[0].removesuffix("\n") + "\n", None
                    address = f"data:{read[1][1]};base64,{base64.b64encode(read[1][0]).decode()}"
                    return None, address if self._pictures else None
        if node.size > DIFF_LIMIT:
            return None, None
        encoding = Encoding.of(data)
        text = data[len(encoding.mark) :].decode(encoding.codec, "backslashreplace")
        return None if "\0" in text else self._masked(path, text), None


def _describe(node: Node) -> str:
    return f"link to {printable(node.target or '')}" if node.kind is Kind.LINK else node.kind.name.lower()


def _still_at(path: str, node: Node) -> bytes | None:
    with contextlib.suppress(OSError, ToolError), descriptors.open_file(path) as file:
        if hashlib.sha256(data := file.read(node.size + 1)).hexdigest() == node.digest:
            return data
    return None


def patch(old: str, new: str) -> str:
    """The hunks of a unified diff."""
    before, after = (io.StringIO(text, newline="\n").readlines() for text in (old, new))
    hunks: list[str] = []
    for group in grouped(changed_blocks(before, after), CONTEXT):
        lead, trail = min(group[0][0], CONTEXT), min(len(before) - group[-1][1], CONTEXT)
        line, end = group[0][0] - lead, group[-1][1] + trail
        hunks.append(f"@@ -{_range(line, end)} +{_range(group[0][2] - lead, group[-1][3] + trail)} @@\n")
        for a, b, c, d in [*group, (end, end, 0, 0)]:
            for sign, lines in ((" ", before[line:a]), ("-", before[a:b]), ("+", after[c:d])):
                hunks += [sign + text for text in lines]
            line = b
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in hunks)


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
