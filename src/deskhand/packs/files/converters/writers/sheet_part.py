"""A sheet's XML by cell, in which rows and cells are made in the order that Excel requires."""

import bisect
from typing import Any

from deskhand.packs.files.converters.package import Package, child, children, is_true, sibling_of
from deskhand.packs.files.converters.sheets.addresses import Area, address
from deskhand.packs.files.converters.sheets.xlsx import SharedFormulas, cells_of

Place = tuple[int, int]


class Cells:
    def __init__(self, package: Package, part: str) -> None:
        self.part, self.root = part, package.xml(part)
        self.shared, self._data = SharedFormulas(), child(self.root, "sheetData")
        self._rows: dict[int, Any] = {}
        self.cells: dict[Place, Any] = {}
        self.formulas: dict[Place, Any] = {}
        number = 0
        for row in children(self._data, "row"):
            self._rows[number := int(row.get("r") or number + 1)] = row
            row.set("r", str(number))
            for column, cell in cells_of(row):
                self.cells[number, column] = cell
                if "r" not in cell.attrib:
                    cell.set("r", address(number, column))
                if len(cell) and cell[0].tag.endswith("}f"):
                    self.formulas[number, column] = cell[0]
                    self.shared.learn(cell[0], number, column)
        self._numbers = sorted(self._rows)
        self._columns: dict[int, list[int]] = {}
        self._styled = [one for one in children(self.root, "cols/col") if one.get("style")]

    def style_at(self, place: Place) -> str:
        """A cell that is not there yet looks like its row, or else its column."""
        if place in self.cells:
            return str(self.cells[place].get("s", "0"))
        if (row := self._rows.get(place[0])) is not None and is_true(row.get("customFormat")):
            return str(row.get("s", "0"))
        return next(
            (one.get("style") for one in self._styled if int(one.get("min")) <= place[1] <= int(one.get("max"))), "0"
        )

    def made(self, place: Place) -> Any:
        if place in self.cells:
            return self.cells[place]
        number, column = place
        if number not in self._rows:
            self._rows[number] = sibling_of(self._data, "row", r=str(number))
            self._put(self._data, self._rows[number], self._numbers, number, self._rows.get)
        row, cell = self._rows[number], sibling_of(self._data, "c", r=address(*place))
        if (style := self.style_at(place)) != "0":
            cell.set("s", style)
        if number not in self._columns:
            self._columns[number] = [at for at, _ in cells_of(row)]
        self._put(row, cell, self._columns[number], column, lambda at: self.cells[number, at])
        row.attrib.pop("spans", None)
        self.cells[place] = cell
        return cell

    @staticmethod
    def _put(parent: Any, element: Any, order: list[int], number: int, element_at: Any) -> None:
        if index := bisect.bisect(order, number):
            element_at(order[index - 1]).addnext(element)
        else:
            parent.insert(0, element)
        order.insert(index, number)

    def fills(self, place: Place) -> Area:
        formula = self.formulas[place]
        is_array = formula.get("t") in ("array", "dataTable")
        return (is_array and Area.of(formula.get("ref", ""))) or Area(*place, *place)

    def unshare(self, keys: set[str]) -> None:
        """Writes these filled-down formulas out in each cell, since the one that held their text is to change."""
        for place, formula in self.formulas.items() if keys else ():
            if formula.get("t") == "shared" and formula.get("si") in keys:
                formula.text = self.shared.text(formula, *place)[1:]
                for name in ("t", "si", "ref"):
                    formula.attrib.pop(name, None)
