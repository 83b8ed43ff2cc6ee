"""`deskhand service` and `deskhand completion`."""

import os
import time
from collections.abc import Callable
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from deskhand import daemon_connect, terminal
from deskhand.base.errors import Invalid
from deskhand.base.state import State
from deskhand.ops import health, service
from deskhand.terminal import Json, say, short, with_commands

SERVICE_SECONDS = 30


def install(*, as_json: Json = False) -> int:
    """Start Deskhand now and at every login, through launchd or systemd."""
    state = terminal.state()
    with terminal.progress("Installing the service"):
        made, deadline = service.install(state), time.monotonic() + SERVICE_SECONDS
        while not (serves := _serves(state)) and time.monotonic() < deadline:
            time.sleep(0.2)
    if as_json:
        terminal.emit({"ok": serves} | made | service.status(state))
        return 0 if serves else 1
    say(f"Installed {short(made['path'])}. ", *with_commands(made["advice"]))
    if left_out := made["variables_left_out"]:
        say((f"At login it will not have {', '.join(left_out)}. Use settings and tokens in their place.", "yellow"))
    if not serves:
        say((f"{made['manager']} has not got it running. ", "bold red"), *with_commands("See `deskhand doctor`."))
    return 0 if serves else 1


def _serves(state: State) -> bool:
    return daemon_connect.is_held(str(state.folder), service.LOCK) and health.answer(state) is not None


def remove(*, as_json: Json = False) -> None:
    """No longer start Deskhand at login. If it is running, it stays so."""
    with terminal.progress("Removing the service"):
        removed = service.remove(State())
    terminal.report(
        {"ok": True, "removed": removed},
        "Deskhand no longer starts at login." if removed else "No service was installed.",
        as_json,
    )


def status(*, as_json: Json = False) -> None:
    """Say whether Deskhand starts at login."""
    found = service.status(State())
    if as_json:
        terminal.emit(found)
    elif found["installed"]:
        say(f"{short(found['path'])} is installed, and {'running' if found['running'] else 'not running'}.")
    else:
        say(*with_commands("No service is installed. `deskhand service install` starts Deskhand at every login."))


def run() -> None:
    """What the service manager runs: start Deskhand unless it was stopped, and stay for as long as it does."""
    from deskhand.ops import updates

    updates.recover_interrupted(state := terminal.state())
    command = daemon_connect.module_command("deskhand.ops.service_process")
    os.execve(command[0], command, daemon_connect.daemon_environment(str(state.folder)))


def service_commands() -> App:
    app = App("service", "Start Deskhand at login.", default_command=status)
    for command in (install, remove, status, run):
        app.command(command)
    return app


def completion(app: App) -> Callable[..., None]:
    """The command, for an app whose list of commands it is itself on."""

    def completion(
        shell: Literal["bash", "zsh", "fish"] | None = None,
        /,
        *,
        install: Annotated[bool, Parameter(help="Save it where the shell will load it.")] = False,
    ) -> None:
        """Print the script that completes Deskhand's commands in a shell, by default your own."""
        named: Any = shell or os.path.basename(os.environ.get("SHELL", ""))
        if named not in ("bash", "zsh", "fish"):
            raise Invalid("unknown_shell", "Name the shell: `deskhand completion bash`, zsh or fish.")
        if install:
            say(f"Saved {short(str(app.install_completion(shell=named)))}. It works in each new {named}.")
        else:
            print(app.generate_completion(shell=named))

    return completion
