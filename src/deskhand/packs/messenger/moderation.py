"""Checking a group against the person's rules, and doing exactly what was planned."""

import asyncio
import time
from dataclasses import dataclass
from typing import Literal

from deskhand.base import times
from deskhand.base.errors import Conflict, Invalid, Outcome, ToolError
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.messenger import guards
from deskhand.packs.messenger.access import Need, View
from deskhand.packs.messenger.listing import Answer, InChat, Name, undecrypted
from deskhand.packs.messenger.logins import Login
from deskhand.packs.messenger.model import Chat, Message, Shape
from deskhand.packs.messenger.mutations import LEAST_SECONDS, Mutation, Planned, asks, carry_out, intent_of
from deskhand.packs.messenger.network import CHAT_REFUSALS, Busy
from deskhand.packs.messenger.pack import declare, login_of, taint
from deskhand.packs.messenger.rules import Action, Consent, Rule
from deskhand.packs.messenger.service import Messenger, Visit
from deskhand.packs.messenger.switches import MODERATE

EXAMINED, STEP_LIMIT, LONGEST_WAIT = 1000, 50, 120
STRICTEST_FIRST: tuple[Consent, ...] = ("deny", "ask", "allow")


class Step(Shape):
    action: Action
    message_id: str | None = None
    person_id: str | None
    excerpt: str
    rule: int | None
    consent: Consent
    status: Literal["planned", "forbidden", "deferred", "done", "failed", "unknown", "not_run"] = "planned"
    error: str | None = None

    @property
    def words(self) -> str:
        doing = f"Delete message {self.message_id}" if self.message_id else f"Remove {self.person_id}"
        return f"{doing} (rule {self.rule}): {self.excerpt}"


@dataclass(frozen=True)
class Plan:
    login: Login
    chat: Chat
    since: float
    steps: list[Step]
    examined: int
    undecrypted: int

    @property
    def due(self) -> list[Step]:
        return [step for step in self.steps if step.status == "planned"]


def steps_for(rules: list[Rule], messages: list[Message], removable: set[str]) -> list[Step]:
    """Where two rules call for the same step, the one with the stricter consent decides."""
    deletions: dict[str, tuple[float, Step]] = {}
    removals: dict[str, tuple[float, Step]] = {}
    for rule in sorted(rules, key=lambda rule: STRICTEST_FIRST.index(rule.consent)):
        for message in rule.broken_by(messages):
            step = Step(
                action="delete",
                message_id=message.id,
                person_id=message.sender_id,
                excerpt=message.excerpt,
                rule=rule.id,
                consent=rule.consent,
                status="forbidden" if rule.consent == "deny" else "planned",
            )
            deletions.setdefault(message.id, (message.at, step))
            if rule.action == "remove" and message.sender_id and message.sender_id in removable:
                removal = step.model_copy(update={"action": "remove", "message_id": None})
                removals.setdefault(message.sender_id, (message.at, removal))
    return [step for kind in (removals, deletions) for _, step in sorted(kind.values(), key=lambda each: each[0])]


async def _plan(call: Call, login: Login, visit: Visit, chat: Chat, since: float) -> Plan:
    messenger, view = call.service(Messenger), View.of(call.settings)
    if not (rules := await asyncio.to_thread(messenger.rules.of, login.owner, chat.id)):
        command = f"deskhand messenger rules add{view.option}"
        raise Invalid("no_rules", f"{chat.label} has no moderation rules. The person can make them with `{command}`.")
    members, messages = await visit.members(chat), await visit.history(chat, EXAMINED, since)
    spared = {None, visit.network.me.id, *(member.id for member in members if member.is_admin)}
    judged = [message for message in reversed(messages) if message.sender_id not in spared]
    steps = steps_for(rules, judged, {member.id for member in members})
    plan = Plan(login, chat, since, steps, len(messages), sum(bool(message.encrypted) for message in judged))
    max_bytes = view.sends_per_hour - await asyncio.to_thread(messenger.send_log.busiest_hour, view.name, time.time())
    for step in plan.due[max(min(max_bytes, STEP_LIMIT), 0) :]:
        step.status = "deferred"
    return plan


class Check(InChat):
    since: Name = "1d"
    """A span such as 2h, or a date."""
    dry_run: bool = False


async def _prepare(call: Call, args: Check) -> Intent:
    since, login = times.moment(args.since), login_of(call)
    async with call.service(Messenger).visit(login, call.time_left, whole_words=True) as visit:
        if (chat := await visit.chat(args.chat)).type == "direct":
            raise Invalid("not_a_group", "Only groups and channels are moderated.")
        if not args.dry_run:
            guards.require_recipient(View.of(call.settings), chat, await visit.chats())
        plan = await _plan(call, login, visit, chat, since)
    if args.dry_run or not plan.due:
        return Planned(Effect.READ, call.name, plan=plan)
    ask = "A moderation rule asks first." * any(step.consent == "ask" for step in plan.due)
    listed = "\n".join(step.words for step in plan.due)
    return intent_of(call, login, f"In {chat.label}, for everyone and for good:\n\n{listed}", plan, ask=ask)


class Checked(Answer):
    ok: bool
    chat_id: str
    dry_run: bool
    examined: int
    items: list[Step]


async def messenger_chats_check(call: Call, args: Check) -> Checked:
    """Check a group against the person's moderation rules, and delete messages or remove members as they say."""
    assert isinstance(call.intent, Planned)
    plan: Plan = call.intent.plan
    waited = asks(call, call.intent)
    await taint(call)
    if not args.dry_run and plan.due:
        if waited:
            await _require_unchanged(call, plan)
        await _run(call, plan)
    notes = [f"Only the latest {EXAMINED:,} messages were examined."] * (plan.examined == EXAMINED)
    if any(step.status == "deferred" for step in plan.steps):
        notes.append(f"What is deferred is past the hourly limit, or past {STEP_LIMIT} steps. Check again later.")
    if plan.undecrypted:
        notes.append(f"{undecrypted(plan.undecrypted)} Rules on words, links and forwards did not see them.")
    notes += dict.fromkeys(step.error for step in plan.steps if step.error)
    return Checked(
        ok=not any(step.status in ("failed", "unknown", "not_run") for step in plan.steps),
        chat_id=plan.chat.id,
        dry_run=args.dry_run,
        examined=plan.examined,
        items=plan.steps,
        note=" ".join(notes) or None,
    )


async def _require_unchanged(call: Call, plan: Plan) -> None:
    async with call.service(Messenger).visit(plan.login, max(call.time_left, LEAST_SECONDS)) as visit:
        if (await _plan(call, plan.login, visit, plan.chat, plan.since)).due != plan.due:
            raise Conflict("plan_changed", "The chat or the rules changed while this waited. Nothing was done.")


async def _run(call: Call, plan: Plan) -> None:
    """A step that the network refuses does not stop the others. One that gets no answer does."""
    stopped = False
    for step in plan.due:
        if stopped:
            step.status = "not_run"
            continue
        try:
            await _as_fast_as_allowed(call, plan, step)
            step.status = "done"
        except ToolError as error:
            step.status, step.error = "unknown" if error.outcome is Outcome.UNKNOWN else "failed", error.message
            stopped = error.code not in CHAT_REFUSALS
    deleted = [step.message_id for step in plan.steps if step.status == "done" and step.message_id]
    await call.in_thread(call.service(Messenger).copy(plan.login).forget, plan.chat.id, deleted)


async def _as_fast_as_allowed(call: Call, plan: Plan, step: Step) -> None:
    """Short waits are made within a step. A longer one is made here, with the connection free for others."""
    await call.report("Moderating")
    while True:
        try:
            await carry_out(call, plan.login, _mutation(plan.chat, step))
            return
        except Busy as busy:
            if busy.seconds > LONGEST_WAIT or not await call.wait(
                asyncio.sleep(busy.seconds), 2 * LONGEST_WAIT, "Waiting"
            ):
                raise


def _mutation(chat: Chat, step: Step) -> Mutation:
    summary = f"In {chat.label}: {step.words}"
    if message_id := step.message_id:
        return Mutation(summary, lambda network: network.delete_for_all(chat, message_id), chat)
    return Mutation(summary, lambda network: network.remove_member(chat, str(step.person_id)), chat)


declare(
    messenger_chats_check,
    Need(MODERATE, ("delete", "groups")),
    "moderate spam rules kick clean",
    effect=guards.ACTING,
    prepare=_prepare,
)
