"""Countdowns. Each is kept as the time at which it ends, so a restart does not touch it."""

import math
import time
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from deskhand.base.times import DAY, iso, span
from deskhand.base.words import plain
from deskhand.packs.widgets.items import Item, Paged, Reference, Title, append, held, named, page
from deskhand.packs.widgets.runner import Run
from deskhand.widget import Arguments, Button, Form, Input, Problem, Row, Widget

widget = Widget("timers", "Timers", "Countdowns that notify you when they end.")
LIMIT, FINISHED_KEPT = 200, 20
LONGEST = 366 * DAY
LATE_SECONDS = 60


def _spoken(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), ("h", "min", "s"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 s"


def _left(timer: Item) -> float:
    return float(timer["left"] if timer["state"] == "paused" else max(timer["ends_at"] - time.time(), 0))


def _facts(timer: Item) -> Item:
    ends_at = None if timer["state"] == "paused" else iso(timer["ends_at"])
    facts = {name: timer[name] for name in ("id", "title", "state", "seconds")}
    return facts | {"remaining_s": math.ceil(_left(timer)), "ends_at": ends_at}


def _schedule(context: Run) -> None:
    context.wake_at(min((one["ends_at"] for one in held(context, "timers") if one["state"] == "running"), default=None))


def _rescheduled(context: Run, timer: Item) -> Item:
    _schedule(context)
    return _facts(timer)


class Start(Arguments):
    duration: Annotated[str, Field(max_length=60)] | None = None
    """Such as 25m, 90s or 1h30m."""
    seconds: Annotated[float, Field(gt=0, le=LONGEST)] | None = None
    title: Title | None = None

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if (self.duration is None) == (self.seconds is None):
            raise ValueError("Give either `duration` or `seconds`")
        return self

    @property
    def length(self) -> float:
        if self.seconds:
            return self.seconds
        if (seconds := span(self.duration or "")) is None:
            raise Problem(f"{self.duration!r} is not a duration. Write it with its unit, as 25m, 90s or 1h30m.")
        if not 0 < (seconds := round(seconds, 1)) <= LONGEST:
            raise Problem("A timer runs for more than no time, and for up to a year.")
        return seconds


@widget.action(changes=True, keywords="set countdown alarm pomodoro minutes")
def start(context: Run, args: Start) -> Item:
    """Start a timer. The person is notified when it ends."""
    seconds = args.length
    facts = {"title": args.title or _spoken(seconds), "state": "running", "seconds": seconds}
    return _rescheduled(
        context, append(held(context, "timers"), "timer", LIMIT, **facts, ends_at=time.time() + seconds)
    )


@widget.action(keywords="show countdown remaining")
def list_(context: Run, args: Paged) -> dict[str, Any]:
    """The timers: running, paused and lately finished."""
    return page(context, "timers", list(map(_facts, held(context, "timers"))), args)


class OneTimer(Arguments):
    timer: Reference


def _unfinished(context: Run, reference: str) -> Item:
    """A title that has been used again no longer names the timers that finished under it."""
    timers = held(context, "timers")
    in_use = {plain(one["title"]) for one in timers if one["state"] != "finished"}
    meant = [
        one
        for one in timers
        if one["state"] != "finished" or one["id"] == reference.strip() or plain(one["title"]) not in in_use
    ]
    timer = named(meant, reference, "timer", "state")
    if timer["state"] == "finished":
        raise Problem(f"{timer['title']} has finished. Start another.", code="timer_finished")
    return timer


@widget.action(changes=True)
def pause(context: Run, args: OneTimer) -> Item:
    """Hold a timer where it is."""
    (timer := _unfinished(context, args.timer)).update(left=_left(timer), state="paused")
    return _rescheduled(context, timer)


@widget.action(changes=True, keywords="continue")
def resume(context: Run, args: OneTimer) -> Item:
    """Let a paused timer run."""
    if (timer := _unfinished(context, args.timer))["state"] == "paused":
        timer.update(ends_at=time.time() + timer["left"], state="running")
    return _rescheduled(context, timer)


@widget.action(changes=True, keywords="stop remove delete dismiss")
def cancel(context: Run, args: OneTimer) -> Item:
    """Remove a timer, named by its id or its whole title."""
    (timers := held(context, "timers")).remove(timer := named(timers, args.timer, "timer", "state", exact=True))
    return {"removed": _rescheduled(context, timer)}


@widget.wake
def wake(context: Run) -> None:
    timers = held(context, "timers")
    for timer in timers:
        if timer["state"] == "running" and (late := time.time() - timer["ends_at"]) >= 0:
            timer["state"] = "finished"
            context.notify(
                timer["title"], f"It ended {_spoken(late // 60 * 60)} ago." if late > LATE_SECONDS else "Time is up."
            )
    finished = sorted((timer for timer in timers if timer["state"] == "finished"), key=lambda timer: timer["ends_at"])
    for timer in finished[:-FINISHED_KEPT]:
        timers.remove(timer)
    _schedule(context)


@widget.card
def card(context: Run) -> Iterator[Form | Row]:
    yield Form("Start", "start", [Input("duration", "Time (25m)"), Input("title", "For", required=False)])
    for timer in held(context, "timers"):
        this = {"timer": timer["id"]}
        cancel = Button("Cancel", "cancel", this)
        if timer["state"] == "running":
            yield Row(timer["title"], ends_at=timer["ends_at"], buttons=[Button("Pause", "pause", this), cancel])
        elif timer["state"] == "paused":
            yield Row(
                timer["title"], f"{_spoken(timer['left'])} left", buttons=[Button("Resume", "resume", this), cancel]
            )
        else:
            yield Row(timer["title"], value="Done", tone="good", buttons=[Button("Dismiss", "cancel", this)])
