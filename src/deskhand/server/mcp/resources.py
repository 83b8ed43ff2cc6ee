"""The packs' resources and prompts."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote, unquote

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from deskhand.base.errors import ToolError
from deskhand.base.settings import Settings
from deskhand.base.text import shorten, visible
from deskhand.gate.call import Request
from deskhand.gate.gate import Gate
from deskhand.gate.pack import Pack, Prompt, Resource, Template
from deskhand.gate.tokens import Caller

Context = ServerRequestContext[Any]
JSON = "application/json"


class Resources:
    def __init__(self, gate: Gate, caller_of: Callable[[Context], Caller]) -> None:
        self._gate, self._caller_of = gate, caller_of

    async def _packs(self, context: Context) -> Sequence[Pack]:
        if self._caller_of(context).client.limits.shows_apps:  # An app's page comes with its tools.
            await self._gate.packs.load_listed(self._settings(context))
        return await self._gate.packs.where(lambda manifest: manifest.has_resources)

    def _settings(self, context: Context) -> Settings:
        return self._caller_of(context).client.limits.narrow(self._gate.services.settings.or_defaults())

    async def _resources(self, context: Context) -> list[Resource]:
        every, settings = (
            (each for pack in await self._packs(context) for each in pack.resources),
            self._settings(context),
        )
        return [each for each in every if not (each.needs and each.needs(settings))]

    async def _templates(self, context: Context) -> list[Template]:
        return [template for pack in await self._packs(context) for template in pack.templates]

    async def _prompts(self, context: Context) -> dict[str, Prompt]:
        return {prompt.name: prompt for pack in await self._packs(context) for prompt in pack.prompts}

    async def list_resources(self, context: Context, _: Any) -> types.ListResourcesResult:
        resources = [
            types.Resource(uri=each.uri, name=each.name, description=each.description, mime_type=each.media_type)
            for each in await self._resources(context)
        ]
        for template in await self._templates(context):
            for key, name in (await self._known(self._caller_of(context), template)).items():
                uri = template.prefixes[0] + quote(key, safe="")
                resources.append(types.Resource(uri=uri, name=shorten(visible(name), 100), mime_type=JSON))
        return types.ListResourcesResult(resources=resources)

    async def _known(self, caller: Caller, template: Template) -> dict[str, str]:
        """Nothing is named to a client that could not read it."""
        services = self._gate.services
        try:
            settings = caller.client.limits.narrow(services.settings.current())
            if services.paused or services.catalog.closed(services.catalog.resolve(template.reading("")[0]), settings):
                return {}
            return await asyncio.to_thread(template.known, services, settings)
        except ToolError:
            return {}

    async def list_templates(self, context: Context, _: Any) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(
            resource_templates=[
                types.ResourceTemplate(
                    uri_template=each.prefixes[0] + "{id}", name=each.name, description=each.description, mime_type=JSON
                )
                for each in await self._templates(context)
            ]
        )

    async def read(self, context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        uri = str(params.uri)
        text, media_type, meta = await self._text(context, uri)
        contents = types.TextResourceContents(uri=uri, mime_type=media_type, text=text, _meta=meta)
        return types.ReadResourceResult(contents=[contents])

    async def _text(self, context: Context, uri: str) -> tuple[str, str, dict[str, Any] | None]:
        for resource in await self._resources(context):
            if uri in (resource.uri, *resource.aliases):
                return await asyncio.to_thread(resource.read), resource.media_type, resource.meta
        for template in await self._templates(context):
            if prefix := next(filter(uri.startswith, template.prefixes), None):
                request = Request(self._caller_of(context), *template.reading(unquote(uri.removeprefix(prefix))))
                try:
                    return (await self._gate.call(request)).text, JSON, None
                except ToolError as error:
                    code = types.INVALID_PARAMS if error.status in (400, 404) else types.INVALID_REQUEST
                    raise MCPError(code, error.message, error.contract | {"uri": uri}) from None
        raise MCPError(types.INVALID_PARAMS, "Resource not found", {"uri": uri})

    async def list_prompts(self, context: Context, _: Any) -> types.ListPromptsResult:
        return types.ListPromptsResult(
            prompts=[
                types.Prompt(
                    name=prompt.name,
                    description=prompt.description,
                    arguments=[
                        types.PromptArgument(name=name, description=description, required=name in prompt.required)
                        for name, description in (prompt.required | prompt.optional).items()
                    ],
                )
                for prompt in (await self._prompts(context)).values()
            ]
        )

    async def get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        prompts = await self._prompts(context)
        if (prompt := prompts.get(params.name)) is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no such prompt. There are: {', '.join(prompts)}.")
        given = {name: value.strip() for name, value in (params.arguments or {}).items() if value.strip()}
        if missing := [name for name in prompt.required if name not in given]:
            raise MCPError(types.INVALID_PARAMS, f"The prompt {prompt.name} needs `{missing[0]}`.")
        message = types.PromptMessage(role="user", content=types.TextContent(text=prompt.write(given)))
        return types.GetPromptResult(description=prompt.description, messages=[message])
