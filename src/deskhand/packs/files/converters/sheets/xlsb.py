"""Excel's binary workbook. Calamine gives its values, and neither their formats nor errors, which are looked up here.

The records are those of Microsoft's specification, MS-XLSB.
"""

import datetime
import functools
import struct
from collections.abc import Iterator
from typing import IO, Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from deskhand.packs.files.converters.package import Package
from deskhand.packs.files.converters.sheets import numbers
from deskhand.packs.files.converters.sheets.grid import Remarks, Row, Sheet

ROW, FORMAT, STYLE, SHEET, CELL_STYLES = 0, 44, 47, 156, 617
NUMBERS, ERRORS = (2, 5, 9), (3, 11)
ERROR_NAMES = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0

    def number() -> int:
        nonlocal position
        found = shift = 0
        while True:
            found, shift, position = found | (data[position] & 127) << shift, shift + 7, position + 1
            if data[position - 1] < 128:
                return found

    while position < len(data):
        kind, size = number(), number()
        yield kind, data[position : (position := position + size)]


def _string(record: bytes, start: int) -> tuple[str, int]:
    end = start + 4 + 2 * max(struct.unpack_from("<i", record, start)[0], 0)
    return record[start + 4 : end].decode("utf-16-le", "replace"), end


def _formats(package: Package) -> list[str]:
    codes, formats, in_cell_styles = dict(numbers.BUILT_IN), [], False
    for part in package.related(package.main, "styles"):
        for kind, record in _records(package.read(part)):
            in_cell_styles = in_cell_styles or kind == CELL_STYLES
            if kind == FORMAT:
                codes[int.from_bytes(record[:2], "little")] = _string(record, 2)[0]
            elif kind == STYLE and in_cell_styles:
                formats.append(codes.get(int.from_bytes(record[2:4], "little"), ""))
    return formats


def value_text(held: Any, code: str) -> str:
    if isinstance(held, bool):
        return str(held).upper()
    if isinstance(held, datetime.timedelta):
        return numbers.duration(held.total_seconds())
    if isinstance(held, datetime.date | datetime.time):
        return held.isoformat()
    return held if isinstance(held, str) else numbers.shown(float(held), code)


def _rows(package: Package, book: Any, name: str, remarks: Remarks) -> Iterator[Row]:
    formats, codes, row = dict(enumerate(_formats(package))), {}, 0
    rows: dict[int, dict[int, str]] = {}
    entries = ((*_string(record, 8), record) for kind, record in _records(package.read(package.main)) if kind == SHEET)
    relation = next(relation for relation, end, record in entries if _string(record, end)[0] == name)
    for kind, record in _records(package.read(package.relations(package.main)[relation].target)):
        first = int.from_bytes(record[:4], "little") + 1
        if kind == ROW:
            row = first
        elif kind in ERRORS:
            rows.setdefault(row, {})[first] = ERROR_NAMES.get(record[8], "#ERROR")
        elif kind in NUMBERS and (code := formats.get(int.from_bytes(record[4:7], "little"))):
            codes[row, first] = code
    sheet = book.get_sheet_by_name(name)
    top, left = sheet.start or (0, 0)
    for row, values in enumerate(sheet.to_python(), top + 1):
        cells = {
            at: value_text(held, codes.get((row, at), "")) for at, held in enumerate(values, left + 1) if held != ""
        }
        rows[row] = cells | rows.get(row, {})
    yield from sorted(rows.items())
    if package.related(package.relations(package.main)[relation].target, "comments", "drawing"):
        remarks.lines.append("[comments, charts and pictures are not read from .xlsb]")


def sheets_of(package: Package, file: IO[bytes]) -> list[Sheet]:
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    return [
        Sheet(
            sheet.name,
            functools.partial(_rows, package, book, sheet.name),
            sheet.visible != SheetVisibleEnum.Visible,
            sheet.typ == SheetTypeEnum.ChartSheet,
        )
        for sheet in book.sheets_metadata
    ]
