"""Compiling a regular expression that an agent wrote."""

import re
from typing import TYPE_CHECKING

from deskhand.base.errors import Invalid

if TYPE_CHECKING:
    import regex

# The engine writes each counted repeat out, so nested counts multiply. This many parts take about 10 MB.
SIZE_LIMIT = 20_000
_CLASS = r"\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]"
_COUNT = r"\+|\{\s*(\d[\d\s]*)(,[\d\s]*)?\}"
_TOKEN = re.compile(rf"\\.|\(\?#[^)]*\)|{_CLASS}|{_COUNT}|\S", re.S)
# With these, a bracket or a brace may be in a comment or an inner set.
_OTHER_SYNTAX = re.compile(r"\(\?[a-zA-Z0-9]*(x|V1)")
_RECURSION = re.compile(r"(?<!\\)\(\?(R|[-+]?\d+|&\w+|P[>&]\w+)\)")


def _copies(count: re.Match[str]) -> int:
    """One for each time that it must match, and one for all further times."""
    return max(int("".join(count[1].split())[:12]) + bool(count[2]), 1) if count[1] else 2


def _size(pattern: str) -> int:
    """How many parts it has with its repeats written out, or more."""
    if _OTHER_SYNTAX.search(pattern):
        size = len(pattern)
        for count in re.finditer(_COUNT, pattern):
            size *= _copies(count) if count[1] or pattern[: count.start()].rstrip().endswith(")") else 1
        return size
    sizes, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[1] or token[0] == "+":
            sizes[-1], last = sizes[-1] + last * (_copies(token) - 1), last * _copies(token)
        elif token[0] == "(":
            sizes.append(0)
        elif not token[0].startswith("(?#"):
            last = sizes.pop() if token[0] == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
    return sum(sizes)


def compiled(pattern: str, name: str, *, ignore_case: bool = False, hint: str = "") -> "regex.Pattern[str]":
    """`name` is the argument's. ^ and $ match at each line."""
    import regex

    if _size(pattern) > SIZE_LIMIT:
        raise Invalid(
            "invalid_pattern", f"The counts in `{name}` multiply to more than {SIZE_LIMIT:,}. Use * for some."
        )
    if _RECURSION.search(pattern):
        raise Invalid("invalid_pattern", f"`{name}` calls itself or its own groups, which can go on without end.{hint}")
    try:
        return regex.compile(pattern, regex.MULTILINE | regex.IGNORECASE * ignore_case, cache_pattern=False)
    except (regex.error, RecursionError) as error:
        raise Invalid("invalid_pattern", f"`{name}` is not a regular expression: {error}.{hint}") from None
