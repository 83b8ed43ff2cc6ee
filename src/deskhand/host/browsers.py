"""Where Chromium or Chrome is, and whether it has a screen to draw on."""

import os

from deskhand import host
from deskhand.host.linux import display
from deskhand.host.packages import install_command
from deskhand.host.programs import Finder

_COMMANDS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_BUNDLES = ("Google Chrome", "Chromium")


def find_chromium(find: Finder) -> str | None:
    """`find` takes a name on PATH or a full path, and gives nothing that lies in a workspace."""
    folders = ("/Applications", os.path.expanduser("~/Applications")) if host.MACOS else ()
    bundled = [f"{folder}/{name}.app/Contents/MacOS/{name}" for folder in folders for name in _BUNDLES]
    return next(filter(None, map(find, (*bundled, *_COMMANDS))), None)


def install_hint() -> str:
    return install_command("--cask google-chrome" if host.MACOS else "chromium")


def has_display() -> bool:
    return host.MACOS or display.has_display()
