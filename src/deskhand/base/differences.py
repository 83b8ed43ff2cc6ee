"""Where two sequences differ, in time that grows little faster than their length."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

# The table for a longest common subsequence takes a bit for each pair of items. A stretch with more pairs is compared
# along a band, and one with more differences than that is wide counts as replaced whole.
PAIRS_LIMIT, BAND = 200_000_000, 2000

Block = tuple[int, int, int, int]
"""Items from and to in the old sequence, and those that stand for them in the new."""


def changed_blocks(old: Sequence[str], new: Sequence[str]) -> Iterator[Block]:
    """A patience diff: items that each side has once are lined up first, so blank lines cannot mislead it."""
    done_old = done_new = 0
    for at_old, at_new in [*_landmarks(old, new), (len(old), len(new))]:
        if at_old > done_old or at_new > done_new:
            left = right = 0
            for a, b, size in _same_runs(old[done_old:at_old], new[done_new:at_new]):
                if a > left or b > right:
                    yield done_old + left, done_old + a, done_new + right, done_new + b
                left, right = a + size, b + size
        done_old, done_new = at_old + 1, at_new + 1


def _landmarks(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run, in order on both sides, of the items that each has exactly once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: place for place, item in enumerate(new) if in_new[item] == 1 and not item.isspace()}
    pairs = [(place, places[item]) for place, item in enumerate(old) if item in places and in_old[item] == 1]
    ends: list[int] = []
    depths = []
    for _, place in pairs:
        depths.append(depth := bisect.bisect(ends, place))
        ends[depth : depth + 1] = [place]
    run: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(ends) - 1 - len(run):
            run.append(pair)
    return run[::-1]


def _same_runs(one: Sequence[str], other: Sequence[str]) -> list[tuple[int, int, int]]:
    """Where each run in common starts on either side, and its length. The last ends both."""
    from rapidfuzz.distance import Indel, Levenshtein

    if len(one) * len(other) <= PAIRS_LIMIT:
        steps = Indel.editops(one, other)
    elif (distance := Levenshtein.distance(one, other, score_cutoff=BAND)) <= BAND:
        steps = Levenshtein.editops(one, other, score_hint=distance)
    else:
        head, tail = same_ends(one, other)
        return [(0, 0, head), (len(one) - tail, len(other) - tail, tail)]
    return [(run.a, run.b, run.size) for run in steps.as_matching_blocks()]


def same_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    """How much the two have in common at their start, and then at their end."""
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(one, other)
    return head, Postfix.similarity(one[head:], other[head:])


def grouped(blocks: Iterable[Block], context: int) -> list[list[Block]]:
    """Blocks whose context would touch or overlap make one hunk."""
    groups: list[list[Block]] = []
    for block in blocks:
        if groups and block[0] - groups[-1][-1][1] <= 2 * context:
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


Collision = tuple[int, Sequence[str], Sequence[str]]
"""Where it begins in one side, what that side has there, and what the other has."""


def merge(base: Sequence[str], one: Sequence[str], other: Sequence[str]) -> tuple[list[str], list[Collision]]:
    """Both sides' changes to a base. Where they collide, `other`'s stand."""
    changes = sorted((*block, side) for side, items in enumerate((one, other)) for block in changed_blocks(base, items))
    merged: list[str] = []
    collisions: list[Collision] = []
    done, shifts, at = 0, [0, 0], 0
    while at < len(changes):
        start, end, first = changes[at][0], changes[at][1], list(shifts)
        sides: set[int] = set()
        # Two insertions at one place overlap too: nothing says which comes first.
        while at < len(changes) and (
            not sides or changes[at][0] < end or changes[at][0] == changes[at][1] == start == end
        ):
            _, old_end, _, new_end, side = changes[at]
            end, shifts[side], at = max(end, old_end), new_end - old_end, at + 1
            sides.add(side)
        mine, theirs = (items[start + first[side] : end + shifts[side]] for side, items in enumerate((one, other)))
        if len(sides) == 2 and mine != theirs:
            collisions.append((start + first[0], mine, theirs))
        merged += [*base[done:start], *(theirs if 1 in sides else mine)]
        done = end
    return [*merged, *base[done:]], collisions
