"""Replacing text in a notebook's cells, as read_file shows them and not as JSON spells them."""

import json
import re

from deskhand.base.text import Encoding
from deskhand.packs.files import splice

# Inside a string its quotes would be escaped, so this is always a key.
_SOURCE = re.compile(r'(?<!\\)"source"\s*:\s*')


def _like(old: str, source: str) -> str:
    """A cell's source in JSON, laid out as it was."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", source)
    if old.startswith('"'):
        return json.dumps(source, ensure_ascii=False)
    opening, closing = re.match(r"\[\s*", old), re.search(r"\s*\]\Z", old)
    assert opening and closing
    inside = ("," + (opening[0][1:] or " ")).join(json.dumps(line, ensure_ascii=False) for line in lines)
    return opening[0] + inside + closing[0] if lines else "[]"


def replace(data: bytes, old: str, new: str, expected: int) -> bytes | None:
    """None if no cell holds `old`, which may then be in the rest of the file. All else keeps its bytes."""
    try:
        text, decoder = (encoding := Encoding.of(data, "utf-8")).decode(data), json.JSONDecoder()
        cells = [cell["source"] for cell in json.loads(text)["cells"]]
        holding = {at: count for at, source in enumerate(cells) if (count := "".join(source).count(old))}
    except (ValueError, LookupError, TypeError):
        return None
    if not holding:
        return None
    if (count := sum(holding.values())) != expected:
        raise splice.wrong_count(
            count, "in cell " + ", ".join(str(at + 1) for at in list(holding)[: splice.PLACES_SHOWN])
        )
    replacements, at = [], 0
    for key in _SOURCE.finditer(text):
        source, end = decoder.raw_decode(text, key.end())
        if at < len(cells) and source == cells[at]:
            if at in holding:
                replacements.append((key.end(), end, _like(text[key.end() : end], "".join(source).replace(old, new))))
            at += 1
    return encoding.spliced(data, text, replacements)
