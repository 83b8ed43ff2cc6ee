"""Where sandboxed commands keep temporary files and caches. Not in the state folder, which they must not reach."""

import contextlib
import os
import shutil
import time
import zlib
from pathlib import Path

from deskhand.base.times import DAY
from deskhand.workspace.policy import PathPolicy

SIZE_LIMIT = 4 * 1024**3


def folder(reach: PathPolicy) -> str:
    return f"{os.path.realpath(f'{reach.home}/.cache')}/deskhand/{zlib.crc32(os.fsencode(reach.state_folder)):08x}"


def prepared(reach: PathPolicy) -> str:
    scratch = folder(reach)
    for path in (os.path.dirname(scratch), scratch, f"{scratch}/tmp", f"{scratch}/cache"):
        if not os.path.lexists(path):
            os.makedirs(path, 0o700, exist_ok=True)
        # With the home folder as a workspace, a command could leave a link here and be given its target to write in.
        if os.path.islink(path):
            raise PermissionError(13, "The sandbox's own folder has been replaced by a link", path)
    return scratch


def trim(reach: PathPolicy) -> None:
    """Remove temporary files untouched for a week, and everything if it has grown too large."""
    scratch, size = Path(folder(reach)), 0
    for inner, _, names in os.walk(scratch):
        for name in names:
            with contextlib.suppress(OSError):
                size += os.lstat(f"{inner}/{name}").st_blocks * 512
    for entry in (*scratch.glob("tmp/*"), *scratch.glob("cache/*")):
        with contextlib.suppress(OSError):
            if size > SIZE_LIMIT or (entry.parent.name == "tmp" and entry.lstat().st_mtime < time.time() - 7 * DAY):
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry, ignore_errors=True)
                else:
                    entry.unlink()
