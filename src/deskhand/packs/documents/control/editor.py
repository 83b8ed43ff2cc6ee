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
from deskhand.packs.documents import collisions, finding
from deskhand.packs.documents.control.units import Units
from deskhand.packs.documents.locked import THE_PERSON
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.reading import read_bytes
from deskhand.packs.documents.records import MARKDOWN, SUFFIXES, Document
from deskhand.packs.documents.service import DocumentService, file_name
from deskhand.packs.documents.text import edits
from deskhand.packs.documents.text.preview import preview

FILES_SHOWN, RECENT_SHOWN = 30, 12
Position = Annotated[int, Field(ge=0)]


class DocumentId(Arguments):
    document_id: str


def _described(service: DocumentService, document: Document) -> dict[str, Any]:
    named = ("id", "title", "kind", "revision", "dirty", "missing", "divergent")
    described = {name: getattr(document, name) for name in named} | {
        "path": document.path and printable(document.path),
        "typing": document.typing is not None or service.will_save(document.id),
        "encoding": document.current.split()[1],
        "unreviewed": service.document_store.backlog(document.id),
        "problem": service.problems.get(document.id),
        "overwritten": (overwrite := service.document_store.overwrites.get(document.id)) and overwrite.passages,
    }
    return {name: value for name, value in described.items() if value is not None}


def _folder_of(service: DocumentService, document_id: str) -> str:
    return os.path.dirname(service.document_store.document(document_id).path or "")


@pack.routes.on("GET", "/documents")
async def overview(services: Services) -> Any:
    """Asking for this is what says that the editor is open."""
    (service := services.get(DocumentService)).attend()

    def gather() -> dict[str, Any]:
        others = services.database.rows(
            "SELECT d.*, max(v.review IN ('unreviewed', 'conflict')) AS waits FROM documents d"
            " JOIN document_versions v ON v.document = d.id WHERE d.id NOT IN (SELECT document FROM document_tabs)"
            " AND (d.path IS NOT NULL OR d.number > 1) GROUP BY d.id ORDER BY waits IS 1 DESC, max(v.at) DESC LIMIT 200"
        )
        listed = [row for place, row in enumerate(others) if row["waits"] or (place < RECENT_SHOWN and row["disk"])]
        listed += [row for row in others[:RECENT_SHOWN] if not (row["waits"] or row["path"])]
        focused = service.tabs.focused()
        return {
            "tabs": [_described(service, tab.document) | {"pinned": tab.pinned} for tab in service.tabs.all()],
            "focused": focused and focused.document.id,
            "others": [_described(service, Document.of(row)) for row in listed],
            "fault": service.document_store.fault,
        }

    return await asyncio.to_thread(gather)


@pack.routes.on("POST", "/documents/leave")
def leave(services: Services) -> Any:
    service = services.get(DocumentService)
    service.tabs.seen_at, service.tabs.has_caret = float("-inf"), False
    service.catch_up(at_once=True)
    return {"ok": True}


class Caret(Arguments):
    focused: bool


@pack.routes.on("POST", "/documents/caret")
async def caret(services: Services, args: Caret) -> Any:
    services.get(DocumentService).tabs.has_caret = args.focused
    return {"ok": True}


class Search(Arguments):
    query: str = ""
    limit: Annotated[int, Field(ge=1)] = FILES_SHOWN


@pack.routes.on("GET", "/documents/files")
def files(services: Services, args: Search) -> Any:
    """The workspaces' documents whose paths hold every word. Those of that very name come first, then Markdown,
    then the shallowest.
    """
    path_policy, words = services.path_policy(), args.query.casefold().split()
    paths = (path_policy.shown(path) for path, _ in finding.documents_in(path_policy, path_policy.workspaces))
    found = (path for path in paths if all(word in path.casefold() for word in words))
    wanted = "/" + args.query.strip().casefold().lstrip("/")

    def rank(path: str) -> tuple[object, ...]:
        whole = "/" + path.casefold()
        is_named = whole.endswith(wanted) or os.path.splitext(whole)[0].endswith(wanted)
        return not is_named, wanted not in whole, not path.endswith(".md"), path.count("/"), whole

    return sorted(found, key=rank)[: args.limit]


class Open(Arguments):
    """With none of these, a new document."""

    document_id: str | None = None
    path: str | None = None
    wiki: str | None = None
    beside: str | None = None
    """The document that holds the link."""


@pack.routes.on("POST", "/documents/open")
def open_tab(services: Services, args: Open) -> Any:
    service, path_policy = services.get(DocumentService), services.path_policy()
    folder = _folder_of(service, args.beside) if args.beside else ""
    if args.document_id:
        document_id = service.document_store.document(args.document_id).id
    elif args.path:
        document_id = service.at(path_policy.readable(os.path.join(folder, args.path)))
    elif args.wiki:
        name = "/" + args.wiki.casefold().removesuffix(".md") + ".md"
        found = [
            path
            for path, _ in finding.documents_in(path_policy, path_policy.workspaces)
            if path.casefold().endswith(name)
        ]
        if not found:
            raise NotFound("INVALID_PATH", f"No document in the workspaces is named {args.wiki}.")
        document_id = service.at(min(found, key=lambda path: (os.path.dirname(path) != folder, len(path))))
    else:
        document_id = service.untitled(MARKDOWN)
    service.tabs.open(document_id, focus=True)
    return {"id": document_id}


class Pin(DocumentId):
    pinned: bool


@pack.routes.on("POST", "/documents/{document_id}/pin")
def pin(services: Services, args: Pin) -> Any:
    services.get(DocumentService).tabs.pin(args.document_id, pinned=args.pinned)
    return {"ok": True}


@pack.routes.on("POST", "/documents/{document_id}/close")
def close(services: Services, args: DocumentId) -> Any:
    (service := services.get(DocumentService)).catch_up(at_once=True)
    with service.holding(args.document_id, observe=False) as locked:
        locked.discard()
        service.tabs.close(args.document_id)
    return {"ok": True}


class Save(DocumentId):
    path: str | None = None
    keep: Literal["mine", "file"] | None = None
    """Which text wins at each place where the file's changes collide with unsaved ones."""


@pack.routes.on("POST", "/documents/{document_id}/save")
def save(services: Services, args: Save) -> Any:
    service = services.get(DocumentService)
    with service.holding(args.document_id) as locked:
        saved = locked
        if args.path:
            suffix = (
                "" if args.path.lower().endswith(SUFFIXES) else ".md" if locked.document.kind == MARKDOWN else ".yml"
            )
            saved = service.save_as(locked, services.path_policy().writable(file_name(args.path) + suffix), THE_PERSON)
        elif not locked.document.path:
            raise Invalid("INVALID_PATH", "The document has no file yet. Give it a name.")
        elif args.keep and locked.document.divergent:
            collisions.resolve(locked, [args.keep] * len(collisions.places(locked)))
        elif args.keep == "file":
            locked.discard()
        else:
            locked.save(THE_PERSON)
    service.problems.pop(args.document_id, None)
    return _described(service, saved.document)


class Typing(DocumentId):
    revision: str
    edit: tuple[Position, Position, str] | None = None
    selection: tuple[Position, Position] | None = None
    """In the text as it is after the edit."""
    stamp: str | None = None


@pack.routes.on("POST", "/documents/{document_id}/typing")
async def typing(services: Services, args: Typing) -> Any:
    """STALE if the editor is behind. It then merges, and sends what is left."""
    (service := services.get(DocumentService)).attend()

    def take() -> dict[str, str]:
        with service.holding(args.document_id, observe=False) as locked:
            if args.stamp and (made := service.stamps.get(args.stamp)):
                return {"revision": made}
            locked.require_revision(args.revision)
            if args.edit:
                start, end = sorted(map(Units(locked.text).from_browser, args.edit[:2]))
                locked.type([edits.Edit(start, end, args.edit[2])])
                service.typed_in(args.document_id)
                service.stamps.put(args.stamp or "", locked.document.revision)
            if args.selection:
                start, end = sorted(map(Units(locked.text).from_browser, args.selection))
                service.document_store.selections[args.document_id] = start, end
            return {"revision": locked.document.revision}

    return await asyncio.to_thread(take)


class Merge(DocumentId):
    base: str = ""
    """The text at the revision that the editor has."""
    mine: str | None = None
    """What the editor shows, if that is more."""


@pack.routes.on("POST", "/documents/{document_id}/merge")
def merge(services: Services, args: Merge) -> Any:
    """The present text, and the edits that bring what the editor shows up to it. None takes out what was typed."""
    with services.get(DocumentService).holding(args.document_id, observe=False) as locked:
        text, revision = locked.text, locked.document.revision
    base, mine = args.base, args.base if args.mine is None else args.mine
    typed = edits.narrowed(base, edits.between(base, mine))
    theirs = [edit for edit in edits.narrowed(base, edits.between(base, text)) if edit not in typed]
    units = Units(mine).to_browser
    changes = [(units(start), units(end), new) for start, end, new in edits.carried(theirs, typed)]
    return {"revision": revision, "text": text, "edits": changes}


class Preview(DocumentId):
    line: Position = 0
    """Of a long document, the part around this line is rendered."""


@pack.routes.on("GET", "/documents/{document_id}/preview")
def rendered(services: Services, args: Preview) -> Any:
    with services.get(DocumentService).holding(args.document_id, observe=False) as locked:
        text, revision = locked.text, locked.document.revision
    return preview(text, args.line) | {"revision": revision}


class Picture(DocumentId):
    path: str


@pack.routes.on("GET", "/documents/{document_id}/picture")
def picture(services: Services, args: Picture) -> Any:
    """A file that the document shows. The page draws it, since an <img> could not send the token."""
    folder = _folder_of(services.get(DocumentService), args.document_id)
    return {
        "data": base64.b64encode(
            read_bytes(services.path_policy().readable(os.path.join(folder, args.path))) or b""
        ).decode()
    }
