"""The person's leave for one client to resolve stale edges in one folder, for a time."""

import time

from pydantic import BaseModel

from deskhand.base.errors import Invalid, Refused
from deskhand.base.paths import within
from deskhand.base.state import new_id
from deskhand.base.times import DAY
from deskhand.gate.tokens import Client, Tokens
from deskhand.packs.documents.store import DocumentStore


class Grant(BaseModel):
    id: str
    client: str
    root: str
    at: float
    until: float

    model_config = {"defer_build": True}


def standing(document_store: DocumentStore) -> list[Grant]:
    rows = document_store.database.rows("SELECT * FROM coherence_grants WHERE until > ? ORDER BY at", time.time())
    return [Grant(**row) for row in rows]


def give(document_store: DocumentStore, tokens: Tokens, client: str, root: str, days: float) -> Grant:
    if client not in (known.name for known in tokens.clients()):
        raise Invalid("token_not_found", "Only a client with a token of its own can be given this. Connect it first.")
    grant = Grant(id=new_id("gr"), client=client, root=root, at=time.time(), until=time.time() + days * DAY)
    with document_store.writing() as db:
        db.execute("INSERT INTO coherence_grants VALUES (:id, :client, :root, :at, :until)", grant.model_dump())
    return grant


def revoke(document_store: DocumentStore, grant_id: str) -> None:
    with document_store.writing() as db:
        db.execute("DELETE FROM coherence_grants WHERE id = ?", (grant_id,))


def require(document_store: DocumentStore, client: Client, path: str) -> Grant:
    """A token that was issued again under the same name does not inherit the old one's grants."""
    for grant in standing(document_store):
        if grant.client == client.name and grant.at >= client.created_at and within(path, grant.root):
            return grant
    connect = "" if client.created_at else " This client first needs a token of its own, from `deskhand connect`."
    raise Refused(
        "NOT_GRANTED",
        "Only the person accepts or waives a stale source, unless they have let this client do it. They can do either "
        f"on the dashboard's Coherence page.{connect} Rewriting the document from its sources needs no grant.",
    )
