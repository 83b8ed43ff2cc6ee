"""The daemon's part in a run. A keeper connects, says what it runs, and from then on speaks as a reaper does."""

import asyncio
import contextlib
import json
import os
import shlex
import time
from dataclasses import asdict, replace
from typing import Any

from pydantic import BaseModel, ValidationError

from deskhand.base.errors import Refused, ToolError, from_os_error
from deskhand.base.settings import Profile, Settings
from deskhand.base.tasks import in_time
from deskhand.gate.limits import Limits
from deskhand.gate.pack import Pack
from deskhand.gate.services import Services
from deskhand.host.sandbox import Confinement
from deskhand.journal.recordings import Recording
from deskhand.journal.records import Author
from deskhand.packs.run import manifest
from deskhand.processes.tree import Tree
from deskhand.sandbox import installations
from deskhand.sandbox.series import Series
from deskhand.sandbox.spec import RunSpec

# When comparing, a program that ends within this time is a command. What changes during a longer one is uncertain.
BRIEF_SECONDS = 45
LOOK_SECONDS, LEAVE_SECONDS = 1, 3


class Sandboxing(BaseModel):
    readable: list[str]
    writable: list[str]
    nests: bool
    terminal: bool
    proxy_port: int | None


class Hello(BaseModel):
    id: str
    label: str
    argv: list[str]
    cwd: str
    path: str
    sandbox: Sandboxing | None = None
    pid: int | None = None
    """Given when the program is running already, and the daemon is a new one."""
    is_compared: bool = False
    """It was started without a recorder, as for sudo, and cannot be given one now."""


def _settings(services: Services, hello: Hello) -> Settings:
    settings = services.settings.last_good() if hello.pid else services.settings.current()
    return Limits(Profile.STANDARD).narrow(settings) if hello.sandbox else settings


def _spec(services: Services, hello: Hello) -> RunSpec:
    policy, wanted = services.path_policy(settings := _settings(services, hello)), hello.sandbox
    command = shlex.join([os.path.basename(hello.argv[0]), *hello.argv[1:]])
    session = services.sessions.id_of(hello.label, ("run", hello.id))
    author = Author("run", hello.label, session, services.activity.redacted(command))

    def adapt(usual: Confinement) -> Confinement:
        assert wanted
        # Codex looks for its /tmp under the real name too.
        rules = installations.opened(usual, policy, wanted.readable, [*wanted.writable, usual.temp])
        if services.runner.sandbox.has_init:  # Where Deskhand's socket is looked for, there is a link to the run's.
            state = policy.state_folder
            masked = tuple(path for path in rules.masked if path != state)
            link = f"{state}/agent.sock", f"/tmp/{hello.id}.sock"
            rules = replace(rules, masked=masked, closed=(*rules.closed, state), links=(*rules.links, link))
        return replace(rules, proxy_port=wanted.proxy_port, terminal=wanted.terminal)

    return RunSpec(
        *(author, policy, hello.cwd, bool(wanted), policy.workspaces, hello.path),
        commands=() if wanted or hello.pid else (shlex.join(hello.argv),),
        writable=() if wanted and settings.profile is Profile.READ_ONLY else None,
        raises_privileges=hello.is_compared,
        nests=bool(wanted and wanted.nests),
        background=True,
        continuous=True,
        adapt=adapt,
    )


async def converse(services: Services, line: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    def send(**message: Any) -> None:
        writer.write(json.dumps(message).encode() + b"\n")

    try:
        hello = Hello.model_validate(json.loads(line))
        spec = await asyncio.to_thread(_spec, services, hello)
        if hello.sandbox and not hello.pid:
            if services.paused:
                raise Refused("paused", "Deskhand is paused. Run `deskhand resume` first.")
            await services.runner.require_sandbox(spec.policy)

        async def progress(text: str) -> None:
            send(say=text)

        run = await services.runner.run(spec, progress=None if hello.pid else progress)
    except ValidationError:
        return send(error="This `deskhand` and the one that is running differ. Run `deskhand restart`.")
    except (ToolError, OSError) as error:
        return send(error=(from_os_error(error) if isinstance(error, OSError) else error).message)
    services.runner.series[hello.id] = series = Series(run, services.journal)
    tree = Tree(reader, writer)
    try:
        plan = run.instructions(hello.argv)
        run.attach(tree)
        if hello.pid:
            await _resume(services, series, tree, plan)
        else:
            series.is_brief_until = 0 if run.method.records else time.monotonic() + BRIEF_SECONDS
            facts = {"author": asdict(spec.author), "obstacle": run.obstacle, "temp": run.rules and run.rules.temp}
            tree.tell(plan=plan | facts | {"own_ports": list(services.own_ports)})
        await _attend(services, hello, series, tree)
    except ToolError as error:
        send(error=error.message)
    finally:
        tree.tell(leave=True)  # If it has not gone, Deskhand is stopping, and the keeper goes on alone.
        with contextlib.suppress(TimeoutError):
            await in_time(asyncio.shield(tree.gone), LEAVE_SECONDS)
        writer.close()
        services.runner.series.pop(hello.id, None)
        await series.close()


async def _resume(services: Services, series: Series, tree: Tree, plan: dict[str, Any]) -> None:
    if isinstance(recording := series.run.tracking, Recording):
        async with series.holding():
            await tree.renew(plan["extras"]["recording"])
            await asyncio.to_thread(services.journal.recordings.take_in, recording)
        await series.cut()


async def _attend(services: Services, hello: Hello, series: Series, tree: Tree) -> None:
    """Until the last of its processes has gone."""
    run, first = series.run, _settings(services, hello)

    def stop(why: str) -> None:
        tree.tell(say=f"The program was stopped. {why}")
        tree.end()

    if hello.sandbox:
        run.must_stop = stop
        services.fork_server.enlist(tree, hello.id, hello.label)
        if services.paused:
            tree.freeze(True)
    while not tree.exited.is_set():
        with contextlib.suppress(TimeoutError):
            await in_time(tree.exited.wait(), LOOK_SECONDS)
        if hello.sandbox and not tree.exited.is_set():
            run.watch_mounts(tree.pid or hello.pid)
            now = _settings(services, hello)
            if set(first.workspaces) - set(now.workspaces) or set(now.hidden) - set(first.hidden):
                stop("You closed files that its sandbox had open. Start it again.")
    if not tree.gone.done():
        await series.cut(attended=time.monotonic() < series.is_brief_until)
        series.is_brief_until = 0
        tree.tell(settled=True)
        await asyncio.shield(tree.gone)


pack = Pack.of(manifest, converse=converse)
