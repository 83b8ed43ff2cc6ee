"""Approvals and questions, as dialogs."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QFontDatabase, QShowEvent
from PySide6.QtWidgets import QDialog, QHBoxLayout, QLineEdit, QListWidget, QPlainTextEdit, QPushButton, QVBoxLayout

from deskhand.base.errors import ToolError
from deskhand.tray.link import Link
from deskhand.tray.parts import button, label, title
from deskhand.tray.snapshot import Json, Snapshot

# A click that was meant for whatever lay under the dialog must not answer it.
ARMING_MS = 800


class Question(QDialog):
    """It takes no focus and has no default button, so typing elsewhere cannot answer it. Closing it is no answer."""

    def __init__(self, link: Link, item: Json, tell: Callable[[str], None]) -> None:
        super().__init__(None, Qt.WindowType.WindowStaysOnTopHint)
        self._link, self._item, self._tell = link, item, tell
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.setWindowTitle(title(f"{item['client']} asks"))
        layout = QVBoxLayout(self)
        layout.addWidget(label(f"{item['client']} asks", bold=True))
        if item["chat"]:
            layout.addWidget(label(item["chat"]))
        if item["reason"]:
            layout.addWidget(label(item["reason"]))
        self.text = self._whole_text()
        layout.addWidget(self.text, 1)
        self.typed, self.options = QLineEdit(), QListWidget()
        yes, no = (
            ("Send", "Decline") if item["kind"] in ("question", "choice") else item["choices"] or ("Allow", "Deny")
        )
        self.yes, self.no = button(yes, self._agree), button(no, partial(self._answer, "deny"))
        if item["kind"] == "question":
            self.typed.setAccessibleName("Your answer")
            self.typed.setMaxLength(8000)
            self.typed.returnPressed.connect(self.yes.click)
            layout.addWidget(self.typed)
        elif item["kind"] == "choice":
            self.options.setAccessibleName("Options")
            self.options.addItems(item["choices"])
            self.options.setWordWrap(True)
            layout.addWidget(self.options)
        self.trouble = label()
        buttons = QHBoxLayout()
        buttons.addWidget(self.trouble, 1)
        buttons.addWidget(self.no)
        buttons.addWidget(self.yes)
        layout.addLayout(buttons)
        self.resize(560, 0)

    def showEvent(self, event: QShowEvent) -> None:  # noqa: N802
        super().showEvent(event)
        self._arm(False)
        QTimer.singleShot(ARMING_MS, self, partial(self._arm, True))

    def _whole_text(self) -> QPlainTextEdit:
        text = QPlainTextEdit()
        text.setPlainText(summary := self._item["summary"])
        text.setReadOnly(True)
        text.setAccessibleName("What is asked")
        if self._item["kind"] == "approval":
            text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        lines = sum(len(line) // 60 + 1 for line in summary.split("\n"))
        text.setMinimumHeight(text.fontMetrics().lineSpacing() * min(max(lines, 2), 20) + 16)
        return text

    def _arm(self, armed: bool) -> None:
        for each in self.findChildren(QPushButton):
            each.setEnabled(armed)

    def _agree(self) -> None:
        bar = self.text.verticalScrollBar()
        if self._item["kind"] == "question":
            self._answer("answer", self.typed.text())
        elif self._item["kind"] != "choice" and bar.value() < bar.maximum():
            # Blank lines can push the rest of a command out of sight, and a Mac hides its scroll bars.
            self.trouble.setText("The text goes on. Scroll to its end first.")
        elif self._item["kind"] != "choice":
            self._answer("approve")
        elif chosen := self.options.selectedItems():
            self._answer("answer", chosen[0].text())
        else:
            self.trouble.setText("Pick one first.")

    def _answer(self, verb: str, text: str | None = None) -> None:
        path = "approvals", self._item["approval_id"], verb
        self._arm(False)
        sent = partial(self._sent, {"approve": "Allowed", "deny": "Declined", "answer": "Answered"}[verb])
        self._link.ask(lambda control: control.send("POST", *path, text=text, channel="tray"), sent, self._failed)

    def _sent(self, said: str, _: object) -> None:
        self._tell(f"{said}: {self._item['tool']}, for {self._item['client']}.")
        self.hide()

    def _failed(self, error: ToolError) -> None:
        self.trouble.setText(error.message)
        self._arm(True)


class Questions:
    """One dialog at a time. A request for access holds no call up, so it waits in the menu until it is picked."""

    def __init__(self, link: Link, tell: Callable[[str], None]) -> None:
        self._link, self._tell, self._shown = link, tell, set[str]()
        self.open: dict[str, Question] = {}

    def follow(self, snapshot: Snapshot) -> None:
        pending = {item["approval_id"]: item for item in snapshot.approvals}
        self._shown &= pending.keys()
        for gone in self.open.keys() - pending.keys():  # Answered elsewhere, or expired.
            self.open.pop(gone).hide()
        new = [item for key, item in pending.items() if key not in self._shown and item["kind"] != "request"]
        if new and not any(dialog.isVisible() for dialog in self.open.values()):
            self.show(new[0])

    def show(self, item: Json) -> Question:
        self._shown.add(key := item["approval_id"])
        if key not in self.open:
            self.open[key] = Question(self._link, item, self._tell)
            self.open[key].rejected.connect(lambda: QTimer.singleShot(0, lambda: self.follow(self._link.snapshot)))
        self.open[key].show()
        return self.open[key]
