"""Telling the person's content for a guarded file from what an agent made up.

Content is vouched for if the person has approved it or had it in place, or if it is in a repository's history and no
sandboxed command brought it there. An author's name proves nothing, so each command's new commits are noted as it ends.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from deskhand.journal.journal import Journal
from deskhand.journal.steps import Put, Step
from deskhand.sandbox.guards.checkouts import blob_ids, checkout_of, read
from deskhand.workspace import protected

MIGRATIONS = (
    """CREATE TABLE vouched_content (key BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE agents_blobs (repository TEXT, blob BLOB, PRIMARY KEY (repository, blob)) WITHOUT ROWID""",
)
# More new commits than this, as in a large clone, are not read. Nothing in that history then counts as the person's.
COMMIT_LIMIT, EVERY_BLOB = 2000, b"*"
_OBJECT = re.compile(rb"^[0-9a-f]{40,64}\b", re.MULTILINE)
_CHANGE = re.compile(rb":[^\0]* ([0-9a-f]{40,64}) [A-Z]+\0([^\0]+)\0")

Refs = dict[str, bytes]
"""The content of each file that holds refs."""


def _key(path: str, digest: str) -> bytes:
    """Content that is harmless under one name may not be under another."""
    name = "/".join(path.split("/")[protected.run_later_depth(path) :]) if protected.runs_later(path) else path
    return hashlib.sha256(os.fsencode(f"{name}\0{digest}")).digest()


def _refs_now(folder: str) -> Refs:
    paths = [f"{folder}/HEAD", f"{folder}/packed-refs"]
    for top in ("refs", "worktrees"):
        paths += [f"{inner}/{name}" for inner, _, names in os.walk(f"{folder}/{top}") for name in names]
    return {path: content for path in paths if protected.repository_of_ref(path) and (content := read(path))}


def _tips(refs: Refs) -> set[bytes]:
    return {tip for content in refs.values() for tip in _OBJECT.findall(content)}


def _identity(folder: str) -> str:
    """It lasts through a move."""
    return str(os.stat(folder).st_ino)


def _lines(objects: Iterable[bytes], prefix: bytes = b"") -> bytes:
    return b"".join(prefix + name + b"\n" for name in objects)


class Vouching:
    """All of it blocks."""

    def __init__(self, journal: Journal, is_private: Callable[[str], bool]) -> None:
        """`is_private` tells the places outside the workspaces where an agent can write."""
        self._journal, self._git, self._database = journal, journal.git, journal.records.database
        self._database.migrate("vouching", MIGRATIONS)
        self._is_private = is_private
        self.unnoted: set[str] = set()
        """The transactions of sandboxed runs whose commits have not been noted yet."""

    def approve(self, digests: Iterable[tuple[str, str]]) -> None:
        """Given paths, each with the SHA-256 of its content."""
        if keys := [(_key(path, digest),) for path, digest in digests]:
            with self._database.write(durable=False) as db:
                db.executemany("INSERT OR IGNORE INTO vouched_content VALUES (?)", keys)

    def vouched(self, contents: Mapping[str, bytes]) -> set[str]:
        """Those of these paths whose content is the person's."""
        keys = {path: _key(path, hashlib.sha256(content).hexdigest()) for path, content in contents.items()}
        found = {path for path in keys if self._database.row("SELECT 1 FROM vouched_content WHERE key = ?", keys[path])}
        return found | self.in_history({path: contents[path] for path in contents.keys() - found})

    def in_history(self, contents: Mapping[str, bytes]) -> set[str]:
        """Those of these paths that have this content in one of the person's commits."""
        found: set[str] = set()
        by_repository: dict[tuple[str, str], dict[bytes, str]] = defaultdict(dict)
        for path in contents:
            if ".git/" not in path and (checkout := checkout_of(path)):
                by_repository[checkout.top, checkout.common][checkout.name_of(path)] = path
        for (_, folder), paths in by_repository.items():
            blobs = self._persons_blobs(folder, paths)
            found |= {path for path in paths.values() if not blobs.isdisjoint(blob_ids(contents[path]))}
        return found

    def note_commits(self, transaction_id: str, steps: Iterable[Step]) -> dict[str, bytes]:
        """Remember the guarded content that a run has brought into repositories.

        Gives that of it which the run committed itself, under the path where a checkout would put it.
        """
        committed: dict[str, bytes] = {}
        for folder in {folder for step in steps if (folder := _repository(step))}:
            if os.path.isdir(f"{folder}/objects"):
                committed |= self._note(folder)
        self.unnoted.discard(transaction_id)
        return committed

    def _note(self, folder: str) -> dict[str, bytes]:
        now, before = _refs_now(folder), self._refs_before(folder)
        if (blobs := self._guarded_blobs(folder, _tips(now), _tips(before))) is None:
            blobs, unvouched = {}, {EVERY_BLOB}
        else:
            unvouched = blobs.keys() - self._persons_blobs(folder, set(blobs.values())) if blobs else set()
        if not unvouched:
            return {}
        with self._database.write() as db:
            rows = [(_identity(folder), blob) for blob in unvouched]
            db.executemany("INSERT OR IGNORE INTO agents_blobs VALUES (?, ?)", rows)
        fetched = {path: content for path, content in now.items() if "/refs/heads/" not in path}
        fetched.pop(f"{folder}/HEAD", None)
        own = self._guarded_blobs(folder, _tips(now), _tips(before) | _tips(fetched)) if before else None
        top = folder.removesuffix("/.git")
        return {
            f"{top}/{os.fsdecode(name)}": self._git.run(folder, "cat-file", "blob", blob.decode()) or b""
            for blob, name in reversed((own or {}).items())
            if blob in unvouched
        }

    def _guarded_blobs(self, folder: str, tips: set[bytes], known: set[bytes]) -> dict[bytes, bytes] | None:
        """Each with its name, newest first, from the commits that only `tips` lead to. None if that cannot be told."""
        if os.path.lexists(f"{folder}/reftable"):
            return None
        if tips <= known:
            return {}
        words = ("rev-list", "--ignore-missing", f"--max-count={COMMIT_LIMIT}", "--stdin")
        commits = self._git.run(folder, *words, given=_lines(tips - known) + _lines(known, b"^"))
        if commits is None or commits.count(b"\n") >= COMMIT_LIMIT:
            return None
        options = ("--stdin", "-r", "-c", "--root", "--raw", "-z", "--no-renames", "--no-commit-id")
        if (changes := self._git.run(folder, "diff-tree", *options, given=commits)) is None:
            return None
        found = _CHANGE.findall(changes)
        return {
            blob: name for blob, name in found if blob.strip(b"0") and protected.runs_later("/" + os.fsdecode(name))
        }

    def _refs_before(self, folder: str) -> Refs:
        """As they were before the runs whose commits have not been noted yet."""
        refs, key, seen = _refs_now(folder), os.fsencode(folder), set[tuple[str, str]]()
        for transaction_id in list(self.unnoted):
            query = "WHERE (path = ? OR path BETWEEN ? AND ?) AND transaction_id = ? ORDER BY position, id"
            for step in (
                one.step for one in self._journal.records.select(query, key, key + b"/", key + b"/\xff", transaction_id)
            ):
                if _repository(step) != folder:
                    continue
                if not isinstance(step, Put):
                    return {}
                if (transaction_id, step.path) not in seen:
                    digest, is_shared = step.before and step.before.digest, any(path == step.path for _, path in seen)
                    refs[step.path] = b"" if is_shared or not digest else self._journal.store.read(digest) or b""
                    seen.add((transaction_id, step.path))
        return refs

    def _persons_blobs(self, folder: str, names: Collection[bytes]) -> set[bytes]:
        """What the person's commits hold under these names, here or in a remote that is a folder of theirs."""
        return {blob for one in (folder, *self._local_remotes(folder)) for blob in self._own_blobs(one, names)}

    def _own_blobs(self, folder: str, names: Collection[bytes]) -> set[bytes]:
        try:
            rows = self._database.rows("SELECT blob FROM agents_blobs WHERE repository = ?", _identity(folder))
        except OSError:
            return set()
        if EVERY_BLOB in (agents := {row[0] for row in rows}) or not (tips := _tips(self._refs_before(folder))):
            return set()
        words = ("--literal-pathspecs", "rev-list", "--objects", "--full-history", "--ignore-missing", "--stdin")
        given = _lines(tips) + b"--\n" + _lines(name for name in names if b"\n" not in name)
        listed = (line.partition(b" ") for line in (self._git.run(folder, *words, given=given) or b"").splitlines())
        return {blob for blob, _, name in listed if name in names} - agents

    def _local_remotes(self, folder: str) -> list[str]:
        found = []
        for address in re.findall(rb"(?m)^\s*url = (?:file://)?([./][^\0\r\n]*)", read(f"{folder}/config") or b""):
            place = os.path.realpath(os.path.join(folder.removesuffix("/.git"), os.fsdecode(address)))
            place = f"{place}/.git" if os.path.isdir(f"{place}/.git") else place
            is_watched = place.endswith(".git") and protected.REBUILDABLE.isdisjoint(place.split("/"))
            found += [place] if is_watched and not os.path.islink(place) and not self._is_private(place) else []
        return found


def _repository(step: Step) -> str | None:
    """The git folder whose refs a step changes."""
    is_moved_whole = not isinstance(step, Put) and step.path.endswith(".git")
    return step.path if is_moved_whole else protected.repository_of_ref(step.path)
