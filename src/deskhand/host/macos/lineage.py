import contextlib
import os
import time

import psutil

MARK = "DESKHAND_TREE"


class MarkedLineage:
    """macOS has no subreaper: an orphan goes to launchd. So a member is known by its parent, by its session,
    by a mark in its environment, or by having been seen before. The environment of Apple's own programs cannot be read,
    so one of those that begins a session of its own between two looks is lost.
    """

    def __init__(self) -> None:
        self._mark = ""
        self._began, self._session = 0.0, 0
        self._seen: set[psutil.Process] = set()

    def adopt(self, *, expendable: bool = True) -> dict[str, str]:
        self._mark, self._began, self._seen = os.urandom(8).hex(), time.time() - 2, set()
        return {MARK: self._mark}

    def started(self, pid: int) -> None:
        self._session = pid

    def _belongs(self, process: psutil.Process) -> bool:
        return 0 < self._session == os.getsid(process.pid) or process.environ().get(MARK) == self._mark

    def members(self, of: int | None = None) -> list[int]:
        for process in psutil.process_iter():
            with contextlib.suppress(
                psutil.Error, OSError, SystemError
            ):  # On macOS psutil raises the last now and then.
                if process.create_time() >= self._began and self._belongs(process):
                    self._seen.add(process)
        living = []
        for parent in (psutil.Process(), *self._seen):
            with contextlib.suppress(psutil.Error):
                self._seen.update(parent.children(recursive=True))
        for process in self._seen:
            with contextlib.suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    living.append(process)
        self._seen = set(living)
        return [process.pid for process in living]

    def remains(self, has_children: bool) -> bool:
        return has_children or bool(self.members())
