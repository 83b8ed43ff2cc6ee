"""Starting runs, and seeing them to their end. One loop serves all schedules, and sleeps until the first is due."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable

from deskhand.base.errors import Conflict, Retry, ToolError
from deskhand.base.tasks import Tasks, in_time
from deskhand.base.text import printable
from deskhand.base.times import DAY
from deskhand.gate.services import Services
from deskhand.packs.schedules import arrivals, outcomes, own_writes, rollback
from deskhand.packs.schedules.execution import Execution, Failed, RecipeChanged
from deskhand.packs.schedules.records import Definition, Run, Schedule, Stamp, Status, Trigger
from deskhand.packs.schedules.registry import Registry

log = logging.getLogger(__name__)

# The wall clock is looked at this often, since a timer stands still while the computer sleeps.
CLOCK_SECONDS = 20
# And the watched folders this often, or twice as often while a file is arriving.
FILE_SECONDS = 2
LATE_SECONDS, HOUR = 120, 3600
AT_ONCE = 4
USED_UP = "It has had all its runs."
PUT_OFF = "Deskhand stopped while this waited for your approval. It asks again."
CUT_SHORT = "Deskhand stopped during this run. It is not repeated."

now: Callable[[], float] = time.time


def _give_back(schedule: Schedule, run: Run) -> None:
    """Nothing of this run happened, so it has used up neither its time nor one of the schedule's runs."""
    schedule.runs -= 1
    schedule.paused = None if schedule.paused == USED_UP else schedule.paused
    if run.due_at:
        schedule.covered_until = run.due_at - 1


class Scheduler:
    def __init__(self, services: Services) -> None:
        """This blocks."""
        self.services = services
        self.registry = Registry(services, lambda: now())  # noqa: PLW0108 (the clock can be replaced)
        self.store, self.triggers = self.registry.store, self.registry.triggers
        self.running: dict[str, Execution] = {}
        self._started: defaultdict[str, deque[float]] = defaultdict(deque)
        self._tasks, self._clock_read_at = Tasks(), time.monotonic()
        self._loop: asyncio.Task[None] | None = None
        for name, run in self.store.latest_runs().items():
            if run.started_at > now() - HOUR:
                self._started[name].extend(
                    one.started_at for one in reversed(self.store.runs(name)) if one.status is not Status.SKIPPED
                )

    async def start(self) -> None:
        for run in await asyncio.to_thread(self.store.open_runs):
            self._tasks.start(
                self._conclude(self._execution(self.registry.schedules[run.schedule], run), recovering=True)
            )
        for schedule in self.registry.schedules.values():
            self.registry.ask_for_yes(schedule)
            if schedule.untold:
                self._tasks.start(self._tell_late(schedule.name, schedule.untold))
        self._loop = asyncio.create_task(self._keep_going())

    async def _tell_late(self, name: str, run_id: str) -> None:
        with contextlib.suppress(ToolError, OSError):
            async with self.registry.turn:
                await self.registry.save(schedule := self.registry.get(name).model_copy(update={"untold": None}))
            run = await asyncio.to_thread(self.store.run, name, run_id)
            await self.services.inbox.notify(outcomes.result(schedule, run), "Pop")

    async def close(self) -> None:
        async with self.registry.turn:
            if self._loop:
                self._loop.cancel()
        for execution in self.running.values():
            execution.stop(CUT_SHORT)
        await self._tasks.wait()
        await self.registry.requests.close()

    async def stop(self, name: str) -> bool:
        """End its run, if it has one, as one that failed."""
        if execution := self.running.get(self.registry.get(name).name):
            execution.stop("You stopped it.")
            await self.until(lambda: self.running.get(name) is not execution)
        return execution is not None

    async def remove(self, name: str) -> None:
        while True:
            async with self.registry.turn:
                if self.registry.get(name).name not in self.running:
                    await self.registry.forget(name)
                    self._started.pop(name, None)
                    break
                await self.registry.save(self.registry.get(name).model_copy(update={"paused": "It is being removed."}))
            await self.stop(name)
        self.registry.requests.withdraw(name)

    async def until(self, condition: Callable[[], bool]) -> None:
        with self.services.events.listen() as listener:
            while not condition():
                await listener.next()

    async def run_now(self, name: str, path: str | None) -> Run:
        async with self.registry.turn:
            schedule, _ = self.registry.agreed(name)
            if self.services.paused:
                raise Conflict("paused", "Deskhand is paused. Run `deskhand resume`.", retry=Retry.WAIT_FOR_USER)
            if name in self.running:
                message = f"{name} is running already. See `deskhand schedule runs {name}`, or stop it."
                raise Conflict("schedule_running", message)
            stamp = await asyncio.to_thread(arrivals.stamp_of, path) if path else None
            return await self._begin(schedule, "person", path, stamp)

    async def _keep_going(self) -> None:
        while True:
            self.registry.woken.clear()
            try:
                await self.look()
                for_files = (
                    FILE_SECONDS / (2 if self.triggers.arriving else 1) if self.triggers.watches else CLOCK_SECONDS
                )
                seconds = min(self.triggers.first_due - now(), for_files)
            except Exception:
                log.exception("The schedules could not be looked at")
                seconds = CLOCK_SECONDS
            with contextlib.suppress(TimeoutError):
                await in_time(self.registry.woken.wait(), seconds if seconds > 0 else FILE_SECONDS)

    async def look(self) -> None:
        """Start all that is due. What finds no place stays due, so a crash cannot lose it."""
        async with self.registry.turn:
            if self.services.paused or self.services.stopping.is_set():
                return
            if time.monotonic() - self._clock_read_at >= CLOCK_SECONDS:
                self._clock_read_at = time.monotonic()
                await self.registry.follow_the_clock()
            if self.triggers.first_due <= now():
                for name in sorted(
                    (name for name, at in self.triggers.due.items() if at <= now()), key=self.triggers.due.__getitem__
                ):
                    await self._on_time(self.registry.schedules[name])
                self.triggers.first_due = min(self.triggers.due.values(), default=float("inf"))
            if self.triggers.has_folders:
                await asyncio.to_thread(self.triggers.look_for_files, set(self.running))
                for name in self.triggers.arriving:
                    if name not in self.running and self._has_place() and self._has_allowance(name):
                        await self._on_arrival(self.registry.schedules[name])

    def _has_place(self) -> bool:
        return sum(one.run.status is not Status.WAITING for one in self.running.values()) < AT_ONCE

    def _has_allowance(self, name: str) -> bool:
        started = self._started[name]
        while started and not now() - HOUR < started[0] <= now() + DAY:
            started.popleft()
        return len(started) < self.registry.agreed(name)[1].runs_per_hour

    async def _on_time(self, schedule: Schedule) -> None:
        trigger: Trigger = "missed" if now() - self.triggers.due[schedule.name] > LATE_SECONDS else "calendar"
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
        await self.registry.save(schedule, run)

    async def _on_arrival(self, schedule: Schedule) -> None:
        if found := await asyncio.to_thread(self.triggers.next_file, schedule):
            await self._begin(schedule, "file", *found)

    async def _begin(
        self, schedule: Schedule, trigger: Trigger, path: str | None = None, stamp: Stamp | None = None
    ) -> Run:
        definition = self.registry.agreed(schedule.name)[1]
        run = Run(schedule=schedule.name, trigger=trigger, started_at=now(), file=path and printable(path))
        run.due_at = self.triggers.due[schedule.name] if trigger in ("calendar", "missed") else None
        run.rolls_back = definition.check is not None
        counted = schedule.model_copy(update={"runs": schedule.runs + (trigger != "person")})
        if counted.runs == definition.max_runs and not counted.paused:
            counted.paused = USED_UP
        seen = await asyncio.to_thread(own_writes.versions, {path: stamp} if path and stamp else {})
        execution = self._execution(counted, run, path)
        try:
            await self.registry.save(counted, run, seen)
        except BaseException:
            del self.running[schedule.name]
            raise
        if path and stamp and (watch := self.triggers.watches.get(schedule.name)):
            watch.take(path, stamp)
        self._started[schedule.name].append(run.started_at)
        self._tasks.start(self._conclude(execution))
        return run

    def _execution(self, schedule: Schedule, run: Run, path: str | None = None) -> Execution:
        async def changed() -> None:
            async with self.registry.turn:
                with contextlib.suppress(OSError):  # With the disk full, the run's end is stored later or never.
                    await asyncio.to_thread(self.store.save, None, run.model_copy())
            self.registry.wake()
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
            may_have_agents = execution.may_have_agents and not execution.was_only_waiting
            if not (failure and self.services.stopping.is_set() and may_have_agents):
                await self._record(execution, failure, changed_to)  # Or else the next start does.
        finally:
            del self.running[name]
            self.registry.wake()

    async def _record(self, execution: Execution, failure: str | None, changed_to: Definition | None) -> None:
        run, services = execution.run.model_copy(), self.services
        client = self.registry.schedules[run.schedule].client
        must_ask = await asyncio.to_thread(outcomes.settle, services, run, client, failure)
        is_stopping, may_be_put_off = services.stopping.is_set(), run.trigger != "person" and not run.transaction_ids
        is_put_off = may_be_put_off and failure == CUT_SHORT and execution.was_only_waiting
        if is_put_off:
            run.status, run.reason = Status.SKIPPED, PUT_OFF
        elif changed_to and not run.transaction_ids:
            run.status, is_put_off = Status.SKIPPED, may_be_put_off and not execution.has_asked
        run.ended_at = now()
        async with self.registry.turn:
            schedule, definition = self.registry.agreed(run.schedule)
            counts = failure != CUT_SHORT and not execution.was_stopped and not services.paused
            failures = 0 if failure is None else schedule.failures + (counts and not changed_to)
            schedule = schedule.model_copy(update={"failures": failures})
            unseen = None
            is_told = not (is_put_off and is_stopping) and bool(failure or not definition.quiet)
            if is_told and is_stopping:
                schedule.untold = run.run_id
            if is_put_off and definition is execution.definition:
                _give_back(schedule, run)
                unseen = {execution.path: None} if execution.path else None
            if changed_to and definition is execution.definition:
                schedule.paused, schedule.proposal = failure, schedule.proposal or changed_to
            elif failures >= definition.max_failures and counts and not schedule.paused:
                schedule.paused = f"It failed {failures} times in a row." if failures > 1 else "It failed."
            await self.registry.save(schedule, run, unseen)
        execution.run = run
        if changed_to:
            self.registry.ask_for_yes(schedule)
        if must_ask:
            with contextlib.suppress(ToolError, OSError):
                changes = await asyncio.to_thread(rollback.preview, services, run)
                self.registry.requests.to_roll_back(schedule, run, changes, lambda: self.undo(run.schedule, run.run_id))
        if is_told and not is_stopping:
            self._tasks.start(services.inbox.notify(outcomes.result(schedule, run), "Pop"))

    async def undo(self, name: str, run_id: str) -> Run:
        """At the person's word."""
        run = await asyncio.to_thread(self.store.run, self.registry.get(name).name, run_id)
        if run.is_open:
            raise Conflict("still_running", f"That run has not ended. Stop it with `deskhand schedule stop {name}`.")
        await asyncio.to_thread(outcomes.undo_for_person, self.services, run)
        await asyncio.to_thread(self.store.save, None, run)
        self.registry.requests.withdraw(run_id)
        self.registry.wake()
        return run
