"""Filling a date or a time that a page takes in parts."""

import re
from datetime import date, time

from deskhand.base.errors import Invalid
from deskhand.packs.browser.actions import lists, texts
from deskhand.packs.browser.actions.keys import Key
from deskhand.packs.browser.actions.pointing import state_after
from deskhand.packs.browser.actions.reactions import Step
from deskhand.packs.browser.actions.texts import Kept
from deskhand.packs.browser.tab import Element
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.targeting.outline import line

# The year and the month come first, since they decide which days there are.
ORDER = ("year", "month", "day", "hour", "minute", "second", "half")
MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_GIVEN = re.compile(
    r"(?:(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?)?[T ]?"
    r"(?:(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
)


def _wanted(text: str, units: set[str], group: Element) -> dict[str, str]:
    found = _GIVEN.fullmatch(text.strip())
    given = {unit: int(number) for unit, number in (found.groupdict() if found else {}).items() if number}
    try:
        date(given.get("year", 2000), given.get("month", 1), given.get("day", 1))
        time(given.get("hour", 0), given.get("minute", 0), given.get("second", 0))
    except ValueError:
        given = {}
    if units - {"second", "half"} != given.keys() - {"second"}:
        day = "YYYY-MM" + "-DD" * ("day" in units) if "month" in units else ""
        raise Invalid(
            "invalid_value", f"{line(group.node)} takes {day}{' HH:MM' * ('hour' in units)}.".replace("  ", " ")
        )
    wanted = {unit: f"{given.get(unit, 0):02}" for unit in units}
    if "half" in units:
        wanted |= {"hour": f"{given['hour'] % 12 or 12:02}", "half": "AM" if given["hour"] < 12 else "PM"}
    return wanted


def _shows(unit: str, wanted: str, value: str, number: float | None) -> bool:
    if unit == "half":
        return value.lower().startswith(wanted[0].lower())
    if digits := re.match(r"\W*(\d+)", value):
        return int(digits[1]) == int(wanted)
    return number == int(wanted) or (unit == "month" and value[:3].lower() == MONTHS[int(wanted) - 1][:3].lower())


async def put(step: Step, group: Element, text: str) -> Kept:
    visit, described = step.visit, (await step.visit.about(group, "parts"))["parts"]
    parts = {one["unit"]: visit.tab.elements.note(one, group.frame, group.document) for one in described}
    wanted = _wanted(text, set(parts), group)
    for unit in sorted(parts, key=ORDER.index):
        await _enter(step, parts[unit], unit, wanted[unit])
    await visit.look(group.frame, "blur")
    await visit.look(group.frame, "settled", quiet=30, ms=300)
    states = {unit: await state_after(step, part) for unit, part in parts.items()}
    if not all(states.values()):
        return Kept(ActionOutcome.PAGE_REACTED)
    if not all(_shows(unit, wanted[unit], now["value"], now["number"]) for unit, now in states.items() if now):
        raise texts.not_kept(group, ", ".join(f"{unit} {now['value']}" for unit, now in states.items() if now))
    return Kept(ActionOutcome.CONFIRMED)


async def _enter(step: Step, part: Element, unit: str, text: str) -> None:
    visit = step.visit
    if (await visit.about(part, "stateOf"))["kind"] == "select":
        labels = (await visit.about(part, "options"))["options"]
        await lists.choose(step, part, [next((one for one in labels if _shows(unit, text, one, None)), text)])
        return
    await visit.about(part, "focus", selecting=True)
    step.touched = True
    await visit.page.press(part.frame, list(map(Key, text[0] if unit == "half" else text)))
