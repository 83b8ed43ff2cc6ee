"""Noticing that another program saved a file from an older copy, and so took out what had been written here since."""

import bisect
import itertools

from deskhand.base.text import shorten
from deskhand.packs.documents.records import Cause, Overwrite
from deskhand.packs.documents.store import DocumentStore
from deskhand.packs.documents.text import edits

VERSIONS = 50
PASSAGES_SHOWN = 5
_SEEN_ELSEWHERE = (Cause.OPENED, Cause.OUTSIDE, Cause.COMMAND)


def find(document_store: DocumentStore, document_id: str, saved: str, found: str) -> Overwrite | None:
    """`saved` is what the file held, and `found` what it holds now. Call this before that becomes a version."""
    newest = document_store.versions(document_id, limit=VERSIONS)
    own = list(itertools.takewhile(lambda version: version.kind not in _SEEN_ELSEWHERE, newest))
    if not (own and own[-1].before):
        return None
    reversals = edits.between(saved, document_store.content(own[-1].before).text)
    exact, ends = set(reversals), [edit.end for edit in reversals]

    def loses(edit: edits.Edit) -> bool:
        near = reversals[bisect.bisect(ends, edit.start) :][:1]
        deletes_new_text = not edit.text.strip() and any(one.start < edit.end for one in near)
        return bool(saved[edit.start : edit.end].strip()) and (edit in exact or deletes_new_text)

    outside = edits.between(saved, found)
    if not (lost := list(filter(loses, outside))):
        return None
    passages = [shorten(saved[edit.start : edit.end].strip(), 200) for edit in lost[:PASSAGES_SHOWN]]
    return Overwrite(passages, found, edits.applied(saved, itertools.filterfalse(loses, outside)))
