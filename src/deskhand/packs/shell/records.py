"""What is remembered about jobs, and for how long."""

import time
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel

from deskhand.base.database import Database
from deskhand.base.settings import MIB
from deskhand.base.times import DAY
from deskhand.gate.arguments import Result
from deskhand.journal.history import Changes
from deskhand.packs.shell.settings import JobSettings

MIGRATIONS = ("CREATE TABLE jobs (id TEXT PRIMARY KEY, started_at REAL NOT NULL, record TEXT NOT NULL)",)
STREAMS = ("stdout", "stderr")


class Status(StrEnum):
    """A job is running while any process of it lives. Every other state is final."""

    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    TIMEOUT = "timeout"
    STALLED = "stalled"
    KILLED = "killed"


class Effects(Result):
    """What a command did to files, and how much of that can be taken back."""

    transaction_id: str | None = None
    undoable: bool = True
    irreversible_reason: str | None = None
    changes: Changes | None = None
    uncertain: list[str] | None = None
    overlaps: list[str] | None = None
    not_covered: list[str] | None = None
    set_aside: list[str] | None = None
    undo_note: str | None = None


class JobRecord(BaseModel):
    job_id: str
    client: str
    command: str
    """Masked."""
    cwd: str
    sandboxed: bool
    terminal: bool = False
    ports: list[int] = []
    status: Status = Status.RUNNING
    started_at: float
    ended_at: float | None = None
    exit_code: int | None = None
    pid: int | None = None
    output_bytes: int = 0
    stream_limit: int = 16 * MIB
    """Its output files are laid out by this, whatever the setting is later."""
    note: str | None = None
    effects: Effects = Effects()


class JobRecords:
    """Its methods block."""

    def __init__(self, database: Database, folder: Path) -> None:
        database.migrate("jobs", MIGRATIONS)
        self._database, self._folder = database, folder

    def stream_path(self, job_id: str, stream: str) -> Path:
        return self._folder / f"{job_id}.{stream}"

    def save(self, record: JobRecord) -> None:
        self._database.run(
            "REPLACE INTO jobs VALUES (?, ?, ?)", record.job_id, record.started_at, record.model_dump_json()
        )

    def get(self, job_id: str) -> JobRecord | None:
        row = self._database.row("SELECT record FROM jobs WHERE id = ?", job_id)
        return JobRecord.model_validate_json(row[0]) if row else None

    def newest(self) -> list[JobRecord]:
        rows = self._database.rows("SELECT record FROM jobs ORDER BY started_at DESC")
        return [JobRecord.model_validate_json(row[0]) for row in rows]

    def delete(self, job_id: str) -> None:
        self._database.run("DELETE FROM jobs WHERE id = ?", job_id)
        for stream in STREAMS:
            self.stream_path(job_id, stream).unlink(missing_ok=True)

    def expire(self, limits: JobSettings) -> None:
        finished = [record for record in self.newest() if record.status is not Status.RUNNING]
        size, oldest = 0, time.time() - limits.keep_days * DAY
        for count, record in enumerate(sorted(finished, key=lambda record: -(record.ended_at or 0)), 1):
            size += record.output_bytes
            # The newest is about to be asked for, however large it is.
            if count > limits.keep_count or (size > limits.keep_bytes and count > 1) or (record.ended_at or 0) < oldest:
                self.delete(record.job_id)

    def recover(self) -> None:
        """After a crash. The reapers ended every job when the daemon went, so none is still running."""
        records = self.newest()
        for record in (record for record in records if record.status is Status.RUNNING):
            streams = [path.stat() for name in STREAMS if (path := self.stream_path(record.job_id, name)).exists()]
            record.status, record.note = Status.KILLED, "It was ended when Deskhand stopped unexpectedly."
            record.ended_at = max((stream.st_mtime for stream in streams), default=record.started_at)
            record.output_bytes = sum(stream.st_size for stream in streams)
            self.save(record)
        known = {record.job_id for record in records}
        for path in self._folder.iterdir():
            if path.stem not in known:
                path.unlink()
