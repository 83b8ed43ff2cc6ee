"""`deskhand secret`. A value is never an argument, which other programs and the shell's history could see."""

import getpass
import sys
from typing import Annotated, cast

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.gate.saved_secrets import SavedSecrets
from deskhand.packs.secrets import manifest
from deskhand.terminal import Json

secret = App("secret", manifest.commands["secret"])
PLACES = {"keychain": "the keychain", "file": "a file that only you can read, since there is no keychain"}


@secret.command(name="set")
def set_(
    name: Annotated[str, Parameter(help="What agents call it, as {{secret:NAME}}.")],
    /,
    *,
    host: Annotated[list[str], Parameter(help="The site that may be given it. Repeat for several.", negative=())],
    totp: Annotated[bool, Parameter(help="It is a key for one-time codes. Agents get the current code.")] = False,
    as_json: Json = False,
) -> None:
    """Save a secret for a site. Its value is read from a hidden prompt, or from standard input."""
    given = getpass.getpass(f"Value of {name}: ") if sys.stdin.isatty() else sys.stdin.read()
    (saved := SavedSecrets(terminal.state())).save(name, host, given.removeprefix("\ufeff").rstrip("\r\n"), totp=totp)
    about = next(one for one in saved.listed() if one["name"] == name)
    hosts = ", ".join(cast("list[str]", about["hosts"]))
    terminal.record("secret_saved", "person", "", f"{name} for {hosts}")
    told = f"Saved in {PLACES[str(about['place'])]}. Agents can write {{{{secret:{name}}}}} on {hosts}."
    terminal.report(about, told, as_json)


@secret.command(name="list")
def list_(*, as_json: Json = False) -> None:
    """List the saved secrets, without their values."""
    saved = SavedSecrets(terminal.state()).listed()
    if as_json:
        terminal.emit(saved)
    elif not saved:
        print("No secret is saved. Save one with `deskhand secret set NAME --host HOST`.")
    else:
        rows: list[list[terminal.Cell]] = [
            [
                str(one["name"]),
                ", ".join(cast("list[str]", one["hosts"])),
                "one-time codes" if one["totp"] else "text",
                str(one["place"]),
            ]
            for one in saved
        ]
        terminal.table(["Name", "Sites", "Kind", "Kept in"], rows)


@secret.command
def remove(name: Annotated[str, Parameter(help="The secret's name.")], /, *, as_json: Json = False) -> None:
    """Remove a saved secret."""
    SavedSecrets(terminal.state()).remove(name)
    terminal.record("secret_removed", "person", "", name)
    terminal.report({"removed": name}, f"Removed {name}.", as_json)


secret.default(list_)
