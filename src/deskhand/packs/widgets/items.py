"""What Deskhand's own widgets have in common: titles, ids, and lists that are given a page at a time."""

import secrets
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field, RootModel

from deskhand.base import paging
from deskhand.packs.widgets.runner import Run
from deskhand.widget import Arguments, Problem, pick

Item = dict[str, Any]


def _one_line(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return " ".join(text.split())


Title = Annotated[str, Field(max_length=500), AfterValidator(_one_line)]
Reference = Annotated[str, Field(min_length=1, max_length=500, description="An id or a title.")]


def held(context: Run, name: str) -> list[Item]:
    items: list[Item] = context.data.setdefault(name, [])
    return items


def append(items: list[Item], kind: str, limit: int, /, **facts: Any) -> Item:
    if len(items) >= limit:
        raise Problem(f"There are {limit:,} {kind}s, which is the limit. Remove some first.", code="widget_full")
    items.append(item := {"id": f"{kind}_{secrets.token_hex(4)}", **facts})
    return item


def named(items: Sequence[Item], reference: str, kind: str, telling: str, *, exact: bool = False) -> Item:
    """As `pick`, with the fact `telling` in each candidate, so that those of one title can be told apart."""
    try:
        return pick(items, reference, kind, exact=exact)
    except Problem as problem:
        facts = {item["id"]: {telling: item[telling]} for item in items if item[telling]}
        for candidate in problem.details["candidates"] or ():
            candidate.update(facts.get(candidate["id"], {}))
        raise


class Paged(Arguments):
    limit: Annotated[int, Field(ge=1)] = 200
    cursor: str | None = None


def page(context: Run, name: str, items: Sequence[Item], args: Paged) -> dict[str, Any]:
    taken, more = paging.numbered(map(RootModel[Item], items), args.cursor, args.limit, context.max_bytes)
    return {name: [item.root for item in taken], "page": more.model_dump()}


def on_card(context: Run, items: Sequence[Item]) -> Sequence[Item]:
    """As many as the person has asked to see."""
    context.has_more |= len(items) > context.rows
    return items[: context.rows]
