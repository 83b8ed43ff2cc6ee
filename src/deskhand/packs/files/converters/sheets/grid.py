"""A workbook's sheets as CSV."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from deskhand.packs.files.converters.model import Ask, Document, Piece, Unreadable
from deskhand.packs.files.converters.sheets.addresses import column_letters

# One stray cell at the foot or the edge of a sheet must not make a million empty ones.
EMPTY_ROWS_SHOWN, PADDED_COLUMNS = 1000, 200
RANGES_SHOWN = 50
Row = tuple[int, dict[int, str]]
"""Its number, and its cells that are not empty, by column."""


@dataclass
class Remarks:
    """What a sheet has besides its cells. It follows them."""

    lines: list[str] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)

    def __iter__(self) -> Iterator[str]:
        for what, numbers, name in (("rows", self.hidden_rows, str), ("columns", self.hidden_columns, column_letters)):
            groups = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
            runs = [[number for _, number in group] for _, group in groups]
            spans = ["-".join(dict.fromkeys(map(name, (run[0], run[-1])))) for run in runs[:RANGES_SHOWN]]
            if spans:
                yield f"[hidden {what}: {', '.join(spans)}{', and more' * (len(runs) > RANGES_SHOWN)}]"
        yield from self.lines


@dataclass
class Sheet:
    name: str
    rows: Callable[[Remarks], Iterable[Row]]
    hidden: bool = False
    is_chart: bool = False


def named(names: list[str], wanted: str) -> int:
    """A sheet's place, given its name in any case, or its number."""
    places = {str(at + 1): at for at in range(len(names))}
    places |= {name.strip().casefold(): at for at, name in enumerate(names)}
    if (place := places.get(wanted.strip().casefold())) is None:
        raise Unreadable(f"it has no sheet {wanted!r}; its sheets are {', '.join(map(repr, names))}")
    return place


def chosen(sheets: list[Sheet], wanted: str | None) -> int:
    if not sheets:
        raise Unreadable("it has no sheets")
    if wanted:
        return named([sheet.name for sheet in sheets], wanted)
    return next((at for at, sheet in enumerate(sheets) if not (sheet.hidden or sheet.is_chart)), 0)


def _lines(sheet: Sheet, plain: bool) -> Iterator[str]:
    if sheet.is_chart:
        yield "[a chart, with no cells]\n"
        return
    remarks, reached, width = Remarks(["[this sheet is hidden]"] * sheet.hidden), 0, 0
    writer = csv.writer(line := io.StringIO(), lineterminator="\n")
    for number, cells in sheet.rows(remarks):
        if not cells:
            continue
        width = max(width, min(last := max(cells), PADDED_COLUMNS))
        if (gap := number - reached - 1) > EMPTY_ROWS_SHOWN:
            yield f"[rows {reached + 1} to {number - 1} are empty]\n"
        elif gap > 0:
            yield ("," * (width - 1) + "\n") * gap
        row, reached = [""] * max(width, last), number
        for column, text in cells.items():
            row[column - 1] = text
        line.truncate(line.seek(0))
        writer.writerow(row)
        if plain and '""' in line.getvalue():  # A search must find a quote as it was typed, not doubled.
            yield ",".join(f'"{text}"' if "," in text or "\n" in text else text for text in row) + "\n"
        else:
            yield line.getvalue()
    yield from (remark + "\n" for remark in remarks)


def document(sheets: list[Sheet], ask: Ask) -> Document:
    first = sheets[chosen(sheets, ask.sheet)]
    pieces = (
        Piece(line, {"sheet": one.name})
        for one in (sheets if ask.whole else [first])
        for line in _lines(one, ask.plain)
    )
    return Document(pieces, {"sheet": first.name, "sheets": [sheet.name for sheet in sheets]})
