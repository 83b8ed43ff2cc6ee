"""Logging in to Matrix, by password, by single sign-on or with a token."""

import asyncio
import contextlib
import re
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web

from deskhand.base.errors import Invalid, NotFound, ToolError
from deskhand.base.tasks import in_time
from deskhand.packs.messenger.model import Person
from deskhand.packs.messenger.network import Admission, Lost
from deskhand.packs.messenger.networks import addresses
from deskhand.packs.messenger.networks.matrix_device import Device
from deskhand.packs.messenger.networks.matrix_events import at
from deskhand.packs.messenger.networks.matrix_session import Session

DEVICE = "Deskhand"
SIGN_ON_SECONDS = 600


async def log_in(
    server: str, user: str, password: str | None, token: str | None, *, browse: Callable[[str], object] | None = None
) -> Admission:
    """A password makes a new device, and so does single sign-on, whose page `browse` opens. A token goes on with the
    device that it is for.
    """
    server = addresses.checked(re.sub(r"/_matrix(/.*)?$", "", server.strip()), "https", "http")
    session = Session(server, user if ":" in user else user.removeprefix("@"), token or "")
    await session.open()
    try:
        client = session.client
        if client.homeserver.startswith("https"):
            with contextlib.suppress(ToolError):  # A domain may name another host as its server.
                named = await session.ask(client.discovery_info(), changes=False)
                if named.homeserver_url.startswith("https:"):
                    client.homeserver = addresses.checked(named.homeserver_url, "https", "http")
        if browse:
            proof = {"type": "m.login.token", "token": await _signed_on(session, browse), "refresh_token": True}
            session.admit(
                await session.json("POST", "v3", "login", body=proof | {"initial_device_display_name": DEVICE})
            )
        elif password is not None:
            await session.ask(client.login(password, device_name=DEVICE))
        account = (await session.ask(client.whoami(), changes=False)).user_id
        name = at(await session.get("profile", account), str, "displayname")
        return Admission(client.homeserver, Person(id=account, name=name or account), session.secret)
    except (Lost, NotFound) as error:
        error.message += f" Check that {client.homeserver} is the homeserver's address."
        raise
    finally:
        await session.close()


async def _signed_on(session: Session, browse: Callable[[str], object]) -> str:
    """The server sends the browser back to a port of this computer, with a token that works once."""
    flows = at(await session.json("GET", "v3", "login"), list, "flows")
    if not any(at(flow, str, "type") == "m.login.sso" for flow in flows):
        raise Invalid("login_failed", "That server has no single sign-on. Log in with --user and your password.")
    token: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def returned(request: web.Request) -> web.Response:
        if token.done() or not request.query.get("loginToken"):
            raise web.HTTPBadRequest
        token.set_result(request.query["loginToken"])
        return web.Response(text="You can close this page, and go back to the terminal.")

    app, path = web.Application(), f"/{secrets.token_urlsafe(16)}"
    app.router.add_get(path, returned)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    try:
        with socket.create_server(("127.0.0.1", 0)) as listening:
            await web.SockSite(runner, listening.dup()).start()
            query = urlencode({"redirectUrl": f"http://127.0.0.1:{listening.getsockname()[1]}{path}"})
        await asyncio.to_thread(browse, f"{session.client.homeserver}/_matrix/client/v3/login/sso/redirect?{query}")
        return await in_time(token, SIGN_ON_SECONDS)
    except TimeoutError:
        raise Invalid("login_failed", "Nobody signed on within ten minutes.") from None
    finally:
        await runner.cleanup()


async def publish_keys(admission: Admission, prefix: Path) -> tuple[Admission, bool]:
    """At once, since others encrypt only for the devices that they can see. Says whether the device is Deskhand's."""
    session = Session(admission.server, admission.account.id, admission.secret)
    await session.open()
    try:
        device_id = at(await session.get("account", "whoami"), str, "device_id")
        if device := await Device.open(session, admission.account.id, device_id, prefix):
            await device.close()
        return Admission(admission.server, admission.account, session.secret), device is not None
    finally:
        await session.close()


async def retire(server: str, account: str, secret: str) -> None:
    """Sign out a device that a new login has replaced. One that came with a token is another program's, and stays."""
    session = Session(server, account, secret)
    await session.open()
    try:
        with contextlib.suppress(ToolError):
            device = at(await session.get("account", "whoami"), str, "device_id")
            if (await session.get("devices", device)).get("display_name") == DEVICE:
                await session.ask(session.client.logout())
    finally:
        await session.close()
