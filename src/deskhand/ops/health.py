"""How the daemon is: one state, its exit code, and what would mend it."""

import contextlib
import http.client
import json
import time
from typing import Any

from deskhand import daemon_connect
from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.ops import notes, supervision
from deskhand.ops.control_client import Control

HEALTH_SECONDS = 5
TUNNEL_SECONDS = 20
SHOWN = (
    "public_endpoint",
    "version",
    "paused",
    "profile",
    "shell",
    "workspaces",
    "missing_workspaces",
    "troubles",
    "waiting",
    "undo",
)
UNVERIFIED = (
    "{0} is held by a process that is not Deskhand's daemon, so Deskhand leaves it alone. `lsof {0}` names it: end it, "
    "then run `deskhand start`."
)


def answer(state: State) -> dict[str, Any] | None:
    """What the agent port's `/health` says, if it does."""
    if not (daemon_connect.is_running(str(state.folder)) and (port := notes.read(state, "daemon").get("port"))):
        return None
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=HEALTH_SECONDS)) as connection:
        try:
            connection.request("GET", "/health")
            return dict(json.load(response)) if (response := connection.getresponse()).status == 200 else None
        except (OSError, ValueError, http.client.HTTPException):
            return None


def unverified(state: State) -> str:
    return UNVERIFIED.format(state.folder / daemon_connect.DAEMON_LOCK)


def status_once_open(state: State) -> dict[str, Any]:
    """The status after a start, once a tunnel has had the time to connect, or has failed."""
    deadline = time.monotonic() + TUNNEL_SECONDS
    while (report := status(state))["state"] == "degraded" and time.monotonic() < deadline:
        if "tunnel_running" not in report["public_endpoint"] or "last_exit" in report["public_endpoint"]:
            break
        time.sleep(0.3)
    return report


def status(state: State, *, local_only: bool = False) -> dict[str, Any]:
    from deskhand.ops import daemons

    locked, record = daemon_connect.is_running(str(state.folder)), notes.read(state, "daemon")
    pids, supervisor = [process.pid for process in daemons.find(state)], supervision.report(state)
    if running := bool(locked and pids):  # Its record is a moment behind while it starts.
        record = record if record.get("pid") in pids else {"pid": pids[0]}
    identity = "verified" if running else "unverified" if locked or pids else "none"
    server = {"running": running, **(record if running else {}), "identity": identity, "health": False}
    details = _details(state) if running else {}
    if details:
        server["health"] = True
        word, remedy = ("config_error", problem) if (problem := details.get("settings_error")) else ("healthy", "")
        if word == "healthy" and not local_only:
            word, remedy = _judge_public(state, details["public_endpoint"])
    elif running:
        word, remedy = "unresponsive", "It is running but does not answer. Run `deskhand restart`."
    elif locked and daemon_connect.is_running(str(state.folder)):
        word, remedy = "ownership_unverified", unverified(state)
    elif pids and not daemon_connect.is_held(str(state.folder), daemon_connect.START_LOCK):
        word, remedy = "ownership_unverified", f"A daemon (pid {pids[0]}) has lost its lock. Run `deskhand restart`."
    else:
        word, remedy = _why_not_running(state, supervisor)
    code = {"healthy": 0, "config_error": 2, "degraded": 2}.get(word, 1)
    return {
        "ok": code == 0,
        "state": word,
        "exit_code": code,
        "server": server,
        **({name: details[name] for name in SHOWN if name in details} or {"public_endpoint": _as_set(state)}),
        "stray_processes": [pid for pid in pids if pid != server.get("pid")],
        "supervisor": supervisor,
        "last_restart": notes.read(state, supervision.RESTART) or None,
        "remediation": remedy,
    }


def _details(state: State) -> dict[str, Any]:
    """Empty unless each of its ports answers."""
    try:
        control = Control(state, HEALTH_SECONDS)
        answers = "port" not in notes.read(state, "daemon") or answer(state)
        return {**control.get("status"), "public_endpoint": control.get("public")} if answers else {}
    except ToolError:
        return {}


def _as_set(state: State) -> dict[str, Any]:
    from deskhand.base.settings_file import SettingsFile
    from deskhand.ops import public

    found = public.endpoint(settings := SettingsFile(state).or_defaults())
    return {"mode": settings.public.mode} | ({"url": found.url, "route": False} if found else {})


def _judge_public(state: State, report: dict[str, Any]) -> tuple[str, str]:
    """Adds `route` and `error` to the daemon's report."""
    if report["mode"] == "none":
        return "healthy", ""
    from deskhand.ops import public

    report["route"] = False
    if problem := report.pop("problem", None):
        report["error"] = problem
        return "config_error", problem
    program = public.PROGRAMS.get(report["mode"])
    if report.get("tunnel_running") is False:
        report["error"] = report.get("last_exit", f"{program} has not started yet.")
    elif error := public.probe(public.Endpoint(report["url"].removesuffix("/mcp")), state):
        report["error"] = error
    else:
        report["route"] = True
        return "healthy", ""
    port = notes.read(state, "daemon").get("port")
    see = f"See `deskhand logs {program}`. " if program else ""
    return "degraded", f"{report['error']} {see}The address must lead to http://127.0.0.1:{port}."


def _why_not_running(state: State, supervisor: dict[str, Any]) -> tuple[str, str]:
    from deskhand.base.settings_file import BrokenSettings, SettingsFile
    from deskhand.ops import ports

    try:
        if problem := ports.conflict(SettingsFile(state).current()):
            return "port_conflict", problem
    except BrokenSettings as error:
        return "stopped", f"{error.message.rstrip('.')}. Then run `deskhand start`."
    if supervisor["backing_off"]:
        return "stopped", "It keeps failing. See `deskhand logs crash`, then run `deskhand start`."
    return "stopped", "Run `deskhand start`."
