"""Finding the git checkout that a file lies in, without running git there."""

import contextlib
import hashlib
import os
from typing import NamedTuple

from deskhand.base.errors import ToolError
from deskhand.base.paths import ancestors
from deskhand.workspace import descriptors

READ_LIMIT = 256 * 1024 * 1024


class Checkout(NamedTuple):
    top: str
    git_folder: str
    """Where its index is."""
    common: str
    """Where its objects and refs are. In a linked worktree, that is another folder."""

    def name_of(self, path: str) -> bytes:
        return os.fsencode(path[len(self.top) + 1 :])


def read(path: str) -> bytes | None:
    """A regular file's content. An agent may have left anything there, such as a pipe."""
    with contextlib.suppress(OSError, ToolError), descriptors.open_file(path) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, READ_LIMIT))
    return None


def pointed_to(pointer: str) -> str | None:
    """Where a `.git` file or a `commondir` leads."""
    if (content := read(pointer)) is None or b"\0" in content:
        return None
    target = os.fsdecode(content.removeprefix(b"gitdir: ").rstrip(b"\r\n"))
    return os.path.realpath(os.path.join(os.path.dirname(pointer), target))


def checkout_of(path: str) -> Checkout | None:
    for top in ancestors(path):
        if os.path.lexists(folder := f"{top}/.git"):
            folder = pointed_to(folder) or folder
            return Checkout(top, folder, pointed_to(f"{folder}/commondir") or folder)
    return None


def blob_ids(content: bytes) -> set[bytes]:
    """What git may call a file with this content: by either hash, and with its line ends converted or not."""
    blobs = {b"blob %d\0%s" % (len(form), form) for form in (content, content.replace(b"\r\n", b"\n"))}
    return {hashlib.new(kind, blob).hexdigest().encode() for blob in blobs for kind in ("sha1", "sha256")}
