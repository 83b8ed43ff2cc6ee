"""Listing folders, and finding files by name."""

import os
import time
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from deskhand.base import paging
from deskhand.base.errors import Invalid
from deskhand.base.text import json_size, printable
from deskhand.base.times import iso
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.journal.steps import Kind
from deskhand.packs.files.pack import pack
from deskhand.workspace import descriptors, globs, names, protected

SECONDS = 30
SKIPPED = protected.REBUILDABLE | {".git"}
SKIPPED_SHOWN = 10
Limit = Annotated[int, Field(ge=1)]
Pattern = Annotated[str, Field(min_length=1, max_length=1000)]


@dataclass
class Walk:
    """A time-bounded walk that follows no link and enters nothing protected."""

    call: Call
    top: str
    everything: bool = False
    skipped: set[str] = field(default_factory=set)
    timed_out: bool = False

    def __post_init__(self) -> None:
        self.deadline = time.monotonic() + SECONDS

    def folders(self) -> Iterator[tuple[str, descriptors.Entries]]:
        path_policy = self.call.path_policy
        for folder, entries in descriptors.walk(self.top, lambda path: self.skipped.add(path_policy.shown(path))):
            self.call.checkpoint()
            if time.monotonic() > self.deadline:
                self.timed_out = True
                return
            yield folder.rstrip("/"), entries
            inner = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
            if not self.everything:
                self.skipped.update(entry.name for entry in inner if entry.name in SKIPPED)
                inner = [entry for entry in inner if entry.name not in SKIPPED]
            entries[:] = [entry for entry in inner if not path_policy.conceals(os.path.join(folder, entry.name))]


def folder_at(call: Call, text: str) -> str:
    path = call.path_policy.readable(text)
    if not os.path.isdir(path):
        raise Invalid(
            "not_a_folder", f"{call.path_policy.shown(path)} is not a folder. Use read_file or get_file_info."
        )
    return path


class Entry(BaseModel):
    path: str
    type: Kind
    size: int | None = None
    modified: str | None = None


class Listing(Result):
    entries: list[Entry]
    page: paging.Page
    truncated: bool | None = None
    skipped: list[str] | None = None
    note: str | None = None


def _page(call: Call, paths: list[str], limit: int, cursor: str | None, *, dated: bool) -> Listing:
    (after,) = paging.position(cursor, str) if cursor else ("",)

    def entries() -> Iterator[tuple[str, Entry]]:
        for path in sorted(paths):
            if path > after and not call.path_policy.conceals(path) and (status := _status(path)):
                entry = Entry(path=call.path_policy.shown(path), type=Kind.of(status.st_mode))
                if entry.type is Kind.FILE:
                    entry.size, entry.modified = status.st_size, iso(status.st_mtime)[:16] if dated else None
                yield path, entry

    found, page = paging.take(entries(), limit, call.max_bytes - 1024, paging.cursor_at)
    return Listing(entries=found, page=page, truncated=page.has_more or None)


def _status(path: str) -> os.stat_result | None:
    try:
        return descriptors.status(path)
    except OSError:
        return None


class List(Arguments):
    path: str = "."
    pattern: Pattern | None = None
    """List what find_files would."""
    limit: Limit = 200
    cursor: str | None = None


@pack.tool(effect=Effect.READ, core=True, keywords="ls show contents browse what inside")
def list_directory(call: Call, args: List) -> Listing:
    """List one folder."""
    if args.pattern:
        return find_files(call, Find(**args.model_dump()))
    folder = folder_at(call, args.path)
    return _page(
        call, [os.path.join(folder, name) for name in descriptors.names_in(folder)], args.limit, args.cursor, dated=True
    )


class Find(Arguments):
    pattern: Pattern
    path: str = "."
    file_type: Literal["any", "file", "dir"] = "any"
    include_ignored: bool = False
    """Also look in .git, node_modules and caches."""
    limit: Limit = 200
    cursor: str | None = None


def _comparable(name: str) -> str:
    return (name if name.isascii() else names.as_seen(name)).lower()


def _name_test(pattern: str) -> Callable[[str], object]:
    wanted = unicodedata.normalize("NFC", _comparable(pattern))
    # A name can hold brackets itself, as app/[id]/ does.
    matches = globs.matcher([wanted, wanted.replace("[", "[[]")])
    # A word with no wildcard is someone looking for part of a name.
    return (lambda name: matches(name) or name == wanted) if set(wanted) & set("*?[{/") else lambda name: wanted in name


@pack.tool(effect=Effect.READ, core=True, keywords="locate glob search filename where extension")
def find_files(call: Call, args: Find) -> Listing:
    """Find files and folders by a glob or part of a name, in any case. With no slash it matches names at any depth."""
    top = folder_at(call, args.path)
    pattern = args.pattern.removeprefix(top + "/").removeprefix("./").rstrip("/")
    if pattern.startswith("**/") and "/" not in pattern[3:] and "*" in pattern[3:]:
        pattern = pattern[3:]
    by_path, test = "/" in pattern, _name_test(pattern)
    walk, found = Walk(call, top, args.include_ignored or bool(SKIPPED & set(pattern.split("/")[:-1]))), []
    for folder, entries in walk.folders():
        above = _comparable(folder[len(top) :] + "/").lstrip("/") if by_path else ""
        for entry in entries:
            if test(above + _comparable(entry.name)) and (
                args.file_type == "any" or entry.is_dir(follow_symlinks=False) == (args.file_type == "dir")
            ):
                found.append(f"{folder}/{entry.name}")
    listing = _page(call, found, args.limit, args.cursor, dated=False)
    listing.skipped = sorted(walk.skipped)[:SKIPPED_SHOWN] or None
    if walk.timed_out:
        listing.truncated, listing.note = True, f"Stopped after {SECONDS} s, so there may be more. Narrow `path`."
    return listing


class Outline(Arguments):
    path: str = "."
    depth: Annotated[int, Field(ge=1, le=50)] = 3


class Tree(Result):
    tree: str
    truncated: bool | None = None
    note: str | None = None


@pack.tool(effect=Effect.READ, keywords="structure layout overview project recursive hierarchy")
def directory_tree(call: Call, args: Outline) -> Tree:
    """A folder and what is under it, as an indented outline. A folder that is not opened ends in "/…"."""
    top = folder_at(call, args.path)
    # Level by level, so that if room runs out it is the deepest that is missing.
    lines: dict[tuple[str, ...], str] = {}
    pending: list[tuple[str, ...]] = [()]
    max_bytes = call.max_bytes
    for above in pending:
        call.checkpoint()
        try:
            listed = sorted(descriptors.names_in(os.path.join(top, *above)))
        except OSError:
            continue
        if above:
            lines[above] = lines[above].removesuffix("…")
        for name in listed:
            if call.path_policy.conceals(path := os.path.join(top, *above, name)) or not (status := _status(path)):
                continue
            kind = Kind.of(status.st_mode)
            line = (
                "  " * len(above)
                + printable(name).replace("\n", "\\n")
                + {Kind.FOLDER: "/…", Kind.LINK: "@"}.get(kind, "")
            )
            if (max_bytes := max_bytes - json_size(line)) < 0:
                text = "\n".join(lines[key] for key in sorted(lines))
                return Tree(
                    tree=text, truncated=True, note="There is more. Ask for a deeper `path`, or use list_directory."
                )
            lines[*above, name] = line
            if kind is Kind.FOLDER and len(above) + 1 < args.depth and name not in SKIPPED:
                pending.append((*above, name))
    return Tree(tree="\n".join(lines[key] for key in sorted(lines)))
