"""The text of documents that were searched, kept so that the next search need not convert them again.

It is a copy of what is in the person's files, so it is kept no longer than they are. It is reached only through a file
that the caller has opened, and so under the same path rules. It can be deleted at any time.
"""

import contextlib
import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from deskhand import __version__
from deskhand.base.errors import ToolError
from deskhand.base.paths import within
from deskhand.base.settings import MIB
from deskhand.journal.store import digest_of
from deskhand.packs.files.documents import require_size
from deskhand.workspace import descriptors
from deskhand.workspace.index import has_reliable_times

FOLDER, INDEX = "extracted", "index.json"
BUDGET = 256 * MIB


class Extract(NamedTuple):
    sections: list[tuple[dict[str, Any] | None, str]]
    unread: list[str]


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class TextCache:
    """Safe to use from any thread. Its methods block."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock, self._is_saved = folder, threading.RLock(), True
        self._files: dict[str, tuple[str, str]] = {}
        """By path: the file's stamp, and its content's key."""
        self._sizes: dict[str, int] = {}
        """By key, the longest unused first."""
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError):
            if (index := json.loads((folder / INDEX).read_bytes()))["version"] == __version__:
                self._files = {path: (stamp, key) for path, (stamp, key) in index["files"].items()}
        with contextlib.suppress(FileNotFoundError):
            self._sizes = {entry.name: entry.stat().st_size for entry in os.scandir(folder) if entry.name != INDEX}
        self._size = sum(self._sizes.values())

    @property
    def is_empty(self) -> bool:
        return not (self._sizes or self._files)

    def known_key(self, path: str, status: os.stat_result) -> str | None:
        stamp, key = self._files.get(path, ("", None))
        return key if stamp == stamp_of(status) else None

    def key_of(self, path: str, file: BinaryIO) -> str:
        """It names the content, so a copy or a touched file has its text at once."""
        status = os.fstat(file.fileno())
        if key := self.known_key(path, status):
            return key
        stamp = stamp_of(status) if has_reliable_times(status) else ""
        file.seek(0)
        key = f"{digest_of(file)[0]}-{__version__}"
        with self._lock:
            self._files[path], self._is_saved = (stamp, key), False
        return key

    def get(self, key: str) -> Extract | None:
        with self._lock:
            if key not in self._sizes:
                return None
            self._sizes[key] = self._sizes.pop(key)
        try:
            return Extract(*json.loads((self._folder / key).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def holds(self, key: str | None) -> bool:
        return key in self._sizes

    def put(self, key: str, extract: Extract) -> None:
        data = json.dumps(extract, ensure_ascii=False).encode(errors="replace")
        with self._lock, contextlib.suppress(OSError):  # A search goes on without it on a full disk.
            self._drop(key)
            while self._sizes and self._size + len(data) > BUDGET:
                self._drop(next(iter(self._sizes)))
            self._sizes[key], self._size = len(data), self._size + len(data)
            self._write(key, data)

    def _write(self, name: str, data: bytes) -> None:
        """Not flushed: what a crash cuts short does not parse, and is made again."""
        self._folder.mkdir(0o700, exist_ok=True)
        with open(os.open(self._folder / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)

    def _drop(self, key: str) -> None:
        self._size -= self._sizes.pop(key, 0)
        (self._folder / key).unlink(missing_ok=True)

    def _is_there(self, path: str) -> bool:
        """If it has changed, it gets a new key, and so gives up its old text."""
        try:
            if not self.known_key(path, os.lstat(path)):
                with descriptors.open_file(path) as file:
                    require_size(file, path)
                    self.key_of(path, file)
        except (OSError, ToolError):
            return False
        return True

    def sweep(self, allows: Callable[[str], bool], under: str = "/") -> None:
        """Forget the text of each file that has gone, has changed or may no longer be read."""
        paths = [path for path in list(self._files) if within(path, under)]
        gone = [path for path in paths if not (allows(path) and self._is_there(path))]
        with self._lock, contextlib.suppress(OSError):
            for path in gone:
                self._files.pop(path, None)
            for key in self._sizes.keys() - {key for _, key in self._files.values()}:
                self._drop(key)
            if not self._files:
                (self._folder / INDEX).unlink(missing_ok=True)
            elif gone or not self._is_saved:
                self._write(INDEX, json.dumps({"version": __version__, "files": self._files}).encode())
            self._is_saved = True
