"""Tools that are `browser_act` with one action."""

from typing import Any

from deskhand.gate.arguments import validate
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.browser.actions.arguments import InTab, Seconds, Selector, Typed
from deskhand.packs.browser.pack import needs_sites, pack
from deskhand.packs.browser.tools import core
from deskhand.packs.browser.tools.perform import Seen
from deskhand.targeting.target import Words

SENDS = Effect.NETWORK | Effect.SEND


class Single(InTab):
    def action(self) -> dict[str, Any]:
        raise NotImplementedError

    def as_act(self) -> core.Act:
        tab = self.model_dump(include=set(InTab.model_fields))
        return validate(core.Act, tab | {"actions": [self.action()], "return_state": "none"})


class Click(Single):
    css_selector: Selector

    def action(self) -> dict[str, Any]:
        return {"type": "click", "selector": self.css_selector}


class Type(Single):
    css_selector: Selector
    text: Typed
    clear: bool = True

    def action(self) -> dict[str, Any]:
        return {"type": "type", "selector": self.css_selector, "text": self.text, "clear": self.clear}


class Wait(Single):
    css_selector: Selector
    timeout_s: Seconds = 20

    def action(self) -> dict[str, Any]:
        return {"type": "wait", "for": "selector", "selector": self.css_selector, "timeout_s": self.timeout_s}


class Scroll(Single):
    dx: float = 0
    dy: float = 300
    selector: Selector | None = None
    """The box to scroll. With no distance, the element to bring into view."""

    def action(self) -> dict[str, Any]:
        only_reveal = self.selector and not {"dx", "dy"} & self.model_fields_set
        return {"type": "scroll", "selector": self.selector, "dx": self.dx, "dy": 0 if only_reveal else self.dy}


class Press(Single):
    key: Words
    modifiers: list[Words] | None = None

    def action(self) -> dict[str, Any]:
        return {"type": "key", "key": self.key, "modifiers": self.modifiers}


class Point(Single):
    x: float
    y: float
    double_click: bool = False

    def action(self) -> dict[str, Any]:
        return {"type": "double_click" if self.double_click else "click", "x": self.x, "y": self.y}


class Upload(Single):
    css_selector: Selector
    path: str
    timeout_s: Seconds = 20

    def action(self) -> dict[str, Any]:
        return {"type": "upload", "selector": self.css_selector, "path": self.path, "wait_s": self.timeout_s}


async def _prepare(call: Call, args: Single) -> Intent:
    return await core.prepare_act(call, args.as_act())


@pack.tool(effect=SENDS, prepare=_prepare, needs=needs_sites, keywords="css press")
async def browser_click_selector(call: Call, args: Click) -> Seen:
    """Click the element that a CSS selector names."""
    return await core.browser_act(call, args.as_act())


@pack.tool(effect=SENDS, prepare=_prepare, needs=needs_sites, keywords="css input field")
async def browser_type_selector(call: Call, args: Type) -> Seen:
    """Type into the field that a CSS selector names."""
    return await core.browser_act(call, args.as_act())


@pack.tool(effect=Effect.NETWORK, prepare=_prepare, needs=needs_sites, keywords="css appear")
async def browser_wait_for_selector(call: Call, args: Wait) -> Seen:
    """Wait until an element that a CSS selector names is on show."""
    return await core.browser_act(call, args.as_act())


@pack.tool(effect=Effect.NETWORK, prepare=_prepare, needs=needs_sites, keywords="web page down up")
async def browser_scroll(call: Call, args: Scroll) -> Seen:
    """Scroll a tab, or a box in it."""
    return await core.browser_act(call, args.as_act())


@pack.tool(effect=SENDS, prepare=_prepare, needs=needs_sites, keywords="keyboard shortcut enter escape")
async def browser_press_key(call: Call, args: Press) -> Seen:
    """Press a key in a tab."""
    return await core.browser_act(call, args.as_act())


@pack.tool(effect=SENDS, prepare=_prepare, needs=needs_sites, keywords="canvas point mouse")
async def browser_coordinate_click(call: Call, args: Point) -> Seen:
    """Click a point of a tab's viewport."""
    return await core.browser_act(call, args.as_act())


@pack.tool(effect=SENDS, prepare=_prepare, needs=needs_sites, keywords="attach file input")
async def browser_upload_artifact(call: Call, args: Upload) -> Seen:
    """Give a workspace file to a file input, or to the button that asks for one."""
    return await core.browser_act(call, args.as_act())
