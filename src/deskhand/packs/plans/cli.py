"""Recipes from outside a chat: a script, a launcher or a link."""

import os
from typing import Annotated, Any

from cyclopts import App, Parameter

from deskhand import host, terminal
from deskhand.base.errors import Invalid
from deskhand.ops.control_client import Unreachable
from deskhand.packs.plans import manifest
from deskhand.terminal import Json, say

STYLES = {"active": "green", "paused": "yellow", "draft": "dim"}


def _commands() -> App:
    app = App("recipe", manifest.commands["recipe"], default_command=list_)
    for command in (list_, run, register_links, link):
        app.command(command)
    return app


def list_(*, as_json: Json = False) -> None:
    """List the recipes."""
    recipes = terminal.control().get("recipes")
    if as_json:
        terminal.emit([{name: one[name] for name in one if name != "plan"} for one in recipes])
    elif not recipes:
        print("No recipes yet. Ask an agent to save a task that it has done as one.")
    else:
        terminal.table(
            ["ID", "STATE", "PARAMETERS", "NAME"],
            (
                [one["recipe_id"], (one["status"], STYLES[one["status"]]), ", ".join(one["parameters"]), one["name"]]
                for one in recipes
            ),
        )


def run(
    recipe: str,
    /,
    *,
    param: Annotated[list[str] | None, Parameter(json_list=False, help="NAME=VALUE. Give it once for each.")] = None,
    as_json: Json = False,
) -> int:
    """Run an active recipe, by its id or name. Exits with 0 if done, 1 if it failed, 2 if it needs you, 3 if
    Deskhand is not running.
    """
    if any("=" not in pair for pair in param or ()):
        raise Invalid("invalid_arguments", "Write each as --param NAME=VALUE.")
    values = dict(pair.split("=", 1) for pair in param or ())
    control = terminal.control()
    known = {one["name"]: one["recipe_id"] for one in control.get("recipes")} if "/" in recipe else {}
    return _report(control.send("POST", "recipes", known.get(recipe, recipe), "run", values=values), as_json)


def link(url: str, /, *, as_json: Json = False) -> int:
    """Follow a deskhand:// link, as the system does when you open one. It always asks first."""
    try:
        return _report(terminal.control().send("POST", "links", url=url), as_json)
    except Unreachable as error:  # Nobody reads what a link's handler prints.
        import asyncio

        from deskhand.host import programs

        dialogs = host.new_dialogs(lambda name: programs.find(name, ()))

        async def tell(text: str) -> None:
            try:
                await dialogs.notify("The link's recipe did not run", text, "Pop")
            finally:
                await dialogs.close()

        asyncio.run(tell(error.message))
        raise


def register_links(*, as_json: Json = False) -> None:
    """Make this computer hand deskhand:// links to Deskhand."""
    import asyncio

    from deskhand.host import programs
    from deskhand.ops.clients import command

    moved = ["/usr/bin/env", f"DESKHAND_HOME={terminal.state().folder}"] if "DESKHAND_HOME" in os.environ else []
    machine = host.new_machine(lambda name: programs.find(name, ()), os.environ)
    path = asyncio.run(machine.register_links("deskhand", [*moved, *command()[:-1], "recipe", "link"]))
    terminal.report(
        {"ok": True, "handler": str(path)},
        f"Links now reach Deskhand. To end that, delete {terminal.short(str(path))}.",
        as_json,
    )


def _report(result: dict[str, Any], as_json: bool) -> int:
    error = result.get("error", {})
    if as_json:
        terminal.emit(result)
    else:
        for step in result["steps"]:
            unseen = sum(action.get("outcome") == "unconfirmed" for action in _actions(step))
            state = ("done  ", "green") if step["status"] == "ok" else ("failed", "red")
            say(state, " ", step["id"], (f"  ({unseen} unconfirmed)" * bool(unseen), "yellow"))
        if error:
            say(error["message"])
    return 0 if result["ok"] else 2 if error.get("retry") == "wait_for_user" else 1


def _actions(step: dict[str, Any]) -> list[dict[str, Any]]:
    return actions if isinstance(actions := step.get("result", {}).get("actions"), list) else []


recipe = _commands()
