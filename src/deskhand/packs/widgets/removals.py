"""Undo for what the person removes on the Board. It works on any widget's data, by comparing before and after."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from deskhand.base.state import new_id
from deskhand.base.text import shorten

NAMES_SHOWN = 3


@dataclass(frozen=True)
class Removal:
    widget: str
    summary: str
    before: dict[str, Any]
    after: dict[str, Any]
    wake_at: float | None
    id: str = field(default_factory=lambda: new_id("rm"))
    at: float = field(default_factory=time.time)


def _identity(item: Any) -> str:
    return repr(item["id"] if isinstance(item, dict) and "id" in item else item)


def _by_identity(items: list[Any]) -> dict[str, Any]:
    return {_identity(item): item for item in items}


def _missing(before: Any, after: Any) -> Iterator[Any]:
    """The items of lists that are gone from them."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            yield from _missing(value, after.get(key, []))
    elif isinstance(before, list) and isinstance(after, list):
        left = _by_identity(after)
        for name, item in _by_identity(before).items():
            yield from _missing(item, left[name]) if name in left else [item]


def summary(before: dict[str, Any], after: dict[str, Any]) -> str | None:
    """What was removed, by name. An item that only moved is not, and neither is one with no id that was edited."""
    added = list(_missing(after, before))
    moved = set(map(_identity, added))
    gone = [item for item in _missing(before, after) if _identity(item) not in moved]
    if not gone or (len(added) >= len(gone) and not any(isinstance(item, dict) and "id" in item for item in gone)):
        return None
    names = [item.get("title") or item.get("name") or "an item" if isinstance(item, dict) else item for item in gone]
    more = f" and {len(names) - NAMES_SHOWN:,} more" * (len(names) > NAMES_SHOWN)
    return "Removed " + ", ".join(f"“{shorten(str(name), 80)}”" for name in names[:NAMES_SHOWN]) + more


def taken_back(before: Any, after: Any, now: Any) -> Any:
    """`now`, less the change from `before` to `after`. Whatever was changed since stays."""
    if before == after or now == after:
        return now if before == after else before
    if all(isinstance(one, dict) for one in (before, after, now)):
        restored = {key: value for key, value in before.items() if key not in after} | now
        shared = set(before).intersection(after, now)
        return restored | {key: taken_back(before[key], after[key], now[key]) for key in shared}
    if not all(isinstance(one, list) for one in (before, after, now)):
        return now
    old, new, present = map(_by_identity, (before, after, now))
    items = [
        taken_back(old[name], new[name], item) if name in old and name in new else item
        for item in now
        if (name := _identity(item)) in old or name not in new
    ]
    for place, item in enumerate(before):
        if _identity(item) not in new and _identity(item) not in present:
            items.insert(place, item)
    return items
