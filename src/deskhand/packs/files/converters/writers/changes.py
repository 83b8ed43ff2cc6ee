"""Which letters an edit of a document replaces, and how the new ones are to look.

Whole words are replaced, unless the letters of one differ in their look, as in m² or CO₂.
"""

import difflib
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from deskhand.packs.files.converters.marks import Look

PLAIN = Look()
_TOKEN = re.compile(r"\w+|\n+|.", re.S)
_MARK = re.compile(
    r"~~(?P<struck>.+?)~~|\[hidden: (?P<hidden>[^\]]+)\]|\^\((?P<phrase>[^)]+)\)"
    r"|\^(?P<raised>[-+\u2212]?[^\W_₀-₉]+|[^\w\s]+)|_\((?P<lowered>[^)]+)\)|(?P<digits>[₀-₉₊₋]+)"
)
_LEVELLED = str.maketrans("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-")
# Comparing more than this many words or letters with care would take quadratic time.
COMPARED = 2000
Marked = list[tuple[str, Look]]


class Letter(NamedTuple):
    look: Look = PLAIN
    emphasis: object = None
    """Such as bold. It is only compared."""


class Piece(NamedTuple):
    text: str
    look: Look = PLAIN
    like: int | None = None
    """The letter whose other formatting it takes. By default, what it replaces, or else what it follows."""


class Change(NamedTuple):
    start: int
    end: int
    pieces: list[Piece]


def marked(text: str, look: Look = PLAIN) -> Marked:
    """Text with read_file's marks, such as 10^6, as stretches and their looks."""
    stretches, done = Marked(), 0
    for found in _MARK.finditer(text):
        stretches.append((text[done : found.start()], look))
        kind, done = found.lastgroup or "", found.end()
        if kind in ("struck", "hidden"):
            inner = look._replace(struck=True) if kind == "struck" else look._replace(label=kind)
            stretches += marked(found[kind], inner)
        else:
            shift = 1 if kind in ("raised", "phrase") else -1
            stretches.append((found[kind].translate(_LEVELLED), look._replace(shift=shift)))
    return [stretch for stretch in (*stretches, (text[done:], look)) if stretch[0]]


def has_marks(text: str) -> bool:
    return bool(_MARK.search(text))


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", text))


class Comparison:
    def __init__(self, text: str, letter_at: Callable[[int], Letter]) -> None:
        """`text` is the whole story's."""
        self._text, self._at = text, letter_at

    def bears(self, start: int, old: Marked) -> bool:
        """Whether the text there has the marks that were asked for."""
        places = itertools.accumulate((len(text) for text, _ in old), initial=start)
        return all(
            not wanted or wanted == held
            for place, (_, look) in zip(places, old, strict=False)
            for wanted, held in zip(look, self._at(place).look, strict=True)
        )

    def is_marked(self, start: int, end: int) -> bool:
        return any(self._at(place).look != PLAIN for place in range(start, end))

    def changes(self, start: int, end: int, old: Marked, new: Marked) -> list[Change]:
        """The text there is `old`, perhaps with other quotes or spaces. What is not changed stays so."""
        is_stated = any(look != PLAIN for _, look in old + new)
        before, after = (
            [(token, look) for text, look in side for token in _TOKEN.findall(re.sub(r"(\r?\n)+", "\n", text))]
            for side in (old, new)
        )
        cuts = list(itertools.accumulate((len(text) for text, _ in old[:-1]), initial=start))
        have = [token for a, b in itertools.pairwise([*cuts, end]) for token in _TOKEN.findall(self._text[a:b])]
        before = before if len(before) == len(have) else [(token, PLAIN) for token in have]
        places = list(itertools.accumulate(map(len, have), initial=start))
        changes: list[Change] = []
        for kind, a, b, c, d in difflib.SequenceMatcher(None, before, after, len(have) > COMPARED).get_opcodes():
            if kind == "equal":
                continue
            first, last, text = places[a], places[b], "".join(token for token, _ in after[c:d])
            if is_stated:
                groups = itertools.groupby(after[c:d], lambda token: token[1])
                made = [Change(first, last, [Piece("".join(one for one, _ in same), look) for look, same in groups])]
            else:
                made = list(self._words(first, last, text))
            # Two changes with only a space between them read better as one, when tracked.
            is_near = changes and first - changes[-1].end == 1 and before[a - 1][0] == " " and kind != "replace"
            if is_near and not self.is_marked(changes[-1].start, last):
                made.insert(0, Change(first - 1, first, [Piece(have[a - 1])]))
            for change in made:
                if changes and changes[-1].end == change.start:
                    changes[-1] = Change(changes[-1].start, change.end, changes[-1].pieces + change.pieces)
                elif change.end > change.start or any(piece.text for piece in change.pieces):
                    changes.append(change)
        return changes

    def _words(self, start: int, end: int, new: str) -> Iterator[Change]:
        letters, old = {self._at(place) for place in range(start, end)}, self._text[start:end]
        if not new.strip() or letters <= {self._at(start)._replace(look=PLAIN)} or "\n" in old:
            yield Change(start, end, [Piece(new)])
            return
        is_inside = start > 0 and {self._at(start - 1), self._at(end)} == letters
        words = list(re.finditer(r"\S+", new))
        first, last = 0, len(new)
        if not is_inside and len(old.split()) == 1:  # One of the new words takes its place, and the others are added.
            first, last = max(words, key=lambda word: (_shape(word[0]) == _shape(old), len({*word[0]} & {*old}))).span()
        yield Change(start, start, [Piece(new[:first])])
        if len(letters) == 1:
            yield Change(start, end, [Piece(new[first:last], self._at(start).look, start)])
        else:
            yield from self._letters(start, old, new[first:last])
        yield Change(end, end, [Piece(new[last:])])

    def _letters(self, start: int, old: str, new: str) -> Iterator[Change]:
        if len(old) == len(new) and _shape(old) == _shape(new) and old.isascii():  # In 10⁶ to 60¹, no digit moves.
            steps = [(at, at + 1, at, at + 1) for at in range(len(old)) if old[at] != new[at]]
        else:
            matcher = difflib.SequenceMatcher(None, old, new, len(old) > COMPARED)
            steps = [(a, b, c, d) for kind, a, b, c, d in matcher.get_opcodes() if kind != "equal"]
        for a, b, c, d in steps:
            pieces = self._replacing(start + a, start + b, new[c:d]) if b > a else [self._added(start + a, new[c:d])]
            yield Change(start + a, start + b, pieces)

    def _added(self, place: int, text: str) -> Piece:
        """Inside a word. A power goes on with more digits, and takes a sign."""
        earlier, later = self._at(max(place - 1, 0)).look, self._at(place).look
        if place and earlier.shift and (self._text[place - 1] + text).isdigit():
            return Piece(text, earlier, place - 1)
        if later.shift and text in ("-", "+", "\u2212"):
            return Piece(text, later, place)
        return Piece(text, earlier if earlier == later else PLAIN)

    def _replacing(self, start: int, end: int, new: str) -> list[Piece]:
        """From the end, each stretch of one look is replaced by as many letters, or by a number if it is one."""
        stretches = [list(places) for _, places in itertools.groupby(range(start, end), self._at)]
        pieces: list[Piece] = []
        for places in reversed(stretches):
            old, look = self._text[places[0] : places[-1] + 1], self._at(places[0]).look
            size = len(new) if places[0] == start else min(len(old), len(new))
            if places[0] > start and old.isdigit() and not self._text[places[0] - 1].isdigit():
                size = len(new) - len(new.rstrip("0123456789"))
            new, text = new[: len(new) - size], new[len(new) - size :]
            pieces.insert(0, Piece(text, look, places[0]))
        return pieces
