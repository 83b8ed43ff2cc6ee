"""Starting an app, and handing an address to the person's browser."""

import asyncio
import difflib
import time
from typing import Annotated

from pydantic import Field

from deskhand.base.errors import NotFound, Refused, Unavailable
from deskhand.base.settings import Profile, Settings
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.host.desktop import App, Gone
from deskhand.outbound import fetch
from deskhand.outbound.guard import Guard
from deskhand.packs.desktop.desktop import Desktop, Name, handle_of
from deskhand.packs.desktop.focus import FocusGuard
from deskhand.packs.desktop.pack import pack
from deskhand.shared import app_rules
from deskhand.targeting.outcomes import ActionOutcome

START_SECONDS, POLL_SECONDS = 15, 0.1


class OpenApp(Arguments):
    app_name: Annotated[Name, Field(min_length=1)]


class Opened(Result):
    ok: bool = True
    outcome: ActionOutcome
    app: str | None = None
    app_handle: str | None = None
    already_running: bool | None = None
    url: str | None = None
    focus_taken: bool | None = None
    note: str | None = None


async def _meant(call: Call, args: OpenApp) -> App:
    """One that is running, which need not be installed, or else one that is installed."""
    desktop, asked = call.service(Desktop), app_rules.named(args.app_name)
    app = await desktop.installed(asked)
    if app_rules.switched_off(call.settings):
        app_rules.require(app or asked, call.settings)
    if (app := await _running(desktop, app or asked) or app) is None:
        close = difflib.get_close_matches(
            args.app_name, {one.name for one in await desktop.machine.installed()}, 5, 0.5
        )
        raise NotFound("app_not_found", f"No app called {args.app_name} is installed.", candidates=close or None)
    app_rules.require(app, call.settings)
    return app


async def _running(desktop: Desktop, app: App) -> App | None:
    return next((one for one in await desktop.access.apps() if one.names & app.names), None)


async def _which_app(call: Call, args: OpenApp) -> Intent:
    return Intent(Effect.DESKTOP_INPUT, f"Start {(await _meant(call, args)).name}")


@pack.tool(
    effect=Effect.DESKTOP_INPUT, prepare=_which_app, needs=app_rules.switched_off, keywords="launch start application"
)
async def open_app(call: Call, args: OpenApp) -> Opened:
    """Start an installed app in the background, and wait for its window."""
    if (app := await _meant(call, args)).pid:
        return Opened(outcome=ActionOutcome.CONFIRMED, app=app.name, app_handle=handle_of(app), already_running=True)
    app_rules.require_no_question(call.services.inbox)
    desktop = call.service(Desktop)
    guard = await FocusGuard.of(desktop.screen)
    await desktop.machine.launch(app)
    return await appeared(call, app, guard)


async def appeared(call: Call, app: App, guard: FocusGuard, title: str = "") -> Opened:
    """Wait for an app to show a window, with this in its title."""
    desktop, deadline = call.service(Desktop), time.monotonic() + min(START_SECONDS, call.time_left)
    while time.monotonic() < deadline:
        if (started := await _running(desktop, app)) and await _has_window(desktop, started, title):
            await guard.check(started, likely=True)
            found = Opened(outcome=ActionOutcome.CONFIRMED, app=started.name, app_handle=handle_of(started))
            found.focus_taken, found.note = bool(guard.note) or None, guard.note
            return found
        await asyncio.sleep(POLL_SECONDS)
    note = f"It was started, and no such window was seen in {START_SECONDS} s. It may offer no accessibility."
    return Opened(outcome=ActionOutcome.UNCONFIRMED, app=app.name, note=note)


async def _has_window(desktop: Desktop, app: App, title: str) -> bool:
    try:
        return any(title in one.name and one.role != "menubar" for one in await desktop.access.windows(app))
    except (Gone, Unavailable):
        return False


class OpenUrl(Arguments):
    url: Annotated[str, Field(max_length=8000)]


def _no_sites(settings: Settings) -> Refused | None:
    if settings.value("browser.allow") or settings.value("browser.allow_private"):
        return None
    return Refused("host_not_allowed", "No site is in browser.allow.")


def _guard(call: Call) -> Guard:
    return Guard(
        call.settings.value("browser.allow"),
        call.settings.value("browser.allow_private"),
        call.services.own_ports,
        "browser",
    )


async def _which_site(call: Call, args: OpenUrl) -> Intent:
    url, guard = str(parsed := fetch.parse_url(args.url)), _guard(call)
    guard.require_listed(host := fetch.host_of(parsed), fetch.port_of(parsed))
    unnamed = guard.only_by_wildcard(host) and call.settings.profile is not Profile.TRUSTED
    reason = f"It opens in your own browser, signed in, and {host} is not in browser.allow by name." * unnamed
    return Intent(Effect.DESKTOP_INPUT | Effect.NETWORK, f"Open {url}", (url,), host, must_ask=reason)


@pack.tool(
    effect=Effect.DESKTOP_INPUT | Effect.NETWORK, prepare=_which_site, needs=_no_sites, keywords="link show default"
)
async def open_url(call: Call, args: OpenUrl) -> Opened:
    """Show the person an address in their default browser. To read or work a page, use the browser tools."""
    url = str(parsed := fetch.parse_url(args.url))  # Written anew, so that the browser reads the host that is checked.
    await _guard(call).admit(fetch.host_of(parsed), parsed.port or (443 if parsed.scheme == "https" else 80))
    app_rules.require_no_question(call.services.inbox)
    await call.service(Desktop).machine.open_url(url)
    note = "It was handed to the default browser, which reports nothing back and may come to the front."
    return Opened(outcome=ActionOutcome.UNCONFIRMED, url=url, note=note)
