"""Clicks and drags. A mouse event that is posted to one process lands nowhere, so the person's pointer is borrowed."""

import time
from collections.abc import Sequence
from typing import Any

from deskhand.host.desktop import ANSWER_SECONDS, App, Box, Covered, Element, InputBusy, NotResponding, Point
from deskhand.host.macos import window_server
from deskhand.host.macos.ax import CANNOT_COMPLETE
from deskhand.host.macos.frameworks import Frameworks

HID_TAP, HID_STATE, MOVED, CLICK_STATE = 0, 1, 5, 1
LEFT_BUTTON, RIGHT_BUTTON = (0, 1, 6, 2), (1, 3, 7, 4)
"""The button, and the event types for down, dragged and up."""
# A release that follows its press at once is dropped.
PACE_SECONDS, DRAG_STEPS = 0.05, 8
# To these it is all the same where a click falls.
CONTROLS = ("AXButton", "AXCheckBox", "AXRadioButton", "AXLink", "AXDisclosureTriangle")


class Pointer:
    """Its points are on the whole screen."""

    def __init__(self, frameworks: Frameworks, app: App, window: Element, frame: Box) -> None:
        self._ax, self._quartz = frameworks.ax, frameworks.quartz
        self._app, self._window, self._frame = app, window, frame
        self._root = self._ax.AXUIElementCreateApplication(app.pid)

    def press_control(self, point: Point, *, right: bool) -> bool:
        """Through accessibility, which needs no pointer and reaches a covered window. False if no control is there."""
        if (hit := self._hit(self._root, point)) is None or self._get(hit, "AXRole") not in CONTROLS:
            return False
        return self._ax.AXUIElementPerformAction(hit, "AXShowMenu" if right else "AXPress") in (0, CANNOT_COMPLETE)

    def click(self, path: Sequence[Point], *, right: bool, clicks: int) -> None:
        quartz, (button, down, dragged, up) = self._quartz, RIGHT_BUTTON if right else LEFT_BUTTON
        (x0, y0), (x1, y1) = path[0], path[-1]
        shares = [step / DRAG_STEPS for step in range(1, DRAG_STEPS + 1)] if path[0] != path[-1] else []

        def send(kind: int, point: Point, count: int) -> None:
            event = quartz.CGEventCreateMouseEvent(None, kind, point, button)
            quartz.CGEventSetIntegerValueField(event, CLICK_STATE, count)
            quartz.CGEventSetFlags(event, 0)  # Or a key that the person holds would change what the click means.
            quartz.CGEventPost(HID_TAP, event)
            time.sleep(PACE_SECONDS)

        self._require_free(path)
        self._activate()
        self._require_free(path)
        before = quartz.CGEventGetLocation(quartz.CGEventCreate(None))
        try:
            send(MOVED, path[0], 0)
            for count in range(1, clicks + 1):
                send(down, path[0], count)
                for share in shares:
                    send(dragged, (x0 + (x1 - x0) * share, y0 + (y1 - y0) * share), count)
                send(up, path[-1], count)
        finally:
            quartz.CGWarpMouseCursorPosition(before)
            quartz.CGAssociateMouseAndMouseCursorPosition(True)  # Or the person's mouse is dead for a moment.

    def _activate(self) -> None:
        """The first click in an app that is not active only makes it so."""
        self._ax.AXUIElementSetAttributeValue(self._window.ref, "AXMain", True)
        self._ax.AXUIElementSetAttributeValue(self._root, "AXFrontmost", True)
        deadline = time.monotonic() + ANSWER_SECONDS
        while not self._get(self._root, "AXFrontmost"):
            if time.monotonic() > deadline:
                raise NotResponding(self._app)
            time.sleep(PACE_SECONDS)

    def _require_free(self, path: Sequence[Point]) -> None:
        if any(self._quartz.CGEventSourceButtonState(HID_STATE, button) for button in range(3)):
            raise InputBusy
        shown = window_server.surfaces(self._quartz)
        above = shown[: shown.index(window_server.find(shown, self._app, self._window.name, self._frame))]
        # Each way sees what the other cannot. Accessibility looks through Quick Look, and from the Dock's layer up the
        # list has sheets that cover the whole screen and let clicks pass.
        others = [one.frame for one in above if one.pid != self._app.pid and one.layer < window_server.DOCK_LAYER]
        system = self._ax.AXUIElementCreateSystemWide()
        if any(any(frame.holds(point) for frame in others) or self._hit(system, point) is None for point in path):
            raise Covered

    def _hit(self, root: Any, point: Point) -> Any:
        """The element that is on top there, if it belongs to the window."""
        code, hit = self._ax.AXUIElementCopyElementAtPosition(root, *point, None)
        return hit if code == 0 and self._window.ref in (hit, self._get(hit, "AXWindow")) else None

    def _get(self, ref: Any, name: str) -> Any:
        return self._ax.AXUIElementCopyAttributeValue(ref, name, None)[1]
