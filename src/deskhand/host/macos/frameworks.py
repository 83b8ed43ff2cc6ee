"""Apple's frameworks, through pyobjc. They take a second to load, so each waits until it is used."""

import importlib
from functools import cached_property
from typing import Any


def _load(name: str) -> Any:
    # Homebrew's and python.org's Python is an app. Once it talks to the window server, it bounces in the Dock.
    importlib.import_module("Foundation").NSBundle.mainBundle().infoDictionary()["LSUIElement"] = "1"
    return importlib.import_module(name)


class Frameworks:
    @cached_property
    def ax(self) -> Any:
        return _load("ApplicationServices")

    @cached_property
    def quartz(self) -> Any:
        return _load("Quartz")

    @cached_property
    def appkit(self) -> Any:
        return _load("AppKit")

    @cached_property
    def core(self) -> Any:
        return _load("CoreFoundation")

    def workspace(self) -> Any:
        """What it knows of running apps goes stale unless the run loop turns. Call this on the main thread."""
        self.core.CFRunLoopRunInMode(self.core.kCFRunLoopDefaultMode, 0, True)
        return self.appkit.NSWorkspace.sharedWorkspace()
