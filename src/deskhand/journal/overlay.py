"""The disk as it will be once some steps have been applied."""

import contextlib
import os
from dataclasses import dataclass

from deskhand.journal.steps import Node, Put, Step
from deskhand.workspace.descriptors import names_in
from deskhand.workspace.tree import PathTree

NOWHERE = ""


@dataclass(slots=True)
class _Planned:
    is_put: bool = False
    node: Node | None = None
    moved_from: str | None = None
    """The place on disk whose tree will be here, or NOWHERE for one that was moved away."""


class Overlay:
    def __init__(self) -> None:
        self._tree: PathTree[_Planned] = PathTree()

    def add(self, step: Step) -> None:
        if isinstance(step, Put):
            branch = self._tree.make(step.path)
            branch.value = _Planned(True, step.after, branch.value.moved_from if branch.value else None)
        else:
            place = self._locate(step.source)[1]
            branch = self._tree.move(step.source, step.path)
            branch.value = branch.value or _Planned()
            branch.value.moved_from = place
            self._tree.make(step.source).value = _Planned(moved_from=NOWHERE)

    def _locate(self, path: str) -> tuple[PathTree[_Planned] | None, str]:
        branch: PathTree[_Planned] | None = self._tree
        place, end = path, 0
        for name in path[1:].split("/") if path != "/" else ():
            if (branch := branch and branch.children.get(name)) is None:
                break
            end += len(name) + 1
            if branch.value and (origin := branch.value.moved_from) is not None:
                place = origin and origin + path[end:]
        return branch, place

    def trace(self, path: str) -> Node | str | None:
        """What a step will have put at `path`, or else the path on disk whose occupant will be there."""
        branch, place = self._locate(path)
        return branch.value.node if branch and branch.value and branch.value.is_put else place or None

    def names_in(self, folder: str) -> list[str]:
        branch, place = self._locate(folder)
        found = {name for name, child in branch.children.items() if child.value} if branch else set()
        if place:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                found.update(names_in(place))
        return sorted(name for name in found if self.trace(os.path.join(folder, name)) is not None)
