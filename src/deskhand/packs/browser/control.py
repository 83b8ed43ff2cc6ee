"""The browser in the control API. Bringing a tab to the front is here, where no agent can reach."""

import contextlib
import time
from typing import Any

from deskhand.base.errors import NotFound, Refused, ToolError
from deskhand.gate.arguments import Arguments
from deskhand.gate.services import Services
from deskhand.packs.browser import sites
from deskhand.packs.browser.browsers import Browsers
from deskhand.packs.browser.pack import pack
from deskhand.packs.browser.tab import Tab


class OneTab(Arguments):
    tab_handle: str

    def tab(self, services: Services) -> Tab:
        tab = services.get(Browsers).by_handle(self.tab_handle)
        if services.paused and not tab.browser.personal:
            raise Refused("paused", "Deskhand's own browser is frozen while Deskhand is paused. Resume first.")
        return tab


class OneCheckpoint(Arguments):
    checkpoint_id: str


class Setup(Arguments):
    new_key: bool = False


@pack.routes.on("GET", "/browser")
async def overview(services: Services) -> Any:
    """Of a tab, only its site: paths and titles can be private."""
    browsers = services.get(Browsers)
    for browser in (browsers.own, browsers.companion):
        with contextlib.suppress(ToolError):
            if browser.running if browser.personal else not services.paused:
                await browsers.listed(browser)
    used = sorted((tab for tab in browsers.tabs.values() if tab.page or tab.ours), key=lambda tab: -tab.used_at)
    companion = browsers.companion
    return {
        "own": {"program": browsers.own.program(), "running": browsers.own.running, "headless": browsers.own.headless},
        "companion": {"set_up": companion.is_set_up, "connected": companion.running, "folder": str(companion.folder)},
        "safari": {"available": browsers.safari.available},
        "tabs": [
            {
                "tab_handle": tab.handle,
                "browser": tab.browser.name,
                "site": sites.origin(tab.url),
                "client": tab.driver and tab.driver.caller.client.name,
                "label": tab.driver and tab.driver.caller.label,
                "project": tab.driver and services.project_of(tab.driver),
                "idle_seconds": round(time.monotonic() - tab.used_at),
                "held": bool(services.leases.holder(tab.resource)),
                "working": tab.lock.locked(),
                "can_show": tab.browser.personal or not browsers.own.headless,
            }
            for tab in used
        ],
        "checkpoints": [
            {"checkpoint_id": one.id, "tab_handle": one.tab.handle, "site": sites.origin(one.tab.url), "at": one.at}
            | {"client": one.client, "category": one.category, "message": one.message}
            for one in browsers.checkpoints.values()
            if one.state == "waiting"
        ],
    }


@pack.routes.on("POST", "/browser/tabs/{tab_handle}/show")
async def show(services: Services, args: OneTab) -> Any:
    await services.get(Browsers).show(args.tab(services))
    return {"ok": True}


@pack.routes.on("DELETE", "/browser/tabs/{tab_handle}")
async def close(services: Services, args: OneTab) -> Any:
    await services.get(Browsers).close(args.tab(services))
    return {"ok": True}


@pack.routes.on("POST", "/browser/checkpoints/{checkpoint_id}/done")
async def done(services: Services, args: OneCheckpoint) -> Any:
    browsers = services.get(Browsers)
    if not (checkpoint := browsers.checkpoints.get(args.checkpoint_id)):
        raise NotFound("checkpoint_not_found", "No such step is waiting.")
    browsers.end_checkpoint(checkpoint, "completed")
    return {"ok": True}


@pack.routes.on("POST", "/browser/companion")
async def set_up(services: Services, args: Setup) -> Any:
    await (companion := services.get(Browsers).companion).listen(new_key=args.new_key)
    return {"folder": str(companion.folder), "connected": companion.running}
