"""Tiles that open a link, run a recipe or run a script. Only the person makes or edits one, or runs a script."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from deskhand.base.errors import Refused, Retry
from deskhand.packs.widgets.items import Item, Paged, Reference, Title, append, held, page
from deskhand.packs.widgets.runner import Run
from deskhand.packs.widgets.scripts import Scripts, Started
from deskhand.widget import Arguments, Button, Form, Input, Problem, Row, Text, Widget, pick

widget = Widget("automations", "Automations", "Tiles that open a link, run a recipe or run one of your scripts.")
LIMIT = 500
Kind = Literal["link", "recipe", "script"]


def _facts(tile: Item) -> Item:
    """A script's text is not given: it may hold a password."""
    target = {"link": {"url": tile["target"]}, "recipe": {"recipe_id": tile["target"]}}.get(tile["kind"], {})
    return {
        "id": tile["id"],
        "title": tile["title"],
        "kind": tile["kind"],
        "runnable": tile["kind"] != "script",
    } | target


@widget.action(keywords="tiles shortcuts show")
def list_(context: Run, args: Paged) -> dict[str, Any]:
    """The person's tiles, and which of them an agent can run."""
    return page(context, "tiles", list(map(_facts, held(context, "tiles"))), args)


class OneTile(Arguments):
    tile: Reference


@widget.action(changes=True, keywords="tile shortcut launch")
def run(context: Run, args: OneTile) -> Item:
    """Open a link tile or run a recipe tile, within the usual limits. Only the person runs a script tile."""
    tile = pick(context.glance().get("tiles", []), args.tile, "tile")
    if tile["kind"] == "script":
        if context.call:
            message = f"{tile['title']} runs a script, which only the person's click does. No setting changes that."
            raise Refused("script_tile", message, retry=Retry.NEVER_RETRY)
        context.wait(context.services.get(Scripts).start(tile["id"], tile["target"]))
        return {"tile": _facts(tile)}
    if tile["kind"] == "link":
        result = context.invoke("open_url", {"url": tile["target"]})
    else:
        result = context.invoke("recipe", {"action": "run", "recipe_id": tile["target"], "values": tile["values"]})
    ok = result.get("ok", True)
    said = f"{tile['title']} {'is done' if ok else 'did not finish. Activity has its steps'}."
    return {"ok": ok, "tile": _facts(tile), "result": result, "text": None if context.call else said}


class Save(Arguments):
    tile: Reference | None = None
    title: Title
    kind: Kind
    target: Annotated[str, Field(min_length=1, max_length=50_000, pattern=r"^[^\x00]*$")]
    """An address, a recipe's id, or a script."""
    values: dict[str, Any] = Field(default_factory=dict)


@widget.action(changes=True, agents=False)
def save(context: Run, args: Save) -> Item:
    """Make a tile, or change one."""
    target = args.target.replace("\r\n", "\n").strip()
    if args.kind == "link" and not re.fullmatch(r"(?i)(https?://[^\s/]|mailto:)\S*", target):
        raise Problem("A link is a whole address that begins with https://, http:// or mailto:.")
    facts = {"title": args.title, "kind": args.kind, "target": target, "values": args.values}
    if not args.tile:
        return _facts(append(held(context, "tiles"), "tile", LIMIT, **facts))
    (tile := pick(held(context, "tiles"), args.tile, "tile", exact=True)).update(facts)
    return _facts(tile)


@widget.action(changes=True, agents=False)
def stop(context: Run, args: OneTile) -> None:
    """End a tile's script, and all that it started."""
    context.wait(context.services.get(Scripts).stop(pick(context.glance().get("tiles", []), args.tile, "tile")["id"]))


@widget.action(changes=True, agents=False)
def remove(context: Run, args: OneTile) -> None:
    """Remove a tile."""
    (tiles := held(context, "tiles")).remove(tile := pick(tiles, args.tile, "tile", exact=True))
    context.wait(context.services.get(Scripts).stop(tile["id"]))


def _editor(label: str, kind: str, tile: Item) -> Form:
    name = {"link": "Address", "recipe": "Recipe id", "script": "Script"}[kind]
    fields = [
        Input("title", "Title", tile.get("title", "")),
        Input("target", name, tile.get("target", ""), lines=4 if kind == "script" else 1),
    ]
    if kind == "recipe":
        fields.append(Input("values", "Values, as JSON", json.dumps(tile["values"]) if tile else "", required=False))
    return Form(label, "save", fields, {"kind": kind, "tile": tile.get("id")})


def _row(tile: Item, started: Started | None) -> Row:
    this = {"tile": tile["id"]}
    remove = Button("Remove", "remove", this, confirm=f"Remove {tile['title']}?")
    inside: list[Text | Form | Button] = [_editor("Save", tile["kind"], tile), remove]
    button = Button("Open", url=tile["target"]) if tile["kind"] == "link" else Button("Run", "run", this)
    detail = "Script, never run by agents" if tile["kind"] == "script" else tile["kind"].title()
    if started is None:
        return Row(tile["title"], detail, buttons=[button], inside=inside)
    inside[:0] = [Text(started.output.decode(errors="replace"), style="code")] if started.output else []
    if not started.ended:
        return Row(tile["title"], detail, value="Running", buttons=[Button("Stop", "stop", this)], inside=inside)
    code = started.tree.exit_code if started.tree else None
    value = "Done" if code == 0 else "Failed" if code is None else f"Exit {code}"
    return Row(tile["title"], detail, value=value, tone="good" if code == 0 else "bad", buttons=[button], inside=inside)


@widget.card
def card(context: Run) -> Iterator[Row]:
    for tile in held(context, "tiles"):
        yield _row(tile, context.services.get(Scripts).latest.get(tile["id"]))
    kinds = [Row(kind.title(), inside=[_editor(f"Add {kind}", kind, {})]) for kind in ("link", "recipe", "script")]
    yield Row("New tile", inside=kinds)
