"""Titled pieces of plain text."""

import hashlib
import time
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from deskhand.base import words
from deskhand.base.errors import Conflict
from deskhand.base.text import shorten, truncate
from deskhand.base.times import iso
from deskhand.packs.widgets.items import Item, Paged, Reference, Title, append, held, on_card, page
from deskhand.packs.widgets.runner import Run
from deskhand.widget import Arguments, Button, Form, Input, Problem, Row, Text, Widget, pick

widget = Widget("notes", "Notes", "Short notes in plain text.")
LIMIT, LENGTH_LIMIT = 2000, 200_000
Body = Annotated[str, Field(max_length=LENGTH_LIMIT)]


def _revision(note: Item) -> str:
    return hashlib.sha256(ascii((note["title"], note["text"])).encode()).hexdigest()[:12]


def _facts(note: Item) -> Item:
    return {"id": note["id"], "title": note["title"], "updated_at": iso(note["at"]), "revision": _revision(note)}


def _preview(note: Item, length: int) -> str:
    return shorten(" ".join(note["text"][: 4 * length].split()), length)


def _latest_first(context: Run) -> list[Item]:
    return sorted(held(context, "notes"), key=lambda note: -note["at"])


class Add(Arguments):
    title: Title
    text: Body = ""


@widget.action(changes=True, keywords="new create jot write")
def add(context: Run, args: Add) -> Item:
    """Add a note to the board."""
    return _facts(append(held(context, "notes"), "note", LIMIT, title=args.title, text=args.text, at=time.time()))


class List(Paged):
    query: Annotated[str, Field(max_length=500)] = ""
    """Text that the title or the note must hold."""


@widget.action(keywords="show")
def list_(context: Run, args: List) -> dict[str, Any]:
    """The notes, the latest first, each with its first words."""
    wanted = words.plain(args.query)
    found = [n for n in _latest_first(context) if not wanted or wanted in words.plain(f"{n['title']} {n['text']}")]
    return page(context, "notes", [_facts(note) | {"preview": _preview(note, 120)} for note in found], args)


class OneNote(Arguments):
    note: Reference


class Get(OneNote):
    offset: Annotated[int, Field(ge=0)] = 0


@widget.action(keywords="open")
def get(context: Run, args: Get) -> Item:
    """A note's text."""
    note = pick(held(context, "notes"), args.note, "note")
    text = truncate(rest := note["text"][args.offset :], context.max_bytes - 2000)
    return (
        _facts(note)
        | {"text": text}
        | ({"truncated": True, "next_offset": args.offset + len(text)} if text != rest else {})
    )


class Append(OneNote):
    text: Annotated[str, Field(min_length=1, max_length=LENGTH_LIMIT)]


@widget.action(changes=True, keywords="add line")
def append_(context: Run, args: Append) -> Item:
    """Add text at the end of a note, on a new line."""
    note = pick(held(context, "notes"), args.note, "note")
    text = note["text"] + ("\n" if note["text"] and not note["text"].endswith("\n") else "") + args.text
    if len(text) > LENGTH_LIMIT:
        raise Problem(f"A note holds {LENGTH_LIMIT:,} characters. Start another.", code="widget_full")
    note.update(text=text, at=time.time())
    return _facts(note)


class Update(OneNote):
    title: Title | None = None
    text: Body | None = None
    expected_revision: str | None = None


@widget.action(changes=True, keywords="edit")
def update(context: Run, args: Update) -> Item:
    """Replace a note's title or text. The note is named by its id or its whole title."""
    note = pick(held(context, "notes"), args.note, "note", exact=True)
    if not (given := args.model_dump(include={"title", "text"}, exclude_none=True)):
        raise Problem("Give a `title` or a `text`.")
    if args.expected_revision not in (None, _revision(note)) and note | given != note:
        raise Conflict("stale_revision", "The note has changed since it was read, so this was not saved.")
    note.update(given, at=time.time())
    return _facts(note)


@widget.action(changes=True, keywords="delete")
def remove(context: Run, args: OneNote) -> Item:
    """Remove a note, named by its id or its whole title."""
    (notes := held(context, "notes")).remove(note := pick(notes, args.note, "note", exact=True))
    return {"removed": _facts(note)}


@widget.card
def card(context: Run) -> Iterator[Form | Row | Text]:
    def fields(title: str, text: str) -> list[Input]:
        return [Input("title", "Title", title), Input("text", "Text", text, lines=6, required=False)]

    yield Row("New note", inside=[Form("Add note", "add", fields("", ""))])
    for note in on_card(context, _latest_first(context)):
        this, seen = {"note": note["id"]}, {"expected_revision": _revision(note)}
        edit = Form("Save", "update", fields(note["title"], note["text"]), this | seen, partial=True)
        remove = Button("Remove", "remove", this, confirm=f"Remove {note['title']}?")
        yield Row(note["title"], _preview(note, 90), inside=[edit, remove])
