"""Looking at what is running."""

import asyncio
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from deskhand.base.errors import ToolError
from deskhand.base.text import json_size, shorten
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.host.desktop import App
from deskhand.packs.desktop.desktop import Desktop, handle_of, is_own_window
from deskhand.packs.desktop.pack import pack
from deskhand.shared import app_rules

Count = Annotated[int, Field(ge=1, le=500)]


class Window(BaseModel):
    window_handle: str
    title: str


class Running(BaseModel):
    name: str
    app_handle: str
    pid: int
    allowed: bool
    frontmost: bool | None = None
    accessible: bool | None = None
    windows: list[Window] | None = None
    windows_elsewhere: int | None = None
    error: str | None = None


class Apps(Result):
    apps: list[Running]


async def _running(call: Call) -> list[tuple[App, Running]]:
    """The one in front comes first, and then those that the caller may use."""
    desktop = call.service(Desktop)
    apps, focus = await desktop.access.apps(), await asyncio.to_thread(desktop.screen.focus)
    found = []
    for app in apps:
        allowed, front = not app_rules.refusal(app, call.settings), bool(focus and focus.pid == app.pid)
        shown = Running(name=app.name, app_handle=handle_of(app), pid=app.pid, allowed=allowed, frontmost=front or None)
        shown.accessible = None if app.reachable else False
        found.append((app, shown))
    return sorted(found, key=lambda pair: (not pair[1].frontmost, not pair[1].allowed, pair[1].name.casefold()))


@pack.tool(effect=Effect.READ, keywords="list applications programs open running desktop")
async def get_running_apps(call: Call, args: Arguments) -> Apps:
    """List the desktop apps that are running, and whether each may be used."""
    return Apps(apps=[shown for _, shown in await _running(call)])


class Snapshot(Arguments):
    sections: list[Literal["apps", "windows", "browser_tabs", "selected_files"]] | None = None
    """By default, apps and windows."""
    app_limit: Count = 20
    window_limit: Count = 12
    browser_tab_limit: Count = 12
    selected_file_limit: Count = 10
    max_output_bytes: Annotated[int, Field(ge=512)] = 16384


class Overview(Result):
    apps: list[Running] | None = None
    browser_tabs: list[Any] | None = None
    selected_files: list[Any] | None = None
    unavailable: dict[str, str] | None = None
    truncated: bool | None = None


@pack.tool(effect=Effect.READ, aliases=("mac_snapshot",), keywords="overview context frontmost windows tabs screen")
async def desktop_snapshot(call: Call, args: Snapshot) -> Overview:
    """What is on the desktop: running apps, the windows of those that may be used, tabs and Finder's selection."""
    sections, result = args.sections or ["apps", "windows"], Overview()
    if "apps" in sections or "windows" in sections:
        found = await _running(call)
        result.truncated, found = len(found) > args.app_limit or None, found[: args.app_limit]
        result.apps, left = [shown for _, shown in found], args.window_limit
        if "windows" in sections:
            await asyncio.gather(*(_add_windows(call, app, shown) for app, shown in found if shown.allowed))
        for shown in result.apps:
            if shown.windows:
                result.truncated = result.truncated or len(shown.windows) > left or None
                shown.windows, left = shown.windows[:left], max(left - len(shown.windows), 0)
    finder = {"app": "Finder", "action": "selection"}
    for section, tool, arguments, field, limit in (
        ("browser_tabs", "browser_list_tabs", {}, "tabs", args.browser_tab_limit),
        ("selected_files", "app", finder, "items", args.selected_file_limit),
    ):
        if section in sections:
            try:
                items = (await call.invoke(tool, arguments)).data[field]
                setattr(result, section, items[:limit])
                result.truncated = result.truncated or len(items) > limit or None
            except ToolError as error:
                result.unavailable = (result.unavailable or {}) | {section: error.message}
    lists = [items for items in (result.apps, result.browser_tabs, result.selected_files) if items]
    while any(lists) and json_size(result.model_dump(exclude_none=True)) > min(args.max_output_bytes, call.max_bytes):
        max(lists, key=len).pop()
        result.truncated = True
    return result


async def _add_windows(call: Call, app: App, shown: Running) -> None:
    desktop = call.service(Desktop)
    try:
        windows = await desktop.access.windows(app)
        shown.windows_elsewhere = await asyncio.to_thread(desktop.screen.elsewhere, app, windows) or None
    except ToolError as error:
        if error.code == "accessibility_denied":
            raise
        shown.error = error.code
        return
    shown.windows = [
        Window(window_handle=desktop.memory(call.session).id_of(app, window), title=shorten(window.name, 160))
        for window in windows
        if window.role != "menubar" and not is_own_window(window)
    ]
