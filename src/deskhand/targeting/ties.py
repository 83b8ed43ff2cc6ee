"""Telling twins apart by what stands around them."""

from collections.abc import Sequence

from deskhand.targeting.node import Node
from deskhand.targeting.target import Target
from deskhand.targeting.words import begins, holds, plain, words

_FILLER = frozenset(words("a an and at by for from in is it its of on one or that the this to under with"))
_DENIALS = frozenset(words("not except instead than"))
_PLACES = {"first": 0, "top": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "last": -1, "bottom": -1}


def own_context(node: Node, rivals: Sequence[Node]) -> list[str]:
    """What all of them share tells none apart."""
    return [text for text in node.context if len(rivals) < 2 or not all(text in rival.context for rival in rivals)]


def within(nodes: Sequence[Node], place: str) -> list[Node]:
    wanted = words(place)
    return [node for node in nodes if any(holds(words(text), wanted) for text in node.context)]


def narrow(twins: Sequence[Node], target: Target) -> list[Node]:
    """Those that are left once the target's hints are used. One, if the tie is broken."""
    left = list(twins)
    spelled = [node for node in left if plain(node.name) == plain(target.words)]
    if spelled and any(_signs(node.name) != _signs(target.words) for node in left):  # "C++" and "C#" are one word.
        left = [node for node in left if _signs(node.name) == _signs(target.words)]
    left = [node for node in left if node.role == target.role] or left  # A checkbox is asked for, and a switch will do.
    if target.within:
        left = _nearest_to(left, words(target.within))
    if target.intent and len(left) > 1:
        left = _by_intent(left, _hints(target.intent, left))
    else:
        left = [node for node in left if not {"covered", "disabled"} & set(node.states)] or left
    return left[:1] if left[0].leads_to and all(node.leads_to == left[0].leads_to for node in left) else left


def _hints(intent: str, twins: list[Node]) -> list[str]:
    """One with a "not" may name the twin to avoid, so it gives none, unless the page itself says "Not started"."""
    denials = _DENIALS - {word for node in twins for text in node.context for word in words(text)[:1]}
    return [] if denials.intersection(words(intent)) else [word for word in words(intent) if word not in _FILLER]


def _signs(text: str) -> str:
    return "".join(sign for sign in text if sign in "+#-%$<>=_")


def _nearest_to(twins: list[Node], place: tuple[str, ...]) -> list[Node]:
    """A heading that is the place beats one that only mentions it."""
    shared = set.intersection(*(set(node.context) for node in twins))
    own = [(node, [words(text) for text in node.context if text not in shared]) for node in twins]
    named = [node for node, texts in own if place in texts]
    near = [node for node, texts in own if any(holds(text, place) for text in texts)]
    return named or near or twins


def _by_intent(twins: list[Node], hints: list[str]) -> list[Node]:
    """One wins if it fits every hint that any rival fits, and one more. Hints that point two ways decide nothing."""
    shared = set.intersection(*(set(node.context) for node in twins))

    def fitting(node: Node) -> frozenset[str]:
        texts = (node.name, *node.labels, *(text for text in node.context if text not in shared))
        around = {word for text in texts for word in words(text)}
        return frozenset(
            hint
            for hint in hints
            if any(begins(word, hint) or (len(word) > 3 and begins(hint, word)) for word in around)
        )

    fits = [fitting(node) for node in twins]
    kinds = set(fits)
    left = [node for node, own in zip(twins, fits, strict=True) if not any(own < other for other in kinds)]
    places = [_PLACES[hint] for hint in hints if hint in _PLACES and not any(hint in own for own in kinds)]
    return [left[places[0]]] if len(places) == 1 and places[0] < len(left) else left
