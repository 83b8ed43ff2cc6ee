"""The supervisor's end of a seccomp filter: receiving stopped calls, and answering them."""

import contextlib
import fcntl
import os
import struct
from dataclasses import dataclass

RECEIVE, SEND, IS_VALID, ADD_DESCRIPTOR, SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103, 0x40082104
CONTINUE = SYNC_WAKE_UP = 1
_NOTIFICATION, _RESPONSE, _ADDITION = struct.Struct("QI4x8s8x48s"), struct.Struct("QqiI"), struct.Struct("QIIII")


@dataclass(slots=True)
class StoppedCall:
    id: int
    thread: int
    kind: bytes
    """The call's number and its ABI."""
    arguments: bytes


class Listener:
    """A call whose process is killed is withdrawn. Answering it then does nothing."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        with contextlib.suppress(OSError):  # From Linux 6.6, each side hands its processor straight to the other.
            fcntl.ioctl(descriptor, SET_FLAGS, SYNC_WAKE_UP)

    def receive(self) -> StoppedCall | None:
        try:
            fcntl.ioctl(self.descriptor, RECEIVE, buffer := bytearray(_NOTIFICATION.size))
        except (FileNotFoundError, InterruptedError):
            return None
        return StoppedCall(*_NOTIFICATION.unpack(buffer))

    def is_waiting(self, call: StoppedCall) -> bool:
        """If so, what was read under its thread's id was read from that thread."""
        try:
            fcntl.ioctl(self.descriptor, IS_VALID, call.id.to_bytes(8, "little"))
        except FileNotFoundError:
            return False
        return True

    def answer(self, call: StoppedCall, value: int = 0, error: int = 0, flags: int = 0) -> None:
        while True:
            try:
                fcntl.ioctl(self.descriptor, SEND, _RESPONSE.pack(call.id, value, -error, flags))
            except InterruptedError:
                continue
            except FileNotFoundError:
                pass
            return

    def let_through(self, call: StoppedCall) -> None:
        self.answer(call, flags=CONTINUE)

    def hand_over(self, call: StoppedCall, descriptor: int, flags: int) -> None:
        """Answer with a descriptor, which is closed here first: a copy would keep a lock held or a new program busy."""
        request, number, error = _ADDITION.pack(call.id, 0, descriptor, 0, flags & os.O_CLOEXEC), -1, 0
        while number < 0 and not error:
            try:
                number = fcntl.ioctl(self.descriptor, ADD_DESCRIPTOR, bytearray(request))
            except InterruptedError:
                continue
            except OSError as failure:
                error = failure.errno or 0
        os.close(descriptor)
        self.answer(call, max(number, 0), error)
