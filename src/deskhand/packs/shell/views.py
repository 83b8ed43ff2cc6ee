"""A job as it appears in a reply."""

import time

from deskhand.base.text import shorten
from deskhand.base.times import iso
from deskhand.gate.activity import SUMMARY_LIMIT
from deskhand.gate.arguments import Result
from deskhand.packs.shell import excerpts
from deskhand.packs.shell.excerpts import Excerpt
from deskhand.packs.shell.job import Job
from deskhand.packs.shell.records import Effects, JobRecord, Status


class JobState(Result):
    ok: bool = True
    job_id: str | None = None
    status: Status | None = None
    exit_code: int | None = None
    timed_out: bool | None = None
    command: str | None = None
    cwd: str | None = None
    client: str | None = None
    pid: int | None = None
    ports: list[int] | None = None
    started_at: str | None = None
    seconds: float | None = None
    stdout: str | None = None
    stderr: str | None = None
    truncated: bool | None = None
    next_offset: int | None = None
    next_stderr_offset: int | None = None
    matched: bool | None = None
    note: str | None = None


class JobReport(Effects, JobState):
    pass


def state(record: JobRecord) -> JobState:
    return JobState(
        ok=record.status in (Status.RUNNING, Status.COMPLETED) and not record.exit_code,
        job_id=record.job_id,
        status=record.status,
        exit_code=record.exit_code,
        timed_out=record.status in (Status.TIMEOUT, Status.STALLED) or None,
        note=record.note,
    )


def described(record: JobRecord) -> JobState:
    view = state(record)
    view.command = shorten(record.command, SUMMARY_LIMIT)
    view.cwd, view.client, view.ports = record.cwd, record.client, record.ports or None
    view.started_at, view.seconds = (
        iso(record.started_at),
        round((record.ended_at or time.time()) - record.started_at, 1),
    )
    view.pid = record.pid if record.status is Status.RUNNING and record.exit_code is None else None
    return view


def with_excerpts(view: JobState, job: Job, stdout: Excerpt | None, stderr: Excerpt | None) -> JobState:
    view.stdout, view.stderr = (
        excerpts.cleaned(part.text, terminal=job.record.terminal) if part else None for part in (stdout, stderr)
    )
    view.truncated = any(part and part.truncated for part in (stdout, stderr)) or None
    return view


def with_output(view: JobState, job: Job, max_bytes: int) -> JobState:
    final = job.record.status is not Status.RUNNING
    for_stdout, for_stderr = excerpts.share(job.stdout.total, job.stderr.total, max_bytes)
    stdout = excerpts.start_and_end(job.stdout, for_stdout, "stdout", final=final)
    stderr = excerpts.start_and_end(job.stderr, for_stderr, "stderr", final=final)
    if job.listed:
        view.next_offset, view.next_stderr_offset = stdout.next_offset, stderr.next_offset or None
    return with_excerpts(view, job, stdout, stderr)


def report(view: JobState, effects: Effects) -> JobReport:
    return JobReport(**dict(view) | dict(effects))
