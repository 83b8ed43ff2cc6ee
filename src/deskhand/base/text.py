"""Text: a file's encoding, what fits in a reply, and what is safe to show to a person."""

import codecs
import io
import itertools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from deskhand.base.errors import Invalid

# Longest first: UTF-32LE's mark begins with UTF-16LE's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# A short Windows file is often taken for one of these, which hardly anyone saves.
_RARE = (
    *("ibm850", "ibm852", "ibm855", "ibm857", "ibm862", "ibm865", "cp737", "maccentraleurope", "maccyrillic"),
    *("georgian-academy", "georgian-ps", "viscii", "euc-tw", "iso-8859-3", "iso-8859-4", "iso-8859-10", "iso-8859-16"),
)
# Fewer bytes than this tell nothing: 20 °C passes for Big5.
_A_FEW_WORDS = 16
_READ_AS = {"ascii": "utf-8", "utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
# Enough to tell a code page by.
_LINES_SAMPLED = 16
_COMPACT = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)
# What damaged UTF-16 leaves. The surrogates between the two ranges stand for bytes.
_HALF_LETTER = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]")


@dataclass(frozen=True)
class Encoding:
    """A codec of fixed byte order, and the mark that the file begins with. Kept apart so that both survive an edit."""

    codec: str = "utf-8"
    mark: bytes = b""
    guessed: bool = field(default=False, compare=False)
    """Nobody named it, and the file has no mark and is not valid UTF-8."""

    @classmethod
    def of(cls, data: bytes, named: str | None = None) -> "Encoding":
        name = named or _detected(data)
        try:
            b"\xff".decode(name, "replace")  # Python has codecs that are for other things, such as idna.
        except (LookupError, ValueError):
            raise Invalid("invalid_arguments", f"{name!r} is not a text encoding. Try utf-8 or cp1252.") from None
        codec = codecs.lookup(name).name
        if codec.startswith("utf"):
            for mark, marked in _MARKS:
                if data.startswith(mark):
                    return cls(marked, mark)
        codec = _READ_AS.get(codec, codec)
        return cls(codec, guessed=not (named or data.isascii() or data.decode(errors="ignore").encode() == data))

    @property
    def shown(self) -> str | None:
        """Its name for a reply, which leaves out what goes without saying."""
        return self.codec if self.guessed or self.codec != "utf-8" else None

    @property
    def caveat(self) -> str | None:
        """For every reply that rests on a guess."""
        what = "utf-8 with stray bytes" if self.codec == "utf-8" else self.codec
        return (
            f"The file is taken for {what}, which is a guess. If it is wrong, pass `encoding`." * self.guessed or None
        )

    @property
    def newline(self) -> bytes:
        return "\n".encode(self.codec)

    def decode(self, data: bytes) -> str:
        """The whole file as text. Bytes that are not text are carried along, to be written back as they were."""
        return data[len(self.mark) :].decode(self.codec, self._errors)

    def encode(self, text: str) -> bytes:
        try:
            return text.encode(self.codec, self._errors)
        except UnicodeEncodeError as error:
            raise Invalid(
                "unencodable_text",
                f"The file reads as {self.codec}, which cannot hold {error.object[error.start]!r}. If that is the "
                "wrong encoding, name the right one in `encoding`; otherwise rewrite the file with write_file.",
            ) from None

    def spliced(self, data: bytes, text: str, replacements: Iterable[tuple[int, int, str]]) -> bytes:
        """The file with spans of its decoded text replaced, in order. The rest keeps its bytes, which encoding it
        again would not always give: some code pages have two spellings of one letter.
        """
        pieces, edited, done, position = [self.mark], [], 0, len(self.mark)
        for start, end, replacement in replacements:
            kept = len(self.encode(text[done:start]))
            pieces += [data[position : position + kept], self.encode(replacement)]
            edited += [text[done:start], replacement]
            done, position = end, position + kept + len(self.encode(text[start:end]))
        # In an encoding with shift states, a piece's bytes depend on what comes before it.
        if self.codec.startswith("iso2022"):
            return self.mark + self.encode("".join([*edited, text[done:]]))
        return b"".join([*pieces, data[position:]])

    @property
    def _errors(self) -> str:
        return "surrogatepass" if len(self.newline) > 1 else "surrogateescape"


def _detected(data: bytes) -> str:
    """From its first lines that are not plain ASCII, since only those can tell. A few damaged ones are left out."""
    lines = list(itertools.islice((line for line in io.BytesIO(data) if not line.isascii()), _LINES_SAMPLED))
    whole = [line for line in lines if line.decode(errors="ignore").encode() == line]
    sample = b"".join(whole if 2 * len(whole) >= len(lines) else lines)
    if not sample or data.startswith(tuple(mark for mark, _ in _MARKS)):
        return "utf-8"
    from bs4 import UnicodeDammit

    first = ["utf-8", "cp1252"] if len(sample) < _A_FEW_WORDS else ["utf-8"]
    name = UnicodeDammit(sample, user_encodings=first, exclude_encodings=_RARE).original_encoding or "utf-8"
    return "cp932" if name == "shift_jis" else name  # Windows adds letters to it.


def printable(text: str) -> str:
    r"""Text that JSON can carry: a file name's bytes that are not UTF-8 become `\xff`."""
    if text.isascii():
        return text
    return _HALF_LETTER.sub("\ufffd", text).encode(errors="surrogateescape").decode(errors="backslashreplace")


def visible(text: str) -> str:
    """Text for a person to judge, with what could move the cursor, reorder or hide letters spelled out."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), printable(text))


def compact(value: Any) -> str:
    return _COMPACT.encode(value)


def json_size(value: Any) -> int:
    """The bytes that a value takes in a reply."""
    return len(compact(value).encode(errors="replace"))


def truncate(text: str, max_bytes: int, *, end: bool = False) -> str:
    """As much of the text's start, or its end, as takes `max_bytes` bytes in a reply."""
    length = min(len(text), max(max_bytes, 0))
    while True:
        part = text[len(text) - length :] if end else text[:length]
        if not length or (size := json_size(part)) <= max_bytes:
            return part
        length = min(length - 1, length * max_bytes // size)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('ch', 's')) else 's'}"
