"""Which node a target means. An exact name beats a partial one, a control beats text, and a tie is refused."""

import difflib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from deskhand.base.errors import Conflict, NotFound, Retry
from deskhand.base.text import shorten
from deskhand.targeting import ties
from deskhand.targeting.node import CLICKABLE, ROLE_WORDS, TEXT, Node, roles_called
from deskhand.targeting.target import Target
from deskhand.targeting.words import begins, holds, plain, words

# Each grade is more than MARGIN from the next, so only matches of one kind tie.
EXACT, LABEL, EXACT_TEXT, PARTIAL, LOOSE, HEADING, PARTIAL_TEXT = 1.0, 0.88, 0.76, 0.64, 0.52, 0.4, 0.28
MARGIN = 0.1
CANDIDATES_SHOWN = 8


@dataclass(frozen=True)
class Match:
    node: Node
    score: float

    @property
    def sure(self) -> bool:
        """If not, something better may yet appear."""
        return self.score >= LABEL


class Tie(Conflict):
    def __init__(self, target: Target, matches: Sequence[Match]) -> None:
        self.matches = matches
        nodes = [match.node for match in matches]
        super().__init__(
            "ambiguous_target",
            f"{len(nodes)} elements match {target.described or 'the target'}. "
            "Give the element_id of one, or add `within` or `intent`.",
            retry=Retry.FIX_ARGUMENTS,
            candidates=[candidate(node, nodes) for node in nodes[:CANDIDATES_SHOWN]],
        )


def candidate(node: Node, rivals: Sequence[Node] = ()) -> dict[str, str]:
    """A node for an agent to choose from, with the context that sets it apart."""
    shown = {"element_id": node.id, "role": node.role, "name": shorten(node.name, 120)}
    context = ties.own_context(node, rivals)[:2]
    return shown | ({"context": shorten(" | ".join(context), 120)} if context else {})


def rank(nodes: Sequence[Node], target: Target, roles: Collection[str] | None = None) -> list[Match]:
    """Every match, best first and otherwise in the order given. `roles` are those that the action can work on."""
    if target.element_id:
        return [Match(node, EXACT) for node in nodes if node.id == target.element_id]
    if target.role:
        called = roles_called(target.role)
        nodes = [node for node in nodes if node.role in called]
    nodes = [node for node in nodes if roles is None or node.role in roles]
    if target.query and target.text_match:
        wanted = words(target.text_match)
        nodes = [node for node in nodes if any(holds(words(text), wanted) for text in (node.name, node.value or ""))]
    if anchor := target.within_element_id:
        nodes = [node for node in nodes if anchor in node.ancestors]
    if target.within:
        nodes = ties.within(nodes, target.within)
    matches = _scored(nodes, target.words, among_fields=bool(target.role) or (roles is not None and TEXT not in roles))
    *name, last = target.words.split() or [""]
    if name and last.lower() in ROLE_WORDS and not any(match.sure for match in matches):  # As in "Save button".
        name = name[1:] if name[0].lower() == "the" and name[1:] else name
        spoken = _scored([node for node in nodes if node.role in roles_called(last)], " ".join(name), among_fields=True)
        matches = max(matches, spoken, key=lambda found: max((match.score for match in found), default=0))
    return sorted(_innermost(matches), key=lambda match: -match.score)


def best(nodes: Sequence[Node], target: Target, roles: Collection[str] | None = None) -> Match:
    """The one match, or NotFound, or a Tie."""
    if not (matches := rank(nodes, target, roles)):
        raise missing(target, nodes)
    tied = [match for match in matches if matches[0].score - match.score <= MARGIN]
    if len(tied) > 1:
        kept = {node.id for node in ties.narrow([match.node for match in tied], target)}
        tied = [match for match in tied if match.node.id in kept]
    if len(tied) > 1:
        raise Tie(target, tied)
    return tied[0]


def choose(nodes: Sequence[Node], target: Target, roles: Collection[str] | None = None) -> Node:
    return best(nodes, target, roles).node


def missing(target: Target, nodes: Sequence[Node] = ()) -> NotFound:
    named = {plain(node.name): node for node in reversed(nodes) if node.name and node.id}
    close = difflib.get_close_matches(plain(target.words), named, 3, 0.5)
    return NotFound(
        "target_not_found",
        f"Nothing that this action can use matches {target.described or 'the target'}. Observe, and use an element_id.",
        retry=Retry.OBSERVE_AGAIN,
        nearest=[candidate(named[name]) for name in close] or None,
    )


def _scored(nodes: Sequence[Node], query: str, *, among_fields: bool) -> list[Match]:
    """A click on a row's text must never reach the switch beside it. An action that needs a switch may."""
    wanted = words(query)

    def score(node: Node) -> float:
        own = _score(node, wanted, ("" if node.borrowed else node.name, *node.labels))
        if not (among_fields and (near := (*node.nearby, *[node.name] * node.borrowed))):
            return own
        beside = _score(node, wanted, near)
        return max(own, EXACT_TEXT if beside >= LABEL else PARTIAL_TEXT if beside else 0)

    return [Match(node, found) for node in nodes if (found := score(node) if wanted else _unnamed(node))]


def _unnamed(node: Node) -> float:
    return LABEL if node.role == CLICKABLE else EXACT


def _score(node: Node, wanted: tuple[str, ...], texts: Sequence[str]) -> float:
    """The first of the texts is its name."""
    names = list(map(words, texts))
    joined = "".join(wanted)

    def same(name: tuple[str, ...]) -> bool:
        """E-mail is Email, but 1.5 is not 15."""
        return name == wanted or (joined.isalpha() and "".join(name) == joined)

    partial = any(holds(name, wanted) for name in names)
    if not node.is_control:
        if any(map(same, names)):
            return HEADING if node.role == "heading" else EXACT_TEXT if node.role == TEXT else EXACT_TEXT - 0.01
        return PARTIAL_TEXT if partial else 0
    if same(names[0]):
        return _unnamed(node)
    if any(map(same, names[1:])):
        return LABEL
    if partial:
        return PARTIAL
    return LOOSE if any(all(any(begins(w, start) for w in name) for start in wanted) for name in names) else 0


def _innermost(matches: list[Match]) -> list[Match]:
    """Of nested matches the inner one stays, unless it is only the text of the control around it."""
    by_id = {match.node.id: match for match in matches}
    dropped = set()
    for inner in matches:
        for outer in filter(None, map(by_id.get, inner.node.ancestors)):
            real = outer.node.is_control and outer.node.role != CLICKABLE
            fits_better = inner.score > outer.score and not real
            if fits_better or (inner.node.is_control and (inner.score >= outer.score or not real)):
                dropped.add(outer.node.id)
            else:
                dropped.add(inner.node.id if outer.node.is_control or outer.score > inner.score else outer.node.id)
    return [match for match in matches if match.node.id not in dropped]
