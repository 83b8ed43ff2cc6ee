"""From a target to an element: gathering candidates from every frame, waiting for one, and choosing."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Sequence

from deskhand.base.errors import NotFound
from deskhand.packs.browser.actions.arguments import Place
from deskhand.packs.browser.driver import TOP, Frame, Navigated
from deskhand.packs.browser.reading import frames
from deskhand.packs.browser.tab import Element
from deskhand.packs.browser.visit import Visit
from deskhand.shared import tie_breaking
from deskhand.targeting import matching
from deskhand.targeting.matching import Match, Tie
from deskhand.targeting.node import ROLE_WORDS, Node, roles_called
from deskhand.targeting.words import words

# For this long after the page was stirred, a partial match waits in case an exact one appears.
PATIENCE_SECONDS = 1.0
# A change in one frame is not heard in another, and a style sheet's arrival is heard in none.
RECHECK_MS = 250
MANY = 200
# A target that is missing is awaited this long while the page is loading.
LOADING_SECONDS = 10


def _needles(text: str) -> list[str]:
    """The words that a candidate must hold. "The Save button" need only hold "save"."""
    found = list(words(text))
    if found[1:] and found[-1] in ROLE_WORDS:
        found.pop()
        found = found[1:] if found[0] == "the" and found[1:] else found
    return found


async def gather(
    visit: Visit,
    place: Place,
    roles: Collection[str] | None,
    *,
    queries: Sequence[str] = (),
    thorough: bool = False,
    files: bool = False,
) -> list[Node]:
    if place.role:
        roles = roles_called(place.role)
    anchor = visit.tab.elements.get(place.within_element_id) if place.within_element_id else None
    request = {
        "queries": list(map(_needles, queries or [place.words])),
        "roles": sorted(roles) if roles and not place.selector else None,
        "selector": place.selector,
        "levels": place.within_levels,
        "files": files,
        "thorough": thorough,
    }

    async def inside(frame: Frame, holder: Node | None) -> list[Node]:
        around = (holder.name, *holder.context) if holder else ()
        asked = request | {"frameNames": [holder.name, *holder.labels] if holder else []}
        await visit.page.uncover(frame, force=thorough, listeners=False)
        answer = await (visit.about(anchor, "find", **asked) if anchor else visit.ask(frame, "find", **asked))
        note = visit.tab.elements.note
        nodes = [note(one, frame, answer["document"], around).node for one in answer["nodes"]]
        for described in [] if anchor else answer["frames"][: frames.FRAME_LIMIT]:
            owner = note(described, frame, answer["document"], around)
            if isinstance(child := await frames.try_enter(visit, owner), Frame):
                with contextlib.suppress(Navigated):
                    nodes += await inside(child, owner.node)
        return nodes

    try:
        found = await inside(anchor.frame if anchor else await frames.start(visit, place.frame), None)
    except Navigated:
        await visit.loaded()
        return []
    visit.tab.elements.seen_together(found)
    return found


def _plain(place: Place) -> Place:
    """The page script has already kept to the anchor's surroundings."""
    return place.model_copy(update={"within_element_id": None})


async def ranked(nodes: Sequence[Node], place: Place, roles: Collection[str] | None) -> list[Match]:
    return await asyncio.to_thread(matching.rank, nodes, _plain(place), roles)


async def best(nodes: Sequence[Node], place: Place, roles: Collection[str] | None) -> Match:
    roles = None if place.selector else roles
    if len(nodes) > MANY:
        return await asyncio.to_thread(matching.best, nodes, _plain(place), roles)
    return matching.best(nodes, _plain(place), roles)


async def pause(visit: Visit, deadline: float) -> None:
    """Until the page changes."""
    with contextlib.suppress(Navigated):
        await visit.ask(TOP, "change", ms=max(min((deadline - time.monotonic()) * 1000, RECHECK_MS), 0))
    await visit.loaded()


async def resolve(
    visit: Visit,
    place: Place,
    roles: Collection[str] | None = None,
    *,
    files: bool = False,
    keep: Callable[[Node], bool] = bool,
) -> Element:
    """`roles` are those that the action can use."""
    elements = visit.tab.elements
    if place.element_id:
        return elements.get(place.element_id)
    deadline, thorough = (began := time.monotonic()) + place.wait_s, False
    patience = (
        deadline if "wait_s" in place.model_fields_set else min(deadline, visit.tab.stirred_at + PATIENCE_SECONDS)
    )

    async def is_loading() -> bool:
        """What is meant may then be still to come, so it is awaited for longer."""
        return visit.is_fetching or bool((await visit.look(TOP, "loading"))["loading"])

    while True:
        nodes = list(filter(keep, await gather(visit, place, roles, thorough=thorough, files=files)))
        now = time.monotonic()
        may_extend = "wait_s" not in place.model_fields_set and now < began + LOADING_SECONDS
        try:
            match = await best(nodes, place, roles)
            weak = match.score <= matching.LOOSE
            if match.sure or (thorough and now >= (deadline if weak else patience)):
                if match.sure or not (weak and may_extend and await is_loading()):
                    return elements.get(match.node.id)
                deadline = now + RECHECK_MS / 1000
        except Tie as tie:
            if tie.matches[0].sure or (thorough and now >= patience):
                return elements.get((await tie_breaking.break_tie(visit.call, tie, place, "browser")).id)
        except NotFound:
            if thorough and now >= deadline:
                if not ((loading := await is_loading()) and may_extend):
                    missing = matching.missing(place, await _on_show(visit))
                    missing.message += " The page is still loading." * loading
                    raise missing from None
                deadline = now + RECHECK_MS / 1000
        if thorough:
            await pause(visit, patience if now < patience else deadline)
        thorough = True


async def _on_show(visit: Visit) -> list[Node]:
    answer = await visit.look(TOP, "outline", reach=1, limit=MANY)
    nodes = [visit.tab.elements.note(one, TOP, answer["document"]).node for one in answer["nodes"] if "id" in one]
    visit.tab.elements.seen_together(nodes)
    return nodes
