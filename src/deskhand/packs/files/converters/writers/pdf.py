"""A PDF from Markdown, set by Typst. The text reaches `page.typ` as data, and is never read as Typst's code."""

import base64
import json
import re
from pathlib import Path
from typing import IO, Any

import typst

from deskhand.base.errors import Invalid
from deskhand.packs.files.converters.writers import markdown, result


def _as_text(picture: bytes, width: float, height: float) -> str:
    """Typst is given only text, so a picture goes inside an SVG."""
    address = f"data:image/{'png' if picture[1:4] == b'PNG' else 'jpeg'};base64,{base64.b64encode(picture).decode()}"
    size = f'width="{width}" height="{height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{address}"/></svg>'


def write(file: IO[bytes], text: str, paper: str) -> dict[str, Any]:
    pictures = markdown.with_pictures(tree := markdown.parsed(text), file)
    shown = {node["file"]: node for node in markdown.walk(tree) if node["type"] == "image"}
    inputs = {name: _as_text(pictures[name], node["width"], node["height"]) for name, node in shown.items()}
    given = {"tree": tree, "title": markdown.title_of(tree), "paper": {"letter": "us-letter"}.get(paper, paper)}
    inputs["given"], layout = json.dumps(given), Path(__file__).with_name("page.typ").read_bytes()
    try:
        # PDF/A forbids a letter that no font has, which would otherwise be drawn as an empty box in silence.
        return result(typst.compile(layout, format="pdf", sys_inputs=inputs, pdf_standards=["a-2b"]))
    except typst.TypstError as error:
        if missing := re.search(r"the text (.*?) could not be displayed", str(error)):
            raise Invalid(
                "missing_font",
                f"No font on this computer has {missing[1]}. Leave it out, write a .docx, or have the person install "
                "the Noto fonts.",
            ) from None
        raise
