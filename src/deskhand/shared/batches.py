"""The rules that a batch of actions follows, in a web page or in an app."""

import time

from deskhand.base.errors import Outcome, Retry, ToolError
from deskhand.gate import approvals
from deskhand.gate.call import Call
from deskhand.targeting.outcomes import ActionOutcome

PROVES_NOTHING = "What was expected was so before the action, so it proves nothing."


def reason_to_stop(call: Call, deadline: float) -> tuple[str, str] | None:
    """Why the next action is not to begin, once one has run: an error's code and message."""
    if time.monotonic() > deadline:
        return "out_of_time", "The call's time ran out. Send the actions from this one on in another."
    if call.session.queue:
        return "steering_preempted", "The person sent a message, so the batch stopped before this action."
    return None


def once_expectation_is_met(
    outcome: ActionOutcome, note: str | None, *, held_before: bool
) -> tuple[ActionOutcome, str | None]:
    """An action's outcome and note."""
    if not held_before:
        return ActionOutcome.CONFIRMED, None
    return outcome, note if outcome is ActionOutcome.CONFIRMED else PROVES_NOTHING


def amend(error: ToolError, call: Call, *, action_began: bool, batch_began: bool) -> None:
    """Once input has been given, an error can no longer say that nothing happened, or that repeating it is safe."""
    if error.suggestion:
        error.message += " " + approvals.leave_request(call, error.suggestion)
    if action_began and error.outcome is Outcome.NOT_EXECUTED:
        error.outcome = Outcome.UNKNOWN
    if (action_began or batch_began) and error.retry is Retry.SAFE_RETRY:
        error.retry = Retry.OBSERVE_AGAIN
