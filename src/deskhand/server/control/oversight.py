"""Seeing what agents do, answering them, steering them and pausing them."""

import asyncio
import contextlib
import os
import time
from typing import Annotated, Any

from pydantic import Field

from deskhand import __version__
from deskhand.base.errors import NotFound, ToolError
from deskhand.base.manifest import Facts, manifests
from deskhand.base.settings_file import BrokenSettings
from deskhand.base.text import printable
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Request
from deskhand.gate.gate import Gate
from deskhand.gate.pack import Routes
from deskhand.gate.services import Services
from deskhand.gate.sessions import Life, Session
from deskhand.gate.tokens import CLI, Caller
from deskhand.person.inbox import Answer, Item, Kind
from deskhand.sandbox.status import undo_status

routes = Routes()


@routes.on("GET", "/status")
async def status(services: Services) -> Any:
    problem = None
    try:
        services.settings.current()
    except BrokenSettings as error:
        problem = error.message
    settings, path_policy = services.settings.or_defaults(), services.path_policy()
    with_pages = [manifest for manifest in manifests() if manifest.page]
    facts = Facts(settings, services.state, services.database)
    return {
        "pid": os.getpid(),
        "version": __version__,
        "generation_id": services.sessions.generation_id,
        "paused": services.paused,
        "profile": settings.profile,
        "shell": settings.shell.enabled,
        "workspaces": list(map(printable, path_policy.workspaces)),
        "missing_workspaces": path_policy.missing,
        "settings_error": problem,
        "recording": settings.activity.enabled,
        "undo": undo_status(settings, services.runner.methods, services.journal),
        "waiting": len(services.inbox.pending()),
        "troubles": [sentence for manifest in manifests() for sentence in manifest.troubles(facts)],
        "home": printable(path_policy.home),
        "pages": [manifest.name for manifest in with_pages],
        "unused_pages": [manifest.name for manifest in with_pages if not manifest.is_in_use(facts)],
    }


@routes.on("POST", "/pause")
async def pause(services: Services) -> Any:
    await services.pause(True)
    return {"paused": True}


@routes.on("POST", "/resume")
async def resume(services: Services) -> Any:
    await services.pause(False)
    return {"paused": False}


class ToolCall(Arguments):
    tool: str
    arguments: Any = None


@routes.on("POST", "/call")
async def call(services: Services, args: ToolCall) -> Any:
    """Runs a tool as an agent would, with none of the person's own standing."""
    try:
        reply = await services.get(Gate).call(Request(Caller(services.tokens.unnamed(CLI)), args.tool, args.arguments))
    except ToolError as error:
        return {"error": error.contract | {"message": error.message}}
    return {"result": reply.whole}


def _item(item: Item) -> dict[str, Any]:
    facts = ("kind", "summary", "reason", "client", "session", "chat", "tool", "choices", "at", "expires_at")
    return {"approval_id": item.id, "for_session": list(item.lasting.values())} | {
        name: getattr(item, name) for name in facts
    }


@routes.on("GET", "/approvals")
async def approvals(services: Services) -> Any:
    """Those that an agent is held up by come first."""
    return [_item(item) for item in sorted(services.inbox.pending(), key=lambda item: item.kind is Kind.REQUEST)]


class Decision(Arguments):
    approval_id: str
    channel: Annotated[str, Field(pattern="^(dashboard|terminal|tray)$")] = "terminal"


class Approval(Decision):
    for_session: bool = False
    """That kind of question, for that session, until it ends or the yes is withdrawn."""


@routes.on("POST", "/approvals/{approval_id}/approve")
async def approve(services: Services, args: Approval) -> Any:
    return _item(await services.inbox.answer(args.approval_id, Answer(True, None, args.channel, args.for_session)))


class Reply(Decision):
    text: Annotated[str, Field(max_length=8000)]


@routes.on("POST", "/approvals/{approval_id}/answer")
async def answer(services: Services, args: Reply) -> Any:
    return _item(await services.inbox.answer(args.approval_id, Answer(True, args.text, args.channel)))


@routes.on("POST", "/approvals/{approval_id}/deny")
async def deny(services: Services, args: Decision) -> Any:
    return _item(await services.inbox.answer(args.approval_id, Answer(False, None, args.channel)))


class Newest(Arguments):
    limit: Annotated[int, Field(ge=1)] = 20


@routes.on("GET", "/notices")
async def notices(services: Services, args: Newest) -> Any:
    return list(services.inbox.notices)[: args.limit]


def _session(services: Services, session: Session, *, live: bool) -> dict[str, Any]:
    asked = [item for item in services.inbox.pending() if item.session == session.id and item.kind is not Kind.REQUEST]
    asking = {item.tool for item in asked if item.kind is not Kind.APPROVAL}
    held_up = {call for call in session.running if call.awaits_approval or call.name in asking}
    is_working = bool(session.running - held_up or session.jobs)
    if (live and (asked or session.life is Life.FAILED)) or (not live and session.queue):
        group = "attention"
    else:
        group = "active" if live and (is_working or session.life in (Life.QUEUED, Life.DELIVERED)) else "recent"
    redacted = services.activity.redacted
    return {
        "session_id": session.id,
        "client": session.caller.client.name,
        "label": session.caller.label,
        "remote": session.caller.remote,
        "group": group,
        "live": live,
        "activity_state": "working" if is_working else "idle",
        "lifecycle_state": session.life,
        "pending_instruction_count": len(session.queue),
        "last_transition_at": session.changed_at,
        "last_seen_at": session.seen_at,
        "last_error": session.last_error,
        "last_tool": session.last_tool,
        "last_subject": redacted(session.last_subject),
        "project": services.project_of(session),
        "jobs": sorted(job.summary for job in session.jobs),
        "calls": session.calls,
        "waiting_for_person": len(asked),
        "marked_by": services.taints.source(session.id),
        "allowed": [{"kind": kind, "title": title} for kind, title in session.grants.items()] if live else [],
        "running": [
            {"tool": call.name, "summary": redacted(call.subject), "at": call.at, "waiting": call in held_up}
            for call in sorted(session.running, key=lambda call: call.at)
        ],
        "instructions": list(session.sent),
    }


class Sessions(Arguments):
    ended: bool = False


@routes.on("GET", "/sessions")
async def sessions(services: Services, args: Sessions) -> Any:
    live = [_session(services, session, live=True) for session in services.sessions.live()]
    return live + [_session(services, session, live=False) for session in services.sessions.ended() if args.ended]


class OneSession(Arguments):
    session_id: str


class Allowed(OneSession):
    kind: str | None = None
    """With none, all are withdrawn."""


@routes.on("POST", "/sessions/{session_id}/withdraw")
async def withdraw(services: Services, args: Allowed) -> Any:
    """Take back a yes that was given for a session."""
    if (session := services.sessions.get(args.session_id)) is None:
        raise NotFound("session_not_found", f"No session {args.session_id} is connected. See `deskhand sessions`.")
    for kind in [kind for kind in session.grants if args.kind in (None, kind)]:
        services.activity.security("withdrawn", session.caller.client.name, session.id, session.grants.pop(kind))
    services.events.publish("approvals")
    return {"ok": True}


class Steer(OneSession):
    text: str
    client_instruction_id: Annotated[str, Field(min_length=1, max_length=128)] | None = None
    generation_id: str | None = None


@routes.on("POST", "/sessions/{session_id}/steer")
async def steer(services: Services, args: Steer) -> Any:
    instruction = services.sessions.steer(args.session_id, args.text, args.client_instruction_id, args.generation_id)
    with contextlib.suppress(OSError):  # With the disk full, it can still be delivered.
        await services.sessions.save()
    return {
        "instruction_id": instruction.id,
        "delivered": instruction.delivered,
        "generation_id": services.sessions.generation_id,
    }


@routes.on("DELETE", "/sessions/{session_id}/messages")
async def discard_messages(services: Services, args: OneSession) -> Any:
    """Those that a session had not been given when it ended."""
    await services.sessions.discard_undelivered(args.session_id)
    return {"ok": True}


@routes.on("DELETE", "/sessions/{session_id}/mark")
async def clear_mark(services: Services, args: OneSession) -> Any:
    await asyncio.to_thread(services.taints.clear, args.session_id)
    services.activity.security("mark_cleared", "person", args.session_id, "")
    services.events.publish("sessions")
    return {"ok": True}


class Recent(Arguments):
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    before: int | None = None


@routes.on("GET", "/activity")
def activity(services: Services, args: Recent) -> Any:
    return services.activity.calls(args.limit, args.before)


@routes.on("DELETE", "/activity")
def erase(services: Services) -> Any:
    services.activity.erase()
    return {"ok": True}


@routes.on("GET", "/security-events")
def security_events(services: Services, args: Recent) -> Any:
    return services.activity.security_events(args.limit, args.before)


class Period(Arguments):
    days: Annotated[int, Field(ge=1, le=365)] = 30


@routes.on("GET", "/usage")
def usage(services: Services, args: Period) -> Any:
    return services.activity.usage(args.days) | {"hours": services.activity.hours(24), "now": time.time()}
