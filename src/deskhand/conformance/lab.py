"""Running the contracts in a Deskhand of their own, so that the person's settings and history stay as they are."""

import asyncio
import contextlib
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Collection
from pathlib import Path

from deskhand.base.errors import ToolError, Unavailable
from deskhand.base.state import State, replace_file
from deskhand.conformance import browser, desktop, live, samples, sandbox, undo
from deskhand.conformance.checks import Agent, Row, judge, title_of
from deskhand.gate.gate import Gate
from deskhand.gate.services import Services
from deskhand.sandbox import scratch

START_SECONDS = 30
SETTINGS = """profile = "trusted"
dialogs = false
workspaces = [{folder}]
[browser]
allow_private = ["127.0.0.1"]
"""
CONFINED = """dialogs = false
workspaces = [{folder}]
hidden = ["**/hidden.txt"]
[shell]
enabled = true
"""


@contextlib.asynccontextmanager
async def _scratch(settings: str, inside: Path | None = None) -> AsyncIterator[tuple[Agent, Path]]:
    """With a folder that holds its state and its `work`."""
    with tempfile.TemporaryDirectory(prefix="deskhand-conformance-", dir=inside, ignore_cleanup_errors=True) as name:
        (state := State((top := Path(name).resolve()) / "state")).create()
        (top / "work").mkdir()
        replace_file(state.settings, settings.format(folder=json.dumps(f"{top}/work", ensure_ascii=False)).encode())
        cache = scratch.folder((services := Services(state, {})).path_policy())
        try:
            async with (gate := Gate(services)).running():
                await gate.packs.all()
                yield Agent(gate), top
        finally:
            shutil.rmtree(cache, ignore_errors=True)


def run(parts: Collection[str]) -> list[Row]:
    """Each Deskhand has an event loop of its own, since it shuts down its loop's threads."""
    rows = asyncio.run(_on_screen(parts)) if {"browser", "safari", "desktop", "machine"} & set(parts) else []
    return rows + (asyncio.run(_on_disk(parts)) if {"sandbox", "undo"} & set(parts) else [])


async def _on_screen(parts: Collection[str]) -> list[Row]:
    async with _scratch(SETTINGS) as (agent, _):
        rows = await _browser(agent, "deskhand") if "browser" in parts else []
        rows += await _browser(agent, "safari") if "safari" in parts else []
        rows += await _desktop(agent) if "desktop" in parts else []
        asked = live.CHECKS if "machine" in parts else ()
        return rows + [await judge("This machine", title_of(one), one(agent)) for one in asked]


async def _on_disk(parts: Collection[str]) -> list[Row]:
    """In the home folder, where people's workspaces are: a Mac's sandbox treats it apart."""
    rows: list[Row] = []
    async with _scratch(CONFINED, Path.home()) as (agent, top):
        (outside := top / "outside").mkdir()
        method = await asyncio.to_thread(agent.gate.services.runner.methods.usual, confined=True)
        contracts = {
            "sandbox": ("Sandbox", sandbox.CHECKS),
            "undo": (f"Undo ({'recording' if method.records else 'comparing'})", undo.CHECKS),
        }
        for area, checks in (contract for part, contract in contracts.items() if part in parts):
            for check in checks:
                (folder := top / "work" / str(len(rows))).mkdir()
                rows.append(await judge(area, title_of(check), check(sandbox.Project(agent.gate, folder, outside))))
    return rows


async def _browser(agent: Agent, name: str) -> list[Row]:
    area = f"Browser ({name})"
    with browser.served() as url:
        try:
            await browser.in_a_tab(agent, name, url, browser.Tab.outline)
        except ToolError as error:
            return [Row.of_error(area, "All", error)]
        return [await judge(area, title_of(one), browser.in_a_tab(agent, name, url, one)) for one in browser.CHECKS]


async def _desktop(agent: Agent) -> list[Row]:
    area = f"Desktop ({toolkit})" if (toolkit := await asyncio.to_thread(samples.first_installed)) else "Desktop"
    async with contextlib.AsyncExitStack() as stack:
        try:
            await agent.call("get_running_apps")
            if toolkit is None:
                raise Unavailable("no_toolkit", "The sample window needs python3-gi with GTK, or python3-pyqt6.")
            sample = desktop.Sample(agent.gate, await stack.enter_async_context(_window(agent, toolkit)))
            await stack.enter_async_context(_window(agent, toolkit))  # It stands for the person's own.
        except Exception as error:
            return [Row.of_error(area, "All", error)]
        return [await judge(area, title_of(check), check(sample)) for check in desktop.CHECKS]


@contextlib.asynccontextmanager
async def _window(agent: Agent, toolkit: str) -> AsyncIterator[str]:
    nothing, deadline = subprocess.DEVNULL, time.monotonic() + START_SECONDS
    process = await asyncio.create_subprocess_exec(*samples.command(toolkit, "sample"), stdout=nothing, stderr=nothing)
    try:
        while True:
            try:
                await agent.call("desktop_observe", app=f"app_{process.pid}", query="Greet")
                break
            except ToolError as error:
                if time.monotonic() > deadline or process.returncode is not None or error.code.endswith("denied"):
                    raise
            await asyncio.sleep(0.1)
        await asyncio.sleep(0.5)  # For the window manager to place it and hand it the focus.
        yield f"app_{process.pid}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
