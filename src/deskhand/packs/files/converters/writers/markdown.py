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
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.footnote import footnote_plugin

from deskhand.base.errors import Invalid
from deskhand.packs.files.converters.model import Ask
from deskhand.packs.files.converters.writers import limits

Node = dict[str, Any]
"""`type` is markdown-it's. It has `children` and `text`, and what else its type needs."""
# A list takes two levels, and its text one more.
DEEPEST = 19
_BREAK = re.compile(r"<br ?/?>", re.I)
_CODE = re.compile(r"(?<!`)(`+)[^`]+\1(?!`)")


def _leaf(kind: str, text: str) -> Node:
    return {"type": kind, "children": [], "text": text, "rtl": False}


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
        case "footnote_ref":
            made = _leaf("sup", node.meta["label"])
        case "footnote_reference":  # The note stays where it was written, after its raised label.
            if not inside or inside[0]["type"] != "paragraph":
                inside.insert(0, _leaf("paragraph", ""))
            inside[0]["children"][:0] = [_leaf("sup", node.meta["label"]), _leaf("text", " ")]
            yield from inside
            return
        case "definition":  # One that no link uses is a line of text, such as "[Source]: Eurostat".
            if node.content:
                yield _leaf("paragraph", node.content) | {"children": [_leaf("text", node.content)]}
            return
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
                if (address := unquote(made["address"])) not in ("", made["text"]) and not address.startswith("#"):
                    yield _leaf("text", f" ({address})")
                return
    directions = (unicodedata.bidirectional(letter) for letter in made["text"])
    yield made | {"rtl": next((way != "L" for way in directions if way in ("L", "R", "AL")), False)}


def _cells_in(line: str) -> int:
    return len(escapedSplit(line.lstrip("> \t").removeprefix("|").rstrip("| \t")))


def _mend_rows(tokens: list[Token], lines: list[str]) -> bool:
    """Markdown drops the cells that a row has beyond its header's, and takes a | in code for the end of one."""
    width, is_mended = 0, False
    for token in tokens:
        width = 0 if token.type == "table_open" else width + (token.type == "th_open")
        if token.type == "tr_open" and width and token.map and _cells_in(line := lines[at := token.map[0]]) > width:
            lines[at], is_mended = _CODE.sub(lambda code: re.sub(r"(?<!\\)\|", r"\\|", code[0]), line), True
            if (count := _cells_in(lines[at])) > width:
                raise Invalid(
                    "invalid_arguments",
                    f"The table's row on line {at + 1} has {count} cells, and its header has {width}. Add a heading, "
                    "or write a | that is text as \\|.",
                )
    return is_mended


def _keep_unused_definitions(tokens: list[Token], lines: list[str]) -> None:
    inline = [inner for token in tokens for inner in token.children or ()]
    used = {inner.meta.get("label") for inner in inline if inner.type in ("link_open", "image")}
    for token in tokens:
        if token.type == "definition" and token.map:
            written = " ".join(line.strip() for line in lines[slice(*token.map)])
            token.content = "" if token.meta["id"] in used else written[written.find("[") :]
            used.discard(token.meta["id"])


def parsed(text: str) -> Node:
    limits.require_storable(text)
    options = {"html": False, "maxNesting": 2 * DEEPEST, "inline_definitions": True, "store_labels": True}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    if _mend_rows(tokens := parser.parse("\n".join(lines)), lines):
        tokens = parser.parse("\n".join(lines))
    _keep_unused_definitions(tokens, lines)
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
