from typing import Annotated, Literal

from pydantic import Field

from deskhand.base.settings import Host, PrivateHost, Section, setting


class BrowserSettings(Section):
    key = "browser"
    group = "Browser and desktop"
    allow: list[Host] = setting(
        [],
        'Public hosts that browser tools may open, with their subdomains, or "*". Your own browser needs names.',
        variable="BROWSER_ALLOWLIST",
    )
    allow_private: list[PrivateHost] = setting(
        [],
        "Private hosts that browser tools and their pages may reach: localhost, or one port as localhost:3000.",
        variable="BROWSER_PRIVATE_ALLOWLIST",
    )
    accept_certificates: list[PrivateHost] = setting(
        [], "Private hosts, such as localhost:8443, whose self-signed certificates Deskhand's own browser accepts."
    )
    default: Literal["auto", "deskhand", "chrome", "safari"] = setting(
        "auto", "The browser for a call that names none. auto is your Chrome while its companion is connected."
    )
    program: str = setting("", "The Chromium or Chrome that Deskhand runs as its own. Empty finds one.")
    headless: bool = setting(False, "Run Deskhand's own browser with no window even where there is a display.")
    idle_minutes: Annotated[int, Field(ge=0, le=10_080)] = setting(
        30, "Minutes without a call after which Deskhand's own browser quits. 0: never."
    )
    lease_seconds: Annotated[int, Field(ge=30, le=3600)] = setting(
        300, "Seconds for which a tab stays with the session that last used it.", variable="MAC_MCP_TAB_LEASE_TTL_S"
    )
    no_progress_limit: Annotated[int, Field(ge=2, le=10)] = setting(
        4, "Times that one action may change nothing before it is refused.", variable="MAC_MCP_NO_PROGRESS_THRESHOLD"
    )
