"""Running a widget's functions. A click and an agent's call both end in `Runner.perform`."""

import asyncio
import concurrent.futures
import contextlib
import json
import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

from deskhand.base.errors import Conflict, NotFound, Outcome, Retry, ToolError
from deskhand.base.settings import MIB
from deskhand.base.tasks import Tasks
from deskhand.base.text import shorten
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call, Cancelled, Request
from deskhand.gate.gate import Gate
from deskhand.gate.services import Services
from deskhand.gate.tokens import Caller, Client
from deskhand.journal.records import PERSON
from deskhand.packs.widgets import network, removals
from deskhand.packs.widgets.removals import Removal
from deskhand.packs.widgets.slot import TOPIC, Slot
from deskhand.person.inbox import Notice
from deskhand.widget import Button, Form, Input, Problem, Row, Text, Widget

T = TypeVar("T")
log = logging.getLogger(__name__)
DATA_LIMIT = 16 * MIB
TURN_SECONDS = 30
ROWS, REMOVALS_KEPT = 100, 10


@dataclass
class _Kept:
    data: dict[str, Any]
    wake_at: float | None
    refreshed_at: float | None


class Run:
    """One function's context. Beyond the public `Context`, it has what Deskhand's own widgets need."""

    def __init__(self, runner: "Runner", slot: Slot, call: Call | None, *, changes: bool, online: bool) -> None:
        assert slot.widget
        self.runner, self.slot, self.services, self.widget = runner, slot, runner.services, slot.widget
        self.call = call
        """None when it is not an agent that asked."""
        self.notices: list[Notice] = []
        self.kept: _Kept | None = None
        self.rows = ROWS
        """How many rows of a long list a card should have."""
        self.has_more = False
        self.turn = contextlib.ExitStack()
        self._changes, self._online = changes, online

    @property
    def data(self) -> dict[str, Any]:
        return self.keep().data

    @property
    def max_bytes(self) -> int:
        """The bytes that the bulk of the result may take."""
        return self.call.max_bytes if self.call else DATA_LIMIT

    def keep(self) -> _Kept:
        """A function that changes the data has it to itself from its first look, so slow work should come before."""
        if self.kept is None:
            if self._changes:
                if not (lock := self.runner.locks[self.slot.name]).acquire(timeout=TURN_SECONDS):
                    raise Conflict("widget_busy", f"{self.slot.title} is busy.", retry=Retry.SAFE_RETRY)
                self.turn.callback(lock.release)
            self.kept = self.runner.read(self.slot.name)
        return self.kept

    def glance(self) -> dict[str, Any]:
        """A copy of the data, which holds nobody up."""
        return self.runner.read(self.slot.name).data

    def option(self, name: str) -> str:
        if (option := self.widget.options[name]).kind != "secret":
            return self.slot.options.get(name, option.default)
        secret = self.services.keys.get(self.slot.key_name(name)) or ""
        self.services.secrets.know(secret, f"a key of the widget {self.slot.name}")
        return secret

    def fetch(
        self,
        server: str,
        path: str,
        *,
        query: Mapping[str, str | int | float] | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        if not self._online or self.widget.options[server].kind != "address":
            raise TypeError("fetch needs an action with network=True, and an option of the kind address")
        target = network.Server(self.slot, server, self.option(server))
        return self.wait(target.fetch(self.services, self.call, path, query, body, headers or {}))

    def notify(self, title: str, text: str = "") -> None:
        self.notices.append(Notice(self.slot.title, shorten(title, 200), shorten(text, 1000), "board"))

    def wake_at(self, when: float | None) -> None:
        self.keep().wake_at = when

    def invoke(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Call a tool through the gate, as whoever asked for this."""
        if self.call:
            return self.wait(self.call.invoke(tool, arguments)).data
        return self.wait(self.services.get(Gate).call(Request(Caller(Client(PERSON)), tool, arguments))).data

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run something on the daemon's loop, until it ends or the call is cancelled."""
        future = asyncio.run_coroutine_threadsafe(work, self.runner.loop)
        while not concurrent.futures.wait([future], 0.1).done:
            if self.services.stopping.is_set() or (self.call and self.call.cancelled.is_set()):
                future.cancel()
                (cancelled := Cancelled()).outcome = Outcome.UNKNOWN if self._changes else Outcome.NOT_EXECUTED
                raise cancelled
        return future.result()


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(inner) for name, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _as_json(value: Any, default: Callable[[Any], Any] | None = None) -> bytes:
    return json.dumps(value, allow_nan=False, ensure_ascii=False, default=default).encode()


@cache
def _parts() -> TypeAdapter[list[Text | Row | Button | Form]]:
    """One card with a value of the wrong type must not break the page for the others."""
    config = ConfigDict(revalidate_instances="always", coerce_numbers_to_str=True)
    return TypeAdapter(list[Text | Row | Button | Form], config=config)


def _part(part: Any) -> dict[str, Any]:
    if not isinstance(part, Text | Row | Button | Form | Input):
        raise TypeError(f"A card holds a {type(part).__name__}, which is not JSON")
    return {"part": type(part).__name__.lower()} | {field.name: getattr(part, field.name) for field in fields(part)}


def _keyed(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each part gets a key that no sibling has. A row's stays as its text changes: it is the ids that its controls
    pass on. Drafts and clicks are tied to keys, never to positions.
    """
    seen: Counter[str] = Counter()
    for part in parts:
        name = part.get("action") or part["part"]
        if part["part"] == "row":
            controls = filter(None, [part["on_check"], *part["buttons"], *_keyed(part["inside"])])
            ids = ([v for v in one.get("arguments", {}).values() if type(v) in (str, int)] for one in controls)
            name = json.dumps([part["title"], *filter(None, ids)][-1])
        seen[name] += 1
        part["key"] = f"{name} {seen[name]}"
    return parts


class Runner:
    """Its methods block."""

    def __init__(self, services: Services, chores: Tasks, slots: Callable[[], Mapping[str, Slot]]) -> None:
        self.services, self.slots, self.loop, self._chores = services, slots, asyncio.get_running_loop(), chores
        self.locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.removals: deque[Removal] = deque(maxlen=REMOVALS_KEPT)
        """The person's own, newest first."""

    def perform(self, slot: Slot, name: str, args: Arguments, call: Call | None) -> dict[str, Any]:
        action, removal = code_of(slot)._actions[name], None

        def work(run: Run) -> dict[str, Any]:
            nonlocal removal
            result = _without_nulls(json.loads(_as_json(action.run(run, args))))
            if action.network and run.kept:  # A card's first reading can come from an action.
                run.kept.refreshed_at = run.kept.refreshed_at or time.time()
            if action.changes and run.kept and not call:
                before, after = self.read(slot.name), json.loads(_as_json(run.kept.data))
                if summary := removals.summary(before.data, after):
                    removal = Removal(slot.name, summary, before.data, after, before.wake_at)
            result = result if isinstance(result, dict) else {} if result is None else {"result": result}
            return {"ok": True} | result if action.changes or not result else result

        result = self._run(slot, work, call, changes=action.changes, online=action.network)
        if removal:
            self.removals.appendleft(removal)
            self.services.events.publish(TOPIC)
            result |= {"removal": {"id": removal.id, "summary": removal.summary}}
        return result

    def put_back(self, removal_id: str) -> None:
        removal = next((one for one in list(self.removals) if one.id == removal_id), None)
        if not (removal and (slot := self.slots().get(removal.widget)) and slot.widget):
            raise NotFound("removal_not_found", "That can no longer be undone, or already has been.")

        def work(run: Run) -> None:
            kept = run.keep()
            kept.data = removals.taken_back(removal.before, removal.after, kept.data)
            kept.wake_at = min(filter(None, (kept.wake_at, removal.wake_at)), default=None)

        self._run(slot, work, None, changes=True, online=False)
        self.forget_removals(lambda one: one is removal)

    def forget_removals(self, which: Callable[[Removal], bool]) -> None:
        self.removals = deque((one for one in list(self.removals) if not which(one)), REMOVALS_KEPT)
        self.services.events.publish(TOPIC)

    def card(self, slot: Slot, rows: int = ROWS) -> dict[str, Any]:
        def work(run: Run) -> dict[str, Any]:
            run.rows = rows
            parts = _parts().validate_python(list(run.widget._hooks["card"](run)))
            return {"parts": _keyed(json.loads(_as_json(parts, _part))), "has_more": run.has_more}

        return self._run(slot, work, None, changes=False, online=False)

    def refresh(self, slot: Slot) -> None:
        def work(run: Run) -> None:
            run.widget._hooks["refresh"](run)
            run.keep().refreshed_at = time.time()

        self._run(slot, work, None, changes=True, online=True)

    def wake(self, slot: Slot) -> None:
        def work(run: Run) -> None:
            run.wake_at(None)
            run.widget._hooks["wake"](run)

        self._run(slot, work, None, changes=True, online=True)

    def read(self, name: str) -> _Kept:
        row = self.services.database.row("SELECT data, wake_at, refreshed_at FROM widget_data WHERE name = ?", name)
        text, wake_at, refreshed_at = row or ("{}", None, None)
        return _Kept(json.loads(text), wake_at, refreshed_at)

    def _run(self, slot: Slot, work: Callable[[Run], T], call: Call | None, *, changes: bool, online: bool) -> T:
        run = Run(self, slot, call, changes=changes, online=online)
        with run.turn:
            try:
                result = work(run)
                data = _as_json(run.kept.data) if changes and run.kept else None
            except ToolError:
                raise
            except (Exception, SystemExit) as error:
                log.exception("The widget %s failed", slot.name)
                what = shorten(self.services.secrets.mask(f"{type(error).__name__}: {error}"), 300)
                raise ToolError(
                    "widget_failed", f"The widget {slot.name} hit a fault, and saved nothing. {what}"
                ) from None
            if data and run.kept:
                self._save(slot, run.kept, data)
        for notice in run.notices:
            self.loop.call_soon_threadsafe(self._tell, notice)
        return result

    def _save(self, slot: Slot, kept: _Kept, data: bytes) -> None:
        if len(data) > DATA_LIMIT:
            message = f"{slot.title} would hold over {DATA_LIMIT // MIB} MiB. Remove something first."
            raise Problem(message, code="widget_full")
        values = slot.name, kept.wake_at, kept.refreshed_at, data.decode()
        self.services.database.run("REPLACE INTO widget_data VALUES (?, ?, ?, ?)", *values)
        self.services.events.publish(TOPIC)

    def _tell(self, notice: Notice) -> None:
        self._chores.start(self.services.inbox.notify(notice, "Glass"))


def code_of(slot: Slot) -> Widget:
    if slot.widget is None:
        raise slot.refusal()
    return slot.widget
