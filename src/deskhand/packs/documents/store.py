"""Where documents are kept: their rows, their content in the journal's store, and word of any failure to record."""

import contextlib
import os
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import Generic, TypeVar

from deskhand.base.errors import NotFound, Retry, Unavailable
from deskhand.gate.services import Services
from deskhand.packs.documents.records import MIGRATIONS, Document, Overwrite, Version
from deskhand.packs.documents.text.content import Content

K = TypeVar("K")
V = TypeVar("V")
TOPIC = "documents"
CONTENTS_CACHED = 4


class Recent(Generic[K, V]):
    """The last so many values that were put. Safe from any thread."""

    def __init__(self, limit: int) -> None:
        self._limit, self._lock = limit, threading.Lock()
        self._values: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        return self._values.get(key)

    def put(self, key: K, value: V) -> V:
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > self._limit:
                self._values.popitem(last=False)
        return value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()


class DocumentStore:
    def __init__(self, services: Services) -> None:
        services.database.migrate("documents", MIGRATIONS)
        self.database, self.journal, self._events = services.database, services.journal, services.events
        self.contents: Recent[str, Content] = Recent(CONTENTS_CACHED)
        self.selections: dict[str, tuple[int, int]] = {}
        """What the person has selected in each document. It follows edits."""
        self.overwrites: dict[str, Overwrite] = {}
        """Of open documents, until the person has answered."""
        self.typed_over: Recent[str, tuple[Content, bytes]] = Recent(CONTENTS_CACHED)
        """For each document, the content in which the typing began, and the bytes that it has led to."""
        self.used_at: dict[str, float] = {}
        self.fault: str | None = None
        """Why the last attempt to record failed, until one succeeds."""

    def announce(self) -> None:
        self._events.publish(TOPIC)

    def document(self, document_id: str) -> Document:
        if not (row := self.database.row("SELECT * FROM documents WHERE id = ?", document_id)):
            raise NotFound("INVALID_TAB", "That document is no longer known. Open it again.")
        return Document.of(row)

    def id_at(self, path: str) -> str | None:
        row = self.database.row("SELECT id FROM documents WHERE path = ?", os.fsencode(path))
        return row["id"] if row else None

    def versions(self, document_id: str, *, after: int = 0, limit: int = -1) -> list[Version]:
        """Newest first."""
        query = "SELECT * FROM document_versions WHERE document = ? AND number > ? ORDER BY number DESC LIMIT ?"
        return list(map(Version.of, self.database.rows(query, document_id, after, limit)))

    def version(self, document_id: str, version_id: str) -> Version:
        query = "SELECT * FROM document_versions WHERE document = ? AND id = ?"
        if not (row := self.database.row(query, document_id, version_id)):
            raise NotFound("version_not_found", "That version is no longer kept.")
        return Version.of(row)

    def backlog(self, document_id: str) -> int:
        query = "SELECT count(*) FROM document_versions WHERE document = ? AND review IN ('unreviewed', 'conflict')"
        return int(self.database.rows(query, document_id)[0][0])

    def content(self, key: str) -> Content:
        if cached := self.contents.get(key):
            return self.contents.put(key, cached)
        digest, codec = key.split()
        with self.recording((OSError,)):
            data = self.journal.store.read(digest)
        if data is None or (content := Content.of(data, codec)).key != key:
            raise Unavailable("JOURNAL_DEGRADED", "The kept text of that version is missing or damaged.")
        return self.contents.put(key, content)

    @contextlib.contextmanager
    def recording(self, kinds: tuple[type[Exception], ...] = (sqlite3.Error,)) -> Iterator[None]:
        """Turns a failure of the database or the store into a refusal, and has the page say why."""
        try:
            yield
        except kinds as error:
            self.fault = (error.strerror if isinstance(error, OSError) else None) or str(error)
            self.announce()
            message = f"The journal cannot record ({self.fault}), so nothing was changed."
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise Unavailable("JOURNAL_BUSY", message, retry=Retry.SAFE_RETRY) from error
            raise Unavailable("JOURNAL_UNAVAILABLE", f"{message} Tell the person.") from error

    @contextlib.contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """For rows that name no new content."""
        with self.recording(), self.database.write(durable=durable) as db:
            yield db
        self.announce()
