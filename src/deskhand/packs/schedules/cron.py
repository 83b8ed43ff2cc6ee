"""Calendar rules, as Debian's cron reads them."""

import functools
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

import tzlocal
from cronsim import CronSim, CronSimError

from deskhand.base.errors import Invalid
from deskhand.base.text import shorten

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
FORM = "Write minute, hour, day, month and weekday, as in '30 8 * * mon-fri'."


def local_zone() -> tzinfo:
    """Read anew, since a laptop changes its zone as it travels. This blocks."""
    try:
        return tzlocal.reload_localzone()
    except (LookupError, ValueError):
        return datetime.now().astimezone().tzinfo or ZoneInfo("UTC")


def named_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise Invalid(
            "invalid_timezone", f"{shorten(name, 80)!r} is no time zone. Name one like Europe/Berlin."
        ) from None


def _parsed(rule: str, start: datetime) -> CronSim:
    fields = NICKNAMES.get(rule.strip().lower(), rule)
    if len(fields.split()) != 5:  # Programs disagree on whether a sixth field is the second or the year.
        raise Invalid("invalid_cron", f"{shorten(rule, 80)!r} does not have five fields. {FORM}")
    try:
        return CronSim(fields, start)
    except CronSimError as error:
        raise Invalid("invalid_cron", f"{error} in {shorten(rule, 80)!r}. {FORM}") from None


def next_time(rule: str, zone: tzinfo, after: float) -> float | None:
    """A fixed time that the clocks skip comes when they have jumped, and one that they repeat comes once."""
    moments = (moment.timestamp() for moment in _parsed(rule, datetime.fromtimestamp(after, zone)))
    return next((moment for moment in moments if moment > after), None)


@functools.lru_cache(8192)
def in_words(rule: str) -> str:
    return _parsed(rule, datetime.min).explain()
