"""An app's windows at one moment, as the nodes that outlines and targets are made from."""

import contextlib
import dataclasses
from collections.abc import Collection, Hashable, Iterator, Sequence

from deskhand import host
from deskhand.base.errors import Conflict, NotFound
from deskhand.base.settings import Profile
from deskhand.base.text import compact
from deskhand.gate.call import Call
from deskhand.host.desktop import CHILD_LIMIT, ELEMENT_LIMIT, App, AppKind, Element, Gone, Wanted
from deskhand.packs.desktop import layout
from deskhand.packs.desktop.desktop import Desktop, InApp, is_own_window, own_window
from deskhand.packs.desktop.memory import WINDOWS, Memory
from deskhand.shared import app_rules
from deskhand.targeting import matching, outline
from deskhand.targeting.node import FIELDS, TEXT, Node
from deskhand.targeting.target import Target

STATES = (
    *("checked", "mixed", "pressed", "selected", "expanded", "collapsed", "disabled", "readonly", "required"),
    *("invalid", "secure", "modal", "focused", "active"),
)
# Neither says that an app reacted.
PASSING = frozenset({"focused", "active"})
# Shown only if they have a name.
BOXES = frozenset({"group", "scrollarea", "toolbar", "menubar", "menu", "tablist", "img", "document", "status", "cell"})
UNSHOWN = frozenset({"generic", "scrollbar"})
NAMED_BY_CONTENT = frozenset({"button", "link", "option", "tab", "treeitem", "menuitem", "columnheader", "cell"})
PLACES = frozenset({*WINDOWS, "group", "tab", "menuitem", "toolbar", "table", "listbox", "tree", "combobox"})
CUT = f"Only the start of a long table, {CHILD_LIMIT} items of a list and {ELEMENT_LIMIT} of a window were read."
NO_WINDOW = "It has no window on this Space. The person can bring one here, or a menu may open one."
Fingerprint = dict[Hashable, tuple[str, str, str | None, frozenset[str]]]


class WindowClosed(Conflict):
    def __init__(self, app: App) -> None:
        gone = "has closed, or is on another Space" if host.MACOS else "has closed"
        super().__init__("window_closed", f"That window of {app.name} {gone}. Observe the app again.")


class View:
    def __init__(
        self,
        app: App,
        windows: Sequence[Element],
        memory: Memory,
        modal: Element | None = None,
        placed: layout.Layout | None = None,
    ) -> None:
        self.app, self.windows, self._memory, self._layout = app, windows, memory, placed or layout.Layout()
        self._labels = {label for label in self._layout.labels.values() if label.role == TEXT}
        self.modal = modal = next((window for window in windows if modal and window.ref == modal.ref), None)
        self.nodes: list[Node] = []
        self._elements: dict[str, Element] = {}
        self._nodes: dict[Hashable, Node] = {}
        self._parents: dict[Element, Element] = {}
        self._shown: list[Node] = []
        for window in windows:
            covered = bool(modal and modal.ref != window.ref and window.role != "menubar")
            self._add(window, None, covered=covered)
        memory.note(self.nodes)

    @classmethod
    async def of(cls, call: Call, app: App, where: InApp, wanted: Wanted | None = None) -> "View":
        """Every rule about windows is applied here, so it holds afresh for each reading."""
        desktop = call.service(Desktop)
        memory, windows = desktop.memory(call.session), await desktop.access.windows(app)
        others = [window for window in windows if not is_own_window(window)]
        if windows and all(window.role == "menubar" for window in others) and len(others) < len(windows):
            raise own_window()
        modal = next((window for window in reversed(others) if "modal" in window.states), None)
        chosen = _narrowed(app, others, where, memory)
        trees = []
        for window in [*chosen, *([modal] if modal and modal not in chosen else ())]:
            with contextlib.suppress(Gone):
                trees.append(await desktop.access.read(app, window, wanted or Wanted()))
        inside = [element for tree in trees for element in tree.walk()]
        if call.settings.profile is not Profile.TRUSTED and any(element.role == "terminal" for element in inside):
            raise app_rules.too_powerful(app, AppKind.TERMINAL)
        for element in inside:
            element.name = element.name or (layout.words_in(element) if element.role in NAMED_BY_CONTENT else "")
        around = {control: others for tree in trees for control, others in layout.neighbours(tree).items()}
        asked = layout.to_place(around)
        boxes = dict(zip(asked, await desktop.access.places(app, asked), strict=True))
        layout.add_tables(placed := layout.read(around, boxes), trees)
        return cls(app, trees, memory, modal, placed)

    def element(self, node: Node) -> Element:
        return self._elements[node.id]

    def node(self, element: Element) -> Node | None:
        """What stands in this view for an element of an earlier one."""
        return self._nodes.get(element.ref)

    def again(self, element: Element) -> Element | None:
        return self.element(node) if (node := self.node(element)) else None

    def above(self, element: Element) -> Iterator[Element]:
        while parent := self._parents.get(element):
            yield (element := parent)

    def window_of(self, element: Element) -> Element:
        return [element, *self.above(element)][-1]

    def inside(self, element: Element) -> list[Node]:
        return [self._nodes[inner.ref] for inner in element.walk() if inner is not element]

    def best(self, target: Target, roles: Collection[str] | None = None) -> matching.Match:
        """What is in sight beats its twin in a closed menu."""
        for element_id in filter(None, (target.element_id, target.within_element_id)):
            if element_id not in self._elements:
                raise self._memory.stale(element_id)
        if not self.windows:
            raise WindowClosed(self.app)
        in_sight = self.in_sight()
        sure = any(match.sure for match in matching.rank(in_sight, target, roles))
        nodes = in_sight if sure else self.nodes
        if roles and len(matching.rank(nodes, target, roles)) > 1:  # To be written to, it must take writing.
            writable = [node for node in nodes if "readonly" not in node.states]
            nodes = writable if any(match.sure for match in matching.rank(writable, target, roles)) else nodes
        try:
            return matching.best(nodes, target, roles)
        except NotFound as error:
            error.message += f" {CUT}" * self.cut + f" {NO_WINDOW}" * self.has_only_menus
            raise

    def in_sight(self) -> list[Node]:
        return [node for node in self.nodes if "hidden" not in self.element(node).states]

    def lines(self, left_out: Collection[str] = ()) -> list[str]:
        shown = (node for node in self._shown if node.id not in left_out)
        return outline.lines(dataclasses.replace(node, id="") if node.role == TEXT else node for node in shown)

    def beyond(self, max_depth: int | None, max_children: int | None) -> set[str]:
        """The ids of shown nodes that lie deeper in their window than `max_depth`, or after `max_children` siblings."""
        within, level, depth = set(), list(self.windows), 0
        while level and (max_depth is None or depth <= max_depth):
            within |= {element.ref for element in level}
            level, depth = [child for element in level for child in element.children[:max_children]], depth + 1
        return {node.id for node in self._shown if self.element(node).ref not in within}

    def shows(self, text: str) -> bool:
        wanted = " ".join(text.casefold().split())
        said = (f"{node.name} {node.value or ''}" for node in self._shown)
        return wanted in " ".join(" ".join(said).casefold().split())

    @property
    def has_only_menus(self) -> bool:
        """As a Mac's app has with no window open, or with all of them on other Spaces."""
        return {window.role for window in self.windows} == {"menubar"}

    @property
    def cut(self) -> bool:
        return any(element.cut for element in self._elements.values())

    @property
    def has_more(self) -> bool:
        """Whether a slower reading would find more: closed menus, or a document beyond the view."""
        return any({"unread", "paragraph"} & one.states or one.role == "gridcell" for one in self._elements.values())

    def fingerprint(self) -> Fingerprint:
        return {
            element.ref: (element.role, element.name, element.value, frozenset(element.states - PASSING))
            for element in self._elements.values()
            if element.role not in UNSHOWN
        }

    def _add(self, element: Element, parent: Node | None, *, covered: bool) -> None:
        element_id = self._memory.id_of(self.app, element)
        element.name = self._layout.labels.get(element, element).name or element.hint
        around: tuple[str, ...] = ()
        if parent:
            around = (parent.name, *parent.context) if parent.role in PLACES and parent.name else parent.context
        states = tuple(state for state in STATES if state in element.states and element.role != TEXT)
        states += (f"formula={compact(element.formula)}",) if element.formula else ()
        node = Node(
            element_id,
            element.role,
            element.name,
            element.value,
            (*states, *["covered"] * covered),
            labels=tuple(
                filter(
                    None, (element.identifier, element.hint, element.value if "paragraph" in element.states else None)
                )
            ),
            nearby=(element.value,) if element.role == "textbox" and element.value and not element.name else (),
            ancestors=(parent.id, *parent.ancestors) if parent else (),
            context=tuple(dict.fromkeys((*self._layout.rows.get(element, ()), *around))),
        )
        self._elements[node.id], self._nodes[element.ref] = element, node
        if element.role not in UNSHOWN:
            self.nodes.append(node)
        if self._is_shown(element):
            last = self._shown[-1] if self._shown else node
            if element.role in FIELDS and (last.role, last.name) == (TEXT, node.name):
                self._shown.pop()
            # That all of a window is covered is said once, of the window.
            self._shown.append(dataclasses.replace(node, states=states) if parent else node)
        # A sheet is a modal dialog inside its window.
        sheet = next((child for child in element.children if "modal" in child.states), None)
        self.modal = sheet or self.modal
        for child in element.children:
            self._parents[child] = element
            self._add(child, node, covered=covered or (sheet is not None and child is not sheet))

    def _is_shown(self, element: Element) -> bool:
        if "hidden" in element.states or element.role in UNSHOWN or element in self._labels:
            return False
        # A control's own label, or the face of a combo box, says nothing new.
        owner = next((outer for outer in self.above(element) if outer.name or outer.role in FIELDS), None)
        if element.role in ("button", "textbox", TEXT) and any(one.role == "combobox" for one in self.above(element)):
            return False
        if not element.name:
            return element.role not in (*BOXES, TEXT) or element in self._layout.blanks
        if owner is None or owner.role in WINDOWS or element.role not in (TEXT, "img", "group", "menu", "button"):
            return True
        return element.name not in owner.name if owner.role == "button" else element.name != owner.name


def _narrowed(app: App, windows: list[Element], where: InApp, memory: Memory) -> list[Element]:
    bars = [window for window in windows if window.role == "menubar"]
    windows = [window for window in windows if window not in bars]
    if where.window_handle:
        if not (windows := [window for window in windows if memory.id_of(app, window) == where.window_handle]):
            raise WindowClosed(app)
    elif where.window_index and not (windows := windows[where.window_index - 1 : where.window_index]):
        raise NotFound("window_not_found", f"{app.name} has no window {where.window_index}.")
    return [*windows, *bars]
