"""What may be done with an agent that ended early. Where that cannot be known, the answer says so."""

from deskhand.base.errors import Conflict, Outcome, Retry
from deskhand.packs.agents.records import Agent, Status, Usage
from deskhand.packs.agents.store import Effects


def _changed_files(agent: Agent) -> bool:
    return bool(agent.transactions or (agent.work and agent.work.result != agent.work.start))


def doubt(agent: Agent, effects: Effects) -> str | None:
    """Why it is not known what the agent did."""
    if agent.damaged:
        return "its record has been damaged"
    if effects.unknown:
        return f"it was cut short during {', '.join(effects.unknown)}"
    return "it ended with no account of what it had done" if agent.status is Status.OUTCOME_UNKNOWN else None


def may_replay(agent: Agent, effects: Effects) -> bool:
    return not (doubt(agent, effects) or effects.done or agent.generation or _changed_files(agent))


def may_resume(agent: Agent, effects: Effects) -> bool:
    return agent.conversation is not None and not doubt(agent, effects)


def replay(agent: Agent, effects: Effects) -> None:
    if not may_replay(agent, effects):
        why = doubt(agent, effects) or ("it has been resumed" if agent.generation else "it has already made changes")
        advice = "Use `resume`." if may_resume(agent, effects) else "Look at what it did, and spawn another."
        message = f"{agent.id} cannot start over, because {why}. {advice}"
        raise Conflict("retry_replay_unsafe", message, retry=Retry.NEVER_RETRY)
    agent.become(Status.WAITING)
    agent.conversation, agent.reported = None, Usage()


def resume(agent: Agent, effects: Effects, message: str | None = None, *, checked: bool = False) -> None:
    """With `checked`, the person has looked at what was unknown."""
    why = None if checked and not agent.damaged else doubt(agent, effects)
    if why is None and agent.conversation is None and agent.status is not Status.COMPLETED:
        if may_replay(agent, effects):
            raise Conflict("no_conversation", f"{agent.id} has no conversation to go on with. Use `retry`.")
        why = "its provider keeps no conversation to go on with"
    if why:
        can_check = agent.conversation and not agent.damaged
        raise Conflict(
            "outcome_unknown",
            f"{agent.id} cannot safely go on, because {why}. Look at what it did."
            + (f" The person can then run `deskhand agent resume {agent.id} --checked`." if can_check else ""),
            outcome=Outcome.UNKNOWN,
        )
    follow_up = "\n\n".join(filter(None, [agent.follow_up, *agent.messages, message])) or None
    agent.go_on(follow_up, cut_short=agent.status not in (Status.COMPLETED, Status.QUALITY_FAILED))
    agent.messages = []


def try_again(agent: Agent, effects: Effects) -> bool:
    """After a transient fault: start over if that is safe, or else go on if that is."""
    if may_replay(agent, effects):
        replay(agent, effects)
    elif may_resume(agent, effects):
        resume(agent, effects)
    return not agent.status.finished


def after_crash(agent: Agent, effects: Effects) -> None:
    """A provider tells of its own tools only as they start, so the word may have died with the daemon."""
    unaccounted = (_changed_files(agent) and not effects.done) or (agent.not_undoable and agent.conversation)
    status = Status.OUTCOME_UNKNOWN if effects.unknown or unaccounted else Status.INTERRUPTED
    agent.become(status, "daemon_died", "Deskhand died while it ran.")
