"""The disk as it will be once some steps have been applied."""

import contextlib
import os

from deskhand.base.paths import within
from deskhand.journal.steps import Node, Put, Rename, Step
from deskhand.workspace.descriptors import names_in

Puts = dict[str, dict[str, Node | None]]


class Overlay:
    def __init__(self) -> None:
        self._layers: list[Puts | Rename] = []

    def add(self, step: Step) -> None:
        if isinstance(step, Put):
            if not self._layers or not isinstance(puts := self._layers[-1], dict):
                self._layers.append(puts := {})
            folder, name = os.path.split(step.path)
            puts.setdefault(folder, {})[name] = step.after
        else:
            self._layers.append(step)

    def trace(self, path: str) -> Node | str | None:
        """What a step will have put at `path`, or else the path on disk whose occupant will be there."""
        for layer in reversed(self._layers):
            if isinstance(layer, dict):
                folder, name = os.path.split(path)
                if name in layer.get(folder, ()):
                    return layer[folder][name]
            elif within(path, layer.path):
                path = layer.source + path[len(layer.path) :]
            elif within(path, layer.source):
                return None
        return path

    def names_in(self, folder: str) -> list[str]:
        found: set[str] = set()
        place = folder
        for layer in reversed(self._layers):
            if isinstance(layer, dict):
                found.update(layer.get(place, ()))
            elif within(place, layer.path):
                place = layer.source + place[len(layer.path) :]
            elif within(place, layer.source):
                break
            elif os.path.dirname(layer.path) == place:
                found.add(os.path.basename(layer.path))
        else:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                found.update(names_in(place))
        return sorted(name for name in found if self.trace(os.path.join(folder, name)) is not None)
