"""Health in the control API: the checks, their fixes, the logs, restarting and updating."""

import asyncio
import os
import sys
from typing import Annotated, Any, Literal

from pydantic import Field

from deskhand import daemon_connect, host
from deskhand.base.errors import Unavailable
from deskhand.gate.arguments import Arguments
from deskhand.gate.checks import CheckContext
from deskhand.gate.loader import Packs
from deskhand.gate.services import Services
from deskhand.host.running import start_detached
from deskhand.journal.records import PERSON
from deskhand.ops import lifecycle, logs
from deskhand.packs.system.data_checks import exposed
from deskhand.packs.system.pack import pack


class Scope(Arguments):
    local_only: bool = False


@pack.routes.on("GET", "/health")
async def examine(services: Services, args: Scope) -> Any:
    from deskhand.ops import doctor

    context = CheckContext(services.state, services.settings.or_defaults(), services)
    packs = services.get(Packs)
    report = await doctor.examine(context, await packs.all(), dict(packs.failed), local_only=args.local_only)
    return report | {"bundle": await asyncio.to_thread(doctor.bundle, report, context)}


@pack.routes.on("POST", "/health/modes")
def make_private(services: Services) -> Any:
    for path in exposed(services.state):
        path.chmod(path.stat().st_mode & 0o700)
    return {"ok": True}


class Pane(Arguments):
    pane: Literal["Accessibility", "ScreenCapture", "Automation", "FilesAndFolders"]


@pack.routes.on("POST", "/health/panes/{pane}")
async def open_pane(services: Services, args: Pane) -> Any:
    from deskhand.host.macos import grants

    if not host.MACOS:
        raise Unavailable("macos_only", "Only macOS has System Settings.")
    await asyncio.to_thread(grants.Grants().ask, args.pane)
    await grants.show(args.pane)
    return {"ok": True}


@pack.routes.on("GET", "/logs")
def list_logs(services: Services) -> Any:
    return logs.listing(services.state, services.settings.last_good())


class Tail(Arguments):
    name: logs.Name
    lines: Annotated[int, Field(ge=1, le=sys.maxsize - 1)] = 200


@pack.routes.on("GET", "/logs/{name}")
def read_log(services: Services, args: Tail) -> Any:
    services.activity.flush()
    lines = logs.tail(services.state, args.name, args.lines + 1, services.secrets.mask)
    return {"lines": lines[-args.lines :], "has_more": len(lines) > args.lines}


@pack.routes.on("POST", "/restart")
async def restart(services: Services) -> Any:
    """It answers once the checks have passed. How it went is then in `deskhand status`."""
    await asyncio.to_thread(lifecycle.require_restartable, services.state)
    command = daemon_connect.module_command("deskhand", "restart")
    await start_detached(command, daemon_connect.daemon_environment(str(services.state.folder)))
    return {"restarting": os.getpid()}


@pack.routes.on("GET", "/at-work")
async def at_work(services: Services) -> Any:
    """What a restart would end."""
    return services.get(Packs).at_work()


@pack.routes.on("GET", "/update")
def update_status(services: Services) -> Any:
    from deskhand.ops import updates

    return updates.status()


@pack.routes.on("POST", "/update/check")
def check_for_update(services: Services) -> Any:
    from deskhand.ops import updates

    return updates.check()


@pack.routes.on("POST", "/update")
async def update(services: Services) -> Any:
    from deskhand.ops import updates

    record = await asyncio.to_thread(updates.begin, services.state)
    services.activity.security("update_begun", PERSON, "", record.id)
    return record.described()
