"""One document while its lock is held, and every way in which its text changes.

The file is the truth. Text that is not in it yet (the person's last second of typing, an agent's `save=false`) lies
over it, and a change to the file is merged in underneath. Each step is a version, recorded in the same database
transaction as the journal's commit, so there is no edit without its record.
"""

import contextlib
import hashlib
import sqlite3
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from deskhand.base.differences import same_ends
from deskhand.base.errors import Conflict, Invalid, NotFound, Refused, Retry, Unavailable
from deskhand.base.text import shorten
from deskhand.journal.plan import Plan
from deskhand.journal.records import PERSON, Author, Origin, Transaction
from deskhand.packs.documents import anchors, overwrites, standing
from deskhand.packs.documents.reading import inode_of, read_bytes, read_when_saved
from deskhand.packs.documents.records import Cause, Document, Review, Version, Writer, kind_of
from deskhand.packs.documents.store import DocumentStore
from deskhand.packs.documents.text import edits
from deskhand.packs.documents.text.content import Content, digest_in

BACKLOG_LIMIT = 500
# Typing within this long of its start is one version, unless it takes out more than a few letters that were saved.
SITTING_SECONDS, FEW_LETTERS = 120, 12
THE_PERSON = Writer("editor", PERSON)

Also = Callable[[sqlite3.Connection], None]
"""More rows, which stand or fall with an edit."""


class LockedDocument:
    def __init__(self, document_store: DocumentStore, document: Document) -> None:
        self.document_store, self.document = document_store, document
        self.transaction: Transaction | None = None
        """The journal's, for the last write to the file."""
        self._typed: Content | None = None

    @property
    def content(self) -> Content:
        document = self.document
        if document.typing is None:
            return self.document_store.content(document.current)
        if not self._typed or self._typed.data is not document.typing:
            self._typed = Content.of(document.typing, document.current.split()[1])
        return self._typed

    @property
    def text(self) -> str:
        return self.content.text

    def stale(self, why: str = "The document has changed") -> Conflict:
        message = f"{why}, so nothing was written. Read it again, and redo the edit on what is there now."
        return Conflict("STALE", message, current_revision=self.document.revision)

    def require_revision(self, expected: str | None) -> None:
        if not expected or expected == self.document.revision:
            return
        if expected.partition("-")[0] == self.document.revision.partition("-")[0]:
            raise self.stale(f"The document has changed since revision {expected}")
        raise self.stale(f"{shorten(expected, 40)!r} is not a revision that `document` gave for {self.document.title}")

    def require_present(self) -> None:
        if self.document.missing and not self.document.dirty:
            raise NotFound("INVALID_PATH", f"{self.document.title} has been deleted or moved.")

    def begin(self, content: Content) -> None:
        """Record a document that is new here."""
        self.document_store.contents.put(content.key, content)
        first = Version(self.document.id, 1, Cause.OPENED, Writer(), None, content.key, len(content.data))
        self._commit(self.document, content, [first])

    def observe(self, codec: str | None = None) -> None:
        """Take in whatever has happened to the file. With a codec, read it as that from now on."""
        document = self.document
        if not document.path:
            return
        known = self.document_store.contents.get(document.disk or "")
        if not codec and known and known.data == read_bytes(document.path):
            return
        if (data := read_when_saved(document.path)) is None:
            if document.disk:
                self._commit(replace(document, disk=None))
        elif codec or hashlib.sha256(data).hexdigest() != digest_in(document.disk):
            if (found := Content.of(data, codec) if codec else self._as_named(data)).key != document.disk:
                self._take_in(found)
            if codec and found.encoding.codec != document.named_codec:
                self._commit(replace(self.document, named_codec=found.encoding.codec))
        elif document.disk:
            self.document_store.contents.put(document.disk, Content.of(data, document.disk.split()[1]))

    def _as_named(self, data: bytes) -> Content:
        """A codec that was named outranks a guess at a code page, but not a file that is in Unicode by now."""
        found, named = Content.of(data), self.document.named_codec
        with contextlib.suppress(Invalid):
            if named and not found.encoding.codec.startswith("utf"):
                return Content.of(data, named)
        return found

    def _take_in(self, found: Content) -> None:
        self.seal()
        document, result = self.document, found
        if found.key == document.saved:
            return self._commit(replace(document, disk=found.key))
        versions = self._traced(found)
        self._note_overwrite(found, versions)
        if document.dirty and document.current != found.key:
            base = self.document_store.content(document.saved).text if document.saved else ""
            if (both := edits.merged(base, found.text, self.text)) is None or not found.can_hold(both):
                after = replace(document, disk=found.key, number=versions[-1].number)
                return self._commit(after, self.content, versions, keep=[found])
            result = found.holding(both)
            versions.append(self._version(Cause.MERGE, Writer(), result, number=versions[-1].number + 1))
        after = replace(document, number=versions[-1].number, current=result.key, saved=found.key, disk=found.key)
        return self._commit(after, result, versions, keep=[found])

    def _note_overwrite(self, found: Content, versions: Sequence[Version]) -> None:
        document, store = self.document, self.document_store
        is_open = store.database.row("SELECT 1 FROM document_tabs WHERE document = ?", document.id)
        if is_open and document.saved and [version.kind for version in versions] == [Cause.OUTSIDE]:
            with contextlib.suppress(Unavailable):  # An old version is lost.
                if overwrite := overwrites.find(store, document.id, store.content(document.saved).text, found.text):
                    store.overwrites[document.id] = overwrite

    def _traced(self, found: Content) -> list[Version]:
        """The versions that led to what is in the file. The journal knows those that other tools made."""
        document, journal = self.document, self.document_store.journal
        versions: list[Version] = []
        key, codec = document.disk or document.saved, found.encoding.codec
        max_bytes = BACKLOG_LIMIT - self.document_store.backlog(document.id)

        def add(cause: Cause, by: Writer, after: str, size: int, transaction: Transaction | None = None) -> None:
            nonlocal key
            review = Review.UNREVIEWED if cause is Cause.FILE_TOOL and key and len(versions) < max_bytes else None
            version = Version(document.id, document.number + len(versions) + 1, cause, by, key, after, size, review)
            versions.append(
                replace(version, transaction_id=transaction.id, at=transaction.at) if transaction else version
            )
            key = after

        for transaction, step in journal.records.writes_to(document.path or "", document.changed_at):
            if not (step.before and step.after):
                continue
            if not all(
                node.digest and journal.store.holds(node.digest, node.size) for node in (step.before, step.after)
            ):
                continue
            if step.before.digest != digest_in(key):
                add(Cause.OUTSIDE, Writer(), f"{step.before.digest} {codec}", step.before.size)
            # What a command did cannot be told from what the person did meanwhile, so it is not offered to revert.
            cause = {Origin.CHANGE: Cause.FILE_TOOL, Origin.UNDO: Cause.UNDO}.get(transaction.origin, Cause.COMMAND)
            by = Writer(transaction.author.tool, transaction.author.client, transaction.author.session)
            add(cause, by, f"{step.after.digest} {codec}", step.after.size, transaction)
        if key != found.key or not versions:
            add(Cause.OUTSIDE, Writer(), found.key, len(found.data))
        return versions

    def type(self, typed: Sequence[edits.Edit]) -> None:
        """The person's keystrokes. They are safe from a crash at once, and become a version when they are sealed."""
        origin = self._typing_origin()
        content = origin.holding(edits.applied(self.text, typed))
        self.document_store.typed_over.put(self.document.id, (origin, content.data))
        after = replace(self.document, number=self.document.number + 1, typing=content.data)
        with self.document_store.writing(durable=False) as db:
            after.store(db)
            anchors.follow(db, after.id, content.text, typed)
        self._follow_selection(typed)
        self.document, self._typed = after, content

    def _typing_origin(self) -> Content:
        """Bytes are carried over from before the typing, so text that is cut and pasted, or deleted and brought back
        by Undo, has the line endings that it had. That holds across others' edits, unless they change such bytes.
        """
        now = self.content
        origin, typed = self.document_store.typed_over.get(self.document.id) or (now, now.data)
        with contextlib.suppress(Invalid):
            if origin.encoding == now.encoding and (typed == now.data or origin.holding(now.text).data == now.data):
                return origin
        return now

    def seal(self) -> None:
        """Make a version of what the person has typed."""
        if (document := self.document).typing is None:
            return
        content, version = self.content, self._version(Cause.TYPED, THE_PERSON, self.content)
        for last in self.document_store.versions(document.id, limit=1):
            if last.kind is Cause.TYPED and time.time() - last.at < SITTING_SECONDS and self._only_adds_to(last):
                version = replace(version, id=last.id, at=last.at, before=last.before)
        after = replace(document, current=content.key, typing=None)
        self._commit(after, content, [replace(version, number=document.number)])

    def _only_adds_to(self, version: Version) -> bool:
        with contextlib.suppress(Unavailable):
            old = self.document_store.content(version.after).text
            return len(old) - sum(same_ends(old, self.text)) <= FEW_LETTERS
        return True

    def edit(
        self,
        content: Content,
        cause: Cause,
        by: Writer,
        *,
        save: bool = True,
        always: bool = False,
        also: Also | None = None,
    ) -> Version | None:
        """Replace the text, and give the version. If the text is that already there is none, unless `always`."""
        self.seal()
        document, is_agent = self.document, by.client != PERSON
        if document.divergent and is_agent:
            raise self._diverged()
        save = save and bool(document.path) and not document.divergent
        if content.key == document.current and not always:
            self._commit(document, content, by=by if save else None, also=also)
            return None
        if is_agent and self.document_store.backlog(document.id) >= BACKLOG_LIMIT:
            raise Refused(
                "REVIEW_BACKLOG_FULL",
                f"{BACKLOG_LIMIT} changes to {document.title} wait for review, so nothing was written. "
                "Ask the person to review them in the dashboard.",
            )
        version = replace(self._version(cause, by, content), review=Review.UNREVIEWED if is_agent else None)
        after = replace(document, number=version.number, current=content.key)
        self._commit(after, content, [version], by=by if save else None, also=also, keep=[self.content])
        return version

    def save(self, by: Writer, path: str | None = None) -> None:
        """With a path, an untitled document gets its file."""
        self.seal()
        if (document := self.document).divergent:
            raise self._diverged()
        after = replace(document, path=path, kind=kind_of(path), saved=None, disk=None) if path else document
        # Only a save that creates the file is worth a place among the journal's changes.
        routine = by.client == PERSON and after.disk is not None
        self._commit(after, self.content, by=by, origin=Origin.TYPING if routine else Origin.CHANGE)

    def resolve(self, text: str) -> None:
        """The person has made one text of their own and the changed file's."""
        self.seal()
        document = self.document
        found = self.document_store.content(document.disk or document.current)
        content = (found if found.can_hold(text) else self.content).holding(text)
        version = self._version(Cause.MERGE, THE_PERSON, content)
        after = replace(document, number=version.number, current=content.key)
        self._commit(after, content, [version], by=THE_PERSON, keep=[self.content])

    def discard(self) -> None:
        """Go back to what is in the file. The unsaved text stays in the history."""
        self.seal()
        document = self.document
        if (key := document.disk or document.saved) and key != document.current:
            version = self._version(Cause.DISCARD, Writer(), content := self.document_store.content(key))
            self._commit(replace(document, number=version.number, current=key, saved=key), content, [version])

    def move(self, path: str) -> None:
        self._commit(replace(self.document, path=path, kind=kind_of(path)))

    def _diverged(self) -> Conflict:
        return Conflict(
            "STALE",
            f"{self.document.title} changed on disk under unsaved text, so nothing was written. "
            "The person must choose between the two in the dashboard.",
            retry=Retry.WAIT_FOR_USER,
            current_revision=self.document.revision,
        )

    def _version(self, cause: Cause, by: Writer, content: Content, number: int = 0) -> Version:
        document = self.document
        number = number or document.number + 1
        return Version(document.id, number, cause, by, document.current, content.key, len(content.data))

    def _commit(
        self,
        after: Document,
        content: Content | None = None,
        versions: Sequence[Version] = (),
        *,
        by: Writer | None = None,
        origin: Origin = Origin.CHANGE,
        keep: Sequence[Content] = (),
        also: Also | None = None,
    ) -> None:
        """Record the document as it is after a step. With `by`, its content is written to its file as well."""
        document_store, on_disk = self.document_store, after.disk
        changes = self._changes_to(content if after.current != self.document.current else None)
        if by and content:
            after = replace(after, saved=content.key, disk=content.key)

        def commit_hook(db: sqlite3.Connection, transaction: Transaction | None) -> None:
            nonlocal after
            at = time.time() if by or after.disk != self.document.disk else after.changed_at
            after = replace(after, inode=inode_of(after.path) or after.inode, changed_at=at)
            after.store(db)
            for version in versions:
                (replace(version, transaction_id=transaction.id) if transaction else version).store(db)
            if content and changes:
                anchors.follow(db, after.id, content.text, changes)
            if also:
                also(db)

        author = Author(by.tool, by.client, by.session) if by else Author("", "", "")
        try:
            with (
                document_store.recording(),
                document_store.journal.changing(author, [after.path or f"/{after.id}"], origin=origin) as change,
            ):
                with document_store.recording((OSError,)):
                    for kept in filter(None, (content, *keep)):
                        document_store.journal.store.keep_bytes(kept.data)
                if by and content and after.path:
                    _write(change.plan, after.path, on_disk, content)
                change.commit_hook = commit_hook
        except Conflict as conflict:
            if conflict.code != "file_changed":
                raise
            self.observe()
            raise self.stale("The file changed just now") from None
        self._follow_selection(changes)
        self.document, self.transaction, document_store.fault = after, change.transaction, None
        if content:
            document_store.contents.put(content.key, content)
        if content and not after.divergent and any(version.kind in standing.RETURNS for version in versions):
            with contextlib.suppress(Unavailable):  # The edit is made, whatever becomes of the marks.
                standing.reconcile(document_store, after.id, content.text)
        document_store.announce()

    def _changes_to(self, content: Content | None) -> Sequence[edits.Edit]:
        """Worked out only if a comment or the selection has to follow them."""
        document = self.document
        if not content or not (
            document.id in self.document_store.selections or anchors.any_in(self.document_store, document.id)
        ):
            return ()
        return edits.between(self.text, content.text)

    def _follow_selection(self, changes: Sequence[edits.Edit]) -> None:
        if changes and (span := self.document_store.selections.get(self.document.id)):
            self.document_store.selections[self.document.id] = edits.followed(*span, changes)


def _write(plan: Plan, path: str, expected: str | None, content: Content) -> None:
    node = plan.look(path)
    if (hashlib.sha256(plan.read(path)).hexdigest() if node else None) != digest_in(expected):
        raise Conflict("file_changed", "")
    if digest_in(expected) == digest_in(content.key):
        return
    try:
        if node and not node.mode & 0o222:
            raise PermissionError
        plan.write(path, content.data)
    except PermissionError:
        raise Refused("READ_ONLY", "The file or its folder is read-only, so nothing was written.") from None
