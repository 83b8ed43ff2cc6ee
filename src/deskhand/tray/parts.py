"""Pieces that the windows share."""

import time
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QAbstractButton, QLabel, QMessageBox, QPushButton

from deskhand.base.text import shorten

SETTLE_SECONDS = 0.6


class Steady(QObject):
    """An event filter that drops the pointer's presses for a moment after things have moved under it."""

    _until = 0.0

    def unsettle(self) -> None:
        self._until = time.monotonic() + SETTLE_SECONDS

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:  # noqa: N802
        if event.type() == QEvent.Type.MouseButtonDblClick and isinstance(watched, QAbstractButton):
            return True
        is_press = event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick)
        return is_press and time.monotonic() < self._until


def title(words: str) -> str:
    """The desktop tools know Deskhand's own windows by this ending, and refuse them."""
    return f"{words} · Deskhand"


def label(text: str = "", *, bold: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setWordWrap(True)
    made.setText(text)
    font = made.font()
    font.setBold(bold)
    made.setFont(font)
    return made


def caption(text: str, limit: int = 70) -> str:
    """For a menu or a button, where & would mark a shortcut. It keeps the end, by which commands and paths differ."""
    if len(text := " ".join(text.split())) > limit:
        text = f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"
    return text.replace("&", "&&")


def button(text: str, pressed: Callable[[], object]) -> QPushButton:
    made = QPushButton(caption(text))
    made.setAutoDefault(False)
    made.clicked.connect(lambda _checked: pressed())
    return made


def notice(heading: str, text: str) -> QMessageBox:
    box = QMessageBox(QMessageBox.Icon.Information, title(heading), shorten(text, 2000))
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setModal(False)
    box.show()
    return box
