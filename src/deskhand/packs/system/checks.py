"""Checks of what keeps Deskhand running, and of the ways in to it."""

import contextlib
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

from deskhand import host
from deskhand.base.database import Database
from deskhand.base.times import DAY
from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.gate.tokens import Tokens
from deskhand.host import programs
from deskhand.ops import grant_findings, health, public, service, supervision
from deskhand.ops.clients import Clients
from deskhand.packs.system.pack import pack
from deskhand.workspace.policy import PathPolicy

RESTART = Button("Restart", post=("restart",))
SETTINGS = Button("Open settings", page="settings")


@pack.check("Server")
def server(context: CheckContext) -> Finding:
    report = health.status(context.state, local_only=True)
    found, state = report["server"], report["state"]
    if not found["health"]:
        detail = {"stopped": "It is not running.", "unresponsive": "It does not answer."}.get(state, "It cannot start.")
        return Finding(Verdict.FAIL, detail, report["remediation"], state, button=RESTART)
    if strays := report["stray_processes"]:
        detail = f"Another daemon (pid {strays[0]}) is on the same state folder."
        return Finding(Verdict.WARN, detail, "Run `deskhand restart`.", "stray_daemon", button=RESTART)
    if report["paused"]:
        resume = Button("Resume", post=("resume",))
        return Finding(
            Verdict.WARN, "Paused: it refuses every call.", "Run `deskhand resume`.", "paused", button=resume
        )
    where = f"on port {found['port']}" if "port" in found else "with the agent port off"
    return Finding(Verdict.OK, f"Version {report['version']} answers {where} (pid {found['pid']}).")


@pack.check("Supervision")
def supervisor(context: CheckContext) -> Finding:
    report, crashes = supervision.report(context.state), Button("View the log", log="crash")
    last = report["last_recovery"]
    lost = f"Deskhand was last lost at {last['time'][:16].replace('T', ' ')}. {last['text']}" if last else ""
    if report["backing_off"]:
        fix = "See `deskhand logs crash`, then run `deskhand start`."
        return Finding(Verdict.FAIL, lost, fix, "backing_off", button=crashes)
    if last and time.time() - last["at"] < DAY:
        return Finding(Verdict.WARN, lost, "See `deskhand logs crash`.", last["cause"], button=crashes)
    if report["running"]:
        return Finding(Verdict.OK, f"A crash or a hang would be mended. {lost}".strip())
    if not context.settings.supervisor.enabled:
        fix = "Run `deskhand config set supervisor.enabled true`, then `deskhand restart`."
        return Finding(Verdict.OFF, "Switched off.", fix, button=SETTINGS)
    return Finding(Verdict.OFF, "It runs beside a daemon that was started in the background.")


@pack.check("Deskhand's folder")
def own_folder(context: CheckContext) -> list[Finding]:
    return [found] if host.MACOS and (found := grant_findings.own_place()) else []


@pack.check("Start at login")
def login(context: CheckContext) -> Finding:
    found, fix = service.status(context.state), "Run `deskhand service install`."
    if not found["installed"]:
        return Finding(Verdict.OFF, "Not set up. A client starts Deskhand when it needs it.", fix)
    if found["moved"]:
        return Finding(Verdict.WARN, f"{found['path']} runs another copy of Deskhand.", fix, "service_moved")
    if context.services and not found["running"]:
        return Finding(Verdict.WARN, f"{found['manager']} is not running {found['path']}.", fix, "service_not_running")
    return Finding(Verdict.OK, f"Through {found['manager']}: {found['path']}")


@pack.check("Python")
def python(context: CheckContext) -> Finding:
    from deskhand.ops.installation import Installation

    own, version = Installation.of_this_copy(), platform.python_version()
    fix = f"Run `{own.repair_command}`." if own else "Install Deskhand again, with a Python that will stay."
    if not os.path.exists(sys.executable):
        return Finding(Verdict.FAIL, f"Python {version} has gone, so Deskhand cannot start again.", fix, "python_gone")
    link = Path(sys.executable)
    while link.is_symlink() and link.is_relative_to(sys.prefix):
        link = link.parent / link.readlink()
    if "Cellar" in link.parts:
        return Finding(Verdict.WARN, f"Homebrew's next upgrade will remove {link}.", fix, "python_versioned")
    return Finding(Verdict.OK, f"{version}, at {link}")


@pack.check("Updates")
def update(context: CheckContext) -> Finding:
    from deskhand.ops import updates
    from deskhand.ops.installation import Installation

    found, own, see = updates.status(), Installation.of_this_copy(), Button("View the log", log="update")
    if (last := found["last"]) and updates.Result(last["result"]).needs_recovery:
        recover = Button("Recover", post=("update",))
        return Finding(Verdict.FAIL, last["message"], "Run `deskhand update`.", last["result"], button=recover)
    if own and (changed := own.current.altered()):
        detail = f"{changed[0]} is not as it was signed, which blocks updates."
        return Finding(Verdict.WARN, detail, "Run `deskhand update --force`.", "local_changes")
    if last and last["result"] in (updates.Result.FAILED, updates.Result.ROLLED_BACK):
        return Finding(Verdict.WARN, last["message"], "See `deskhand logs update`.", last["result"], button=see)
    if not found["can_update"]:
        return Finding(Verdict.OFF, found["why_not"])
    if found["available"]:
        return Finding(Verdict.OK, f"{found['available']} is available.", "Run `deskhand update`.")
    return Finding(Verdict.OK, f"The files of {found['version']} are as they were signed.")


@pack.check("Clients")
def clients(context: CheckContext) -> list[Finding]:
    if context.services:
        statuses = Clients(context.state, context.services.tokens).statuses()
    else:  # Opening the real database could migrate it.
        with tempfile.TemporaryDirectory() as scratch, contextlib.closing(Database(Path(scratch, "none"))) as empty:
            statuses = Clients(context.state, Tokens(empty)).statuses()
    findings = []
    for one in statuses:
        fix, repair = f"Run `deskhand connect {one.name}`.", Button("Repair", post=("clients", one.name, "connect"))
        if one.state == "valid" and not one.installed:
            detail = "It has an entry, but was not found on this computer."
            findings.append(Finding(Verdict.OFF, detail, code="not_installed", title=one.title))
        elif one.state in ("valid", "absent") and one.detail:
            findings.append(Finding(Verdict.WARN, one.detail, f"Quit it. {fix}", "entry_missing", one.title, repair))
        elif one.state == "valid":
            findings.append(Finding(Verdict.OK, "Connected.", title=one.title))
        elif one.state == "token_invalid" and not context.services:
            findings.append(Finding(Verdict.OFF, "Its token is checked while Deskhand runs.", title=one.title))
        elif one.state == "unreadable":
            findings.append(Finding(Verdict.WARN, one.detail or "", f"Mend {one.path}.", one.state, one.title))
        elif one.state != "absent":
            verdict = Verdict.FAIL if one.state == "token_invalid" else Verdict.WARN  # Another copy may be meant.
            findings.append(Finding(verdict, one.detail or "", fix, one.state, one.title, repair))
    connect = Button("Connect", page="clients")
    return findings or [Finding(Verdict.OFF, "None is connected.", "Run `deskhand connect`.", button=connect)]


@pack.check("Public address")
def endpoint(context: CheckContext) -> Finding:
    if (mode := context.settings.public.mode) == "none":
        return Finding(Verdict.OFF, "None: only this computer reaches Deskhand.")
    try:
        public.tunnel_command(context.settings, context.state, 0)
    except public.NotReady as error:
        return Finding(Verdict.FAIL, "It cannot open.", error.message, error.code, button=SETTINGS)
    if context.services is None:
        return Finding(Verdict.FAIL, "It is closed while Deskhand is not running.", "Run `deskhand start`.", "closed")
    report = health.status(context.state)
    if (outside := report["public_endpoint"]).get("route"):
        return Finding(Verdict.OK, f"{outside['url']} leads here ({mode}).")
    stopped, program = outside.get("tunnel_running") is False, public.PROGRAMS.get(mode)
    detail, code = (
        ("The tunnel is not running.", "tunnel_stopped") if stopped else ("It does not lead here.", "no_route")
    )
    button = Button("View the log", log=program) if program else SETTINGS
    return Finding(Verdict.FAIL, detail, report["remediation"], code, button=button)


@pack.check("Remote clients")
def unused_grants(context: CheckContext) -> list[Finding]:
    """What Cloudflare turns away never arrives here, so a grant with no request is the only sign of it."""
    found = public.endpoint(context.settings)
    if not (found and context.services):
        return []
    names = context.services.get(public.UnusedGrants).at(found)
    detail = f"{', '.join(names)} was let in, and no request of its has arrived since."
    fix = "Use it once, or revoke it." if context.settings.public.mode == "ngrok" else public.BOT_SWITCHES
    return [Finding(Verdict.WARN, detail, fix, "grant_unused", button=Button("Open", page="clients"))] if names else []


@pack.check("Sleep")
async def sleep(context: CheckContext) -> list[Finding]:
    from deskhand.host.sleep import sleep_rule

    if context.settings.public.mode == "none":
        return []
    if found := await sleep_rule(context.find_program):
        detail = f"The computer sleeps {found.when}, and the public address with it."
        return [Finding(Verdict.WARN, detail, found.fix, "sleeps")]
    return [Finding(Verdict.OK, "No setting was found that puts the computer to sleep on mains power.")]


@pack.check("Programs")
def passed_over(context: CheckContext) -> list[Finding]:
    """Or a program that is there would only be called missing."""
    workspaces = PathPolicy(context.settings, context.state.folder).workspaces
    folders = [
        folder for folder in os.get_exec_path() if programs.lies_in(folder, workspaces) and os.path.isdir(folder)
    ]
    detail = f"Deskhand itself runs none from {', '.join(dict.fromkeys(folders))}: agents could change them there."
    fix = "If another check misses a program that is there, install it elsewhere or open a narrower workspace."
    return [Finding(Verdict.OFF, detail, fix, "in_workspace")] if folders else []
