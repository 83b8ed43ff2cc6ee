"""The control port's checks, its routes, and its stream of events."""

import asyncio
import contextlib
import hmac
import inspect
import json
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from urllib.parse import urlencode

import pydantic_core
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Route
from starlette.types import Message, Receive, Scope, Send

from deskhand import host
from deskhand.base.errors import Invalid, Refused, ToolError, from_os_error
from deskhand.base.manifest import manifests
from deskhand.base.tasks import in_time
from deskhand.base.text import printable
from deskhand.gate import pack
from deskhand.gate.arguments import validate
from deskhand.gate.loader import Packs
from deskhand.gate.services import Services
from deskhand.processes.environment import inherited
from deskhand.relay import MESSAGE_LIMIT
from deskhand.server.bodies import read_body
from deskhand.server.control import changes, oversight, remote, setup
from deskhand.server.control.assets import Assets
from deskhand.server.loopback import bearer, error_response, foreign, proxied

DASHBOARD = Path(__file__).parents[1] / "dashboard"
SECURITY_HEADERS = (
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cross-Origin-Opener-Policy", "same-origin"),
)
TICKET_SECONDS = 60
HEARTBEAT_SECONDS, GATHER_SECONDS = 5, 0.1


def api_routes(packs: Sequence[pack.Pack]) -> list[pack.Route]:
    own = [*oversight.routes, *changes.routes, *setup.routes, *remote.routes]
    return own + [route for each in packs for route in each.routes]


class ControlPort:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._tickets: dict[str, float] = {}
        self._pass = secrets.token_urlsafe()
        self._packs = services.get(Packs)
        self._app, self._routed = Starlette(), -1
        self._assets = Assets(DASHBOARD, {one.name: folder for one in manifests() if (folder := one.page)})

    async def _routing(self, path: str) -> Starlette:
        """With the routes of the pack that a path belongs to, which is loaded if it was not."""
        part = path.split("/")[2] if path.startswith("/api/") else None
        await self._packs.load(manifest for manifest in manifests() if part in manifest.routes)
        packs = self._packs.in_order
        if self._routed != len(packs):
            routes: list[BaseRoute] = [
                Route("/api/events", self._events),
                Route("/api/tickets", self._issue_ticket, methods=["POST"]),
                Route("/api/pass", self._give_pass),
                Route("/ticket", self._redeem_ticket, methods=["POST"]),
                *(Route(f"/api{one.path}", self._endpoint(one), methods=[one.method]) for one in api_routes(packs)),
                Route("/", self._assets.index),
                Route("/v/{version}/{path:path}", self._assets.file),
            ]
            self._app, self._routed = Starlette(routes=routes), len(packs)
        return self._app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, private = Headers(scope=scope), scope["path"].startswith("/api/")
        refusal = foreign(headers, same_origin=True)
        if proxied(headers):
            refusal = error_response(
                Refused("bad_host", "A tunnel must point at the agent port, not at this one."), 421
            )
        token = self._services.state.control_token.encode()
        if not refusal and private and not hmac.compare_digest((bearer(headers) or "").encode(), token):
            refusal = _unauthorized()

        async def secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                (sent := MutableHeaders(scope=message)).update(dict(SECURITY_HEADERS))
                sent.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            answer = refusal or await self._routing(scope["path"])
        except ToolError as error:  # Its pack cannot be loaded.
            answer = error_response(error)
        await answer(scope, receive, secured)

    def _endpoint(self, route: pack.Route) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                given: list[object] = [self._services]
                if model := route.arguments:
                    body = _object(await read_body(request, MESSAGE_LIMIT))
                    given.append(
                        validate(model, {**request.query_params, **body, **request.path_params}, for_person=True)
                    )
                blocks = not inspect.iscoroutinefunction(route.run)
                result = await (asyncio.to_thread(route.run, *given) if blocks else route.run(*given))
            except (ToolError, OSError) as error:
                fault = from_os_error(error) if isinstance(error, OSError) else error
                fault.message = printable(fault.message)
                return error_response(fault)
            return Response(pydantic_core.to_json(result, exclude_none=True), media_type="application/json")

        return endpoint

    def _new_ticket(self) -> str:
        """A stand-in for the token that works once, for the command line of a browser."""
        self._tickets = {ticket: until for ticket, until in self._tickets.items() if until > time.monotonic()}
        self._tickets[ticket := secrets.token_urlsafe()] = time.monotonic() + TICKET_SECONDS
        return ticket

    async def open_page(self, port: int, page: str) -> None:
        fragment = urlencode({"ticket": self._new_ticket(), "page": page})
        machine = host.new_machine(self._services.find_program, inherited())
        await machine.open_url(f"http://127.0.0.1:{port}/#{fragment}")

    async def _issue_ticket(self, _: Request) -> Response:
        return JSONResponse({"ticket": self._new_ticket()})

    async def _give_pass(self, _: Request) -> Response:
        """What a browser keeps, to sign new tabs in. It ends with this process, so a program that takes over the port
        and reads the browser's storage gains nothing.
        """
        return JSONResponse({"pass": self._pass})

    async def _redeem_ticket(self, request: Request) -> Response:
        given = bearer(request.headers) or ""
        is_pass = hmac.compare_digest(given.encode(), self._pass.encode())
        if not is_pass and self._tickets.pop(given, 0) < time.monotonic():
            return _unauthorized()
        return JSONResponse({"token": self._services.state.control_token})

    async def _events(self, request: Request) -> Response:
        """Lists of the topics that changed. With `attend`, the person is looking, so approvals may wait for them."""
        services = self._services

        async def stream() -> AsyncIterator[str]:
            attend = request.query_params.get("attend")
            attending = contextlib.nullcontext() if attend is None else services.inbox.attending(tray=attend == "tray")
            with services.events.listen() as listener, attending:
                topics: set[str] = set()
                while not services.stopping.is_set():
                    yield f"data: {json.dumps(sorted(topics))}\n\n"
                    await asyncio.sleep(GATHER_SECONDS)
                    topics = set()
                    with contextlib.suppress(TimeoutError):
                        topics = await in_time(listener.next(), HEARTBEAT_SECONDS)

        return StreamingResponse(stream(), media_type="text/event-stream")


def _unauthorized() -> Response:
    return error_response(Refused("unauthorized", "Open the dashboard with `deskhand dashboard`."), 401)


def _object(body: bytes) -> dict[str, object]:
    try:
        if isinstance(parsed := pydantic_core.from_json(body or b"{}"), dict):
            return parsed
    except ValueError as error:
        raise Invalid("invalid_arguments", f"The body is not JSON in UTF-8: {error}.") from None
    raise Invalid("invalid_arguments", "The body must be a JSON object.")
