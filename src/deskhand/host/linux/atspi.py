"""Accessibility on Linux: AT-SPI, over D-Bus."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, cast

from dbus_fast import Variant

from deskhand.base.errors import Unavailable
from deskhand.host.desktop import App, Box, Element, Gone, NotResponding, Unsupported, Wanted
from deskhand.host.linux.atspi_documents import Cell
from deskhand.host.linux.atspi_tree import FILLER, ROOT_PANE, Renewed, State, Walk, facts_of
from deskhand.host.linux.bus import PROPERTIES, Bus, Declined, Ref, together
from deskhand.host.linux.entries import Entries
from deskhand.host.linux.x11 import X11

REGISTRY = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
DBUS = ("org.freedesktop.DBus", "/org/freedesktop/DBus")
SCREEN_COORDINATES, WINDOW_COORDINATES = 0, 1
NAME_SECONDS = 0.5
# An action may not be answered until the dialog that it opens has closed.
ACTION_SECONDS = 1
PRESSES = ("click", "press", "toggle", "jump", "showmenu", "menu.popup", "activate", "default.activate")
# Toolkits give a scroll bar's step and not its page. GTK's step is a tenth of a page.
STEPS_A_PAGE = 10
ROOT_PANE_DEPTH, FEW = 4, 16


def _ref(thing: App | Element) -> Ref:
    return thing.ref.current if isinstance(thing.ref, Renewed) else cast("Ref", thing.ref)


@contextlib.contextmanager
def _asking(app: App, unsupported: str = "") -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise NotResponding(app) from None
    except Declined:
        raise (Unsupported(unsupported) if unsupported else Gone()) from None


class AtSpi:
    def __init__(self, screen: X11) -> None:
        self._bus, self._entries, self._screen = Bus(), Entries(), screen
        self._apps: dict[Ref, App] = {}
        self._gtk4: dict[Ref, bool] = {}
        self._bridged: dict[Ref, bool] = {}
        self._native_windows: set[Ref] = set()

    async def apps(self) -> list[App]:
        try:
            refs = [(name, path) for name, path in await self._bus.call(REGISTRY, "Accessible.GetChildren")]
        except (Declined, TimeoutError):
            message = "The accessibility registry does not answer. Install at-spi2-core, and log in again."
            raise Unavailable("no_accessibility_bus", message) from None
        found = await together(self._app(ref) for ref in refs)
        self._apps = {ref: self._apps[ref] for ref in refs if ref in self._apps}
        self._gtk4 = {ref: self._gtk4[ref] for ref in refs if ref in self._gtk4}
        self._bridged = {ref: self._bridged[ref] for ref in refs if ref in self._bridged}
        self._native_windows = {one for one in self._native_windows if any(one[0] == name for name, _ in refs)}
        apps = list(filter(None, found))
        silent = await asyncio.to_thread(self._screen.pids) - {app.pid for app in apps}
        others = await asyncio.to_thread(lambda: [self._entries.running(pid, "") for pid in silent])
        # In a container, an app is on the bus under its proxy's pid.
        others = [other for other in others if not any(other.names & app.names for app in apps)]
        return apps + [dataclasses.replace(other, reachable=False) for other in others]

    async def _app(self, ref: Ref) -> App | None:
        """Known apps are not asked again, so one that freezes holds up no call about another."""
        if ref in self._apps:
            return self._apps[ref]
        try:
            pid = await self._bus.call(DBUS, "org.freedesktop.DBus.GetConnectionUnixProcessID", "s", ref[0])
            name = ""
            with contextlib.suppress(TimeoutError):
                name = await self._bus.get(ref, "Accessible.Name", seconds=NAME_SECONDS)
        except Declined:
            return None
        app = dataclasses.replace(await asyncio.to_thread(self._entries.running, pid, name), ref=ref)
        if name:
            self._apps[ref] = app
        return app

    async def windows(self, app: App) -> list[Element]:
        if not app.reachable:
            raise Unavailable(
                "app_not_accessible",
                f"{app.name} has a window, and offers no accessibility. A Qt or Electron app looks for that only as it "
                "starts. It is on now, so the person can quit the app and open it again.",
            )
        with _asking(app):
            refs = await self._bus.call(_ref(app), "Accessible.GetChildren")
            placed = len(refs) > 1 and not await self._is_gtk4(app)  # GTK 4 puts every window at 0, 0.
            found = await together(self._window(app, (name, path), placed=placed) for name, path in refs)
        return list(filter(None, found))

    async def _window(self, app: App, ref: Ref, *, placed: bool) -> Element | None:
        try:
            facts = await facts_of(self._bus, ref)
        except Declined:
            return None
        if not facts.has(State.VISIBLE):
            return None
        window = facts.element(ref, top=True)
        if placed:
            with contextlib.suppress(Declined):
                window.frame = Box(*await self._bus.call(ref, "Component.GetExtents", "u", SCREEN_COORDINATES))
        unsure = (window.role != "window" or facts.role == FILLER) and "modal" not in window.states
        if unsure and await asyncio.to_thread(self._screen.is_modal, app, window):  # Qt tells only the window manager.
            window.states.add("modal")
        return window

    async def _is_gtk4(self, app: App) -> bool:
        if (ref := _ref(app)) not in self._gtk4:
            toolkit = await self._bus.get_each(ref, "Application", ToolkitName="", Version="")
            self._gtk4[ref] = toolkit["ToolkitName"] == "GTK" and toolkit["Version"].startswith("4")
        return self._gtk4[ref]

    async def _is_bridged(self, app: App) -> bool:
        """Whether it has a toolkit of its own behind ATK, as LibreOffice and Java do. A root pane is the sign.

        Such an app frees its elements without telling ATK's cache, and can crash when that is read.
        """
        if self._bridged.get(ref := _ref(app)):
            return True
        for window in {
            (name, path) for name, path in await self._bus.call(ref, "Accessible.GetChildren")
        } - self._native_windows:
            if await self._has_root_pane(window, ROOT_PANE_DEPTH):
                self._bridged[ref] = True
                return True
            self._native_windows.add(window)
        if ref not in self._bridged:
            self._bridged[ref] = False
            with contextlib.suppress(Declined):  # GTK 3 starts to keep its cache when asked for this.
                await self._bus.call(ref, "Application.GetApplicationBusAddress")
        return False

    async def _has_root_pane(self, ref: Ref, depth: int) -> bool:
        with contextlib.suppress(Declined):
            if await self._bus.call(ref, "Accessible.GetRole") == ROOT_PANE:
                return True
            if depth and 0 < await self._bus.get(ref, "Accessible.ChildCount") <= FEW:
                children = await self._bus.call(ref, "Accessible.GetChildren")
                return any(await together(self._has_root_pane((name, path), depth - 1) for name, path in children))
        return False

    async def read(self, app: App, window: Element, wanted: Wanted) -> Element:
        with _asking(app):
            gtk4, bridged = await self._is_gtk4(app), await self._is_bridged(app)
            popup = await asyncio.to_thread(self._screen.has_popup, app)
            walk = Walk(self._bus, wanted, gtk4=gtk4, bridged=bridged, popup=popup)
            if (tree := await walk.read(_ref(window))) is None:
                raise Gone
        tree.frame = window.frame
        return tree

    async def box(self, app: App, window: Element, element: Element) -> Box | None:
        if (box := (await self.places(app, [element]))[0]) is None:
            return None
        counts_shadow = not self._gtk4.get(_ref(app))
        left, top = await asyncio.to_thread(self._screen.shadow, app, window) if counts_shadow else (0, 0)
        return dataclasses.replace(box, x=box.x - left, y=box.y - top)

    async def places(self, app: App, elements: Sequence[Element]) -> list[Box | None]:
        async def place(element: Element) -> Box | None:
            with contextlib.suppress(Declined):
                box = Box(
                    *await self._bus.call(await self._current(element), "Component.GetExtents", "u", WINDOW_COORDINATES)
                )
                return box if box.width > 0 and box.height > 0 and box.x > -(2**30) else None
            return None

        with _asking(app):
            return await together(map(place, elements))

    async def press(self, app: App, element: Element) -> None:
        if element.role in ("text", "window", "dialog"):  # GTK 4's have actions, and none is what a click does.
            raise Unsupported("The app offers no way to press it.")
        # GTK 4 puts the action of a menu button on a button inside it.
        inner = [one for one in element.children if one.role == "button" and element.role in ("button", "combobox")]
        for candidate in (element, *inner):
            offered = {action.lower(): action for action in await self.actions(app, candidate)}
            if action := next((offered[name] for name in PRESSES if name in offered), None):
                return await self.perform(app, candidate, action)
        raise Unsupported("The app offers no way to press it.")

    async def actions(self, app: App, element: Element) -> list[str]:
        if isinstance(element.ref, Cell):
            return []
        with _asking(app), contextlib.suppress(Declined):
            count = await self._bus.get(_ref(element), "Action.NActions")
            # GetActions gives the translated names.
            return await together(self._bus.call(_ref(element), "Action.GetName", "i", at) for at in range(count))
        return []

    async def perform(self, app: App, element: Element, action: str) -> None:
        if action not in (offered := await self.actions(app, element)):
            raise Gone
        with _asking(app, "The app turned the action down."), contextlib.suppress(TimeoutError):
            await self._bus.call_aside(
                _ref(app), _ref(element), "Action.DoAction", offered.index(action), ACTION_SECONDS
            )

    async def choose(self, app: App, holder: Element, option: Element) -> None:
        with _asking(app), contextlib.suppress(Declined):
            if holder.role == "table":
                row = await self._row_of(app, option)
                if await self._bus.call(_ref(holder), "Table.AddRowSelection", "i", row):
                    return
            if holder.role == "combobox" and option.role == "option":
                raise Declined  # Qt and GTK 4 would move the highlight in the list, and choose nothing.
            index = await self._bus.call(_ref(option), "Accessible.GetIndexInParent")
            if await self._bus.call(_ref(holder), "Selection.SelectChild", "i", index):
                return
        raise Unsupported("The app offers no way to select it.")

    async def deselect(self, app: App, holder: Element, items: Sequence[Element]) -> None:
        with _asking(app), contextlib.suppress(Declined):
            if await self._bus.call(_ref(holder), "Selection.ClearSelection"):
                return
        for item in items:  # Qt toggles a whole row at once, so each cell is asked afresh.
            with _asking(app):
                selected = (await facts_of(self._bus, _ref(item))).has(State.SELECTED)
            if selected:
                await self.press(app, item)

    async def set_text(self, app: App, element: Element, text: str) -> None:
        await self._edit(app, element, "SetTextContents", "s", text)

    async def append_text(self, app: App, element: Element, text: str) -> None:
        with _asking(app, "It holds no text."):
            end = await self._bus.get(_ref(element), "Text.CharacterCount")
        # GTK counts the length in bytes. Qt counts UTF-16 units, and pads a text that falls short of it.
        length = len(text.encode()) if await self._is_gtk(app) else len(text.encode("utf-16-le")) // 2
        await self._edit(app, element, "InsertText", "isi", end, text, length)

    async def caret_to_end(self, app: App, element: Element) -> None:
        with _asking(app, "It holds no text."):
            end = await self._bus.get(_ref(element), "Text.CharacterCount")
            await self._bus.call(_ref(element), "Text.SetCaretOffset", "i", end)

    async def set_number(self, app: App, element: Element, number: float) -> None:
        with _asking(app, "The app does not let others set it. Try a key, such as PageDown or ArrowUp."):
            value = ("org.a11y.atspi.Value", "CurrentValue", Variant("d", float(number)))
            await self._bus.call(_ref(element), PROPERTIES + ".Set", "ssv", *value)

    async def scroll(self, app: App, bar: Element, pages: float) -> None:
        with _asking(app, "It cannot be scrolled."):
            numbers = dict.fromkeys(("CurrentValue", "MinimumValue", "MaximumValue", "MinimumIncrement"), 0)
            now = await self._bus.get_each(_ref(bar), "Value", **numbers)
        step = now["MinimumIncrement"] or (now["MaximumValue"] - now["MinimumValue"]) / 100
        wanted = now["CurrentValue"] + pages * STEPS_A_PAGE * step
        await self.set_number(app, bar, min(max(wanted, now["MinimumValue"]), now["MaximumValue"]))

    async def focus(self, app: App, element: Element) -> None:
        with _asking(app), contextlib.suppress(Declined):
            if await self._bus.call(await self._current(element), "Component.GrabFocus"):
                return
        raise Unsupported("The app does not let others move its focus. Send Tab keys with no target to get there.")

    async def close(self) -> None:
        await self._bus.close()

    async def _current(self, element: Element) -> Ref:
        return await element.ref.current(self._bus) if isinstance(element.ref, Cell) else _ref(element)

    async def _row_of(self, app: App, cell: Element) -> int:
        try:
            return int((await self._bus.get(_ref(cell), "TableCell.Position"))[0])
        except Declined:
            if cell.row == 1 and await self._is_gtk(app):  # GTK 3 gives none for the first cell after its headers.
                return 0
            raise

    async def _is_gtk(self, app: App) -> bool:
        with _asking(app):
            return str(await self._bus.get(_ref(app), "Application.ToolkitName")).lower() != "qt"

    async def _edit(self, app: App, element: Element, method: str, signature: str, *body: Any) -> None:
        with _asking(app, "It takes no text."):
            await self._bus.call(_ref(element), "EditableText." + method, signature, *body)
