"""One stream of a command's output: whole up to a limit, and past it the start and the end."""

import os
import threading
from pathlib import Path

IN_MEMORY = 64 * 1024
HEADER = 8


class Output:
    """A short stream stays in memory. The file is a count of all bytes ever written, the first half of the limit, and
    then a ring that holds the latest half. Offsets count all bytes ever written, so they stay valid as the ring turns.
    """

    def __init__(self, path: Path, limit: int) -> None:
        self._path, self._half = path, limit // 2
        self._lock = threading.Lock()
        self._memory: bytearray | None = bytearray()
        self._file: int | None = None
        self.total = 0

    @classmethod
    def kept(cls, path: Path, limit: int) -> "Output":
        """`limit` is the one that it was written with."""
        output = cls(path, limit)
        if path.exists():
            with path.open("rb") as file:
                output._memory, output.total = None, int.from_bytes(file.read(HEADER))
        return output

    @property
    def size(self) -> int:
        return min(self.total, 2 * self._half)

    @property
    def gap(self) -> range:
        """The offsets that were dropped."""
        return range(self._half, self.total - self._half)

    def _place(self, offset: int) -> tuple[int, int]:
        """Where an offset is in the file, and how many bytes follow it there unbroken."""
        if offset < self._half:
            return HEADER + offset, self._half - offset
        turned = (offset - self._half) % self._half
        return HEADER + self._half + turned, self._half - turned

    def write(self, data: bytes) -> None:
        if self._memory is not None and self.total + len(data) > min(IN_MEMORY, self._half):
            self.spill()
        with self._lock:
            if self._memory is not None:
                self._memory += data
                self.total += len(data)
                return
            if self._file is None:
                self._file = os.open(self._path, os.O_WRONLY)
            rest = memoryview(data)
            while rest:
                position, max_bytes = self._place(self.total)
                self.total += (written := os.pwrite(self._file, rest[:max_bytes], position))
                rest = rest[written:]
            os.pwrite(self._file, self.total.to_bytes(HEADER), 0)

    def spill(self) -> None:
        """From now on, keep the stream on disk."""
        with self._lock:
            if self._memory is not None:
                with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                    file.write(self.total.to_bytes(HEADER) + self._memory)
                self._memory = None

    def read(self, offset: int, length: int) -> tuple[int, bytes]:
        """Unbroken bytes from `offset`, or from the end of the gap if it lies in the gap, and where they start."""
        with self._lock:
            if self._memory is not None:
                return min(offset, self.total), bytes(self._memory[offset : offset + length])
            start = self.gap.stop if offset in self.gap else min(offset, self.total)
            end = min(start + length, self.gap.start if self.gap and start < self.gap.start else self.total)
            data = b""
            with self._path.open("rb", buffering=0) as file:
                while start + len(data) < end:
                    position, max_bytes = self._place(start + len(data))
                    if not (part := os.pread(file.fileno(), min(max_bytes, end - start - len(data)), position)):
                        break
                    data += part
            return start, data

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                os.close(self._file)
                self._file = None

    def discard(self) -> None:
        self.close()
        if self._memory is None:
            self._path.unlink(missing_ok=True)
