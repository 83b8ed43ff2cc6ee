"""A tool call in MCP's words: who makes it, and what it answers."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import mcp_types as types

from deskhand.base.errors import ToolError
from deskhand.gate.pack import APP_TYPE
from deskhand.gate.reply import Reply
from deskhand.gate.tokens import Caller

APPS = "io.modelcontextprotocol/ui"
# Where hosts name the conversation: ChatGPT, Codex, and a generic key.
CONVERSATION_KEYS = ("openai/session", "threadId", "client_id")


def _shows_apps(capabilities: types.ClientCapabilities | None) -> bool:
    declared = ((capabilities and capabilities.extensions) or {}).get(APPS, {}).get("mimeTypes")
    return isinstance(declared, list) and APP_TYPE in declared


def as_declared(caller: Caller, capabilities: types.ClientCapabilities | None, meta: Mapping[str, Any]) -> Caller:
    """With what its host says: whether it shows apps, and which conversation this is."""
    if _shows_apps(capabilities) and not caller.client.limits.delegate:
        caller = caller.limited(shows_apps=True)
    conversation = next((named for key in CONVERSATION_KEYS if isinstance(named := meta.get(key), str) and named), None)
    return replace(caller, identity=("conversation", conversation)) if conversation else caller


def own(arguments: dict[str, Any] | None) -> dict[str, Any] | None:
    """Gemini CLI adds an argument to every tool for its own scheduling, and passes it on."""
    return arguments and {name: value for name, value in arguments.items() if name != "wait_for_previous"}


def result_of(outcome: Reply | ToolError, *, text_only: bool) -> dict[str, Any]:
    content = [{"type": "text", "text": outcome.text}]
    if isinstance(outcome, ToolError):
        return {"content": content, "isError": True}
    for one in filter(None, (outcome.image, *outcome.media)):
        encoded = base64.b64encode(one.data).decode()
        content.append({"type": one.media_type.partition("/")[0], "data": encoded, "mimeType": one.media_type})
    # Some clients show a model only the structured result, and so would drop an image.
    if text_only or len(content) > 1:
        return {"content": content, "isError": False}
    return {"content": content, "structuredContent": outcome.data, "isError": False}
