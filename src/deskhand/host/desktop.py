"""Other programs' windows: their accessibility trees, and the screen, keyboard and pointer that they share."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, Protocol

from deskhand.base.errors import Conflict, Invalid, Retry, Unavailable

if TYPE_CHECKING:
    from PIL.Image import Image

ANSWER_SECONDS = 3
ELEMENT_LIMIT, CHILD_LIMIT, CELL_LIMIT, DEPTH_LIMIT, TEXT_LIMIT = 5000, 500, 2000, 80, 200_000

Modifier = Literal["shift", "control", "alt", "meta"]
Point = tuple[float, float]


class AppKind(StrEnum):
    """Apps through which an agent could do what its profile does not allow."""

    TERMINAL = "terminal"
    BROWSER = "browser"
    LAUNCHER = "launcher"
    SETTINGS = "settings app"


@dataclass(frozen=True)
class App:
    name: str
    names: frozenset[str]
    """All that it goes by, case-folded: its name, its program's, its bundle's or desktop entry's."""
    kind: AppKind | None = None
    pid: int = 0
    """0 for one that is installed and not running."""
    ref: Hashable = None
    reachable: bool = True
    """False for one that has a window and is unknown to accessibility."""


@dataclass(frozen=True)
class Box:
    """In points from the top left corner of the window's picture."""

    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def holds(self, point: Point) -> bool:
        return self.x <= point[0] < self.x + self.width and self.y <= point[1] < self.y + self.height


@dataclass(eq=False)
class Element:
    ref: Hashable
    role: str
    """ARIA's, or one of window, text, terminal and scrollarea."""
    name: str = ""
    value: str | None = None
    states: set[str] = field(default_factory=set)
    """Of disabled, checked, mixed, pressed, selected, expanded, collapsed, focused, readonly, required, invalid,
    secure, horizontal, haspopup, modal and active; `hidden` for what is inside a closed menu; `unread` for a closed
    menu whose items were not asked for; and `paragraph` for a part of a document."""
    identifier: str = ""
    hint: str = ""
    """A nameless field's tooltip. The label that stands beside it is a better name."""
    children: list["Element"] = field(default_factory=list)
    cut: bool = False
    """Some of its children were not read."""
    row: int | None = None
    """Of a cell in a table that has no elements for its rows."""
    frame: Box | None = None
    """Where a window stands on the whole screen, for a system whose titles do not tell windows apart."""
    formula: str = ""
    """Of a spreadsheet's cell. It ends in an ellipsis if the app gives only its start."""

    def walk(self) -> Iterator["Element"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass
class Wanted:
    """What to read as well, in an app where that is slow."""

    documents: bool = False
    """The cells and paragraphs that are out of view."""
    cells: set[str] = field(default_factory=set)
    """By name, even if empty."""
    named_cells_only: bool = False
    menus: set[Hashable] = field(default_factory=set)
    every_menu: bool = False


def cell_place(name: str) -> tuple[int, int] | None:
    """The row and the column of a name such as B4, from 0."""
    if not (found := re.fullmatch(r"([A-Z]{1,3})([1-9]\d{0,6})", name.strip().upper())):
        return None
    letters = enumerate(reversed(found[1]))
    return int(found[2]) - 1, sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in letters) - 1


def cell_name(row: int, column: int) -> str:
    before = cell_name(-1, column // 26 - 1)[:-1] if column >= 26 else ""
    return f"{before}{chr(ord('A') + column % 26)}{row + 1}"


class NotResponding(Unavailable):
    def __init__(self, app: App) -> None:
        message = (
            f"{app.name} did not answer in {ANSWER_SECONDS} s. It is busy or frozen. Try again, or tell the person."
        )
        super().__init__("app_not_responding", message, retry=Retry.SAFE_RETRY)


class Gone(Conflict):
    def __init__(self) -> None:
        super().__init__("element_gone", "The element, its window or its app has closed. Observe again.")


class Unsupported(Invalid):
    def __init__(self, message: str) -> None:
        super().__init__("action_not_supported", message)


class InputBusy(Conflict):
    def __init__(self) -> None:
        message = "A key or button is held, a menu is open or the screen is locked. Try again in a moment."
        super().__init__("input_busy", message, retry=Retry.SAFE_RETRY)


class Covered(Conflict):
    def __init__(self) -> None:
        super().__init__(
            "element_covered",
            "This needs the real pointer, and another window covers the place. Use an accessibility_action, or ask the "
            "person to bring the window forward.",
        )


class Accessibility(Protocol):
    """What changes something returns once the app has taken it, which says nothing of its effect: read that back."""

    async def apps(self) -> list[App]: ...

    async def windows(self, app: App) -> list[Element]:
        """Without their children."""

    async def read(self, app: App, window: Element, wanted: Wanted) -> Element:
        """The window and all that it shows. What a secure field holds is never asked for."""

    async def box(self, app: App, window: Element, element: Element) -> Box | None: ...

    async def places(self, app: App, elements: Sequence[Element]) -> list[Box | None]:
        """For comparing those of one window with each other. The corner that they count from is the system's."""

    async def press(self, app: App, element: Element) -> None:
        """What a click would do."""

    async def actions(self, app: App, element: Element) -> list[str]: ...

    async def perform(self, app: App, element: Element, action: str) -> None:
        """One of its `actions`."""

    async def choose(self, app: App, holder: Element, option: Element) -> None:
        """Select an item of a list, table, tab list or pop-up menu."""

    async def deselect(self, app: App, holder: Element, items: Sequence[Element]) -> None:
        """The holder's other items may lose their selection too."""

    async def set_text(self, app: App, element: Element, text: str) -> None: ...

    async def append_text(self, app: App, element: Element, text: str) -> None: ...

    async def caret_to_end(self, app: App, element: Element) -> None:
        """Of a `paragraph`."""

    async def set_number(self, app: App, element: Element, number: float) -> None: ...

    async def scroll(self, app: App, bar: Element, pages: float) -> None:
        """Move a scroll bar, forwards for a positive number."""

    async def focus(self, app: App, element: Element) -> None:
        """Make it the one that gets its window's keys."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Focus:
    pid: int
    window: Hashable = None


class Screen(Protocol):
    """These block."""

    def focus(self) -> Focus | None:
        """Who has the keyboard, where the system says."""

    def give_back(self, focus: Focus) -> None: ...

    def key(self, app: App, window: Element, key: str, modifiers: Sequence[Modifier]) -> None:
        """One character, or a key as the web names it: Enter, ArrowUp, F5. It goes to this window and no other."""

    def pointer(self, app: App, window: Element, path: Sequence[Point], *, right: bool, clicks: int) -> None:
        """Press at the first point and release at the last."""

    def elsewhere(self, app: App, windows: Sequence[Element]) -> int:
        """How many more windows the app seems to have, on Spaces that accessibility does not see."""

    def picture(self, app: App, window: Element) -> "Image":
        """The window alone, even if covered, at one pixel for each point."""

    def whole(self) -> "Image": ...

    def close(self) -> None: ...
