"""An Excel workbook, read a row at a time and only where it has cells."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from deskhand.packs.files.converters import drawings, marks
from deskhand.packs.files.converters.package import (
    Package,
    attribute,
    child,
    children,
    is_on,
    is_true,
    name_of,
    target_id,
    value,
)
from deskhand.packs.files.converters.sheets import numbers
from deskhand.packs.files.converters.sheets.addresses import address, column_number
from deskhand.packs.files.converters.sheets.grid import Remarks, Row, Sheet

_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_A_RESULT = re.compile(rb"[/:]f>\s*<(?:\w+:)?v>(?!0?<)")
_NOT_TEXT = re.compile(r"=.*|TRUE|FALSE|\d{4}-\d\d-\d\d(T[\d:]+)?", re.S)
SHIFTS = {"superscript": 1, "subscript": -1}


def _look(font: Any) -> marks.Look:
    return marks.Look(is_on(child(font, "strike")), SHIFTS.get(value(font, "vertAlign"), 0))


def string_in(holder: Any) -> str:
    if holder is None or not len(holder):
        return ""
    if len(holder) == 1 and holder[0].tag.endswith("}t"):
        text: str = holder[0].text or ""
    else:
        runs = ((child(run, "rPr"), run.findtext("{*}t", "")) for run in children(holder, "r"))
        text = holder.findtext("{*}t", "")
        text += marks.joined((_look(font), marks.in_font(part, value(font, "rFont"))) for font, part in runs)
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def cells_of(row: Any) -> Iterator[tuple[int, Any]]:
    """With their columns. One with no address follows the last."""
    column = 0
    for cell in row.iterchildren(row.tag[:-3] + "c"):
        column = column_number(place.rstrip("0123456789")) if (place := cell.get("r")) else column + 1
        yield column, cell


class SharedFormulas:
    """A formula that was filled down is written out only in its first cell."""

    def __init__(self) -> None:
        self._firsts: dict[str, tuple[str, str]] = {}
        self._translators: dict[str, Any] = {}

    def learn(self, formula: Any, row: int, column: int) -> None:
        if formula.text and formula.get("t") == "shared":
            self._firsts[formula.get("si")] = "=" + formula.text, address(row, column)

    def text(self, formula: Any, row: int, column: int) -> str:
        if formula.text or (key := formula.get("si")) not in self._firsts:
            return f"={formula.text or ''}"
        if key not in self._translators:
            from openpyxl.formula.translate import Translator

            self._translators[key] = Translator(*self._firsts[key])
        return str(self._translators[key].translate_formula(address(row, column)))


class Workbook:
    def __init__(self, package: Package, *, stored: bool = False) -> None:
        self._shows_stored = stored
        self.package, self.part = package, package.main
        self.root, relations = package.xml(self.part), package.relations(self.part)
        self.from_1904 = is_true(attribute(child(self.root, "workbookPr"), "date1904"))
        listed = [(sheet, relations.get(target_id(sheet))) for sheet in children(self.root, "sheets/sheet")]
        self.parts = {sheet.get("name"): relation.target for sheet, relation in listed if relation}
        self.sheets = [
            Sheet(
                sheet.get("name"),
                functools.partial(self._rows, relation.target),
                sheet.get("state", "visible") != "visible",
                relation.kind == "chartsheet",
            )
            for sheet, relation in listed
            if relation
        ]

    @functools.cached_property
    def strings(self) -> list[str]:
        parts = self.package.related(self.part, "sharedStrings")
        return [string_in(item) for part in parts[:1] for item in self.package.stream(part, "si")]

    @functools.cached_property
    def styles(self) -> dict[str, tuple[str, marks.Look | None, str | None]]:
        """By number: the format of numbers, how the font marks its text, and a symbol font's name."""
        root = self.package.related_xml(self.part, "styles")
        own = {int(one.get("numFmtId")): one.get("formatCode", "") for one in children(root, "numFmts/numFmt")}
        codes, fonts, styles = numbers.BUILT_IN | own, dict(enumerate(children(root, "fonts/font"))), {}
        for number, style in enumerate(children(root, "cellXfs/xf")):
            look, name = _look(font := fonts.get(int(style.get("fontId", 0)))), value(font, "name") or ""
            symbols = name if name.lower() in marks.SYMBOL_FONTS else None
            styles[str(number)] = codes.get(int(style.get("numFmtId", 0)), ""), look if any(look) else None, symbols
        return styles

    def has_false_zeros(self, part: str) -> bool:
        """A program that cannot calculate saves 0 for each result, and asks Excel to work them out on opening."""
        if not is_true(attribute(child(self.root, "calcPr"), "fullCalcOnLoad")):
            return False
        with self.package.open(part) as sheet:
            return not any(map(_A_RESULT.search, iter(lambda: sheet.read(1 << 22), b"")))

    def text(self, cell: Any, held: str | None) -> str:
        kind = cell.get("t", "n")
        code, look, symbols = self.styles.get(cell.get("s", "0"), ("", None, None))
        if kind == "inlineStr":
            text = string_in(child(cell, "is")) or held or ""
        elif not held or (kind != "str" and held.isspace()):
            return ""
        elif kind == "n":
            try:
                text = numbers.shown(float(held), code, self.from_1904)
            except ValueError:
                text = held
        elif kind == "s":
            text = self.strings[int(held)]
        else:
            text = str(is_true(held)).upper() if kind == "b" else held
        is_text = self._shows_stored and kind in ("s", "inlineStr")
        if is_text and (_NOT_TEXT.fullmatch(text) or numbers.meant(text, code.strip("@")) is not None):
            text = "'" + text
        text = marks.in_font(text, symbols) if symbols else text
        return look.on(text) if look else text

    def _rows(self, part: str, remarks: Remarks) -> Iterator[Row]:
        shared, number, links = SharedFormulas(), 0, self.package.relations(part)
        false_zeros = functools.cache(lambda: self.has_false_zeros(part))
        for row in self.package.stream(part, "row", "col", "hyperlink"):
            if (name := name_of(row)) == "col" and is_true(row.get("hidden")):
                remarks.hidden_columns += range(int(row.get("min")), min(int(row.get("max")), 16_384) + 1)
            elif name == "hyperlink" and (link := links.get(target_id(row))):
                remarks.lines.append(marks.labelled(f"link in {row.get('ref')}", link.target))
            if name != "row" or name_of(row.getparent()) != "sheetData":
                continue
            number, cells = int(row.get("r") or number + 1), {}
            for column, cell in cells_of(row):
                held = formula = None
                for inner in cell:
                    if (tag := inner.tag[-2:]) == "}v":
                        held = inner.text or ""
                    elif tag == "}f":
                        shared.learn(formula := inner, number, column)
                is_missing = held is None or (not held and cell.get("t") != "str")
                if formula is not None and (is_missing or (held == "0" and false_zeros())):
                    cells[column] = shared.text(formula, number, column)
                elif formula is not None and self._shows_stored:
                    cells[column] = f"{shared.text(formula, number, column)} → {self.text(cell, held)}"
                elif text := self.text(cell, held):
                    cells[column] = text
            if cells and is_true(row.get("hidden")):
                remarks.hidden_rows.append(number)
            yield number, cells
        remarks.lines += self._besides(part)

    def _besides(self, part: str) -> Iterator[str]:
        package = self.package
        for comment in children(package.related_xml(part, "comments"), "commentList/comment"):
            said = " ".join(string_in(child(comment, "text")).split())
            yield f"[comment on {comment.get('ref')}: {said}]"
        for pivot in map(package.xml, package.related(part, "pivotTable")):
            yield f"[pivot table in {attribute(child(pivot, 'location'), 'ref')}: as of its last refresh]"
        for drawing in map(package.xml, package.related(part, "drawing")):
            yield from filter(
                None, (marks.labelled("text box", drawings.words_in(box)) for box in drawing.iter("{*}sp"))
            )
            for what, tag in (("charts", "graphicFrame"), ("pictures", "pic")):
                if count := sum(1 for _ in drawing.iter("{*}" + tag)):
                    yield f"[{what}, not read: {count}]"
