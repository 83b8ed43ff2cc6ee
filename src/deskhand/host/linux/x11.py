"""The screen, keyboard and pointer under X11. Wayland gives one app none of these for another's windows."""

import contextlib
import os
import select
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from PIL import Image
from Xlib import XK, X, error
from Xlib.display import Display
from Xlib.ext import composite, damage, res
from Xlib.protocol import event

from deskhand.base.errors import Conflict, Refused, Retry, ToolError, Unavailable
from deskhand.host.desktop import (
    ANSWER_SECONDS,
    App,
    Box,
    Covered,
    Element,
    Focus,
    Gone,
    InputBusy,
    Modifier,
    NotResponding,
    Point,
    Unsupported,
)
from deskhand.host.linux.display import RESTART

KEYS = {
    "Enter": "Return",
    "Backspace": "BackSpace",
    "PageUp": "Prior",
    "PageDown": "Next",
    "ArrowUp": "Up",
    "ArrowDown": "Down",
    "ArrowLeft": "Left",
    "ArrowRight": "Right",
}
MODIFIERS = {
    "shift": ("Shift_L", X.ShiftMask),
    "control": ("Control_L", X.ControlMask),
    "alt": ("Alt_L", X.Mod1Mask),
    "meta": ("Super_L", X.Mod4Mask),
}
HELD = X.ShiftMask | X.ControlMask | X.Mod1Mask | X.Mod4Mask | X.Button1Mask | X.Button2Mask | X.Button3Mask
FROM_PAGER = 2
PAINTED_SECONDS = 0.08
DRAG_STEPS = 8
SETTLE_TRIES, SETTLE_SECONDS = 10, 0.03


def _wayland() -> Unavailable:
    return Unavailable(
        "wayland_limit",
        "Under Wayland, one app cannot see another's window or send it keys and clicks. Use observe, click, type and "
        "select, which need neither. Or the person can start that app with GDK_BACKEND=x11 QT_QPA_PLATFORM=xcb.",
    )


def _property(window: Any, name: str) -> Any:
    found = window.get_full_property(window.display.get_atom(name), X.AnyPropertyType)
    return found.value if found else None


def _title(window: Any) -> str:
    title = _property(window, "_NET_WM_NAME") or _property(window, "WM_NAME") or b""
    return " ".join(title.decode(errors="replace").split())


def _frames(root: Any, window: Any) -> tuple[Box, Box]:
    """Without the window manager's border, as Qt counts, and with it, as GTK does."""
    corner, size = root.translate_coords(window, 0, 0), window.get_geometry()
    left, right, top, bottom = _property(window, "_NET_FRAME_EXTENTS") or (0, 0, 0, 0)
    return (
        Box(corner.x, corner.y, size.width, size.height),
        Box(corner.x - left, corner.y - top, size.width + left + right, size.height + top + bottom),
    )


def _shadow(window: Any) -> Sequence[int]:
    """What GTK adds on the left, right, top and bottom of a window that draws its own frame."""
    return _property(window, "_GTK_FRAME_EXTENTS") or (0, 0, 0, 0)


def _pixels(drawable: Any, x: int, y: int, width: int, height: int) -> Image.Image:
    data = drawable.get_image(x, y, width, height, X.ZPixmap, 0xFFFFFFFF).data
    return Image.frombytes("RGB", (width, height), data, "raw", "BGRX")


class X11:
    def __init__(self) -> None:
        self._display: Any = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Any]:
        if not os.environ.get("DISPLAY") and os.environ.get("WAYLAND_DISPLAY"):
            raise _wayland()
        with self._lock:
            try:
                if self._display is None:
                    self._display = Display()
                    self._display.set_error_handler(lambda *_: None)  # Windows close at any moment.
                yield self._display
            except error.XError:
                raise Gone from None
            except (error.DisplayError, error.ConnectionClosedError, ConnectionError):
                self._display = None
                raise Unavailable(
                    "no_display", f"Deskhand cannot reach a display. The person can, {RESTART}."
                ) from None

    def focus(self) -> Focus | None:
        with contextlib.suppress(Unavailable, Gone), self._connected():
            return Focus(self._pid(active), active) if (active := self._active()) else None
        return None

    def pids(self) -> set[int]:
        """Of the programs that have a window."""
        with contextlib.suppress(Unavailable, Gone), self._connected() as display:
            return set(map(self._pid, _property(display.screen().root, "_NET_CLIENT_LIST") or ())) - {0}
        return set()

    def give_back(self, focus: Focus) -> None:
        with self._connected() as display:
            kind, data = display.get_atom("_NET_ACTIVE_WINDOW"), (32, [FROM_PAGER, X.CurrentTime, 0, 0, 0])
            request = event.ClientMessage(window=focus.window, client_type=kind, data=data)
            display.screen().root.send_event(request, X.SubstructureRedirectMask | X.SubstructureNotifyMask)
            display.sync()

    def key(self, app: App, window: Element, key: str, modifiers: Sequence[Modifier]) -> None:
        """GTK ignores keys that are sent to a window. So the keyboard is lent to it for the one key, with every other
        client held still and no window raised.
        """
        with self._connected() as display:
            target = self._find(app, window)
            code, shifted = self._key_code(key)
            held = [MODIFIERS[name] for name in dict.fromkeys([*modifiers, *["shift"] * shifted])]
            self._require_no_shortcut(code, sum(mask for _, mask in held))
            codes = [*(display.keysym_to_keycode(XK.string_to_keysym(name)) for name, _ in held), code]
            active = self._active()
            with self._alone(app, target) as popup, contextlib.nullcontext() if popup else self._lent_to(target):
                for kind, order in ((X.KeyPress, codes), (X.KeyRelease, reversed(codes))):
                    for each in order:
                        display.xtest_fake_input(kind, each)
            for _ in range(SETTLE_TRIES):  # The window manager follows the focus there and back.
                time.sleep(SETTLE_SECONDS)
                if self._active() == active:
                    break

    def pointer(self, app: App, window: Element, path: Sequence[Point], *, right: bool, clicks: int) -> None:
        """The one pointer is the person's, so it is put back, and it only reaches what nothing covers."""
        with self._connected() as display:
            root, target = display.screen().root, self._find(app, window)
            left, _, top, _ = _shadow(target)
            corner = root.translate_coords(target, left, top)
            points = [(round(corner.x + x), round(corner.y + y)) for x, y in path]
            (x0, y0), (x1, y1) = points[0], points[-1]
            steps = range(1, DRAG_STEPS + 1) if points[0] != points[-1] else ()
            button, before = 3 if right else 1, root.query_pointer()

            def send(kind: int, detail: int = 0, **place: int) -> None:
                """At a hand's pace. GTK 4 and Qt drop a click that is over before the window has woken to it."""
                display.xtest_fake_input(kind, detail, **place)
                display.sync()
                time.sleep(SETTLE_SECONDS)

            if before.mask & HELD:  # Moving it now would move what the person is dragging.
                raise InputBusy
            try:
                send(X.MotionNotify, x=x0, y=y0)
                for _ in range(clicks):
                    with self._alone(app, target) as popup:
                        if not all(self._shows_at([target, popup], *point) for point in points):
                            raise Covered
                        display.xtest_fake_input(X.MotionNotify, x=x0, y=y0)  # The person may have moved it.
                        display.xtest_fake_input(X.ButtonPress, button)
                    time.sleep(SETTLE_SECONDS)
                    for step in steps:
                        send(
                            X.MotionNotify, x=x0 + (x1 - x0) * step // DRAG_STEPS, y=y0 + (y1 - y0) * step // DRAG_STEPS
                        )
                    send(X.ButtonRelease, button)
            finally:
                send(X.MotionNotify, x=before.root_x, y=before.root_y)

    def elsewhere(self, app: App, windows: Sequence[Element]) -> int:
        return 0  # AT-SPI has the windows of every workspace.

    def picture(self, app: App, window: Element) -> Image.Image:
        with self._connected() as display, contextlib.ExitStack() as undo:
            target = self._find(app, window)
            if not (display.has_extension("Composite") and display.has_extension("DAMAGE")):
                raise Unavailable("no_composite", "This X server lacks the Composite or DAMAGE extension.")
            display.damage_query_version()
            undo.callback(display.sync)
            target.composite_redirect_window(composite.RedirectAutomatic)
            undo.callback(target.composite_unredirect_window, composite.RedirectAutomatic)
            undo.callback(display.damage_destroy, target.damage_create(damage.DamageReportRawRectangles))
            size = target.get_geometry()
            self._repaint(app, target, size.width, size.height)
            undo.callback((pixmap := target.composite_name_window_pixmap()).free)
            left, right, top, bottom = _shadow(target)
            return _pixels(pixmap, left, top, size.width - left - right, size.height - top - bottom)

    def shadow(self, app: App, window: Element) -> Point:
        """How far the picture begins from the corner of the window as its toolkit knows it."""
        with contextlib.suppress(ToolError), self._connected():
            left, _, top, _ = _shadow(self._find(app, window))
            return left, top
        return 0, 0

    def has_popup(self, app: App) -> bool:
        with contextlib.suppress(ToolError), self._connected():
            return self._popup(app) is not None
        return False

    def is_modal(self, app: App, window: Element) -> bool:
        with contextlib.suppress(ToolError), self._connected() as display:
            states = _property(self._find(app, window), "_NET_WM_STATE") or ()
            return display.get_atom("_NET_WM_STATE_MODAL") in states
        return False

    def whole(self) -> Image.Image:
        if os.environ.get("WAYLAND_DISPLAY"):  # Xwayland's own screen is black.
            raise _wayland()
        with self._connected() as display:
            size = (root := display.screen().root).get_geometry()
            return _pixels(root, 0, 0, size.width, size.height)

    def close(self) -> None:
        with self._lock, contextlib.suppress(error.ConnectionClosedError):
            if self._display:
                self._display.close()

    def _active(self) -> int:
        return int((_property(self._display.screen().root, "_NET_ACTIVE_WINDOW") or [0])[0])

    def _pid(self, window_id: int) -> int:
        """As the server knows it. What a window says of itself is wrong inside a container."""
        ids = self._display.res_query_client_ids([{"client": window_id, "mask": res.LocalClientPIDMask}]).ids
        return int(ids[0].value[0]) if ids and ids[0].value else 0

    def _find(self, app: App, window: Element) -> Any:
        root = self._display.screen().root
        listed = _property(root, "_NET_CLIENT_LIST") or [child.id for child in root.query_tree().children]
        own = [self._display.create_resource_object("window", one) for one in listed if self._pid(one) == app.pid]
        if not own and os.environ.get("WAYLAND_DISPLAY"):
            raise _wayland()
        found = [one for one in own if _title(one) == window.name] or own
        if len(found) > 1:
            found = [one for one in found if window.frame in _frames(root, one)] or found
        if len(found) != 1:
            raise Unsupported(f"The window cannot be told from the {len(found)} that {app.name} has on the screen.")
        if found[0].get_attributes().map_state != X.IsViewable:
            raise Conflict(
                "window_not_shown",
                "The window is minimised or on another workspace. Observe, click, type and select still work.",
                retry=Retry.WAIT_FOR_USER,
            )
        return found[0]

    def _key_code(self, key: str) -> tuple[int, bool]:
        if len(key) > 1:
            symbol = XK.string_to_keysym(KEYS.get(key, key))
        else:
            symbol = ord(key) if ord(key) < 0x100 else 0x1000000 + ord(key)
        first = self._display.display.info.min_keycode
        # Read afresh, since the person may have changed layout.
        layout = self._display.get_keyboard_mapping(first, self._display.display.info.max_keycode - first + 1)
        for level in (0, 1):
            for code, symbols in enumerate(layout, first):
                if symbol and symbols[level] == symbol:
                    return code, bool(level)
        raise Unsupported(f"The keyboard has no key {key!r}. Use a type action for text.")

    def _require_no_shortcut(self, code: int, mask: int) -> None:
        """A shortcut of the desktop's would go to the desktop, where it can open a terminal or a launcher."""
        root, taken = self._display.screen().root, error.CatchError(error.BadAccess)
        root.grab_key(code, mask, False, X.GrabModeAsync, X.GrabModeAsync, onerror=taken)
        root.ungrab_key(code, mask)
        self._display.sync()
        # GNOME takes its shortcuts in a way that this test does not see. These are the forms that they have.
        function_key = XK.XK_F1 <= self._display.keycode_to_keysym(code, 0) <= XK.XK_F12
        usual = mask & X.Mod4Mask or (mask & X.Mod1Mask and (mask & X.ControlMask or function_key))
        if taken.get_error() or usual:
            message = "The desktop would take that shortcut for itself, so it is not sent. Use the app's menu."
            raise Refused("desktop_shortcut", message, retry=Retry.NEVER_RETRY)

    @contextlib.contextmanager
    def _alone(self, app: App, target: Any) -> Iterator[Any]:
        """Gives the app's own open menu, if that holds the keyboard."""
        display = self._display
        display.grab_server()
        try:
            # While a menu or a screen lock holds the keyboard, input goes there whoever has the focus.
            free = target.grab_keyboard(False, X.GrabModeAsync, X.GrabModeAsync, X.CurrentTime) == X.GrabSuccess
            display.ungrab_keyboard(X.CurrentTime)
            popup = None if free else self._popup(app)
            if not (free or popup) or display.screen().root.query_pointer().mask & HELD:
                raise InputBusy
            yield popup
        finally:
            display.ungrab_server()
            display.sync()

    @contextlib.contextmanager
    def _lent_to(self, target: Any) -> Iterator[None]:
        before = self._display.get_input_focus()
        target.set_input_focus(X.RevertToParent, X.CurrentTime)
        try:
            if self._display.get_input_focus().focus != target:
                raise Gone
            yield
        finally:
            self._display.set_input_focus(before.focus, before.revert_to, X.CurrentTime)

    def _popup(self, app: App) -> Any:
        """The topmost window, if it is this app's and no window manager handles it."""
        for window in reversed(self._display.screen().root.query_tree().children):
            facts = window.get_attributes()
            if facts.map_state == X.IsViewable and facts.win_class == X.InputOutput:
                return window if facts.override_redirect and self._pid(window.id) == app.pid else None
        return None

    def _shows_at(self, own: list[Any], x: int, y: int) -> bool:
        root = inner = self._display.screen().root
        while inner and inner not in own:
            inner = inner.translate_coords(root, x, y).child
        return bool(inner)

    def _repaint(self, app: App, target: Any, width: int, height: int) -> None:
        """Until the app has painted, the window's new buffer holds whatever covered it."""
        self._display.sync()
        self._painted(0)
        target.send_event(event.Expose(window=target, x=0, y=0, width=width, height=height, count=0), X.ExposureMask)
        if not self._painted(ANSWER_SECONDS):
            raise NotResponding(app)
        deadline = time.monotonic() + 0.5
        while self._painted(PAINTED_SECONDS) and time.monotonic() < deadline:
            pass

    def _painted(self, seconds: float) -> bool:
        self._display.flush()
        if not self._display.pending_events():
            select.select([self._display], [], [], seconds)
        events = [self._display.next_event() for _ in range(self._display.pending_events())]
        return any(one.type == self._display.extension_event.DamageNotify for one in events)
