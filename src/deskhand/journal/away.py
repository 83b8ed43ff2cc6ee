"""Where a recorder that outlives the daemon logs while there is none.

Each such log has a note beside it that says whose it is. The recorder holds the note's lock until the log is whole.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import astuple

from deskhand import daemon_connect
from deskhand.base.state import new_id
from deskhand.journal.records import Author

FOLDER = "away"


def begin(recordings: str, author: Author, roots: Sequence[str]) -> tuple[str, int]:
    """The folder to log in, and a descriptor to close when the log is whole."""
    note = daemon_connect.open_private(folder := f"{recordings}/{FOLDER}", f"{(name := new_id(author.session))}.json")
    fcntl.flock(note, fcntl.LOCK_EX)
    os.write(note, json.dumps([astuple(author), roots]).encode())
    return f"{folder}/{name}", note


def finished(recordings: str, session: str = "") -> Iterator[tuple[str, Author, list[str]]]:
    """Each whole log, with its author and its roots. The caller moves it away before it takes the next."""
    folder = f"{recordings}/{FOLDER}"
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if name.startswith(session) and name.endswith(".json") and not daemon_connect.is_held(folder, name):
            if os.path.isdir(log := f"{folder}/{name.removesuffix('.json')}"):
                with contextlib.suppress(ValueError), open(f"{folder}/{name}", "rb") as note:
                    author, roots = json.load(note)
                    yield log, Author(*author), roots
            os.unlink(f"{folder}/{name}")
