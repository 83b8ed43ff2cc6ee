"""MCP's requests, turned into the gate's."""

import asyncio
import contextlib
from typing import Any

import mcp_types as types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from deskhand import __version__
from deskhand.base.errors import ToolError
from deskhand.base.manifest import Facts
from deskhand.base.settings import Section, Settings
from deskhand.base.settings_file import BrokenSettings
from deskhand.gate.call import Request
from deskhand.gate.effect import Effect
from deskhand.gate.gate import Gate
from deskhand.gate.reply import Reply
from deskhand.gate.tokens import Caller
from deskhand.gate.tool import Tool
from deskhand.ops import client_trial, client_visits
from deskhand.server.agent_port import CALLER
from deskhand.server.mcp import calls, client_traits, forms
from deskhand.server.mcp.resources import Resources

Context = ServerRequestContext[Any]
SETTINGS_POLL_SECONDS = 1
AWAY = "The person may be far from that computer, so pass on what an error says about where they can answer."


def _described(tool: Tool) -> types.Tool:
    annotations = types.ToolAnnotations(
        read_only_hint=not tool.changes, open_world_hint=bool((tool.effect | tool.may) & Effect.NETWORK)
    )
    facts: dict[str, Any] = {"annotations": annotations} | dict(tool.app or {})
    if tool.effect & Effect.MESSAGE:  # Claude Code then asks each time, even where the whole server is allowed.
        annotations.destructive_hint, facts["_meta"] = True, {"anthropic/requiresUserInteraction": True}
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.input_schema, **facts)


def _caller(context: Context) -> Caller:
    """Over HTTP the agent port has found the caller. A relay's connection carries a way to check its token anew."""
    caller = context.request.scope[CALLER] if context.request is not None else context.lifespan_context()
    return calls.as_declared(caller, context.session.client_capabilities, context.meta or {})


class McpServer(Server[Any]):
    def __init__(self, gate: Gate) -> None:
        self.gate, self._services, self._bus = gate, gate.services, InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        library = Resources(gate, _caller)
        super().__init__(
            "deskhand",
            title="Deskhand",
            version=__version__,
            get_tool_input_schema=lambda _: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=library.list_resources,
            on_list_resource_templates=library.list_templates,
            on_read_resource=library.read,
            on_list_prompts=library.list_prompts,
            on_get_prompt=library.get_prompt,
            on_subscriptions_listen=self._listen,
        )
        self._listed: list[object] | None = None
        self.extensions[calls.APPS] = {}
        self.middleware = [self._for_its_client]  # In place of the SDK's tracing: Deskhand has no telemetry.
        self.add_notification_handler("notifications/initialized", types.NotificationParams, self._announce_changes)

    async def _for_its_client(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.request_id is None or ctx.method == "tools/call":  # A tool call gets an error that the model can read.
            return await call_next(ctx)
        try:
            caller = _caller(ctx)
        except ToolError as error:
            raise MCPError(types.INVALID_REQUEST, error.message, error.contract) from None
        result = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            result["instructions"] = await self._instructions(caller)
        if ctx.method == "tools/list":  # Every client asks for it. Since 2026-07-28, not all begin with a handshake.
            await self._note_visit(ctx, caller)
        return result

    async def _note_visit(self, context: Context, caller: Caller) -> None:
        about, client = context.session.client_params, caller.client
        if about and client.created_at and not client.limits.delegate and about.client_info.name != client_trial.NAME:
            said = about.client_info.name, about.client_info.version
            if await asyncio.to_thread(client_visits.note, self._services.state, client.name, *said):
                self._services.events.publish("clients")

    async def _instructions(self, caller: Caller) -> str:
        services, packs = self._services, self.gate.packs
        try:
            settings = caller.client.limits.narrow(services.settings.current())
        except BrokenSettings as error:
            return error.message
        facts = Facts(settings, services.state, services.database)
        loaded = await packs.where(lambda manifest: manifest.has_instructions(facts))
        own = services.catalog.instructions(settings, services.path_policy(settings), packs.not_loaded(settings))
        parts = [f"{own} {AWAY}" if caller.remote else own]
        for pack in loaded:
            with contextlib.suppress(ToolError, OSError):  # The pack's own tools will say what is wrong.
                parts.append(
                    await asyncio.to_thread(pack.instructions, services, settings) if pack.instructions else ""
                )
        return "\n\n".join(filter(None, parts))

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def watch_settings(self) -> None:
        """Tell clients and the dashboard when the file is edited, and clients when their list of tools changes."""
        services = self._services
        settings, revision = services.settings.or_defaults(), services.catalog.revision
        try:
            while True:
                await asyncio.sleep(SETTINGS_POLL_SECONDS)
                before, settings = settings, services.settings.or_defaults()
                if settings != before:
                    await asyncio.to_thread(services.setting_changes.note)
                    services.events.publish("settings")
                    await self.gate.packs.load_those_with_work()
                if self._listed is not None and (settings != before or revision != services.catalog.revision):
                    revision, earlier, self._listed = (
                        services.catalog.revision,
                        self._listed,
                        await self._listing(settings),
                    )
                    if self._listed != earlier:
                        await self._bus.publish(ToolsListChanged())
        finally:
            self._listen.close()

    async def _listing(self, settings: Settings) -> list[object]:
        """The usual client's tools, and the settings and logins that add to some clients' lists alone."""
        await self.gate.packs.load_listed(settings)
        shaping = (value for _, value in settings if isinstance(value, Section) and value.shapes_tools)
        catalog = self._services.catalog
        sending = {tool.pack for tool in catalog.tools.values() if tool.effect & Effect.MESSAGE}
        logged_in = [tool for tool in catalog.available(settings) if tool.pack in sending and tool.may & Effect.NETWORK]
        return [*catalog.listed(settings), settings.panel, *shaping, *logged_in, catalog.limits_revision]

    async def _announce_changes(self, context: Context, _: types.NotificationParams) -> None:
        """Before 2026-07-28 a client does not subscribe. This runs until its connection closes."""
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return
        changed = asyncio.Event()
        unsubscribe = self._bus.subscribe(lambda _: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                await context.session.send_tool_list_changed()
        finally:
            unsubscribe()

    async def _list_tools(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        settings = _caller(context).client.limits.narrow(self._services.settings.or_defaults())
        catalog = self._services.catalog
        self._listed = self._listed or await self._listing(self._services.settings.or_defaults())
        await self.gate.packs.load_listed(settings)
        own = (tool for tool in catalog.of_apps.values() if not catalog.closed(tool, settings))
        return types.ListToolsResult(tools=list(map(_described, (*catalog.listed(settings), *own))))

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        outcome: Reply | ToolError
        traits, about = client_traits.UNKNOWN, context.session.client_params
        try:
            caller = _caller(context)
            traits = client_traits.of(caller.client.name, about.client_info.name if about else "")
            form = forms.offered(caller, context, params, self.gate.packs)
            arguments, progress = calls.own(params.arguments), context.session.report_progress
            outcome = await self.gate.call(
                Request(caller, params.name, arguments, progress, form, shown_bytes=traits.reply_bytes)
            )
        except forms.FormWanted as wanted:
            return wanted.result
        except ToolError as error:
            outcome = error
        return types.CallToolResult.model_validate(calls.result_of(outcome, text_only=traits.shows_both))
