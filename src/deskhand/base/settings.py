"""Every setting, with its default and what it means. The defaults leave everything closed.

One model serves validation, `deskhand config`, the dashboard's form and the reference page. It lives here and not in
the packs so that the command can check a settings file without loading them.
"""

import ipaddress
import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

MIB = 1024 * 1024


class Profile(StrEnum):
    READ_ONLY = "read_only"
    STANDARD = "standard"
    TRUSTED = "trusted"


def _folder(text: str) -> str:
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


def _address(text: str) -> str:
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


Folder = Annotated[str, AfterValidator(_folder)]
Host = Annotated[str, AfterValidator(_host)]
PrivateHost = Annotated[str, AfterValidator(_private_host)]
Port = Annotated[int, Field(ge=0, le=65535)]
# People write 999999999 for "no limit". It counts as the most that a date, or the database, can hold.
Count = Annotated[int, Field(ge=1), AfterValidator(lambda count: min(count, 10**12))]
_DAYS = AfterValidator(lambda days: min(days, 10**6))


def _setting(default: Any, description: str) -> Any:
    return Field(default=default, description=description)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Shell(Section):
    enabled: bool = _setting(False, "Let agents run commands. Under standard they run in the sandbox.")
    network: bool = _setting(False, "Give the network to a sandboxed command that asks for it, with no approval.")
    readable: list[Folder] = _setting(
        [], "Files and folders that sandboxed commands may read, beside the workspaces and the usual toolchains."
    )
    memory_mb: Annotated[int, Field(ge=0)] = _setting(
        0, "MiB of memory past which a sandboxed command is stopped. 0: three quarters of this computer's."
    )
    processes: Annotated[Count, Field(ge=16)] = _setting(2048, "Processes past which a sandboxed command is stopped.")
    temp_mb: Count = _setting(
        16384, "MiB in a session's /tmp past which a sandboxed command that adds more is stopped."
    )


class Web(Section):
    allow: list[Host] = _setting([], 'Public hosts that http_request may reach, with their subdomains, or "*".')
    allow_private: list[PrivateHost] = _setting(
        [],
        "Private hosts that http_request and sandboxed commands may reach: localhost, or one port as localhost:4873.",
    )
    search_url: Annotated[str, AfterValidator(_address)] = _setting(
        "", "The address of a SearXNG server, with its JSON format switched on, for web_search."
    )


class Public(Section):
    mode: Literal["none", "ngrok", "cloudflare", "custom"] = _setting(
        "none", "How clients elsewhere reach the agent port: a tunnel that Deskhand runs, or a proxy of your own."
    )
    url: Annotated[str, AfterValidator(_public_address)] = _setting(
        "", "The public address, such as https://desk.example.com/mcp."
    )
    ngrok_domain: Annotated[str, AfterValidator(_domain)] = _setting("", "For ngrok: your domain, in place of url.")
    cloudflare_tunnel: Annotated[str, Field(pattern=r"^(\w[\w.-]*)?$")] = _setting(
        "", "For cloudflare: the name of a tunnel that is managed on this computer, in place of a token."
    )


class Undo(Section):
    method: Literal["auto", "compare"] = _setting(
        "auto", "How a command's changes are found: recorded where the system allows, or always by comparing."
    )
    keep_days: Annotated[Count, _DAYS] = _setting(7, "Days for which a change can be undone.")
    keep_mb: Count = _setting(1024, "MiB of old content to keep. Unless you set it, up to a tenth of the disk.")
    promise_hours: Annotated[int, Field(ge=0, le=8760)] = _setting(
        24, "Hours within which no change is forgotten unless you agree."
    )
    change_mb: Count = _setting(256, "MiB of old content that one file change may keep.")
    baseline_files: Count = _setting(
        250_000, "When comparing, the most files in a workspace for which commands can be undone."
    )
    baseline_mb: Count = _setting(4096, "When comparing, the most MiB of a workspace to keep a copy of.")


class Activity(Section):
    enabled: bool = _setting(True, "Record each call's tool, client, outcome and duration.")
    keep_days: Literal[30, 90, 365] = _setting(90, "Days for which calls, totals and security events are kept.")
    keep_calls: Count = _setting(500_000, "The most calls to keep. Past it, the oldest go; totals stay.")


class Supervisor(Section):
    enabled: bool = _setting(True, "Start Deskhand again when it crashes or hangs. Needs a restart.")
    check_seconds: Annotated[float, Field(ge=0.1, le=600)] = _setting(
        5, "Seconds between health checks, and for each to be answered. Four misses in a row are a hang."
    )


class Logs(Section):
    max_bytes: Annotated[int, Field(ge=1024)] = _setting(10 * MIB, "The size at which a log rotates. Needs a restart.")
    backups: Annotated[int, Field(ge=1, le=100)] = _setting(3, "Older files kept of each log. Needs a restart.")


class Update(Section):
    backups_kept: Count = _setting(10, "Updates whose copies of the database and the settings are kept.")
    logs_kept: Count = _setting(20, "Updates whose logs are kept.")


class Memory(Section):
    folder: Annotated[str, AfterValidator(lambda text: text and _folder(text))] = _setting(
        "", "A folder for the day files alone. Empty: memory in the state folder."
    )
    keep_days: Literal[0, 90, 180, 365, 730] = _setting(0, "Days for which a memory is kept. 0: until it is deleted.")
    keep_important: bool = _setting(True, "Keep memories of high and critical importance past keep_days.")
    model: str = _setting(
        "Xenova/all-MiniLM-L6-v2",
        "With the semantic extra: an ONNX model's folder, or its name on Hugging Face. Empty: search by words alone.",
    )


class Skills(Section):
    folders: list[Folder] = _setting([], "Folders of skills, beside skills in the state folder.")


class Browser(Section):
    allow: list[Host] = _setting(
        [], 'Public hosts that browser tools may open, with their subdomains, or "*". Your own browser needs names.'
    )
    allow_private: list[PrivateHost] = _setting(
        [], "Private hosts that browser tools and their pages may reach: localhost, or one port as localhost:3000."
    )
    default: Literal["auto", "deskhand", "chrome", "safari"] = _setting(
        "auto", "The browser for a call that names none. auto is your Chrome while its companion is connected."
    )
    program: str = _setting("", "The Chromium or Chrome that Deskhand runs as its own. Empty finds one.")
    headless: bool = _setting(False, "Run Deskhand's own browser with no window even where there is a display.")
    lease_seconds: Annotated[int, Field(ge=30, le=3600)] = _setting(
        300, "Seconds for which a tab stays with the session that last used it."
    )
    no_progress_limit: Annotated[int, Field(ge=2, le=10)] = _setting(
        4, "Times that one action may change nothing before it is refused."
    )


class Decisions(Section):
    scope: Literal["off", "browser", "native", "both"] = _setting(
        "off", "Where OpenAI's Decisions API may settle a tie between targets. It is sent their short labels."
    )
    url: Annotated[str, AfterValidator(_address)] = _setting("https://api.openai.com/v1", "The API's address.")
    timeout_ms: Annotated[int, Field(ge=50, le=10_000)] = _setting(600, "How long an answer is waited for.")
    accept_threshold: Annotated[float, Field(ge=0.5, le=1)] = _setting(0.8, "The confidence that a choice needs.")
    agree_threshold: Annotated[float, Field(ge=0.5, le=1)] = _setting(
        0.65, "The confidence that it needs if it is also Deskhand's first candidate."
    )
    max_candidates: Annotated[int, Field(ge=2, le=50)] = _setting(8, "A tie among more than this is not sent.")


class Desktop(Section):
    apps: list[str] = _setting([], "Apps that desktop tools may use, by name, program or bundle id.")


CjkRule = Literal["width", "brackets", "dashes", "quotes", "ellipses", "repeats", "spaces"]


class Documents(Section):
    ask_to_save_as: bool = _setting(True, "Ask before an agent saves a document in a new place.")
    cjk_quotes: Literal["curly", "corner"] = _setting("curly", "The quotation marks that cjk-format gives CJK text.")
    cjk_skip: list[CjkRule] = _setting([], "Rules that cjk-format leaves out.")


Permission = Literal[
    "send", "edit", "forward", "pin", "reaction", "poll", "read", "delete", "groups", "contacts", "profile"
]


def _profile_name(text: str) -> str:
    if text == "default" or not re.fullmatch(r"[A-Za-z0-9][\w-]{0,31}", text, re.ASCII):
        raise ValueError("name a profile with letters, digits, _ or -; the default one is [messenger] itself")
    return text


class MessengerProfile(Section):
    allow: list[Permission] = _setting([], "What messenger tools may do besides reading.")
    recipients: list[Annotated[str, BeforeValidator(lambda given: str(given) if type(given) is int else given)]] = (
        _setting([], "Chats that may be written to, by id or whole name. Empty means any.")
    )
    sends_per_hour: int = _setting(30, "The most messages sent, changed or deleted in an hour.")


class Messenger(MessengerProfile):
    profiles: dict[Annotated[str, AfterValidator(_profile_name)], MessengerProfile] = {}


class Voice(Section):
    enabled: bool = _setting(False, "Let agents ask a question aloud and record the answer.")
    ask_each_time: bool = _setting(True, "Ask before each recording. Answering Always allow turns this off.")
    speaker: Literal["system", "edge-tts"] = _setting(
        "system", "What speaks. edge-tts sends the question to Microsoft."
    )
    transcriber: Literal["whisper", "groq"] = _setting(
        "whisper", "What transcribes an answer. groq sends the recording to Groq. Voice notes never go there."
    )
    model: Annotated[str, Field(min_length=1)] = _setting(
        "Xenova/whisper-tiny", "A Whisper model in ONNX: its folder, or its name on Hugging Face."
    )
    language: Annotated[str, Field(pattern=r"^([A-Za-z]{2,4}([-_][A-Za-z]+)?)?$")] = _setting(
        "", "The language spoken, such as en or ru. Empty or auto: Whisper detects it."
    )
    voice: str = _setting("", "The speaker's voice, by its name. Empty: the default one.")
    rate: Annotated[int, Field(ge=-50, le=100), BeforeValidator(lambda given: str(given).removesuffix("%"))] = _setting(
        0, "How much faster than usual to speak, in percent."
    )
    input_device: str = _setting("", "The microphone. Empty: the system's default.")
    output_device: str = _setting("", "The loudspeaker. Empty: the system's default.")
    timeout_s: Annotated[int, Field(ge=5, le=300)] = _setting(40, "Seconds for consent, the question and the answer.")
    groq_url: Annotated[str, AfterValidator(_address)] = _setting("https://api.groq.com/openai/v1", "Groq's address.")
    groq_model: str = _setting("whisper-large-v3-turbo", "The model that Groq is asked for.")


def _named(value: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not (found := re.fullmatch(rf"\s*([a-z][a-z0-9_-]{{0,31}})\s*=\s*({value})\s*", text)):
            raise ValueError(f"write {text!r} as a name in lower case, = and a value, such as {example!r}")
        return f"{found[1]}={found[2]}"

    return AfterValidator(check)


class Agents(Section):
    provider: str = _setting("", "The provider of an agent that names none. Empty: the first that is ready.")
    model: str = _setting("", "That provider's model. Empty: its own default.")
    reasoning: str = _setting("", "That model's reasoning level. Empty: its own default.")
    acp: list[Annotated[str, _named(r"\S(?:.*\S)?", "gemini=gemini --acp")]] = _setting(
        [], 'More providers, which speak the Agent Client Protocol, each as "name=command".'
    )
    acp_files: list[Annotated[str, _named(r"~/\S(?:.*\S)?", "gemini=~/.gemini/settings.json")]] = _setting(
        [], 'Files that such a provider needs in the sandbox, such as its login, each as "name=~/path".'
    )
    variables: list[Annotated[str, _named(r"[A-Za-z_]\w*", "gemini=GEMINI_API_KEY")]] = _setting(
        [], 'Secret variables that a provider keeps in the sandbox, beside its usual ones, each as "name=VARIABLE".'
    )
    hosts: list[Host] = _setting([], "Hosts that a provider in the sandbox may reach, beside its model's own.")
    limit: Count = _setting(8, "Agents that run at once.")
    provider_limit: Count = _setting(8, "Agents of one provider that run at once.")
    provider_limits: list[Annotated[str, _named(r"[1-9]\d{0,3}", "codex=2")]] = _setting(
        [], 'In place of provider_limit for some, each as "name=number".'
    )
    queue_limit: Count = _setting(1000, "Agents that may wait for their turn.")
    timeout_s: Count = _setting(1800, "Seconds for which an agent may run, unless it is given others.")
    idle_timeout_s: Count = _setting(600, "Seconds for which it may show no sign of life, likewise.")
    keep_days: Annotated[Count, _DAYS] = _setting(7, "Days for which finished agents are kept. Unapplied work stays.")
    lesson_days: Annotated[int, Field(ge=0), _DAYS] = _setting(
        365, "Days for which an unused lesson is kept. 0: for ever."
    )
    notify: bool = _setting(False, "Show a notification, with a label and nothing else, when an agent or team ends.")


class Settings(Section):
    profile: Profile = _setting(Profile.STANDARD, "What agents are able to do.")
    workspaces: list[Folder] = _setting([], "Folders that agents may use. Relative paths start from the first.")
    hidden: list[Annotated[str, Field(min_length=1)]] = _setting(
        [], 'Globs, such as "**/.env", that no tool or sandboxed command may read.'
    )
    approvals: Literal["off", "critical", "high_risk"] = _setting(
        "off", "critical asks before commands and kills; high_risk also before what is final or leaves the machine."
    )
    dialogs: bool = _setting(True, "Show approvals and questions in a native dialog when no dashboard is open.")
    tools: Literal["minimal", "core", "full"] = _setting(
        "core", "Which tools clients are shown. Every allowed tool can be called, listed or not."
    )
    extra_tools: list[str] = _setting([], "Tools to list beside the core ones.")
    reply_kb: Annotated[int, Field(ge=8, le=4096)] = _setting(32, "KiB of text in one reply.")
    session_minutes: Count = _setting(10, "Idle minutes after which a session leaves the list.")
    port: Port = _setting(8642, "The agent port. 0 picks a free one and keeps it. Needs a restart.")
    control_port: Port = _setting(0, "The dashboard's port. 0 picks a free one and keeps it. Needs a restart.")
    allow_no_auth: bool = _setting(False, "Let any program on this computer use the agent port without a token.")
    rate_limit_per_minute: Count = _setting(
        120, "Public requests a minute from one client, and failed logins a minute. Past it the answer is 429."
    )
    panel: bool = _setting(True, "Offer Deskhand's panel to hosts that show apps inside the chat.")
    public: Public = Public()
    shell: Shell = Shell()
    web: Web = Web()
    undo: Undo = Undo()
    activity: Activity = Activity()
    supervisor: Supervisor = Supervisor()
    logs: Logs = Logs()
    update: Update = Update()
    memory: Memory = Memory()
    skills: Skills = Skills()
    browser: Browser = Browser()
    decisions: Decisions = Decisions()
    desktop: Desktop = Desktop()
    documents: Documents = Documents()
    agents: Agents = Agents()
    messenger: Messenger = Messenger()
    voice: Voice = Voice()

    def value(self, key: str) -> Any:
        found: Any = self.model_dump(mode="json")
        for part in key.split("."):
            # Only a messenger profile can be missing, and then it has the defaults.
            found = found[part] if part in found else MessengerProfile().model_dump()
        return found


def fields(section: type[Section] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting under its dotted key."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from fields(type(field.default), f"{prefix}{name}.")
        elif not isinstance(field.default, dict):
            yield prefix + name, field
