"""Telling a model when the sandbox is the cause of a failure, and what would help."""

import os
import re
from collections.abc import Iterator

from deskhand.base.errors import SuggestedSetting
from deskhand.base.paths import within
from deskhand.base.text import printable
from deskhand.gate import approvals
from deskhand.gate.call import Call
from deskhand.host.sandbox import Confinement
from deskhand.packs.shell import excerpts
from deskhand.packs.shell.job import Job
from deskhand.sandbox import network
from deskhand.sandbox.guards.checkouts import checkout_of
from deskhand.sandbox.run import SandboxedRun
from deskhand.workspace import protected, toolchains

READ_BYTES = 4096
_NO_ROUTE = re.compile(
    r"resolve host|name resolution|Name or service not known|nodename nor servname|Network is unreachable"
    r"|getaddrinfo E(NOTFOUND|AI_AGAIN)|connect ENETUNREACH|dns error",
    re.IGNORECASE,
)
_REFUSED = re.compile(r"ECONNREFUSED|Connection refused|(Failed to|Could ?n.t|Unable to) connect", re.IGNORECASE)
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{0,4}(?::|port[ =])\s?(\d{2,5})\b")
_OTHER_HOST = re.compile(r"\b(?!127\.)\d{1,3}(\.\d{1,3}){3}\b")
_MASKED = re.compile(r"Permission denied|EACCES|not permitted|can only add regular files|unsupported file type|busy")
_DESKTOP = re.compile(
    r"(?i:open display)|\$DISPLAY|X server|connect to (the )?bus|docker\.sock|Docker daemon"
    r"|authentication agent|\(publickey"
)
_PRIVILEGES = re.compile(
    r"no new privileges|must be setuid|effective uid is not 0|not installed setuid|snap-confine|new[ug]idmap"
    r"|fusermount3?: mount failed|socket: Operation not permitted|mkstemp: Permission denied"
)
_PATH = re.compile(r"""(?:~|\$HOME|\.\.)?/[^\s:'"\u2018\u2019`;|&()<>,]+""")
_LEAVE = "unconfined=true runs it outside, once the person approves"


def explain(call: Call, job: Job, run: SandboxedRun) -> str | None:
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
    # A command can go on after a refused write, and exit with 0. Git does.
    if job.record.exit_code == 0 and call.services.runner.sandbox.denial not in complaints:
        return None
    output = complaints + excerpts.ending(job.stdout, READ_BYTES).text
    causes = (_of_setup, _of_network, _of_writes, _of_reads)
    return next(filter(None, (cause(call, output, job.confinement, job.record.command) for cause in causes)), None)


def _of_setup(call: Call, output: str, rules: Confinement, command: str) -> str | None:
    if output.startswith("sandbox-exec: "):
        return "The sandbox could not be set up, so the command did not run."
    if output.startswith("bwrap: "):
        return f"A command cannot start a sandbox of its own inside Deskhand's while it is recorded; {_LEAVE}."
    if re.search(r"No usable sandbox|Running as root without --no-sandbox|zygote_host_impl", output):
        return "Chromium cannot start its own sandbox inside Deskhand's. Give it --no-sandbox."
    if _DESKTOP.search(output):
        return f"The sandbox has no display, desktop bus, SSH agent or container socket; {_LEAVE}."
    if "no new privileges" in output:
        return f"Nothing in the sandbox can raise its privileges; {_LEAVE}."
    checkout = checkout_of(f"{rules.cwd}/-") if re.search(r"not a git repository|\.lock", output) else None
    if checkout and os.path.isdir(checkout.common) and call.path_policy.workspace_of(checkout.common) is None:
        folder = checkout.common.removesuffix("/.git")
        if not within(call.path_policy.home, folder):
            suggestion = SuggestedSetting("folder", "workspaces", folder, f"Use the folder {folder}")
            remedy = approvals.leave_request(call, suggestion)
            return f"Its repository is {printable(folder)}, outside the workspaces. {remedy}"
    return None


def _of_network(call: Call, output: str, rules: Confinement, command: str) -> str | None:
    own_network, is_refused = call.services.runner.sandbox.own_network, _REFUSED.search(output)
    if not own_network and re.search(r"(?i)\b(listen|bind)\w*\b.*(EPERM|not permitted)", output):
        return "The sandbox lets a job listen only on the ports that start_background_job was given in `ports`."
    for port in map(int, _LOCAL_PORT.findall(output) if is_refused else ()):
        if port < 65536 and port not in (*rules.peers, *call.services.own_ports) and network.is_taken(port):
            return (
                f"Port {port} is a program's on this computer, and the sandbox has a localhost of its own. For HTTP, "
                f"pass network=true with http://localhost:{port} in the command. For anything else, {_LEAVE}."
            )
    if not (_NO_ROUTE.search(output) or (is_refused and _OTHER_HOST.search(output))):
        return None
    if rules.proxy_port:
        return f"The sandbox reaches the network only through its HTTP proxy, so not over SSH; {_LEAVE}."
    return "The sandbox has no network. Pass network=true, which asks unless shell.network is on."


def _of_writes(call: Call, output: str, rules: Confinement, command: str) -> str | None:
    denial = call.services.runner.sandbox.denial
    lines = "\n".join(line for line in output.splitlines() if denial in line or "EROFS" in line)
    if ".git/config" in lines:
        return "A repository's config is changed only with `git config`."
    if any(protected.runs_later("/" + word) for word in re.findall(r"[\w./-]+", lines)):
        return (
            "That file is run outside the sandbox later, so a command changes it only through git. "
            "Use write_file or edit_file, which ask the person."
        )
    paths = list(_paths_in(lines, rules, call.path_policy.home))
    is_writable = all(any(within(path, top) for top in (*rules.writable, rules.temp)) for path in paths)
    if lines and (not is_writable or denial.startswith("Read-only")):
        return f"The sandbox writes only in `workspaces` and $TMPDIR; {_LEAVE}."
    return None


def _of_reads(call: Call, output: str, rules: Confinement, command: str) -> str | None:
    path_policy, lines = call.path_policy, [line for line in output.splitlines() if _MASKED.search(line)]
    words = (
        os.path.normpath(os.path.join(rules.cwd, word)) for line in lines for word in re.findall(r"[\w./@-]+", line)
    )
    if any(path_policy.conceals(path) and os.path.lexists(path) for path in words):
        return "The sandbox hides secrets and what the `hidden` setting names. Leave that path out of the command."
    for path in _paths_in(f"{output}\n{command}", rules, path_policy.home):
        is_open = any(within(path, top) or within(top, path) for top in (*rules.writable, *rules.readable))
        if is_open or not within(path, path_policy.home) or not (owner := toolchains.owner_of(path, path_policy.home)):
            continue
        if path_policy.conceals(path):
            return "The sandbox hides secrets and what the `hidden` setting names. Leave that path out of the command."
        if os.path.exists(path) and printable(owner) == owner:
            suggestion = SuggestedSetting(
                "folder", "shell.readable", owner, f"Let commands read {owner}, with any logins in it"
            )
            return (
                f"In the home folder, the sandbox shows only `workspaces` and toolchains, and so not {owner}. "
                + approvals.leave_request(call, suggestion)
            )
    return None


def _paths_in(text: str, rules: Confinement, home: str) -> Iterator[str]:
    for named in _PATH.findall(text)[:100]:
        yield os.path.normpath(os.path.join(rules.cwd, re.sub(r"^(~|\$HOME)", lambda _: home, named.rstrip("."))))
