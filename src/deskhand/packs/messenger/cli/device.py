"""Commands about Deskhand's Matrix device: its keys, its verification and the paired chat."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid
from deskhand.base.settings import MIB
from deskhand.base.text import counted
from deskhand.packs.messenger.cli.login import PLAIN, Common, typed
from deskhand.terminal import control_once_started, say

EXPORT_LIMIT = 60 * MIB


def import_keys(
    file: Path,
    /,
    *,
    passphrase_stdin: Annotated[bool, Parameter(help="Read the passphrase from standard input.")] = False,
    common: Common = PLAIN,
) -> None:
    """Import the room keys that a Matrix app has exported, so that earlier encrypted messages can be read."""
    if file.stat().st_size > EXPORT_LIMIT:
        raise Invalid("too_large", f"An export of up to {EXPORT_LIMIT // MIB} MB is read.")
    given = {
        "exported": file.read_text("utf-8-sig", "replace"),
        "passphrase": typed("passphrase", piped=passphrase_stdin),
    }
    with terminal.progress("Importing"):
        done = control_once_started().send("POST", "messenger", "keys", profile=common.name, **given)
    terminal.report(done, f"Read {counted(done['keys'], 'key')}: {done['new']:,} new.", common.as_json)


def verify(*, common: Common = PLAIN) -> None:
    """Verify Deskhand's device from your Matrix app, by comparing emoji."""
    if not sys.stdin.isatty():
        raise Invalid("no_terminal", "This needs a terminal, since you must compare what it shows.")
    terminal.aside("Open your Matrix app, and accept the request to verify a session.")
    shown = (control := control_once_started()).send("POST", "messenger", "verification", profile=common.name)
    terminal.aside("\n" + "\n".join(f"  {picture}  {name}" for picture, name in shown["emoji"]) + "\n")
    terminal.aside(f"The other device is {shown['device']}.")
    matches = terminal.confirm("Does it show the same seven, in this order?")
    with terminal.progress("Confirm it there too"):
        done = control.send("PUT", "messenger", "verification", matches=matches)
    terminal.report(done, "Verified.", common.as_json)


def pair(
    *,
    person: Annotated[
        str | None,
        Parameter(name="--with", help="Your Matrix id, if the profile is logged in to an account of its own."),
    ] = None,
    common: Common = PLAIN,
) -> None:
    """Have approvals, questions and results go to a Matrix chat too, where you can answer them. Repeat it to add a
    device.
    """
    offer = (control := control_once_started()).send("POST", "messenger", "pairing", profile=common.name, person=person)
    is_own = offer["person"] == offer["account"]
    room = "open the room Deskhand" if is_own else f"accept the invitation from {offer['account']}"
    terminal.aside(f"On your phone, {room}, and send this code there: {offer['code']}")
    with terminal.progress("Waiting for the code"):
        done = control.get("messenger", "pairing")
    terminal.report(
        done | {"room": offer["room"]}, f"Paired with {done['device']}. Only it can answer.", common.as_json
    )
    if is_own and not common.as_json:
        say(
            "Matrix does not notify you of your own account's messages. To be notified, log a profile in to a second "
            "account, and pair that one with --with."
        )


def unpair(*, common: Common = PLAIN) -> None:
    """Stop using the paired chat. No device can answer there any more."""
    terminal.report(control_once_started().send("DELETE", "messenger", "pairing"), "Unpaired.", common.as_json)


COMMANDS: tuple[Any, ...] = import_keys, verify, pair, unpair
