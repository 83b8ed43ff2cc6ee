"""Databases in an undo. One is never swapped under a program that has it open, and its files go back together."""

import contextlib
from collections.abc import Sequence

from deskhand.base.errors import ToolError
from deskhand.host.disk import Disk
from deskhand.journal.inverses import Inverses
from deskhand.journal.steps import Kind, Put, Step
from deskhand.workspace import descriptors

SQLITE_MAGIC, SIDE_FILES = b"SQLite format 3\0", ("-wal", "-journal", "-shm", ".wal")
SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb", ".mdb", ".realm", ".ldb", ".ibd", ".wt")


def main_file(path: str) -> str:
    return (
        next(path.removesuffix(side) for side in SIDE_FILES if path.endswith(side))
        if path.endswith(SIDE_FILES)
        else path
    )


class Databases:
    def __init__(self, undo: Inverses, disk: Disk, steps: Sequence[Step]) -> None:
        """`steps` are in the order in which they happened."""
        self._undo, self._plan, self._disk = undo, undo.plan, disk
        self._last = {step.path: step for step in steps if isinstance(step, Put)}
        self._verdicts: dict[str, str | None] = {}
        self.in_use: list[str] = []

    def is_open(self, path: str) -> bool:
        with contextlib.suppress(OSError, ToolError), descriptors.open_file(path) as file:
            return bool(self._disk.has_writer(file.fileno()))
        return False

    def why_to_leave(self, path: str) -> str | None:
        if (main := main_file(path)) not in self._verdicts:
            self._verdicts[main] = self._judge(main, named=main != path or main.lower().endswith(SUFFIXES))
        return self._verdicts[main]

    def _judge(self, main: str, *, named: bool) -> str | None:
        plan, is_database = self._plan, False
        node, place = plan.look(main), plan.place(main)
        if node and place and node.kind is Kind.FILE and (named or (node.size and not node.size % 512)):  # Whole pages.
            with contextlib.suppress(OSError), descriptors.open_file(place) as file:
                is_database = named or file.read(16) == SQLITE_MAGIC
                if is_database and self._disk.has_writer(file.fileno()):
                    self.in_use.append(main)
                    return "a program has this database open"
        if not is_database:
            return None
        # A log that was written since belongs to the database as it is now, and would corrupt an earlier one.
        logs = [main + side for side in SIDE_FILES if side != "-shm"]
        later = [log for log in logs if (found := plan.look(log)) and found.size and not self._is_as_left(log)]
        has_logs = later or any(log in self._last for log in logs)
        if (later or (has_logs and main in self._last and not self._is_as_left(main))) and not self._undo.conflict(
            main
        ):
            return "it was changed afterwards"
        for log in later:
            plan.put(log, None)
        return None

    def _is_as_left(self, path: str) -> bool:
        return path in self._last and self._plan.matches(path, self._last[path].after)
