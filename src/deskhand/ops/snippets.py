"""Configuration to paste by hand. A snippet names where the token goes, and never holds one."""

import json
from typing import Any

from deskhand.base.errors import Invalid
from deskhand.base.state import State
from deskhand.ops import client_apps, clients
from deskhand.ops.public import BOT_SWITCHES, Endpoint

HOSTED = {"chatgpt": "ChatGPT's developer mode", "claude.ai": "claude.ai's settings, under Connectors"}
OPEN_ONE = "Open one with `deskhand start --public-mode ngrok|cloudflare|custom --public-url https://HOST/mcp`."
CONNECTOR = """\
In {place}, add a connector named {name} with:

  URL:             {url}
  Authentication:  OAuth

Your browser then shows a code. Enter it at this computer, with `deskhand authorize CODE` or in the dashboard.
"""
KEY_IN_ADDRESS = """
Without OAuth, make a token with `deskhand token new chatgpt` and use {url}?ApiKey=<API_KEY>
Every proxy on the way can then read the token.
"""


def for_hosted(client: str, public: Endpoint | None, name: str, *, may_be_cloudflare: bool) -> str:
    url = public.url if public else "https://<your address>/mcp"
    first = (
        "" if public else f"{client} connects only to a public HTTPS address, and there is none yet.\n{OPEN_ONE}\n\n"
    )
    last = KEY_IN_ADDRESS.format(url=url) if client == "chatgpt" else ""
    last += f"\n{BOT_SWITCHES}\n" * may_be_cloudflare
    return first + CONNECTOR.format(place=HOSTED[client], name=name, url=url) + last


def for_app(
    state: State, client: str, url: str | None, *, name: str, variable: str, flags: list[str] | None = None
) -> str:
    """With no address, the entry is for stdio."""
    app = client_apps.named(client)
    entry = (
        _http_entry(app, url, variable, client)
        if url
        else clients.entry_for(app, {"DESKHAND_HOME": str(state.folder)}, flags)
    )
    if app.files[0].suffix != ".toml":
        return json.dumps({app.section: {name: entry}}, indent=2) + "\n"
    import tomlkit

    return tomlkit.dumps({app.section: {name: entry}})


def _http_entry(app: client_apps.App, url: str, variable: str, typed: str) -> dict[str, Any]:
    match app.name:
        case "codex":
            return {"url": url, "bearer_token_env_var": variable, **app.defaults}
        case "opencode":
            return {"type": "remote", "url": url, "headers": {"Authorization": f"Bearer {{env:{variable}}}"}}
        case "claude-code":
            return {"type": "http", "url": url, "headers": {"Authorization": f"Bearer ${{{variable}}}"}}
        case "claude-desktop" | "grok" | "antigravity":
            raise Invalid("stdio_only", f"{app.title} is set up over stdio. Leave out --endpoint.")
    address = "serverUrl" if typed == "windsurf" else "httpUrl" if app.name == "gemini" else "url"
    return {
        **({"type": "http"} if app.name == "vscode" else {}),
        address: url,
        "headers": {"Authorization": "Bearer <token>"},
    }
