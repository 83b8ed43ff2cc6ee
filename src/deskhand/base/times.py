"""Times as people and models write them."""

import re
import time
from datetime import datetime

from deskhand.base.errors import Invalid

DAY = 86_400
_SECONDS = (("s", 1), ("m", 60), ("h", 3600), ("d", DAY), ("w", 7 * DAY))
_SPAN = r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)\s*"


def span(text: str) -> float | None:
    """The seconds in `10m`, `1h30m` or `2 days`. None for any other text."""
    if not re.fullmatch(f"(?:{_SPAN})+", spans := text.strip().lower()):
        return None
    return sum(float(count) * dict(_SECONDS)[unit[0]] for count, unit in re.findall(_SPAN, spans))


def moment(text: str) -> float:
    """The time that `10m`, `1h30m`, `2 days ago` or an ISO date stands for."""
    if (seconds := span(text.strip().lower().removesuffix("ago"))) is not None:
        return max(time.time() - seconds, 0)
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise Invalid("invalid_arguments", f"{text!r} is not a time. Write 10m, 2h, 1d or 2026-03-01T14:00.") from None


def iso(timestamp: float, *, exact: bool = False) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().isoformat(timespec="microseconds" if exact else "seconds")
