"""What is allowed, and what must be asked first. Pure functions of the effect and the settings."""

import re
from typing import NamedTuple

from deskhand.base.errors import Refused, SuggestedSetting
from deskhand.base.settings import Profile, Settings
from deskhand.gate.effect import CHANGES, Effect, Intent

ENABLE_SHELL = SuggestedSetting("pack", "shell.enabled", True, "Run shell commands")
# What neither the sandbox nor the journal covers, and a tainted session must therefore ask for.
UNCOVERED = Effect.UNCONFINED | Effect.REMEMBER | Effect.DESKTOP_INPUT | Effect.SPAWN | Effect.MESSAGE
_AFTER_READING = (
    (Effect.COMMAND, "run commands with the network"),
    (Effect.REMEMBER, "write memories and skills"),
    (Effect.DESKTOP_INPUT, "act in your apps"),
    (Effect.SPAWN, "set other agents to work"),
    (Effect.MESSAGE, "send messages"),
    (~Effect.READ, "send to any host"),
)


def refusal(effect: Effect, settings: Settings) -> Refused | None:
    """Why the profile and the switches rule an effect out. No approval changes this."""
    if settings.profile is Profile.READ_ONLY and effect & (CHANGES | Effect.SHELL):
        return Refused(
            "profile_denied",
            "The read_only profile allows no changes and no commands. "
            "The person can change that with `deskhand config set profile standard`.",
        )
    if effect & Effect.SHELL and not settings.shell.enabled:
        return Refused("shell_disabled", "The shell is switched off.", suggestion=ENABLE_SHELL)
    if effect & Effect.OTHERS_PROCESS and settings.profile is not Profile.TRUSTED:
        return Refused(
            "profile_denied", "Deskhand did not start that process, and only the trusted profile signals others."
        )
    if effect & Effect.RAW_SCRIPT and settings.profile is not Profile.TRUSTED:
        return Refused("profile_denied", "Only the trusted profile runs an agent's own script in another program.")
    return None


class Reason(NamedTuple):
    """Why the person must agree first."""

    text: str
    kind: str = ""
    """What a yes for the rest of the session covers. With none, it must be asked each time."""
    title: str = ""


def host_kind(host: str) -> str:
    """Each name for this computer leads to the same port."""
    return "host " + re.sub(r"^(127\.0\.0\.1|\[::1\]):", "localhost:", host)


def reasons_to_ask(
    intent: Intent, settings: Settings, *, mark: str | None = None, secret: str | None = None
) -> list[Reason]:
    """`mark` is the outside source that the session has read."""
    effect, reasons = intent.effect, [Reason(intent.must_ask)] if intent.must_ask else []
    irreversible = Reason(f"It cannot be undone: {intent.why_irreversible}.")
    if secret:
        reasons.append(Reason(f"It would send {secret} to {intent.destination}."))
    if settings.profile is Profile.STANDARD:
        command_online = Effect.COMMAND | Effect.NETWORK in effect
        if effect & Effect.UNCONFINED:
            reasons.append(Reason("It runs outside the sandbox, with everything your account can do."))
        elif command_online and not settings.shell.network:
            reasons.append(
                Reason("It uses the network (shell.network is off).", "network", "Commands may use the network")
            )
        if Effect.COMMAND | Effect.IRREVERSIBLE in effect:
            reasons.append(irreversible)
        if tool := intent.outside_tool:
            text = f"It can reach outside, where undo does not. `deskhand gateway allow {tool}` stops the asking."
            reasons.append(Reason(text, f"tool {tool}", f"It may use {tool}"))
        if effect & Effect.SPAWN:
            text = "It sets another agent to work, on your account with that agent's provider."
            reasons.append(Reason(text, "spawn", "It may set other agents to work"))
        if mark and (command_online or effect & UNCOVERED or Effect.SEND | Effect.ANY_HOST in effect):
            text = f"This session has read content from {mark}, which may have influenced it."
            mutation = next(words for flag, words in _AFTER_READING if effect & flag)
            reasons.append(Reason(text, f"marked {mutation}", f"It may {mutation}, though it has read outside content"))
    if settings.approvals != "off" and effect & (Effect.COMMAND | Effect.KILL):
        text = f"Commands and kills need approval (approvals is {settings.approvals})."
        kind = "commands" if effect & Effect.COMMAND else "kills"
        reasons.append(Reason(text, kind, f"{kind.capitalize()} need no approval of their own"))
    elif settings.approvals == "high_risk" and effect & Effect.IRREVERSIBLE:
        reasons += [] if reasons else [irreversible]
    elif settings.approvals == "high_risk" and effect & Effect.NETWORK:
        text = "It leaves this computer (approvals is high_risk)."
        reasons.append(Reason(text, f"requests {intent.destination}", f"It may send requests to {intent.destination}"))
    for host in intent.private_hosts if reasons else ():
        text = f"It reaches {host}, on this computer or a private network."
        reasons.append(Reason(text, host_kind(host), f"Commands with the network may reach {host}"))
    return reasons


def overview(settings: Settings) -> list[dict[str, str]]:
    """For the dashboard: what each profile allows, and what asks under these settings. Worked out by the rules
    above.
    """
    command = Effect.SHELL | Effect.COMMAND
    rows = []
    for action, effect, mark in (
        ("Read files", Effect.READ, None),
        ("Change files", Effect.CHANGE_FILES, None),
        ("Change more than undo can keep", Effect.CHANGE_FILES | Effect.IRREVERSIBLE, None),
        ("Run commands", command, None),
        ("Run a command with the network", command | Effect.NETWORK, None),
        ("The same, after reading the web", command | Effect.NETWORK, "the web"),
        ("Run a command outside the sandbox", command | Effect.UNCONFINED, None),
        ("Read from allowed hosts", Effect.NETWORK, None),
        ("Send to allowed hosts", Effect.NETWORK | Effect.SEND, None),
        ("Spawn agents", Effect.SPAWN, None),
        ("Kill other programs", Effect.KILL | Effect.OTHERS_PROCESS, None),
    ):
        row = {"action": action}
        for profile in Profile:
            opened = {"profile": profile, "shell": settings.shell.model_copy(update={"enabled": True})}
            row[profile] = "no" if refusal(effect, settings.model_copy(update=opened)) else "yes"
        must_ask = "It cannot be undone." * (effect == Effect.CHANGE_FILES | Effect.IRREVERSIBLE)
        asks = reasons_to_ask(Intent(effect, action, must_ask=must_ask), settings, mark=mark)
        rows.append(row | {"now": "refused" if refusal(effect, settings) else "asks" if asks else "runs"})
    return rows
