"""An agent's side of comments."""

from typing import Literal

from pydantic import Field

from deskhand.base import paging
from deskhand.base.text import json_size, shorten
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.documents import threads
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.service import DocumentService
from deskhand.packs.documents.tools import target
from deskhand.packs.documents.tools.target import Aliased, Target, needed

PAGE = 50


class CommentArguments(Target):
    action: Literal["list", "reply", "mark_addressed"]
    cursor: str | None = None
    comment_id: str | None = Field(default=None, alias="commentId")
    body: str | None = None
    expected_generation: int | None = Field(default=None, alias="expectedCommentGen")
    """The thread's commentGen when you listed it."""


class Listed(Aliased):
    comments: list[threads.Thread]
    revision: str
    page: paging.Page


class Answered(Aliased):
    comment_id: str = Field(serialization_alias="commentId")
    generation: int = Field(serialization_alias="commentGen")
    state: threads.State


@pack.tool(
    effect=Effect.READ,
    may=Effect.CHANGE_OWN_DATA,
    prepare=target.by_action(reply=Effect.CHANGE_OWN_DATA, mark_addressed=Effect.CHANGE_OWN_DATA),
    keywords="review feedback thread annotation document markdown",
)
def comments(call: Call, args: CommentArguments) -> Listed | Answered:
    """List the person's comments on a document, reply to one, or mark it addressed. Only they resolve one."""
    if args.action == "list":
        after = paging.position(args.cursor, int)[0] if args.cursor else 0
        with target.holding(call, args) as locked:
            found = (
                (thread.place, _fitted(thread, call.max_unpaged_bytes))
                for thread in threads.listed(locked, after=after)
            )
            taken, page = paging.take(found, PAGE, call.max_bytes, paging.cursor_at)
            return Listed(comments=taken, revision=locked.document.revision, page=page)
    service, by = call.service(DocumentService), target.writer(call)
    thread_id = needed(args.comment_id, "commentId", args.action)
    with service.holding(threads.document_of(service.document_store, thread_id), observe=False) as locked:
        target.require_access(call, locked.document)
        expected = needed(args.expected_generation, "expectedCommentGen", args.action)
        with service.document_store.writing() as db:
            if args.action == "reply":
                threads.reply(db, thread_id, by, needed(args.body, "body", "reply"), expected)
            else:
                threads.become(db, thread_id, by, threads.State.ADDRESSED, expected)
            row = db.execute("SELECT generation, state FROM document_threads WHERE id = ?", (thread_id,)).fetchone()
    return Answered(comment_id=thread_id, **row)


def _fitted(thread: threads.Thread, max_bytes: int) -> threads.Thread:
    """A thread too long for one reply keeps its first comment and its latest."""
    while len(thread.messages) > 2 and json_size(thread.model_dump(mode="json")) > max_bytes:
        del thread.messages[1]
        thread.quote, thread.left_out = shorten(thread.quote, 1000), (thread.left_out or 0) + 1
    return thread
