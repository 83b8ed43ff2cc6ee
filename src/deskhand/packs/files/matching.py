"""Finding the lines of one file that match a pattern."""

import codecs
import re
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from deskhand.base import patterns
from deskhand.base.text import shorten
from deskhand.packs.files import phrases
from deskhand.packs.files.lines import encoding_of

if TYPE_CHECKING:
    import regex

CHUNK = 4 * 1024 * 1024
LINE_SHOWN = 300
# A longer one is not a phrase that someone remembers.
PHRASE_LENGTH = 300
# For each round of a repeated group, the engine remembers every group. This many take about 100 MB.
ROUNDS_REMEMBERED = 1_000_000
SPECIAL = set(r"\.^$*+?()[]{}|")


class Found(NamedTuple):
    line: int
    text: str
    before: list[str]
    after: list[str]


def composed(text: str) -> str:
    """An accented letter can be one character or two. Both sides of a search are put in the first form."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


class Blocks:
    """A file's text in pieces that end where a line does. `first` has been read already."""

    def __init__(self, file: BinaryIO, first: bytes, named: str | None) -> None:
        self._file, self._first = file, first
        self.encoding = encoding_of(first, named, cut=len(first) == CHUNK)
        self._is_decided = bool(named) or not first.isascii()
        """Plain ASCII says nothing of the encoding of what follows it."""

    def __iter__(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.encoding.codec)("replace")
        unfinished, data = "", self._first[len(self.encoding.mark) :]
        while data or unfinished:
            following = self._file.read(CHUNK)
            if not (self._is_decided or data.isascii()):
                self.encoding = encoding_of(b"\n" + data + following, cut=len(following) == CHUNK)
                decoder, self._is_decided = codecs.getincrementaldecoder(self.encoding.codec)("replace"), True
            text, unfinished = unfinished + decoder.decode(data, not following), ""
            if following and (cut := text.rfind("\n") + 1):
                text, unfinished = text[:cut], text[cut:]
            yield text
            data = following

    @property
    def guess(self) -> str | None:
        return self.encoding.codec if self.encoding.guessed else None


class Matcher:
    def __init__(self, pattern: str, *, literal: bool, case_sensitive: bool, context: int) -> None:
        self.pattern, self._ignore_case, self._context = composed(pattern), not case_sensitive, context
        self.is_plain = literal or not set(pattern) & SPECIAL
        self._exact = self._compiled(re.escape(self.pattern) if literal else self.pattern)
        repeats_a_group = not literal and re.search(r"\)\s*[*+{]", pattern)
        self.longest_line = ROUNDS_REMEMBERED // (self._exact.groups + 1) if repeats_a_group else sys.maxsize
        self.skipped_a_line = False
        self.deadline = 0.0

    def _compiled(self, pattern: str) -> "regex.Pattern[str]":
        hint = " Set `literal` for plain text."
        return patterns.compiled(pattern, "pattern", ignore_case=self._ignore_case, hint=hint)

    @cached_property
    def _phrase(self) -> "regex.Pattern[str] | None":
        is_phrase = self.is_plain and len(self.pattern) <= PHRASE_LENGTH and self.pattern == self.pattern.strip()
        return self._compiled(phrases.as_printed(self.pattern)) if is_phrase and "\n" not in self.pattern else None

    def _search(self, pattern: "regex.Pattern[str]", text: str, position: int = 0) -> "regex.Match[str] | None":
        while (seconds := self.deadline - time.monotonic()) > 0:
            if len(text) - position <= self.longest_line:
                return pattern.search(text, position, concurrent=True, timeout=seconds)
            if (end := text.rfind("\n", position, position + self.longest_line)) < 0:
                self.skipped_a_line, end = True, text.find("\n", position)
                if end < 0:
                    return None
            elif found := pattern.search(text, position, end, concurrent=True, timeout=seconds):
                return found
            position = end + 1
        raise TimeoutError

    def lines(self, blocks: Iterable[str], *, in_document: bool = False) -> Iterator[Found]:
        """In a document, plain words are also found where they run on into the next line."""
        phrase = self._phrase if in_document else None
        texts = (composed(block.replace("\r\n", "\n")) for block in blocks)
        number, earlier, text = 1, "", next(texts, "")
        while text:
            later, position, counted = next(texts, ""), 0, 0
            while position < len(text) and (found := self._search(phrase or self._exact, text, position)):
                start, column = text.rfind("\n", 0, found.start()) + 1, found.start()
                end = text.find("\n", found.end() - 1 if phrase else found.start())
                end = len(text) if end < 0 else end
                position, line, column = text.find("\n", column) + 1 or len(text), text[start:end], column - start
                # A match may run on into the next line. The line counts only if it matches by itself.
                if not phrase and (start == len(text) or not (found := self._search(self._exact, line))):
                    continue
                number, counted = number + text.count("\n", counted, start), start
                before, after = self._before(earlier, text, start), self._after(text, later, end)
                yield Found(number, _around(line, column if phrase or not found else found.start()), before, after)
            number, earlier, text = number + text.count("\n", counted), text, later

    def _before(self, earlier: str, text: str, start: int) -> list[str]:
        lines: list[str] = []
        for block, end in ((text, start - 1), (earlier, len(earlier) - 1)):
            while len(lines) < self._context and end >= 0:
                begins = block.rfind("\n", 0, end) + 1
                lines.insert(0, shorten(block[begins : min(end, begins + LINE_SHOWN + 1)], LINE_SHOWN))
                end = begins - 1  # noqa: PLW2901
        return lines

    def _after(self, text: str, later: str, end: int) -> list[str]:
        lines: list[str] = []
        for block, start in ((text, end + 1), (later, 0)):
            while len(lines) < self._context and start < len(block):
                ends = block.find("\n", start) + 1 or len(block) + 1
                lines.append(shorten(block[start : min(ends - 1, start + LINE_SHOWN + 1)], LINE_SHOWN))
                start = ends  # noqa: PLW2901
        return lines


def _around(line: str, position: int) -> str:
    start = max(min(position - LINE_SHOWN // 3, len(line) - LINE_SHOWN), 0)
    return ("…" if start else "") + line[start : start + LINE_SHOWN] + ("…" if start + LINE_SHOWN < len(line) else "")
