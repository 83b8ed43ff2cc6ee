"""An agent's log: what it said and did, a line at a time, masked and bounded."""

import time
from collections.abc import Callable
from pathlib import Path

from deskhand.base.settings import MIB
from deskhand.base.text import shorten, visible

HALF_LIMIT = MIB // 2
ENTRY_LIMIT = 2000


class Transcript:
    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, text: str, mask: Callable[[str], str]) -> None:
        # Masked before it is cut short, or half a secret would no longer be recognised.
        entry = f"{time.strftime('%H:%M:%S')} {shorten(visible(mask(text[: 2 * ENTRY_LIMIT])), ENTRY_LIMIT)}\n"
        self._path.touch(0o600)
        with self._path.open("r+b") as file:
            if file.seek(0, 2) > 2 * HALF_LIMIT:
                file.seek(-HALF_LIMIT, 2)
                kept = file.read().partition(b"\n")[2]
                file.seek(0)
                file.truncate(file.write(kept))
            file.write(entry.encode(errors="replace"))

    def tail(self, lines: int) -> str:
        try:
            return "\n".join(self._path.read_text(errors="replace").splitlines()[-lines:])
        except FileNotFoundError:
            return ""
