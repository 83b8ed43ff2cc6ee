"""Tools' arguments and results: validation, and the schema that clients are shown."""

import contextlib
import functools
import json
import typing
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from deskhand.base.errors import Invalid, Stage
from deskhand.base.text import shorten
from deskhand.gate.docstrings import WithDocstrings

PROBLEMS_SHOWN, NAME_LIMIT = 5, 1000
# With room to add two of them and still fit what the system and the database take.
LARGEST = 2**61
TELLING = (
    *("command", "action", "path", "file_path", "source", "destination", "pattern", "query"),
    *("job_id", "pid", "transaction_id", "since"),
)


def _kinds(annotation: Any) -> set[Any]:
    """The plain types that an annotation admits: `list[str] | None` gives list and NoneType."""
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _kinds(inner[0])
    if origin in (list, dict) or not inner:
        return {origin or annotation}
    return {kind for part in inner for kind in _kinds(part)}


@functools.lru_cache(512)
def _as_given(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """The fields, by the names that callers use."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def added(default: Any) -> Any:
    """The default of an argument that a released tool has gained. While it holds that, it is left out of the call's
    fingerprint, so an `idempotency_key` from before the upgrade still replays.
    """
    return Field(default, exclude_if=lambda given: given == default)


class Arguments(BaseModel):
    """Values are coerced by their declared type alone, never by what they look like."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    def gist(self) -> str:
        """What a call is about, for the record. Content, typed text and bodies are never part of it."""
        return " ".join(str(value) for value in map(vars(self).get, TELLING) if value not in (None, "", "."))

    @model_validator(mode="before")
    @classmethod
    def _as_declared(cls, given: Any) -> Any:
        if not isinstance(given := _parsed(given), dict):
            return given
        if len(given) > NAME_LIMIT:  # Or each would be refused in its own words, which takes long.
            raise ValueError(f"There are more than {NAME_LIMIT:,} arguments")
        # Clients that must send every field send null for those that they leave to the default.
        values = {name: value for name, value in given.items() if value is not None}
        fields = _as_given(cls)
        for name, value in values.items():
            if (field := fields.get(name) or cls.model_fields.get(name)) and field.annotation is not type(value):
                kinds = _kinds(field.annotation)
                if str not in kinds and kinds & {list, dict}:
                    values[name] = _parsed(value)
                elif str in kinds and type(value) is int:
                    values[name] = str(value)
        return values

    @model_validator(mode="after")
    def _countable(self) -> Self:
        for name, value in vars(self).items():
            if type(value) is int and abs(value) > LARGEST:
                raise ValueError(f"`{name}` is too large a number")
        return self


A = TypeVar("A", bound=Arguments)


def _parsed(value: Any) -> Any:
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def validate(model: type[A], given: Any, *, for_person: bool = False) -> A:
    """A model can use a regular expression in an error. A person is not shown one."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = error.errors(include_input=False)
        sentences = []
        for problem in problems[:PROBLEMS_SHOWN]:
            name = shorten(".".join(map(str, problem["loc"])), 80)
            if problem["type"] == "missing":
                sentences.append(f"`{name}` is required.")
            elif problem["type"] == "extra_forbidden":
                sentences.append(f"`{name}` is not an argument.")
            elif for_person and problem["type"] == "string_pattern_mismatch":
                sentences.append(f"`{name}` is empty, or holds a character that it cannot have.")
            else:
                said = problem["msg"].removeprefix("Value error, ").replace(" after validation", "")
                sentences.append(f"`{name}`: {said}." if name else f"{said}.")
        if any(problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1 for problem in problems):
            sentences.append(f"The arguments are: {', '.join(_as_given(model)) or 'none'}.")
        raise Invalid("invalid_arguments", " ".join(sentences), stage=Stage.VALIDATE) from None


def schema(model: type[BaseModel]) -> dict[str, Any]:
    """The model's JSON schema with all that costs tokens and tells a model nothing left out, and no references."""
    full = model.model_json_schema(schema_generator=WithDocstrings)

    def lean(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            node = full["$defs"][node["$ref"].rpartition("/")[2]] | node
        if len(choices := [choice for choice in node.get("anyOf", ()) if choice != {"type": "null"}]) == 1:
            return lean(choices[0] | {key: value for key, value in node.items() if key != "anyOf"})
        kept: dict[str, Any] = {
            key: node[key] for key in ("type", "enum", "description", "required", "maximum", "maxItems") if key in node
        }
        if node.get("default"):
            kept["default"] = node["default"]
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                kept[key] = lean(node[key])
        # Or some models send {}.
        if kept.get("type") == "object" and "properties" not in node:
            kept.setdefault("additionalProperties", True)
        if "properties" in node:
            kept.pop("description", None)
            kept["properties"] = {name: lean(inner) for name, inner in node["properties"].items()}
        return kept

    return lean(full)


@dataclass(frozen=True)
class Image:
    data: bytes
    media_type: str


class Result(BaseModel):
    """Fields that are None are left out of the reply."""

    model_config = ConfigDict(defer_build=True)

    image: Image | None = Field(default=None, exclude=True)
    media: tuple[Image, ...] = Field(default=(), exclude=True)
    """Pictures and sounds from another server, of which there may be several."""
