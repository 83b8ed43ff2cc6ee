"""Comments: threads on quoted text, and who may move one from which state to which."""

import sqlite3
import time
from collections.abc import Sequence
from enum import StrEnum

from pydantic import BaseModel, Field

from deskhand.base.errors import Conflict, Invalid, NotFound, Refused, Retry
from deskhand.base.state import new_id
from deskhand.base.times import iso
from deskhand.journal.records import PERSON
from deskhand.packs.documents import anchors
from deskhand.packs.documents.locked import THE_PERSON, LockedDocument
from deskhand.packs.documents.records import Writer
from deskhand.packs.documents.store import DocumentStore

BODY_LIMIT, QUOTE_LIMIT = 8000, 4000
THREADS_LIMIT, REPLIES_LIMIT = 500, 200


class State(StrEnum):
    OPEN = "open"
    ADDRESSED = "addressed"
    RESOLVED = "resolved"
    REOPENED = "reopened"

    def may_become(self, other: "State") -> bool:
        match other:
            case State.ADDRESSED:
                return self in (State.OPEN, State.REOPENED)
            case State.RESOLVED:
                return self is not State.RESOLVED
            case State.REOPENED:
                return self in (State.ADDRESSED, State.RESOLVED)
        return False


class Comment(BaseModel, defer_build=True):
    author: str
    label: str | None
    at: str
    body: str


class Thread(BaseModel):
    id: str = Field(serialization_alias="commentId")
    generation: int = Field(serialization_alias="commentGen")
    """Goes up with each reply and each change of state."""
    state: State
    quote: str
    anchor: anchors.Anchor
    messages: list[Comment]
    left_out: int | None = None
    """How many replies after the first comment did not fit."""
    span: tuple[int, int] = Field(exclude=True)
    place: int = Field(exclude=True)

    model_config = {"serialize_by_alias": True, "defer_build": True}


def listed(locked: LockedDocument, *, after: int = 0) -> list[Thread]:
    """Oldest first."""
    database, threads = locked.document_store.database, []
    query = "SELECT rowid, * FROM document_threads WHERE document = ? AND rowid > ? ORDER BY rowid"
    for row in database.rows(query, locked.document.id, after):
        said = database.rows("SELECT * FROM document_comments WHERE thread = ? ORDER BY rowid", row["id"])
        threads.append(
            Thread(
                **{name: row[name] for name in ("id", "generation", "state", "quote")},
                anchor=anchors.anchor(locked.text, row["quote"], row["start"], row["stop"]),
                messages=[
                    Comment(author=author, label=label, at=iso(at), body=body) for _, at, author, label, body in said
                ],
                span=(row["start"], row["stop"]),
                place=row["rowid"],
            )
        )
    return threads


def document_of(document_store: DocumentStore, thread_id: str) -> str:
    if not (row := document_store.database.row("SELECT document FROM document_threads WHERE id = ?", thread_id)):
        raise _unknown()
    return str(row[0])


def begin(locked: LockedDocument, start: int, stop: int, body: str) -> str:
    """On a span or, with only a caret, on its paragraph."""
    text = locked.text
    if start == stop:
        start = text.rfind("\n\n", 0, start) + 1
        stop = min(end if (end := text.find("\n\n", stop)) >= 0 else len(text), start + QUOTE_LIMIT)
    if not (quote := text[start:stop].strip()):
        raise Invalid("INVALID_COMMENT", "Select some text to comment on, or put the caret in a paragraph.")
    if len(quote) > QUOTE_LIMIT:
        raise Invalid("COMMENT_LIMIT", f"A comment quotes up to {QUOTE_LIMIT:,} characters. Select less.")
    start = text.index(quote, start)
    locked.seal()
    with locked.document_store.writing() as db:
        query = "SELECT count(*) FROM document_threads WHERE document = ?"
        if db.execute(query, (locked.document.id,)).fetchone()[0] >= THREADS_LIMIT:
            raise Invalid("COMMENT_LIMIT", f"A document has up to {THREADS_LIMIT} threads. Delete resolved ones.")
        values = (thread_id := new_id("cm"), locked.document.id, State.OPEN, quote, start, start + len(quote))
        db.execute("INSERT INTO document_threads VALUES (?, ?, ?, 0, ?, ?, ?)", values)
        reply(db, thread_id, THE_PERSON, body)
    return thread_id


def reply(db: sqlite3.Connection, thread_id: str, by: Writer, body: str, expected: int | None = None) -> None:
    _state(db, thread_id, expected)
    if not (body := body.strip()) or "\0" in body:
        raise Invalid("INVALID_COMMENT", "A comment needs a `body` of text.")
    count = db.execute("SELECT count(*) FROM document_comments WHERE thread = ?", (thread_id,)).fetchone()[0]
    if len(body) > BODY_LIMIT or count > REPLIES_LIMIT:
        raise Invalid("COMMENT_LIMIT", f"A thread has up to {REPLIES_LIMIT} replies of {BODY_LIMIT:,} characters each.")
    db.execute("INSERT INTO document_comments VALUES (?,?,?,?,?)", (thread_id, time.time(), by.client, by.label, body))
    db.execute("UPDATE document_threads SET generation = generation + 1 WHERE id = ?", (thread_id,))


def become(db: sqlite3.Connection, thread_id: str, by: Writer, state: State, expected: int | None = None) -> None:
    if not (now := _state(db, thread_id, expected)).may_become(state) or (
        state is not State.ADDRESSED and by.client != PERSON
    ):
        raise Refused("COMMENT_NOT_ALLOWED", f"The thread is {now}, so it cannot be {state}.", retry=Retry.NEVER_RETRY)
    db.execute("UPDATE document_threads SET state = ?, generation = generation + 1 WHERE id = ?", (state, thread_id))


def delete(db: sqlite3.Connection, thread_id: str) -> None:
    if _state(db, thread_id, None) is not State.RESOLVED:
        raise Refused("COMMENT_NOT_ALLOWED", "Resolve the thread before deleting it.")
    db.execute("DELETE FROM document_threads WHERE id = ?", (thread_id,))


def answerable(locked: LockedDocument, ids: Sequence[str]) -> list[str]:
    """Of the threads that an edit says it addresses, those that still wait for that."""
    query = "SELECT id, state FROM document_threads WHERE document = ?"
    states = (
        {row[0]: State(row[1]) for row in locked.document_store.database.rows(query, locked.document.id)} if ids else {}
    )
    if unknown := [thread_id for thread_id in ids if thread_id not in states]:
        message = f"Nothing was written: this document has no comment {unknown[0]!r}. See `comments` list."
        raise Invalid("INVALID_ADDRESSES", message)
    return [thread_id for thread_id in dict.fromkeys(ids) if states[thread_id].may_become(State.ADDRESSED)]


def _state(db: sqlite3.Connection, thread_id: str, expected: int | None) -> State:
    if not (row := db.execute("SELECT state, generation FROM document_threads WHERE id = ?", (thread_id,)).fetchone()):
        raise _unknown()
    if expected not in (None, row["generation"]):
        message = "The thread has changed since you listed it, so nothing was done. List the comments again."
        raise Conflict("STALE_COMMENT", message, currentCommentGen=row["generation"])
    return State(row["state"])


def _unknown() -> NotFound:
    return NotFound("INVALID_COMMENT", "There is no such comment. See `comments` list.")
