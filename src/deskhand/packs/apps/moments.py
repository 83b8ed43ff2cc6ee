"""Times for calendars: zones, whole days, and the dates of an event that repeats."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from deskhand.base.errors import Invalid

SECOND, DAY = timedelta(seconds=1), timedelta(days=1)
OCCURRENCES_TRIED = 100_000


def local() -> tzinfo:
    from dateutil import tz

    return tz.tzlocal()


def zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else local()
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid("invalid_time", f"{name!r} is not a time zone. Write one such as Europe/Madrid.") from None


def read(text: str, zone_name: str | None = None) -> datetime | date:
    from dateutil import tz

    try:
        moment = datetime.fromisoformat(text := text.strip())
        if not 1900 < moment.year < 3000:
            raise ValueError
    except ValueError:
        raise Invalid("invalid_time", f"{text!r} is not a time. Write 2026-03-01T14:00, or 2026-03-01.") from None
    if len(text) <= len("2026-03-01"):
        return moment.date()
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone(zone_name))
        if not tz.datetime_exists(moment) or tz.datetime_ambiguous(moment):
            how = "comes twice" if tz.datetime_exists(moment) else "is skipped"
            raise Invalid("invalid_time", f"{text} {how} as the clocks change. Give it with its offset.")
    return moment.astimezone(UTC)


def beginning(when: datetime | date) -> datetime:
    return when if isinstance(when, datetime) else datetime.combine(when, time(), local()).astimezone(UTC)


def shown(moment: datetime | str) -> str:
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.astimezone(local()).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Span:
    """In UTC. A span of whole days begins at midnight here, and ends at midnight after its last day."""

    start: datetime
    end: datetime
    all_day: bool

    @classmethod
    def of(cls, start: datetime | date, end: datetime | date | None) -> "Span":
        all_day = not isinstance(start, datetime)
        if end is not None and isinstance(end, datetime) == all_day:
            raise Invalid("invalid_time", "`start` and `end` must both be dates, or both have a time.")
        last = (end or start) + DAY if all_day else end or start + timedelta(hours=1)
        if (span := cls(beginning(start), beginning(last), all_day)).end - span.start < SECOND * all_day:
            raise Invalid("invalid_time", "`end` is before `start`.")
        return span

    @classmethod
    def stored(cls, start: str, end: str, all_day: bool) -> "Span":
        """Some versions of Calendar end a whole day at midnight, and some a second before."""
        first, last = datetime.fromisoformat(start), datetime.fromisoformat(end)
        if not all_day:
            return cls(first, last, False)
        return cls.of(first.astimezone(local()).date(), max(last - SECOND, first).astimezone(local()).date())

    def moved_to(self, start: datetime | date) -> "Span":
        """With the same length, unless it changes between whole days and a time."""
        if self.all_day == isinstance(start, datetime):
            return Span.of(start, None)
        length = self.end - self.start
        return Span.of(start, start + (DAY * (round(length / DAY) - 1) if self.all_day else length))

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and (self.end > other.start or self.start == other.start)

    def for_script(self) -> dict[str, str | bool]:
        end = self.end - SECOND * self.all_day
        return {"all_day": self.all_day, "start": self.start.isoformat(), "end": end.isoformat()}

    def facts(self) -> dict[str, str | bool]:
        if self.all_day:
            return {"start": shown(self.start)[:10], "end": shown(self.end - SECOND)[:10], "all_day": True}
        return {"start": shown(self.start), "end": shown(self.end)}


def rule(text: str) -> str:
    """In one order, with no part that goes without saying."""
    parts = sorted(set(text.upper().strip().removeprefix("RRULE:").split(";")) - {"", "INTERVAL=1"})
    return ";".join(sorted(parts, key=lambda part: not part.startswith("FREQ=")))


def same_rule(one: str, other: str) -> bool:
    """Calendar saves a rule in its own spelling."""

    def parts(text: str) -> dict[str, set[str]]:
        named = (part.partition("=") for part in _on_wall_clock(text).replace("+", "").split(";"))
        return {name: {*values.split(",")} for name, _, values in named if name != "WKST"}

    return parts(one) == parts(other)


def checked_rule(text: str, first: Span) -> str:
    if (
        not re.match(r"FREQ=(DAILY|WEEKLY|MONTHLY|YEARLY)(;[A-Z]+=[\w,+-]+)*$", found := rule(text))
        or "INTERVAL=0" in found
    ):
        raise Invalid("invalid_recurrence", "Write `recurrence` as a daily, weekly, monthly or yearly RRULE.")
    try:
        _starts(found, first)
    except (ValueError, TypeError) as error:
        raise Invalid("invalid_recurrence", f"`recurrence` is not a valid RRULE: {error}.") from None
    return found


def _on_wall_clock(text: str) -> str:
    def wall_clock(found: re.Match[str]) -> str:
        if not found[2]:
            return f"UNTIL={found[1]}T235959"
        return f"UNTIL={datetime.fromisoformat(found[1] + found[2]).astimezone(local()):%Y%m%dT%H%M%S}"

    return re.sub(r"UNTIL=(\d{8})(T\d{6}Z?)?", wall_clock, rule(text))


def _starts(text: str, first: Span) -> Iterator[datetime]:
    """On the wall clock here, so a meeting at nine stays at nine when the clocks change."""
    from dateutil.rrule import rrulestr

    return iter(rrulestr(_on_wall_clock(text), dtstart=first.start.astimezone(local()).replace(tzinfo=None)))


def occurrences(first: Span, recurrence: str | None, excluded: list[str], within: Span) -> Iterator[Span]:
    if not recurrence:
        yield from filter(within.overlaps, [first])
        return
    skipped = {shown(moment)[:10] for moment in excluded}
    earliest = (within.start - (first.end - first.start) - 2 * DAY).replace(tzinfo=None)
    for start in itertools.islice(_starts(recurrence, first), OCCURRENCES_TRIED):
        if start < earliest:
            continue
        span = first.moved_to(start.date() if first.all_day else start.replace(tzinfo=local()).astimezone(UTC))
        if span.start >= within.end:
            return
        if span.overlaps(within) and start.date().isoformat() not in skipped:
            yield span
