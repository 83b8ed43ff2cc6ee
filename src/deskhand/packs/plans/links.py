"""`deskhand://recipe/run?id=…` links. Any page can offer one, so the person is asked every time."""

import re
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from deskhand.base.errors import Conflict, Invalid, Refused, Retry, Stage, ToolError
from deskhand.gate.call import Request
from deskhand.gate.gate import Gate
from deskhand.gate.services import Services
from deskhand.gate.tokens import Caller, Client
from deskhand.packs.plans import recipe_tool
from deskhand.packs.plans.parameters import Value
from deskhand.packs.plans.recipes import Recipe, Recipes
from deskhand.person.inbox import Item, Kind, Notice

SCHEME, CLIENT = "deskhand", "launcher"
LINK_LENGTH, ANSWER_SECONDS = 8000, 120


def link_to(recipe: Recipe) -> str:
    return f"{SCHEME}://recipe/run?" + urlencode(
        {"id": recipe.recipe_id} | dict.fromkeys(recipe.parameters, ""), quote_via=quote
    )


def parse(link: str) -> tuple[str, dict[str, Value]]:
    try:
        parts = urlsplit(link if len(link) <= LINK_LENGTH else "")
        pairs = parse_qsl(parts.query, keep_blank_values=True, errors="strict", max_num_fields=64)
    except ValueError:
        raise Invalid("invalid_link", "The link's values are not readable text.") from None
    values: dict[str, Value] = dict(pairs)
    if (parts.scheme, parts.netloc, parts.path.rstrip("/")) != (SCHEME, "recipe", "/run") or "id" not in values:
        raise Invalid("invalid_link", f"A link is {SCHEME}://recipe/run?id=ID&name=value, in {LINK_LENGTH} characters.")
    if len(values) < len(pairs) or any(re.search(r"[\x00-\x1f]", value) for _, value in pairs):
        raise Invalid("invalid_link", "A link gives each value once, as one line of text.")
    return str(values.pop("id")), values


async def launch(services: Services, reference: str, values: dict[str, Value]) -> dict[str, Any]:
    """As an agent would, in a session of the recipe's own, so that what it reads marks no other."""
    recipe_id = services.get(Recipes).get(reference).recipe_id
    caller, arguments = (
        Caller(Client(CLIENT), (recipe_id,)),
        {"action": "run", "recipe_id": recipe_id, "values": values},
    )
    results = services.get(Recipes).results
    results.pop(recipe_id, None)
    try:
        results[recipe_id] = data = (await services.get(Gate).call(Request(caller, "recipe", arguments))).data
    except ToolError as error:
        results[recipe_id] = {"ok": False, "error": {"message": error.message}, "steps": []}
        raise
    finally:
        services.events.publish("recipes")
    return data


async def follow(services: Services, link: str) -> dict[str, Any]:
    async def tell(title: str, text: str, page: str = "recipes") -> None:
        await services.inbox.notify(Notice("Deskhand", title, services.secrets.mask(text), page), "Pop")

    try:
        reference, values = parse(link)
        plan = recipe_tool.ready(recipe := services.get(Recipes).get(reference), values)
        if not services.inbox.attended:
            await tell(
                f"Run {recipe.name}?", "Answer in `deskhand dashboard`, or see `deskhand approvals`.", "approvals"
            )
        await _ask(services, recipe, values, plan)
        if recipe_tool.ready(services.get(Recipes).get(recipe.recipe_id), values) != plan:
            raise Conflict("recipe_changed", f"{recipe.name} was changed while you were asked.")
        result = await launch(services, recipe.recipe_id, values)
    except ToolError as error:
        await tell("The link's recipe did not run", error.message)
        raise
    if result["ok"]:
        await tell(f"{recipe.name} is done", "Every step succeeded.")
    else:
        await tell(f"{recipe.name} stopped at {result['failed_step']}", result["error"]["message"])
    return result


async def _ask(services: Services, recipe: Recipe, values: dict[str, Value], plan: dict[str, Any]) -> None:
    tools = ", ".join(step.get("tool", "branch") for step in plan["steps"])
    lines = [f"Run the recipe {recipe.name} ({tools})", *(f"{name} = {value}" for name, value in values.items())]
    item = services.inbox.post(
        Item(
            services.state.keyed_hash("link", recipe.recipe_id, plan),
            *(Kind.APPROVAL, services.secrets.mask("\n".join(lines)), CLIENT, "", "recipe"),
            reason="A link asks for this. Any web page or message can hold such a link.",
            choices=("Run", "Cancel"),
            seconds=ANSWER_SECONDS,
        )
    )
    try:
        await services.inbox.ask(item, ANSWER_SECONDS, patient=True)
        answer = services.inbox.take(item)
    finally:
        services.inbox.withdraw(item)
    if not (answer and answer.yes):
        raise Refused("approval_denied", "It was not approved.", stage=Stage.APPROVAL, retry=Retry.NEVER_RETRY)
