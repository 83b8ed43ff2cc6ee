"""Reading a document's file, which another program may be saving at that moment."""

import time

from deskhand.packs.documents.text.content import require_size
from deskhand.workspace import descriptors

# How long a file must have been left alone before it counts as saved, and how long if it is empty.
QUIET_SECONDS, EMPTY_SECONDS = 0.02, 1
LONGEST_WAIT_SECONDS = 2


def read_bytes(path: str) -> bytes | None:
    if (status := descriptors.status(path)) is None:
        return None
    require_size(status.st_size)
    with descriptors.open_file(path) as file:
        return file.read()


def read_when_saved(path: str) -> bytes | None:
    """Waits for the end of a save that is under way.

    Many editors empty a file and then write it. Merged with typing, what is there in between would scramble the text.
    """
    give_up = time.monotonic() + LONGEST_WAIT_SECONDS
    while True:
        began, data, status = time.time(), read_bytes(path), descriptors.status(path)
        is_fresh = status and began - (QUIET_SECONDS if data else EMPTY_SECONDS) < status.st_ctime <= time.time()
        if not is_fresh or time.monotonic() > give_up:
            return data
        time.sleep(QUIET_SECONDS)


def inode_of(path: str | None) -> str | None:
    status = descriptors.status(path) if path else None
    return f"{status.st_dev}:{status.st_ino}" if status else None
