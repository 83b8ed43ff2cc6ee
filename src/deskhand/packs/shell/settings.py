from typing import Annotated

from pydantic import Field

from deskhand.base.settings import DAYS, MIB, Count, Section, setting


class JobSettings(Section):
    key = "jobs"
    group = "Jobs"
    limit: Count = setting(64, "Commands that run at once.")
    stream_bytes: Annotated[Count, Field(ge=1024)] = setting(
        16 * MIB, "Bytes kept of each output stream: its start and its end.", variable="MAC_MCP_JOB_STREAM_MAX_BYTES"
    )
    keep_days: Annotated[Count, DAYS] = setting(
        7, "Days for which a finished job is kept.", variable="MAC_MCP_JOB_RETENTION_DAYS"
    )
    keep_count: Count = setting(200, "The most finished jobs to keep.", variable="MAC_MCP_JOB_RETENTION_COUNT")
    keep_bytes: Count = setting(
        1024 * MIB, "The most bytes of finished jobs' output to keep.", variable="MAC_MCP_JOB_RETENTION_BYTES"
    )
