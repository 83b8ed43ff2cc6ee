"""Globs, as people write them in settings and models write them in searches."""

import re
from collections.abc import Callable, Iterable

from deskhand.base.errors import Invalid

Matcher = Callable[[str], object]


def matcher(patterns: Iterable[str]) -> Matcher:
    """Tests a path against any of the patterns. `*` matches dot-files too; `**` and `{a,b}` work; case counts."""
    return re.compile(translated(patterns)).match


def translated(patterns: Iterable[str]) -> str:
    """As one regular expression."""
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    try:
        included, _ = glob.translate(list(patterns), flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.CASE)
        return re.compile("|".join(included) or "(?!)").pattern
    except (PatternLimitException, re.error) as error:
        raise Invalid("invalid_pattern", f"The glob cannot be used: {error}.") from None
