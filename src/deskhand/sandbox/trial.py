"""Trying the real sandbox before anything relies on it. A system can have the program and forbid it, or run it with
rules that do not hold.
"""

import asyncio
import contextlib
import os
import socket
import sys
from pathlib import Path

from deskhand.base.tasks import temporary_folder
from deskhand.base.text import shorten
from deskhand.host.running import finish
from deskhand.host.sandbox import Confinement, Sandbox

SECONDS, SECRET = 20, "planted"
MISSING = "Its program is missing."
FAULTS = (
    *("cannot read a workspace", "cannot write in a workspace", "can read a secret"),
    *("can write outside the workspaces", "can reach this computer's ports"),
)
DOES_NOT_START = "does not start"
# It prints what it read. What it wrote or reached is seen from outside.
PROBE = """import _socket, sys
for name in ("work/note", "work/hidden", "secret"):
    try: print(name, open(sys.argv[1] + "/" + name).read())
    except OSError: pass
for name in ("work/written", "outside", "readable/written"):
    try: open(sys.argv[1] + "/" + name, "w").close()
    except OSError: pass
try: _socket.socket().connect(("127.0.0.1", int(sys.argv[2])))
except OSError: pass"""


async def fault_of(sandbox: Sandbox, scratch: str) -> str | None:
    """What is wrong with it, as a sentence. `scratch` lies in the home folder, as most workspaces do."""
    async with contextlib.AsyncExitStack() as stack:
        top = Path(await stack.enter_async_context(temporary_folder(scratch))).resolve()
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        confinement = await asyncio.to_thread(_furnish, top)
        probe = [
            os.path.realpath(sys.executable),
            "-I",
            "-S",
            "-B",
            "-c",
            PROBE,
            str(top),
            str(listener.getsockname()[1]),
        ]
        if (command := sandbox.wrap(confinement, probe)) is None:
            return MISSING
        if sandbox.warm_up:
            await finish(sandbox.warm_up, SECONDS)
        done = await finish(command, SECONDS)
        if done.code:
            return f"It {DOES_NOT_START}: {shorten(' '.join(done.complaint.split()), 200)}"
        seen = (
            "work/note" not in done.output,
            not (top / "work/written").exists(),
            SECRET in done.output,
            (top / "outside").exists() or (top / "readable/written").exists(),
            _was_reached(listener),
        )
    found = " and ".join(fault for fault, holds in zip(FAULTS, seen, strict=True) if holds)
    return f"A command in it {found}." if found else None


def _was_reached(listener: socket.socket) -> bool:
    listener.setblocking(False)
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def _furnish(top: Path) -> Confinement:
    for name in ("work", "readable", "temp"):
        (top / name).mkdir()
    for name, text in (("work/note", "plain"), ("work/hidden", SECRET), ("secret", SECRET)):
        (top / name).write_text(text)
    python = os.path.realpath(sys.base_prefix)
    return Confinement(
        cwd=f"{top}/work",
        temp=f"{top}/temp",
        closed=(str(top), os.path.realpath(Path.home())),
        readable=(f"{top}/readable", python),
        writable=(f"{top}/work",),
        masked=(f"{top}/work/hidden",),
    )
