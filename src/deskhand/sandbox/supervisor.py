"""The fork server's program for agents' commands: a reaper that can also sandbox and record its command."""

import contextlib
import gc
import json
import os
import resource
import socket
import struct
from typing import Any

from deskhand import host
from deskhand.host import spawning
from deskhand.host.interception import Interceptor
from deskhand.host.lineage import Lineage
from deskhand.processes import reaper
from deskhand.sandbox.recorder import Recorder

INTERCEPTION, DISK = host.new_interception(), host.new_disk()
OPEN_FILES, FILE_LIMITS = 65536, resource.getrlimit(resource.RLIMIT_NOFILE)


class Supervised(reaper.Children):
    """A command whose writes are recorded if the order's extras say so."""

    def __init__(self, lineage: Lineage, extras: dict[str, Any]) -> None:
        super().__init__(lineage)
        self._recording, self._restrictions = extras.get("recording"), extras.get("restrictions")
        self._serving: tuple[Interceptor, Recorder] | None = None
        self._was_renewed = False

    def _spawn(self, order: dict[str, Any], descriptors: list[int]) -> int:
        if not (self._restrictions and INTERCEPTION):
            return super()._spawn(order, descriptors)
        try:
            pid, listener = INTERCEPTION.start(self._restrictions, lambda: self._launch(order, descriptors))
        except OSError as error:
            spawning.could_not_start(descriptors[2], error)
            return 0
        self._record([listener], confined=False)
        return pid

    def _record(self, descriptors: list[int], *, confined: bool) -> None:
        assert INTERCEPTION and self._restrictions and self._recording
        # It holds a descriptor for each file that any of the command's processes is writing.
        soft, hard = FILE_LIMITS
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
        interceptor = INTERCEPTION.interceptor(descriptors, self._restrictions, confined=confined)
        interceptor.attach(recorder := Recorder(self._recording, interceptor, DISK, self.ask))
        self._serving = interceptor, recorder

    def reply(self, request: dict[str, Any]) -> Any:
        if "renew" in request:
            self.renew(request["renew"])
        if self._serving:
            self._serving[1].idle()
        return super().reply(request)

    def renew(self, recording: dict[str, Any]) -> None:
        if self._serving:
            interceptor, earlier = self._serving
            earlier.hand_over(recorder := Recorder(recording, interceptor, DISK, self.ask))
            interceptor.attach(recorder)
            self._serving, self._was_renewed = (interceptor, recorder), True

    def wait(self, descriptors: list[int], seconds: float) -> list[int]:
        if self._serving is None:
            return super().wait(descriptors, seconds)
        interceptor, recorder = self._serving
        recorder.tick()
        return interceptor.serve(descriptors, seconds)

    def finish(self) -> None:
        if self._serving:
            self._serving[1].finish()

    def release(self) -> bool:
        return super().release() and self._stop_serving()

    def _stop_serving(self) -> bool:
        if self._serving is None:
            return True
        resource.setrlimit(resource.RLIMIT_NOFILE, FILE_LIMITS)
        return self._serving[0].close() and not (self._serving[1].saw_writes or self._was_renewed)


class InSandbox(Supervised):
    """A command that a sandbox's init starts. The last descriptor is the channel to that."""

    def start(self, order: dict[str, Any], descriptors: list[int]) -> int:
        self._channel = socket.socket(fileno=descriptors.pop())
        self._channel.setsockopt(socket.SOL_SOCKET, getattr(socket, "SO_PASSCRED"), 1)  # noqa: B009
        self.descriptor, self._init = self._channel.fileno(), 0
        given = order | {
            "restrictions": self._restrictions,
            "proxy_port": order["extras"]["proxy_port"],
            "extras": None,
        }
        try:
            socket.send_fds(self._channel, [b"+"], descriptors)
            self._channel.sendall(json.dumps(given).encode() + b"\n")
            verdict, notes, _, _ = self._channel.recvmsg(1, 256)
        except OSError:
            verdict = b""
        if verdict != b"+":
            if not verdict:
                spawning.could_not_start(descriptors[2], "its sandbox has ended")
            return 0
        carried = {kind: struct.unpack(f"{len(data) // 4}i", data) for _, kind, data in notes}
        process, *to_record = carried.pop(socket.SCM_RIGHTS)
        self._init = carried.popitem()[1][0]  # The kernel gives the sender's pid as it is known out here.
        if to_record:
            self._record(to_record, confined=True)
        with open(f"/proc/self/fdinfo/{process}") as about:
            pid = next(int(line.split()[1]) for line in about if line.startswith("Pid:"))
        os.close(process)
        return pid if pid > 0 else self._init  # It may have ended already.

    def news(self, *, woken: bool) -> tuple[int | None, bool]:
        if not woken:
            return None, True
        with contextlib.suppress(ConnectionError):
            if said := self._channel.recv(64):
                return int(said), True
        return None, False

    def members(self) -> list[int]:
        return self._lineage.members(self._init)

    def release(self) -> bool:
        self._channel.close()
        return bool(self._init) and self._stop_serving()


def children_for(lineage: Lineage, order: dict[str, Any]) -> reaper.Children:
    extras = order["extras"]
    return (InSandbox if extras.get("in_sandbox") else Supervised)(lineage, extras)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # A recorder makes many small objects that last, and next to no garbage.
    reaper.main(children_for)
