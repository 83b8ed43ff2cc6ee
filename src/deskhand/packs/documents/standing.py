"""Which of the agents' changes are still in a document, once a restore or an undo has taken it back."""

from collections.abc import Sequence

from deskhand.packs.documents.records import Cause, Review, Version
from deskhand.packs.documents.store import DocumentStore
from deskhand.packs.documents.text import edits

RETURNS = frozenset({Cause.RESTORE, Cause.UNDO, Cause.DISCARD, Cause.OUTSIDE, Cause.COMMAND})
"""What can bring an earlier text back."""
# Comparing texts takes time, so it is done for the newest changes alone.
COMPARED = 50


def _in_effect(versions: Sequence[Version]) -> frozenset[str]:
    """The changes that lead to the last version. One that returns to an earlier text has just those that it had."""
    reverts = {version.reverted_by: version.id for version in versions if version.reverted_by}
    at: dict[str | None, frozenset[str]] = {}
    effect = frozenset[str]()
    for version in versions:
        at[version.before] = effect
        if version.kind in RETURNS and version.after in at:
            effect = at[version.after]
        elif version.id in reverts:
            effect -= {reverts[version.id]}
        elif version.review:
            effect |= {version.id}
    return effect


def reconcile(document_store: DocumentStore, document_id: str, text: str) -> None:
    """Mark the changes that are gone as undone, and put those that are back up for review."""
    versions = document_store.versions(document_id)
    if not (changes := [version for version in versions if version.review]):
        return
    effect, is_deliberate = _in_effect(versions[::-1]), versions[0].kind in (Cause.UNDO, Cause.RESTORE)

    def is_taken_out(change: Version, *, if_unclear: bool) -> bool:
        before, after = (document_store.content(key or change.after).text for key in (change.before, change.after))
        without = edits.merged(after, text, before, ordered=True)
        return if_unclear if without is None else before != after and without == text

    marks = []
    for place, change in enumerate(changes):
        was_gone = is_gone = change.review in (Review.UNDONE, Review.REVERTED)
        if change.id not in effect:
            is_gone = True
        elif was_gone or (is_deliberate and place < COMPARED):
            is_gone = is_taken_out(change, if_unclear=not is_deliberate)
        if is_gone != was_gone:
            marks.append((Review.UNDONE if is_gone else Review.UNREVIEWED, change.id))
    if marks:
        with document_store.writing(durable=False) as db:
            db.executemany("UPDATE document_versions SET review = ? WHERE id = ?", marks)
