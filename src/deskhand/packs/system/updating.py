"""Updating Deskhand itself, for an agent that the person trusts."""

from typing import Any

from deskhand.base.errors import Refused, Retry
from deskhand.base.settings import Profile, Settings
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.loader import Packs
from deskhand.packs.system.pack import pack

BEGUN = (
    "The update has begun and is not done. Deskhand will restart, which ends running jobs. "
    "Call this again in a minute, with check_only, to see how it went."
)


class Update(Arguments):
    check_only: bool = True


class Updating(Result):
    version: str
    available: str | None
    started: bool
    ends: list[str] | None
    """What the restart ends, if it is still running then."""
    last_update: dict[str, Any] | None
    note: str | None


def _needs_trust(settings: Settings) -> Refused | None:
    if settings.profile is Profile.TRUSTED:
        return None
    message = "Only the trusted profile updates Deskhand. The person can run `deskhand update`."
    return Refused("profile_denied", message, retry=Retry.NEVER_RETRY)


async def _intent(call: Call, args: Update) -> Intent:
    if args.check_only:
        return Intent(Effect.NETWORK, "Look for a newer release of Deskhand")
    asks = (
        f"Updates need approval (approvals is {call.settings.approvals})." if call.settings.approvals != "off" else ""
    )
    summary = "Install the newest signed release of Deskhand, and restart it"
    summary += f". That ends {', '.join(ends)}" if (ends := call.service(Packs).at_work()) else ""
    return Intent(Effect.NETWORK | Effect.CHANGE_OWN_DATA, summary, must_ask=asks)


@pack.tool(
    effect=Effect.NETWORK,
    may=Effect.CHANGE_OWN_DATA,
    prepare=_intent,
    needs=_needs_trust,
    aliases=("mac_mcp_update",),
    keywords="upgrade self newer release",
)
def deskhand_update(call: Call, args: Update) -> Updating:
    """Look for a newer signed release of Deskhand, and say how the last update went. With check_only false, install
    it: Deskhand restarts, and goes back to the old version if the new one is not healthy.
    """
    from deskhand.ops import updates

    last = updates.status()["last"]
    result = updates.Result(last["result"] if last else updates.Result.CURRENT)
    unfinished = result is updates.Result.RUNNING or result.needs_recovery
    found = {} if unfinished else updates.check()
    if started := not args.check_only and bool(unfinished or found["available"]):
        if found.get("blocked"):
            raise Refused("local_changes", found["blocked"])
        updates.begin(call.services.state)
    now = updates.status()
    if last := now["last"]:
        last |= {"steps": [step["step"] for step in last["steps"]]}
    ends = updates.would_end(call.services.state) if now["available"] else []
    note = BEGUN if started else found.get("blocked")
    return Updating(
        version=now["version"],
        available=now["available"],
        started=started,
        ends=ends or None,
        last_update=last,
        note=note,
    )
