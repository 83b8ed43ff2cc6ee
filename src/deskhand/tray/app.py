"""The icon and its menu, and the windows that they lead to."""

import signal
import webbrowser
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QMenu, QMenuBar, QMessageBox, QSystemTrayIcon

from deskhand import host
from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.ops import updates
from deskhand.ops.control_client import Control
from deskhand.tray import login
from deskhand.tray.bubbles import Bubbles
from deskhand.tray.icons import icon
from deskhand.tray.link import Link
from deskhand.tray.parts import caption, notice
from deskhand.tray.questions import Questions
from deskhand.tray.snapshot import Connection, Json, Mood, Snapshot, update_words
from deskhand.tray.window import Window

BUBBLES = "tray-bubbles"
WAITING_SHOWN = 8
# At login the panel that holds icons may start after this app.
HOST_WAIT_MS = 3000


class Tray:
    def __init__(self, state: State) -> None:
        self._state, self.link = state, Link(state)
        self.window, self.questions = (window := Window(self.link)), Questions(self.link, window.said.setText)
        self.bubbles, self.menu, self.icon = Bubbles(state.flag(BUBBLES)), QMenu("Deskhand"), QSystemTrayIcon()
        self.notice: QMessageBox | None = None
        self._waiting = QMenu(self.menu)
        self.menu.aboutToShow.connect(self.fill_menu)
        self.icon.setContextMenu(self.menu)
        self.icon.activated.connect(self._clicked)
        self.link.changed.connect(self._follow)
        self._follow(self.link.snapshot)
        self.icon.show()
        self.link.open()
        QTimer.singleShot(HOST_WAIT_MS, self.window, self._stand_in_for_the_icon)

    def close(self) -> None:
        self.link.close()
        self.icon.hide()

    def _follow(self, snapshot: Snapshot) -> None:
        if self.icon.toolTip() != (tip := f"Deskhand: {snapshot.mood.value}"):
            self.icon.setIcon(icon(snapshot.mood))
            self.icon.setToolTip(tip)
        for part in (self.window, self.questions, self.bubbles):
            part.follow(snapshot)
        if not self.menu.isVisible():  # Some panels show their own copy of the menu, and never say when.
            self.fill_menu()

    def _clicked(self, how: QSystemTrayIcon.ActivationReason) -> None:
        if how == QSystemTrayIcon.ActivationReason.Trigger and not host.MACOS:  # There a click opens the menu.
            self._show_window()

    def _stand_in_for_the_icon(self) -> None:
        """On a desktop with no place for the icon, such as plain GNOME, the window carries the menu."""
        if not QSystemTrayIcon.isSystemTrayAvailable():
            (bar := QMenuBar()).addMenu(self.menu)
            self.window.column.setMenuBar(bar)
            self.window.show()
            QApplication.setQuitOnLastWindowClosed(True)

    def _show_window(self, page: int | None = None) -> None:
        if page is not None:
            self.window.pages.setCurrentIndex(page)
        self.window.showNormal()
        self.window.raise_()
        self.window.activateWindow()

    def _add(
        self,
        text: str,
        chosen: Callable[[], object] | None = None,
        *,
        checked: bool | None = None,
        menu: QMenu | None = None,
    ) -> None:
        action = QAction(text, menu := menu or self.menu, enabled=chosen is not None, checkable=checked is not None)
        action.setChecked(bool(checked))
        action.setMenuRole(QAction.MenuRole.NoRole)
        if chosen:  # Later, since what it does may fill the menu again, and so delete this very action.
            action.triggered.connect(lambda: QTimer.singleShot(0, self.menu, chosen))
        menu.addAction(action)

    def fill_menu(self) -> None:
        """It always has the same entries in the same places, since some panels change a menu while it is open."""
        snapshot, add = self.link.snapshot, self._add

        def when_up(chosen: Callable[..., object], *arguments: object) -> Callable[[], object] | None:
            return partial(chosen, *arguments) if snapshot.answering else None

        self.menu.clear()
        add(caption(snapshot.headline))
        self._waiting.clear()
        for item in snapshot.approvals[:WAITING_SHOWN]:
            add(caption(f"{item['client']}: {item['summary']}"), when_up(self._open_question, item), menu=self._waiting)
        if more := snapshot.approvals[WAITING_SHOWN:]:
            add(f"And {len(more)} &more", when_up(self._open_dashboard, "approvals"), menu=self._waiting)
        self._waiting.setTitle(f"Waiting for &you ({len(snapshot.approvals)})")
        self.menu.addMenu(self._waiting).setEnabled(bool(snapshot.approvals))
        self.menu.addSeparator()
        add("Sessions and &activity", partial(self._show_window, 0))
        add("&Widget board", partial(self._show_window, 1))
        add("&Dashboard", when_up(self._open_dashboard, "overview"))
        self.menu.addSeparator()
        paused, stopped = snapshot.status.get("paused"), snapshot.connection is Connection.STOPPED
        add("&Pause", None if paused else when_up(self._ask, lambda control: control.send("POST", "pause")))
        add("Res&ume", when_up(self._ask, lambda control: control.send("POST", "resume")) if paused else None)
        for words, verb in (("&Start", "start"), ("&Restart", "restart"), ("S&top", "stop")):
            add(words, partial(self._run, verb) if stopped == (verb == "start") else None)
        self.menu.addSeparator()
        add("Activity &bubbles", self._switch_bubbles, checked=self.bubbles.enabled)
        add("Start at &login", self._switch_login, checked=login.is_on())
        add(update_words(updates.status()), when_up(self._open_dashboard, "health"))
        self.menu.addSeparator()
        add(
            "&Quit" if snapshot.connection is Connection.STOPPED else "&Quit, and leave Deskhand running",
            QApplication.quit,
        )

    def _open_question(self, item: Json) -> None:
        (dialog := self.questions.show(item)).raise_()
        dialog.activateWindow()

    def _open_dashboard(self, page: str) -> None:
        def visit(control: Control) -> None:
            if not webbrowser.open(control.dashboard_once(page)):
                raise ToolError("no_browser", "No browser could be opened. Run `deskhand dashboard --print-url`.")

        self._ask(visit)

    def _ask(self, work: Callable[[Control], object]) -> None:
        self.link.ask(work, lambda _: None, self._failed)

    def _run(self, verb: str) -> None:
        self.link.run([verb], self._failed)

    def _failed(self, error: ToolError) -> None:
        self.notice = notice("That did not work", error.message)

    def _switch_bubbles(self) -> None:
        self.bubbles.enabled = not self.bubbles.enabled
        self._state.set_flag(BUBBLES, self.bubbles.enabled)
        self._follow(self.link.snapshot)

    def _switch_login(self) -> None:
        work = partial(login.switch, self._state, not login.is_on())
        self.link.in_background(work, lambda _: self.fill_menu(), self._failed)


def run(state: State, started: Callable[[], None]) -> int:
    app = QApplication(["deskhand"])
    app.setQuitOnLastWindowClosed(False)
    host.new_session().stay_out_of_the_dock()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler would wait for Qt's loop to return.
    tray = Tray(state)
    app.setWindowIcon(icon(Mood.IDLE))
    started()
    try:
        return app.exec()
    finally:
        tray.close()
