"""A tool, and a named set of tools."""

import inspect
import typing
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from deskhand.base.errors import Refused
from deskhand.base.settings import Settings
from deskhand.gate.arguments import Arguments, schema
from deskhand.gate.effect import CHANGES, Effect, Intent


def arguments_of(function: Callable[..., Any]) -> type[Arguments]:
    return typing.cast("type[Arguments]", function.__annotations__.get("args", Arguments))


@dataclass(frozen=True)
class Tool:
    """One typed function of a call and its arguments. One that is not async blocks, and is run in a worker thread."""

    run: Callable[[Any, Any], Any]
    pack: str
    effect: Effect
    """The least that a call does. It decides whether the tool is on offer."""
    may: Effect = Effect.READ
    """What more a call can do, depending on its arguments."""
    prepare: Callable[[Any, Any], Awaitable[Intent]] | None = None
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
    uses_catalog: bool = False
    """It looks at other packs' tools, so all are loaded before it runs."""
    is_foreign: bool = False
    """It is another server's. An `idempotency_key` among its arguments is that server's too."""
    app: Mapping[str, Any] | None = None
    """For a tool of an MCP App: more fields of its listing. It is listed while it is open, and is never discovered."""

    @property
    def name(self) -> str:
        return self.run.__name__

    @cached_property
    def description(self) -> str:
        return " ".join((self.run.__doc__ or "").split())

    @cached_property
    def arguments(self) -> type[Arguments]:
        return arguments_of(self.run)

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


@dataclass
class ToolSet:
    name: str
    summary: str
    tools: list[Tool] = field(default_factory=list, kw_only=True)
    changes_over_rest: bool = field(default=True, kw_only=True)
    off: Callable[[], Refused] | None = field(default=None, kw_only=True)
    """For a set that has no tools just now: what to tell whoever looks for it, or calls one of its names."""
