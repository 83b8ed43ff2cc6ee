"""Images of a tab. One pixel of a viewport's image is one of the page's, so a point in it can be clicked."""

import contextlib
import itertools
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import AsyncIterator

from deskhand.base.errors import ToolError
from deskhand.gate.arguments import Image
from deskhand.packs.browser.driver import TOP, Frame, Navigated
from deskhand.packs.browser.reading import frames
from deskhand.packs.browser.tab import Element
from deskhand.packs.browser.visit import Visit

SIDE_LIMIT = 2000
# Shrunk any further, a long page could not be read.
HEIGHT_LIMIT = 6000


async def take(
    visit: Visit, visual: str, element: Element | None = None, kind: str = "jpeg"
) -> tuple[Image, str | None]:
    """The image, and a note if it is not the whole thing at its own size. The page is not scrolled."""
    view = await visit.look(TOP, "view")
    x, y, width, height = view["x"], view["y"], view["width"], view["height"]
    if element:
        box = await visit.about(element, "box")
        left, top = await frames.outward(visit, element.frame, (box["x"], box["y"]), reach=False)
        x, y, width, height = max(x + left, 0), max(y + top, 0), max(box["width"], 1), max(box["height"], 1)
    elif visual == "full_page":
        x, y, width, height = 0, 0, max(view["scrollWidth"], 1), max(view["scrollHeight"], view["height"])
    notes = []
    if height > HEIGHT_LIMIT:
        y = y if element else min(view["y"], height - HEIGHT_LIMIT)
        notes.append(f"The image shows {HEIGHT_LIMIT} px from y={y:.0f}, of {height:.0f}. Scroll for the rest.")
    width, height = min(width, HEIGHT_LIMIT), min(height, HEIGHT_LIMIT)
    if (scale := min((SIDE_LIMIT - 1) / max(width, height), 1)) < 1:
        notes.append(f"The image is scaled by {scale:.3f}.")
    beyond = not (
        view["x"] <= x <= view["x"] + view["width"] - width and view["y"] <= y <= view["y"] + view["height"] - height
    )

    async with veiled(visit):
        clip = {"x": x, "y": y, "width": width, "height": height, "scale": scale / view["ratio"]}
        data = await visit.page.picture(clip, beyond=beyond, kind=kind)
    return Image(data, f"image/{kind}"), " ".join(notes) or None


@contextlib.asynccontextmanager
async def veiled(visit: Visit) -> AsyncIterator[None]:
    """Hides secrets, and the frames that may not be read, while the page is pictured or printed."""
    document = (await visit.look(TOP, "view"))["document"]
    hidden: dict[Frame, list[int]] = defaultdict(list, {TOP: []})
    for owner, frame in await frames.survey(visit):
        if isinstance(frame, Frame):
            hidden[frame] += []
        else:
            hidden[owner.frame].append(owner.number)
    try:
        for frame, numbers in hidden.items():
            await visit.ask(frame, "veil", ids=numbers, pieces=await _secret_pieces(visit, frame))
        yield
        await visit.ask(TOP, "view", document)  # It is still the page that was admitted.
    finally:
        for frame in hidden:
            with contextlib.suppress(ToolError, Navigated):
                await visit.page.ask(frame, "veil", {})


async def _secret_pieces(visit: Visit, frame: Frame) -> list[int]:
    """The numbers of the pieces of text that hold a saved secret, or a part of one."""
    if not (concealer := visit.call.services.saved_secrets.all):
        return []
    pieces: list[str] = (await visit.ask(frame, "pieces"))["pieces"]
    ends = list(itertools.accumulate(map(len, pieces)))
    spans = (
        range(bisect_right(ends, start), bisect_left(ends, end) + 1)
        for _, start, end in concealer.found("".join(pieces))
    )
    return sorted({number for span in spans for number in span})
