"""What a plan is made of."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from deskhand.gate.arguments import Arguments
from deskhand.packs.plans.references import Condition, references

STEP_LIMIT, ATTEMPT_LIMIT = 16, 4
Conditions = Annotated[
    list[Condition],
    BeforeValidator(lambda given: [given] if isinstance(given, dict) else given),
    Field(max_length=16),
]
# The schema spells conditions out once, and steps once. Strict clients reject a list that names no items.
_OBJECTS = WithJsonSchema({"type": "array", "items": {"type": "object"}})
MoreConditions = Annotated[Conditions, _OBJECTS]
Branch = Annotated[list["Step"], _OBJECTS, Field(max_length=STEP_LIMIT)]


class Again(Arguments):
    max_attempts: Annotated[int, Field(ge=1, le=ATTEMPT_LIMIT)] = 2
    backoff_ms: Annotated[int, Field(ge=0, le=5000)] = 200


class Fallback(Arguments):
    tool: str
    arguments: dict[str, Any] = Field({})
    postconditions: SkipJsonSchema[Conditions] = Field([])


class Step(Arguments):
    id: Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
    kind: Literal["tool", "wait_until", "branch"] = "tool"
    tool: str = ""
    arguments: dict[str, Any] = Field({})
    """{"$ref": "step.field.0"} stands for part of an earlier result."""
    preconditions: MoreConditions = Field([])
    postconditions: Conditions = Field([])
    retry: Annotated[Again, BeforeValidator(lambda n: {"max_attempts": n} if isinstance(n, int) else n)] | None = None
    fallback: Fallback | None = None
    until: MoreConditions = Field([])
    timeout_s: Annotated[float, Field(ge=0, le=60)] = 5
    poll_ms: Annotated[int, Field(ge=20, le=10_000)] = 150
    conditions: MoreConditions = Field([])
    then: Branch = Field([])
    otherwise: Branch = Field([], alias="else")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed, barred = {
            "tool": (("tool",), ("until", "conditions", "then", "otherwise")),
            "wait_until": (("tool", "until"), ("conditions", "then", "otherwise", "retry")),
            "branch": (("conditions",), ("tool", "arguments", "until", "retry", "fallback", "postconditions")),
        }[self.kind]
        if missing := [name for name in needed if not getattr(self, name)]:
            raise ValueError(f"A step of the kind {self.kind} needs `{missing[0]}`")
        if extra := [name.replace("otherwise", "else") for name in barred if getattr(self, name)]:
            raise ValueError(f"A step of the kind {self.kind} has no `{extra[0]}`. Set `kind`")
        if any(not condition.ref for condition in (*self.preconditions, *self.conditions)):
            raise ValueError("A condition that is tested before the step runs needs `ref`")
        return self

    def calls(self) -> list[tuple[str, dict[str, Any]]]:
        return [(one.tool, one.arguments) for one in (self, self.fallback) if one and one.tool]

    def steps_needed(self) -> set[str]:
        """Before it runs. What it tests afterwards may also name the step itself."""
        before = [*references([arguments for _, arguments in self.calls()])]
        before += [ref for condition in (*self.preconditions, *self.conditions) for ref in condition.references()]
        tested = (*self.postconditions, *self.until, *(self.fallback.postconditions if self.fallback else ()))
        after = {ref.partition(".")[0] for condition in tested for ref in condition.references()}
        return {ref.partition(".")[0] for ref in before} | (after - {self.id})


def every(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from every([*step.then, *step.otherwise])


class Resource(Arguments):
    kind: Literal["browser_tab", "app", "native_app", "path", "workspace", "file"]
    id: Annotated[str, Field(max_length=4096)]
    mode: SkipJsonSchema[Literal["read", "write"]] = "write"


def _spelled_out(given: Any) -> Any:
    return dict(zip(("kind", "id"), given.split(":", 1), strict=False)) if isinstance(given, str) else given


class Plan(Arguments):
    steps: Annotated[list[Step], Field(min_length=1, max_length=STEP_LIMIT)]
    max_seconds: Annotated[float, Field(gt=0, le=60)] = 45
    max_action_units: Annotated[int, Field(ge=1, le=320)] = 24
    """Each action of a batch is one, and so is any other call that changes something."""
    max_recoveries: Annotated[int, Field(ge=0, le=16)] = 4
    max_recovery_seconds: Annotated[float, Field(ge=0, le=60)] = 12
    resources: list[Annotated[Resource, BeforeValidator(_spelled_out)]] = Field([], max_length=32)
    """Nothing runs if another session is using one of these."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        earlier: set[str] = set()
        for step in every(self.steps):
            if step.id in earlier:
                raise ValueError(f"Two steps have the id {step.id}")
            if unknown := step.steps_needed() - earlier:
                raise ValueError(f"{step.id} refers to {min(unknown)[:64]!r}, which is not an earlier step")
            earlier.add(step.id)
        if len(earlier) > STEP_LIMIT:
            raise ValueError(f"A plan has at most {STEP_LIMIT} steps, with those of its branches")
        return self
