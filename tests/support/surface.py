"""All that a program may rely on, as a flat table, and what in a later table would break that program."""

import inspect
import json
import re
import typing
from pathlib import Path

from pydantic import TypeAdapter

from deskhand import widget
from deskhand.base.settings_file import OTHER_VARIABLES, AllSettings
from deskhand.cli.app import build
from deskhand.ops.public import Endpoint
from deskhand.packs import packs
from deskhand.server import agent_port
from deskhand.server.control import app as control
from deskhand.server.oauth import endpoints
from support.reference import widget_packs

CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
SNAPSHOT = Path(__file__).parents[1] / "released/surface.json"
FLOORS, CEILINGS = ("minimum", "exclusiveMinimum", "minLength", "minItems"), ("maximum", "maxLength", "maxItems")


def _forms(node, definitions, seen):
    """The alternatives that a schema admits, with references followed. One that leads back to itself stops there."""
    if name := node.get("$ref", "").rpartition("/")[2]:
        return [] if name in seen else _forms(definitions[name], definitions, (*seen, name))
    if choices := node.get("anyOf") or node.get("oneOf"):
        return [form for choice in choices for form in _forms(choice, definitions, seen)]
    return [] if node.get("type") == "null" else [(node, seen)]


def _walk(path, node, definitions, seen=(), *, required=False):
    forms = _forms(node, definitions, seen)
    facts = {"types": sorted({form.get("type", "any") for form, _ in forms})}
    if forms and all("enum" in form or "const" in form for form, _ in forms):
        facts["values"] = [value for form, _ in forms for value in form.get("enum") or [form["const"]]]
    for form, _ in forms:
        facts |= {key: form[key] for key in (*FLOORS, *CEILINGS, "pattern") if key in form}
    if node.get("default") is not None and not isinstance(node["default"], dict):
        facts["default"] = node["default"]
    yield path, facts | ({"required": True} if required else {})
    for form, inside in forms:
        for name, inner in form.get("properties", {}).items():
            yield from _walk(f"{path}.{name}", inner, definitions, inside, required=name in form.get("required", ()))
        for key, mark in (("items", "[]"), ("additionalProperties", "*")):
            if isinstance(form.get(key), dict):
                yield from _walk(f"{path}.{mark}", form[key], definitions, inside)


def _given(path, annotation):
    schema = TypeAdapter(annotation).json_schema()
    return _walk(path, schema, schema.get("$defs", {}))


def _tools():
    for pack in (*packs(), *widget_packs()):
        for tool in pack.tools:
            yield from _given(f"tool {tool.name}", tool.arguments)
            yield from ((f"tool {alias}", {"default": tool.name}) for alias in tool.aliases)
            result = TypeAdapter(typing.get_type_hints(tool.run).get("return", object)).json_schema(
                mode="serialization"
            )
            yield from ((path, {}) for path, _ in _walk(f"result {tool.name}", result, result.get("$defs", {})))
    for pack in packs():
        yield from ((f"prompt {prompt.name}", {}) for prompt in pack.prompts)
        yield from ((f"resource {uri}", {}) for each in pack.resources for uri in (each.uri, *each.aliases))
        yield from ((f"resource {prefix}", {}) for each in pack.templates for prefix in each.prefixes)


def _routes():
    for route in control.api_routes(packs()):
        name = f"route {route.method} /api{route.path}"
        yield from _given(name, route.arguments) if route.arguments else [(name, {"types": ["object"]})]
    yield from ((f"route GET {path}", {}) for path in agent_port.DESCRIPTIONS)
    yield from ((f"route {method} {path}", {}) for method, path in endpoints.handlers(Endpoint("https://host")))


def _commands(app, defaults, words=("deskhand",)):
    yield (path := f"command {' '.join(words)}"), {}
    place = 0
    for argument in app.assemble_argument_collection(default_parameter=defaults) if app.default_command else ():
        if argument.children or not argument.parse:
            continue
        facts = {"required": True} if argument.required else {}
        facts |= {"values": list(choices)} if (choices := argument.get_choices()) else {}
        flags = [name for name in argument.names if name.startswith("-")]
        place += not flags
        yield from ((f"{path}.{name}", facts) for name in flags or [f"#{place}"])
    for name in app:
        if not name.startswith("-"):
            yield from _commands(app[name], defaults, (*words, name))


def _python():
    def named(path, thing):
        yield path, {}
        if inspect.isfunction(thing) or (inspect.isclass(thing) and inspect.isfunction(vars(thing).get("__init__"))):
            for name, parameter in inspect.signature(thing).parameters.items():
                yield f"{path}.({name})", {"required": True} if parameter.default is parameter.empty else {}

    for name in widget.__all__:
        yield from named(f"python deskhand.widget:{name}", thing := getattr(widget, name))
        for member, inner in vars(thing).items() if inspect.isclass(thing) else ():
            if not member.startswith(("_", "model_")):
                yield from named(f"python deskhand.widget:{name}.{member}", inner)


def current():
    variables = ((f"variable {name}", {"default": key}) for key, name in OTHER_VARIABLES.items())
    commands = _commands(app := build(), app.default_parameter)
    found = (*_tools(), *_routes(), *commands, *_given("setting", AllSettings), *variables, *_python())
    return json.loads(json.dumps(dict(sorted(found, key=lambda entry: entry[0]))))


def _narrowings(old, new):
    admitted = set(new.get("types", ())) | ({"integer"} if "number" in new.get("types", ()) else set())
    if "any" not in admitted and not set(old.get("types", ())) <= admitted:
        yield "takes fewer types"
    if "values" in new and not ("values" in old and all(value in new["values"] for value in old["values"])):
        yield "takes fewer values"
    yield from (f"has a higher {key}" for key in FLOORS if key in new and (key not in old or new[key] > old[key]))
    yield from (f"has a lower {key}" for key in CEILINGS if key in new and (key not in old or new[key] < old[key]))
    if "pattern" in new and new["pattern"] != old.get("pattern"):
        yield "has another pattern"
    if "default" in old and new.get("default") != old["default"]:
        yield "has another default"
    if new.get("required") and not old.get("required"):
        yield "is now required"


def breaks(old, new):
    found = [f"{path} is gone" for path in old if path not in new]
    for path, facts in new.items():
        if path in old:
            found += [f"{path} {how}" for how in _narrowings(old[path], facts)]
        elif facts.get("required") and path.rpartition(".")[0] in old:
            found.append(f"{path} is new and required")
    return found


def unannounced(broken, changelog=None):
    """Those breaks for which no row of the changelog has the whole name in backticks, and an upgrade step."""
    rows = [
        row.strip("| ").split(" | ") for row in (changelog or CHANGELOG.read_text()).splitlines() if row[:2] == "| "
    ]
    announced = [row[0] for row in rows if len(row) == 2]

    def is_announced(one):
        name = re.split(r" (?:is|takes|has) ", one)[0].partition(" ")[2]
        return any(f"`{name}`" in change and ("removed" in change or "is gone" not in one) for change in announced)

    return [one for one in broken if not is_announced(one)]


if __name__ == "__main__":
    now = current()
    if broken := unannounced(breaks(json.loads(SNAPSHOT.read_text()) if SNAPSHOT.exists() else {}, now)):
        raise SystemExit("\n".join([f"{SNAPSHOT.name} is not rewritten, since a program could break:", *broken]))
    SNAPSHOT.write_text("{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(now[key])}" for key in now) + "\n}\n")
