"""What is unread in a Matrix room, where the main timeline and each thread are read apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from deskhand.packs.messenger.networks import matrix_events as wire
from deskhand.packs.messenger.networks.matrix_events import Json, at

MAIN, ALL = "main", ""


class Marks:
    """What the server has said about one room."""

    def __init__(self, me: str) -> None:
        self.me = me
        self.receipts: defaultdict[str, set[str]] = defaultdict(set)
        """By event, the threads that are read up to it."""
        self.notified = Counter[str]()
        """By thread. The server counts only what notifies: nothing, in a muted room."""

    def learn(self, room: Json) -> None:
        """From the room's part of a sync."""
        for receipt in at(room, list, "ephemeral", "events"):
            for event_id, kinds in at(receipt, dict, "content").items():
                for kind in ("m.read", "m.read.private"):
                    if self.me in at(kinds, dict, kind):
                        self.receipts[event_id].add(at(kinds, str, kind, self.me, "thread_id"))
        counts = at(room, dict, "unread_thread_notifications") | {MAIN: at(room, dict, "unread_notifications")}
        self.notified = Counter({thread: at(each, int, "notification_count") for thread, each in counts.items()})


class Walk:
    """Goes back through a room's events. To write in a thread is to have read it, and to join is to have read all."""

    def __init__(self, marks: Marks) -> None:
        self._marks, self._read = marks, set[str]()
        self.found = Counter[str]()

    def is_read(self, thread: str) -> bool:
        """From here back."""
        return bool(self._read & {thread, ALL})

    def is_unread(self, event: Json) -> bool:
        """Takes the next event back."""
        thread = wire.thread(event) or MAIN
        self._read |= self._marks.receipts.get(event["event_id"], set())
        if event["sender"] == self._marks.me:
            if wire.is_message(event):
                self._read.add(thread)
            elif change := wire.membership(event):
                self._read.add(ALL if change.type == "joined" else MAIN)
        unread = wire.is_message(event) and not self.is_read(thread)
        self.found[thread] += unread
        return unread

    @property
    def further_back(self) -> dict[str, int]:
        """By thread, how many more the server has counted."""
        return {thread: n for thread, n in (self._marks.notified - self.found).items() if not self.is_read(thread)}


def count(marks: Marks, recent: Iterable[Json]) -> int | None:
    """None if these events, newest first, do not tell whether there is any."""
    walk = Walk(marks)
    unread = sum(map(walk.is_unread, recent)) + sum(walk.further_back.values())
    return unread if unread or walk.is_read(MAIN) else None
