"""An outline is text: one line an element, with the text that stands between them."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence

from deskhand.base.text import json_size, shorten, truncate
from deskhand.targeting.node import TEXT, Node

MAX_BYTES = 7000
"""The bytes of outline in a reply, which leaves the whole under 8 KB."""
NAME_LENGTH, VALUE_LENGTH = 160, 300
_LIKE_AN_ELEMENT = re.compile(r"[+-]? ?e\d+ ")


def _quoted(text: str, length: int) -> str:
    return json.dumps(shorten(text, length), ensure_ascii=False)


def line(node: Node) -> str:
    """`e7 checkbox "Gift" checked`. Text cannot pass for an element: a line that would is put in quotes."""
    if node.role == TEXT and not node.id:
        text = " ".join(node.name.split())
        return _quoted(text, len(text)) if _LIKE_AN_ELEMENT.match(text) else text
    parts = [node.id, node.role, node.name and _quoted(node.name, NAME_LENGTH)]
    if node.value:
        parts.append(f"value={_quoted(node.value, VALUE_LENGTH)}")
    return " ".join(filter(None, [*parts, *node.states]))


def spaced(text: str) -> str:
    """A line of text that keeps its tabs and spaces, as code and columns need."""
    plain = line(Node("", TEXT, text))
    return re.sub(r"[^\S\t]", " ", text).rstrip() if plain == " ".join(text.split()) else plain


def lines(nodes: Iterable[Node]) -> list[str]:
    return list(filter(None, map(line, nodes)))


def page(all_lines: Sequence[str], offset: int = 0, max_bytes: int = MAX_BYTES) -> tuple[str, int | None]:
    """The lines from `offset` that fit, and the offset of the next page if there is one."""
    shown: list[str] = []
    for text in all_lines[offset:]:
        if json_size(text) > max_bytes:
            shown = shown or [truncate(text, max_bytes - 3) + "…"]
            break
        shown.append(text)
        max_bytes -= json_size(text)  # Its quotes stand for the escaped line break.
    end = offset + len(shown)
    return "\n".join(shown), end if end < len(all_lines) else None


def changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """The lines that went, after `- `, and those that came, after `+ `."""
    found = []
    for kind, old, old_end, new, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            found += [f"- {text}" for text in before[old:old_end]] + [f"+ {text}" for text in after[new:new_end]]
    return found
