"""What a page's styles do to its meaning: struck, raised, lowered and hidden text, and symbol fonts.

Selectors of tags, classes and ids are followed, alone or nested. Rules for some states or screens only are passed over.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString

from deskhand.packs.files.converters import marks

_DECLARATION = re.compile(
    r"(?:^|;)\s*(text-decoration|vertical-align|position|top|bottom|display|visibility|font)(?:-line|-family)?\s*:([^;]*)"
)
_COMPOUND = re.compile(r"(\*|[\w-]+)?([.#][\w-]+)*")
_LENGTH = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))[a-z%]+")
INLINE = ("span", "font", "a", "b", "i", "strong", "em", "small")
IMPORTANT = "!important"


class Rule(NamedTuple):
    weight: tuple[int, ...]
    steps: list[set[str]]
    """The names that the element needs, and then those that its ancestors need."""
    declared: list[tuple[str, str]]


def _blocks(sheet: str) -> Iterator[tuple[str, str]]:
    """Each rule's selectors and declarations."""
    heads, last = list[str](), ""
    for piece in re.split(r"([{}])", re.sub(r"(?s)/\*.*?(\*/|$)|<!--|-->", "", sheet)):
        if piece == "{":
            heads.append(last.rpartition(";")[2].strip())
        elif piece == "}" and heads:
            head = heads.pop()
            if not heads or (len(heads) == 1 and re.fullmatch(r"@media[^(]*\b(screen|all)\b[^(]*", heads[0])):
                yield head, last
        last = piece


def _names(element: Tag) -> set[str]:
    return {"*", element.name, f"#{element.get('id')}", *(f".{one}" for one in element.get_attribute_list("class"))}


def _shift(style: dict[str, str]) -> float:
    if (align := style.get("vertical-align", "")) in ("super", "sub"):
        return 1 if align == "super" else -1
    moved = (("top", -1), ("bottom", 1)) if style.get("position") == "relative" else ()
    lengths = ((_LENGTH.fullmatch(style.get(name, "")), way) for name, way in (("vertical-align", 1), *moved))
    return sum(float(found[1]) * way for found, way in lengths if found)


class Styles:
    def __init__(self, sheets: Iterable[str]) -> None:
        self._rules: dict[str, list[Rule]] = defaultdict(list)
        for number, (selectors, body) in enumerate(block for sheet in sheets for block in _blocks(sheet)):
            for selector in selectors.split(",") if (declared := _DECLARATION.findall(body.lower())) else ():
                parts = selector.replace(">", " ").split()[::-1]
                if parts and all(map(_COMPOUND.fullmatch, parts)):
                    named = (re.findall(r"[.#]?[\w-]+|\*", part) for part in parts)
                    steps = [{one if one[0] in ".#" else one.lower() for one in step} for step in named]
                    weight = (selector.count("#"), selector.count("."), sum(map(len, steps)), number)
                    self._rules[min(steps[0])].append(Rule(weight, steps, declared))

    def of(self, element: Tag) -> dict[str, str]:
        names, rules = _names(element), []
        for rule in (rule for name in names for rule in self._rules.get(name, ())):
            above = map(_names, element.parents)
            if rule.steps[0] <= names and all(any(step <= held for held in above) for step in rule.steps[1:]):
                rules.append(rule)
        declared = [("font", str(element["face"]).lower())] if element.has_attr("face") else []
        declared += [("display", "none")] * element.has_attr("hidden")
        declared += [one for rule in sorted(rules, key=lambda rule: rule.weight) for one in rule.declared]
        declared += _DECLARATION.findall(str(element.get("style", "")).lower())
        declared.sort(key=lambda one: IMPORTANT in one[1])
        return {name: held.replace(IMPORTANT, "").strip() for name, held in declared}


class Inherited(NamedTuple):
    font: str = ""
    struck: bool = False
    is_in_strike: bool = False
    hidden_by: int = 0


def _font(declared: str) -> str:
    """The first choice, which may follow a size."""
    return re.sub(r"^.*\d(pt|px|r?em|%)\S*\s+", "", declared.partition(",")[0]).strip("'\" ")


def write_out(page: BeautifulSoup, sheets: Iterable[str]) -> None:
    """Turns what the styles say into tags and text."""
    styles, inherited = Styles(sheets), {id(page): Inherited()}
    hidden: dict[int, list[NavigableString]] = defaultdict(list)
    for node in list(page.descendants):
        above = inherited[id(node.parent)]
        if isinstance(node, Tag):
            style = styles.of(node)
            is_hidden = style.get("display") == "none" or style.get("visibility") == "hidden"
            inherited[id(node)] = Inherited(
                above.font if style.get("font", "inherit") == "inherit" else _font(style["font"]),
                above.struck or "line-through" in style.get("text-decoration", ""),
                above.is_in_strike or node.name in ("s", "del", "strike"),
                above.hidden_by or id(node) * is_hidden,
            )
            is_shifted = node.name in INLINE and (shift := _shift(style))
            if is_shifted and not (node.find(("sup", "sub", "img")) or node.find_parent(("sup", "sub"))):
                inherited[id(node.wrap(page.new_tag("sup" if shift > 0 else "sub")))] = above
        elif type(node) is NavigableString and node.strip():
            text = node
            if above.font in marks.SYMBOL_FONTS:
                node.replace_with(text := NavigableString(marks.in_font(node, above.font)))
            if above.struck and not above.is_in_strike:
                text.wrap(page.new_tag("del"))
            if above.hidden_by:
                hidden[above.hidden_by].append(text)
    for texts in hidden.values():
        texts[0].insert_before("[hidden: ")
        texts[-1].insert_after("]")
