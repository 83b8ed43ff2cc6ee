"""A PDF's text by page, and a page that is a picture as one."""

import ctypes
import json
import math
import re
import statistics
import sys
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from deskhand.base.pictures import LONGEST_SIDE, picture

# A scan can carry a page number or a stamp as real text. More is allowed when pictures fill most of the page.
SCAN_TEXT, STAMP_TEXT = 40, 400
# In points, about that of small print; and in letters.
LETTER_WIDTH, WIDEST_LINE = 4.5, 300


def text_of(page: Any) -> str:
    letters, shown = page.get_textpage(), page.get_rotation()
    sample = range(0, letters.count_chars(), 7)
    turns = statistics.mode([round(raw.FPDFText_GetCharAngle(letters, at) * 2 / math.pi) for at in sample] or [0])
    # PDFium orders words as they are displayed, so text that is not upright can come backwards.
    if (upright := -90 * turns % 360) != shown:
        page.set_rotation(upright)
        letters = page.get_textpage()
        page.set_rotation(shown)
    # The bounded form leaves out what is cropped, but runs sideways lines together.
    text: str = letters.get_text_range() if turns % 2 else letters.get_text_bounded()
    if not turns:
        text = in_columns(letters, text)
    # Each form has a mark of its own for a hyphen that ends a line.
    return text.replace("\r\n", "\n").replace("\x02", "-\n").replace("\ufffe", "-\n").rstrip().lstrip("\n")


def in_columns(letters: Any, text: str) -> str:
    """A line with wide gaps is spaced out as it is printed, or a debit could not be told from a credit."""
    whole = letters.get_text_range()
    # A letter's box is found by its index, which does not hold where some are cropped or take two units.
    if len(whole) != letters.count_chars() or "".join(whole.replace("\ufffe", "\x02").split()) != "".join(text.split()):
        return text
    rows: list[tuple[str, dict[float, str]]] = []
    low = reached = high = -math.inf
    for word in re.finditer(r"(\s*)([^\s\ufffe]+\ufffe?)", whole):
        left, bottom, _, top = letters.get_charbox(word.start(2), loose=True)
        if not rows or "\n" in word[1] or whole[word.start() - 1] == "\ufffe":
            rows.append((word[1], {left: word[2]}))
        # In a sparse table, PDFium can miss the end of a line.
        elif min(top, high) - max(bottom, low) < min(top - bottom, high - low) / 3:
            rows.append(("\n", {left: word[2]}))
        elif left - reached > top - bottom > 0 and left not in rows[-1][1]:
            rows[-1][1][left] = word[2]
        else:
            rows[-1][1][next(reversed(rows[-1][1]))] += word[0]
        _, low, reached, high = letters.get_charbox(word.end() - 1 - word[0].endswith("\ufffe"), loose=True)
    margin = min((min(cells) for _, cells in rows if len(cells) > 1), default=0)
    return "".join(
        before.rstrip(" ") + spaced(cells, margin) if len(cells) > 1 else before + "".join(cells.values())
        for before, cells in rows
    )


def spaced(cells: dict[float, str], margin: float) -> str:
    line = ""
    for left, words in cells.items():
        line = (line and line + "  ").ljust(min(round((left - margin) / LETTER_WIDTH), WIDEST_LINE)) + words
    return line


def string_from(function: Any, *arguments: Any) -> str:
    size = function(*arguments, None, 0)
    function(*arguments, letters := (ctypes.c_ushort * (size // 2))(), size)
    return bytes(letters).decode("utf-16-le", "replace").rstrip("\0").replace("\r\n", "\n").replace("\r", "\n")


def entries_on(page: Any) -> Iterator[str]:
    """What was filled in, typed or noted on a page, which is no part of its text."""
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        entry = raw.FPDFPage_GetAnnot(page, number)
        kind, field = raw.FPDFAnnot_GetSubtype(entry), (page.formenv, entry)
        if kind == raw.FPDF_ANNOT_WIDGET and page.formenv:
            if value := string_from(raw.FPDFAnnot_GetFormFieldValue, *field):
                label = string_from(raw.FPDFAnnot_GetFormFieldAlternateName, *field)
                yield f"[field {label or string_from(raw.FPDFAnnot_GetFormFieldName, *field)}: {value}]"
        elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
            note := string_from(raw.FPDFAnnot_GetStringValue, entry, b"Contents")
        ):
            yield f"[note: {note}]"
        raw.FPDFPage_CloseAnnot(entry)


def is_picture(page: Any, text: str) -> bool:
    if len(text) >= STAMP_TEXT:
        return False
    drawn = page.get_objects((raw.FPDF_PAGEOBJ_IMAGE, *(() if text else (raw.FPDF_PAGEOBJ_PATH,))))
    if len(text) < SCAN_TEXT:
        return any(True for _ in drawn)
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in (part.get_bounds() for part in drawn))
    return bool(area > math.prod(page.get_size()) / 2)


def read_pdf(data: bytes, wanted: int | None) -> dict[str, Any]:
    document = pypdfium2.PdfDocument(data)
    document.init_forms()
    if wanted and wanted > len(document):
        return {"error": f"it has no page {wanted}, only {len(document)}"}
    answer: dict[str, Any] = {"facts": {"pages": len(document)}}
    parts = []
    for number in [wanted] if wanted else range(1, len(document) + 1):
        page = document[number - 1]
        printed = text_of(page)
        text = "\n".join([printed, *entries_on(page)]).strip("\n")
        if not is_picture(page, printed):
            parts.append(f"[page {number}]\n{text}\n")
        elif "image" in answer:
            parts.append(f"[page {number} is a picture: read it with page={number}]\n{text}\n")
        else:
            answer |= picture(page.render(scale=min(2, LONGEST_SIDE / max(page.get_size()))).to_pil())
            parts.append(f"[page {number} is a picture: see the image]\n{text}\n")
    return answer | {"text": "".join(parts)}


if __name__ == "__main__":
    page, _ = json.loads(sys.argv[1])
    json.dump(read_pdf(sys.stdin.buffer.read(), page), sys.stdout)
