"""Checking that the store holds what the history says it does."""

import os
import time
from dataclasses import dataclass, field

from deskhand.journal.journal import Journal
from deskhand.journal.retention import FOUND

WANTED = """
    SELECT json_extract(before, '$[4]') AS digest, json_extract(before, '$[2]'), path FROM steps
    WHERE digest IS NOT NULL AND NOT undone GROUP BY digest ORDER BY max(position) DESC
"""


@dataclass
class Integrity:
    count: int = 0
    read: int = 0
    damaged: list[str] = field(default_factory=list)
    unclaimed: int = 0


def check(journal: Journal, seconds: float) -> Integrity:
    """Each one's size is checked, and as many as there is time for are read through, newest first."""
    found, deadline, database = Integrity(), time.monotonic() + seconds, journal.records.database
    for digest, size, path in database.rows(WANTED):
        reads = time.monotonic() < deadline
        found.count, found.read = found.count + 1, found.read + reads
        if journal.store.size(digest) != size or (reads and not journal.store.is_intact(digest)):
            found.damaged.append(os.fsdecode(path))
    found.unclaimed = database.rows("SELECT count(*) FROM pins WHERE holder LIKE ?", FOUND + "%")[0][0]
    return found
