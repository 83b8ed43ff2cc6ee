"""The panel's tools. They take the gate like any other, and no agent discovers them."""

from base64 import b64encode
from typing import Any

from deskhand import __version__
from deskhand.base.errors import Refused, Retry
from deskhand.base.settings import Settings
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.gate.pack import APP_TYPE, Resource
from deskhand.packs.agents import control as agents
from deskhand.packs.agents.pack import pack
from deskhand.packs.agents.panel import page
from deskhand.packs.agents.settings import AgentSettings
from deskhand.workspace.policy import Narrowed

URI = "ui://deskhand/panel"
PLACES = [{"type": "global"}, {"type": "thread"}]  # The sidebar, and beside a conversation.
ICON = (
    b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="6 6 20 20" fill="none" stroke="currentColor" stroke-width="1.5"'
    b' stroke-linecap="round" stroke-linejoin="round">'
    b'<path d="M13 9 8.5 13.5 13 18M9 13.5h9.5a5 5 0 0 1 0 10H14"/></svg>'
)
OPENS_PANEL = {
    "title": "Deskhand",
    "icons": [{"src": f"data:image/svg+xml;base64,{b64encode(ICON).decode()}", "mime_type": "image/svg+xml"}],
    "meta": {"ui": {"resourceUri": URI, "entrypoints": PLACES}, "openai/ui": {"entrypoints": PLACES}},
}
FOR_PANEL = {"meta": {"ui": {"visibility": ["app"]}}}
TOOLS_SHOWN, AGENTS_SHOWN = 5, 8


def closed(settings: Settings) -> Refused | None:
    if not settings.panel:
        return Refused("panel_disabled", "The panel is off. The person can run `deskhand config set panel true`.")
    if not (isinstance(settings, Narrowed) and settings.shows_apps):
        return Refused("panel_unsupported", "This client does not show apps.", retry=Retry.NEVER_RETRY)
    return None


pack.resources.append(
    Resource(
        URI,
        "Deskhand",
        "The panel inside the chat.",
        page.document,
        APP_TYPE,
        needs=closed,
        meta={"ui": {"csp": {"connectDomains": [], "resourceDomains": []}, "prefersBorder": True}},
    )
)


class Overview(Result):
    """Counts and labels. No path, command, prompt or argument of any client's is here."""

    version: str
    profile: str
    today: dict[str, Any] | None
    """Left out while activity is not recorded."""
    agents: dict[str, Any]
    default_agent: dict[str, str]
    notifications: bool


@pack.tool(effect=Effect.READ, needs=closed, app=OPENS_PANEL)
async def deskhand_panel(call: Call, args: Arguments) -> Overview:
    """Show the person Deskhand's panel: today's activity, delegated agents, their tokens and the default agent."""
    settings, summary = call.settings, await agents.summary(call.services)
    tools = (await call.in_thread(call.services.activity.usage, 1))["tools"]
    today = {figure: sum(tool[figure] for tool in tools) for figure in ("calls", "problems")}
    today["tools"] = [{"tool": tool["tool"], "calls": tool["calls"]} for tool in tools[:TOOLS_SHOWN]]
    shown = [agent | {"label": call.services.activity.redacted(agent["label"])} for agent in summary["agents"]]
    return Overview(
        version=__version__,
        profile=settings.profile,
        today=today if settings.activity.enabled else None,
        agents=summary | {"agents": shown[:AGENTS_SHOWN]},
        default_agent=settings.of(AgentSettings).model_dump(include={"provider", "model", "reasoning"}),
        notifications=settings.of(AgentSettings).notify,
    )


class Providers(Result):
    providers: list[dict[str, Any]]


@pack.tool(effect=Effect.READ, needs=closed, app=FOR_PANEL)
async def deskhand_panel_providers(call: Call, args: Arguments) -> Providers:
    """The providers and models that the panel offers."""
    found = (await agents.catalog(call.services))["providers"]
    # Why one is not ready is in the provider's own words, which can name an account.
    return Providers(providers=[{key: value for key, value in each.items() if key != "problem"} for each in found])


class Saved(Result):
    default_agent: dict[str, str]


@pack.tool(effect=Effect.CHANGE_OWN_DATA, needs=closed, app=FOR_PANEL)
async def deskhand_panel_save(call: Call, args: agents.DefaultChoice) -> Saved:
    """Save the default agent that the person picked in the panel, once its provider has confirmed it."""
    saved = await agents.save_default(call.services, args)
    await call.in_thread(call.services.setting_changes.note, call.client, call.session.id)
    return Saved(default_agent=saved)
