"""A run's changes as one, and taking them back without touching what the person wrote meanwhile. All of it blocks."""

import itertools

from deskhand.base.errors import ToolError
from deskhand.base.text import printable
from deskhand.gate.effect import Effect
from deskhand.gate.services import Services
from deskhand.journal import history, undo
from deskhand.journal.records import Author, Origin, Progress, Transaction
from deskhand.packs.schedules.records import Run

SHOWN = 20
BEYOND_FILES = Effect.SEND | Effect.DESKTOP_INPUT | Effect.KILL | Effect.CHANGE_OWN_DATA
# Their steps are calls of their own.
_WRAPPERS = ("recipe", "computer_plan")


def transactions(services: Services, run: Run) -> list[Transaction]:
    """Oldest first."""
    services.journal.recordings.catch_up()
    records = services.journal.records
    found = (one for session in run.sessions for one in records.newest(session=session, quiet=True))
    return sorted((one for one in found if one.origin in (Origin.CHANGE, Origin.COMMAND)), key=lambda one: one.at)


def summarise(services: Services, run: Run) -> None:
    """Note on the run what it changed, and what it did besides."""
    records, made = services.journal.records, transactions(services, run)
    steps = sorted((step for one in made for step in records.steps(one.id)), key=lambda step: step.order)
    run.transaction_ids = list(dict.fromkeys(step.transaction_id for step in steps))
    changes = history.changes((one.step for one in steps), services.path_policy().shown)
    run.changes = changes.model_dump(exclude_none=True) or None
    run.irreversible = list(dict.fromkeys([*run.irreversible, *_other_effects(services, run)]))[:SHOWN]


def _other_effects(services: Services, run: Run) -> list[str]:
    if not services.settings.last_good().activity.enabled:
        return ["The activity log is off, so what it did besides changing files is not known."]
    services.activity.flush()
    query = "SELECT DISTINCT tool FROM calls WHERE at >= ? AND session = ? AND outcome NOT IN ('refused', 'error')"
    called = [row[0] for session in run.sessions for row in services.database.rows(query, run.started_at - 60, session)]
    tools = (services.catalog.tools.get(name) for name in called if name not in _WRAPPERS)
    return [
        f"It called {tool.name}, whose effects undo does not cover."
        for tool in tools
        if tool and (tool.effect | tool.may) & BEYOND_FILES
    ]


def is_attributed(services: Services, run: Run) -> bool:
    """Whether all of its changes are known to be its own. What comparing found may be the person's."""
    compared = (one for one in transactions(services, run) if one.origin is Origin.COMMAND and not one.recorded)
    return not any(services.journal.records.tally(one.id)[0] for one in compared)


def is_undone(services: Services, run: Run) -> bool:
    return all(total == undone for total, undone, _ in map(services.journal.records.tally, run.transaction_ids))


def _selection(services: Services, run: Run) -> undo.Selection:
    """Its own changes alone. An undo by session would also take the commands that ran beside them."""
    records, selection, kept = services.journal.records, undo.Selection(), []
    for transaction in transactions(services, run):
        steps = records.steps(transaction.id)
        if transaction.irreversible or transaction.progress is Progress.OPEN:
            why = "its old content is not kept" if transaction.irreversible else "its command is still running"
            selection.unkept |= dict.fromkeys(transaction.forgotten or [one.step.path for one in steps[:SHOWN]], why)
        else:
            kept.append((transaction, steps))
    undo.CERTAIN.apply(records, kept, selection)
    return selection


def preview(services: Services, run: Run) -> history.Changes:
    """What `take_back` would do, to every path."""
    author = Author("undo", "", "")
    done = services.journal.undo(author, lambda: _selection(services, run), skip_conflicts=True, preview=True)
    return history.changes(done.plan.steps, printable, len(done.plan.steps))


def take_back(services: Services, run: Run, client: str) -> bool:
    """Whether anything went back. A later edit is merged where it can be, and otherwise its file is left alone."""
    author = Author("undo", client, run.sessions[0], f"Roll back {run.run_id} of the schedule {run.schedule}")
    shown = services.path_policy().shown
    try:
        done = services.journal.undo(author, lambda: _selection(services, run), skip_conflicts=True)
    except (ToolError, OSError) as error:
        run.not_rolled_back = {"all": error.message if isinstance(error, ToolError) else str(error)}
        return False
    left = dict.fromkeys(done.selection.uncertain, "someone else may have written it too")
    left |= dict.fromkeys(done.inverses.conflicts, "it was edited afterwards") | done.not_restored
    run.not_rolled_back = {shown(path): why for path, why in itertools.islice(left.items(), SHOWN)}
    if done.transaction and done.plan.steps:
        run.undo_id = done.transaction.id
    return bool(done.transaction and done.plan.steps)
