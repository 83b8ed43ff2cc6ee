"""A pack is a value: its tools, its long-lived service, its checks, its control routes and its dashboard page."""

import inspect
import typing
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from deskhand.base.errors import Refused
from deskhand.base.settings import Settings
from deskhand.gate.arguments import Arguments, schema
from deskhand.gate.checks import Check
from deskhand.gate.effect import CHANGES, Effect, Intent

if TYPE_CHECKING:
    from deskhand.gate.call import Call
    from deskhand.gate.services import Services

F = TypeVar("F", bound=Callable[..., Any])


def _arguments_of(function: Callable[..., Any]) -> type[Arguments]:
    return typing.cast("type[Arguments]", function.__annotations__.get("args", Arguments))


@dataclass(frozen=True)
class Tool:
    """One typed function of a call and its arguments. One that is not async blocks, and is run in a worker thread."""

    run: Callable[["Call", Any], Any]
    pack: str
    effect: Effect
    """The least that a call does. It decides whether the tool is on offer."""
    may: Effect = Effect.READ
    """What more a call can do, depending on its arguments."""
    prepare: Callable[["Call", Any], Awaitable[Intent]] | None = None
    """Resolves names and describes the call, with no side effect."""
    needs: Callable[[Settings], Refused | None] | None = None
    core: bool = False
    keywords: str = ""
    """Other words that someone might use to look for it."""
    aliases: tuple[str, ...] = ()
    """Other names by which it can be called. They are never listed."""
    private: bool = False
    """Its arguments and results hold text that must be erasable, so no record keeps them, even masked."""
    unmasks: bool = False
    """It puts a `.env` file's real values in place of their masks. Other tools that write refuse masks."""

    @property
    def name(self) -> str:
        return self.run.__name__

    @cached_property
    def description(self) -> str:
        return " ".join((self.run.__doc__ or "").split())

    @cached_property
    def arguments(self) -> type[Arguments]:
        return _arguments_of(self.run)

    @cached_property
    def blocks(self) -> bool:
        return not inspect.iscoroutinefunction(self.run)

    @property
    def changes(self) -> bool:
        return bool((self.effect | self.may) & CHANGES)

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        described = schema(self.arguments)
        if self.changes or self.effect & Effect.ASK_PERSON:
            described["properties"]["idempotency_key"] = {"type": "string"}
        return described


@dataclass(frozen=True)
class Route:
    """Part of the control API: a function of the services and, if it has `args`, of the path, query and body."""

    method: str
    path: str
    run: Callable[..., Any]

    @property
    def arguments(self) -> type[Arguments] | None:
        return _arguments_of(self.run) if "args" in self.run.__annotations__ else None


class Routes(list[Route]):
    def on(self, method: str, path: str) -> Callable[[F], F]:
        def add(function: F) -> F:
            self.append(Route(method, path, function))
            return function

        return add


@dataclass(frozen=True)
class ServiceKey:
    name: str
    title: str
    test: Callable[["Services"], Awaitable[str]]
    """Tries the saved key, and says how it went or raises."""


@dataclass(frozen=True)
class Resource:
    """A text of Deskhand's own that any client may read."""

    uri: str
    name: str
    description: str
    path: Path
    media_type: str = "text/markdown"
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Template:
    """Resources whose addresses differ in an id at the end. Reading one is a call of a tool, through the gate."""

    prefixes: tuple[str, ...]
    """The first is the one that is listed."""
    name: str
    description: str
    known: Callable[["Services", Settings], dict[str, str]]
    """Names by id. It blocks."""
    reading: Callable[[str], tuple[str, dict[str, Any]]]
    """The tool and the arguments that read an id."""


@dataclass(frozen=True)
class Prompt:
    name: str
    description: str
    write: Callable[[dict[str, str]], str]
    required: dict[str, str] = field(default_factory=dict)
    """Descriptions by argument, as in `optional`."""
    optional: dict[str, str] = field(default_factory=dict)


@dataclass
class Pack:
    name: str
    summary: str
    lifespan: Callable[["Services"], AbstractAsyncContextManager[object]] | None = None
    """Yields the pack's service, which its tools get by type from `call.service`."""
    page: Path | None = None
    """A folder for the dashboard, served at /packs/NAME/. Its page.js exports a page, or a list of them."""
    keys: list[ServiceKey] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    routes: Routes = field(default_factory=Routes)
    resources: list[Resource] = field(default_factory=list)
    templates: list[Template] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    changes_over_rest: bool = True
    off: Callable[[], Refused] | None = None
    """For a pack that has no tools just now: what to tell whoever looks for it, or calls one of its names."""

    def check(self, title: str) -> Callable[[F], F]:
        def add(function: F) -> F:
            self.checks.append(Check(title, function))
            return function

        return add

    def tool(
        self,
        *,
        effect: Effect,
        may: Effect = Effect.READ,
        prepare: Callable[["Call", Any], Awaitable[Intent]] | None = None,
        needs: Callable[[Settings], Refused | None] | None = None,
        core: bool = False,
        keywords: str = "",
        aliases: tuple[str, ...] = (),
        private: bool = False,
        unmasks: bool = False,
    ) -> Callable[[F], F]:
        def add(function: F) -> F:
            self.tools.append(
                Tool(function, self.name, effect, may, prepare, needs, core, keywords, aliases, private, unmasks)
            )
            return function

        return add
