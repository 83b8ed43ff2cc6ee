"""Keeping a session from overwriting an edit that was made since it read the file."""

from deskhand.base.errors import Conflict, Retry
from deskhand.gate.call import Call
from deskhand.journal import lineage
from deskhand.journal.plan import Plan
from deskhand.journal.steps import Kind, Node
from deskhand.workspace.revision import HASHED, current_revision

REMEMBERED = 2000


def saw(call: Call, path: str, revision: str, position: int | None = None) -> None:
    seen = call.session.revisions_seen
    seen.pop(path, None)
    seen[path] = revision, position or call.services.journal.records.position()
    if len(seen) > REMEMBERED:
        seen.pop(next(iter(seen)), None)


def require_fresh(call: Call, plan: Plan, path: str) -> None:
    seen, now = call.session.revisions_seen.get(path), plan.look(path)
    if not (seen and now and now.kind is Kind.FILE and plan.place(path) == path) or current_revision(path) == seen[0]:
        return
    (journal := call.services.journal).recordings.catch_up()
    writes = lineage.writes_since(journal.records, path, seen[1], call.session.id)
    # Each of its own changes must have begun from what it last knew, or someone else's came in between.
    known: str | None = seen[0]
    for write in writes:
        if write and known and (found := _revision(write[0])) and found != known:
            break
        known = _revision(write[1]) if write else None
    else:
        if writes and (writes[-1] is None or plan.matches(path, writes[-1][1])):
            return
    raise Conflict(
        "file_revision_conflict",
        f"{call.path_policy.shown(path)} has changed since you read it, and overwriting it would lose that edit. "
        "Read it again, then redo the change.",
        retry=Retry.OBSERVE_AGAIN,
    )


def _revision(node: Node | None) -> str | None:
    return node.hash[:16] if node and node.hash and node.size <= HASHED else None
