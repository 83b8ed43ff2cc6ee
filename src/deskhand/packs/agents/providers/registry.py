"""Which providers there are, what each offers, and which one an agent gets."""

import asyncio
import difflib
import os
import shlex
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.base.errors import Invalid, NotFound, ToolError, Unavailable
from deskhand.base.paths import within
from deskhand.base.tasks import Tasks
from deskhand.base.text import shorten
from deskhand.gate.services import Services
from deskhand.packs.agents.providers.provider import Offer, Provider
from deskhand.packs.agents.running.programs import Programs
from deskhand.packs.agents.settings import AgentSettings
from deskhand.processes import environment

FRESH_SECONDS = 300
ALIASES = (("claude-code", "claude"), ("claude_code", "claude"))
# The daemon has the environment of whichever client started it, and that client's session is not the agent's.
OF_A_SESSION = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_SESSION", "CODEX_SANDBOX")


def named(entries: Iterable[str], name: str) -> list[str]:
    """The values that a setting of `name=value` entries has for one name."""
    return [entry.partition("=")[2] for entry in entries if entry.startswith(f"{name}=")]


def providers(settings: AgentSettings) -> dict[str, Provider]:
    from deskhand.packs.agents.providers.acp import Acp
    from deskhand.packs.agents.providers.claude import ClaudeCode
    from deskhand.packs.agents.providers.codex import Codex
    from deskhand.packs.agents.providers.opencode import OpenCode

    known: list[Provider] = [Codex(), ClaudeCode(), OpenCode()]
    for name, _, command in (entry.partition("=") for entry in settings.acp):
        try:
            known.append(Acp(name, shlex.split(command), named(settings.acp_files, name)))
        except ValueError as error:
            raise Invalid("invalid_setting", f"agents.acp: the command of {name} cannot be read: {error}.") from None
    return {provider.name: provider for provider in known}


@dataclass(frozen=True)
class Ready:
    provider: Provider
    program: str
    offer: Offer

    def check(self, model: str | None, reasoning: str | None) -> None:
        offer, title = self.offer, self.provider.title
        listed = next((each for each in offer.models if model and model in (each.id, each.alias_of)), None)
        if model and not listed and not offer.takes_any_model:
            close = difflib.get_close_matches(model, [each.id for each in offer.models], 3)
            hint = f"Did you mean {' or '.join(close)}?" if close else "See agent_catalog."
            raise Invalid("unknown_model", f"{title} has no model {model!r}. {hint}")
        levels = listed.reasoning if listed else offer.reasoning
        if reasoning and reasoning not in levels:
            hint = f"Use {', '.join(levels)}." if levels else "Leave it out."
            raise Invalid("unknown_reasoning", f"{model or title} has no reasoning level {reasoning!r}. {hint}")


@dataclass(frozen=True)
class Choice:
    ready: Ready
    model: str | None
    reasoning: str | None


class ProviderRegistry:
    def __init__(self, services: Services) -> None:
        self._services, self.tasks = services, Tasks()
        self._path: asyncio.Task[str] | None = None
        self._surveys: dict[str, tuple[object, float, asyncio.Task[Ready | ToolError]]] = {}

    @property
    def _settings(self) -> AgentSettings:
        return self._services.settings.last_good().of(AgentSettings)

    async def variables(self) -> dict[str, str]:
        self._path = self._path or self.tasks.start(environment.login_path(self._services.fork_server))
        inherited = {
            name: value for name, value in environment.inherited().items() if not name.startswith(OF_A_SESSION)
        }
        return inherited | dict(environment.UNATTENDED) | {"PATH": await asyncio.shield(self._path)}

    def _provider(self, name: str) -> Provider:
        known = providers(self._settings)
        if (provider := known.get(dict(ALIASES).get(name.lower(), name.lower()))) is None:
            raise NotFound("unknown_provider", f"There is no provider {shorten(name, 40)!r}. Use {', '.join(known)}.")
        return provider

    async def ready(self, name: str) -> Ready:
        """Raises if the provider is unknown, missing or logged out. Only a good answer is remembered."""
        provider, settings = self._provider(name), self._settings
        key, until, survey = self._surveys.get(provider.name, (None, 0, None))
        if survey is None or key != (settings.acp, settings.acp_files) or until < time.monotonic():
            survey = self.tasks.start(self._survey(provider))
            self._surveys[provider.name] = (settings.acp, settings.acp_files), time.monotonic() + FRESH_SECONDS, survey
        if isinstance(found := await asyncio.shield(survey), ToolError):
            self.forget(provider.name)
            raise found
        return found

    def forget(self, name: str) -> None:
        self._surveys.pop(name, None)

    async def everyone(self, only: str | None = None) -> list[tuple[Provider, Ready | ToolError]]:
        async def tried(provider: Provider) -> tuple[Provider, Ready | ToolError]:
            try:
                return provider, await self.ready(provider.name)
            except ToolError as error:
                return provider, error

        return await asyncio.gather(*map(tried, [self._provider(only)] if only else providers(self._settings).values()))

    async def choose(self, provider: str | None, model: str | None, reasoning: str | None) -> Choice:
        """The default model belongs to the default provider, and the default level to the default model."""
        default = self._settings
        ready = await (self.ready(name) if (name := provider or default.provider) else self._first_ready())
        if ready.provider.name == dict(ALIASES).get(default.provider, default.provider) and model in (
            None,
            default.model,
        ):
            model, reasoning = default.model or None, reasoning or default.reasoning or None
        ready.check(model, reasoning)
        return Choice(ready, model, reasoning)

    async def _first_ready(self) -> Ready:
        problems = []
        for name in providers(self._settings):
            try:
                return await self.ready(name)
            except ToolError as error:
                problems.append(error.message)
        raise Unavailable("no_provider", f"No provider is ready. {' '.join(problems)}")

    async def _survey(self, provider: Provider) -> Ready | ToolError:
        variables, workspaces = await self.variables(), self._services.path_policy().workspaces

        def trusted(path: str) -> bool:  # An agent could have put a program in a workspace.
            return not any(within(os.path.realpath(path), folder) for folder in workspaces)

        variables["PATH"] = ":".join(filter(trusted, variables["PATH"].split(":")))
        program = shutil.which(os.path.expanduser(provider.program), path=variables["PATH"])
        if program is None or not program.startswith("/") or not trusted(program):
            where = "is in a workspace, where agents could change it" if program else "is not installed"
            return Unavailable("provider_missing", f"{provider.title} {where}. {provider.install}")
        try:
            programs = Programs(lambda launch, streams, _: self._services.fork_server.start(launch, streams), variables)
            return Ready(provider, program, await provider.survey(program, programs))
        except ToolError as error:
            return error
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            return provider.broken(f"its settings or its answer could not be read ({error!r}).")
