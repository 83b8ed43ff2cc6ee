"""Images, and PDFs, whose pages may be images."""

import base64
import io
import json
import sys
from typing import Any

LONGEST_SIDE = 2000
IMAGE_BYTES = 3_000_000
# A scan can carry a page number or a scanner's stamp as real text.
SCAN_TEXT = 40


def picture(image: Any, original: bytes | None = None) -> dict[str, Any]:
    """As it is if models take it so; otherwise upright, scaled down, and as PNG or JPEG."""
    from PIL import ImageOps

    upright = image.getexif().get(0x0112, 1) == 1
    usual = upright and image.format in ("PNG", "JPEG", "WEBP") and image.mode != "CMYK"
    if original and usual and max(image.size) <= LONGEST_SIDE and len(original) <= IMAGE_BYTES:
        image.load()
        return {"image": base64.b64encode(original).decode(), "media_type": f"image/{image.format.lower()}"}
    photo = image.format in ("JPEG", "MPO", "HEIF", "AVIF")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Converting would clip it to white.
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    encoded = io.BytesIO()
    if not photo:
        image.save(encoded, "PNG")
    if photo := photo or encoded.tell() > IMAGE_BYTES:
        image.convert("RGB").save(encoded := io.BytesIO(), "JPEG", quality=85)
    return {
        "image": base64.b64encode(encoded.getvalue()).decode(),
        "media_type": "image/jpeg" if photo else "image/png",
    }


def read_image(data: bytes, page: int | None) -> dict[str, Any]:
    import pi_heif
    from PIL import Image

    pi_heif.register_heif_opener()
    image = Image.open(io.BytesIO(data))
    pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    if (page or 1) > pages:
        return {"error": f"it has no page {page}, only {pages}"}
    if pages > 1:
        image.seek((page or 1) - 1)
    facts = {"width": image.width, "height": image.height, "pages": pages if pages > 1 else None}
    return {"facts": facts} | picture(image, data)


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
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").strip()
        drawn = (pypdfium2.raw.FPDF_PAGEOBJ_IMAGE, *(() if text else (pypdfium2.raw.FPDF_PAGEOBJ_PATH,)))
        if len(text) >= SCAN_TEXT or not any(True for _ in page.get_objects(drawn)):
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
