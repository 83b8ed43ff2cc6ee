"""What a transaction is made of."""

import base64
import json
import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from deskhand.workspace.descriptors import read_link

# A larger file that a command wrote or deleted is known by its size and date, so that no command waits for its hash.
HASH_LIMIT = 64 * 1024 * 1024
UNHASHED = "zz"
"""Begins the name, in the store, of content that has no hash."""
Attributes = tuple[tuple[str, str], ...]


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


_KINDS = {kind.value: kind for kind in Kind}


def encode_attributes(values: Mapping[str, bytes]) -> Attributes:
    return tuple(sorted((name, base64.b64encode(value).decode()) for name, value in values.items()))


class Node(NamedTuple):
    """What is at one path. A file with no digest was not kept, and is known by its size and time."""

    kind: Kind
    mode: int
    size: int = 0
    mtime_ns: int = 0
    digest: str | None = None
    target: str | None = None
    owner: tuple[int, int] | None = None
    shared_inode: int | None = None
    """Set for a file with several names."""
    attributes: Attributes | None = None
    """Its extended attributes, in base 64. None where they were not read."""

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> "Node":
        kind, mode, owner = Kind.of(status.st_mode), stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)
        if kind is not Kind.FILE:
            return cls(kind, mode, target=read_link(path) if kind is Kind.LINK else None, owner=owner)
        shared = status.st_ino if status.st_nlink > 1 else None
        return cls(kind, mode, status.st_size, status.st_mtime_ns, owner=owner, shared_inode=shared)

    def with_attributes(self, values: Mapping[str, bytes]) -> "Node":
        return self._replace(attributes=encode_attributes(values))

    @property
    def attribute_values(self) -> dict[str, bytes]:
        return {name: base64.b64decode(value) for name, value in self.attributes or ()}

    @property
    def hash(self) -> str | None:
        return None if self.digest is None or self.digest.startswith(UNHASHED) else self.digest

    @property
    def restorable(self) -> bool:
        return self.digest is not None if self.kind is Kind.FILE else self.kind is not Kind.OTHER


encode = json.JSONEncoder(separators=(",", ":")).encode


def dump(node: Node | None) -> str | None:
    return None if node is None else encode(node)


def load(text: str | None) -> Node | None:
    return None if text is None else from_json(json.loads(text))


def from_json(fields: Sequence[Any] | None) -> Node | None:
    if fields is None:
        return None
    kind, mode, size, mtime_ns, digest, target, owner, shared, *rest = fields
    attributes = tuple(map(tuple, rest[0])) if rest and rest[0] is not None else None
    return Node(_KINDS[kind], mode, size, mtime_ns, digest, target, tuple(owner) if owner else None, shared, attributes)


def same_content(one: Node, other: Node) -> bool:
    if one.hash and other.hash:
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


def identical(one: Node | None, other: Node | None) -> bool:
    """The same, in owner and extended attributes too where both are known."""
    pairs = ((one.owner, other.owner), (one.attributes, other.attributes)) if one and other else ()
    return same(one, other) and all(a is None or b is None or a == b for a, b in pairs)


def is_folder(node: Node | None) -> bool:
    return node is not None and node.kind is Kind.FOLDER


@dataclass(slots=True)
class Put:
    """One path goes from `before` to `after`. None is nothing."""

    path: str
    before: Node | None
    after: Node | None
    in_place: bool = False
    """The file is rewritten under its inode, so a crash can leave it half done."""
    origin: str | None = field(default=None, compare=False)
    """Where to copy content from that is not in the store."""
    appended: bytes | None = field(default=None, compare=False)
    metadata_only: bool = False
    """Only a file's mode, owner or extended attributes change, so its content is not kept."""
    in_cache: bool = field(default=False, compare=False)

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
    in_cache: bool = field(default=False, compare=False)

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.source, self.path)

    @property
    def verb(self) -> str:
        return "moved"


Step = Put | Rename
