"""Delegated agents from the terminal. Their work reaches the person's files only from here or the dashboard."""

import base64
import re
import sys
from typing import Annotated, Any

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.base.errors import NotFound
from deskhand.base.text import counted
from deskhand.packs.agents import manifest
from deskhand.terminal import Json, say

STYLES = {"completed": "green", "running": "cyan", "waiting": "dim", "queued": "dim", "cancelled": "dim"}


def _commands() -> App:
    app = App("agent", manifest.commands["agent"], default_command=list_)
    for command in (list_, show, diff, apply, discard, cancel, retry, resume, providers, default):
        app.command(command)
    return app


def _id(name: str) -> str:
    if not re.fullmatch(r"(agent|team)_\w+", name):
        raise NotFound("agent_not_found", f"{name[:40]!r} is not the id of an agent or a team. See `deskhand agent`.")
    return name


def _status(agent: dict[str, Any]) -> terminal.Cell:
    return agent["status"], STYLES.get(agent["status"], "red")


def _work(agent: dict[str, Any]) -> str:
    tree = agent.get("worktree")
    return f"{counted(tree['file_count'], 'file')}, {tree['state']}" if tree and tree["file_count"] else ""


def list_(*, as_json: Json = False) -> None:
    """List the agents: first those that have not ended, then the newest."""
    agents = terminal.control().get("agents")["agents"]
    if as_json:
        terminal.emit(agents)
    elif not agents:
        print("No agents yet. Ask your own agent to delegate a task.")
    else:
        terminal.table(
            ["ID", "TEAM", "PROVIDER", "STATE", "WORK", "TASK"],
            (
                [
                    *(one["agent_id"], one.get("team_id", ""), one["provider"]),
                    *(_status(one), _work(one), one.get("title", one["task"])),
                ]
                for one in agents
            ),
        )


def _remark(task: dict[str, Any]) -> str:
    return f"Verdict: {task['verdict']}" if "verdict" in task else task.get("error", {}).get("message", "")


def show(name: str, /, *, as_json: Json = False) -> None:
    """Show an agent's log and result, or how a team stands."""
    one = terminal.control().get("agents", _id(name))
    if as_json:
        terminal.emit(one)
        return
    say((f"{name}: {one.get('status') or one['outcome']}", "bold"), f", {one.get('tokens', 0):,} tokens")
    for text, style in (
        (one.get("logs"), "dim"),
        (one.get("result"), ""),
        (one.get("error", {}).get("message"), "red"),
    ):
        if text:
            say((text, style))
    if "agents" in one:
        terminal.table(
            ["ID", "TASK", "STATE", "WORK", "REMARK"],
            ([each["agent_id"], each["task_id"], _status(each), _work(each), _remark(each)] for each in one["agents"]),
        )
    for overlap in one.get("conflicts", ()):
        say((f"{' and '.join(overlap['tasks'])} both changed {', '.join(overlap['files'])}.", "yellow"))
    if (tree := one.get("worktree", {})).get("path"):
        say(f"Checkout: {terminal.short(tree['path'])}")
    if "note" in one:
        say(one["note"])


def diff(name: str, /, *, as_json: Json = False) -> None:
    """Show the work of an agent or a team, as a patch against the commit that it started from."""
    exact = not (as_json or sys.stdout.isatty())
    patch = terminal.control().get("agents", _id(name), "diff", exact=exact)
    if as_json:
        terminal.emit(patch)
    elif exact:
        sys.stdout.buffer.write(base64.b64decode(patch["patch"]))
    elif lines := patch["diff"].split("\n")[:-1]:
        terminal.patch((line, "bold" if line.startswith("diff ") else "") for line in lines)
    if patch["truncated"] and not exact:
        terminal.aside(f"The patch is cut short here. For all of it: deskhand agent diff {name} > work.patch")
    if not patch["ended"]:
        terminal.aside(f"{name} has not ended. What it does in a turn shows here once that turn is over.")
    elif not patch["diff"]:
        terminal.aside(f"{name} has changed nothing.")


def apply(
    name: str,
    /,
    *,
    allow_run_later: Annotated[
        bool, Parameter(help="Also apply files such as .envrc, which other programs run.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Bring the work of an agent or a team into your folder: all of it, as one change that can be undone, or none."""
    done = terminal.control().send("POST", "agents", _id(name), "apply", allow_run_later=allow_run_later)
    if as_json:
        terminal.emit(done)
        return
    if transaction := done.get("transaction_id"):
        say(f"Applied {counted(len(done['files']), 'file')} to {terminal.short(done['folder'])}.")
        say(f"To take it back: deskhand undo {transaction}")
    else:
        say("Nothing to do: your files already hold this work.")
    if done["left_out"]:
        say((f"Left in the checkout, since they are repositories: {', '.join(done['left_out'])}", "yellow"))
    if done["unapplied"]:
        say((f"Not applied, since these tasks did not succeed: {', '.join(done['unapplied'])}", "yellow"))


def _act(name: str, action: str, done: str, as_json: bool, **options: Any) -> None:
    answer = terminal.control().send("POST", "agents", _id(name), action, **options)
    terminal.report(answer, f"{done} {name}." if answer.get("changed", True) else f"{name} had already ended.", as_json)


def discard(name: str, /, *, as_json: Json = False) -> int:
    """Drop the work of an agent or a team, with its checkout. It cannot be undone."""
    if terminal.interactive() and not terminal.confirm(f"Drop the work of {_id(name)} for good?"):
        return 1
    _act(name, "discard", "Discarded the work of", as_json)
    return 0


def cancel(name: str, /, *, as_json: Json = False) -> None:
    """End an agent or a team, with all that it started. Its work stays."""
    _act(name, "cancel", "Cancelled", as_json)


def retry(name: str, /, *, as_json: Json = False) -> None:
    """Start an agent over, if it has changed nothing yet."""
    _act(name, "retry", "Queued", as_json)


def resume(
    name: str,
    message: str | None = None,
    /,
    *,
    checked: Annotated[bool, Parameter(help="You have looked at what it was doing when it was cut short.")] = False,
    as_json: Json = False,
) -> None:
    """Let an agent go on in its own conversation, with a message if you give one."""
    _act(name, "resume", "Queued", as_json, message=message, checked=checked)


def providers(*, as_json: Json = False) -> None:
    """List the providers, whether each is ready, and their models."""
    catalog = terminal.control().get("agents", "catalog")
    if as_json:
        terminal.emit(catalog)
        return
    terminal.table(
        ["PROVIDER", "STATE", "MODELS"],
        (
            [
                one["name"] + " (default)" * (one["name"] == catalog["default"]["provider"]),
                ("ready", "green") if one["ready"] else ("not ready", "dim"),
                one.get("problem") or ", ".join(model["id"] for model in one["models"]),
            ]
            for one in catalog["providers"]
        ),
    )


def default(provider: str, model: str = "", reasoning: str = "", /, *, as_json: Json = False) -> None:
    """Check and save the provider, model and reasoning level of an agent that names none."""
    saved = terminal.control().send("PUT", "agents", "default", provider=provider, model=model, reasoning=reasoning)
    terminal.report(
        saved,
        f"The default is {' '.join(filter(None, saved.values())) or 'the first provider that is ready'}.",
        as_json,
    )


agent = _commands()
