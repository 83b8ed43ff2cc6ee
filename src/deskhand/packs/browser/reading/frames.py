"""Frames as part of the page: reaching them, and carrying points in and out of them."""

import contextlib

from deskhand.base.errors import Invalid, NotFound, Refused, ToolError
from deskhand.packs.browser.driver import TOP, Answer, DialogOpen, Frame, Navigated, Point, Spot
from deskhand.packs.browser.tab import Element
from deskhand.packs.browser.visit import Visit
from deskhand.targeting import outcomes

DEPTH_LIMIT, FRAME_LIMIT = 6, 30


async def enter(visit: Visit, owner: Element) -> Frame:
    """The frame that an element holds, once its address has been admitted."""
    depth, above = 0, owner.frame.parent
    while above:
        depth, above = depth + 1, above.parent
    with contextlib.suppress(Navigated):
        if depth < DEPTH_LIMIT and (frame := await visit.page.child(owner.frame, owner.number, owner.document)):
            if frame not in visit.addresses:
                await visit.ask(frame, "view")
            return frame
    raise NotFound("frame_unreachable", f"The content of the frame {owner.node.id} cannot be reached in this browser.")


async def try_enter(visit: Visit, owner: Element) -> Frame | str:
    """The frame, or in a word or two why not."""
    try:
        return await enter(visit, owner)
    except DialogOpen:
        raise
    except ToolError as error:
        if isinstance(error, Refused) and error.suggestion:
            return f"not_granted={error.suggestion.value}"
        return "unreachable"


async def survey(visit: Visit, frame: Frame = TOP) -> list[tuple[Element, Frame | str]]:
    """Every frame on show under this one, with its element."""
    answer = await visit.look(frame, "frames")
    found: list[tuple[Element, Frame | str]] = []
    for described in answer["frames"][:FRAME_LIMIT]:
        owner = visit.tab.elements.note(described, frame, answer["document"])
        found.append((owner, inner := await try_enter(visit, owner)))
        if isinstance(inner, Frame):
            found += await survey(visit, inner)
    return found


async def everywhere(visit: Visit, named: str | None = None) -> list[Frame]:
    top = await start(visit, named)
    return [top, *(frame for _, frame in await survey(visit, top) if isinstance(frame, Frame))]


async def start(visit: Visit, named: str | None) -> Frame:
    """The frame that `frame=` names, by its element's id, its title or a part of its address."""
    if not named:
        return TOP
    for owner, frame in await survey(visit):
        address = visit.addresses.get(frame, "") if isinstance(frame, Frame) else frame
        if (
            named == owner.node.id
            or named.lower() in f"{owner.node.name} {' '.join(owner.node.labels)} {address}".lower()
        ):
            return await enter(visit, owner)
    raise NotFound("frame_not_found", "No frame matches. Leave `frame` out: frames are searched with the page.")


async def outward(visit: Visit, frame: Frame, point: Point, *, reach: bool) -> Point:
    while frame.parent:
        answer = await visit.ask(frame.parent, "outward", id=frame.owner, x=point[0], y=point[1], reach=reach)
        frame, point = frame.parent, (answer["x"], answer["y"])
    return point


async def spot_of(visit: Visit, element: Element, aimed: Answer) -> Spot:
    inside = aimed["x"], aimed["y"]
    try:
        return Spot(element.frame, inside, await outward(visit, element.frame, inside, reach=True))
    except Invalid as problem:
        if problem.code == "stale_element":
            raise visit.tab.elements.stale(element) from None
        raise outcomes.covered(element.node, problem.message or "the edge of its frame") from None


async def locate(visit: Visit, point: Point | None = None) -> tuple[Element, Spot]:
    """What is under a point of the viewport, or with none what has the focus, down through frames."""
    frame, inside = TOP, point or (0, 0)
    while True:
        answer = await visit.look(frame, "locate", **({"x": inside[0], "y": inside[1]} if point else {}))
        element = visit.tab.elements.note(answer["node"], frame, answer["document"])
        if not (origin := answer.get("origin")):
            return element, Spot(frame, inside, point or inside)
        frame = await enter(visit, element)
        inside = (inside[0] - origin["left"]) / origin["scale"], (inside[1] - origin["top"]) / origin["scale"]
