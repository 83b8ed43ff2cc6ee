"""Recipes in the control API."""

import asyncio
from typing import Any, Literal

from pydantic import Field

from deskhand.gate.arguments import Arguments
from deskhand.gate.services import Services
from deskhand.packs.plans import links, recipe_tool
from deskhand.packs.plans.pack import pack
from deskhand.packs.plans.parameters import Value
from deskhand.packs.plans.recipes import Recipe, Recipes, Status


class RecipeId(Arguments):
    recipe_id: str


class Run(RecipeId):
    values: dict[str, Value] = Field({})


class Move(RecipeId):
    move: Literal["activate", "pause"]


class Link(Arguments):
    url: str


@pack.routes.on("GET", "/recipes")
async def recipes(services: Services) -> Any:
    kept = services.get(Recipes)

    def described(recipe: Recipe) -> dict[str, Any]:
        calls = services.sessions.calls_of(services.sessions.id_of(links.CLIENT, (recipe.recipe_id,)))
        run = "waiting" if any(call.awaits_approval for call in calls) else "running" if calls else None
        facts = {"link": links.link_to(recipe), "run": run, "result": kept.results.get(recipe.recipe_id)}
        return recipe.model_dump(exclude_none=True) | facts

    return list(map(described, await asyncio.to_thread(kept.all)))


@pack.routes.on("POST", "/recipes/{recipe_id}/run")
async def run(services: Services, args: Run) -> Any:
    return await links.launch(services, args.recipe_id, args.values)


@pack.routes.on("POST", "/recipes/{recipe_id}/{move}")
def move(services: Services, args: Move) -> Any:
    """When the person activates a recipe they have reviewed it, which lifts its mark."""

    def edit(found: Recipe) -> None:
        if args.move == "activate":
            recipe_tool.activate(services, found)
            found.mark, found.held = None, False
        else:
            found.status, found.held = Status.PAUSED, True

    return services.get(Recipes).change(args.recipe_id, edit)


@pack.routes.on("DELETE", "/recipes/{recipe_id}")
def delete(services: Services, args: RecipeId) -> Any:
    return services.get(Recipes).delete(args.recipe_id)


@pack.routes.on("POST", "/links")
async def follow(services: Services, args: Link) -> Any:
    return await links.follow(services, args.url)
