"""Named lists that are ticked off, and used again."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from deskhand.packs.widgets.items import Item, Paged, Reference, Title, append, held, on_card, page
from deskhand.packs.widgets.runner import Run
from deskhand.widget import Arguments, Button, Form, Input, Row, Text, Widget, pick

widget = Widget("checklists", "Checklists", "Lists to tick off and use again, as for packing or shopping.")
LIMIT, ITEM_LIMIT = 500, 1000


def _facts(checklist: Item) -> Item:
    done = sum(item["done"] for item in checklist["items"])
    return {"id": checklist["id"], "title": checklist["title"], "done": done, "total": len(checklist["items"])}


def _named(context: Run, reference: str, *, exact: bool = False) -> Item:
    return pick(held(context, "checklists"), reference, "checklist", exact=exact)


class Add(Arguments):
    title: Title
    items: Annotated[list[Title], Field(max_length=ITEM_LIMIT)] = Field(default_factory=list)


@widget.action(changes=True, keywords="new create shopping packing")
def add(context: Run, args: Add) -> Item:
    """Add a checklist."""
    checklist = append(held(context, "checklists"), "checklist", LIMIT, title=args.title, items=[])
    for title in args.items:
        append(checklist["items"], "item", ITEM_LIMIT, title=title, done=False)
    return _facts(checklist)


@widget.action(keywords="show")
def list_(context: Run, args: Paged) -> dict[str, Any]:
    """The checklists, and how far each has got."""
    return page(context, "checklists", list(map(_facts, held(context, "checklists"))), args)


class OneChecklist(Arguments):
    checklist: Reference


class Get(Paged, OneChecklist):
    pass


@widget.action(keywords="open")
def get(context: Run, args: Get) -> dict[str, Any]:
    """A checklist's items."""
    checklist = _named(context, args.checklist)
    return _facts(checklist) | page(context, "items", checklist["items"], args)


class Titled(OneChecklist):
    title: Title


@widget.action(changes=True, keywords="shopping packing")
def add_item(context: Run, args: Titled) -> Item:
    """Add an item to a checklist."""
    return append(_named(context, args.checklist)["items"], "item", ITEM_LIMIT, title=args.title, done=False)


class OneItem(OneChecklist):
    item: Reference


class SetItem(OneItem):
    done: bool


@widget.action(changes=True, keywords="check uncheck complete")
def set_item(context: Run, args: SetItem) -> Item:
    """Tick an item, or untick it."""
    item: Item = pick(_named(context, args.checklist)["items"], args.item, "item")
    item["done"] = args.done
    return item


@widget.action(changes=True, keywords="delete")
def remove_item(context: Run, args: OneItem) -> Item:
    """Remove an item, named by its id or its whole title."""
    items = _named(context, args.checklist)["items"]
    items.remove(item := pick(items, args.item, "item", exact=True))
    return {"removed": item}


@widget.action(changes=True, keywords="uncheck")
def reset(context: Run, args: OneChecklist) -> Item:
    """Untick every item of a checklist."""
    for item in (checklist := _named(context, args.checklist))["items"]:
        item["done"] = False
    return _facts(checklist)


@widget.action(changes=True)
def update(context: Run, args: Titled) -> Item:
    """Give a checklist another title."""
    (checklist := _named(context, args.checklist, exact=True))["title"] = args.title
    return _facts(checklist)


@widget.action(changes=True, keywords="delete")
def remove(context: Run, args: OneChecklist) -> Item:
    """Remove a checklist, named by its id or its whole title."""
    held(context, "checklists").remove(checklist := _named(context, args.checklist, exact=True))
    return {"removed": _facts(checklist)}


def _inside(checklist: Item) -> Iterator[Row | Form | Button]:
    this = {"checklist": checklist["id"]}
    for item in checklist["items"]:
        that = this | {"item": item["id"]}
        tick = Button("Done", "set_item", that | {"done": not item["done"]})
        yield Row(item["title"], checked=item["done"], on_check=tick, buttons=[Button("Remove", "remove_item", that)])
    yield Form("Add", "add_item", [Input("title", "New item")], this)
    yield Form("Rename", "update", [Input("title", "Title", checklist["title"])], this)
    yield Button("Untick all", "reset", this)
    yield Button("Remove list", "remove", this, confirm=f"Remove {checklist['title']}?")


@widget.card
def card(context: Run) -> Iterator[Form | Row | Text]:
    yield Form("Add", "add", [Input("title", "New checklist")])
    for checklist in on_card(context, held(context, "checklists")[::-1]):
        facts = _facts(checklist)
        yield Row(
            checklist["title"],
            value="{done} of {total}".format(**facts),
            tone="good" if 0 < facts["done"] == facts["total"] else "",
            inside=list(_inside(checklist)),
        )
