"""Reading one window over AT-SPI, in ARIA's words."""

import contextlib
import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, cast

from deskhand.host.desktop import CELL_LIMIT, CHILD_LIMIT, DEPTH_LIMIT, ELEMENT_LIMIT, TEXT_LIMIT, Element, Wanted
from deskhand.host.linux import atspi_documents
from deskhand.host.linux.atspi_documents import NULL
from deskhand.host.linux.bus import Bus, Declined, Ref, together

# Nearly all of a window's elements.
GTK3_CELL_LIMIT = 4800
FILLER, PASSWORD, POPUP_TITLE, TREE_TABLE, LABELLED_BY = 20, 40, 33, 66, 2
ROOT_PANE, PARAGRAPHS = 46, (73, 83)
# By AtspiRole's numbers, which every toolkit shares. Their names for them differ.
_ROLES = {
    "alert": (2, 101, 102),
    "button": (43, 62, 129),
    "cell": (56,),
    "checkbox": (7,),
    "columnheader": (10, 57),
    "combobox": (11,),
    "dialog": (9, 16, 19, 22),
    "document": (82, 92, 93, 94, 95, 96),
    "group": (39, 99),
    "heading": (83,),
    "img": (26, 27),
    "link": (88,),
    "listbox": (31, 98),
    "menu": (POPUP_TITLE, 41),
    "menubar": (34,),
    "menuitem": (35,),
    "menuitemcheckbox": (8,),
    "menuitemradio": (45,),
    "option": (32,),
    "progressbar": (42, 103),
    "radio": (44,),
    "row": (90,),
    "rowheader": (47, 58),
    "scrollarea": (49,),
    "scrollbar": (48,),
    "slider": (15, 51),
    "spinbutton": (52,),
    "status": (54,),
    "switch": (130,),
    "tab": (37,),
    "table": (55, TREE_TABLE),
    "tablist": (38,),
    "terminal": (60,),
    "text": (29, 73, 81, 116),
    "textbox": (12, PASSWORD, 61, 77, 79),
    "toolbar": (63,),
    "tree": (65,),
    "treeitem": (91,),
    "window": (23, 69),
}
ROLES = {number: role for role, numbers in _ROLES.items() for number in numbers}
FIELDS = ("textbox", "combobox", "slider", "spinbutton", "listbox", "table", "switch", "progressbar", "checkbox")
NUMBERS = ("slider", "spinbutton", "progressbar", "scrollbar")
LEAVES = ("terminal", "slider", "spinbutton", "scrollbar", "progressbar", "text", "img")
SCROLLED = ("scrollarea", "table", "listbox", "tree")


class State(IntEnum):
    ACTIVE = 1
    CHECKED = 4
    DEFUNCT = 6
    EDITABLE = 7
    ENABLED = 8
    EXPANDABLE = 9
    EXPANDED = 10
    FOCUSED = 12
    HORIZONTAL = 14
    MODAL = 16
    PRESSED = 20
    SELECTABLE = 22
    SELECTED = 23
    SENSITIVE = 24
    SHOWING = 25
    SINGLE_LINE = 26
    TRANSIENT = 28
    VISIBLE = 30
    MIXED = 32
    REQUIRED = 33
    INVALID = 36
    READ_ONLY = 43


PLAIN_STATES = ("checked", "expanded", "focused", "pressed", "selected", "mixed", "required", "invalid")


@dataclass(slots=True)
class Facts:
    role: int
    bits: int
    name: str
    description: str | None
    """None until it is asked for."""
    child_count: int

    def has(self, state: State) -> bool:
        return bool(self.bits >> state & 1)

    def element(self, ref: Ref, *, top: bool) -> Element:
        role = ROLES.get(self.role, "generic")
        if paragraph := self.role in PARAGRAPHS and self.has(State.EDITABLE):
            role = "textbox"
        if top:  # A message box is an alert, and Qt calls a window that is a plain widget a filler.
            role = "dialog" if role == "alert" else "window" if self.role == FILLER else role
        own = {"window": ("active", "modal"), "dialog": ("active", "modal"), "scrollbar": ("horizontal",)}
        states = {name for name in own.get(role, PLAIN_STATES) if self.has(State[name.upper()])}
        if not (self.has(State.SENSITIVE) or self.has(State.ENABLED)):
            states.add("disabled")
        if self.has(State.EXPANDABLE) and not self.has(State.EXPANDED):
            states.add("collapsed")
        # Qt calls no spin button editable, nor a line of text.
        typed = role == "textbox" or (role == "spinbutton" and self.has(State.SINGLE_LINE))
        if typed and (self.has(State.READ_ONLY) or not self.has(State.EDITABLE)):
            states.add("readonly")
        if role == "button" and "checked" in states:
            states = states - {"checked"} | {"pressed"}
        if paragraph:
            states.add("paragraph")
        if self.role == PASSWORD:
            states.add("secure")
        return Element(ref, role, " ".join(self.name.split()), None, states)


@dataclass(frozen=True)
class Renewed:
    """Qt makes a tree's cells anew each time they are asked for. One stays itself while its place and its row do."""

    tree: Ref
    index: int
    row_name: str
    current: Ref = field(compare=False)


def _bits(words: list[int]) -> int:
    return sum(word << 32 * place for place, word in enumerate(words))


async def facts_of(bus: Bus, ref: Ref) -> Facts:
    """In turn: siblings are read together, and a task for each call costs more than it saves."""
    role, states = await bus.call(ref, "Accessible.GetRole"), await bus.call(ref, "Accessible.GetState")
    children = 0 if ROLES.get(role) in LEAVES else await bus.get(ref, "Accessible.ChildCount")
    return Facts(role, _bits(states), await bus.get(ref, "Accessible.Name"), None, children)


class Walk:
    def __init__(self, bus: Bus, wanted: Wanted, *, gtk4: bool, bridged: bool, popup: bool) -> None:
        """`popup` says that the app has a menu or a list open. A `bridged` one is read without its cache."""
        self._wanted, self._bridged, self._popup = wanted, bridged, popup
        self._panes: list[Element] = []
        self._formula_bar = ""
        self._bus, self._gtk4, self._left = bus, gtk4, ELEMENT_LIMIT
        self._known: dict[Ref, Facts] = {}
        self._children: dict[Ref, dict[int, Ref]] = {}

    async def read(self, window: Ref) -> Element | None:
        # GTK gives most of an app in one reply. Qt's is empty, and GTK 4 leaves out what nobody has asked about.
        with contextlib.suppress(Declined):
            cache = window[0], "/org/a11y/atspi/cache"
            for item in () if self._bridged else await self._bus.call(cache, "Cache.GetItems"):
                if len(item) == 10:
                    ref, _, parent, index, count, _, name, role, description, states = item
                    self._known[tuple(ref)] = Facts(role, _bits(states), name, description, count)
                    self._children.setdefault(tuple(parent), {})[index] = tuple(ref)
        if (tree := await self._element(window, ())) and self._panes:
            _keep_drawn_menu_bar(tree, self._panes)
        if tree and self._formula_bar:
            atspi_documents.complete_formula(tree, self._formula_bar)
        return tree

    async def _element(self, ref: Ref, above: tuple[Element, ...]) -> Element | None:
        try:
            facts = self._known.get(ref) or await facts_of(self._bus, ref)
            element = facts.element(ref, top=not above)
            if self._is_formula_bar(facts, element, above):
                self._formula_bar = await self._text(await self._first_child(ref))
                return None
            if above and not (self._is_there(facts, element, above) or await self._is_scrolled_away(element, above)):
                return None
            self._panes += [element] * (facts.role == ROOT_PANE)
            if self._is_left_closed(element, facts, above):
                element.states.add("unread")
            elif self._bridged and element.role == "table" and await atspi_documents.is_sheet(self._bus, ref):
                await atspi_documents.read_sheet(self._bus, element, ref, self._wanted)
            elif facts.child_count and element.role not in LEAVES and "secure" not in element.states:
                await self._read_children(element, ref, facts.child_count, above)
            await self._describe(element, ref, facts, above)
        except Declined:  # It closed while it was being read.
            return None
        return element

    def _is_formula_bar(self, facts: Facts, element: Element, above: tuple[Element, ...]) -> bool:
        """It says that it has gone, and still gives its one paragraph."""
        named_line = element.role == "group" and facts.name and facts.child_count == 1 and facts.has(State.DEFUNCT)
        return bool(self._bridged and named_line and any(one.role == "toolbar" for one in above))

    async def _first_child(self, ref: Ref) -> Ref:
        name, path = await self._bus.call(ref, "Accessible.GetChildAtIndex", "i", 0)
        return name, path

    def _is_left_closed(self, element: Element, facts: Facts, above: tuple[Element, ...]) -> bool:
        """With no cache, an office suite's thousand menu items take seconds to read."""
        if not (self._bridged and element.role == "menu" and facts.name and facts.child_count):
            return False
        asked = self._wanted.every_menu or element.ref in self._wanted.menus or facts.has(State.SELECTED)
        return above[-1].role in ("menubar", "menu") and not asked

    async def _read_children(self, element: Element, ref: Ref, count: int, above: tuple[Element, ...]) -> None:
        if gtk3_table := count < 0:  # Its cache does not count the cells.
            count = await self._bus.get(ref, "Accessible.ChildCount")
        width = await self._width(ref, count) if element.role in ("table", "tree") else 0
        limit = CHILD_LIMIT
        if width:
            rows = GTK3_CELL_LIMIT // width if gtk3_table else min(CHILD_LIMIT, CELL_LIMIT // width)
            limit = max(rows * width, limit)
        children = await self._child_refs(element, ref, count, limit if len(above) < DEPTH_LIMIT else 0)
        if element.role == "document" and self._bridged and self._wanted.documents:
            children, element.cut = await atspi_documents.undrawn_paragraphs(self._bus, children)
        found = await together(self._element(child, (*above, element)) for child in children)
        for index, child in enumerate(found if width else ()):
            if child and child.role in ("cell", "checkbox", "rowheader"):
                for part in child.walk():
                    part.row = index // width
            if child and element.role == "tree":
                first = found[index - index % width]
                child.ref = Renewed(ref, index, first.name if first else "", children[index])
        element.children = list(filter(None, found))

    async def _width(self, table: Ref, count: int) -> int:
        """How many of its children make one row, or 0 if they are not its cells."""
        size = await self._bus.get_each(table, "Table", NRows=0, NColumns=0)
        rows, columns = int(size["NRows"]), max(int(size["NColumns"]), 0)
        if columns and count == (rows + 1) * (columns + 1):  # Qt counts the rows' headers, even hidden ones.
            return columns + 1
        return columns if count >= rows * columns else 0

    async def _is_scrolled_away(self, element: Element, above: tuple[Element, ...]) -> bool:
        """To Qt, a cell out of view is as invisible as one of a hidden row, which has no size."""
        if self._gtk4 or element.role != "cell" or above[-1].role != "table":
            return False
        *_, width, height = await self._bus.call(cast("Ref", element.ref), "Component.GetExtents", "u", 0)
        return bool(width > 0 and height > 0)

    def _is_there(self, facts: Facts, element: Element, above: tuple[Element, ...]) -> bool:
        # GTK 4 marks only its windows as showing.
        showing = facts.has(State.VISIBLE) and (self._gtk4 or facts.has(State.SHOWING))
        if element.role == "listbox" and above[-1].role == "combobox" and not self._gtk4:
            showing = showing and self._popup  # Qt 5 says that it shows while it is closed.
        # To Qt, a separator in a drop-down list is an item with no name that cannot be selected.
        separator = element.role == "option" and not (facts.name or facts.child_count or facts.has(State.SELECTABLE))
        if separator or facts.has(State.DEFUNCT):
            return False
        if (showing or "paragraph" in element.states) and "hidden" not in above[-1].states:
            return True
        if any(holder.role in ("menu", "menubar", "combobox") for holder in above):
            element.states.add("hidden")
            return True
        if above[-1].role in ("listbox", "table", "tree") and element.role in ("option", "cell", "treeitem"):
            return facts.has(State.VISIBLE) or facts.has(State.TRANSIENT)  # To Qt, a row out of view is invisible.
        # Out of view is still there, unless it is on a page that another tab covers.
        return above[-1].role != "tab" and facts.has(State.VISIBLE) and any(one.role in SCROLLED for one in above)

    async def _child_refs(self, element: Element, ref: Ref, count: int, limit: int) -> list[Ref]:
        wanted = max(min(count, limit, self._left), 0)
        self._left -= wanted
        element.cut = wanted < count
        known = {} if self._gtk4 else self._children.get(ref, {})  # GTK 4's cache keeps what has been hidden.
        refs: list[Any]
        if len(known) == count and all(index in known for index in range(count)):
            refs = [known[index] for index in range(wanted)]
        elif element.cut:  # A spreadsheet has billions.
            refs = await together(self._bus.call(ref, "Accessible.GetChildAtIndex", "i", at) for at in range(wanted))
        else:
            refs = await self._bus.call(ref, "Accessible.GetChildren")
        return [(name, path) for name, path in refs if path != NULL]

    async def _describe(self, element: Element, ref: Ref, facts: Facts, above: tuple[Element, ...]) -> None:
        if self._gtk4:
            element.name = _gtk4_name(element)
        if facts.role == POPUP_TITLE and element.name and above[-1].role in ("menubar", "menu", "menuitem"):
            element.role = "menuitem"  # To GTK 3, the item that opens a menu is the menu.
            element.states.add("haspopup")
        if self._gtk4 and element.role == "menuitem" and element.children and element.children[-1].role == "generic":
            element.states.add("haspopup")  # Only its arrow tells.
        if element.role == "tablist" and not any("selected" in tab.states for tab in element.children):
            for tab in element.children:  # Qt 5 calls the tab that is open focused.
                tab.states |= {"selected"} if tab.role == "tab" and "focused" in tab.states else set()
        with contextlib.suppress(Declined):
            element.value = await self._value(element, ref)
            nameless = element.role == "cell" and not (element.name or element.children)
            if nameless and await self._bus.call(ref, "Action.GetName", "i", 0) == "toggle":
                element.role = "checkbox"
            if not element.name and (element.role == "heading" or (element.role == "text" and self._bridged)):
                element.name = " ".join((await self._text(ref)).split())
        if "paragraph" in element.states:
            element.name = ""  # At most its number, which changes as others come and go.
            return
        if element.role in FIELDS and element.name in ("", element.value):
            with contextlib.suppress(Declined):
                element.name = await self._label(ref) or ""
        if not element.name and element.role not in ("generic", "group", "text"):
            if facts.description is None:
                facts.description = (await self._bus.get_each(ref, "Accessible", Description=""))["Description"]
            said = " ".join(re.sub(r"</?\w[^>]*>", " ", str(facts.description)).split())  # Qt's tooltips are HTML.
            element.name, element.hint = ("", said) if element.role in FIELDS else (said, "")

    async def _value(self, element: Element, ref: Ref) -> str | None:
        if element.role == "spinbutton":
            with contextlib.suppress(Declined):  # To Qt a date or a time is one too, and its number is 0.
                if re.search(r"\d[-/:]\d|\d\.\d+\.\d|[^\W\d].* \d{4}$", text := await self._text(ref)):
                    return text
        if element.role in NUMBERS:
            return f"{await self._bus.get(ref, 'Value.CurrentValue'):.15g}"
        if element.role == "textbox" and "secure" not in element.states:
            return await self._text(ref)
        if element.role == "combobox":
            with contextlib.suppress(Declined):
                name, path = await self._bus.call(ref, "Selection.GetSelectedChild", "i", 0)
                if path != NULL:
                    return str(await self._bus.get((name, path), "Accessible.Name"))
            face = [child for child in element.children if not any(one.role == "listbox" for one in child.walk())]
            shown = (inner for child in face for inner in child.walk() if "hidden" not in inner.states)
            texts = [inner.value or inner.name for inner in shown if inner.role in ("textbox", "text")]
            # GTK 4 keeps a hidden "(None)" before the choice. Qt names a combo box for what it shows.
            return texts[-1] if texts else element.name
        return None

    async def _text(self, ref: Ref) -> str:
        length = min(await self._bus.get(ref, "Text.CharacterCount"), TEXT_LIMIT)
        return str(await self._bus.call(ref, "Text.GetText", "ii", 0, length)) if length > 0 else ""

    async def _label(self, ref: Ref) -> str | None:
        for kind, others in await self._bus.call(ref, "Accessible.GetRelationSet"):
            for other in map(tuple, others) if kind == LABELLED_BY else ():
                if (
                    ROLES.get(await self._bus.call(other, "Accessible.GetRole")) != "group"
                ):  # Qt adds the box around it.
                    return " ".join((await self._bus.get(other, "Accessible.Name")).split())
        return None


def _keep_drawn_menu_bar(window: Element, panes: list[Element]) -> None:
    """An app that has GTK draw its menus offers its own too. Using those leaves the keyboard in a bar nobody sees."""
    own = {one for pane in panes for one in pane.walk() if one.role == "menubar"}
    drawn = [[item.name for item in bar.children] for bar in window.walk() if bar.role == "menubar" and bar not in own]
    for outer in [one for pane in panes for one in pane.walk()]:
        outer.children = [
            one for one in outer.children if not (one in own and [item.name for item in one.children] in drawn)
        ]


def _gtk4_name(element: Element) -> str:
    """GTK 4 names a widget that has no name for its class, and says a button's label twice."""
    name = element.name
    if element.role != "text" and re.fullmatch(r"(Gtk|Adw)[A-Z]\w+", name):
        return ""
    if element.role in ("generic", "group") and re.fullmatch(r"([A-Z][a-z]+){2,}", name):
        return ""
    if element.role == "tab" and any(inner.role == "text" for inner in element.walk()):
        return ""  # Each is called Tab. It goes by its label.
    half = name[: len(name) // 2]
    return half if element.role != "text" and name == f"{half} {half}" else name
