"""The one SQLite database, in WAL mode. Each owner of tables numbers its own migrations."""

import contextlib
import errno
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from deskhand.base.errors import Unavailable


@contextlib.contextmanager
def _full_disk_as_the_system_says_it() -> Iterator[None]:
    """So that a caller meets one error for it, whichever file was to grow."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        raise


class Database:
    """Safe to use from any thread. A reader never waits for a writer, so one indexed read may run on the event loop."""

    def __init__(self, path: Path) -> None:
        if not path.exists():  # Closing any descriptor of an open database would drop this process's locks on it.
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))  # SQLite gives its side files the same mode.
        self._path = path
        self._writing = threading.Lock()
        self._writer = self._connect()
        try:
            self._writer.execute("PRAGMA journal_mode = WAL")
            self._writer.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8388608;"
                "CREATE TABLE IF NOT EXISTS versions (owner TEXT PRIMARY KEY, version INTEGER NOT NULL)"
            )
        except sqlite3.Error:
            self._writer.close()
            raise
        self._idle: list[sqlite3.Connection] = []

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA fullfsync = ON")  # Without it, a Mac's drive may hold a commit in its cache.
        connection.row_factory = sqlite3.Row
        return connection

    def migrate(self, owner: str, migrations: Sequence[str]) -> None:
        """Run those of an owner's migrations that have not run yet. Released ones are never edited, only added to."""
        # One that a loss of power takes back runs again, and any durable write after it makes it durable too.
        with self.write(durable=False) as db:
            row = db.execute("SELECT version FROM versions WHERE owner = ?", (owner,)).fetchone()
            version = row[0] if row else 0
            if version > len(migrations):
                raise Unavailable("newer_database", f"{self._path} was written by a newer Deskhand. Install that one.")
            for number, migration in enumerate(migrations[version:], version + 1):
                for statement in migration.split(";"):  # executescript would commit, and lose all-or-nothing.
                    db.execute(statement)
                db.execute("REPLACE INTO versions VALUES (?, ?)", (owner, number))

    @contextlib.contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """One transaction. One that is not durable survives a crash of Deskhand, though not a loss of power."""
        with self._writing, _full_disk_as_the_system_says_it():
            self._writer.execute("PRAGMA synchronous = FULL" if durable else "PRAGMA synchronous = NORMAL")
            self._writer.execute("BEGIN IMMEDIATE")
            with self._writer:
                yield self._writer

    def run(self, statement: str, *values: Any, durable: bool = True) -> int:
        with self.write(durable=durable) as db:
            return db.execute(statement, values).rowcount

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        try:
            reader = self._idle.pop()
        except IndexError:
            reader = self._connect()
        try:
            return reader.execute(query, values).fetchall()
        finally:
            self._idle.append(reader)

    def row(self, query: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values)), None)

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds rows that were deleted."""
        with self._writing, _full_disk_as_the_system_says_it():
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._writing:
            for connection in (*self._idle, self._writer):
                connection.close()
