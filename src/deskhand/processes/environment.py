"""The shell and the environment that a command gets."""

import contextlib
import os
import re
import tempfile
from collections.abc import Mapping

from deskhand.base.tasks import in_time
from deskhand.processes.tree import ForkServer, Launch

LOGIN_SECONDS = 5
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")
# Understood by fish and csh too. Start-up files may print anything before, between and after the marks.
PRINT_PATH = "echo; echo deskhand-path-begins; /usr/bin/printenv PATH; echo deskhand-path-ends"
# Deskhand's own, and what forces colour: that is meant for the terminal of whichever client started the daemon.
_NOT_PASSED_ON = re.compile(r"DESKHAND_|MAC_MCP_|(MCP_API_KEY|FORCE_COLOR|CLICOLOR_FORCE|PY_COLORS)$")
_DESKTOP = re.compile(
    r"(DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_RUNTIME_DIR|SESSION_MANAGER|GPG_AGENT_INFO|TMUX|BASH_ENV|ENV|.*_SOCK(ET)?"
    r"|DBUS_.*|AT_SPI_.*|(DOCKER|CONTAINER)_HOST|(HTTPS?|ALL|NO)_PROXY|.*_ASKPASS)$",
    re.IGNORECASE,
)
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|API_?KEY|(^|_)(KEY|AUTH|PASS|PAT)(_|$)", re.IGNORECASE)
# Nobody is there to press a key.
UNATTENDED = (("PAGER", "cat"), ("GIT_PAGER", "cat"), ("GIT_TERMINAL_PROMPT", "0"))


def inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _NOT_PASSED_ON.match(name)}


def confined(environment: Mapping[str, str]) -> dict[str, str]:
    """Without the way to the desktop, and without secrets: the daemon has those of whichever client started it."""
    return {
        name: value
        for name, value in environment.items()
        if not (_DESKTOP.match(name) or _SECRET.search(name) or re.search(r"://[^/\s]*:[^/\s]*@", value))
    }


def shell() -> str:
    """Models write for bash and zsh, so a person's other shell is not used for commands."""
    own = os.environ.get("SHELL", "")
    choices = (own if os.path.basename(own) in ("bash", "zsh") else "", "/bin/bash", "/usr/bin/bash")
    return next((choice for choice in choices if choice.startswith("/") and os.access(choice, os.X_OK)), "/bin/sh")


async def login_path(fork_server: ForkServer) -> str:
    """The PATH of the person's login shell, then the daemon's own. An app started from the Dock has next to none."""
    login = os.environ.get("SHELL") or shell()
    with open(os.devnull, "r+b") as nothing, tempfile.TemporaryFile() as printed:
        launch = Launch([login, "-l", "-i", "-c", PRINT_PATH], inherited(), "/")
        tree = await fork_server.start(launch, [nothing.fileno(), printed.fileno(), nothing.fileno()])
        with contextlib.suppress(TimeoutError):
            await in_time(tree.exited.wait(), LOGIN_SECONDS)
        tree.end(grace=0)  # With whatever the start-up files left running.
        await tree.gone
        printed.seek(max(printed.seek(0, os.SEEK_END) - (1 << 20), 0))
        found = re.search(rb"deskhand-path-begins\n(.*)\ndeskhand-path-ends", printed.read())
    folders = [*(os.fsdecode(found[1]).split(":") if found else ()), *os.get_exec_path(), *SYSTEM_PATH]
    return ":".join(dict.fromkeys(folder for folder in folders if folder.startswith("/")))
