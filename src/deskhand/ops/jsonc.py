"""Changing one member of a JSON file that may have comments and trailing commas, leaving all other text as it is."""

import json
import re
from dataclasses import dataclass
from typing import Any

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[}}\]])")
_TOKEN = re.compile(r"[^\s,:]")


@dataclass(frozen=True)
class _Member:
    name: str
    start: int
    value_start: int
    end: int


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """With spaces in place of what the pattern's group matches, so that every position stays what it was."""
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[1]) if found[1] else found[0], text)


def _plain(text: str) -> str:
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def loads(text: str) -> Any:
    try:
        return json.loads(plain) if (plain := _plain(text)).strip() else {}
    except RecursionError:
        raise ValueError("its brackets nest too deeply") from None


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """The members of the object or list that opens there, and where it closes."""
    decode, members = json.JSONDecoder().raw_decode, []

    def skip(position: int) -> int:
        return next(_TOKEN.finditer(plain, position)).start()

    position = skip(opening + 1)
    while plain[position] not in "}]":
        name, after = decode(plain, position) if plain[opening] == "{" else ("", position)
        members.append(_Member(name, position, skip(after), decode(plain, skip(after))[1]))
        position = skip(members[-1].end)
    return members, position


def _indent(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def put(text: str, section: str, name: str, value: Any) -> str:
    """Set `section.name`. Where a name is repeated the last one counts, as it does for the clients."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _plain(text).strip():
        text += ("" if not text or text.endswith("\n") else newline) + "{}" + newline
    plain = _plain(text)
    members = _members(plain, opening := plain.index("{"))[0]
    holder = next((member for member in reversed(members) if member.name == section), None)
    if holder and plain[holder.value_start] == "{":
        members = _members(plain, opening := holder.value_start)[0]
    else:
        name, value = section, {name: value}
    if old := next((member for member in reversed(members) if member.name == name), None):
        return text[: old.value_start] + _written(text, value, _indent(text, old.start)) + text[old.end :]
    return _appended(text, opening, f"{json.dumps(name)}: ", value)


def _layout(text: str) -> tuple[str, str]:
    """The file's line end and its unit of indentation. It has neither if it is all on one line."""
    members = _members(plain := _plain(text), plain.index("{"))[0]
    if members and "\n" not in plain.strip():
        return "", ""
    return "\r\n" if "\r\n" in text else "\n", (_indent(text, members[0].start) if members else "") or "  "


def _written(text: str, value: Any, indent: str) -> str:
    newline, unit = _layout(text)
    if not newline:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", newline + indent)


def _appended(text: str, opening: int, label: str, value: Any) -> str:
    (members, closing), (newline, unit) = _members(_plain(text), opening), _layout(text)
    outer = _indent(text, opening) if newline else ""
    after_last = members[-1].end if members else opening + 1
    # After any comment that follows the last member, and in the file's own way with trailing commas.
    end = after_last + len(text[after_last:closing].rstrip())
    trailing = "," in _blanked(_COMMENT, text[after_last:closing])
    added = f"{newline}{outer}{unit}{label}{_written(text, value, outer + unit)}{',' * trailing}"
    rest = text[end:] if not newline or "\n" in text[end:closing] else newline + outer + text[closing:]
    return text[:after_last] + "," * (bool(members) and not trailing) + text[after_last:end] + added + rest


def _without(text: str, opening: int, index: int) -> str:
    (members, closing), commas = _members(_plain(text), opening), _blanked(_COMMENT, text)
    member = members[index]
    limit = members[index + 1].start if index + 1 < len(members) else closing
    # Its own comma goes with it. The last member has none, so there the comma before it goes.
    comma = commas.find(",", member.end, limit)
    comma = commas.find(",", members[index - 1].end, member.start) if comma < 0 and index else comma
    text = text[:comma] + "\0" + text[comma + 1 :] if comma >= 0 else text
    before, after = text[: member.start], text[member.end :].replace("\0", "")
    alone_on_its_lines = re.match(r"[ \t]*\r?\n", after) is not None
    return (re.sub(r"\r?\n[ \t]*\Z", "", before) if alone_on_its_lines else before).replace("\0", "") + after


def _member(text: str, section: str, name: str) -> _Member:
    opening = (plain := _plain(text)).index("{")
    for key in (section, name):
        found = [member for member in _members(plain, opening)[0] if member.name == key][-1]
        opening = found.value_start
    return found


def source(text: str, section: str, name: str) -> str:
    """The value of `section.name` as it is written, with its comments."""
    return text[(member := _member(text, section, name)).value_start : member.end]


def put_source(text: str, section: str, name: str, written: str) -> str:
    member = _member(text := put(text, section, name, None), section, name)
    return text[: member.value_start] + written + text[member.end :]


def put_items(text: str, section: str, name: str, items: list[Any]) -> str:
    """Set `section.name`, which is a list already, by removing items and adding others at its end."""
    opening, plain, kept = _member(text, section, name).value_start, _plain(text), 0
    for member in _members(plain, opening)[0]:
        if items[kept : kept + 1] == [json.loads(plain[member.start : member.end])]:
            kept += 1
        else:
            text = _without(text, opening, kept)
    for item in items[kept:]:
        text = _appended(text, opening, "", item)
    return text


def remove(text: str, section: str, name: str) -> str:
    while True:
        plain = _plain(text)
        holders = [m for m in _members(plain, plain.index("{"))[0] if m.name == section and plain[m.value_start] == "{"]
        names = [member.name for member in _members(plain, holders[-1].value_start)[0]] if holders else []
        if name not in names:
            return text
        text = _without(text, holders[-1].value_start, names.index(name))
