"""A page of a text file, found without reading the rest of it."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from deskhand.base.errors import Invalid
from deskhand.base.text import Encoding, json_size

CHUNK = 1024 * 1024
# Enough to tell an encoding by, and little enough to stay quick.
SAMPLE = 256 * 1024
# Counting a larger file's lines would make reading its tail slow, so there the next page is counted from the end too.
COUNTED = 256 * CHUNK
_CUT_LETTER = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z")


def encoding_of(data: bytes, named: str | None = None, *, cut: bool) -> Encoding:
    """With `cut`, the file goes on. The sample may then end inside a letter, which must not count as a stray byte."""
    if cut and (found := _CUT_LETTER.search(data, max(len(data) - 3, 0))):
        data = data[: found.start()]
    return Encoding.of(data, named)


@dataclass(frozen=True)
class Excerpt:
    content: str
    encoding: Encoding
    next_offset: int | None = None
    next_byte_offset: int | None = None
    truncated: bool = False


class Lines:
    """A line ends with a line feed, which is part of it. Positions are bytes, from after the byte-order mark."""

    def __init__(self, file: BinaryIO, encoding: str | None = None) -> None:
        self._file = file
        self._head = file.read(SAMPLE)
        self.encoding = encoding_of(self._head, encoding, cut=len(self._head) == SAMPLE)
        # A long file that begins in plain ASCII has not shown its encoding yet.
        self._undecided = (
            not encoding and len(self._head) == SAMPLE and self._head.isascii() and b"\0" not in self._head
        )
        self._start, self._newline = len(self.encoding.mark), self.encoding.newline
        # Files under /proc report no size, and cannot be read twice to the same effect.
        self._end = (len(self._head) if len(self._head) < SAMPLE else file.seek(0, os.SEEK_END)) - self._start

    @property
    def is_binary(self) -> bool:
        return "\0" in self._head[:8192].decode(self.encoding.codec, "replace")

    def page(self, offset: int, length: int | None, byte_offset: int, max_bytes: int) -> Excerpt:
        """From line `offset`, or that many lines from the end if it is negative, and `byte_offset` bytes further on."""
        if offset < 0:
            line_start, offset = self._back(-offset)
        else:
            line_start = self._forward(offset)
        start = min(line_start + byte_offset - byte_offset % len(self._newline), self._end)
        data = self._read(start, max_bytes * len(self._newline))
        encoding = self._encoding_at(start, data)
        asked = data[: self._after_lines(data, length)] if length else data
        content, used = _fitting(asked, encoding.codec, max_bytes, final=start + len(asked) == self._end)
        if start + used == self._end:
            return Excerpt(content, encoding)
        if offset < 0 and line_start <= COUNTED:  # The end may have moved on by the time of the next page.
            offset = self._count(0, line_start)
        if whole_lines := content.rfind("\n") + 1:
            content, lines = content[:whole_lines], content.count("\n")
            return Excerpt(
                content, encoding, offset + self._count(line_start, start) + lines, truncated=lines != length
            )
        return Excerpt(content, encoding, offset, start + used - line_start, truncated=True)

    def ending(self) -> Excerpt:
        """The end of the file, without a limit to fit."""
        data = self._read(start := max(self._end - SAMPLE, 0), SAMPLE)
        encoding = self._encoding_at(start, data)
        return Excerpt(data.decode(encoding.codec, "replace"), encoding)

    def _encoding_at(self, start: int, data: bytes) -> Encoding:
        if not self._undecided or data.isascii():
            return self.encoding
        # From the start of a line, with more around it than one page.
        around = self._read(first := max(start - SAMPLE // 2, 0), start - first + max(len(data), SAMPLE // 2))
        return encoding_of(around[around.find(b"\n", 0, start - first) + 1 :], cut=first + len(around) < self._end)

    def _count(self, start: int, end: int) -> int:
        return sum(self._marks(chunk).count(b"\n") for chunk in self._chunks(start, end))

    def _read(self, position: int, length: int) -> bytes:
        length = min(length, self._end - position)
        if self._start + position + length <= len(self._head):
            return self._head[self._start + position :][:length]
        self._file.seek(self._start + position)
        return self._file.read(length)

    def _chunks(self, start: int, end: int) -> Iterator[bytes]:
        for position in range(start, end, CHUNK):
            yield self._read(position, min(CHUNK, end - position))

    def _marks(self, data: bytes) -> bytes:
        """One byte for each code unit, a line feed where the unit is one. In UTF-16, that byte is also in letters."""
        if (width := len(self._newline)) == 1:
            return data if self._newline == b"\n" else data.translate(bytes.maketrans(self._newline + b"\n", b"\n\0"))
        feed, units = memoryview(self._newline), memoryview(data[: len(data) - len(data) % width])
        wanted = feed.cast("H")[0] if width == 2 else feed.cast("I")[0]
        return bytes(10 if unit == wanted else 0 for unit in (units.cast("H") if width == 2 else units.cast("I")))

    def _after_lines(self, data: bytes, count: int) -> int:
        marks = self._marks(data)
        *_, rest = parts = marks.split(b"\n", count)
        return (len(marks) - len(rest)) * len(self._newline) if len(parts) > count else len(data)

    def _forward(self, count: int) -> int:
        position, left = 0, count
        for chunk in self._chunks(0, self._end if count else 0):
            if (here := self._marks(chunk).count(b"\n")) >= left:
                return position + self._after_lines(chunk, left)
            position, left = position + len(chunk), left - here
        return position

    def _back(self, count: int) -> tuple[int, int]:
        """Where the last `count` lines start, and as a negative offset how many lines that really is."""
        width = len(self._newline)
        end, left = self._end - self._end % width - width, count  # A final line feed starts no line.
        while end > 0:
            start = max(end - CHUNK, 0)
            marks = self._marks(self._read(start, end - start))
            if (here := marks.count(b"\n")) >= left:
                return start + (len(marks.rsplit(b"\n", left)[0]) + 1) * width, -count
            end, left = start, left - here
        return 0, left - count - 1


def _fitting(data: bytes, codec: str, max_bytes: int, *, final: bool) -> tuple[str, int]:
    """As much of the start as fits in a reply, in whole characters, and the bytes that this takes up."""
    size = len(data)
    while True:
        decoder = codecs.getincrementaldecoder(codec)("replace")
        text = decoder.decode(data[:size], final and size == len(data))
        if (needed := json_size(text)) <= max(max_bytes, 2):
            return text, size - len(decoder.getstate()[0])
        size = min(size - 1, size * max_bytes // needed)


def require_text(lines: Lines, shown: str) -> None:
    if lines.is_binary:
        raise Invalid(
            "binary_file",
            f"{shown} is not text, nor an image or document that can be read. See get_file_info. "
            'For UTF-16 with no byte-order mark, pass encoding="utf-16".',
        )
