"""A recipe's parameters: their types, making one from a literal, and putting a value in so that it stays a value."""

import contextlib
import json
import re
from collections.abc import Callable, Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, quote_plus

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from deskhand.base.errors import Invalid
from deskhand.base.text import shorten
from deskhand.gate.arguments import Arguments

Value = str | bool | int | float
Kind = Literal["string", "integer", "number", "boolean", "date"]
ParameterName = Annotated[str, Field(pattern=r"^[A-Za-z_]\w{0,39}$")]
PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")
VALUE_LENGTH = 10_000
_TYPES: dict[str, Any] = {"integer": int, "number": Annotated[float, Field(allow_inf_nan=False)], "boolean": bool}
# These say what is done and to which element. A value never reaches them.
STRUCTURE = frozenset({"id", "kind", "tool", "type", "action", "$ref", "ref", "role", "element_id"})
FREE_NAMES = frozenset({"values", "headers", "env"})
CODE = frozenset({"command", "commands", "js", "script", "selector", "css_selector"})
# Such a word means the same inside any quotes and outside them.
_INERT = re.compile(r"\w[\w.,:@+/-]*")


class Parameter(Arguments):
    type: Kind = "string"
    description: Annotated[str, Field(max_length=300)] | None = None
    default: Value | None = None
    enum: Annotated[list[Value], Field(min_length=1, max_length=100)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for value in (*(self.enum or ()), self.default):
            if value is not None:
                self.read(value)
        return self

    def read(self, given: Value) -> Value:
        """Raises ValueError. Launchers give every value as text."""
        value = self._typed(given)
        if self.enum and value not in map(self._typed, self.enum):
            raise ValueError(f"must be one of {', '.join(map(str, self.enum))}")
        return value

    def _typed(self, given: Value) -> Value:
        if self.type == "string" and not isinstance(given, bool):
            if len(text := str(given)) > VALUE_LENGTH or "\0" in text:
                raise ValueError(f"must be text of at most {VALUE_LENGTH} characters")
            return text
        with contextlib.suppress(ValueError, ValidationError):
            if self.type == "date":
                return date.fromisoformat(str(given).strip()).isoformat()
            if self.type in _TYPES and (self.type == "boolean" or not isinstance(given, bool)):
                value: Value = TypeAdapter(_TYPES[self.type]).validate_python(given)
                return int(value) if self.type == "number" and float(value).is_integer() else value
        kinds = {"date": "a date, as YYYY-MM-DD", "boolean": "true or false", "integer": "a whole number"}
        raise ValueError(f"must be {kinds.get(self.type, 'a ' + self.type)}")


def read_values(parameters: Mapping[str, Parameter], given: Mapping[str, Value]) -> dict[str, Value]:
    if unknown := given.keys() - parameters.keys():
        has = ", ".join(parameters) or "none"
        raise Invalid("invalid_values", f"The recipe has no parameter {shorten(min(unknown), 60)!r}. It has: {has}.")
    values = {}
    for name, parameter in parameters.items():
        if (value := given.get(name, parameter.default)) is None:
            raise Invalid("invalid_values", f"The recipe needs a value for `{name}`.")
        try:
            values[name] = parameter.read(value)
        except ValueError as error:
            raise Invalid("invalid_values", f"`{name}` {error}.") from None
    return values


def rewritten(value: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    """Each plain value inside, through `change`, which is also given the name that it stands under."""
    if isinstance(value, dict):
        fixed = () if key in FREE_NAMES else STRUCTURE
        return {
            name: inner if name in fixed or name == "$ref" else rewritten(inner, change, name)
            for name, inner in value.items()
        }
    return [rewritten(inner, change, key) for inner in value] if isinstance(value, list) else change(key, value)


def with_placeholder(steps: Any, literal: Value, name: str) -> Any:
    """Only whole words are replaced: 10 is not in 2010."""
    placeholder, text = f"{{{{{name}}}}}", _text(literal)

    def change(key: str, value: Any) -> Any:
        if not isinstance(value, str):
            return placeholder if not isinstance(literal, str) and _text(value) == text else value
        forms = {text, *((quote(text, safe=""), quote_plus(text)) if key == "url" else ())}
        word = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
        before, after = ("(?<![A-Za-z0-9])" * _is_plain(text[0]), "(?![A-Za-z0-9])" * _is_plain(text[-1]))
        return re.sub(rf"(\{{\{{\w+\}}\}})|{before}(?:{word}){after}", lambda found: found[1] or placeholder, value)

    return rewritten(steps, change)


def filled(steps: Any, values: Mapping[str, Value]) -> Any:
    """In one pass, so a value that looks like a placeholder stays as it is."""

    def change(key: str, text: Any) -> Any:
        if not isinstance(text, str):
            return text
        whole = PLACEHOLDER.fullmatch(text)
        # With no string in it, text such as [{{tag}}] is words in brackets.
        in_json = _is_json(PLACEHOLDER.sub("0", text)) and ('"' in text or key not in ("text", "content"))

        def one(found: re.Match[str]) -> str:
            if found[1] not in values:
                return found[0]
            value = _text(values[found[1]])
            if key in CODE and not _INERT.fullmatch(value):
                raise Invalid(
                    "invalid_values",
                    f"`{found[1]}` goes into a {key}, so it must be one plain word. For other text, the step can take "
                    "it through `env` or `stdin`.",
                )
            if whole and key not in ("text", "content", "stdin") and _is_json(value):
                raise Invalid("invalid_values", f"`{found[1]}` must be a plain value, not a list or an object.")
            if in_json:
                return json.dumps(value, ensure_ascii=False)[1:-1]
            return quote(value, safe="") if key == "url" and not whole else value

        # A number goes in as text, which every argument reads by its own type. A condition compares as it is given.
        typed = whole and whole[1] in values and (key.endswith("equals") or isinstance(values[whole[1]], bool))
        return values[whole[1]] if whole and typed and key not in ("text", "content") else PLACEHOLDER.sub(one, text)

    return rewritten(steps, change)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _is_json(text: str) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), list | dict)
    return False
