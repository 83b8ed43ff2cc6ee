"""macOS's own ways of opening things, and its clipboard, sound, backlight and Spotlight."""

import asyncio
import ctypes
import plistlib
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deskhand.base.errors import Unavailable
from deskhand.host.desktop import App
from deskhand.host.machine import Volume
from deskhand.host.macos import bundles
from deskhand.host.macos.frameworks import Frameworks
from deskhand.host.running import answer_of

TEXT, SECRET_HINT = "public.utf8-plain-text", "org.nspasteboard.ConcealedType"
PREVIEW = "/System/Applications/Preview.app"
LSREGISTER = "System/Library/Frameworks/CoreServices.framework/Frameworks/LaunchServices.framework/Support/lsregister"
DISPLAY_SERVICES = "/System/Library/PrivateFrameworks/DisplayServices.framework/DisplayServices"
SET_VOLUME = "on run argv\nset volume output volume (item 1 of argv as integer)\nend run"


def _no_backlight() -> Unavailable:
    return Unavailable("no_backlight", "macOS does not control this display's brightness. Use the monitor's buttons.")


class Mac:
    def __init__(self, frameworks: Frameworks, root: Path = Path("/")) -> None:
        self._frameworks, self._root = frameworks, root

    async def _run(self, program: str, *arguments: str, failure: str) -> str:
        return await answer_of([str(self._root / program), *arguments], failure)

    async def installed(self) -> list[App]:
        return await asyncio.to_thread(lambda: list(bundles.installed()))

    async def launch(self, app: App) -> None:
        await self._run("usr/bin/open", "-g", "-a", str(app.ref), failure=f"{app.name} could not be opened")

    async def open_url(self, url: str) -> None:
        await self._run("usr/bin/open", "-g", "-u", url, failure="The address could not be opened")

    async def viewer(self, media_type: str) -> App:
        return bundles.described("Preview", "com.apple.Preview", PREVIEW)

    async def show(self, viewer: App, path: str) -> None:
        await self._run("usr/bin/open", "-g", "-a", str(viewer.ref), path, failure="The file could not be opened")

    async def clipboard(self) -> str | None:
        board = self._frameworks.appkit.NSPasteboard.generalPasteboard()
        return None if SECRET_HINT in (board.types() or ()) else str(board.stringForType_(TEXT) or "")

    async def set_clipboard(self, text: str) -> None:
        board = self._frameworks.appkit.NSPasteboard.generalPasteboard()
        board.clearContents()
        board.setString_forType_(text, TEXT)

    async def volume(self) -> Volume:
        said = await self._run("usr/bin/osascript", "-e", "get volume settings", failure="The volume could not be read")
        if (level := re.search(r"output volume:(\d+)", said)) is None:
            raise Unavailable("no_volume", "macOS does not control this output's volume. Use the device's own.")
        return Volume(int(level[1]), "output muted:true" in said)

    async def set_volume(self, level: int) -> None:
        await self._run("usr/bin/osascript", "-e", SET_VOLUME, "--", str(level), failure="The volume could not be set")

    async def brightness(self) -> int:
        share = ctypes.c_float()
        if self._displays().DisplayServicesGetBrightness(self._main_display(), ctypes.byref(share)):
            raise _no_backlight()
        return round(share.value * 100)

    async def set_brightness(self, level: int) -> None:
        # At nothing the panel is dark, and the person could not see to put that right.
        if self._displays().DisplayServicesSetBrightness(self._main_display(), ctypes.c_float(max(level, 1) / 100)):
            raise _no_backlight()

    def _main_display(self) -> ctypes.c_uint32:
        return ctypes.c_uint32(self._frameworks.quartz.CGMainDisplayID())

    def _displays(self) -> Any:
        """A private framework: Apple has no public call for the built-in display."""
        try:
            return ctypes.CDLL(DISPLAY_SERVICES)
        except OSError:
            raise _no_backlight() from None

    async def search(self, query: str, folders: Sequence[str]) -> list[str] | None:
        places = [word for folder in folders for word in ("-onlyin", folder)]
        # mdfind has no `--`. With a space before it, a query that begins with a dash is not an option.
        found = await self._run("usr/bin/mdfind", "-0", *places, " " + query, failure="Spotlight did not answer")
        return found.split("\0")[:-1]

    def links_handler(self, scheme: str) -> Path:
        return Path.home() / "Applications/Deskhand Links.app"

    async def register_links(self, scheme: str, command: Sequence[str]) -> Path:
        failure = "The applet for links could not be made"
        (applet := self.links_handler(scheme)).parent.mkdir(exist_ok=True)
        await asyncio.to_thread(shutil.rmtree, applet, ignore_errors=True)
        source = Path(__file__).with_name("links.applescript")
        await self._run("usr/bin/osacompile", "-o", str(applet), str(source), failure=failure)
        (applet / "Contents/Resources/command").write_text(shlex.join(command), "utf-8")
        info = applet / "Contents/Info.plist"
        own = {
            "CFBundleIdentifier": f"app.{scheme}.links",
            "CFBundleURLTypes": [{"CFBundleURLName": scheme, "CFBundleURLSchemes": [scheme]}],
            "LSUIElement": True,
        }
        info.write_bytes(plistlib.dumps(plistlib.loads(info.read_bytes()) | own))
        # Changing the bundle broke the signature that osacompile gave it.
        await self._run("usr/bin/codesign", "--force", "--sign", "-", str(applet), failure=failure)
        await self._run(LSREGISTER, "-f", str(applet), failure=failure)
        return applet
