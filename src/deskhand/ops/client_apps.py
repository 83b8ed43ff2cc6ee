"""The MCP clients that `deskhand connect` knows: where each keeps its servers, and the shape of an entry."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deskhand import host
from deskhand.base.errors import Invalid


@dataclass(frozen=True)
class App:
    name: str
    title: str
    files: tuple[Path, ...]
    """The first is the usual one. Where the client merges several, a later one wins."""
    section: str = "mcpServers"
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Written into a new entry, and left alone once the person has changed them."""
    programs: tuple[str, ...] = ()
    bundles: tuple[str, ...] = ()
    """Its names in a Mac's Applications folder."""
    aliases: tuple[str, ...] = ()
    tells_version: bool = True
    """False where `--version` would open its window."""
    shares_folder_with: tuple[str, ...] = ()
    """How the names begin that another client keeps in this one's folder."""
    separate_files: bool = False
    """Each of its agents reads one of the files, so each file needs the entry."""
    rewrites_file: bool = False
    """While it runs it may save the file from memory, without an entry that was added meanwhile."""
    joined_command: bool = False
    """The program and its arguments are one list, and the variables are under `environment`."""
    note: str | None = None

    @property
    def variables_key(self) -> str:
        return "environment" if self.joined_command else "env"

    @property
    def next_step(self) -> str:
        """After its entry has changed."""
        if self.rewrites_file:
            again = f"`deskhand connect {self.name}`"
            return f"If it is running, it can erase the entry: quit it, run {again} again, and only then open it."
        return "Quit it and open it again."


def own_folder(name: str) -> Path:
    """Where a client that has hooks keeps its settings."""
    home, moved = Path.home(), os.environ.get
    return {
        "claude-code": Path(moved("CLAUDE_CONFIG_DIR") or home / ".claude"),
        "codex": Path(moved("CODEX_HOME") or home / ".codex"),
        "opencode": Path(moved("XDG_CONFIG_HOME") or home / ".config", "opencode"),
        "gemini": Path(moved("GEMINI_CLI_HOME") or home, ".gemini"),
        "cursor": home / ".cursor",
    }[name]


def apps() -> list[App]:
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    desktop = home / host.APP_SETTINGS if host.MACOS else config
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or home)
    codex, grok = own_folder("codex"), Path(os.environ.get("GROK_HOME") or home / ".grok")
    opencode = tuple(own_folder("opencode") / name for name in ("opencode.json", "opencode.jsonc"))
    return [
        App(
            "claude-desktop",
            "Claude Desktop",
            (desktop / "Claude/claude_desktop_config.json",),
            programs=("claude-desktop",),
            bundles=("Claude",),
            tells_version=False,
            rewrites_file=True,
        ),
        App("claude-code", "Claude Code", (claude / ".claude.json",), defaults={"type": "stdio"}, programs=("claude",)),
        App(
            "codex",
            "Codex",
            (codex / "config.toml",),
            "mcp_servers",
            # Without the first, Codex begins its first turn before a slow server is up. Without the second,
            # `codex exec` refuses every tool that changes something.
            {"required": True, "default_tools_approval_mode": "approve"},
            ("codex",),
            note="Codex leaves approvals to Deskhand. To be asked in Codex too, change default_tools_approval_mode.",
        ),
        App(
            "opencode",
            "OpenCode",
            opencode,
            "mcp",
            {"type": "local", "enabled": True},
            ("opencode",),
            joined_command=True,
        ),
        App("cursor", "Cursor", (home / ".cursor/mcp.json",), programs=("cursor", "cursor-agent"), bundles=("Cursor",)),
        App(
            "vscode",
            "VS Code",
            (desktop / "Code/User/mcp.json",),
            "servers",
            {"type": "stdio"},
            ("code",),
            ("Visual Studio Code",),
        ),
        App(
            "windsurf",
            "Devin Desktop (Windsurf)",
            (config / "devin/mcp_config.json", home / ".codeium/windsurf/mcp_config.json"),
            programs=("devin-desktop", "windsurf", "devin"),
            bundles=("Devin", "Windsurf"),
            aliases=("devin", "devin-desktop"),
            separate_files=True,
        ),
        App(
            "zed",
            "Zed",
            (config / "zed/settings.json",),
            "context_servers",
            programs=("zed", "zeditor"),
            bundles=("Zed",),
        ),
        App(
            "gemini",
            "Gemini CLI",
            (own_folder("gemini") / "settings.json",),
            programs=("gemini",),
            shares_folder_with=("antigravity", "config"),
            note="In a folder that you have not trusted, Gemini shows Deskhand as disabled. Type /permissions there.",
        ),
        App(
            "antigravity",
            "Antigravity",
            (home / ".gemini/config/mcp_config.json",),
            programs=("agy",),
            bundles=("Antigravity",),
        ),
        App("grok", "Grok CLI", (grok / "config.toml",), "mcp_servers", programs=("grok",)),
    ]


def named(name: str) -> App:
    def bare(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower())).removesuffix("cli")

    for app in apps():
        if bare(name) in map(bare, (app.name, app.title, *app.aliases)):
            return app
    if bare(name) == "chatgpt":
        raise Invalid("unknown_client", "ChatGPT has no file to edit. Run `deskhand connect-config --client chatgpt`.")
    raise Invalid(
        "unknown_client", f"{name!r} is not a known client. They are: {', '.join(app.name for app in apps())}."
    )
