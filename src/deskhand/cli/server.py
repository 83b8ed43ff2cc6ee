"""Starting and stopping the daemon, and asking how it is."""

import os
from typing import Annotated, Any

from cyclopts import Parameter

from deskhand import daemon_connect, terminal
from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.cli import config, public, welcome
from deskhand.ops import lifecycle, service, undo_words
from deskhand.terminal import Json, say, short


def start(
    *,
    workspace: Annotated[list[str] | None, Parameter(help="Add a folder that agents may use.")] = None,
    port: Annotated[int | None, Parameter(help="Set the agent port. 0 picks a free one.")] = None,
    foreground: Annotated[bool, Parameter(help="Stay attached until Control-C.")] = False,
    public_mode: public.Mode = None,
    public_url: public.Url = None,
    ngrok: public.Ngrok = False,
    as_json: Json = False,
) -> int:
    """Start Deskhand. The first start on a terminal asks what to open."""
    state = terminal.state()
    first = not state.settings.exists() or state.flag(welcome.UNFINISHED)
    public.choose(public_mode, public_url, ngrok)
    for folder in workspace or ():
        config.settings_file().add("workspaces", config.folder(folder))
    if port is not None:
        config.settings_file().set("port", port)
    asked = first and terminal.interactive() and not as_json
    connected = welcome.ask(state) if asked else []
    _finish_update(state)
    if foreground:
        state.set_flag(daemon_connect.STOPPED, False)
        command = daemon_connect.daemon_command("--strict")
        os.execve(command[0], command, daemon_connect.daemon_environment(str(state.folder)))
    with terminal.progress("Starting Deskhand"):
        started = lifecycle.start(state)
        report = lifecycle.status_once_open(state)
    service.wake(state)
    if report["state"] == "degraded":
        report["exit_code"] = 3
    if as_json:
        terminal.emit(report)
        return int(report["exit_code"])
    _show(report, "is running" if started else "was already running")
    if port and port != report["server"].get("port"):
        say(("The new port applies after `deskhand restart`.", "yellow"))
    if asked:
        welcome.send_off(connected, report)
    elif report["ok"] and (first or not report["workspaces"]):
        welcome.print_commands(report)
    return int(report["exit_code"])


def _finish_update(state: State) -> None:
    if daemon_connect.installation_root():
        from deskhand.ops import updates

        with terminal.progress("Looking for an interrupted update"):
            if recovered := updates.recover_interrupted(state):
                terminal.aside(f"An update had been interrupted. {recovered.message}")


def stop(*, as_json: Json = False) -> None:
    """Stop Deskhand and its jobs. Clients do not start it again until you do."""
    with terminal.progress("Stopping Deskhand"):
        was_running = lifecycle.stop(terminal.state())
    said = "Deskhand is stopped." if was_running else "Deskhand was not running."
    terminal.report({"ok": True, "was_running": was_running}, said, as_json)


def restart(
    *,
    wait: Annotated[bool, Parameter(negative="--no-wait", help="Wait until it serves, as it does by default.")] = True,
    public_mode: public.Mode = None,
    public_url: public.Url = None,
    ngrok: public.Ngrok = False,
    as_json: Json = False,
) -> int:
    """Restart Deskhand. If its settings, ports or programs would fail, the running one is left alone."""
    try:
        public.choose(public_mode, public_url, ngrok)
        with terminal.progress("Restarting Deskhand"):
            report = lifecycle.restart(terminal.state()) if wait else _restart_detached(terminal.state())
    except ToolError as error:
        raise daemon_connect.StartFailed(f"Not restarted. {error.message}") from None
    if not wait:
        terminal.report(report, "Deskhand is restarting. `deskhand status` says how it went.", as_json)
        return 0
    service.wake(State())
    return _report(report | {"exit_code": 0 if report["ok"] else 1}, as_json)


def _restart_detached(state: State) -> dict[str, Any]:
    import asyncio

    from deskhand.host.running import start_detached

    lifecycle.require_restartable(state)
    command = daemon_connect.module_command("deskhand", "restart")
    asyncio.run(start_detached(command, daemon_connect.daemon_environment(str(state.folder))))
    return {"ok": True, "state": "restarting"}


def status(*, local_only: public.LocalOnly = False, as_json: Json = False) -> int:
    """Say whether Deskhand is running, and what is open to agents."""
    with terminal.progress("Asking Deskhand"):
        report = lifecycle.status(State(), local_only=local_only)
    return _report(report, as_json)


def _report(report: dict[str, Any], as_json: bool) -> int:
    if as_json:
        terminal.emit(report)
    else:
        _show(report, "is running")
    return int(report["exit_code"])


def _show(report: dict[str, Any], running: str) -> None:
    server = report["server"]
    outside = report.get("public_endpoint", {})
    if not report["ok"] and "error" not in outside:
        words = {"stopped": "is stopped", "unresponsive": "does not answer", "config_error": "refuses every call"}
        say((f"Deskhand {words.get(report['state'], 'cannot start')}.", "bold red"), " ", report["remediation"])
        _show_troubles(report)
        return
    where = f"at http://127.0.0.1:{server['port']}/mcp" if "port" in server else "with the agent port off"
    say((f"Deskhand {running}", "bold green"), f" (pid {server['pid']}), {where}")
    say(("Profile     ", "dim"), f"{report['profile']}, shell {'on' if report['shell'] else 'off'}")
    say(("Workspaces  ", "dim"), ", ".join(map(short, report["workspaces"])) or "none")
    if report["shell"] and "undo" in report:
        say(("Undo        ", "dim"), undo_words.describe(report["undo"]))
    if outside["mode"] != "none":
        say(("Public      ", "dim"), f"{outside.get('url', 'no address')} ({outside['mode']})")
    if "error" in outside:
        say(("The public address does not work. ", "bold yellow"), report["remediation"])
    if report["missing_workspaces"]:
        say(("Missing     ", "dim"), (", ".join(report["missing_workspaces"]), "yellow"))
    _show_troubles(report)
    for sentence in report.get("troubles") or ():
        say((sentence, "yellow"))
    if report["paused"]:
        say(("Paused: every call is refused until `deskhand resume`.", "yellow"))
    if report["waiting"]:
        say((f"Waiting for your answer: {report['waiting']}. See `deskhand approvals`.", "yellow"))


def _show_troubles(report: dict[str, Any]) -> None:
    if last := report["supervisor"]["last_recovery"]:
        say(("Last lost   ", "dim"), f"{last['time'][:16].replace('T', ' ')}. {last['text']}")
    if (restarted := report["last_restart"]) and restarted["result"] == "failed" and not report["server"]["running"]:
        say(("Restart     ", "dim"), f"failed. {restarted['message']}")
    if strays := report["stray_processes"] if report["server"]["running"] else []:
        say(("Strays      ", "dim"), f"pid {', '.join(map(str, strays))}. `deskhand restart` ends them.")
