"""Keeping git from seeing the quarantine's work, so that `git status` stays clean and no commit records it.

The index entry of a tracked file that waits for the person gets the size and dates of the file that stands in for it,
or git's skip-worktree bit if there is none. Both go as soon as the file changes again.
"""

import contextlib
import functools
import hashlib
import logging
import os
import re
import struct
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from deskhand.base import durability
from deskhand.journal.journal import Journal
from deskhand.sandbox.guards.checkouts import Checkout, blob_ids, checkout_of, read
from deskhand.workspace import descriptors

log = logging.getLogger(__name__)
MIGRATIONS = ("CREATE TABLE skipped_in_git (path BLOB PRIMARY KEY, state TEXT NOT NULL)",)
LOCK_SECONDS = 2
STAT_BYTES = 40
RECENT_REFS = 200


def _state(path: str) -> str:
    status = descriptors.status(path)
    return f"{status.st_ino} {status.st_ctime_ns}" if status else ""


def _by_checkout(paths: Iterable[str]) -> dict[Checkout, list[str]]:
    found = defaultdict(list)
    for path in paths:
        if ".git/" not in path and (checkout := checkout_of(path)):
            found[checkout].append(path)
    return found


def is_busy(path: str) -> bool:
    return bool((checkout := checkout_of(path)) and os.path.lexists(f"{checkout.git_folder}/index.lock"))


class GitIndexes:
    """All of it blocks."""

    def __init__(self, journal: Journal, in_workspace: Callable[[str], bool]) -> None:
        self._git, self._database, self._in_workspace = journal.git, journal.records.database, in_workspace
        self._database.migrate("git_index", MIGRATIONS)
        rows = self._database.rows("SELECT path, state FROM skipped_in_git")
        self._skipped = {os.fsdecode(path): str(state) for path, state in rows}

    def tracked(self, paths: Iterable[str], *, skips_sparse: bool = False) -> set[str]:
        """Those files that an index holds, and those folders in which it holds any."""
        found = set()
        for checkout, inside in _by_checkout(paths).items():
            names = self._git.entries(checkout.git_folder, read(f"{checkout.git_folder}/index")) or {}
            if skips_sparse and os.path.exists(f"{checkout.git_folder}/info/sparse-checkout"):
                continue
            listed = b"\0" + b"/\0".join(names) + b"/"
            found |= {path for path in inside if b"\0" + checkout.name_of(path) + b"/" in listed}
        return found

    def touched_by_git(self, paths: Collection[str]) -> set[str]:
        """Those that git may write: they are in an index, or at the tip of a recent branch, tag or stash."""
        found = self.tracked(paths)
        for checkout, inside in _by_checkout(set(paths) - found).items():
            words = ("for-each-ref", f"--count={RECENT_REFS}", "--sort=-creatordate", "--format=%(objectname)")
            tips = (self._git.run(checkout.common, *words) or b"").split()
            for path in inside:
                names = b"".join(b"%s:%s\n" % (tip, checkout.name_of(path)) for tip in tips)
                kinds = self._git.run(checkout.common, "cat-file", "--batch-check=%(objecttype)", given=names) or b""
                found |= {path} if {b"blob", b"tree"} & set(kinds.splitlines()) else set()
        return found

    def skip(self, taken: Mapping[str, bytes], outdated: Collection[str]) -> None:
        """Hide that this content was taken from each path. The `outdated` ones went back to a committed version."""
        for checkout, paths in _by_checkout(taken).items():
            own = {path: taken[path] for path in paths}
            self._rewrite(checkout, functools.partial(self._skipping, checkout, own, outdated))

    def _skipping(
        self, checkout: Checkout, taken: Mapping[str, bytes], outdated: Collection[str], index: bytes
    ) -> bytes | None:
        index = self._with_conflicts_staged(checkout, taken, index)
        blobs = {
            path: blob
            for path, blob in self._blobs(checkout, taken, index).items()
            if blob in blob_ids(taken[path]) or (path in outdated and blob not in blob_ids(read(path) or b""))
        }
        for path in blobs:
            self._skipped[path] = _state(path)
            self._database.run("REPLACE INTO skipped_in_git VALUES (?, ?)", os.fsencode(path), _state(path))
        return self._with_bit(checkout, index, blobs, skips=True)

    def _with_conflicts_staged(self, checkout: Checkout, taken: Mapping[str, bytes], index: bytes) -> bytes:
        """A file in conflict cannot be hidden from git, so it is staged as the command left it, as `git add` would."""
        entries = self._git.entries(checkout.git_folder, index) or {}
        staged: dict[bytes, list[bytes]] = {}
        for name, content in ((checkout.name_of(path), content) for path, content in taken.items()):
            if name in entries and not entries[name][0].endswith(b" 0"):
                blob = self._git.run(checkout.git_folder, "hash-object", "-w", "--no-filters", "--stdin", given=content)
                staged |= {name: [b"%s %s 0" % (entries[name][-1].split()[0], blob.strip())]} if blob else {}
        return (staged and self._git.with_entries(checkout.git_folder, index, entries, staged)) or index

    def release(self) -> None:
        """Take the bit off every file that has changed since it got it."""
        changed = {path for path, state in list(self._skipped.items()) if _state(path) != state}
        for checkout, paths in _by_checkout(changed).items():
            if not self._rewrite(checkout, functools.partial(self._releasing, checkout, paths)):
                changed -= set(paths)
        for path in changed:
            self._skipped.pop(path, None)
            self._database.run("DELETE FROM skipped_in_git WHERE path = ?", os.fsencode(path))

    def _releasing(self, checkout: Checkout, paths: list[str], index: bytes) -> bytes | None:
        return self._with_bit(checkout, index, self._blobs(checkout, paths, index), skips=False)

    @property
    def has_skipped(self) -> bool:
        return bool(self._skipped)

    def _blobs(self, checkout: Checkout, paths: Iterable[str], index: bytes) -> dict[str, bytes]:
        """Those of files that are not in the middle of a merge."""
        entries = self._git.entries(checkout.git_folder, index) or {}
        found = {path: entries.get(checkout.name_of(path), [b""])[0] for path in paths}
        return {path: entry.split()[1] for path, entry in found.items() if entry.endswith(b" 0")}

    def _with_bit(self, checkout: Checkout, index: bytes, blobs: Mapping[str, bytes], *, skips: bool) -> bytes | None:
        names = b"".join(checkout.name_of(path) + b"\0" for path in blobs if not (skips and os.path.lexists(path)))
        options = ("--index-version=3", "--skip-worktree" if skips else "--no-skip-worktree", "--stdin")
        if not (blobs and (new := self._git.updated(checkout.git_folder, index, *options, given=names))):
            return None
        for path, blob in blobs.items():
            new = _with_status(new, checkout.name_of(path), blob, descriptors.status(path) if skips else None)
        return new

    def _rewrite(self, checkout: Checkout, change: Callable[[bytes], bytes | None]) -> bool:
        """Under git's own lock. False if that stayed taken."""
        if not self._in_workspace(checkout.git_folder):
            return True
        path, deadline = f"{checkout.git_folder}/index", time.monotonic() + LOCK_SECONDS
        try:
            with descriptors.parent_of(path) as (folder, _):
                while True:
                    with contextlib.suppress(FileExistsError):
                        lock = os.open("index.lock", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
                        break
                    if time.monotonic() > deadline:
                        return False
                    time.sleep(0.02)
                is_replaced = False
                try:
                    with open(lock, "wb") as file:
                        if (index := read(path)) and (new := change(index)):
                            file.write(new)
                            file.flush()
                            durability.barrier(lock)
                            os.rename("index.lock", "index", src_dir_fd=folder, dst_dir_fd=folder)
                            is_replaced = True
                finally:
                    if not is_replaced:
                        os.unlink("index.lock", dir_fd=folder)
        except OSError:
            log.exception("A repository's index could not be changed")
        return True


def _with_status(index: bytes, name: bytes, blob: bytes, status: os.stat_result | None) -> bytes:
    """Give an entry a file's size and dates, or none, so that git reads the file anew.

    Git takes a file that matches them for unchanged. An entry is ten such numbers, its blob, two or four bytes of
    flags, and its name. A checksum ends the index.
    """
    data, raw = bytearray(index), bytes.fromhex(blob.decode())
    for found in re.finditer(re.escape(raw) + rb"(?s:..){1,2}" + re.escape(name) + b"\0", index):
        (mode,) = struct.unpack_from(">I", data, found.start() - 16)
        fields: tuple[int, ...] = (0, 0, 0, 0, 0, 0, mode, 0, 0, 0)
        if status:
            times = (*divmod(status.st_ctime_ns, 10**9), *divmod(status.st_mtime_ns, 10**9))
            fields = (*times, status.st_dev, status.st_ino, mode, status.st_uid, status.st_gid, status.st_size)
        struct.pack_into(">10I", data, found.start() - STAT_BYTES, *(field & 0xFFFFFFFF for field in fields))
    body = bytes(data[: -len(raw)])
    return body + hashlib.new("sha1" if len(raw) == 20 else "sha256", body).digest()
