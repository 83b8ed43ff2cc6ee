"""What one action has to work with, and what it has done so far."""

import asyncio
from collections.abc import Awaitable, Collection, Sequence
from dataclasses import dataclass

from deskhand.base.errors import Invalid
from deskhand.host.desktop import Accessibility, App, Element, Modifier, NotResponding, Point, Screen, Unsupported
from deskhand.packs.desktop.poller import Poller
from deskhand.packs.desktop.view import View
from deskhand.targeting import outline
from deskhand.targeting.node import Node
from deskhand.targeting.outcomes import ActionOutcome
from deskhand.targeting.target import Target

FLASH_SECONDS = 0.3


@dataclass
class ActionContext:
    access: Accessibility
    screen: Screen
    poller: Poller
    expects: bool = False
    """The action says what should follow, so there is no need to look for just any reaction."""
    acted: bool = False
    """Something reached the app, or may have."""
    pointed: bool = False
    """A real click makes the window manager move the focus. So does a tick in a GTK 3 table."""
    target: str | None = None
    value: str | None = None
    note: str | None = None

    @property
    def app(self) -> App:
        return self.poller.app

    @property
    def view(self) -> View:
        return self.poller.view

    async def take(self, target: Target, roles: Collection[str] | None = None) -> Element:
        node = await self.poller.find(target, roles)
        self.target = outline.line(Node(node.id, node.role, node.name, states=("secure",) * ("secure" in node.states)))
        element = self.poller.require_usable(node)
        self.poller.last_window = self.view.window_of(element)
        return element

    async def do(self, work: Awaitable[None]) -> None:
        """A back end that refuses has sent nothing. One that gets no answer has."""
        try:
            await work
        except NotResponding:
            self.acted = True
            raise
        self.acted = True

    async def press(self, element: Element) -> None:
        """With the pointer, if the toolkit offers no other way, as GTK 4 does not for a check box or a menu."""
        try:
            await self.do(self.access.press(self.app, element))
        except Unsupported:
            await self.point(self.view.window_of(element), [await self.centre(element)])

    async def point(self, window: Element, path: list[Point], *, right: bool = False, clicks: int = 1) -> None:
        await self.do(asyncio.to_thread(self.screen.pointer, self.app, window, path, right=right, clicks=clicks))
        self.pointed = True

    async def key(self, window: Element, key: str, modifiers: Sequence[Modifier] = ()) -> None:
        await self.do(asyncio.to_thread(self.screen.key, self.app, window, key, modifiers))

    async def centre(self, element: Element) -> Point:
        window = self.view.window_of(element)
        if "hidden" in element.states or (box := await self.access.box(self.app, window, element)) is None:
            raise Unsupported("It has no place on the screen. Scroll to it, or use an accessibility_action.")
        # What is scrolled out of sight still has a place, and something else is there.
        for outer in self.view.above(element):
            frame = await self.access.box(self.app, window, outer) if outer.role == "scrollarea" else None
            if frame and not frame.holds(box.centre):
                raise Unsupported("It is scrolled out of sight. Scroll to it first.")
        return await self.inside(window, box.centre)

    async def inside(self, window: Element, point: Point) -> Point:
        if min(point) < 0 or ((frame := await self.access.box(self.app, window, window)) and not frame.holds(point)):
            raise Invalid("outside_window", f"{point[0]:g}, {point[1]:g} is outside the window. Look again.")
        return point

    async def reaction(self, work: Awaitable[None], button: Element | None = None) -> ActionOutcome:
        before = self.view.fingerprint()
        await self.do(work)
        if button and "pressed" not in button.states:
            # Some buttons stay down for a moment. That is no reaction, and a second click in that moment is lost.
            await self.poller.until(lambda view: "pressed" not in (view.again(button) or button).states, FLASH_SECONDS)
        if not self.expects and await self.poller.reacted(before):
            return ActionOutcome.PAGE_REACTED
        return ActionOutcome.UNCONFIRMED
