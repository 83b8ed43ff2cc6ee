"""A relay's plain tool calls, taken straight to the gate.

The SDK passes each message through several streams, tasks and validations, which together cost more than reading a
file. So once it has accepted a call on a connection, later calls in the same envelope go round it. All else is still
the SDK's: the handshake, whatever is malformed or unusual, and any call that may ask in the client's form.
"""

import asyncio
import functools
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.dispatcher import coerce_request_id
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json

from deskhand.base.errors import ToolError
from deskhand.gate.call import Call, Request
from deskhand.gate.gate import Gate
from deskhand.gate.reply import Reply
from deskhand.gate.tokens import Caller
from deskhand.server.mcp import calls, forms

log = logging.getLogger(__name__)
RESERVED = "io.modelcontextprotocol/"
PLAIN = frozenset(("name", "arguments", "_meta"))


def _envelope(meta: Mapping[str, Any]) -> dict[str, Any]:
    """The protocol's version and the client's capabilities. Before 2026-07-28 they are in the handshake instead."""
    return {key: value for key, value in meta.items() if key.startswith(RESERVED)}


@dataclass(frozen=True)
class _Accepted:
    envelope: dict[str, Any]
    capabilities: types.ClientCapabilities | None
    stamp: dict[str, Any]
    """What the SDK adds to a result."""


class Shortcut:
    def __init__(self, gate: Gate, identify: Callable[[], Caller], send: Callable[[bytes], None]) -> None:
        self.identify, self._gate, self._send = identify, gate, send
        self._accepted: _Accepted | None = None
        self._owed: dict[Call, types.RequestId] = {}

    def open(self, context: ServerRequestContext[Any], server_info: dict[str, Any]) -> None:
        """For calls like this one, which the SDK has let through."""
        stamp = {"resultType": "complete", "_meta": {types.SERVER_INFO_META_KEY: server_info}}
        self._accepted = _Accepted(
            _envelope((context.params or {}).get("_meta") or {}),
            context.session.client_capabilities,
            stamp if context.protocol_version in MODERN_PROTOCOL_VERSIONS else {},
        )

    def close(self) -> None:
        while self._owed:
            self._owed.popitem()[0].cancel()

    def takes(self, message: Any) -> bool:
        """Start the call that the message holds, or say that it is for the SDK."""
        if self._accepted is None:
            return False
        match message:
            case {"jsonrpc": "2.0", "id": str() | int() as number, "method": "tools/call", "params": dict(params)}:
                if not isinstance(number, bool) and (request := self._request(params, self._accepted)):
                    call, task = self._gate.begin(request)
                    self._owed[call] = number
                    task.add_done_callback(functools.partial(self._answer, call, self._accepted.stamp))
                    return True
            case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as number}}:
                for call, owed in list(self._owed.items()):
                    if coerce_request_id(owed) == coerce_request_id(number):
                        del self._owed[call]
                        call.cancel()
        return False

    def _request(self, params: dict[str, Any], accepted: _Accepted) -> Request | None:
        name, arguments, meta = params.get("name"), params.get("arguments", {}), params.get("_meta", {})
        if not (params.keys() <= PLAIN and type(name) is str and type(arguments) is type(meta) is dict):
            return None
        token = progress_token_from_params(params)
        if _envelope(meta) != accepted.envelope or (token is None and "progressToken" in meta):
            return None
        try:
            caller = calls.as_declared(self.identify(), accepted.capabilities, meta)
        except ToolError:
            return None
        if forms.chosen(caller, accepted.capabilities):
            return None
        return Request(caller, name, arguments, None if token is None else functools.partial(self._report, token))

    def _answer(self, call: Call, stamp: dict[str, Any], task: asyncio.Task[Reply | ToolError]) -> None:
        if (number := self._owed.pop(call, None)) is None:
            return
        try:
            line = _line(id=number, result=calls.result_of(task.result()) | stamp)
        except Exception:
            log.exception("A call could not be answered")
            line = _line(id=number, error={"code": types.INTERNAL_ERROR, "message": "Internal server error"})
        self._send(line)

    async def _report(self, token: types.ProgressToken, progress: float, total: float | None, message: str) -> None:
        params = {"progressToken": token, "progress": progress, "message": message}
        self._send(_line(method="notifications/progress", params=params | ({"total": total} if total else {})))


def _line(**message: Any) -> bytes:
    return to_json({"jsonrpc": "2.0", **message}, inf_nan_mode="null") + b"\n"
