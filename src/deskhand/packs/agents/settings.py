import re
from typing import Annotated

from pydantic import AfterValidator, Field

from deskhand.base.settings import DAYS, Count, Host, Section, setting


def _named(value: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not (found := re.fullmatch(rf"\s*([a-z][a-z0-9_-]{{0,31}})\s*=\s*({value})\s*", text)):
            raise ValueError(f"write {text!r} as a name in lower case, = and a value, such as {example!r}")
        return f"{found[1]}={found[2]}"

    return AfterValidator(check)


class AgentSettings(Section):
    key = "agents"
    group = "Delegated agents"
    provider: str = setting("", "The provider of an agent that names none. Empty: the first that is ready.")
    model: str = setting("", "That provider's model. Empty: its own default.")
    reasoning: str = setting("", "That model's reasoning level. Empty: its own default.")
    acp: list[Annotated[str, _named(r"\S(?:.*\S)?", "gemini=gemini --acp")]] = setting(
        [], 'More providers, which speak the Agent Client Protocol, each as "name=command".'
    )
    acp_files: list[Annotated[str, _named(r"~/\S(?:.*\S)?", "gemini=~/.gemini/settings.json")]] = setting(
        [], 'Files that such a provider needs in the sandbox, such as its login, each as "name=~/path".'
    )
    variables: list[Annotated[str, _named(r"[A-Za-z_]\w*", "gemini=GEMINI_API_KEY")]] = setting(
        [], 'Secret variables that a provider keeps in the sandbox, beside its usual ones, each as "name=VARIABLE".'
    )
    hosts: list[Host] = setting([], "Hosts that a provider in the sandbox may reach, beside its model's own.")
    limit: Count = setting(8, "Agents that run at once.", variable="MAC_MCP_AGENT_GLOBAL_ACTIVE_LIMIT")
    provider_limit: Count = setting(
        8, "Agents of one provider that run at once.", variable="MAC_MCP_AGENT_PROVIDER_LIMIT"
    )
    provider_limits: list[Annotated[str, _named(r"[1-9]\d{0,3}", "codex=2")]] = setting(
        [], 'In place of provider_limit for some, each as "name=number".'
    )
    queue_limit: Count = setting(
        1000, "Agents that may wait for their turn.", variable="MAC_MCP_AGENT_ADMISSION_QUEUE_LIMIT"
    )
    lease_seconds: Annotated[Count, Field(ge=5)] = setting(
        60,
        "Seconds after which an agent that Deskhand has lost touch with gives up its place.",
        variable="MAC_MCP_AGENT_ADMISSION_TTL_S",
    )
    timeout_s: Count = setting(1800, "Seconds for which an agent may run, unless it is given others.")
    idle_timeout_s: Count = setting(600, "Seconds for which it may show no sign of life, likewise.")
    keep_days: Annotated[int, Field(ge=0), DAYS] = setting(
        7,
        "Days for which finished agents are kept. Unapplied work stays. 0: the latest 500, however old.",
        variable="MAC_MCP_AGENT_WORKTREE_RETENTION_DAYS",
    )
    lesson_days: Annotated[int, Field(ge=0), DAYS] = setting(
        365, "Days for which an unused lesson is kept. 0: for ever."
    )
    notify: bool = setting(False, "Show a notification, with a label and nothing else, when an agent or team ends.")
