"""Setting cells in a workbook, in the sheet's own XML. A library that saves it whole drops what it does not know."""

import copy
import datetime
import itertools
import re
from collections.abc import Iterator
from typing import IO, Any

from deskhand.base.errors import Invalid
from deskhand.base.text import counted
from deskhand.packs.files.converters.package import Package, attribute, child, children, is_true, name_of, sibling_of
from deskhand.packs.files.converters.sheets import grid, numbers
from deskhand.packs.files.converters.sheets.addresses import Area, address
from deskhand.packs.files.converters.sheets.xlsx import Workbook, string_in
from deskhand.packs.files.converters.writers import formulas, limits, result, sheet_links
from deskhand.packs.files.converters.writers.office_text import SPACE
from deskhand.packs.files.converters.writers.sheet_part import Cells, Place

CELL_LIMIT = 100_000
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")
_AMOUNT = re.compile(r"-?[$€£¥] ?\d[\d.,]*|-?\d[\d.,]* ?[$€£¥%]|-?\d+[.,][\d.,]+")
_HAS_FORMULAS = re.compile(rb"<(\w+:)?f[ >/]")
# The numbers of the built-in formats for a date, and for a date with a time.
DATE, DATE_AND_TIME = 14, 22
# What follows calcPr in a workbook's part.
AFTER_CALCULATION = {"oleSize", "customWorkbookViews", "pivotCaches", "smartTagPr", "smartTagTypes", "webPublishing"}
AFTER_CALCULATION |= {"fileRecoveryPr", "webPublishObjects", "extLst"}


def _refused(message: str) -> Invalid:
    return Invalid("invalid_arguments", message)


def spread(cells: dict[str, Any], as_text: bool) -> dict[Place, Any]:
    """The value for each cell."""
    values: dict[Place, Any] = {}
    for key, given in cells.items():
        if (area := Area.of(key)) is None:
            raise _refused(f"{key!r} is not a cell such as B4, or a range such as B4:C9. Name the sheet in `sheet`.")
        rows = None
        if isinstance(given, list):
            is_flat = not any(isinstance(row, list) for row in given)
            rows = given if not is_flat else [[one] for one in given] if area.bottom > area.top else [given]
            if not all(isinstance(row, list) and row for row in rows or [None]):
                raise _refused(f"{key} takes one value, a list of values, or a list of rows.")
            if ":" not in key:  # Its top left corner.
                corner = address(area.top + len(rows) - 1, area.left + max(map(len, rows)) - 1)
                if (area := Area.of(f"{key}:{corner}")) is None:
                    raise _refused(f"The values for {key} reach past the edge of the sheet.")
            elif (len(rows), {*map(len, rows)}) != (height := area.bottom - area.top + 1, {area.size // height}):
                raise _refused(f"{key} takes {counted(height, 'row')} of {counted(area.size // height, 'value')}.")
        if len(values) + area.size > CELL_LIMIT:
            raise _refused(f"One call sets at most {CELL_LIMIT:,} cells. For a new workbook, use write_document.")
        if rows:
            values |= {(area.top + y, area.left + x): one for y, row in enumerate(rows) for x, one in enumerate(row)}
        elif area.size > 1 and _is_formula(given, as_text):  # As when it is filled down.
            from openpyxl.formula.translate import Translator

            formulas.stored(given, key)
            moving = Translator(given, address(area.top, area.left))
            values |= {place: moving.translate_formula(address(*place)) for place in area.cells()}
        else:
            values |= dict.fromkeys(area.cells(), given)
    return values


def _is_formula(given: Any, as_text: bool) -> bool:
    return isinstance(given, str) and given.startswith("=") and not as_text


class Editor:
    def __init__(self, package: Package, wanted: str | None, as_text: bool) -> None:
        if package.main.endswith(".bin") or name_of(package.xml(package.main)) != "workbook":
            raise Invalid(
                "binary_file", "edit_sheet changes .xlsx and .xlsm files. Have this one saved as one of them."
            )
        self._package, self._book, self._as_text = package, Workbook(package), as_text
        chosen = self._book.sheets[grid.chosen(self._book.sheets, wanted)]
        if chosen.is_chart:
            raise _refused(f"{chosen.name} is a chart, with no cells.")
        self.name, self._sheet = chosen.name, Cells(package, self._book.parts[chosen.name])
        self._tables = [package.xml(part) for part in package.related(self._sheet.part, "table")]
        self._opened = {self.name: self._sheet}
        self._date_styles: dict[tuple[str, int], str] = {}

    def _moment(self, given: Any, place: Place) -> datetime.datetime | None:
        """An ISO date is a date, as read_file shows one, unless the cell is formatted as text."""
        if self._as_text or not (isinstance(given, str) and _DATE.fullmatch(given)) or self._format_at(place) == "@":
            return None
        try:
            moment = datetime.datetime.fromisoformat(given)
        except ValueError:
            return None
        return moment if moment.year >= 1904 else None

    def _format_at(self, place: Place) -> str:
        return self._book.styles.get(self._sheet.style_at(place), ("",))[0]

    def _content(self, given: Any, place: Place) -> tuple[str, Any] | None:
        """Its kind and what it holds. None for an empty cell."""
        if given is None or given == "":
            return None
        if moment := self._moment(given, place):
            return "n", (moment - numbers.epoch(self._book.from_1904)) / datetime.timedelta(days=1)
        if isinstance(given, str) and not self._as_text and (typed := self._as_shown(given, place)):
            return typed
        if isinstance(given, str):
            limits.require_cell_text(given, address(*place))
            return ("f", formulas.stored(given, address(*place))) if _is_formula(given, self._as_text) else ("s", given)
        if isinstance(given, int) and abs(given) >= 10**15 and float(f"{given:.15g}") != given:
            raise _refused(f"A cell keeps 15 digits, and {given} has more. Give it as a string.")
        if not isinstance(given, int | float):
            raise _refused(f"{address(*place)} takes a number, a string, true, false or null.")
        return "b" if isinstance(given, bool) else "n", given

    def _as_shown(self, given: str, place: Place) -> tuple[str, Any] | None:
        """What read_file shows for a cell stands for what the cell holds."""
        cell, held = self._sheet.cells.get(place), self._held(place)
        number = numbers.meant(given, self._format_at(place))
        if cell is not None and held and held[0] != "f" and given == self._book.text(cell, cell.findtext("{*}v")):
            return held
        if held and held[0] == "b" and given in ("TRUE", "FALSE"):
            return "b", given == "TRUE"
        return None if number is None else ("n", number)

    def _cells_of(self, name: str) -> Cells:
        if name not in self._opened:
            self._opened[name] = Cells(self._package, self._book.parts[name])
        return self._opened[name]

    def _value(self, name: str, place: Place) -> Any:
        held = self._held(place, self._cells_of(name)) if name in self._book.parts else None
        return None if not held or held[0] == "f" else str(held[1]).upper() if held[0] == "b" else held[1]

    def _text_for_numbers(self, contents: dict[Place, Any], changed: set[Place]) -> str:
        texts = sorted(place for place in changed if contents[place] and contents[place][0] == "s")
        places = [
            place
            for place in texts
            if (self._held(place) or " ")[0] in "nf" or (not self._as_text and _AMOUNT.fullmatch(contents[place][1]))
        ]
        if not places:
            return ""
        more = f" and {len(places) - 1:,} more" * (len(places) > 1)
        return f"Stored as text, not a number, so sums leave it out: {address(*places[0])}{more}."

    def _held(self, place: Place, sheet: Cells | None = None) -> tuple[str, Any] | None:
        if place in (sheet := sheet or self._sheet).formulas:
            return "f", sheet.shared.text(sheet.formulas[place], *place)[1:]
        if (cell := sheet.cells.get(place)) is None:
            return None
        kind, held = cell.get("t", "n"), cell.findtext("{*}v")
        if kind == "inlineStr":
            return "s", string_in(child(cell, "is"))
        if not held:
            return None
        if kind in ("s", "str"):
            return "s", self._book.strings[int(held)] if kind == "s" else held
        return kind, is_true(held) if kind == "b" else float(held) if kind == "n" else held

    def _obstacles(self, places: set[Place]) -> Iterator[tuple[Area, str]]:
        """Areas in which a changed cell would be lost, or would make Excel call the workbook damaged."""
        sheet = self._sheet
        for merged in children(sheet.root, "mergeCells/mergeCell"):
            if area := Area.of(merged.get("ref", "")):
                why = f"is covered by the merged cell {area}. Set {address(area.top, area.left)}"
                yield from ((area._replace(top=area.top + 1), why), (area._replace(left=area.left + 1), why))
        for table in self._tables:
            if (area := Area.of(table.get("ref", ""))) and table.get("headerRowCount") != "0":
                yield (
                    area._replace(bottom=area.top),
                    f"heads a column of the table {table.get('displayName')}. Rename it in Excel",
                )
        for pivot in map(self._package.xml, self._package.related(sheet.part, "pivotTable")):
            if area := Area.of(attribute(child(pivot, "location"), "ref") or ""):
                yield area, "is in a pivot table. Change its source"
        for place in sheet.formulas:
            if (area := sheet.fills(place)).size > 1 and not places.issuperset(area.cells()):
                yield area, f"is part of the array formula in {area}. Set all of those cells together"

    def _require_free(self, changed: set[Place], named: set[Place]) -> None:
        for area, why in self._obstacles(named):
            inside = changed.intersection(area.cells()) if area.size < len(changed) else changed
            if blocked := [place for place in inside if area.holds(*place)]:
                raise _refused(f"Nothing was changed: {address(*min(blocked))} {why}.")
        if is_true(attribute(child(self._sheet.root, "sheetProtection"), "sheet")):
            styles = children(self._package.related_xml(self._book.part, "styles"), "cellXfs/xf")
            unlocked = {
                str(at)
                for at, one in enumerate(styles)
                if not is_true(attribute(child(one, "protection"), "locked") or "1")
            }
            if locked := [place for place in changed if self._sheet.style_at(place) not in unlocked]:
                raise _refused(f"{address(*min(locked))} is locked, in a protected sheet. The person can unprotect it.")

    def _as_date(self, cell: Any, place: Place, has_time: bool) -> None:
        parts = self._package.related(self._book.part, "styles")
        if numbers.sections_of(self._format_at(place))[0].kind == "date":
            return
        if (styles := child(self._package.xml(parts[0]), "cellXfs") if parts else None) is None:
            raise _refused("The workbook has no styles to show a date with. Set `as_text`.")
        if (key := (cell.get("s", "0"), DATE_AND_TIME if has_time else DATE)) not in self._date_styles:
            styles.append(style := copy.deepcopy(styles[int(key[0])]))
            style.attrib.update({"numFmtId": str(key[1]), "applyNumberFormat": "1"})
            styles.set("count", str(len(styles)))
            self._date_styles[key] = str(len(styles) - 1)
            self._package.keep(parts[0])
        cell.set("s", self._date_styles[key])

    def _write(self, place: Place, content: tuple[str, Any] | None, given: Any) -> None:
        cell = self._sheet.made(place)
        cell[:] = []
        for name in ("t", "cm", "vm"):
            cell.attrib.pop(name, None)
        self._sheet.formulas.pop(place, None)
        if content is None:
            return
        kind, held = content
        cell.append(inner := sibling_of(cell, {"s": "is", "f": "f"}.get(kind, "v")))
        if kind == "s":  # In the cell, so that the table of shared strings stays as it is.
            cell.set("t", "inlineStr")
            inner.append(inner := sibling_of(cell, "t", **{SPACE: "preserve"}))
            inner.text = re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", held)
        elif kind == "f":
            inner.text, self._sheet.formulas[place] = held, inner
            if formulas.needs_array(held):
                inner.attrib.update({"t": "array", "ref": address(*place)})
        elif kind == "b":
            inner.text, cell.attrib["t"] = str(int(held)), "b"
        else:
            inner.text = repr(held).removesuffix(".0")
            if self._moment(given, place):
                self._as_date(cell, place, has_time=bool(held % 1))

    def apply(self, values: dict[Place, Any]) -> list[str]:
        """Gives what the caller should know."""
        sheet, contents = self._sheet, {place: self._content(given, place) for place, given in values.items()}
        changed = {place for place, content in contents.items() if content != self._held(place)}
        if not changed:
            return []
        self._require_free(changed, {*values})
        as_text = self._text_for_numbers(contents, changed)
        replaced = [sheet.formulas[place] for place in changed if place in sheet.formulas]
        arrays = [sheet.fills(place) for place in changed if place in sheet.formulas]
        changed.update(cell for area in arrays for cell in area.cells())
        sheet.unshare({formula.get("si") for formula in replaced if formula.get("t") == "shared" and formula.text})
        for place in sorted(changed):
            self._write(place, contents[place], values[place])
        if (size := child(sheet.root, "dimension")) is not None:
            rows, columns = zip(*sheet.cells, strict=True)
            size.set("ref", str(Area(min(rows), min(columns), max(rows), max(columns))))
        if replaced:
            self._drop_calculation_order()
        waiting = self._drop_stale_results(changed)
        self._package.keep(sheet.part)
        has_pivots = child(self._book.root, "pivotCaches") is not None
        return [
            as_text,
            *itertools.islice(
                sheet_links.outside_lists(self._book.root, sheet.root, self.name, changed, self._value), 5
            ),
            f"{counted(waiting, 'formula')} will be calculated when the workbook is next opened. Until then read_file "
            "shows the formula, not a result." * bool(waiting),
            "Pivot tables keep their figures until the person refreshes them." * has_pivots,
            *self._beside_tables(changed),
            limits.signature_note(self._package),
        ]

    def _beside_tables(self, changed: set[Place]) -> Iterator[str]:
        for table in self._tables:
            area = Area.of(table.get("ref", ""))
            if area and any((area.bottom + 1, column) in changed for column in range(area.left, area.right + 1)):
                yield f"The table {table.get('displayName')} still ends at row {area.bottom}."

    def _drop_calculation_order(self) -> None:
        """It lists the cells that have formulas, and must not name one that has none. Excel makes it again."""
        package, lists = self._package, (self._package.relations_part(self._book.part), "[Content_Types].xml")
        for part in package.related(self._book.part, "calcChain"):
            package.remove(part)
            for name in lists:
                for entry in list(root := package.xml(name)):
                    if entry.get("Type", "").endswith("/calcChain") or "calcChain" in entry.get("ContentType", ""):
                        root.remove(entry)
                package.keep(name)

    def _drop_stale_results(self, changed: set[Place]) -> int:
        package, sheets = self._package, {self.name: self._sheet}
        for name, part in self._book.parts.items():
            if name != self.name and part in package and _HAS_FORMULAS.search(package.read(part)):
                sheets[name] = self._cells_of(name)
        listed = [
            formulas.Formula(
                name,
                sheet.fills(place),
                "OFFSET(" if formula.get("t") == "dataTable" else sheet.shared.text(formula, *place),
            )
            for name, sheet in sheets.items()
            for place, formula in sheet.formulas.items()
        ]
        stale = formulas.Dependencies(self._book).stale(listed, ((self.name, *place) for place in changed))
        stale |= {at for at, one in enumerate(listed) if one.sheet == self.name and one.fills[:2] in changed}
        touched, outdated = set(), {self.name: set(changed)}
        for name, fills, _ in (listed[at] for at in stale):
            outdated.setdefault(name, set()).update(fills.cells())
            for cell in (sheets[name].cells[place] for place in fills.cells() if place in sheets[name].cells):
                for held in children(cell, "v") + children(cell, "is"):
                    cell.remove(held)
                    cell.attrib.pop("t", None)
                    cell.attrib.pop("vm", None)
                    touched.add(sheets[name].part)
        for part in touched:
            package.keep(part)
        sheet_links.refresh_charts(package, outdated, self._value)
        if stale:
            self._calculate_on_opening()
        return len(stale)

    def _calculate_on_opening(self) -> None:
        root = self._book.root
        if (settings := child(root, "calcPr")) is None:
            root.insert(
                sum(name_of(one) not in AFTER_CALCULATION for one in root), settings := sibling_of(root, "calcPr")
            )
        if not is_true(settings.get("fullCalcOnLoad")):
            settings.set("fullCalcOnLoad", "1")
            self._package.keep(self._book.part)


def edit(file: IO[bytes], cells: dict[str, Any], sheet: str | None, as_text: bool) -> dict[str, Any]:
    editor = Editor(package := Package(file), sheet, as_text)
    notes = editor.apply(spread(cells, as_text))
    return result(package.saved(), *notes) | {"sheet": editor.name}
