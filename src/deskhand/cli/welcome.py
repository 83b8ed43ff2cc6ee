"""The first start: a few plain questions on a terminal, or else the commands that would answer them."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from deskhand import host, terminal
from deskhand.base.errors import Invalid, ToolError
from deskhand.base.paths import within
from deskhand.base.settings import Settings
from deskhand.base.settings_file import SettingsFile
from deskhand.base.state import State
from deskhand.cli import clients, config, oversight
from deskhand.host import browsers, programs
from deskhand.ops import installation, lifecycle
from deskhand.terminal import confirm, say, short

UNFINISHED = "welcome-unfinished"


def setup() -> None:
    """Answer the first start's questions again."""
    if not terminal.interactive():
        raise Invalid("no_terminal", "This asks questions, so it needs a terminal. `deskhand config` does not.")
    connected = ask(state := terminal.state())
    with terminal.progress("Starting Deskhand"):
        lifecycle.start(state)
    send_off(connected, lifecycle.status(state))


def ask(state: State) -> list[str]:
    """Gives the titles of the clients that were connected."""
    file = config.settings_file()
    state.set_flag(UNFINISHED, True)
    say(("Welcome to Deskhand.", "bold"), " Agents get only what you open here, and you can change it later.\n")
    if host.MACOS:
        _warn_of_a_guarded_folder()
    if chosen := file.current().workspaces:
        say("Agents may use: ", (", ".join(map(short, chosen)), "cyan"))
    while typed := input(
        "Another folder (Return to go on): " if chosen else "Which folder may agents use? (Return for none): "
    ).strip():
        try:
            file.add("workspaces", folder := config.folder(_unquoted(typed)))
            chosen = [*chosen, folder]
            if within(str(Path.home().resolve()), folder):
                say(("That is all your files. Agents can then read and change any of them but your secrets.", "yellow"))
        except Invalid as error:
            say((error.message, "red"))
    shell = confirm("May they run commands there? Commands run in a sandbox, and can be undone.", default=True)
    file.set("shell.enabled", shell)
    if shell:
        _try_the_sandbox(file.current(), state)
    (file.add if confirm("May they read public web pages?") else file.remove)("web.allow", "*")
    _offer_browser(file)
    connected = _connect_clients()
    _offer_path()
    state.set_flag(UNFINISHED, False)
    print()
    return connected


def _warn_of_a_guarded_folder() -> None:
    from deskhand.ops.grant_findings import own_place

    if found := own_place():
        say((f"{found.detail} {found.fix}\n", "yellow"))


def _try_the_sandbox(settings: Settings, state: State) -> None:
    import asyncio

    from deskhand.sandbox import scratch, trial
    from deskhand.workspace.policy import PathPolicy

    policy = PathPolicy(settings, state.folder)
    sandbox = host.new_sandbox(lambda name: programs.find(name, policy.workspaces))
    with terminal.progress("Trying the sandbox"):
        fault = asyncio.run(trial.fault_of(sandbox, scratch.prepared(policy)))
    if fault:
        say((f"Commands are refused until the sandbox works. {fault} {sandbox.install_hint}", "yellow"))
    else:
        say(("The sandbox works.", "green"))


def _offer_browser(file: SettingsFile) -> None:
    if not confirm("May they click and fill in forms on public sites, in a browser that has none of your logins?"):
        file.remove("browser.allow", "*")
        return
    file.add("browser.allow", "*")
    if not browsers.find_chromium(lambda name: programs.find(name, file.current().workspaces)):
        say((f"That needs Chromium or Chrome. Run `{browsers.install_hint()}`.", "yellow"))
    say("To let them use your own Chrome too, run ", ("deskhand browser setup", "cyan"), ".")


def _unquoted(typed: str) -> str:
    """A folder dragged into a terminal arrives quoted, or with its spaces escaped."""
    try:
        words = shlex.split(typed)
    except ValueError:
        return typed
    return words[0] if len(words) == 1 and not os.path.isdir(os.path.expanduser(typed)) else typed


def _connect_clients() -> list[str]:
    from deskhand.ops import client_apps

    service, connected = clients.service(), []
    for status in service.statuses():
        needs_entry = status.state != "valid" or status.detail
        is_new = status.installed and needs_entry and confirm(f"Connect {status.title}?", default=True)
        question = f"Keep what {status.title}'s own tools do to your files, so that you can undo it? This adds hooks."
        lacks_hooks = (is_new or status.state == "valid") and status.hooks in ("absent", "broken")
        hooks = lacks_hooks and confirm(question, default=True)
        if is_new or hooks:
            try:
                connected.append((done := service.connect(status.name, hooks=hooks or None)).title)
                if client_apps.named(status.name).rewrites_file:
                    say((f"{done.title}: {done.next_step}", "yellow"))
                if done.note:
                    say((done.note, "dim"))
            except (ToolError, OSError) as error:
                say((str(error), "red"))
    return connected


def _offer_path() -> None:
    script, link = Path(sys.executable).with_name("deskhand"), Path.home() / ".local/bin/deskhand"
    if shutil.which("deskhand") or not script.exists() or link.exists():
        return
    if confirm(f"Put `deskhand` on your PATH, as {short(str(link))}?", default=True):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)  # One that leads nowhere.
        link.symlink_to(script)
        if str(link.parent) not in os.get_exec_path():
            say("Add this line to your shell's start-up file: ", ('export PATH="$HOME/.local/bin:$PATH"', "cyan"))


def send_off(connected: list[str], report: dict[str, Any]) -> None:
    print()
    if connected:
        say(("Quit and reopen: ", "bold"), ", ".join(connected))
    else:
        say("Connect a client with ", ("deskhand connect CLIENT", "cyan"), ", and restart it.")
    where = short(report["workspaces"][0]) if report.get("workspaces") else None
    first = (
        f"Use Deskhand to look through {where} and write a summary to NOTES.md."
        if where
        else "Use Deskhand to tell me about this computer."
    )
    say(("Then ask it: ", "bold"), f'"{first}"')
    say("See what it did, and take it back, with ", ("deskhand dashboard", "cyan"), ".")
    if report["ok"] and browsers.has_display() and confirm("Open the dashboard in your browser now?", default=True):
        oversight.dashboard()


def print_commands(report: dict[str, Any]) -> None:
    steps = [
        *([] if report["workspaces"] else [("config add workspaces DIR", "let agents use a folder")]),
        *([] if report["shell"] else [("config set shell.enabled true", "let them run commands, in the sandbox")]),
        ("config add web.allow '*'", "let them read public web pages"),
        ("config add browser.allow '*'", "let them use a browser, without your logins"),
        ("connect CLIENT --hooks", "undo for a coding agent's own tools"),
        ("connect", "see which clients can be connected"),
    ]
    program = "deskhand" if shutil.which("deskhand") else shlex.join(installation.command())
    print("\nWhatever you have not opened is closed. Next:")
    for command, purpose in steps:
        print(f"  {program} {command:31} # {purpose}")
