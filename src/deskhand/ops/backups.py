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
ABANDONED = "abandoned-"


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


def make(state: State, name: str) -> None:
    (folder := state.subfolder(FOLDER) / name).mkdir(0o700)
    if state.database.exists():
        _copy_database(state.database, folder, state.database.name)
    if state.settings.exists():
        replace_file(folder / state.settings.name, state.settings.read_bytes())


def restore(state: State, name: str, *, settings: bool) -> None:
    """Safe to repeat after a crash. What it replaces is kept beside the backup."""
    folder, database = state.folder / FOLDER / name, state.database.name
    draft = _copy_database(folder / database, folder, "draft") if (folder / database).exists() else None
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


def prune(state: State, kept: int) -> None:
    """Their names sort by time."""
    for folder in sorted((state.folder / FOLDER).glob("*"))[:-kept]:
        shutil.rmtree(folder, ignore_errors=True)
