"""A Word file as Markdown."""

import io
import json
import sys
from typing import Any

OLE = b"\xd0\xcf\x11\xe0"


def read_word(data: bytes) -> dict[str, Any]:
    import mammoth
    from markdownify import markdownify

    if data.startswith(OLE):
        return {"error": "it has a password, or is in Word's old format. Save it as .docx with no password"}
    unread = mammoth.images.img_element(lambda image: {"src": "image"})
    html = mammoth.convert_to_html(io.BytesIO(data), convert_image=unread).value
    options: dict[str, Any] = {"escape_underscores": False, "escape_asterisks": False, "table_infer_header": True}
    return {"text": markdownify(html, heading_style="ATX", bullets="-", **options).strip() + "\n"}


if __name__ == "__main__":
    json.dump(read_word(sys.stdin.buffer.read()), sys.stdout)
