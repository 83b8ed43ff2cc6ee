"""The tools that follow and control jobs."""

import asyncio
from typing import Annotated, Literal

from pydantic import Field

from deskhand.base import paging, patterns
from deskhand.base.errors import Conflict, Invalid, Outcome, Retry
from deskhand.base.text import json_size
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.shell import excerpts, views
from deskhand.packs.shell.commands import RUNS, Wait
from deskhand.packs.shell.job import Job
from deskhand.packs.shell.pack import pack
from deskhand.packs.shell.records import Status
from deskhand.packs.shell.shell import Shell
from deskhand.processes import signals

CONTROLS = Effect.SHELL | Effect.CONTROL_JOB
Offset = Annotated[int, Field(ge=0)]
POLL_SECONDS = 0.03
SCAN_BYTES, OVERLAP_BYTES = 1024 * 1024, 8192
INPUT_SECONDS = 10


class OneJob(Arguments):
    job_id: str


@pack.tool(effect=Effect.SHELL, keywords="check running finished exit code")
async def get_job_status(call: Call, args: OneJob) -> views.JobReport:
    """A job's state and exit code, and what it did to files."""
    record = call.service(Shell).job(args.job_id, call).record
    return views.report(views.described(record), record.effects)


class ReadOutput(OneJob):
    stream: Literal["both", "stdout", "stderr"] = "both"
    tail_lines: Annotated[int, Field(ge=1)] | None = None
    since_offset: Offset | None = None
    """An earlier next_offset."""
    stderr_offset: Offset | None = None
    wait_for: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    """Wait until this regular expression appears or the job ends."""
    timeout_s: Wait | None = None

    def offsets(self) -> dict[str, int | None]:
        """Where to start in each stream that is asked for."""
        if self.stream == "stderr":
            return {"stderr": self.stderr_offset if self.since_offset is None else self.since_offset}
        return {"stdout": self.since_offset} | ({"stderr": self.stderr_offset} if self.stream == "both" else {})


async def _appears(job: Job, pattern: str, offsets: dict[str, int]) -> bool:
    wanted = patterns.compiled(pattern, "wait_for")
    scanned = dict(offsets)

    def scan() -> bool:
        for name, first in offsets.items():
            output = getattr(job, name)
            while scanned[name] < output.total:
                # A little of what was already seen, in case a match arrived in two pieces.
                back = scanned[name] if scanned[name] in output.gap else max(scanned[name] - OVERLAP_BYTES, first)
                start, data = output.read(back, SCAN_BYTES)
                scanned[name] = max(start + len(data), scanned[name] + (not data))
                text = excerpts.cleaned(data.decode(errors="replace"), terminal=job.record.terminal)
                try:
                    if wanted.search(text, concurrent=True, timeout=2):
                        return True
                except TimeoutError:
                    raise Invalid("invalid_pattern", "`wait_for` takes too long to match. Use a simpler one.") from None
        return False

    while True:
        ended = job.done.is_set()
        if any(scanned[name] < getattr(job, name).total for name in offsets) and await asyncio.to_thread(scan):
            return True
        if ended:
            return False
        await asyncio.sleep(POLL_SECONDS)


@pack.tool(effect=Effect.SHELL, core=True, keywords="log read follow tail wait pattern ready")
async def get_job_output(call: Call, args: ReadOutput) -> views.JobState:
    """Read a job's output: its start and end, its last lines, or on from an offset."""
    job, offsets, matched = call.service(Shell).job(args.job_id, call), args.offsets(), None
    if args.wait_for:
        looking = asyncio.ensure_future(_appears(job, args.wait_for, {name: at or 0 for name, at in offsets.items()}))
        seconds = call.time_left if args.timeout_s is None else max(args.timeout_s, 0.1)
        matched = await call.wait(looking, seconds, "Waiting for output") and looking.result()
        job.refresh()
    final = job.record.status is not Status.RUNNING
    sizes = [
        max(getattr(job, name).total - (offsets[name] or 0), 0) if name in offsets else 0
        for name in ("stdout", "stderr")
    ]
    parts = {}
    for name, max_bytes in zip(
        ("stdout", "stderr"),
        excerpts.share(sizes[0], sizes[1], call.max_bytes - json_size(job.record.note)),
        strict=True,
    ):
        if name in offsets and (offset := offsets[name]) is not None and not args.tail_lines:
            parts[name] = excerpts.onward(getattr(job, name), offset, max_bytes, final=final)
        elif name in offsets and args.tail_lines:
            parts[name] = excerpts.ending(getattr(job, name), max_bytes, args.tail_lines)
        elif name in offsets:
            parts[name] = excerpts.start_and_end(getattr(job, name), max_bytes, name, final=final)
    view = views.with_excerpts(views.state(job.record), job, parts.get("stdout"), parts.get("stderr"))
    view.matched, view.next_offset = matched, next(iter(parts.values())).next_offset
    view.next_stderr_offset = (parts["stderr"].next_offset or None) if len(parts) == 2 else None
    return view


class WaitJobs(Arguments):
    job_ids: Annotated[list[str], Field(min_length=1, max_length=32)]
    timeout_s: Wait | None = None
    """45 s unless given. The jobs go on."""
    return_output: bool = False


class Waited(Result):
    ok: bool
    timed_out: bool
    jobs: list[views.JobReport]


@pack.tool(effect=Effect.SHELL, keywords="finish until done join")
async def wait_jobs(call: Call, args: WaitJobs) -> Waited:
    """Wait until these jobs have ended."""
    jobs = [call.service(Shell).job(job_id, call) for job_id in args.job_ids]
    seconds = call.time_left if args.timeout_s is None else args.timeout_s
    await call.wait(asyncio.gather(*(job.done.wait() for job in jobs)), seconds, "Waiting for jobs")
    reports = []
    for job in jobs:
        await job.settled()
        job.refresh()
        view = views.report(views.state(job.record), job.record.effects)
        if args.return_output:
            views.with_output(
                view, job, max(call.max_bytes // len(jobs) - json_size(view.model_dump(exclude_none=True)) - 100, 400)
            )
        reports.append(view)
    timed_out = not all(job.done.is_set() for job in jobs)
    return Waited(ok=not timed_out and all(view.ok for view in reports), timed_out=timed_out, jobs=reports)


class ListJobs(Arguments):
    status_filter: Status | None = None
    limit: Annotated[int, Field(ge=1)] = 50
    cursor: str | None = None


class Jobs(Result):
    jobs: list[views.JobState]
    page: paging.Page


@pack.tool(effect=Effect.SHELL, keywords="background running show")
async def list_jobs(call: Call, args: ListJobs) -> Jobs:
    """Jobs, newest first."""
    (before,) = paging.position(args.cursor, float) if args.cursor else (float("inf"),)
    records = [record for record in await call.service(Shell).newest() if call.may_see_work_of(record.client)]
    wanted = (
        record for record in records if record.started_at < before and args.status_filter in (None, record.status)
    )
    jobs, page = paging.take(
        ((r.started_at, views.described(r)) for r in wanted), args.limit, call.max_bytes, paging.cursor_at
    )
    return Jobs(jobs=jobs, page=page)


class StopJob(OneJob):
    signal: signals.Name = "TERM"


@pack.tool(effect=CONTROLS, keywords="cancel end terminate kill abort server")
async def stop_job(call: Call, args: StopJob) -> views.JobReport:
    """End a job and all that it started. What outlives the signal by two seconds is killed."""
    job = call.service(Shell).job(args.job_id, call)
    job.stop(Status.KILLED, signals.number(args.signal))
    await call.wait(job.done.wait(), call.time_left, "Stopping")
    view = views.report(views.state(job.record), job.record.effects)
    view.ok = job.done.is_set()
    return view


class Deleted(Result):
    ok: bool = True


@pack.tool(effect=CONTROLS, keywords="forget clean remove")
async def delete_job(call: Call, args: OneJob) -> Deleted:
    """Forget a finished job and its output. Its changes can still be undone."""
    shell = call.service(Shell)
    await shell.delete(shell.job(args.job_id, call).record.job_id)
    return Deleted()


class Input(OneJob):
    text: str = ""
    """Sent as it is: end it with a line break to press Return."""
    eof: bool = False


async def _prepare_input(call: Call, args: Input) -> Intent:
    # Typing to a shell is running a command, so it is judged as the job was.
    job = call.service(Shell).job(args.job_id, call)
    if not (job.pipes and job.pipes.takes_input):
        state = "takes no more input" if job.record.status is Status.RUNNING else "has ended"
        raise Conflict("input_closed", f"{args.job_id} {state}.", retry=Retry.NEVER_RETRY)
    effect = job.effect | (Effect.READ if job.record.sandboxed else Effect.UNCONFINED)
    outbound = (args.text,) if effect & Effect.NETWORK or ("://" in args.text and not job.record.sandboxed) else ()
    summary = f"Type into `{views.described(job.record).command}` ({args.job_id}):\n{args.text}"
    return Intent(effect, summary, outbound, why_irreversible=job.record.effects.irreversible_reason or "")


@pack.tool(effect=RUNS, prepare=_prepare_input, keywords="type stdin answer prompt repl interactive write")
async def send_job_input(call: Call, args: Input) -> views.JobState:
    """Type to a running job. Its answer is in get_job_output, from the next_offset given here."""
    job = call.service(Shell).job(args.job_id, call)
    view = views.state(job.record)
    view.next_offset, view.next_stderr_offset = job.stdout.total, job.stderr.total or None
    if job.pipes:
        feeding = asyncio.ensure_future(job.pipes.feed(args.text.encode(errors="replace"), end=args.eof))
        if await call.wait(feeding, INPUT_SECONDS, "Sending") and feeding.result():
            return view
    raise Conflict(
        "input_not_taken", "The job did not read all of the input. It may have read some.", outcome=Outcome.UNKNOWN
    )
