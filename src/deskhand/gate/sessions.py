"""Logical sessions, and the person's messages to one of them. Only messages that still wait outlast a restart."""

import asyncio
import contextlib
import functools
import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from deskhand.base.errors import Conflict, Invalid, NotFound, Outcome, Retry, ToolError
from deskhand.base.events import Events
from deskhand.base.state import State, new_id
from deskhand.base.tasks import Tasks
from deskhand.base.text import json_size
from deskhand.gate.tokens import Caller, Client

UNDELIVERED = "undelivered"
TEXT_LIMIT = 4000
QUEUE_LIMIT = 5
REMEMBERED, TOMBSTONES, ENDED_SHOWN = 256, 4096, 20


class Life(StrEnum):
    READY = "ready"
    QUEUED = "queued"
    DELIVERED = "delivered"
    ACKNOWLEDGED = "acknowledged"
    """The agent called again after it was given the message. It sends no receipt of its own."""
    FAILED = "failed"
    """The running call failed before it could carry the message, which waits for the next."""
    DISCONNECTED = "disconnected"
    EXPIRED = "expired"

    def may_become(self, other: "Life") -> bool:
        if self in (Life.DISCONNECTED, Life.EXPIRED):
            return False
        match other:
            case Life.DELIVERED:
                return self in (Life.QUEUED, Life.FAILED)
            case Life.FAILED:
                return self in (Life.QUEUED, Life.FAILED)
            case Life.ACKNOWLEDGED:
                return self is Life.DELIVERED
        return other is not Life.READY


@dataclass
class Instruction:
    session_id: str
    text: str
    client_instruction_id: str | None
    id: str = field(default_factory=lambda: new_id("st"))
    at: float = field(default_factory=time.time)
    delivered: bool = False


@dataclass(eq=False)
class Attempt:
    """A request from its arrival until its answer, whether or not it turns out to be a valid call."""

    name: str = "unknown"
    """For the record. It stays so until the name is resolved, since an agent could put anything there."""
    subject: str = ""
    """What it is about, in a few words. Not yet masked."""
    awaits_approval: bool = False
    at: float = field(default_factory=time.time)
    began: float = field(default_factory=time.monotonic)
    cancelled: threading.Event = field(default_factory=threading.Event)
    task: asyncio.Task[Any] | None = None

    def cancel(self) -> None:
        if not self.cancelled.is_set():  # Only once, so that a tool's cleaning up is not itself cancelled.
            self.cancelled.set()
            if self.task:
                self.task.cancel()


@dataclass(frozen=True, eq=False)
class RunningJob:
    """What a call started, and may outlast it."""

    summary: str
    is_revoked: Callable[[], bool]


@dataclass(eq=False)
class Session:
    id: str
    caller: Caller
    life: Life = Life.READY
    changed_at: float = field(default_factory=time.time)
    seen_at: float = field(default_factory=time.time)
    calls: int = 0
    last_tool: str | None = None
    last_subject: str = ""
    last_path: str = ""
    """The last file or folder in a workspace that a call named."""
    last_error: str | None = None
    began_at: float = field(default_factory=time.time)
    grants: dict[str, str] = field(default_factory=dict)
    """The kinds of question that the person has said yes to until it ends, each in words."""
    running: set[Attempt] = field(default_factory=set)
    jobs: set[RunningJob] = field(default_factory=set)
    queue: list[Instruction] = field(default_factory=list)
    sent: deque[Instruction] = field(default_factory=lambda: deque(maxlen=QUEUE_LIMIT))
    steered: asyncio.Event = field(default_factory=asyncio.Event)
    revisions_seen: dict[str, tuple[str, int]] = field(default_factory=dict)
    """Of the files that it last read, each with the journal's position at that time."""
    conflicts_seen: dict[str, str] = field(default_factory=dict)
    """What its last refused undo was told, under what it asked for."""

    def become(self, life: Life) -> None:
        if not self.life.may_become(life):
            raise RuntimeError(f"A session cannot go from {self.life} to {life}")
        self.life, self.changed_at = life, time.time()

    @property
    def ended(self) -> bool:
        return self.life in (Life.DISCONNECTED, Life.EXPIRED)

    @property
    def waiting_text(self) -> str:
        return "\n".join(instruction.text for instruction in self.queue)

    def enqueue(self, instruction: Instruction) -> None:
        self.queue.append(instruction)
        self.sent.append(instruction)
        self.become(Life.QUEUED)
        self.steered.set()


class Sessions:
    def __init__(self, state: State, events: Events, idle_seconds: Callable[[], float]) -> None:
        self.generation_id = new_id("gen")
        self._events, self._idle_seconds = events, idle_seconds
        self._hash = functools.lru_cache(REMEMBERED)(state.keyed_hash)
        self._live: dict[str, Session] = {}
        self._ended: deque[Session] = deque(maxlen=ENDED_SHOWN)
        self._accepted: OrderedDict[str, Instruction] = OrderedDict()
        self._forgotten: deque[str] = deque(maxlen=TOMBSTONES)
        self._state, self._saving, self._tasks = state, asyncio.Lock(), Tasks()
        self._unfinished: dict[str, Session] = {}
        """Those that ended with messages waiting or jobs running. If one calls again, it has them still."""
        with contextlib.suppress(ToolError):  # A damaged record must not keep Deskhand from starting.
            for session_id, kept in state.read(UNDELIVERED).items():
                session = Session(session_id, Caller(Client(kept["client"]), label=kept["label"]))
                for message in kept["messages"]:
                    session.enqueue(Instruction(**message))
                session.become(Life.DISCONNECTED)
                session.seen_at, self._unfinished[session_id] = session.queue[-1].at, session

    async def save(self) -> None:
        """Record the messages that wait."""
        async with self._saving:
            record = {
                session.id: {"client": session.caller.client.name, "label": session.caller.label}
                | {"messages": list(map(asdict, session.queue))}
                for session in (*self._live.values(), *self._unfinished.values())
                if session.queue
            }
            await asyncio.to_thread(self._state.write, UNDELIVERED, record)

    async def close(self) -> None:
        await self._tasks.wait()

    def deliver(self, session: Session, max_bytes: float = math.inf) -> str:
        """The first message, and as many more as fit. The others wait."""
        texts: list[str] = []
        while session.queue and (not texts or json_size([*texts, session.queue[0].text]) <= max_bytes):
            (instruction := session.queue.pop(0)).delivered = True
            texts.append(instruction.text)
        session.last_error = None
        if not session.queue:
            session.steered.clear()
            if not session.ended:
                session.become(Life.DELIVERED)
        self._tasks.start(self.save())
        return "\n".join(texts)

    async def discard_undelivered(self, session_id: str) -> None:
        if not ((session := self._unfinished.get(session_id)) and session.queue):
            raise NotFound("session_not_found", "No undelivered message waits there. It may just have been delivered.")
        session.queue.clear()
        session.sent.clear()
        await self.save()
        self._events.publish("sessions")

    def _id(self, caller: Caller) -> str:
        # A delegated agent must not shed its mark by naming another conversation.
        identity = () if caller.client.limits.delegate else caller.identity
        return self.id_of(caller.client.name, identity)

    def id_of(self, client: str, identity: tuple[str, ...] = ()) -> str:
        return "s_" + self._hash("session", client, identity)[:12]

    def enter(self, caller: Caller) -> Session:
        """The caller's session, at the start of one of its calls."""
        if (session := self._live.get(session_id := self._id(caller))) is None:
            self.live()
            session = self._live[session_id] = Session(session_id, caller)
            if earlier := self._unfinished.pop(session_id, None):
                session.jobs = earlier.jobs
                while earlier.queue:
                    session.enqueue(earlier.queue.pop(0))
        if session.life is Life.DELIVERED:
            session.become(Life.ACKNOWLEDGED)
        session.seen_at = time.time()
        session.calls += 1
        return session

    def get(self, session_id: str) -> Session | None:
        return self._live.get(session_id)

    def calls_of(self, session_id: str) -> list[Attempt]:
        return list(session.running) if (session := self._live.get(session_id)) else []

    def disconnect(self, caller: Caller) -> None:
        session = self._live.get(self._id(caller))
        # A delegated agent's connections share one session, which must keep its calls in sight.
        if session and not (caller.client.limits.delegate and session.running):
            self._end(session, Life.DISCONNECTED)

    def live(self) -> list[Session]:
        oldest = time.time() - self._idle_seconds()
        self._unfinished = {name: one for name, one in self._unfinished.items() if one.queue or one.jobs}
        for session in list(self._live.values()):
            if not (session.running or session.jobs) and max(session.seen_at, session.changed_at) < oldest:
                self._end(session, Life.EXPIRED)
        return sorted(self._live.values(), key=lambda session: -session.seen_at)

    def ended(self) -> list[Session]:
        latest = {session.id: session for session in self._ended if session.id not in self._live}
        latest |= {name: session for name, session in self._unfinished.items() if session.queue or session.jobs}
        return list(reversed(latest.values()))

    def steer(
        self, session_id: str, text: str, client_instruction_id: str | None = None, generation_id: str | None = None
    ) -> Instruction:
        """Queue a message. With the two ids, sending it again after a lost reply can never queue it twice."""
        if generation_id not in (None, self.generation_id):
            raise Conflict(
                "stale_generation",
                "Deskhand has restarted, so whether the message arrived is not known. "
                "Send it anew if it still applies.",
                outcome=Outcome.UNKNOWN,
            )
        if not 0 < len(text := text.strip()) <= TEXT_LIMIT:
            raise Invalid("invalid_arguments", f"A message has 1 to {TEXT_LIMIT} characters.")
        if earlier := self._accepted.get(client_instruction_id or ""):
            if (earlier.session_id, earlier.text) != (session_id, text):
                raise Conflict(
                    "idempotency_conflict", "That id was used for another message.", retry=Retry.FIX_ARGUMENTS
                )
            return earlier
        if client_instruction_id in self._forgotten:
            raise Conflict("idempotency_expired", "That message was accepted long ago.", retry=Retry.NEVER_RETRY)
        session = next((session for session in self.live() if session.id == session_id), None)
        if session is None:
            raise NotFound("session_not_found", f"No session {session_id} is connected. See `deskhand sessions`.")
        if len(session.queue) >= QUEUE_LIMIT:
            raise Conflict("steering_queue_full", f"{QUEUE_LIMIT} messages already wait for this session's next call.")
        session.enqueue(instruction := Instruction(session_id, text, client_instruction_id))
        if client_instruction_id:
            self._accepted[client_instruction_id] = instruction
            if len(self._accepted) > REMEMBERED:
                self._forgotten.append(self._accepted.popitem(last=False)[0])
        self._events.publish("sessions")
        return instruction

    def _end(self, session: Session, life: Life) -> None:
        session.become(life)
        self._ended.append(self._live.pop(session.id))
        self._unfinished[session.id] = session
        self._events.publish("sessions")
