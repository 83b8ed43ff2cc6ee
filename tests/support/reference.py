"""The reference pages and the OpenAPI description, from the models that validate arguments and settings."""

import json
from pathlib import Path

from deskhand.base.settings import Settings
from deskhand.base.settings_file import FIELDS, OTHER_VARIABLES, AllSettings
from deskhand.gate.arguments import schema
from deskhand.gate.catalog import Catalog
from deskhand.gate.limits import Limits
from deskhand.packs import packs
from deskhand.packs.widgets import built_in, offers, optional
from deskhand.packs.widgets.slot import Slot
from deskhand.server.rest import openapi as rest

DOCS = Path(__file__).parents[2] / "docs"
TOOLS = """\
# Tools

```sh
deskhand call read_file '{"path": "notes.md"}'      # run any tool, as an agent would
deskhand call tool_discover '{"query": "calendar"}'  # find one by words
```

Written by `scripts/reference`. A *core* tool is in the default list; any other that is allowed can be called by name
or through `tool_invoke`. Bold arguments are required. Every tool that changes something also takes `idempotency_key`.
[Clients](clients.md#results-and-errors) describes results and errors.
"""
SETTINGS = """\
# Settings

```sh
deskhand config                          # show them all
deskhand config set shell.enabled true
deskhand config add workspaces ~/code
```

Written by `scripts/reference`. Settings live in `$DESKHAND_HOME/settings.toml` (by default in `~/.deskhand`), and a
change applies to the next call. Edit the file, use the dashboard, or run `deskhand config set|add|remove KEY VALUE`.
While the file has a fault or an unknown key, every call is refused and the message names it.

`DESKHAND_PROFILE`, `DESKHAND_SHELL__ENABLED` and so on override the file. So do the Mac MCP variables named below, and
`MCP_API_KEY` is accepted beside the issued tokens.

| Key | Default | Meaning |
|---|---|---|
"""


def arguments(shape, indent=""):
    for name, inner in shape.get("properties", {}).items():
        if name == "idempotency_key":
            continue
        item = inner.get("items", inner)
        kind = " or ".join(f"`{choice}`" for choice in item.get("enum", ())) or item.get("type", "any")
        kind = f"list of {kind}" if "items" in inner else kind
        default = f", default `{json.dumps(inner['default'])}`" if "default" in inner else ""
        label = f"**`{name}`**" if name in shape.get("required", ()) else f"`{name}`"
        yield f"{indent}- {label}: {kind}{default}. {' '.join(inner.get('description', '').split())}".rstrip()
        yield from arguments(item, indent + "  ")


def widget_packs():
    for widget in (*built_in.widgets(), *optional.widgets()):
        facts = widget.name, widget.title, widget.summary, widget.level, widget.version
        yield offers.pack_of(Slot(*facts, catalog="", installed=True, shown=True, widget=widget))


def tools():
    lines = [TOOLS]
    for pack in (pack for pack in (*packs(), *widget_packs()) if pack.tools):
        lines.append(f"## {pack.name}\n\n{pack.summary}\n")
        for tool in (tool for tool in pack.tools if tool.app is None):
            lines.append(f"### `{tool.name}`{' (core)' * tool.core}\n\n{tool.description}\n")
            lines += ["\n".join(arguments(tool.input_schema)) + "\n"] * bool(tool.arguments.model_fields)
    return "\n".join(lines)


def settings():
    rows = []
    for key, field in FIELDS.items():
        shape = schema(AllSettings)
        for part in key.split("."):
            shape = shape["properties"][part]
        choices = ", ".join(f"`{choice}`" for choice in shape.get("items", shape).get("enum", ()))
        notes = [
            field.description,
            f"Values: {choices}." if choices else "",
            f"Also `{OTHER_VARIABLES[key]}`." if key in OTHER_VARIABLES else "",
        ]
        rows.append(f"| `{key}` | `{json.dumps(AllSettings().value(key))}` | {' '.join(filter(None, notes))} |\n")
    return SETTINGS + "".join(rows)


def openapi():
    """One operation or schema a line, so that a change to a tool is a short diff."""
    catalog, over_rest = Catalog([*packs(), *widget_packs()]), Limits(over_rest=True).narrow(Settings())
    offered = [tool for tool in catalog.tools.values() if not catalog.out_of_scope(tool, over_rest)]

    def spelled(value, depth):
        if not (depth and isinstance(value, dict)):
            return json.dumps(value)
        deeper = {"paths": 1, "components": 2}
        entries = (f"{json.dumps(key)}: {spelled(inner, deeper.get(key, depth - 1))}" for key, inner in value.items())
        return "{\n" + ",\n".join(entries) + "\n}"

    return spelled(rest.document(offered, f"http://127.0.0.1:{Settings().port}"), 1) + "\n"


PAGES = {"tools.md": tools, "settings.md": settings, "openapi.json": openapi}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
