"""The logs: where each is, how it stays small, and its last lines with no secret in them."""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.base.times import iso

if TYPE_CHECKING:
    from deskhand.base.settings import Logs, Settings

Name = Literal["server", "crash", "cloudflared", "ngrok", "audit", "update"]
MOST_LINES, LONGEST_LINE = 10_000, 100_000
TAIL_BYTES = 8 << 20


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def rotate_crash_log(state: State, limits: "Logs") -> None:
    """It is several processes' standard error, so it is copied and emptied where it is."""
    path = state.folder / "logs/crash.log"
    if not path.exists() or path.stat().st_size < limits.max_bytes:
        return
    for number in range(limits.backups - 1, 0, -1):
        with contextlib.suppress(FileNotFoundError):
            os.replace(f"{path}.{number}", f"{path}.{number + 1}")
    with open(path, "r+b") as log, open(f"{path}.1", "wb", opener=_private) as older:
        log.seek(-limits.max_bytes, os.SEEK_END)
        shutil.copyfileobj(log, older)
        log.truncate(0)


def prune_updates(state: State, kept: int) -> None:
    for path in files(state, "update")[kept:]:
        path.unlink()


def files(state: State, name: Name) -> list[Path]:
    """Newest first."""
    folder = state.folder / "logs"
    if name == "update":
        return sorted(folder.glob("update-*.log"), reverse=True)
    return sorted(folder.glob(f"{name}.log*"), key=lambda path: (len(path.name), path.name))


def listing(state: State, settings: "Settings") -> list[dict[str, Any]]:
    rotated = f"rotates at {size(settings.logs.max_bytes)}; {settings.logs.backups} older files are kept"
    limits = {
        "audit": f"in the database, for {settings.activity.keep_days} days",
        "update": f"the last {settings.update.logs_kept} updates",
    }
    return [
        {
            "name": name,
            "files": len(found := files(state, name)),
            "bytes": None if name == "audit" else sum(path.stat().st_size for path in found),
            "limit": limits.get(name, rotated),
        }
        for name in get_args(Name)
    ]


def size(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def tail(state: State, name: Name, count: int, mask: Callable[[str], str]) -> list[str]:
    """Masked again as they are read: the crash log and an update's are written by programs that mask nothing."""
    if name == "audit":
        try:
            return _audit(state, count)
        except sqlite3.DatabaseError as error:
            message = f"The audit log is in {state.database}, which cannot be read: {error}. See `deskhand doctor`."
            raise ToolError("database_unreadable", message) from None
    lines: list[bytes] = []
    for path in files(state, name)[: 1 if name == "update" else None]:
        if len(lines) <= count:
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:  # It may just have rotated.
                start = file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
                lines = file.read().splitlines()[bool(start) :] + lines
    # With lines to spare before them, so that a key that began earlier is still known for one.
    text = b"\n".join(line[: 4 * LONGEST_LINE] for line in lines[-count - 100 :]).decode(errors="replace")
    return [_bounded(line) for line in mask(text).split("\n")[-count:]] if text else []


def _bounded(line: str) -> str:
    return line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]} [the rest of this line is in the log's file]"


@contextlib.contextmanager
def reading(state: State) -> Iterator[sqlite3.Connection]:
    """The database, with no migration and no write."""
    with contextlib.closing(sqlite3.connect(f"{state.database.as_uri()}?mode=rw", uri=True)) as database:
        database.execute("PRAGMA query_only = ON")  # mode=ro would leave the write-ahead log's files behind.
        yield database


def _audit(state: State, count: int) -> list[str]:
    """From the activity record, so that erasing that leaves no second copy."""
    if not state.database.exists():
        return []
    with reading(state) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'calls'").fetchone():
            return []
        query = "SELECT at, tool, outcome, duration_ms FROM calls ORDER BY id DESC LIMIT ?"
        rows = database.execute(query, (count,)).fetchall()
    return [f"{iso(at)} {tool} {outcome} {took:.0f} ms" for at, tool, outcome, took in reversed(rows)]
