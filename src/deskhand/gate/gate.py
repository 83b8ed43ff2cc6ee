"""The gate itself: the steps that every call takes, in order."""

import asyncio
import contextlib
import logging
import time
import weakref
from typing import Any

from deskhand.base.errors import Outcome, Refused, Retry, Stage, ToolError, from_os_error
from deskhand.base.settings import Profile, Settings
from deskhand.base.text import weight
from deskhand.gate import approvals, masking, revocation
from deskhand.gate.activity import Record
from deskhand.gate.arguments import Result, validate
from deskhand.gate.call import Call, Cancelled, Request
from deskhand.gate.catalog import INVOKE
from deskhand.gate.effect import CHANGES, UNSTOPPABLE, Effect, Intent, NeedsConsent
from deskhand.gate.idempotency import Ticket, wordless
from deskhand.gate.reply import Reply, bound_error
from deskhand.gate.services import Services
from deskhand.gate.sessions import Life

log = logging.getLogger(__name__)

# The arguments that say what a call is about. Content, typed text and bodies are never recorded.
TELLING = (
    *("command", "action", "path", "file_path", "source", "destination", "pattern", "query"),
    *("job_id", "pid", "transaction_id", "since"),
)
SECURITY_CODES = (
    *("protected_path", "scoped_path_unsafe", "private_address", "own_port"),
    *("scope_denied", "lineage_denied"),
)


class AskInClient(ToolError):
    """Raised by a form whose client answers by sending the call again. The transport turns it into that request."""


class Gate:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._running: set[Call] = set()
        self._private: weakref.WeakSet[Call] = weakref.WeakSet()

    async def call(self, request: Request) -> Reply:
        """Run a tool, or raise ToolError."""
        call, task = self.begin(request)
        try:
            outcome = await asyncio.shield(task)
        except asyncio.CancelledError:
            call.cancel()
            raise
        if isinstance(outcome, ToolError):
            raise outcome
        return outcome

    def begin(self, request: Request) -> tuple[Call, asyncio.Task[Reply | ToolError]]:
        """A call has a task of its own, so that it can finish cleanly. Cancel the call, never the task."""
        self._running.add(call := Call(request, self.services.sessions.enter(request.caller), self.services))
        return call, asyncio.create_task(self._recorded(call))

    async def close(self) -> None:
        for call in self._running:
            call.cancel()
        await asyncio.gather(*(call.task for call in self._running if call.task), return_exceptions=True)

    async def _steps(self, call: Call) -> Reply:
        key = self._resolve_and_validate(call)
        self._note_privacy(call)
        self._require_unpaused()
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

    def _resolve_and_validate(self, call: Call) -> Any:
        """Gives the idempotency key. `tool_invoke` is unwrapped here, so the tool that it names takes every step."""
        name, given, key = call.request.tool, call.request.arguments or {}, None
        while True:
            call.tool = self.services.catalog.resolve(name)
            call.name = call.tool.name
            if isinstance(given, dict) and "idempotency_key" in given:
                given = dict(given)
                key = given.pop("idempotency_key") or key
            call.args = validate(call.tool.arguments, given)
            if name != INVOKE:
                return key
            name, given = call.args.tool_name, call.args.arguments  # type: ignore[attr-defined]

    def _note_privacy(self, call: Call) -> None:
        """What a private step gives may end up in the result of each call above it."""
        holder = call if call.tool.private else None
        while holder:
            self._private.add(holder)
            holder = holder.request.parent

    def _require_unpaused(self) -> None:
        if self.services.paused:
            raise Refused("paused", "The person has paused Deskhand. Stop, and wait until they run `deskhand resume`.")

    def _settings_for(self, call: Call) -> Settings:
        return call.request.caller.client.limits.narrow(self.services.settings.current())

    async def _apply_policy(self, call: Call) -> None:
        tool = call.tool
        call.settings = self._settings_for(call)
        call.intent = Intent(tool.effect, tool.name)
        if refusal := self.services.catalog.out_of_scope(tool, call.settings):
            raise refusal
        closed = self.services.catalog.closed(tool, call.settings)
        # What a tool needs depends on the call, such as one host, and `prepare` can name it.
        if tool.prepare and not (closed and not tool.needs):
            call.intent = await tool.prepare(call, call.args)
        if closed:
            raise closed

    def _deliver_steering(self, call: Call) -> None:
        if call.session.queue and not call.request.parent:
            text = call.session.deliver()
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
        if (now := self._settings_for(call)) != call.settings:
            raise Refused("settings_changed", "The settings changed while this call waited.", retry=Retry.SAFE_RETRY)
        call.settings = now
        self._deliver_steering(call)

    async def _ticket(self, call: Call, key: Any) -> Ticket | None:
        if key is None or "idempotency_key" not in call.tool.input_schema["properties"]:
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
        if not delegate or not (call.intent.effect & CHANGES if call.tool.prepare else call.tool.changes):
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
            await asyncio.shield(delegate.settle(intent, outcome))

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
            raise _fault(call, Outcome.UNKNOWN if tool.changes else Outcome.NOT_EXECUTED) from error

    async def _reply(self, call: Call, data: dict[str, Any], result: Result | None = None) -> Reply:
        limit, session = call.settings.reply_kb * 1024, call.session
        data = self.services.env_secrets.masked(data) if call.settings.profile is not Profile.TRUSTED else data
        if call.request.tool == INVOKE:
            ok = data.get("ok", True)
            data = {"ok": ok, "invocation_ok": True, "tool_ok": ok, "tool": call.name, "result": data}
        # A message that does not fit, or that nobody would read, waits and pre-empts the next call.
        read = not (call.cancelled.is_set() or call.request.parent)
        if read and session.id in (notices := self.services.journal.notices).waiting and "undone" not in data:
            with contextlib.suppress(OSError):  # With the disk full, it waits.
                data = data | {"undone": list(map(call.reach.shown, await call.in_thread(notices.take, session.id)))}
        if session.queue and read and weight(data) + weight(session.waiting_text) + 16 <= limit:
            data = data | {"steering": session.deliver()}
        reply = Reply.bounded(data, limit, result.image if result else None)
        if not call.intent.effect & (Effect.NETWORK | Effect.CHANGE_FILES):
            self.services.secrets.learn_from(reply.text)
        return reply

    async def _recorded(self, call: Call) -> Reply | ToolError:
        services, session = self.services, call.session
        call.task = asyncio.current_task()
        session.running.add(call)
        services.events.publish("sessions")
        outcome: Reply | ToolError
        try:
            outcome = await self._steps(call)
        except ToolError as error:
            outcome = error
        except asyncio.CancelledError:
            outcome = Cancelled()
        except OSError as error:
            outcome = from_os_error(error)
        except Exception:
            outcome = _fault(call, Outcome.UNKNOWN)
        finally:
            session.running.discard(call)
            self._running.discard(call)
        if isinstance(outcome, ToolError):
            outcome = self._explained(call, outcome)
        session.seen_at, session.last_tool, session.last_subject = time.time(), call.name, subject(call)[:200]
        if not isinstance(outcome, AskInClient):
            self._record(call, outcome)
        services.events.publish("sessions")
        return outcome

    def _explained(self, call: Call, error: ToolError) -> ToolError:
        services, session = self.services, call.session
        if isinstance(error, Cancelled) and services.paused:
            message = "The person paused Deskhand, which stopped this call. Wait until they run `deskhand resume`."
            error = Refused("paused", message, outcome=error.outcome)
        elif isinstance(error, Cancelled) and services.stopping.is_set():
            error = ToolError(
                "server_stopping", "Deskhand stopped during this call.", outcome=error.outcome, retry=Retry.SAFE_RETRY
            )
        ceiling = call.request.caller.client.limits.profile
        if error.code == "profile_denied" and ceiling is not Profile.TRUSTED:
            error.message += f" This client is held to {ceiling}, whatever the settings say."
        if error.code == "outside_workspace" and call.limits.paths is not None:
            error.message += " These are the folders that you were given, and no setting widens them."
        elif error.opening:
            error.message += " " + approvals.leave_request(call, error.opening)
        if error.code in SECURITY_CODES:
            services.activity.security(error.code, call.client, session.id, f"{call.name}: {error.message}")
        if session.queue and session.life.may_become(Life.FAILED):
            session.become(Life.FAILED)
            session.last_error = error.code
        masking.mask_error(call, error)
        bound_error(error, services.settings.last_good().reply_kb * 1024)
        return error

    def _record(self, call: Call, outcome: Reply | ToolError) -> None:
        settings = call.settings if hasattr(call, "settings") else self.services.settings.last_good()
        if settings.activity.enabled:
            code = outcome.code if isinstance(outcome, ToolError) else None
            duration = round((time.monotonic() - call.began) * 1000, 2)
            who, how = (call.name, call.client, call.session.id), (_in_a_word(outcome), code, duration)
            self.services.activity.note(Record(call.at, *who, *how, subject(call), call.request.arguments))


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


def subject(call: Call) -> str:
    """What a call is about, in a few words. Not yet masked."""
    if hasattr(call, "tool") and call.tool.private:
        return ""
    if hasattr(call, "intent") and call.intent.effect & Effect.NETWORK and not call.intent.effect & Effect.COMMAND:
        return call.intent.destination
    values = map(vars(call.args).get, TELLING) if hasattr(call, "args") else ()
    return " ".join(str(value) for value in values if value not in (None, "", "."))


def _fault(call: Call, outcome: Outcome) -> ToolError:
    log.exception("%s failed", call.name)
    message = f"{call.name} hit a fault in Deskhand. The details are in its log, logs/server.log in the state folder."
    return ToolError("internal_error", message, outcome=outcome, retry=Retry.OBSERVE_AGAIN)
