"""Setting aside what a sandboxed command planted, and offering it back to the person."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from deskhand.base.errors import Refused, ToolError
from deskhand.base.times import DAY
from deskhand.gate.services import Services
from deskhand.gate.tokens import DESKHAND, PERSON
from deskhand.journal import undo
from deskhand.journal.journal import Journal
from deskhand.journal.records import Author, Origin
from deskhand.person.inbox import Item, Kind
from deskhand.sandbox import planted, rules

log = logging.getLogger(__name__)
# Stands for a transaction's id where something could not be taken out.
FAILED = ""


def take_out(journal: Journal, command: Author, found: dict[str, bytes | None]) -> dict[str, list[str]]:
    """Gives the paths, under the transaction that would bring them back. This blocks."""
    if not found:
        return {}
    author = replace(command, client=DESKHAND, summary=f"Set aside from: {command.summary}")
    try:
        with journal.changing(author, found, origin=Origin.GUARD) as change:
            for path, harmless in found.items():
                change.plan.overrule(path, harmless)
    except (OSError, ToolError):
        log.exception("What a command planted could not be taken out")
        return {FAILED: list(found)}
    return {change.transaction.id: list(found)} if change.transaction else {}


def offer_back(
    services: Services, command: Author, taken: dict[str, list[str]], first: Callable[[], Awaitable[None]] | None = None
) -> None:
    journal = services.journal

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
            if services.inbox.post(item) is item:
                paths = ", ".join(taken[transaction_id])
                services.activity.security("set_aside", command.client, command.session, paths)


def after_crash(services: Services) -> None:
    """Do for the commands that a crash cut short what their ending would have done."""
    journal, reach = services.journal, services.reach(services.settings.last_good())
    for transaction in journal.interrupted if reach.confined else ():
        steps = [recorded.step for recorded in journal.records.steps(transaction.id)]
        created = {step.path for step in steps if step.verb == "created"}
        now = rules.survey(reach, journal.watches.listings, transaction.roots if created else ())
        before = rules.Findings({path: known for path, known in now.guarded.items() if path not in created})
        offer_back(services, transaction.author, take_out(journal, transaction.author, planted.find(before, now)))
