"""The settings, with its default and what it means. The defaults leave everything closed.

One model serves validation, `deskhand config`, the dashboard's form and the reference page. Here are the settings that
the gate and the sandbox enforce. Each pack adds its own section, which its manifest names.
"""

import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal, TypeVar, cast

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

MIB = 1024 * 1024


class Profile(StrEnum):
    READ_ONLY = "read_only"
    STANDARD = "standard"
    TRUSTED = "trusted"


def full_path(text: str) -> str:
    if not text.startswith(("/", "~")) or "\0" in text:
        raise ValueError(f"{text!r} is not a full path; start it with / or ~")
    return text


def _host(text: str) -> str:
    host = text.strip().lower().removeprefix("*.").strip(".")
    try:
        return str(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        if host != "*" and not re.fullmatch(r"[\w-]+(\.[\w-]+)*", host):
            raise ValueError(f"{text!r} is not a host name; leave out the scheme, port and path") from None
    return host.encode("idna").decode()


def _private_host(text: str) -> str:
    """A host, or one port of it."""
    found = re.fullmatch(r"(\[.*\]|[^:]*):(\d{1,5})", text.strip())
    if not (found and 0 < int(found[2]) < 65536):
        return _host(text)
    return f"[{host}]:{int(found[2])}" if ":" in (host := _host(found[1])) else f"{host}:{int(found[2])}"


def web_address(text: str) -> str:
    if text and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", text):
        raise ValueError("give an http:// or https:// address with no user name, query or fragment")
    return text


def _public_address(text: str) -> str:
    """In one spelling, since OAuth compares addresses as text."""
    if not (text := text.strip()):
        return ""
    parts = re.fullmatch(r"(?i:https)://([\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?((?:/[\w~-][\w.~-]*)*)/?", text)
    if not parts or not parts[3].isascii() or not 0 < int(parts[2] or 443) < 65536:
        raise ValueError("give an https:// address with no user name, query or fragment")
    host, port = f"[{host}]" if ":" in (host := _host(parts[1])) else host, int(parts[2] or 443)
    return f"https://{host}{'' if port == 443 else f':{port}'}{parts[3].removesuffix('/mcp')}/mcp"


def _domain(text: str) -> str:
    return text.strip() and _host(text.strip().removeprefix("https://").removesuffix("/").removesuffix("/mcp"))


Folder = Annotated[str, AfterValidator(full_path)]
Host = Annotated[str, AfterValidator(_host)]
PrivateHost = Annotated[str, AfterValidator(_private_host)]
Port = Annotated[int, Field(ge=0, le=65535)]
# People write 999999999 for "no limit". It counts as the most that a date, or the database, can hold.
Count = Annotated[int, Field(ge=1), AfterValidator(lambda count: min(count, 10**12))]
DAYS = AfterValidator(lambda days: min(days, 10**6))


@dataclass(frozen=True)
class Extras:
    variable: str
    group: str


def setting(default: Any, description: str, *, variable: str = "", group: str = "") -> Any:
    """`variable` is one more environment variable that sets it. `group` is its heading, if not its section's."""
    field = Field(default=default, description=description)
    field.metadata.append(Extras(variable, group))
    return field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    key: ClassVar[str] = ""
    """The name of its table in the file, for a pack's section."""
    group: ClassVar[str] = "Server"
    """The heading under which the dashboard shows it."""
    shapes_tools: ClassVar[bool] = False
    """A change to it can change some clients' lists of tools, and not others'."""

    def private_folders(self) -> list[str]:
        """Those that it names and that file tools and commands must not reach."""
        return []


S = TypeVar("S", bound=Section)


class Shell(Section):
    group = "Access"
    enabled: bool = setting(
        False, "Let agents run commands. Under standard they run in the sandbox.", variable="MCP_ALLOW_SHELL"
    )
    network: bool = setting(False, "Give the network to a sandboxed command that asks for it, with no approval.")
    readable: list[Folder] = setting(
        [], "Files and folders that sandboxed commands may read, beside the workspaces and the usual toolchains."
    )
    memory_mb: Annotated[int, Field(ge=0)] = setting(
        0, "MiB of memory past which a sandboxed command is stopped. 0: three quarters of this computer's."
    )
    processes: Annotated[Count, Field(ge=16)] = setting(2048, "Processes past which a sandboxed command is stopped.")
    temp_mb: Count = setting(16384, "MiB in a session's /tmp past which a sandboxed command that adds more is stopped.")


class Web(Section):
    group = "Web"
    allow: list[Host] = setting(
        [], 'Public hosts that http_request may reach, with their subdomains, or "*".', variable="HTTP_ALLOWLIST"
    )
    allow_private: list[PrivateHost] = setting(
        [],
        "Private hosts that http_request and sandboxed commands may reach: localhost, or one port as localhost:4873.",
        variable="HTTP_PRIVATE_ALLOWLIST",
    )
    search_url: Annotated[str, AfterValidator(web_address)] = setting(
        "", "The address of a SearXNG server, with its JSON format switched on, for web_search."
    )


class Public(Section):
    group = "Public address"
    mode: Literal["none", "ngrok", "cloudflare", "custom"] = setting(
        "none",
        "How clients elsewhere reach the agent port: a tunnel that Deskhand runs, or a proxy of your own.",
        variable="MAC_MCP_PUBLIC_ENDPOINT_MODE",
    )
    url: Annotated[str, AfterValidator(_public_address)] = setting(
        "", "The public address, such as https://desk.example.com/mcp.", variable="MAC_MCP_PUBLIC_URL"
    )
    ngrok_domain: Annotated[str, AfterValidator(_domain)] = setting(
        "", "For ngrok: your domain, in place of url.", variable="NGROK_DOMAIN"
    )
    cloudflare_tunnel: Annotated[str, Field(pattern=r"^(\w[\w.-]*)?$")] = setting(
        "", "For cloudflare: the name of a tunnel that is managed on this computer, in place of a token."
    )
    cloudflare_token_file: Annotated[str, AfterValidator(lambda path: path and full_path(path))] = setting(
        "",
        "For cloudflare: the file that holds the token. Empty: one in the state folder.",
        variable="CLOUDFLARE_TUNNEL_TOKEN_FILE",
    )

    def private_folders(self) -> list[str]:
        return [self.cloudflare_token_file] if self.cloudflare_token_file else []


class Undo(Section):
    group = "Undo and records"
    method: Literal["auto", "compare"] = setting(
        "auto", "How a command's changes are found: recorded where the system allows, or always by comparing."
    )
    keep_days: Annotated[Count, DAYS] = setting(7, "Days for which a change can be undone.")
    keep_mb: Count = setting(1024, "MiB of old content to keep. Unless you set it, up to a tenth of the disk.")
    promise_hours: Annotated[int, Field(ge=0, le=8760)] = setting(
        24, "Hours within which no change is forgotten unless you agree."
    )
    change_mb: Count = setting(256, "MiB of old content that one file change may keep.")
    baseline_files: Count = setting(
        250_000, "When comparing, the most files in a workspace for which commands can be undone."
    )
    baseline_mb: Count = setting(4096, "When comparing, the most MiB of a workspace to keep a copy of.")


class Activity(Section):
    group = "Undo and records"
    enabled: bool = setting(True, "Record each call's tool, client, outcome and duration.")
    keep_days: Literal[30, 90, 365] = setting(90, "Days for which calls, totals and security events are kept.")
    keep_calls: Count = setting(500_000, "The most calls to keep. Past it, the oldest go; totals stay.")


class Supervisor(Section):
    enabled: bool = setting(
        True, "Start Deskhand again when it crashes or hangs. Needs a restart.", variable="MAC_MCP_SUPERVISOR"
    )
    check_seconds: Annotated[float, Field(ge=0.1, le=600)] = setting(
        5, "Seconds between health checks, and for each to be answered. Four misses in a row are a hang."
    )


class Logs(Section):
    max_bytes: Annotated[int, Field(ge=1024)] = setting(
        10 * MIB, "The size at which a log rotates. Needs a restart.", variable="MAC_MCP_LOG_MAX_BYTES"
    )
    backups: Annotated[int, Field(ge=1, le=100)] = setting(
        3, "Older files kept of each log. Needs a restart.", variable="MAC_MCP_LOG_BACKUPS"
    )


class Update(Section):
    backups_kept: Count = setting(
        10, "Updates whose copies of the database and the settings are kept.", variable="MAC_MCP_UPDATE_BACKUPS_KEPT"
    )
    logs_kept: Count = setting(20, "Updates whose logs are kept.", variable="MAC_MCP_UPDATE_LOGS_KEPT")


class Settings(Section):
    profile: Profile = setting(
        Profile.STANDARD, "What agents are able to do.", variable="MAC_MCP_PERMISSION_PROFILE", group="Access"
    )
    workspaces: list[Folder] = setting(
        [], "Folders that agents may use. Relative paths start from the first.", group="Access"
    )
    hidden: list[Annotated[str, Field(min_length=1)]] = setting(
        [], 'Globs, such as "**/.env", that no tool or sandboxed command may read.', group="Access"
    )
    approvals: Literal["off", "critical", "high_risk"] = setting(
        "off",
        "critical asks before commands and kills; high_risk also before what is final or leaves the machine.",
        group="Asking you",
    )
    dialogs: bool = setting(
        True, "Show approvals and questions in a native dialog when no dashboard is open.", group="Asking you"
    )
    tools: Literal["minimal", "core", "full"] = setting(
        "core",
        "Which tools clients are shown. Every allowed tool can be called, listed or not.",
        variable="MAC_MCP_TOOL_PROFILE",
    )
    extra_tools: list[str] = setting([], "Tools to list beside the core ones.", variable="MAC_MCP_CORE_EXTRA_TOOLS")
    reply_kb: Annotated[int, Field(ge=8, le=4096)] = setting(32, "KiB of text in one reply.")
    fit_replies: bool = setting(True, "Send smaller replies to a client that is known to cut them, such as VS Code.")
    session_minutes: Count = setting(10, "Idle minutes after which a session leaves the list.")
    agent_port: bool = setting(
        True, "Serve MCP and REST over HTTP. Off, requests are refused at once, and after a restart nothing listens."
    )
    port: Port = setting(
        8642, "The agent port. 0 picks a free one and keeps it. Needs a restart.", variable="MAC_MCP_PORT"
    )
    control_port: Port = setting(0, "The dashboard's port. 0 picks a free one and keeps it. Needs a restart.")
    allow_no_auth: bool = setting(
        False, "Let any program on this computer use the agent port without a token.", variable="MCP_ALLOW_NO_AUTH"
    )
    rate_limit_per_minute: Count = setting(
        120,
        "Public requests a minute from one client, and failed logins a minute. Past it the answer is 429.",
        variable="RATE_LIMIT_PER_MINUTE",
    )
    panel: bool = setting(True, "Offer Deskhand's panel to hosts that show apps inside the chat.")
    public: Public = Public()
    shell: Shell = Shell()
    web: Web = Web()
    undo: Undo = Undo()
    activity: Activity = Activity()
    supervisor: Supervisor = Supervisor()
    logs: Logs = Logs()
    update: Update = Update()

    def of(self, section: type[S]) -> S:
        """A pack's section."""
        return cast("S", getattr(self, section.key, None) or section())

    def value(self, key: str) -> Any:
        """A setting by its dotted key, as JSON has it."""
        found: Any = self
        for part in key.split("."):
            found = getattr(found, part) if isinstance(found, Section) else found[part]
        return to_jsonable_python(found)


def fields(section: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo, str]]:
    """Each setting under its dotted key, with its heading in the dashboard."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from fields(type(field.default), f"{prefix}{name}.")
        elif not isinstance(field.default, dict):
            yield prefix + name, field, extras_of(field).group or section.group


def extras_of(field: FieldInfo) -> Extras:
    return next(one for one in field.metadata if isinstance(one, Extras))
