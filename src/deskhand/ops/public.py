"""The public endpoint: its address, what it needs before it may open, and whether it answers."""

import json
import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from deskhand.base.errors import Invalid
from deskhand.base.settings import Settings
from deskhand.base.settings_file import SettingsFile
from deskhand.base.state import State, replace_file
from deskhand.host import programs

PROGRAMS = {"ngrok": "ngrok", "cloudflare": "cloudflared"}
# The first versions that take the flags which they are given.
OLDEST = {"ngrok": "3.16", "cloudflared": "2025.4"}
PROBE_SECONDS = 5
BOT_SWITCHES = (
    "If the address is on Cloudflare, two switches in its dashboard can turn a client away after you let it in. Set "
    '"Block AI bots" to "Do not block", and under "AI Crawl Control" allow Claude-User and ChatGPT-User.'
)


class NotReady(Invalid):
    """The person must change something before the endpoint can open."""


@dataclass(frozen=True)
class Endpoint:
    base: str
    """Such as https://desk.example.com. It is also OAuth's issuer."""

    @property
    def url(self) -> str:
        return f"{self.base}/mcp"

    @property
    def authority(self) -> str:
        return urlsplit(self.base).netloc

    @property
    def origin(self) -> str:
        return f"https://{self.authority}"

    @property
    def prefix(self) -> str:
        """The path under which a proxy of the person's own serves Deskhand, if any."""
        return urlsplit(self.base).path

    def has_host(self, host: str) -> bool:
        return host.lower().removesuffix(":443") == self.authority


@dataclass(frozen=True)
class UnusedGrants:
    """The agent port provides it, for `doctor`."""

    at: Callable[[Endpoint], list[str]]
    """The clients that were let in at that address, and have made no request. This blocks."""


def endpoint(settings: Settings) -> Endpoint | None:
    """None while there is no public mode, or one that must not open."""
    public = settings.public
    if public.mode == "none" or settings.allow_no_auth:
        return None
    address = f"https://{public.ngrok_domain}" if public.mode == "ngrok" and public.ngrok_domain else public.url
    return Endpoint(address.removesuffix("/mcp")) if address else None


def tunnel_command(settings: Settings, state: State, port: int) -> list[str] | None:
    """The program that the mode needs, pointed at the agent port. Raises NotReady."""
    public, local = settings.public, f"http://127.0.0.1:{port}"
    if public.mode == "none":
        return None
    if not settings.agent_port:
        raise NotReady(
            "agent_port_off",
            f"The public mode {public.mode} needs the agent port. Run `deskhand config set agent_port true` and "
            "`deskhand restart`, or use `--public-mode none`.",
        )
    if settings.allow_no_auth:
        raise NotReady(
            "public_without_auth",
            f"The public mode {public.mode} needs authentication, and allow_no_auth (MCP_ALLOW_NO_AUTH) is on. "
            "Switch that off, or use `--public-mode none`.",
        )
    if (found := endpoint(settings)) is None:
        raise NotReady("public_url_missing", f"The public mode {public.mode} needs `--public-url https://HOST/mcp`.")
    if public.mode == "custom":
        return None
    name = PROGRAMS[public.mode]
    workspaces = [os.path.realpath(os.path.expanduser(folder)) for folder in settings.workspaces]
    if (program := programs.find(name, workspaces)) is None:
        raise NotReady("tunnel_program_missing", f"The public mode {public.mode} needs {name}. Install it, on PATH.")
    if public.mode == "ngrok":
        # With inspection on, ngrok would show every request, tokens and all, to any program on this computer.
        return [program, "http", local, "--url", found.origin, "--inspect=false", "--log", "stdout"]
    run = [program, "tunnel", "--no-autoupdate", "run", "--url", local]
    if public.cloudflare_tunnel:
        return [*run, public.cloudflare_tunnel]
    return [*run, "--token-file", str(_private_token_file(state))]


def token_file(state: State) -> Path:
    named = SettingsFile(state).or_defaults().public.cloudflare_token_file
    return Path(named).expanduser() if named else state.folder / "cloudflare-tunnel-token"


def _private_token_file(state: State) -> Path:
    again = "Run `deskhand credential cloudflare save`."
    try:
        status = (path := token_file(state)).lstat()
    except FileNotFoundError:
        raise NotReady("tunnel_token_missing", f"No Cloudflare tunnel token is saved. {again}") from None
    if not stat.S_ISREG(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise NotReady("tunnel_token_exposed", f"{path} is not a file that you alone can read. {again}")
    return path


def save_token(state: State, pasted: str) -> None:
    """Cloudflare shows the token inside a command, which people paste whole."""
    words = pasted.split()
    token = (words[-1] if len(words) == 1 or "cloudflared" in pasted else "").removeprefix("--token=").strip("'\"")
    if not re.fullmatch(r"[\w+/=.-]{16,4096}", token, re.ASCII):
        raise Invalid("invalid_token", "That is not a tunnel token. Give the long word that ends Cloudflare's command.")
    (path := token_file(state)).parent.mkdir(0o700, parents=True, exist_ok=True)
    replace_file(path, token.encode())


def instance(state: State) -> str:
    """In `/health`, so that another server at the public address is not taken for this one."""
    return state.keyed_hash("instance")[:16]


def probe(public: Endpoint, state: State) -> str | None:
    """Why the public address does not lead here, if it does not. No credential is sent. This blocks."""
    import http.client
    import urllib.error
    import urllib.request

    url = f"{public.base}/health"
    # Cloudflare turns away Python's own name.
    request = urllib.request.Request(url, headers={"User-Agent": "Deskhand"})
    try:
        with urllib.request.urlopen(request, timeout=PROBE_SECONDS) as response:
            if (health := json.loads(response.read(4096)))["instance"] == instance(state):
                # Only a local caller is told the version. Taken for one, a stranger would have no rate limit.
                bare = (
                    f"The proxy at {public.base} must pass on `Host` and set `X-Forwarded-For`, or OAuth cannot work."
                )
                return bare if "version" in health else None
    except urllib.error.HTTPError as error:
        with error:
            return f"{url} answered {error.code}."
    except (OSError, http.client.HTTPException) as error:
        return f"{url} does not answer: {getattr(error, 'reason', error)}."
    except (ValueError, LookupError, TypeError):
        pass
    return f"{url} is answered by something other than this Deskhand."
