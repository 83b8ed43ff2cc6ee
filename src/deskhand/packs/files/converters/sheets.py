"""One sheet of a workbook as CSV."""

import csv
import datetime
import io
import itertools
import json
import re
import sys
import zipfile
from typing import Any


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that a spreadsheet keeps.
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def unvalued_cells(data: bytes, name: str) -> dict[tuple[int, int], str]:
    """Errors, and formulas that were saved without a result. The quick reader gives both as empty cells."""
    if not data.startswith(b"PK"):
        return {}
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheets = (archive.read(part) for part in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part))
    if not any(re.search(rb' t="e"|</f>(<v ?/>|<v></v>|</c>)', sheet) for sheet in sheets):
        return {}
    from openpyxl import load_workbook

    results, formulas = (
        itertools.chain.from_iterable(load_workbook(io.BytesIO(data), True, data_only=values)[name].iter_rows())
        for values in (True, False)
    )
    return {
        (formula.row, formula.column): result.value or getattr(formula.value, "text", formula.value)
        for result, formula in zip(results, formulas, strict=True)
        if result.data_type == "e" or (formula.data_type, result.data_type, result.value) == ("f", "n", None)
    }


def read_sheet(data: bytes, wanted: str | None) -> dict[str, Any]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = book.sheet_names
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    by_name = {name.strip().casefold(): name for name in names}
    first = next((sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible), names[0])
    if (name := (by_number | by_name).get(wanted.strip().casefold()) if wanted else first) is None:
        return {"error": f"it has no sheet {wanted!r}; its sheets are {', '.join(map(repr, names))}"}
    rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    for (row, column), shown in unvalued_cells(data, name).items():
        rows += [[] for _ in range(row - len(rows))]
        rows[row - 1] += [""] * (column - len(rows[row - 1]))
        rows[row - 1][column - 1] = shown
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(cell, row) for row in rows)
    return {"text": text.getvalue(), "facts": {"sheet": name, "sheets": names}}


if __name__ == "__main__":
    _, _, sheet = json.loads(sys.argv[1])
    json.dump(read_sheet(sys.stdin.buffer.read(), sheet), sys.stdout)
