"""Rewriting a document's prose and nothing else.

The parser says which lines hold prose. Within them, each stretch that is not prose is swapped for one placeholder
while the rules run. A block that would then parse differently is left as it was.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

from deskhand.packs.documents.text import edits, markdown

# Code points that Unicode sets aside for a program's own use.
OPAQUE = "\ufdd0"
WORDLIKE = "\ufdd1"
"""Stands for what is spaced like a Latin word, such as an address."""
PASSES, BRACKETS_LIMIT = 8, 64

_TO_A_BREAK = r"[^\s<>\"`\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f\u201c\u201d\u2014\u2026]"
_NOT_PROSE = re.compile(
    rf"""
      ^(?:[ \t]*(?:>|(?:[-+*]|\d{{1,9}}[.)]|\#{{1,6}}|\[[ xX]\])(?=[ \t])))+[ \t]*     # What begins a line
    | (?P<ticks>`+)(?!`)(?s:.*?)(?<!`)(?P=ticks)(?!`) | `+
    | \\\((?s:.*?)\\\) | \\\[(?s:.*?)\\\] | \\begin\{{(?P<environment>[a-z*]+)\}}(?s:.*?)\\end\{{(?P=environment)\}}
    | \\.
    | \$\$(?s:.+?)\$\$ | \$(?!\s)(?:[^$\\`]|\\.)+(?<!\s)\$(?!\d) | \$\ [^$`\n]+\ \$(?!\d)
    | <!--(?s:.*?)--> | <\?(?s:.*?)\?> | <!\[CDATA\[(?s:.*?)\]\]>
    | <(?i:(?P<tag>code|kbd|samp|var|tt|pre|script|style|textarea|math|svg)\b(?s:.*?)</(?P=tag)\s*>)
    | </?[A-Za-z](?:"[^"]*"|'[^']*'|[^<>"'])*> | <[^\s<>]+@[^\s<>]+>
    | &\#?[A-Za-z0-9]+;
    | \{{\{{.*?\}}\}} | \{{%.*?%\}} | \{{[\#.:][^{{}}\n]*\}}                             # Templates and attributes
    | !?\[\[[^\[\]\n]+\]\] | \[\^[^\]\s]+\]:? | \[[@!][^\]\n]*\]
    | (?P<target>\]\() | \]\[[^\[\]]*\] | (?P<label>!?\[(?=(?P<name>[^\[\]]+)\](?!\(|\[[^\]]))) | !\[
    | (?<![A-Za-z0-9]):[a-z][a-z0-9_+-]*:(?![A-Za-z0-9])                                # An emoji by its name
    | (?<![A-Za-z0-9.])(?:\.\.?|~)/{_TO_A_BREAK}+
    | (?<![A-Za-z0-9])(?P<word>
        (?:[A-Za-z][A-Za-z0-9+.-]{{0,30}}://|www\.|mailto:|[A-Za-z]:\\){_TO_A_BREAK}+
      | [A-Za-z0-9][A-Za-z0-9._%+-]{{0,63}}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+
      | (?:[A-Za-z0-9-]{{1,63}}\.){{1,5}}(?:com|org|net|io|dev|edu|gov|cn|jp|tw|hk)/{_TO_A_BREAK}*
    )
    | [{OPAQUE}{WORDLIKE}]
    """,
    re.VERBOSE | re.MULTILINE,
)
_IN_A_TARGET = re.compile(r"""\\.|(?<=\s)"[^"]*"|(?<=\s)'[^']*'|<[^<>\n]*>|[()]""")
_PLACEHOLDER = re.compile(f"[{OPAQUE}{WORDLIKE}]")


def rewritten(text: str, rules: Callable[[str], str], concerns: re.Pattern[str]) -> str:
    """Apply the rules to each block of prose in which the pattern is found, until they have nothing more to do."""
    environment: dict[str, Any] = {}
    tokens, starts = markdown.blocks(text, environment), edits.starts_of(edits.lines_of(text))
    spans = dict.fromkeys((token.map[0], token.map[1]) for token in tokens if token.type == "inline" and token.map)
    references = environment.get("references", {})
    changes = []
    for first, last in spans:
        if concerns.search(block := text[starts[first] : starts[last]]):
            changes.append(edits.Edit(starts[first], starts[last], _ruled_until_stable(block, rules, references)))
    return edits.applied(text, changes)


def _ruled_until_stable(block: str, rules: Callable[[str], str], references: dict[str, Any]) -> str:
    current = block
    for _ in range(PASSES):
        masked, hidden = _masked(current, references)
        if (ruled := rules(masked)) == masked:
            return current if current == block or _shape(current, references) == _shape(block, references) else block
        current = edits.applied(
            ruled, (edits.Edit(*at.span(), was) for at, was in zip(_PLACEHOLDER.finditer(ruled), hidden, strict=True))
        )
    return block


def _masked(block: str, references: dict[str, Any]) -> tuple[str, list[str]]:
    spans = list(_not_prose(block, references))
    return edits.applied(block, spans), [block[start:end] for start, end, _ in spans]


def _not_prose(block: str, references: dict[str, Any]) -> Iterator[edits.Edit]:
    from markdown_it.common.utils import normalizeReference

    position = 0
    while found := _NOT_PROSE.search(block, position):
        start, position = found.span()
        if found["target"]:
            position = _end_of_target(block, position)
        elif found["label"] and normalizeReference(found["name"]) in references:
            position = found.end("name") + 1  # Its text is also the name of its definition.
        elif found["label"] == "[":
            continue
        elif found["word"] and (cut := found["word"].find("](")) > 0:
            position = start + cut  # An address that is a link's text.
        yield edits.Edit(start, position, WORDLIKE if found["word"] else OPAQUE)


def _end_of_target(block: str, start: int) -> int:
    """Past the bracket that closes a link's destination and title."""
    depth = 1
    for found in itertools.islice(_IN_A_TARGET.finditer(block, start), BRACKETS_LIMIT):
        if not (depth := depth + {"(": 1, ")": -1}.get(found[0], 0)):
            return found.end()
    return start


def _shape(block: str, references: dict[str, Any]) -> list[tuple[object, ...]]:
    """All that a block parses to, apart from its words and its bare addresses."""
    if not re.search(r"[*_~`$\[<|\\]|^\s*[\d#>+=-]", block, re.MULTILINE):
        return []
    tokens = markdown.parser().parse(block.lstrip(), {"references": references})
    return [
        (token.type, token.attrs.get("href"), token.attrs.get("src"), "" if token.children else token.content)
        for outer in tokens
        for token in (outer, *(outer.children or ()))
        if token.type not in ("text", "inline", "softbreak", "paragraph_open", "paragraph_close")
        and token.info != "auto"
    ]
