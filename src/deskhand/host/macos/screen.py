"""The screen, keyboard and pointer on macOS. Keys are posted to one process, so it can stay in the background."""

import contextlib
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from deskhand.base.errors import Unavailable
from deskhand.host.desktop import ANSWER_SECONDS, App, Box, Element, Focus, Gone, Modifier, Point, Unsupported
from deskhand.host.macos import window_server
from deskhand.host.macos.ax import Ax
from deskhand.host.macos.frameworks import Frameworks
from deskhand.host.macos.grants import Grants
from deskhand.host.macos.pointer import Pointer

# Virtual key codes. Those of characters are their places on a US keyboard.
_PLACES = "asdfhgzxcv\0bqweryt123465=97-80]ou[ip\0lj'k;\\,/nm.\0 `"
KEYS = {character: code for code, character in enumerate(_PLACES) if character != "\0"} | {
    "Enter": 36,
    "Tab": 48,
    "Backspace": 51,
    "Escape": 53,
    "Delete": 117,
    "Home": 115,
    "End": 119,
    "PageUp": 116,
    "PageDown": 121,
    "ArrowLeft": 123,
    "ArrowRight": 124,
    "ArrowDown": 125,
    "ArrowUp": 126,
    **{f"F{number}": code for number, code in enumerate((122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111), 1)},
}
FLAGS = {"shift": 1 << 17, "control": 1 << 18, "alt": 1 << 19, "meta": 1 << 20}
FRONT_SECONDS, FRONT_CANDIDATES = 0.25, 4


class MacScreen:
    def __init__(self, frameworks: Frameworks, ax: Ax, screencapture: str = "/usr/sbin/screencapture") -> None:
        self._frameworks, self._ax, self._screencapture = frameworks, ax, screencapture
        self._grants = Grants(frameworks)

    def focus(self) -> Focus | None:
        """The system's own answer is missing or stale while Chrome or an Electron app is in front, and NSWorkspace's
        is only kept fresh on the main thread. So the likely apps are each asked.
        """
        ax, shown = self._frameworks.ax, window_server.surfaces(self._frameworks.quartz)
        ax.AXUIElementSetMessagingTimeout(system := ax.AXUIElementCreateSystemWide(), ANSWER_SECONDS)
        code, said = ax.AXUIElementCopyAttributeValue(system, "AXFocusedApplication", None)
        on_top = [one.pid for one in shown if one.layer == window_server.ORDINARY_LAYER]
        named = [] if code else [ax.AXUIElementGetPid(said, None)[1]]
        silent = []
        for pid in list(dict.fromkeys((*named, *on_top)))[:FRONT_CANDIDATES]:
            ax.AXUIElementSetMessagingTimeout(root := ax.AXUIElementCreateApplication(pid), FRONT_SECONDS)
            code, is_in_front = ax.AXUIElementCopyAttributeValue(root, "AXFrontmost", None)
            if is_in_front:
                return Focus(pid)
            silent += [pid] if code else []
        return Focus(silent[0]) if silent else None

    def give_back(self, focus: Focus) -> None:
        ax = self._frameworks.ax
        ax.AXUIElementSetAttributeValue(ax.AXUIElementCreateApplication(focus.pid), "AXFrontmost", True)

    def key(self, app: App, window: Element, key: str, modifiers: Sequence[Modifier]) -> None:
        quartz = self._frameworks.quartz
        code = self._code_of(key.lower()) if len(key) == 1 else KEYS.get(key)
        if code is None and (modifiers or len(key) > 1):
            raise Unsupported(f"The keyboard has no key {key!r}. Use a type action for text.")
        # A process gives its keys to its main window.
        self._frameworks.ax.AXUIElementSetAttributeValue(window.ref, "AXMain", True)
        for down in (True, False):
            event = quartz.CGEventCreateKeyboardEvent(None, code or 0, down)
            quartz.CGEventSetFlags(event, sum(FLAGS[name] for name in set(modifiers)))
            if len(key) == 1:
                quartz.CGEventKeyboardSetUnicodeString(event, len(key.encode("utf-16-le")) // 2, key)
            quartz.CGEventPostToPid(app.pid, event)

    def pointer(self, app: App, window: Element, path: Sequence[Point], *, right: bool, clicks: int) -> None:
        pointer = Pointer(self._frameworks, app, window, frame := self._frame(app, window))
        points = [(frame.x + x, frame.y + y) for x, y in path]
        if not (len(points) == clicks == 1 and pointer.press_control(points[0], right=right)):
            pointer.click(points, right=right, clicks=clicks)

    def elsewhere(self, app: App, windows: Sequence[Element]) -> int:
        known = []
        for window in windows:
            with contextlib.suppress(Gone):
                known.append(self._ax.frame(app, window))
        return window_server.elsewhere(self._frameworks.quartz, app, known)

    def picture(self, app: App, window: Element) -> Image.Image:
        frame = self._frame(app, window)
        self._require_recording()
        surface = window_server.find(window_server.surfaces(self._frameworks.quartz), app, window.name, frame)
        image = self._capture("-o", f"-l{surface.number}")
        return image.resize((round(frame.width), round(frame.height)), Image.Resampling.LANCZOS)  # Retina has more.

    def whole(self) -> Image.Image:
        self._require_recording()
        return self._capture("-m")

    def close(self) -> None:
        pass

    def _code_of(self, character: str) -> int | None:
        """In the person's layout: the place of an American A is a French Q."""
        quartz = self._frameworks.quartz
        for code in range(len(_PLACES)):
            event = quartz.CGEventCreateKeyboardEvent(None, code, True)
            if quartz.CGEventKeyboardGetUnicodeString(event, 4, None, None)[1] == character:
                return code
        return KEYS.get(character)  # A layout with no Latin letters keeps their places for shortcuts.

    def _frame(self, app: App, window: Element) -> Box:
        if (frame := self._ax.frame(app, window)) is None:
            raise Gone
        return frame

    def _require_recording(self) -> None:
        """Without the grant a capture succeeds, and shows only the wallpaper."""
        if not self._frameworks.quartz.CGPreflightScreenCaptureAccess():
            raise self._grants.refusal("ScreenCapture")

    def _capture(self, *flags: str) -> Image.Image:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "screen.png")
            try:
                command = [self._screencapture, "-x", *flags, str(path)]
                subprocess.run(command, capture_output=True, check=True, timeout=3 * ANSWER_SECONDS)
                with Image.open(path) as image:
                    return image.convert("RGB")
            except (subprocess.SubprocessError, OSError):
                raise Unavailable("capture_failed", "macOS took no picture. The screen may be locked.") from None
