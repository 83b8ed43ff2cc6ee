"""Telling a model when the sandbox is the likely cause of a failure, and what would help."""

import os
import re

from deskhand.base.paths import within
from deskhand.host.sandbox import Confinement
from deskhand.packs.shell import excerpts
from deskhand.packs.shell.job import Job
from deskhand.sandbox.run import SandboxedRun

READ_BYTES = 4096
_OFFLINE = re.compile(
    r"resolve host|name resolution|Name or service not known|nodename nor servname|Network is unreachable|ENOTFOUND"
    r"|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|Connection refused|(Failed to|Could ?n.t|Unable to) connect|dns error",
    re.IGNORECASE,
)
_GIT_CONFIG = re.compile(
    r"could not (write|lock|set) .*config|\.git/(config|hooks|worktrees)\b.*(resource busy|Read-only)"
)
_MASKED = re.compile(r"Permission denied|can only add regular files|unsupported file type")
_READ_ONLY = re.compile(r"Read-only file system|EROFS|Operation not permitted|Device or resource busy")
_DESKTOP = re.compile(
    r"open display|DISPLAY|D-?Bus|connect to bus|docker\.sock|Docker daemon|authentication agent|\(publickey",
    re.IGNORECASE,
)
_PRIVILEGES = re.compile(
    r"no new privileges|must be setuid|effective uid is not 0|not installed setuid|snap-confine|new[ug]idmap"
    r"|fusermount3?: mount failed|socket: Operation not permitted|mkstemp: Permission denied"
)
_LEAVE = "unconfined=true runs it outside, once the person approves"


def explain(job: Job, run: SandboxedRun) -> str | None:
    if job.refusals:
        return " ".join(list(job.refusals.values())[:3])
    if job.stopped_as:
        return None
    complaints = excerpts.ending(job.stderr, READ_BYTES).text
    if run.method.records and "No space left on device" in complaints:
        return "Undo copies a file before a command writes to it, so a write also needs room for that copy."
    if not job.confinement:
        output = complaints + excerpts.ending(job.stdout, READ_BYTES).text
        if _PRIVILEGES.search(output) and run.needed_privileges():
            return (
                "A program in it could not raise its privileges while its writes were recorded. Repeat it, and it can."
            )
        return None
    # Git does the rest of its work, and exits with 0, when it cannot record what a branch tracks.
    if job.record.exit_code == 0 and not _GIT_CONFIG.search(complaints):
        return None
    return _from_output(complaints + excerpts.ending(job.stdout, READ_BYTES).text, job.confinement)


def _from_output(output: str, confinement: Confinement) -> str | None:
    if output.startswith("sandbox-exec: "):
        return "The sandbox could not be set up, so the command did not run."
    if output.startswith("bwrap: "):
        return f"A command cannot start a sandbox of its own inside Deskhand's while it is recorded; {_LEAVE}."
    if _GIT_CONFIG.search(output):
        return (
            "The sandbox keeps a repository's config and hooks read-only, so remotes, tracking and submodules are not "
            f"recorded; {_LEAVE}. For one setting use `git -c`."
        )
    if _DESKTOP.search(output):
        return f"The sandbox has no display, desktop bus, SSH agent or container socket; {_LEAVE}."
    if _OFFLINE.search(output):
        if confinement.proxy_port and re.search(r"localhost|127\.0\.0\.1|::1", output):
            return "The sandbox's localhost is its own. It means this computer's once web.allow_private names it."
        if confinement.proxy_port:
            return f"The sandbox reaches the network only through its HTTP proxy, so not over SSH; {_LEAVE}."
        return (
            "The sandbox has no network, and its localhost is its own. Pass network=true, which asks unless "
            "shell.network is on; a private host must also be in web.allow_private."
        )
    if _MASKED.search(output) and any(os.path.basename(path) in output for path in confinement.masked):
        return "The sandbox hides secrets and what the `hidden` setting names. Leave that path out of the command."
    if _READ_ONLY.search(output):
        return f"The sandbox writes only in `workspaces` and /tmp, and not to what is run outside it later; {_LEAVE}."
    reachable = (*confinement.writable, *confinement.readable)
    for named in re.findall(r"(?:\.\.)?/[^\s:'\"‘’]+", output) if "No such file" in output else ():  # noqa: RUF001
        path = os.path.normpath(os.path.join(confinement.cwd, named))
        # Whether it really exists is not looked up: that would tell the agent about a folder that is closed to it.
        if any(within(path, home) for home in confinement.closed) and not any(
            within(path, other) for other in reachable
        ):
            return "In the sandbox, the home folder shows only dot-files and the folders in `workspaces`."
    return None
