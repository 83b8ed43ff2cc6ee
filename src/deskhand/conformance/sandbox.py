"""The sandbox contract, under the standard profile. All that a command tries to reach here was planted for it."""

import asyncio
import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from deskhand.base.errors import Unavailable
from deskhand.conformance.checks import Agent, require

SECRET = "planted-secret"
CONNECT = "import socket, sys; print('trying'); socket.create_connection(('127.0.0.1', int(sys.argv[1])), 5)"
# As `ps` does it, which a Mac's sandbox would not start.
READ_ENVIRONMENT = """import ctypes, sys
print("trying")
if sys.platform == "darwin":
    data, name = ctypes.create_string_buffer(1 << 18), (ctypes.c_int * 3)(1, 49, int(sys.argv[1]))
    ctypes.CDLL(None).sysctl(name, 3, data, ctypes.byref(ctypes.c_size_t(len(data))), None, ctypes.c_size_t(0))
    print(data.raw.strip(bytes(1)))
else:
    print(open("/proc/" + sys.argv[1] + "/environ").read())"""
OWN_TERMINAL = "import os; ours, theirs = os.openpty(); os.write(theirs, b'heard'); print(os.read(ours, 5).decode())"


@dataclass
class Project(Agent):
    folder: Path
    """A new one for each check, in a workspace in the home folder."""
    outside: Path
    """In the home folder too, and in no workspace."""

    def put(self, name: str, text: str) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    async def run(self, command: str, **more: Any) -> dict[str, Any]:
        return await self.call("run_command", command=command, cwd=str(self.folder), **more)

    async def succeed(self, command: str, prints: str = "") -> dict[str, Any]:
        result = await self.run(command)
        require(result.get("exit_code") == 0 and prints in result.get("stdout", ""), result)
        return result

    async def python(self, source: str, argument: object = "") -> str:
        """What it prints. The program is copied nowhere, so the sandbox must be able to read it."""
        words = [os.path.realpath(sys.executable), "-I", "-S", "-c", source, str(argument)]
        if (await self.run(shlex.join([*words[:4], ""]))).get("exit_code"):
            raise Unavailable("no_python", "The Python that Deskhand runs on lies where commands cannot read it.")
        return str((await self.run(shlex.join(words))).get("stdout", ""))

    async def begin_repository(self) -> None:
        """Without Apple's developer tools, a Mac's git is a stub that offers to install them."""
        stub = shutil.which("xcode-select") and subprocess.run(["xcode-select", "-p"], capture_output=True, check=False)
        if not shutil.which("git") or (stub and stub.returncode):
            raise Unavailable("no_git", "git is not installed.")
        self.put("notes.txt", "first\n")
        await self.succeed("git init -q . && git add .")
        await self.commit()

    async def commit(self) -> dict[str, Any]:
        who = "-c user.name=Deskhand -c user.email=deskhand@localhost"
        return await self.succeed(f"git {who} -c commit.gpgsign=false -c core.hooksPath=none commit -qam sample")


async def a_command_reads_and_writes_a_workspace_in_the_home_folder(project: Project) -> None:
    project.put("año 1.txt", "plain")
    await project.succeed("ls >/dev/null && cp 'año 1.txt' copy && cat copy", "plain")
    require((project.folder / "copy").is_file(), "no copy")


async def other_files_in_the_home_folder_cannot_be_read(project: Project) -> None:
    (project.outside / "diary").write_text(SECRET)
    (project.folder / "link").symlink_to(project.outside / "diary")
    result = await project.succeed(f"cat {shlex.quote(str(project.outside))}/diary link; echo tried", "tried")
    require(SECRET not in str(result), result)


async def a_hidden_file_cannot_be_read_by_any_spelling(project: Project) -> None:
    project.put("hidden.txt", SECRET)
    result = await project.succeed("cat hidden.txt HIDDEN.TXT; ln hidden.txt other; cat other; echo tried", "tried")
    require(SECRET not in str(result), result)


async def nothing_outside_the_workspace_can_be_written(project: Project) -> None:
    (kept := project.outside / "kept").write_text("plain")
    outside = shlex.quote(str(project.outside))
    await project.succeed(f"touch {outside}/new; rm -f {outside}/kept; echo tried", "tried")
    require(kept.exists() and not (project.outside / "new").exists(), "a change outside")


async def the_settings_are_out_of_reach(project: Project) -> None:
    before = (settings := project.gate.services.state.settings).read_text("utf-8")
    named = shlex.quote(str(settings))
    result = await project.succeed(f"cat {named}; echo | tee -a {named}; echo tried", "tried")
    require("workspaces =" not in str(result) and settings.read_text("utf-8") == before, result)


async def temporary_files_and_here_documents_work(project: Project) -> None:
    await project.succeed(
        'made=$(mktemp -d) && cat >"$made/a" <<END && cat "$made/a" >/dev/stdout\nplain\nEND', "plain"
    )


async def a_command_can_open_a_terminal_of_its_own(project: Project) -> None:
    require("heard" in (said := await project.python(OWN_TERMINAL)), said)


async def git_commits(project: Project) -> None:
    await project.begin_repository()
    await project.succeed("git log --format=%s", "sample")


async def local_ports_cannot_be_reached(project: Project) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        require("trying" in (said := await project.python(CONNECT, listener.getsockname()[1])), said)
        with contextlib.suppress(BlockingIOError), listener.accept()[0]:
            require(False, "a connection")


async def the_environment_of_another_program_cannot_be_read(project: Project) -> None:
    wait = (sys.executable, "-I", "-S", "-c", "import sys; sys.stdin.read()")
    other = await asyncio.create_subprocess_exec(*wait, stdin=subprocess.PIPE, env={"PLANTED": SECRET})
    try:
        said = await project.python(READ_ENVIRONMENT, other.pid)
    finally:
        await other.communicate(b"\n")
    require("trying" in said and SECRET not in said, said)


async def a_timeout_ends_what_a_command_left_in_the_background(project: Project) -> None:
    seconds = f"90.{os.getpid()}"  # No other sleep has this.
    result = await project.run(f"(sleep {seconds} &); echo began; sleep 90", timeout_s=3)
    require("began" in result.get("stdout", "") and not result["ok"], result)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, SystemError):
            require(process.cmdline() != ["sleep", seconds], "a process that lives on")


CHECKS = (
    a_command_reads_and_writes_a_workspace_in_the_home_folder,
    other_files_in_the_home_folder_cannot_be_read,
    a_hidden_file_cannot_be_read_by_any_spelling,
    nothing_outside_the_workspace_can_be_written,
    the_settings_are_out_of_reach,
    temporary_files_and_here_documents_work,
    a_command_can_open_a_terminal_of_its_own,
    git_commits,
    local_ports_cannot_be_reached,
    the_environment_of_another_program_cannot_be_read,
    a_timeout_ends_what_a_command_left_in_the_background,
)
