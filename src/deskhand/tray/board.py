"""The Board's cards, drawn from the same parts as in the dashboard. They are read only while they are on show."""

import math
import re
import time
import webbrowser
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QFontDatabase, QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from deskhand.base.errors import ToolError
from deskhand.ops.control_client import Control
from deskhand.tray import forms
from deskhand.tray.link import Link
from deskhand.tray.parts import Steady, button, label, title
from deskhand.tray.snapshot import Json

TOPICS = frozenset({"widgets", "agents"})
ROWS, TICK_MS, INDENT = 20, 500, 18
# A card that fetches something is refreshed by being asked for.
ASK_AGAIN_MS = 30_000


def _countdown(ends_at: float) -> str:
    minutes, seconds = divmod(max(math.ceil(ends_at - time.time()), 0), 60)
    return f"{minutes // 60}:" * (minutes >= 60) + f"{minutes % 60:02}:{seconds:02}"


class Board(QWidget):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link, self._steady, self._rows = link, Steady(self), ROWS
        self._board: Json = {}
        self._drafts: forms.Drafts = {}
        self._opened, self._busy, self._answers = set[str](), set[str](), dict[str, str]()
        self._loading = self._wanted = False
        self.tabs, self.said, self._scroll = QComboBox(), label(), QScrollArea(widgetResizable=True)
        self.undo = self._button("undo", "Undo", self._put_back)
        self.question: QMessageBox | None = None
        self.tabs.setAccessibleName("The Board's tab")
        self.tabs.activated.connect(lambda _: self.load())
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        (column := QVBoxLayout(self)).addWidget(self.tabs)
        column.addWidget(self._scroll, 1)
        column.addLayout(foot := QHBoxLayout())
        foot.addWidget(self.said, 1)
        foot.addWidget(self.undo)
        for hidden in (self.tabs, self.undo):
            hidden.hide()
        link.happened.connect(lambda topics: self.load() if topics & TOPICS else None)
        link.changed.connect(lambda _: self.load())
        for interval, work in ((TICK_MS, self._tick), (ASK_AGAIN_MS, self.load)):
            (timer := QTimer(self, interval=interval)).timeout.connect(work)
            timer.start()

    def showEvent(self, event: QShowEvent) -> None:  # noqa: N802
        super().showEvent(event)
        self.load()

    def load(self) -> None:
        """One request at a time, and one more after it if anything changed meanwhile."""
        self._wanted = self._loading
        if self.isVisible() and not self._loading:
            tab, rows, self._loading = self.tabs.currentData(), self._rows, True
            self._link.ask(lambda control: control.get("board", tab=tab, rows=rows), self._loaded, self._not_loaded)

    def _loaded(self, board: Json) -> None:
        self._loading = False
        if not self._scroll.isEnabled():
            self._scroll.setEnabled(True)
            self.said.clear()
        if self._wanted:
            self.load()
        elif board != self._board:
            self._board = board
            self._draw()

    def _not_loaded(self, error: ToolError) -> None:
        self._loading = False
        self._scroll.setEnabled(False)
        self.said.setText(error.message)
        if self._wanted:
            self.load()

    def _draw(self) -> None:
        self.tabs.clear()
        for space in self._board["spaces"]:
            for tab in space["tabs"]:
                self.tabs.addItem(f"{space['title']}: {tab['title']}", tab["id"])
        self.tabs.setCurrentIndex(self.tabs.findData(self._board["tab"]))
        self.tabs.setVisible(self.tabs.count() > 1)
        self.undo.setVisible(bool(removals := self._board["removals"]))
        self.undo.setToolTip("Put back what you last removed")
        self.undo.setAccessibleName(f"Undo: {removals[0]['summary']}" if removals else "")
        (column := QVBoxLayout(cards := QWidget())).setContentsMargins(0, 0, 4, 0)
        for card in self._board["cards"]:
            column.addWidget(self._card(card))
        column.addStretch()
        self._replace(cards)

    def _replace(self, cards: QWidget) -> None:
        """The focus, the caret and the scroll bar stay where they were."""
        focused, scrolled = self.window().focusWidget(), self._scroll.verticalScrollBar().value()
        name, caret = (focused.objectName(), forms.caret_of(focused)) if focused else ("", 0)
        if old := self._scroll.takeWidget():
            old.deleteLater()  # One of its buttons may be in the middle of its click.
            self._steady.unsettle()
        self._scroll.setWidget(cards)
        self._scroll.verticalScrollBar().setValue(scrolled)
        if name and (again := cards.findChild(QWidget, name)):
            again.setFocus()
            forms.place_caret(again, caret)

    def _button(self, key: str, text: str, pressed: Callable[[], object]) -> QPushButton:
        (made := button(text, pressed)).setObjectName(key)
        made.installEventFilter(self._steady)
        return made

    def _card(self, card: Json) -> QFrame:
        (frame := QFrame()).setFrameShape(QFrame.Shape.StyledPanel)
        (column := QVBoxLayout(frame)).addWidget(label(card["title"], bold=True))
        if card.get("problem"):
            column.addWidget(label(card["problem"]))
        self._parts(column, card["name"], card["name"], card["parts"])
        if card.get("has_more"):
            column.addWidget(self._button(f"{card['name']} more", "Show more", self._show_more))
        if "refresh" in card:
            refresh = partial(self._send, card["name"], ("widgets", card["name"], "refresh"), {}, lambda _: None)
            column.addWidget(
                self._button(f"{card['name']} refresh", "Refresh", refresh), 0, Qt.AlignmentFlag.AlignRight
            )
        return frame

    def _parts(self, column: QVBoxLayout, widget: str, place: str, parts: list[Json]) -> None:
        for part in parts:
            key = f"{place}/{part['key']}"
            if part["part"] == "row":
                self._row(column, widget, key, part)
            elif part["part"] == "button":
                pressed = partial(self._press, widget, key, part)
                column.addWidget(self._button(key, part["label"], pressed), 0, Qt.AlignmentFlag.AlignLeft)
            elif part["part"] == "form":
                save = partial(self._save, widget, key, part["action"])
                column.addWidget(forms.Form(key, part, self._drafts, self._button, save, self._draw))
                if key in self._answers:
                    column.addWidget(_text(self._answers[key], ""))
            else:
                column.addWidget(_text(part["text"], part["style"]))

    def _row(self, column: QVBoxLayout, widget: str, key: str, row: Json) -> None:
        column.addLayout(line := QHBoxLayout())
        if row["on_check"]:
            line.addWidget(box := QCheckBox())
            box.setChecked(row["checked"])
            box.setObjectName(f"{key} check")
            box.setAccessibleName(row["title"])
            box.installEventFilter(self._steady)
            box.clicked.connect(lambda: box.setChecked(row["checked"]))  # It shows what is saved.
            box.clicked.connect(lambda: self._press(widget, key, row["on_check"]))
        line.addWidget(label("\n".join(filter(None, (row["title"], row["detail"])))), 1)
        if row["ends_at"] or row["value"]:
            line.addWidget(value := label(_countdown(row["ends_at"]) if row["ends_at"] else row["value"], bold=True))
            value.setWordWrap(False)
            value.setProperty("ends_at", row["ends_at"])
        actions = [(one["label"], partial(self._press, widget, key, one)) for one in row["buttons"]]
        actions += [("Less" if key in self._opened else "More", partial(self._fold, key))] * bool(row["inside"])
        for place, (text, pressed) in enumerate(actions):
            line.addWidget(made := self._button(f"{key} {place}", text, pressed))
            made.setAccessibleName(f"{text}: {row['title']}")
        if key in self._opened:
            column.addLayout(inner := QVBoxLayout())
            inner.setContentsMargins(INDENT, 0, 0, INDENT // 2)
            self._parts(inner, widget, key, row["inside"])

    def _tick(self) -> None:
        for shown in self.findChildren(QLabel) if self.isVisible() else ():
            if ends_at := shown.property("ends_at"):
                shown.setText(_countdown(ends_at))

    def _fold(self, key: str) -> None:
        self._opened ^= {key}
        self._draw()

    def _show_more(self) -> None:
        self._rows *= 2
        self.load()

    def _press(self, widget: str, key: str, part: Json, *, confirmed: bool = False) -> None:
        if part["url"]:
            if re.match(r"(?i)https?://|mailto:", part["url"]):
                self._link.in_background(lambda: webbrowser.open(part["url"]), lambda _: None, self._not_loaded)
        elif part["confirm"] and not confirmed:
            self.question = box = QMessageBox(QMessageBox.Icon.Question, title(part["label"]), part["confirm"])
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
            yes = self._button("", part["label"], partial(self._press, widget, key, part, confirmed=True))
            box.addButton(yes, QMessageBox.ButtonRole.DestructiveRole)
            self._steady.unsettle()
            box.show()
        else:
            self._perform(widget, key, part["action"], part["arguments"], self._say)

    def _say(self, text: str | None) -> None:
        if text:
            self.said.setText(text)

    def _save(self, widget: str, key: str, action: str, given: Json, sent: forms.Drafts) -> None:
        def saved(answer: str | None) -> None:
            self._answers.pop(key, None)
            if answer is not None:
                self._answers[key] = answer
            for name, typed in sent.items() if answer is None else ():
                if (now := self._drafts.pop(name, typed)) is not typed:  # More was typed meanwhile.
                    is_new = not typed.base and now.text.startswith(typed.text)
                    self._drafts[name] = (
                        forms.Typed("", now.text[len(typed.text) :]) if is_new else forms.Typed(typed.text, now.text)
                    )
            self._draw()

        self._perform(widget, key, action, given, saved)

    def _perform(self, widget: str, key: str, action: str, given: Json, then: Callable[[str | None], object]) -> None:
        def done(result: Json) -> None:
            self.said.setText(f"{result['removal']['summary']}." if isinstance(result.get("removal"), dict) else "")
            then(text if isinstance(text := result.get("text"), str) else None)

        self._send(f"{key} {action}", ("widgets", widget, "actions", action), {"arguments": given}, done)

    def _put_back(self) -> None:
        removal = self._board["removals"][0]
        said = f"{removal['summary'].replace('Removed', 'Put back', 1)}."
        self._send("undo", ("board", "removals", removal["id"], "undo"), {}, lambda _: self.said.setText(said))

    def _send(self, key: str, path: tuple[str, ...], body: Json, then: Callable[[Any], object]) -> None:
        """Each control does one thing at a time."""

        def work(control: Control) -> Any:
            return control.send("POST", *path, **body)

        def ended(tell: Callable[[Any], object], outcome: Any) -> None:
            self._busy.discard(key)
            tell(outcome)
            self.load()

        if key not in self._busy:
            self._busy.add(key)
            self._steady.unsettle()
            self._link.ask(work, partial(ended, then), partial(ended, lambda error: self.said.setText(error.message)))


def _text(text: str, style: str) -> QLabel:
    made = label(text, bold=style == "large")
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    if style == "code":
        made.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    elif style == "large":
        (font := made.font()).setPointSizeF(QApplication.font().pointSizeF() * 1.8)
        made.setFont(font)
    return made
