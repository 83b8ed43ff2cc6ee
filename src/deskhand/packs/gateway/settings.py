from typing import Annotated

from pydantic import Field

from deskhand.base.settings import Section, setting

Seconds = Annotated[float, Field(ge=0.1, le=86400)]


class GatewaySettings(Section):
    key = "gateway"
    group = "Other servers"
    idle_seconds: Seconds = setting(300, "Seconds with no call after which another MCP server is stopped.")
    silence_seconds: Seconds = setting(120, "Seconds without an answer or progress after which one has hung.")
