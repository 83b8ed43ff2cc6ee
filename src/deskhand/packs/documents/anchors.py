"""Where a comment's quote is. Its span follows each edit, and finds the quote again if that was moved."""

import sqlite3
from collections.abc import Sequence

from pydantic import BaseModel

from deskhand.base.text import shorten
from deskhand.packs.documents.store import DocumentStore
from deskhand.packs.documents.text import edits

IN_ITS_PLACE = 300


class Anchor(BaseModel, defer_build=True):
    state: str
    """found, repeated or gone."""
    line: int | None = None
    """Left out when it cannot be told which of several it is, or nothing took its place."""
    occurrences: int | None = None
    now: str | None = None
    """What stands where a quote that is gone stood."""


def any_in(document_store: DocumentStore, document_id: str) -> bool:
    return (
        document_store.database.row("SELECT 1 FROM document_threads WHERE document = ? LIMIT 1", document_id)
        is not None
    )


def follow(db: sqlite3.Connection, document_id: str, text: str, changes: Sequence[edits.Edit]) -> None:
    query = "SELECT id, quote, start, stop FROM document_threads WHERE document = ?"
    for thread_id, quote, *was in db.execute(query, (document_id,)).fetchall():
        start, stop = edits.followed(was[0], was[1], changes)
        if text[start:stop] != quote:
            if (place := text.find(quote, start, stop)) < 0 and text.count(quote) == 1:
                place = text.find(quote)
            start, stop = (place, place + len(quote)) if place >= 0 else (start, stop)
        if [start, stop] != was:
            db.execute("UPDATE document_threads SET start = ?, stop = ? WHERE id = ?", (start, stop, thread_id))


def anchor(text: str, quote: str, start: int, stop: int) -> Anchor:
    there, count = text[start:stop], text.count(quote)
    line = text.count("\n", 0, start) + 1
    if count == 0:
        return Anchor(state="gone", line=line if there else None, now=shorten(there, IN_ITS_PLACE) or None)
    if count > 1:
        return Anchor(state="repeated", line=line if there == quote else None, occurrences=count)
    return Anchor(state="found", line=line)
