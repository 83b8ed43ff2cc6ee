"""What a PDF only draws: a line through a price, a raised or lowered digit, a symbol font's letters."""

import ctypes
import itertools
import re
from collections.abc import Iterator
from typing import Any

from pypdfium2 import raw

from deskhand.packs.files.converters import marks

# A map or a chart has more, and none of them strikes anything out.
OBJECTS_LOOKED_AT, LINES_LOOKED_AT = 20_000, 1000
# In points.
THICKEST_LINE, SHORTEST_LINE, NEAR = 2.5, 3, 1.5
_SYMBOL_FONT = re.compile(rb"(^|\+)(Symbol(MT)?|StandardSym\w*)$")
_NUMBER = re.compile(r"(?<=[\w)])(\r\n)?[-\u2212]?\d")


def symbols(letters: Any) -> dict[int, str]:
    found = {}
    for at in range(letters.count_chars()):
        if 0xF020 <= (code := raw.FPDFText_GetUnicode(letters, at)) <= 0xF0FF and code not in found:
            raw.FPDFText_GetFontInfo(letters, at, name := ctypes.create_string_buffer(256), 256, None)
            font = re.search(rb"Webdings|Wingdings|Symbol", name.value)
            found[code] = marks.in_font(chr(code), font[0].decode() if font else None)
    return found


def as_drawn(page: Any, letters: Any, text: str) -> str:
    """Some PDFs give the letter that was typed in the Symbol font, m, for the one that is drawn, µ."""
    name, fonts = ctypes.create_string_buffer(256), set()
    for drawn in _objects(page, raw.FPDF_PAGEOBJ_TEXT):
        raw.FPDFFont_GetBaseFontName(raw.FPDFTextObj_GetFont(drawn), name, len(name))
        fonts.add(name.value)
    if not any(map(_SYMBOL_FONT.search, fonts)):
        return text

    def letter(found: re.Match[str]) -> str:
        raw.FPDFText_GetFontInfo(letters, found.start(), name, len(name), None)
        return marks.in_font(found[0], "Symbol") if _SYMBOL_FONT.search(name.value) else found[0]

    return re.sub("[A-Za-z]", letter, text)


def _objects(page: Any, kind: int) -> Iterator[Any]:
    every = (raw.FPDFPage_GetObject(page, at) for at in range(min(raw.FPDFPage_CountObjects(page), OBJECTS_LOOKED_AT)))
    return (drawn for drawn in every if raw.FPDFPageObj_GetType(drawn) == kind)


def _measure(letters: Any, at: int) -> tuple[float, float, float, float]:
    """A letter's left and right, the line that it stands on, and its font's height."""
    raw.FPDFText_GetCharOrigin(letters, at, ctypes.c_double(), base := ctypes.c_double())
    left, bottom, right, top = letters.get_charbox(at, loose=True)
    return left, right, base.value, top - bottom


def _shifted(letters: Any, text: str) -> Iterator[tuple[int, float]]:
    """Numbers that are smaller than what they follow, and off its line."""
    done = 0
    for found in _NUMBER.finditer(text):
        if found.start() < done:
            continue
        _, right, base, height = _measure(letters, found.start() - 1)
        for at in range(found.start() + len(found[1] or ""), len(text)):
            left, further, own_base, own_height = _measure(letters, at)
            is_off = height / 20 < abs(own_base - base) < height * 0.7 and own_height < height * 0.87
            if text[at].isspace() or not is_off or abs(left - right) > height / 4:
                break
            right, done = further, at + 2
            yield at, own_base - base


def _lines(page: Any) -> Iterator[tuple[float, float, float]]:
    """The left, right and height of each thin level line."""
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for drawn in _objects(page, raw.FPDF_PAGEOBJ_PATH):
        raw.FPDFPageObj_GetBounds(drawn, left, bottom, right, top)
        if (thickness := top.value - bottom.value) < THICKEST_LINE and right.value - left.value > SHORTEST_LINE:
            yield left.value + thickness / 2, right.value - thickness / 2, bottom.value + thickness / 2
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, number)
        if raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_STRIKEOUT:
            for at in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
                raw.FPDFAnnot_GetAttachmentPoints(note, at, box := raw.FS_QUADPOINTSF())
                across, up = (box.x1, box.x2, box.x3, box.x4), (box.y1, box.y2, box.y3, box.y4)
                yield min(across), max(across), sum(up) / 4
        raw.FPDFPage_CloseAnnot(note)


def _struck(page: Any, letters: Any) -> Iterator[int]:
    """A table's rule passes between lines of text or runs on past them. A strike begins and ends in the letters."""
    for left, right, level in itertools.islice(_lines(page), LINES_LOOKED_AT):
        first, last = (raw.FPDFText_GetCharIndexAtPos(letters, x, level, 8, NEAR) for x in (left + NEAR, right - NEAR))
        for at in range(first, last + 1) if first >= 0 and last - first < right - left else ():
            start, end, base, height = _measure(letters, at)
            if left < (start + end) / 2 < right and 0.12 * height < level - base < 0.45 * height:
                yield at


def looks(page: Any, letters: Any, text: str) -> dict[int, marks.Look]:
    """By the letter's index, for those that are not plain."""
    found = {at: marks.Look(shift=1 if shift > 0 else -1) for at, shift in _shifted(letters, text)}
    return found | {at: found.get(at, marks.Look())._replace(struck=True) for at in _struck(page, letters)}
