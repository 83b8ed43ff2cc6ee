"""Images, and PDFs, whose pages may be images."""

import base64
import ctypes
import io
import json
import math
import statistics
import sys
from collections.abc import Iterator
from typing import Any

LONGEST_SIDE = 2000
IMAGE_BYTES = 3_000_000
# Phones take photos of 200 megapixels, which is past Pillow's own limit.
MOST_PIXELS = 250_000_000
# A scan can carry a page number or a stamp as real text. More is allowed when pictures fill most of the page.
SCAN_TEXT, STAMP_TEXT = 40, 400


def picture(image: Any, original: bytes | None = None) -> dict[str, Any]:
    """As it is if models take it so; otherwise upright, scaled down, and as PNG or JPEG."""
    from PIL import Image, ImageOps

    upright = image.getexif().get(0x0112, 1) == 1
    usual = upright and image.format in ("PNG", "JPEG", "WEBP") and image.mode != "CMYK"
    if original and usual and max(image.size) <= LONGEST_SIDE and len(original) <= IMAGE_BYTES:
        image.load()
        return {"image": base64.b64encode(original).decode(), "media_type": f"image/{image.format.lower()}"}
    photo = image.format in ("JPEG", "MPO", "HEIF", "AVIF")
    image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Converting would clip it to white.
        image = image.convert("I").point(lambda value: value / 256)
    elif image.mode in ("I", "F"):  # Measurements, on no fixed scale.
        low, high = image.getextrema()
        image = image.convert("F").point(lambda value: (value - low) * (255 / (high - low or 1)))
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    encoded = io.BytesIO()
    if not photo:
        image.save(encoded, "PNG")
    if photo := photo or encoded.tell() > IMAGE_BYTES:
        paper = Image.new("RGBA", image.size, "white")  # JPEG has no transparency, and under it is often black.
        Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB").save(
            encoded := io.BytesIO(), "JPEG", quality=85
        )
    return {
        "image": base64.b64encode(encoded.getvalue()).decode(),
        "media_type": "image/jpeg" if photo else "image/png",
    }


def read_image(data: bytes, page: int | None) -> dict[str, Any]:
    import pi_heif
    from PIL import Image

    pi_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # It warns at this, and refuses at twice this.
    try:
        image = Image.open(io.BytesIO(data))
    except Image.DecompressionBombError:
        return {"error": f"it has more than {MOST_PIXELS // 10**6} megapixels"}
    # A camera's further frames are previews and depth maps.
    pages = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
    if (page or 1) > pages:
        return {"error": f"it has no page {page}, only {pages}"}
    if pages > 1:
        image.seek((page or 1) - 1)
    # Pillow gives a TIFF's size upright already.
    sideways = image.format != "TIFF" and image.getexif().get(0x0112) in (5, 6, 7, 8)
    width, height = image.size[::-1] if sideways else image.size
    facts = {"width": width, "height": height, "pages": pages if pages > 1 else None}
    return {"facts": facts} | picture(image, data if pages == 1 else None)


def text_of(page: Any) -> str:
    from pypdfium2 import raw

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
    # Each form has a mark of its own for a hyphen that ends a line.
    return text.replace("\r\n", "\n").replace("\x02", "-\n").replace("\ufffe", "-\n").strip()


def string_from(function: Any, *arguments: Any) -> str:
    size = function(*arguments, None, 0)
    function(*arguments, letters := (ctypes.c_ushort * (size // 2))(), size)
    return bytes(letters).decode("utf-16-le", "replace").rstrip("\0").replace("\r\n", "\n").replace("\r", "\n")


def entries_on(page: Any) -> Iterator[str]:
    """What was filled in, typed or noted on a page, which is no part of its text."""
    from pypdfium2 import raw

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
    from pypdfium2 import raw

    if len(text) >= STAMP_TEXT:
        return False
    drawn = page.get_objects((raw.FPDF_PAGEOBJ_IMAGE, *(() if text else (raw.FPDF_PAGEOBJ_PATH,))))
    if len(text) < SCAN_TEXT:
        return any(True for _ in drawn)
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in (part.get_bounds() for part in drawn))
    return bool(area > math.prod(page.get_size()) / 2)


def read_pdf(data: bytes, wanted: int | None) -> dict[str, Any]:
    import pypdfium2

    document = pypdfium2.PdfDocument(data)
    document.init_forms()
    if wanted and wanted > len(document):
        return {"error": f"it has no page {wanted}, only {len(document)}"}
    answer: dict[str, Any] = {"facts": {"pages": len(document)}}
    parts = []
    for number in [wanted] if wanted else range(1, len(document) + 1):
        page = document[number - 1]
        printed = text_of(page)
        text = "\n".join([printed, *entries_on(page)]).strip()
        if not is_picture(page, printed):
            parts.append(f"[page {number}]\n{text}\n")
        elif "image" in answer:
            parts.append(f"[page {number} is a picture: read it with page={number}]\n{text}\n")
        else:
            answer |= picture(page.render(scale=min(2, LONGEST_SIDE / max(page.get_size()))).to_pil())
            parts.append(f"[page {number} is a picture: see the image]\n{text}\n")
    return answer | {"text": "".join(parts)}


if __name__ == "__main__":
    kind, page, _ = json.loads(sys.argv[1])
    json.dump((read_pdf if kind == "pdf" else read_image)(sys.stdin.buffer.read(), page), sys.stdout)
