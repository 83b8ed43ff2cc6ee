"""`computer_plan`: what is checked before a plan runs, and what is told afterwards."""

import asyncio
from typing import Annotated, Any

from pydantic import Field

from deskhand.base.errors import Invalid, Outcome, Refused, Stage
from deskhand.gate.arguments import Result, validate
from deskhand.gate.call import Call, Cancelled
from deskhand.gate.catalog import INVOKE
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.reply import Reply
from deskhand.packs.plans import drafting
from deskhand.packs.plans.pack import pack
from deskhand.packs.plans.progress import Report, Waiting
from deskhand.packs.plans.recipes import Name, Recipes
from deskhand.packs.plans.references import references
from deskhand.packs.plans.runner import Failure, Runner
from deskhand.packs.plans.steps import Plan, every

NOT_STEPS = ("computer_plan", "recipe", INVOKE)
ASKING = ("approval_required", "confirmation_required")


class RunPlan(Plan):
    save_as_recipe: Annotated[Name, Field(min_length=1)] | None = None
    """If it succeeds, keep it as a draft recipe of this name."""


class Ran(Result):
    ok: bool = True
    failed_step: str | None = None
    error: dict[str, Any] | None = None
    steps: list[Report]
    recoveries: int | None = None
    recipe_id: str | None = None
    note: str | None = None


def require_sound(call: Call, plan: Plan) -> None:
    """So that a slip in the last step does not leave the first ones done."""
    for step in every(plan.steps):
        for name, arguments in step.calls():
            tool = call.services.catalog.resolve(name)
            if tool.name in NOT_STEPS:
                raise Invalid("invalid_arguments", f"{step.id}: {name} cannot be a step.", stage=Stage.VALIDATE)
            if step.kind == "wait_until" and name == step.tool and tool.changes:
                message = f"{step.id}: wait_until repeats its tool, and {name} can change things."
                raise Invalid("invalid_arguments", message, stage=Stage.VALIDATE)
            try:
                if not any(references(arguments)):
                    validate(tool.arguments, {key: arguments[key] for key in arguments if key != "idempotency_key"})
            except Invalid as error:
                error.message = f"{step.id}: {error.message}"
                raise


def _require_free(call: Call, plan: Plan) -> None:
    tabs = (arguments.get("tab_handle") for step in every(plan.steps) for _, arguments in step.calls())
    names = [f"browser_tab:{tab}" for tab in tabs if isinstance(tab, str)]
    for resource in plan.resources:
        if resource.kind == "browser_tab":
            names.append(f"browser_tab:{resource.id}")
        elif resource.kind in ("app", "native_app"):
            names.append(f"app:{resource.id.casefold()}")
        else:
            resolve = call.path_policy.readable if resource.mode == "read" else call.path_policy.writable
            names.append(f"path:{resolve(resource.id)}")
    for name in names:
        call.services.leases.require_free(name, call.session)


async def _checked(call: Call, args: RunPlan) -> Intent:
    outer = call.request.parent
    while outer:
        if outer.name == call.name:
            raise Invalid("invalid_arguments", "A plan cannot run another plan.")
        outer = outer.request.parent
    require_sound(call, args)
    if args.save_as_recipe:
        call.service(Recipes).require_room(len(args.model_dump_json()))
    # Each step takes the gate by itself.
    return Intent(Effect.CHANGE_OWN_DATA if args.save_as_recipe else Effect.READ, "Run a plan")


@pack.tool(
    uses_catalog=True,
    effect=Effect.READ,
    may=Effect.DESKTOP_INPUT | Effect.CHANGE_OWN_DATA,
    prepare=_checked,
    keywords="steps sequence workflow automate macro chain wait branch retry",
)
async def computer_plan(call: Call, args: RunPlan) -> Ran:
    """Run up to 16 tool calls in one. A stale element is found again by its role and name. A step that may have changed
    something is never repeated. wait_until repeats a reading tool until `until` holds; branch runs `then` or `else`.
    """
    _require_free(call, args)
    waiting, key = call.service(Waiting), call.services.state.keyed_hash(call.session.id, args.model_dump())
    runner = Runner(call, args, progress := await waiting.take(key))
    result = Ran(steps=[])
    try:
        await runner.run(args.steps)
    except asyncio.CancelledError:
        (cancelled := Cancelled()).outcome = Outcome.UNKNOWN if progress.changed else Outcome.NOT_EXECUTED
        raise cancelled from None
    except Failure as failure:
        result.ok, result.failed_step, result.error = False, progress.reports[-1].id, failure.error
    result.steps, result.recoveries = _shortened(progress.reports, call.max_bytes - 2048), progress.recoveries or None
    result.image = runner.image
    if (error := result.error) and error["code"] in ASKING and error["outcome"] == Outcome.NOT_EXECUTED:
        if not progress.changed:
            raise Refused(error["code"], error["message"], stage=Stage.APPROVAL, approval_id=error.get("approval_id"))
        progress.reports.pop()
        await waiting.keep(key, progress)
        result.note = "Once approved, the same plan goes on from that step. Use a new idempotency_key, if any."
    elif result.ok and args.save_as_recipe:
        recipe = drafting.draft(call, args.save_as_recipe, args, progress.results)
        await call.in_thread(call.service(Recipes).save, recipe)
        result.recipe_id, result.note = (
            recipe.recipe_id,
            f"It is a draft, to be activated with `recipe`. {drafting.warning(recipe) or ''}".strip(),
        )
    return result


def _shortened(reports: list[Report], max_bytes: int) -> list[Report]:
    """The last step gets most of the room. What a page looked like between two batches is of no use afterwards."""
    shown = []
    for report in reports[:-1]:
        kept = dict(report.result or {})
        if "actions" in kept:
            kept.pop("outline", None)
        brief = Reply.bounded(kept, max(max_bytes // 2 // len(reports), 400)).data
        shown.append(report.model_copy(update={"result": brief}))
    last = reports[-1]
    return [*shown, last.model_copy(update={"result": last.result and Reply.bounded(last.result, max_bytes // 2).data})]
