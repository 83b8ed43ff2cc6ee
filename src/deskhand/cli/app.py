"""The list of commands, and how an error becomes an exit code."""

import os
import sys

from cyclopts import App, CycloptsError, Group, Parameter

from deskhand import __version__, terminal
from deskhand.base.errors import Invalid, Retry, Stage, ToolError, from_os_error
from deskhand.base.manifest import manifests
from deskhand.base.text import visible
from deskhand.cli import (
    calling,
    changes,
    clients,
    config,
    conformance,
    demo,
    diagnosis,
    grants,
    oversight,
    public,
    server,
    snippets,
    tray,
    uninstall,
    update,
    upkeep,
    welcome,
)
from deskhand.daemon_connect import StartFailed
from deskhand.ops.control_client import Unreachable


def exit_code(error: ToolError) -> int:
    """1 failed, 2 a person must act, 3 the server could not be reached."""
    if isinstance(error, Unreachable):
        return 3
    return 2 if error.status == 400 or error.retry is Retry.WAIT_FOR_USER else 1


def build() -> App:
    app = App(
        "deskhand",
        "Give AI agents hands on this computer, and stay in charge.",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_int_as_exit_code_else_zero",
    )
    groups = {
        "Start here": (
            welcome.setup,
            demo.demo,
            clients.connect,
            oversight.dashboard,
            changes.history,
            changes.undo,
            oversight.pause,
            diagnosis.doctor,
        ),
        "Changes": (changes.diff, changes.restore),
        "Questions and sessions": (
            *(oversight.approvals, oversight.approve, oversight.deny, oversight.answer, oversight.withdraw),
            *(oversight.sessions, oversight.steer, oversight.unmark, oversight.resume, oversight.activity, tray.tray),
        ),
        "Server": (
            *(server.start, server.stop, server.restart, server.status, config.commands(), diagnosis.logs),
            *(update.update, upkeep.service_commands(), upkeep.completion(app), conformance.conformance),
            uninstall.uninstall,
        ),
        "Clients": (
            *(
                clients.disconnect,
                clients.limit,
                snippets.connect_config,
                clients.token_commands(),
                grants.authorize,
                grants.commands(),
            ),
            *(public.commands(), calling.mcp, calling.call),
        ),
    }
    for title, commands in groups.items():
        group = Group.create_ordered(title)
        for position, member in enumerate(commands):
            if isinstance(member, App):
                member.group, member.sort_key = group, position
                app.command(member)
            else:
                app.command(member, group=group, sort_key=position)
    group = Group.create_ordered("Packs")
    for manifest in manifests():
        for name, about in manifest.commands.items():
            app.command(f"{manifest.package}.cli:{name}", name=name, help=about, group=group)
    app["--help"].group = app["--version"].group = Group.create_ordered("Flags")
    return app


def run(words: list[str]) -> int:
    try:
        code: int = build()(words, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        command = " ".join(["deskhand", *(error.command_chain or ())])
        return _fail(Invalid("usage", f"{str(error).strip()} See `{command} --help`.", stage=Stage.VALIDATE), words, 2)
    except BrokenPipeError:  # As with `deskhand diff ID | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except EOFError:
        return 2
    except StartFailed as failure:
        return _fail(ToolError("start_failed", str(failure)), words, failure.exit_code)
    except OSError as error:
        return _fail(from_os_error(error), words, 1)
    except ToolError as error:
        return _fail(error, words, exit_code(error))
    return code


def _fail(error: ToolError, words: list[str], code: int) -> int:
    if "--json" in words or words[0] == "call":
        terminal.emit({"error": error.contract | {"message": error.message}})
    else:
        print(f"deskhand: {visible(error.message)}", file=sys.stderr)
    return code
