"""`deskhand schedule`."""

import os
from typing import Annotated, Any

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid
from deskhand.base.text import shorten
from deskhand.base.times import span
from deskhand.packs.schedules import manifest
from deskhand.terminal import Json, control_once_started, say

STYLES = {
    **dict.fromkeys(("active", "succeeded"), "green"),
    **dict.fromkeys(("paused", "proposed", "waiting", "rolled_back"), "yellow"),
    "failed": "red",
}
Text = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def _commands() -> App:
    app = App("schedule", manifest.commands["schedule"], default_command=list_)
    for command in (add, list_, show, activate, run, runs, undo, pause, resume, stop, remove):
        app.command(command)
    return app


def add(
    name: str,
    /,
    *,
    cron: str | None = None,
    timezone: str | None = None,
    on_file: str | None = None,
    command: Text = None,
    recipe: str | None = None,
    param: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    prompt: Text = None,
    provider: str | None = None,
    model: str | None = None,
    check: Text = None,
    cwd: str | None = None,
    network: bool = False,
    timeout: str | None = None,
    max_runs: int | None = None,
    runs_per_hour: int | None = None,
    max_failures: int | None = None,
    quiet: bool = False,
    replace: bool = False,
    as_json: Json = False,
) -> None:
    """Add a schedule. It is active at once.

    Parameters
    ----------
    cron:
        Minute, hour, day, month and weekday, as in '30 8 * * mon-fri'.
    timezone:
        Such as Europe/Berlin. By default it follows this computer's.
    on_file:
        A glob, in quotes. The file that arrived is $DESKHAND_FILE, or the recipe's `file`.
    command:
        A shell command.
    recipe:
        A recipe's id or name.
    param:
        NAME=VALUE, for the recipe. Give it once for each.
    prompt:
        A task for a delegated agent.
    provider:
        The agent, in place of the default one.
    model:
        The agent's model.
    check:
        A command that runs afterwards. If it or the run fails, the run is rolled back.
    cwd:
        Where it runs. By default, the first workspace.
    network:
        The command needs the network. Each run asks, unless shell.network is on.
    timeout:
        The longest that a run may take, such as 90s or 2h. The default is 10m.
    max_runs:
        Pause after this many runs.
    runs_per_hour:
        The default is 120.
    max_failures:
        Pause after this many failures in a row. The default is 3.
    quiet:
        Notify only of what went wrong.
    replace:
        Change the schedule of that name, if there is one.
    """
    if bool(cron) == bool(on_file):
        raise Invalid("invalid_arguments", "Say when it runs, with either --cron or --on-file.")
    if sum(map(bool, (command, recipe, prompt))) != 1:
        raise Invalid("invalid_arguments", "Say what it runs, with one of --command, --recipe and --prompt.")
    if any("=" not in pair for pair in param or ()):
        raise Invalid("invalid_arguments", "Write each as --param NAME=VALUE.")
    seconds = None if timeout is None else span(f"{timeout}s" if timeout.isdecimal() else timeout)
    if timeout is not None and not (seconds and seconds <= 12 * 3600):
        raise Invalid("invalid_arguments", "Write --timeout as 90s, 10m or 2h, up to 12h.")
    wanted = {"cron": cron, "timezone": timezone, "on_file": on_file, "cwd": cwd and _absolute(cwd), "check": check}
    work = {"command": command, "network": network, "prompt": prompt, "provider": provider, "model": model}
    limits = {"timeout_s": seconds, "max_runs": max_runs, "runs_per_hour": runs_per_hour, "max_failures": max_failures}
    values = dict(pair.split("=", 1) for pair in param or ()) or None
    added = control_once_started().send(
        "POST",
        "schedules",
        name=name,
        recipe=recipe,
        values=values,
        quiet=quiet,
        replace=replace,
        **wanted,
        **work,
        **limits,
    )
    _show(added, as_json)


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _when(moment: str | None) -> str:
    return (moment or "")[:16].replace("T", " ")


def _styled(word: str) -> terminal.Cell:
    return word.replace("_", " "), STYLES.get(word, "")


def _show(one: dict[str, Any], as_json: bool) -> None:
    if as_json:
        terminal.emit(one)
        return
    after = f" It runs next at {_when(one['next_at'])}." if "next_at" in one else ""
    say((one["name"], "bold"), " is ", _styled(one["state"]), f". {one.get('paused', '')}".rstrip(), after)
    say(one["text"])
    if "note" in one:
        say((one["note"], "yellow"))
    if "proposal" in one and one["state"] != "proposed":
        say((f"\n{one['proposal']['author']} proposes this in its place:", "yellow"))
        say(one["proposal"]["text"])


def list_(*, as_json: Json = False) -> None:
    """List the schedules."""
    schedules = control_once_started().get("schedules")
    if as_json:
        terminal.emit(schedules)
    elif not schedules:
        print("No schedules yet. See `deskhand schedule add --help`.")
    else:
        rows: list[list[terminal.Cell]] = [
            [
                one["name"],
                ("change proposed", "yellow")
                if "proposal" in one and one["state"] == "active"
                else _styled(one["state"]),
                _when(one.get("next_at")) or "on a file" * ("on_file" in one),
                _styled(one.get("last_run", {}).get("status", "")),
                shorten(" ".join(one["what"].split()), 100),
            ]
            for one in schedules
        ]
        terminal.table(["NAME", "STATE", "NEXT", "LAST RUN", "RUNS"], rows)


def show(name: str, /, *, as_json: Json = False) -> None:
    """Show all that a schedule does, and what is proposed for it."""
    _show(control_once_started().get("schedules", name), as_json)


def activate(
    name: str,
    /,
    *,
    digest: Annotated[
        str | None, Parameter(help="Without a terminal: that of the proposal, from `show --json`.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Read what an agent has proposed, and say yes to it."""
    control = control_once_started()
    if (proposal := control.get("schedules", name).get("proposal")) is None:
        raise Invalid("nothing_proposed", f"Nothing is proposed for {name}.")
    if digest is None:
        if as_json or not terminal.interactive():
            message = f"{proposal['text']}\nTo say yes to exactly this, add --digest {proposal['digest']}."
            raise Invalid("confirmation_required", message)
        say(f"{proposal['author']} proposes:\n{proposal['text']}")
        if not terminal.confirm("Activate it?"):
            return 1
    _show(control.send("POST", "schedules", name, "activate", digest=digest or proposal["digest"]), as_json)
    return 0


def _show_run(one: dict[str, Any]) -> None:
    say(_styled(one["status"]), (f"  {one['run_id']}", "dim"), f"  {one.get('reason', '')}".rstrip())
    for verb, paths in one.get("changes", {}).items():
        say((f"  {verb:8}", "dim"), ", ".join(paths) if isinstance(paths, list) else str(paths))
    for path, why in one.get("not_rolled_back", {}).items():
        say(("  Not rolled back: ", "yellow"), f"{path} ({why})")
    for sentence in one.get("irreversible", ()):
        say((f"  {sentence}", "yellow"))
    if "approval_id" in one:
        say(f"It goes on once you run `deskhand approve {one['approval_id']}`.")
    if "output" in one:
        say(one["output"])


def run(
    name: str,
    /,
    *,
    file: Annotated[str | None, Parameter(help="For a schedule that runs when a file arrives.")] = None,
    as_json: Json = False,
) -> int:
    """Run a schedule now, and wait. Exits with 0 if done, 1 if it failed, 2 if it needs you, 3 if Deskhand is not
    running.
    """
    ran = terminal.control().send("POST", "schedules", name, "run", file=file and _absolute(file))
    terminal.emit(ran) if as_json else _show_run(ran)
    return {"succeeded": 0, "waiting": 2, "skipped": 2}.get(ran["status"], 1)


def _note(run: dict[str, Any]) -> str:
    words = [
        run.get("reason"),
        run.get("undo_id") and run["status"] == "succeeded" and "You undid it.",
        run.get("not_rolled_back") and "Some of its changes were not taken back.",
        terminal.short(run.get("file", "")),
    ]
    return " ".join(filter(None, words))


def runs(name: str, /, *, limit: int = 20, as_json: Json = False) -> None:
    """List a schedule's runs, newest first."""
    found = control_once_started().get("schedules", name, "runs", limit=limit)
    if as_json:
        terminal.emit(found)
    elif not found:
        print("It has not run yet.")
    else:
        rows: list[list[terminal.Cell]] = [
            [
                one["run_id"],
                _when(one["started_at"]),
                _styled(one["status"]),
                " ".join(one.get("transaction_ids", ())[:3]),
                _note(one),
            ]
            for one in found
        ]
        terminal.table(["RUN", "STARTED", "STATUS", "CHANGES", "NOTE"], rows)


def undo(name: str, run: str, /, *, as_json: Json = False) -> None:
    """Take back all that one run changed. Files that were edited since are merged, or left alone."""
    done = terminal.control().send("POST", "schedules", name, "runs", run, "undo")
    if as_json:
        terminal.emit(done)
        return
    for path, why in done.get("not_rolled_back", {}).items():
        say(("Stays as it is: ", "yellow"), f"{path} ({why})")
    say(("Undone.", "bold green"), f" To bring it back: deskhand undo {done['undo_id']}")


def _move(name: str, move: str, sentence: str, as_json: bool) -> None:
    terminal.report(control_once_started().send("POST", "schedules", name, move), sentence, as_json)


def pause(name: str, /, *, as_json: Json = False) -> None:
    """Start no more runs. One that has begun goes on."""
    _move(name, "pause", f"{name} is paused.", as_json)


def resume(name: str, /, *, as_json: Json = False) -> None:
    """Let a paused schedule run again."""
    _move(name, "resume", f"{name} is active.", as_json)


def stop(name: str, /, *, as_json: Json = False) -> None:
    """End the run that is going on. With a check, it is rolled back."""
    _move(name, "stop", f"No run of {name} is going on now.", as_json)


def remove(name: str, /, *, as_json: Json = False) -> None:
    """Remove a schedule or a proposal, with its list of runs. Their changes stay in the history."""
    terminal.report(control_once_started().send("DELETE", "schedules", name), f"{name} is removed.", as_json)


schedule = _commands()
