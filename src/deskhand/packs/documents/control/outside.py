"""What another program did to an open document, and needs the person's word."""

from typing import Any

from deskhand.base.errors import Conflict
from deskhand.gate.arguments import Arguments
from deskhand.gate.services import Services
from deskhand.packs.documents import collisions
from deskhand.packs.documents.control.editor import DocumentId
from deskhand.packs.documents.locked import THE_PERSON
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.records import Cause
from deskhand.packs.documents.service import DocumentService
from deskhand.packs.documents.text import edits


@pack.routes.on("GET", "/documents/{document_id}/collisions")
def places(services: Services, args: DocumentId) -> Any:
    with services.get(DocumentService).holding(args.document_id, observe=False) as locked:
        return collisions.places(locked)


class Chosen(Arguments):
    mine: str
    file: str
    choice: collisions.Choice


class Resolve(DocumentId):
    places: list[Chosen]


@pack.routes.on("POST", "/documents/{document_id}/collisions")
def resolve(services: Services, args: Resolve) -> Any:
    with services.get(DocumentService).holding(args.document_id) as locked:
        if [(one["mine"], one["file"]) for one in collisions.places(locked)] != [(c.mine, c.file) for c in args.places]:
            raise Conflict("STALE", "One of the two texts has changed again, so nothing was written. Choose once more.")
        collisions.resolve(locked, [chosen.choice for chosen in args.places])
    return {"ok": True}


class Answer(DocumentId):
    bring_back: bool


@pack.routes.on("POST", "/documents/{document_id}/overwrite")
def answer_overwrite(services: Services, args: Answer) -> Any:
    store = (service := services.get(DocumentService)).document_store
    with service.holding(args.document_id) as locked:
        if args.bring_back and (overwrite := store.overwrites.get(args.document_id)):
            if (text := edits.merged(overwrite.found, locked.text, overwrite.whole)) is None:
                raise Conflict("revert_conflict", "That place has been written in since. History has the earlier text.")
            locked.edit(locked.content.holding(text), Cause.MERGE, THE_PERSON)
        store.overwrites.pop(args.document_id, None)
    store.announce()
    return {"ok": True}
