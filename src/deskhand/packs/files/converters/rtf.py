"""Rich Text Format. striprtf's own reader drops footnotes and passes struck or deleted text as live, so only its tables
are used.
"""

import codecs
import contextlib
import re
from dataclasses import dataclass, replace
from typing import IO

from striprtf.striprtf import charset_map, destinations, specialchars

from deskhand.packs.files.converters import marks
from deskhand.packs.files.converters.model import Ask, Document

_TOKEN = re.compile(rb"\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n]+)", re.S)
_LINK = re.compile(r'HYPERLINK\s+"([^"]+)"')
SIGNS = specialchars | {"cell": " | ", "nestcell": " | ", "nestrow": "; ", "\r": "\n", "-": "", "column": "\n"}
# Groups whose text follows the body, under these labels.
ASIDES = {
    **dict.fromkeys(("header", "headerl", "headerr", "headerf"), "page header"),
    **dict.fromkeys(("footer", "footerl", "footerr", "footerf"), "page footer"),
    "footnote": "note",
    "annotation": "comment",
    "shptxt": "text box",
}
# Groups that are looked into, though a plain reader would skip them.
ENTERED = {"field", "fldrslt", "formfield", "listtext", "pntext", "shp", "shpinst", "shppict", "object", "result"}
ENTERED |= {"nesttableprops"}
LABELS = {"deleted": "deleted", "revised": "inserted", "v": "hidden"}
Runs = list[tuple[marks.Look, str]]


@dataclass
class Group:
    into: Runs | None
    """Where its text goes. None if it is skipped."""
    look: marks.Look = marks.Look()  # noqa: RUF009
    font: int | None = None
    fallback: int = 1
    """How many bytes follow a Unicode letter, for readers that do not know it."""
    names_fonts: bool = False
    instruction: Runs | None = None


class Reader:
    def __init__(self) -> None:
        self.body: Runs = []
        self.asides: list[tuple[str, Runs]] = []
        self._stack, self._pending, self._skip, self._starred = [Group(self.body)], bytearray(), 0, False
        self._codec, self._usual_font = "cp1252", 0
        self._codecs: dict[int | None, str] = {}
        self._fonts: dict[int | None, str] = {}
        self._choices: list[Runs] = []
        self._form: dict[str, int] = {}

    def _say(self, text: str, look: marks.Look | None = None) -> None:
        if (group := self._stack[-1]).into is not None:
            group.into.append((group.look if look is None else look, text))

    def _flush(self) -> None:
        if not self._pending:
            return
        group, data, self._pending = self._stack[-1], bytes(self._pending), bytearray()
        font = self._usual_font if group.font is None else group.font
        if group.names_fonts:
            self._fonts[font] = data.decode("latin-1").strip("; ") or self._fonts.get(font, "")
        elif (name := self._fonts.get(font, "")).lower() in marks.SYMBOL_FONTS:
            self._say(marks.in_font(data.decode("latin-1"), name))
        else:
            self._say(data.decode(self._codecs.get(font, self._codec), "replace"))

    def _destination(self, word: str) -> None:
        group = self._stack[-1]
        if word == "fonttbl":
            group.into, group.names_fonts = None, True
        elif group.into is None:
            group.names_fonts = False
        elif word in ASIDES:
            group.into, group.look = [], marks.Look()
            self.asides.append((ASIDES[word], group.into))
        elif word in ("fldinst", "ffl") and len(self._stack) > 1:
            group.into = []
            if word == "ffl":
                self._choices.append(group.into)
            else:
                self._stack[-2].instruction, self._choices, self._form = group.into, [], {}
        elif word not in ENTERED:
            self._say({"pict": "![](image)", "objdata": "[embedded object, not read]"}.get(word, ""), marks.Look())
            group.into = None

    def _word(self, word: str, number: int | None) -> None:
        group, is_on = self._stack[-1], number != 0
        if word in destinations or word in ENTERED or self._starred:
            self._destination(word)
        elif word in SIGNS:
            self._say(SIGNS[word], marks.Look() if word in ("par", "cell", "row") else None)
        elif word == "u" and number is not None:
            letter = chr(number % 65536)
            self._say(marks.in_font(letter, self._fonts.get(group.font)) if letter >= "\uf000" else letter)
            self._skip = group.fallback
        elif word in ("strike", "striked"):
            group.look = group.look._replace(struck=is_on)
        elif word in ("super", "sub", "nosupersub", "up", "dn"):
            group.look = group.look._replace(shift=is_on * {"super": 1, "up": 1, "sub": -1, "dn": -1}.get(word, 0))
        elif word in LABELS:
            if group.look.label != "deleted" if is_on else group.look.label == LABELS[word]:
                group.look = group.look._replace(label=LABELS[word] * is_on)
        elif word == "plain":
            group.look, group.font = marks.Look(), None
        elif word in ("f", "uc", "deff", "ffres", "ffdefres") and number is not None:
            group.font = number if word == "f" else group.font
            group.fallback = number if word == "uc" else group.fallback
            self._usual_font = number if word == "deff" else self._usual_font
            self._form[word] = number
        elif word in ("ansicpg", "fcharset", "mac"):
            with contextlib.suppress(LookupError):
                if word == "fcharset":
                    self._codecs[group.font] = codecs.lookup(charset_map[number or 0]).name
                else:
                    self._codec = codecs.lookup("mac_roman" if word == "mac" else f"cp{number}").name

    def _close(self) -> None:
        instruction = "".join(text for _, text in self._stack.pop().instruction or ())
        # A form field's result is 25 where it is still the default.
        chosen = self._form.get("ffres", 25)
        chosen = self._form.get("ffdefres", 0) if chosen == 25 else chosen
        if link := _LINK.search(instruction):
            self._say(f" ({link[1]})", marks.Look())
        elif "FORMCHECKBOX" in instruction:
            self._say("[x]" if chosen else "[ ]")
        elif "FORMDROPDOWN" in instruction and 0 <= chosen < len(self._choices):
            self._say("".join(text for _, text in self._choices[chosen]))

    def feed(self, data: bytes) -> None:
        position = 0
        while token := _TOKEN.search(data, position):
            position, (word, number, code, sign, brace, text) = token.end(), token.groups()
            if text or code:
                text = text or bytes([int(code, 16)])
                self._pending += text[self._skip :]
                self._skip = max(self._skip - len(text), 0)
                continue
            if sign in (b"\\", b"{", b"}"):  # It may be the second byte of a letter.
                self._pending += sign
                continue
            self._flush()
            self._skip = 0
            if brace == b"{":
                self._stack.append(replace(self._stack[-1], instruction=None))
            elif brace and len(self._stack) <= 2:
                return
            elif brace:
                self._close()
            elif word == b"bin":
                position += max(int(number or 0), 0)
            elif word:
                self._word(word.decode(), int(number) if number else None)
            else:
                self._say(SIGNS.get(sign.decode("latin-1"), ""))
            self._starred = sign == b"*"
        self._flush()
        self._say("\n[the file is cut short here]", marks.Look())


def text_of(data: bytes) -> str:
    (reader := Reader()).feed(data)
    asides = (marks.labelled(label, " ".join(marks.joined(runs).split())) for label, runs in reader.asides)
    text = "\n".join([marks.joined(reader.body).rstrip(), *filter(None, dict.fromkeys(asides))])
    # A letter beyond the first 65,536 comes as two halves.
    return text.replace(" | \n", " |\n").encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read(file: IO[bytes], ask: Ask) -> Document:
    return Document.of(text_of(file.read()))
