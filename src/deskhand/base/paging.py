"""Pages of a list. A cursor names the last item given, so a list that changes between pages repeats and skips
nothing.
"""

import base64
import itertools
import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import BaseModel

from deskhand.base.errors import Invalid
from deskhand.base.text import json_size

T = TypeVar("T", bound=BaseModel)
K = TypeVar("K")


class Page(BaseModel):
    has_more: bool = False
    next_cursor: str | None = None


def cursor_at(*position: Any) -> str:
    return base64.urlsafe_b64encode(json.dumps(position, separators=(",", ":")).encode()).decode().rstrip("=")


def position(cursor: str, *kinds: type) -> tuple[Any, ...]:
    try:
        parts = tuple(json.loads(base64.urlsafe_b64decode(cursor + "==")))
        if tuple(map(type, parts)) == kinds:
            return parts
    except (ValueError, TypeError):
        pass
    raise Invalid("invalid_cursor", "`cursor` must be the `next_cursor` of an earlier page of the same listing.")


def take(items: Iterable[tuple[K, T]], limit: int, max_bytes: int, cursor: Callable[[K], str]) -> tuple[list[T], Page]:
    """The first items that fit both the limit and the room. Each comes with its position, for the cursor."""
    taken: list[tuple[K, T]] = []
    for place, item in items:
        max_bytes -= json_size(item.model_dump(mode="json", exclude_none=True)) + 1
        if taken and (len(taken) == limit or max_bytes < 0):
            return [item for _, item in taken], Page(has_more=True, next_cursor=cursor(taken[-1][0]))
        taken.append((place, item))
    return [item for _, item in taken], Page()


def given_before(cursor: str | None) -> int:
    """How many items the earlier pages of a `numbered` list held."""
    return min(max(position(cursor, int)[0], 0), 1 << 31) if cursor else 0


def numbered(items: Iterable[T], cursor: str | None, limit: int, max_bytes: int) -> tuple[list[T], Page]:
    """A page of a list whose items have no position but their number, as in a ranking."""
    return take(itertools.islice(enumerate(items, 1), given_before(cursor), None), limit, max_bytes, cursor_at)
