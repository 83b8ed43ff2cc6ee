"""Running LibreOffice on a file from anywhere: in the sandbox, with no network and none of the person's files."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import Any

from deskhand.base.errors import ToolError
from deskhand.gate.services import Services
from deskhand.host.packages import install_command
from deskhand.host.programs import Finder
from deskhand.host.sandbox import Confinement

FOLDER = "converting"
ON_A_MAC = "/Applications/LibreOffice.app/Contents/MacOS/soffice"


def find(find_program: Finder) -> str | None:
    found = find_program("soffice") or find_program("libreoffice")
    return ON_A_MAC if os.path.exists(ON_A_MAC) else found


@contextlib.contextmanager
def confined(services: Services, loop: asyncio.AbstractEventLoop) -> Iterator[dict[str, Any]]:
    """For the converter: a command with its folder and environment, or `why_not`."""
    if (program := find(services.find_program)) is None:
        yield {"why_not": f"that is not installed. Run `{install_command('libreoffice')}`"}
        return
    policy, program = services.path_policy(), os.path.realpath(program)
    try:
        asyncio.run_coroutine_threadsafe(services.runner.require_sandbox(policy), loop).result()
    except ToolError as error:
        yield {"why_not": f"that runs only in the sandbox. {error.message.rstrip('.')}"}
        return
    with tempfile.TemporaryDirectory(dir=services.state.subfolder(FOLDER).resolve()) as folder:
        os.mkdir(temp := f"{folder}/temp")
        rules = Confinement(
            cwd=folder,
            temp=temp,
            closed=(policy.home, policy.state_folder, *policy.workspaces),
            readable=(os.path.dirname(program),),
            writable=(folder,),
        )
        # It starts with a new profile, in which macros are off. Its socket goes in /tmp, or else where it is told.
        command = [program, "--headless", "--norestore", f"-env:OSL_SOCKET_PATH={temp}"]
        environment = {"HOME": folder, "PATH": os.defpath, "LANG": "C.UTF-8"}
        yield {"command": services.runner.sandbox.wrap(rules, command), "folder": folder, "environment": environment}
