"""Stopping a sandboxed command that takes too much of the computer: memory, processes or temporary space."""

import contextlib
import os
import shutil
import time
from collections.abc import Sequence

from deskhand.base.settings import MIB, Shell
from deskhand.host.sandbox import Confinement
from deskhand.sandbox import scratch

WALK_SECONDS, WALK_SHARE = 60, 0.01


class Watchdog:
    def __init__(self, limits: Shell, rules: Confinement) -> None:
        self._limits, self._temp, self._in_memory = limits, (temp := rules.temp), ("/dev/shm", *rules.throwaway)
        self._free, self._next_walk, self._began_ns = shutil.disk_usage(temp).free, 0.0, time.time_ns()
        self._temp_bytes: int | None = None

    def excess(self, pids: Sequence[int]) -> str | None:
        """What these processes have too much of, as a sentence. This blocks."""
        import psutil

        if len(pids) > self._limits.processes:
            return f"It had over {self._limits.processes:,} processes (shell.processes)."
        allowed = self._limits.memory_mb * MIB or psutil.virtual_memory().total * 3 // 4
        # The quick measure counts shared pages once for each process.
        if all(_memory(pids, self._in_memory, exact=exact) > allowed for exact in (False, True)):
            return f"It used over {allowed // MIB:,} MiB of memory (shell.memory_mb)."
        if self._fills_temp():
            return (
                f"Its temporary files took over {self._limits.temp_mb:,} MiB (shell.temp_mb), or the disk's last space."
            )
        return None

    def _fills_temp(self) -> bool:
        """A folder that is slow to measure is measured rarely, or when the disk has lost enough for it to be over.

        Free space decides no more than that, because other programs change it too.
        """
        free, earlier = shutil.disk_usage(self._temp).free, self._temp_bytes
        allowed = min(self._limits.temp_mb * MIB, ((earlier or 0) + self._free) * 9 // 10)
        if (began := time.monotonic()) < self._next_walk and (earlier or 0) + self._free - free <= allowed:
            return False
        total = written = 0
        for size, changed_ns in scratch.sizes(self._temp):
            total += size
            written += size if changed_ns >= self._began_ns else 0
        self._free, self._temp_bytes = free, total
        self._next_walk = began + min((time.monotonic() - began) / WALK_SHARE, WALK_SECONDS)
        return written > allowed if earlier is None else total > max(allowed, earlier)


def _memory(pids: Sequence[int], folders: Sequence[str], *, exact: bool) -> int:
    import psutil

    total = 0
    for pid in pids:
        with contextlib.suppress(psutil.Error, SystemError):
            info = psutil.Process(pid).memory_full_info() if exact else psutil.Process(pid).memory_info()
            total += getattr(info, "pss", info.rss)
    for folder in folders:  # Files there are memory too.
        with contextlib.suppress(OSError, IndexError):
            held = os.statvfs(f"/proc/{pids[0]}/root{folder}")
            total += (held.f_blocks - held.f_bfree) * held.f_frsize
    return total
