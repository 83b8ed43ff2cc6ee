"""The computer itself, and its processes."""

import asyncio
import contextlib
import os
import platform
import time
from typing import Annotated, Any

from pydantic import BaseModel, Field

from deskhand import __version__
from deskhand.base import paging
from deskhand.base.errors import NotFound, Refused, Retry
from deskhand.base.text import printable
from deskhand.base.times import iso
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.system.pack import pack
from deskhand.processes import environment, signals

GIB = 1024**3
EXIT_SECONDS = 2


class SystemInfo(Result):
    system: str
    architecture: str
    hostname: str
    time: str
    uptime_hours: float
    cpus: int | None
    load: list[float]
    memory_gb: dict[str, float]
    disk_gb: dict[str, float]
    battery_percent: int | None
    shell: str
    home: str
    profile: str
    workspaces: list[str]
    missing_workspaces: list[str] | None
    deskhand: str


@pack.tool(effect=Effect.READ, keywords="computer machine os cpu memory ram disk space battery time version")
def get_system_info(call: Call, args: Arguments) -> SystemInfo:
    """The system, its load, memory and disk, and Deskhand's profile and workspaces."""
    import psutil

    path_policy, memory, battery = call.path_policy, psutil.virtual_memory(), None
    disk = psutil.disk_usage(next(iter(path_policy.workspaces), "/"))
    with contextlib.suppress(OSError):
        battery = psutil.sensors_battery()
    return SystemInfo(
        system=platform.platform(terse=True),
        architecture=platform.machine(),
        hostname=platform.node(),
        time=iso(time.time()),
        uptime_hours=round((time.time() - psutil.boot_time()) / 3600, 1),
        cpus=os.cpu_count(),
        load=[round(load, 2) for load in os.getloadavg()],
        memory_gb={"total": round(memory.total / GIB, 1), "available": round(memory.available / GIB, 1)},
        disk_gb={"total": round(disk.total / GIB, 1), "free": round(disk.free / GIB, 1)},
        battery_percent=round(battery.percent) if battery else None,
        shell=environment.shell(),
        home=printable(path_policy.home),
        profile=call.settings.profile,
        workspaces=list(map(printable, path_policy.workspaces)),
        missing_workspaces=list(path_policy.missing) or None,
        deskhand=__version__,
    )


class ListProcesses(Arguments):
    filter: str | None = None
    """Part of a name or command line."""
    limit: Annotated[int, Field(ge=1)] = 100
    cursor: str | None = None


class Process(BaseModel):
    pid: int
    name: str
    user: str | None
    memory_mb: int
    cpu_seconds: int
    command: str
    job_id: str | None


class Processes(Result):
    processes: list[Process]
    page: paging.Page


@pack.tool(effect=Effect.READ, keywords="ps top running programs apps pid")
async def process_list(call: Call, args: ListProcesses) -> Processes:
    """Running processes, newest first, with secrets in their command lines masked."""
    import psutil

    owners, wanted = await call.services.fork_server.owners(), (args.filter or "").lower()
    after = paging.position(args.cursor, float, int) if args.cursor else (float("inf"), 0)

    def described(info: dict[str, Any]) -> Process:
        return Process(
            pid=info["pid"],
            name=printable(info["name"] or ""),
            user=info["username"],
            memory_mb=info["memory_info"].rss >> 20 if info["memory_info"] else 0,
            cpu_seconds=round(sum(info["cpu_times"][:2])) if info["cpu_times"] else 0,
            command=call.services.activity.redacted(" ".join(info["cmdline"] or ())),
            job_id=owners.get(info["pid"]) or None,
        )

    def page() -> tuple[list[Process], paging.Page]:
        facts = ["pid", "name", "username", "memory_info", "cpu_times", "cmdline", "create_time"]
        found = {}
        for process in psutil.process_iter():
            with contextlib.suppress(
                psutil.NoSuchProcess, SystemError
            ):  # On macOS psutil raises the last now and then.
                if (info := process.as_dict(facts))["cmdline"] != []:
                    found[float(info["create_time"] or 0), process.pid] = info
        listed = ((place, described(found[place])) for place in sorted(found, reverse=True) if place < after)
        # The filter sees only what is shown, or it could be used to guess a masked secret letter by letter.
        matching = (
            (place, process) for place, process in listed if wanted in f"{process.name} {process.command}".lower()
        )
        return paging.take(matching, args.limit, call.max_bytes, lambda place: paging.cursor_at(*place))

    processes, more = await call.in_thread(page)
    return Processes(processes=processes, page=more)


class Kill(Arguments):
    pid: Annotated[int, Field(ge=2, lt=2**31)]
    signal: signals.Name = "TERM"


class Killed(Result):
    ok: bool = True
    ended: bool


async def _prepare_kill(call: Call, args: Kill) -> Intent:
    import psutil

    try:
        process = psutil.Process(args.pid)
        name, started = " ".join(process.cmdline()) or process.name(), iso(process.create_time())
        parent = process.ppid()
    except psutil.NoSuchProcess:
        raise NotFound(
            "process_not_found", f"There is no process {args.pid}. A sandbox has its own numbers: see process_list."
        ) from None
    except psutil.AccessDenied:
        raise Refused(
            "permission_denied", f"Process {args.pid} belongs to another user.", retry=Retry.NEVER_RETRY
        ) from None
    fork_server = call.services.fork_server
    if args.pid in (os.getpid(), fork_server.pid) or parent == fork_server.pid:
        raise Refused("protected_process", f"Process {args.pid} is part of Deskhand.", retry=Retry.NEVER_RETRY)
    started_here = await fork_server.owners(call.may_see_work_of)
    effect = Effect.KILL if args.pid in started_here else Effect.KILL | Effect.OTHERS_PROCESS
    # With its start time, so that a grant does not pass to another process that is given the same number.
    return Intent(effect, f"Send {args.signal} to process {args.pid}, started {started}:\n{printable(name)}")


@pack.tool(effect=Effect.KILL, prepare=_prepare_kill, keywords="terminate stop quit signal program")
async def kill_process(call: Call, args: Kill) -> Killed:
    """Signal one process, and say whether it ended. Below the trusted profile, only a job's."""
    import psutil

    if await _prepare_kill(call, args) != call.intent:
        raise NotFound("process_not_found", f"Process {args.pid} is no longer the same process.")
    try:
        process = psutil.Process(args.pid)
        os.kill(args.pid, signals.number(args.signal))
        deadline = time.monotonic() + EXIT_SECONDS
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return Killed(ended=False)
            await asyncio.sleep(0.02)
    except (psutil.NoSuchProcess, ProcessLookupError):
        pass
    return Killed(ended=True)
