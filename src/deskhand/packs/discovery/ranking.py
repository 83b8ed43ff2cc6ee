"""Ranking tools against a few plain words."""

import math
import re
from collections.abc import Sequence

from deskhand.gate.tool import Tool, ToolSet

_FILLER = frozenset(
    [
        "a",
        "an",
        "and",
        "as",
        "at",
        "be",
        "by",
        "can",
        "do",
        "for",
        "from",
        "i",
        "in",
        "is",
        "it",
        "me",
        "my",
        "of",
        "on",
        "or",
        "so",
        "some",
        "that",
        "the",
        "this",
        "to",
        "want",
        "with",
    ]
)
_SAME = (("directory", "folder"), ("directories", "folder"), ("dir", "folder"), ("make", "create"), ("user", "person"))
_PLACES = (("name", 3.0), ("keywords", 2.2), ("description", 1.4))
TYPO_SCORE = 80


def _stem(word: str) -> str:
    word = dict(_SAME).get(word, word)
    return re.sub(r"(.)\1$", r"\1", re.sub(r"(?<=...)(ing|ies|ed|es|e|y|(?<!s)s)$", "", word))


def _words(text: str) -> dict[str, str]:
    return {_stem(word): word for word in re.findall(r"[^\W_]+", text.lower()) if word not in _FILLER}


def _texts(tool: Tool | ToolSet) -> tuple[str, str, str]:
    if isinstance(tool, ToolSet):
        return tool.name, tool.summary, ""
    return tool.name, f"{tool.keywords} {tool.pack}", tool.description


def rank(query: str, tools: Sequence[Tool | ToolSet]) -> list[tuple[Tool | ToolSet, str]]:
    """The tools that match, best first, each with why. A word counts for more the fewer tools have it."""
    from rapidfuzz import fuzz, process

    index = {tool.name: list(map(_words, _texts(tool))) for tool in tools}
    vocabulary = {stem for places in index.values() for words in places for stem in words}
    scores = {tool.name: 100.0 * (tool.name in query.lower().split() and "_" in tool.name) for tool in tools}
    reasons: dict[str, dict[str, list[str]]] = {tool.name: {} for tool in tools}
    for typed, word in _words(query).items():
        if not (close := process.extractOne(typed, sorted(vocabulary), scorer=fuzz.ratio, score_cutoff=TYPO_SCORE)):
            continue
        stem = close[0]
        holders = [name for name, places in index.items() if any(stem in words for words in places)]
        for name in holders:
            place, worth = next(place for place, words in zip(_PLACES, index[name], strict=True) if stem in words)
            # Of two names that hold the word, the shorter is more about it.
            focus = 1 + 0.3 / len(index[name][0]) if place == "name" else 1
            scores[name] += worth * focus * math.log(1 + len(tools) / len(holders)) * (1 if stem == typed else 0.6)
            reasons[name].setdefault(place, []).append(word)
    matching = sorted((tool for tool in tools if scores[tool.name]), key=lambda tool: -scores[tool.name])
    return [
        (tool, "; ".join(f"{place}: {', '.join(words)}" for place, words in reasons[tool.name].items()))
        for tool in matching
    ]
