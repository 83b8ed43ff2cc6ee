"""What surrounds a command, or several run together: one watch for undo, and one confinement. All of it blocks."""

import os
from dataclasses import dataclass

from deskhand.base.errors import Refused, Retry
from deskhand.base.paths import within
from deskhand.base.text import printable
from deskhand.gate import aside, policy
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent, NeedsConsent
from deskhand.host.sandbox import Confinement
from deskhand.journal import history
from deskhand.journal.records import Progress
from deskhand.packs.shell.records import Effects
from deskhand.sandbox import planted, rules

SHOWN = 8


@dataclass(frozen=True)
class Terms:
    """Where and how commands run, with names resolved."""

    commands: tuple[str, ...]
    cwd: str
    roots: tuple[str, ...]
    sandboxed: bool
    network: bool
    unconfined: bool
    """Whether it asked to leave the sandbox. Under `trusted` there is none to leave."""
    joins: tuple[str, ...] = ()
    all_or_refuse: bool = False
    extras: str = ""
    """Its environment, input and ports, for the person to read."""
    carried: tuple[str, ...] = ()

    def obstacle(self, obstacles: dict[str, str | None]) -> str | None:
        """Why what it does where it runs cannot be undone, given why each root cannot be watched."""
        holding = [root for root in self.roots if within(self.cwd, root)]
        if not holding:
            return "it runs outside the workspaces"
        if all(obstacles.get(root) for root in holding):
            return f"{printable(root := max(holding, key=len))} is not watched: {obstacles[root]}"
        return None

    def require_reversible(self, gaps: list[str]) -> None:
        if self.all_or_refuse and (gaps := gaps + ["remote effects"] * (self.network or self.unconfined)):
            message = f"Not run, because undo would not cover everything: {'; '.join(gaps)}."
            raise Refused("not_fully_reversible", message, retry=Retry.FIX_ARGUMENTS)

    def intent(self, obstacle: str | None) -> Intent:
        effect = Effect.SHELL | Effect.COMMAND
        effect |= Effect.NETWORK if self.network or self.unconfined else Effect.READ
        effect |= Effect.UNCONFINED if self.unconfined else Effect.READ
        effect |= Effect.IRREVERSIBLE if obstacle else Effect.READ
        place = ("in the sandbox" + ", with the network" * self.network) if self.sandboxed else "unconfined"
        summary = f"Run in {printable(self.cwd)}, {place}:\n" + "\n".join(self.commands) + self.extras
        # Under `trusted` nothing declares the network, so an address in the command stands for it.
        leaves = effect & Effect.NETWORK or (not self.sandboxed and any("://" in command for command in self.commands))
        return Intent(
            effect, summary, (*self.commands, *self.carried) if leaves else (), why_irreversible=obstacle or ""
        )


class Bracket:
    def __init__(self, call: Call, terms: Terms, path: str, *, background: bool) -> None:
        self.terms, self.reach, self._journal = terms, call.reach, call.services.journal
        self.author = call.author(" | ".join(terms.commands))
        self.confinement: Confinement | None = None
        self.anchors: dict[str, int] = {}
        self.set_aside: dict[str, list[str]] = {}
        """What was planted and taken out, under the transaction that would bring it back."""
        for transaction_id in terms.joins:
            self._journal.records.get(transaction_id, call.client)
        self._journal.settle()
        self._watch = self._journal.watches.open(self.author, terms.roots, background=background)
        try:
            self._obstacle = terms.obstacle(dict(self._watch.uncovered))
            self._require_consent(call)
            if terms.sandboxed:
                self._writable = list(self._watch.transaction.roots)
                if self._obstacle:
                    self._writable.append(self.reach.workspace_of(terms.cwd) or terms.cwd)
                self._findings = rules.survey(
                    self.reach, self._journal.watches.listings, self.reach.workspaces, call.checkpoint
                )
                self.confinement = rules.confine(self.reach, self._findings, self._writable, terms.cwd, path)
                self.anchors = rules.anchors(self.confinement)
            call.checkpoint()
            if terms.joins:
                self._journal.watches.join(self._watch, terms.joins)
        except BaseException:
            self._journal.watches.close(self._watch)
            raise

    def _require_consent(self, call: Call) -> None:
        self.terms.require_reversible([*filter(None, [self._obstacle]), *self._skipped()[:SHOWN]])
        intent = self.terms.intent(self._obstacle)
        if self._obstacle and intent not in call.cleared and not call.intent.effect & Effect.IRREVERSIBLE:
            unasked = call.settings.model_copy(update={"approvals": "off"})
            if policy.reasons_to_ask(intent, unasked):
                raise NeedsConsent(intent)

    def pending(self) -> Effects:
        """For a job that has only just started."""
        self._watch.recorded = True
        return self._effects()

    def to_background(self) -> Effects:
        self.take_out_planted()
        self._journal.watches.to_background(self._watch)
        return self._effects()

    def close(self, *, long_lived: bool = False) -> Effects:
        try:
            self.take_out_planted()
        finally:
            self._journal.watches.close(self._watch, long_lived=long_lived)
        effects = self._effects()
        self._journal.enforce_size()
        return effects

    def take_out_planted(self) -> None:
        if self.confinement:
            now = rules.survey(self.reach, self._journal.watches.listings, self._writable)
            self.set_aside |= aside.take_out(self._journal, self.author, planted.find(self._findings, now))

    def _skipped(self) -> list[str]:
        """Each name once, since a project has a `__pycache__` in every folder."""
        by_name = {os.path.basename(path): path for path in sorted(self._watch.skipped, key=len, reverse=True)}
        return sorted(self.reach.shown(path) for path in by_name.values() if path != self.reach.state_folder)

    def _effects(self) -> Effects:
        watch, records, shown = self._watch, self._journal.records, self.reach.shown
        effects, notes = Effects(undoable=not self._obstacle, irreversible_reason=self._obstacle), []
        if watch.recorded:
            steps = [recorded.step for recorded in records.steps(watch.transaction.id)]
            effects.transaction_id = watch.transaction.id
            effects.changes = history.changes(steps, shown) if steps else None
            effects.overlaps = records.overlaps(watch.transaction.id)[:SHOWN] or None
        if effects.overlaps:
            notes.append("It ran beside the commands in `overlaps`, and a change may be theirs.")
        if watch.transaction.progress is Progress.OPEN and effects.changes:
            notes.append("These are its changes so far.")
        others = [shown(root) for root in watch.uncovered if not self._obstacle and not watch.covers(root)]
        gaps = [
            *self._skipped()[:SHOWN],
            *([] if self.terms.sandboxed else [*others, "anything outside the workspaces"]),
        ]
        if lost := sorted(shown(path) for path in watch.skipped if not os.path.lexists(path))[:SHOWN]:
            notes.append(f"Undo will not bring back: {', '.join(lost)}.")
        if others and self.terms.sandboxed:
            notes.append(f"Too large to undo, and so read-only for this command: {', '.join(others)}.")
        if self.terms.network or self.terms.unconfined:
            notes.append("Remote effects cannot be undone.")
        if self.set_aside:
            effects.set_aside = [shown(path) for paths in self.set_aside.values() for path in paths][: 2 * SHOWN]
            done = (
                "could NOT be taken out; tell the person"
                if aside.FAILED in self.set_aside
                else "was taken out; the person can put it back"
            )
            notes.append(f"What `set_aside` names would be run outside the sandbox later. It {done}.")
        effects.not_covered, effects.undo_note = gaps or None, " ".join(notes) or None
        return effects
