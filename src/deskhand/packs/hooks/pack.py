"""The daemon's answer to each event of a client's hooks."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import AsyncIterator

from deskhand.base.errors import Refused, ToolError, from_os_error
from deskhand.base.tasks import Tasks
from deskhand.base.text import printable
from deskhand.gate.activity import Record
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.gate.sessions import Session
from deskhand.gate.tokens import Caller, Client
from deskhand.journal.records import TURN, Author
from deskhand.journal.turns import Turn
from deskhand.ops import client_hooks, notes
from deskhand.packs.hooks import bounds, events, manifest
from deskhand.packs.hooks.conversation import OPEN_SECONDS, Conversation
from deskhand.packs.hooks.events import Answer, Event, Moment, Use
from deskhand.packs.hooks.settings import HookSettings
from deskhand.relay import MESSAGE_LIMIT
from deskhand.sandbox.series import Series

log = logging.getLogger(__name__)
PROMPT_CHARACTERS, LOOK_SECONDS, IDLE_SECONDS, NOTE_SECONDS = 80, 60, 86400, 60
UNNAMED = "A turn"
PAUSED = "The person has paused Deskhand. Stop, and wait until they run `deskhand resume`."
GAP = "Deskhand was stopped during this turn. What the agent did meanwhile may be missing from the history."


class Hooks:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._conversations: dict[str, Conversation] = {}
        self._noted_at: dict[str, float] = {}
        self._cut_off = {note["session"]: note for note in notes.read(services.state, "turns").get("turns", ())}
        (services.state.folder / "turns.json").unlink(missing_ok=True)

    async def answer(self, event: Event, series: Series | None, *, is_under_run: bool = False) -> Answer:
        """Under a run there is no series for a moment after a restart. Its keeper records all the same."""
        services = self._services
        session = services.sessions.enter(Caller(Client(event.client), ("conversation", event.conversation)))
        is_first = session.id not in self._conversations
        conversation = self._conversations.setdefault(session.id, Conversation(services))
        answer, conversation.seen_at = Answer(), time.monotonic()
        async with conversation.lock:
            try:
                is_recorded = series.run.method.records if series else is_under_run
                if is_first and not is_recorded and self._take_up(event, session, conversation, series):
                    answer.for_person = GAP
                await self._follow(event, session, conversation, series, is_recorded=is_recorded)
            except Refused as refusal:
                answer.refusal = refusal.message
                self._record(event, session, "refused", refusal.code)
                if refusal.code == "protected_path":
                    services.activity.security(
                        refusal.code, event.client, session.id, f"{event.tool}: {refusal.message}"
                    )
            except (ToolError, OSError) as error:
                said = f"Deskhand: {(from_os_error(error) if isinstance(error, OSError) else error).message}"
                answer.for_person = "" if said in conversation.told else said
                conversation.told.add(said)
            # Cursor shows its model nothing that is said at a prompt.
            if event.moment is Moment.AFTER or (event.moment is Moment.PROMPT and event.client != "cursor"):
                answer.for_agent = await self._news(session, series)
        if time.monotonic() > self._noted_at.get(event.client, -NOTE_SECONDS) + NOTE_SECONDS:
            self._noted_at[event.client] = time.monotonic()
            with contextlib.suppress(OSError):
                await asyncio.to_thread(client_hooks.note_event, services.state, event.client)
        return answer

    def _take_up(self, event: Event, session: Session, conversation: Conversation, series: Series | None) -> bool:
        """At the first event that this daemon hears of a conversation. Gives whether it has missed part of a turn."""
        if (note := self._cut_off.pop(session.id, None)) and event.moment not in (Moment.PROMPT, Moment.END):
            conversation.resume(self._turn(event, session, series), note)
            return True
        return event.moment in (Moment.AFTER, Moment.FAILED) and event.use in (Use.SHELL, Use.EDIT)

    async def _follow(
        self, event: Event, session: Session, conversation: Conversation, series: Series | None, *, is_recorded: bool
    ) -> None:
        services = self._services
        conversation.is_in_turn = event.moment not in (Moment.STOP, Moment.END)
        match event.moment:
            case Moment.PROMPT if event.prompt.startswith("<task-notification>"):
                pass  # Claude Code tells itself that a job has ended. What follows is still for the person's prompt.
            case Moment.PROMPT:
                await conversation.close_calls()
                conversation.turn = self._turn(event, session, series)
                if series:
                    await series.turn_to(conversation.turn)
                if not is_recorded:  # Its first command then need not wait for the copy.
                    policy = services.path_policy(services.settings.last_good())
                    services.journal.baselines.refresh(list(filter(None, [policy.workspace_of(event.cwd)])))
            case Moment.BEFORE if event.use:
                if services.paused:
                    raise Refused("paused", PAUSED)
                if event.use is not Use.SHELL:
                    await conversation.close_carrier_of(event)
                    await asyncio.to_thread(bounds.require_allowed, services, event)
                if event.use is Use.SEARCH and not (series and series.run.spec.confined):  # There the files are masked.
                    await self._check_search(event, conversation)
                if event.use in (Use.SHELL, Use.EDIT) and not conversation.has_seen(event):
                    conversation.turn = conversation.turn or self._turn(event, session, series)
                    if not is_recorded:
                        await conversation.begin(event, conversation.turn)
                    elif series:  # A subagent's turn may have come between.
                        await series.turn_to(conversation.turn)
            case Moment.ASKING:
                conversation.note_question()
            case Moment.AFTER | Moment.FAILED:
                if await conversation.end(event, succeeded=event.moment is Moment.AFTER):
                    self._record(event, session, "ok" if event.moment is Moment.AFTER else "failed", None)
            case Moment.STOP | Moment.END:
                await conversation.close_calls(jobs=event.moment is Moment.END)
                if series:
                    await series.turn_to(None)
                if event.moment is Moment.END:
                    services.sessions.disconnect(session.caller)

    async def _check_search(self, event: Event, conversation: Conversation) -> None:
        try:
            await asyncio.to_thread(
                bounds.require_no_hidden_match, self._services, event, conversation.refused_searches
            )
        except Refused:
            conversation.refused_searches += 1
            raise

    def _turn(self, event: Event, session: Session, series: Series | None) -> Turn:
        services, words = self._services, " ".join(printable(event.prompt[:10_000]).split())
        is_shown = services.settings.last_good().of(HookSettings).prompts
        summary = services.activity.redacted(services.env_secrets.masked(words), PROMPT_CHARACTERS) if is_shown else ""
        whose = (
            (series.run.spec.author.client, series.run.spec.author.session) if series else (event.client, session.id)
        )
        return Turn(Author(TURN, *whose, summary or UNNAMED))

    def _record(self, event: Event, session: Session, outcome: str, code: str | None) -> None:
        services = self._services
        subject = printable(event.command if event.use is Use.SHELL else " ".join(event.paths))
        session.last_tool, session.last_subject, session.last_path = event.tool, subject[:200], event.cwd
        if services.settings.last_good().activity.enabled:
            took = round((event.seconds or 0) * 1000, 2)
            services.activity.note(
                Record(time.time(), event.tool, event.client, session.id, outcome, code, took, subject, None)
            )
        services.events.publish("sessions")

    async def _news(self, session: Session, series: Series | None) -> str:
        notices, said = self._services.journal.notices, []
        for session_id in notices.waiting & {session.id, series.run.spec.author.session if series else ""}:
            paths = ", ".join(map(printable, await asyncio.to_thread(notices.take, session_id)))
            said.append(
                f"The person has undone your changes to: {paths}. Read those again before you rely on them, "
                "and do not redo the changes unless you are asked to."
            )
        if session.queue:
            said.append(f"The person sent you a message:\n{self._services.sessions.deliver(session)}")
        return "\n".join(said)

    async def keep_closing(self) -> None:
        """A client that is killed says nothing."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            await self.close_calls(OPEN_SECONDS)

    async def close_calls(self, older_than: float = 0) -> None:
        for name, conversation in list(self._conversations.items()):
            async with conversation.lock:
                with contextlib.suppress(OSError):
                    await conversation.close_calls(older_than, jobs=True)
            if conversation.is_idle and time.monotonic() - conversation.seen_at > IDLE_SECONDS:
                del self._conversations[name]

    async def stop(self) -> None:
        """A client may be asking the person about a command, and run it once Deskhand is back."""
        turns = {name: (one, one.turn) for name, one in self._conversations.items() if one.turn and one.is_in_turn}
        kept = [one.as_note(turn) | {"session": name} for name, (one, turn) in turns.items()]
        await self.close_calls()
        for note, (_, turn) in zip(kept, turns.values(), strict=True):  # Closing them may have begun its change.
            note.update({"transaction": turn.transaction_id} if turn.transaction_id else {})
        if kept:
            with contextlib.suppress(OSError):
                self._services.state.write("turns", {"turns": kept})

    async def settle(self) -> None:
        """Before an undo. An interrupted call has no end, and must not keep the person from taking it back."""
        for conversation in list(self._conversations.values()):
            async with conversation.lock:
                await conversation.checkpoint()


@contextlib.asynccontextmanager
async def _running(services: Services) -> AsyncIterator[Hooks]:
    hooks, tasks = Hooks(services), Tasks()
    tasks.start(hooks.keep_closing())
    services.runner.before_undo.append(hooks.settle)
    try:
        yield hooks
    finally:
        await tasks.cancel()
        await hooks.stop()


async def _read(reader: asyncio.StreamReader) -> bytes:
    data = bytearray()
    while piece := await reader.read(1 << 20):
        data += piece
        if len(data) > MESSAGE_LIMIT:
            raise ValueError(f"it is over {MESSAGE_LIMIT >> 20} MiB")
    return bytes(data)


async def converse(services: Services, line: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    hello, output, complaint = json.loads(line), "", ""
    try:
        if hello.get("client") not in client_hooks.CLIENTS:
            raise ValueError(f"the client is none of {', '.join(client_hooks.CLIENTS)}")
        if not isinstance(sent := json.loads(await _read(reader)), dict):
            raise ValueError("it is not a JSON object")
        series = services.runner.series.get(str(hello.get("run")))
        if event := events.parse(hello["client"], sent):
            said = (await services.get(Hooks).answer(event, series, is_under_run=bool(hello.get("run")))).to(event)
            output = json.dumps(said) if said else ""
    except (ValueError, RecursionError) as error:
        complaint = f"The event was not understood, so nothing was kept: {error}."
    except Exception:
        log.exception("A hook's event could not be followed")
        complaint = "This step was not kept for undo. See `deskhand logs`."
    writer.write(f"{output}\n{printable(complaint)}".encode())
    with contextlib.suppress(OSError):
        await writer.drain()


pack = Pack.of(manifest, lifespan=_running, converse=converse)
