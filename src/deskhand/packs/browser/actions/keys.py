"""Keys by name, as a US keyboard sends them."""

from dataclasses import dataclass
from enum import IntFlag

from deskhand.base.errors import Invalid
from deskhand.base.text import shorten


class Modifier(IntFlag):
    """Numbered as in the DevTools protocol."""

    NONE, ALT, CONTROL, META, SHIFT = 0, 1, 2, 4, 8


_MODIFIERS = {
    **dict.fromkeys(("alt", "option", "opt"), Modifier.ALT),
    **dict.fromkeys(("ctrl", "control"), Modifier.CONTROL),
    **dict.fromkeys(("meta", "cmd", "command", "super"), Modifier.META),
    "shift": Modifier.SHIFT,
}
_MOVING = {"Tab": 9, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36}
_MOVING |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
_NAMED = _MOVING | {"Backspace": 8, "Enter": 13, "Escape": 27, "Insert": 45, "Delete": 46}
_NAMED |= {f"F{number}": 111 + number for number in range(1, 13)}
_SPELLINGS = {name.lower(): name for name in _NAMED} | {name[5:].lower(): name for name in _NAMED if "Arrow" in name}
_SPELLINGS |= {"return": "Enter", "esc": "Escape", "del": "Delete", "space": " ", "plus": "+"}
_SIGNS = {
    " ": ("Space", 32),
    ";": ("Semicolon", 186),
    "=": ("Equal", 187),
    ",": ("Comma", 188),
    "-": ("Minus", 189),
    ".": ("Period", 190),
    "/": ("Slash", 191),
    "[": ("BracketLeft", 219),
    "]": ("BracketRight", 221),
}


@dataclass(frozen=True)
class Key:
    name: str
    """As in `KeyboardEvent.key`."""
    modifiers: Modifier = Modifier.NONE

    @classmethod
    def parse(cls, text: str, held: list[str] | None = None) -> "Key":
        """From `Enter`, `ctrl+a` or `shift++`."""
        *words, name = (
            [*text[:-2].split("+"), "+"] if text.endswith("++") else [text] if text == "+" else text.split("+")
        )
        modifiers = Modifier.NONE
        for word in (*words, *(held or ())):
            if word.strip().lower() not in _MODIFIERS:
                raise Invalid("invalid_key", f"{shorten(word, 40)!r} is no modifier. Use ctrl, alt, shift or meta.")
            modifiers |= _MODIFIERS[word.strip().lower()]
        if len(name) != 1:
            name = _SPELLINGS.get(name.strip().lower().replace("_", "").replace(" ", ""), name.strip())
        if len(name) != 1 and name not in _NAMED:
            raise Invalid("invalid_key", f"{shorten(text, 40)!r} is no key. Give a character, or a name such as Enter.")
        if len(name) == 1 and name.isascii() and modifiers:
            name = name.upper() if modifiers & Modifier.SHIFT else name.lower()
        return cls(name, modifiers)

    @property
    def is_shortcut(self) -> bool:
        return bool(self.modifiers & (Modifier.CONTROL | Modifier.META))

    @property
    def uses_clipboard(self) -> bool:
        if self.name in ("Insert", "Delete"):
            return bool(self.modifiers & Modifier.SHIFT) or (self.name == "Insert" and self.is_shortcut)
        return self.is_shortcut and self.name.lower() in ("c", "v", "x")

    @property
    def only_moves(self) -> bool:
        """Moving the focus or the caret changes nothing on a page, however often it is rightly repeated."""
        return self.name in _MOVING

    @property
    def text(self) -> str:
        if self.is_shortcut or self.modifiers & Modifier.ALT:
            return ""
        return "\r" if self.name == "Enter" else self.name if len(self.name) == 1 else ""

    @property
    def place(self) -> tuple[str, int]:
        """Its `code` and its `keyCode`, where the keyboard has a key for it."""
        if self.name in _NAMED:
            return self.name, _NAMED[self.name]
        if self.name.isascii() and self.name.isalnum():
            return ("Digit" if self.name.isdigit() else "Key") + self.name.upper(), ord(self.name.upper())
        return _SIGNS.get(self.name, ("", 0))
