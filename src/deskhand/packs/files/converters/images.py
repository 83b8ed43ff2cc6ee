"""An image, or one of its pages or frames."""

import io
import json
import sys
from typing import Any

import pi_heif
from PIL import Image

from deskhand.base.pictures import picture

# Phones take photos of 200 megapixels, which is past Pillow's own limit.
MOST_PIXELS = 250_000_000


def read_image(data: bytes, page: int | None) -> dict[str, Any]:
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


if __name__ == "__main__":
    page, _ = json.loads(sys.argv[1])
    json.dump(read_image(sys.stdin.buffer.read(), page), sys.stdout)
