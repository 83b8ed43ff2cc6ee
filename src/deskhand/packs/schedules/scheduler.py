"""Deciding when each schedule runs. One loop serves them all, and sleeps until the first is due."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from datetime import datetime, tzinfo

from deskhand.base.errors import Conflict, NotFound, Retry, ToolError
from deskhand.base.tasks import Tasks, in_time
from deskhand.base.text import printable, shorten
from deskhand.base.times import DAY
from deskhand.gate.services import Services
from deskhand.packs.schedules import arrivals, cron, outcomes, rollback
from deskhand.packs.schedules.arrivals import Arrivals, Watch
from deskhand.packs.schedules.execution import Execution, Failed, RecipeChanged
from deskhand.packs.schedules.records import Definition, Run, Schedule, Stamp, Status, Store, Trigger
from deskhand.packs.schedules.requests import Requests

log = logging.getLogger(__name__)

# The wall clock is looked at this often, since a timer stands still while the computer sleeps.
CLOCK_SECONDS = 20
# And the watched folders this often, or twice as often while a file is arriving.
FILE_SECONDS = 2
LATE_SECONDS, HOUR = 120, 3600
AT_ONCE = 4
SCHEDULE_LIMIT, PROPOSAL_LIMIT = 5000, 20
CUT_SHORT = "Deskhand stopped during this run. It is not repeated."

now: Callable[[], float] = time.time


class Scheduler:
    def __init__(self, services: Services) -> None:
        """This blocks."""
        self.services, self.store = services, Store(services.database)
        self.schedules = self.store.schedules()
        self.due: dict[str, float] = {}
        """When each active calendar is next."""
        self.running: dict[str, Execution] = {}
        self.requests = Requests(services)
        self._arrivals, self._watches = Arrivals(services), dict[str, Watch]()
        self._arriving: list[str] = []
        self._started: defaultdict[str, deque[float]] = defaultdict(deque)
        self._turn, self._woken, self._tasks = asyncio.Lock(), asyncio.Event(), Tasks()
        self._loop: asyncio.Task[None] | None = None
        self._zone: tzinfo = cron.local_zone()
        self._zone_read_at, self._first_due, self._watches_changed = time.monotonic(), 0.0, False
        for name, run in self.store.latest_runs().items():
            if run.started_at > now() - HOUR:
                self._started[name].extend(
                    one.started_at for one in reversed(self.store.runs(name)) if one.status is not Status.SKIPPED
                )
        for schedule in self.schedules.values():
            self._plan(schedule)

    async def start(self) -> None:
        for run in await asyncio.to_thread(self.store.open_runs):
            self._tasks.start(self._conclude(self._execution(self.schedules[run.schedule], run), recovering=True))
        for schedule in self.schedules.values():
            self._ask_for_yes(schedule)
        self._loop = asyncio.create_task(self._keep_going())

    async def close(self) -> None:
        async with self._turn:
            if self._loop:
                self._loop.cancel()
        for execution in self.running.values():
            execution.stop(CUT_SHORT)
        await self._tasks.wait()
        await self.requests.close()

    def get(self, name: str) -> Schedule:
        if name not in self.schedules:
            message = f"There is no schedule {shorten(name, 80)!r}. See `deskhand schedule list`."
            raise NotFound("schedule_not_found", message)
        return self.schedules[name]

    def _plan(self, schedule: Schedule) -> None:
        """Work out when it is next due, or begin to watch its folder. This blocks."""
        name, definition = schedule.name, schedule.definition
        if schedule.state == "active" and definition and definition.cron:
            zone = cron.named_zone(definition.timezone) if definition.timezone else self._zone
            self.due[name] = cron.next_time(definition.cron, zone, schedule.covered_until) or float("inf")
            self._first_due = min(self._first_due, self.due[name])
        else:
            self.due.pop(name, None)
        is_watched = schedule.state == "active" and definition and definition.on_file
        if definition and is_watched and name not in self._watches:
            self._watches[name] = Watch(definition.folder or "", definition.on_file or "", self.store.seen(name))
            self._watches_changed = True
        elif not is_watched and name in self._watches:
            del self._watches[name]
            self._watches_changed = True

    async def _save(
        self, schedule: Schedule, run: Run | None = None, seen: dict[str, Stamp] | None = None, *, anew: bool = False
    ) -> None:
        """The stored schedule changes first, so that a full disk changes nothing. The caller has the turn."""
        await asyncio.to_thread(self.store.save, schedule, run and run.model_copy(), seen, only_these=anew)
        self.schedules[schedule.name] = schedule
        if anew and schedule.name in self._watches:
            del self._watches[schedule.name]
            self._watches_changed = True
        await asyncio.to_thread(self._plan, schedule)
        self.wake()

    def wake(self) -> None:
        self._woken.set()
        self.services.events.publish("schedules")

    async def propose(self, name: str, definition: Definition) -> Schedule:
        """What the schedule ran until now goes on, until the person says yes to this."""
        async with self._turn:
            schedule = self.schedules.get(name) or self._new(name)
            waiting = sum(one.proposal is not None for one in self.schedules.values())
            if schedule.proposal is None and waiting >= PROPOSAL_LIMIT:
                message = f"{PROPOSAL_LIMIT} proposals already wait for the person."
                raise Conflict("too_many_requests", message, retry=Retry.WAIT_FOR_USER)
            await self._save(schedule := schedule.model_copy(update={"proposal": definition}))
        self._ask_for_yes(schedule)
        return schedule

    def _new(self, name: str) -> Schedule:
        if len(self.schedules) >= SCHEDULE_LIMIT:
            raise Conflict("schedule_limit", f"At most {SCHEDULE_LIMIT:,} schedules are kept.", retry=Retry.NEVER_RETRY)
        return Schedule(name=name)

    def _ask_for_yes(self, schedule: Schedule) -> None:
        if proposal := schedule.proposal:
            name, digest = schedule.name, proposal.digest
            self.requests.to_activate(schedule, lambda: self.activate(name, digest), lambda: self.dismiss(name, digest))

    async def add(self, name: str, definition: Definition, *, replace: bool) -> None:
        async with self._turn:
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
        async with self._turn:
            await self._agree(self.get(name), self._proposal(name, digest))

    async def _agree(self, schedule: Schedule, definition: Definition) -> None:
        """Files that are already there have not arrived."""
        old = schedule.definition
        is_same_folder = old and (old.folder, old.on_file) == (definition.folder, definition.on_file)
        present = None
        if definition.on_file and not is_same_folder:
            present = await asyncio.to_thread(self._arrivals.present, definition)
        fresh = Schedule(name=schedule.name, definition=definition, covered_until=now())
        await self._save(fresh, seen=present, anew=not is_same_folder)
        self.requests.withdraw(schedule.name)

    async def dismiss(self, name: str, digest: str) -> None:
        async with self._turn:
            self._proposal(name, digest)
            if (schedule := self.get(name)).definition:
                await self._save(schedule.model_copy(update={"proposal": None}))
            else:
                await self._forget(name)
        self.requests.withdraw(name)

    async def pause(self, name: str) -> None:
        """A run that has begun goes on."""
        async with self._turn:
            await self._save(self._agreed(name)[0].model_copy(update={"paused": "You paused it."}))

    async def resume(self, name: str) -> None:
        """Times that passed meanwhile are not made up for. Files that arrived are."""
        async with self._turn:
            if (schedule := self._agreed(name)[0]).paused:
                is_used_up = schedule.runs == (schedule.definition and schedule.definition.max_runs)
                afresh = {
                    "paused": None,
                    "failures": 0,
                    "covered_until": now(),
                    "runs": 0 if is_used_up else schedule.runs,
                }
                await self._save(schedule.model_copy(update=afresh))

    def _agreed(self, name: str) -> tuple[Schedule, Definition]:
        if (definition := (schedule := self.get(name)).definition) is None:
            message = f"{name} is only proposed. Read it and say yes with `deskhand schedule activate {name}`."
            raise Conflict("schedule_not_active", message, retry=Retry.WAIT_FOR_USER)
        return schedule, definition

    async def stop(self, name: str) -> bool:
        """End its run, if it has one, as one that failed."""
        if execution := self.running.get(self.get(name).name):
            execution.stop("You stopped it.")
            await self.until(lambda: self.running.get(name) is not execution)
        return execution is not None

    async def remove(self, name: str) -> None:
        while True:
            async with self._turn:
                if self.get(name).name not in self.running:
                    await self._forget(name)
                    break
                await self._save(self.get(name).model_copy(update={"paused": "It is being removed."}))
            await self.stop(name)
        self.requests.withdraw(name)

    async def _forget(self, name: str) -> None:
        await asyncio.to_thread(self.store.remove, name)
        del self.schedules[name]
        self._started.pop(name, None)
        self._plan(Schedule(name=name))
        self.wake()

    async def until(self, condition: Callable[[], bool]) -> None:
        with self.services.events.listen() as listener:
            while not condition():
                await listener.next()

    async def run_now(self, name: str, path: str | None) -> Run:
        async with self._turn:
            schedule, _ = self._agreed(name)
            if self.services.paused:
                raise Conflict("paused", "Deskhand is paused. Run `deskhand resume`.", retry=Retry.WAIT_FOR_USER)
            if name in self.running:
                message = f"{name} is running already. See `deskhand schedule runs {name}`, or stop it."
                raise Conflict("schedule_running", message)
            stamp = await asyncio.to_thread(arrivals.stamp_of, path) if path else None
            return await self._begin(schedule, "person", path, stamp)

    async def _keep_going(self) -> None:
        while True:
            self._woken.clear()
            try:
                await self.look()
                for_files = FILE_SECONDS / (2 if self._arriving else 1) if self._watches else CLOCK_SECONDS
                seconds = min(self._first_due - now(), for_files)
            except Exception:
                log.exception("The schedules could not be looked at")
                seconds = CLOCK_SECONDS
            with contextlib.suppress(TimeoutError):
                await in_time(self._woken.wait(), seconds if seconds > 0 else FILE_SECONDS)

    async def look(self) -> None:
        """Start all that is due. What finds no place stays due, so a crash cannot lose it."""
        async with self._turn:
            if self.services.paused or self.services.stopping.is_set():
                return
            if time.monotonic() - self._zone_read_at >= CLOCK_SECONDS:
                await self._follow_the_clock()
            if self._first_due <= now():
                for name in sorted((name for name, at in self.due.items() if at <= now()), key=self.due.__getitem__):
                    await self._on_time(self.schedules[name])
                self._first_due = min(self.due.values(), default=float("inf"))
            if self._watches or self._watches_changed:
                self._arriving = await asyncio.to_thread(self._look_for_files)
                for name in self._arriving:
                    if name not in self.running and self._has_place() and self._has_allowance(name):
                        await self._on_arrival(self.schedules[name])

    async def _follow_the_clock(self) -> None:
        """The zone may have changed, or a clock that was days ahead may have been put right."""
        zone, self._zone_read_at = await asyncio.to_thread(cron.local_zone), time.monotonic()
        moment = datetime.fromtimestamp(now(), self._zone)
        has_moved = (str(zone), moment.astimezone(zone).utcoffset()) != (str(self._zone), moment.utcoffset())
        self._zone, latest = zone, now() + DAY
        for schedule in [one for one in self.schedules.values() if one.covered_until > latest]:
            await self._save(schedule.model_copy(update={"covered_until": now()}))
        if has_moved:
            await asyncio.to_thread(lambda: list(map(self._plan, self.schedules.values())))
            self.wake()

    def _has_place(self) -> bool:
        return sum(one.run.status is not Status.WAITING for one in self.running.values()) < AT_ONCE

    def _has_allowance(self, name: str) -> bool:
        started = self._started[name]
        while started and not now() - HOUR < started[0] <= now() + DAY:
            started.popleft()
        return len(started) < self._agreed(name)[1].runs_per_hour

    async def _on_time(self, schedule: Schedule) -> None:
        trigger: Trigger = "missed" if now() - self.due[schedule.name] > LATE_SECONDS else "calendar"
        covered = schedule.model_copy(update={"covered_until": now()})
        if schedule.name in self.running:
            await self._skip(covered, trigger, "The run before it had not ended.")
        elif not self._has_allowance(schedule.name):
            await self._skip(covered, trigger, "It has had all its runs for this hour.")
        elif self._has_place():
            await self._begin(covered, trigger)

    async def _skip(self, schedule: Schedule, trigger: Trigger, why: str) -> None:
        """Times that are skipped in a row, for one reason, are one record."""
        run = Run(schedule=schedule.name, trigger=trigger, status=Status.SKIPPED, started_at=now(), reason=why)
        for last in await asyncio.to_thread(self.store.runs, schedule.name, 1):
            run = last if (last.status, last.reason) == (run.status, why) else run
        run.ended_at = now()
        await self._save(schedule, run)

    def _look_for_files(self) -> list[str]:
        """The schedules at which something is arriving. This blocks."""
        if has_changed := self._watches_changed:
            self._watches_changed = False
            self._arrivals.follow(list(self._watches.values()))
        if not (self._arrivals.look() or has_changed or self._arriving):
            return []
        for name, watch in self._watches.items():
            if watch.gone:
                self.store.forget(name, watch.gone)
                watch.gone = []
        return [name for name, watch in self._watches.items() if watch.arriving]

    async def _on_arrival(self, schedule: Schedule) -> None:
        watch, definition = self._watches[schedule.name], self._agreed(schedule.name)[1]

        def first_from_outside() -> tuple[str, Stamp] | None:
            runs, own = None, {}
            while found := watch.next_whole():
                runs = self.store.runs(schedule.name) if runs is None else runs
                is_hidden = self.services.path_policy().conceals(found[0])
                if not (is_hidden or arrivals.is_own_write(self.services, definition, runs, *found)):
                    break
                own[found[0]] = found[1]
                watch.take(*found)
            if own:
                self.store.save(schedule, seen=own)
            return found

        if found := await asyncio.to_thread(first_from_outside):
            await self._begin(schedule, "file", *found)

    async def _begin(
        self, schedule: Schedule, trigger: Trigger, path: str | None = None, stamp: Stamp | None = None
    ) -> Run:
        definition = self._agreed(schedule.name)[1]
        run = Run(schedule=schedule.name, trigger=trigger, started_at=now(), file=path and printable(path))
        run.rolls_back = definition.check is not None
        counted = schedule.model_copy(update={"runs": schedule.runs + (trigger != "person")})
        if counted.runs == definition.max_runs and not counted.paused:
            counted.paused = "It has had all its runs."
        execution = self._execution(counted, run, path)
        try:
            await self._save(counted, run, {path: stamp} if path and stamp else None)
        except BaseException:
            del self.running[schedule.name]
            raise
        if path and stamp and (watch := self._watches.get(schedule.name)):
            watch.take(path, stamp)
        self._started[schedule.name].append(run.started_at)
        self._tasks.start(self._conclude(execution))
        return run

    def _execution(self, schedule: Schedule, run: Run, path: str | None = None) -> Execution:
        async def changed() -> None:
            async with self._turn:
                with contextlib.suppress(OSError):  # With the disk full, the run's end is stored later or never.
                    await asyncio.to_thread(self.store.save, None, run.model_copy())
            self.wake()
            if run.status is Status.WAITING:
                self._tasks.start(self.services.inbox.notify(outcomes.waiting(schedule, run), "Pop"))

        assert schedule.definition
        self.running[schedule.name] = Execution(self.services, schedule.client, schedule.definition, run, path, changed)
        return self.running[schedule.name]

    async def _conclude(self, execution: Execution, *, recovering: bool = False) -> None:
        name, failure, changed_to = execution.run.schedule, None, None
        try:
            try:
                if recovering:
                    await execution.end()
                    failure = CUT_SHORT
                else:
                    await execution.perform()
            except RecipeChanged as change:
                failure, changed_to = str(change), change.now
            except Failed as error:
                failure = CUT_SHORT if self.services.stopping.is_set() else str(error)
            except Exception:
                log.exception("A run of %s failed", name)
                failure = "It hit a fault in Deskhand. See `deskhand logs`."
            if not (failure and self.services.stopping.is_set() and execution.may_have_agents):
                await self._record(execution, failure, changed_to)  # Or else the next start does.
        finally:
            del self.running[name]
            self.wake()

    async def _record(self, execution: Execution, failure: str | None, changed_to: Definition | None) -> None:
        run, services = execution.run.model_copy(), self.services
        client = self.schedules[run.schedule].client
        must_ask = await asyncio.to_thread(outcomes.settle, services, run, client, failure)
        if changed_to and not run.transaction_ids:
            run.status = Status.SKIPPED
        run.ended_at = now()
        async with self._turn:
            schedule, definition = self._agreed(run.schedule)
            counts = failure != CUT_SHORT and not execution.was_stopped and not services.paused
            failures = 0 if failure is None else schedule.failures + (counts and not changed_to)
            schedule = schedule.model_copy(update={"failures": failures})
            if changed_to and definition is execution.definition:
                schedule.paused, schedule.proposal = failure, schedule.proposal or changed_to
            elif failures >= definition.max_failures and counts and not schedule.paused:
                schedule.paused = f"It failed {failures} times in a row." if failures > 1 else "It failed."
            await self._save(schedule, run)
        execution.run = run
        if changed_to:
            self._ask_for_yes(schedule)
        if must_ask:
            with contextlib.suppress(ToolError, OSError):
                changes = await asyncio.to_thread(rollback.preview, services, run)
                self.requests.to_roll_back(schedule, run, changes, lambda: self.undo(run.schedule, run.run_id))
        if failure or not definition.quiet:
            self._tasks.start(services.inbox.notify(outcomes.result(schedule, run), "Pop"))

    async def undo(self, name: str, run_id: str) -> Run:
        """At the person's word."""
        run = await asyncio.to_thread(self.store.run, self.get(name).name, run_id)
        if run.is_open:
            raise Conflict("still_running", f"That run has not ended. Stop it with `deskhand schedule stop {name}`.")
        await asyncio.to_thread(outcomes.undo_for_person, self.services, run)
        await asyncio.to_thread(self.store.save, None, run)
        self.requests.withdraw(run_id)
        self.wake()
        return run
