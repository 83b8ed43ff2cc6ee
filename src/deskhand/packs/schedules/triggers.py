"""What starts runs: when each calendar is next due, and which files have arrived. Most of it blocks."""

import time
from collections.abc import Container, Iterable
from datetime import datetime, tzinfo

from deskhand.gate.services import Services
from deskhand.packs.schedules import cron, own_writes
from deskhand.packs.schedules.arrivals import Arrivals, Watch
from deskhand.packs.schedules.records import Definition, Schedule, Stamp, Store, Version

# All schedules wait while one sorts its own writes from arrivals, so it goes on with that at the next look.
SORTING_SECONDS = 1


class Triggers:
    def __init__(self, services: Services, store: Store) -> None:
        self._services, self._store = services, store
        self.due: dict[str, float] = {}
        """When each active calendar is next."""
        self.first_due = 0.0
        """No later than the first of those."""
        self.watches: dict[str, Watch] = {}
        self.arriving: list[str] = []
        """The schedules at which something is arriving, or has left."""
        self._arrivals, self._watches_changed = Arrivals(services), False
        self._zone: tzinfo = cron.local_zone()

    def plan(self, schedule: Schedule) -> None:
        """Work out when it is next due, or begin to watch its folder."""
        name, definition = schedule.name, schedule.definition if schedule.state == "active" else None
        if definition and definition.cron:
            zone = cron.named_zone(definition.timezone) if definition.timezone else self._zone
            self.due[name] = cron.next_time(definition.cron, zone, schedule.covered_until) or float("inf")
            self.first_due = min(self.first_due, self.due[name])
        else:
            self.due.pop(name, None)
        if not (definition and definition.on_file):
            self.unwatch(name)
        elif name not in self.watches:
            self.watches[name] = Watch(definition.folder or "", definition.on_file, self._store.seen(name))
            self._watches_changed = True

    def unwatch(self, name: str) -> None:
        self._watches_changed |= self.watches.pop(name, None) is not None

    def follow_the_zone(self, schedules: Iterable[Schedule], now: float) -> bool:
        """Whether the computer's has changed."""
        moment, self._zone = datetime.fromtimestamp(now, before := self._zone), cron.local_zone()
        if (str(self._zone), moment.astimezone(self._zone).utcoffset()) == (str(before), moment.utcoffset()):
            return False
        for schedule in schedules:
            self.plan(schedule)
        return True

    def present(self, definition: Definition) -> dict[str, Version]:
        return own_writes.versions(self._arrivals.present(definition))

    @property
    def has_folders(self) -> bool:
        return bool(self.watches) or self._watches_changed

    def look_for_files(self, running: Container[str]) -> None:
        if has_changed := self._watches_changed:
            self._watches_changed = False
            self._arrivals.follow(list(self.watches.values()))
        if not (self._arrivals.look() or has_changed or self.arriving):
            return
        for name, watch in self.watches.items():
            if watch.missing and name not in running:
                self._store.forget(name, watch.drop_missing())
        self.arriving = [name for name, watch in self.watches.items() if watch.arriving or watch.missing]

    def next_file(self, schedule: Schedule) -> tuple[str, Stamp] | None:
        """The first that has arrived from outside."""
        assert schedule.definition
        name, found, own = schedule.name, None, {}
        watch, runs, ends_at = self.watches[name], None, time.monotonic() + SORTING_SECONDS
        path_policy = self._services.path_policy()
        for path, stamp in watch.whole():
            if runs is None:
                runs = self._store.runs(name)
                self._services.journal.recordings.catch_up()
            before = self._store.version(name, path)
            if path_policy.conceals(path):
                own[path] = Version(*stamp, None)
            elif own_writes.is_own(self._services, schedule.definition, runs, path, stamp, before):
                own |= own_writes.versions({path: stamp})
            else:
                found = path, stamp
                break
            if time.monotonic() > ends_at:
                break
        if own:
            self._store.save(schedule, seen=own)
        for path, version in own.items():
            watch.take(path, (version.size, version.mtime_ns))
        return found
