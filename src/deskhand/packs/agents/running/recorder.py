"""The account of one turn, as the gate and the provider tell it: side effects, calls, tokens and the log."""

import asyncio
import contextlib
import re
from typing import TYPE_CHECKING

from deskhand.base.errors import Outcome
from deskhand.packs.agents.records import Agent, Status, Usage
from deskhand.packs.agents.running.faults import Fault
from deskhand.packs.agents.running.transcript import Transcript

if TYPE_CHECKING:
    from deskhand.packs.agents.service import AgentService


class Recorder:
    """It is the `Delegate` that the gate knows the agent by, and the `Report` that its provider writes to."""

    def __init__(self, service: "AgentService", agent: Agent) -> None:
        self._service, self._services, self.agent = service, service.services, agent
        self.id, self.tabs = agent.id, set(agent.spec.tabs)
        self.has_opened = False
        self._transcript = Transcript(service.checkouts.log_path(agent))
        self._own_calls: dict[str, int | None] = {}

    async def intend(self, tool: str, arguments: object) -> int:
        return await asyncio.to_thread(self._service.store.intend, self.id, tool, arguments)

    async def record_outcome(self, intent: int, outcome: Outcome) -> None:
        await asyncio.to_thread(self._service.store.record_outcome, intent, outcome)

    async def opened(self, conversation: str | None) -> None:
        if conversation is not None and not re.fullmatch(r"\w[!-~]{0,499}", conversation, re.ASCII):
            conversation = None  # It goes into a record and a command line.
        if self.agent.conversation not in (None, conversation):
            raise lost("The provider began another.")
        self.agent.conversation, self.has_opened = conversation, True
        await self._service.save(self.agent)

    async def began(self, key: str, tool: str, detail: str, *, changes: bool) -> None:
        if key not in self._own_calls:
            self._own_calls[key] = await self.intend(tool, detail) if changes and self.agent.spec.writes else None
            self.agent.tool_calls += 1
            self._service.touch(self.agent)
            self.note(f"→ {tool} {detail}")

    async def ended(self, key: str) -> None:
        if intent := self._own_calls.pop(key, None):
            await self.record_outcome(intent, Outcome.COMPLETED)

    def note(self, text: str) -> None:
        if text := text.strip():
            with contextlib.suppress(OSError):  # A full disk loses the log, and must not end the agent.
                self._transcript.add(text, self._services.secrets.mask)
            self._services.events.publish("agents")

    def used(self, usage: Usage) -> None:
        self._service.count(self.agent, usage)

    def used_in_all(self, usage: Usage) -> None:
        more = usage.beyond(self.agent.reported)
        self.agent.reported += more
        self.used(more)


def lost(detail: str) -> Fault:
    message = f"Its conversation could not be taken up again, so what it had done is not known. {detail}"
    return Fault("conversation_lost", message, Status.OUTCOME_UNKNOWN)
