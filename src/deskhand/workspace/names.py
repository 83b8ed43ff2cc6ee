"""File names that look alike: the same letters in another case or Unicode form, odd spaces, curly quotes."""

import difflib
import os
import re
import unicodedata
from collections.abc import Container

from deskhand.base.text import printable
from deskhand.workspace.protected import folded

_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "\u200b\u200e\u200f\u2060\ufeff")


def as_seen(name: str) -> str:
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", printable(name)).translate(_PLAIN))


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def as_spelled_on_disk(path: str) -> str:
    """The path with each part that does not exist replaced by the one name there that looks the same, if there
    is one.
    """
    missing = []
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path, name = os.path.split(path)
        missing.append(name)
    for name in reversed(missing):
        wanted, others = as_seen(name), [] if os.path.lexists(os.path.join(path, name)) else _listing(path)
        alike = [other for other in others if (other if other.isascii() else as_seen(other)) == wanted]
        path = os.path.join(path, alike[0] if len(alike) == 1 else name)
    return path


def as_listed(path: str, spelled_right: Container[str] = ()) -> str:
    """A resolved path with the names that its folders list, below any of `spelled_right`.

    A Mac's disk, and most removable ones, also find a name in another case or Unicode form. Writing through such a
    spelling would rename the file, and two spellings would pass for two files.
    """
    below = []
    while path != "/" and path not in spelled_right:
        folder, name = os.path.split(path)
        others = {name.swapcase(), unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
        others = (others | {os.fsdecode(os.fsencode(name).swapcase())}) - {name}  # Disks differ on the case of ß.
        loose = any(os.path.lexists(os.path.join(folder, other)) for other in others)
        if others and os.path.lexists(path):
            if not loose:
                break
            if name not in (listed := _listing(folder)):
                name = next((other for other in listed if folded(other) == folded(name)), name)
        path = folder
        below.append(name)
    return os.path.join(path, *reversed(below))


def nearest(path: str) -> list[str]:
    """Existing paths that a missing one may have meant."""
    folder, name = os.path.split(path)
    while not os.path.lexists(folder):
        folder, name = os.path.split(folder)
    seen: dict[str, list[str]] = {}
    for other in _listing(folder)[:20_000]:
        seen.setdefault(as_seen(other).casefold(), []).append(other)
    close = difflib.get_close_matches(as_seen(name).casefold(), seen, 3, 0.75)
    return [os.path.join(folder, other) for key in close for other in seen[key]]
