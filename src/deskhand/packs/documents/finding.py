"""Looking through workspaces for documents, and telling a renamed one without having written an id into it."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator

from deskhand.base.errors import ToolError
from deskhand.base.paths import outermost
from deskhand.packs.documents.reading import inode_of, read_bytes
from deskhand.packs.documents.records import SUFFIXES, Document
from deskhand.packs.documents.store import DocumentStore
from deskhand.packs.documents.text.content import Content, digest_in
from deskhand.workspace import descriptors, protected
from deskhand.workspace.policy import PathPolicy

ENTRIES_LIMIT = 100_000
# File systems reuse inodes, so an edited file under the old one must also share this many in a hundred of its words.
ALIKE = 60
WORDS_COMPARED = 20_000


def documents_in(path_policy: PathPolicy, roots: Iterable[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """An entry can be asked for its status only until the next is taken."""
    max_bytes = ENTRIES_LIMIT
    for root in outermost(roots):
        with contextlib.closing(descriptors.walk(root, lambda _: None)) as folders:
            for folder, entries in folders:
                if (max_bytes := max_bytes - len(entries)) < 0:
                    return
                for entry in list(entries):
                    path = os.path.join(folder, entry.name)
                    if entry.is_dir(follow_symlinks=False):
                        if (
                            entry.name == ".git"
                            or protected.is_rebuildable(folder, entry.name)
                            or path_policy.conceals(path)
                        ):
                            entries.remove(entry)
                    elif entry.name.lower().endswith(SUFFIXES) and entry.is_file(follow_symlinks=False):
                        yield from [] if path_policy.conceals(path) else [(path, entry)]


def is_renamed(document_store: DocumentStore, document: Document, path: str) -> bool:
    """Whether a file that is not known here is one that has gone from its place."""
    from rapidfuzz import fuzz

    if not (document.path and document.saved) or descriptors.status(document.path):
        return False
    with contextlib.suppress(ToolError, OSError):
        if not (data := read_bytes(path)):
            return False
        if hashlib.sha256(data).hexdigest() == digest_in(document.saved):
            return True
        if inode_of(path) == document.inode:
            old, new = (
                one.text.split()[:WORDS_COMPARED] for one in (document_store.content(document.saved), Content.of(data))
            )
            return fuzz.ratio(old, new) >= ALIKE
    return False


def new_places(document_store: DocumentStore, path_policy: PathPolicy, gone: list[Document]) -> dict[str, str]:
    """For each document that was renamed, where to. One with several equal copies counts as deleted."""
    sizes = {document.id: document_store.journal.store.size(digest_in(document.saved) or "") for document in gone}
    found: dict[str, list[str]] = {document.id: [] for document in gone}
    for path, entry in documents_in(path_policy, path_policy.workspaces):
        with contextlib.suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            for document in gone:
                likely = status.st_size == sizes[document.id] or f"{status.st_dev}:{status.st_ino}" == document.inode
                if likely and document_store.id_at(path) is None and is_renamed(document_store, document, path):
                    found[document.id].append(path)
    places: dict[str, str] = {}
    for document in gone:
        paths = [path for path in found[document.id] if inode_of(path) == document.inode] or found[document.id]
        if len(paths) == 1 and paths[0] not in places.values():
            places[document.id] = paths[0]
    return places
