"""What each known agent needs in the sandbox: its login, its settings, its keys and its model's hosts.

It gets a copy of its settings, in a home of its own. What it wrote into the real ones, such as a hook or a server,
would be run later outside the sandbox.
"""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deskhand.ops import client_apps, jsonc
from deskhand.shared.agent_home import Home
from deskhand.workspace import descriptors

ANTHROPIC = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai")
OPENAI = ("api.openai.com", "chatgpt.com", "auth.openai.com")
GOOGLE = ("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com")
OTHERS = ("opencode.ai", "models.dev", "openrouter.ai", "api.groq.com", "api.mistral.ai", "api.x.ai")
CLAUDE_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
GOOGLE_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
EXTENSIONS = ("agents", "commands", "skills", "plugins", "prompts", "rules", "hooks", "extensions", "output-styles")


@dataclass
class Outfit:
    hosts: list[str] = field(default_factory=list)
    urls: list[str | None] = field(default_factory=list)
    """Where the person's own configuration says that the model is. These may be private."""
    keys: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    readable: list[str] = field(default_factory=list)
    nests: bool = False

    def bring(self, home: Home, source: Path, inner: str, *files: str) -> None:
        """Copy these files of a folder, and link its extensions, which can then only be read."""
        for name in files:
            with contextlib.suppress(FileNotFoundError):
                home.put(f"{inner}/{name}", (source / name).read_bytes())
        for name in filter(lambda name: (source / name).is_dir(), (*EXTENSIONS, "node_modules")):
            self.readable.append(real := os.path.realpath(source / name))
            with descriptors.parent_of(f"{home.folder(inner)}/{name}") as (above, _), contextlib.suppress(OSError):
                os.symlink(real, name, dir_fd=above)


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.exists() else ""


def _parsed(path: Path) -> dict[str, Any]:
    """Empty if it cannot be read, which the agent itself will then say."""
    with contextlib.suppress(ValueError):
        if isinstance(tree := (tomllib.loads if path.suffix == ".toml" else jsonc.loads)(_text(path)), dict):
            return tree
    return {}


def _values(tree: Any, *names: str) -> Iterator[str]:
    """The strings under these names, at any depth."""
    for name, value in tree.items() if isinstance(tree, dict) else ():
        yield from [value] if name in names and isinstance(value, str) else _values(value, *names)


def _claude(home: Home) -> Outfit:
    settings = _parsed((folder := client_apps.own_folder("claude-code")) / "settings.json")
    urls = [os.environ.get("ANTHROPIC_BASE_URL"), *_values(settings, "ANTHROPIC_BASE_URL")]
    # Without the second, it will not skip its permission prompts for root.
    outfit = Outfit([*ANTHROPIC], urls, [*CLAUDE_KEYS], {"CLAUDE_CONFIG_DIR": home.folder("claude"), "IS_SANDBOX": "1"})
    outfit.nests = isinstance(own := settings.get("sandbox"), dict) and bool(own.get("enabled"))
    outfit.bring(home, folder, "claude", "settings.json", "CLAUDE.md", "keybindings.json")
    with contextlib.suppress(FileNotFoundError):
        home.put("claude/.claude.json", client_apps.named("claude-code").files[0].read_bytes())
    home.lend("claude/.credentials.json", folder / ".credentials.json")
    return outfit


def _codex(home: Home) -> Outfit:
    config, inner = _parsed((folder := client_apps.own_folder("codex")) / "config.toml"), home.folder("codex")
    urls: list[str | None] = [*_values(config, "base_url", "openai_base_url", "chatgpt_base_url")]
    keys = ["CODEX_API_KEY", "OPENAI_API_KEY", *_values(config, "env_key")]
    outfit = Outfit([*OPENAI], urls, keys, {"CODEX_HOME": inner}, nests=True)
    outfit.bring(home, folder, "codex", "hooks.json", "AGENTS.md")
    # The person's trust in a hook is kept under its file's path.
    home.put(
        "codex/config.toml", _text(folder / "config.toml").replace(f"{folder}/hooks.json:", f"{inner}/hooks.json:")
    )
    home.lend("codex/auth.json", folder / "auth.json")
    return outfit


def _opencode(home: Home) -> Outfit:
    folder, names = client_apps.own_folder("opencode"), ("opencode.json", "opencode.jsonc")
    urls: list[str | None] = [url for name in names for url in _values(_parsed(folder / name), "baseURL")]
    keys = [*CLAUDE_KEYS, *GOOGLE_KEYS, *(f"{name}_API_KEY" for name in ("OPENAI", "OPENROUTER", "OPENCODE", "GROQ"))]
    keys += [key for name in names for key in re.findall(r"\{env:(\w+)\}", _text(folder / name))]
    places = {f"XDG_{kind}_HOME": home.folder(kind.lower()) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    outfit = Outfit([*ANTHROPIC, *OPENAI, *GOOGLE, *OTHERS], urls, keys, places)
    outfit.bring(home, folder, "config/opencode", *names, "AGENTS.md", "tui.json", "package.json")
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    home.lend("data/opencode/auth.json", data / "opencode/auth.json")
    return outfit


def _gemini(home: Home) -> Outfit:
    folder, urls = client_apps.own_folder("gemini"), [os.environ.get("GOOGLE_GEMINI_BASE_URL")]
    outfit = Outfit([*GOOGLE, "www.googleapis.com"], urls, [*GOOGLE_KEYS], {"GEMINI_CLI_HOME": home.folder("")})
    outfit.bring(home, folder, ".gemini", "settings.json", "GEMINI.md", "google_accounts.json", "trustedFolders.json")
    home.lend(".gemini/oauth_creds.json", folder / "oauth_creds.json")
    return outfit


def _cursor(home: Home) -> Outfit:
    places = {"CURSOR_CONFIG_DIR": home.folder("cursor"), "XDG_CONFIG_HOME": home.folder("config")}
    outfit = Outfit(["cursor.sh", "cursor.com"], [], ["CURSOR_API_KEY"], places)
    outfit.bring(home, client_apps.own_folder("cursor"), "cursor", "cli-config.json", "hooks.json", "mcp.json")
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    home.lend("config/cursor/auth.json", config / "cursor/auth.json")
    return outfit


BY_PROGRAM = {"claude": _claude, "codex": _codex, "opencode": _opencode, "gemini": _gemini, "cursor-agent": _cursor}
