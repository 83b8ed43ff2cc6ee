"""What every adapter has: its actions, its script, and the way that a write is read back."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict

from deskhand.base.errors import Invalid, NotFound, Outcome, Retry, ToolError
from deskhand.base.text import shorten
from deskhand.gate.arguments import Result
from deskhand.gate.call import Call
from deskhand.host.desktop import App
from deskhand.host.event_kit import EventKit
from deskhand.host.scripting import Scripting
from deskhand.packs.apps.arguments import AppArguments
from deskhand.targeting.words import plain

T = TypeVar("T")
Item = dict[str, Any]
SCRIPTS = Path(__file__).with_name("scripts")
READ_BACK_TRIES, READ_BACK_SECONDS = 6, 0.3


class Answer(Result):
    model_config = ConfigDict(extra="allow")

    ok: bool = True


def answer(**facts: Any) -> Answer:
    return Answer.model_validate(facts)


@dataclass(frozen=True)
class Action:
    run: Callable[["Visit", AppArguments], Awaitable[Answer]]
    needs: tuple[str, ...]
    takes: tuple[str, ...]

    @property
    def writes(self) -> bool:
        return self.run.__name__.startswith(("create", "update", "complete"))

    @property
    def only_reads(self) -> bool:
        return not (self.writes or self.run.__name__.startswith(("open", "select_")))


@dataclass(frozen=True)
class Adapter:
    name: str
    bundle_id: str
    script: str
    actions: dict[str, Action] = field(default_factory=dict)

    @property
    def app(self) -> App:
        """With no kind: an adapter only finds and shows, so it gives no way round the profile."""
        return App(self.name, frozenset({self.name.casefold(), self.bundle_id.casefold(), self.script}))

    def action(self, needs: str = "", takes: str = "") -> Callable[[T], T]:
        def add(run: Any) -> Any:
            self.actions[run.__name__] = Action(run, tuple(needs.split()), tuple(takes.split()))
            return run

        return add


@dataclass(frozen=True)
class Visit:
    """One call's dealings with one app."""

    call: Call
    adapter: Adapter
    scripting: Scripting
    seconds: float
    event_kit: EventKit | None
    """Where it is open, it answers in the script's place."""

    async def ask(self, operation: str, **given: Any) -> Any:
        try:
            return await self._run(operation, given)
        except ToolError as error:
            error.outcome = Outcome.NOT_EXECUTED
            raise

    async def write(self, operation: str, read_back: Callable[[Any], Awaitable[T | None]], **given: Any) -> T:
        """`read_back` gets what the script returned, and gives the item once that is as it should be."""
        with self._doubting():
            made = await self._run(operation, given)
        with self._doubting(begun=True):
            for _ in range(READ_BACK_TRIES):
                if (found := await read_back(made)) is not None:
                    return found
                await asyncio.sleep(READ_BACK_SECONDS)
            raise ToolError("read_back", "What it has now is not what was asked for.")

    async def _run(self, operation: str, given: dict[str, Any]) -> Any:
        request = given | {"operation": operation}
        if self.event_kit:
            return await self.event_kit.call(self.adapter.script, request, self.adapter.name, self.seconds)
        source = "".join((SCRIPTS / f"{name}.jxa").read_text("utf-8") for name in ("common", self.adapter.script))
        return await self.scripting.call(source, request, self.adapter.name, self.seconds)

    @contextlib.contextmanager
    def _doubting(self, *, begun: bool = False) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            if not begun and error.outcome is Outcome.NOT_EXECUTED:
                raise
            message = f"{self.adapter.name} may or may not have done it. {error.message} Look before trying again."
            raise ToolError("outcome_unknown", message, outcome=Outcome.UNKNOWN, retry=Retry.OBSERVE_AGAIN) from None


def same_text(one: str | None, other: str | None) -> bool:
    """Apps change spaces and line ends as they save."""
    return (one or "").replace("\ufffc", "").split() == (other or "").split()


def matches(order: AppArguments, title: str | None, *more: str | None) -> bool:
    wanted = plain(order.query or "")
    return plain(title or "") == wanted if order.exact else any(wanted in plain(text or "") for text in (title, *more))


def one_named(items: Sequence[Item], name: str, what: str, key: str = "name") -> Item:
    found = [item for item in items if item[key] == name] or [item for item in items if plain(item[key]) == plain(name)]
    if not found:
        names = sorted({item[key] for item in items})[:40]
        raise NotFound("item_not_found", f"There is no {what} called {shorten(name, 80)!r}.", candidates=names)
    if len(found) > 1:
        raise Invalid("ambiguous_item", f"{len(found)} have that name. Say which {what}.", candidates=found[:10])
    return found[0]


def listed(items: list[Item], order: AppArguments, **more: Any) -> Answer:
    shown = [{name: value for name, value in item.items() if value is not None} for item in items[: order.limit]]
    return answer(items=shown, truncated=len(items) > order.limit or None, **more)


def written(item: Item, *, existing: bool = False) -> Item:
    shown = {name: value for name, value in item.items() if value is not None}
    return shown | {"outcome": "confirmed"} | ({"existing": True} if existing else {})


def opened(**facts: Any) -> Answer:
    return answer(**facts, outcome="unconfirmed", note="The app was asked to show it, and does not say whether it has.")
