"""Reminders: listing, creating and completing."""

from datetime import datetime

from deskhand.base.text import shorten
from deskhand.packs.apps import moments
from deskhand.packs.apps.adapter import (
    Adapter,
    Answer,
    Item,
    Visit,
    answer,
    listed,
    matches,
    one_named,
    same_text,
    written,
)
from deskhand.packs.apps.arguments import AppArguments

adapter = Adapter("Reminders", "com.apple.reminders", "reminders")


def _facts(reminder: Item, holder: Item | None = None) -> Item:
    notes, due = reminder["notes"], reminder["due"]
    shown = {"notes": shorten(notes, 500) if notes else None, "due": due and moments.shown(due)}
    return reminder | shown | {"list_name": holder and holder["name"]}


@adapter.action(takes="list_name query exact include_completed limit")
async def list_reminders(visit: Visit, order: AppArguments) -> Answer:
    lists, found = (await visit.ask("lists"))["all"], []
    for holder in [one_named(lists, order.list_name, "list")] if order.list_name else lists:
        reminders = await visit.ask("list", list=holder["id"], completed=order.include_completed)
        found += [(one, holder) for one in reminders if matches(order, one["title"], one["notes"])]
    found.sort(key=lambda pair: (pair[0]["completed"], pair[0]["due"] is None, pair[0]["due"] or ""))
    return listed([_facts(*pair) for pair in found], order)


@adapter.action(needs="title", takes="start timezone notes list_name")
async def create_reminder(visit: Visit, order: AppArguments) -> Answer:
    def is_it(reminder: Item) -> bool:
        at = reminder["due"] and datetime.fromisoformat(reminder["due"])
        return same_text(reminder["title"], order.title) and same_text(reminder["notes"], order.notes) and at == due

    async def read_back(item_id: str) -> Item | None:
        return found if is_it(found := await visit.ask("get", id=item_id)) else None

    when = moments.read(order.start, order.timezone) if order.start else None
    due, lists = moments.beginning(when).replace(microsecond=0) if when else None, await visit.ask("lists")
    if order.list_name:
        holder = one_named(lists["all"], order.list_name, "list")
    else:
        holder = one_named(lists["all"], lists["usual"], "list", key="id")
    if existing := next(filter(is_it, await visit.ask("list", list=holder["id"], completed=False)), None):
        return answer(**written(_facts(existing, holder), existing=True))
    given = {"title": order.title, "notes": order.notes or "", "due": due and due.isoformat()}
    made = await visit.write("create", read_back, list=holder["id"], all_day=not isinstance(when, datetime), **given)
    return answer(**written(_facts(made, holder)))


@adapter.action(needs="item_id")
async def complete_reminder(visit: Visit, order: AppArguments) -> Answer:
    async def read_back(_: None = None) -> Item | None:
        return found if (found := await visit.ask("get", id=order.item_id))["completed"] else None

    if done := await read_back():
        return answer(**written(_facts(done)), unchanged=True)
    return answer(**written(_facts(await visit.write("complete", read_back, id=order.item_id))))
