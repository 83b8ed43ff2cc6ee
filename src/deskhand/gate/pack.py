"""A pack as it is once loaded: its tools, its long-lived service, its checks and its control routes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from deskhand.base.errors import Refused
from deskhand.base.manifest import Manifest
from deskhand.base.settings import Settings
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.gate.checks import Check
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.limits import Limits
from deskhand.gate.services import Services
from deskhand.gate.tool import Tool, ToolSet, arguments_of

F = TypeVar("F", bound=Callable[..., Any])
APP_TYPE = "text/html;profile=mcp-app"


@dataclass(frozen=True)
class Route:
    """Part of the control API: a function of the services and, if it has `args`, of the path, query and body."""

    method: str
    path: str
    run: Callable[..., Any]

    @property
    def arguments(self) -> type[Arguments] | None:
        return arguments_of(self.run) if "args" in self.run.__annotations__ else None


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
    test: Callable[[Services], Awaitable[str]]
    """Tries the saved key, and says how it went or raises."""


@dataclass(frozen=True)
class Resource:
    """A text of Deskhand's own that any client may read."""

    uri: str
    name: str
    description: str
    read: Callable[[], str]
    """It may block."""
    media_type: str = "text/markdown"
    aliases: tuple[str, ...] = ()
    needs: Callable[[Settings], Refused | None] | None = None
    meta: dict[str, Any] | None = None


@dataclass(frozen=True)
class Template:
    """Resources whose addresses differ in an id at the end. Reading one is a call of a tool, through the gate."""

    prefixes: tuple[str, ...]
    """The first is the one that is listed."""
    name: str
    description: str
    known: Callable[[Services, Settings], dict[str, str]]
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
class Pack(ToolSet):
    lifespan: Callable[[Services], AbstractAsyncContextManager[object]] | None = None
    """Yields the pack's service, which its tools get by type from `call.service`."""
    keys: list[ServiceKey] = field(default_factory=list)
    routes: Routes = field(default_factory=Routes)
    resources: list[Resource] = field(default_factory=list)
    templates: list[Template] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    instructions: Callable[[Services, Settings], str] | None = None
    """What it adds to the server's instructions, for a client with these settings. It may block."""
    converse: Callable[[Services, bytes, asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]] | None = None
    """Serves a connection to the daemon's socket whose first line, which it is given, names this pack."""
    at_work: Callable[[Services], list[str]] = lambda _: []
    """What a restart would end, each in words that follow "It ends"."""
    asks_in_client: Callable[[Limits], bool] = lambda _: False
    """Whether the person chose a client's own forms for this pack's questions alone."""

    @classmethod
    def of(cls, manifest: Manifest, **parts: Any) -> "Pack":
        return cls(manifest.name, manifest.summary, **parts)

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
        prepare: Callable[[Call, Any], Awaitable[Intent]] | None = None,
        **facts: Any,
    ) -> Callable[[F], F]:
        """Declare a tool. `facts` are the other fields of `Tool`."""

        def add(function: F) -> F:
            self.tools.append(Tool(function, self.name, effect, may, prepare, **facts))
            return function

        return add
