"""Recipes in the control API."""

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
def recipes(services: Services) -> Any:
    return [one.model_dump(exclude_none=True) | {"link": links.link_to(one)} for one in services.get(Recipes).all()]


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
