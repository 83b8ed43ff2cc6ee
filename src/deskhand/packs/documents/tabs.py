"""The open tabs, which the person and every agent share, and whether the person is at the editor."""

import time
from dataclasses import dataclass

from deskhand.base.errors import Conflict, NotFound, Retry
from deskhand.base.state import new_id
from deskhand.packs.documents.records import Document
from deskhand.packs.documents.store import DocumentStore

TABS_LIMIT = 64
# A browser wakes a page that is out of sight once a minute, and that is where it is while the person asks an agent.
PRESENT_SECONDS = 150
BUSY_SECONDS = 10


@dataclass(frozen=True)
class Tab:
    id: str
    document: Document
    pinned: bool
    focused_at: float


class Tabs:
    def __init__(self, document_store: DocumentStore) -> None:
        self._document_store = document_store
        self.seen_at = self.typed_at = float("-inf")
        self.has_caret = False
        """The editor has the keyboard, so the person's next key goes into it."""

    @property
    def attended(self) -> bool:
        return time.monotonic() - self.seen_at < PRESENT_SECONDS

    @property
    def busy(self) -> bool:
        """The person is typing, or has paused to think, and no agent may take them to another tab."""
        return (self.has_caret and self.attended) or time.monotonic() - self.typed_at < BUSY_SECONDS

    def all(self) -> list[Tab]:
        rows = self._document_store.database.rows(
            "SELECT d.*, t.id AS tab, pinned, focused_at FROM document_tabs t"
            " JOIN documents d ON d.id = t.document ORDER BY t.rowid"
        )
        return [Tab(row["tab"], Document.of(row), bool(row["pinned"]), row["focused_at"]) for row in rows]

    def focused(self) -> Tab | None:
        return max(self.all(), key=lambda tab: tab.focused_at, default=None)

    def get(self, tab_id: str | None) -> Tab:
        """With no id, the focused one."""
        if tab := next((tab for tab in self.all() if tab.id == tab_id), None) if tab_id else self.focused():
            return tab
        what = f"No tab {tab_id!r} is open" if tab_id else "No tab is open"
        raise NotFound("INVALID_TAB", f"{what}. Give `filePath`, or see `session` for the tabs.")

    def of(self, document_id: str) -> Tab | None:
        return next((tab for tab in self.all() if tab.document.id == document_id), None)

    def require_room(self) -> None:
        if len(self.all()) >= TABS_LIMIT:
            raise Conflict("TAB_LIMIT", f"{TABS_LIMIT} tabs are open. Close one first.", retry=Retry.FIX_ARGUMENTS)

    def open(self, document_id: str, *, focus: bool) -> Tab:
        if not self.of(document_id):
            self.require_room()
        with self._document_store.writing(durable=False) as db:
            db.execute("INSERT OR IGNORE INTO document_tabs (id, document) VALUES (?, ?)", (new_id("tab"), document_id))
            if focus:
                db.execute("UPDATE document_tabs SET focused_at = ? WHERE document = ?", (time.time(), document_id))
        return next(tab for tab in self.all() if tab.document.id == document_id)

    def hand_over(self, document_id: str, successor: str) -> None:
        """The tab of one document, if it has one, shows another from now on."""
        if self.of(document_id):
            with self._document_store.writing(durable=False) as db:
                db.execute(
                    "UPDATE OR REPLACE document_tabs SET document = ? WHERE document = ?", (successor, document_id)
                )

    def pin(self, document_id: str, *, pinned: bool) -> None:
        with self._document_store.writing(durable=False) as db:
            db.execute("UPDATE document_tabs SET pinned = ? WHERE document = ?", (pinned, document_id))

    def close(self, document_id: str) -> None:
        self._document_store.selections.pop(document_id, None)
        self._document_store.overwrites.pop(document_id, None)
        with self._document_store.writing(durable=False) as db:
            db.execute("DELETE FROM document_tabs WHERE document = ?", (document_id,))
