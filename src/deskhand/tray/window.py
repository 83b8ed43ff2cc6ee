"""The window: sessions with steering, browser work and recent tool use, and beside them the Board."""

import time
from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from deskhand.base.errors import Outcome, ToolError
from deskhand.tray import steering
from deskhand.tray.board import Board
from deskhand.tray.link import Link
from deskhand.tray.parts import Steady, button, label, title
from deskhand.tray.snapshot import Connection, Json, Snapshot, glimpse

GROUPS = (("attention", "Needs attention"), ("active", "Active"), ("recent", "Recent"))
LIVES = (
    *(("queued", "Your message waits"), ("delivered", "Message delivered"), ("acknowledged", "Message taken up")),
    *(("failed", "Your message still waits"), ("disconnected", "Disconnected"), ("expired", "Idle for long")),
)
KEY = Qt.ItemDataRole.UserRole


class Rows(QTreeWidget):
    """A list that keeps its selection, by key, when it is filled again."""

    def __init__(self, name: str, *headings: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setHeaderLabels(headings)
        self.setRootIsDecorated(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.rows: list[tuple[str, ...]] = []
        self._steady = Steady(self)
        self.viewport().installEventFilter(self._steady)

    @property
    def chosen(self) -> str | None:
        return next((item.data(0, KEY) for item in self.selectedItems()), None)

    def fill(self, rows: Iterable[tuple[str, ...]]) -> None:
        """Each row is a key, then its cells."""
        if (rows := list(rows)) == self.rows:
            return
        if any(old[0] != new[0] for old, new in zip(self.rows, rows, strict=False)):
            self._steady.unsettle()
        chosen, scrolled, self.rows = self.chosen, self.verticalScrollBar().value(), rows
        self.clear()
        for key, *cells in rows:
            (item := QTreeWidgetItem(self, cells)).setData(0, KEY, key)
            if key == chosen:
                self.setCurrentItem(item)
        self.verticalScrollBar().setValue(scrolled)


def _doing(session: Json) -> str:
    work = "Waiting for you" if session["waiting_for_person"] else "; ".join(map(glimpse, session["running"]))
    work = work or "A job is running" * bool(session["jobs"])
    is_undelivered = not session["live"] and session["pending_instruction_count"]
    life = "Your message is undelivered" if is_undelivered else dict(LIVES).get(session["lifecycle_state"])
    last = session["last_tool"] and glimpse({"tool": session["last_tool"], "summary": session["last_subject"]})
    return ". ".join(filter(None, (work, life))) or (f"Idle. Last: {last}" if last else "Idle")


def _sessions(snapshot: Snapshot) -> Iterable[tuple[str, ...]]:
    for group, heading in GROUPS:
        for session in sorted(snapshot.sessions, key=lambda session: session["session_id"]):
            if session["group"] == group:
                name = f"{session.get('label') or session['client']} ({session['session_id'][-4:]})"
                yield session["session_id"], heading, name, session["project"] or "", _doing(session)


class Window(QWidget):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link, self._sending = link, False
        self.setWindowTitle(title("Sessions and widgets"))
        self.pages, self.board = QTabWidget(), Board(link)
        self.headline, self.said, self.message = label(bold=True), label(), QLineEdit()
        self.sessions = Rows("Sessions", "", "Session", "Project", "Now")
        self.tabs = Rows("Browser work", "Site", "Browser", "Client", "")
        self.activity = Rows("Recent tool use", "Time", "Client", "Outcome", "Call")
        self.send, self.show_tab = button("Send", self._steer), button("Show tab", self._show_tab)
        self.message.setAccessibleName("A message to the chosen session")
        self.message.setMaxLength(4000)
        self.message.returnPressed.connect(self.send.click)
        self.tabs.itemDoubleClicked.connect(self.show_tab.click)
        for signal in (self.sessions.itemSelectionChanged, self.tabs.itemSelectionChanged, self.message.textChanged):
            signal.connect(self._enable)
        self._lay_out()
        self.follow(link.snapshot)

    def _lay_out(self) -> None:
        self.column = QVBoxLayout(self)
        self.column.addWidget(self.headline)
        self.column.addWidget(self.pages)
        column = QVBoxLayout(sessions := QWidget())
        self.pages.addTab(sessions, "Sessions")
        self.pages.addTab(self.board, "Board")
        column.addWidget(self.sessions, 3)
        for left, right, below in (
            (self.message, self.send, self.said),
            (label("Browser work"), self.show_tab, self.tabs),
        ):
            column.addLayout(line := QHBoxLayout())
            line.addWidget(left, 1)
            line.addWidget(right)
            column.addWidget(below, 2 if below is self.tabs else 0)
        column.addWidget(label("Recent tool use"))
        column.addWidget(self.activity, 3)
        self.resize(600, 620)

    def follow(self, snapshot: Snapshot) -> None:
        stale = "What you see is stale." if snapshot.status else "Its sessions are not known."
        self.headline.setText(
            f"{snapshot.headline} {stale}" if snapshot.connection is Connection.SILENT else snapshot.headline
        )
        self.sessions.fill(_sessions(snapshot))
        self.tabs.fill(
            (tab["tab_handle"], tab["site"], tab["browser"], tab.get("client") or "", "Working" * tab["working"])
            for tab in snapshot.tabs
        )
        self.activity.fill(
            (
                str(call["id"]),
                time.strftime("%X", time.localtime(call["at"])),
                call["client"],
                call["outcome"],
                glimpse(call),
            )
            for call in snapshot.activity
        )
        self._enable()

    def _enable(self) -> None:
        snapshot = self._link.snapshot
        live = any(each["session_id"] == self.sessions.chosen and each["live"] for each in snapshot.sessions)
        self.message.setPlaceholderText("Tell it something" if live else "Pick a connected session to steer it")
        self.send.setEnabled(snapshot.answering and live and bool(self.message.text().strip()) and not self._sending)
        showable = any(tab["tab_handle"] == self.tabs.chosen and tab["can_show"] for tab in snapshot.tabs)
        self.show_tab.setEnabled(snapshot.answering and showable)

    def _steer(self) -> None:
        link, session, text = self._link, str(self.sessions.chosen), self.message.text()
        generation, self._sending = link.snapshot.status["generation_id"], True
        self._enable()
        link.ask(lambda control: steering.steer(control, link.state, session, text, generation), self._sent, self._lost)

    def _sent(self, _: object) -> None:
        self.message.clear()
        self._say("Queued. It reaches the session with its running call, or before its next.")

    def _lost(self, error: ToolError) -> None:
        unsure = error.outcome is Outcome.UNKNOWN and error.code == "server_unavailable"
        self._say("It may not have arrived. Sending it again cannot queue it twice." if unsure else error.message)

    def _show_tab(self) -> None:
        path = "browser", "tabs", str(self.tabs.chosen), "show"
        self._link.ask(
            lambda control: control.send("POST", *path), lambda _: None, lambda error: self._say(error.message)
        )

    def _say(self, text: str) -> None:
        self._sending = False
        self.said.setText(text)
        self._enable()
