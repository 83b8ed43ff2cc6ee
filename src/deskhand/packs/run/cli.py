"""`deskhand run`."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from deskhand import daemon_connect, terminal
from deskhand.base.errors import Invalid, Refused
from deskhand.base.paths import ancestors, within
from deskhand.packs.run import manifest

run = App("run", manifest.commands["run"])
NOT_FOUND, NOT_RUNNABLE = 127, 126


@run.default
def start(
    *program: Annotated[str, Parameter(help="After --, the program and its arguments.")],
    sandbox: Annotated[bool, Parameter(help="Also hold it to the workspaces and to its model's hosts.")] = False,
    label: Annotated[str | None, Parameter(help="Its name in the history. By default, the program's.")] = None,
    host: Annotated[
        list[str] | None, Parameter(negative=(), help="With --sandbox, one more host, or a private HOST:PORT.")
    ] = None,
    env: Annotated[
        list[str] | None, Parameter(negative=(), help="With --sandbox, a secret variable that it may have.")
    ] = None,
) -> int:
    from deskhand.journal.records import DESKHAND, PERSON
    from deskhand.packs.run import front

    if not program:
        raise Invalid("usage", "Name a program, as in `deskhand run -- claude`.")
    if (host or env) and not sandbox:
        raise Invalid(
            "usage", "--host and --env go with --sandbox. Without it, the program has every host and variable."
        )
    name = label or os.path.basename(program[0])
    if not (name.isprintable() and 0 < len(name) <= 64) or name in (PERSON, DESKHAND):
        raise Invalid("invalid_label", f"Give a --label of up to 64 characters, other than {PERSON} and {DESKHAND}.")
    if (found := shutil.which(program[0])) is None:
        exists = "/" in program[0] and os.path.exists(program[0])
        terminal.aside(f"deskhand: {program[0]}: {'it cannot be run' if exists else 'there is no such program'}.")
        return NOT_RUNNABLE if exists else NOT_FOUND
    argv = [os.path.abspath(found), *program[1:]]
    if daemon_connect.is_under_run(daemon_connect.state_folder()):
        if sandbox:
            raise Refused("nested_run", "This is under `deskhand run` already. Use --sandbox from outside it.")
        os.execv(argv[0], list(program))  # The outer run records it.
    _require_workspace(os.getcwd())
    terminal.control_once_started()
    if not sandbox:
        return front.run(argv, name, None)
    from deskhand.packs.run.enclosure import Enclosure

    return front.run(argv, name, Enclosure(argv, [entry.lower() for entry in host or ()], env or []))


def _require_workspace(cwd: str) -> None:
    from deskhand.base.settings_file import SettingsFile
    from deskhand.workspace.policy import real_workspaces

    file, home = SettingsFile(terminal.state()), os.path.realpath(Path.home())
    if any(within(cwd, folder) for folder in real_workspaces(file.current())[0]):
        return
    if within(home, cwd):
        raise Refused(
            "outside_workspace", f"{cwd} is not a workspace, and holds all your files. Go to a project first."
        )
    repositories = (
        path for path in (cwd, *ancestors(cwd)) if os.path.lexists(f"{path}/.git") and not within(home, path)
    )
    folder = next(repositories, cwd)
    question = f"{terminal.short(folder)} is not a workspace, so nothing there could be undone. Open it to agents?"
    if not (terminal.interactive() and terminal.confirm(question, default=True)):
        command = f"deskhand config add workspaces {shlex.quote(folder)}"
        raise Refused("outside_workspace", f"Nothing was run: {folder} is not a workspace. `{command}` opens it.")
    file.add("workspaces", folder)
