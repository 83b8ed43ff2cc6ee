"""An image, or one of its pages or frames."""

import io
from typing import IO

import pi_heif
from PIL import Image, ImageOps

from deskhand.base.pictures import picture
from deskhand.packs.files.converters import ocr
from deskhand.packs.files.converters.model import Ask, Document, Piece, Unreadable, wanted_pages

# Phones take photos of 200 megapixels, which is past Pillow's own limit.
MOST_PIXELS = 250_000_000


def read(file: IO[bytes], ask: Ask) -> Document:
    pi_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # It warns at this, and refuses at twice this.
    try:
        image = Image.open(io.BytesIO(data := file.read()))
    except Image.DecompressionBombError:
        raise Unreadable(f"it has more than {MOST_PIXELS // 10**6} megapixels") from None
    # A camera's further frames are previews and depth maps.
    pages = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
    wanted = wanted_pages(ask, pages)

    def scanned(number: int) -> Piece:
        if pages > 1:
            image.seek(number - 1)
        return Piece(ocr.text_in(ImageOps.exif_transpose(image)) + "\n", {"page": number} if pages > 1 else None)

    if ask.plain:
        return Document(map(scanned, wanted[: ask.scans]), unread=["its later pages"] * (pages > ask.scans))
    if pages > 1:
        image.seek(wanted[0] - 1)
    # Pillow gives a TIFF's size upright already.
    sideways = image.format != "TIFF" and image.getexif().get(0x0112) in (5, 6, 7, 8)
    width, height = image.size[::-1] if sideways else image.size
    facts = {"width": width, "height": height, "pages": pages if pages > 1 else None}
    return Document((), facts, picture(image, data if pages == 1 else None))
