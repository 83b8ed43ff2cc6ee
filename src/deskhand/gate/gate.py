"""The gate itself: the steps that every call takes, in order."""

import asyncio
import contextlib
import functools
import logging
import os
import time
import weakref
from collections.abc import AsyncIterator
from typing import Any

from deskhand.base.errors import Outcome, Refused, Retry, Stage, ToolError, from_os_error
from deskhand.base.settings import Profile, Settings
from deskhand.base.text import json_size
from deskhand.gate import approvals, masking, revocation
from deskhand.gate.activity import Record
from deskhand.gate.arguments import Arguments, Result, validate
from deskhand.gate.call import Call, Cancelled, Request
from deskhand.gate.catalog import INVOKE
from deskhand.gate.effect import CHANGES, UNSTOPPABLE, Effect, Intent, NeedsConsent
from deskhand.gate.idempotency import Ticket, wordless
from deskhand.gate.loader import Packs
from deskhand.gate.refusals import explained
from deskhand.gate.reply import CutReplies, Reply, small_first
from deskhand.gate.services import Services
from deskhand.gate.sessions import Attempt, Session
from deskhand.gate.tool import Tool

log = logging.getLogger(__name__)


class AskInClient(ToolError):
    """Raised by a form whose client answers by sending the call again. The transport turns it into that request."""


class Gate:
    def __init__(self, services: Services) -> None:
        self.services, self.packs = services, Packs(services)
        self._running: set[Attempt] = set()
        self._private: weakref.WeakSet[Call] = weakref.WeakSet()
        self._cut = CutReplies()
        for service in (self, self.packs, self._cut):
            services.provide(service)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.services.running():
            try:
                yield
            finally:
                await self.cancel_all()
                await self.packs.close()

    async def call(self, request: Request) -> Reply:
        """Run a tool, or raise ToolError. It runs in a task of its own, so that a cancelled call can finish cleanly."""
        self._running.add(attempt := Attempt())
        session = self.services.sessions.enter(request.caller)
        try:
            outcome = await asyncio.shield(asyncio.create_task(self._recorded(request, session, attempt)))
        except asyncio.CancelledError:
            attempt.cancel()
            raise
        if isinstance(outcome, ToolError):
            raise outcome
        return outcome

    async def cancel_all(self) -> None:
        for attempt in self._running:
            attempt.cancel()
        await asyncio.gather(*(attempt.task for attempt in self._running if attempt.task), return_exceptions=True)

    async def _steps(self, request: Request, session: Session, attempt: Attempt) -> Reply:
        tool, args, key = await self._resolve_and_validate(request, attempt)
        self._require_unpaused()
        await masking.learn_saved(self.services)
        settings, intent = self._settings_for(request), Intent(tool.effect, tool.name)
        call = Call(request, session, self.services, attempt, tool, args, settings, intent, self.call)
        self._note_privacy(call)
        _note_place(call)
        await self._apply_policy(call)
        masking.prepare(call)
        self._deliver_steering(call)
        ticket = await self._ticket(call, key)
        if ticket and (earlier := await call.in_thread(self.services.idempotency.replay, ticket)):
            return await self._reply(call, earlier)
        if await approvals.require(call, call.intent):
            await self._check_again(call)
        if ticket:
            return await self._run_once(call, ticket)
        return await self._reply(call, *await self._run(call))

    async def _resolve_and_validate(self, request: Request, attempt: Attempt) -> tuple[Tool, Arguments, Any]:
        """Also gives the idempotency key. `tool_invoke` is unwrapped here, so that its tool takes every step."""
        name, given, key, catalog = request.tool, request.arguments or {}, None, self.services.catalog
        while True:
            await self.packs.load_for_tool(name)
            tool = catalog.resolve(name)
            attempt.name = tool.name
            if isinstance(given, dict) and "idempotency_key" in given and not tool.is_foreign:
                given = dict(given)
                key = given.pop("idempotency_key") or key
            args = validate(tool.arguments, given)
            if name != INVOKE:
                break
            name, given = args.tool_name, args.arguments  # type: ignore[attr-defined]
        if tool.uses_catalog:
            await self.packs.all()
        attempt.subject = "" if tool.private else args.gist()
        self.services.events.publish("sessions")  # Loading its pack may have taken long enough for it to be listed.
        return tool, args, key

    def _note_privacy(self, call: Call) -> None:
        """What a private step gives may end up in the result of each call above it."""
        holder = call if call.tool.private else None
        while holder:
            self._private.add(holder)
            holder = holder.request.parent

    def _require_unpaused(self) -> None:
        if self.services.paused:
            raise Refused("paused", "The person has paused Deskhand. Stop, and wait until they run `deskhand resume`.")

    def _settings_for(self, request: Request) -> Settings:
        return request.caller.client.limits.narrow(self.services.settings.current())

    async def _apply_policy(self, call: Call) -> None:
        tool = call.tool
        if refusal := self.services.catalog.out_of_scope(tool, call.settings):
            raise refusal
        closed = self.services.catalog.closed(tool, call.settings)
        # What a closed tool needs may depend on the call, such as one host. Its `prepare` then refuses more exactly.
        if tool.prepare and (closed is None or tool.needs):
            call.intent = await tool.prepare(call, call.args)
        if closed:
            raise closed
        is_request = call.intent.effect & Effect.NETWORK and not call.intent.effect & Effect.COMMAND
        if is_request and not tool.private:
            call.attempt.subject = call.intent.destination

    def _deliver_steering(self, call: Call) -> None:
        if call.session.queue and not call.request.parent:
            text = self.services.sessions.deliver(call.session, call.request.reply_bytes(call.settings) // 2)
            raise Refused(
                "steering_preempted",
                f"The person sent you a message, so this call did not run. Act on it first:\n{text}",
                stage=Stage.STEERING,
                retry=Retry.OBSERVE_AGAIN,
                steering=text,
            )

    async def _check_again(self, call: Call) -> None:
        """The person may have narrowed the settings, or written to the agent, while the call waited for them."""
        if refusal := revocation.refusal(call):
            raise refusal
        if (now := self._settings_for(call.request)) != call.settings:
            raise Refused("settings_changed", "The settings changed while this call waited.", retry=Retry.SAFE_RETRY)
        call.settings = now
        self._deliver_steering(call)

    async def _ticket(self, call: Call, key: Any) -> Ticket | None:
        if key is None or not (call.tool.is_foreign or "idempotency_key" in call.tool.input_schema["properties"]):
            return None
        return await call.in_thread(
            self.services.idempotency.ticket, call.client, key, call.name, call.args.model_dump()
        )

    async def _run_once(self, call: Call, ticket: Ticket) -> Reply:
        idempotency = self.services.idempotency
        if earlier := await call.in_thread(idempotency.claim, ticket):
            return await self._reply(call, earlier)
        try:
            data, result = await self._run(call)
        except ToolError as error:
            await call.in_thread(idempotency.fail, ticket, error.outcome)
            raise
        await call.in_thread(idempotency.complete, ticket, wordless(data) if call in self._private else data)
        return await self._reply(call, data, result)

    async def _run(self, call: Call) -> tuple[dict[str, Any], Result]:
        """A delegated agent's side effect has an intent before it and a receipt after, by which it can be resumed."""
        delegate = call.limits.delegate
        has_side_effect = call.intent.effect & CHANGES if call.tool.prepare else call.tool.changes
        if not (delegate and has_side_effect):
            return await self._run_tool(call)
        intent, outcome = await delegate.intend(call.name, call.args.model_dump()), Outcome.UNKNOWN
        try:
            ran = await self._run_tool(call)
            outcome = Outcome.COMPLETED
            return ran
        except ToolError as error:
            outcome = error.outcome
            raise
        finally:
            await asyncio.shield(delegate.record_outcome(intent, outcome))

    async def _run_tool(self, call: Call) -> tuple[dict[str, Any], Result]:
        tool = call.tool
        doubt = Outcome.UNKNOWN if call.intent.effect & UNSTOPPABLE else Outcome.NOT_EXECUTED
        try:
            while True:
                call.checkpoint()
                try:
                    result: Result = await (
                        call.in_thread(tool.run, call, call.args) if tool.blocks else tool.run(call, call.args)
                    )
                    return result.model_dump(mode="json", exclude_none=True), result
                except NeedsConsent as wider:
                    await approvals.require(call, wider.intent)
                    call.intent = wider.intent
        except ToolError:
            raise
        except asyncio.CancelledError:
            (cancelled := Cancelled()).outcome = doubt
            raise cancelled from None
        except OSError as error:
            raise from_os_error(error) from error
        except Exception as error:
            raise _fault(call.name, Outcome.UNKNOWN if tool.changes else Outcome.NOT_EXECUTED) from error

    async def _reply(self, call: Call, data: dict[str, Any], result: Result | None = None) -> Reply:
        limit, session = call.request.reply_bytes(call.settings), call.session
        data = self.services.env_secrets.masked(data) if call.settings.profile is not Profile.TRUSTED else data
        data = small_first(self.services.saved_secrets.distinctive.within(data))
        if call.request.tool == INVOKE:
            ok = data.get("ok", True)
            data = {"ok": ok, "invocation_ok": True, "tool_ok": ok, "tool": call.name, "result": data}
        # A message that does not fit, or that nobody would read, waits and pre-empts the next call.
        is_read, notices = not (call.cancelled.is_set() or call.request.parent), self.services.journal.notices
        if is_read and session.id in notices.waiting and "undone" not in data:
            with contextlib.suppress(OSError):  # With the disk full, it waits.
                paths = list(map(call.path_policy.shown, await call.in_thread(notices.take, session.id)))
                data = small_first(data | {"undone": paths})
        if session.queue and is_read and json_size(data) + json_size(session.waiting_text) + 16 <= limit:
            data = small_first(data | {"steering": self.services.sessions.deliver(session)})
        keep = functools.partial(self._cut.keep, session.id) if is_read else None
        reply = Reply.bounded(data, limit, result.image if result else None, result.media if result else (), keep)
        if not call.intent.effect & (Effect.NETWORK | Effect.CHANGE_FILES):
            self.services.secrets.learn_from(reply.text)
        return reply

    async def _recorded(self, request: Request, session: Session, attempt: Attempt) -> Reply | ToolError:
        services = self.services
        attempt.task = asyncio.current_task()
        session.running.add(attempt)
        services.events.publish("sessions")
        outcome: Reply | ToolError
        try:
            outcome = await self._steps(request, session, attempt)
        except ToolError as error:
            outcome = error
        except asyncio.CancelledError:
            outcome = Cancelled()
        except OSError as error:
            outcome = from_os_error(error)
        except Exception:
            outcome = _fault(attempt.name, Outcome.UNKNOWN)
        finally:
            session.running.discard(attempt)
            self._running.discard(attempt)
        if isinstance(outcome, ToolError):
            masking.conceal(outcome, services)
            max_bytes = request.reply_bytes(services.settings.last_good())
            outcome = explained(outcome, services, session, request.caller, attempt.name, max_bytes)
        session.seen_at, session.last_tool, session.last_subject = time.time(), attempt.name, attempt.subject[:200]
        if not isinstance(outcome, AskInClient) and services.settings.last_good().activity.enabled:
            code = outcome.code if isinstance(outcome, ToolError) else None
            duration = round((time.monotonic() - attempt.began) * 1000, 2)
            who, how = (attempt.name, request.caller.client.name, session.id), (_in_a_word(outcome), code, duration)
            services.activity.note(Record(attempt.at, *who, *how, attempt.subject, request.arguments))
        services.events.publish("sessions")
        return outcome


def _note_place(call: Call) -> None:
    """For telling the person which project a session works in."""
    names = (name for name in ("cwd", "path", "file_path", "source") if name in call.args.model_fields_set)
    named = next(map(vars(call.args).get, names), None)
    if isinstance(named, str) and named.isprintable() and (workspaces := call.path_policy.workspaces):
        path = os.path.normpath(os.path.join(workspaces[0], os.path.expanduser(named)))
        if call.path_policy.workspace_of(path):
            call.session.last_path = path


def _in_a_word(outcome: Reply | ToolError) -> str:
    match outcome:
        case Reply():
            return "failed" if outcome.data.get("ok") is False else "ok"
        case ToolError(outcome=Outcome.UNKNOWN):
            return "unknown"
        case Cancelled():
            return "cancelled"
        case Refused():
            return "refused"
    return "error"


def _fault(tool: str, outcome: Outcome) -> ToolError:
    log.exception("%s failed", tool)
    message = f"{tool} hit a fault in Deskhand. The details are in its log, logs/server.log in the state folder."
    return ToolError("internal_error", message, outcome=outcome, retry=Retry.OBSERVE_AGAIN)
