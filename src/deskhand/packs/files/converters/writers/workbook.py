"""A workbook from CSV. Only what is plainly a number or an ISO date becomes one, and nothing becomes a formula."""

import contextlib
import csv
import datetime
import io
import re
from typing import IO, Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font, PatternFill

from deskhand.base.errors import Invalid
from deskhand.packs.files.converters.sheets.addresses import COLUMNS, ROWS, address, column_letters
from deskhand.packs.files.converters.writers import delimiters, limits, result

# No leading zero or plus sign, as a postcode or a telephone number has.
_NUMBER = re.compile(
    r"(?P<sign>-?)(?P<currency>[$€£¥]?)(?P<digits>(0|[1-9][0-9]*)(\.(?P<places>[0-9]+))?)(?P<percent>%?)"
)
_DATE = re.compile(r"(19[1-9]|2\d\d)\d-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(:\d\d)?)?")
_GROUPED = re.compile(r"-?[$€£¥]?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})")
_DECIMAL_COMMA = re.compile(r"-?[$€£¥]?(\d+,(\d\d?|\d{4,})|0,\d+|[1-9]\d{0,2}(\.\d{3})+,\d+)%?")
# A number or a date whose meaning depends on the country.
_UNCLEAR = re.compile(r"-?[$€£¥]?\d[\d.,]*,\d+%?|\d\d?([./])\d\d?\1\d{4}")
NARROWEST, WIDEST, ROWS_MEASURED = 8, 60, 1000


def _typed(text: str, has_decimal_commas: bool = False) -> tuple[Any, str]:
    """The value, and the format that shows it as it was written."""
    figure, grouped = text.strip(), ""
    if _GROUPED.fullmatch(figure):
        figure, grouped = figure.replace(",", ""), "#,##"
    elif has_decimal_commas and _DECIMAL_COMMA.fullmatch(figure):
        figure = figure.replace(".", "").replace(",", ".")
    elif has_decimal_commas and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", figure):
        figure = figure.replace(".", "")
    if (found := _NUMBER.fullmatch(figure)) and len(found["digits"].replace(".", "")) <= 15:
        places = "." + "0" * len(found["places"]) if found["places"] else ""
        code = f'"{found["currency"]}"' * bool(found["currency"]) + grouped + "0" + places + found["percent"]
        return float(found["sign"] + found["digits"] + "e-2" * bool(found["percent"])), code
    if found := _DATE.fullmatch(figure):
        with contextlib.suppress(ValueError):
            return datetime.datetime.fromisoformat(figure), "yyyy-mm-dd" + " hh:mm:ss" * bool(found["time"])
    return text, "General"


def _rows(text: str) -> tuple[list[list[str]], str, str]:
    """And their delimiter, and any doubt about it."""
    csv.field_size_limit(len(text) + 1)
    if stated := re.match(r"sep=(.)\r?\n", text):
        delimiter, doubt, text = stated[1], "", text[stated.end() :]
    else:
        delimiter, doubt = delimiters.chosen(text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    try:
        return list(reader), delimiter, doubt
    except csv.Error as error:
        message = f"The CSV has a misplaced quote by line {reader.line_num}: {error}. Double each quote inside a field."
        raise Invalid("invalid_arguments", message) from None


def write(file: IO[bytes], text: str, paper: str) -> dict[str, Any]:
    rows, delimiter, doubt = _rows(text.removeprefix("\ufeff"))
    has_decimal_commas = delimiter == ";" and any(
        _DECIMAL_COMMA.fullmatch(held.strip()) for row in rows for held in row
    )
    unclear: list[str] = []
    if len(rows) > ROWS or max(map(len, rows), default=0) > COLUMNS:
        raise Invalid("invalid_arguments", f"A sheet holds at most {ROWS:,} rows of {COLUMNS:,} cells.")
    widths: dict[int, int] = {}
    for number, row in enumerate(rows, 1):
        for column, held in enumerate(row, 1):
            limits.require_cell_text(held, address(number, column) if len(held) > limits.CELL_LENGTH else "")
            if number <= ROWS_MEASURED:
                widths[column] = max(widths.get(column, NARROWEST), min(len(held) + 3, WIDEST))
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet("Sheet1")
    book.properties.creator, sheet.page_setup.paperSize = None, {"a4": 9, "letter": 1}[paper]
    for column, width in widths.items():
        sheet.column_dimensions[column_letters(column)].width = width
    has_heading = len(rows) > 1 and all(isinstance(_typed(held)[0], str) for held in rows[0])
    sheet.freeze_panes = "A2" if has_heading else None

    def cell_of(held: str, is_heading: bool) -> Any:
        typed, code = _typed(held, has_decimal_commas)
        cell = WriteOnlyCell(sheet, typed if held else None)
        if isinstance(typed, str) and held:
            cell.data_type = "s"
            unclear.extend([held] * bool(_UNCLEAR.fullmatch(held.strip())))
            if held[0] in "=+-@":  # So that it stays text when the person edits it, too.
                cell.quotePrefix = True
        elif code != "0" or len(held) > 11:  # General would show a longer number as 1.2E+11.
            cell.number_format = code
        if is_heading:
            cell.font, cell.fill = Font(name="Calibri", size=11, bold=True), PatternFill("solid", fgColor="E8EDF5")
        return cell

    for number, row in enumerate(rows):
        sheet.append([cell_of(held, has_heading and not number) for held in row])
    book.save(saved := io.BytesIO())
    note = unclear and (
        f"Kept as text, since countries read it differently: {unclear[0]!r} and {len(unclear) - 1:,} more. "
        "Write numbers as 1234.5, and dates as 2026-03-01."
    )
    return result(saved.getvalue(), doubt, note or "")
