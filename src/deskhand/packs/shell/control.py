"""Jobs in the control API."""

from typing import Any

from deskhand.gate.services import Services
from deskhand.packs.shell import views
from deskhand.packs.shell.job_tools import OneJob
from deskhand.packs.shell.pack import pack
from deskhand.packs.shell.records import Status
from deskhand.packs.shell.shell import Shell

OUTPUT_BYTES = 60_000


@pack.routes.on("GET", "/jobs")
async def jobs(services: Services) -> Any:
    return await services.get(Shell).newest()


@pack.routes.on("GET", "/jobs/{job_id}")
async def job_output(services: Services, args: OneJob) -> Any:
    job = services.get(Shell).job(args.job_id)
    return views.with_output(views.described(job.record), job, OUTPUT_BYTES)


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
