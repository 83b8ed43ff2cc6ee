"""Text as words that compare the way a reader would compare them."""

import re
import unicodedata
from collections.abc import Sequence

# Scripts that are written without spaces count a character as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# The vowel signs of India's scripts and of Tibetan are part of a word, though `\w` leaves them out.
_SIGNED = "\u0900-\u0963\u0966-\u0dff\u0f71-\u0fbc"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_SIGNED}])+")
# Accents, the vowel points of Hebrew and Arabic, which are seldom written, and what is not drawn.
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f\u0670\u00ad\u200b-\u200d\ufe0f]")


def plain(text: str) -> str:
    """Without case, accents or surplus space."""
    return " ".join(_MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold().split())


def words(text: str) -> tuple[str, ...]:
    """Punctuation is dropped, unless it is all there is, as on a calculator's keys."""
    text = plain(text)
    return tuple(_WORD.findall(text) or text.split())


def holds(whole: Sequence[str], part: Sequence[str]) -> bool:
    """Whether the words of `part` stand together in `whole`."""
    return bool(part) and f" {' '.join(part)} " in f" {' '.join(whole)} "


def begins(word: str, start: str) -> bool:
    """A number is never a start: 59 is not 590."""
    return word == start or (len(start) >= 3 and start.isalpha() and word.startswith(start))
