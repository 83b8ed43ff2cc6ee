"""The skill tools."""

import difflib
import itertools
import os
from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, Field

from deskhand.base import paging, words
from deskhand.base.errors import Conflict, Invalid, NotFound, Refused, Retry
from deskhand.base.settings import MIB
from deskhand.base.text import Encoding, json_size, printable, shorten, truncate
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.skills import skill
from deskhand.packs.skills.catalog import Indexed, Origin, SkillCatalog, Survey, digest, file_in
from deskhand.packs.skills.pack import pack
from deskhand.packs.skills.skill import FILE, Skill
from deskhand.workspace import descriptors, protected
from deskhand.workspace.policy import over_rest

WRITE = Effect.CHANGE_OWN_DATA | Effect.REMEMBER
RESOURCE_LIMIT = 4 * MIB
PROBLEMS_SHOWN = 10


class Listed(BaseModel):
    name: str
    description: str
    origin: Origin


class Problem(BaseModel):
    path: str
    problem: str


class Skills(Result):
    skills: list[Listed]
    page: paging.Page
    problems: list[Problem] | None = None


def _survey(call: Call) -> Survey:
    return call.service(SkillCatalog).survey(call.settings, call.path_policy)


def _problem(call: Call, path: str, problem: str) -> Problem:
    if over_rest(call.settings):  # What is wrong may itself name another path.
        return Problem(path=os.path.basename(os.path.dirname(path)), problem="It cannot be used. Ask over MCP for why.")
    return Problem(path=path, problem=shorten(problem, 300))


def _problems(call: Call, survey: Survey) -> list[Problem] | None:
    found = [_problem(call, path, problem) for path, problem in survey.problems.items()]
    return found[:PROBLEMS_SHOWN] or None


def _page(call: Call, found: list[Indexed], limit: int, cursor: str | None, problems: list[Problem] | None) -> Skills:
    listed = [Listed(name=one.skill.name, description=one.skill.description, origin=one.origin) for one in found]
    max_bytes = call.max_bytes - json_size([problem.model_dump() for problem in problems or ()])
    skills, page = paging.numbered(listed, cursor, limit, max_bytes)
    return Skills(skills=skills, page=page, problems=problems)


class List(Arguments):
    limit: Annotated[int, Field(ge=1)] = 100
    cursor: str | None = None


@pack.tool(effect=Effect.READ, keywords="playbooks procedures instructions")
def skill_list(call: Call, args: List) -> Skills:
    """Every skill's name and description, and why any cannot be used."""
    survey = _survey(call)
    return _page(
        call, [one for _, one in sorted(survey.skills.items())], args.limit, args.cursor, _problems(call, survey)
    )


class Search(Arguments):
    query: Annotated[str, Field(min_length=1, max_length=2000)]
    limit: Annotated[int, Field(ge=1)] = 10
    cursor: str | None = None


@pack.tool(effect=Effect.READ, keywords="playbook procedure instructions how")
def skill_search(call: Call, args: Search) -> Skills:
    """Find the skills that suit a task."""
    return _page(call, _survey(call).search(args.query), args.limit, args.cursor, None)


def _at(call: Call, given: str) -> Skill:
    """The skill at a path that the agent may read."""
    path = call.path_policy.readable(given)
    if os.path.isdir(path):
        if not (file := file_in(path)):
            raise NotFound("skill_not_found", f"{call.path_policy.shown(path)} has no {FILE}.")
        path = call.path_policy.readable(file)
    if os.path.basename(path).lower() != FILE.lower():
        raise Invalid("invalid_skill", f"Give a skill's folder, or its {FILE}.")
    try:
        return skill.read(path)
    except Invalid as error:
        raise Invalid(error.code, f"{call.path_policy.shown(path)}: {error.message}") from None


def _named(call: Call, name: str) -> Indexed:
    survey = _survey(call)
    if found := survey.skills.get(key := words.plain(name)):
        return found
    for path, problem in survey.problems.items():
        if words.plain(os.path.basename(os.path.dirname(path))) == key:
            shown = _problem(call, path, problem)
            raise Invalid("invalid_skill", f"{shown.path}: {shown.problem}", retry=Retry.WAIT_FOR_USER)
    close = [survey.skills[other].skill.name for other in difflib.get_close_matches(key, survey.skills)]
    raise NotFound("skill_not_found", "No skill has that name. See skill_list.", candidates=close or None)


class Get(Arguments):
    name: Annotated[str, Field(max_length=200)] | None = None
    path: str | None = None
    """In place of `name`: a skill's folder, which is read without being registered."""
    resource: str | None = None
    """One of the skill's `resources`, to read in place of its instructions."""
    offset: Annotated[int, Field(ge=0)] = 0
    resource_limit: Annotated[int, Field(ge=0)] = 200


class Got(Result):
    name: str
    content: str
    description: str | None = None
    folder: str | None = None
    metadata: dict[str, str] | None = None
    resources: list[str] | None = None
    more_resources: bool | None = None
    warnings: list[str] | None = None
    truncated: bool | None = None
    next_offset: int | None = None


def _conceals(call: Call, one: Skill, path: str) -> bool:
    """The person may keep skills in a protected place, such as the state folder. Choosing it opens just the skills."""
    return call.path_policy.conceals(path) and not call.path_policy.conceals(one.path)


def _resources(call: Call, one: Skill) -> Iterator[str]:
    for folder, entries in descriptors.walk(one.folder):
        usable = (
            entry for entry in entries if not entry.name.startswith(".") and entry.name not in protected.REBUILDABLE
        )
        entries[:] = sorted(usable, key=lambda entry: entry.name)
        for entry in entries:
            path = os.path.join(folder, entry.name)
            if entry.is_file(follow_symlinks=False) and path != one.path and not _conceals(call, one, path):
                yield printable(os.path.relpath(path, one.folder))


def _resource_text(call: Call, one: Skill, name: str) -> str:
    if (name := os.path.normpath(name)) not in _resources(call, one):
        raise NotFound("resource_not_found", f"That is not one of the `resources` that skill_get lists for {one.name}.")
    with descriptors.open_file(os.path.join(one.folder, name)) as file:
        data = file.read(RESOURCE_LIMIT + 1)
    if len(data) > RESOURCE_LIMIT:
        raise Refused("resource_too_large", f"{name} is over {RESOURCE_LIMIT // MIB} MiB.", retry=Retry.NEVER_RETRY)
    if "\0" in (text := data.decode(Encoding.of(data).codec, "replace")):
        raise Invalid("not_text", f"{name} is not text.", retry=Retry.NEVER_RETRY)
    return text.removeprefix("\ufeff")


@pack.tool(effect=Effect.READ, keywords="load read use playbook instructions")
def skill_get(call: Call, args: Get) -> Got:
    """A skill's instructions and the list of its other files, or the text of one of those."""
    if bool(args.name) == bool(args.path):
        raise Invalid("invalid_arguments", "Give either `name` or `path`.")
    if args.path and over_rest(call.settings):
        raise Refused("mcp_only", "Over REST a skill is read by its `name` alone.", retry=Retry.FIX_ARGUMENTS)
    one = _at(call, args.path) if args.path else _named(call, args.name or "").skill
    got = Got(name=one.name, content="")
    if not args.resource and not args.offset:
        listed = list(itertools.islice(_resources(call, one), min(args.resource_limit, 10_000) + 1))
        sizes = itertools.accumulate(json_size(name) + 1 for name in listed)
        got.resources = listed[: min(args.resource_limit, sum(size <= call.max_bytes // 3 for size in sizes))]
        got.more_resources = len(got.resources) < len(listed) or None
        got.description, got.metadata, got.warnings = one.description, one.facts or None, list(one.warnings) or None
        got.folder = None if call.path_policy.conceals(one.path) or over_rest(call.settings) else printable(one.folder)
    rest = (_resource_text(call, one, args.resource) if args.resource else one.instructions)[args.offset :]
    got.content = truncate(rest, call.max_bytes - json_size(got.model_dump(mode="json")))
    if got.content != rest:
        got.truncated, got.next_offset = True, args.offset + len(got.content)
    return got


class Register(Arguments):
    path: str
    """A skill's folder, or its SKILL.md."""


class Registered(Result):
    ok: bool = True
    name: str
    warnings: list[str] | None


def _intent(one: Skill) -> Intent:
    text = f"{one.description}\n\n{one.instructions}"
    return Intent(WRITE, f"Register the skill {one.name}, from {printable(one.path)} ({digest(one)[:12]}):\n{text}")


async def _prepare_register(call: Call, args: Register) -> Intent:
    return _intent(await call.in_thread(_at, call, args.path))


@pack.tool(effect=WRITE, prepare=_prepare_register, keywords="add install import new")
def skill_register(call: Call, args: Register) -> Registered:
    """Make a skill in a workspace known to later conversations. Register it again after changing its SKILL.md."""
    one = _at(call, args.path)
    if _intent(one) != call.intent:
        raise Conflict("skill_changed", f"Its {FILE} changed during this call.", retry=Retry.SAFE_RETRY)
    other = _survey(call).skills.get(words.plain(one.name))
    if other and other.skill.path != one.path:
        raise Conflict("skill_name_taken", f"There is a skill named {one.name}. Give this one another `name`.")
    call.service(SkillCatalog).register(one)
    return Registered(name=one.name, warnings=list(one.warnings) or None)


class Named(Arguments):
    name: Annotated[str, Field(max_length=200)]


@pack.tool(effect=Effect.CHANGE_OWN_DATA, keywords="remove forget")
def skill_unregister(call: Call, args: Named) -> Registered:
    """Forget a registered skill. Its files stay."""
    library = call.service(SkillCatalog)
    if words.plain(args.name) not in _survey(call).skills and len(unusable := library.registered_in(args.name)) == 1:
        library.unregister(unusable[0])
        return Registered(name=args.name, warnings=None)
    if (one := _named(call, args.name)).origin is not Origin.REGISTERED:
        raise Refused(
            "not_registered", f"{one.skill.name} was not registered by an agent, so only the person removes it."
        )
    library.unregister(one.skill.path)
    return Registered(name=one.skill.name, warnings=None)


class Reindexed(Result):
    ok: bool = True
    skills: int
    removed: int
    broken: int
    problems: list[Problem] | None


@pack.tool(effect=Effect.CHANGE_OWN_DATA, keywords="reindex refresh rescan rebuild")
def skill_update_index(call: Call, args: Arguments) -> Reindexed:
    """Read every skill again, and forget the registered ones whose files are gone."""
    removed = call.service(SkillCatalog).start_afresh()
    survey = _survey(call)
    return Reindexed(
        skills=len(survey.skills), removed=removed, broken=len(survey.problems), problems=_problems(call, survey)
    )
