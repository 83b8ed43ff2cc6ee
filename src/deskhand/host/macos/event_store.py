"""Calendar and Reminders through EventKit. It is a program, so that a hang or a crash there ends only itself.

Its argument is a JSON request, with the operations and the shapes of the apps' own scripts.
"""

import json
import queue
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import AppKit
import EventKit
import Foundation

from deskhand.host.macos import recurrence

Item = dict[str, Any]
REMINDER = "x-apple-reminder://"


class Declined(Exception):
    """Nothing was changed."""


def _date(text: str) -> Any:
    return Foundation.NSDate.dateWithTimeIntervalSince1970_(datetime.fromisoformat(text).timestamp())


def _text(date: Any) -> str:
    return datetime.fromtimestamp(date.timeIntervalSince1970(), UTC).isoformat()


def _awaited(begin: Callable[[Callable[..., None]], Any]) -> Any:
    """The first argument of a completion handler, which EventKit calls on a thread of its own."""
    given = queue.SimpleQueue[Any]()
    begin(lambda first, *_: given.put(first))
    return given.get()


def _saved(outcome: tuple[bool, Any]) -> None:
    if not outcome[0]:
        raise Declined(str(outcome[1].localizedDescription()) if outcome[1] else "It was not saved.")


class Store:
    entity: int
    full_access: str

    def __init__(self) -> None:
        self._store = EventKit.EKEventStore.alloc().init()

    def access(self) -> bool:
        """Asks the person the first time. Under an app that does not declare the use, it is denied with no question."""
        status = EventKit.EKEventStore.authorizationStatusForEntityType_(self.entity)
        if status != EventKit.EKAuthorizationStatusNotDetermined:
            return bool(status == EventKit.EKAuthorizationStatusFullAccess)
        if request := getattr(self._store, self.full_access, None):  # From macOS 14, which denies the older request.
            return bool(_awaited(request))
        return bool(_awaited(lambda done: self._store.requestAccessToEntityType_completion_(self.entity, done)))

    def _calendars(self) -> list[Any]:
        return sorted(self._store.calendarsForEntityType_(self.entity), key=lambda one: one.calendarIdentifier())


class Events(Store):
    entity, full_access = EventKit.EKEntityTypeEvent, "requestFullAccessToEventsWithCompletion_"

    def calendars(self) -> list[Item]:
        return [{"name": one.title(), "writable": bool(one.allowsContentModifications())} for one in self._calendars()]

    def _places(self) -> dict[str, int]:
        return {one.calendarIdentifier(): place for place, one in enumerate(self._calendars())}

    @staticmethod
    def _times(event: Any) -> Item:
        return {"start": _text(event.startDate()), "end": _text(event.endDate()), "all_day": bool(event.isAllDay())}

    @staticmethod
    def _repeats(event: Any) -> bool:
        return bool(event.hasRecurrenceRules() and not event.isDetached())

    def _row(self, event: Any, places: dict[str, int]) -> Item:
        return self._times(event) | {
            "item_id": event.eventIdentifier(),
            "title": event.title(),
            "location": event.location(),
            "notes": event.notes(),
            "recurrence": recurrence.text_of(event.recurrenceRules()[0]) if self._repeats(event) else None,
            "excluded": None,
            "place": places.get(event.calendar().calendarIdentifier()),
        }

    def between(self, places: list[int], start: str, end: str) -> list[Item]:
        """Each occurrence, with the times of its series' first and its own."""
        if not places:  # No calendars would mean all of them.
            return []
        calendars, known, rows, first = self._calendars(), self._places(), [], dict[str, Item]()
        chosen = [calendars[place] for place in places]
        wanted = self._store.predicateForEventsWithStartDate_endDate_calendars_(_date(start), _date(end), chosen)
        for event in self._store.eventsMatchingPredicate_(wanted) or ():
            row: Item = self._row(event, known) | {"occurrence": self._times(event)}
            if self._repeats(event) and row["item_id"] not in first:
                first[row["item_id"]] = self._times(self._store.eventWithIdentifier_(row["item_id"]) or event)
            rows.append(row | first[row["item_id"]] if self._repeats(event) else row)
        return rows

    def get(self, places: list[int], id: str) -> list[Item]:
        event = self._store.eventWithIdentifier_(id)
        return [row] if event and (row := self._row(event, self._places()))["place"] in places else []

    def create(self, place: int, fields: Item) -> str:
        event = EventKit.EKEvent.eventWithEventStore_(self._store)
        event.setCalendar_(self._calendars()[place])
        self._save(event, fields)
        return str(event.eventIdentifier())

    def update(self, place: int, id: str, fields: Item) -> None:
        if not (event := self._store.eventWithIdentifier_(id)):
            raise LookupError(id)
        self._save(event, fields)

    def _save(self, event: Any, fields: Item) -> None:
        whole = self._repeats(event) or "recurrence" in fields
        setters: dict[str, Callable[[Any], None]] = {
            "title": event.setTitle_,
            "location": event.setLocation_,
            "notes": event.setNotes_,
            "all_day": event.setAllDay_,
            "start": lambda text: event.setStartDate_(_date(text)),
            "end": lambda text: event.setEndDate_(_date(text)),
            "recurrence": lambda text: event.setRecurrenceRules_([recurrence.rule_of(text)] if text else None),
        }
        for name, value in fields.items():
            setters[name](value)
        span = EventKit.EKSpanFutureEvents if whole else EventKit.EKSpanThisEvent
        _saved(self._store.saveEvent_span_commit_error_(event, span, True, None))

    def open(self, place: int, id: str) -> None:
        address = f"ical://ekevent/{quote(id, safe='')}?method=show&options=more"
        if not AppKit.NSWorkspace.sharedWorkspace().openURL_(Foundation.NSURL.URLWithString_(address)):
            raise Declined("It did not open.")


class Reminders(Store):
    entity, full_access = EventKit.EKEntityTypeReminder, "requestFullAccessToRemindersWithCompletion_"

    def lists(self) -> Item:
        usual = self._store.defaultCalendarForNewReminders()
        found = [{"id": one.calendarIdentifier(), "name": one.title()} for one in self._calendars()]
        return {"all": found, "usual": usual.calendarIdentifier() if usual else ""}

    def _list(self, id: str) -> Any:
        if not (found := self._store.calendarWithIdentifier_(id)):
            raise LookupError(id)
        return found

    def _reminder(self, id: str) -> Any:
        found = self._store.calendarItemWithIdentifier_(id.removeprefix(REMINDER))
        if not isinstance(found, EventKit.EKReminder):
            raise LookupError(id)
        return found

    @staticmethod
    def _row(reminder: Any) -> Item:
        gregorian = Foundation.NSCalendar.calendarWithIdentifier_(Foundation.NSCalendarIdentifierGregorian)
        due = (parts := reminder.dueDateComponents()) and gregorian.dateFromComponents_(parts)
        return {
            "item_id": REMINDER + reminder.calendarItemIdentifier(),
            "title": reminder.title(),
            "notes": reminder.notes(),
            "due": _text(due) if due else None,
            "completed": bool(reminder.isCompleted()),
        }

    def get(self, id: str) -> Item:
        return self._row(self._reminder(id))

    def create(self, list: str, title: str, notes: str, due: str | None, all_day: bool) -> str:
        reminder = EventKit.EKReminder.reminderWithEventStore_(self._store)
        reminder.setCalendar_(self._list(list))
        reminder.setTitle_(title)
        reminder.setNotes_(notes or None)
        if due:
            local, parts = datetime.fromisoformat(due).astimezone(), Foundation.NSDateComponents.alloc().init()
            for name in ("year", "month", "day", *(() if all_day else ("hour", "minute", "second"))):
                getattr(parts, f"set{name.title()}_")(getattr(local, name))
            reminder.setDueDateComponents_(parts)
            if not all_day:  # As the app does for one with a time.
                reminder.addAlarm_(EventKit.EKAlarm.alarmWithAbsoluteDate_(_date(due)))
        _saved(self._store.saveReminder_commit_error_(reminder, True, None))
        return REMINDER + str(reminder.calendarItemIdentifier())

    def complete(self, id: str) -> None:
        (reminder := self._reminder(id)).setCompleted_(True)
        _saved(self._store.saveReminder_commit_error_(reminder, True, None))

    def list(self, list: str, completed: bool) -> Any:
        within = [self._list(list)]
        if completed:
            wanted = self._store.predicateForRemindersInCalendars_(within)
        else:
            wanted = self._store.predicateForIncompleteRemindersWithDueDateStarting_ending_calendars_(
                None, None, within
            )
        found = _awaited(lambda done: self._store.fetchRemindersMatchingPredicate_completion_(wanted, done))
        return [self._row(one) for one in found or ()]


def main(request: Item) -> Item:
    store = {"calendar": Events, "reminders": Reminders}[request.pop("store")]()
    try:
        return {"result": getattr(store, request.pop("operation"))(**request)}
    except (Declined, recurrence.Unsupported) as error:
        return {"declined": str(error)}
    except LookupError:
        return {"missing": True}


if __name__ == "__main__":
    json.dump(main(json.loads(sys.argv[1])), sys.stdout)
