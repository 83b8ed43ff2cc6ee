"""Making a plan that worked into a draft that can work again, and that holds no secret."""

import re
from typing import Any

from deskhand.base.state import State, new_id
from deskhand.base.text import compact
from deskhand.gate.call import Call
from deskhand.outbound.concealing import REFERENCE
from deskhand.outbound.secrets import MASK
from deskhand.packs.plans import parameters
from deskhand.packs.plans.recipes import Recipe
from deskhand.packs.plans.references import Results
from deskhand.packs.plans.steps import Plan
from deskhand.targeting.words import words

SEAL = re.compile(r"\[secret [0-9a-f]{10}\]")
_PASSING = re.compile(r'"(\w*element_id|\w+_handle)":"(?!\{\{)')
_SECURE = re.compile(r'^e\d+ \w+( "(?:[^"\\]|\\.)*"|)[^"\n]* (?:secure|password)\b', re.MULTILINE)
_SECRET_FIELD = re.compile(
    r"pass(word|code|phrase|wd)|secret|token|api.?key|authorization|cookie|\b(pin|otp|cvv|cvc)\b", re.IGNORECASE
)


def seal(state: State, secret: str) -> str:
    """What stands in a secret's place. Giving the secret as a `literal` finds it again."""
    return f"[secret {state.keyed_hash('recipe', secret)[:10]}]"


def draft(call: Call, name: str, plan: Plan, results: Results) -> Recipe:
    kept = plan.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"save_as_recipe"})
    _prepare(call.services.state, kept["steps"], results)
    kept["steps"] = _sealed(call, kept["steps"])
    mark = call.services.taints.source(call.session.id)
    return Recipe(recipe_id=new_id("rcp"), name=name, plan=kept, client=call.client, mark=mark)


def warning(recipe: Recipe) -> str | None:
    """An id is not turned into words: another row's button may have the same ones."""
    if found := sorted(set(_PASSING.findall(compact(recipe.plan)))):
        return f"It holds a literal {' and '.join(found)}, which will not last. Use words, the app's name or $ref."
    return None


def _prepare(state: State, steps: list[dict[str, Any]], results: Results) -> None:
    for step in steps:
        _prepare(state, [*step.get("then", ()), *step.get("else", ())], results)
        arguments = step.get("arguments", {})
        for passing in ("idempotency_key", "observation_id"):  # With the key, the next run would do nothing.
            arguments.pop(passing, None)
        done = results.get(step["id"], {}).get("actions")
        if isinstance(arguments.get("actions"), list) and isinstance(done, list):
            for action, outcome in zip(arguments["actions"], done, strict=False):
                if secure := _SECURE.findall(outcome.get("target", "")):
                    _seal_typed(state, action, [set(words(line)) for line in secure])


def _only_names(text: str) -> bool:
    """A parameter, or saved secrets after at most one plain word, as in `Bearer {{secret:NAME}}`."""
    rest, count = REFERENCE.subn("", text)
    return bool(parameters.PLACEHOLDER.fullmatch(text) or (count and re.fullmatch(r"([A-Za-z]{1,12} )?", rest)))


def _seal_typed(state: State, action: dict[str, Any], secure: list[set[str]]) -> None:
    values: dict[str, Any] = action["values"] if isinstance(action.get("values"), dict) else {}
    labels = [label for label in values if any(line.intersection(words(label)) for line in secure)] or list(values)
    for holder, name in ((action, "text"), (action, "value"), *((values, label) for label in labels)):
        if isinstance(holder.get(name), str | int) and not _only_names(str(holder[name])):
            holder[name] = seal(state, str(holder[name]))


def _sealed(call: Call, value: Any, label: str = "") -> Any:
    """`label` names the field that a value goes into."""
    if isinstance(value, list):
        return [_sealed(call, inner) for inner in value]
    if isinstance(value, dict):
        field = " ".join(str(value.get(name, "")) for name in ("query", "selector", "css_selector"))
        return {
            name: _sealed(call, inner, field if name in ("text", "value") else name) for name, inner in value.items()
        }
    if not isinstance(value, str) or not value or _only_names(value) or SEAL.fullmatch(value):
        return value
    if _SECRET_FIELD.search(label) or call.services.secrets.without_saved(value) != value:
        return seal(call.services.state, value)
    around = call.services.secrets.mask(value).split(MASK)
    if len(around) == 1:
        return value
    found = re.fullmatch("(.*?)".join(map(re.escape, around)), value, re.DOTALL)
    seals = [seal(call.services.state, secret) for secret in found.groups()] if found else []
    return "".join(map("".join, zip(around, [*seals, ""], strict=True))) if seals else seal(call.services.state, value)
