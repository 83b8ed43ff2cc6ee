"""One sheet of a workbook as CSV."""

import csv
import datetime
import io
import itertools
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

# An error, or a formula with no result. Some writers give each tag a prefix.
UNVALUED = rb' t="e"|[/:]f>\s*(</|<(\w+:)?v\s*(/>|></))'


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    if isinstance(value, float) and 1e15 <= abs(value) < 1e21:  # An account or parcel number.
        return f"{Decimal(repr(value)):.0f}"
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that a spreadsheet keeps.
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def unvalued_cells(data: bytes, name: str) -> dict[tuple[int, int], str]:
    """Errors, and formulas that were saved without a result. The quick reader gives both as empty cells."""
    if not data.startswith(b"PK"):
        return {}
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheets = (archive.read(part) for part in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part))
    # A program that cannot calculate saves 0 for each result, and asks Excel to work them out on opening.
    uncalculated = "xl/workbook.xml" in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    if not any(re.search(UNVALUED, sheet) or (uncalculated and b"</f><v>0</v>" in sheet) for sheet in sheets):
        return {}
    from openpyxl import load_workbook

    def cells(*, results: bool) -> Iterator[Any]:
        sheet = load_workbook(io.BytesIO(data), read_only=True, data_only=results)[name]
        sheet.reset_dimensions()  # Many writers state too small a size.
        return itertools.chain.from_iterable(sheet.iter_rows())

    missing = (None, 0) if uncalculated else (None,)
    return {
        (formula.row, formula.column): result.value or getattr(formula.value, "text", formula.value)
        for result, formula in zip(cells(results=True), cells(results=False), strict=True)
        if result.data_type == "e" or ((formula.data_type, result.data_type) == ("f", "n") and result.value in missing)
    }


def read_sheet(data: bytes, wanted: str | None) -> dict[str, Any]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = book.sheet_names
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    by_name = {name.strip().casefold(): name for name in names}
    charts = {sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.ChartSheet}
    visible = (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
    first = next((name for name in visible if name not in charts), names[0])
    if (name := (by_number | by_name).get(wanted.strip().casefold()) if wanted else first) is None:
        return {"error": f"it has no sheet {wanted!r}; its sheets are {', '.join(map(repr, names))}"}
    facts = {"sheet": name, "sheets": names}
    if name in charts:
        return {"text": "[a chart, with no cells]\n", "facts": facts}
    rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    for (row, column), shown in unvalued_cells(data, name).items():
        rows += [[] for _ in range(row - len(rows))]
        rows[row - 1] += [""] * (column - len(rows[row - 1]))
        rows[row - 1][column - 1] = shown
    # One stray cell at the foot of a sheet makes a million empty rows.
    written = (row if row.count("") == len(row) else map(cell, row) for row in rows)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(written)
    return {"text": text.getvalue(), "facts": facts}


if __name__ == "__main__":
    _, sheet = json.loads(sys.argv[1])
    json.dump(read_sheet(sys.stdin.buffer.read(), sheet), sys.stdout)
