"""The public endpoint, and the clients that come through it."""

from typing import Annotated, Any

from pydantic import Field

from deskhand.base.settings import Profile
from deskhand.gate.arguments import Arguments
from deskhand.gate.pack import Routes
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON
from deskhand.ops.tunnels import Tunnel
from deskhand.server.oauth.applicants import destination
from deskhand.server.oauth.authority import Authority
from deskhand.server.oauth.consents import Consent

routes = Routes()


@routes.on("GET", "/public")
async def public(services: Services) -> Any:
    return {name: value for name, value in services.get(Tunnel).report().items() if value is not None}


class Typed(Arguments):
    code: Annotated[str, Field(max_length=100)]


def _described(consent: Consent) -> dict[str, Any]:
    return {
        "title": consent.client_name,
        "destination": destination(consent.redirect_uri),
        "redirect_uri": consent.redirect_uri,
        "profile": consent.profile,
    }


@routes.on("GET", "/consents/{code}")
async def consent(services: Services, args: Typed) -> Any:
    return _described(services.get(Authority).consents.typed(args.code))


class Allow(Typed):
    profile: Profile = Profile.STANDARD


@routes.on("POST", "/consents/{code}/allow")
async def allow(services: Services, args: Allow) -> Any:
    return _described(services.get(Authority).decide(args.code, args.profile))


@routes.on("POST", "/consents/{code}/deny")
async def deny(services: Services, args: Typed) -> Any:
    return _described(services.get(Authority).decide(args.code, None))


@routes.on("GET", "/grants")
def grants(services: Services) -> Any:
    return services.get(Authority).grants.all()


class Named(Arguments):
    name: str


class Cap(Named):
    profile: Profile


@routes.on("PUT", "/grants/{name}")
def cap(services: Services, args: Cap) -> Any:
    services.get(Authority).grants.cap(args.name, args.profile)
    services.activity.security("client_capped", PERSON, "", f"{args.name}: {args.profile}")
    services.events.publish("clients")
    return {"ok": True}


class Allowed(Named):
    approves_in_client: bool
    options: dict[str, str | list[str]] | None = None
    """Left out, they stay as they are."""


@routes.on("PUT", "/grants/{name}/allowed")
def set_allowed(services: Services, args: Allowed) -> Any:
    services.get(Authority).grants.set(args.name, approves_in_client=args.approves_in_client, options=args.options)
    services.activity.security("client_changed", PERSON, "", args.model_dump_json())
    services.events.publish("clients")
    return {"ok": True}


@routes.on("DELETE", "/grants/{name}")
def revoke(services: Services, args: Named) -> Any:
    services.get(Authority).grants.revoke(args.name)
    services.activity.security("client_revoked", PERSON, "", args.name)
    services.events.publish("clients")
    return {"ok": True}
