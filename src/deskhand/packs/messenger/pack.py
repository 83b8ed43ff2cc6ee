"""The pack, and the two ways to declare one of its tools: one that reads, and one that acts."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from deskhand.base.errors import Refused, Retry, ToolError
from deskhand.base.settings import Settings
from deskhand.base.tasks import keep_tidy
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.gate.pack import Pack, Resource
from deskhand.gate.services import Services
from deskhand.gate.tool import Tool
from deskhand.journal.records import PERSON
from deskhand.packs.messenger import manifest, outbox
from deskhand.packs.messenger.access import Need, View
from deskhand.packs.messenger.logins import Login
from deskhand.packs.messenger.paired_chat import PairedChat
from deskhand.packs.messenger.service import Messenger, Visit
from deskhand.packs.messenger.switches import CONFIRM
from deskhand.workspace.policy import Narrowed

F = TypeVar("F", bound=Callable[..., Any])
KEYWORDS = "messenger chat max matrix"


@dataclass(frozen=True)
class MessengerTool(Tool):
    need: Need = field(kw_only=True)


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Messenger]:
    messenger = await asyncio.to_thread(Messenger, services)

    def closed(tool: Tool, settings: Settings) -> Refused | None:
        assert isinstance(tool, MessengerTool)
        # Its scope has let the tool through by now, if it names tools at all.
        if isinstance(settings, Narrowed) and settings.exact_workspaces and settings.only_tools is None:
            message = "An agent that is held to some folders has the messenger only if its scope names the tool."
            return Refused("scope_denied", message, retry=Retry.NEVER_RETRY)
        view = View.of(settings)
        try:
            return tool.need.refusal(view, messenger.logins.get(view.name))
        except ToolError as damaged:  # Every listing asks this, and the other packs' tools must stay on offer.
            return Refused(damaged.code, damaged.message)

    services.catalog.conditions[pack.name] = closed
    services.provide(paired := await asyncio.to_thread(PairedChat, messenger))
    messenger.tasks.start(paired.keep_going())
    messenger.tasks.start(outbox.keep_sending(messenger))
    messenger.tasks.start(keep_tidy(lambda: asyncio.to_thread(messenger.tidy), "messages"))
    try:
        yield messenger
    finally:
        await messenger.close()


SKILL = Path(__file__).with_name("SKILL.md")
pack = Pack.of(
    manifest,
    lifespan=_running,
    asks_in_client=lambda limits: CONFIRM in dict(limits.options).get("flags", ()),
    resources=[
        Resource(
            "messenger://skill",
            "messenger",
            "How to use the messenger.",
            lambda: SKILL.read_text("utf-8"),
            aliases=("max://skill",),
        )
    ],
)


def declare(run: Callable[..., Any], need: Need, keywords: str, *also: str, **facts: Any) -> None:
    """Each tool also answers to its name in MAX's own server."""
    names = ("max" + run.__name__.removeprefix("messenger"), *also)
    pack.tools.append(
        MessengerTool(run, pack.name, keywords=f"{KEYWORDS} {keywords}", aliases=names, need=need, **facts)
    )


def reads(
    keywords: str, *also: str, online: bool = True, login: bool = True, ability: str | None = None
) -> Callable[[F], F]:
    def add(function: F) -> F:
        may = Effect.NETWORK if online else Effect.READ
        declare(function, Need(ability=ability, login=login), keywords, *also, effect=Effect.READ, may=may)
        return function

    return add


def login_of(call: Call) -> Login:
    return call.service(Messenger).login(View.of(call.settings))


async def taint(call: Call) -> None:
    """Others wrote what the session is about to read. The person's own commands have no session to sway."""
    if call.client != PERSON:
        await call.taint("the messenger")


@contextlib.asynccontextmanager
async def reading(call: Call) -> AsyncIterator[Visit]:
    async with call.service(Messenger).visit(login_of(call), call.time_left) as visit:
        yield visit
    await taint(call)
