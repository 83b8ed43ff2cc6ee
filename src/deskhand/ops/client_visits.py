"""When each token was last used to connect, and what the client then called itself. That name is only its claim."""

import contextlib
import threading
import time
from typing import Any

from deskhand.base.state import State
from deskhand.base.text import shorten, visible
from deskhand.ops import notes

RECORD, KEPT, AGAIN_SECONDS = "visits", 200, 60
_writing = threading.Lock()


def last(state: State) -> dict[str, dict[str, Any]]:
    """By the token's name."""
    return {visit["client"]: visit for visit in notes.read(state, RECORD).get("visits", ())}


def note(state: State, client: str, name: str, version: str) -> bool:
    """Whether it was news. This blocks."""
    said = {"client": client, "name": shorten(visible(name), 60), "version": shorten(visible(version), 40)}
    with _writing, contextlib.suppress(OSError):  # A full disk must not keep a client out.
        earlier = (visits := last(state)).pop(client, {})
        if said.items() <= earlier.items() and abs(time.time() - earlier["at"]) < AGAIN_SECONDS:
            return False
        state.write(RECORD, {"visits": [*visits.values(), said | {"at": time.time()}][-KEPT:]})
    return True
