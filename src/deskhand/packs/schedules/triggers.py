"""What starts runs: when each calendar is next due, and which files have arrived. Most of it blocks."""

from collections.abc import Iterable
from datetime import datetime, tzinfo

from deskhand.gate.services import Services
from deskhand.packs.schedules import arrivals, cron
from deskhand.packs.schedules.arrivals import Arrivals, Watch
from deskhand.packs.schedules.records import Definition, Schedule, Stamp, Store


class Triggers:
    def __init__(self, services: Services, store: Store) -> None:
        self._services, self._store = services, store
        self.due: dict[str, float] = {}
        """When each active calendar is next."""
        self.first_due = 0.0
        """No later than the first of those."""
        self.watches: dict[str, Watch] = {}
        self.arriving: list[str] = []
        """The schedules at which something is arriving."""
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

    def present(self, definition: Definition) -> dict[str, Stamp]:
        return self._arrivals.present(definition)

    @property
    def has_folders(self) -> bool:
        return bool(self.watches) or self._watches_changed

    def look_for_files(self) -> None:
        if has_changed := self._watches_changed:
            self._watches_changed = False
            self._arrivals.follow(list(self.watches.values()))
        if not (self._arrivals.look() or has_changed or self.arriving):
            return
        for name, watch in self.watches.items():
            if watch.gone:
                self._store.forget(name, watch.gone)
                watch.gone = []
        self.arriving = [name for name, watch in self.watches.items() if watch.arriving]

    def next_file(self, schedule: Schedule) -> tuple[str, Stamp] | None:
        """The first that has arrived from outside."""
        assert schedule.definition
        watch, runs, own = self.watches[schedule.name], None, {}
        while found := watch.next_whole():
            runs = self._store.runs(schedule.name) if runs is None else runs
            is_hidden = self._services.path_policy().conceals(found[0])
            if not (is_hidden or arrivals.is_own_write(self._services, schedule.definition, runs, *found)):
                break
            own[found[0]] = found[1]
            watch.take(*found)
        if own:
            self._store.save(schedule, seen=own)
        return found
