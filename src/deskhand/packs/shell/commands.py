"""The tools that start commands."""

import abc
import asyncio
import os
import re
import shlex
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field
from pydantic.json_schema import SkipJsonSchema

from deskhand.base.errors import Invalid
from deskhand.base.text import json_size
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.shell import needs, views
from deskhand.packs.shell.job import TIMEOUT_GRACE_SECONDS
from deskhand.packs.shell.launcher import Options
from deskhand.packs.shell.pack import pack
from deskhand.packs.shell.records import Effects, Status
from deskhand.packs.shell.request import CommandRequest
from deskhand.packs.shell.shell import Run, Shell
from deskhand.processes import environment

RUNS = Effect.SHELL | Effect.COMMAND
# Linux takes 128 KiB in one argument.
ARGUMENT_BYTES = 120_000


def _argument(text: str) -> str:
    if "\0" in text or len(text.encode(errors="replace")) > ARGUMENT_BYTES:
        raise ValueError(
            f"It must be under {ARGUMENT_BYTES:,} bytes and hold no NUL. Put long text in a file or in stdin"
        )
    return text


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        raise ValueError("A variable's name is letters, digits and _")
    return text


Command = Annotated[str, Field(min_length=1), AfterValidator(_argument)]
Variables = dict[Annotated[str, AfterValidator(_name)], Annotated[str, AfterValidator(_argument)]]
Seconds = Annotated[float, Field(gt=0)]
Wait = Annotated[float, Field(ge=0, le=3600)]


class CommandArguments(Arguments):
    cwd: str = "."
    env: Variables | None = None
    network: bool = False
    """Reach public hosts; may ask the person."""
    unconfined: bool = False
    """Leave the sandbox, as for git push; asks the person."""
    timeout_s: Seconds | None = None
    """Kill it after this long."""
    require_full_reversibility: bool = False
    reversible_root: SkipJsonSchema[str | None] = None
    join_transaction_ids: SkipJsonSchema[list[str] | None] = None

    @abc.abstractmethod
    def lines(self) -> tuple[str, ...]:
        """The commands to run."""

    def options(self) -> Options:
        return Options(self.env or {}, timeout=self.timeout_s)

    def request(self, call: Call) -> CommandRequest:
        folders = [call.path_policy.readable(folder) for folder in (self.cwd or ".", self.reversible_root) if folder]
        if not all(map(os.path.isdir, folders)):
            raise Invalid("not_a_folder", "`cwd` must be a folder.")
        options = self.options()
        extras = [f"{name}={shlex.quote(value)}" for name, value in options.variables.items()]
        return CommandRequest(
            self.lines(),
            folders[0],
            (*call.path_policy.workspaces, *folders[1:]),
            sandboxed=call.path_policy.confined and not self.unconfined,
            network=self.network,
            unconfined=self.unconfined,
            joins=tuple(self.join_transaction_ids or ()),
            all_or_refuse=self.require_full_reversibility,
            extras=(f"\n\nWith the variables: {' '.join(extras)}" if extras else "")
            + (f"\n\nOpening the ports: {', '.join(map(str, options.ports))}" if options.ports else "")
            + (f"\n\nWith the input:\n{options.stdin}" if options.stdin else ""),
            carried=(*extras, options.stdin or ""),
        )


async def _prepare(call: Call, args: CommandArguments) -> Intent:
    request, runner = args.request(call), call.services.runner
    if request.sandboxed:
        await runner.require_sandbox(call.path_policy)
    spec = request.spec(call)
    obstacle = spec.obstacle(await call.in_thread(runner.uncovered, spec))
    request.require_reversible([obstacle] if obstacle else [])
    if not (request.sandboxed and request.network):
        return request.intent(obstacle)
    guard = call.services.guard(call.settings, call.own_servers, any_public_host=True)
    variables = environment.inherited() | (args.env or {})
    await call.in_thread(needs.require_no_ssh, request.commands, request.cwd)
    hosts = await call.in_thread(needs.private_hosts, request.commands, request.cwd, variables, guard)
    return replace(request.intent(obstacle), private_hosts=hosts)


async def _attend(call: Call, args: CommandArguments, wait: float | None) -> Run:
    """Start the commands and wait. If any process is left when the wait ends, they go on as jobs."""
    shell = call.service(Shell)
    run = await shell.start(call, args.request(call), args.options())
    seconds = call.time_left if wait is None else wait
    if args.timeout_s and args.timeout_s <= seconds:
        seconds += TIMEOUT_GRACE_SECONDS + 1
    try:
        await call.wait(asyncio.gather(*(job.finished_or_detached() for job in run.jobs)), seconds, "Running")
        if not all(job.tree and job.tree.gone.done() for job in run.jobs):
            await shell.to_background(run)
        for job in run.jobs:
            await job.settled()
    except asyncio.CancelledError:
        for job in run.jobs:
            job.stop(Status.KILLED, grace=TIMEOUT_GRACE_SECONDS)
        await run.done.wait()
        shell.discard_unlisted(run)
        raise
    return run


async def _outcomes(call: Call, run: Run, *, with_output: bool = True) -> list[views.JobState]:
    max_bytes = (call.max_bytes - json_size(run.effects.model_dump(exclude_none=True))) // len(run.jobs) - 400 * (
        len(run.jobs) > 1
    )

    def outcomes() -> list[views.JobState]:
        found = []
        for job in run.jobs:
            job.refresh()
            view = views.state(job.record)
            view.timed_out = bool(view.timed_out)
            if not job.listed:
                view.job_id = view.status = None
            elif job.record.status is Status.RUNNING:
                left = "It left a process running" if job.record.exit_code is not None else "It is still running"
                view.note = f"{view.note or ''} {left}, as a job. Use get_job_output, wait_jobs or stop_job.".strip()
            found.append(views.with_output(view, job, max_bytes - json_size(view.note)) if with_output else view)
        return found

    shell = call.service(Shell)
    if not any(job.listed for job in run.jobs) and (not with_output or any(view.truncated for view in outcomes())):
        await shell.give_handles(run)
    found = outcomes()
    shell.discard_unlisted(run)
    return found


class RunOne(CommandArguments):
    command: Command
    stdin: str | None = None
    wait_s: Wait | None = None
    """After this (45 s) it goes on as a job."""

    def lines(self) -> tuple[str, ...]:
        return (self.command,)

    def options(self) -> Options:
        return Options(self.env or {}, self.stdin, self.timeout_s)


@pack.tool(
    effect=RUNS,
    may=Effect.NETWORK,
    prepare=_prepare,
    core=True,
    keywords="execute bash terminal script build test install git",
)
async def run_command(call: Call, args: RunOne) -> views.JobReport:
    """Run a shell command. What it does to workspace files is listed and can be undone."""
    run = await _attend(call, args, args.wait_s)
    return views.report((await _outcomes(call, run))[0], run.effects)


class RunMany(CommandArguments):
    commands: Annotated[list[Command], Field(min_length=1, max_length=16)]
    return_output: bool = True
    wait_s: Wait | None = None
    """After this (45 s) they go on as jobs."""

    def lines(self) -> tuple[str, ...]:
        return tuple(self.commands)


class Ran(Effects):
    ok: bool
    results: list[views.JobState]


@pack.tool(effect=RUNS, may=Effect.NETWORK, prepare=_prepare, keywords="concurrently several simultaneously execute")
async def run_commands_parallel(call: Call, args: RunMany) -> Ran:
    """Run several commands at once, as one change. The results are in the same order."""
    run = await _attend(call, args, args.wait_s)
    results = await _outcomes(call, run, with_output=args.return_output)
    return Ran(ok=all(result.ok for result in results), results=results, **dict(run.effects))


class StartJob(CommandArguments):
    command: Command
    tty: bool = False
    """Give it a terminal, for prompts and REPLs. All its output is then stdout."""
    ports: Annotated[list[Annotated[int, Field(ge=1, le=65535)]], Field(max_length=16)] | None = None
    """Ports that it serves, to open on this computer's localhost."""
    no_output_timeout_s: Seconds | None = None

    def lines(self) -> tuple[str, ...]:
        return (self.command,)

    def options(self) -> Options:
        ports = sorted(set(self.ports or ()))
        return Options(self.env or {}, None, self.timeout_s, self.no_output_timeout_s, True, self.tty, ports)


@pack.tool(
    effect=RUNS, may=Effect.NETWORK, prepare=_prepare, keywords="dev server daemon watch long running interactive repl"
)
async def start_background_job(call: Call, args: StartJob) -> views.JobReport:
    """Start a command and return at once. Follow it with get_job_output, and type to it with send_job_input."""
    run = await call.service(Shell).start(call, args.request(call), args.options())
    return views.report(views.state(run.jobs[0].record), run.effects)
