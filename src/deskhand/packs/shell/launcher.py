"""Starting one command: its shell, its environment, its sandbox and its way to the network."""

import asyncio
import contextlib
import functools
import os
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from deskhand.base.errors import Refused
from deskhand.base.state import new_id
from deskhand.base.text import printable
from deskhand.gate import approvals, policy
from deskhand.gate.activity import COMMAND_LIMIT
from deskhand.gate.call import Call
from deskhand.gate.services import Services
from deskhand.outbound.guard import LOOPBACK, Guard
from deskhand.outbound.proxy import Proxy
from deskhand.packs.shell.job import Job
from deskhand.packs.shell.pipes import Pipes
from deskhand.packs.shell.records import STREAMS, JobRecord, JobRecords
from deskhand.packs.shell.request import CommandRequest
from deskhand.packs.shell.settings import JobSettings
from deskhand.processes import environment
from deskhand.processes.output import Output
from deskhand.processes.tree import Launch
from deskhand.sandbox import network, scratch
from deskhand.sandbox.network import PortForwards
from deskhand.sandbox.run import SandboxedRun

CACHE_VARIABLES = (
    ("XDG_CACHE_HOME", ""),
    ("npm_config_cache", "/npm"),
    ("GOCACHE", "/go-build"),
    ("GOMODCACHE", "/go-mod"),
    ("PIP_CACHE_DIR", "/pip"),
)


@dataclass(frozen=True)
class Options:
    variables: Mapping[str, str] = field(default_factory=dict)
    stdin: str | None = None
    timeout: float | None = None
    silence: float | None = None
    background: bool = False
    terminal: bool = False
    ports: Sequence[int] = ()


class Launcher:
    def __init__(self, services: Services, records: JobRecords) -> None:
        self._services, self._records = services, records
        self._path: asyncio.Task[str] | None = None

    async def path(self) -> str:
        self._path = self._path or asyncio.create_task(environment.login_path(self._services.fork_server))
        return await asyncio.shield(self._path)

    async def launch(
        self, call: Call, run: SandboxedRun, request: CommandRequest, command: str, options: Options
    ) -> tuple[Job, PortForwards | None]:
        job_id = new_id("job")
        record = JobRecord(
            job_id=job_id,
            client=call.client,
            command=self._services.activity.redacted(command, COMMAND_LIMIT),
            cwd=printable(request.cwd),
            sandboxed=request.sandboxed,
            terminal=options.terminal,
            ports=list(options.ports),
            started_at=time.time(),
            stream_limit=call.settings.of(JobSettings).stream_bytes,
        )
        stdout, stderr = (Output(self._records.stream_path(job_id, name), record.stream_limit) for name in STREAMS)
        job = Job(record, stdout, stderr, effect=call.intent.effect)
        variables = (
            environment.inherited() | dict(environment.UNATTENDED) | {"PATH": await self.path(), "PWD": request.cwd}
        )
        # With no terminal an editor would wait for ever. Git says what to pass instead when this one fails.
        variables |= {"TERM": "dumb"} if options.terminal else {"EDITOR": "false", "VISUAL": "false"}
        # The agent's variables are set inside the sandbox. One such as LD_PRELOAD must not reach the
        # sandbox's own program.
        own = (
            ["/usr/bin/env", *(f"{name}={value}" for name, value in options.variables.items())]
            if options.variables
            else []
        )
        argv, forwards = [*own, environment.shell(), "-c", command], None
        async with contextlib.AsyncExitStack() as unwind:
            if run.rules:
                password = secrets.token_hex(12)
                proxy = Proxy(functools.partial(_guard, call), functools.partial(_note_refusal, call, job), password)
                forwards = run.forwards(proxy.serve if request.network else None, options.ports)
                unwind.push_async_callback(forwards.close)
                proxy.inside, peers = forwards.connect_inside, self._services.runner.ports_of(call.session.id)
                job.confinement = replace(
                    run.rules,
                    proxy_port=forwards.proxy_port,
                    ports=tuple(options.ports),
                    peers=tuple(peers),
                    terminal=options.terminal,
                )
                variables = environment.confined(variables) | _inside(call, forwards.proxy_port, password)
            job.pipes = Pipes(job.stdout, job.stderr, terminal=options.terminal)
            unwind.callback(job.pipes.close)
            try:
                job.tree = await run.start(
                    Launch(argv, variables, request.cwd, options.terminal),
                    job.pipes.far_ends,
                    rules=job.confinement,
                    forwards=forwards,
                    owner=job_id,
                    client=call.client,
                )
            finally:
                job.pipes.start()
            unwind.pop_all()
        return job, forwards


def _guard(call: Call) -> Guard:
    """Asked anew for each connection, so that what the person takes back is closed at once."""
    prefix, settings = policy.host_kind(""), call.services.settings.or_defaults()
    agreed = [kind.removeprefix(prefix) for kind in (*call.agreed_to, *call.session.grants) if kind.startswith(prefix)]
    return call.services.guard(settings, [*agreed, *call.own_servers], any_public_host=True)


def _inside(call: Call, proxy_port: int | None, password: str) -> dict[str, str]:
    cache = f"{scratch.folder(call.path_policy)}/cache"
    variables = {name: cache + folder for name, folder in CACHE_VARIABLES}
    if os.path.isdir(browsers := f"{call.path_policy.home}/.cache/ms-playwright"):
        variables["PLAYWRIGHT_BROWSERS_PATH"] = os.environ.get("PLAYWRIGHT_BROWSERS_PATH", browsers)
    if proxy_port:
        # Loopback is the sandbox's own, where its tests may run a server. Only the proxy also knows this computer's.
        outside = set(_guard(call).allow_private) - set(call.own_servers)
        is_shared = any(entry in LOOPBACK or entry.rpartition(":")[0].strip("[]") in LOOPBACK for entry in outside)
        variables |= network.proxy_variables(proxy_port, password, () if is_shared else LOOPBACK)
    return variables


def _note_refusal(call: Call, job: Job, refusal: Refused) -> None:
    local = refusal.suggestion and re.fullmatch(
        r"(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)", str(refusal.suggestion.value)
    )
    if local and not network.is_taken(int(local[1])):
        return  # Nothing listens there, inside or out.
    if refusal.message not in job.refusals and len(job.refusals) < 10:
        remedy = f" {approvals.leave_request(call, refusal.suggestion)}" if refusal.suggestion else ""
        job.refusals[refusal.message] = f"The sandbox's proxy refused a connection: {refusal.message}{remedy}"
        call.services.activity.security(refusal.code, call.client, call.session.id, f"{call.name}: {refusal.message}")
