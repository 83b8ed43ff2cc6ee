"""`deskhand browser`: letting agents use the person's own Chrome, and seeing what they have open."""

import time
from typing import Annotated

from cyclopts import App, Parameter

from deskhand import host, terminal
from deskhand.ops import lifecycle
from deskhand.packs.browser import manifest
from deskhand.terminal import Json

WAIT_SECONDS = 300


def setup(
    *,
    new_key: Annotated[bool, Parameter(help="Replace the companion's key.")] = False,
    as_json: Json = False,
) -> int:
    """Connect your own Chrome, logins and all, by loading the companion extension once."""
    lifecycle.start(terminal.state())
    control = terminal.control()
    made = control.send("POST", "browser", "companion", new_key=new_key)
    if as_json:
        terminal.emit(made)
        return 0
    if not made["connected"]:
        shortcut = "Command-Shift-G" if host.MACOS else "Ctrl+L"
        print("In Chrome:\n  1. Open chrome://extensions and switch on Developer mode.")
        print(f"  2. Choose Load unpacked, press {shortcut}, and give this folder:\n\n     {made['folder']}\n")
        print("The folder holds the companion's key, so leave it where it is.")
        if not terminal.interactive():
            print("Then check with `deskhand browser status`.")
            return 0
        print("Waiting for Chrome to connect. Ctrl-C stops waiting.")
        deadline = time.monotonic() + WAIT_SECONDS
        while not control.get("browser")["companion"]["connected"]:
            if time.monotonic() > deadline:
                print("Chrome has not connected. It will by itself, once the extension is loaded.")
                return 2
            time.sleep(0.5)
    print("Your Chrome is connected. Agents can use a site in it once you have granted that site by name:")
    print("  deskhand config add browser.allow example.com")
    return 0


def status(*, as_json: Json = False) -> None:
    """Show which browsers can be used, and the tabs that agents have open."""
    found = terminal.control().get("browser")
    if as_json:
        terminal.emit(found)
        return
    own, companion = found["own"], found["companion"]
    linked = "not connected" if companion["set_up"] else "not set up; run `deskhand browser setup`"
    terminal.say(("Deskhand's browser: ", "dim"), own.get("program") or "neither Chromium nor Chrome was found")
    terminal.say(("Your Chrome: ", "dim"), "connected" if companion["connected"] else linked)
    if found["tabs"]:
        rows = ([tab["tab_handle"], tab["browser"], tab.get("client") or "", tab["site"]] for tab in found["tabs"])
        terminal.table(["Tab", "Browser", "Client", "Site"], rows)


def _commands() -> App:
    app = App("browser", manifest.commands["browser"], default_command=status)
    for command in (setup, status):
        app.command(command)
    return app


browser = _commands()
