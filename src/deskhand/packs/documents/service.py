"""The pack's service: finds a document, hands it out under its lock, and keeps open ones in step with their files."""

import asyncio
import contextlib
import hashlib
import logging
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry, ToolError, from_os_error
from deskhand.base.state import new_id
from deskhand.base.tasks import Tasks, keep_tidy
from deskhand.base.text import printable
from deskhand.gate.services import Services
from deskhand.journal.locks import PathLocks
from deskhand.packs.documents import finding, retention
from deskhand.packs.documents.locked import THE_PERSON, LockedDocument
from deskhand.packs.documents.reading import inode_of, read_bytes
from deskhand.packs.documents.records import Cause, Document, Writer, kind_of
from deskhand.packs.documents.store import DocumentStore, Recent
from deskhand.packs.documents.tabs import Tabs
from deskhand.packs.documents.text.content import Content
from deskhand.packs.documents.text.markdown import Place
from deskhand.workspace import descriptors

log = logging.getLogger(__name__)
LOOK_SECONDS = 0.4
TEXTS_KEPT = 16
# Typing is saved once it pauses for the first, and at least as often as the second.
PAUSE_SECONDS, UNSAVED_SECONDS = 0.8, 5


class DocumentService:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.tabs = Tabs(document_store := DocumentStore(services))
        self.document_store = document_store
        self.problems: dict[str, str] = {}
        """Why an open document could not be read or saved."""
        self.seen: Recent[tuple[str, str], dict[Place, int]] = Recent(10_000)
        """The number of the revision at which a session last saw each part of a document, by its headings."""
        self.texts_given: Recent[str, str] = Recent(TEXTS_KEPT)
        """The text at each revision that an agent was lately given, by which a section is known to be unchanged."""
        self.carried: Recent[tuple[str, str], bool] = Recent(10_000)
        """The sessions that were given a revision of a document which holds changes that they have not read."""
        self.selected: Recent[tuple[str, str], tuple[int, tuple[int, int]]] = Recent(100)
        """The selection that a session last got in a document: the number of the revision, and where it was."""
        self.sources: Recent[str, dict[str, str]] = Recent(1000)
        """What each session has read since its last write: the tracked revision of each document."""
        self.stamps: Recent[str, str] = Recent(100)
        """The revision that each batch of keystrokes made, so that one sent twice counts once."""
        self._locks, self._tasks = PathLocks(), Tasks()
        self._watching: asyncio.Task[None] | None = None
        self._unsaved: dict[str, float] = {}
        self._signatures: dict[str, object] = {}

    @contextlib.contextmanager
    def holding(self, document_id: str, *, observe: bool = True) -> Iterator[LockedDocument]:
        with self._locks.holding([f"/id/{document_id}"]):
            locked = LockedDocument(self.document_store, self.document_store.document(document_id))
            self.document_store.used_at[document_id] = time.time()
            if observe:
                locked.observe()
            yield locked

    def at(self, path: str, *, new: bool = False, codec: str | None = None) -> str:
        """The document in a file. With `new`, there need be no file yet."""
        with self._locks.holding([f"/path{path}"]):
            if known := self.document_store.id_at(path):
                return known
            if (data := read_bytes(path)) is None and not new:
                raise NotFound("INVALID_PATH", f"{printable(path)} does not exist.")
            content = Content() if data is None else Content.of(data, codec)
            if data and (renamed := self._renamed_to(path, data)):
                return renamed
            key = None if data is None else content.key
            document = Document(new_id("doc"), path, kind_of(path), 1, content.key, key, key)
            LockedDocument(self.document_store, document).begin(content)
            return document.id

    def untitled(self, kind: str) -> str:
        self.tabs.require_room()
        document = Document(new_id("doc"), None, kind, 1, (content := Content()).key)
        LockedDocument(self.document_store, document).begin(content)
        return document.id

    def save_as(self, locked: LockedDocument, path: str, by: Writer) -> LockedDocument:
        """Never over another file. One that had a file leaves it as it is, and its tab goes to the new one."""
        if path == locked.document.path:
            locked.save(by)
            return locked
        require_free(path)
        if locked.document.path is None:
            if deleted := self.document_store.id_at(path):
                with self.holding(deleted, observe=False) as other, self.document_store.writing() as db:
                    replace(other.document, path=None, saved=None, disk=None).store(db)
            locked.save(by, path)
            return locked
        with self.holding(self.at(path, new=True)) as copy:
            require_free(path)
            copy.edit(locked.content, Cause.WRITE, by)
        self.tabs.hand_over(locked.document.id, copy.document.id)
        locked.discard()
        return copy

    def follow_renames(self, documents: Iterable[Document]) -> None:
        gone = [one for one in documents if one.path and one.saved and descriptors.status(one.path) is None]
        for document_id, path in (
            finding.new_places(self.document_store, self._services.path_policy(), gone) if gone else {}
        ).items():
            with self._locks.holding([f"/path{path}"]), self.holding(document_id, observe=False) as locked:
                if self.document_store.id_at(path) is None:
                    locked.move(path)

    def _renamed_to(self, path: str, data: bytes) -> str | None:
        query = "SELECT * FROM documents WHERE inode = ?1 OR substr(saved, 1, 64) = ?2 ORDER BY inode IS NOT ?1"
        for row in self.document_store.database.rows(query, inode_of(path), hashlib.sha256(data).hexdigest()):
            if finding.is_renamed(self.document_store, Document.of(row), path):
                with self.holding(row["id"], observe=False) as locked:
                    locked.move(path)
                return str(row["id"])
        return None

    def typed_in(self, document_id: str) -> None:
        self.tabs.typed_at = time.monotonic()
        self._unsaved.setdefault(document_id, time.monotonic())

    def will_save(self, document_id: str) -> bool:
        return document_id in self._unsaved

    def attend(self) -> None:
        """The editor is open, so files are watched and typing is saved. Call this on the event loop."""
        self.tabs.seen_at = time.monotonic()
        if not self._watching or self._watching.done():
            self._watching = self._tasks.start(self._watch())

    async def _watch(self) -> None:
        while self.tabs.attended or self._unsaved:
            await asyncio.to_thread(self.catch_up)
            await asyncio.sleep(LOOK_SECONDS)
        self.document_store.selections.clear()
        self.document_store.contents.clear()

    def catch_up(self, *, at_once: bool = False) -> None:
        """Save typing that has paused, and take in the open files that have changed."""
        now = time.monotonic()
        for document_id, since in list(self._unsaved.items()):
            if at_once or now - self.tabs.typed_at > PAUSE_SECONDS or now - since > UNSAVED_SECONDS:
                with self._noting(document_id), self.holding(document_id, observe=False) as locked:
                    try:
                        _save_typing(locked)
                    finally:  # Under the lock, so that no keystroke comes in between.
                        self._unsaved.pop(document_id, None)
                        self.document_store.announce()
        signatures = {}
        for document in (tab.document for tab in self.tabs.all()):
            signatures[document.id] = signature = _signature(document.path)
            if self._signatures.get(document.id, ()) != signature:
                with self._noting(document.id):
                    self.follow_renames([document])
                    with self.holding(document.id):
                        pass
        self._signatures = signatures

    @contextlib.contextmanager
    def _noting(self, document_id: str) -> Iterator[None]:
        was = self.problems.get(document_id)
        try:
            yield
            self.problems.pop(document_id, None)
        except (ToolError, OSError) as error:
            self.problems[document_id] = printable(
                (from_os_error(error) if isinstance(error, OSError) else error).message
            )
        if self.problems.get(document_id) != was:
            self.document_store.announce()

    async def _tidy(self) -> None:
        now = await asyncio.to_thread(self._services.journal.retention.clock.now)
        await asyncio.to_thread(retention.enforce, self.document_store, self._services.settings.last_good().undo, now)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["DocumentService"]:
        for row in self.document_store.database.rows("SELECT id FROM documents WHERE typing IS NOT NULL"):
            self._unsaved[row[0]] = 0  # A crash came between a keystroke and its save.
        if self._unsaved:
            self._watching = self._tasks.start(self._watch())
        self._tasks.start(keep_tidy(self._tidy, "versions"))
        try:
            yield self
        finally:
            await self._tasks.cancel()
            if self._unsaved:
                await asyncio.to_thread(self.catch_up, at_once=True)


def _save_typing(locked: LockedDocument) -> None:
    """A file that is gone is not brought back, and one that has diverged waits for the person."""
    locked.seal()
    locked.observe()
    if locked.document.disk and locked.document.dirty and not locked.document.divergent:
        locked.save(THE_PERSON)


def require_free(path: str) -> None:
    if descriptors.status(path):
        message = f"{printable(path)} exists, and a document is never saved over another file. Choose another name."
        raise Conflict("INVALID_PATH", message, retry=Retry.FIX_ARGUMENTS)


def file_name(text: str) -> str:
    if text.endswith("/"):
        raise Invalid("INVALID_PATH", f"{text} names a folder. Add the file's name.")
    return text


def _signature(path: str | None) -> object:
    with contextlib.suppress(OSError):
        if path and (status := descriptors.status(path)):
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None
