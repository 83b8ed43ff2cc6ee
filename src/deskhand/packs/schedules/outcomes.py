"""How a run ended, and what the person is told of it."""

from deskhand.base.errors import Conflict, Retry
from deskhand.base.text import shorten, visible
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.packs.schedules import rollback
from deskhand.packs.schedules.records import Run, Schedule, Status
from deskhand.person.inbox import Notice

NOT_ATTRIBUTED = "undo compares files here, and cannot tell the run's changes from yours, so you are asked first"
TITLES = {
    Status.SUCCEEDED: "Done",
    Status.FAILED: "Failed",
    Status.ROLLED_BACK: "Failed, and was rolled back",
    Status.SKIPPED: "Did not run",
}


def settle(services: Services, run: Run, client: str, failure: str | None) -> bool:
    """Give the run its last status, and roll it back if it should be. True if only the person can. This blocks."""
    run.status = Status.FAILED if failure else Status.SUCCEEDED
    run.reason, run.approval_id = failure and services.secrets.mask(failure), None
    rollback.summarise(services, run)
    if not (failure and run.rolls_back and run.transaction_ids):
        return False
    if not rollback.is_attributed(services, run):
        run.not_rolled_back = {"all": NOT_ATTRIBUTED}
        return True
    # A crash may have come between its rollback and its record.
    if rollback.is_undone(services, run) or rollback.take_back(services, run, client):
        run.status = Status.ROLLED_BACK
    return False


def undo_for_person(services: Services, run: Run) -> None:
    """This blocks."""
    if not (run.transaction_ids and rollback.take_back(services, run, PERSON)):
        left = "; ".join(f"{path}: {why}" for path, why in run.not_rolled_back.items())
        message = f"Nothing was undone. {left}" if left else "That run has no change left to undo."
        raise Conflict("nothing_to_undo", message, retry=Retry.NEVER_RETRY)
    if run.status is Status.FAILED:
        run.status = Status.ROLLED_BACK


def waiting(schedule: Schedule, run: Run) -> Notice:
    return Notice(schedule.client, "Waits for your approval", run.reason or "", "approvals")


def result(schedule: Schedule, run: Run) -> Notice:
    """The run's own output comes last."""
    changes = [
        f"{verb.capitalize()}: {', '.join(paths) if isinstance(paths, list) else paths}"
        for verb, paths in (run.changes or {}).items()
    ]
    lines = [
        run.reason,
        schedule.paused and f"It is paused. {schedule.paused}",
        run.file and f"For {run.file}",
        *([] if run.status is Status.ROLLED_BACK else [shorten("; ".join(changes), 500)]),
        *(f"Not rolled back: {path} ({why})" for path, why in run.not_rolled_back.items()),
        *(run.irreversible if run.reason else ()),
        run.output,
    ]
    text = visible("\n".join(filter(None, lines))) or "It changed no file, and printed nothing."
    return Notice(schedule.client, TITLES[run.status], text, "schedules")
