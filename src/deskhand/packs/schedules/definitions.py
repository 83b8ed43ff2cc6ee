"""From what was asked for to a definition with its names resolved, and from that to the words that the person reads."""

import asyncio
import json
import os
import re
import time
from typing import Any

from deskhand.base.errors import Invalid
from deskhand.base.settings import Profile
from deskhand.base.state import new_id
from deskhand.base.text import printable, visible
from deskhand.gate.call import Request
from deskhand.gate.gate import Gate
from deskhand.gate.limits import Limits
from deskhand.gate.services import Services
from deskhand.gate.tokens import Caller, Client
from deskhand.packs.schedules import cron
from deskhand.packs.schedules.records import Definition, Wanted
from deskhand.workspace import globs
from deskhand.workspace.policy import PathPolicy

READER = "schedule:"
"""The client that reads recipes, in sessions that do nothing else."""


async def resolve(
    services: Services, wanted: Wanted, author: str, profile: Profile = Profile.TRUSTED, mark: str | None = None
) -> Definition:
    path_policy = services.path_policy(Limits(profile).narrow(services.settings.current()))
    facts = {name: getattr(wanted, name) for name in Wanted.model_fields}
    facts |= await asyncio.to_thread(_places, path_policy, wanted)
    if wanted.cron:
        zone = cron.named_zone(wanted.timezone or "UTC")
        if await asyncio.to_thread(cron.next_time, wanted.cron, zone, time.time()) is None:
            raise Invalid("invalid_cron", f"No day fits {wanted.cron!r}.")
    if wanted.recipe:
        facts |= await read_recipe(services, wanted.recipe)
        _require_values(wanted, facts["recipe_plan"]["parameters"])
    return Definition.model_validate(facts | {"author": author, "profile": profile, "mark": mark})


def _folder(path_policy: PathPolicy, given: str) -> str:
    if not os.path.isdir(path := path_policy.readable(given)) or printable(path) != path:
        raise Invalid("not_a_folder", f"{path_policy.shown(path)} is not a folder with a name in UTF-8.")
    return path


def _places(path_policy: PathPolicy, wanted: Wanted) -> dict[str, str]:
    places = {"cwd": _folder(path_policy, wanted.cwd)}
    if wanted.on_file:
        parts = os.path.expanduser(wanted.on_file).split("/")
        fixed = next((at for at, part in enumerate(parts) if re.search(r"[*?\[{]", part)), len(parts) - 1)
        folder = os.path.join(places["cwd"], "/".join(parts[:fixed]) or ("/" if fixed else "."))
        pattern = "/".join(parts[fixed:])
        if not pattern or ".." in parts[fixed:] or os.path.isdir(os.path.join(folder, pattern)):
            raise Invalid("invalid_pattern", "Give a glob for files, such as 'inbox/*.pdf' or 'inbox/*'.")
        globs.translated([pattern])
        places |= {"folder": _folder(path_policy, folder), "on_file": pattern}
    return places


async def read_recipe(services: Services, reference: str) -> dict[str, Any]:
    """A definition's fields for a recipe as it is now."""
    asked = {"action": "inspect", "recipe_id": reference}
    reader = Caller(Client(READER), (new_id("read"),))
    try:
        found = dict((await services.get(Gate).call(Request(reader, "recipe", asked))).data)
    finally:
        services.sessions.disconnect(reader)
    if found.get("truncated"):
        raise Invalid("recipe_too_large", "That recipe is too long to be shown whole. The person can raise reply_kb.")
    names = {"recipe": found.pop("recipe_id"), "recipe_name": found.pop("name")}
    plan = {key: value for key, value in found.items() if key not in ("ok", "status", "summary", "undone")}
    return names | {"recipe_plan": {"parameters": {}} | plan}


def _require_values(wanted: Wanted, parameters: dict[str, Any]) -> None:
    given = {*(wanted.values or ()), *(["file"] if wanted.on_file and "file" in parameters else [])}
    if unknown := given - parameters.keys():
        raise Invalid("invalid_arguments", f"The recipe has no parameter {min(unknown)!r}.")
    if missing := {name for name, one in parameters.items() if one.get("default") is None} - given:
        raise Invalid("invalid_arguments", f"The recipe needs a value for {min(missing)!r}.")


def when(definition: Definition) -> str:
    if definition.cron:
        return cron.in_words(definition.cron) + (f" ({definition.timezone})" if definition.timezone else "")
    return f"When a file arrives at {definition.folder}/{definition.on_file}"


def what(definition: Definition) -> str:
    return definition.command or definition.prompt or f"The recipe {definition.recipe_name}"


def described(definition: Definition) -> str:
    """Whole. The author's own words come last, with every line indented, so that none can pass for Deskhand's."""
    limits = [
        f"{definition.timeout_s:g} s a run",
        f"{definition.runs_per_hour} runs an hour",
        f"{definition.max_failures} failures in a row" if definition.max_failures > 1 else "1 failure",
        *([f"{definition.max_runs} runs in all"] if definition.max_runs else []),
        *([f"the {definition.profile} profile"] if definition.profile is not Profile.TRUSTED else []),
    ]
    agent = " ".join(filter(None, (definition.provider, definition.model))) or "the default agent"
    plan = definition.recipe_plan and definition.recipe_plan | {"values": definition.values or {}}
    texts = {
        "Run" + ", with the network" * definition.network: definition.command,
        f"Without asking again, give {' '.join(agent.split())} this task": definition.prompt,
        f"Run the recipe {definition.recipe_name}": plan and json.dumps(plan, indent=1, ensure_ascii=False),
        "Roll it back unless this succeeds": definition.check,
    }
    lines = [" ".join(f"{when(definition)}, in {definition.cwd}.".split()), f"At most {', '.join(limits)}."]
    lines += ["You are told only when it fails."] * definition.quiet
    lines += [f"{title}:\n    " + "\n    ".join(text.split("\n")) for title, text in texts.items() if text]
    return visible("\n".join(lines))
