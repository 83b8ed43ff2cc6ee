"""Two texts side by side, for a person: the lines that differ, with the words that differ marked."""

from collections.abc import Iterator
from typing import NamedTuple

from deskhand.base.differences import Block, changed_blocks, grouped
from deskhand.packs.documents.text import edits

CONTEXT = 1
TEXT_LIMIT, PLACES = 200_000, 200

Piece = tuple[str, str]
"""`same`, `del` or `ins`, and the text."""


class Comparison(NamedTuple):
    hunks: list[dict[str, object]]
    more: int
    """Places that differ and are not shown."""


def compare(old: str, new: str, limit: int = PLACES) -> Comparison:
    before, after = edits.lines_of(old), edits.lines_of(new)
    blocks = list(changed_blocks(before, after))
    groups = grouped(blocks[:limit], CONTEXT)
    hunks: list[dict[str, object]] = []
    max_bytes = TEXT_LIMIT * max(limit // PLACES, 1)
    for group in groups:
        pieces = []
        for kind, text in _pieces(before, after, group):
            if text and max_bytes > 0:
                pieces.append((kind, text if len(text) <= max_bytes else text[:max_bytes] + "…"))
                max_bytes -= len(text)
        if pieces:
            hunks.append({"line": group[0][2] + 1, "pieces": pieces})
    return Comparison(hunks, len(blocks) - sum(map(len, groups[: len(hunks)])))


def _pieces(before: list[str], after: list[str], group: list[Block]) -> Iterator[Piece]:
    line = max(group[0][0] - CONTEXT, 0)
    for a, b, c, d in group:
        yield "same", "".join(before[line:a])
        old, new, done, line = "".join(before[a:b]), "".join(after[c:d]), 0, b
        if len(old) + len(new) > TEXT_LIMIT:
            yield from (("del", old[: TEXT_LIMIT // 2]), ("ins", new))
            continue
        for start, end, text in edits.by_words(old, new, coarse=True):
            yield from (("same", old[done:start]), ("del", old[start:end]), ("ins", text))
            done = end
        yield "same", old[done:]
    yield "same", "".join(before[line : line + CONTEXT])
