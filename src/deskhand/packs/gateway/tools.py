"""Another server's tools as Deskhand's own: what the gate is told of each, and a call's way there and back."""

import asyncio
import base64
import binascii
import contextlib
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import mcp_types as types
from mcp.shared.exceptions import MCPError
from pydantic import ConfigDict, model_validator

from deskhand.base.errors import NotFound, Outcome, Refused, Retry, ToolError
from deskhand.base.settings import MIB, Settings
from deskhand.base.text import compact, shorten
from deskhand.gate.arguments import TELLING, Arguments, Image, Result
from deskhand.gate.call import Call, Cancelled
from deskhand.gate.effect import Effect, Intent
from deskhand.gate.tool import Tool, ToolSet
from deskhand.journal import history
from deskhand.packs.gateway.failure import Failed
from deskhand.packs.gateway.records import Definition, Server
from deskhand.packs.gateway.service import Gateway
from deskhand.sandbox.spec import Report
from deskhand.workspace.policy import Narrowed

if TYPE_CHECKING:
    from deskhand.packs.gateway.connection import Connection

DESCRIPTION_LIMIT, MEDIA_BYTES, MEDIA_LIMIT, SHOWN = 2000, 16 * MIB, 16, 8


class Given(Arguments):
    """They go on as they came. The server checks them."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _as_declared(cls, given: Any) -> Any:
        return given

    def gist(self) -> str:
        return " ".join(value for value in map((self.model_extra or {}).get, TELLING) if isinstance(value, str))


class Answered(Result):
    text: str | None = None
    structured: Any = None
    transaction_id: str | None = None
    undoable: bool | None = None
    changes: history.Changes | None = None
    uncertain: list[str] | None = None
    note: str | None = None


@dataclass(frozen=True)
class ServersTool(Tool):
    definition: Definition = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return full_name(self.pack, self.definition["name"])

    @cached_property
    def description(self) -> str:
        return shorten(" ".join(self.definition.get("description", "").split()), DESCRIPTION_LIMIT)

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        schema = self.definition["inputSchema"]
        odd = [
            name for name, kind in (("properties", dict), ("required", list)) if not isinstance(schema.get(name), kind)
        ]
        return {"properties": {}} | {name: value for name, value in schema.items() if name not in odd}


def full_name(server: str, tool: str) -> str:
    return f"{server}__{re.sub(r'[^A-Za-z0-9_-]', '_', tool)[:80]}"


def effect_of(server: Server, definition: Definition) -> Effect:
    """By what its server is able to do. A hint counts only where the sandbox would hold if it were false."""
    if server.reaches_outside:
        return Effect.NETWORK | Effect.SEND | (Effect.READ if server.is_remote else Effect.CHANGE_FILES)
    return Effect.READ if definition.get("annotations", {}).get("readOnlyHint") else Effect.CHANGE_FILES


def _held(server: Server, tool: str) -> Refused:
    return Refused(
        "tool_changed",
        f"{full_name(server.name, tool)} is held: its server describes it otherwise than when the person last saw it. "
        f"They can look with `deskhand gateway review {server.name}`.",
    )


def tools_of(server: Server) -> ToolSet:
    # What a server now says of a held tool reaches no agent.
    unseen = {name: {"name": name, "inputSchema": {"type": "object"}} for name in server.changed}
    tools = {tool.name: tool for tool in (_tool(server, one) for one in (unseen | server.tools).values())}
    return ToolSet(server.name, "Another MCP server.", tools=list(tools.values()))


def _tool(server: Server, definition: Definition) -> Tool:
    own_name, effect = definition["name"], effect_of(server, definition)
    name = full_name(server.name, own_name)

    def needs(settings: Settings) -> Refused | None:
        is_held_to_folders = isinstance(settings, Narrowed) and settings.exact_workspaces
        if is_held_to_folders and (not server.access.sandboxed or server.access.read or server.access.write):
            return Refused(
                "scope_denied", f"{server.name} reaches other folders than you were given.", retry=Retry.NEVER_RETRY
            )
        return _held(server, own_name) if own_name in server.changed else None

    async def prepare(call: Call, args: Given) -> Intent:
        if not server.reaches_outside:
            return Intent(effect, name)
        await call.service(Gateway).private(server.name)  # So that its own keys are known to the check for secrets.
        given = json.dumps(args.model_extra, ensure_ascii=False, indent=1)
        outside = "" if own_name in server.allowed else name
        return Intent(effect, f"{name} {given}", (given,), destination_of(server), outside_tool=outside)

    async def run(call: Call, args: Given) -> Answered:
        return await _call(call, server.name, definition, args)

    return ServersTool(run, server.name, effect, prepare=prepare, needs=needs, is_foreign=True, definition=definition)


def destination_of(server: Server) -> str:
    return f"the server {server.name}"


async def _call(call: Call, name: str, definition: Definition, args: Given) -> Answered:
    gateway, own_name = call.service(Gateway), definition["name"]
    async with gateway.connected(server := gateway.named(name), call.settings) as connection:
        try:
            async with connection.turn if connection.local or connection.must_list else contextlib.nullcontext():
                if connection.must_list:
                    await gateway.compare(name, await connection.tools())
                if own_name in (server := gateway.named(name)).changed:
                    raise _held(server, own_name)
                if own_name not in server.tools:
                    raise NotFound("unknown_tool", f"The server {name} no longer has the tool {own_name}.")
                if connection.ended.done():
                    raise Failed(connection.ended.result())
                if server.reaches_outside or definition.get("annotations", {}).get("openWorldHint"):
                    await call.taint(destination_of(server))
                return await _exchange(call, server, connection, own_name, args)
        except Failed as failed:
            raise gateway.failure(server, connection, str(failed)) from None


async def _exchange(call: Call, server: Server, connection: "Connection", tool: str, args: Given) -> Answered:
    gateway, local, answer = call.service(Gateway), connection.local, Answered()
    series = local.series if local else None
    error: ToolError | None = None
    async with series.holding() if series else contextlib.nullcontext():
        try:
            result = await connection.call(tool, args.model_extra or {}, call.request.progress)
            gateway.faults.pop(server.name, None)
            _take(result, answer)
            if result.is_error:
                error = _its_error(server, answer.text or compact(answer.structured))
        except MCPError as refusal:
            error = _its_error(server, refusal.message)
        except Failed as failed:
            error = gateway.failure(server, connection, f"{failed} The next call starts it again.")
            if not isinstance(error, Refused):
                error.outcome, error.retry = Outcome.UNKNOWN, Retry.OBSERVE_AGAIN
        except asyncio.CancelledError:
            (error := Cancelled()).outcome = Outcome.UNKNOWN
        if series and series.run.may_have_changes:
            author = call.author(f"{call.name} {args.gist()}".strip())
            if report := await series.cut(author, attended=True):
                _describe(report, answer, call)
    if local and local.refused:
        hosts, local.refused = list(local.refused), {}
        answer.note = (
            f"{answer.note or ''} The sandbox kept the server from {', '.join(hosts)}. "
            f"The person can run `deskhand gateway access {server.name} --host {hosts[0]}`."
        ).strip()
    if error:
        error.message = gateway.masked(server, f"{error.message} {answer.note or ''}".strip())
        error.details |= {"transaction_id": answer.transaction_id}
        raise error
    answer.text = answer.text and gateway.masked(server, answer.text)
    if answer.structured is not None and (masked := gateway.masked(server, text := compact(answer.structured))) != text:
        answer.structured = masked
    return answer


def _its_error(server: Server, text: str) -> ToolError:
    message = f"The server {server.name} says: {text}"
    if f"/servers/{server.name}/" in text and re.search(r"EROFS|EPERM|EACCES|[Rr]ead-only file system", text):
        message += " It cannot keep data beside its code. The person can add it again, with a path in a workspace."
    return ToolError("tool_failed", message, outcome=Outcome.UNKNOWN, retry=Retry.OBSERVE_AGAIN)


def _take(result: types.CallToolResult, answer: Answered) -> None:
    texts, media, left_out = [], list[Image](), 0
    for block in result.content:
        inner = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(inner, types.TextContent | types.TextResourceContents):
            texts.append(inner.text)
        elif isinstance(inner, types.ResourceLink):
            texts.append(f"{inner.name}: {inner.uri}")
        else:
            encoded, kind = (
                inner.blob if isinstance(inner, types.BlobResourceContents) else inner.data,
                inner.mime_type or "",
            )
            fits = (
                len(media) < MEDIA_LIMIT and len(encoded) * 3 // 4 + sum(len(one.data) for one in media) <= MEDIA_BYTES
            )
            left_out += 1
            with contextlib.suppress(binascii.Error, ValueError):
                if fits and kind.startswith(("image/", "audio/")):
                    media.append(Image(base64.b64decode(encoded), kind))
                    left_out -= 1
    answer.text, answer.media = "\n".join(texts) or None, tuple(media)
    answer.note = f"{left_out} of its attachments are left out, for their kind or size." if left_out else None
    if not (media or left_out or _repeats(result.structured_content, answer.text)):
        answer.structured = result.structured_content


def _repeats(structured: Any, text: str | None) -> bool:
    """Servers send a result twice, for old clients and for new. A model needs it once."""
    if structured is None or text is None:
        return False
    forms = [structured, *(structured.values() if isinstance(structured, dict) and len(structured) == 1 else ())]
    with contextlib.suppress(ValueError, RecursionError):
        return text in forms or json.loads(text) in forms
    return False


def _describe(report: Report, answer: Answered, call: Call) -> None:
    shown = call.path_policy.shown
    answer.transaction_id, answer.undoable = report.transaction_id, not (report.missed or report.skipped)
    answer.changes = history.changes(report.steps, shown)
    answer.uncertain = list(map(shown, dict.fromkeys(report.uncertain)))[:SHOWN] or None
    if report.quarantined:
        held = ", ".join(map(shown, report.quarantined[:SHOWN]))
        answer.note = (
            f"{answer.note or ''} {held} is run outside the sandbox later, so it waits for the person's yes.".strip()
        )
