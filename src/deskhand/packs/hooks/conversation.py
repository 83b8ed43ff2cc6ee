"""One conversation in a client: its turn, and the tool calls that have begun and not ended.

Events do not pair. None follows a denial, some clients send none after a failure, and Cursor may send each twice.
"""

import asyncio
import collections
import functools
import os
import time
from dataclasses import dataclass, field, replace
from typing import Any

from deskhand.base.errors import Unavailable
from deskhand.base.paths import outermost, within
from deskhand.base.text import printable
from deskhand.gate.services import Services
from deskhand.journal.comparisons import Comparison
from deskhand.journal.projects import Scope
from deskhand.journal.turns import Edit, Turn
from deskhand.packs.hooks import attribution
from deskhand.packs.hooks.events import Event, Use

BASELINE_SECONDS, OPEN_SECONDS, REMEMBERED = 45, 1800, 200


@dataclass(eq=False)
class OpenCall:
    event: Event
    turn: Turn
    watch: Edit | Comparison
    began: float = field(default_factory=time.monotonic)
    was_asked: bool = False


def _reach(event: Event, workspaces: tuple[str, ...]) -> tuple[Scope, list[str]]:
    """Only the workspaces that the command is in or names, since each needs a copy."""
    scope = Scope.of([event.command], event.cwd, workspaces)
    return scope, outermost(top for top in workspaces if any(within(path, top) for path in scope.parts[0]))


class Conversation:
    def __init__(self, services: Services) -> None:
        self._services, self._journal = services, services.journal
        self.lock, self.seen_at = asyncio.Lock(), time.monotonic()
        self._began_at = time.time()
        self.turn: Turn | None = None
        self.told: set[str] = set()
        """What the person has been told in it, which is not said again."""
        self.refused_searches = 0
        self.is_in_turn = False
        self._cut_off: dict[str, float] = {}
        """The commands that were open when the last daemon stopped, by fingerprint, and when they began."""
        self._open: dict[str, OpenCall] = {}
        self._jobs: list[OpenCall] = []
        self._ended: collections.deque[str] = collections.deque(maxlen=REMEMBERED)

    def as_note(self, turn: Turn) -> dict[str, Any]:
        """What the next daemon needs to go on with the turn."""
        commands = {key: call for key, call in self._open.items() if isinstance(call.watch, Comparison)}
        longest = max((time.monotonic() - call.began for call in commands.values()), default=0)
        note = {"summary": turn.author.summary, "commands": list(map(self._services.state.keyed_hash, commands))}
        return note | {"at": time.time() - longest}

    def resume(self, turn: Turn, note: dict[str, Any]) -> None:
        self.turn = Turn(replace(turn.author, summary=note["summary"]), note.get("transaction"))
        self._cut_off = dict.fromkeys(note["commands"], note["at"])

    async def _reopen(self, event: Event) -> None:
        if self.turn and (began := self._cut_off.pop(self._services.state.keyed_hash(event.key), None)):
            workspaces = self._services.path_policy(self._services.settings.last_good()).workspaces
            scope, roots = await asyncio.to_thread(_reach, event, workspaces)
            watch = await asyncio.to_thread(self._journal.comparisons.reopen, self.turn.author, roots, scope)
            waited = time.time() - began
            self._open[event.key] = OpenCall(event, self.turn, watch, time.monotonic() - waited, was_asked=True)

    def has_seen(self, event: Event) -> bool:
        return bool(event.call_id) and (event.call_id in self._open or event.call_id in self._ended)

    async def begin(self, event: Event, turn: Turn) -> None:
        """Raises Unavailable if what the call does cannot be kept."""
        if earlier := self._open.get(event.key):
            await self._close(earlier, None)
        workspaces = self._services.path_policy(self._services.settings.last_good()).workspaces
        watch: Edit | Comparison | None
        if event.use is Use.EDIT:
            watch = await asyncio.to_thread(self._watch_files, event, workspaces)
        else:
            watch = await self._watch_folders(event, turn, workspaces)
        if watch:
            self._open[event.key] = OpenCall(event, turn, watch)
        if isinstance(watch, Comparison):
            for root, why in watch.uncovered.items():
                raise Unavailable("not_covered", f"Commands in {printable(root)} cannot be undone: {why}.")
        if not watch:
            raise Unavailable(
                "outside_workspace",
                "Changes outside the workspaces cannot be undone. `deskhand config add workspaces DIR` opens a folder.",
            )

    def _watch_files(self, event: Event, workspaces: tuple[str, ...]) -> Edit | None:
        # A tool may write through a link, or replace it.
        entries = [os.path.join(os.path.realpath(folder), name) for folder, name in map(os.path.split, event.paths)]
        forms = {*entries, *map(os.path.realpath, entries)}
        paths = sorted(path for path in forms if any(within(path, top) for top in workspaces))
        return self._journal.turns.begin_edit(paths) if paths else None

    async def _watch_folders(self, event: Event, turn: Turn, workspaces: tuple[str, ...]) -> Comparison | None:
        scope, roots = await asyncio.to_thread(_reach, event, workspaces)
        if not roots:
            return None
        refreshing = asyncio.wrap_future(self._journal.baselines.refresh(roots))
        refreshing.add_done_callback(lambda done: done.cancelled() or done.exception())
        if not (await asyncio.wait([refreshing], timeout=BASELINE_SECONDS))[0]:
            raise Unavailable(
                "baseline_pending", "The workspace is still being copied, so this command cannot be undone."
            )
        opening = functools.partial(self._journal.comparisons.open, turn.author, roots, scope, background=False)
        return await asyncio.to_thread(opening)

    async def close_carrier_of(self, event: Event) -> None:
        """Codex turns a command that is only a patch into a call of its patch tool, and never ends the first."""
        for call in list(self._open.values()):
            if event.patch and call.event.use is Use.SHELL and event.patch.strip() in call.event.command:
                await self._close(call, None)

    def note_question(self) -> None:
        """The event does not say which call it is about."""
        for call in self._open.values():
            call.was_asked = True

    async def end(self, event: Event, *, succeeded: bool) -> bool:
        """Gives whether the call was open."""
        if self._cut_off and event.key not in self._open:
            await self._reopen(event)
        if (call := self._open.get(event.key)) is None:
            return False
        if event.goes_on and isinstance(call.watch, Comparison):
            self._jobs.append(self._open.pop(event.key))
            await asyncio.to_thread(self._journal.comparisons.to_background, call.watch)
        else:  # A command that fails has still run.
            call.event.given = event.given or call.event.given  # The person may have changed it when they were asked.
            await self._close(call, event if succeeded or isinstance(call.watch, Comparison) else None)
        return True

    async def close_calls(self, older_than: float = 0, *, jobs: bool = False) -> None:
        """For those of which no end was heard."""
        for call in [*self._open.values(), *(self._jobs if jobs else ())]:
            if time.monotonic() - call.began >= older_than:
                await self._close(call, None)

    async def checkpoint(self) -> None:
        """Keep what the open calls have done so far. A command that may still be running is watched on, as a job."""
        for call in list(self._open.values()):
            if isinstance(watch := call.watch, Comparison):
                await asyncio.to_thread(self._journal.comparisons.update, watch)
                if watch.named:
                    await self._close(call, None)
                    author, roots = call.turn.author, watch.transaction.roots
                    opening = functools.partial(
                        self._journal.comparisons.open, author, roots, watch.scope, background=True
                    )
                    self._open[call.event.key] = replace(call, watch=await asyncio.to_thread(opening))
                else:  # An open command holds up an undo of all since some time, and a job does not.
                    await asyncio.to_thread(self._journal.comparisons.to_background, watch)

    @property
    def is_idle(self) -> bool:
        return not (self._open or self._jobs or self.lock.locked())

    async def _close(self, call: OpenCall, after: Event | None) -> None:
        if is_job := call in self._jobs:
            self._jobs.remove(call)
        else:
            self._ended.append(next(key for key, one in self._open.items() if one is call))
            del self._open[self._ended[-1]]
        await asyncio.to_thread(self._keep, call, after, is_job=is_job)

    def _keep(self, call: OpenCall, after: Event | None, *, is_job: bool) -> None:
        journal, watch, ran, seconds = self._journal, call.watch, after is not None, time.monotonic() - call.began
        if isinstance(watch, Edit):
            judge = functools.partial(attribution.edits, call.event, store=journal.store, ran=ran, seconds=seconds)
            journal.turns.end_edit(call.turn, watch, judge)
        else:
            event = replace(after or call.event, cwd=call.event.cwd)  # By its end, a `cd` has moved the client's.
            doubts = attribution.doubts(
                event,
                watch.transaction,
                journal.records,
                self._began_at,
                ran=ran,
                seconds=seconds,
                was_asked=call.was_asked,
            )
            journal.comparisons.close(watch, long_lived=is_job)
            if journal.records.tally(watch.transaction.id)[0]:
                journal.turns.absorb(call.turn, watch.transaction, doubts)
            elif watch.named:
                journal.records.forget(watch.transaction.id, durable=False)
        journal.retention.enforce_size()
