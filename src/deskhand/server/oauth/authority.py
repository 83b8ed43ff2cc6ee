"""The steps of the flow, apart from HTTP."""

import asyncio
import base64
import contextlib
import re
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from deskhand.base.settings import Profile
from deskhand.gate.services import Services
from deskhand.gate.tokens import digest
from deskhand.journal.records import PERSON
from deskhand.ops.public import Endpoint
from deskhand.outbound.guard import Guard
from deskhand.server.oauth import grants
from deskhand.server.oauth.applicants import Applicants, destination
from deskhand.server.oauth.consents import Consent, Consents
from deskhand.server.oauth.protocol import OAuthError

Parameters = Mapping[str, str]


class Authority:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.grants, self.consents = grants.Grants(services.database), Consents()
        # Public hosts alone. What the person opened to their agents is not open to whoever sends a client_id.
        self.applicants = Applicants(services.database, Guard(["*"], [], services.own_ports))
        self._exchanging, self._used = asyncio.Lock(), set[str]()

    async def note_use(self, grant: str) -> None:
        if grant not in self._used:
            with contextlib.suppress(OSError):  # With the disk full, the next request tries again.
                if await asyncio.to_thread(self.grants.note_use, grant):
                    self._services.events.publish("clients")
                self._used.add(grant)

    def unused(self, endpoint: Endpoint) -> list[str]:
        return [grant.name for grant in self.grants.all() if grant.resource == endpoint.url and not grant.is_used]

    async def ask(self, given: Parameters, endpoint: Endpoint) -> Consent:
        if given.get("response_type") != "code":
            raise OAuthError("unsupported_response_type", "response_type must be code.")
        challenge = given.get("code_challenge", "")
        if given.get("code_challenge_method") != "S256" or not re.fullmatch(r"[\w-]{43}", challenge, re.ASCII):
            raise OAuthError("invalid_request", "PKCE is required, with code_challenge_method S256.")
        _require_audience(given, endpoint)
        applicant = await self.applicants.find(_required(given, "client_id"))
        only = applicant.redirect_uris[0] if len(applicant.redirect_uris) == 1 else ""
        if not applicant.may_return_to(redirect_uri := given.get("redirect_uri", only)):
            raise OAuthError("invalid_request", "redirect_uri is not one that this client has registered.")
        name = applicant.client_name or "A client with no name"
        consent = Consent(applicant.client_id, name, redirect_uri, endpoint.url, challenge, given.get("state"))
        self.consents.add(consent)
        return consent

    def decide(self, short_code: str, profile: Profile | None) -> Consent:
        (consent := self.consents.typed(short_code)).decide(profile)
        about = f"{consent.client_name}, at {destination(consent.redirect_uri)}" + (f", {profile}" if profile else "")
        self._services.activity.security("client_allowed" if profile else "client_denied", PERSON, "", about)
        return consent

    async def token(self, given: Parameters, client_id: str, endpoint: Endpoint) -> dict[str, Any]:
        _require_audience(given, endpoint)
        try:
            match given.get("grant_type"):
                case "authorization_code":
                    async with self._exchanging:  # Or a replay could come before there is a grant to revoke.
                        return await self._exchange(given, client_id, endpoint)
                case "refresh_token":
                    refresh_token = _required(given, "refresh_token")
                    return await asyncio.to_thread(self.grants.refresh, refresh_token, client_id, endpoint.url)
            raise OAuthError("unsupported_grant_type", "grant_type must be authorization_code or refresh_token.")
        except grants.Reused as reuse:
            self._ended("token_reused", reuse.grant, f"Its {reuse.what} was used twice, so the grant is revoked")
            raise

    async def revoke(self, given: Parameters, client_id: str) -> None:
        if name := await asyncio.to_thread(self.grants.revoke_token, _required(given, "token"), client_id):
            self._ended("client_left", name, "It gave up its grant")

    async def _exchange(self, given: Parameters, client_id: str, endpoint: Endpoint) -> dict[str, Any]:
        consent = self.consents.with_code(_required(given, "code"))
        if not (consent and consent.profile) or (consent.client_id, consent.resource) != (client_id, endpoint.url):
            raise OAuthError("invalid_grant", "The code is unknown or expired.")
        proof = base64.urlsafe_b64encode(digest(_required(given, "code_verifier"))).rstrip(b"=")
        if not secrets.compare_digest(proof, consent.challenge.encode()):
            raise OAuthError("invalid_grant", "code_verifier does not match the challenge.")
        if given.get("redirect_uri", consent.redirect_uri) != consent.redirect_uri:
            raise OAuthError("invalid_grant", "redirect_uri is not the one for which the code was given.")
        if consent.grant:  # Only after the proof, so that merely having seen a code is not enough to end a grant.
            await asyncio.to_thread(self.grants.revoke, consent.grant, missing_ok=True)
            raise grants.Reused("code", consent.grant)
        consent.grant = grants.name_for(destination(consent.redirect_uri))
        tokens = await asyncio.to_thread(
            self.grants.create, consent.grant, client_id, consent.client_name, consent.resource, consent.profile
        )
        self._services.events.publish("clients")
        return tokens

    def _ended(self, kind: str, grant: str, why: str) -> None:
        self._services.activity.security(kind, grant, "", why)
        self._services.events.publish("clients")


def way_back(consent: Consent, endpoint: Endpoint) -> str:
    """Where the browser goes once the person has decided. `iss` tells the client who is answering (RFC 9207)."""
    outcome = {"code": consent.code} if consent.profile else {"error": "access_denied"}
    query = outcome | ({} if consent.state is None else {"state": consent.state}) | {"iss": endpoint.base}
    return consent.redirect_uri + ("&" if "?" in consent.redirect_uri else "?") + urlencode(query)


def _required(given: Parameters, name: str) -> str:
    if name not in given:
        raise OAuthError("invalid_request", f"{name} is missing.")
    return given[name]


def _require_audience(given: Parameters, endpoint: Endpoint) -> None:
    """Clients send the address as the person typed it. There is one resource, so one that sends none means it."""
    typed = re.sub(r"^[^/]*//[^/]*", lambda start: start[0].lower().removesuffix(":443"), given.get("resource", ""))
    if typed and typed.rstrip("/") not in (endpoint.url, endpoint.base):
        raise OAuthError("invalid_target", f"The only resource here is {endpoint.url}.")
