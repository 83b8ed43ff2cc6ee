"""What the person does with a document's history: keep, revert, restore, close and erase."""

import sqlite3
from collections.abc import Container
from typing import Literal

from deskhand.base.errors import Conflict, Invalid
from deskhand.packs.documents.locked import THE_PERSON, LockedDocument
from deskhand.packs.documents.records import Cause, Review, Version, Writer, forget_source_texts, forget_versions
from deskhand.packs.documents.text import edits
from deskhand.packs.documents.text.content import Content

Verdict = Literal["keep", "revert", "resolve", "undo"]


def judge(locked: LockedDocument, version_id: str, verdict: Verdict) -> Review:
    """Gives the state that the change is in afterwards. `undo` takes the last verdict back."""
    version = locked.document_store.version(locked.document.id, version_id)
    match verdict, version.review:
        case "revert", Review.UNREVIEWED | Review.CONFLICT:
            return _revert(locked, version)
        case "undo", Review.REVERTED:
            return _unrevert(locked, version)
        case "keep", Review.UNREVIEWED | Review.CONFLICT:
            state = Review.KEPT
        case "resolve", Review.CONFLICT:
            state = Review.RESOLVED
        case "undo", Review.KEPT:
            state = Review.UNREVIEWED
        case "undo", Review.RESOLVED:
            state = Review.CONFLICT
        case _:
            raise Conflict("review_stale", f"That change is {version.review or 'closed'} by now.")
    with locked.document_store.writing() as db:
        _mark(db, version, state)
    return state


def _mark(db: sqlite3.Connection, version: Version, state: Review) -> None:
    db.execute("UPDATE document_versions SET review = ?, reverted_by = NULL WHERE id = ?", (state, version.id))


def _without(locked: LockedDocument, version: Version) -> Content | None:
    """The document with one version's change taken out and all later ones left in, if they do not touch."""
    before, after = (locked.document_store.content(key or version.after) for key in (version.before, version.after))
    if locked.content.key == after.key:
        return before
    text = edits.merged(after.text, locked.text, before.text, ordered=True)
    return None if text is None else locked.content.holding(text)


def _revert(locked: LockedDocument, version: Version) -> Review:
    locked.seal()
    if (content := _without(locked, version)) is None:
        with locked.document_store.writing() as db:
            _mark(db, version, Review.CONFLICT)
        return Review.CONFLICT
    number = locked.document.number + 1

    def reverted(db: sqlite3.Connection) -> None:
        db.execute(
            "UPDATE document_versions SET review = ?, reverted_by ="
            " (SELECT id FROM document_versions WHERE document = ? AND number = ?) WHERE id = ?",
            (Review.REVERTED, version.document, number, version.id),
        )

    locked.edit(content, Cause.REVERT, THE_PERSON, also=reverted)
    return Review.REVERTED


def _unrevert(locked: LockedDocument, version: Version) -> Review:
    locked.seal()
    content = (
        _without(locked, locked.document_store.version(version.document, version.reverted_by))
        if version.reverted_by
        else locked.content
    )
    if content is None:
        message = "That text has changed since the revert, so nothing was written. The history still has the change."
        raise Conflict("revert_conflict", message)
    locked.edit(content, Cause.UNREVERT, THE_PERSON, also=lambda db: _mark(db, version, Review.UNREVIEWED))
    return Review.UNREVIEWED


def restore(locked: LockedDocument, version_id: str, *, before: bool) -> None:
    """What it replaces is a version by then, typing included."""
    version = locked.document_store.version(locked.document.id, version_id)
    if (key := version.before if before else version.after) is None:
        raise Invalid("version_not_found", "Nothing is kept from before that version.")
    locked.edit(locked.document_store.content(key), Cause.RESTORE, THE_PERSON, always=True)


def keep_all(locked: LockedDocument, chosen: Container[str]) -> None:
    with locked.document_store.writing() as db:
        for version in locked.document_store.versions(locked.document.id):
            if version.review is Review.UNREVIEWED and version.id in chosen:
                _mark(db, version, Review.KEPT)


def close_reviewed(locked: LockedDocument) -> None:
    with locked.document_store.writing() as db:
        db.execute(
            "UPDATE document_versions SET review = NULL, reverted_by = NULL"
            " WHERE document = ? AND review NOT IN ('unreviewed', 'conflict')",
            (locked.document.id,),
        )


def erase(locked: LockedDocument) -> None:
    """Forget every version but the present one, and the journal's copies of them. The caller then sweeps the store."""
    locked.seal()
    document, versions = locked.document, locked.document_store.versions(locked.document.id)
    writes = locked.document_store.journal.records.writes_to(document.path, 0) if document.path else []
    # A transaction that changed other files too is not this document's to erase.
    alone = {made.id for made, _ in writes if locked.document_store.journal.records.tally(made.id)[0] == 1}
    alone |= {version.transaction_id for version in versions if version.transaction_id and version.kind in _OWN}
    size = len(locked.content.data)
    locked.document_store.overwrites.pop(document.id, None)
    with locked.document_store.writing() as db:
        forget_versions(db, (version.id for version in versions))
        forget_source_texts(db, document.id)
        db.executemany("DELETE FROM transactions WHERE id = ? AND state = 'committed'", [(one,) for one in alone])
        Version(document.id, document.number, Cause.OPENED, Writer(), None, document.current, size).store(db)


_OWN = frozenset(Cause) - {Cause.FILE_TOOL, Cause.COMMAND, Cause.UNDO}
