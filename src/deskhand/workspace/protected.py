"""Well-known paths: those that hold secrets, those whose content is run later, and those that can be rebuilt.

Both systems' paths are listed together, since a home folder can come from either.
"""

import os
import re
import unicodedata

_SUPPORT = "Library/Application Support"

# Below `trusted`, these cannot be read. Relative ones start from the home folder.
SECRETS = (
    # Keys and passwords
    *(".ssh", ".gnupg", ".netrc", ".authinfo", ".password-store", ".pki", ".pgpass", ".my.cnf", ".Xauthority"),
    *(".local/share/keyrings", ".local/share/kwalletd", "Library/Keychains", "/Library/Keychains"),
    *(".config/op", ".config/1Password", ".config/Bitwarden", ".config/sops", ".config/rclone", ".vault-token"),
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"),
    # Clouds, forges and registries
    *(".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/containers/auth.json", ".terraform.d"),
    *(".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli", ".config/github-copilot"),
    *(".npmrc", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"),
    *(".cache/huggingface/token", ".cloudflared", ".config/ngrok"),
    # What was typed or thrown away
    *(".bash_history", ".zsh_history", ".python_history", ".psql_history", ".mysql_history", ".node_repl_history"),
    *(".local/share/fish/fish_history", ".local/share/Trash", ".Trash"),
    # Browser and mail profiles
    *(".mozilla", ".thunderbird", ".config/mozilla", ".config/google-chrome", ".config/chromium", ".config/vivaldi"),
    *(".config/BraveSoftware", ".config/microsoft-edge", ".config/opera", ".var/app", "snap/firefox", "snap/chromium"),
    *(
        f"{_SUPPORT}/{app}"
        for app in ("Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge", "Arc")
    ),
    *("Library/Safari", "Library/Cookies", "Library/Containers/com.apple.Safari", "Library/Mail", "Library/Messages"),
    # MCP clients' configuration, which holds their tokens
    *(".claude.json", ".claude.json.backup", ".claude", ".codex", ".cursor", ".gemini", ".grok", ".copilot"),
    *(".codeium", ".cc-switch", ".config/opencode", ".local/share/opencode", ".config/zed", ".config/devin"),
    *(f"{base}/{app}" for base in (".config", _SUPPORT) for app in ("Claude", "Code/User", "Cursor/User")),
)

# Below `trusted`, these cannot be changed: something outside the sandbox runs what they hold.
RUN_LATER = (
    *(".config/autostart", ".config/systemd", ".config/environment.d", ".config/fish", ".config/git", ".config/direnv"),
    *(
        ".config/nvim",
        ".vim",
        ".vimrc",
        ".emacs",
        ".emacs.d",
        ".tmux.conf",
        ".oh-my-zsh",
        ".bashrc.d",
        ".pam_environment",
    ),
    *(
        ".cache/deskhand",
        ".local/bin",
        "bin",
        ".local/share/applications",
        ".local/share/deskhand",
        ".local/share/systemd",
        ".local/share/dbus-1",
    ),
    *("Library/LaunchAgents", "/Library/LaunchAgents", "/Library/LaunchDaemons", "/etc"),
)

# The same, by name, at any depth in a workspace.
RUN_LATER_NAMES = frozenset(
    {
        *(".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile", ".gitconfig"),
        *(".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".xprofile", ".xinitrc", ".xsession", ".xsessionrc"),
        *(
            ".envrc",
            ".husky",
            ".githooks",
            ".mcp.json",
            ".claude",
            ".codex",
            ".cursor",
            ".gemini",
            ".grok",
            ".windsurf",
        ),
        *(".opencode", "opencode.json", "opencode.jsonc", ".vscode", ".idea", ".zed", ".devcontainer"),
        *(
            ".pre-commit-config.yaml",
            ".pre-commit-config.yml",
            "prek.toml",
            "lefthook.yml",
            ".lefthook.yml",
            "lefthook-local.yml",
        ),
    }
)

# Inside `.git` or a bare repository such as `app.git`, and in each submodule's and worktree's folder there.
GIT_RUN_LATER = frozenset({"hooks", "config", "config.worktree", "commondir"})

# Tools write in these as they please. A change there is recorded, but is never news and never a conflict.
TOOLS_CACHES = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".hypothesis", ".gradle"),
        *(".next", ".nuxt", ".turbo", ".parcel-cache", ".vite", ".vite-temp", ".eslintcache"),
    }
)
# People keep things of their own in this one too.
CACHES = TOOLS_CACHES | {".cache"}
# What a file manager leaves in any folder that it shows.
LITTER = frozenset({".DS_Store", ".localized", ".directory", "Thumbs.db", "desktop.ini"})
# Left out of searches, and of a baseline.
REBUILDABLE = CACHES | {"node_modules", ".venv"}
# People use these names for their own folders too, so a tool's file must vouch for them.
_REBUILDABLE_WITH = (
    ("venv", "pyvenv.cfg"),
    ("target", "CACHEDIR.TAG"),
    ("target", "../Cargo.toml"),
    ("target", "../pom.xml"),
)

_RUN_LATER_INSIDE = re.compile(
    "/(?:{names})(?:/|$)|/\\.git$|\\.git(?:/modules/.+|/worktrees/[^/]+)?/(?:{git})(?:/|$)".format(
        names="|".join(map(re.escape, sorted(RUN_LATER_NAMES))), git="|".join(map(re.escape, sorted(GIT_RUN_LATER)))
    ),
    re.DOTALL,
)


_REFS = re.compile(
    r"(.*?\.git(?:/modules/.+?)??)/(?:worktrees/[^/]+/)?(?:HEAD|packed-refs|refs(?:/.*)?|reftable(?:/.*)?)", re.DOTALL
)


def repository_of_ref(path: str) -> str | None:
    """The git folder, if a path holds some of its refs."""
    found = ".git/" in path and _REFS.fullmatch(path)
    return found[1] if found and not found[1].endswith("/logs") else None


def folded(path: str) -> str:
    """A path as a deny list compares it: macOS ignores case and Unicode form, and has a second name for its data."""
    key = path.lower() if path.isascii() else unicodedata.normalize("NFC", path.casefold())
    return key.removeprefix("/system/volumes/data") or "/"


def is_env_file(path: str) -> bool:
    """`.env`, `.env.local`, `prod.env` and the like, but not an example of one."""
    name = path.rpartition("/")[2].lower()
    is_one = ".env" in name and (
        name.endswith(".env") or name.startswith((".env.", ".env-", ".env_")) or name == ".envrc"
    )
    return (is_one or name == ".dev.vars") and not re.search(r"example|sample|template|\.dist$", name)


def moved_secrets() -> list[str]:
    """Where secrets are when the environment has moved them from their usual place."""
    variables = ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "GROK_HOME", "GNUPGHOME", "XAUTHORITY")
    moved = [os.environ.get(name, "") for name in variables]
    moved.append(os.path.join(os.environ.get("GEMINI_CLI_HOME", ""), ".gemini"))
    if config := os.environ.get("XDG_CONFIG_HOME"):
        moved += [config + path.removeprefix(".config") for path in SECRETS if path.startswith(".config/")]
    return [path for path in moved if path.startswith("/")]


def runs_later(inside_workspace: str) -> bool:
    """Whether a path, given from its workspace on with the leading slash, is run later by its name alone."""
    return _RUN_LATER_INSIDE.search(folded(inside_workspace)) is not None


def may_run_later(path: str) -> bool:
    """A quick test, which clears nearly every path."""
    return not path.isascii() or _RUN_LATER_INSIDE.search(path.lower()) is not None


def run_later_depth(inside_workspace: str) -> int:
    """How many of such a path's names it takes to make it run later. 0 if it is not."""
    found = _RUN_LATER_INSIDE.search(key := folded(inside_workspace))
    return key[: found.end()].rstrip("/").count("/") if found else 0


def is_rebuildable(folder: str, name: str) -> bool:
    return name in REBUILDABLE or any(
        name == known and os.path.exists(os.path.normpath(os.path.join(folder, name, witness)))
        for known, witness in _REBUILDABLE_WITH
    )
