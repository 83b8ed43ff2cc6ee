"""What a nameless field is called, and which row a twin is in, from where things stand on the screen.

The order of the tree is no guide: a GTK grid lists its children backwards.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from deskhand.host.desktop import Box, Element
from deskhand.targeting.node import CONTROLS, FIELDS, TEXT, TOGGLES

LEVELS, PLACED_LIMIT, ROW_WORDS = 3, 800, 12
# What is inside one of these labels nothing outside it.
ENCLOSURES = frozenset(
    {"scrollarea", "table", "tree", "listbox", "tablist", "tab", "toolbar", "menubar", "menu", "dialog"}
)


@dataclass
class Layout:
    labels: dict[Element, Element] = field(default_factory=dict)
    rows: dict[Element, tuple[str, ...]] = field(default_factory=dict)
    blanks: set[Element] = field(default_factory=set)
    """Empty cells, without which the rest of their row would seem to be in other columns."""


def _is_words(element: Element) -> bool:
    return element.role in (TEXT, "cell") and bool(element.name)


def words_in(element: Element) -> str:
    texts = (inner.name for inner in element.walk() if inner.role == TEXT and "hidden" not in inner.states)
    return " ".join(filter(None, texts))


def _near(element: Element) -> Iterator[Element]:
    for child in element.children:
        if "hidden" not in child.states:
            if _is_words(child) or child.role in FIELDS:
                yield child
            if child.role not in (*ENCLOSURES, *CONTROLS):
                yield from _near(child)


def neighbours(window: Element) -> dict[Element, list[Element]]:
    """For each control that its name does not tell apart, the texts and fields around it."""
    parents = {child: outer for outer in window.walk() for child in outer.children}
    controls = [one for one in parents if one.role in CONTROLS and "hidden" not in one.states]
    # A combo box's own field goes by the box's name, and Qt misplaces it.
    controls = [one for one in controls if parents[one].role != "combobox" and one.row is None]
    controls = [one for one in controls if "paragraph" not in one.states]
    # GTK 4 adds a frame's title to the name of a button in it, so twins are told by the words that they show.
    faces = {one: (one.role, words_in(one) or one.name) for one in controls}
    counts = Counter(faces.values())
    found: dict[Element, list[Element]] = {}
    around: dict[Element, list[Element]] = {}
    for control in controls:
        if counts[faces[control]] > 1 if control.name else control.role in FIELDS:
            outer = parents[control]
            for _ in range(LEVELS - 1):
                outer = outer if outer.role in (*ENCLOSURES, "row", "option") else parents.get(outer, outer)
            if outer not in around:
                around[outer] = list(_near(outer))
            found[control] = around[outer]
    return found


def to_place(around: Mapping[Element, Sequence[Element]]) -> list[Element]:
    groups = {id(others): others for others in around.values()}
    return list(dict.fromkeys([*around, *(other for others in groups.values() for other in others)]))[:PLACED_LIMIT]


def read(around: Mapping[Element, Sequence[Element]], boxes: Mapping[Element, Box | None]) -> Layout:
    layout = Layout()
    for control, others in around.items():
        if (box := boxes.get(control)) is None:
            continue
        placed = [(other, where) for other in others if other is not control and (where := boxes.get(other))]
        level = sorted((pair for pair in placed if _is_level(pair[1], box)), key=lambda pair: _gap(pair[1], box))
        left = [other for other, where in level if where.centre[0] < box.x]
        right = [other for other, where in level if where.centre[0] > box.x + box.width]
        over = sorted((pair for pair in placed if _is_over(pair[1], box)), key=lambda pair: -pair[1].y)
        above = [other for other, _ in over[:1]]
        # The nearest on the usual side, unless that is another field.
        sides = (right, left, above) if control.role in TOGGLES else (left, above)
        label = next((side[0] for side in sides if side and _is_words(side[0])), None)
        if label and control.role in FIELDS and not control.name:
            layout.labels[control] = label
        row = [other for other, _ in level if _is_words(other)] or list(filter(_is_words, above))
        layout.rows[control] = tuple(other.name for other in row[:4])
    return layout


def add_tables(layout: Layout, windows: Sequence[Element]) -> None:
    """A table knows its rows, even those out of view, which have no place on the screen."""
    for table in (one for window in windows for one in window.walk() if one.role in ("table", "tree")):
        cells = (cell for cell in table.children if cell.row is not None)
        for _, row in itertools.groupby(cells, lambda cell: cell.row):
            whole = list(row)
            parts = [part for cell in whole for part in cell.walk()]
            said = [part for part in parts if _is_words(part)]
            for at, part in enumerate(parts):
                layout.rows[part] = tuple(other.name for other in said[:ROW_WORDS] if other is not part)
                if part.role in TOGGLES and not part.name and said:
                    layout.labels[part] = next(filter(_is_words, parts[at:]), said[0])
            if said:
                layout.blanks |= {cell for cell in whole if all(p.role == "cell" and not p.name for p in cell.walk())}


def _is_level(other: Box, box: Box) -> bool:
    return box.y <= other.centre[1] < box.y + box.height or other.y <= box.centre[1] < other.y + other.height


def _is_over(other: Box, box: Box) -> bool:
    in_line = other.x < box.x + box.width and box.x < other.x + other.width
    return in_line and other.centre[1] < box.y <= other.y + 2.5 * other.height


def _gap(other: Box, box: Box) -> float:
    return max(other.x - box.x - box.width, box.x - other.x - other.width)
