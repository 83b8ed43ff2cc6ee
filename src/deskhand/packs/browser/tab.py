"""A tab as agents know it: its handle, the ids of its elements, and what was last seen and tried in it."""

import asyncio
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from deskhand.base.errors import Conflict
from deskhand.base.state import new_id
from deskhand.gate.sessions import Session
from deskhand.packs.browser.driver import Answer, Browser, Frame, Page
from deskhand.packs.browser.sites import BLANK
from deskhand.targeting import outcomes
from deskhand.targeting.node import Node

ELEMENTS_KEPT, OBSERVATIONS_KEPT = 30_000, 8


@dataclass(frozen=True)
class Element:
    node: Node
    frame: Frame
    document: str
    number: int
    """The page script's, which means something in that document alone."""
    multiline: bool = False


class Elements:
    """Ids come from one count for all tabs and are never used again, so an old one can name nothing new."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers = numbers
        self._ids: OrderedDict[tuple[str, int], str] = OrderedDict()
        self._known: dict[str, Element] = {}
        self._twins: set[str] = set()

    def _id(self, document: str, number: int) -> str:
        if (key := (document, number)) in self._ids:
            self._ids.move_to_end(key)
        else:
            self._ids[key] = f"e{next(self._numbers)}"
            if len(self._ids) > ELEMENTS_KEPT:
                self._known.pop(oldest := self._ids.popitem(last=False)[1], None)
                self._twins.discard(oldest)
        return self._ids[key]

    def note(self, described: Answer, frame: Frame, document: str, around: tuple[str, ...] = ()) -> Element:
        node = Node(
            self._id(document, described["id"]),
            described["role"],
            described.get("name") or "",
            described.get("value"),
            tuple(described.get("states", ())),
            tuple(described.get("labels", ())),
            tuple(self._id(document, number) for number in described.get("ancestors", ())),
            (*described.get("context", ()), *around),
            described.get("leads_to"),
            tuple(described.get("nearby", ())),
            bool(described.get("borrowed")),
        )
        self._known[node.id] = element = Element(
            node, frame, document, described["id"], bool(described.get("multiline"))
        )
        if described.get("twin"):
            self._twins.add(node.id)
        return element

    def seen_together(self, nodes: Sequence[Node]) -> None:
        """In one look. An element's successor after a redraw is never seen beside it, so it is no twin."""
        distinct = {node.id: (node.role, node.name) for node in nodes if node.id}
        counts = Counter(distinct.values())
        self._twins.update(element_id for element_id, kind in distinct.items() if counts[kind] > 1)

    def stale(self, element: Element) -> Conflict:
        error = outcomes.stale(element.node.id, element.node)
        error.details["had_twins"] = element.node.id in self._twins or None
        return error

    def has(self, element_id: str) -> bool:
        return element_id in self._known

    def get(self, element_id: str) -> Element:
        if element_id not in self._known:
            raise outcomes.stale(element_id, None)
        return self._known[element_id]


@dataclass(eq=False)
class Tab:
    browser: Browser
    native: str
    elements: Elements
    handle: str = field(default_factory=lambda: new_id("tab"))
    url: str = BLANK
    title: str = ""
    page: Page | None = None
    ours: bool = False
    """An agent opened it."""
    driver: Session | None = None
    """The session that last acted in it."""
    seen_by: set[str] = field(default_factory=set)
    """The sessions that have looked since then."""
    used_at: float = field(default_factory=time.monotonic)
    stirred_at: float = 0
    """When it was last opened or acted in. For a moment after, more may be about to appear."""
    observations: OrderedDict[str, list[str]] = field(default_factory=OrderedDict)
    fruitless: dict[object, tuple[object, int]] = field(default_factory=dict)
    """For each action that changed nothing: the state of the page, and how often it was tried in that state."""
    staged: list[Path] = field(default_factory=list)
    """Folders of uploads, which the browser reads only when the form is sent."""
    typed_secrets: deque[str] = field(default_factory=lambda: deque(maxlen=20))
    """What an agent typed into secret fields, to mask it in the requests that send it."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    resting: asyncio.Task[None] | None = None

    @property
    def resource(self) -> str:
        return f"browser_tab:{self.handle}"

    def remember(self, lines: list[str]) -> str:
        self.observations[observation := new_id("obs")] = lines
        if len(self.observations) > OBSERVATIONS_KEPT:
            self.observations.popitem(last=False)
        return observation
