"""`deskhand update`, `deskhand service` and `deskhand completion`."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from deskhand import daemon_connect, terminal
from deskhand.base.errors import Invalid, ToolError
from deskhand.base.state import State
from deskhand.ops import health, service
from deskhand.terminal import Json, say, short, with_commands

SERVICE_SECONDS = 30


def update(
    *,
    check: Annotated[bool, Parameter(help="Only say whether there is a newer release.")] = False,
    source: Annotated[str | None, Parameter(help="A folder or address to take the release from, this once.")] = None,
    force: Annotated[
        bool, Parameter(help="Drop changes to Deskhand's own files. The signature is still checked.")
    ] = False,
    as_json: Json = False,
) -> int:
    """Install the newest signed release beside this one, and go back if it is not healthy."""
    try:
        report = _check(source) if check else _install(source, force, quiet=as_json)
    except ToolError as error:
        report = {"exit_code": 1, "message": error.message, "error": error.contract | {"message": error.message}}
    if as_json:
        terminal.emit({"ok": report["exit_code"] == 0} | report)
    else:
        say(*with_commands(report["message"]))
    return int(report["exit_code"])


def _check(source: str | None) -> dict[str, Any]:
    from deskhand.ops import updates

    with terminal.progress("Looking for a release"):
        found = updates.check(source)
    message = f"Deskhand {found['version']} is the newest release."
    if found["available"]:
        message = f"Deskhand {found['available']} is signed and follows your {found['version']}. Run `deskhand update`."
    blocked = f" {found['blocked']}" if found["blocked"] else ""
    return found | {"exit_code": 2 if blocked else 0, "message": message + blocked}


def _install(source: str | None, force: bool, *, quiet: bool) -> dict[str, Any]:
    from deskhand.ops import updates
    from deskhand.ops.updates import Result, Step

    record, told = updates.begin(State(), source, force=force), 0
    try:
        with contextlib.ExitStack() as spinner:
            for record in updates.follow():
                spinner.close()
                for step in () if quiet else record.steps[told:]:
                    say((Step(step).text, "dim"))
                told = len(record.steps)
                spinner.enter_context(terminal.progress(f"Updating to {record.new_version or 'the newest release'}"))
    except KeyboardInterrupt:
        terminal.aside("The update goes on. `deskhand logs update` shows how far it is.")
        raise
    if record.result in (Result.UPDATED, Result.CURRENT):
        return record.described() | {"exit_code": 0}
    advice = (
        "Run `deskhand update` to recover." if Result(record.result).needs_recovery else "See `deskhand logs update`."
    )
    return record.described() | {"exit_code": 1, "message": f"{record.message} {advice}"}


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
