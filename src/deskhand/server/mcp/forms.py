"""Asking the person in their client's own form."""

from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from deskhand.gate.gate import AskInClient
from deskhand.gate.loader import Packs
from deskhand.gate.tokens import Caller
from deskhand.person.inbox import Answer, Form, Item, Kind

FIELD = "answer"


class FormWanted(AskInClient):
    def __init__(self, result: types.InputRequiredResult) -> None:
        super().__init__("input_required", "The client must ask the person.")
        self.result = result


def offered(
    caller: Caller, context: ServerRequestContext[Any], params: types.CallToolRequestParams, packs: Packs
) -> Form | None:
    """The client's form, if it has one and the person chose it: for every question, or for one pack's alone."""
    capabilities, client = context.session.client_capabilities, caller.client
    elicitation = capabilities.elicitation if capabilities else None
    if elicitation is None or (elicitation.form is None and elicitation.url is not None):
        return None
    form = ClientForm(context, params)

    async def for_one_pack(item: Item) -> Answer | None:
        chosen = (pack for pack in packs.loaded.values() if pack.asks_in_client(client.limits))
        return await form(item) if any(tool.name == item.tool for pack in chosen for tool in pack.tools) else None

    return form if client.approves_in_client else for_one_pack if client.limits.options else None


class ClientForm:
    def __init__(self, context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> None:
        self._context, self._params = context, params

    async def __call__(self, item: Item) -> Answer | None:
        if self._context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                return _answer(
                    item, await self._context.session.elicit_form(item.text, _schema(item), self._context.request_id)
                )
            except (MCPError, ValueError):
                return None
        # The client answers by repeating the call. The item is found by that exact call, and is answered only once, so
        # the state needs to be no more than unguessable.
        if self._params.request_state == item.form_state:
            response = (self._params.input_responses or {}).get(FIELD)
            return _answer(item, response) if isinstance(response, types.ElicitResult) else None
        ask = types.ElicitRequest(
            params=types.ElicitRequestFormParams(message=item.text, requested_schema=_schema(item))
        )
        raise FormWanted(types.InputRequiredResult(request_state=item.form_state, input_requests={FIELD: ask}))


def _schema(item: Item) -> dict[str, Any]:
    """Always one required field with no default: some clients accept a form with no fields without showing it."""
    field: dict[str, Any] = {"type": "string", "title": "Your answer"}
    if item.kind is Kind.CHOICE:
        field["enum"] = list(item.choices)
    elif item.kind is not Kind.QUESTION:
        field = {"type": "boolean", "title": item.choices[0]}
    return {"type": "object", "properties": {FIELD: field}, "required": [FIELD]}


def _answer(item: Item, result: types.ElicitResult) -> Answer | None:
    value = (result.content or {}).get(FIELD) if result.action == "accept" else None
    if result.action == "decline" or value is False:
        return Answer(False, channel="client")
    if item.kind is Kind.QUESTION or item.kind is Kind.CHOICE:
        valid = isinstance(value, str) and (item.kind is Kind.QUESTION or value in item.choices)
        return Answer(True, str(value), "client") if valid else None
    return Answer(True, channel="client") if value is True else None
