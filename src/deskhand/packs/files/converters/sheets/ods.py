"""An OpenDocument workbook. Each cell holds both its value and the text that it shows."""

import copy
import functools
import re
from collections.abc import Iterator
from typing import Any

from deskhand.packs.files.converters.opendocument import Text, count, require_open
from deskhand.packs.files.converters.package import Package, attribute, children, name_of
from deskhand.packs.files.converters.sheets import numbers
from deskhand.packs.files.converters.sheets.addresses import COLUMNS, ROWS, address
from deskhand.packs.files.converters.sheets.grid import Remarks, Row, Sheet

_AROUND = re.compile(r"(\D*)(\d(?:.*\d)?)(\D*)", re.S)
_TIME = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def _number(number: float, shown: str, is_percent: bool) -> str:
    """With the currency, unit or leading zeros that it is shown with."""
    digits = numbers.plain(abs(number) * (100 if is_percent else 1))
    if not (parts := _AROUND.fullmatch(shown)):
        return shown if re.search(r"\w", shown) else numbers.plain(number)
    if re.fullmatch(r"[\d()\- ]+", shown) and number >= 0 and re.sub(r"\D", "", shown).lstrip("0") == digits:
        return shown
    is_padded = re.fullmatch(r"0\d+|\d+(-\d+)+", parts[2]) and parts[2].replace("-", "").lstrip("0") == digits
    if is_padded and number >= 0:
        return shown
    signs = "[-\u2212()]" if number < 0 else r"^\s*[-\u2212](?=\W*$)"
    before, after = (re.sub(signs, "", part).replace("\xa0", " ") for part in (parts[1], parts[3]))
    if len(re.sub(r"\D", "", parts[2])) < len(digits.partition(".")[0]):  # In thousands, with a K or an M.
        after = "".join(sign for sign in after if sign in "$€£¥₹₩₽")
    return "-" * (number < 0) + before.lstrip().rstrip(".,") + digits + after.rstrip()


def _cell(cell: Any, text: Text, style: str | None) -> str:
    given: dict[str, str] = {}
    for key, held in cell.items():  # LibreOffice gives a second type, which can say that it is an error.
        name = key.rpartition("}")[2]
        given[name] = held if name not in given or held == "error" else given[name]
    style, kind = given.get("style-name", style), given.get("value-type")
    if kind in (None, "string", "error"):
        shown = "\n".join(text.line(line, style) for line in children(cell, "p")) or given.get("string-value", "")
        return shown or ("" if kind else given.get("formula", "").partition(":")[2])
    shown = "".join(piece for line in children(cell, "p") for piece in line.itertext())
    if re.fullmatch(r"#[A-Z/0]+[!?]?|Err:\d+", shown):
        return shown
    if kind == "boolean":
        shown = given.get("boolean-value", shown).upper()
    elif kind == "date":
        shown = given.get("date-value", shown).removesuffix("T00:00:00")
    elif kind == "time" and (time := _TIME.fullmatch(given.get("time-value", ""))):
        seconds = sum(
            float(part or 0) * unit for part, unit in zip(time.groups()[1:], (86400, 3600, 60, 1), strict=True)
        )
        shown = numbers.duration(-seconds if time[1] else seconds)
        shown = "0" + shown if shown[1] == ":" else shown
    elif "value" in given:
        shown = _number(float(given["value"]), shown, kind == "percentage")
    return text.marked(shown, style)


def _parts(package: Package) -> Iterator[tuple[int, Any]]:
    """Each sheet's columns and rows, and then the sheet itself, with that sheet's place."""
    place = 0
    for element in package.stream("content.xml", "table", "table-column", "table-row"):
        is_table = name_of(element) == "table"
        if sum(1 for _ in element.iterancestors("{*}table")) == (not is_table):
            yield place, element
            place += is_table


def _rows(parts: Iterator[tuple[int, Any]], text: Text, wanted: int, remarks: Remarks) -> Iterator[Row]:
    """All sheets are in one part. They are asked for in order, so each goes on where the last stopped."""
    number, styles = 1, list[str | None]()
    for element in (element for place, element in parts if place == wanted):
        is_hidden = attribute(element, "visibility") in ("collapse", "filter")
        if name_of(element) == "table":
            return
        if name_of(element) == "table-column":
            times = min(count(element, "number-columns-repeated"), COLUMNS - len(styles))
            remarks.hidden_columns += range(len(styles) + 1, len(styles) + 1 + times * is_hidden)
            styles += [attribute(element, "default-cell-style-name")] * times
        else:
            cells, column = dict[int, str](), 1
            for cell in element:
                times = min(count(cell, "number-columns-repeated"), COLUMNS + 1 - column)
                if shown := _cell(cell, text, styles[column - 1] if column <= len(styles) else None):
                    cells |= dict.fromkeys(range(column, column + times), shown)
                for note in children(cell, "annotation"):
                    remarks.lines.append(f"[comment on {address(number, column)}: {' '.join(text.blocks(note))}]")
                remarks.lines += ["[a chart or picture, not read]"] * len(children(cell, "frame"))
                column += times
            end = number + count(element, "number-rows-repeated")
            for row in range(number, min(end, ROWS + 1)) if cells else ():
                remarks.hidden_rows += [row] * is_hidden
                yield row, cells
            number = end


def sheets_of(package: Package) -> list[Sheet]:
    require_open(package)
    parts = _parts(package)
    text, sheets = Text(package, *[package.xml(name) for name in ("styles.xml",) if name in package]), list[Sheet]()
    for element in package.stream("content.xml", "automatic-styles", "table", "table-row"):
        if name_of(element) == "automatic-styles":
            text.learn(copy.deepcopy(element))
        elif name_of(element) == "table" and name_of(element.getparent()) == "spreadsheet":
            is_hidden = text.properties(attribute(element, "style-name")).get("display") == "false"
            rows = functools.partial(_rows, parts, text, len(sheets))
            sheets.append(Sheet(attribute(element, "name") or "", rows, is_hidden))
    return sheets
