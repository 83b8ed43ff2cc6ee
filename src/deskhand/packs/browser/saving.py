"""Saving a file that comes out of the browser, as a change that can be undone. These block."""

import itertools
import os
import re
from typing import Any

from deskhand.gate.call import Call
from deskhand.workspace import descriptors

FOLDER = "downloads"


def save(call: Call, given: str, data: bytes) -> dict[str, Any]:
    path = call.path_policy.writable(given)
    with call.transaction([path]) as change:
        change.plan.write(path, data)
    saved = {"path": call.path_policy.shown(path), "bytes": len(data)}
    if transaction := change.transaction:
        saved |= {"transaction_id": transaction.id, "undoable": not transaction.irreversible}
    return saved


def free_name(call: Call, name: str) -> str:
    """The site chose the name, so it is only ever a plain file's in the downloads folder."""
    stem, suffix = os.path.splitext(re.sub(r"[/\\\0-\x1f]", "_", name).lstrip(". ") or "download")
    stem = stem[:120].encode(errors="replace")[:160].decode(errors="ignore")  # A name's limit is 255 bytes.
    for number in itertools.count(1):
        path = call.path_policy.writable(f"{FOLDER}/{stem}{f' ({number})' if number > 1 else ''}{suffix[:20]}")
        if descriptors.status(path) is None:
            return path
    raise AssertionError("The numbers do not run out")
