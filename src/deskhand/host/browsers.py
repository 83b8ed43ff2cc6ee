"""Where Chromium or Chrome is, and whether it has a screen to draw on."""

import contextlib
import os
import platform
import re
import zlib
from pathlib import Path

from deskhand import host
from deskhand.host.linux import display
from deskhand.host.packages import install_command
from deskhand.host.programs import Finder

_COMMANDS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# macOS sends links to whichever copy of an app is running, so the person's usual browser comes last.
_BUNDLES = ("Google Chrome for Testing", "Chromium", "Google Chrome")
_CHROME_PACKAGE = "https://dl.google.com/linux/direct/google-chrome-stable_current_amd64.deb"


def find_chromium(find: Finder) -> str | None:
    """`find` takes a name on PATH or a full path, and gives nothing that lies in a workspace. A snap comes last."""
    folders = ("/Applications", os.path.expanduser("~/Applications")) if host.MACOS else ()
    bundled = [f"{folder}/{name}.app/Contents/MacOS/{name}" for name in _BUNDLES for folder in folders]
    return min(filter(None, map(find, (*bundled, *_COMMANDS))), key=lambda one: bool(snap_of(one)), default=None)


def snap_of(program: str) -> str | None:
    """The name of the snap that a program is, or that it starts, as Ubuntu's script `chromium-browser` does."""
    if os.path.basename(os.path.realpath(program)) == "snap":
        return os.path.basename(program).partition(".")[0]
    start = b""
    with contextlib.suppress(OSError), open(program, "rb") as file:
        start = file.read(8192)
    found = re.search(rb"^\s*exec /snap/bin/([\w-]+)", start, re.MULTILINE) if start.startswith(b"#!") else None
    return found[1].decode() if found else None


def snap_folder(program: str, state: Path) -> Path | None:
    """A snap cannot open hidden folders of the home. This one it can, and each state folder has its own."""
    if not (snap := snap_of(program)):
        return None
    return Path.home() / "snap" / snap / "common" / f"deskhand-{zlib.crc32(os.fsencode(state)):08x}"


def takes_links(program: str) -> bool:
    """Whether links that the person clicks may go to Deskhand's copy while it runs."""
    return host.MACOS and "/Google Chrome.app/" in program


def install_hint() -> str:
    if host.MACOS:
        return install_command("--cask google-chrome")
    with contextlib.suppress(OSError):
        if platform.freedesktop_os_release().get("ID") == "ubuntu" and platform.machine() == "x86_64":
            return f"curl -LO {_CHROME_PACKAGE} && sudo apt install ./{os.path.basename(_CHROME_PACKAGE)}"
    return install_command("chromium")


def has_display() -> bool:
    return host.MACOS or display.has_display()
