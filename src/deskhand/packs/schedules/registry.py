"""The schedules that there are, and how they change: proposed, agreed to, paused and resumed."""

import asyncio
from collections.abc import Callable, Mapping

from deskhand.base.errors import Conflict, NotFound, Retry
from deskhand.base.text import shorten
from deskhand.base.times import DAY
from deskhand.gate.services import Services
from deskhand.packs.schedules.records import Definition, Run, Schedule, Store, Version
from deskhand.packs.schedules.requests import Requests
from deskhand.packs.schedules.triggers import Triggers

SCHEDULE_LIMIT, PROPOSAL_LIMIT = 5000, 20


class Registry:
    def __init__(self, services: Services, now: Callable[[], float]) -> None:
        """This blocks."""
        self._services, self._now, self.store = services, now, Store(services.database)
        self.schedules = self.store.schedules()
        self.requests, self.triggers = Requests(services), Triggers(services, self.store)
        self.turn = asyncio.Lock()
        """Held to change a schedule, or to start a run."""
        self.woken = asyncio.Event()
        for schedule in self.schedules.values():
            self.triggers.plan(schedule)

    def get(self, name: str) -> Schedule:
        if name not in self.schedules:
            message = f"There is no schedule {shorten(name, 80)!r}. See `deskhand schedule list`."
            raise NotFound("schedule_not_found", message)
        return self.schedules[name]

    async def save(
        self,
        schedule: Schedule,
        run: Run | None = None,
        seen: Mapping[str, Version | None] | None = None,
        *,
        anew: bool = False,
    ) -> None:
        """The stored schedule changes first, so that a full disk changes nothing. The caller has the turn."""
        await asyncio.to_thread(self.store.save, schedule, run and run.model_copy(), seen, only_these=anew)
        self.schedules[schedule.name] = schedule
        if anew:
            self.triggers.unwatch(schedule.name)
        await asyncio.to_thread(self.triggers.plan, schedule)
        self.wake()

    def wake(self) -> None:
        self.woken.set()
        self._services.events.publish("schedules")

    async def propose(self, name: str, definition: Definition) -> Schedule:
        """What the schedule ran until now goes on, until the person says yes to this."""
        async with self.turn:
            schedule = self.schedules.get(name) or self._new(name)
            waiting = sum(one.proposal is not None for one in self.schedules.values())
            if schedule.proposal is None and waiting >= PROPOSAL_LIMIT:
                message = f"{PROPOSAL_LIMIT} proposals already wait for the person."
                raise Conflict("too_many_requests", message, retry=Retry.WAIT_FOR_USER)
            await self.save(schedule := schedule.model_copy(update={"proposal": definition}))
        self.ask_for_yes(schedule)
        return schedule

    def _new(self, name: str) -> Schedule:
        if len(self.schedules) >= SCHEDULE_LIMIT:
            raise Conflict("schedule_limit", f"At most {SCHEDULE_LIMIT:,} schedules are kept.", retry=Retry.NEVER_RETRY)
        return Schedule(name=name)

    def ask_for_yes(self, schedule: Schedule) -> None:
        if proposal := schedule.proposal:
            name, digest = schedule.name, proposal.digest
            self.requests.to_activate(schedule, lambda: self.activate(name, digest), lambda: self.dismiss(name, digest))

    async def add(self, name: str, definition: Definition, *, replace: bool) -> None:
        async with self.turn:
            if name in self.schedules and not replace:
                message = f"There is a schedule named {name}. Add --replace, or use another name."
                raise Conflict("schedule_exists", message, retry=Retry.FIX_ARGUMENTS)
            await self._agree(self.schedules.get(name) or self._new(name), definition)

    def _proposal(self, name: str, digest: str) -> Definition:
        if (proposal := self.get(name).proposal) is None or proposal.digest != digest:
            raise Conflict("proposal_changed", f"That is no longer what is proposed for {name}. Read it again.")
        return proposal

    async def activate(self, name: str, digest: str) -> None:
        """The digest is that of the proposal which the person read."""
        async with self.turn:
            await self._agree(self.get(name), self._proposal(name, digest))

    async def _agree(self, schedule: Schedule, definition: Definition) -> None:
        """Files that are already there have not arrived."""
        old = schedule.definition
        is_same_folder = old and (old.folder, old.on_file) == (definition.folder, definition.on_file)
        present = None
        if definition.on_file and not is_same_folder:
            present = await asyncio.to_thread(self.triggers.present, definition)
        fresh = Schedule(name=schedule.name, definition=definition, covered_until=self._now())
        await self.save(fresh, seen=present, anew=not is_same_folder)
        self.requests.withdraw(schedule.name)

    async def dismiss(self, name: str, digest: str) -> None:
        async with self.turn:
            self._proposal(name, digest)
            if (schedule := self.get(name)).definition:
                await self.save(schedule.model_copy(update={"proposal": None}))
            else:
                await self.forget(name)
        self.requests.withdraw(name)

    async def pause(self, name: str) -> None:
        """A run that has begun goes on."""
        async with self.turn:
            await self.save(self.agreed(name)[0].model_copy(update={"paused": "You paused it."}))

    async def resume(self, name: str) -> None:
        """Times that passed meanwhile are not made up for. Files that arrived are."""
        async with self.turn:
            if (schedule := self.agreed(name)[0]).paused:
                is_used_up = schedule.runs == (schedule.definition and schedule.definition.max_runs)
                afresh = {
                    "paused": None,
                    "failures": 0,
                    "covered_until": self._now(),
                    "runs": 0 if is_used_up else schedule.runs,
                }
                await self.save(schedule.model_copy(update=afresh))

    def agreed(self, name: str) -> tuple[Schedule, Definition]:
        if (definition := (schedule := self.get(name)).definition) is None:
            message = f"{name} is only proposed. Read it and say yes with `deskhand schedule activate {name}`."
            raise Conflict("schedule_not_active", message, retry=Retry.WAIT_FOR_USER)
        return schedule, definition

    async def forget(self, name: str) -> None:
        await asyncio.to_thread(self.store.remove, name)
        del self.schedules[name]
        self.triggers.plan(Schedule(name=name))
        self.wake()

    async def follow_the_clock(self) -> None:
        """The zone may have changed, or a clock that was days ahead been put right. The caller has the turn."""
        latest = self._now() + DAY
        for schedule in [one for one in self.schedules.values() if one.covered_until > latest]:
            await self.save(schedule.model_copy(update={"covered_until": self._now()}))
        if await asyncio.to_thread(self.triggers.follow_the_zone, self.schedules.values(), self._now()):
            self.wake()
