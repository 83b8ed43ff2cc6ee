"""A workbook in Excel's format from before 2007."""

import functools
import io
from collections.abc import Iterator
from typing import Any

import xlrd

from deskhand.packs.files.converters import marks
from deskhand.packs.files.converters.model import Unreadable
from deskhand.packs.files.converters.sheets import numbers
from deskhand.packs.files.converters.sheets.addresses import address
from deskhand.packs.files.converters.sheets.grid import Remarks, Row, Sheet


def _marked(runs: list[tuple[Any, str]]) -> str:
    return marks.joined(
        (marks.Look(bool(font.struck_out), {1: 1, 2: -1}.get(font.escapement, 0)), marks.in_font(text, font.name))
        for font, text in runs
    )


def _text(book: Any, cell: Any, runs: list[tuple[int, int]]) -> str:
    style = book.xf_list[cell.xf_index] if cell.xf_index < len(book.xf_list) else None
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        named = style and book.format_map.get(style.format_key)
        code = (named and named.format_str) or numbers.BUILT_IN.get(style.format_key if style else 0, "")
        text = numbers.shown(cell.value, code, bool(book.datemode))
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        text = xlrd.error_text_from_code.get(cell.value, "#ERROR")
    else:
        text = str(bool(cell.value)).upper() if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
    starts = [(0, style.font_index if style else 0), *runs]
    if not text or any(font >= len(book.font_list) for _, font in starts):
        return text
    ends = [start for start, _ in runs] + [len(text)]
    return _marked([(book.font_list[font], text[start:end]) for (start, font), end in zip(starts, ends, strict=True)])


def _rows(book: Any, sheet: Any, remarks: Remarks) -> Iterator[Row]:
    for row in range(sheet.nrows):
        runs = sheet.rich_text_runlist_map
        texts = (_text(book, cell, runs.get((row, at), [])) for at, cell in enumerate(sheet.row(row)))
        yield row + 1, {column: text for column, text in enumerate(texts, 1) if text}
    remarks.hidden_rows += [row + 1 for row, about in sheet.rowinfo_map.items() if about.hidden]
    remarks.hidden_columns += [column + 1 for column, about in sheet.colinfo_map.items() if about.hidden]
    for (row, column), note in sorted(sheet.cell_note_map.items()):
        remarks.lines.append(f"[comment on {address(row + 1, column + 1)}: {' '.join(note.text.split())}]")


def _leniently(data: bytes) -> list[Sheet]:
    """Other programs write records that Excel puts up with and xlrd does not. Calamine gives the bare values."""
    from python_calamine import CalamineWorkbook

    from deskhand.packs.files.converters.sheets.xlsb import value_text

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))

    def rows(name: str, remarks: Remarks) -> Iterator[Row]:
        for number, values in enumerate(book.get_sheet_by_name(name).to_python(skip_empty_area=False), 1):
            yield number, {column: value_text(held, "") for column, held in enumerate(values, 1) if held != ""}
        remarks.lines.append("[the file is irregular, so currencies, leading zeros and error cells are left out]")

    return [Sheet(name, functools.partial(rows, name)) for name in book.sheet_names]


def sheets_of(data: bytes) -> list[Sheet]:
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception as error:
        if "encrypted" in str(error):
            raise Unreadable("it has a password") from None
        return _leniently(data)
    return [Sheet(one.name, functools.partial(_rows, book, one), bool(one.visibility)) for one in book.sheets()]
