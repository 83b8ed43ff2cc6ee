"""Input past a stated limit is refused, with the limit named. The schemas are walked, so a new bound is covered."""

import contextlib
import os
import re

import pytest
from pydantic.json_schema import GenerateJsonSchema

from deskhand.base.errors import Invalid
from deskhand.base.settings import MIB
from deskhand.base.settings_file import FIELDS, AllSettings
from deskhand.gate.arguments import validate
from deskhand.packs import packs
from deskhand.server.control.app import api_routes
from support.disk import put
from support.reference import widget_packs

PAST = {
    "maximum": lambda bound, _: bound + 1,
    "exclusiveMaximum": lambda bound, _: bound,
    "minimum": lambda bound, _: bound - 1,
    "exclusiveMinimum": lambda bound, _: bound,
    "maxLength": lambda bound, _: "x" * (bound + 1),
    "minLength": lambda bound, _: "x" * (bound - 1),
    "maxItems": lambda bound, item: [f"x{number}" if item == "x" else item for number in range(bound + 1)],
    "minItems": lambda bound, item: [item] * (bound - 1),
    "maxProperties": lambda bound, item: {f"k{number}": item for number in range(bound + 1)},
}
# By title: what passes the checks that a schema does not show.
GOOD = {"Condition": {"ref": "x", "exists": True}, "Parameter": {}}


class Unabridged(GenerateJsonSchema):
    """With the arguments that clients are not shown."""

    def generate_inner(self, schema):
        metadata = {key: value for key, value in schema.get("metadata", {}).items() if "annotation" not in key}
        return super().generate_inner({**schema, "metadata": metadata})


def forms(node, definitions):
    if "$ref" in node:
        return forms(definitions[node["$ref"].rpartition("/")[2]], definitions)
    if choices := node.get("anyOf") or node.get("oneOf"):
        beside = {key: node[key] for key in PAST if key in node}
        return [form | beside for choice in choices for form in forms(choice, definitions) if form != {"type": "null"}]
    return [node]


def example(node, definitions):
    form = forms(node if isinstance(node, dict) else {}, definitions)[0]
    if form.get("title") in GOOD:
        return GOOD[form["title"]]
    if "@" in form.get("pattern", ""):
        return "a@b.test"
    if "const" in form or "enum" in form:
        return form.get("enum", [form.get("const")])[-1]
    match form.get("type"):
        case "object":
            return {name: example(form["properties"][name], definitions) for name in form.get("required", ())}
        case "array":
            return [example(form.get("items"), definitions)] * form.get("minItems", 0)
        case "integer" | "number":
            return max(form.get("minimum", 1), 1)
    return True if form.get("type") == "boolean" else "x" * form.get("minLength", 1)


def breaches(node, definitions, path=()):
    """Each bound at or under a node: where it is, what it is, and a value that differs from a good one in that."""
    for form in forms(node, definitions) if len(set(path)) == len(path) < 5 else ():
        inner = form.get("items") or form.get("additionalProperties")
        inner = inner or next(iter(form.get("patternProperties", {}).values()), None)
        for kind in () if "prefixItems" in form else sorted(PAST.keys() & form.keys()):
            yield path, form[kind], PAST[kind](form[kind], example(inner, definitions))
        for name, child in form.get("properties", {}).items():
            for where, bound, value in breaches(child, definitions, (*path, name)):
                yield where, bound, example(form, definitions) | {name: value}
        for where, bound, value in breaches(inner, definitions, path) if isinstance(inner, dict) else ():
            yield where, bound, [value] * form.get("minItems", 1) if "items" in form else {"k": value}


def breaches_of(model):
    described = model.model_json_schema(schema_generator=Unabridged)
    return breaches(described, described.get("$defs", {}))


def names(message, path, bound):
    return path[-1] in message and re.search(
        rf"(?<![\d.]){int(bound) if bound == int(bound) else bound}(?!\d)", message
    )


def test_a_tool_refuses_what_is_past_a_bound_before_anything_else_and_names_both(desk):
    tools = {tool.name: tool for pack in (*packs(), *widget_packs()) for tool in pack.tools}
    desk.services.catalog.of_apps |= tools
    cases = [(name, *breach) for name, tool in tools.items() for breach in breaches_of(tool.arguments)]
    errors = [(name, path, bound, desk.refused(name, **given)) for name, path, bound, given in cases]
    assert len(cases) > 500
    assert {(error["code"], error["outcome"]) for *_, error in errors} == {("invalid_arguments", "not_executed")}
    assert [each for each in errors if not names(each[3]["message"], *each[1:3])] == []


def test_so_does_a_control_route():
    cases = [
        (each.arguments, *one) for each in api_routes(packs()) if each.arguments for one in breaches_of(each.arguments)
    ]
    assert len(cases) > 40
    for model, path, bound, given in cases:
        with pytest.raises(Invalid) as error:
            validate(model, given)
        assert names(error.value.message, path, bound), (model, path, error.value.message)


def test_so_does_a_setting(desk):
    cases = list(breaches_of(AllSettings))
    assert len(cases) > 40
    for path, bound, given in cases:
        error = desk.configure(**given).refused("list_directory")
        assert error["code"] == "invalid_settings" and names(error["message"], path, bound), error
        del desk._settings[path[0]]


def sparse(desk, name, size, start=b""):
    os.truncate(put(desk.work / name, start), size)
    return name


def plan_of(count):
    steps = [{"id": f"s{number}", "tool": "list_directory"} for number in range(count)]
    return [steps[0], {"id": "if", "kind": "branch", "conditions": [{"ref": "s0", "exists": True}], "then": steps[1:]}]


def patching(desk, text):
    put(desk.work / (path := ".github/workflows/ci.yml"), "on: push\njobs: {}\n" + text)
    return {
        "action": "apply_patch",
        "filePath": path,
        "patches": [{"kind": "workflow.set", "path": "name", "value": "a"}],
    }


def skill_of(desk, size):
    return str(desk.work / sparse(desk, "skill/SKILL.md", size))


BEYOND_SCHEMAS = [
    ("read_file", "200 MiB", lambda desk: {"path": sparse(desk, "a.pdf", 200 * MIB + 1, b"%PDF-1.4")}),
    ("read_file", "4096", lambda _: {"path": "a/" * 2049}),
    (
        "edit_file",
        "64 MiB",
        lambda desk: {"path": sparse(desk, "a", 64 * MIB + 1), "old_string": "a", "new_string": ""},
    ),
    ("write_file", "8 to 128", lambda _: {"path": "a", "content": "", "idempotency_key": "k" * 129}),
    ("write_file", "8 to 128", lambda _: {"path": "a", "content": "", "idempotency_key": "k" * 7}),
    ("run_command", "120,000", lambda _: {"command": "é" * 60_001}),
    ("document", "8 MiB", lambda desk: {"action": "read", "filePath": sparse(desk, "a.md", 8 * MIB + 1)}),
    ("document", "8 MiB", lambda _: {"action": "write", "filePath": "a.md", "content": "x" * (8 * MIB + 1)}),
    ("workflow", "512 KiB", lambda desk: patching(desk, "# " + "x" * 512 * 1024)),
    ("workflow", "64 deep", lambda desk: patching(desk, "env: " + "[" * 65 + "]" * 65)),
    ("computer_plan", "16 steps", lambda _: {"steps": plan_of(16)}),
    ("skill_register", "1 MiB", lambda desk: {"path": skill_of(desk, MIB + 1)}),
]


@pytest.mark.parametrize(("tool", "limit", "arguments"), BEYOND_SCHEMAS)
def test_a_limit_that_no_schema_holds_is_named_too(desk, tool, limit, arguments):
    error = desk.configure(profile="trusted", shell={"enabled": True}).refused(tool, **arguments(desk))
    assert limit in error["message"] and error["outcome"] == "not_executed", error
    assert desk.ok("history")["transactions"] == []


@pytest.mark.parametrize("path", ["/mcp", "/api/v2/read_file"])
def test_a_request_past_64_mib_is_told_the_limit(desk, path):
    headers = {"Authorization": f"Bearer {desk.services.tokens.issue('a')}", "Content-Length": str(64 * MIB + 1)}
    answer = desk.http("POST", f"http://127.0.0.1{path}", headers=headers)
    assert (answer.status_code, answer.json()["error"]["message"]) == (413, "The body is over 64 MiB.")


def test_so_is_a_request_to_the_control_port(desk):
    refused = desk.control("PUT", "settings/hidden", value=["x" * 64 * MIB], expect=413)
    assert refused["message"] == "The body is over 64 MiB."


@pytest.mark.parametrize(
    "text",
    [
        "hidden = " + "[" * 5000,
        "port = " + "9" * 5000,
        f"profile = '{'x' * MIB}'",
        "\n".join(map("k{} = 1".format, range(5000))),
    ],
    ids=["deep", "digits", "long", "many"],
)
def test_settings_that_are_too_much_in_any_way_get_a_short_refusal(desk, text):
    put(desk.state / "settings.toml", text)
    error = desk.refused("list_directory")
    assert error["code"] == "invalid_settings" and len(error["message"]) < 600


@pytest.mark.parametrize(
    "words",
    [("config", "set", "hidden", "[" * 5000), ("config", "set", "port", "9" * 5000), ("call", "read_file", "[" * 5000)],
    ids=["deep", "digits", "call"],
)
def test_so_do_a_commands_words(installed, words):
    assert len(installed.run(*words, expect=2)) < 600


@pytest.mark.parametrize("huge", [999_999_999, 10**400])
def test_a_setting_with_no_ceiling_may_be_as_high_as_anyone_types(desk, huge):
    numbers = [key for key, field in FIELDS.items() if field.annotation is int]
    for key in numbers:
        with contextlib.suppress(Invalid):
            desk.services.settings.set(key, huge)
    desk.services.settings.set("shell.enabled", True)
    desk.services.settings.set("profile", "trusted")
    desk.undo(desk.ok("write_file", path="a", content="a"))
    assert desk.ok("run_command", command="touch b")["undoable"]
    desk.services.tidy()
    desk.restart()
    assert desk.control("GET", "lessons") is not None and desk.services.settings.current().undo.keep_days > 36_500


def test_arguments_are_named_and_read_as_callers_spell_them(desk):
    assert "tabId, filePath" in desk.refused("document", action="outline", path="a.md")["message"]
    put(desk.work / "7", "Seven")
    assert desk.ok("document", action="read", filePath=7)["content"] == "Seven"


def test_a_flood_of_arguments_is_refused_by_its_number(desk):
    flood = dict.fromkeys(map(str, range(1001)), 1)
    assert "more than 1,000 arguments" in desk.refused("read_file", **flood)["message"]
