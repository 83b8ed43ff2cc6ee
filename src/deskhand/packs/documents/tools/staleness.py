"""Coherence, for agents."""

import os
from typing import Annotated, Literal

from pydantic import Field

from deskhand.base import paging
from deskhand.base.paths import within
from deskhand.base.text import printable
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.documents import dependencies, grants
from deskhand.packs.documents.dependencies import Edge, Freshness
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.service import DocumentService
from deskhand.packs.documents.tools.target import folder, may_see

PAGE = 200


class CoherenceArguments(Arguments):
    action: Literal["status", "edges"]
    workspace_root: str = "."
    cursor: str | None = None


class Status(Result):
    initialized: bool
    objects: int
    open_items: int
    quarantined: int = 0
    writer: str


class Edges(Result):
    edges: list[Edge]
    page: paging.Page | None = None


def _edges_in(call: Call, workspace_root: str) -> tuple[str, list[Edge]]:
    """Those of the documents in a folder. Their sources may be anywhere that the agent can read."""
    root = folder(call, workspace_root)
    found = dependencies.edges(call.service(DocumentService), lambda path: may_see(call.path_policy, path))
    return root, [edge for edge in found if within(edge.downstream_path, printable(root))]


@pack.tool(effect=Effect.READ, keywords="stale outdated source derived dependency documents")
def coherence(call: Call, args: CoherenceArguments) -> Status | Edges:
    """Find the documents that were written from sources which have since changed. A source is a document that the
    session read whole before a write.
    """
    root, found = _edges_in(call, args.workspace_root)
    if args.action == "status":
        rows = call.services.database.rows(
            "SELECT path FROM documents JOIN coherence_heads ON document = id WHERE disk IS NOT NULL"
        )
        paths = (os.fsdecode(row[0]) for row in rows)
        objects = sum(within(path, root) and may_see(call.path_policy, path) and os.path.isfile(path) for path in paths)
        waiting = sum(edge.state in (Freshness.STALE, Freshness.DIVERGED) for edge in found)
        return Status(initialized=objects > 0, objects=objects, open_items=waiting, writer=call.client)
    after = paging.position(args.cursor, str, int) if args.cursor else ("", 0)
    rest = (((edge.txf, edge.input), edge) for edge in found if edge.state is not Freshness.FRESH)
    taken, page = paging.take(
        (one for one in rest if one[0] > after), PAGE, call.max_bytes, lambda at: paging.cursor_at(*at)
    )
    return Edges(edges=taken, page=page if page.has_more else None)


class ResolveArguments(Arguments):
    action: Literal["resolve"] = "resolve"
    workspace_root: str = "."
    txf: str
    input: int
    resolution: dependencies.Resolution
    reason: Annotated[str, Field(max_length=2000)] | None = None
    """Required to waive."""


class Resolved(Result):
    state: Freshness
    upstream_rev: str
    grant_id: str


@pack.tool(effect=Effect.CHANGE_OWN_DATA, keywords="stale accept waive source documents")
def coherence_resolve(call: Call, args: ResolveArguments) -> Resolved:
    """Accept a changed source, or waive it, for the person. It needs their grant to this client."""
    service = call.service(DocumentService)
    edge = dependencies.find(_edges_in(call, args.workspace_root)[1], args.txf, args.input)
    grant = grants.require(service.document_store, call.request.caller.client, edge.downstream_path)
    dependencies.resolve(service, edge, args.resolution, reason=args.reason, by=call.client, grant_id=grant.id)
    state = Freshness.WAIVED if args.resolution == "waive" else Freshness.FRESH
    return Resolved(state=state, upstream_rev=edge.upstream_rev, grant_id=grant.id)
