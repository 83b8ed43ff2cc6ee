"""Accessibility on macOS: AX, through pyobjc. Its calls block, and fail with codes."""

import asyncio
import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

from deskhand.host.desktop import (
    ANSWER_SECONDS,
    CHILD_LIMIT,
    DEPTH_LIMIT,
    ELEMENT_LIMIT,
    TEXT_LIMIT,
    App,
    Box,
    Element,
    Gone,
    NotResponding,
    Unsupported,
    Wanted,
)
from deskhand.host.macos import bundles
from deskhand.host.macos.frameworks import Frameworks
from deskhand.host.macos.grants import Grants

DEAD, CANNOT_COMPLETE, NO_PERMISSION = -25202, -25204, -25211
POINT, SIZE, RANGE, FAILED_SLOT = 1, 2, 4, 5
BACKGROUND_ONLY = 2
# By subrole, else by role.
ROLES = {
    "AXBrowser": "listbox",
    "AXButton": "button",
    "AXCell": "cell",
    "AXCheckBox": "checkbox",
    "AXComboBox": "combobox",
    "AXDateField": "textbox",
    "AXDialog": "dialog",
    "AXDisclosureTriangle": "button",
    "AXGroup": "group",
    "AXHeading": "heading",
    "AXImage": "img",
    "AXIncrementor": "spinbutton",
    "AXLink": "link",
    "AXList": "listbox",
    "AXMenu": "menu",
    "AXMenuBar": "menubar",
    "AXMenuBarItem": "menuitem",
    "AXMenuButton": "button",
    "AXMenuItem": "menuitem",
    "AXOutline": "tree",
    "AXPopUpButton": "combobox",
    "AXProgressIndicator": "progressbar",
    "AXRadioButton": "radio",
    "AXRadioGroup": "group",
    "AXRow": "row",
    "AXScrollArea": "scrollarea",
    "AXScrollBar": "scrollbar",
    "AXSearchField": "searchbox",
    "AXSheet": "dialog",
    "AXSlider": "slider",
    "AXStaticText": "text",
    "AXSwitch": "switch",
    "AXSystemDialog": "dialog",
    "AXTabButton": "tab",
    "AXTabGroup": "tablist",
    "AXTable": "table",
    "AXTextArea": "textbox",
    "AXTextField": "textbox",
    "AXToolbar": "toolbar",
    "AXWebArea": "document",
    "AXWindow": "window",
}
FLAGS = {"AXFocused": "focused", "AXSelected": "selected", "AXExpanded": "expanded", "AXModal": "modal"}
NAMES = ("AXTitle", "AXDescription", "AXPlaceholderValue", "AXHelp")
# AXValue is not among them: it is asked for only once the role has shown that the field is not secure.
FACTS = ("AXRole", "AXSubrole", "AXIdentifier", "AXEnabled", "AXTitleUIElement", "AXOrientation", *NAMES, *FLAGS)
VALUED = ("textbox", "searchbox", "combobox", "slider", "spinbutton", "scrollbar", "progressbar")
# The menu that starts other apps. Its titles in other languages are learnt from its place in the app's own menu.
SERVICES = (
    "Services",
    "Servicios",
    "Serviços",
    "Servizi",
    "Dienste",
    "Voorzieningen",
    "Службы",
    "サービス",
    "服务",
    "서비스",
)
TICKED = ("checkbox", "radio", "switch", "tab")


class Ax:
    def __init__(self, frameworks: Frameworks) -> None:
        self._frameworks, self._grants, self._services = frameworks, Grants(frameworks), set(SERVICES)
        self._looked_into: set[int] = set()

    @property
    def _ax(self) -> Any:
        return self._frameworks.ax

    async def apps(self) -> list[App]:
        return [
            bundles.described(
                str(app.localizedName() or ""),
                str(app.bundleIdentifier() or ""),
                str(app.bundleURL().path()) if app.bundleURL() else "",
                app.processIdentifier(),
            )
            for app in self._frameworks.workspace().runningApplications()
            if app.activationPolicy() != BACKGROUND_ONLY
        ]

    async def windows(self, app: App) -> list[Element]:
        def work() -> list[Element]:
            # Set on the system-wide element, the time limit covers all.
            self._ax.AXUIElementSetMessagingTimeout(self._ax.AXUIElementCreateSystemWide(), ANSWER_SECONDS)
            root = self._ax.AXUIElementCreateApplication(app.pid)
            # AXIsProcessTrusted can be false where AX works, so a real read decides.
            refs = self._get(app, root, "AXWindows") or []
            self._ax.AXUIElementSetAttributeValue(root, "AXManualAccessibility", True)  # Electron builds none without.
            bar = self._get(app, root, "AXMenuBar")
            if bar and app.pid not in self._looked_into:
                self._learn_services(app, bar)
            return [self._element(app, ref) for ref in (*refs, *([bar] if bar else ()))]

        return await asyncio.to_thread(work)

    def _learn_services(self, app: App, bar: Any) -> None:
        """In the menu that follows the Apple menu, it is the submenu just above Hide, whose shortcut is H."""

        def children(ref: Any) -> list[Any]:
            return list(self._get(app, ref, "AXChildren") or ())

        with contextlib.suppress(Gone):
            items = [item for own in children(bar)[1:2] for menu in children(own) for item in children(menu)]
            titled = [(title, item) for item in items if (title := self._get(app, item, "AXTitle"))]
            for (title, item), (_, below) in itertools.pairwise(titled):
                if self._get(app, below, "AXMenuItemCmdChar") == "H" and children(item):
                    self._services.add(" ".join(title.split()))
            if items:
                self._looked_into.add(app.pid)

    async def read(self, app: App, window: Element, wanted: Wanted) -> Element:
        left = ELEMENT_LIMIT

        def grow(ref: Any, depth: int, hidden: bool) -> Element:
            nonlocal left
            element = self._element(app, ref)
            if hidden:
                element.states.add("hidden")
            if "secure" in element.states or element.role in ("text", "slider", "scrollbar"):
                return element
            code, children = self._ax.AXUIElementCopyAttributeValues(ref, "AXChildren", 0, CHILD_LIMIT + 1, None)
            self._check(app, code)
            children = list(children or ())[1 if element.role == "menubar" else 0 :]  # The Apple menu is no app's own.
            wanted = children[: max(min(left, CHILD_LIMIT), 0)] if depth < DEPTH_LIMIT else []
            left, element.cut = left - len(wanted), len(wanted) < len(children)
            closed = element.role == "menuitem" and "selected" not in element.states
            for child in wanted:
                try:
                    element.children.append(grow(child, depth + 1, hidden or closed))
                except Gone:
                    continue
            element.children = [
                one for one in element.children if one.role != "menuitem" or one.name not in self._services
            ]
            return element

        return await asyncio.to_thread(grow, window.ref, 0, False)

    async def box(self, app: App, window: Element, element: Element) -> Box | None:
        outer, inner = await asyncio.to_thread(lambda: (self.frame(app, window), self.frame(app, element)))
        return Box(inner.x - outer.x, inner.y - outer.y, inner.width, inner.height) if outer and inner else None

    async def places(self, app: App, elements: Sequence[Element]) -> list[Box | None]:
        def place(element: Element) -> Box | None:
            with contextlib.suppress(Gone):
                return self.frame(app, element)
            return None

        return await asyncio.to_thread(lambda: list(map(place, elements)))

    def frame(self, app: App, element: Element) -> Box | None:
        """On the screen."""
        position, size = (self._get(app, element.ref, name) for name in ("AXPosition", "AXSize"))
        if position is None or size is None:
            return None
        (_, corner), (_, extent) = (
            self._ax.AXValueGetValue(position, POINT, None),
            self._ax.AXValueGetValue(size, SIZE, None),
        )
        return Box(corner.x, corner.y, extent.width, extent.height)

    async def press(self, app: App, element: Element) -> None:
        offered = await self.actions(app, element)
        if (action := next((name for name in ("AXPress", "AXPick", "AXConfirm") if name in offered), None)) is None:
            raise Unsupported("The app offers no way to press it.")
        await self.perform(app, element, action)

    async def actions(self, app: App, element: Element) -> list[str]:
        code, names = await asyncio.to_thread(self._ax.AXUIElementCopyActionNames, element.ref, None)
        self._check(app, code)
        return list(map(str, names or ()))

    async def perform(self, app: App, element: Element, action: str) -> None:
        code = await asyncio.to_thread(self._ax.AXUIElementPerformAction, element.ref, action)
        # An action that opens a menu or a dialog does not answer until that closes. It has still happened.
        if code != CANNOT_COMPLETE and not self._check(app, code):
            raise Unsupported(f"The app turned the action down (AX error {code}).")

    async def choose(self, app: App, holder: Element, option: Element) -> None:
        if option.role in ("row", "cell", "option"):
            row = next((row for row in holder.walk() if row.role == "row" and option in row.children), option)
            await self._set(app, row, "AXSelected", True, "It cannot be selected.")
        else:
            await self.press(app, option)

    async def deselect(self, app: App, holder: Element, items: Sequence[Element]) -> None:
        for item in items:
            if item.role != "cell":  # A cell goes with its row.
                await self._set(app, item, "AXSelected", False, "It cannot be deselected.")

    async def set_text(self, app: App, element: Element, text: str) -> None:
        await self._set(app, element, "AXValue", text, "It takes no text.")

    async def append_text(self, app: App, element: Element, text: str) -> None:
        """At the caret, so that the styles and pictures of rich text stay."""
        end = await asyncio.to_thread(self._get, app, element.ref, "AXNumberOfCharacters")
        caret = self._ax.AXValueCreate(RANGE, (int(end or 0), 0))
        await self._set(app, element, "AXSelectedTextRange", caret, "Text cannot be added to it.")
        await self._set(app, element, "AXSelectedText", text, "Text cannot be added to it.")

    async def caret_to_end(self, app: App, element: Element) -> None:
        raise Unsupported("A Mac's text view is one field. Give it the whole text.")

    async def set_number(self, app: App, element: Element, number: float) -> None:
        await self._set(app, element, "AXValue", number, "Its value cannot be set.")

    async def scroll(self, app: App, bar: Element, pages: float) -> None:
        def share_in_view() -> float:
            """The thumb is to the bar as the page is to the whole."""
            parts = [self._element(app, ref) for ref in self._get(app, bar.ref, "AXChildren") or ()]
            thumb = next((self.frame(app, part) for part in parts if part.role == "generic"), None)
            if not (thumb and (whole := self.frame(app, bar))):
                return 0.1
            return min(thumb.width / whole.width if "horizontal" in bar.states else thumb.height / whole.height, 0.5)

        share = await asyncio.to_thread(share_in_view)
        await self.set_number(app, bar, min(max(float(bar.value or 0) + pages * share / (1 - share), 0), 1))

    async def focus(self, app: App, element: Element) -> None:
        await self._set(app, element, "AXFocused", True, "It cannot be given the focus.")

    async def close(self) -> None:
        pass

    def _element(self, app: App, ref: Any) -> Element:
        code, slots = self._ax.AXUIElementCopyMultipleAttributeValues(ref, FACTS, 0, None)
        if not self._check(app, code):
            raise Gone
        facts = {name: slot for name, slot in zip(FACTS, slots, strict=True) if not self._is_failure(slot)}
        kinds = [str(facts.get(name) or "") for name in ("AXSubrole", "AXRole")]
        element = Element(ref, next((ROLES[kind] for kind in kinds if kind in ROLES), "generic"))
        element.identifier = "" if str(own := facts.get("AXIdentifier") or "").startswith("_NS:") else str(own)
        element.states = {state for name, state in FLAGS.items() if facts.get(name)}
        states = {
            "disabled": facts.get("AXEnabled") is not None and not facts["AXEnabled"],
            "horizontal": facts.get("AXOrientation") == "AXHorizontalOrientation" and element.role == "scrollbar",
            "modal": "AXSheet" in kinds,
            "secure": any("Secure" in kind for kind in kinds),
        }
        element.states |= {state for state, holds in states.items() if holds}
        label = self._get(app, facts["AXTitleUIElement"], "AXValue") if facts.get("AXTitleUIElement") else None
        element.name = " ".join(str(next(filter(None, (label, *map(facts.get, NAMES))), "")).split())
        if states["secure"]:
            element.role = "textbox"
        elif element.role in (*VALUED, *TICKED, "text"):
            self._read_value(app, element)
        return element

    def _read_value(self, app: App, element: Element) -> None:
        value = self._get(app, element.ref, "AXValue")
        if element.role == "text":
            element.name = " ".join(str(value or element.name)[:TEXT_LIMIT].split())
        elif element.role in TICKED:
            if value in (1, 2):
                element.states.add("mixed" if value == 2 else "selected" if element.role == "tab" else "checked")
        elif value is not None:
            element.value = f"{value:.15g}" if isinstance(value, int | float) else str(value)[:TEXT_LIMIT]
        if element.role == "textbox" and not self._ax.AXUIElementIsAttributeSettable(element.ref, "AXValue", None)[1]:
            element.states.add("readonly")

    def _is_failure(self, slot: Any) -> bool:
        """A batch succeeds as a whole, with such a value in the place of each attribute that did not."""
        return isinstance(slot, self._ax.AXValueRef) and self._ax.AXValueGetType(slot) == FAILED_SLOT

    def _get(self, app: App, ref: Any, name: str) -> Any:
        code, value = self._ax.AXUIElementCopyAttributeValue(ref, name, None)
        return value if self._check(app, code) else None

    async def _set(self, app: App, element: Element, name: str, value: Any, unsupported: str) -> None:
        if not self._check(
            app, await asyncio.to_thread(self._ax.AXUIElementSetAttributeValue, element.ref, name, value)
        ):
            raise Unsupported(unsupported)

    def _check(self, app: App, code: int) -> bool:
        """False when there is no such attribute, action or value."""
        if code == NO_PERMISSION:
            raise self._grants.refusal("Accessibility")
        if code == CANNOT_COMPLETE:
            raise NotResponding(app)
        if code == DEAD:
            raise Gone
        return code == 0
