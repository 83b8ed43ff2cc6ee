"""`deskhand skill`."""

from importlib.resources import files

from cyclopts import App

from deskhand import terminal
from deskhand.packs.skills import manifest
from deskhand.terminal import Json


def show(*, as_json: Json = False) -> None:
    """Print Deskhand's own SKILL.md, which teaches a terminal agent to use `deskhand call`."""
    text = files("deskhand").joinpath("packs/skills/deskhand/SKILL.md").read_text("utf-8")
    if as_json:
        terminal.emit({"name": "deskhand", "content": text})
    else:
        print(text, end="")


def _commands() -> App:
    app = App("skill", manifest.commands["skill"])
    app.command(show)
    return app


skill = _commands()
