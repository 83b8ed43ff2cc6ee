"""The window server's list of windows. Unlike accessibility's, it has their order and those of other Spaces."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from deskhand.base.errors import Conflict, Retry
from deskhand.host.desktop import App, Box, Unsupported

ORDINARY_LAYER, DOCK_LAYER = 0, 20
# Every AppKit app has windows that it never shows: strips the height of the menu bar, and one of this size.
SMALLEST, PLACEHOLDER = 100, (500, 500)


@dataclass(frozen=True)
class Surface:
    number: int
    pid: int
    layer: int
    frame: Box
    title: str | None
    """None without the Screen Recording grant."""
    on_screen: bool


def surfaces(quartz: Any, *, everywhere: bool = False) -> list[Surface]:
    """From front to back, without those that are wholly transparent."""
    option = quartz.kCGWindowListOptionAll if everywhere else quartz.kCGWindowListOptionOnScreenOnly
    return [
        Surface(
            int(info["kCGWindowNumber"]),
            int(info["kCGWindowOwnerPID"]),
            int(info["kCGWindowLayer"]),
            Box(*(info["kCGWindowBounds"][side] for side in ("X", "Y", "Width", "Height"))),
            info.get("kCGWindowName"),
            bool(info.get("kCGWindowIsOnscreen")),
        )
        for info in quartz.CGWindowListCopyWindowInfo(option, 0) or ()
        if info["kCGWindowAlpha"] > 0
    ]


def find(shown: list[Surface], app: App, title: str, frame: Box) -> Surface:
    found = [one for one in shown if one.pid == app.pid and one.frame == frame]
    found = [one for one in found if one.layer == ORDINARY_LAYER] or found
    found = [one for one in found if one.title == title] or found
    if not found:
        message = "The window is minimised, hidden or on another Space. The person can bring it forward."
        raise Conflict("window_not_shown", message, retry=Retry.WAIT_FOR_USER)
    if len(found) > 1:
        raise Unsupported(f"The window cannot be told from {len(found) - 1} more of {app.name}'s in its place.")
    return found[0]


def elsewhere(quartz: Any, app: App, known: Collection[Box | None]) -> int:
    """How many of an app's windows are off the screen and not among the `known`. One that was closed, and that the app
    keeps for later, looks the same.
    """

    def is_real(one: Surface) -> bool:
        size = one.frame.width, one.frame.height
        return min(size) >= SMALLEST and size != PLACEHOLDER and one.title != ""

    own = (one for one in surfaces(quartz, everywhere=True) if one.pid == app.pid and one.layer == ORDINARY_LAYER)
    return sum(not one.on_screen and one.frame not in known and is_real(one) for one in own)
