"""What a reader is asked, and what it gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

SCANS = "scanned pages"
"""In `unread`, for pages that were not read by OCR."""


class Unreadable(Exception):
    """Its message completes the sentence "The file cannot be read:"."""


@dataclass(frozen=True)
class Ask:
    page: int | None = None
    sheet: str | None = None
    whole: bool = False
    """Every sheet, and no pictures."""
    plain: bool = False
    """For a search: nothing between the words of a phrase, such as the marks for bold."""
    stored: bool = False
    """For a diff: a workbook's formulas beside their results, and a ' before text that looks like something else."""
    scans: int = 0
    """How many scanned pages to read by OCR."""
    skip: int = 0
    enough: int | None = None
    """Stop at this many characters, counted from after `skip` lines."""


class Piece(NamedTuple):
    text: str
    place: dict[str, int | str] | None = None
    """Its page, slide or sheet."""


@dataclass
class Document:
    pieces: Iterable[Piece] = ()
    """A reader of long files makes them as they are asked for, and may fill in the other fields meanwhile."""
    facts: dict[str, Any] = field(default_factory=dict)
    picture: dict[str, Any] | None = None
    unread: list[str] = field(default_factory=list)
    """What a search of the text does not cover."""

    @classmethod
    def of(cls, text: str) -> "Document":
        return cls([Piece(text.rstrip("\n") + "\n")])


def wanted_pages(ask: Ask, count: int, noun: str = "page") -> range:
    if ask.page and ask.page > count:
        raise Unreadable(f"it has no {noun} {ask.page}, only {count}")
    return range(ask.page, ask.page + 1) if ask.page else range(1, count + 1)
