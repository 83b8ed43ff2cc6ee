"""A card's forms. What is typed outlasts the card being drawn again, and is never saved over another's change."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QBoxLayout, QComboBox, QHBoxLayout, QLineEdit, QPlainTextEdit, QPushButton, QWidget

from deskhand.tray.parts import label
from deskhand.tray.snapshot import Json


@dataclass
class Typed:
    base: str
    """What the field held when the person began."""
    text: str


Drafts = dict[str, Typed]
NewButton = Callable[[str, str, Callable[[], object]], QPushButton]
"""From its key, its label and what it does."""


def caret_of(field: QWidget) -> int:
    if isinstance(field, QPlainTextEdit):
        return field.textCursor().position()
    return field.cursorPosition() if isinstance(field, QLineEdit) else 0


def place_caret(field: QWidget, position: int) -> None:
    if isinstance(field, QLineEdit):
        field.setCursorPosition(position)
    elif isinstance(field, QPlainTextEdit):
        (cursor := QTextCursor(field.document())).setPosition(min(position, field.document().characterCount() - 1))
        field.setTextCursor(cursor)


class Form(QWidget):
    def __init__(
        self,
        key: str,
        part: Json,
        drafts: Drafts,
        new_button: NewButton,
        save: Callable[[Json, Drafts], object],
        redraw: Callable[[], object],
    ) -> None:
        """`save` takes the action's arguments, and the drafts that are in them."""
        super().__init__()
        self._part, self._drafts, self._save, self._redraw = part, drafts, save, redraw
        self._inputs = {f"{key} {one['name']}": one for one in part["inputs"]}
        stacked = len(self._inputs) > 2 or any(one["lines"] > 1 or one["value"] for one in part["inputs"])
        layout = QBoxLayout(QBoxLayout.Direction.TopToBottom if stacked else QBoxLayout.Direction.LeftToRight, self)
        layout.setContentsMargins(0, 0, 0, 0)
        self._submit = new_button(key, part["label"], self._send)
        for name, given in self._inputs.items():
            layout.addWidget(self._field(name, given))
            if (typed := drafts.get(name)) and given["value"] not in (typed.base, typed.text):
                self._submit.setEnabled(False)
                layout.addWidget(label(f"{given['label']} was changed while you typed. It is now:\n{given['value']}"))
                layout.addLayout(choices := QHBoxLayout())
                for words in ("Keep mine", "Take theirs"):
                    choices.addWidget(new_button(f"{name} {words}", words, partial(self._choose, name, words)))
        layout.addWidget(self._submit)

    def _field(self, name: str, given: Json) -> QWidget:
        text, note = self._drafts[name].text if name in self._drafts else given["value"], partial(self._note, name)
        field: QComboBox | QPlainTextEdit | QLineEdit
        if given["choices"]:
            (field := QComboBox()).addItems(given["choices"])
            field.setCurrentText(text)
            field.currentTextChanged.connect(note)
        elif given["lines"] > 1:
            field = area = QPlainTextEdit(text, placeholderText=given["label"], tabChangesFocus=True)
            area.setFixedHeight(area.fontMetrics().lineSpacing() * given["lines"] + 12)
            area.textChanged.connect(lambda: note(area.toPlainText()))
        else:
            field = QLineEdit(text, placeholderText=given["label"])
            field.textChanged.connect(note)
            field.returnPressed.connect(self._submit.click)
        field.setObjectName(name)
        field.setAccessibleName(given["label"])
        return field

    def _note(self, name: str, text: str) -> None:
        earlier, value = self._drafts.pop(name, None), self._inputs[name]["value"]
        if text != value:
            self._drafts[name] = Typed(earlier.base if earlier else value, text)

    def _choose(self, name: str, words: str) -> None:
        if (typed := self._drafts.pop(name, None)) and words == "Keep mine":
            self._drafts[name] = Typed(self._inputs[name]["value"], typed.text)
        self._redraw()

    def _send(self) -> None:
        changed = {name: self._drafts[name] for name in self._inputs if name in self._drafts}
        if self._part["partial"] and not changed:
            return
        given = dict(self._part["arguments"])
        for name, one in self._inputs.items():
            if name in changed:
                given[one["name"]] = changed[name].text
            elif not self._part["partial"] and (value := one["value"] or next(iter(one["choices"]), "")):
                given[one["name"]] = value
        self._save(given, changed)
