"""History, review and comments."""

import contextlib
from typing import Annotated, Any, Literal

from pydantic import Field

from deskhand.base.errors import Invalid
from deskhand.gate.arguments import Arguments
from deskhand.gate.services import Services
from deskhand.packs.documents import review, threads
from deskhand.packs.documents.control.editor import DocumentId, Position
from deskhand.packs.documents.control.units import Units
from deskhand.packs.documents.locked import BACKLOG_LIMIT, THE_PERSON
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.records import Version
from deskhand.packs.documents.service import DocumentService
from deskhand.packs.documents.text.comparison import PLACES, compare


def _described(version: Version) -> dict[str, Any]:
    described = {name: getattr(version, name) for name in ("id", "number", "at", "kind", "review")} | vars(version.by)
    return {name: value for name, value in described.items() if value} | {"has_before": version.before is not None}


class Page(DocumentId):
    limit: Annotated[int, Field(ge=1)] = 50


@pack.routes.on("GET", "/documents/{document_id}/history")
def history(services: Services, args: Page) -> Any:
    """The newest versions, and every change that is not closed."""
    service = services.get(DocumentService)
    with contextlib.suppress(Invalid, OSError), service.holding(args.document_id):
        pass  # An undo may have changed the file.
    versions = service.document_store.versions(args.document_id)
    return {
        "versions": list(map(_described, versions[: args.limit])),
        "total": len(versions),
        "changes": [_described(version) for version in versions if version.review],
        "backlog_limit": BACKLOG_LIMIT,
    }


class OneVersion(DocumentId):
    version_id: str


class Difference(OneVersion):
    limit: Annotated[int, Field(ge=1)] = PLACES


@pack.routes.on("GET", "/documents/{document_id}/versions/{version_id}")
def difference(services: Services, args: Difference) -> Any:
    document_store = services.get(DocumentService).document_store
    version = document_store.version(args.document_id, args.version_id)
    before = document_store.content(version.before).text if version.before else ""
    return compare(before, document_store.content(version.after).text, args.limit)._asdict()


class Restore(OneVersion):
    revision: str
    """What the person is looking at. A document that has changed since is left alone."""
    before: bool = False


@pack.routes.on("POST", "/documents/{document_id}/versions/{version_id}/restore")
def restore(services: Services, args: Restore) -> Any:
    with services.get(DocumentService).holding(args.document_id) as locked:
        locked.require_revision(args.revision)
        review.restore(locked, args.version_id, before=args.before)
        return {"revision": locked.document.revision}


class Judge(OneVersion):
    verdict: review.Verdict


@pack.routes.on("POST", "/documents/{document_id}/versions/{version_id}/review")
def judge(services: Services, args: Judge) -> Any:
    with services.get(DocumentService).holding(args.document_id, observe=args.verdict in ("revert", "undo")) as locked:
        return {"review": review.judge(locked, args.version_id, args.verdict)}


class Several(DocumentId):
    versions: list[str]


@pack.routes.on("POST", "/documents/{document_id}/keep")
def keep(services: Services, args: Several) -> Any:
    with services.get(DocumentService).holding(args.document_id, observe=False) as locked:
        review.keep_all(locked, set(args.versions))
    return {"ok": True}


@pack.routes.on("POST", "/documents/{document_id}/close-reviewed")
def close_reviewed(services: Services, args: DocumentId) -> Any:
    with services.get(DocumentService).holding(args.document_id, observe=False) as locked:
        review.close_reviewed(locked)
    return {"ok": True}


@pack.routes.on("DELETE", "/documents/{document_id}/history")
def erase(services: Services, args: DocumentId) -> Any:
    with services.get(DocumentService).holding(args.document_id, observe=False) as locked:
        review.erase(locked)
    locked.document_store.contents.clear()
    services.journal.tidy()
    services.database.scrub()
    services.events.publish("changes")
    return {"ok": True}


@pack.routes.on("GET", "/documents/{document_id}/comments")
def comments(services: Services, args: DocumentId) -> Any:
    with services.get(DocumentService).holding(args.document_id, observe=False) as locked:
        listed = threads.listed(locked)
        units = Units(locked.text if listed else "").to_browser
        found = [one.model_dump(exclude_none=True) | {"span": list(map(units, one.span))} for one in listed]
        return {"threads": found, "revision": locked.document.revision}


class NewThread(DocumentId):
    revision: str
    span: tuple[Position, Position]
    body: str


@pack.routes.on("POST", "/documents/{document_id}/comments")
def comment(services: Services, args: NewThread) -> Any:
    with services.get(DocumentService).holding(args.document_id, observe=False) as locked:
        locked.require_revision(args.revision)
        start, stop = sorted(map(Units(locked.text).from_browser, args.span))
        return {"commentId": threads.begin(locked, start, stop, args.body)}


class OneThread(Arguments):
    thread_id: str


class Answer(OneThread):
    body: str | None = None
    state: Literal["addressed", "resolved", "reopened"] | None = None


@pack.routes.on("POST", "/document-comments/{thread_id}")
def answer(services: Services, args: Answer) -> Any:
    service = services.get(DocumentService)
    with (
        service.holding(threads.document_of(service.document_store, args.thread_id), observe=False),
        service.document_store.writing() as db,
    ):
        if args.body is not None:
            threads.reply(db, args.thread_id, THE_PERSON, args.body)
        if args.state:
            threads.become(db, args.thread_id, THE_PERSON, threads.State(args.state))
    return {"ok": True}


@pack.routes.on("DELETE", "/document-comments/{thread_id}")
def delete(services: Services, args: OneThread) -> Any:
    with services.get(DocumentService).document_store.writing() as db:
        threads.delete(db, args.thread_id)
    return {"ok": True}
