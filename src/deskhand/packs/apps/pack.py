"""The pack, and its one tool."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from deskhand.base.errors import Invalid, Retry, Unavailable
from deskhand.base.text import compact
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.host.event_kit import EventKit
from deskhand.host.scripting import Scripting
from deskhand.packs.apps import calendar, checks, mail, manifest, notes, reminders, viewers
from deskhand.packs.apps.adapter import Action, Adapter, Answer, Visit, answer
from deskhand.packs.apps.arguments import AppArguments
from deskhand.shared import app_rules

ADAPTERS = (
    viewers.finder,
    notes.adapter,
    mail.adapter,
    calendar.adapter,
    reminders.adapter,
    viewers.preview,
    viewers.settings,
)
ALWAYS = frozenset({"app", "action", "timeout_s"})


@dataclass
class Apps:
    scripting: Scripting = field(default_factory=Scripting)
    event_kit: EventKit = field(default_factory=EventKit)
    turns: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    """Two creates that raced would each find no twin."""


@contextlib.asynccontextmanager
async def running(services: Services) -> AsyncIterator[Apps]:
    yield Apps()


pack = Pack.of(manifest, lifespan=running)
pack.checks.append(checks.of(ADAPTERS))


def _meant(call: Call, order: AppArguments) -> tuple[Adapter, Action | None]:
    if not call.service(Apps).scripting.available:
        message = "These adapters need macOS. Here, work an app with desktop_observe and desktop_act."
        raise Unavailable("macos_only", message, retry=Retry.NEVER_RETRY)
    if (adapter := next((one for one in ADAPTERS if one.app.names & app_rules.named(order.app).names), None)) is None:
        names = ", ".join(one.name for one in ADAPTERS)
        raise Invalid("no_adapter", f"There are adapters for {names}. For another app, use desktop_observe.")
    app_rules.require(adapter.app, call.settings)
    if order.action == "capabilities":
        return adapter, None
    if (action := adapter.actions.get(order.action)) is None:
        raise Invalid("invalid_arguments", f"{adapter.name} has these actions: {', '.join(adapter.actions)}.")
    given = order.model_dump(exclude_defaults=True)
    if missing := [name for name in action.needs if not str(given.get(name, "")).strip()]:
        raise Invalid("invalid_arguments", f"{order.action} needs `{missing[0]}`.")
    if unused := given.keys() - {*ALWAYS, *action.needs, *action.takes}:
        takes = ", ".join((*action.needs, *action.takes))
        raise Invalid("invalid_arguments", f"{order.action} does not use `{min(unused)}`. It takes: {takes}.")
    return adapter, action


async def _intent(call: Call, order: AppArguments) -> Intent:
    adapter, action = _meant(call, order)
    given = order.model_dump(exclude_defaults=True, exclude=set(ALWAYS))
    summary = "\n".join([f"In {adapter.name}: {order.action}", *(f"{name}: {compact(given[name])}" for name in given)])
    if action is None or action.only_reads:
        return Intent(Effect.READ, summary)
    if not action.writes:
        return Intent(Effect.DESKTOP_INPUT, summary)
    texts = [text for one in (order, *order.events) for text in vars(one).values() if isinstance(text, str)]
    why = f"what {adapter.name} keeps is not in the journal"
    return Intent(Effect.DESKTOP_INPUT | Effect.IRREVERSIBLE, summary, tuple(texts), f"{adapter.name}'s account", why)


@pack.tool(
    effect=Effect.READ,
    may=Effect.DESKTOP_INPUT,
    prepare=_intent,
    needs=app_rules.switched_off,
    aliases=("mac_app",),
    keywords="calendar event meeting reminder todo note email draft finder preview settings schedule",
)
async def app(call: Call, args: AppArguments) -> Answer:
    """Find, open and create in Calendar, Reminders, Notes, Mail (drafts only), Finder, Preview and System Settings.
    The default action lists an app's actions and their arguments. A repeated create returns the existing item.
    """
    adapter, action = _meant(call, args)
    if action is None:
        known = {name: {"needs": one.needs, "takes": one.takes} for name, one in adapter.actions.items()}
        return answer(app=adapter.name, actions=known)
    apps = call.service(Apps)
    if not action.only_reads:
        app_rules.require_no_question(call.services.inbox)
    async with apps.turns[adapter.name]:
        event_kit = apps.event_kit if await apps.event_kit.opens(adapter.script, adapter.name, args.timeout_s) else None
        result = await action.run(Visit(call, adapter, apps.scripting, args.timeout_s, event_kit), args)
    return answer(**result.model_dump(), undoable=False) if action.writes else result
