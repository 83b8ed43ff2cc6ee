"""The pack's service: the back ends, which load on first use, and finding the app that a call means."""

import asyncio
import contextlib
import itertools
import os
import re
import weakref
from collections.abc import AsyncIterator
from functools import cached_property
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deskhand import host
from deskhand.base.errors import Conflict, Invalid, NotFound, Refused, Retry
from deskhand.base.text import shorten
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.gate.services import Services
from deskhand.gate.sessions import Session
from deskhand.host.desktop import Accessibility, App, Element, Screen
from deskhand.host.machine import Machine
from deskhand.host.scripting import Scripting
from deskhand.packs.desktop.memory import Memory
from deskhand.processes.environment import inherited
from deskhand.shared import app_rules

Name = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
MIGRATIONS = ("CREATE TABLE artifacts (id TEXT PRIMARY KEY, path BLOB NOT NULL, at REAL NOT NULL)",)
# An app that has just started shows its window a little before it is known to accessibility.
STARTING_PAUSES = (0.1, 0.3, 0.6, 0)
DIALOG_PROGRAMS = frozenset({"zenity", "kdialog", "osascript"})
# The titles of Deskhand's dialogs, and of its dashboard in any browser.
_OWN_TITLE = re.compile(r"Deskhand: .* asks$|.* · Deskhand\b")


class InApp(Arguments):
    app: Name | None = None
    window_handle: Name | None = None
    app_handle: SkipJsonSchema[Name | None] = None
    target_bundle_id: SkipJsonSchema[Name | None] = None
    window_index: SkipJsonSchema[Annotated[int, Field(ge=1)] | None] = None

    def ids(self) -> list[str]:
        """Of the elements that the call names, any of which says which app it means."""
        return [self.window_handle] if self.window_handle else []


class Desktop:
    def __init__(self, services: Services) -> None:
        self._services, self._numbers = services, itertools.count(1)
        self._memories: weakref.WeakKeyDictionary[Session, Memory] = weakref.WeakKeyDictionary()
        self._turns: weakref.WeakValueDictionary[int, asyncio.Lock] = weakref.WeakValueDictionary()
        self.scripting = Scripting()

    @cached_property
    def _back_end(self) -> tuple[Accessibility, Screen]:
        return host.new_desktop()

    @property
    def access(self) -> Accessibility:
        return self._back_end[0]

    @property
    def screen(self) -> Screen:
        return self._back_end[1]

    @cached_property
    def machine(self) -> Machine:
        return host.new_machine(self._services.find_program, inherited())

    def memory(self, session: Session) -> Memory:
        if session not in self._memories:
            self._memories[session] = Memory(self._numbers)
        return self._memories[session]

    def turn(self, app: App) -> asyncio.Lock:
        """Two batches in one app would each take the other's effects for its own."""
        return self._turns.setdefault(app.pid, asyncio.Lock())

    async def find(self, call: Call, args: InApp) -> App:
        """The running app that a call names, if the caller may use it."""
        memory, name = self.memory(call.session), args.app_handle or args.target_bundle_id or args.app or None
        pid = next((memory.pid_of(one) for one in args.ids() if name is None or memory.knows(one)), None)
        if name is None and pid is None:
            raise Invalid(
                "app_required",
                "Name the `app`. Whatever is in front may change at any moment, so it is never assumed. "
                "get_running_apps lists them.",
            )
        asked = app_rules.named(name or "That window's app")
        if app_rules.switched_off(call.settings):
            app_rules.require(await self.installed(asked) or asked, call.settings)
        for pause in STARTING_PAUSES:
            running = await self.access.apps()
            found = [app for app in running if name in (None, handle_of(app)) or asked.names & app.names]
            if any(app.reachable for app in found):
                break
            await asyncio.sleep(pause)
        found = [app for app in found if app.pid == pid] or (found if name else [])
        if not found:
            if name and not args.app_handle:
                app_rules.require(await self.installed(asked) or asked, call.settings)
            raise _not_running(asked, running)
        for app in found:
            app_rules.require(app, call.settings)
        if len(found) > 1:
            raise Conflict(
                "ambiguous_app",
                f"{len(found)} running apps go by that name. Give the app_handle of one as `app`.",
                retry=Retry.FIX_ARGUMENTS,
                candidates=[{"name": app.name, "app_handle": handle_of(app)} for app in found],
            )
        if await asyncio.to_thread(_is_own, found[0]):
            raise own_window()
        return found[0]

    async def installed(self, asked: App) -> App | None:
        found = [app for app in await self.machine.installed() if asked.names & app.names]
        # One program can have several entries, as an editor has one for its preferences.
        return min(found, key=lambda app: (app.name.casefold() not in asked.names, bool(app.kind)), default=None)

    async def close(self) -> None:
        if "_back_end" in vars(self):
            await self.access.close()
            await asyncio.to_thread(self.screen.close)


def handle_of(app: App) -> str:
    return f"app_{app.pid}"


def is_own_window(window: Element) -> bool:
    return bool(_OWN_TITLE.match(window.name))


def own_window() -> Refused:
    return Refused("own_window", "That is Deskhand's own window. Only the person uses it.", retry=Retry.NEVER_RETRY)


def _is_own(app: App) -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        if app.names & DIALOG_PROGRAMS and psutil.Process(app.pid).ppid() == os.getpid():
            return True
    return app.pid == os.getpid() or "deskhand" in app.names


def _not_running(asked: App, running: list[App]) -> NotFound:
    return NotFound(
        "app_not_running",
        f"{shorten(asked.name, 80)} is not running, or offers no accessibility. Start it with open_app.",
        running=sorted({app.name for app in running})[:40],
    )


@contextlib.asynccontextmanager
async def running(services: Services) -> AsyncIterator[Desktop]:
    await asyncio.to_thread(services.database.migrate, "desktop", MIGRATIONS)
    desktop = Desktop(services)
    try:
        yield desktop
    finally:
        await desktop.close()
