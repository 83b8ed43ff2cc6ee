"""Calendar: finding, creating and updating events."""

import asyncio
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from deskhand.base.errors import Invalid, NotFound, Outcome, ToolError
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
    opened,
    same_text,
    written,
)
from deskhand.packs.apps.arguments import AppArguments, EventFields
from deskhand.packs.apps.moments import Span

adapter = Adapter("Calendar", "com.apple.iCal", "calendar")
TEXTS = ("title", "location", "notes")
USUAL_DAYS, MOST_DAYS = 30, 3 * 366


@dataclass(frozen=True)
class Event:
    stored: Item
    calendar: Item

    @property
    def span(self) -> Span:
        return Span.stored(self.stored["start"], self.stored["end"], self.stored["all_day"])

    @property
    def rule(self) -> str:
        return moments.rule(self.stored["recurrence"] or "")

    def within(self, span: Span) -> list[Span]:
        """EventKit gives each occurrence, and a script only the series."""
        if "occurrence" in self.stored:
            return list(filter(span.overlaps, [Span.stored(**self.stored["occurrence"])]))
        return list(moments.occurrences(self.span, self.rule, self.stored["excluded"] or [], span))

    def has(self, texts: dict[str, str], span: Span, rule: str) -> bool:
        same_texts = all(same_text(self.stored[name], texts[name]) for name in texts)
        return same_texts and self.span == span and moments.same_rule(self.rule, rule)

    def facts(self, occurrence: Span | None = None) -> Item:
        texts = {name: shorten(self.stored[name], 500) for name in TEXTS if self.stored[name]}
        series: Item = {"recurrence": self.rule, "series_start": self.span.facts()["start"]} if self.rule else {}
        when = (occurrence or self.span).facts()
        if occurrence and occurrence != self.span and not (occurrence.all_day or "occurrence" in self.stored):
            # A script is not told the series' zone, whose clocks may change on other days than those here.
            series["time_unconfirmed"] = True
        return {"item_id": self.stored["item_id"], **texts, **when, "calendar": self.calendar["name"], **series}


async def _calendars(visit: Visit) -> list[Item]:
    return [calendar | {"place": place} for place, calendar in enumerate(await visit.ask("calendars"))]


async def _events(visit: Visit, operation: str, calendars: list[Item], **given: Any) -> list[Event]:
    by_place = {calendar["place"]: calendar for calendar in calendars}
    return [Event(one, by_place[one["place"]]) for one in await visit.ask(operation, places=list(by_place), **given)]


async def _between(visit: Visit, calendars: list[Item], span: Span) -> list[Event]:
    return await _events(visit, "between", calendars, start=span.start.isoformat(), end=span.end.isoformat())


async def _by_id(visit: Visit, item_id: str | None) -> list[Event]:
    """An occurrence that was changed by itself has the id of its series, which comes first here."""
    if not (found := await _events(visit, "get", await _calendars(visit), id=item_id)):
        raise NotFound("item_not_found", "Calendar has no such event. Use find_events.")
    return sorted(found, key=lambda event: not event.rule)


@adapter.action(takes="query exact date_from date_to timezone calendar limit")
async def find_events(visit: Visit, order: AppArguments) -> Answer:
    start = moments.beginning(moments.read(order.date_from, order.timezone) if order.date_from else date.today())
    last = moments.read(order.date_to, order.timezone) if order.date_to else start + timedelta(USUAL_DAYS)
    span = Span(start, moments.beginning(last if isinstance(last, datetime) else last + moments.DAY), False)
    if not timedelta() < span.end - span.start <= timedelta(MOST_DAYS):
        raise Invalid("invalid_time", f"`date_to` must be after `date_from`, by at most {MOST_DAYS} days.")
    calendars = await _calendars(visit)
    if order.calendar:
        name = one_named(list({one["name"]: one for one in calendars}.values()), order.calendar, "calendar")["name"]
        calendars = [one for one in calendars if one["name"] == name]
    events = [one for one in await _between(visit, calendars, span) if matches(order, *map(one.stored.get, TEXTS))]
    found = await asyncio.to_thread(lambda: [(when, event) for event in events for when in event.within(span)])
    found.sort(key=lambda pair: pair[0].start)
    items = [event.facts(when) for when, event in found[: order.limit + 1]]
    return listed(items, order, date_from=moments.shown(span.start), date_to=moments.shown(span.end))


@adapter.action(needs="item_id")
async def open_event(visit: Visit, order: AppArguments) -> Answer:
    event, *_ = await _by_id(visit, order.item_id)
    await visit.ask("open", place=event.calendar["place"], id=order.item_id)
    return opened(**event.facts())


@dataclass(frozen=True)
class Wanted:
    texts: dict[str, str]
    span: Span
    rule: str
    calendar: Item


def _texts(fields: EventFields) -> dict[str, str]:
    return {name: text for name in TEXTS if (text := getattr(fields, name)) is not None}


def _wanted(fields: EventFields, order: AppArguments, calendars: list[Item]) -> Wanted:
    if not (fields.title and fields.start):
        raise Invalid("invalid_arguments", "Each event needs `title` and `start`.")
    zone, writable = fields.timezone or order.timezone, [one for one in calendars if one["writable"]]
    span = Span.of(moments.read(fields.start, zone), moments.read(fields.end, zone) if fields.end else None)
    if name := fields.calendar or order.calendar:
        writable = [one_named(writable, name, "calendar that can be written to")]
    if len(writable) != 1:
        raise Invalid("calendar_required", "Name the `calendar`.", candidates=[one["name"] for one in writable])
    return Wanted(
        _texts(fields), span, moments.checked_rule(fields.recurrence, span) if fields.recurrence else "", writable[0]
    )


async def _create(visit: Visit, wanted: Wanted) -> Item:
    async def read_back(item_id: str) -> Event | None:
        found = await _events(visit, "get", [wanted.calendar], id=item_id)
        return next((event for event in found if event.has(wanted.texts, wanted.span, wanted.rule)), None)

    around = Span(wanted.span.start, wanted.span.end + moments.SECOND, False)
    for event in await _between(visit, [wanted.calendar], around):
        same_rule = not wanted.rule or moments.same_rule(wanted.rule, event.rule)
        same = same_rule and same_text(event.stored["title"], wanted.texts["title"])
        if same and wanted.span in event.within(around):
            differs = [name for name, text in wanted.texts.items() if not same_text(event.stored[name], text)]
            note = f"It was left as it is, with its own {' and '.join(differs)}. Use update_event." if differs else None
            return written(event.facts(wanted.span) | {"note": note}, existing=True)
    fields = wanted.texts | wanted.span.for_script() | ({"recurrence": wanted.rule} if wanted.rule else {})
    return written((await visit.write("create", read_back, place=wanted.calendar["place"], fields=fields)).facts())


@adapter.action(takes="title start end timezone calendar location notes recurrence events")
async def create_event(visit: Visit, order: AppArguments) -> Answer:
    if order.events and (extra := order.model_fields_set & {*TEXTS, "start", "end", "recurrence"}):
        raise Invalid("invalid_arguments", f"With `events`, give `{min(extra)}` inside each.")
    calendars, items = await _calendars(visit), []
    for wanted in [_wanted(fields, order, calendars) for fields in order.events or [order]]:  # All are checked first.
        try:
            items.append(await _create(visit, wanted))
        except ToolError as error:
            if items:
                error.outcome, error.details["items"] = Outcome.UNKNOWN, items
                error.message += f" The first {len(items)} are in the calendar, and a repeat makes no twins."
            raise
    return answer(items=items) if order.events else answer(**items[0])


@adapter.action(needs="item_id", takes="title start end timezone location notes recurrence series")
async def update_event(visit: Visit, order: AppArguments) -> Answer:
    event, *others = await _by_id(visit, order.item_id)
    if not event.calendar["writable"]:
        raise Invalid("calendar_read_only", f"The calendar {event.calendar['name']} cannot be changed.")
    if others:
        raise Invalid(
            "ambiguous_item", "Several events share that id, so only the person can change one. Use open_event."
        )
    if event.rule and not order.series:
        raise Invalid(
            "event_repeats",
            "It repeats, and only the whole series can be changed from here. Set `series` for that; `start` is "
            "then the first occurrence's. For one occurrence, use open_event and ask the person.",
            series_start=event.span.facts()["start"],
        )
    texts, span = _texts(order), event.span
    if order.start:
        span = span.moved_to(moments.read(order.start, order.timezone))
    if order.end:
        start = span.start.astimezone(moments.local()).date() if span.all_day else span.start
        span = Span.of(start, moments.read(order.end, order.timezone))
    rule = event.rule if order.recurrence is None else order.recurrence and moments.checked_rule(order.recurrence, span)
    if event.has(texts, span, rule):
        return answer(**written(event.facts()), unchanged=True)
    times = span.for_script() if span != event.span else {}
    ordered = ("all_day", "end", "start") if span.start >= event.span.start else ("all_day", "start", "end")
    fields = (
        texts | {name: times[name] for name in ordered if times} | ({"recurrence": rule} if rule != event.rule else {})
    )

    async def read_back(_: None) -> Event | None:
        found = await _events(visit, "get", [event.calendar], id=order.item_id)
        return next((now for now in found if now.has(texts, span, rule)), None)

    now = await visit.write("update", read_back, place=event.calendar["place"], id=order.item_id, fields=fields)
    return answer(**written(now.facts()), before=event.facts())
