"""An RRULE as EventKit's rule, and back. EventKit neither reads nor writes the text."""

from datetime import UTC, datetime
from typing import Any

import EventKit
import Foundation

FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
DAYS = ("SU", "MO", "TU", "WE", "TH", "FR", "SA")
# In the order of the initialiser's arguments.
NUMBERS = (
    ("BYMONTHDAY", "daysOfTheMonth"),
    ("BYMONTH", "monthsOfTheYear"),
    ("BYWEEKNO", "weeksOfTheYear"),
    ("BYYEARDAY", "daysOfTheYear"),
    ("BYSETPOS", "setPositions"),
)
INITIALISER = (
    "initRecurrenceWithFrequency_interval_daysOfTheWeek_daysOfTheMonth_monthsOfTheYear_weeksOfTheYear_"
    "daysOfTheYear_setPositions_end_"
)


class Unsupported(Exception):
    pass


def rule_of(text: str) -> Any:
    parts = dict(part.split("=") for part in text.split(";") if part != "WKST=MO")
    if unknown := parts.keys() - {"FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", *dict(NUMBERS)}:
        raise Unsupported(f"It cannot keep a rule with {min(unknown)}.")
    days = [
        EventKit.EKRecurrenceDayOfWeek.dayOfWeek_weekNumber_(DAYS.index(day[-2:]) + 1, int(day[:-2] or 0))
        for day in filter(None, parts.get("BYDAY", "").split(","))
    ]
    numbers = [[*map(int, parts[name].split(","))] if name in parts else None for name, _ in NUMBERS]
    end = None
    if until := parts.get("UNTIL"):
        last = datetime.fromisoformat(until if "T" in until else f"{until}T235959").timestamp()
        end = EventKit.EKRecurrenceEnd.recurrenceEndWithEndDate_(Foundation.NSDate.dateWithTimeIntervalSince1970_(last))
    elif "COUNT" in parts:
        end = EventKit.EKRecurrenceEnd.recurrenceEndWithOccurrenceCount_(int(parts["COUNT"]))
    make = getattr(EventKit.EKRecurrenceRule.alloc(), INITIALISER)
    return make(FREQUENCIES.index(parts["FREQ"]), int(parts.get("INTERVAL", 1)), days or None, *numbers, end)


def text_of(rule: Any) -> str:
    parts = {"FREQ": FREQUENCIES[rule.frequency()], "INTERVAL": rule.interval()}
    parts["BYDAY"] = ",".join(
        f"{day.weekNumber() or ''}{DAYS[day.dayOfTheWeek() - 1]}" for day in rule.daysOfTheWeek() or ()
    )
    parts |= {name: ",".join(str(int(one)) for one in getattr(rule, read)() or ()) for name, read in NUMBERS}
    if (end := rule.recurrenceEnd()) and end.endDate():
        parts["UNTIL"] = f"{datetime.fromtimestamp(end.endDate().timeIntervalSince1970(), UTC):%Y%m%dT%H%M%SZ}"
    elif end:
        parts["COUNT"] = end.occurrenceCount()
    return ";".join(f"{name}={value}" for name, value in parts.items() if value)
