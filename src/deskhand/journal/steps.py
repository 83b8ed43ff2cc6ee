"""What a transaction is made of."""

import json
import os
import stat
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from deskhand.workspace.descriptors import read_link


class Kind(StrEnum):
    FILE = "file"
    FOLDER = "dir"
    LINK = "link"
    PIPE = "pipe"
    OTHER = "other"

    @classmethod
    def of(cls, mode: int) -> "Kind":
        match stat.S_IFMT(mode):
            case stat.S_IFREG:
                return cls.FILE
            case stat.S_IFDIR:
                return cls.FOLDER
            case stat.S_IFLNK:
                return cls.LINK
            case stat.S_IFIFO:
                return cls.PIPE
        return cls.OTHER


class Node(NamedTuple):
    """What is at one path. A file with no digest was too large to keep, and is known by its size and time."""

    kind: Kind
    mode: int
    size: int = 0
    mtime_ns: int = 0
    digest: str | None = None
    target: str | None = None
    owner: tuple[int, int] | None = None
    shared_inode: int | None = None
    """Set for a file with several names."""

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> "Node":
        kind, mode, owner = Kind.of(status.st_mode), stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)
        if kind is not Kind.FILE:
            return cls(kind, mode, target=read_link(path) if kind is Kind.LINK else None, owner=owner)
        shared = status.st_ino if status.st_nlink > 1 else None
        return cls(kind, mode, status.st_size, status.st_mtime_ns, owner=owner, shared_inode=shared)

    @property
    def restorable(self) -> bool:
        return self.digest is not None if self.kind is Kind.FILE else self.kind is not Kind.OTHER


def dump(node: Node | None) -> str | None:
    return None if node is None else json.dumps(node, separators=(",", ":"))


def load(text: str | None) -> Node | None:
    if text is None:
        return None
    kind, mode, size, mtime_ns, digest, target, owner, shared = json.loads(text)
    return Node(Kind(kind), mode, size, mtime_ns, digest, target, tuple(owner) if owner else None, shared)


def same_content(one: Node, other: Node) -> bool:
    if one.digest and other.digest:
        return one.digest == other.digest
    return (one.size, one.mtime_ns) == (other.size, other.mtime_ns)


def same(one: Node | None, other: Node | None) -> bool:
    if one is None or other is None:
        return one is other
    if one.kind is not other.kind:
        return False
    if one.kind is Kind.LINK:
        return one.target == other.target
    return one.mode == other.mode and same_content(one, other)


def is_folder(node: Node | None) -> bool:
    return node is not None and node.kind is Kind.FOLDER


@dataclass(slots=True)
class Put:
    """One path goes from `before` to `after`. None is nothing. A change of kind is two steps, through nothing."""

    path: str
    before: Node | None
    after: Node | None
    in_place: bool = False
    """The file is rewritten under its inode, so a crash can leave it half done."""
    origin: str | None = field(default=None, compare=False)
    """Where to copy content from that is not in the store."""
    appended: bytes | None = field(default=None, compare=False)

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,)

    @property
    def verb(self) -> str:
        return "created" if self.before is None else "deleted" if self.after is None else "changed"


@dataclass(slots=True)
class Rename:
    """A move. It copies nothing, whatever the size of what is moved."""

    source: str
    path: str

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.source, self.path)

    @property
    def verb(self) -> str:
        return "moved"


Step = Put | Rename
