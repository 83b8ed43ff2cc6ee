"""Runs the EventKit program against the stand-in's apps: `event_kit.py WORLD REQUEST`.

It stands for EventKit, Foundation and AppKit, after Apple's headers: a property is a method, an error is a second
result, a completion handler comes from another thread, a predicate finds each occurrence, and an id finds the first.
"""

import json
import runpy
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace as Namespace
from urllib.parse import unquote, urlsplit

FILE = Path(sys.argv.pop(1))
world = json.loads(FILE.read_text())
calendars, lists = world["apps"]["com.apple.iCal"]["calendars"], world["apps"]["com.apple.reminders"]["lists"]
BY = ("daysOfTheMonth", "monthsOfTheYear", "weeksOfTheYear", "daysOfTheYear", "setPositions")


class Object:
    """Only the properties that it was made with can be read or set."""

    def __init__(self, **held):
        self.held = held

    def __getattr__(self, name):
        key = name[2].lower() + name[3:] if name.startswith("is") else name
        if name.startswith("set") and (key := name[3].lower() + name[4:-1]) in self.held:
            return lambda value: self.held.update({key: value})
        key = name if name in self.held else key
        if key not in self.held:
            raise AttributeError(name)
        return lambda: self.held[key]


class Reminder(Object):
    def addAlarm_(self, alarm):
        pass


def date(moment):
    seconds = (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).timestamp()
    return Object(timeIntervalSince1970=seconds)


def stamp(held):
    return f"{datetime.fromtimestamp(held.timeIntervalSince1970(), UTC):%Y-%m-%dT%H:%M:%S}.000Z"


def wall_clock(text):
    return datetime.fromisoformat(text).astimezone().replace(tzinfo=None)


def calendar(one):
    return Object(title=one["name"], calendarIdentifier=one["name"], allowsContentModifications=one.get("writable"))


def rule(frequency, interval, days, *rest):
    *numbers, end = rest
    named = dict(zip(BY, numbers, strict=True))
    return Object(frequency=frequency, interval=interval, daysOfTheWeek=days, recurrenceEnd=end, **named)


def kept(held):
    days = [[day.dayOfTheWeek(), day.weekNumber()] for day in held.daysOfTheWeek() or ()]
    end = (end := held.recurrenceEnd()) and [end.endDate() and stamp(end.endDate()), end.occurrenceCount()]
    return [held.frequency(), held.interval(), days, *(held.held[name] for name in BY), end]


def event(holder, one, start=None):
    rules, first = None, wall_clock(one["startDate"])
    if one.get("rule"):
        frequency, interval, days, *numbers, end = one["rule"]
        end = end and Object(endDate=end[0] and date(end[0]), occurrenceCount=end[1])
        rules = [
            rule(frequency, interval, [Object(dayOfTheWeek=d, weekNumber=n) for d, n in days] or None, *numbers, end)
        ]
    return Object(
        eventIdentifier=one["uid"],
        title=one["summary"],
        location=one["location"],
        notes=one["description"],
        allDay=one["alldayEvent"],
        calendar=holder and calendar(holder),
        startDate=date(start or first),
        endDate=date((start or first) + (wall_clock(one["endDate"]) - first)),
        recurrenceRules=rules,
        hasRecurrenceRules=bool(rules),
        detached=False,
    )


def starts(one, before):
    if not one.get("rule"):
        return [wall_clock(one["startDate"])]
    from dateutil import rrule

    frequency, interval, days, *numbers, end = one["rule"]
    found = rrule.rrule(
        (rrule.DAILY, rrule.WEEKLY, rrule.MONTHLY, rrule.YEARLY)[frequency],
        wall_clock(one["startDate"]),
        interval,
        byweekday=[rrule.weekday((day - 2) % 7, number or None) for day, number in days] or None,
        **dict(zip(("bymonthday", "bymonth", "byweekno", "byyearday", "bysetpos"), numbers, strict=True)),
        **({} if not end else {"until": wall_clock(end[0])} if end[0] else {"count": end[1]}),
    )
    excluded = {*map(wall_clock, one.get("excludedDates", ()))}
    return [start for start in found.between(datetime.min, wall_clock(stamp(before))) if start not in excluded]


def components():
    return Object(**dict.fromkeys(("year", "month", "day", "hour", "minute", "second"), 0))


def reminder(holder, one):
    due = one["due"] and Object(**one["due"])
    held = {"title": one["name"], "notes": one["body"], "completed": one["completed"], "dueDateComponents": due}
    return Reminder(calendarItemIdentifier=one["id"], calendar=holder and calendar(holder), **held)


def later(handler, *given):
    threading.Timer(0.001, handler, given).start()


def put(holders, item, kind, key, identifier, fields):
    if not item.held[identifier]:
        world["count"] += 1
        item.held[identifier] = f"ID:{world['count']}"
    items = next(one for one in holders if one["name"] == item.calendar().title())[kind]
    if not (found := next((one for one in items if one[key] == item.held[identifier]), None)):
        items.append(found := {key: item.held[identifier]})
    found |= fields
    FILE.write_text(json.dumps(world))
    assert world.get("fault") != "late"
    return True, None


class Store:
    def requestFullAccessToEventsWithCompletion_(self, done):
        later(done, world.get("grants", True), None)

    requestFullAccessToRemindersWithCompletion_ = requestFullAccessToEventsWithCompletion_

    def calendarsForEntityType_(self, entity):
        return [*map(calendar, lists if entity else calendars)]

    def predicateForEventsWithStartDate_endDate_calendars_(self, start, end, chosen):
        return start, end, [one.title() for one in chosen] or [one["name"] for one in calendars]

    def eventsMatchingPredicate_(self, predicate):
        start, end, names = predicate
        held = [(holder, one) for holder in calendars if holder["name"] in names for one in holder["events"]]
        found = [event(holder, one, at) for holder, one in held for at in starts(one, end)]
        return [one for one in found if stamp(one.startDate()) <= stamp(end) and stamp(one.endDate()) >= stamp(start)]

    def eventWithIdentifier_(self, wanted):
        return next(
            (event(holder, one) for holder in calendars for one in holder["events"] if one["uid"] == wanted), None
        )

    def saveEvent_span_commit_error_(self, item, span, commit, _):
        if stamp(item.startDate()) > stamp(item.endDate()):
            return False, Object(localizedDescription="The start date must be before the end date.")
        assert commit and (span or not item.hasRecurrenceRules())
        fields = {"summary": "" if world.get("fault") == "forgetful" else item.title(), "location": item.location()}
        fields |= {"description": item.notes(), "alldayEvent": item.isAllDay()}
        fields |= {"startDate": stamp(item.startDate()), "endDate": stamp(item.endDate())}
        fields["rule"] = (rules := item.recurrenceRules()) and kept(rules[0])
        return put(calendars, item, "events", "uid", "eventIdentifier", fields)

    def defaultCalendarForNewReminders(self):
        return calendar(lists[0])

    def calendarWithIdentifier_(self, wanted):
        return next((calendar(one) for one in lists if one["name"] == wanted), None)

    def calendarItemWithIdentifier_(self, wanted):
        return next(
            (reminder(holder, one) for holder in lists for one in holder["reminders"] if one["id"] == wanted), None
        )

    def predicateForRemindersInCalendars_(self, chosen):
        return [one.title() for one in chosen], (False, True)

    def predicateForIncompleteRemindersWithDueDateStarting_ending_calendars_(self, start, end, chosen):
        return [one.title() for one in chosen], (False,)

    def fetchRemindersMatchingPredicate_completion_(self, predicate, done):
        held = [(holder, one) for holder in lists if holder["name"] in predicate[0] for one in holder["reminders"]]
        later(done, [reminder(holder, one) for holder, one in held if one["completed"] in predicate[1]])

    def saveReminder_commit_error_(self, item, commit, _):
        due = (due := item.dueDateComponents()) and due.held
        fields = {"name": item.title(), "body": item.notes(), "completed": item.isCompleted(), "due": due}
        return put(lists, item, "reminders", "id", "calendarItemIdentifier", fields)


def show(address):
    world["shown"].append(unquote(urlsplit(address).path[1:]))
    return FILE.write_text(json.dumps(world))


def allocated(**initialisers):
    return lambda: Namespace(**initialisers)


BLANK = dict.fromkeys(("uid", "summary", "location", "description", "id", "name", "body", "due"))
BLANK |= {"alldayEvent": False, "completed": False} | dict.fromkeys(("startDate", "endDate"), "2001-01-01T00:00Z")
INITIALISER = f"initRecurrenceWithFrequency_interval_daysOfTheWeek_{'_'.join(BY)}_end_"
Reminder.reminderWithEventStore_ = lambda store: reminder(None, BLANK)
sys.modules["EventKit"] = Namespace(
    EKEntityTypeEvent=0,
    EKEntityTypeReminder=1,
    EKSpanThisEvent=0,
    EKSpanFutureEvents=1,
    EKAuthorizationStatusNotDetermined=0,
    EKAuthorizationStatusFullAccess=3,
    EKEventStore=Namespace(alloc=allocated(init=Store), authorizationStatusForEntityType_=lambda _: world["status"]),
    EKEvent=Namespace(eventWithEventStore_=lambda store: event(None, BLANK)),
    EKReminder=Reminder,
    EKAlarm=Namespace(alarmWithAbsoluteDate_=stamp),
    EKRecurrenceRule=Namespace(alloc=allocated(**{INITIALISER: rule})),
    EKRecurrenceDayOfWeek=Namespace(
        dayOfWeek_weekNumber_=lambda day, number: Object(dayOfTheWeek=day, weekNumber=number)
    ),
    EKRecurrenceEnd=Namespace(
        recurrenceEndWithEndDate_=lambda last: Object(endDate=last, occurrenceCount=0),
        recurrenceEndWithOccurrenceCount_=lambda count: Object(endDate=None, occurrenceCount=count),
    ),
)
sys.modules["Foundation"] = Namespace(
    NSDate=Namespace(dateWithTimeIntervalSince1970_=lambda seconds: Object(timeIntervalSince1970=seconds)),
    NSDateComponents=Namespace(alloc=allocated(init=components)),
    NSCalendarIdentifierGregorian="gregorian",
    NSCalendar=Namespace(
        calendarWithIdentifier_=lambda _: Namespace(dateFromComponents_=lambda parts: date(datetime(**parts.held)))
    ),
    NSURL=Namespace(URLWithString_=str),
)
sys.modules["AppKit"] = Namespace(NSWorkspace=Namespace(sharedWorkspace=allocated(openURL_=show)))
runpy.run_module("deskhand.host.macos.event_store", run_name="__main__")
