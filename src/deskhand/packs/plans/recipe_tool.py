"""`recipe`: keeping, shaping and running saved plans."""

import contextlib
import time
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from deskhand.base.errors import Invalid, NotFound, Refused
from deskhand.base.text import compact, json_size
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.services import Services
from deskhand.packs.plans import drafting, parameters
from deskhand.packs.plans.pack import pack
from deskhand.packs.plans.parameters import Kind, Parameter, ParameterName, Value
from deskhand.packs.plans.recipes import Name, Recipe, Recipes, Status

LISTED = {"recipe_id", "name", "summary", "status", "parameters"}


class Literally(Arguments):
    literal: Annotated[str, Field(min_length=1, max_length=parameters.VALUE_LENGTH)] | bool | float
    param: ParameterName
    type: Kind | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _number_kept(cls, given: Any, validated: Callable[[Any], Self]) -> Self:
        """Where text is allowed, `Arguments` makes text of a whole number, which would match no number in a step."""
        one = validated(given)
        is_whole = isinstance(given, dict) and type(given.get("literal")) is int
        return one.model_copy(update={"literal": given["literal"]}) if is_whole else one


class RecipeArguments(Arguments):
    action: Literal["list", "inspect", "update", "activate", "run", "pause", "resume", "delete"] = "list"
    recipe_id: Name | None = None
    name: Annotated[Name, Field(min_length=1)] | None = None
    summary: Annotated[str, Field(max_length=1000)] | None = None
    parameters: Annotated[dict[ParameterName, Parameter], Field(max_length=32)] = Field({})
    parameterize: Annotated[list[Literally], Field(max_length=32)] = Field([])
    """Turns each literal in the steps into the placeholder {{param}}."""
    values: dict[str, Value] = Field({})
    confirm: bool = False
    """Needed to activate and to delete."""
    include_drafts: bool = True
    offset: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.action != "list" and not self.reference:
            raise ValueError(f"{self.action} needs `recipe_id`")
        if self.action in ("activate", "delete") and not self.confirm:
            raise ValueError(f"To {self.action} a recipe, inspect it and then set `confirm`")
        return self

    @property
    def reference(self) -> str:
        return self.recipe_id or self.name or ""


class Told(Result):
    model_config = ConfigDict(extra="allow")

    ok: bool = True


async def _intent(call: Call, args: RecipeArguments) -> Intent:
    reads = args.action in ("list", "inspect", "run")  # A run's steps take the gate by themselves.
    return Intent(Effect.READ if reads else Effect.CHANGE_OWN_DATA, f"{args.action} the recipe {args.reference}")


@pack.tool(
    uses_catalog=True,
    effect=Effect.READ,
    may=Effect.CHANGE_OWN_DATA | Effect.DESKTOP_INPUT,
    prepare=_intent,
    keywords="saved plan macro routine shortcut automation repeat parameter",
)
async def recipe(call: Call, args: RecipeArguments) -> Told:
    """Plans that computer_plan saved. A draft is given parameters with update, then activated, then run with values."""
    recipes = call.service(Recipes)
    if args.action == "list":
        return _listed(await call.in_thread(recipes.all), args, call.max_bytes)
    if args.action == "run":
        return await _run(call, recipes.get(args.reference), args.values)
    if args.action == "inspect":
        found = recipes.get(args.reference)
        if found.mark:
            await call.taint(found.mark)
        return Told(**found.model_dump(include=LISTED, exclude_none=True), **found.plan)
    if args.action == "delete":
        return Told.model_validate({"deleted": (await call.in_thread(recipes.delete, args.reference)).recipe_id})
    changed = await call.in_thread(recipes.change, args.reference, lambda found: _edit(call, found, args))
    return Told.model_validate(
        changed.model_dump(include=LISTED, exclude_none=True) | {"note": drafting.warning(changed)}
    )


def _listed(recipes: list[Recipe], args: RecipeArguments, max_bytes: int) -> Told:
    wanted = [one for one in recipes if args.include_drafts or one.status is not Status.DRAFT][args.offset :]
    shown: list[dict[str, Any]] = []
    for one in wanted:
        if (
            max_bytes := max_bytes - json_size(facts := one.model_dump(include=LISTED, exclude_none=True))
        ) < 0 and shown:
            return Told.model_validate({"recipes": shown, "truncated": True, "next_offset": args.offset + len(shown)})
        shown.append(facts)
    return Told.model_validate({"recipes": shown})


async def _run(call: Call, found: Recipe, given: dict[str, Value]) -> Told:
    def note(ran: Recipe) -> None:
        ran.last_run_at, ran.last_run_ok = time.time(), reply.data["ok"]

    plan = ready(found, given)
    if found.mark:
        await call.taint(found.mark)
    reply = await call.invoke("computer_plan", plan, passed_on=True)
    with contextlib.suppress(NotFound):  # It was deleted as it ran.
        await call.in_thread(call.service(Recipes).change, found.recipe_id, note)
    return Told.model_validate(reply.data | {"recipe_id": found.recipe_id, "image": reply.image})


def ready(found: Recipe, given: dict[str, Value]) -> dict[str, Any]:
    """The arguments of computer_plan for one run."""
    found.require(Status.ACTIVE, "run")
    values = parameters.read_values(found.parameters, given)
    return found.plan | {"steps": parameters.filled(found.plan["steps"], values)}


def _edit(call: Call, found: Recipe, args: RecipeArguments) -> None:
    if found.held and args.action != "pause":
        raise Refused("recipe_held", f"The person paused {found.name}. Only they can resume it, in the dashboard.")
    if args.action == "update":
        _update(call, found, args)
    elif args.action == "activate":
        activate(call.services, found)
    else:
        found.require(Status.ACTIVE if args.action == "pause" else Status.PAUSED, args.action)
        found.status = Status.PAUSED if args.action == "pause" else Status.ACTIVE


def _update(call: Call, found: Recipe, args: RecipeArguments) -> None:
    said = [args.name or "", args.summary or "", *(one.model_dump_json() for one in args.parameters.values())]
    named = [f"{name}={one.default}" for name, one in args.parameters.items() if one.default is not None]
    if kind := call.services.secrets.find([*said, *named]):
        raise Invalid("secret_in_recipe", f"That holds {kind}. Give a secret as a value, at each run.")
    found.name = args.name or found.name
    found.summary = found.summary if args.summary is None else args.summary
    for one in args.parameterize:
        literal = int(one.literal) if isinstance(one.literal, float) and one.literal.is_integer() else one.literal
        steps = found.plan["steps"]
        if type(one.literal) is int:  # One that stands only inside text is text: 1001 may be A-1002 next time.
            as_number, as_text = (parameters.with_placeholder(steps, form, "x") for form in (literal, str(literal)))
            literal = str(literal) if as_number == as_text else literal
        kind_of_literal = {bool: "boolean", int: "integer", float: "number"}.get(type(literal))
        for form in (literal, drafting.seal(call.services.state, str(literal))):
            steps = parameters.with_placeholder(steps, form, one.param)
        if steps == found.plan["steps"]:
            raise Invalid("literal_not_found", f"The literal for `{one.param}` is in no step. Inspect the recipe.")
        found.plan["steps"] = steps
        if one.type or one.param not in found.parameters:
            found.parameters[one.param] = Parameter.model_validate({"type": one.type or kind_of_literal})
    found.parameters |= args.parameters
    if "id" in found.parameters:
        raise Invalid("invalid_arguments", "In a link, `id` names the recipe. Call the parameter something else.")
    if unused := found.parameters.keys() - set(parameters.PLACEHOLDER.findall(compact(found.plan))):
        raise Invalid("invalid_arguments", f"No step uses {{{{{min(unused)}}}}}. Add it with `parameterize`.")
    found.mark = found.mark or call.services.taints.source(call.session.id)
    if args.parameterize or args.parameters:
        found.status = Status.DRAFT


def activate(services: Services, found: Recipe) -> None:
    texts: list[str] = []
    parameters.rewritten(found.plan, lambda _, value: texts.append(parameters.PLACEHOLDER.sub("", str(value))))
    if any(map(drafting.SEAL.search, texts)) or services.secrets.find(texts):
        raise Invalid(
            "secret_in_recipe",
            "A step holds what looks like a password or key. Parameterize it, and give it as a value at each run.",
        )
    found.status = Status.ACTIVE
