"""Reading an app again and again during a batch, to find a target and to see what came of an action."""

import asyncio
import re
import time
from collections.abc import Callable, Collection, Hashable

from deskhand.base.errors import NotFound
from deskhand.gate.call import Call
from deskhand.host.desktop import App, Element, Gone, Wanted, cell_place
from deskhand.packs.desktop.desktop import Desktop, InApp
from deskhand.packs.desktop.view import Fingerprint, View, WindowClosed
from deskhand.shared import tie_breaking
from deskhand.targeting import matching, outcomes
from deskhand.targeting.node import TEXT, Node
from deskhand.targeting.target import Target

POLL_SECONDS, REACTION_SECONDS = 0.04, 0.8
# A text whose digits alone changed may be a clock, which takes a second to show itself. A spinner is quicker.
CLOCK_SECONDS, SPINNER_SECONDS = 1.15, 0.3


class Poller:
    def __init__(self, call: Call, where: InApp, view: View, wanted: Wanted) -> None:
        self.wanted = wanted
        self.last_window: Element | None = None
        """Of the last target in this batch. A menu that several windows have is meant in this one."""
        self._call, self._where, self.view = call, where, view
        self.memory = call.service(Desktop).memory(call.session)

    @property
    def app(self) -> App:
        return self.view.app

    async def look(self) -> View:
        try:
            self.view = await View.of(self._call, self.app, self._where, self.wanted)
        except (Gone, WindowClosed):
            self.view = View(self.app, [], self.memory)
        return self.view

    async def until(self, holds: Callable[[View], object], seconds: float = REACTION_SECONDS) -> bool:
        """Reads at least once."""
        deadline = time.monotonic() + seconds
        while not holds(await self.look()):
            if time.monotonic() >= deadline or self._call.session.steered.is_set():
                return False
            await asyncio.sleep(POLL_SECONDS if seconds <= 5 else 5 * POLL_SECONDS)
        return True

    async def find(self, target: Target, roles: Collection[str] | None = None) -> Node:
        def there(view: View) -> bool:
            try:
                return "disabled" not in view.best(target, roles).node.states
            except NotFound:
                return False
            except (matching.Tie, WindowClosed):
                return True

        if not any(match.sure for match in matching.rank(self.view.nodes, target, roles)):
            await self._look_further(target, roles)
        if not there(self.view):
            # What is disabled gets a moment only: an app often enables a button just after its field is filled.
            missing = not matching.rank(self.view.nodes, target, roles)
            await self.until(there, target.wait_s if missing else min(target.wait_s, REACTION_SECONDS / 2))
        try:
            return self.view.best(target, roles).node
        except matching.Tie as tie:
            return await tie_breaking.break_tie(self._call, tie, target, "native")

    async def _look_further(self, target: Target, roles: Collection[str] | None) -> None:
        """In what is read only on request."""
        name = self.memory.name_of(target.element_id) if target.element_id else target.words
        if cell_place(name) and any(node.role == "table" for node in self.view.nodes):
            self.wanted.cells.add(name)
        elif self.view.has_more:
            self.wanted.documents |= roles is None or "textbox" in roles
            self.wanted.every_menu |= roles is None or "menuitem" in roles
        else:
            return
        await self.look()

    def require_usable(self, node: Node) -> Element:
        if "covered" in node.states and self.view.modal:
            dialog = f'the dialog "{self.view.modal.name}"' if self.view.modal.name else "a dialog"
            raise outcomes.covered(Node(node.id, node.role, node.name), dialog)
        if "disabled" in node.states:
            raise outcomes.disabled(node)
        return self.view.element(node)

    async def reacted(self, before: Fingerprint) -> bool:
        """Whether anything changed that would not have changed by itself."""
        ticks, deadline = self.memory.ticks, time.monotonic() + REACTION_SECONDS

        def changed(view: View) -> set[Hashable]:
            now = view.fingerprint()
            return {ref for ref in before.keys() | now.keys() if before.get(ref) != now.get(ref) and not ticks.get(ref)}

        while await self.until(changed, deadline - time.monotonic()):
            refs, now = changed(self.view), self.view.fingerprint()
            if not all(ref not in ticks and _may_tick(before, now, ref) for ref in refs):
                return True
            spinners = {ref for ref in refs if _without_digits(before[ref]) != _without_digits(now[ref])}
            ticking = await self._still_changing(spinners or refs, SPINNER_SECONDS if spinners else CLOCK_SECONDS)
            ticks |= {ref: ref in ticking for ref in spinners or refs}
            if ticking != (spinners or refs):
                return True
        return False

    async def _still_changing(self, refs: set[Hashable], seconds: float) -> set[Hashable]:
        start = self.view.fingerprint()
        moved: set[Hashable] = set()

        def all_moved(view: View) -> bool:
            now = view.fingerprint()
            moved.update(ref for ref in refs if ref in now and now[ref] != start[ref])
            return moved == refs

        await self.until(all_moved, seconds)
        return moved


def _may_tick(before: Fingerprint, now: Fingerprint, ref: Hashable) -> bool:
    return ref in before and ref in now and now[ref][0] in (TEXT, "progressbar", "status", "img", "window")


def _without_digits(facts: tuple[object, ...]) -> str:
    return re.sub(r"\d+", "", str(facts[1:3]))
