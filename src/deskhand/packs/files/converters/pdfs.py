"""A PDF's text by page, and a page that is a picture as one."""

import ctypes
import math
import re
import statistics
import time
from collections.abc import Iterator
from typing import IO, Any

import pypdfium2
from pypdfium2 import raw

from deskhand.base.pictures import LONGEST_SIDE, picture
from deskhand.packs.files.converters import marks, ocr, pdf_marks
from deskhand.packs.files.converters.model import SCANS, Ask, Document, Piece, Unreadable, wanted_pages

# A scan can carry a page number or a stamp as real text. More is allowed when pictures fill most of the page.
SCAN_TEXT, STAMP_TEXT = 40, 400
# In points, about that of small print; and in letters.
LETTER_WIDTH, WIDEST_LINE = 4.5, 300
# Pixels to a point, for OCR and for a picture.
SCALE = 2
# On a slow computer a read begins no more pages after this, so that it still answers in time.
OCR_SECONDS = 12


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
        text = in_columns(page, letters, text)
    if re.search("[\uf020-\uf0ff]", text):  # Where a symbol font's letters are put, if they have no other place.
        text = text.translate(pdf_marks.symbols(letters))
    # Each form has a mark of its own for a hyphen that ends a line.
    return text.replace("\r\n", "\n").replace("\x02", "-\n").replace("\ufffe", "-\n").rstrip().lstrip("\n")


def in_columns(page: Any, letters: Any, text: str) -> str:
    """A line with wide gaps is spaced out as it is printed, or a debit could not be told from a credit."""
    whole = letters.get_text_range()
    # A letter's box is found by its index, which does not hold where some are cropped or take two units.
    if len(whole) != letters.count_chars() or "".join(whole.replace("\ufffe", "\x02").split()) != "".join(text.split()):
        return text
    rows: list[tuple[str, dict[float, str]]] = []
    low = reached = high = -math.inf
    looks, whole = pdf_marks.looks(page, letters, whole), pdf_marks.as_drawn(page, letters, whole)
    for word in re.finditer(r"(\s*)([^\s\ufffe]+\ufffe?)", whole):
        left, bottom, _, top = letters.get_charbox(word.start(2), loose=True)
        said = word[2]
        if looks and not looks.keys().isdisjoint(span := range(*word.span(2))):
            said = marks.joined((looks.get(at, marks.Look()), whole[at]) for at in span)
        # PDFium may begin a line at a letter that is off the line, or at the one after it; in a chart, at each.
        is_beside = top > low and bottom < high and abs(left - reached) < (top - bottom) / 2
        is_off = any(looks.get(at, marks.Look()).shift for at in (word.start() - 1, word.start(2)))
        if rows and is_beside and (is_off or ("\n" in word[1] and abs(bottom - low) < (top - bottom) / 20)):
            gap = " " * (left - reached > (top - bottom) / 8)
            rows[-1][1][next(reversed(rows[-1][1]))] += gap + said
        elif not rows or "\n" in word[1] or whole[word.start() - 1] == "\ufffe":
            rows.append((word[1], {left: said}))
        # In a sparse table, PDFium can miss the end of a line.
        elif min(top, high) - max(bottom, low) < min(top - bottom, high - low) / 3:
            rows.append(("\n", {left: said}))
        elif left - reached > top - bottom > 0 and left not in rows[-1][1]:
            rows[-1][1][left] = said
        else:
            rows[-1][1][next(reversed(rows[-1][1]))] += word[1] + said
        _, low, reached, high = letters.get_charbox(word.end() - 1 - word[0].endswith("\ufffe"), loose=True)
    margin = min((min(cells) for _, cells in rows if len(cells) > 1), default=0)
    return "".join(
        before.rstrip(" ") + spaced(cells, margin) if len(cells) > 1 else before + "".join(cells.values())
        for before, cells in rows
    ).replace("~~ ~~", " ")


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


def _opened(file: IO[bytes]) -> Any:
    try:
        return pypdfium2.PdfDocument(file.read())
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("it has a password") from None
        raise


def read(file: IO[bytes], ask: Ask) -> Document:
    (pdf := _opened(file)).init_forms()
    wanted, document = wanted_pages(ask, len(pdf)), Document(facts={"pages": len(pdf)})

    def pieces() -> Iterator[Piece]:
        scans, give_up = ask.scans, math.inf if ask.whole or ask.page else time.monotonic() + OCR_SECONDS
        for number in wanted:
            page, about = pdf[number - 1], ""
            printed = text_of(page)
            if is_picture(page, printed):
                scans *= scans == ask.scans or time.monotonic() < give_up
                is_shown = not (document.picture or ask.whole)
                about = " is a picture: " + ("see the image" if is_shown else f"read it with page={number}")
                if is_shown or scans:
                    image = page.render(scale=min(SCALE, LONGEST_SIDE / max(page.get_size()))).to_pil()
                    document.picture = picture(image) if is_shown else document.picture
                if scans:
                    scans, seen = scans - 1, ocr.text_in(image)
                    if len("".join(seen.split())) > len("".join(printed.split())):
                        printed, about = seen, about + ". Its text is by OCR, and may be wrong"
                else:
                    document.unread = [SCANS]
            text = "\n".join([printed, *entries_on(page)]).strip("\n")
            yield Piece(f"[page {number}{about}]\n{text}\n", {"page": number})
            page.close()
        if not ask.page and (names := [pdf.get_attachment(at).get_name() for at in range(pdf.count_attachments())]):
            document.unread.append("attachments")
            yield Piece(f"[attachments, not read: {', '.join(names)}]\n", {"page": len(pdf)})

    document.pieces = pieces()
    return document
