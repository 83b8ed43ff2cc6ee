"""Read-only checks of this machine. Each says how many things it saw, and never what they were."""

from collections.abc import Awaitable, Callable

from deskhand import host
from deskhand.base.text import counted
from deskhand.conformance.checks import Agent, require
from deskhand.packs.desktop.desktop import Desktop

ADAPTERS = {
    "Finder": "selection",
    "Calendar": "find_events",
    "Reminders": "list_reminders",
    "Notes": "find_notes",
    "Mail": "find_messages",
    "Preview": "list_documents",
    "System Settings": "list_panes",
}


async def running_apps_and_their_windows_are_listed(agent: Agent) -> str:
    apps = (await agent.call("desktop_snapshot", app_limit=100, window_limit=500))["apps"]
    return f"{counted(len(apps), 'app')}, {counted(sum(len(app.get('windows', ())) for app in apps), 'window')}"


async def installed_apps_are_found(agent: Agent) -> str:
    require(apps := await agent.gate.services.get(Desktop).machine.installed(), "none")
    return counted(len(apps), "app")


async def the_screen_can_be_pictured(agent: Agent) -> str:
    return "{width} by {height}".format_map(await agent.call("screenshot"))


async def the_clipboard_is_read(agent: Agent) -> str:
    return counted(len((await agent.call("clipboard_get"))["content"]), "character")


async def the_volume_is_read(agent: Agent) -> str:
    return str((await agent.call("get_volume"))["level"])


async def the_brightness_is_read(agent: Agent) -> str:
    return str(await agent.gate.services.get(Desktop).machine.brightness())


async def files_are_searched(agent: Agent) -> str:
    return "source: {source}".format_map(await agent.call("spotlight_search", query="deskhand"))


def _adapter(app: str, action: str) -> Callable[[Agent], Awaitable[str]]:
    async def check(agent: Agent) -> str:
        return counted(len((await agent.call("app", app=app, action=action, timeout_s=90))["items"]), "item")

    check.__name__ = f"the adapter for {app} answers"
    return check


CHECKS = (
    running_apps_and_their_windows_are_listed,
    installed_apps_are_found,
    the_screen_can_be_pictured,
    the_clipboard_is_read,
    the_volume_is_read,
    the_brightness_is_read,
    files_are_searched,
    *(_adapter(app, action) for app, action in ADAPTERS.items() if host.MACOS),
)
