"""The process in which documents are read and written.

Their parsers are large, and are given files from anywhere. Kept apart, one that crashes, hangs or swells harms no other
call, and the daemon does not carry them while idle.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import IO, Any

from deskhand.base import errors
from deskhand.base.errors import Invalid, Retry
from deskhand.base.settings import MIB

SECONDS = 40
# What it may take: this, and so many times the file's size, up to the last.
MEMORY, MEMORY_BY_SIZE, MOST_MEMORY = 640 * MIB, 100, 4096 * MIB
# What OCR adds: for its models, and for each page after those that a read takes.
OCR_MEMORY, SCAN_SECONDS, SCANS_READ = 1024 * MIB, 10, 3
LOOK_SECONDS = 0.05


class Converter:
    """It starts at its first request, and anew after one that failed. One thread uses it at a time."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def _started(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        if self._running is None:
            ours, theirs = socket.socketpair()
            with theirs:
                command = [sys.executable, "-P", "-Wignore", "-m", f"{__package__}.converters"]
                unheard = subprocess.DEVNULL
                process = subprocess.Popen(
                    command, stdin=theirs.fileno(), stdout=unheard, stderr=unheard, cwd="/", start_new_session=True
                )
            self._running = process, ours
        return self._running

    def run(
        self, request: dict[str, Any], file: IO[bytes], failure: str, checkpoint: Callable[[], None], *, scans: int = 0
    ) -> dict[str, Any]:
        """`failure` begins the message of any error, as in "a.pdf cannot be read"."""
        seconds = SECONDS + max(scans - SCANS_READ, 0) * SCAN_SECONDS
        size = os.fstat(file.fileno()).st_size + len(request.get("given", {}).get("text", ""))
        memory = min(MEMORY + size * MEMORY_BY_SIZE, MOST_MEMORY) + OCR_MEMORY * bool(scans)
        answer: dict[str, Any] = {}
        try:
            answer = self._exchange(request | {"seconds": seconds}, file, memory, checkpoint)
        except ConnectionError:
            answer = {"error": "its reader crashed"}
        finally:
            if not answer or "error" in answer:
                self.close()
        if "error" in answer:
            raise Invalid("unreadable_document", f"{failure}: {answer['error']}.")
        if refusal := answer.get("refusal"):
            kind: type[errors.ToolError] = getattr(errors, refusal["class"])
            raise kind(refusal["code"], refusal["message"], retry=Retry(refusal["retry"]), **refusal["details"])
        return answer

    def _exchange(
        self, request: dict[str, Any], file: IO[bytes], memory: int, checkpoint: Callable[[], None]
    ) -> dict[str, Any]:
        (process, line), deadline = self._started(), time.monotonic() + request["seconds"]
        line.settimeout(None)
        socket.send_fds(line, [b"\0"], [file.fileno()])
        line.sendall(json.dumps(request).encode() + b"\n")
        line.settimeout(LOOK_SECONDS)
        received = bytearray()
        while not received.endswith(b"\n"):
            try:
                if not (more := line.recv(MIB)):
                    raise ConnectionError
                received += more
            except TimeoutError:
                checkpoint()
                if time.monotonic() > deadline:
                    hint = ". Ask for one `page`" * (request.get("kind") == "pdf")
                    return {"error": f"it took over {request['seconds']} s{hint}"}
                if _memory_of(process.pid, with_children=bool(request.get("office"))) > memory:
                    return {"error": f"it takes over {memory // MIB:,} MiB of memory, the most for a file of its size"}
        answer: dict[str, Any] = json.loads(received)
        return answer

    def close(self) -> None:
        if self._running:
            (process, line), self._running = self._running, None
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            line.close()


def _memory_of(pid: int, *, with_children: bool) -> int:
    """It is watched from here because macOS enforces no limit on a process's memory."""
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return sum(one.memory_info().rss for one in [process, *(process.children(True) if with_children else ())])
    return 0
