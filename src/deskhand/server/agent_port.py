"""The agent port: who is asking, from where, and for what. It is all that a tunnel ever points at."""

import asyncio

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from deskhand import __version__
from deskhand.base.errors import Invalid, NotFound, Refused
from deskhand.gate.gate import Gate
from deskhand.gate.refusals import GRANT_PREFIX
from deskhand.gate.services import Services
from deskhand.gate.tokens import NO_AUTH, Caller, Client
from deskhand.ops import public
from deskhand.ops.public import Endpoint
from deskhand.relay import MESSAGE_LIMIT
from deskhand.server.bodies import TooLarge, announces_over
from deskhand.server.loopback import bearer, error_response, foreign, proxied
from deskhand.server.oauth import endpoints as oauth
from deskhand.server.oauth.authority import Authority
from deskhand.server.rest import calls, openapi
from deskhand.server.throttle import Throttle

CALLER = "deskhand.caller"
DESCRIPTIONS = {"/openapi.json": openapi.document, "/openapi-actions.json": openapi.actions}


class AgentPort:
    def __init__(self, services: Services, mcp: ASGIApp) -> None:
        self._services, self._mcp, self._authority = services, mcp, Authority(services)
        services.provide(self._authority)
        services.provide(public.UnusedGrants(self._authority.unused))
        # Apart, so that a flood of strangers never holds up a client that has its token.
        self._failures, self._strangers, self._clients = Throttle(), Throttle(), Throttle()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._answer(Request(scope, receive)))(scope, receive, send)

    async def _answer(self, request: Request) -> ASGIApp:
        headers, endpoint = request.headers, public.endpoint(self._services.settings.or_defaults())
        if refusal := foreign(headers, same_origin=False, public=endpoint):
            return refusal
        # A tunnel's traffic comes from loopback too. Its Host, or the headers that it adds, tell it apart.
        remote = proxied(headers) or bool(endpoint and endpoint.has_host(headers["host"]))
        endpoint = endpoint if remote else None
        path = request.scope["path"].rstrip("/")
        if endpoint and path.startswith(endpoint.prefix + "/"):
            path = path.removeprefix(endpoint.prefix)
        if not self._services.settings.last_good().agent_port and (remote or path != "/health"):
            return error_response(Refused("agent_port_off", "The person has switched the agent port off (agent_port)."))
        if not (path == "/mcp" or path in DESCRIPTIONS or path.startswith(calls.PREFIX)):
            return await self._without_token(request, path, endpoint, remote=remote)
        if (client := self._identify(request, endpoint, remote=remote)) is None:
            return self._turn_away(request, endpoint, remote=remote)
        if client.name.startswith(GRANT_PREFIX):
            await self._authority.note_use(client.name)
        if remote and (refusal := self._limited(self._clients, client.name)):
            return refusal
        if path != "/mcp":
            return await self._rest(request, path, Caller(client, remote=remote).limited(over_rest=True), endpoint)
        if announces_over(request, MESSAGE_LIMIT):  # The SDK's own refusal does not name the limit.
            return error_response(TooLarge(MESSAGE_LIMIT))
        request.scope[CALLER] = Caller(client, remote=remote)
        # With this the SDK ties an MCP session to the client that opened it.
        request.scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=client.name, scopes=[]))
        return self._mcp

    async def _without_token(self, request: Request, path: str, endpoint: Endpoint | None, *, remote: bool) -> Response:
        handler = endpoint and oauth.handlers(endpoint).get((request.method, path))
        if endpoint and handler and path == oauth.TOKEN:  # Only failures count here, so that a client can always renew.
            response = await oauth.answer(handler, self._authority, request, endpoint)
            return (response.status_code != 200 and self._limited(self._failures, _source(request))) or response
        if remote and (refusal := self._limited(self._strangers, _source(request))):
            return refusal
        if endpoint and handler:
            return await oauth.answer(handler, self._authority, request, endpoint)
        if path == "/health":
            health = {"ok": True, "service": "deskhand", "instance": public.instance(self._services.state)}
            return JSONResponse(health if remote else health | {"version": __version__})
        return error_response(NotFound("not_found", "The agent port serves /mcp, /api/v2/TOOL and /openapi.json."))

    async def _rest(self, request: Request, path: str, caller: Caller, endpoint: Endpoint | None) -> Response:
        services, describe = self._services, DESCRIPTIONS.get(path)
        if request.method != (method := "GET" if describe else "POST"):
            return error_response(Invalid("wrong_method", f"Use {method}."), 405, Allow=method)
        if not describe:
            return await calls.answer(services.get(Gate), request, caller, path.removeprefix(calls.PREFIX))
        await services.get(Gate).packs.all()
        tools = services.catalog.available(caller.client.limits.narrow(services.settings.or_defaults()))
        server = endpoint.base if endpoint else f"http://{request.headers['host']}"
        return await asyncio.to_thread(lambda: JSONResponse(describe(tools, server)))

    def _identify(self, request: Request, endpoint: Endpoint | None, *, remote: bool) -> Client | None:
        token = bearer(request.headers)
        if token and endpoint and (granted := self._authority.grants.identify(token, endpoint.url)):
            return granted
        if token is None and (keys := request.query_params.getlist("ApiKey")):
            token = keys[0] if len(keys) == 1 else ""
        if token is not None:  # One that is given must be good, so that revoking one is never silent.
            return self._services.tokens.identify(token) if token else None
        # While there is a public mode, a proxy that adds no header could pass for a local client.
        settings = self._services.settings.or_defaults()
        is_open = settings.allow_no_auth and not remote and settings.public.mode == "none"
        return self._services.tokens.unnamed(NO_AUTH) if is_open else None

    def _limited(self, throttle: Throttle, key: str | None) -> Response | None:
        return throttle.refusal(key, self._services.settings.last_good().rate_limit_per_minute)

    def _turn_away(self, request: Request, endpoint: Endpoint | None, *, remote: bool) -> Response:
        if refusal := self._limited(self._failures, _source(request) if remote else None):
            return refusal
        if len(self._failures) == 1:
            self._services.activity.security("failed_login", "", "", "A request to the agent port had no valid token")
        error = Refused("unauthorized", "Send `Authorization: Bearer TOKEN`. `deskhand token new NAME` makes a token.")
        challenge = oauth.challenge(endpoint, had_token=bool(bearer(request.headers))) if endpoint else "Bearer"
        return error_response(error, 401, **{"WWW-Authenticate": challenge})


def _source(request: Request) -> str:
    """The address that the nearest proxy saw. Those before it are whatever the sender claimed."""
    return ",".join(request.headers.getlist("x-forwarded-for")).rpartition(",")[2].strip()[:64]
