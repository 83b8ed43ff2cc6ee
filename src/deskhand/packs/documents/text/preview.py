"""Markdown as a tree of elements for the dashboard to build. It is never HTML, so nothing in a document can run."""

import html
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from deskhand.packs.documents.text import markdown

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from markdown_it.token import Token

PREVIEW_LIMIT = 200_000
FORMULA_LIMIT = 5000
Node = str | list[Any]
"""Text, or a tag, its attributes and then its children."""

_MATH_TAGS = re.compile(
    r"math|m(i|n|o|text|space|row|frac|sqrt|root|style|padded|phantom|su[bp]|subsup|under|over|underover|table|t[rd])"
)
_MATH_ATTRIBUTES = frozenset(
    {"display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent", "linethickness", "width"}
    | {"minsize", "maxsize", "lspace", "rspace", "movablelimits", "scriptlevel", "columnalign"}
)


def preview(text: str, line: int = 0) -> dict[str, Any]:
    """Of a long text, the part around a line. `first` and `last` are the lines at which it was cut, if it was."""
    start, end = _part(text, line) if len(text) > PREVIEW_LIMIT else (0, len(text))
    first = text.count("\n", 0, start)
    return {
        "nodes": _tree(markdown.parser().parse("\n" * bool(start) + text[start:end]), first - bool(start)),
        "first": first if start else None,
        "last": first + text.count("\n", start, end) if end < len(text) else None,
    }


def _part(text: str, line: int) -> tuple[int, int]:
    """It begins at a heading if one is near, since that is sure to be outside any code block."""
    middle = len(text) - len(text.split("\n", line)[-1])
    start, reach = max(middle - PREVIEW_LIMIT // 4, 0), PREVIEW_LIMIT // 4
    if start:
        headings = [one.start for one in markdown.sections(text[:middle]) if start - reach < one.start <= start]
        start = headings[-1] if headings else text.rfind("\n\n", max(start - reach, 0), start) + 1 or start
    end = middle + reach
    return start, len(text) if end >= len(text) else text.find("\n", end, end + reach) + 1 or end


def _tree(tokens: Sequence["Token"], first_line: int = 0) -> list[Node]:
    stack: list[list[Any]] = [[]]
    for token in tokens:
        if token.type.startswith("paragraph") and token.hidden:
            continue
        if token.nesting == -1:
            stack.pop()
        elif token.type == "inline":
            stack[-1] += _tree(token.children or ())
        else:
            stack[-1].append(node := _opened(token) if token.nesting else _leaf(token))
            if isinstance(node, list):
                stack += [node] if token.nesting else []
                node[1] |= {"data-line": first_line + token.map[0]} if token.map else {}
    return stack[0]


def _opened(token: "Token") -> list[Any]:
    match token.type:
        case "link_open":
            return ["a", _destination(str(token.attrs["href"])) | {"title": token.attrs.get("title")}]
        case "list_item_open" if "checked" in token.meta:
            return ["li", {"class": "task"}, ["input", {"type": "checkbox", "checked": token.meta["checked"]}]]
        case "th_open" | "td_open":
            return [token.tag, {"class": str(token.attrs.get("style", "")).removeprefix("text-align:")}]
        case "footnote_reference_open":
            return ["div", {"class": "footnote"}, ["sup", {}, token.meta["label"]]]
    return [token.tag, {name: token.attrs[name] for name in ("class", "start") if name in token.attrs}]


def _destination(address: str) -> dict[str, Any]:
    if re.match(r"https?://|mailto:", address, re.IGNORECASE):
        return {"href": address}
    return {} if re.match(r"[\w+.-]+:|//", address) else {"data-path": unquote(address)}


def _leaf(token: "Token") -> Node:
    match token.type:
        case "softbreak":
            return "\n"
        case "hardbreak" | "hr":
            return [token.tag, {}]
        case "code_inline":
            return ["code", {}, token.content]
        case "html_inline":
            return ["code", {"class": "raw"}, token.content]
        case "fence" | "code_block" | "html_block" | "front_matter":
            label = {"html_block": "HTML, not run", "front_matter": "front matter"}.get(token.type, token.info.strip())
            return ["pre", {"data-label": label or None}, ["code", {}, token.content.removesuffix("\n")]]
        case "math_inline":
            return _formula(token.content, "inline")
        case "math_inline_double" | "math_block" | "math_block_label" | "amsmath":
            return ["span", {"class": "formula"}, _formula(token.content, "block")]
        case "wiki_link":
            return ["a", {"data-wiki": token.info}, token.content]
        case "footnote_ref":
            return ["sup", {}, token.meta["label"]]
        case "image":
            return ["img", _destination(str(token.attrs["src"])) | {"alt": token.content}]
    return token.content


def _formula(latex: str, display: str) -> Node:
    from latex2mathml.converter import convert_to_element

    try:
        if len(latex) <= FORMULA_LIMIT:
            return _mathml(convert_to_element(latex.strip(), display=display))
    except Exception:  # Half-typed LaTeX raises a dozen errors with no base in common.
        pass
    return ["code", {"class": "raw"}, latex]


def _mathml(element: "Element") -> Node:
    tag = element.tag if _MATH_TAGS.fullmatch(element.tag) else "mrow"
    attributes = {name: value for name, value in element.attrib.items() if name in _MATH_ATTRIBUTES}
    return [tag, attributes, html.unescape(element.text or ""), *map(_mathml, element)]
