"""Running a helper program for its answer, and starting one that is the person's from then on."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from deskhand.base.errors import Unavailable
from deskhand.base.tasks import in_time
from deskhand.base.text import shorten

HELPER_SECONDS = 15
OUTPUT_LIMIT = 32 * 1024 * 1024


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    complaint: str


def _feed(process: asyncio.subprocess.Process, given: bytes) -> None:
    """Not `communicate(given)`: under uvloop that raises if the program has already ended."""
    if process.stdin and not process.stdin.is_closing():
        process.stdin.write(given)
        process.stdin.close()


async def finish(
    command: Sequence[str], seconds: float | None, given: bytes = b"", *, in_english: bool = True
) -> Finished:
    """Run a program to its end. Raises TimeoutError. By default it speaks English, so that its words can be matched."""
    pipe = asyncio.subprocess.PIPE
    environment = os.environ | ({"LANGUAGE": "en", "LC_MESSAGES": "C"} if in_english else {})
    options: dict[str, Any] = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "start_new_session": True}
    starting = asyncio.ensure_future(asyncio.create_subprocess_exec(*command, env=environment, **options))
    try:
        _feed(process := await asyncio.shield(starting), given)
        output, complaint = await in_time(process.communicate(), seconds)
    except BaseException:
        # With all that it has started: waiting for it lasts for as long as any of those holds its output open.
        process = await starting
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    return Finished(
        process.returncode or 0, *(data[:OUTPUT_LIMIT].decode(errors="replace") for data in (output, complaint))
    )


async def dialog(*command: str) -> tuple[int, str]:
    """For a program that waits for the person, in their language. Gives its exit code and their answer."""
    finished = await finish(command, None, in_english=False)
    return finished.code, finished.output.removesuffix("\n")


async def ending_of(command: Sequence[str], failure: str) -> Finished:
    """For a helper whose exit code is an answer too. Only one that does not end is a `failure`."""
    try:
        return await finish(command, HELPER_SECONDS)
    except TimeoutError:
        raise _failed(command, failure, f"no answer in {HELPER_SECONDS} s") from None


async def answer_of(command: Sequence[str], failure: str) -> str:
    if (finished := await ending_of(command, failure)).code:
        raise _failed(command, failure, finished.complaint)
    return finished.output


def _failed(command: Sequence[str], failure: str, complaint: str) -> Unavailable:
    said = shorten(" ".join(complaint.split()), 300)
    return Unavailable("helper_failed", f"{failure}. ({os.path.basename(command[0])}: {said})")


async def start_detached(command: Sequence[str], environment: Mapping[str, str], given: bytes | None = None) -> None:
    """A program that is `given` input must go to the background by itself, once it has read it."""
    nothing = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        *(("/bin/sh", "-c", '"$@" &', "sh", *command) if given is None else command),
        stdin=nothing if given is None else asyncio.subprocess.PIPE,
        stdout=nothing,
        stderr=nothing,
        env=environment,
        cwd=os.path.expanduser("~"),
        start_new_session=True,
    )
    _feed(process, given or b"")
    await process.wait()
