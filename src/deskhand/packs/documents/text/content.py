"""A file's bytes, and the text that agents and the editor see: no byte-order mark, and every line ending as \\n."""

import bisect
import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from deskhand.base.errors import Invalid
from deskhand.base.settings import MIB
from deskhand.base.text import Encoding
from deskhand.packs.documents.text import edits

SIZE_LIMIT = 8 * MIB
_BREAK = re.compile(r"\r\n?|\n")
_NOT_TEXT = re.compile("[\ud800-\udfff]")


def normal(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def digest_in(key: str | None) -> str | None:
    return key and key.partition(" ")[0]


def require_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise Invalid("INVALID_TEXT", f"A document holds up to {SIZE_LIMIT // MIB} MiB. Use read_file and edit_file.")


@dataclass(frozen=True)
class Content:
    data: bytes = b""
    encoding: Encoding = Encoding()  # noqa: RUF009

    @classmethod
    def of(cls, data: bytes, codec: str | None = None) -> "Content":
        content = cls(data, Encoding.of(data, codec))
        try:
            why = "it holds a NUL" if "\0" in content._raw else "it is a PDF" if data.startswith(b"%PDF-") else None
        except UnicodeError:
            why = f"it is not whole {content.encoding.codec}"
        if why:
            raise Invalid("INVALID_TEXT", f"The file is not plain text ({why}), so it is no document. Try read_file.")
        return content

    @cached_property
    def key(self) -> str:
        """What the tables hold: its digest in the journal's store, and the codec that it was read with."""
        return f"{hashlib.sha256(self.data).hexdigest()} {self.encoding.codec}"

    @cached_property
    def _raw(self) -> str:
        return self.encoding.decode(self.data)

    @cached_property
    def text(self) -> str:
        """A byte that is not text shows as U+FFFD, and is written back as it was."""
        return normal(self._raw if self._raw.isascii() else _NOT_TEXT.sub("\ufffd", self._raw))

    def holding(self, text: str) -> "Content":
        """With this text instead. What is the same keeps its bytes, and a new line ends as its neighbour does."""
        if "\0" in text or (not text.isascii() and _NOT_TEXT.search(text)):
            raise Invalid("INVALID_TEXT", "The text holds a NUL or half of a surrogate pair. Nothing was written.")
        require_size(len(text))
        if text == self.text:
            return self
        breaks = Counter(_BREAK.findall(self._raw) if "\r" in self._raw else "\n")
        usual = breaks.most_common(1)[0][0]
        try:
            plain = len(breaks) == 1 and self._encoded(self.text, usual) == self.data
        except Invalid:
            plain = False
        try:
            result = Content(self._encoded(text, usual) if plain else self._spliced(text, usual), self.encoding)
            if result.text != text:  # A lone CR met an LF, or stray bytes met and made a letter.
                result = Content(self._encoded(text, usual), self.encoding)
        except Invalid:
            letter = next((letter for letter in set(text) - set(self.text) if not self.can_hold(letter)), "\ufffd")
            raise Invalid(
                "INVALID_TEXT",
                f"The file reads as {self.encoding.codec}, which cannot hold {letter!r}. Nothing was written. "
                "Do without it, or convert the file to UTF-8. If that guess is wrong, an agent can name the "
                "`encoding` in a read.",
            ) from None
        require_size(len(result.data))
        return result

    def can_hold(self, text: str) -> bool:
        return all(letter.encode(self.encoding.codec, "ignore") for letter in set(text) - set(self.text))

    def _encoded(self, text: str, ending: str) -> bytes:
        return self.encoding.mark + self.encoding.encode(text.replace("\n", ending))

    def _spliced(self, text: str, usual: str) -> bytes:
        raw = self._raw
        doubled = [found.start() - number for number, found in enumerate(re.finditer("\r\n", raw))]
        replacements = []
        for edit in edits.narrowed(self.text, edits.between(self.text, text)):
            start, end = (place + bisect.bisect_left(doubled, place) for place in (edit.start, edit.end))
            nearby = _BREAK.search(raw, start) if "\n" in edit.text else None
            replacements.append((start, end, edit.text.replace("\n", nearby[0] if nearby else usual)))
        return self.encoding.spliced(self.data, raw, replacements)
