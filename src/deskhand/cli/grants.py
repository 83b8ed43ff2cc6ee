"""Letting in a client that connects by OAuth, and what such clients have been granted."""

import re
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.base.errors import ToolError
from deskhand.base.times import iso
from deskhand.ops.control_client import Control
from deskhand.packs.messenger.switches import PROFILE_FLAG, Switches
from deskhand.terminal import Json, say

if TYPE_CHECKING:
    from deskhand.server.oauth.grants import Grant, Grants

Cap = Literal["read_only", "standard", "trusted"]
ANSWER_SECONDS = 5


def authorize(
    code: list[str],
    /,
    *,
    profile: Annotated[Cap, Parameter(help="The most that it may do. The default is standard.")] = "standard",
    deny: Annotated[bool, Parameter(help="Turn it away.")] = False,
    as_json: Json = False,
) -> int:
    """Let in the client whose code your browser shows."""
    control, letters = terminal.control(), re.sub(r"\W", "", "".join(code))
    asking, allowed = control.get("consents", letters), not deny
    if allowed and terminal.interactive() and not as_json:
        say(
            "A client at ", (asking["destination"], "bold"), f", which calls itself {asking['title']}, asks for access."
        )
        print("Go on only if you began this yourself, and the code is from your own browser.")
        allowed = terminal.confirm(f"Let it use this computer, under at most the {profile} profile?")
    if allowed:
        decided = control.send("POST", "consents", letters, "allow", profile=profile)
    else:
        decided = control.send("POST", "consents", letters, "deny")
    if as_json:
        terminal.emit({"allowed": allowed} | decided)
    else:
        outcome = f"is let in, under at most {profile}" if allowed else "was turned away"
        say(f"{asking['title']}, at {asking['destination']}, {outcome}. The browser goes on by itself.")
    return 0 if allowed or deny else 1


def _grants() -> "Grants":
    from deskhand.base.database import Database
    from deskhand.server.oauth.grants import Grants

    return Grants(Database(terminal.state().database))


def _daemon_did(method: str, /, *path: str, **body: object) -> bool:
    """Through the daemon, a change reaches open pages. It must also work with none, or a stuck one."""
    try:
        Control(terminal.state(), ANSWER_SECONDS).send(method, "grants", *path, **body)
    except ToolError:
        return False
    return True


def list_(*, as_json: Json = False) -> None:
    """List the clients that you have let in."""
    grants = _grants().all()
    if as_json:
        terminal.emit(grants)
    elif grants:
        rows: list[list[terminal.Cell]] = [
            [one.name, one.profile, iso(one.renewed_at), " ".join(_flags(one)), one.title] for one in grants
        ]
        terminal.table(["NAME", "AT MOST", "RENEWED", "FLAGS", "CALLS ITSELF"], rows)
    else:
        print("No client is connected by OAuth.")


def cap(name: str, profile: Cap, /, *, as_json: Json = False) -> None:
    """Change the most that a client may do."""
    from deskhand.base.settings import Profile
    from deskhand.journal.records import PERSON

    if not _daemon_did("PUT", name, profile=profile):
        _grants().cap(name, Profile(profile))
        terminal.record("client_capped", PERSON, "", f"{name}: {profile}")
    terminal.report({"ok": True}, f"{name} is held to {profile}.", as_json)


def _flags(grant: "Grant") -> list[str]:
    profile = grant.options.get("messenger_profile")
    named = [PROFILE_FLAG, str(profile)] if profile else []
    return [*["--approve-in-client"] * grant.approves_in_client, *grant.options.get("flags", ()), *named]


def set_(
    name: str,
    /,
    *,
    approve_in_client: Annotated[
        bool | None,
        Parameter(
            negative="--no-approve-in-client", help="Ask you in the client's own form. Its word then counts as yours."
        ),
    ] = None,
    switches: Switches | None = None,
    as_json: Json = False,
) -> None:
    """Choose where a client's approvals are asked, and what it may do in the messenger. What is not named stays."""
    from deskhand.journal.records import PERSON

    before = (grants := _grants()).get(name)
    words = (switches or Switches()).words(_flags(before))
    options: dict[str, str | list[str]] = {}
    if PROFILE_FLAG in words:
        *words, _, options["messenger_profile"] = words
    if words:
        options["flags"] = sorted(words)
    approves = before.approves_in_client if approve_in_client is None else approve_in_client
    if not _daemon_did("PUT", name, "allowed", approves_in_client=approves, options=options):
        grants.set(name, approves_in_client=approves, options=options)
        terminal.record("client_changed", PERSON, "", f"{name}: {' '.join(_flags(grants.get(name)))}")
    flags = " ".join(_flags(after := grants.get(name))) or "no flags"
    terminal.report(after, f"{name} has {flags}, from its next request.", as_json)


def revoke(name: str, /, *, as_json: Json = False) -> None:
    """Revoke a grant. The client's next request is refused."""
    from deskhand.journal.records import PERSON

    if not _daemon_did("DELETE", name):
        _grants().revoke(name)
        terminal.record("client_revoked", PERSON, "", name)
    terminal.report({"ok": True}, f"{name} is revoked.", as_json)


def commands() -> App:
    app = App("grant", "Clients that you have let in by OAuth.", default_command=list_)
    for command in (list_, cap, set_, revoke):
        app.command(command)
    return app
