"""Keeping every job in hand until it ends."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from deskhand.base.errors import Conflict, NotFound, Refused, is_disk_full
from deskhand.base.tasks import Tasks, keep_tidy
from deskhand.base.text import counted, printable, shorten
from deskhand.gate import revocation
from deskhand.gate.call import Call, Cancelled
from deskhand.gate.services import Services
from deskhand.gate.sessions import RunningJob, Session
from deskhand.packs.shell import effects, hints
from deskhand.packs.shell.job import Job
from deskhand.packs.shell.launcher import Launcher, Options
from deskhand.packs.shell.records import STREAMS, Effects, JobRecord, JobRecords, Status
from deskhand.packs.shell.request import CommandRequest
from deskhand.packs.shell.settings import JobSettings
from deskhand.processes.output import Output
from deskhand.sandbox import scratch
from deskhand.sandbox.network import PortForwards
from deskhand.sandbox.run import SandboxedRun
from deskhand.sandbox.spec import Report

REVOCATION_SECONDS = 0.25
# A job that ends by itself sooner than this was a task. One that is stopped, or lasts, was a server or a watcher.
LONG_LIVED_SECONDS = 120


@dataclass(eq=False)
class Run:
    """The jobs of one call, which are one transaction."""

    call: Call
    request: CommandRequest
    sandboxed: SandboxedRun
    jobs: list[Job] = field(default_factory=list)
    effects: Effects = field(default_factory=Effects)
    done: asyncio.Event = field(default_factory=asyncio.Event)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    in_background: bool = False

    def stop(self, why: str) -> None:
        for job in self.jobs:
            job.stop(Status.KILLED, grace=0, note=f"It was stopped. {why}")

    async def stop_for_put_back(self) -> None:
        self.stop("The person let in what had been set aside. Start it again.")
        await self.done.wait()

    async def note(self, report: Report) -> None:
        describe = functools.partial(effects.describe, report, self.request, self.sandboxed.spec.policy)
        self.set_effects(await asyncio.to_thread(describe) if report.steps or report.skipped else describe())

    def set_effects(self, found: Effects) -> None:
        self.effects = found
        for job in self.jobs:
            job.record.effects = found


class Shell:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.records = JobRecords(services.database, services.state.subfolder("jobs"))
        self.launcher = Launcher(services, self.records)
        self._live: dict[str, Job] = {}
        self._tasks = Tasks()

    async def start(self, call: Call, request: CommandRequest, options: Options) -> Run:
        if len(self._live) + len(request.commands) > (limit := call.settings.of(JobSettings).limit):
            most = counted(limit, "command")
            raise Refused("too_many_jobs", f"At most {most} may run at once (jobs.limit). Stop some jobs first.")
        spec = request.spec(call, await self.launcher.path(), background=options.background)
        try:
            sandboxed = await self._services.runner.run(
                spec, seconds=max(call.time_left, 5), progress=call.report, checkpoint=call.checkpoint
            )
        except asyncio.CancelledError:
            raise Cancelled from None
        run = Run(call, request, sandboxed, in_background=options.background)
        sandboxed.must_stop, sandboxed.before_put_back = run.stop, run.stop_for_put_back
        try:
            request.require_consent(call, sandboxed.obstacle, effects.skipped(sandboxed.coverage(), call.path_policy))
        except BaseException:
            await sandboxed.close()
            raise
        endings: list[asyncio.Task[Status]] = []
        try:
            for command in request.commands:
                job, forwards = await self.launcher.launch(call, sandboxed, request, command, options)
                self._live[job.record.job_id] = job
                run.jobs.append(job)
                endings.append(self._tasks.start(self._see_out(job, forwards, options)))
            if options.background:
                await run.note(await call.in_thread(sandboxed.report))
                await self.give_handles(run)
        except BaseException:
            for job in run.jobs:
                job.stop(Status.KILLED, grace=0)
            raise
        finally:
            summary = self._services.activity.redacted(" | ".join(request.commands))
            call.session.jobs.add(listed := RunningJob(summary, lambda: revocation.refusal(call) is not None))
            concluding = self._tasks.start(self._conclude(run, endings))
            concluding.add_done_callback(lambda _: self._unlist(call.session, listed))
            self._watch_for_revocation(run)
        return run

    def _unlist(self, session: Session, job: RunningJob) -> None:
        session.jobs.discard(job)
        session.seen_at = time.time()
        self._services.events.publish("sessions")

    def _watch_for_revocation(self, run: Run) -> None:
        def look() -> None:
            if run.done.is_set():
                return
            if refusal := revocation.refusal(run.call):
                run.stop(refusal.message)
            elif by_grant and "network" not in run.call.session.grants:
                run.stop("The person withdrew this session's use of the network.")
            else:
                loop.call_later(REVOCATION_SECONDS, look)

        by_grant = run.request.network and "network" in run.call.session.grants and not run.call.settings.shell.network
        (loop := asyncio.get_running_loop()).call_later(REVOCATION_SECONDS, look)

    async def _see_out(self, job: Job, forwards: PortForwards | None, options: Options) -> Status:
        assert job.pipes
        if options.stdin or not options.background:
            self._tasks.start(
                job.pipes.feed((options.stdin or "").encode(errors="replace"), end=not options.background)
            )
        try:
            return await job.run_to_end(options.timeout, options.silence)
        finally:
            job.record.ended_at = time.time()
            if forwards:
                await forwards.close()

    async def _conclude(self, run: Run, endings: list[asyncio.Task[Status]]) -> None:
        """Each job takes its final state as it ends. The last waits for the transaction, so that undo works at once."""

        async def finish(job: Job, ending: asyncio.Task[Status]) -> None:
            status = await ending
            async with run.turn:
                if all(other.done() for other in endings) and not run.done.is_set():
                    await self._close(run)
                job.record.status, job.record.note = (
                    status,
                    job.record.note or hints.explain(run.call, job, run.sandboxed),
                )
                if job.listed:
                    with contextlib.suppress(OSError):  # Even with the disk full, whoever waits must hear of the end.
                        await asyncio.to_thread(self._save, [other for other in run.jobs if other.listed])
                self._live.pop(job.record.job_id)
                job.done.set()
            self._services.events.publish("jobs")

        await asyncio.gather(*map(finish, run.jobs, endings))
        if not run.jobs:
            await self._close(run)

    async def _close(self, run: Run) -> None:
        lasted = any(
            job.stopped_as is Status.KILLED or time.time() - job.record.started_at > LONG_LIVED_SECONDS
            for job in run.jobs
        )
        try:
            await run.note(await run.sandboxed.close(long_lived=run.in_background and lasted))
        except Exception as error:
            reason = f"its changes could not be recorded: {printable(str(error))}"
            later = (
                "They will be in `history`, and can be undone, once there is space." if is_disk_full(error) else None
            )
            run.set_effects(Effects(undoable=False, irreversible_reason=reason, undo_note=later))
        finally:
            run.done.set()

    async def to_background(self, run: Run) -> None:
        async with run.turn:
            if not run.done.is_set():
                await run.note(await run.sandboxed.to_background())
                run.in_background = True
        await self.give_handles(run)

    async def give_handles(self, run: Run) -> None:
        async with run.turn:
            for job in run.jobs:
                job.refresh()
                job.listed, job.record.effects = True, run.effects
            await asyncio.to_thread(self._save, run.jobs)
        self._services.events.publish("jobs")

    def discard_unlisted(self, run: Run) -> None:
        for job in run.jobs:
            if not job.listed:
                job.stdout.discard()
                job.stderr.discard()

    async def delete(self, job_id: str) -> None:
        if not self.job(job_id).done.is_set():
            raise Conflict("job_running", f"{job_id} is still running. Stop it first.")
        await asyncio.to_thread(self.records.delete, job_id)
        self._services.events.publish("jobs")

    def _save(self, jobs: list[Job]) -> None:
        for job in jobs:
            job.stdout.spill()
            job.stderr.spill()
            self.records.save(job.record)
        self._expire()

    def _expire(self) -> None:
        self.records.expire(self._services.settings.last_good().of(JobSettings))

    def job(self, job_id: str, call: Call | None = None) -> Job:
        record = job.record if (job := self._live.get(job_id)) else self.records.get(job_id)
        if record is None or (call and not call.may_see_work_of(record.client)):
            raise NotFound("job_not_found", f"There is no job {job_id!r}; it may have expired. See list_jobs.")
        if job:
            job.refresh()
            return job
        stdout, stderr = (Output.kept(self.records.stream_path(job_id, name), record.stream_limit) for name in STREAMS)
        job = Job(record, stdout, stderr, listed=True)
        job.done.set()
        return job

    async def newest(self) -> list[JobRecord]:
        """With the commands that are running within their call."""
        records = {record.job_id: record for record in await asyncio.to_thread(self.records.newest)}
        records |= {job_id: self.job(job_id).record for job_id in self._live}
        return sorted(records.values(), key=lambda record: -record.started_at)

    def at_work(self) -> list[str]:
        return [
            f"the command `{shorten(job.record.command, 80)}` of {job.record.client}" for job in self._live.values()
        ]

    async def tidy(self) -> None:
        await asyncio.to_thread(self._expire)
        if not self._live:
            live = [session.id for session in self._services.sessions.live()]
            await asyncio.to_thread(scratch.trim, self._services.path_policy(), live)

    async def close(self) -> None:
        for job in self._live.values():
            job.stop(Status.KILLED, note="It was ended when Deskhand stopped.")
        await self._tasks.wait()


@contextlib.asynccontextmanager
async def running(services: Services) -> AsyncIterator[Shell]:
    shell = await asyncio.to_thread(Shell, services)
    await asyncio.to_thread(shell.records.recover)
    tidying = asyncio.create_task(keep_tidy(shell.tidy, "jobs"))
    try:
        yield shell
    finally:
        tidying.cancel()
        await shell.close()
