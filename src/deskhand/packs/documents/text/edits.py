"""The difference between two texts, word by word, and carrying one set of edits over another."""

import bisect
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from deskhand.base.differences import Block, changed_blocks, same_ends

# In words, spaces and marks: the longest run that may be in common by chance, and the share of a passage which, once
# replaced, leaves nothing of it.
CHANCE, REWRITTEN = 6, 0.7
_UNSPACED = r"\u2e80-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|.", re.DOTALL)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Edit(NamedTuple):
    """A span of the old text, and what replaces it. In a list they are in order, and do not overlap."""

    start: int
    end: int
    text: str

    @property
    def growth(self) -> int:
        return len(self.text) - (self.end - self.start)


def lines_of(text: str) -> list[str]:
    """With their endings. Unlike `splitlines`, a form feed or U+2028 ends nothing."""
    return _LINE.findall(text)


def starts_of(pieces: Iterable[str]) -> list[int]:
    """Where each piece starts, and then where the last one ends."""
    return [0, *itertools.accumulate(map(len, pieces))]


def applied(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])


def between(old: str, new: str, *, coarse: bool = False) -> list[Edit]:
    """The edits that turn one text into the other: by lines, then by words within the lines that differ."""
    if old == new:
        return []
    before, after = lines_of(old), lines_of(new)
    starts, edits = starts_of(before), []
    for a, b, c, d in changed_blocks(before, after):
        edits += by_words(old[starts[a] : starts[b]], "".join(after[c:d]), starts[a], coarse=coarse)
    return edits


def by_words(old: str, new: str, offset: int = 0, *, coarse: bool = False) -> list[Edit]:
    """With `coarse`, a few words that a rewritten passage shares with the old one are taken for chance."""
    whole = [Edit(offset, offset + len(old), new)]
    if not (old and new):
        return whole
    before, after = _WORD.findall(old), _WORD.findall(new)
    blocks: list[Block] = []
    for block in changed_blocks(before, after):
        blocks.append(block)
        while len(blocks) > 1:
            first, second = blocks[-2:]
            gap = second[0] - first[1]
            by_chance = coarse and gap <= CHANCE and gap < min(map(_size, (first, second)))
            if not (by_chance or (gap == 1 and before[first[1]] == " ")):
                break
            blocks[-2:] = [(first[0], second[1], first[2], second[3])]
    if coarse and sum(b - a for a, b, _, _ in blocks) > REWRITTEN * len(before):
        return whole
    starts = starts_of(before)
    return [Edit(offset + starts[a], offset + starts[b], "".join(after[c:d])) for a, b, c, d in blocks]


def _size(block: Block) -> int:
    return max(block[1] - block[0], block[3] - block[2])


def narrowed(text: str, edits: Iterable[Edit]) -> list[Edit]:
    """The same edits, letter by letter: without what each leaves as it was at its ends."""
    tight = []
    for start, end, new in edits:
        head, tail = same_ends(text[start:end], new)
        tight.append(Edit(start + head, end - tail, new[head : len(new) - tail]))
    return tight


def moved(position: int, edits: Iterable[Edit], *, after: bool = False) -> int:
    """Where a position is once the edits are made. With `after`, it goes behind text that is put right there."""
    shift = 0
    for edit in edits:
        if position < edit.start or (position == edit.start and not (after and edit.start == edit.end)):
            break
        if position < edit.end:
            return edit.start + shift + (len(edit.text) if after else 0)
        shift += edit.growth
    return position + shift


def followed(start: int, end: int, edits: Sequence[Edit]) -> tuple[int, int]:
    """Where a span is once the edits are made. It takes in what replaces part of it, but not what is put beside it."""
    if start == end:
        return (place := moved(start, edits)), place
    beside = any(edit.start == edit.end == start for edit in edits)
    inside = any(edit.start < end < edit.end for edit in edits)
    return moved(start, edits, after=beside), moved(end, edits, after=inside)


def _collide(one: Edit, other: Edit) -> bool:
    return one.start < other.end and other.start < one.end


def merged(base: str, current: str, wanted: str, *, ordered: bool = False) -> str | None:
    """Make in `current` the change that leads from `base` to `wanted`. None if it runs into what changed meanwhile.

    With `ordered`, so does text that is put where other text has been put, since nothing says which comes first.
    """
    if base == current:
        return wanted
    since = between(base, current, coarse=True)
    made, ends = set(since), [edit.end for edit in since]
    edits = [edit for edit in between(base, wanted, coarse=True) if edit not in made]
    for edit in edits:
        nearest = bisect.bisect(ends, edit.start)
        if nearest < len(since) and _collide(edit, since[nearest]):
            return None
        beside = since[max(nearest - 1, 0) : nearest + 1] if ordered and edit.start == edit.end else ()
        for other in beside:
            low, high = sorted((other.start, edit.start))
            if other.start == other.end and other.text.strip() and not base[low:high].strip():
                return None
    return applied(current, carried(edits, since))


class Collision(NamedTuple):
    """A place that two sides changed differently, and what each made of it."""

    one: str
    other: str


def side_by_side(base: str, one: str, other: str) -> list[str | Collision]:
    """The text with both sides' changes, in pieces. Every second piece is a collision."""
    sides = [between(base, text, coarse=True) for text in (one, other)]
    shared = set(sides[0])
    ordered = sorted([(edit, 0) for edit in sides[0]] + [(edit, 1) for edit in sides[1] if edit not in shared])
    pieces: list[str | Collision] = []
    agreed: list[str] = []
    done = at = 0
    while at < len(ordered):
        start, end = ordered[at][0][:2]
        group: tuple[list[Edit], list[Edit]] = [], []
        while at < len(ordered) and (not any(group) or ordered[at][0].start < end):
            edit, side = ordered[at]
            group[side].append(Edit(edit.start - start, edit.end - start, edit.text))
            end, at = max(end, edit.end), at + 1
        texts = [applied(base[start:end], made) for made in group if made]
        agreed.append(base[done:start])
        if len(set(texts)) == 1:
            agreed.append(texts[0])
        else:
            pieces += ["".join(agreed), Collision(*texts)]
            agreed = []
        done = end
    return [*pieces, "".join([*agreed, base[done:]])]


def carried(edits: Iterable[Edit], over: Sequence[Edit]) -> list[Edit]:
    """Edits to a text, restated for that text once `over` is made. Whatever either puts in is kept."""
    restated, shift, index = [], 0, 0
    for start, end, text in edits:
        # One of the others may have reached past the last edit, and taken the start of this one too.
        position, pending = max(start, over[index - 1].end if index else 0), text
        while index < len(over) and (over[index].start < end or over[index].end <= position):
            other = over[index]
            if other.start > position:
                restated.append(Edit(position + shift, other.start + shift, pending))
                pending = ""
            position = max(position, other.end)
            shift, index = shift + other.growth, index + 1
        if pending or position < end:
            restated.append(Edit(position + shift, max(position, end) + shift, pending))
    return restated
