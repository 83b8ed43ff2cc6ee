"""What macOS has let this process do, in whose name, and how it is asked for more. Only `ask` shows a prompt."""

import contextlib
import ctypes
import os
import re
from enum import StrEnum
from typing import Any, Literal

from deskhand.base.errors import Unavailable
from deskhand.base.paths import within
from deskhand.host.macos.frameworks import Frameworks
from deskhand.host.running import answer_of

CORE_SERVICES = "/System/Library/Frameworks/CoreServices.framework/CoreServices"
Pane = Literal["Accessibility", "ScreenCapture", "Automation", "FilesAndFolders"]
PANES = {"ScreenCapture": "Screen Recording", "FilesAndFolders": "Files & Folders"}
REFUSALS = {
    "Accessibility": ("accessibility_denied", "use accessibility"),
    "ScreenCapture": ("screen_recording_denied", "see the screen"),
}
NO_VALUE = -25212
# In the home folder. Each app needs a grant for each of them.
GUARDED = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")


class Grant(StrEnum):
    ALLOWED = "allowed"
    DENIED = "not allowed"
    NOT_ASKED = "not yet asked for"
    UNKNOWN = "not checked"


class _Descriptor(ctypes.Structure):
    """AEDesc. Its header packs to two bytes."""

    _pack_, _layout_ = 2, "ms"
    _fields_ = (("type", ctypes.c_uint32), ("data", ctypes.c_void_p))


def _code(letters: bytes) -> ctypes.c_uint32:
    return ctypes.c_uint32(int.from_bytes(letters, "big"))


class Grants:
    """These block."""

    def __init__(self, frameworks: Frameworks | None = None, core_services: Any = None) -> None:
        self._frameworks, self._core_services = frameworks or Frameworks(), core_services
        self._asked: set[Pane] = set()

    def ask(self, pane: Pane) -> None:
        """An app that has never asked is not in the list where the person would switch it on. This does not wait."""
        self._asked.add(pane)
        if pane == "Accessibility":
            (ax := self._frameworks.ax).AXIsProcessTrustedWithOptions({ax.kAXTrustedCheckOptionPrompt: True})
        elif pane == "ScreenCapture":
            self._frameworks.quartz.CGRequestScreenCaptureAccess()

    def refusal(self, pane: Pane) -> Unavailable:
        """For a tool that has met a missing grant. The first time, macOS asks the person."""
        if pane not in self._asked:
            self.ask(pane)
        code, what = REFUSALS[pane]
        remedy = f"The person can switch on {holder()} in {place(pane)}, and then run `deskhand restart`."
        return Unavailable(code, f"macOS has not let Deskhand {what}. {remedy}")

    def accessibility(self) -> Grant:
        if (ax := self._frameworks.ax).AXIsProcessTrusted():
            return Grant.ALLOWED
        # That can be false under a host app while accessibility works, so a real read decides.
        error, _ = ax.AXUIElementCopyAttributeValue(ax.AXUIElementCreateSystemWide(), "AXFocusedApplication", None)
        return Grant.ALLOWED if error in (0, NO_VALUE) else Grant.DENIED  # The second is what Chrome in front gives.

    def screen_recording(self) -> Grant:
        return Grant.ALLOWED if self._frameworks.quartz.CGPreflightScreenCaptureAccess() else Grant.DENIED

    def automation(self, bundle_id: str) -> Grant:
        """Unknown while that app is closed. pyobjc has no binding for this."""
        library, target, name = self._core_services or ctypes.CDLL(CORE_SERVICES), _Descriptor(), bundle_id.encode()
        library.AECreateDesc.restype = ctypes.c_int16
        if library.AECreateDesc(_code(b"bund"), name, ctypes.c_long(len(name)), ctypes.byref(target)):
            return Grant.UNKNOWN
        try:
            any_event, ask_the_person = _code(b"****"), ctypes.c_bool(False)
            status = library.AEDeterminePermissionToAutomateTarget(
                ctypes.byref(target), any_event, any_event, ask_the_person
            )
        finally:
            library.AEDisposeDesc(ctypes.byref(target))
        return {0: Grant.ALLOWED, -1743: Grant.DENIED, -1744: Grant.NOT_ASKED}.get(status, Grant.UNKNOWN)


def _system() -> Any:
    return ctypes.CDLL(None)


def holder() -> str:
    """Whom macOS gives the grants to. That is often the app that began this line of processes, but Claude Desktop and
    launchd leave it to Python. The call that tells is a private one, which Activity Monitor also goes by.
    """
    import psutil

    with contextlib.suppress(AttributeError, ValueError, SystemError, psutil.Error):
        if program := psutil.Process(_system().responsibility_get_pid_responsible_for_pid(os.getpid())).exe():
            bundle = re.match(r".*?/([^/]+)\.app(?=/)", program)
            return f"{bundle[1]} ({bundle[0]})" if bundle else f"{os.path.basename(program)} ({program})"
    return "the app that started Deskhand (under Claude Desktop or at login, Python)"


def place(pane: Pane) -> str:
    return f"System Settings > Privacy & Security > {PANES.get(pane, pane)}"


def guarded_folder(path: str) -> str | None:
    """The folder around it that macOS keeps closed to apps that the person has not let in."""
    home, path = os.path.realpath(os.path.expanduser("~")).casefold(), os.path.realpath(path).casefold()
    return next((f"~/{name}" for name in GUARDED if within(path, f"{home}/{name.casefold()}")), None)


async def show(pane: Pane) -> None:
    address = f"x-apple.systempreferences:com.apple.preference.security?Privacy_{pane}"
    await answer_of(["/usr/bin/open", address], "System Settings did not open")
