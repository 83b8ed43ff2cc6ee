"""Asking the person in their client's own form."""

from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from deskhand.gate.gate import AskInClient
from deskhand.gate.tokens import Caller
from deskhand.packs.messenger import pack as messenger
from deskhand.packs.messenger.access import CONFIRM, Switched
from deskhand.person.inbox import Answer, Form, Item, Kind

FIELD = "answer"


class FormWanted(AskInClient):
    def __init__(self, result: types.InputRequiredResult) -> None:
        super().__init__("input_required", "The client must ask the person.")
        self.result = result


def chosen(caller: Caller, capabilities: types.ClientCapabilities | None) -> bool:
    """Whether the person chose this client's forms for anything, and it has them."""
    elicitation, limits = capabilities.elicitation if capabilities else None, caller.client.limits
    if elicitation is None or (elicitation.form is None and elicitation.url is not None):
        return False
    return caller.client.approves_in_client or (isinstance(limits, Switched) and CONFIRM in limits.flags)


def offered(caller: Caller, context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Form | None:
    """--confirm-send chooses the client's form for the messenger's questions, and for no others."""
    if not chosen(caller, context.session.client_capabilities):
        return None
    form = ClientForm(context, params)

    async def for_messages(item: Item) -> Answer | None:
        return await form(item) if any(tool.name == item.tool for tool in messenger.tools) else None

    return form if caller.client.approves_in_client else for_messages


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
