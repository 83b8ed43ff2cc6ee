"""Telling a model what a command did to files, and how much of that can be taken back."""

import os

from deskhand.base.paths import outermost
from deskhand.journal import history
from deskhand.packs.shell.records import Effects
from deskhand.packs.shell.request import CommandRequest
from deskhand.sandbox.spec import Report
from deskhand.workspace.policy import PathPolicy

SHOWN = 8


def skipped(report: Report, policy: PathPolicy) -> list[str]:
    """Each name once, since a project has a `node_modules` in every package."""
    by_name = {os.path.basename(path): path for path in sorted(report.skipped, key=len, reverse=True)}
    return sorted(policy.shown(path) for path in by_name.values() if path != policy.state_folder)[:SHOWN]


def describe(report: Report, request: CommandRequest, policy: PathPolicy) -> Effects:
    shown, notes = policy.shown, []
    effects = Effects(
        transaction_id=report.transaction_id,
        undoable=not report.obstacle,
        irreversible_reason=report.obstacle,
        changes=changes if (changes := history.changes(report.steps, shown)) != history.Changes() else None,
        uncertain=[shown(path) for path in list(dict.fromkeys(report.uncertain))[:SHOWN]] or None,
        overlaps=report.overlaps[:SHOWN] or None,
    )
    if effects.uncertain:
        notes.append("What `uncertain` names changed meanwhile, perhaps by the person's hand. Only they can undo it.")
    if effects.overlaps and not request.joins:
        notes.append("It ran beside the commands in `overlaps`, and a change may be theirs.")
    if report.running and effects.changes:
        notes.append("These are its changes so far.")
    others = [] if report.obstacle else list(map(shown, report.uncovered))
    gaps = [
        *skipped(report, policy),
        *report.missed,
        *([] if request.sandboxed else [*others, "anything outside the workspaces"]),
    ]
    if lost := sorted(shown(path) for path in report.skipped if not os.path.lexists(path))[:SHOWN]:
        notes.append(f"Undo will not bring back: {', '.join(lost)}.")
        effects.undoable, effects.irreversible_reason = False, report.obstacle or "it deleted what was not kept"
    if others and request.sandboxed:
        notes.append(f"Too large to undo, and so read-only for this command: {', '.join(others)}.")
    if request.network or request.unconfined:
        notes.append("Remote effects cannot be undone.")
    if report.held_back:
        notes.append(
            "Some deletes or overwrites failed with 'Disk quota exceeded', because undo has no room to keep them. "
            f"{report.held_back} After a yes, repeat exactly this command."
        )
    if report.restored:
        restored = ", ".join(map(shown, outermost(report.restored)[:SHOWN]))
        notes.append(f"Only the person removes what is run outside the sandbox, so this was put back: {restored}.")
    if report.quarantined:
        effects.set_aside = list(map(shown, report.quarantined[: 2 * SHOWN]))
        done = (
            "could NOT be taken out; tell the person"
            if report.quarantine_failed
            else "waits for the person's yes, and until then is as it was. Git does not see that, so go on as usual"
        )
        notes.append(f"What `set_aside` names would be run outside the sandbox later. It {done}.")
    effects.not_covered, effects.undo_note = gaps or None, " ".join(notes) or None
    return effects
