"""Outlines, readable text and logs."""

import contextlib
import re
from dataclasses import dataclass, field, replace

from deskhand.base.errors import Conflict
from deskhand.base.text import shorten
from deskhand.packs.browser.driver import TOP, Frame, Navigated
from deskhand.packs.browser.reading import frames, pdfs
from deskhand.packs.browser.tab import Element
from deskhand.packs.browser.visit import Visit
from deskhand.targeting import outline
from deskhand.targeting.node import TEXT, Node

# More than fit in any one reply.
PAGE_ITEMS = 1500
TEXT_LENGTH, PARAGRAPH_LENGTH = 300, 2000
REACH = {"interactive": 0.75, "leaf": 0.75, "visible": 0, "content": None}
PDF = "This is a PDF in the browser's viewer, which gives no text. Open its address with browser_do, and use read."
EDITORS_READ = 8


@dataclass
class Sight:
    near: list[Node] = field(default_factory=list)
    far: list[Node] = field(default_factory=list)
    more: bool = False
    note: str | None = None
    loading: bool = False


async def look(visit: Visit, scope: str, offset: int = 0, frame: Frame = TOP, inside: Element | None = None) -> Sight:
    """What is near the viewport comes first, then what is below it, then what is above. Only paging needs the rest."""
    prose = scope == "content"
    if prose and frame is TOP and not inside and (pdf := await pdfs.opened(visit)):
        text = await pdfs.text_of(visit, pdf[1])
        return Sight([Node("", TEXT, text)], note=None if text.strip() else "This is a PDF with no text to read.")
    request = {"whole": bool(offset), "prose": prose, "limit": offset + PAGE_ITEMS}
    if not inside and REACH[scope] is not None:
        request["reach"] = REACH[scope]  # type: ignore[assignment]
    with contextlib.suppress(Navigated):
        await visit.page.uncover(frame, force=False, listeners=not prose)
    answer = await (visit.about(inside, "outline", **request) if inside else visit.look(frame, "outline", **request))
    sight, entered = Sight(more=answer["more"], note=PDF if answer["pdf"] else None, loading=answer["loading"]), 0
    editors = 0
    for described in answer["nodes"]:
        nodes = sight.far if described.get("far") else sight.near
        if "id" not in described:
            nodes.append(Node("", TEXT, described["name"]))
            continue
        element = visit.tab.elements.note(described, frame, answer["document"])
        nodes.append(element.node)
        if (
            prose
            and element.node.role == "textbox"
            and (editors := editors + ("editor" in element.node.states)) <= EDITORS_READ
        ):
            nodes[-1:] = await _with_whole_text(visit, element)
        if element.node.role == "iframe" and (entered := entered + 1) <= frames.FRAME_LIMIT:
            if isinstance(child := await frames.try_enter(visit, element), str):
                nodes[-1] = replace(element.node, states=(child,))
                continue
            framed = await look(visit, scope, offset, child)
            nodes += framed.near
            sight.far += framed.far
            sight.more |= framed.more
    visit.tab.elements.seen_together([*sight.near, *sight.far])
    return sight


async def _with_whole_text(visit: Visit, field: Element) -> list[Node]:
    """A field's line gives only the start of a long text. An editor is asked for what it has not drawn."""
    node = field.node
    if {"editor", "terminal"}.intersection(node.states) or len(node.value or "") > outline.VALUE_LENGTH:
        with contextlib.suppress(Conflict):
            if (text := (await visit.about(field, "wholeText")).get("text")) is not None:
                return [replace(node, value=None), Node("", TEXT, text, states=("verbatim",))]
    return [node]


def lines(nodes: list[Node], scope: str) -> list[str]:
    return [text for node in nodes for text in _lines(node, scope) if text or "verbatim" in node.states]


def _lines(node: Node, scope: str) -> list[str]:
    if node.role == "heading" and scope == "content":
        return ["#" * min(int(node.states[0].removeprefix("level=")), 6) + " " + node.name]
    if node.id:
        return [outline.line(node)]
    text = node.name.rstrip()
    if scope == "interactive":
        return [outline.line(replace(node, name=shorten(text, TEXT_LENGTH)))]
    parts = [
        part
        for row in text.split("\n")
        for part in re.findall(rf".{{1,{PARAGRAPH_LENGTH}}}(?: |$)|.{{1,{PARAGRAPH_LENGTH}}}", row) or [""]
    ]
    return [outline.spaced(part) for part in parts if part.strip() or (text and "verbatim" in node.states)]
