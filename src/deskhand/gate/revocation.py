"""Whether the person has taken away what a call was let in with. That ends its wait for approval, and its jobs."""

import os

from deskhand.base.errors import Refused
from deskhand.base.paths import within
from deskhand.base.settings import Profile
from deskhand.gate import policy
from deskhand.gate.call import Call


def refusal(call: Call) -> Refused | None:
    if not call.request.caller.client.is_valid():
        return Refused("unauthorized", "The person revoked this client's token, or changed its limits.")
    # A settings file that is broken for a moment, as while it is typed, ends nothing.
    before, now = call.settings, call.limits.narrow(call.services.settings.last_good())
    if now == before:
        return None
    if refused := policy.refusal(call.intent.effect, now):
        refused.suggestion = None
        return refused
    if now.profile is Profile.TRUSTED:
        return None
    still_open = [os.path.realpath(os.path.expanduser(folder)) for folder in now.workspaces]
    closed = [
        folder for folder in call.path_policy.workspaces if not any(within(folder, other) for other in still_open)
    ]
    if before.profile is Profile.TRUSTED:
        return Refused("settings_changed", "The person left the trusted profile.")
    if closed:
        return Refused("settings_changed", f"The person closed the workspace {closed[0]}.")
    if set(now.hidden) - set(before.hidden) or set(before.shell.readable) - set(now.shell.readable):
        return Refused("settings_changed", "The person closed more files to agents.")
    return None
