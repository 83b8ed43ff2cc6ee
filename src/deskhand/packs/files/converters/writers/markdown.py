"""Markdown as a tree of plain values, from which both the Word file and the PDF are made. HTML in it stays text."""

import base64
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from deskhand.base.errors import Invalid
from deskhand.packs.files.converters.model import Ask
from deskhand.packs.files.converters.writers import limits

Node = dict[str, Any]
"""`type` is markdown-it's. It has `children` and `text`, and what else its type needs."""
# A list takes two levels, and its text one more.
DEEPEST = 19
_BREAK = re.compile(r"<br ?/?>", re.I)


def _nodes(node: SyntaxTreeNode) -> Iterator[Node]:
    inside = [made for inner in node.children for made in _nodes(inner)]
    made: Node = {"type": node.type, "children": inside, "text": "".join(inner["text"] for inner in inside)}
    match node.type:
        case "inline" | "thead" | "tbody":
            yield from inside
            return
        case "text":  # A table's cell has no other way to break a line.
            for number, text in enumerate(_BREAK.split(node.content)):
                yield from [made | {"type": "hardbreak", "text": "\n"}] * bool(number) + [made | {"text": text}]
            return
        case "softbreak":  # As in a letter's address. Models do not wrap their lines.
            made |= {"type": "hardbreak", "text": "\n"}
        case "code_inline" | "fence" | "code_block":
            made["text"] = node.content.removesuffix("\n")
        case "heading":
            made["level"] = int(node.tag[1])
        case "ordered_list":
            made["start"] = int(node.attrs.get("start", 1))
        case "th" | "td":
            made["align"] = str(node.attrs.get("style", "")).partition(":")[2]
        case "image":
            made["source"] = unquote(str(node.attrs["src"]))
        case "link":
            made["address"] = str(node.attrs["href"])
            if not made["address"].startswith(("https://", "http://", "mailto:")):
                yield from inside
                return
    directions = (unicodedata.bidirectional(letter) for letter in made["text"])
    yield made | {"rtl": next((way != "L" for way in directions if way in ("L", "R", "AL")), False)}


def parsed(text: str) -> Node:
    limits.require_storable(text)
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 2 * DEEPEST}).enable(["table", "strikethrough"])
    tokens = parser.parse(text.removeprefix("\ufeff"))
    if any(token.level > DEEPEST for token in tokens):
        raise Invalid("invalid_arguments", "Lists and quotes go at most nine deep.")
    return next(_nodes(SyntaxTreeNode(tokens)))


def walk(node: Node) -> Iterator[Node]:
    yield node
    for inner in node["children"]:
        yield from walk(inner)


def title_of(tree: Node) -> str:
    return next((str(node["text"]) for node in tree["children"] if node["type"] == "heading"), "")


def sources(file: IO[bytes], text: str) -> dict[str, Any]:
    """The pictures that it names, for the daemon to open under its path rules."""
    return {"sources": list(dict.fromkeys(node["source"] for node in walk(parsed(text)) if node["type"] == "image"))}


def with_pictures(tree: Node, file: IO[bytes]) -> dict[str, bytes]:
    """`file` is a zip of the pictures, named by their order. Each node gets its `file`, and its size in points."""
    nodes, made, archive = [node for node in walk(tree) if node["type"] == "image"], {}, zipfile.ZipFile(file)
    for number, source in enumerate(dict.fromkeys(node["source"] for node in nodes)):
        from PIL import Image

        from deskhand.packs.files.converters import images

        try:
            picture = images.read(io.BytesIO(archive.read(str(number))), Ask())
        except OSError:
            raise Invalid("invalid_arguments", f"{source} is not a picture such as a PNG or a JPEG.") from None
        assert picture.picture
        image = Image.open(io.BytesIO(data := base64.b64decode(picture.picture["image"])))
        if image.format == "WEBP":  # Word does not show it.
            image.save(again := io.BytesIO(), "PNG")
            data = again.getvalue()
        made[name := f"{number}.{'jpg' if image.format == 'JPEG' else 'png'}"] = data
        size = {"width": picture.facts["width"] * 0.75, "height": picture.facts["height"] * 0.75}
        for node in nodes:
            node.update({"file": name, **size} if node["source"] == source else {})
    return made
