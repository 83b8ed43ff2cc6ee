import abc
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from deskhand.base.errors import Unavailable
from deskhand.packs.agents.records import AgentSpec, Usage
from deskhand.packs.agents.running.faults import LOGGED_OUT
from deskhand.packs.agents.running.programs import Programs
from deskhand.shared.agent_home import Home

SERVER = "deskhand"


@dataclass(frozen=True)
class Model:
    id: str
    name: str
    reasoning: tuple[str, ...] = ()
    free: bool | None = None
    alias_of: str | None = None


@dataclass(frozen=True)
class Offer:
    """What a provider that is ready can do."""

    models: list[Model]
    reasoning: tuple[str, ...]
    """The levels for a model that is not named, or not listed."""
    takes_any_model: bool = False
    urls: list[str] = field(default_factory=list)
    """Where its model and its login are."""
    variables: list[str] = field(default_factory=list)
    """The secrets that it needs from the environment."""
    counts_tokens: bool = True
    sandbox_obstacle: str | None = None


class Report(Protocol):
    async def opened(self, conversation: str | None) -> None:
        """None if the provider could not take it up again."""

    async def began(self, key: str, tool: str, detail: str, *, changes: bool) -> None:
        """A tool call. `changes` is for the provider's own tools: Deskhand's are recorded by the gate."""

    async def ended(self, key: str) -> None: ...

    def note(self, text: str) -> None: ...

    def used(self, usage: Usage) -> None: ...

    def used_in_all(self, usage: Usage) -> None:
        """The running total of the whole conversation, earlier turns included."""


@dataclass(frozen=True)
class Turn:
    spec: AgentSpec
    prompt: str
    conversation: str | None
    program: str
    programs: Programs
    folders: list[str]
    home: Home
    server: list[str]
    """The command that serves Deskhand's tools on stdio."""
    server_variables: Mapping[str, str]
    report: Report
    port: int | None
    """For a provider that `listens`."""


class Provider(abc.ABC):
    name: str
    title: str
    program: str
    install: str
    log_in: str
    listens = False
    """Whether its program talks to itself over a loopback port."""
    nests = True
    """Whether its program may start a sandbox of its own inside Deskhand's."""

    @abc.abstractmethod
    async def survey(self, program: str, programs: Programs) -> Offer:
        """Ask the program what it can do, without using a model. Raises Unavailable."""

    @abc.abstractmethod
    async def work(self, turn: Turn) -> str:
        """Run one turn, and give its last message. Raises Fault."""

    async def count(self, turn: Turn, conversation: str) -> None:  # noqa: B027
        """Report what the turn's events did not, however it ended."""

    def logged_out(self) -> Unavailable:
        return Unavailable(LOGGED_OUT, f"{self.title} is not logged in. {self.log_in}")

    def broken(self, why: str) -> Unavailable:
        return Unavailable("provider_unusable", f"{self.title} cannot be used: {' '.join(why.split())[:400]}")
