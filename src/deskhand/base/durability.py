"""Getting what was written past the drive's own cache. Linux's fsync does that, and macOS's does not."""

import contextlib
import fcntl
import os

F_BARRIERFSYNC = 85


def sync(descriptor: int) -> None:
    """Once this returns, the file survives a loss of power. So do those on its drive that fsync has had before."""
    _sync(descriptor, getattr(fcntl, "F_FULLFSYNC", None))


def barrier(descriptor: int) -> None:
    """The file reaches the disk before whatever is written next, such as its new name. That can cost far less."""
    _sync(descriptor, F_BARRIERFSYNC if hasattr(fcntl, "F_FULLFSYNC") else None)


def _sync(descriptor: int, request: int | None) -> None:
    if request is not None:
        with contextlib.suppress(OSError):  # Network shares and some outside drives take neither request.
            fcntl.fcntl(descriptor, request)
            return
    os.fsync(descriptor)
