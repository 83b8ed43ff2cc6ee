"""Reading and writing a document, a section of it, or what the person has selected."""

import itertools
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from deskhand.base import paging
from deskhand.base.errors import Invalid, Refused
from deskhand.base.text import shorten, truncate
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.journal.records import PERSON
from deskhand.packs.documents import dependencies
from deskhand.packs.documents.locked import LockedDocument
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.records import MARKDOWN, Cause
from deskhand.packs.documents.service import DocumentService
from deskhand.packs.documents.settings import DocumentSettings
from deskhand.packs.documents.text import markdown
from deskhand.packs.documents.text.content import normal, require_size
from deskhand.packs.documents.text.markdown import Place
from deskhand.packs.documents.tools.target import Aliased, Edited, EditTarget, by_action, edit, holding, needed, shown

HEADINGS_LIMIT = 1000


class DocumentArguments(EditTarget):
    action: Literal["read", "outline", "write", "transform"]
    content: str | None = None
    heading: str | None = None
    """Read or replace only this section: `Title` or `Parent > Title`."""
    offset: Annotated[int, Field(ge=0)] = 0
    """The `next_offset` of the page before."""
    save: bool = True
    kind: Literal["cjk-spacing", "cjk-punctuation", "cjk-format"] | None = None
    """For transform."""
    encoding: str | None = None
    """For read, if the file was taken for another."""


class Heading(BaseModel, defer_build=True):
    heading: str
    line: int
    characters: int


class Read(Aliased):
    content: str | None = None
    headings: list[Heading] | None = None
    revision: str
    file_path: str | None = Field(serialization_alias="filePath")
    kind: str
    dirty: bool
    encoding: str | None = None
    truncated: bool | None = None
    next_offset: int | None = None
    note: str | None = None


@pack.tool(
    effect=Effect.READ,
    may=Effect.CHANGE_FILES,
    prepare=by_action(write=Effect.CHANGE_FILES, transform=Effect.CHANGE_FILES),
    keywords="markdown article draft section heading outline prose cjk chinese japanese spacing punctuation",
)
def document(call: Call, args: DocumentArguments) -> Read | Edited:
    """Read a Markdown document, in pages or by heading; write it, or one section; or tidy its CJK typography. The
    person reviews each change. A write over their typing is STALE.
    """
    if args.action == "write":
        return _write(call, args, needed(args.content, "content", "write"))
    if args.action == "transform":
        return _transform(call, args, needed(args.kind, "kind", "transform"))
    with holding(call, args, codec=args.encoding) as locked:
        found, codec = locked.document, locked.content.encoding.codec
        read = Read(revision=found.revision, file_path=shown(found), kind=found.kind, dirty=found.dirty)
        read.encoding = None if codec == "utf-8" else codec
        (_outline if args.action == "outline" else _read)(call, locked, args, read)
        return read


def _read(call: Call, locked: LockedDocument, args: DocumentArguments, read: Read) -> None:
    service, text, session = call.service(DocumentService), locked.text, call.session.id
    part: Place = ()
    if args.heading:
        section = markdown.section(text, args.heading)
        text, part = text[section.start : section.end], section.place
    if args.offset > len(text):
        raise Invalid("invalid_arguments", f"`offset` is past the end: there are {len(text):,} characters.")
    read.content = page = truncate(text[args.offset : args.offset + call.max_bytes], call.max_bytes)
    if args.offset + len(page) < len(text):
        read.content = page[: page.rfind("\n") + 1] or page
        read.truncated, read.next_offset = True, args.offset + len(read.content)
        read.note = f"Of {len(text):,} characters. Go on with `offset`, or use `outline` and `heading`."
    # Only a first page starts afresh: a change between two pages must still make a write STALE.
    if not (args.offset and _seen(call, locked)):
        _note_seen(call, locked, part)
    if not (args.heading or args.offset):
        sources = (service.sources.get(session) or {}) | {locked.document.id: dependencies.head(locked)}
        service.sources.put(session, dict(list(sources.items())[-dependencies.SOURCES_LIMIT :]))


def _outline(call: Call, locked: LockedDocument, args: DocumentArguments, read: Read) -> None:
    headings = (
        (place, Heading(heading=shorten(one.heading, 500), line=one.line, characters=one.end - one.start))
        for place, one in enumerate(markdown.sections(locked.text)[args.offset :], args.offset + 1)
    )
    read.headings, page = paging.take(headings, HEADINGS_LIMIT, call.max_bytes, str)
    if page.next_cursor:
        read.truncated, read.next_offset = True, int(page.next_cursor)
    if not _seen(call, locked):
        _note_seen(call, locked, ())


def _write(call: Call, args: DocumentArguments, content: str) -> Edited:
    require_size(len(content))
    text = normal(content).removeprefix("\ufeff")
    is_new, carried = args.save and not (args.heading or args.expected_revision), call.service(DocumentService).carried
    with holding(call, args, to_change=True, new=is_new, any_revision=bool(args.heading)) as locked:
        old, key = locked.text, (call.session.id, locked.document.id)
        section = markdown.section(old, args.heading) if args.heading else None
        part = section.place if section else ()
        is_behind = args.expected_revision not in (None, "", locked.document.revision)
        if is_behind and not _is_as_at(call, locked, part, args.expected_revision or ""):
            locked.require_revision(args.expected_revision)
        if not args.expected_revision or carried.get(key):
            is_behind |= _require_seen(call, locked, part)
        if is_behind:
            carried.put(key, True)
        only_sections = bool(seen := _seen(call, locked)) and () not in seen
        if section:
            text = markdown.with_section(old, section, text)
        edited = edit(call, locked, args, text, Cause.WRITE, save=args.save, whole=not args.heading)
        _note_seen(call, locked, part)
    if not args.heading and (only_sections or len(old) > call.max_bytes >= len(text)):
        less = "section" if only_sections else "page"
        edited.note = f"That replaced all {len(old):,} characters, not one {less}. To change a part, give `heading`."
    return edited


def _transform(call: Call, args: DocumentArguments, kind: str) -> Edited:
    from deskhand.packs.documents.text import cjk

    with holding(call, args, to_change=True) as locked:
        if locked.document.kind != MARKDOWN:
            raise Invalid("INVALID_TEXT", "That is YAML, and a transform is for Markdown.")
        text = cjk.transformed(locked.text, kind, call.settings.of(DocumentSettings))
        if args.heading:
            old = markdown.section(locked.text, args.heading)
            new = next(one for one in markdown.sections(text) if one.line == old.line)
            text = locked.text[: old.start] + text[new.start : new.end] + locked.text[old.end :]
        return edit(call, locked, args, text, Cause.TRANSFORM, save=args.save)


def _seen(call: Call, locked: LockedDocument) -> dict[Place, int]:
    return call.service(DocumentService).seen.get((call.session.id, locked.document.id)) or {}


def _note_seen(call: Call, locked: LockedDocument, part: Place) -> None:
    others = {other: number for other, number in _seen(call, locked).items() if other[: len(part)] != part}
    call.service(DocumentService).seen.put(
        (call.session.id, locked.document.id), others | {part: locked.document.number}
    )
    call.service(DocumentService).texts_given.put(locked.document.revision, locked.text)


def _is_as_at(call: Call, locked: LockedDocument, part: Place, revision: str) -> bool:
    """Whether a section is as it was at a revision, whatever has been written elsewhere."""
    is_own = revision.partition("-")[0] == locked.document.revision.partition("-")[0]
    if not (part and is_own) or (then := call.service(DocumentService).texts_given.get(revision)) is None:
        return False
    old, now = (
        [text[one.start : one.end] for one in markdown.sections(text) if one.place == part]
        for text in (then, locked.text)
    )
    return old == now


def _require_seen(call: Call, locked: LockedDocument, part: Place) -> bool:
    """With no revision given, the one at which the session last saw this part stands for it, or else its oldest.

    A look at one section says nothing of what the person has typed in another. Gives whether others have changed
    the document since, though not this part.
    """
    if locked.document.missing and not locked.document.dirty:
        return False
    locked.seal()
    document_id, session = locked.document.id, call.session.id
    parts = _seen(call, locked)
    around = (number for other, number in parts.items() if part[: len(other)] == other)
    if (seen := max(around, default=min(parts.values(), default=None))) is None:
        since = itertools.takewhile(
            lambda version: version.kind is not Cause.WRITE, locked.document_store.versions(document_id)
        )
        if any(version.by.client == PERSON or version.kind is Cause.OUTSIDE for version in since):
            raise locked.stale("The person has edited this document, and you have not read it with `document`")
    elif any(
        version.by.session != session or version.kind is Cause.COMMAND
        for version in locked.document_store.versions(document_id, after=seen)
    ):
        if _is_as_at(call, locked, part, replace(locked.document, number=seen).revision):
            return True
        raise locked.stale("The document has changed since you read it")
    return False


class SelectionArguments(EditTarget):
    action: Literal["get", "set"]
    content: str | None = None


class Selected(Aliased):
    text: str
    is_empty: bool = Field(serialization_alias="isEmpty")
    range: dict[str, int]
    mode: str = "source"
    revision: str
    file_path: str | None = Field(serialization_alias="filePath")
    truncated: bool | None = None
    note: str | None = None


@pack.tool(
    effect=Effect.READ,
    may=Effect.CHANGE_FILES,
    prepare=by_action(set=Effect.CHANGE_FILES),
    keywords="selected highlighted caret cursor editor markdown",
)
def selection(call: Call, args: SelectionArguments) -> Selected | Edited:
    """Get or replace the text that the person has selected in the dashboard's editor."""
    service = call.service(DocumentService)
    if not service.tabs.attended:
        raise Refused("NO_EDITOR", "The editor is not open. The person can open Documents in `deskhand dashboard`.")
    with holding(call, args, to_change=args.action == "set") as locked:
        found, key = locked.document, (call.session.id, locked.document.id)
        if (span := service.document_store.selections.get(found.id)) is None:
            raise Refused("NO_EDITOR", f"The person has not put the caret in {found.title}. Ask them to select text.")
        start, end = span
        whole = locked.text[start:end]
        if args.action == "get":
            service.selected.put(key, (found.number, span))
            text = truncate(whole, call.max_bytes)
            cut = len(text) < len(whole)
            return Selected(
                text=text,
                is_empty=start == end,
                range={"from": start, "to": end},
                revision=found.revision,
                file_path=shown(found),
                truncated=cut or None,
                note=f"`document` read with offset {start + len(text)} goes on." if cut else None,
            )
        content = normal(needed(args.content, "content", "set"))
        if service.selected.get(key) not in (None, (found.number, span)):
            raise locked.stale("The selection or the text has changed since you got it")
        edited = edit(call, locked, args, locked.text[:start] + content + locked.text[end:], Cause.SELECTION)
        service.document_store.selections[found.id] = span = start, start + len(content)
        service.selected.put(key, (locked.document.number, span))
        return edited
