"""Coherence: which documents were written from sources that have since changed.

Each document has a tree of *revisions*, and a head. A write makes an *edge* from the revision of each source that
was read to the one that was written. The edge is live while that is its document's head, and stale once the source's
head has moved on.
"""

import contextlib
import hashlib
import sqlite3
import time
import unicodedata
from collections.abc import Callable, Collection, Iterable
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

from deskhand.base.differences import same_ends
from deskhand.base.errors import Conflict, Invalid, NotFound, Retry, ToolError, Unavailable
from deskhand.base.state import new_id
from deskhand.base.text import printable
from deskhand.packs.documents.locked import Also, LockedDocument
from deskhand.packs.documents.records import Cause, Document, Version, keep_source_text
from deskhand.packs.documents.service import DocumentService
from deskhand.packs.documents.text.content import Content
from deskhand.workspace import descriptors

Resolution = Literal["accept-newer", "waive"]
SOURCES_LIMIT = 200
# An edit that leaves this many in a hundred of the letters is no rewrite, so the text still rests on its sources.
ALIKE, LETTERS_COMPARED = 60, 20_000
_REVERTS = (Cause.REVERT, Cause.UNREVERT)
_RETURNS = (*_REVERTS, Cause.UNDO, Cause.RESTORE, Cause.DISCARD)
_LIVE = """
    SELECT e.*, down.document AS downstream, up.document AS upstream, head.revision AS latest FROM coherence_edges e
    JOIN coherence_heads down ON down.revision = e.output JOIN coherence_revisions up ON up.id = e.pinned
    JOIN coherence_heads head ON head.document = up.document ORDER BY e.txf, e.input
"""


class Freshness(StrEnum):
    FRESH = "fresh"
    STALE = "version-stale"
    DIVERGED = "diverged"
    WAIVED = "waived"


class Edge(BaseModel):
    txf: str
    input: int
    upstream: str
    upstream_path: str
    upstream_rev: str
    pinned: str
    downstream: str
    downstream_path: str
    downstream_rev: str
    state: Freshness
    client: str
    """Who wrote the downstream."""
    reason: str | None = None
    resolved_by: str | None = None

    model_config = {"defer_build": True}


def _meaning(text: str) -> str:
    return hashlib.sha256(unicodedata.normalize("NFC", text).encode()).hexdigest()


def _checkout(path: str | None) -> str:
    """Changes when git moves the working tree that holds a path to another commit. Git is not run for it."""
    while path and (path := path.rpartition("/")[0]):
        with contextlib.suppress(OSError, ToolError):
            if descriptors.status(git := f"{path}/.git"):
                with contextlib.suppress(Invalid), descriptors.open_file(git) as file:  # A worktree's is a pointer.
                    git = file.read(4096).decode(errors="replace").removeprefix("gitdir:").strip()
                found = [descriptors.status(f"{git}/{name}") for name in ("HEAD", "logs/HEAD") if git.startswith("/")]
                return repr([(status.st_mtime_ns, status.st_size) for status in found if status])
    return ""


def head(locked: LockedDocument) -> str:
    """The revision that the document is at, which is made now if its text is new.

    A checkout, or taking a change back, returns to the revision that had this text, and so to its edges.
    """
    locked.seal()
    document, database = locked.document, locked.document_store.database
    row = database.row(
        "SELECT * FROM coherence_heads h JOIN coherence_revisions r ON r.id = h.revision WHERE h.document = ?",
        document.id,
    )
    checkout = _checkout(document.path)
    if row and (row["number"], row["checkout"]) == (document.number, checkout):
        return str(row["revision"])
    meaning, revision = _meaning(locked.text), None
    since = locked.document_store.versions(document.id, after=row["number"]) if row else []
    if row and row["meaning"] == meaning:
        revision = row["revision"]
    elif row and (row["checkout"] != checkout or any(version.kind in _RETURNS for version in since)):
        query = "SELECT id FROM coherence_revisions WHERE document = ? AND meaning = ? ORDER BY at DESC"
        revision = (known := database.row(query, document.id, meaning)) and known["id"]
    keeps_sources = not revision and all(_is_amendment(locked, version) for version in since)
    with locked.document_store.writing(durable=False) as db:
        if not revision:
            revision = _add_revision(db, document.id, row["revision"] if row else None, meaning)
            if row and keeps_sources:
                _hand_on(db, row["revision"], revision)
        keep_source_text(db, revision, document.current)
        db.execute("REPLACE INTO coherence_heads VALUES (?,?,?,?)", (document.id, revision, document.number, checkout))
    return revision


def _is_amendment(locked: LockedDocument, version: Version) -> bool:
    from rapidfuzz import fuzz

    if version.kind in (*_REVERTS, Cause.TYPED, Cause.MERGE) or version.by.tool == "edit_file":
        return True
    with contextlib.suppress(Unavailable):
        old, new = (locked.document_store.content(key).text if key else "" for key in (version.before, version.after))
        same = sum(ends := same_ends(old, new))
        rest = (text[ends[0] : len(text) - ends[1]] for text in (old, new))
        alike = same / max(len(old), len(new), 1)
        return 100 * alike + (1 - alike) * fuzz.ratio(*(text[:LETTERS_COMPARED] for text in rest)) >= ALIKE
    return False


def _add_revision(db: sqlite3.Connection, document_id: str, parent: str | None, meaning: str) -> str:
    values = (revision := new_id("rev"), document_id, parent, meaning, time.time())
    db.execute("INSERT INTO coherence_revisions VALUES (?,?,?,?,?,NULL)", values)
    return revision


def text_relied_on(service: DocumentService, edge: Edge) -> str | None:
    """The source as it was read, or as it was last accepted. None if that is no longer kept."""
    row = service.document_store.database.row(
        "SELECT content FROM coherence_edges e JOIN coherence_revisions r"
        " ON r.id = iif(resolution = 'accept-newer', resolved_against, pinned) WHERE txf = ? AND input = ?",
        *(edge.txf, edge.input),
    )
    return service.document_store.content(row[0]).text if row and row[0] else None


def _hand_on(db: sqlite3.Connection, parent: str, revision: str) -> None:
    """The edges go on under their names. The parent keeps copies, for when the change is taken back."""
    db.execute("UPDATE coherence_edges SET output = ? WHERE output = ?", (revision, parent))
    db.execute(
        "INSERT INTO coherence_edges SELECT ?, row_number() OVER () - 1, at, client, ?, pinned, resolution,"
        " resolved_against, reason, resolved_by, grant_id, resolved_until FROM coherence_edges WHERE output = ?",
        (new_id("txf"), parent, revision),
    )


def written(locked: LockedDocument, content: Content, client: str, sources: Collection[str], *, whole: bool) -> Also:
    """The rows for a write from these revisions. After one that is not whole, the rest still has its old sources."""
    parent, text = head(locked), content.text
    document, meaning = locked.document, _meaning(text)
    number, key = document.number + (text != locked.text), content.key

    def record(db: sqlite3.Connection) -> None:
        revision, txf = _add_revision(db, document.id, parent, meaning), new_id("txf")
        query = "UPDATE coherence_heads SET revision = ?, number = ? WHERE document = ?"
        db.execute(query, (revision, number, document.id))
        keep_source_text(db, revision, key)
        if not whole:
            _hand_on(db, parent, revision)
            db.executemany(
                "DELETE FROM coherence_edges WHERE output = ? AND pinned IN (SELECT other.id FROM coherence_revisions"
                " one JOIN coherence_revisions other USING (document) WHERE one.id = ?)",
                [(revision, source) for source in sources],
            )
        db.executemany(
            "INSERT INTO coherence_edges (txf, input, at, client, output, pinned)"
            " SELECT ?, ?, ?, ?, ?, id FROM coherence_revisions WHERE id = ?",
            [(txf, place, time.time(), client, revision, source) for place, source in enumerate(sources)],
        )

    return record


def edges(service: DocumentService, visible: Callable[[str], bool]) -> list[Edge]:
    """Every live edge between files that are there, after a fresh look at each."""
    document_store = service.document_store
    involved = document_store.database.rows(
        "SELECT * FROM documents WHERE path IS NOT NULL AND id IN (SELECT document FROM coherence_revisions r"
        " WHERE EXISTS (SELECT 1 FROM coherence_edges WHERE output = r.id OR pinned = r.id))"
    )
    service.follow_renames(map(Document.of, involved))
    paths = {}
    for row in involved:
        if not visible(document_store.document(row["id"]).path or ""):
            continue
        # A file that can no longer be read as text is as good as deleted.
        with contextlib.suppress(Invalid, OSError), service.holding(row["id"]) as locked:
            if locked.document.disk:
                head(locked)
                paths[row["id"]] = printable(locked.document.path or "")
    live = [
        row for row in document_store.database.rows(_LIVE) if row["upstream"] in paths and row["downstream"] in paths
    ]
    return [_edge(service, row, paths) for row in live]


def _edge(service: DocumentService, row: sqlite3.Row, paths: dict[str, str]) -> Edge:
    holds = row["resolved_against"] == row["latest"] and (row["resolved_until"] or float("inf")) > time.time()
    if holds:
        state = Freshness.WAIVED if row["resolution"] == "waive" else Freshness.FRESH
    elif row["pinned"] == row["latest"]:
        state = Freshness.FRESH
    else:
        descends = service.document_store.database.row(
            "WITH RECURSIVE line (id) AS (SELECT ? UNION SELECT parent FROM coherence_revisions JOIN line USING (id))"
            " SELECT 1 FROM line WHERE id = ?",
            *(row["latest"], row["pinned"]),
        )
        state = Freshness.STALE if descends else Freshness.DIVERGED
    return Edge(
        **{name: row[name] for name in ("txf", "input", "upstream", "pinned", "downstream", "client")},
        upstream_path=paths[row["upstream"]],
        upstream_rev=row["latest"],
        downstream_path=paths[row["downstream"]],
        downstream_rev=row["output"],
        state=state,
        reason=row["reason"] if holds else None,
        resolved_by=row["resolved_by"] if holds else None,
    )


def find(among: Iterable[Edge], txf: str, place: int) -> Edge:
    if edge := next((edge for edge in among if (edge.txf, edge.input) == (txf, place)), None):
        return edge
    raise NotFound("edge_not_found", "There is no such live edge: its document may have been rewritten. See `edges`.")


def resolve(
    service: DocumentService,
    edge: Edge,
    resolution: Resolution,
    *,
    reason: str | None,
    by: str,
    grant_id: str | None = None,
    until: float | None = None,
) -> None:
    """It holds for the source as it is now. A further change opens the edge again."""
    if resolution == "waive" and not (reason and reason.strip()):
        raise Invalid("invalid_arguments", "A waiver needs a `reason`.")
    if edge.state is Freshness.FRESH:
        raise Conflict("edge_fresh", "That edge is fresh, so there is nothing to resolve.", retry=Retry.NEVER_RETRY)
    with service.document_store.writing() as db:
        db.execute(
            "UPDATE coherence_edges SET resolution = ?, resolved_against = ?, reason = ?, resolved_by = ?,"
            " grant_id = ?, resolved_until = ? WHERE txf = ? AND input = ?",
            (resolution, edge.upstream_rev, reason, by, grant_id, until, edge.txf, edge.input),
        )
