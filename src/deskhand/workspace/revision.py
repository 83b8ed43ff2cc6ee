"""A short name for one state of a file, so that a write can say which state it expects."""

import hashlib
import os
from typing import BinaryIO

from deskhand.base.errors import Conflict
from deskhand.base.settings import MIB
from deskhand.workspace import descriptors

# A larger file is known by its size and times, so that reading a page of it stays cheap.
HASHED = 16 * MIB


def revision_of(file: BinaryIO) -> str:
    status = os.fstat(file.fileno())
    if status.st_size > HASHED:
        return revision_of_bytes(repr((status.st_size, status.st_mtime_ns, status.st_ino)).encode())
    return revision_of_bytes(os.pread(file.fileno(), status.st_size, 0))


def revision_of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def current_revision(path: str) -> str | None:
    if descriptors.status(path) is None:
        return None
    with descriptors.open_file(path) as file:
        return revision_of(file)


def require_revision(path: str, expected: str | None) -> None:
    if expected and (current := current_revision(path)) != expected:
        raise Conflict(
            "file_revision_conflict",
            f"{path} has {'changed' if current else 'gone'} since revision {expected}. Read it again, "
            "then redo the change.",
            current_revision=current,
        )
