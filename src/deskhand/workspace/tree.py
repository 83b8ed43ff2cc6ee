"""Values kept by path, where moving a folder takes all under it along at no cost."""

from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class PathTree(Generic[T]):
    """A node of a trie. Paths are absolute, and are given to the root."""

    __slots__ = ("children", "name", "parent", "value")

    def __init__(self, parent: "PathTree[T] | None" = None, name: str = "") -> None:
        self.parent, self.name = parent, name
        self.children: dict[str, PathTree[T]] = {}
        self.value: T | None = None

    @property
    def path(self) -> str:
        """Where it is now. One that was taken out of the tree gives an empty path."""
        names, node = [], self
        while node.parent:
            names.append(node.name)
            node = node.parent
        return "" if node.name else "/" + "/".join(reversed(names))

    def find(self, path: str) -> "PathTree[T] | None":
        node = self
        for name in path[1:].split("/") if path != "/" else ():
            if (child := node.children.get(name)) is None:
                return None
            node = child
        return node

    def get(self, path: str) -> T | None:
        return node.value if (node := self.find(path)) else None

    def make(self, path: str) -> "PathTree[T]":
        node = self
        for name in path[1:].split("/") if path != "/" else ():
            if (child := node.children.get(name)) is None:
                child = node.children[name] = PathTree(node, name)
            node = child
        return node

    def detach(self) -> None:
        if self.parent:
            del self.parent.children[self.name]
            self.parent = None

    def remove(self, path: str) -> None:
        if node := self.find(path):
            node.detach()

    def move(self, source: str, destination: str) -> "PathTree[T]":
        """Gives the node, which replaces whatever was at the destination."""
        (node := self.make(source)).detach()
        replaced = self.make(destination)
        parent, name = replaced.parent, replaced.name
        replaced.detach()
        assert parent
        parent.children[name], node.parent, node.name = node, parent, name
        return node

    def items(self) -> Iterator[tuple[str, T]]:
        """The values at and under this node, each folder's before those in it."""
        pending = [(self.path.rstrip("/"), self)]
        while pending:
            path, node = pending.pop()
            if node.value is not None:
                yield path or "/", node.value
            pending += [(f"{path}/{name}", child) for name, child in node.children.items()]
