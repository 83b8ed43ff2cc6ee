"""The daemon's answer when a recorder has spent its allowance: more, if the history has room or the person agrees."""

import asyncio
import contextlib
from typing import Any

from deskhand.base.errors import Refused
from deskhand.base.text import printable
from deskhand.journal.journal import Journal
from deskhand.journal.records import Author
from deskhand.journal.retention import HISTORY_FULL
from deskhand.person.inbox import Inbox, Item, Kind

WAIT_SECONDS = 40
# Commands run side by side, so each is given only this part of the room at a time.
SHARE = 4


class Budget:
    def __init__(self, journal: Journal, inbox: Inbox, author: Author, cwd: str) -> None:
        self._journal, self._inbox, self._author, self._cwd = journal, inbox, author, cwd
        self._agreed = False
        self.refused: Item | None = None
        """The question to which no yes came, so that a write failed."""

    def allowance(self) -> int:
        return max(self._journal.retention.room() // SHARE, 0)

    async def more(self, question: dict[str, Any]) -> int:
        size = question["bytes"]
        if not await asyncio.to_thread(self._make_room, size):
            if not await self._person_agrees(question["path"]):
                return 0
            self._agreed = True
            await asyncio.to_thread(self._make_room, size)
        # Past the budget there is nothing left to share out, so it asks again only now and then.
        floor = self._journal.retention.budget() // SHARE if self._journal.retention.room() < size else 0
        return int(max(size, self.allowance(), floor))

    def _make_room(self, size: int) -> bool:
        self._journal.recordings.catch_up()
        return self._journal.retention.make_room(size, agreed=self._agreed)

    async def _person_agrees(self, path: str) -> bool:
        """A yes that comes too late holds for the same command when it is repeated."""
        author = self._author
        key = "\0".join(("history full", author.session, self._cwd, author.summary))
        summary = f"Go on with this, which is about to delete or overwrite {printable(path)}:\n{author.summary}"
        item = Item(
            key,
            Kind.APPROVAL,
            summary,
            author.client,
            author.session,
            author.tool,
            HISTORY_FULL,
            ("Allow once", "Deny"),
        )
        with contextlib.suppress(Refused):
            await self._inbox.ask(item := self._inbox.post(item), WAIT_SECONDS)
        agrees = bool((answer := self._inbox.take(item)) and answer.yes)
        self.refused = None if agrees else item
        return agrees
