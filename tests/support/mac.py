"""A stand-in for Apple's frameworks, as they are documented and as others have measured them: out-parameters, error
codes, lazy menus, Spaces, and which events arrive.

It holds the same sample window as the real toolkits do. It shows that the macOS back end is consistent with those
documents, and nothing about a real Mac.
"""

import sys
import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace

DEAD, CANNOT_COMPLETE, NO_ATTRIBUTE, NO_ACTION, NO_PERMISSION = -25202, -25204, -25205, -25206, -25211
NO_VALUE = -25212
SAMPLE, PERSON, TERMINAL, DOCK = 70001, 70002, 70003, 70005
CAPTURE = """#!{python}
import sys
from PIL import Image
Image.linear_gradient("L").resize((1120, 920) if "-l7" in sys.argv else (2880, 1800)).save(sys.argv[-1])
"""


class Value:
    def __init__(self, kind, struct=None):
        self.kind, self.struct = kind, struct


@dataclass
class Surface:
    """A window as the window server knows it."""

    pid: int
    frame: tuple
    number: int = 0
    title: str = ""
    layer: int = 0
    shown: bool = True
    takes_clicks: bool = True
    accessible: bool = True


def holds(frame, point):
    return 0 <= point[0] - frame[0] < frame[2] and 0 <= point[1] - frame[1] < frame[3]


class Ref:
    def __init__(self, role, title="", *children, press=None, settable=(), frame=(220, 240, 80, 20), **attributes):
        self.press, self.settable, self.dead, self.pid = press, settable, False, SAMPLE
        self.attributes = {f"AX{name}": value for name, value in attributes.items()}
        self.attributes |= {"AXRole": f"AX{role}", "AXChildren": list(children)} | ({"AXTitle": title} if title else {})
        self["AXPosition"] = Value(1, SimpleNamespace(x=frame[0], y=frame[1]))
        self["AXSize"] = Value(2, SimpleNamespace(width=frame[2], height=frame[3]))

    @property
    def frame(self):
        corner, size = self["AXPosition"].struct, self["AXSize"].struct
        return corner.x, corner.y, size.width, size.height

    def __getitem__(self, name):
        value = self.attributes[name]
        return value() if callable(value) else value

    def __setitem__(self, name, value):
        self.attributes[name] = value


def text(value):
    return Ref("StaticText", Value=value)


def button(title, press=list, **attributes):
    return Ref("Button", title, press=press, **attributes)


class SampleApp:
    def __init__(self):
        def say(words):
            return lambda: self.status.__setitem__("AXValue", words() if callable(words) else words)

        editable = ("AXValue", "AXSelectedText", "AXSelectedTextRange", "AXFocused")
        self.status, self.key = text("Ready"), say("Key seen")
        self.name = Ref("TextField", Value="", settable=editable)
        self.password = Ref("TextField", Subrole="AXSecureTextField", Value="sample-secret", settable=editable)
        self.size = Ref("PopUpButton", Value="Small", press=self._open_sizes)
        gift = Ref("CheckBox", "Gift", Value=0, press=lambda: gift.__setitem__("AXValue", 1 - gift["AXValue"]))
        self.vanish, self.later = button("Vanish", self._vanish), button("Later", say("Came later"))
        thumb = Ref("ValueIndicator", frame=(700, 500, 15, 20))
        self.bar = Ref("ScrollBar", "", thumb, Value=0.0, settable=("AXValue",), frame=(700, 500, 15, 80))
        self.window = Ref(
            *("Window", "Sample", text("Name"), self.name, text("Password"), self.password),
            *(text("Serial"), Ref("TextField", Value="A-1"), text("Size"), self.size),
            *(text("Count"), Ref("Slider", Value=0.0, MaxValue=10.0, settable=("AXValue",)), gift),
            button("Greet", say(lambda: f"Hello, {self.name['AXValue']}"), Identifier="greeter"),
            *(button("Nothing"), button("Locked", Enabled=False), button("Ask", self._ask), self.vanish),
            *(Ref("Group", "", button("Edit", say(f"Editing {to}")), Description=to) for to in ("Billing", "Shipping")),
            *(self.status, text(lambda: f"Tick {int(time.monotonic() * 5)}")),
            Ref("ScrollArea", "", *(text(f"Row {number}") for number in range(12)), self.bar),
            frame=(200, 200, 560, 460),
            settable=("AXMain",),
        )
        for row, child in enumerate(self.window["AXChildren"][:10]):  # Each label stands to the left of its field.
            child["AXPosition"] = Value(1, SimpleNamespace(x=220 + 100 * (row % 2), y=270 + 30 * (row // 2)))
        menus = {"Apple": [("Shut Down", list)], "File": [("Reset", say("Was reset")), ("Services", list)]}
        items = {name: [Ref("MenuItem", item, press=press) for item, press in menus[name]] for name in menus}
        bar = Ref("MenuBar", "", *(Ref("MenuBarItem", name, Ref("Menu", "", *items[name])) for name in menus))
        self.root = Ref("Application", Windows=[self.window], MenuBar=bar, settable=("AXFrontmost",))

    def _open_sizes(self):
        def choose(title):
            self.size["AXValue"], self.size["AXChildren"] = title, []

        items = [
            Ref("MenuItem", title, press=lambda title=title: choose(title)) for title in ("Small", "Medium", "Large")
        ]
        self.size["AXChildren"] = [Ref("Menu", "", *items)]
        return CANNOT_COMPLETE  # It does not answer while the menu is open.

    def _remove(self, child):
        child.dead = True
        self.window["AXChildren"].remove(child)

    def _vanish(self):
        self._remove(self.vanish)
        threading.Timer(0.3, self.window["AXChildren"].append, [self.later]).start()

    def _ask(self):
        sheet = Ref("Sheet", "", text("Are you sure?"), button("Dismiss", lambda: self._remove(sheet)))
        self.window["AXChildren"].append(sheet)


class Mac:
    """Stands for `Frameworks`, and for each module that it loads."""

    AXValueRef, kCGWindowListOptionOnScreenOnly, kCGWindowListOptionAll = Value, 1, 0
    kAXTrustedCheckOptionPrompt = "AXTrustedCheckOptionPrompt"

    def __init__(self, folder):
        self.ax = self.quartz = self.appkit = self
        self.sample, self.front, self.failure, self.may_record = SampleApp(), PERSON, 0, True
        self.layout = {0: "a", 12: "q", 40: "k"}
        self.read, self.posted, self.pasteboard = [], [], {}
        self.asked, self.landed, self.held, self.cursor, self._pressed_at = [], [], set(), (1000, 300), None
        # While Chrome or an Electron app is in front, the system names no app, or the one before.
        self.said_to_be_in_front = lambda: self.front
        self.surfaces = [
            Surface(DOCK, (0, 0, 1440, 900), layer=20, takes_clicks=False),
            Surface(PERSON, (900, 200, 400, 400), 5, "Diary"),
            Surface(SAMPLE, (200, 200, 560, 460), 7, "Sample"),
            Surface(PERSON, (200, 200, 560, 460), 6, "Sample"),
            # Every AppKit app has such windows, and never shows them.
            *(Surface(SAMPLE, frame, shown=False) for frame in ((0, 0, 1440, 24), (0, 400, 500, 500))),
        ]
        self.screencapture = folder / "screencapture"
        self.screencapture.write_text(CAPTURE.format(python=sys.executable))
        self.screencapture.chmod(0o755)
        self.NSPasteboard = SimpleNamespace(generalPasteboard=self._board)

    def _board(self):
        board = self.pasteboard
        return SimpleNamespace(
            types=lambda: list(board),
            stringForType_=board.get,
            clearContents=board.clear,
            setString_forType_=lambda value, kind: board.__setitem__(kind, value),
        )

    def workspace(self):
        def running(pid, name, bundle, policy=0):
            url = SimpleNamespace(path=lambda: f"/Applications/{name}.app")
            facts = {"localizedName": name, "bundleIdentifier": bundle, "bundleURL": url}
            facts |= {"processIdentifier": pid, "activationPolicy": policy}
            return SimpleNamespace(**{method: lambda value=value: value for method, value in facts.items()})

        apps = [(SAMPLE, "Sample", "test.sample"), (PERSON, "TextEdit", "com.apple.TextEdit")]
        apps += [(TERMINAL, "Terminal", "com.apple.Terminal"), (70004, "agent", "test.agent", 2)]
        return SimpleNamespace(runningApplications=lambda: [running(*app) for app in apps])

    def AXUIElementCreateApplication(self, pid):
        root = self.sample.root if pid == SAMPLE else Ref("Application", Windows=[], settable=("AXFrontmost",))
        root.pid, root["AXFrontmost"] = pid, lambda: self.front == pid
        return root

    def AXUIElementCreateSystemWide(self):
        pid = self.said_to_be_in_front()
        return Ref("SystemWide", FocusedApplication=pid and self.AXUIElementCreateApplication(pid))

    def AXUIElementSetMessagingTimeout(self, ref, seconds):
        return 0

    def AXUIElementGetPid(self, ref, out):
        return 0, ref.pid

    def _fault(self, ref):
        return self.failure or (DEAD if ref.dead else 0)

    def AXUIElementCopyAttributeValue(self, ref, name, out):
        self.read.append((ref, name))
        code = self._fault(ref) or (0 if name in ref.attributes else NO_ATTRIBUTE)
        value = None if code else ref[name]
        return code or (NO_VALUE if value is None else 0), value

    def AXUIElementCopyAttributeValues(self, ref, name, start, count, out):
        code, values = self.AXUIElementCopyAttributeValue(ref, name, out)
        return code, values and values[start : start + count]

    def AXUIElementCopyMultipleAttributeValues(self, ref, names, options, out):
        slots = [self.AXUIElementCopyAttributeValue(ref, name, None) for name in names]
        return self._fault(ref), [Value(5) if code else value for code, value in slots]

    def AXUIElementCopyActionNames(self, ref, out):
        return self._fault(ref), ["AXPress"] if ref.press else []

    def AXUIElementIsAttributeSettable(self, ref, name, out):
        return self._fault(ref), name in ref.settable

    def AXUIElementPerformAction(self, ref, action):
        if code := self._fault(ref) or (0 if ref.press and action == "AXPress" else NO_ACTION):
            return code
        return CANNOT_COMPLETE if ref.press() == CANNOT_COMPLETE else 0

    def AXUIElementSetAttributeValue(self, ref, name, value):
        if code := self._fault(ref) or (0 if name in ref.settable else NO_ATTRIBUTE):
            return code
        if name == "AXFrontmost":
            self.front = ref.pid
        elif name == "AXSelectedText":
            units = ref["AXValue"].encode("utf-16-le")
            ref["AXValue"] = units[: 2 * ref["AXSelectedTextRange"].struct[0]].decode("utf-16-le") + value
        else:
            ref[name] = min(value, ref["AXMaxValue"]) if "AXMaxValue" in ref.attributes else value
        if isinstance(ref.attributes.get("AXValue"), str):
            ref["AXNumberOfCharacters"] = len(ref["AXValue"].encode("utf-16-le")) // 2
        return 0

    def AXValueCreate(self, kind, struct):
        return Value(kind, struct)

    def AXValueGetType(self, value):
        return value.kind

    def AXValueGetValue(self, value, kind, out):
        return value.kind == kind, value.struct

    def CGEventCreateKeyboardEvent(self, source, code, down):
        return {"code": code, "down": down}

    def CGEventCreateMouseEvent(self, source, kind, point, button):
        return {"kind": kind, "point": point}

    def CGEventKeyboardGetUnicodeString(self, event, room, length, text):
        return 1, self.layout.get(event["code"], "")

    def CGEventSetFlags(self, event, flags):
        event["flags"] = flags

    def CGEventKeyboardSetUnicodeString(self, event, units, string):
        event["text"] = string.encode("utf-16-le")[: 2 * units].decode("utf-16-le")

    def CGEventSetIntegerValueField(self, event, field, value):
        event[field] = value

    def CGEventPostToPid(self, pid, event):
        """A mouse event that is sent this way belongs to no window, so it lands nowhere."""
        self.posted.append((pid, event))
        if (pid, event.get("code"), event.get("flags"), event.get("down")) == (SAMPLE, 40, 1 << 18, True):
            self.sample.key()

    def CGPreflightScreenCaptureAccess(self):
        return self.may_record

    def CGRequestScreenCaptureAccess(self):
        self.asked.append("ScreenCapture")
        return self.may_record

    def AXIsProcessTrusted(self):
        return False  # As it can be under a host app, while accessibility works.

    def AXIsProcessTrustedWithOptions(self, options):
        self.asked += ["Accessibility"] * options[self.kAXTrustedCheckOptionPrompt]
        return False

    def CGWindowListCopyWindowInfo(self, options, relative_to):
        """From front to back. Titles need the grant, and the key for being on the screen is there only if it is."""
        return [
            {"kCGWindowOwnerPID": one.pid, "kCGWindowLayer": one.layer, "kCGWindowNumber": one.number}
            | {"kCGWindowBounds": dict(zip(("X", "Y", "Width", "Height"), one.frame, strict=True)), "kCGWindowAlpha": 1}
            | ({"kCGWindowIsOnscreen": True} if one.shown else {})
            | ({"kCGWindowName": one.title} if self.may_record else {})
            for one in self.surfaces
            if one.shown or not options & self.kCGWindowListOptionOnScreenOnly
        ]

    def leave_the_samples_space(self):
        """AXWindows has only those of the active Space. The menu bar stays."""
        self.sample.root["AXWindows"] = []
        for one in self.surfaces:
            one.shown &= one.pid != SAMPLE

    def _surface_at(self, point, *, for_accessibility=False):
        takers = (one for one in self.surfaces if one.shown and one.takes_clicks and holds(one.frame, point))
        return next((one for one in takers if one.accessible or not for_accessibility), None)

    def AXUIElementCopyElementAtPosition(self, root, x, y, out):
        """An app's own element looks only at that app's windows, whatever covers them."""

        def deepest(ref):
            return next((deepest(child) for child in ref["AXChildren"] if holds(child.frame, (x, y))), ref)

        top = root if root["AXRole"] == "AXApplication" else self._surface_at((x, y), for_accessibility=True)
        if top is None:
            return NO_VALUE, None
        if top.pid != SAMPLE:
            return 0, self.AXUIElementCreateApplication(top.pid)
        window = next(one for one in self.sample.root["AXWindows"] if holds(one.frame, (x, y)))
        if (found := deepest(window)) is not window:
            found["AXWindow"] = window
        return 0, found

    def CGEventCreate(self, source):
        return {"point": self.cursor}

    def CGEventGetLocation(self, event):
        return event["point"]

    def CGEventSourceButtonState(self, state, button):
        return button in self.held

    def CGWarpMouseCursorPosition(self, point):
        self.cursor = point

    def CGAssociateMouseAndMouseCursorPosition(self, connected):
        return 0

    def CGEventPost(self, tap, event):
        """To whatever is on top. A press in an app that is not active only activates it, and a release that follows
        its press at once is lost.
        """
        self.cursor, kind, pid = event["point"], event["kind"], self._surface_at(event["point"]).pid
        if kind in (1, 3):
            self._pressed_at, self.front = time.monotonic() if self.front == pid else None, pid
        if self._pressed_at and (
            kind in (1, 3, 6, 7) or (kind in (2, 4) and time.monotonic() - self._pressed_at > 0.02)
        ):
            self.landed.append((pid, kind, event["point"], event.get(1)))
