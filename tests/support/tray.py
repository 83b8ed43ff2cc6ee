"""The real `deskhand tray` on a private desktop, worked through accessibility as a screen reader would."""

import asyncio
import contextlib
import re

from deskhand.host.desktop import Gone, Wanted
from deskhand.host.linux.atspi import AtSpi
from deskhand.host.linux.x11 import X11
from support.disk import until
from support.screen import ENABLE

# The panel is one icon wide, in the screen's corner.
PANEL = ("trayer", "--edge", "top", "--align", "left", "--widthtype", "pixel", "--width", "48", "--height", "48")
ICON = ("12", "24")


class Tray:
    def __init__(self, screen, installed):
        self.screen, self._loop, self._x11 = screen, asyncio.new_event_loop(), X11()
        self._accessibility = AtSpi(self._x11)
        screen.output(*ENABLE)
        variables = (f"{name}={value}" for name, value in installed.environment.items())
        self.process = screen.start("env", *variables, installed.command, "tray")
        self._app = until(self._find, 60)

    def _find(self):
        return next((app for app in self._run(self._accessibility.apps()) if app.pid == self.process.pid), None)

    def _run(self, work):
        return self._loop.run_until_complete(work)

    def elements(self):
        """All that is on show, each with its window."""
        try:
            windows = self._run(self._accessibility.windows(self._app))
            read = [self._run(self._accessibility.read(self._app, window, Wanted())) for window in windows]
        except Gone:
            return []
        return [(window, each) for window in read for each in window.walk() if "hidden" not in each.states]

    def text(self):
        return "\n".join(f"{each.name}\n{each.value or ''}" for _, each in self.elements())

    def shows(self, text):
        until(lambda: text in self.text())

    def element(self, pattern):
        def ready():
            found = (each for _, each in self.elements() if re.fullmatch(pattern, each.name, re.DOTALL))
            return next((each for each in found if "disabled" not in each.states), None)

        return until(ready)

    def click(self, pattern):
        self._run(self._accessibility.press(self._app, self.element(pattern)))

    def type(self, pattern, text):
        self._run(self._accessibility.set_text(self._app, self.element(pattern), text))

    def point_at(self, title, pattern):
        """With the real pointer."""
        (box,) = self._run(self._accessibility.places(self._app, [self.element(pattern)]))
        window = until(lambda: self.screen.ask("search", "--onlyvisible", "--name", title))
        self.screen.ask("mousemove", "--window", window, *(str(round(number)) for number in box.centre), "click", "1")

    def choose(self, entry):
        """From the icon's menu, by each letter after &. An open menu stands still, so it is opened until that works."""

        def chosen():
            self.screen.ask("mousemove", *ICON, "click", "3")
            if not self._soon(self._menu_is_open):
                return False
            for letter in re.findall(r"&(\w)", entry):
                self.screen.ask("key", letter.lower())
            if self._soon(lambda: not self._menu_is_open(), 4):
                return True
            self.screen.ask("key", *["Escape"] * entry.count("&"))
            return not until(lambda: not self._menu_is_open())

        until(chosen, 90)

    def _soon(self, condition, seconds=2):
        with contextlib.suppress(AssertionError):
            return until(condition, seconds)

    def _menu_is_open(self):
        windows = self.screen.ask("search", "--onlyvisible", "--pid", str(self.process.pid)).split()
        return any("POPUP_MENU" in self.screen.output("xprop", "-id", one, "_NET_WM_WINDOW_TYPE") for one in windows)

    def close(self):
        self._run(self._accessibility.close())
        self._x11.close()
        self._loop.close()
