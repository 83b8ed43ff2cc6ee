"""A cell's number with what its format adds to the meaning: a currency, a unit, a per cent sign, leading zeros.

It is never rounded or grouped, and a date is ISO whatever its format.
"""

import datetime
import functools
import re
from decimal import Decimal
from typing import NamedTuple

# Formats that a file names only by number. ¤ is the currency of whichever computer opens it.
BUILT_IN = {
    **dict.fromkeys((5, 6, 7, 8, 42, 44), "¤0"),
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((14, 15, 16, 17, 22, 27, 28, 29, 30, 31, 34, 35, 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((18, 19, 20, 21, 32, 33, 45, 47), "h:mm:ss"),
    46: "[h]:mm:ss",
    49: "@",
}
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|(?i:general|am/pm|a/p|e[-+])|.', re.S)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+\.?\d*)\]")
_FIGURE = re.compile(r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|0|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[-+][0-9]{2})?")
_CLOCK = re.compile(r"(-?)([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")
_DIGITS = ("0", "#", "?", "general", "@")


class Section(NamedTuple):
    """One of the parts that a format has, as for positive and negative numbers."""

    kind: str = "number"
    before: str = ""
    after: str = ""
    mask: tuple[str, ...] = ()
    """For a postcode or a telephone number: its places for digits, and what stands between them."""
    percent: bool = False
    condition: tuple[str, float] | None = None


def _literal(token: str) -> str:
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)


def _section(tokens: list[str]) -> Section:
    tests = [(found[1], float(found[2])) for found in map(_CONDITION.fullmatch, tokens) if found]
    base, lower = Section(condition=tests[0] if tests else None), [token.lower() for token in tokens]
    places = [at for at, token in enumerate(lower) if token in _DIGITS]
    if any(re.fullmatch(r"\[(h+|m+|s+)\]", token) for token in lower):
        return base._replace(kind="duration")
    if {*lower} & {*"ymdhs"} and not {*lower} & {"#", "general"}:
        return base._replace(kind="date" if {*lower} & {*"yd"} or not {*lower} & {*"hs"} else "time")
    if not places:
        return base._replace(kind="words", before="".join(map(_literal, tokens)).strip())
    first, last = places[0], places[-1] + 1
    inside = tokens[first:last]
    before, after = ("".join(map(_literal, part)) for part in (tokens[:first], tokens[last:]))
    if tokens[last : last + 1] == [","]:  # In thousands, so its K or M is not true of the whole number.
        after = "".join(sign for sign in after if sign in "$€£¥₹₩₽")
    is_mask = not {*lower[first:last]} & {".", ",", "/", "e+", "e-", "general", "@"} and not before.endswith(".")
    mask = tuple("#" if one == "?" else one if one in "0#" else "'" + _literal(one) for one in inside)
    return base._replace(
        before=before.removesuffix(".").lstrip(),
        after=after.removeprefix(".").rstrip(),
        mask=mask if is_mask and len(mask) > 1 else (),
        percent="%" in tokens,
    )


@functools.cache
def sections_of(code: str) -> list[Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return [_section(tokens) for tokens in parts[:3] if tokens is parts[0] or "@" not in tokens]


def plain(number: float) -> str:
    if 1e15 <= abs(number) < 1e21:  # An account or parcel number.
        return f"{Decimal(repr(number)):.0f}"
    return f"{number + 0:.15g}"  # The digits that a spreadsheet keeps.


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")


def epoch(from_1904: bool, serial: float = 61) -> datetime.datetime:
    """Excel counts a 29 February 1900 that never was."""
    return datetime.datetime(1904, 1, 1) if from_1904 else datetime.datetime(1899, 12, 30 + (serial < 60))


def _moment(serial: float, kind: str, from_1904: bool) -> str:
    if not 0 <= serial < 2_950_000:
        return plain(serial)
    moment = epoch(from_1904, serial) + datetime.timedelta(milliseconds=round(serial * 86_400_000))
    if serial < 1 and (serial or kind == "time"):
        return moment.time().isoformat()
    return moment.isoformat().removesuffix("T00:00:00")


def _masked(digits: str, mask: tuple[str, ...]) -> str:
    text = ""
    for place in reversed(mask):
        if place[0] == "'":
            text = place[1:] + text
        else:
            text, digits = (digits[-1:] or place.strip("#")) + text, digits[:-1]
    return digits + text


def _holds(condition: tuple[str, float] | None, number: float) -> bool:
    return (
        condition is None or ("<" if number < condition[1] else ">" if number > condition[1] else "=") in condition[0]
    )


def shown(number: float, code: str, from_1904: bool = False) -> str:
    if code in ("General", ""):
        return plain(number)
    sections = sections_of(code)
    section = sections[0]
    if section.condition:
        section = next((one for one in sections if _holds(one.condition, number)), Section())
    elif number <= 0 and len(sections) > (at := 1 if number else 2):
        # Brackets and dashes only say what the sign or a 0 says.
        words = sections[at].kind == "words" and re.search(r"\w", sections[at].before)
        section = sections[at] if words else section
        if re.search(r"[^\W\d]", sections[at].after) and sections[at].after != section.after:  # Such as Cr.
            return f"{section.before}{plain(abs(number))}{sections[at].after}"
    if section.kind == "duration":
        return duration(number * 86_400)
    if section.kind in ("date", "time"):
        return _moment(number, section.kind, from_1904)
    if section.kind == "words":
        return section.before or plain(number)
    digits = plain(abs(number) * (100 if section.percent else 1))
    if section.mask and digits.isdigit():
        digits = _masked(digits, section.mask)
    return (
        f"-{section.before.lstrip('+')}{digits}{section.after}"
        if number < 0
        else section.before + digits + section.after
    )


def _squeezed(text: str) -> str:
    return "".join(text.split())


def meant(text: str, code: str) -> float | None:
    """The number that a text stands for in a cell of this format: a bare one, or one as `shown` gives it."""
    if code == "@" or len(text) > 100:
        return None
    section, text = sections_of(code)[0], text.strip()
    if section.kind in ("time", "duration") and (clock := _CLOCK.fullmatch(text)):
        return (int(clock[2]) * 3600 + int(clock[3]) * 60 + float(clock[4] or 0)) / (-86_400 if clock[1] else 86_400)
    for found in _FIGURE.finditer(text):
        figure, before, after = found[0].replace(",", ""), text[: found.start()], text[found.end() :]
        is_unclear = found[0].count(",") == 1 and "." not in figure  # 1,234 is about one in many countries.
        if is_unclear or len(figure.partition("e")[0].replace(".", "").strip("0")) > 15:
            continue
        if before in ("", "-") and not after:
            return float(before + figure)
        size, wanted = float(Decimal(figure) / (100 if section.percent else 1)), before + plain(float(figure)) + after
        for number in (size, -size):
            if _squeezed(shown(number, code)) == _squeezed(wanted):
                return number
    digits = re.sub("[^0-9]", "", text.removeprefix(section.before).removesuffix(section.after))
    return float(digits) if 0 < len(digits) <= 15 and shown(float(digits), code) == text else None
