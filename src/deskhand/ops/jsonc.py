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
    """The members of the object that opens there, and where it closes."""
    decode, members = json.JSONDecoder().raw_decode, []

    def skip(position: int) -> int:
        return next(_TOKEN.finditer(plain, position)).start()

    position = skip(opening + 1)
    while plain[position] != "}":
        name, after = decode(plain, position)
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
    members, closing = _members(plain, opening := plain.index("{"))
    unit = (_indent(text, members[0].start) if members else "") or "  "
    holder = next((member for member in reversed(members) if member.name == section), None)
    if holder and plain[holder.value_start] == "{":
        members, closing = _members(plain, opening := holder.value_start)
    else:
        name, value = section, {name: value}

    on_one_line = bool(_members(plain, plain.index("{"))[0]) and "\n" not in plain.strip()

    def written(indent: str) -> str:
        if on_one_line:
            return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", newline + indent)

    if old := next((member for member in reversed(members) if member.name == name), None):
        return text[: old.value_start] + written(_indent(text, old.start)) + text[old.end :]
    outer = _indent(text, opening)
    after_last = members[-1].end if members else opening + 1
    # After any comment that follows the last member, and in the file's own way with trailing commas.
    end = after_last + len(text[after_last:closing].rstrip())
    trailing = "," in _blanked(_COMMENT, text[after_last:closing])
    lead = "" if on_one_line else newline + outer + unit
    added = f"{lead}{json.dumps(name)}: {written(outer + unit)}{',' * trailing}"
    rest = text[end:] if on_one_line or "\n" in text[end:closing] else newline + outer + text[closing:]
    return text[:after_last] + "," * (bool(members) and not trailing) + text[after_last:end] + added + rest


def remove(text: str, section: str, name: str) -> str:
    while True:
        plain, commas = _plain(text), _blanked(_COMMENT, text)
        holders = [m for m in _members(plain, plain.index("{"))[0] if m.name == section and plain[m.value_start] == "{"]
        members, closing = _members(plain, holders[-1].value_start) if holders else ([], 0)
        if (index := next((number for number, member in enumerate(members) if member.name == name), None)) is None:
            return text
        member = members[index]
        limit = members[index + 1].start if index + 1 < len(members) else closing
        # Its own comma goes with it. The last member has none, so there the comma before it goes.
        comma = commas.find(",", member.end, limit)
        comma = commas.find(",", members[index - 1].end, member.start) if comma < 0 and index else comma
        text = text[:comma] + "\0" + text[comma + 1 :] if comma >= 0 else text
        before, after = text[: member.start], text[member.end :].replace("\0", "")
        alone_on_its_lines = re.match(r"[ \t]*\r?\n", after) is not None
        text = (re.sub(r"\r?\n[ \t]*\Z", "", before) if alone_on_its_lines else before).replace("\0", "") + after
