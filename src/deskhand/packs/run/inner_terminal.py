"""A terminal for a sandboxed program, joined to the person's. With theirs, it could type into their shell."""

import contextlib
import fcntl
import os
import select
import termios
import threading
import tty
from collections.abc import Iterator

CHUNK, LOOK_SECONDS = 1 << 16, 0.05


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


class InnerTerminal:
    def __init__(self) -> None:
        self._outer = [number for number in (0, 1, 2) if os.isatty(number)]
        self._ended = threading.Event()
        if self._outer:
            self._near, self._far = os.openpty()
            self._modes = termios.tcgetattr(self._outer[0])
            termios.tcsetattr(self._far, termios.TCSANOW, self._modes)
            self.resize()

    def streams(self) -> list[int]:
        """The program's 0, 1 and 2, for the process that starts it. That has no use for the near end."""
        if self._outer:
            os.close(self._near)
        return [self._far if number in self._outer else number for number in (0, 1, 2)]

    def resize(self) -> bool:
        if self._outer:
            fcntl.ioctl(self._near, termios.TIOCSWINSZ, fcntl.ioctl(self._outer[0], termios.TIOCGWINSZ, bytes(8)))
        return 0 in self._outer

    @contextlib.contextmanager
    def joined(self) -> Iterator[None]:
        if not self._outer:
            yield
            return
        os.close(self._far)
        self._take()
        (showing := threading.Thread(target=self._show, daemon=True)).start()
        if 0 in self._outer:
            threading.Thread(target=self._type, daemon=True).start()
        try:
            yield
        finally:
            self._ended.set()
            showing.join()
            self._give_back()

    @contextlib.contextmanager
    def given_back(self) -> Iterator[None]:
        self._give_back()
        yield
        self._take()
        self.resize()

    def _take(self) -> None:
        if 0 in self._outer:
            tty.setraw(0, termios.TCSADRAIN)

    def _give_back(self) -> None:
        if 0 in self._outer:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, self._modes)

    def _show(self) -> None:
        with contextlib.suppress(OSError):  # On Linux, that is how a terminal ends.
            while (ready := select.select([self._near], [], [], LOOK_SECONDS)[0]) or not self._ended.is_set():
                if ready:
                    if not (data := os.read(self._near, CHUNK)):
                        return
                    _write(self._outer[-1], data)

    def _type(self) -> None:
        with contextlib.suppress(OSError):
            while select.select([0], [], [])[0] and not self._ended.is_set() and (data := os.read(0, CHUNK)):
                _write(self._near, data)
