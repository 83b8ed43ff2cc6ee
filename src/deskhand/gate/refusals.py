"""Finishing an error before it is sent: what would allow the call, and a record of what looks like an attack."""

import asyncio

from deskhand.base.errors import Refused, Retry, Stage, SuggestedSetting, ToolError
from deskhand.base.settings import Profile
from deskhand.base.settings_file import value_of
from deskhand.base.times import DAY
from deskhand.gate.call import Cancelled
from deskhand.gate.reply import bound_error
from deskhand.gate.services import Services
from deskhand.gate.sessions import Life, Session
from deskhand.gate.tokens import Caller
from deskhand.journal.records import Author
from deskhand.person.inbox import Item, Kind
from deskhand.sandbox.guards.quarantine import Withheld

GRANT_PREFIX = "oauth:"
SECURITY_CODES = (
    "protected_path",
    "scoped_path_unsafe",
    "private_address",
    "own_port",
    "scope_denied",
    "lineage_denied",
)


class Proposal(Refused):
    """A refused write that the person is asked about."""

    def __init__(self, message: str, author: Author, withheld: Withheld) -> None:
        super().__init__("protected_path", message, retry=Retry.NEVER_RETRY)
        self.author, self.withheld = author, withheld


def explained(
    error: ToolError, services: Services, session: Session, caller: Caller, tool: str, max_bytes: int
) -> ToolError:
    if isinstance(error, Cancelled) and services.paused:
        message = "The person paused Deskhand, which stopped this call. Wait until they run `deskhand resume`."
        error = Refused("paused", message, outcome=error.outcome)
    elif isinstance(error, Cancelled) and services.stopping.is_set():
        error = ToolError(
            "server_stopping", "Deskhand stopped during this call.", outcome=error.outcome, retry=Retry.SAFE_RETRY
        )
    elif isinstance(error, Proposal):
        services.runner.quarantine.offer(error.author, error.withheld)
    limits = caller.client.limits
    if (flag := error.details.pop("needs_flag", None)) and caller.remote:
        error.message += " " + _how_to_give(flag, caller)
    if error.code == "profile_denied" and limits.profile is not Profile.TRUSTED:
        error.message += f" This client is held to {limits.profile}, whatever the settings say."
        if is_grant(caller):
            error.message += f" `deskhand grant cap {caller.client.name} PROFILE` changes that."
    if error.code == "outside_workspace" and limits.paths is not None:
        error.message += " These are the folders that you were given, and no setting widens them."
    elif error.suggestion:
        error.message += " " + leave_request(services, error.suggestion, caller, session.id, tool)
    if caller.remote and "`deskhand " in error.message and "at the computer" not in error.message:
        error.message += " Such commands work only in a terminal at the computer, and not through you."
    if error.code in SECURITY_CODES:
        services.activity.security(error.code, caller.client.name, session.id, f"{tool}: {error.message}")
    if session.queue and error.stage is not Stage.STEERING and session.life.may_become(Life.FAILED):
        session.become(Life.FAILED)
        session.last_error = error.code
    error.message, error.details = (
        services.env_secrets.masked(error.message),
        services.env_secrets.masked(error.details),
    )
    bound_error(error, max_bytes)
    return error


def is_grant(caller: Caller) -> bool:
    return caller.client.name.startswith(GRANT_PREFIX)


def _how_to_give(flag: str, caller: Caller) -> str:
    if is_grant(caller):
        return f"The person can give it that at the computer, with `deskhand grant set {caller.client.name} {flag}`."
    return "This client has a plain token, and only one that connects by OAuth can be given flags."


def leave_request(services: Services, suggestion: SuggestedSetting, caller: Caller, session_id: str, tool: str) -> str:
    """Put a request in the inbox, and say how the person can grant it."""

    async def grant() -> None:
        await asyncio.to_thread(services.settings.open, suggestion)
        services.events.publish("settings")

    def is_granted() -> bool:
        value = value_of(services.settings.last_good(), suggestion.key)
        return bool(suggestion.value in value if isinstance(value, list) else suggestion.value == value)

    item = Item(
        f"{suggestion.key}={suggestion.value}",
        Kind.REQUEST,
        services.secrets.mask(suggestion.summary),
        *(caller.client.name, session_id, tool),
        reason=f"Granting this changes the setting {suggestion.key}, for every client.",
        choices=("Grant", "Dismiss"),
        seconds=DAY,
        grant=grant,
        has_lapsed=None if is_granted() else is_granted,
    )
    try:
        item = services.inbox.post(item)
    except ToolError:
        return f"The person can allow it with `{suggestion.command}`."
    if item.answer:
        return f"The person has declined to allow it. They could, with `{suggestion.command}`."
    if services.inbox.paired_chat:
        return f"The person can allow it in their paired chat, or at the computer with `{suggestion.command}`."
    where = "Someone at the computer" if caller.remote else "The person"
    return f"{where} can allow it with `{suggestion.command}`, or by granting the request {item.id} in the dashboard."
