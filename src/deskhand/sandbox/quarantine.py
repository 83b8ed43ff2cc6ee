"""Taking out what a sandboxed program planted, and offering it back to the person."""

import asyncio
import contextlib
import functools
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from deskhand.base.errors import Refused, ToolError
from deskhand.base.times import DAY
from deskhand.journal import undo
from deskhand.journal.inverses import Inverses
from deskhand.journal.journal import Journal
from deskhand.journal.records import DESKHAND, PERSON, Author, Origin
from deskhand.journal.steps import Put
from deskhand.person.inbox import Inbox, Item, Kind
from deskhand.sandbox import planted

log = logging.getLogger(__name__)
# Stands for a transaction's id where something could not be taken out.
FAILED = ""


class Quarantine:
    def __init__(self, journal: Journal, inbox: Inbox, audit: Callable[[str, str, str, str], None]) -> None:
        """`audit` takes a security event's kind, client, session and detail."""
        self._journal, self._inbox, self._audit = journal, inbox, audit

    def take_out(self, command: Author, found: dict[str, bytes | None]) -> dict[str, list[str]]:
        """Gives the paths, under the transaction that would bring them back. This blocks."""
        if not found:
            return {}
        author = replace(command, client=DESKHAND, summary=f"Set aside from: {command.summary}")
        try:
            with self._journal.changing(author, found, origin=Origin.GUARD) as change:
                for path, harmless in found.items():
                    change.plan.overrule(path, harmless)
        except (OSError, ToolError):
            log.exception("What a command planted could not be taken out")
            return {FAILED: list(found)}
        return {change.transaction.id: list(found)} if change.transaction else {}

    def restore(self, command: Author, deletions: Sequence[Put]) -> list[str]:
        """Bring back guarded paths that a command deleted, and give them. This blocks."""
        if not deletions:
            return []
        author = replace(command, client=DESKHAND, summary=f"Put back after: {command.summary}")
        try:
            with self._journal.changing(author, [step.path for step in deletions], origin=Origin.GUARD) as change:
                inverses = Inverses(change.plan, self._journal.store, self._journal.records, skips_conflicts=True)
                for step in reversed(deletions):
                    inverses.take_back(step)
        except (OSError, ToolError):
            log.exception("What a command deleted could not be put back")
            return []
        return [step.path for step in deletions]

    def ask_about(self, command: Author, found: planted.Planted) -> None:
        """For what may be the person's own, and so is left where it is unless they say otherwise."""

        async def take_out() -> None:
            still_there = {path: harmless for path, harmless in found.items() if os.path.lexists(path)}
            await asyncio.to_thread(self.take_out, command, still_there)

        item = Item(
            "\0".join(["appeared", command.session, *sorted(found)]),
            Kind.REQUEST,
            "Set aside what appeared while a sandboxed command ran:\n" + "\n".join(found),
            *(command.client, command.session, command.tool),
            reason="These are run outside the sandbox later. If you made them, keep them. If not, the command did.",
            choices=("Set aside", "Keep"),
            seconds=DAY,
            grant=take_out,
        )
        with contextlib.suppress(Refused):
            self._inbox.post(item)

    def offer_back(
        self, command: Author, taken: dict[str, list[str]], first: Callable[[], Awaitable[None]] | None = None
    ) -> list[list[str]]:
        """Leave a request for each transaction. Gives the paths of those that had none yet."""
        journal, offered = self._journal, []

        async def put_back(transaction_id: str) -> None:
            if first:
                await first()
            select = functools.partial(undo.one, journal.records, transaction_id, None)
            await asyncio.to_thread(journal.undo, Author("undo", PERSON, ""), select)

        for transaction_id in taken.keys() - {FAILED}:
            item = Item(
                transaction_id,
                Kind.REQUEST,
                "Put back what appeared while a sandboxed command ran:\n" + "\n".join(taken[transaction_id]),
                *(command.client, command.session, command.tool),
                reason=(
                    f"These are run outside the sandbox later. Read them with `deskhand diff {transaction_id}`."
                    + " Putting them back stops the command." * bool(first)
                ),
                choices=("Put back", "Leave out"),
                seconds=DAY,
                grant=functools.partial(put_back, transaction_id),
            )
            with contextlib.suppress(Refused):
                if self._inbox.post(item) is item:
                    self._audit("set_aside", command.client, command.session, ", ".join(taken[transaction_id]))
                    offered.append(taken[transaction_id])
        return offered
