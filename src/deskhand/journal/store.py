"""Old content, under its SHA-256. With the recordings on their way here, the only place in the state folder that may
hold a secret from a file.
"""

import contextlib
import hashlib
import os
import secrets
import threading
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import BinaryIO

from deskhand.base.errors import Unavailable
from deskhand.host.disk import Disk
from deskhand.journal.copying import CHUNK, copy_content
from deskhand.journal.steps import HASH_LIMIT, UNHASHED


def digest_of(file: BinaryIO, copy: BinaryIO | None = None) -> tuple[str, int]:
    digest, size = hashlib.sha256(), 0
    while chunk := file.read(CHUNK):
        digest.update(chunk)
        size += len(chunk)
        if copy:
            copy.write(chunk)
    return digest.hexdigest(), size


def _create(path: str) -> BinaryIO:
    return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


class Store:
    def __init__(self, folder: Path, disk: Disk) -> None:
        self._folder, self._disk = str(folder), disk
        self._unflushed: set[str] = set()
        self._adding, self._flushing = threading.Lock(), threading.Lock()
        self._spared: dict[object, set[str]] = {}

    @property
    def folder(self) -> str:
        return self._folder

    @contextlib.contextmanager
    def sparing(self) -> Iterator[set[str]]:
        """No sweep removes what is kept during the block, which must end after the database has come to name it."""
        with self._adding:
            spared = self._spared[key := object()] = set()
        try:
            yield spared
        finally:
            with self._adding:
                del self._spared[key]

    def _path(self, digest: str) -> str:
        return f"{self._folder}/{digest[:2]}/{digest[2:]}"

    def _draft(self) -> str:
        return f"{self._folder}/draft-{secrets.token_hex(8)}"

    def size(self, digest: str) -> int | None:
        try:
            return os.stat(self._path(digest)).st_size
        except FileNotFoundError:
            return None

    def _spare(self, digest: str) -> None:
        with self._adding:
            for spared in self._spared.values():
                spared.add(digest)

    def was_emptied(self) -> bool:
        """Since this was last asked. It is then ready for use again."""
        if emptied := not os.path.isdir(marker := f"{self._folder}/in-use"):
            os.makedirs(self._folder, 0o700, exist_ok=True)
            os.makedirs(marker, 0o700, exist_ok=True)
        return emptied

    def digests(self) -> Iterator[str]:
        for shard in os.scandir(self._folder):
            yield from (shard.name + name for name in (os.listdir(shard) if shard.is_dir() else ()))

    def is_intact(self, digest: str) -> bool:
        """This reads it all."""
        try:
            self.copy_out(digest, None)
        except (Unavailable, OSError):
            return False
        return True

    def open(self, digest: str) -> BinaryIO:
        """Checked first."""
        self.copy_out(digest, None)
        return open(self._path(digest), "rb")

    def holds(self, digest: str, size: int) -> bool:
        self._spare(digest)
        return self.size(digest) == size  # A loss of power can leave a short one.

    def _admit(self, draft: str, digest: str) -> None:
        path = self._path(digest)
        with self._adding:
            try:
                os.rename(draft, path)
            except FileNotFoundError:
                os.mkdir(os.path.dirname(path), 0o700)
                os.rename(draft, path)
                self._unflushed.add(os.path.dirname(path))
            self._unflushed.add(path)

    def keep_bytes(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if not (self.holds(digest, len(data)) and self.read(digest) == data):  # What is there may have been damaged.
            with _create(draft := self._draft()) as file:
                file.write(data)
            self._admit(draft, digest)
        return digest

    def keep_file(self, file: BinaryIO) -> tuple[str, int]:
        """The digest and size of what was kept, which is what was read even if the file changed meanwhile."""
        if os.fstat(file.fileno()).st_size <= CHUNK:
            return self.keep_bytes(data := file.read()), len(data)
        draft = self._draft()
        try:
            if self._disk.clone(file.fileno(), draft):
                with open(draft, "rb") as clone:
                    digest, size = digest_of(clone)
            else:
                with _create(draft) as copy:
                    digest, size = digest_of(file, copy)
            self._spare(digest)
            self._admit(draft, digest)
        finally:
            Path(draft).unlink(missing_ok=True)
        return digest, size

    def adopt(self, path: str, file: BinaryIO) -> tuple[str, int]:
        """Keep, without copying it, an open file in the state folder that nothing else can write to any more."""
        size = os.fstat(file.fileno()).st_size
        digest = f"{UNHASHED}{secrets.token_hex(16)}-{size}" if size > HASH_LIMIT else digest_of(file)[0]
        if not (self.holds(digest, size) and self.is_intact(digest)):
            os.fchmod(file.fileno(), 0o600)
            try:
                os.link(path, draft := self._draft())
            except PermissionError:  # The state folder is on a disk that has no hard links.
                file.seek(0)
                return self.keep_file(file)
            self._admit(draft, digest)
        return digest, size

    def rehash(self, digest: str) -> str:
        """The hash of content that was kept without one, under which it is now kept too."""
        with open(self._path(digest), "rb") as file:
            hashed, size = digest_of(file)
        if not self.holds(hashed, size):
            os.link(self._path(digest), draft := self._draft())
            self._admit(draft, hashed)
        return hashed

    def can_clone(self, file: BinaryIO) -> bool:
        """Whether keeping files from this one's disk takes no space."""
        if cloned := self._disk.clone(file.fileno(), draft := self._draft()):
            os.unlink(draft)
        return cloned

    def flush(self) -> None:
        """Once this returns, all that was kept before it survives a loss of power."""
        with self._flushing:
            with self._adding:
                paths, self._unflushed = self._unflushed, set()
            self._disk.flush(paths | {os.path.dirname(path) for path in paths})

    def read(self, digest: str) -> bytes | None:
        try:
            return Path(self._path(digest)).read_bytes()
        except FileNotFoundError:
            return None

    def copy_out(self, digest: str, destination: BinaryIO | None) -> None:
        """Write kept content out and check it. With no destination, only check it."""
        try:
            with open(self._path(digest), "rb") as file:
                if not digest.startswith(UNHASHED):
                    intact = digest_of(file, destination)[0] == digest
                elif (intact := digest.endswith(f"-{os.fstat(file.fileno()).st_size}")) and destination:
                    destination.truncate(0)
                    destination.seek(copy_content(file.fileno(), destination.fileno()))
        except FileNotFoundError:
            intact = False
        if not intact:
            raise Unavailable("snapshot_damaged", f"The kept content {self._path(digest)} is missing or damaged.")

    def sweep(self, find_wanted: Callable[[], Container[str]]) -> None:
        """Remove all else. Whatever adds to the store meanwhile must be `sparing` it."""
        with self.sparing() as spared:
            with self._adding:
                spared.update(*list(self._spared.values()))
            wanted = find_wanted()
            for shard in list(os.scandir(self._folder)):
                if not shard.is_dir():
                    with self._adding:
                        if len(self._spared) == 1:  # Or this draft may be one that is being written.
                            Path(shard).unlink(missing_ok=True)
                    continue
                for name in os.listdir(shard):
                    if shard.name + name not in wanted:
                        with self._adding:
                            if shard.name + name not in spared:
                                Path(shard, name).unlink(missing_ok=True)
