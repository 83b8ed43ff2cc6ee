"""Where sandboxed commands keep temporary files and caches. Not in the state folder, which they must not reach."""

import contextlib
import os
import shutil
import time
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from deskhand.base.times import DAY
from deskhand.workspace.policy import PathPolicy

SIZE_LIMIT = 4 * 1024**3


def folder(path_policy: PathPolicy) -> str:
    cache = os.path.realpath(f"{path_policy.home}/.cache")
    return f"{cache}/deskhand/{zlib.crc32(os.fsencode(path_policy.state_folder)):08x}"


def prepared(path_policy: PathPolicy) -> str:
    scratch = folder(path_policy)
    for path in (os.path.dirname(scratch), scratch, f"{scratch}/tmp", f"{scratch}/cache"):
        if not os.path.lexists(path):
            os.makedirs(path, 0o700, exist_ok=True)
        # With the home folder as a workspace, a command could leave a link here and be given its target to write in.
        if os.path.islink(path):
            raise PermissionError(13, "The sandbox's own folder has been replaced by a link", path)
    return scratch


def temp(path_policy: PathPolicy, session: str) -> str:
    """One session's /tmp. Commands cannot write in the folder above it."""
    with contextlib.suppress(FileExistsError):
        os.mkdir(path := f"{prepared(path_policy)}/tmp/{session}", 0o700)
    return path


def sizes(top: str) -> Iterator[tuple[int, int]]:
    """For each file, the bytes that it takes on the disk and when it last changed, in nanoseconds."""
    for inner, _, names in os.walk(top):
        for name in names:
            with contextlib.suppress(OSError):
                status = os.lstat(f"{inner}/{name}")
                yield status.st_blocks * 512, status.st_ctime_ns


def trim(path_policy: PathPolicy, live_sessions: Collection[str]) -> None:
    """Remove what ended sessions left a week ago. If all has grown too large, all that they left, and the cache."""
    scratch = Path(folder(path_policy))
    is_too_large = sum(size for part in ("tmp", "cache") for size, _ in sizes(f"{scratch}/{part}")) > SIZE_LIMIT
    left = [entry for entry in scratch.glob("tmp/*") if entry.name not in live_sessions]
    for entry in (*left, *scratch.glob("cache/*")):
        with contextlib.suppress(OSError):
            if is_too_large or (entry.parent.name == "tmp" and entry.lstat().st_mtime < time.time() - 7 * DAY):
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry, ignore_errors=True)
                else:
                    entry.unlink()
