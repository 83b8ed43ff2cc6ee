"""A file as it was before a change: reading that version, and bringing it back."""

from typing import BinaryIO

from deskhand.base.errors import NotFound, Unavailable
from deskhand.base.text import printable
from deskhand.journal import lineage
from deskhand.journal.journal import Journal
from deskhand.journal.plan import Plan
from deskhand.journal.steps import Kind, Node
from deskhand.workspace import descriptors


def before(journal: Journal, path: str, transaction_id: str, client: str | None) -> tuple[str, Node | None]:
    """Its name then, and what it held. None if no agent has changed that since."""
    journal.recordings.catch_up()
    if journal.records.get(transaction_id, client).forgotten:
        raise NotFound("version_not_kept", f"{transaction_id} has been forgotten, for its age or its size.")
    name, step = lineage.version_before(journal.records, path, transaction_id)
    if step is None:
        return name, None
    if step.origin and (status := descriptors.status(step.origin)) and Kind.of(status.st_mode) is Kind.FILE:
        with descriptors.open_file(step.origin) as file:
            return name, Node.of(step.origin, status)._replace(digest=journal.store.keep_file(file)[0])
    if step.before is None or step.before.kind is not Kind.FILE:
        what = "did not exist" if step.before is None else "was not a file"
        raise NotFound("version_not_found", f"{printable(path)} {what} before {transaction_id}.")
    if not step.before.digest:
        raise Unavailable("version_not_kept", f"What {printable(path)} held before {transaction_id} was not kept.")
    return name, step.before


def open_version(journal: Journal, path: str, version: Node | None) -> BinaryIO:
    return journal.store.open(version.digest) if version and version.digest else descriptors.open_file(path)


def restore(journal: Journal, plan: Plan, path: str, version: Node | None) -> None:
    if version and version.digest:
        journal.store.copy_out(version.digest, None)
        if (now := plan.look(path)) and now.kind is not Kind.FILE:
            plan.read(path)  # This says what it is instead.
        plan.make_folder(path.rpartition("/")[0] or "/")
        plan.put(path, version._replace(shared_inode=None), same_file=True)
