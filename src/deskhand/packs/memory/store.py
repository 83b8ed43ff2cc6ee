"""The memories: every change is made to a day file, and the index then reads it as it would a person's edit."""

import contextlib
import itertools
import os
import re
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from deskhand import relay
from deskhand.base.errors import Conflict, NotFound, Retry, ToolError, Unavailable
from deskhand.base.events import Events
from deskhand.base.settings import MIB
from deskhand.base.state import State, new_id, replace_file
from deskhand.base.text import printable, shorten
from deskhand.packs.memory.dayfile import DayFile, Entry
from deskhand.packs.memory.index import Index, Reading, discard
from deskhand.packs.memory.settings import MemorySettings

FILE_LIMIT = 32 * MIB
# Each change writes and reads a whole file, so a busy day goes on in another.
PART_BYTES = 32_000
# Two writes within one tick of the file system's clock can leave the same size and times.
TICK_NS = 20_000_000
FILES_AT_ONCE = 200
_DAY_FILE = re.compile(r"(\d{4}-\d\d-\d\d).*\.md", re.IGNORECASE)
_DRAFT = re.compile(r"\.\d{4}-\d\d-\d\d.*\.md\.[a-z0-9_]{8}")


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _unlink(path: Path) -> None:
    """With what it leads to, if it is a link."""
    path.resolve().unlink(missing_ok=True)
    path.unlink(missing_ok=True)


class Memories:
    """Its methods block. Nothing is opened until it is first used."""

    def __init__(self, state: State, settings: Callable[[], MemorySettings], events: Events) -> None:
        self._state, self.settings, self._events = state, settings, events
        self._index_path = state.folder / "memory.db"
        self._index: Index | None = None
        self._lock = threading.RLock()
        self.ignored: list[str] = []
        """Markdown files that are not named for a day, and so are neither read nor erased."""

    @property
    def folder(self) -> Path:
        return Path(os.path.expanduser(self.settings().folder or self._state.folder / "memory"))

    @contextlib.contextmanager
    def current(self) -> Iterator[Index]:
        """The index, in agreement with the files, which nothing else in Deskhand changes meanwhile."""
        with self._lock:
            try:
                self._index = self._index or Index(self._index_path)
                self._catch_up(self._index)
                yield self._index
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
                self._discard_index()
                message = "The index of memories was damaged, and is rebuilt from the files on the next call."
                raise Unavailable("index_damaged", message, retry=Retry.OBSERVE_AGAIN) from None

    def add(self, entry: Entry) -> sqlite3.Row:
        now = datetime.now().astimezone()
        day, clock = now.isoformat(timespec="seconds").split("T")
        entry = replace(entry, id=new_id("mem"), time=clock)
        with self.current() as index:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with contextlib.suppress(PermissionError):
                self.folder.chmod(0o700)
            self._edit(self._open_part(index, day), lambda file: file.adding(entry, day))
            return self._read_back(index, entry.id)

    def update(self, memory_id: str, **changes: Any) -> sqlite3.Row:
        updated = datetime.now().astimezone().isoformat(timespec="seconds")
        with self.current() as index:
            row = require(index, memory_id)

            def change(file: DayFile) -> bytes:
                if (entry := file.entries.get(row["written_id"])) is None:
                    raise Conflict("memory_changed", "The person has just edited that memory. Search for it again.")
                return file.replacing(replace(entry, updated=updated, **changes))

            self._edit(row["file"], change)
            return self._read_back(index, memory_id)

    def delete(self, memory_id: str) -> None:
        with self.current() as index:
            self._remove(index, [require(index, memory_id)])

    def expired(self, keep_days: int, *, spare_important: bool) -> list[sqlite3.Row]:
        with self.current() as index:
            first_kept = date.today() - timedelta(keep_days)
            return index.older(first_kept.isoformat(), spare_important=spare_important) if keep_days else []

    def apply_retention(self) -> int:
        if not (settings := self.settings()).keep_days:
            return 0
        with self.current() as index:
            self._remove(index, rows := self.expired(settings.keep_days, spare_important=settings.keep_important))
            return len(rows)

    def _changed(self) -> None:
        """Relays keep the last handshake, whose instructions may quote a memory that has just gone."""
        for kept in self._state.folder.glob(f"{relay.ANSWERS}/*"):
            with contextlib.suppress(FileNotFoundError):
                if b'"instructions"' in kept.read_bytes():
                    kept.unlink()
        self._events.publish("memory")

    def erase(self) -> int:
        with self.current() as index:
            count = index.count()
            for name in index.stamps:
                _unlink(self.folder / name)
            self._discard_index()
        self._changed()
        return count

    def close(self) -> None:
        with self._lock:
            if self._index:
                self._index.database.close()
            self._index = None

    def _open_part(self, index: Index, day: str) -> str:
        names = (f"{day}_{part:03}.md" if part > 1 else f"{day}.md" for part in itertools.count(1))
        return next(
            name for name in names if name not in index.stamps or os.path.getsize(self.folder / name) < PART_BYTES
        )

    def _discard_index(self) -> None:
        self.close()
        discard(self._index_path)

    def _read_back(self, index: Index, memory_id: str) -> sqlite3.Row:
        self._catch_up(index)
        return require(index, memory_id)

    def _remove(self, index: Index, rows: Iterable[sqlite3.Row]) -> None:
        by_file: defaultdict[str, set[str]] = defaultdict(set)
        for row in rows:
            by_file[row["file"]].add(row["written_id"])
        for name, ids in by_file.items():
            self._edit(name, lambda file, ids=ids: file.removing(ids))  # type: ignore[misc]
        self._catch_up(index)

    def _edit(self, name: str, change: Callable[[DayFile], bytes | None]) -> None:
        path = self.folder / name
        if (data := change(self._parsed(name) if path.exists() else DayFile(name, b""))) is not None:
            replace_file(path.resolve(), data)
        else:
            _unlink(path)

    def _parsed(self, name: str) -> DayFile:
        if (path := self.folder / name).stat().st_size > FILE_LIMIT:
            raise Unavailable("day_file_too_large", f"{name} is over {FILE_LIMIT // MIB} MiB. Split it.")
        return DayFile(name, path.read_bytes())

    def _catch_up(self, index: Index) -> None:
        self.ignored = []
        found = dict(self._day_files(index, str(self.folder), ""))
        changed = sorted(name for name, status in found.items() if index.stamps.get(name) != _stamp(status))
        readings: dict[str, Reading | None] = dict.fromkeys(index.stamps.keys() - found.keys())
        if not changed and not readings:
            return
        for name in changed:
            readings[name] = self._reading(name, found[name])
            if len(readings) >= FILES_AT_ONCE:
                index.take_in(readings)
                readings = {}
        index.take_in(readings)
        self._changed()

    def _day_files(self, index: Index, folder: str, prefix: str) -> Iterator[tuple[str, os.stat_result]]:
        """Every call pays for this, hence the descriptor, and that a known name is not examined again."""
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            return
        try:
            for entry in list(os.scandir(descriptor)):
                name = prefix + entry.name
                if (
                    name in index.stamps or (_DAY_FILE.fullmatch(entry.name) and name.isprintable())
                ) and entry.is_file():
                    try:
                        yield name, entry.stat()
                    except FileNotFoundError:
                        continue
                elif _DRAFT.fullmatch(entry.name):
                    os.unlink(entry.name, dir_fd=descriptor)  # A crash left it, and it may hold what is deleted later.
                elif entry.name.startswith("."):
                    continue
                elif entry.is_dir(follow_symlinks=False):
                    yield from self._day_files(index, f"{folder}/{entry.name}", f"{name}/")
                elif entry.name.lower().endswith(".md"):
                    self.ignored.append(printable(name))
        finally:
            os.close(descriptor)

    def _reading(self, name: str, status: os.stat_result) -> Reading:
        day = os.path.basename(name)[:10]
        stamp = 0 if abs(time.time_ns() - status.st_ctime_ns) < TICK_NS else _stamp(status)
        try:
            file = self._parsed(name)
        except ToolError as error:
            return Reading(stamp, day, (), [error.message])
        except OSError as error:
            return Reading(stamp, day, (), [f"{name} cannot be read: {error.strerror}."])
        return Reading(stamp, day, file.entries.values(), file.problems)


def require(index: Index, memory_id: str) -> sqlite3.Row:
    if (row := index.get(memory_id.strip())) is None:
        raise NotFound("memory_not_found", f"There is no memory {shorten(memory_id, 40)}. Find it with memory_search.")
    return row
