"""Searching inside text files and documents."""

import contextlib
import itertools
import os
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent import futures
from typing import Annotated, Any, BinaryIO

from pydantic import BaseModel, Field

from deskhand.base import extras, paging
from deskhand.base.errors import Invalid
from deskhand.base.text import Encoding, shorten
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.files import documents, listing, masking, ripgrep
from deskhand.packs.files.converters.model import SCANS
from deskhand.packs.files.extraction import Extraction
from deskhand.packs.files.listing import SKIPPED, Limit, Walk
from deskhand.packs.files.matching import CHUNK, Blocks, Found, Matcher
from deskhand.packs.files.pack import pack
from deskhand.packs.files.text_cache import Extract
from deskhand.workspace import descriptors

# After the time for finding and converting files, what is at hand is still searched for this long.
GRACE_SECONDS = 5
NAMED, REASONS_SHOWN, NOTE_BYTES = 3, 12, 4096
NOT_YET = "documents not read in time (search again to go on)"
Hit = tuple[tuple[str, int], "Match"]


class Search(Arguments):
    pattern: Annotated[str, Field(min_length=1, max_length=5000)]
    path: str = "."
    literal: bool = False
    case_sensitive: bool = False
    context: Annotated[int, Field(ge=0, le=20)] = 0
    include_extensions: list[str] | None = None
    include_ignored: bool = False
    """Also look in .git, node_modules and caches."""
    encoding: str | None = None
    limit: Limit = 100
    offset: Annotated[int, Field(ge=0)] = 0
    cursor: str | None = None


class Match(BaseModel):
    path: str
    page: int | None = None
    slide: int | None = None
    sheet: str | None = None
    line: int
    """In its page, slide or sheet, where it has one."""
    text: str
    before: list[str] | None = None
    after: list[str] | None = None
    encoding: str | None = None
    """What the file was taken for, when that is a guess."""


class Matches(Result):
    matches: list[Match]
    page: paging.Page
    truncated: bool | None = None
    note: str | None = None


@pack.tool(
    effect=Effect.READ, core=True, keywords="grep find content containing word string occurrences mention wrote about"
)
def search_files(call: Call, args: Search) -> Matches:
    """Find the lines of text files and documents that match a regular expression."""
    search = _Search(call, args)
    with contextlib.closing(found := search.hits()):
        wanted = itertools.islice(found, 0 if args.cursor else args.offset, None)
        room = max(call.max_bytes - NOTE_BYTES, call.max_bytes // 2)
        taken, page = paging.take(wanted, args.limit, room, lambda place: paging.cursor_at(*place))
    is_cut = page.has_more or search.walk.timed_out or NOT_YET in search.left_out
    return Matches(matches=taken, page=page, truncated=is_cut or None, note=search.note(found_any=bool(taken)))


def _some(names: list[str]) -> str:
    more = f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
    return ", ".join(shorten(name, 80) for name in names[:NAMED]) + more


class _Search:
    def __init__(self, call: Call, args: Search) -> None:
        self._call, self._args, self._extraction = call, args, call.service(Extraction)
        self._matcher = Matcher(
            args.pattern, literal=args.literal, case_sensitive=args.case_sensitive, context=args.context
        )
        Encoding.of(b"", args.encoding)
        self._after = paging.position(args.cursor, str, int) if args.cursor else ("", 0)
        self.walk = Walk(call, call.path_policy.readable(args.path), args.include_ignored)
        self._endings = tuple("." + ending.lower().lstrip("*.") for ending in args.include_extensions or ())
        self._jobs: dict[str, futures.Future[Extract]] = {}
        self._guesses: list[str] = []
        self.left_out: dict[str, list[str]] = defaultdict(list)
        """The paths that were not searched, or not wholly, by the reason."""

    def _is_wanted(self, path: str) -> bool:
        # A name such as Makefile is its own extension.
        is_named = not self._endings or ("." + os.path.basename(path).lower()).endswith(self._endings)
        return is_named and path >= self._after[0] and not self._call.path_policy.conceals(path)

    def _leave_out(self, path: str, reason: str) -> None:
        self.left_out[reason].append(self._call.path_policy.shown(path))

    def _candidates(self) -> list[str]:
        if not os.path.isdir(self.walk.top):
            return [self.walk.top]
        listed, links, matcher = [], [], self._matcher
        with ripgrep.looking(self.walk, matcher, case_sensitive=self._args.case_sensitive) as likely:
            for folder, entries in self.walk.folders():
                listed.append((folder, names := [one.name for one in entries if one.is_file(follow_symlinks=False)]))
                if len(names) < len(entries):
                    links += [f"{folder}/{entry.name}" for entry in entries if entry.is_symlink()]
            named = {f"{folder}/{name}" for folder, names in listed for name in names if documents.is_named_one(name)}
            picked = None if self._args.encoding else likely()
        for link in filter(self._is_wanted, sorted(links)):
            self._leave_out(link, "links")
        if picked is None:
            return [f"{folder}/{name}" for folder, names in listed for name in names]
        return list(named | picked)

    def hits(self) -> Generator[Hit, None, None]:
        paths = sorted(filter(self._is_wanted, self._candidates()))
        self._matcher.deadline = max(self.walk.deadline, time.monotonic()) + GRACE_SECONDS
        try:
            for path in filter(documents.is_named_one, paths):
                if not self._extraction.is_ready(path):
                    self._jobs[path] = self._extraction.begin(path, self)
            for path in paths:
                self._call.checkpoint()
                try:
                    with descriptors.open_file(path) as file:
                        yield from (hit for hit in self._in_file(path, file) if hit[0] > self._after)
                    if self._matcher.skipped_a_line:
                        self._matcher.skipped_a_line = False
                        longest = self._matcher.longest_line
                        self._leave_out(path, f"lines over {longest:,} characters, too long for a repeated group")
                except TimeoutError:
                    self.walk.timed_out = True
                    return
                except (OSError, Invalid) as error:
                    if path == self.walk.top:  # Asked for by name, so it is more than a note.
                        raise
                    self._note_failure(path, error)
        finally:
            self._extraction.abandon(self)
            if self._extraction.holds_text:
                self._extraction.sweep(self.walk.top)

    def _note_failure(self, path: str, error: OSError | Invalid) -> None:
        if isinstance(error, PermissionError):
            self._leave_out(path, "no permission")
        elif isinstance(error, OSError):
            if not isinstance(error, FileNotFoundError):
                self._leave_out(path, error.strerror or "unreadable")
        elif error.code == "binary_file":
            self._leave_out(path, error.details["kind"])
        elif error.code != "not_a_file":
            cause = error.message.partition("cannot be read: ")[2] or error.message
            self._leave_out(path, "it is damaged" if cause.startswith("it is damaged") else cause.rstrip("."))

    def _match(self, path: str, found: Found, **more: Any) -> Match:
        more |= {"before": found.before, "after": found.after} if self._args.context else {}
        return Match(path=self._call.path_policy.shown(path), line=found.line, text=found.text, **more)

    def _in_file(self, path: str, file: BinaryIO) -> Iterator[Hit]:
        kind = documents.kind_of(os.pread(file.fileno(), documents.HEAD, 0), path)
        if kind is None or (kind in documents.TEXTUAL and self._args.encoding):
            return self._in_text(path, masking.viewed(self._call, path, file))
        if kind == "archive":
            raise Invalid("binary_file", "An archive is not searched. read_file lists it.", kind="archives")
        if kind == "image" and not documents.has_ocr():
            message = f"A picture is searched only with the ocr extra. {extras.remedy('ocr')}"
            raise Invalid("binary_file", message, kind="pictures")
        if kind == "image" and not (self._endings or path == self.walk.top):
            raise Invalid("binary_file", "", kind="pictures (name them in include_extensions for OCR)")
        try:
            extract = None if path in self._jobs else self._extraction.ready(path, file)
            return self._in_document(path, extract or self._awaited(path))
        except Invalid:
            if kind not in documents.TEXTUAL:
                raise
            return self._in_text(path, masking.viewed(self._call, path, file))

    def _in_text(self, path: str, file: BinaryIO) -> Iterator[Hit]:
        first = file.read(8192)
        if b"\0" in first and not Encoding.of(first[:4], self._args.encoding).codec.startswith(("utf-16", "utf-32")):
            raise Invalid("binary_file", "That is not a text file, so it cannot be searched.", kind="binary files")
        first += file.read(CHUNK - len(first))
        blocks, found_any = Blocks(file, first, self._args.encoding), False
        try:
            for found in self._matcher.lines(blocks):
                found_any = True
                yield (path, found.line), self._match(path, found, encoding=blocks.guess)
        finally:
            # Where ASCII is not found, it would not be in another code page either.
            if blocks.guess and (found_any or not (self._matcher.is_plain and self._args.pattern.isascii())):
                self._guesses.append(f"{self._call.path_policy.shown(path)} as {blocks.guess}")

    def _in_document(self, path: str, extract: Extract | None) -> Iterator[Hit]:
        if extract is None:
            self._leave_out(path, NOT_YET)
            return
        for what in extract.unread:
            how = f" (the ocr extra reads them. {extras.remedy('ocr')})" if what == SCANS else ""
            self._leave_out(path, what + how)
        lines_before = 0
        for place, text in extract.sections:
            for found in self._matcher.lines([text], in_document=True):
                yield (path, lines_before + found.line), self._match(path, found, **place or {})
            lines_before += text.count("\n") + 1

    def _awaited(self, path: str) -> Extract | None:
        job = self._jobs.pop(path, None) or self._extraction.begin(path, self)
        self._call.doing = f"Reading documents, with {len(self._jobs) + 1:,} to go"
        while not futures.wait([job], min(max(self.walk.deadline - time.monotonic(), 0), 0.2)).done:
            self._call.checkpoint()
            if time.monotonic() > self.walk.deadline:
                return None
        return job.result()

    def note(self, *, found_any: bool) -> str | None:
        sentences, pattern = [], self._args.pattern
        if not found_any and ("\n" in pattern or (r"\n" in pattern and not self._args.literal)):
            sentences.append("Each line is matched by itself, so a line break matches nothing.")
        if self.walk.timed_out:
            sentences.append(f"Stopped after {listing.SECONDS} s, so there may be more. Narrow `path` or the pattern.")
        skipped = sorted(self.walk.skipped)
        reasons = {
            "ignored folders (include_ignored)": [name for name in skipped if name in SKIPPED],
            "folders that cannot be opened": [name for name in skipped if name not in SKIPPED],
            NOT_YET: [],
        } | self.left_out
        said = [f"{_some(paths)}: {reason}" for reason, paths in reasons.items() if paths]
        if said:
            others = [f"{len(said) - REASONS_SHOWN} more kinds"] * (len(said) > REASONS_SHOWN)
            sentences.append(f"Not searched: {'; '.join(said[:REASONS_SHOWN] + others)}.")
        if self._guesses:
            sentences.append(f"Read by a guess: {_some(self._guesses)}. If it is wrong, pass `encoding`.")
        return " ".join(sentences) or None
