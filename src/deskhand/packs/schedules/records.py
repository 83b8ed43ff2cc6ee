"""Schedules, their runs and the files that they have seen, as they are stored."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from deskhand.base.database import Database
from deskhand.base.errors import NotFound
from deskhand.base.settings import Profile
from deskhand.base.state import new_id
from deskhand.base.text import shorten
from deskhand.gate.arguments import Arguments

MIGRATIONS = (
    """
    CREATE TABLE schedules (name TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE schedule_runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
        schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE, is_open INTEGER NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX schedule_runs_by_schedule ON schedule_runs (schedule, number);
    CREATE TABLE schedule_files (
        schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE, path BLOB NOT NULL,
        size INTEGER NOT NULL, mtime_ns INTEGER NOT NULL, digest TEXT, PRIMARY KEY (schedule, path)
    ) WITHOUT ROWID
    """,
)
RUNS_KEPT = 500
LONGEST_SECONDS = 12 * 3600

Stamp = tuple[int, int]
"""A file's size and time of modification."""


class Version(NamedTuple):
    """A file as a schedule last saw it."""

    size: int
    mtime_ns: int
    digest: str | None
    """None if it was not read."""


def _said(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("it must hold more than spaces, and no NUL")
    return text


def _name(text: str) -> str:
    if not (0 < len(text) <= 64 and text[0].isalnum() and all(one.isalnum() or one in "._-" for one in text)):
        raise ValueError("name a schedule with up to 64 letters, digits, . _ or -")
    return text


Name = Annotated[str, AfterValidator(_name)]
Line = Annotated[str, Field(max_length=1000), AfterValidator(_said)]
Text = Annotated[str, Field(max_length=20_000), AfterValidator(_said)]


class Wanted(Arguments):
    """A schedule as the person or an agent asks for it."""

    cron: Line | None = None
    """Five fields, such as `30 8 * * mon-fri`."""
    timezone: Line | None = None
    """By default, the computer's."""
    on_file: Line | None = None
    """A glob. The file that arrived is $DESKHAND_FILE, or the recipe's `file`."""
    command: Text | None = None
    recipe: Line | None = None
    values: Annotated[dict[Line, Line], Field(max_length=32)] | None = None
    """For the recipe's parameters."""
    prompt: Text | None = None
    """For a delegated agent."""
    provider: Line | None = None
    model: Line | None = None
    check: Text | None = None
    """A command. If it or the run fails, the run is rolled back."""
    cwd: Line = "."
    network: bool = False
    timeout_s: Annotated[float, Field(gt=0, le=LONGEST_SECONDS)] = 600
    max_runs: Annotated[int, Field(ge=1)] | None = None
    runs_per_hour: Annotated[int, Field(ge=1, le=RUNS_KEPT)] = 120
    max_failures: Annotated[int, Field(ge=1)] = 3
    """In a row. Then it pauses."""
    quiet: bool = False
    """Notify only of what went wrong."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.cron) == bool(self.on_file):
            raise ValueError("Give either `cron` or `on_file`")
        if sum(map(bool, (self.command, self.recipe, self.prompt))) != 1:
            raise ValueError("Give one of `command`, `recipe` and `prompt`")
        goes_with = {"timezone": "cron", "values": "recipe", "provider": "prompt", "model": "prompt"}
        for option, needed in goes_with.items():
            if getattr(self, option) and not getattr(self, needed):
                raise ValueError(f"`{option}` goes with `{needed}`")
        if self.network and not self.command:
            raise ValueError("`network` goes with `command`")
        return self


class Definition(Wanted):
    """All that the person says yes to. Its `cwd` is a real path, and its `recipe` an id."""

    author: str
    profile: Profile = Profile.TRUSTED
    """Its author's cap, which its runs keep."""
    mark: str | None = None
    """What its author had read from outside."""
    folder: str | None = None
    """Where files arrive. `on_file` is matched from here."""
    recipe_name: str | None = None
    recipe_plan: dict[str, Any] | None = None
    """The recipe's steps and parameters, as the person saw them."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


class Schedule(BaseModel):
    model_config = ConfigDict(defer_build=True)

    name: str
    definition: Definition | None = None
    """What the person has agreed to."""
    proposal: Definition | None = None
    """What waits for their yes."""
    paused: str | None = None
    """Why, as a sentence."""
    covered_until: float = 0
    """Every time of its calendar up to this one has been run, or passed over."""
    runs: int = 0
    failures: int = 0
    untold: str | None = None
    """A run that ended as Deskhand stopped, too late for a notification."""

    @property
    def client(self) -> str:
        """Its name in the history. No token's name can hold a colon."""
        return f"schedule:{self.name}"

    @property
    def state(self) -> str:
        return "proposed" if self.definition is None else "paused" if self.paused else "active"


class Status(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ROLLED_BACK = "rolled_back"
    SKIPPED = "skipped"


Trigger = Literal["calendar", "missed", "file", "person"]


class Run(BaseModel):
    model_config = ConfigDict(defer_build=True)

    run_id: str = Field(default_factory=lambda: new_id("run"))
    schedule: str
    trigger: Trigger
    file: str | None = None
    status: Status = Status.RUNNING
    due_at: float | None = None
    """The calendar's time that it is for."""
    started_at: float
    ended_at: float | None = None
    rolls_back: bool = False
    reason: str | None = None
    """Why it failed, waits or was skipped."""
    output: str | None = None
    approval_id: str | None = None
    sessions: list[str] = []
    """Its own, and its agents'. Their changes are the run's."""
    agent_id: str | None = None
    transaction_ids: list[str] = []
    changes: dict[str, Any] | None = None
    undo_id: str | None = None
    not_rolled_back: dict[str, str] = {}
    """Paths that its rollback left, and why."""
    irreversible: list[str] = []
    """What it did that no undo takes back, in words."""

    @property
    def is_open(self) -> bool:
        return self.status in (Status.RUNNING, Status.WAITING)


class Store:
    """Its methods block."""

    def __init__(self, database: Database) -> None:
        database.migrate("schedules", MIGRATIONS)
        self._database = database

    def schedules(self) -> dict[str, Schedule]:
        return {
            name: Schedule.model_validate_json(body) for name, body in self._database.rows("SELECT * FROM schedules")
        }

    def save(
        self,
        schedule: Schedule | None = None,
        run: Run | None = None,
        seen: Mapping[str, Version | None] | None = None,
        *,
        only_these: bool = False,
    ) -> None:
        """All in one transaction, so that a time or a file is used up exactly when its run is on record. A file that
        is seen as None is forgotten, and so arrives again.
        """
        with self._database.write() as db:
            if schedule:
                db.execute(
                    "INSERT INTO schedules VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET body = ?2",
                    (schedule.name, schedule.model_dump_json(exclude_defaults=True)),
                )
                if only_these:
                    db.execute("DELETE FROM schedule_files WHERE schedule = ?", (schedule.name,))
                for path, version in (seen or {}).items():
                    key = schedule.name, os.fsencode(path)
                    if version:
                        db.execute("REPLACE INTO schedule_files VALUES (?, ?, ?, ?, ?)", (*key, *version))
                    else:
                        db.execute("DELETE FROM schedule_files WHERE schedule = ? AND path = ?", key)
            if run:
                db.execute(
                    "INSERT INTO schedule_runs VALUES (NULL, ?1, ?2, ?3, ?4)"
                    " ON CONFLICT (id) DO UPDATE SET is_open = ?3, body = ?4",
                    (run.run_id, run.schedule, run.is_open, run.model_dump_json(exclude_defaults=True)),
                )
                db.execute(
                    "DELETE FROM schedule_runs WHERE schedule = ?1 AND NOT is_open AND number <= (SELECT number"
                    " FROM schedule_runs WHERE schedule = ?1 ORDER BY number DESC LIMIT 1 OFFSET ?2)",
                    (run.schedule, RUNS_KEPT),
                )

    def remove(self, name: str) -> None:
        self._database.run("DELETE FROM schedules WHERE name = ?", name)

    def runs(self, name: str, limit: int = RUNS_KEPT) -> list[Run]:
        """Newest first."""
        return self._runs("schedule = ? ORDER BY number DESC LIMIT ?", name, limit)

    def latest_runs(self) -> dict[str, Run]:
        latest = self._runs("number IN (SELECT max(number) FROM schedule_runs GROUP BY schedule)")
        return {run.schedule: run for run in latest}

    def open_runs(self) -> list[Run]:
        return self._runs("is_open")

    def run(self, name: str, run_id: str) -> Run:
        if not (found := self._runs("schedule = ? AND id = ?", name, run_id)):
            message = f"{name} has no run {shorten(run_id, 40)!r}. See `deskhand schedule runs {name}`."
            raise NotFound("run_not_found", message)
        return found[0]

    def _runs(self, condition: str, *values: object) -> list[Run]:
        rows = self._database.rows(f"SELECT body FROM schedule_runs WHERE {condition}", *values)
        return [Run.model_validate_json(body) for (body,) in rows]

    def seen(self, name: str) -> dict[str, Stamp]:
        rows = self._database.rows("SELECT path, size, mtime_ns FROM schedule_files WHERE schedule = ?", name)
        return {os.fsdecode(path): (size, mtime_ns) for path, size, mtime_ns in rows}

    def version(self, name: str, path: str) -> Version | None:
        query = "SELECT size, mtime_ns, digest FROM schedule_files WHERE schedule = ? AND path = ?"
        return Version(*row) if (row := self._database.row(query, name, os.fsencode(path))) else None

    def forget(self, name: str, paths: Iterable[str]) -> None:
        with self._database.write(durable=False) as db:
            rows = [(name, os.fsencode(path)) for path in paths]
            db.executemany("DELETE FROM schedule_files WHERE schedule = ? AND path = ?", rows)
