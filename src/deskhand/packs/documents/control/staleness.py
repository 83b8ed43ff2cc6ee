"""Coherence, and the grants to resolve it."""

import time
from typing import Annotated, Any

from pydantic import Field

from deskhand.base.errors import Conflict
from deskhand.base.text import printable
from deskhand.base.times import DAY
from deskhand.gate.arguments import Arguments
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.packs.documents import dependencies, grants
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.service import DocumentService
from deskhand.packs.documents.text.comparison import PLACES, compare

Days = Annotated[float, Field(gt=0, le=365)]


@pack.routes.on("GET", "/coherence")
def overview(services: Services) -> Any:
    service = services.get(DocumentService)
    return {
        "edges": dependencies.edges(service, lambda _: True),
        "grants": grants.standing(service.document_store),
        "clients": [client.name for client in services.tokens.clients()],
        "workspaces": list(map(printable, services.path_policy().workspaces)),
    }


class OneEdge(Arguments):
    txf: str
    input: int


class Difference(OneEdge):
    limit: Annotated[int, Field(ge=1)] = PLACES


@pack.routes.on("GET", "/coherence/difference")
def difference(services: Services, args: Difference) -> Any:
    """What has changed in the source."""
    service = services.get(DocumentService)
    edge = dependencies.find(dependencies.edges(service, lambda _: True), args.txf, args.input)
    if (old := dependencies.text_relied_on(service, edge)) is None:
        return {"hunks": [], "note": "The text that was read is no longer kept."}
    with service.holding(edge.upstream, observe=False) as locked:
        if old == locked.text:
            return {"hunks": [], "note": "It was changed, and has since been changed back."}
        return compare(old, locked.text, args.limit)._asdict()


class Resolve(OneEdge):
    upstream_rev: str
    """The source as the person saw it."""
    resolution: dependencies.Resolution
    reason: Annotated[str, Field(max_length=2000)] | None = None
    days: Days | None = None
    """After which a waiver lapses."""


@pack.routes.on("POST", "/coherence/resolve")
def resolve(services: Services, args: Resolve) -> Any:
    service = services.get(DocumentService)
    edge = dependencies.find(dependencies.edges(service, lambda _: True), args.txf, args.input)
    if edge.upstream_rev != args.upstream_rev:
        raise Conflict("STALE", "The source has changed again since this was shown. Look at it once more.")
    until = time.time() + args.days * DAY if args.days and args.resolution == "waive" else None
    dependencies.resolve(service, edge, args.resolution, reason=args.reason, by=PERSON, until=until)
    return {"ok": True}


class NewGrant(Arguments):
    client: str
    root: str
    days: Days = 7


@pack.routes.on("POST", "/coherence/grants")
def grant(services: Services, args: NewGrant) -> Any:
    root = printable(services.path_policy().readable(args.root))
    given = grants.give(services.get(DocumentService).document_store, services.tokens, args.client, root, args.days)
    services.activity.security(
        "granted", args.client, "", f"May resolve stale sources in {root} for {args.days:g} days"
    )
    return given


class OneGrant(Arguments):
    grant_id: str


@pack.routes.on("DELETE", "/coherence/grants/{grant_id}")
def revoke(services: Services, args: OneGrant) -> Any:
    grants.revoke(services.get(DocumentService).document_store, args.grant_id)
    return {"ok": True}
