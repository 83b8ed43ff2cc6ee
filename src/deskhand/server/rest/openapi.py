"""The OpenAPI description, written from the tools' own models."""

import re
import typing
from collections.abc import Iterable
from types import GenericAlias
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from deskhand.base.errors import Outcome, Retry, Stage
from deskhand.base.manifest import manifests
from deskhand.base.text import shorten
from deskhand.gate.tool import Tool
from deskhand.server.rest.calls import PREFIX

API_VERSION = "2.0.0"
# A GPT takes at most 30 operations. tool_invoke reaches the rest.
ACTIONS = tuple(name for manifest in manifests() for name in manifest.gpt_actions)
ACTION_DESCRIPTION = 300
FAILURES = (
    "400 bad arguments; 401 no valid token; 403 refused by the profile, a path rule or the person; 404 no such tool or "
    "thing; 409 conflict; 413 too large; 422 the tool could not do it; 424 something it needs is missing or did not "
    "answer; 429 too many requests; 500 a fault in Deskhand; 503 Deskhand is stopping."
)


class _Results(GenerateJsonSchema):
    """A field that is null is left out of a result, and a reply that is cut to fit may lose any other."""

    def field_is_required(self, *_: Any, **__: Any) -> bool:
        return False

    def field_title_should_be_set(self, _: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def normalize_name(self, name: str) -> str:
        """Where two models share a name, each is told by its pack, and not by a module that may move."""
        return super().normalize_name(re.sub(r"^deskhand\.(?:packs\.)?(\w+)\.(?:\w+\.)*", r"\1_", name))


def document(tools: Iterable[Tool], server: str) -> dict[str, Any]:
    results = {tool: typing.get_type_hints(tool.run).get("return", Any) for tool in tools}
    # As one schema, of which pydantic keeps only the definitions that are referred to. Its `json_schemas` keeps others
    # too, and which ones depends on the tools that have been called so far.
    every_result: Any = GenericAlias(tuple, tuple(results.values()))
    together = TypeAdapter(every_result).json_schema(
        mode="serialization", ref_template="#/components/schemas/{model}", schema_generator=_Results
    )
    described = zip(results, together.get("prefixItems", ()), strict=True)
    paths = {PREFIX + tool.name: {"post": _operation(tool, result)} for tool, result in described}
    return _frame(paths, together.get("$defs", {}), server)


def actions(tools: Iterable[Tool], server: str) -> dict[str, Any]:
    """For the GPT editor, which wants short descriptions, no references, and properties on every object."""
    chosen, paths = {tool.name: tool for tool in tools}, {}
    for tool in filter(None, map(chosen.get, ACTIONS)):
        operation = _operation(tool, {"type": "object", "properties": {"ok": {"type": "boolean"}}})
        operation["description"] = shorten(tool.description, ACTION_DESCRIPTION)
        operation["x-openai-isConsequential"] = tool.changes
        operation["requestBody"]["content"] = _json(_without_open_objects(tool.input_schema))
        del operation["responses"]["default"]
        paths[PREFIX + tool.name] = {"post": operation}
    frame = _frame(paths, {}, server)
    del frame["components"]["responses"]
    return frame


def _without_open_objects(schema: dict[str, Any]) -> dict[str, Any]:
    """A GPT cannot fill an object that has no properties. Every tool takes JSON text in an object's place."""
    open_objects = {
        name: {"type": "string", "description": f"A JSON object, as text. {shape.get('description', '')}".strip()}
        for name, shape in schema["properties"].items()
        if shape.get("type") == "object" and "properties" not in shape
    }
    return schema | {"properties": schema["properties"] | open_objects}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _operation(tool: Tool, result: dict[str, Any]) -> dict[str, Any]:
    return {
        "operationId": tool.name,
        "tags": [tool.pack],
        "description": tool.description,
        "requestBody": {"required": bool(tool.input_schema.get("required")), "content": _json(tool.input_schema)},
        "responses": {
            "200": {"description": "It ran. `ok: false` reports a failure.", "content": _json(result)},
            "default": {"$ref": "#/components/responses/Failure"},
        },
    }


def _frame(paths: dict[str, Any], schemas: dict[str, Any], server: str) -> dict[str, Any]:
    contract = {"code": {"type": "string"}, "message": {"type": "string"}}
    for name, words in (("stage", Stage), ("outcome", Outcome), ("retry", Retry)):
        contract[name] = {"type": "string", "enum": [word.value for word in words]}  # type: ignore[dict-item]
    error = {"type": "object", "required": list(contract), "properties": contract}
    failure = {"type": "object", "required": ["error"], "properties": {"error": error}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Deskhand", "version": API_VERSION, "description": "Tools on a person's own computer."},
        "servers": [{"url": server}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Failure": {"description": FAILURES, "content": _json(failure)}},
            "schemas": schemas,
        },
    }
