"""Tabs, typing and the preview."""

import asyncio
import base64
import os
from typing import Annotated, Any, Literal

from pydantic import Field

from deskhand.base.errors import Invalid, NotFound
from deskhand.base.text import printable
from deskhand.gate.arguments import Arguments
from deskhand.gate.services import Services
from deskhand.packs.documents import finding
from deskhand.packs.documents.control.units import Units
from deskhand.packs.documents.held import THE_PERSON, read_bytes
from deskhand.packs.documents.library import Library, file_name
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.records import MARKDOWN, Document
from deskhand.packs.documents.text import edits
from deskhand.packs.documents.text.preview import preview

FILES_SHOWN, RECENT_SHOWN = 30, 12
Position = Annotated[int, Field(ge=0)]


class One(Arguments):
    document_id: str


def _described(library: Library, document: Document) -> dict[str, Any]:
    named = ("id", "title", "kind", "revision", "dirty", "missing", "divergent")
    described = {name: getattr(document, name) for name in named} | {
        "path": document.path and printable(document.path),
        "typing": document.typing is not None or library.will_save(document.id),
        "encoding": document.current.split()[1],
        "unreviewed": library.shelf.backlog(document.id),
        "problem": library.problems.get(document.id),
    }
    return {name: value for name, value in described.items() if value is not None}


def _folder_of(library: Library, document_id: str) -> str:
    return os.path.dirname(library.shelf.document(document_id).path or "")


@pack.routes.on("GET", "/documents")
async def overview(services: Services) -> Any:
    """Asking for this is what says that the editor is open."""
    (library := services.get(Library)).attend()

    def gather() -> dict[str, Any]:
        others = services.database.rows(
            "SELECT d.*, max(v.review IN ('unreviewed', 'conflict')) AS waits FROM documents d"
            " JOIN document_versions v ON v.document = d.id WHERE d.id NOT IN (SELECT document FROM document_tabs)"
            " AND (d.path IS NOT NULL OR d.number > 1) GROUP BY d.id ORDER BY waits IS 1 DESC, max(v.at) DESC LIMIT 200"
        )
        listed = [row for place, row in enumerate(others) if row["waits"] or (place < RECENT_SHOWN and row["disk"])]
        listed += [row for row in others[:RECENT_SHOWN] if not (row["waits"] or row["path"])]
        focused = library.tabs.focused()
        return {
            "tabs": [_described(library, tab.document) | {"pinned": tab.pinned} for tab in library.tabs.all()],
            "focused": focused and focused.document.id,
            "others": [_described(library, Document.of(row)) for row in listed],
            "fault": library.shelf.fault,
        }

    return await asyncio.to_thread(gather)


@pack.routes.on("POST", "/documents/leave")
def leave(services: Services) -> Any:
    library = services.get(Library)
    library.tabs.seen_at = float("-inf")
    library.catch_up(at_once=True)
    return {"ok": True}


class Search(Arguments):
    query: str = ""


@pack.routes.on("GET", "/documents/files")
def files(services: Services, args: Search) -> Any:
    """The workspaces' documents whose paths hold every word. Markdown comes first, then the shallowest."""
    reach, words = services.reach(), args.query.casefold().split()
    paths = (reach.shown(path) for path, _ in finding.documents_in(reach, reach.workspaces))
    found = (path for path in paths if all(word in path.casefold() for word in words))
    return sorted(found, key=lambda path: (not path.endswith(".md"), path.count("/"), path.casefold()))[:FILES_SHOWN]


class Open(Arguments):
    """With none of these, a new document."""

    document_id: str | None = None
    path: str | None = None
    wiki: str | None = None
    beside: str | None = None
    """The document that holds the link."""


@pack.routes.on("POST", "/documents/open")
def open_tab(services: Services, args: Open) -> Any:
    library, reach = services.get(Library), services.reach()
    folder = _folder_of(library, args.beside) if args.beside else ""
    if args.document_id:
        document_id = library.shelf.document(args.document_id).id
    elif args.path:
        document_id = library.at(reach.readable(os.path.join(folder, args.path)))
    elif args.wiki:
        name = "/" + args.wiki.casefold().removesuffix(".md") + ".md"
        found = [path for path, _ in finding.documents_in(reach, reach.workspaces) if path.casefold().endswith(name)]
        if not found:
            raise NotFound("INVALID_PATH", f"No document in the workspaces is named {args.wiki}.")
        document_id = library.at(min(found, key=lambda path: (os.path.dirname(path) != folder, len(path))))
    else:
        document_id = library.untitled(MARKDOWN)
    library.tabs.open(document_id, focus=True)
    return {"id": document_id}


class Pin(One):
    pinned: bool


@pack.routes.on("POST", "/documents/{document_id}/pin")
def pin(services: Services, args: Pin) -> Any:
    services.get(Library).tabs.pin(args.document_id, pinned=args.pinned)
    return {"ok": True}


@pack.routes.on("POST", "/documents/{document_id}/close")
def close(services: Services, args: One) -> Any:
    (library := services.get(Library)).catch_up(at_once=True)
    with library.holding(args.document_id, observe=False) as held:
        held.discard()
        library.tabs.close(args.document_id)
    return {"ok": True}


class Save(One):
    path: str | None = None
    keep: Literal["mine", "file"] | None = None
    """Which text wins, where the file has changed under unsaved text."""


@pack.routes.on("POST", "/documents/{document_id}/save")
def save(services: Services, args: Save) -> Any:
    library = services.get(Library)
    with library.holding(args.document_id) as held:
        saved = held
        if args.path:
            saved = library.save_as(held, services.reach().writable(file_name(args.path)), THE_PERSON)
        elif not held.document.path:
            raise Invalid("INVALID_PATH", "The document has no file yet. Give it a name.")
        elif args.keep == "file":
            held.discard()
        else:
            held.save(THE_PERSON, overwrite=args.keep == "mine")
    library.problems.pop(args.document_id, None)
    return _described(library, saved.document)


class Typing(One):
    revision: str
    edit: tuple[Position, Position, str] | None = None
    selection: tuple[Position, Position] | None = None
    """In the text as it is after the edit."""
    stamp: str | None = None


@pack.routes.on("POST", "/documents/{document_id}/typing")
async def typing(services: Services, args: Typing) -> Any:
    """STALE if the editor is behind. It then merges, and sends what is left."""
    (library := services.get(Library)).attend()

    def take() -> dict[str, str]:
        with library.holding(args.document_id, observe=False) as held:
            if args.stamp and (made := library.stamps.get(args.stamp)):
                return {"revision": made}
            held.require_revision(args.revision)
            if args.edit:
                start, end = sorted(map(Units(held.text).from_browser, args.edit[:2]))
                held.type([edits.Edit(start, end, args.edit[2])])
                library.typed_in(args.document_id)
                library.stamps.put(args.stamp or "", held.document.revision)
            if args.selection:
                start, end = sorted(map(Units(held.text).from_browser, args.selection))
                library.shelf.selections[args.document_id] = start, end
            return {"revision": held.document.revision}

    return await asyncio.to_thread(take)


class Merge(One):
    base: str = ""
    """The text at the revision that the editor has."""
    mine: str | None = None
    """What the editor shows, if that is more."""


@pack.routes.on("POST", "/documents/{document_id}/merge")
def merge(services: Services, args: Merge) -> Any:
    """The present text, and the edits that bring what the editor shows up to it. None takes out what was typed."""
    with services.get(Library).holding(args.document_id, observe=False) as held:
        text, revision = held.text, held.document.revision
    base, mine = args.base, args.base if args.mine is None else args.mine
    typed = edits.narrowed(base, edits.between(base, mine))
    theirs = [edit for edit in edits.narrowed(base, edits.between(base, text)) if edit not in typed]
    units = Units(mine).to_browser
    changes = [(units(start), units(end), new) for start, end, new in edits.carried(theirs, typed)]
    return {"revision": revision, "text": text, "edits": changes}


@pack.routes.on("GET", "/documents/{document_id}/preview")
def rendered(services: Services, args: One) -> Any:
    with services.get(Library).holding(args.document_id, observe=False) as held:
        text, revision = held.text, held.document.revision
    return preview(text) | {"revision": revision}


class Picture(One):
    path: str


@pack.routes.on("GET", "/documents/{document_id}/picture")
def picture(services: Services, args: Picture) -> Any:
    """A file that the document shows. The page draws it, since an <img> could not send the token."""
    folder = _folder_of(services.get(Library), args.document_id)
    return {
        "data": base64.b64encode(read_bytes(services.reach().readable(os.path.join(folder, args.path))) or b"").decode()
    }
