"""Jobs in the control API."""

from typing import Annotated, Any

from pydantic import Field

from deskhand.gate.services import Services
from deskhand.packs.shell import excerpts, views
from deskhand.packs.shell.job_tools import OneJob
from deskhand.packs.shell.pack import pack
from deskhand.packs.shell.records import Status
from deskhand.packs.shell.shell import Shell


class Output(OneJob):
    max_bytes: Annotated[int, Field(ge=1000)] = 60_000


@pack.routes.on("GET", "/jobs")
async def jobs(services: Services) -> Any:
    return await services.get(Shell).newest()


@pack.routes.on("GET", "/jobs/{job_id}")
async def job_output(services: Services, args: Output) -> Any:
    """Without colour codes, which a program may write to a pipe too."""
    job = services.get(Shell).job(args.job_id)
    view = views.with_output(views.described(job.record), job, args.max_bytes)
    view.stdout, view.stderr = (excerpts.cleaned(text or "", terminal=True) for text in (view.stdout, view.stderr))
    return view


@pack.routes.on("POST", "/jobs/{job_id}/stop")
async def stop(services: Services, args: OneJob) -> Any:
    job = services.get(Shell).job(args.job_id)
    job.stop(Status.KILLED, note="The person stopped it.")
    await job.done.wait()
    return job.record


@pack.routes.on("DELETE", "/jobs/{job_id}")
async def delete(services: Services, args: OneJob) -> Any:
    await services.get(Shell).delete(args.job_id)
    return {"ok": True}
