import os
import stat
import time
from pathlib import Path

import psutil


def snapshot(root):
    """Each path under a folder, with its kind and mode, and its bytes or its link's target."""
    seen, pending = {}, [Path(root)]
    while pending:
        for path in pending.pop().iterdir():
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            seen[path.relative_to(root).as_posix()] = (oct(mode), content)
            pending += [path] if stat.S_ISDIR(mode) else []
    return seen


def put(path, content=b"", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if mode is not None:
        path.chmod(mode)
    return path


def until(condition, seconds=20):
    """For what another process does, where there is no event to wait on."""
    give_up = time.monotonic() + seconds
    while True:
        if found := condition():
            return found
        if time.monotonic() > give_up:
            raise AssertionError(f"Still not so after {seconds} s")
        time.sleep(0.02)


class Sleeper:
    """A `sleep` command that can be told from every other on the machine."""

    def __init__(self):
        self._seconds = f"300.{int.from_bytes(os.urandom(4))}"

    def __str__(self):
        return f"sleep {self._seconds}"

    def processes(self):
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", self._seconds]]


def waiting_for(name, then):
    """A command that says it has begun, and goes on once the test makes a file of this name in the home folder."""
    return f"touch {name}.begun; until [ -e ../{name} ]; do sleep 0.02; done; {then}"
