"""Finding and running the programs that Deskhand itself uses."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Callable, Iterable

from deskhand.base.paths import within

Finder = Callable[[str], str | None]

# An app started from the Dock or a launcher has a PATH without these.
_USUAL = ("/opt/homebrew/bin", "/usr/local/bin")


def find(name: str, workspaces: Iterable[str]) -> str | None:
    """A program on PATH, never one in a workspace: an agent could have put it there."""
    untrusted = list(workspaces)
    for folder in (*os.get_exec_path(), *_USUAL):
        found = shutil.which(name, path=folder) if folder.startswith("/") else None
        if found and not (lies_in(folder, untrusted) or lies_in(found, untrusted)):
            return found
    return None


def lies_in(path: str, workspaces: Iterable[str]) -> bool:
    real = os.path.realpath(path)
    return any(within(real, workspace) for workspace in workspaces)


async def output_of(*command: str) -> tuple[int, str]:
    """Run a program to its end, or until this is cancelled, and give its exit code and output."""
    process = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.DEVNULL
    )
    try:
        output, _ = await process.communicate()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    return await process.wait(), output.decode(errors="replace").removesuffix("\n")
