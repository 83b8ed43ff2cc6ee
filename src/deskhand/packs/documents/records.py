"""The pack's tables, and its documents and their versions as rows. Content is in the journal's store, by key."""

import os
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, fields
from enum import StrEnum

from deskhand.base.state import new_id
from deskhand.base.text import printable
from deskhand.journal.records import pin
from deskhand.packs.documents.text.content import digest_in

MIGRATIONS = (
    """
    CREATE TABLE documents (
        id TEXT PRIMARY KEY, path BLOB UNIQUE, kind TEXT NOT NULL, number INTEGER NOT NULL, current TEXT NOT NULL,
        saved TEXT, disk TEXT, typing BLOB, inode TEXT, changed_at REAL NOT NULL
    );
    CREATE TABLE document_tabs (
        id TEXT PRIMARY KEY, document TEXT NOT NULL UNIQUE REFERENCES documents ON DELETE CASCADE,
        pinned INTEGER NOT NULL DEFAULT 0, focused_at REAL NOT NULL DEFAULT 0
    );
    CREATE TABLE document_versions (
        id TEXT PRIMARY KEY, document TEXT NOT NULL REFERENCES documents ON DELETE CASCADE, number INTEGER NOT NULL,
        at REAL NOT NULL, kind TEXT NOT NULL, tool TEXT NOT NULL, client TEXT NOT NULL, session TEXT NOT NULL,
        label TEXT, before TEXT, after TEXT NOT NULL, size INTEGER NOT NULL, transaction_id TEXT, review TEXT,
        reverted_by TEXT
    );
    CREATE INDEX document_versions_in_order ON document_versions (document, number);
    CREATE TABLE document_threads (
        id TEXT PRIMARY KEY, document TEXT NOT NULL REFERENCES documents ON DELETE CASCADE, state TEXT NOT NULL,
        generation INTEGER NOT NULL, quote TEXT NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL
    );
    CREATE INDEX document_threads_by_document ON document_threads (document);
    CREATE TABLE document_comments (
        thread TEXT NOT NULL REFERENCES document_threads ON DELETE CASCADE, at REAL NOT NULL, author TEXT NOT NULL,
        label TEXT, body TEXT NOT NULL
    );
    CREATE INDEX document_comments_by_thread ON document_comments (thread);
    CREATE TABLE coherence_revisions (
        id TEXT PRIMARY KEY, document TEXT NOT NULL REFERENCES documents ON DELETE CASCADE, parent TEXT,
        meaning TEXT NOT NULL, at REAL NOT NULL
    );
    CREATE INDEX coherence_revisions_by_document ON coherence_revisions (document);
    CREATE TABLE coherence_heads (
        document TEXT PRIMARY KEY REFERENCES documents ON DELETE CASCADE, revision TEXT NOT NULL,
        number INTEGER NOT NULL, checkout TEXT NOT NULL
    );
    CREATE TABLE coherence_edges (
        txf TEXT NOT NULL, input INTEGER NOT NULL, at REAL NOT NULL, client TEXT NOT NULL,
        output TEXT NOT NULL REFERENCES coherence_revisions ON DELETE CASCADE,
        pinned TEXT NOT NULL REFERENCES coherence_revisions ON DELETE CASCADE,
        resolution TEXT, resolved_against TEXT, reason TEXT, resolved_by TEXT, grant_id TEXT, resolved_until REAL,
        PRIMARY KEY (txf, input)
    );
    CREATE INDEX coherence_edges_by_output ON coherence_edges (output);
    CREATE INDEX coherence_edges_by_pin ON coherence_edges (pinned);
    CREATE TABLE coherence_grants (
        id TEXT PRIMARY KEY, client TEXT NOT NULL, root TEXT NOT NULL, at REAL NOT NULL, until REAL NOT NULL
    )
    """,
    "ALTER TABLE documents ADD COLUMN named_codec TEXT",
    "ALTER TABLE coherence_revisions ADD COLUMN content TEXT",
)
MARKDOWN, WORKFLOW = "markdown", "yaml-workflow"
YAML_SUFFIXES = (".yml", ".yaml")
SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".mdx", ".txt", *YAML_SUFFIXES)


class Cause(StrEnum):
    """What made a version."""

    OPENED = "opened"
    OUTSIDE = "outside"
    TYPED = "typed"
    WRITE = "write"
    TRANSFORM = "transform"
    SELECTION = "selection"
    PATCH = "patch"
    FILE_TOOL = "file_tool"
    COMMAND = "command"
    UNDO = "undo"
    MERGE = "merge"
    DISCARD = "discard"
    RESTORE = "restore"
    REVERT = "revert"
    UNREVERT = "unrevert"


class Review(StrEnum):
    """Of an agent's change. Once it is closed, it has none."""

    UNREVIEWED = "unreviewed"
    CONFLICT = "conflict"
    KEPT = "kept"
    REVERTED = "reverted"
    RESOLVED = "resolved"
    UNDONE = "undone"
    """A restore or an undo has taken it out of the text."""


@dataclass(frozen=True)
class Overwrite:
    """A save by another program that took out what had been written here."""

    passages: list[str]
    found: str
    whole: str
    """What it saved, with those passages back in."""


@dataclass(frozen=True)
class Document:
    id: str
    path: str | None
    kind: str
    number: int
    """Goes up with every change to the text, so that no revision ever comes back."""
    current: str
    """The key of the latest version."""
    saved: str | None = None
    """The key of the file that the text was last in step with."""
    disk: str | None = None
    """The key of the file as it was last seen. None if there was none."""
    typing: bytes | None = None
    """The whole content, while the person has typed in it since the latest version."""
    inode: str | None = None
    changed_at: float = field(default_factory=time.time)
    named_codec: str | None = None
    """What a reader said that the file is in."""

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Document":
        values = {column.name: row[column.name] for column in fields(cls)}
        values["path"] = row["path"] and os.fsdecode(row["path"])
        return cls(**values)

    @property
    def revision(self) -> str:
        return f"{self.id[-6:]}-{self.number}"

    @property
    def title(self) -> str:
        return printable(os.path.basename(self.path)) if self.path else "Untitled"

    @property
    def dirty(self) -> bool:
        return self.typing is not None or (self.current != self.saved if self.path else self.number > 1)

    @property
    def missing(self) -> bool:
        return self.saved is not None and self.disk is None

    @property
    def divergent(self) -> bool:
        """The file changed under unsaved text, and the two could not be merged."""
        return self.disk not in (None, self.saved)

    def store(self, db: sqlite3.Connection) -> None:
        values = (self.id, self.path and os.fsencode(self.path), *astuple(self)[2:])
        db.execute(
            "INSERT INTO documents VALUES (?1,?2,?3,?4,?5,?6,?7,?8,?9,?10,?11) ON CONFLICT (id) DO UPDATE SET"
            " path = ?2, kind = ?3, number = ?4, current = ?5, saved = ?6, disk = ?7, typing = ?8, inode = ?9,"
            " changed_at = ?10, named_codec = ?11",
            values,
        )
        pin(db, self.id, map(digest_in, (self.current, self.saved, self.disk)))


def kind_of(path: str) -> str:
    return WORKFLOW if path.lower().endswith(YAML_SUFFIXES) else MARKDOWN


@dataclass(frozen=True)
class Writer:
    tool: str = ""
    client: str = ""
    session: str = ""
    label: str | None = None


@dataclass(frozen=True)
class Version:
    document: str
    number: int
    kind: Cause
    by: Writer
    before: str | None
    after: str
    size: int
    review: Review | None = None
    transaction_id: str | None = None
    reverted_by: str | None = None
    id: str = field(default_factory=lambda: new_id("v"))
    at: float = field(default_factory=time.time)

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Version":
        by = Writer(row["tool"], row["client"], row["session"], row["label"])
        values = {column.name: row[column.name] for column in fields(cls) if column.name != "by"}
        values.update(by=by, kind=Cause(row["kind"]), review=row["review"] and Review(row["review"]))
        return cls(**values)

    def store(self, db: sqlite3.Connection) -> None:
        db.execute(
            "REPLACE INTO document_versions VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            (
                *(self.id, self.document, self.number, self.at, self.kind, *astuple(self.by)),
                *(self.before, self.after, self.size, self.transaction_id, self.review, self.reverted_by),
            ),
        )
        pin(db, self.id, map(digest_in, (self.before, self.after)))


def forget_versions(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    for version_id in ids:
        db.execute("DELETE FROM document_versions WHERE id = ?", (version_id,))
        pin(db, version_id)


def keep_source_text(db: sqlite3.Connection, revision: str, key: str | None) -> None:
    """So that what has changed in a source can be shown, however long ago it was read."""
    db.execute("UPDATE coherence_revisions SET content = ? WHERE id = ?", (key, revision))
    pin(db, revision, [digest_in(key)])


def forget_source_texts(db: sqlite3.Connection, document_id: str | None = None) -> None:
    """All of one document's, or else those that nothing rests on."""
    rows = db.execute(
        "SELECT id FROM coherence_revisions WHERE content IS NOT NULL AND iif(?1 IS NULL, id NOT IN (SELECT pinned FROM"
        " coherence_edges UNION SELECT revision FROM coherence_heads UNION SELECT resolved_against FROM coherence_edges"
        " WHERE resolved_against IS NOT NULL), document = ?1)",
        (document_id,),
    )
    for (revision,) in rows.fetchall():
        keep_source_text(db, revision, None)
    db.execute("DELETE FROM pins WHERE holder GLOB 'rev_*' AND holder NOT IN (SELECT id FROM coherence_revisions)")
