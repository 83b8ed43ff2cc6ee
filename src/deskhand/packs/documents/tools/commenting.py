"""An agent's side of comments."""

from typing import Literal

from pydantic import Field

from deskhand.base import paging
from deskhand.base.text import shorten, weight
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.documents import threads
from deskhand.packs.documents.library import Library
from deskhand.packs.documents.pack import pack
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
        with target.holding(call, args) as held:
            found = ((thread.place, _fitted(thread, call.room)) for thread in threads.listed(held, after=after))
            taken, page = paging.take(found, PAGE, call.room, paging.cursor_at)
            return Listed(comments=taken, revision=held.document.revision, page=page)
    library, by = call.service(Library), target.writer(call)
    thread_id = needed(args.comment_id, "commentId", args.action)
    with library.holding(threads.document_of(library.shelf, thread_id), observe=False) as held:
        target.require_access(call, held.document)
        expected = needed(args.expected_generation, "expectedCommentGen", args.action)
        with library.shelf.writing() as db:
            if args.action == "reply":
                threads.reply(db, thread_id, by, needed(args.body, "body", "reply"), expected)
            else:
                threads.become(db, thread_id, by, threads.State.ADDRESSED, expected)
            row = db.execute("SELECT generation, state FROM document_threads WHERE id = ?", (thread_id,)).fetchone()
    return Answered(comment_id=thread_id, **row)


def _fitted(thread: threads.Thread, room: int) -> threads.Thread:
    """A thread too long for one reply keeps its first comment and its latest."""
    while len(thread.messages) > 2 and weight(thread.model_dump(mode="json")) > room:
        del thread.messages[1]
        thread.quote, thread.left_out = shorten(thread.quote, 1000), (thread.left_out or 0) + 1
    return thread
