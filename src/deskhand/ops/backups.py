"""Copies of the database and the settings, made for an update while the daemon is stopped."""

import contextlib
import os
import shutil
import sqlite3
from pathlib import Path

from deskhand import daemon_connect
from deskhand.base.errors import ToolError
from deskhand.base.state import State, replace_file

FOLDER = "backups"
ABANDONED, MADE_BY = "abandoned-", "made-by"
# What can act, with the columns that tell a row. One that is gone or has changed since a backup does not come back.
_STILL_THERE = {
    "tokens": "name, hash",
    "oauth_grants": "name, created_at",
    "messenger_log": "id, status",
    "schedules": "name",
}


def _copy_database(source: Path, folder: Path, name: str) -> Path:
    os.close(daemon_connect.open_private(str(folder), name, os.O_WRONLY | os.O_TRUNC))
    try:
        with (
            contextlib.closing(sqlite3.connect(source)) as old,
            contextlib.closing(sqlite3.connect(folder / name)) as new,
        ):
            old.backup(new)
    except sqlite3.Error as error:
        (folder / name).unlink()
        raise ToolError("backup_failed", f"{source} could not be copied: {error}.") from None
    return folder / name


def make(state: State, name: str, version: str) -> None:
    (folder := state.subfolder(FOLDER) / name).mkdir(0o700)
    replace_file(folder / MADE_BY, version.encode())
    if state.database.exists():
        _copy_database(state.database, folder, state.database.name)
    if state.settings.exists():
        replace_file(folder / state.settings.name, state.settings.read_bytes())


def before(state: State, version: str) -> Path | None:
    """The one that was made on the way to this version."""
    newest_first = sorted((state.folder / FOLDER).glob("*"), reverse=True)
    by_another = (one for one in newest_first if not (one / MADE_BY).exists() or (one / MADE_BY).read_text() != version)
    return next(by_another, None)


def is_outgrown(state: State, backup: Path) -> bool:
    """Whether a store in it has been migrated since. False if that cannot be read."""

    def versions(path: Path) -> dict[str, int]:
        with contextlib.closing(sqlite3.connect(path.as_uri() + "?mode=rw", uri=True)) as db:
            return dict(db.execute("SELECT owner, version FROM versions"))

    with contextlib.suppress(sqlite3.Error):
        today = versions(state.database)
        return any(today.get(owner, 0) > then for owner, then in versions(backup / state.database.name).items())
    return False


def _drop_what_has_ended(draft: Path, today: Path) -> None:
    with contextlib.closing(sqlite3.connect(draft)) as db:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("ATTACH ? AS today", (str(today),))
        shared = db.execute("SELECT name FROM main.sqlite_master INTERSECT SELECT name FROM today.sqlite_master")
        with db:
            for (table,) in shared.fetchall():
                if key := _STILL_THERE.get(table):
                    db.execute(f"DELETE FROM main.{table} WHERE ({key}) NOT IN (SELECT {key} FROM today.{table})")
                elif table == "client_limits":
                    columns = ", ".join(row[1] for row in db.execute("PRAGMA main.table_info(client_limits)"))
                    db.execute(f"REPLACE INTO main.client_limits SELECT {columns} FROM today.client_limits")


def restore(state: State, name: str, *, settings: bool, was_in_use: bool = False) -> None:
    """Safe to repeat after a crash. What it replaces is kept beside the backup.

    If Deskhand has been in use since, what was revoked, removed or sent in that time stays so.
    """
    folder, database = state.folder / FOLDER / name, state.database.name
    draft = _copy_database(folder / database, folder, "draft") if (folder / database).exists() else None
    if draft and was_in_use and state.database.exists():
        _drop_what_has_ended(draft, state.database)
    # The log goes first: left beside the restored file, it would be played into it.
    for side in (database + "-wal", database + "-shm", database):
        _set_aside(state.folder / side, folder)
        if draft and side == database:
            draft.replace(state.database)
        else:
            (state.folder / side).unlink(missing_ok=True)
    if settings and (saved := folder / state.settings.name).exists():
        _set_aside(state.settings, folder)
        replace_file(state.settings.resolve(), saved.read_bytes())


def _set_aside(path: Path, folder: Path) -> None:
    if path.exists() and not (kept := folder / (ABANDONED + path.name)).exists():
        shutil.copy2(path, kept)


def prune(state: State, kept: int, version: str) -> None:
    """Their names sort by time. The one that a rollback from this version needs always stays."""
    for folder in {*sorted((state.folder / FOLDER).glob("*"))[:-kept]} - {before(state, version)}:
        shutil.rmtree(folder, ignore_errors=True)
