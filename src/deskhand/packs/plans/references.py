"""Reaching into earlier steps' results, for arguments and for conditions."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from deskhand.base.errors import Invalid
from deskhand.base.text import compact, shorten
from deskhand.gate.arguments import Arguments

REF = "$ref"
MISSING = object()
TESTS = ("exists", "equals", "not_equals", "truthy", "falsy", "contains")
Dotted = Annotated[str, Field(max_length=300)]
Results = Mapping[str, dict[str, Any]]


def follow(value: Any, path: str) -> Any:
    for part in filter(None, path.split(".")):
        if isinstance(value, dict):
            value = value.get(part, MISSING)
        elif isinstance(value, list) and re.fullmatch(r"-?\d{1,18}", part) and -len(value) <= int(part) < len(value):
            value = value[int(part)]
        else:
            return MISSING
    return value


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == [REF] and isinstance(value[REF], str)


def references(value: Any) -> Iterator[str]:
    if _is_reference(value):
        yield value[REF]
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from references(inner)


def resolved(value: Any, results: Results) -> Any:
    """What a reference brings in is data: references inside it are not followed."""
    if _is_reference(value):
        if (found := follow(dict(results), value[REF])) is MISSING:
            step = value[REF].partition(".")[0]
            has = f"has {', '.join(results[step])}" if step in results else "did not run"
            raise Invalid("reference_not_found", f"Nothing is at {shorten(value[REF], 100)}: {step} {has}.")
        return found
    if isinstance(value, dict):
        return {name: resolved(inner, results) for name, inner in value.items()}
    return [resolved(inner, results) for inner in value] if isinstance(value, list) else value


class Condition(Arguments):
    ref: Dotted | None = None
    """Into an earlier step: step.field.0"""
    path: Dotted | None = None
    """Into this step's own result."""
    exists: bool | None = None
    equals: Any = None
    not_equals: Any = None
    truthy: bool | None = None
    falsy: bool | None = None
    contains: Any = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.ref or self.path) or all(getattr(self, test) is None for test in TESTS):
            raise ValueError(f"A condition has `ref` or `path`, and one of {', '.join(TESTS)}")
        return self

    def references(self) -> list[str]:
        return [*filter(None, [self.ref]), *references([self.equals, self.not_equals, self.contains])]

    def unmet(self, results: Results, own: dict[str, Any] | None = None) -> str | None:
        """What was found, if the condition does not hold."""
        value = follow(follow(dict(results), self.ref) if self.ref else own, self.path or "")
        there = value is not MISSING
        equal, unequal, part = resolved([self.equals, self.not_equals, self.contains], results)
        holds = (
            self.exists in (None, there)
            and self.truthy in (None, there and bool(value))
            and self.falsy in (None, not (there and value))
            and (equal is None or _same(value, equal))
            and (unequal is None or not _same(value, unequal))
            and (part is None or _contains(value, part))
        )
        found = shorten(compact(value), 200) if there else "nothing"
        return None if holds else f"{shorten(compact(self.model_dump(exclude_none=True)), 300)} found {found}"


def _same(one: Any, other: Any) -> bool:
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, str):
        return str(part) in whole
    return isinstance(whole, list | dict) and any(_same(item, part) for item in whole)
