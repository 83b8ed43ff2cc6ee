"""Printing for a person or for a script. Text from agents and files is shown as text, never as markup or escapes."""

import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from deskhand import daemon_connect
from deskhand.base.state import State
from deskhand.base.text import visible
from deskhand.ops.control_client import Control, Unreachable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

    from deskhand.gate.tokens import Tokens

Json = Annotated[bool, Parameter(name="--json", help="Print JSON, for scripts.")]
Verbatim = Annotated[str, Parameter(allow_leading_hyphen=True)]
"""An argument that may begin with a hyphen."""
Cell = str | tuple[str, str]
"""Text, or text and its style."""


def console() -> "Console":
    from rich.console import Console

    return Console(
        highlight=False, markup=False, emoji=False, soft_wrap=True, width=None if sys.stdout.isatty() else 1000
    )


def say(*parts: Cell) -> None:
    from rich.text import Text

    console().print(Text.assemble(*map(_safe, parts)))


def aside(text: str) -> None:
    """For the person, where a script is reading the output."""
    print(visible(text), file=sys.stderr)


def _safe(part: Cell) -> Cell:
    return visible(part) if isinstance(part, str) else (visible(part[0]), part[1])


def table(headings: list[str], rows: Iterable[list[Cell]]) -> None:
    from rich.text import Text

    titles = [Text(heading.upper(), "dim") for heading in headings]
    columns([titles, *([Text.assemble(_safe(cell)) for cell in row] for row in rows)])


def columns(rows: "list[list[Text]]") -> None:
    from rich.table import Column, Table

    # Ids are copied from here, so only the last column may wrap.
    fixed = (Column(no_wrap=True, overflow="fold") for _ in rows[0][1:])
    grid = Table(*fixed, Column(overflow="fold"), box=None, pad_edge=False, show_header=False)
    for row in rows:
        grid.add_row(*row)
    with (screen := console()).capture() as drawn:
        screen.print(grid, soft_wrap=False)
    print(*(line.rstrip(" ") for line in drawn.get().removesuffix("\n").split("\n")), sep="\n")


def patch(lines: Iterable[tuple[str, str]]) -> None:
    """A diff's lines, each with its style. One that has none is coloured by its first character."""
    styles = {"+": "green", "-": "red", "@": "cyan"}
    say(*((line.removesuffix("\r") + "\n", style or styles.get(line[:1], "")) for line, style in lines))


@contextlib.contextmanager
def progress(text: str) -> Iterator[None]:
    """A spinner while something slow goes on, if a person is watching. Print nothing meanwhile."""
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(visible(text))):
        yield


def with_commands(text: str) -> list[Cell]:
    """For `say`: what stands in backticks is picked out."""
    return [(f"`{part}`", "cyan") if at % 2 else part for at, part in enumerate(text.split("`"))]


def emit(value: Any) -> None:
    print(json.dumps(value, indent=2, default=dataclasses.asdict))


def report(result: Any, sentence: str, as_json: bool) -> None:
    if as_json:
        emit(result)
    else:
        print(visible(sentence))


def interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str, *, default: bool = False) -> bool:
    while (answer := input(f"{question} [{'Y/n' if default else 'y/N'}] ").strip().lower()) not in (
        "",
        "y",
        "yes",
        "n",
        "no",
    ):
        print("Answer y or n.")
    return answer.startswith("y") if answer else default


def short(path: str) -> str:
    home = os.path.realpath(os.path.expanduser("~"))
    return "~" + path[len(home) :] if (path + "/").startswith(home + "/") else path


def state() -> State:
    (found := State()).create()
    return found


def control() -> Control:
    return Control(State())


def control_once_started() -> Control:
    """Deskhand is started as it is for a client: unless the person has stopped it."""
    with contextlib.suppress(Unreachable):
        return control()
    with daemon_connect.turn_to_start(folder := str(state().folder)):
        if not (daemon_connect.is_running(folder) or daemon_connect.was_stopped(folder)):
            daemon_connect.spawn(folder)
    return control()


def tokens(of: State) -> "Tokens":
    from deskhand.base.database import Database
    from deskhand.gate.tokens import Tokens

    return Tokens(Database(of.database), record=record)


def record(kind: str, client: str, session: str, detail: str) -> None:
    """A security event, for what a command does without the daemon."""
    from deskhand.base import settings
    from deskhand.base.database import Database
    from deskhand.base.events import Events
    from deskhand.gate.activity import Activity

    with contextlib.closing(Database((folder := state()).database)) as database:
        activity = Activity(database, folder, Events(), str, settings.Activity)
        activity.security(kind, client, session, detail)
        activity.flush()
