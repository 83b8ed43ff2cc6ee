"""A PDF from Markdown, set by Typst. The text reaches `page.typ` as data, and is never read as Typst's code."""

import base64
import json
import re
from pathlib import Path
from typing import IO, Any

import typst

from deskhand.base.errors import Invalid
from deskhand.packs.files.converters.writers import markdown, result

# Chinese, Japanese and Thai break between any letters.
_WORD = re.compile(r"[^ \t\n\u0e00-\u0eff\u2e80-\u9fff]+|\S")


def _as_text(picture: bytes, width: float, height: float) -> str:
    """Typst is given only text, so a picture goes inside an SVG."""
    address = f"data:image/{'png' if picture[1:4] == b'PNG' else 'jpeg'};base64,{base64.b64encode(picture).decode()}"
    size = f'width="{width}" height="{height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{address}"/></svg>'


def _longest_words(table: markdown.Node) -> list[list[str]]:
    """For each column, the few that may decide its width. A word of 30 letters is broken."""
    columns = zip(*(row["children"] for row in table["children"]), strict=True)
    words = ({word for cell in column for word in _WORD.findall(cell["text"])} for column in columns)
    return [
        sorted({one if len(one) < 30 else one[:10] for one in some}, key=lambda one: (-len(one), one))[:8]
        for some in words
    ]


def write(file: IO[bytes], text: str, paper: str) -> dict[str, Any]:
    pictures = markdown.with_pictures(tree := markdown.parsed(text), file)
    for table in (node for node in markdown.walk(tree) if node["type"] == "table"):
        table["words"] = _longest_words(table)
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
