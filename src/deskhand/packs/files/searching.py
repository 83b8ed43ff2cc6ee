"""Searching inside files.

ripgrep, where it is installed, only says which files are worth opening. The lines always come from the code here, so
the results are the same without it, and every file that is quoted was opened under the same rules as any other read.
"""

import codecs
import contextlib
import itertools
import os
import re
import subprocess
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, BinaryIO

from pydantic import BaseModel, Field

from deskhand.base import paging, patterns
from deskhand.base.errors import Invalid
from deskhand.base.text import Encoding
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.files import masking
from deskhand.packs.files.lines import encoding_of
from deskhand.packs.files.listing import SECONDS, SKIPPED, Limit, Walk
from deskhand.packs.files.pack import pack
from deskhand.workspace import descriptors

if TYPE_CHECKING:
    import regex

CHUNK = 4 * 1024 * 1024
LINE_SHOWN = 300
# Bytes that cannot be UTF-8. ripgrep does not decode such a file, so it cannot rule it out.
NOT_UTF8 = r"(?-u:[\xC0-\xFF]([\x00-\x09\x0B\x0C\x0E-\x7F\xC0-\xFF]|$)|(^|[\x00-\x09\x0B\x0C\x0E-\x7F])[\x80-\xBF])"
# What the two engines read alike. Any other escape, a class within a class or an inline flag goes without ripgrep.
UNPORTABLE = r"\\[^dDwWsSbBt\W]|\\[<>]|\[[^\]]*(\[|&&|--|~~)|\(\?[^:]|[*+?}]\+|\{,"


class Search(Arguments):
    pattern: Annotated[str, Field(min_length=1, max_length=5000)]
    path: str = "."
    literal: bool = False
    case_sensitive: bool = False
    include_extensions: list[str] | None = None
    include_ignored: bool = False
    """Also look in .git, node_modules and caches."""
    encoding: str | None = None
    limit: Limit = 100
    offset: Annotated[int, Field(ge=0)] = 0
    cursor: str | None = None


class Match(BaseModel):
    path: str
    line: int
    text: str
    encoding: str | None = None
    """What the file was taken for, when that is a guess."""


class Matches(Result):
    matches: list[Match]
    page: paging.Page
    truncated: bool | None = None
    note: str | None = None


@pack.tool(effect=Effect.READ, core=True, keywords="grep find content containing word string occurrences mention")
def search_files(call: Call, args: Search) -> Matches:
    """Find the lines of text files that match a regular expression."""
    source = re.escape(args.pattern) if args.literal else args.pattern
    pattern = patterns.compiled(
        source, "pattern", ignore_case=not args.case_sensitive, hint=" Set `literal` for plain text."
    )
    after = paging.position(args.cursor, str, int) if args.cursor else ("", 0)
    walk = Walk(call, call.path_policy.readable(args.path), args.include_ignored)
    endings = tuple("." + extension.lower().lstrip("*.") for extension in args.include_extensions or ()) or ""
    paths = sorted(
        path
        for path in _candidates(walk, args)
        # A name such as Makefile is its own extension.
        if path >= after[0] and ("." + os.path.basename(path).lower()).endswith(endings)
    )
    # Finding the files may have used all the time, and the matches in them are still worth having.
    deadline = max(walk.deadline, time.monotonic() + 5)

    guesses: dict[str, str] = {}
    Encoding.of(b"", args.encoding)

    def matches() -> Iterator[tuple[tuple[str, int], Match]]:
        for path in paths:
            call.checkpoint()
            if call.path_policy.conceals(path):
                continue
            try:
                with descriptors.open_file(path) as file:
                    shown = call.path_policy.shown(path)
                    for number, text, guess in _matching_lines(
                        masking.viewed(call, path, file), pattern, args, deadline
                    ):
                        # Where ASCII is not found, it would not be in another code page either.
                        if guess and (number or not _is_plain_ascii(args)):
                            guesses[shown] = guess
                        if number and (path, number) > after:
                            yield (path, number), Match(path=shown, line=number, text=text, encoding=guess)
            except TimeoutError:
                walk.timed_out = True
                return
            except (OSError, Invalid):
                if path == walk.top:  # Asked for by name, so silence would read as "not in there".
                    raise

    with contextlib.closing(found := matches()):  # type: ignore[type-var]
        wanted = itertools.islice(found, 0 if args.cursor else args.offset, None)
        taken, page = paging.take(wanted, args.limit, call.max_bytes - 1024, lambda place: paging.cursor_at(*place))
    note = f"Stopped after {SECONDS} s, so there may be more. Narrow `path` or the pattern." if walk.timed_out else None
    if not (taken or note or args.include_ignored or args.cursor) and os.path.isdir(walk.top):
        note = "Not searched: PDF, Word and Excel files, nor .git, node_modules and caches (include_ignored)."
    if not taken and ("\n" in args.pattern or (r"\n" in args.pattern and not args.literal)):
        note = " ".join(filter(None, ["Each line is matched by itself, so a line break matches nothing.", note]))
    if guesses:
        named = ", ".join(f"{path} as {codec}" for path, codec in list(guesses.items())[:3])
        more = f" and {len(guesses) - 3:,} more" * (len(guesses) > 3)
        note = f"{note or ''} Read by a guess: {named}{more}. If it is wrong, pass `encoding`.".lstrip()
    return Matches(matches=taken, page=page, truncated=page.has_more or walk.timed_out or None, note=note)


def _is_plain_ascii(args: Search) -> bool:
    return args.pattern.isascii() and (args.literal or not set(args.pattern) & set(r"\.^$*+?()[]{}|"))


def _candidates(walk: Walk, args: Search) -> list[str]:
    if not os.path.isdir(walk.top):
        return [walk.top]
    if (found := _ripgrep(walk, args)) is not None:
        return found
    return [
        f"{folder}/{entry.name}"
        for folder, entries in walk.folders()
        for entry in entries
        if entry.is_file(follow_symlinks=False)
    ]


def _ripgrep(walk: Walk, args: Search) -> list[str] | None:
    import regex

    program = walk.call.services.find_program("rg")
    if (
        program is None
        or args.encoding
        or "\0" in args.pattern
        or (not args.literal and regex.search(UNPORTABLE, args.pattern))
    ):
        return None
    plain = args.literal or not set(args.pattern) & set(r"\.^$*+?()[]{}|")
    pattern = regex.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", args.pattern) if plain else args.pattern
    command = [
        *(program, "--no-config", "--files-with-matches", "--null", "--hidden", "--no-ignore", "--no-messages"),
        "--binary",  # A crash or a rotation can leave a run of NULs in the middle of a log.
        *("--case-sensitive" if args.case_sensitive else "--ignore-case", "--regexp", pattern),
        *(() if plain and pattern.isascii() else ("--crlf", "--regexp", NOT_UTF8)),
        *(f"--glob=!{name}/" for name in (() if walk.everything else SKIPPED)),
        ".",
    ]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=walk.top, **pipes) as process:  # type: ignore[call-overload]
        while True:
            try:
                output, complaint = process.communicate(timeout=0.2)
                break
            except subprocess.TimeoutExpired:
                if walk.call.cancelled.is_set() or time.monotonic() > walk.deadline:
                    walk.timed_out = True
                    process.kill()
    if complaint and not output:  # A pattern that its engine does not take.
        return None
    return [os.path.join(walk.top, os.fsdecode(path[2:])) for path in output.split(b"\0")[:-1]]


def _matching_lines(
    file: BinaryIO, pattern: "regex.Pattern[str]", args: Search, deadline: float
) -> Iterator[tuple[int, str, str | None]]:
    """Each with its number, and the encoding if that is a guess. A guess comes by itself first, as line 0."""
    data = file.read(CHUNK)
    encoding = encoding_of(data, args.encoding, cut=len(data) == CHUNK)
    if b"\0" in data[:8192] and not encoding.codec.startswith("utf-16"):
        raise Invalid("binary_file", "That is not a text file, so it cannot be searched. Try read_file.")
    if guess := encoding.codec if encoding.guessed else None:
        yield 0, "", guess
    decoder = codecs.getincrementaldecoder(encoding.codec)("replace")
    number, unfinished, data = 1, "", data[len(encoding.mark) :]
    while data or unfinished:
        following = file.read(CHUNK)
        text, unfinished = unfinished + decoder.decode(data, not following), ""
        if following and (cut := text.rfind("\n") + 1):
            text, unfinished = text[:cut], text[cut:]
        text, position, counted = text.replace("\r\n", "\n"), 0, 0
        while position < len(text) and (
            found := pattern.search(text, position, concurrent=True, timeout=_left(deadline))
        ):
            start = text.rfind("\n", 0, found.start()) + 1
            position = text.find("\n", found.start()) + 1 or len(text) + 1
            # A match may run on into the next line. The line counts only if it matches by itself.
            line = text[start : position - 1]
            if start < len(text) and (found := pattern.search(line, concurrent=True, timeout=_left(deadline))):
                number, counted = number + text.count("\n", counted, start), start
                yield number, _around(line, found.start()), guess
        number, data = number + text.count("\n", counted), following


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _around(line: str, position: int) -> str:
    start = max(min(position - LINE_SHOWN // 3, len(line) - LINE_SHOWN), 0)
    return ("…" if start else "") + line[start : start + LINE_SHOWN] + ("…" if start + LINE_SHOWN < len(line) else "")
