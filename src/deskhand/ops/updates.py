"""Asking about updates and beginning one, for the command, the tool, the dashboard and the tray alike.

None of it needs the daemon, and nothing asks the release source unless a person or an agent does. The work is
`updater.py`'s, in a process of its own, which reports through `update.json` and holds `update.lock` while it lives.
"""

import contextlib
import dataclasses
import os
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from deskhand import __version__, daemon_connect
from deskhand.base import origin
from deskhand.base.errors import Conflict, Refused, Retry, ToolError
from deskhand.base.state import State
from deskhand.base.text import counted
from deskhand.ops import backups, notes, release_source, releases
from deskhand.ops.control_client import Control
from deskhand.ops.installation import LOCK, Installation, Version
from deskhand.ops.release_source import Signed, Source

ASK_SECONDS, NAMED = 5, 10


class Step(StrEnum):
    """In their order. Until STOP, the installed version and its data are untouched."""

    CHECK = "check"
    DOWNLOAD = "download"
    BUILD = "build"
    STOP = "stop"
    BACK_UP = "back_up"
    SWITCH = "switch"
    START = "start"
    HEALTH = "health"
    PRUNE = "prune"
    ROLL_BACK = "roll_back"

    @property
    def text(self) -> str:
        return {
            Step.CHECK: "Checking the signature and the lineage",
            Step.DOWNLOAD: "Fetching the release and checking its files",
            Step.BUILD: "Installing its locked dependencies, beside the old version",
            Step.STOP: "Stopping Deskhand",
            Step.BACK_UP: "Backing up the database",
            Step.SWITCH: "Switching versions",
            Step.START: "Starting the new version",
            Step.HEALTH: "Checking its health",
            Step.PRUNE: "Removing old versions",
            Step.ROLL_BACK: "Going back to the old version",
        }[self]


class Result(StrEnum):
    RUNNING = "running"
    INTERRUPTED = "interrupted"
    """Never written: it is RUNNING with nobody holding the lock."""
    UPDATED = "updated"
    CURRENT = "current"
    FAILED = "failed"
    """Before the switch."""
    ROLLED_BACK = "rolled_back"
    RECOVERY_FAILED = "recovery_failed"

    @property
    def needs_recovery(self) -> bool:
        return self in (Result.INTERRUPTED, Result.RECOVERY_FAILED)


@dataclass
class Record:
    """One update. Either version may be the one that recovers it, so fields are only ever added."""

    id: str
    at: float
    state_folder: str
    source: str
    old: str
    """A folder in versions/, as `new` is."""
    old_version: str
    force: bool = False
    new: str = ""
    new_version: str = ""
    was_running: bool = False
    steps: list[str] = field(default_factory=list)
    """Each is written down before it begins."""
    result: str = Result.RUNNING
    message: str = ""
    rollback: bool = False
    """The person asked for the version before, which is `new`."""
    restores: str = ""
    """The backup that a rollback puts in the database's place."""
    ended: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, of: Installation) -> Self | None:
        held, known = notes.read(of.records, "update"), {one.name for one in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in held.items() if name in known}) if held else None

    def write(self, to: Installation) -> None:
        to.records.write("update", dataclasses.asdict(self))

    def described(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("id", "at", "old_version", "new_version", "result", "message")}
        return facts | {"ended": self.ended, "steps": [{"step": step, "text": Step(step).text} for step in self.steps]}


def last(of: Installation) -> Record | None:
    if (
        (record := Record.read(of))
        and record.result == Result.RUNNING
        and not daemon_connect.is_held(str(of.root), LOCK)
    ):
        record = Record.read(of)  # It may have ended in between.
        if record and record.result == Result.RUNNING:
            record.result, record.message = Result.INTERRUPTED, "The last update was interrupted."
    return record


def refusal() -> Refused | None:
    """Why this copy does not update itself."""
    if (own := Installation.of_this_copy()) is None:
        how = {"clone": "runs from a clone"}.get(kind := origin.kind(), f"was installed with {kind}")
        upgrade = origin.upgrade_command()
        message = f"This copy {how}, and has no pinned release key. Nothing was changed. To update it: `{upgrade}`"
        return Refused("not_self_updating", message, retry=Retry.NEVER_RETRY, command=upgrade)
    if not own.key:
        message = (
            "No release key is pinned, so no release can be verified. Nothing was changed. "
            f"Put the publisher's minisign public key in {own.key_file}."
        )
        return Refused("no_release_key", message, retry=Retry.NEVER_RETRY)
    return None


def _own() -> Installation:
    if refused := refusal():
        raise refused
    own = Installation.of_this_copy()
    assert own
    return own


def status() -> dict[str, Any]:
    """What is known without asking the source. `available` is the version that the last check found, if newer."""
    own, refused = Installation.of_this_copy(), refusal()
    version = own.current.manifest.version if own else __version__
    checked, record = (notes.read(own.records, "check"), last(own)) if own else ({}, None)
    newer = checked and releases.order(checked["newest"]) > releases.order(version)
    return {
        "version": version,
        "kind": origin.kind(),
        "can_update": refused is None,
        "why_not": refused and refused.message.replace(" Nothing was changed.", ""),
        "checked_at": checked.get("at"),
        "available": checked["newest"] if newer else None,
        "last": record and record.described(),
    }


def offered(own: Installation, source: str) -> Signed:
    """The source's release, if it is the installed one or descends from it."""
    signed = Source(source).newest(own.key or "")
    releases.is_newer(signed.data, own.current.signed)
    own.records.write("check", {"at": time.time(), "newest": signed.manifest.version})
    return signed


def local_changes(own: Installation) -> str | None:
    if not (changed := own.current.altered()):
        return None
    return (
        f"{counted(len(changed), 'file')} in {own.current.source} changed since the release was signed, such as "
        f"{changed[0]}. An update would drop those changes: `deskhand update --force` does."
    )


def would_end(state: State) -> list[str]:
    """The commands, agents and runs that a restart would end."""
    with contextlib.suppress(ToolError):
        return list(Control(state, ASK_SECONDS).get("at-work"))
    return []


def in_words(work: list[str]) -> str:
    return ", ".join(work[:NAMED]) + (f" and {len(work) - NAMED} more" if len(work) > NAMED else "")


def _keeping_versions() -> Installation:
    if (own := Installation.of_this_copy()) is None:
        message = "Only a copy from install.sh keeps the version before. Install that as you did this one, then run "
        raise Refused("not_self_updating", message + "`deskhand restart`.", retry=Retry.NEVER_RETRY)
    return own


def way_back(state: State) -> tuple[Version, Path | None]:
    """The version that a rollback goes to, and the backup from its last day."""
    if (earlier := (own := _keeping_versions()).earlier) is None:
        message = f"No version older than {own.current.manifest.version} is kept. Nothing was changed."
        raise Refused("no_earlier_version", message, retry=Retry.NEVER_RETRY)
    return earlier, backups.before(state, own.current.manifest.version)


def needs_old_database(earlier: str, later: str) -> str:
    return (
        f"{earlier} cannot read the database as {later} has left it. "
        "`deskhand update --rollback --restore-data` also puts back the one from before the update."
    )


def check(source: str | None = None) -> dict[str, Any]:
    offered(own := _own(), source or own.source)
    return status() | {"blocked": local_changes(own)}


def _new_record(own: Installation, state: State, source: str | None, force: bool) -> Record:
    name, old = time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(2), own.current
    place = release_source.normal(source or own.source)
    return Record(name, time.time(), str(state.folder), place, old.folder.name, old.manifest.version, force)


def begin(state: State, source: str | None = None, *, force: bool = False) -> Record:
    """Start an update, or the recovery of one that needs it, and return at once. It outlives its caller."""
    own = Installation.of_this_copy()
    if not (own and is_unfinished()):  # Recovery needs no key.
        own = _own()
    return _launch(own, lambda: _new_record(own, state, source, force))


def begin_rollback(state: State, *, restore_data: bool) -> Record:
    """The same, towards the version before. It needs no key and no source."""

    own = _keeping_versions()

    def record() -> Record:
        earlier, backup = way_back(state)
        if restore_data and not backup:
            raise Refused("no_backup", "The backup from before the update is gone. Nothing was changed.")
        made = _new_record(own, state, str(earlier.folder), force=False)
        made.rollback, made.new, made.new_version = True, earlier.folder.name, earlier.manifest.version
        made.restores = backup.name if restore_data and backup else ""
        return made

    return _launch(own, record)


def _launch(own: Installation, new_record: Callable[[], Record]) -> Record:
    if (lock := daemon_connect.hold(str(own.root), LOCK)) is None:
        running = Record.read(own)
        at = f" ({running.id}: {Step(running.steps[-1]).text.lower()})" if running and running.steps else ""
        raise Conflict("update_running", f"An update is already running{at}.", update_id=running and running.id)
    with open(lock, "rb"):
        record = Record.read(own)
        if record and record.result in (Result.RUNNING, Result.RECOVERY_FAILED):
            action, record.result = "recover", Result.RUNNING
        else:
            action, record = "update", new_record()
        record.write(own)
        (home := State(record.state_folder)).create()
        logs = str(home.subfolder("logs"))
        with open(daemon_connect.open_private(logs, f"update-{record.id}.log", os.O_WRONLY | os.O_APPEND), "ab") as log:
            subprocess.run(
                # The old version is the one that is known to work.
                [own.version(record.old).python, "-P", "-m", "deskhand.ops.updater", action],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=daemon_connect.daemon_environment(record.state_folder),
                cwd="/",
                start_new_session=True,
                pass_fds=[lock],
                check=False,
            )
    return record


def is_unfinished() -> bool:
    record = last(own) if (own := Installation.of_this_copy()) else None
    return record is not None and Result(record.result).needs_recovery


def follow() -> Iterator[Record]:
    """The update each time it moves on, until it has ended."""
    seen = None
    while (own := Installation.of_this_copy()) and (record := last(own)):
        if record != seen:
            yield (seen := record)
        if record.result != Result.RUNNING:
            return
        time.sleep(0.1)


def recover_interrupted(state: State) -> Record | None:
    """Before a start: finish or take back an update that a power cut left half done."""
    own = Installation.of_this_copy()
    if not (own and (record := last(own)) and record.result == Result.INTERRUPTED):
        return None
    begin(state)
    return list(follow())[-1]
