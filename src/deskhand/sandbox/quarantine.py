"""Taking out what a sandboxed program planted, and offering it back to the person."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from deskhand.base.errors import Refused, ToolError
from deskhand.base.times import DAY
from deskhand.journal import undo
from deskhand.journal.journal import Journal
from deskhand.journal.records import DESKHAND, PERSON, Author, Origin
from deskhand.person.inbox import Inbox, Item, Kind
from deskhand.sandbox import planted, rules
from deskhand.workspace.policy import PathPolicy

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
                    "These are run outside the sandbox later, and whether you or the command made them cannot be told. "
                    f"Read them with `deskhand diff {transaction_id}`. Putting them back stops the command."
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

    def after_crash(self, policy: PathPolicy) -> None:
        journal = self._journal
        for transaction in journal.interrupted if policy.confined else ():
            steps = [recorded.step for recorded in journal.records.steps(transaction.id)]
            created = {step.path for step in steps if step.verb == "created"}
            now = rules.survey(policy, journal.watches.listings, transaction.roots if created else ())
            before = rules.Findings({path: known for path, known in now.guarded.items() if path not in created})
            self.offer_back(transaction.author, self.take_out(transaction.author, planted.find(before, now)))
