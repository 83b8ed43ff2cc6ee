"""The Markdown that Deskhand understands, and a document's sections."""

import functools
import itertools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry
from deskhand.base.text import shorten
from deskhand.packs.documents.text.edits import Edit, applied, lines_of, starts_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

WIKI_LINK = re.compile(r"!?\[\[([^\[\]|\n]+)(?:\|([^\[\]\n]+))?\]\]")
_TOML_FRONT_MATTER = re.compile(r"\+\+\+ *\n(.*?)^\+\+\+ *$", re.DOTALL | re.MULTILINE)
# At an unindented line after a blank one, all blocks have ended but those that wait for a closing mark.
_PASSAGE_END = re.compile(r"\n\n(?=\S)")
_MATHS = ("$$", "\\begin", "\\end")
_MARKS = ("#", "```", "~~~", "<", ">", "+++", *_MATHS)
_RULE = re.compile(r"\n[ \t]*(?:[-=]+[ \t]*\n|---|\.\.\.)")
_BLANK_START = re.compile(r"\A(?:[ \t]*\n)+")
CANDIDATES_SHOWN = 10
Place = tuple[tuple[str, int], ...]
"""The titles that lead to a section, each with the number of equal ones before it. With none, the whole document."""


def _wiki_link(state: "StateInline", silent: bool) -> bool:
    if not (found := WIKI_LINK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        token = state.push("wiki_link", "a", 0)
        token.info, token.content = found[1].strip(), (found[2] or found[1]).strip()
    state.pos = found.end()
    return True


def _toml_front_matter(state: "StateBlock", line: int, _end: int, _silent: bool) -> bool:
    if line or not (found := _TOML_FRONT_MATTER.match(state.src)):
        return False
    state.line = found[0].count("\n") + 1
    token = state.push("front_matter", "", 0)
    token.content, token.map = found[1], [0, state.line]
    return True


@functools.cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.amsmath import amsmath_plugin
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.footnote import footnote_plugin
    from mdit_py_plugins.front_matter import front_matter_plugin
    from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin

    made = MarkdownIt("commonmark", {"tasklists": True, "alerts": True}).enable(["table", "strikethrough"])
    made.use(front_matter_plugin).use(amsmath_plugin).use(gfm_autolink_plugin)
    made.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    made.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    made.inline.ruler.before("link", "wiki_link", _wiki_link)
    made.block.ruler.before("table", "toml_front_matter", _toml_front_matter)
    made.parse("a")  # Rules are compiled on first use, which is not safe from two threads.
    return made


def blocks(text: str, environment: dict[str, Any]) -> list["Token"]:
    """The block structure alone, which is the cheaper half of parsing. Link definitions go into the environment."""
    tokens: list[Token] = []
    parser().block.parse(text, parser(), environment, tokens)
    return tokens


@dataclass
class Section:
    """A heading and all under it, up to the next one that is as important."""

    title: str
    level: int
    line: int
    start: int
    body: int
    end: int
    place: Place
    context: tuple[int, int]
    """From the heading before it to the end of the one after it."""

    @property
    def heading(self) -> str:
        return f"{'#' * self.level} {self.title}"


def _skeleton(text: str) -> tuple[str, list[int]]:
    """The text without the passages that can neither be a heading nor hide one, and where each of its lines was.

    Those are most of a long document, and the parser is slow.
    """
    kept, starts = [], []
    for start, end in itertools.pairwise([0, *(found.end() for found in _PASSAGE_END.finditer(text)), len(text)]):
        passage = text[start:end]
        if not start or any(map(passage.__contains__, _MARKS)) or _RULE.search(f"\n{passage}\n"):
            kept.append(passage)
            starts += [start + offset for offset in starts_of(lines_of(passage))[:-1]]
    return "".join(kept), [*starts, len(text)]


def sections(text: str) -> list[Section]:
    skeleton, starts = _skeleton(text)
    tokens, line, counted = blocks(skeleton, {}), 1, 0
    found: list[Section] = []
    above: list[Section] = []
    equals: Counter[object] = Counter()
    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            (first, last), level = token.map, int(token.tag[1])
            while above and above[-1].level >= level:
                ended = above.pop()
                ended.end, ended.context = starts[first], (ended.context[0], starts[last])
            title = " ".join(tokens[number + 1].content.split())
            line, counted = line + text.count("\n", counted, starts[first]), starts[first]
            within = above[-1].place if above else ()
            place = (*within, (title, equals[within, title]))
            equals[within, title] += 1
            context = found[-1].start if found else 0, len(text)
            found.append(Section(title, level, line, starts[first], starts[last], len(text), place, context))
            above.append(found[-1])
    return found


def _plain(title: str) -> str:
    return " ".join(re.sub(r"[*_`]|\{#[^}]*\}", "", unicodedata.normalize("NFKC", title)).casefold().split())


def section(text: str, name: str) -> Section:
    """By `Title`, `## Title`, `Parent > Title` or, among equals, `Title@LINE`."""
    every, name = sections(text), name.strip()
    found = [one for one in every if name in (one.title, one.heading)] or _loosely(every, name)
    if len(found) == 1:
        return found[0]
    if found:
        names = [f"{one.title}@{one.line}" for one in found[:CANDIDATES_SHOWN]]
        message = f"{len(found)} headings match. Give `Parent > Title`, or one of: {', '.join(names)}."
        raise Conflict("ambiguous_heading", message, retry=Retry.FIX_ARGUMENTS, candidates=names)
    from rapidfuzz import fuzz, process

    close = process.extract(name, [one.title for one in every], scorer=fuzz.WRatio, processor=_plain, limit=3)
    names = [shorten(title, 200) for title, *_ in close]
    hint = f"The nearest: {'; '.join(names)}. `outline` lists them all." if names else "The document has none."
    raise NotFound("heading_not_found", f"No heading is {shorten(name, 200)!r}. {hint}", candidates=names or None)


def _loosely(every: list[Section], name: str) -> list[Section]:
    if placed := [one for one in every if name == f"{one.title}@{one.line}"]:
        return placed
    *parents, title = (_plain(part.lstrip("# ")) for part in name.split(" > "))

    def is_under(one: Section) -> bool:
        remaining = (_plain(outer) for outer, _ in one.place[:-1])
        return all(parent in remaining for parent in parents)

    return [one for one in every if _plain(one.title) == title and is_under(one)]


def with_section(text: str, old: Section, content: str) -> str:
    """Content that brings no heading of the same rank keeps the old one. The blank lines around it stay.

    Every other heading must still be one afterwards, or the next write to this section would take its text too.
    """
    if content := _BLANK_START.sub("", content):
        first = next(iter(sections(content)), None)
        if not (first and first.start == 0 and (first.level <= old.level or first.title == old.title)):
            body = text[old.body : old.end]
            gap = body[: len(body) - len(body.lstrip("\n"))] if body.strip() else "\n"
            content = text[old.start : old.body].rstrip("\n") + "\n" + gap + content
        was = text[old.start : old.end]
        content = content.rstrip("\n") + was[len(was.rstrip("\n")) :]
    # Parsing is slow, and only maths depends on what stands further off: it is no block unless it is closed.
    low, high = (0, len(text)) if any(map(content.__contains__, _MATHS)) else old.context
    start, end, near = old.start - low, old.end - low, text[low:high]
    others = [one for one in sections(near) if not start <= one.start < end]
    # A paragraph runs into an underlined heading, and HTML into any, unless a blank line parts them.
    for above, below in ("", ""), ("", "\n"), ("\n", ""), ("\n", "\n"):
        edit = Edit(start, end, above + content + below)
        result = applied(near, [edit])
        starts = {one.start for one in sections(result)}
        lost = [one for one in others if one.start + edit.growth * (one.start > start) not in starts]
        if not lost and (not content or start + len(above) in starts):
            return text[:low] + result + text[high:]
    raise Invalid(
        "INVALID_TEXT",
        f"Nothing was written: {shorten((lost or [old])[0].heading, 200)!r} would no longer be a heading. "
        "Close every code fence, HTML comment and `$$` that the content opens.",
    )
