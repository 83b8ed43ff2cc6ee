"""`deskhand uninstall`."""

import contextlib
import dataclasses
from typing import Annotated

from cyclopts import Parameter

from deskhand import terminal
from deskhand.base import origin
from deskhand.base.errors import Invalid
from deskhand.base.state import State
from deskhand.base.text import visible
from deskhand.terminal import Json


def uninstall(
    *,
    purge: Annotated[
        bool, Parameter(name=("--purge", "--delete-data"), help="Also delete your data: history, memories and keys.")
    ] = False,
    yes: Annotated[bool, Parameter(name=("--yes", "-y"), help="Do not ask.")] = False,
    dry_run: Annotated[bool, Parameter(help="Show what would be done, and change nothing.")] = False,
    as_json: Json = False,
) -> int:
    """Stop Deskhand, and take it out of your clients, your login and your shell. Your data stays unless you ask."""
    from deskhand.ops import uninstall as work
    from deskhand.ops import updates
    from deskhand.ops.installation import Installation

    # The program's own files may go, so nothing is imported from here on.
    state, last_step, own = State(), origin.removal_advice(), Installation.of_this_copy()
    with own.alone() if own else contextlib.nullcontext():
        steps, ends = work.plan(state, purge=purge), updates.would_end(state)
        asks = not (yes or as_json) and terminal.interactive()
        if dry_run or asks:
            lines = [*(f"  {step.text}" for step in steps), *(f"  End {one}" for one in ends)]
            listed = "\n".join(["This would:", *lines]) if lines else "There is nothing to take away."
            terminal.report({"steps": [step.text for step in steps], "ends": ends}, listed, as_json)
            if dry_run or (steps and not terminal.confirm("Uninstall Deskhand?")):
                return 0
        elif purge and not yes:
            raise Invalid("not_confirmed", "Deleted data cannot be brought back. Add --yes to delete it.")
        report = work.carry_out(steps)
    kept = str(state.folder) if state.folder.exists() else None
    if as_json:
        facts = {"ended": ends, "data": kept, "next": None if report.failed else last_step}
        terminal.emit({"ok": not report.failed} | dataclasses.asdict(report) | facts)
        return int(bool(report.failed))
    lines = [*(f"Ended: {one}" for one in ends), *report.lines]
    if report.failed:
        lines.append("See to that, and run `deskhand uninstall` again.")
    else:
        lines += [f"Your data is still in {terminal.short(kept)}." if kept else "", last_step or "Deskhand is removed."]
    print(visible("\n".join(filter(None, lines))))
    return int(bool(report.failed))
