"""Running the contracts in a Deskhand of their own, so that the person's settings and history stay as they are."""

import asyncio
import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Sequence

from deskhand.base.errors import ToolError, Unavailable
from deskhand.base.state import State, replace_file
from deskhand.conformance import browser, desktop, live, samples
from deskhand.conformance.checks import Agent, Row, judge, title_of
from deskhand.gate.gate import Gate
from deskhand.gate.services import Services

START_SECONDS = 30
SETTINGS = """profile = "trusted"
dialogs = false
workspaces = [{folder}]
[browser]
allow_private = ["127.0.0.1"]
"""


@contextlib.asynccontextmanager
async def _scratch() -> AsyncIterator[Agent]:
    with tempfile.TemporaryDirectory(prefix="deskhand-conformance-", ignore_cleanup_errors=True) as folder:
        (state := State(f"{folder}/state")).create()
        replace_file(state.settings, SETTINGS.format(folder=json.dumps(folder, ensure_ascii=False)).encode())
        async with (gate := Gate(Services(state, {}))).running():
            await gate.packs.all()
            yield Agent(gate)


async def run(browsers: Sequence[str], *, with_desktop: bool, with_live: bool) -> list[Row]:
    async with _scratch() as agent:
        rows = [row for name in browsers for row in await _browser(agent, name)]
        rows += await _desktop(agent) if with_desktop else []
        return rows + [await judge("This machine", title_of(one), one(agent)) for one in live.CHECKS if with_live]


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
        except ToolError as error:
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
