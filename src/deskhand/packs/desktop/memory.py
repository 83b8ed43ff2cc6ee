"""What one session has been shown: the ids of elements, and its last outlines."""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from deskhand.base.errors import Conflict
from deskhand.base.state import new_id
from deskhand.host.desktop import App, Element
from deskhand.targeting import outcomes
from deskhand.targeting.node import TEXT, Node

ELEMENTS_KEPT, OUTLINES_KEPT = 30_000, 8
WINDOWS = ("window", "dialog")


@dataclass
class Known:
    id: str
    pid: int
    role: str
    name: str
    identifier: str
    twin: bool = False
    """It has been seen beside another of its name."""


class Memory:
    def __init__(self, numbers: Iterator[int]) -> None:
        """Sessions share `numbers`, so an id is never given twice."""
        self._numbers = numbers
        self._by_key: OrderedDict[Hashable, Known] = OrderedDict()
        self._by_id: dict[str, Known] = {}
        self._outlines: OrderedDict[str, list[str]] = OrderedDict()
        self.ticks: dict[Hashable, bool] = {}
        """For each text that has been watched, whether it changes by itself."""
        self.typed: dict[int, Element] = {}
        """For each app, the field that the last action wrote in, as it then stood. The next key is meant for it."""

    def id_of(self, app: App, element: Element) -> str:
        """Lists reuse their rows, so an element with another name is another element. A window stays itself."""
        name = "" if element.role in (*WINDOWS, TEXT) else element.name
        if (key := (app.pid, element.ref, element.role, name)) not in self._by_key:
            known = Known(f"e{next(self._numbers)}", app.pid, element.role, element.name, element.identifier)
            self._by_key[key] = self._by_id[known.id] = known
            if len(self._by_key) > ELEMENTS_KEPT:
                del self._by_id[self._by_key.popitem(last=False)[1].id]
        self._by_key.move_to_end(key)
        return self._by_key[key].id

    def note(self, nodes: Sequence[Node]) -> None:
        """How they were last seen."""
        counts = Counter((node.role, node.name) for node in nodes)
        for node in nodes:
            if known := self._by_id.get(node.id):
                known.name, known.twin = node.name, known.twin or counts[node.role, node.name] > 1

    def name_of(self, element_id: str) -> str:
        return self._by_id[element_id].name if element_id in self._by_id else ""

    def knows(self, element_id: str) -> bool:
        return element_id in self._by_id

    def told(self, element_id: str) -> str:
        known = self._by_id.get(element_id)
        return f"({known.role} {known.name!r})" if known else ""

    def pid_of(self, element_id: str) -> int:
        if element_id not in self._by_id:
            raise self.stale(element_id)
        return self._by_id[element_id].pid

    def stale(self, element_id: str) -> Conflict:
        known = self._by_id.get(element_id)
        error = outcomes.stale(element_id, Node(known.id, known.role, known.name) if known else None)
        if known:
            error.details |= {"identifier": known.identifier or None, "had_twins": known.twin or None}
        return error

    def keep(self, lines: list[str]) -> str:
        self._outlines[observation_id := new_id("obs")] = lines
        if len(self._outlines) > OUTLINES_KEPT:
            self._outlines.popitem(last=False)
        return observation_id

    def outline(self, observation_id: str) -> list[str] | None:
        return self._outlines.get(observation_id)
