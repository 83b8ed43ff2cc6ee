"""A picture in a form and size that models take."""

import base64
import io
from typing import Any

from PIL import Image, ImageOps

LONGEST_SIDE = 2000
IMAGE_BYTES = 3_000_000


def picture(image: Any, original: bytes | None = None) -> dict[str, Any]:
    """As it is if models take it so; otherwise upright, scaled down, and as PNG or JPEG."""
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
