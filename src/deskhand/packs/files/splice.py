"""Replacing text in a file's bytes, and leaving every other byte as it was."""

import contextlib
import itertools
import re
import unicodedata
from collections.abc import Iterator

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry, ToolError
from deskhand.base.text import Encoding, counted, printable, shorten

_BREAK = re.compile(r"\r\n|\n")
PLACES_SHOWN = 20
NEAREST_LIMIT = 2_000_000


def replace(data: bytes, old: str, new: str, expected: int, encoding: Encoding) -> bytes:
    try:
        text = encoding.decode(data)
    except UnicodeDecodeError:
        raise Invalid(
            "binary_file", f"The file is not whole {encoding.codec} text, so it cannot be edited safely."
        ) from None
    if "\0" in text[:8192]:
        raise Invalid("binary_file", "The file is not text, so it cannot be edited.")
    # A search gives accented letters in one Unicode form, and the file may have the other.
    forms = dict.fromkeys([old, *(unicodedata.normalize(form, old) for form in ("NFC", "NFD"))])
    spans = next(filter(None, (_find(text, form) for form in forms)), [])
    if not spans:
        missing = not_found(text, old)
        missing.message = " ".join(filter(None, [encoding.caveat, missing.message]))
        raise missing
    # "aa" is in "aaa" once without overlap, and yet which is meant is a guess.
    if len(spans) == expected == 1 and (later := text.find(old, spans[0][0] + 1)) >= 0:
        spans.append((later, later + len(old)))
    if len(spans) != expected:
        raise _on_other_lines(text, spans)
    return encoding.spliced(data, text, [(*span, _with_the_files_breaks(text, *span, old, new)) for span in spans])


def _find(text: str, old: str) -> list[tuple[int, int]]:
    """Where `old` is. A model writes a line break as \\n whatever the file has, so either kind matches either."""
    if "\n" in old and "\r" in text + old:
        pattern = r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, _BREAK.split(old)))
        return [found.span() for found in re.finditer(pattern, text)]
    spans, start = [], text.find(old)
    while start >= 0:
        spans.append((start, start + len(old)))
        start = text.find(old, start + len(old))
    return spans


def _with_the_files_breaks(text: str, start: int, end: int, old: str, new: str) -> str:
    """Each line keeps the ending that it had, and a new line takes its neighbour's. A \\r that is spelled out
    is meant.
    """
    if "\n" not in new or "\r" in old + new or "\r" not in text:
        return new
    had = _BREAK.findall(text, start, end)
    nearby = _BREAK.search(text, end) or _BREAK.search(text, max(text.rfind("\n", 0, start) - 1, 0))
    old_lines, new_lines = old.split("\n"), new.split("\n")
    breaks = [*had, *itertools.repeat(had[-1] if had else nearby[0] if nearby else "\n", len(new_lines))][
        : len(new_lines) - 1
    ]
    # Lines that the edit leaves alone at its end keep their own endings, though lines came or went before them.
    for back in range(1, min(len(had), len(breaks)) + 1):
        if old_lines[-back - 1 :] != new_lines[-back - 1 :]:
            break
        breaks[-back] = had[-back]
    return "".join(itertools.chain.from_iterable(zip(new_lines, [*breaks, ""], strict=True)))


def _line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _on_other_lines(text: str, spans: list[tuple[int, int]]) -> Conflict:
    lines = [_line_of(text, start) for start, _ in spans[:PLACES_SHOWN]]
    places = ", ".join(map(str, lines)) + (", …" if len(spans) > PLACES_SHOWN else "")
    return wrong_count(len(spans), f"line{'s' * (len(spans) > 1)} {places}", lines)


def wrong_count(count: int, where: str, lines: list[int] | None = None) -> Conflict:
    return Conflict(
        "replacement_count_mismatch",
        f"`old_string` matches {counted(count, 'place')} ({where}). "
        f"Add context, or set `expected_replacements` to {count}.",
        retry=Retry.FIX_ARGUMENTS,
        lines=lines,
    )


@contextlib.contextmanager
def numbered(number: int, count: int) -> Iterator[None]:
    """Has a refusal say which of several edits it is about."""
    try:
        yield
    except ToolError as error:
        if count > 1:
            error.message = f"No edit was made, because of edits[{number}]: {error.message}"
            error.details["edit_index"] = number
        raise


def not_found(text: str, old: str) -> NotFound:
    from rapidfuzz import fuzz, process

    lines, wanted = _BREAK.split(text[:NEAREST_LIMIT]), _BREAK.split(old.strip("\r\n"))
    anchor = max(range(len(wanted)), key=lambda number: len(wanted[number].strip()))
    needle = wanted[anchor].strip()[:200]
    # The lines most like the most telling line of `old`, then the one among them whose surroundings fit best.
    long_enough = {number: line for number, line in enumerate(lines) if len(line.strip()) * 2 >= len(needle)}
    likely = process.extract(needle, long_enough, scorer=fuzz.partial_ratio, score_cutoff=60, limit=20)
    starts = [max(number - anchor, 0) for _, _, number in likely]
    if not needle or not starts:
        return NotFound(
            "old_string_not_found", "`old_string` is not in the file, nor anything like it. Read the file again."
        )
    first = max(starts, key=lambda start: fuzz.ratio(old[:2000], "\n".join(lines[start : start + len(wanted)])[:2000]))
    nearest = "\n".join(lines[first : first + len(wanted)])
    spacing = " It differs only in white space." if "".join(old.split()) in "".join(nearest.split()) else ""
    return NotFound(
        "old_string_not_found",
        f"`old_string` is not in the file. The nearest text is at line {first + 1}.{spacing}\n"
        + shorten(printable(nearest.encode(errors="replace").decode()), 1500),
        line=first + 1,
    )
