"""Spreadsheets and long text documents over AT-SPI. Their apps make an element only when it is asked for."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.host.desktop import CELL_LIMIT, CHILD_LIMIT, TEXT_LIMIT, Element, Wanted, cell_name, cell_place
from deskhand.host.linux.bus import Bus, Declined, Ref, together

NULL = "/org/a11y/atspi/null"
WINDOW_COORDINATES, FLOWS_TO, FLOWS_FROM = 1, 10, 11
# A table of this size is a grid to write in, and nearly all empty.
SHEET_ROWS, SHEET_COLUMNS = 65_536, 256
# Beyond the view, a sheet is read on until this many rows or columns are empty.
BAND = 10
# Focused, or selected: a window in the background has no focus.
AT_CURSOR = 1 << 12 | 1 << 23
Place = tuple[int, int]


@dataclass(frozen=True)
class Cell:
    """It is another object each time that it is asked for, so it goes by its place."""

    sheet: Ref
    row: int
    column: int

    async def current(self, bus: Bus) -> Ref:
        name, path = await bus.call(self.sheet, "Table.GetAccessibleAt", "ii", self.row, self.column)
        return name, path


async def is_sheet(bus: Bus, table: Ref) -> bool:
    size = await bus.get_each(table, "Table", NRows=0, NColumns=0)
    return bool(size["NRows"] >= SHEET_ROWS and size["NColumns"] >= SHEET_COLUMNS)


async def _in_view(bus: Bus, sheet: Ref) -> tuple[range, range]:
    x, y, width, height = await bus.call(sheet, "Component.GetExtents", "u", WINDOW_COORDINATES)
    corners = []
    for point in ((x + 2, y + 2), (x + width - 3, y + height - 3)):
        name, path = await bus.call(sheet, "Component.GetAccessibleAtPoint", "iiu", *point, WINDOW_COORDINATES)
        corners.append(cell_place(await bus.get((name, path), "Accessible.Name")) if path != NULL else None)
    (top, left), (bottom, right) = corners[0] or (0, 0), corners[1] or (30, 12)
    return range(top, min(bottom, top + 80) + 1), range(left, min(right, left + 40) + 1)


async def _cell(bus: Bus, cell: Cell, *, named: bool) -> Element | None:
    """None if it is empty, unless it was asked for by name."""
    with contextlib.suppress(Declined):
        ref = await cell.current(bus)
        text = str(await bus.call(ref, "Text.GetText", "ii", 0, -1))[:TEXT_LIMIT]
        if text or named:
            formula = (await bus.call(ref, "Accessible.GetAttributes")).get("Formula", "")
            # Its signs are escaped, and on its way it is cut at the first colon or semicolon all the same.
            formula = re.sub(r"\\(.?)", lambda escaped: escaped[1] or "…", formula)
            formula = "=" + formula.removeprefix("=") if formula else ""
            bits = (await bus.call(ref, "Accessible.GetState"))[0] if named or formula.endswith("…") else 0
            states = {"focused"} if bits & AT_CURSOR else set()
            return Element(cell, "gridcell", cell_name(cell.row, cell.column), text, states, formula=formula)
    return None


async def read_sheet(bus: Bus, sheet: Element, ref: Ref, wanted: Wanted) -> None:
    """The cells that hold something: those in view, and for the whole document all that adjoin the first or those."""
    named = set(filter(None, map(cell_place, wanted.cells)))
    found: dict[Place, Element | None] = {}

    async def read(places: Iterable[Place]) -> None:
        fresh = [place for place in places if place not in found]
        cells = await together(_cell(bus, Cell(ref, *place), named=place in named) for place in fresh)
        found.update(zip(fresh, cells, strict=True))

    rows, columns = ((), ()) if wanted.named_cells_only else await _in_view(bus, ref)
    await read([*named, *((row, column) for row in rows for column in columns)])
    bottom, right = BAND, BAND
    while wanted.documents and not wanted.named_cells_only:
        if sheet.cut or bottom * right > 4 * CELL_LIMIT:
            sheet.cut = True
            break
        await read((row, column) for row in range(bottom) for column in range(right))
        filled = [place for place, cell in found.items() if cell and place[0] < bottom and place[1] < right]
        last_row, last_column = (max((place[axis] for place in filled), default=-1) for axis in (0, 1))
        if last_row + BAND < bottom and last_column + BAND // 3 < right:
            break
        bottom, right = (
            max(bottom, last_row + 1 + 3 * BAND * (last_row + BAND >= bottom)),
            max(right, last_column + 1 + BAND // 3),
        )
        sheet.cut = len(filled) >= CELL_LIMIT
    sheet.children = [cell for _, cell in sorted(found.items()) if cell]


def complete_formula(window: Element, bar: str) -> None:
    """The formula bar has the whole formula of one cell, that at the cursor."""
    cut = [one for one in window.walk() if one.formula.endswith("…") and "focused" in one.states]
    if len(cut) == 1 and bar.startswith(cut[0].formula.removesuffix("…")):
        cut[0].formula = bar


async def undrawn_paragraphs(bus: Bus, drawn: list[Ref]) -> tuple[list[Ref], bool]:
    """A document lists only what is in view. Each paragraph names its neighbours. Also gives whether more are left."""
    whole, known = list(drawn), set(drawn)
    for relation, end in ((FLOWS_FROM, 0), (FLOWS_TO, -1)):
        while whole and len(whole) < CHILD_LIMIT:
            try:
                related = dict(await bus.call(whole[end], "Accessible.GetRelationSet")).get(relation)
            except Declined:
                break
            if not related or (following := (related[0][0], related[0][1])) in known:
                break
            known.add(following)
            whole.insert(len(whole) if end else 0, following)
    return whole, len(whole) >= CHILD_LIMIT
