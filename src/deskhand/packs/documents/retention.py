"""Forgetting old versions, within the journal's limits. A change that waits for review is never forgotten."""

import sqlite3
import time

from deskhand.base.settings import MIB, Undo
from deskhand.base.times import DAY
from deskhand.journal.records import pin
from deskhand.packs.documents.records import forget_source_texts, forget_versions
from deskhand.packs.documents.store import DocumentStore

REVISIONS_KEPT = 100
# The edges of a file that is gone wait this long, since it may only be on another branch or an unplugged disk.
DELETED_DAYS = 90


def enforce(document_store: DocumentStore, limits: Undo, now: float) -> None:
    document_store.contents.clear()
    oldest = now - limits.keep_days * DAY
    document_store.used_at = {name: at for name, at in document_store.used_at.copy().items() if at >= oldest}
    with document_store.writing(durable=False) as db:
        _forget_versions(db, oldest, limits.keep_mb * MIB)
        _thin_dependencies(db)
        db.execute(
            "DELETE FROM coherence_revisions WHERE document IN"
            " (SELECT id FROM documents WHERE disk IS NULL AND changed_at < ?)",
            (now - DELETED_DAYS * DAY,),
        )
        idle = db.execute(
            "SELECT id FROM documents d WHERE changed_at < ?1 AND typing IS NULL"
            " AND id NOT IN (SELECT document FROM document_tabs UNION SELECT document FROM document_threads"
            " UNION SELECT document FROM document_versions UNION SELECT document FROM coherence_revisions r"
            " WHERE at >= ?1 OR EXISTS (SELECT 1 FROM coherence_edges WHERE output = r.id OR pinned = r.id))",
            (oldest,),
        )
        for document_id in {row[0] for row in idle.fetchall()} - set(document_store.used_at.copy()):
            db.execute("DELETE FROM documents WHERE id = ?", (document_id,))
            pin(db, document_id)
        forget_source_texts(db)
        db.execute("DELETE FROM coherence_grants WHERE until < ?", (time.time(),))


def _forget_versions(db: sqlite3.Connection, oldest: float, max_bytes: int) -> None:
    # Newest first, so a revert is met before the change that it took back, which goes no later than it does.
    rows = db.execute(
        "SELECT id, at, size FROM document_versions WHERE review IS NULL OR review NOT IN ('unreviewed', 'conflict')"
        " ORDER BY at DESC"
    )
    forget_versions(
        db, [row["id"] for row in rows.fetchall() if (max_bytes := max_bytes - row["size"]) < 0 or row["at"] < oldest]
    )


def _thin_dependencies(db: sqlite3.Connection) -> None:
    """Of each document's older revisions, only those stay that an edge pins. Ancestry is kept across the gaps."""
    rows = db.execute(
        "SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY document ORDER BY at DESC) AS age"
        " FROM coherence_revisions) WHERE age > ?"
        " AND id NOT IN (SELECT pinned FROM coherence_edges UNION SELECT revision FROM coherence_heads)",
        (REVISIONS_KEPT,),
    )
    for (revision,) in rows.fetchall():
        db.execute(
            "UPDATE coherence_revisions SET parent = (SELECT parent FROM coherence_revisions WHERE id = ?1)"
            " WHERE parent = ?1",
            (revision,),
        )
        db.execute("DELETE FROM coherence_revisions WHERE id = ?", (revision,))
