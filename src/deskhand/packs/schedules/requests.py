"""What schedules leave in the person's inbox: a proposal to activate, and a rollback that needs their word."""

import contextlib
from collections.abc import Awaitable, Callable

from deskhand.base.errors import ToolError
from deskhand.base.tasks import Tasks
from deskhand.base.times import DAY
from deskhand.gate.services import Services
from deskhand.journal.history import Changes
from deskhand.packs.schedules import definitions
from deskhand.packs.schedules.records import Run, Schedule
from deskhand.person.inbox import Item, Kind

Deed = Callable[[], Awaitable[object]]

STANDING_SECONDS = 7 * DAY


class Requests:
    def __init__(self, services: Services) -> None:
        self._services, self._tasks = services, Tasks()
        self.items: dict[str, Item] = {}
        """By the name of the schedule, or the id of the run."""

    def to_activate(self, schedule: Schedule, yes: Deed, no: Deed) -> None:
        proposal = schedule.proposal
        assert proposal
        reasons = [
            f"This would change what the schedule {schedule.name} does."
            if schedule.definition
            else f"This would run from now on while you are away, as the schedule {schedule.name}.",
            proposal.mark and f"Its author had read content from {proposal.mark}.",
        ]
        summary = self._services.secrets.mask_keys(definitions.described(proposal))
        about = (Kind.REQUEST, summary, proposal.author, "", "schedule_propose", " ".join(filter(None, reasons)))
        item = Item(f"schedule {schedule.name} {proposal.digest}", *about, ("Activate", "Dismiss"), STANDING_SECONDS)
        self._post(schedule.name, item, yes, no)

    def to_roll_back(self, schedule: Schedule, run: Run, changes: Changes, yes: Deed) -> None:
        verbs = {
            "Bring back": changes.created,
            "Restore": changes.changed,
            "Delete": changes.deleted,
            "Move": changes.moved,
        }
        lines = [f"{verb} {path}" for verb, paths in verbs.items() for path in paths or ()]
        reason = (
            f"A run of {schedule.name} failed. {run.reason} Undo compares files here, so if you changed any of these "
            "while it ran, that would go back too."
        )
        about = (Kind.REQUEST, "\n".join(lines), schedule.client, "", "undo", reason)
        if lines:
            self._post(run.run_id, Item(run.run_id, *about, ("Roll back", "Keep"), STANDING_SECONDS), yes)

    def _post(self, subject: str, item: Item, yes: Deed, no: Deed | None = None) -> None:
        async def grant() -> None:
            self.items.pop(subject, None)  # The inbox takes it down, and so the deed must not.
            try:
                await yes()
            except BaseException:
                self.items.setdefault(subject, item)
                raise

        async def follow() -> None:
            await item.resolved.wait()
            if no and item.answer and not item.answer.yes:
                with contextlib.suppress(ToolError):
                    await no()

        if (earlier := self.items.get(subject)) and earlier.key == item.key and not earlier.resolved.is_set():
            return
        self.withdraw(subject)
        item.grant = grant
        with contextlib.suppress(ToolError):  # It is still listed with the schedules.
            self.items[subject] = self._services.inbox.post(item)
            self._tasks.start(follow())

    def withdraw(self, subject: str) -> None:
        if item := self.items.pop(subject, None):
            self._services.inbox.withdraw(item)

    async def close(self) -> None:
        await self._tasks.cancel()
