"""Checks of the state folder: its settings, its database, who can read it, and the room that it takes and has."""

import contextlib
import json
import os
import shlex
import shutil
import sqlite3
import stat
from pathlib import Path

from deskhand.base.settings import MIB
from deskhand.base.settings_file import BrokenSettings, SettingsFile
from deskhand.base.state import State
from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.ops import backups, logs, notes
from deskhand.ops.logs import size
from deskhand.packs.system.pack import pack
from deskhand.sandbox import scratch
from deskhand.workspace.policy import PathPolicy

TOO_LITTLE, LITTLE = 100 * MIB, 1024 * MIB
LARGEST_SHOWN = 6


@pack.check("Settings")
def settings(context: CheckContext) -> Finding:
    file = context.services.settings if context.services else SettingsFile(context.state)
    try:
        current = file.current()
    except BrokenSettings as error:
        return Finding(Verdict.FAIL, error.message, f"Edit {file.path}. It applies at once.", error.code)
    ports = notes.read(context.state, "daemon") if context.services else {}
    for key in ("port", "control_port"):
        if key in ports and getattr(current, key) not in (0, ports[key]):
            detail, restart = f"The new {key} is not in use yet.", Button("Restart", post=("restart",))
            return Finding(Verdict.WARN, detail, "Run `deskhand restart`.", "restart_needed", button=restart)
    overridden = f" Overridden by {', '.join(file.overridden.values())}." if file.overridden else ""
    return Finding(Verdict.OK, f"Valid, with the {current.profile} profile.{overridden}")


@pack.check("Database")
def database(context: CheckContext) -> Finding:
    if not (path := context.state.database).exists():
        return Finding(Verdict.OFF, "There is none until the first start.")
    try:
        with logs.reading(context.state) as connection:
            verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            fix = f"See that you own {path}, can write it, and that no other program has it locked."
            return Finding(Verdict.FAIL, f"It cannot be opened: {error}.", fix, "database_closed")
        verdict = str(error)
    if verdict == "ok":
        return Finding(Verdict.OK, "It passes SQLite's own check.")
    here, aside = shlex.quote(str(path)), shlex.quote(str(path.with_name("damaged")))
    steps = ["deskhand stop", f"mkdir -pm 700 {aside}", f"mv {here}* {aside}"]
    copies = sorted(context.state.folder.glob(f"{backups.FOLDER}/*/{path.name}"))
    steps += [f"cp -p {shlex.quote(str(copies[-1]))} {here}"] if copies else []
    how = "go back to the last update's backup" if copies else "begin again, without tokens, history or widgets' data"
    fix = f"To {how}: `{' && '.join(steps)} && deskhand start`"
    return Finding(Verdict.FAIL, f"It is damaged: {' '.join(verdict.split())}.", fix, "database_damaged")


@pack.check("Records")
def records(context: CheckContext) -> list[Finding]:
    """Those that hold something of the person's, such as keys and logins."""
    findings = []
    for path in sorted(context.state.folder.glob("*.json")):
        if path.stem not in notes.FIELDS and _is_damaged(path):
            aside = shlex.join(["mv", str(path), f"{path}.damaged"])
            fix = f"Put back a copy of it, or set up again what it held after `{aside}`."
            findings.append(Finding(Verdict.FAIL, f"{path.name} is damaged.", fix, "record_damaged"))
    return findings


def _is_damaged(path: Path) -> bool:
    try:
        return not isinstance(json.loads(path.read_bytes()), dict)
    except ValueError:
        return True


def exposed(state: State) -> list[Path]:
    """What others could read or change. Deeper folders, such as a skill's, may keep their own modes."""
    found = []
    for path in (state.folder, *state.folder.glob("*"), *state.folder.glob("logs/*")):
        with contextlib.suppress(FileNotFoundError):
            if not stat.S_ISLNK(mode := path.lstat().st_mode) and mode & 0o077:
                found += [path] if path == state.folder or not stat.S_ISDIR(mode) else []
    return found


@pack.check("File modes")
def modes(context: CheckContext) -> Finding:
    if not (folder := context.state.folder).exists():
        return Finding(Verdict.OFF, f"{folder} is made at the first start.")
    if others := [path for path in (folder, *folder.glob("*.toml"), *folder.glob("*.db")) if not _is_own(path)]:
        fix = f"Run `sudo chown -R {os.getuid()} {shlex.quote(str(folder))}`."
        return Finding(Verdict.FAIL, f"{others[0]} belongs to another user.", fix, "wrong_owner")
    if found := exposed(context.state):
        detail = f"Open to other users: {', '.join(path.name for path in found)}."
        fix, mend = f"Run `chmod go= {shlex.join(map(str, found))}`.", Button("Make private", post=("health", "modes"))
        return Finding(Verdict.FAIL, detail, fix, "exposed", button=mend)
    return Finding(Verdict.OK, f"Only you can read {folder}.")


def _is_own(path: Path) -> bool:
    return path.lstat().st_uid == os.getuid()


@pack.check("Disk")
def disk(context: CheckContext) -> Finding:
    place = next(folder for folder in (context.state.folder, *context.state.folder.parents) if folder.exists())
    if (free := shutil.disk_usage(place).free) >= LITTLE:
        return Finding(Verdict.OK, f"{size(free)} free.")
    detail = f"Only {size(free)} is free. A change whose old content cannot be kept is refused."
    fix = f"Free some space on the disk of {place}, or keep less: `deskhand config set undo.keep_mb 256`."
    return Finding(Verdict.FAIL if free < TOO_LITTLE else Verdict.WARN, detail, fix, "disk_full")


@pack.check("Storage")
def storage(context: CheckContext) -> Finding:
    from deskhand.ops.installation import Installation

    path_policy = PathPolicy(context.settings, context.state.folder)
    places = {path.name: path for path in context.state.folder.glob("*")}
    places |= {"commands' caches": Path(scratch.folder(path_policy)), "agents' checkouts": Path(path_policy.delegated)}
    places |= {"installed versions": own.root} if (own := Installation.of_this_copy()) else {}
    used = {"undo" if name == "store" else name: _used(path) for name, path in places.items()}
    largest = [name for name in sorted(used, key=lambda name: -used[name])[:LARGEST_SHOWN] if used[name] >= MIB]
    parts = ", ".join(f"{name} {size(used[name])}" for name in largest)
    return Finding(Verdict.OK, f"{size(sum(used.values()))} in all" + (f": {parts}." if parts else "."))


def _used(path: Path) -> int:
    total, inside = 0, (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    for file in (str(path), *inside):
        with contextlib.suppress(OSError):
            total += os.lstat(file).st_blocks * 512
    return total
