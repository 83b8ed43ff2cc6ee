"""How every change is made: worked out with no side effect, put to the gate in words, then done exactly so, once."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from deskhand.base.errors import Conflict, Outcome, Refused, Retry, ToolError
from deskhand.base.times import iso
from deskhand.gate import policy
from deskhand.gate.call import Call
from deskhand.gate.catalog import INVOKE
from deskhand.gate.effect import Intent
from deskhand.journal.records import PERSON
from deskhand.packs.messenger import guards
from deskhand.packs.messenger.access import Need, View
from deskhand.packs.messenger.listing import Answer
from deskhand.packs.messenger.logins import Login
from deskhand.packs.messenger.model import Chat, Draft, Time
from deskhand.packs.messenger.network import Lost, Network
from deskhand.packs.messenger.pack import declare, login_of
from deskhand.packs.messenger.send_log import Entry, Status
from deskhand.packs.messenger.service import Messenger, Visit
from deskhand.packs.messenger.switches import CONFIRM, DEFAULT

F = TypeVar("F", bound=Callable[..., Awaitable["Mutation"]])
# An approval can use up most of a call's time, and a send that is cut short is in doubt for good.
LEAST_SECONDS = 30
CHECK_SECONDS = 8


@dataclass(frozen=True)
class Mutation:
    summary: str
    """What the person reads: the real chat, and all of the text."""
    do: Callable[[Network], Awaitable[str | None]]
    """Gives the id of what it has made, if anything."""
    chat: Chat | None = None
    said: tuple[str, ...] = ()
    """The agent's own words in it, which are checked for secrets."""
    weight: int = 1
    """What it counts towards the hourly limit."""
    check: Callable[[Visit], Awaitable[bool]] | None = None
    """Reads back whether it took."""
    makes: Literal["message", "chat"] | None = None
    draft: Draft | None = None
    send_id: str | None = None
    more_seconds: float = 0
    """For one that takes longer than a message does."""

    @property
    def chat_id(self) -> str | None:
        return self.chat.id if self.chat else None

    @property
    def due(self) -> float | None:
        return self.draft.due if self.draft else None


@dataclass(frozen=True)
class Planned(Intent):
    """An intent that carries what it describes, so that nothing is resolved again after the person has agreed."""

    plan: Any = field(default=None, compare=False)


class Done(Answer):
    ok: bool = True
    outcome: Literal["confirmed", "accepted", "unconfirmed", "scheduled"]
    chat_id: str | None = None
    message_id: str | None = None
    scheduled_for: Time | None = None


def acts(need: Need, keywords: str) -> Callable[[F], F]:
    """Make a tool of a function that plans a mutation."""

    def add(work_out: F) -> F:
        async def prepare(call: Call, args: Any) -> Intent:
            login = login_of(call)
            async with call.service(Messenger).visit(login, call.time_left, whole_words=True) as visit:
                mutation = await work_out(call, visit, args)
                intent = intent_of(call, login, mutation.summary, (login, mutation), mutation.said)
                await _vet(call, login, visit, mutation, intent)
            return intent

        async def run(call: Call, args: Any) -> Done:
            assert isinstance(call.intent, Planned)
            return await carry_out(call, *call.intent.plan)

        run.__name__, run.__doc__ = work_out.__name__, work_out.__doc__
        run.__annotations__["args"] = work_out.__annotations__["args"]
        declare(run, need, keywords, effect=guards.ACTING, prepare=prepare)
        return work_out

    return add


def intent_of(call: Call, login: Login, summary: str, plan: Any, said: tuple[str, ...] = (), ask: str = "") -> Planned:
    view = View.of(call.settings)
    if CONFIRM in view.flags:
        ask = ask or "This client confirms all that it does in the messenger (--confirm-send)."
    if call.request.tool == INVOKE or call.request.parent:
        ask = ask or f"It came through another tool, and not as {call.name}, so the client could not ask you."
    profile = "" if view.name == DEFAULT else f" (profile {view.name})"
    text = f"As {login.account} on {login.network}{profile}. {summary}"
    return Planned(guards.ACTING, text, said, "the messenger", must_ask=ask, plan=plan)


def promise_key(call: Call) -> str:
    return call.services.state.keyed_hash(call.session.id, call.args.model_dump())


def _entry(call: Call, login: Login, mutation: Mutation) -> Entry:
    state, due, chat_id = call.services.state, mutation.due, mutation.chat_id
    held = mutation.draft and due and "scheduled" not in login.kind.can
    return Entry(
        *(login.profile, login.owner, call.client, call.name, chat_id),
        summary=call.services.activity.redacted(mutation.summary),
        at=due or time.time(),
        weight=mutation.weight,
        digest=state.keyed_hash(call.name, chat_id, mutation.said or mutation.summary) if mutation.makes else None,
        send_id=mutation.send_id and state.keyed_hash(call.client, mutation.send_id),
        draft=mutation.draft.model_copy(update={"due": None}).model_dump_json() if mutation.draft and held else None,
    )


def asks(call: Call, intent: Intent) -> bool:
    return bool(policy.reasons_to_ask(intent, call.settings, mark=call.services.taints.source(call.session.id)))


@contextlib.asynccontextmanager
async def _refusals_logged(call: Call, entry: Entry) -> AsyncIterator[None]:
    try:
        yield
    except Refused as refusal:
        await asyncio.to_thread(call.service(Messenger).send_log.refuse, replace(entry, at=time.time()), refusal.code)
        raise


async def _vet(call: Call, login: Login, visit: Visit, mutation: Mutation, intent: Intent) -> None:
    view, send_log = View.of(call.settings), call.service(Messenger).send_log
    async with _refusals_logged(call, entry := _entry(call, login, mutation)):
        if mutation.chat:
            if mutation.makes == "message":
                guards.require_live(mutation.chat)
            guards.require_recipient(view, mutation.chat, await visit.chats())
        # These two decide as the change is made. Here they spare the person a question that could lead nowhere.
        if asks(call, intent) and not await asyncio.to_thread(_earlier, call, entry):
            await asyncio.to_thread(send_log.require_room, entry, view.sends_per_hour, view.key_of("sends_per_hour"))


async def carry_out(call: Call, login: Login, mutation: Mutation) -> Done:
    messenger, view = call.service(Messenger), View.of(call.settings)
    send_log, done = messenger.send_log, Done(outcome="accepted", chat_id=mutation.chat_id)
    done.scheduled_for = mutation.due
    messenger.promised.pop(promise_key(call), None)
    try:
        async with messenger.visit(login, max(call.time_left, LEAST_SECONDS) + mutation.more_seconds) as visit:
            entry = _entry(call, login, mutation)
            if earlier := await asyncio.to_thread(_earlier, call, entry):
                return done.model_copy(update={"outcome": "confirmed", "message_id": earlier, "note": "Sent before."})
            async with _refusals_logged(call, entry):
                number = await call.in_thread(send_log.enter, entry, view.sends_per_hour, view.key_of("sends_per_hour"))
            if call.cancelled.is_set():  # While the entry was being written.
                await call.in_thread(send_log.record_outcome, number, Status.FAILED, "cancelled")
                call.checkpoint()
            if entry.draft:
                messenger.outbox_changed.set()
                note = "Deskhand sends it then, if it is running."
                return done.model_copy(
                    update={"outcome": "scheduled", "message_id": f"scheduled-{number}", "note": note}
                )
            made = await guards.once(messenger, number, mutation.do(visit.network))
    except Lost as lost:
        raise guards.in_doubt(lost.message) if lost.sent else lost from None
    if mutation.makes:
        done.outcome = "scheduled" if done.scheduled_for else "confirmed"
        setattr(done, f"{mutation.makes}_id", made)
    if mutation.check:
        done.outcome = "unconfirmed"
        with contextlib.suppress(ToolError):
            async with messenger.visit(login, CHECK_SECONDS) as visit:
                done.outcome = "confirmed" if await mutation.check(visit) else "unconfirmed"
        if done.outcome == "unconfirmed":
            done.note = "The messenger accepted it, but reading back did not show the change."
    return done


def _earlier(call: Call, entry: Entry) -> str | None:
    """The message that this one repeats. It is refused if the first may or may not have arrived."""
    send_log = call.service(Messenger).send_log
    if entry.send_id and (first := send_log.sent_under(entry)):
        if first["digest"] != entry.digest:
            raise Conflict(
                "send_id_conflict", "That `send_id` was used for another message.", retry=Retry.FIX_ARGUMENTS
            )
        if first["status"] != Status.DONE:
            raise guards.in_doubt(f"The send under that `send_id`, at {iso(first['at'])}, got no answer.")
        return str(first["detail"])
    if entry.digest and call.client != PERSON and send_log.in_doubt(entry):
        raise Conflict(
            "repeat_refused",
            "The same was sent within the hour and got no answer, so it may have arrived. It is not sent again. "
            "If it is missing from the chat, tell the person.",
            outcome=Outcome.NOT_EXECUTED,
            retry=Retry.NEVER_RETRY,
        )
    return None
