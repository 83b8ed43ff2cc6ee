"""Outlines, readable text and logs."""

import contextlib
import re
from dataclasses import dataclass, field, replace

from deskhand.base.errors import ToolError
from deskhand.base.text import shorten
from deskhand.packs.browser import sites
from deskhand.packs.browser.driver import TOP, Frame, Navigated
from deskhand.packs.browser.reading import frames
from deskhand.packs.browser.tab import Element
from deskhand.packs.browser.visit import Visit
from deskhand.targeting import outline
from deskhand.targeting.node import TEXT, Node

# More than fit in any one reply.
PAGE_ITEMS = 1500
TEXT_LENGTH, PARAGRAPH_LENGTH = 300, 2000
REACH = {"interactive": 0.75, "leaf": 0.75, "visible": 0, "content": None}
PDF = "This is a PDF, whose text the browser does not give."


@dataclass
class Sight:
    near: list[Node] = field(default_factory=list)
    far: list[Node] = field(default_factory=list)
    more: bool = False
    note: str | None = None


async def look(visit: Visit, scope: str, offset: int = 0, frame: Frame = TOP, inside: Element | None = None) -> Sight:
    """What is near the viewport comes first, then what is below it, then what is above. Only paging needs the rest."""
    prose = scope == "content"
    request = {"whole": bool(offset), "prose": prose, "limit": offset + PAGE_ITEMS}
    if not inside and REACH[scope] is not None:
        request["reach"] = REACH[scope]  # type: ignore[assignment]
    with contextlib.suppress(Navigated):
        await visit.page.uncover(frame, force=False, listeners=not prose)
    answer = await (visit.about(inside, "outline", **request) if inside else visit.look(frame, "outline", **request))
    sight, entered = Sight(more=answer["more"], note=PDF if answer["pdf"] else None), 0
    for described in answer["nodes"]:
        nodes = sight.far if described.get("far") else sight.near
        if "id" not in described:
            nodes.append(Node("", TEXT, described["name"]))
            continue
        element = visit.tab.elements.note(described, frame, answer["document"])
        nodes.append(element.node)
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


def lines(nodes: list[Node], scope: str) -> list[str]:
    return [text for node in nodes for text in _lines(node, scope) if text]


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
        for part in re.findall(rf".{{1,{PARAGRAPH_LENGTH}}}(?: |$)|.{{1,{PARAGRAPH_LENGTH}}}", row)
    ]
    return [outline.spaced(part) for part in parts if part.strip()]


def logs(visit: Visit) -> tuple[list[str], list[str]]:
    """Console messages and failed requests, of the pages and frames that may be read."""
    page, mask = visit.page, visit.call.services.secrets.mask
    if page.console is None:
        raise ToolError("not_supported", "Safari does not give its console to scripts. Use Chrome for this.")

    def readable(url: str) -> bool:
        return visit.rules.lists(url, framed=True) if sites.is_web(url) else not visit.rules.by_name

    def explained(url: str, why: str) -> str:
        stopped = ("SOCKS" in why or "inspector" in why or "BY_CLIENT" in why) and not sites.listed(
            visit.rules.requests, url
        )
        return f"{shorten(url, 200)} ({'stopped: a private address that is not allowed' if stopped else why})"

    console = [mask(text) for origin, text in page.console if readable(origin)]
    return console, [mask(explained(url, why)) for asker, url, why in page.failures if readable(asker)]
