"""Cells' addresses, such as B4. Rows and columns count from 1."""

import functools
import re
from typing import NamedTuple

ROWS, COLUMNS = 1_048_576, 16_384
_CORNER = re.compile(r"\$?([A-Z]{1,3})?\$?([0-9]{1,7})?")


@functools.cache
def column_number(letters: str) -> int:
    return functools.reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters, 0)


def column_letters(number: int) -> str:
    return column_letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number > 0 else ""


def address(row: int, column: int) -> str:
    return f"{column_letters(column)}{row}"


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, text: str) -> "Area | None":
        """B4, B4:C9, B:C or 4:9."""
        corners = [_CORNER.fullmatch(corner) for corner in text.strip().upper().split(":")]
        first, last = corners[0], corners[-1]
        if not (first and last and len(corners) <= 2 and (all if len(corners) == 1 else any)(first.groups())):
            return None
        if list(map(bool, first.groups())) != list(map(bool, last.groups())):
            return None
        top, bottom = sorted((int(first[2] or 1), int(last[2] or ROWS)))
        left, right = sorted((column_number(first[1] or "A"), column_number(last[1] or "XFD")))
        return cls(top, left, bottom, right) if top > 0 and bottom <= ROWS and right <= COLUMNS else None

    def holds(self, row: int, column: int) -> bool:
        return self.top <= row <= self.bottom and self.left <= column <= self.right

    @property
    def size(self) -> int:
        return (self.bottom - self.top + 1) * (self.right - self.left + 1)

    def cells(self) -> list[tuple[int, int]]:
        return [(row, at) for row in range(self.top, self.bottom + 1) for at in range(self.left, self.right + 1)]

    def __str__(self) -> str:
        return ":".join(dict.fromkeys((address(self.top, self.left), address(self.bottom, self.right))))
