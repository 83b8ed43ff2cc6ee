"""Telling the person's content for a guarded file from what an agent made up.

Content is vouched for if the person has approved it or had it in place, or if it is in a repository's history and no
sandboxed command brought it there. So is a merge: a file that has no line but theirs.

An author's name proves nothing, so each command's new commits are noted as it ends.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from deskhand.journal.journal import Journal
from deskhand.journal.steps import Put, Step
from deskhand.sandbox.guards.checkouts import Checkout, blob_ids, checkout_of, read
from deskhand.workspace import protected

MIGRATIONS = (
    """CREATE TABLE vouched_content (key BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE agents_blobs (repository TEXT, blob BLOB, PRIMARY KEY (repository, blob)) WITHOUT ROWID""",
)
# More new commits than this, as in a large clone, are not read. Nothing in that history then counts as the person's.
COMMIT_LIMIT, EVERY_BLOB = 2000, b"*"
VERSIONS_READ = 200
# Its label is a branch's name or a commit's subject, which must not be able to end a quotation.
_CONFLICT_MARK = re.compile(rb"\0(={7}|[<|>]{7}( [^$`'\"\\;|&]*)?)")
_OBJECT = re.compile(rb"^[0-9a-f]{40,64}\b", re.MULTILINE)
_CHANGE = re.compile(rb":[^\0]* ([0-9a-f]{40,64}) [A-Z]+\0([^\0]+)\0")

Refs = dict[str, bytes]
"""The content of each file that holds refs."""


def _key(path: str, content: bytes) -> bytes:
    """Content that is harmless under one name may not be under another."""
    name = "/".join(path.split("/")[protected.run_later_depth(path) :]) if protected.runs_later(path) else path
    return hashlib.sha256(os.fsencode(name) + b"\0" + content).digest()


def _lines_of(content: bytes) -> set[bytes]:
    """Each with a mark, so that a line is never taken for a whole file."""
    return {b"\0" + line.rstrip(b"\r") for line in content.split(b"\n") if line.strip()}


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

    def approve(self, contents: Iterable[tuple[str, bytes]]) -> None:
        """Given paths, each with its content."""
        if keys := {(_key(path, part),) for path, content in contents for part in (content, *_lines_of(content))}:
            with self._database.write(durable=False) as db:
                db.executemany("INSERT OR IGNORE INTO vouched_content VALUES (?)", keys)

    def _is_approved(self, path: str, part: bytes) -> bool:
        return self._database.row("SELECT 1 FROM vouched_content WHERE key = ?", _key(path, part)) is not None

    def vouched(self, contents: Mapping[str, bytes]) -> set[str]:
        """Those of these paths whose content is the person's, or is merged from versions that are."""
        found = {path for path, content in contents.items() if self._is_approved(path, content)}
        for path, (folder, blobs) in self._histories(contents.keys() - found).items():
            if not blob_ids(contents[path]).isdisjoint(blobs):
                found.add(path)
                continue
            known = _lines_of(self._git.run(folder, "cat-file", "--batch", given=_lines(blobs[:VERSIONS_READ])) or b"")
            lines = {line for line in _lines_of(contents[path]) if not _CONFLICT_MARK.fullmatch(line)}
            found |= {path} if lines and all(self._is_approved(path, line) for line in lines - known) else set()
        return found

    def in_history(self, contents: Mapping[str, bytes]) -> set[str]:
        """Those of these paths that have this content in one of the person's commits."""
        histories = self._histories(contents).items()
        return {path for path, (_, blobs) in histories if not blob_ids(contents[path]).isdisjoint(blobs)}

    def _histories(self, paths: Iterable[str]) -> dict[str, tuple[str, list[bytes]]]:
        """For each that lies in a checkout: its repository, and the person's blobs of it, newest first."""
        by_checkout: dict[Checkout, dict[bytes, str]] = defaultdict(dict)
        for path in paths:
            if ".git/" not in path and (checkout := checkout_of(path)):
                by_checkout[checkout][checkout.name_of(path)] = path
        found: dict[str, tuple[str, list[bytes]]] = {}
        for checkout, named in by_checkout.items():
            blobs = self._persons_blobs(checkout.common, named)
            found |= {
                path: (checkout.common, [blob for blob, of in blobs if of == name]) for name, path in named.items()
            }
        return found

    def held_by_git(self, contents: Mapping[str, bytes]) -> set[str]:
        """Those of these paths whose repository has this content, from anyone."""
        found = set()
        for path, content in contents.items():
            if ".git/" not in path and (checkout := checkout_of(path)):
                answers = self._git.run(checkout.common, "cat-file", "--batch-check", given=_lines(blob_ids(content)))
                found |= {path} if b" blob " in (answers or b"") else set()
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
            unvouched = blobs.keys() - dict(self._persons_blobs(folder, set(blobs.values())) if blobs else ()).keys()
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

    def _persons_blobs(self, folder: str, names: Collection[bytes]) -> list[tuple[bytes, bytes]]:
        """What the person's commits hold under these names, here or in a remote that is a folder of theirs."""
        return [found for one in (folder, *self._local_remotes(folder)) for found in self._own_blobs(one, names)]

    def _own_blobs(self, folder: str, names: Collection[bytes]) -> list[tuple[bytes, bytes]]:
        try:
            rows = self._database.rows("SELECT blob FROM agents_blobs WHERE repository = ?", _identity(folder))
        except OSError:
            return []
        if EVERY_BLOB in (agents := {row[0] for row in rows}) or not (tips := _tips(self._refs_before(folder))):
            return []
        words = ("--literal-pathspecs", "rev-list", "--objects", "--full-history", "--ignore-missing", "--stdin")
        given = _lines(tips) + b"--\n" + _lines(name for name in names if b"\n" not in name)
        listed = (line.partition(b" ") for line in (self._git.run(folder, *words, given=given) or b"").splitlines())
        return [(blob, name) for blob, _, name in listed if name in names and blob not in agents]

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
